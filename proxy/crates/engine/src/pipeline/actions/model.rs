//! A call to a model over HTTP: checked before it goes, and counted as its answer passes.

use std::borrow::Cow;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, SEC_WEBSOCKET_EXTENSIONS, TRANSFER_ENCODING};
use http::{HeaderMap, Response};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;
use lazaret_protocols::event_stream::Edit;
use lazaret_protocols::model::{self, Api, Call, Endpoint, Kind, Meter, Reading};
use lazaret_protocols::{Unreadable, shown};
use lazaret_rules::{Allowed, ModelCheck, Refusal, Request, Task};
use lazaret_vault::{Body, BoxError, StreamDecoder};

use super::charge::{Charge, End};
use super::{Case, FollowUp, ModelSocket, answer};
use crate::exchange::Exchange;
use crate::pipeline::held::HeldBody;
use crate::pipeline::refusal::ClientProtocol;

/// How long an answer is read after its client has left.
const MAX_READ_ALONE: Duration = Duration::from_secs(15 * 60);

/// It settles its charge when it is dropped, however it ended.
pub(super) struct ModelCall {
    exchange: Arc<Exchange>,
    /// `None` once it is settled.
    charge: Option<Charge>,
    /// Whether Lazaret asked for a usage that the client did not.
    hides_usage: bool,
    is_sent: bool,
    answer: Option<Answer>,
}

struct Prompt {
    call: Call,
    size: usize,
    /// What makes it ask for its usage, if it must.
    edit: Option<Splice>,
}

struct Splice {
    /// The body, if it came compressed.
    decoded: Option<Vec<u8>>,
    place: Range<usize>,
    text: String,
}

struct Answer {
    is_success: bool,
    /// `None` if it cannot be decoded.
    decoder: Option<StreamDecoder>,
    meter: Meter,
    bytes: u64,
    has_ended: bool,
}

/// The answer's body, unchanged.
struct Counted(Option<(Body, ModelCall)>);

impl Case<'_> {
    pub(super) async fn check_model(
        self,
        check: ModelCheck,
        allowed: &mut Allowed,
        body: &mut HeldBody,
        follow_up: &mut FollowUp<'_>,
    ) -> Result<(), Refusal> {
        let (task, request) = (&self.grant.task, allowed.request());
        if check.api == Api::Bedrock {
            self.protocol.get_or_init(|| ClientProtocol::Bedrock.into());
        }
        let Some(endpoint) = request.show(&[], |head| task.model_endpoint(check, head))? else {
            return Ok(());
        };
        let is_billed = match endpoint.kind() {
            Kind::Harmless | Kind::Unknown => return Ok(()),
            Kind::Socket => {
                allowed.headers_mut().remove(SEC_WEBSOCKET_EXTENSIONS);
                follow_up.socket = Some(ModelSocket::new(self, endpoint));
                return Ok(());
            }
            kind => matches!(kind, Kind::Billed),
        };
        let (mut charge, mut hides_usage) = (None, false);
        if task.guards_models() {
            let (own_task, account) = (task.clone(), &self.exchange.sandbox().account);
            let read = move |request: &Request, text: Result<Cow<'_, [u8]>, _>| {
                read_prompt(&own_task, &endpoint, request, text)
            };
            let Prompt { call, size, edit } = body.read_with(request, account, read).await??;
            self.exchange.note(|event| note_call(&call, event));
            task.check_call(&call, is_billed)?;
            if is_billed {
                charge = Some(Charge::new(self.snapshot, self.exchange, &call, size)?);
            }
            if let Some(Splice { decoded, place, text }) = edit {
                decoded.map(|decoded| body.replace(decoded)).transpose()?;
                body.splice(place, text.as_bytes())?;
                describe_edited(allowed.headers_mut(), body.arrived().len());
                hides_usage = true;
            }
        } else if is_billed {
            charge = Some(Charge::unread(self.snapshot, self.exchange, endpoint.model())?);
        }
        follow_up.call = charge.map(|charge| ModelCall {
            exchange: self.exchange.clone(),
            charge: Some(charge),
            hides_usage,
            is_sent: false,
            answer: None,
        });
        Ok(())
    }
}

fn read_prompt(
    task: &Task,
    endpoint: &Endpoint,
    request: &Request,
    body: Result<Cow<'_, [u8]>, Unreadable>,
) -> Result<Prompt, Refusal> {
    let unreadable = |cause| task.unreadable_call(&cause);
    let body = body.map_err(unreadable)?;
    let call = request.show(&body, |message| task.read_call(endpoint, message))?;
    let (size, mut edit) = (body.len(), None);
    if call.omits_usage && task.counts_tokens() {
        let (place, text) = model::asking_for_usage(&body).map_err(unreadable)?;
        let decoded = if let Cow::Owned(decoded) = body { Some(decoded) } else { None };
        edit = Some(Splice { decoded, place, text });
    }
    Ok(Prompt { call, size, edit })
}

/// Makes `headers` describe a request that is sent decoded and edited. A signer makes a new digest.
fn describe_edited(headers: &mut HeaderMap, size: usize) {
    answer::mark_edited(headers);
    headers.remove("x-amz-content-sha256");
    headers.remove(TRANSFER_ENCODING);
    headers.insert(CONTENT_LENGTH, size.into());
}

/// Names the model, and what the provider is asked to do beyond answering.
pub(super) fn note_call(call: &Call, line: &mut lazaret_monitor::Event) {
    line.model = call.models.first().map(|model| shown(model).into());
    let mut abilities: Vec<_> =
        call.abilities.iter().map(|(ability, _)| ability.as_str()).collect();
    abilities.sort_unstable();
    abilities.dedup();
    if !abilities.is_empty() {
        line.set_action_summary(&format!("hosted {}", abilities.join(", ")));
    }
}

impl ModelCall {
    pub(super) async fn reserve(&mut self) -> Result<(), Refusal> {
        let Some(charge) = self.charge.as_mut().filter(|it| it.is_limited()) else { return Ok(()) };
        let unsettled = Refusal::new(
            lazaret_rules::Reason::Overloaded,
            "it ended while it waited for earlier calls",
        );
        self.exchange.awaiting(charge.reserve(&self.exchange), unsettled).await
    }

    pub(super) fn mark_sent(&mut self) {
        self.is_sent = true;
        if self.charge.as_ref().is_some_and(Charge::is_limited) {
            self.exchange.outlast_client();
            self.note_estimate();
        }
    }

    /// In case its line is written before it ends, as at a revocation.
    fn note_estimate(&self) {
        let (Some(charge), reading) = (&self.charge, self.reading()) else { return };
        self.exchange.note(|event| charge.note(&reading, End::Unread, event));
    }

    fn reading(&self) -> Reading {
        self.answer.as_ref().map(|answer| answer.meter.reading()).unwrap_or_default()
    }

    pub(super) fn watch(mut self, response: Response<Body>) -> Result<Response<Body>, Refusal> {
        self.answer = Some(Answer {
            is_success: response.status().is_success(),
            decoder: StreamDecoder::new(response.headers(), answer::MAX_EXPANDED).ok(),
            meter: Meter::new(response.headers()),
            bytes: 0,
            has_ended: response.body().is_end_stream(),
        });
        let hides_usage = self.hides_usage && answer::is_event_stream(response.headers());
        let response = response.map(|body| Counted(Some((body, self))).boxed_unsync());
        if !hides_usage {
            return Ok(response);
        }
        answer::edit_events(response, |data| {
            if model::is_usage_only(data) { Edit::Drop } else { Edit::Keep }
        })
    }

    fn see(&mut self, frame: Option<&Result<Frame<Bytes>, BoxError>>, is_last: bool) {
        let Some(Answer { decoder, meter, bytes, has_ended, .. }) = &mut self.answer else {
            return;
        };
        if let Some(chunk) = frame.and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            let mut count = |piece: &[u8]| {
                *bytes += piece.len() as u64;
                meter.push(piece);
            };
            decoder.take_if(|decoder| decoder.push(chunk, &mut count).is_err());
        }
        *has_ended |= is_last || frame.is_none_or(Result::is_err);
        if *has_ended {
            self.settle();
        }
    }

    fn settle(&mut self) {
        let Some(charge) = self.charge.take().filter(|_| self.is_sent) else { return };
        let end = match &self.answer {
            Some(answer) if !answer.is_success => End::Refused,
            Some(Answer { has_ended: true, decoder: Some(_), bytes, .. }) => End::ByOrigin(*bytes),
            // It failed on the way, or was turned away.
            None if !self.exchange.is_cut() => End::Refused,
            _ => End::Unread,
        };
        let reading = self.reading();
        let amount = self.exchange.note(|event| {
            (event.tokens_in, event.tokens_out, event.cost_usd, event.tokens_estimated) =
                (None, None, None, false);
            charge.note(&reading, end, event)
        });
        charge.settle(amount);
    }
}

impl Drop for ModelCall {
    fn drop(&mut self) {
        self.settle();
    }
}

impl http_body::Body for Counted {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Some((body, call)) = &mut self.0 else { return Poll::Ready(None) };
        let frame = ready!(Pin::new(&mut *body).poll_frame(cx));
        call.see(frame.as_ref(), body.is_end_stream());
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|(body, _)| body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(|(body, _)| body.size_hint()).unwrap_or_default()
    }
}

/// Under a limit, a client that hangs up does not end the count: the usage comes last.
impl Drop for Counted {
    fn drop(&mut self) {
        let is_open = |call: &ModelCall| call.charge.is_some() && call.exchange.outlasts_client();
        let Some((mut body, mut call)) = self.0.take().filter(|(_, call)| is_open(call)) else {
            return;
        };
        call.note_estimate();
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            let exchange = call.exchange.clone();
            let read_rest = async {
                while call.charge.is_some() {
                    let frame = body.frame().await;
                    exchange.pause_idle_timeout(Duration::ZERO);
                    call.see(frame.as_ref(), body.is_end_stream());
                }
                Ok(())
            };
            let _ = tokio::time::timeout(MAX_READ_ALONE, exchange.unless_cut(read_rest)).await;
        });
    }
}
