//! A request's body, from the client to the origin, or to nowhere if the request is refused.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::Version;
use http::header::EXPECT;
use http::request::Parts;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use lazaret_rules::{Reason, Refusal};
use lazaret_vault::BoxError;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::metered::poll_metered;
use crate::exchange::{Direction, Exchange};

const MAX_DRAINED: usize = 64 << 20;
const MAX_DRAIN_TIME: Duration = Duration::from_secs(10);

/// How long a refused push may take, and may pause.
const MAX_PUSH_TIME: Duration = Duration::from_secs(3600);
const MAX_PUSH_PAUSE: Duration = Duration::from_secs(120);

/// It is lent to the rules, the judges and the swap. What they leave unread comes back when they drop it, so
/// that it can be drained after any refusal. So does what the origin leaves of an HTTP/1 body.
pub(super) struct RequestBody {
    /// `None` for a request with no body.
    slot: Option<Arc<Mutex<Slot>>>,
    is_http2: bool,
}

struct Slot {
    unread: Option<Incoming>,
    client: Client,
    was_read: bool,
    reader: Reader,
    /// What the origin left of an HTTP/1 body. Dropping it resets the client's connection.
    left_by_origin: Option<Incoming>,
    /// Not after a 2xx, where a drained upload would look accepted.
    should_drain_rest: bool,
}

/// Who has the body.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    Judges,
    Swap,
    /// If it stops reading, the answer must not wait for a drain, so the body is kept apart.
    Origin,
}

#[derive(Clone, Copy, PartialEq)]
enum Client {
    /// It sent `Expect`, and sends no body until that is read.
    ExpectsContinue,
    Sending,
    /// It had nothing ready when it was last read.
    Stalled,
    /// Its body was broken off, or cut.
    Failed,
}

/// Counts the body's bytes as they are read.
struct Lent {
    /// `None` once it has ended.
    unread: Option<Incoming>,
    client: Client,
    was_read: bool,
    is_http2: bool,
    exchange: Arc<Exchange>,
    slot: Arc<Mutex<Slot>>,
}

impl RequestBody {
    pub(super) fn new(head: &Parts, body: Incoming) -> Self {
        let slot = (!body.is_end_stream()).then(|| {
            let waits = head.headers.contains_key(EXPECT);
            let client = if waits { Client::ExpectsContinue } else { Client::Sending };
            Arc::new(Mutex::new(Slot {
                unread: Some(body),
                client,
                was_read: false,
                reader: Reader::Judges,
                left_by_origin: None,
                should_drain_rest: false,
            }))
        });
        Self { slot, is_http2: head.version == Version::HTTP_2 }
    }

    pub(super) fn exists(&self) -> bool {
        self.slot.is_some()
    }

    pub(super) fn declared_size(&self) -> u64 {
        let size = |slot: &Arc<Mutex<Slot>>| Some(slot.lock().unread.as_ref()?.size_hint().lower());
        self.slot.as_ref().and_then(size).unwrap_or(0)
    }

    pub(super) fn lend(&self, exchange: &Arc<Exchange>) -> lazaret_vault::Body {
        let Some(slot) = &self.slot else { return lazaret_vault::Body::default() };
        let Slot { unread, client, .. } = &mut *slot.lock();
        let (unread, exchange, slot) = (unread.take(), exchange.clone(), slot.clone());
        Lent { unread, client: *client, was_read: false, is_http2: self.is_http2, exchange, slot }
            .boxed_unsync()
    }

    pub(super) fn pass_to(&self, reader: Reader) {
        self.slot.iter().for_each(|slot| slot.lock().reader = reader);
    }

    pub(super) fn is_with_origin(&self) -> bool {
        self.slot.as_ref().is_some_and(|slot| slot.lock().reader == Reader::Origin)
    }

    /// Drains whatever the origin leaves unread, so that a client that sends on gets the answer.
    pub(super) fn drain_after_origin(&self) {
        self.slot.iter().for_each(|slot| slot.lock().should_drain_rest = true);
    }

    /// As [`Self::drain`], whatever its size: git reads no report until it has sent its whole pack.
    pub(super) async fn drain_all(self) {
        let Some(mut unread) = self.slot.and_then(|slot| slot.lock().unread.take()) else { return };
        let read_all = async {
            while let Ok(Some(Ok(_))) = tokio::time::timeout(MAX_PUSH_PAUSE, unread.frame()).await {
            }
        };
        let _ = tokio::time::timeout(MAX_PUSH_TIME, read_all).await;
    }

    /// Reads and drops the rest of a refused body: many clients read no answer until they have sent it.
    /// Those bytes go nowhere, so they count against no budget.
    pub(super) async fn drain(self) {
        let Some(slot) = self.slot else { return };
        let (unread, client, was_read, reader) = {
            let Slot { unread, client, was_read, reader, .. } = &mut *slot.lock();
            (unread.take(), *client, *was_read, *reader)
        };
        let has_more = matches!(client, Client::Sending | Client::Stalled);
        let Some(unread) = unread.filter(|_| has_more) else { return };
        // A judge may be reading a two-way stream, which never ends before it is answered.
        let is_for_swap = reader == Reader::Swap;
        let will_end = unread.size_hint().exact().is_some() || was_read && is_for_swap;
        let fits = unread.size_hint().lower() <= MAX_DRAINED as u64;
        let draining = tokio::spawn(discard(unread));
        // Over HTTP/2, curl loses an answer that ends before its upload has.
        if client == Client::Sending
            && will_end
            && (if was_read || is_for_swap { fits } else { self.is_http2 })
        {
            let _ = draining.await;
        }
    }
}

async fn discard(unread: Incoming) {
    let mut unread = Limited::new(unread, MAX_DRAINED);
    let read_all = async { while let Some(Ok(_)) = unread.frame().await {} };
    let _ = tokio::time::timeout(MAX_DRAIN_TIME, read_all).await;
}

/// The origin's answer and the end of its reading come in either order. By now both are known.
impl Drop for Slot {
    fn drop(&mut self) {
        if self.should_drain_rest
            && let Some(unread) = self.left_by_origin.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(discard(unread));
        }
    }
}

impl Body for Lent {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { unread, client, was_read, exchange, .. } = self.get_mut();
        *was_read = true;
        let Some(body) = unread else { return Poll::Ready(None) };
        let broken = |_| {
            Refusal::new(Reason::BadRequest, "the request's body was broken off or malformed")
                .into()
        };
        let frame = poll_metered(&mut body.map_err(broken), exchange, Direction::Up, cx);
        if matches!(frame, Poll::Ready(None)) || body.is_end_stream() {
            exchange.note_end_of_body();
        }
        *client = if frame.is_pending() { Client::Stalled } else { Client::Sending };
        match frame {
            Poll::Ready(None) => *unread = None,
            Poll::Ready(Some(Err(_))) => *client = Client::Failed,
            _ => {}
        }
        frame.map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.unread.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.unread.as_ref().map_or(SizeHint::with_exact(0), Incoming::size_hint)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let mut slot = self.slot.lock();
        if slot.reader != Reader::Origin {
            (slot.unread, slot.client, slot.was_read) =
                (self.unread.take(), self.client, self.was_read);
        } else if !self.is_http2 && self.client != Client::ExpectsContinue {
            slot.left_by_origin = self.unread.take();
        }
    }
}
