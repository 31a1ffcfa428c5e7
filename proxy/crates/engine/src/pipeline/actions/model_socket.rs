//! Calls to a model over a WebSocket. Each message is checked, and each response gets its own line.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use http::HeaderMap;
use lazaret_monitor::{Event, EventId};
use lazaret_protocols::model::{self, Call, Endpoint, Meter};
use lazaret_rules::Refusal;
use lazaret_vault::BodyBudget;
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf, join};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::Case;
use super::charge::{Charge, End};
use super::model::note_call;
use crate::exchange::Exchange;
use crate::pipeline::held::MAX_REQUEST;
use crate::pipeline::refusal::error_of;
use crate::snapshot::CurrentPolicy;

const READ_SIZE: usize = 16 << 10;

pub(crate) struct ModelSocket {
    exchange: Arc<Exchange>,
    endpoint: Endpoint,
    /// Asked anew for each message, since a socket outlives reloads.
    policy: CurrentPolicy,
    budget: BodyBudget,
    /// Under a limit, one response runs at a time, so that each usage belongs to a known call.
    turn: Arc<Semaphore>,
    running: Mutex<Option<Running>>,
    /// Messages that start no response, and that an error may yet answer while a response goes on.
    side_messages: AtomicUsize,
}

/// A response that has been asked for.
struct Running {
    charge: Charge,
    line: Event,
    turn: Option<OwnedSemaphorePermit>,
    /// Those sent before it have had their errors by the time that it completes.
    earlier_side_messages: usize,
}

/// Counts what has been read of the client's message against the budget for bodies.
struct Budgeted<'a, R> {
    reader: R,
    budget: &'a BodyBudget,
    held: &'a Mutex<Vec<OwnedSemaphorePermit>>,
}

impl ModelSocket {
    pub(super) fn new(case: Case<'_>, endpoint: Endpoint) -> Self {
        let (exchange, policy) = (case.exchange.clone(), case.pipeline.policy.clone());
        Self {
            exchange,
            endpoint,
            side_messages: 0.into(),
            policy,
            budget: case.budget(),
            turn: Semaphore::new(1).into(),
            running: Mutex::default(),
        }
    }

    pub(crate) async fn relay(
        self,
        (from_client, to_client): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
        (from_origin, to_origin): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    ) {
        let most = Some(MAX_REQUEST);
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_SIZE)
            .max_message_size(most)
            .max_frame_size(most);
        let held = Mutex::default();
        let from_client = Budgeted { reader: from_client, budget: &self.budget, held: &held };
        let client = WebSocketStream::from_raw_socket(
            join(from_client, to_client),
            Role::Server,
            Some(config),
        );
        let origin = WebSocketStream::from_raw_socket(
            join(from_origin, to_origin),
            Role::Client,
            Some(config),
        );
        let ((to_client, mut from_client), (mut to_origin, from_origin)) =
            (client.await.split(), origin.await.split());
        let to_client = tokio::sync::Mutex::new(to_client);
        let up = async {
            let mut close = None;
            while let Some(Ok(message)) = from_client.next().await {
                let is_data = message.is_text() || message.is_binary();
                let is_sent = match message {
                    Message::Pong(_) => true,
                    Message::Close(frame) => close.replace(frame).is_none(),
                    message => match self.check(&message).await {
                        Ok(()) => to_origin.send(message).await.is_ok(),
                        Err(error) => to_client.lock().await.send(error).await.is_ok(),
                    },
                };
                if is_data {
                    held.lock().clear();
                }
                if !is_sent {
                    break;
                }
            }
            // A client that hangs up does not end the count.
            let _turn = self.turn.acquire().await;
            let _ = to_origin.send(Message::Close(close.flatten())).await;
        };
        tokio::select! {
            () = up => {}
            () = self.relay_answers(from_origin, &to_client) => {}
        }
    }

    async fn relay_answers(
        &self,
        mut from_origin: impl Stream<Item = Result<Message, Error>> + Unpin,
        to_client: &tokio::sync::Mutex<impl Sink<Message> + Unpin>,
    ) {
        let (mut meter, mut bytes) = (Meter::new(&HeaderMap::new()), 0);
        let mut can_count = true;
        while can_count && let Some(Ok(message)) = from_origin.next().await {
            if message.is_text() || message.is_binary() {
                bytes += message.len() as u64;
                meter.push(&message.clone().into_data());
                if meter.reading().has_ended {
                    let meter = std::mem::replace(&mut meter, Meter::new(&HeaderMap::new()));
                    can_count = self.settle(&meter, End::ByOrigin(std::mem::take(&mut bytes)));
                }
            }
            if !message.is_pong() {
                let _ = to_client.lock().await.send(message).await;
            }
        }
        self.settle(&meter, End::ByOrigin(bytes));
        if !can_count {
            let _ = to_client.lock().await.close().await;
        }
    }

    /// The error is the event that tells the client.
    async fn check(&self, message: &Message) -> Result<(), Message> {
        if message.is_ping() {
            return Ok(());
        }
        let mut line = self.new_line();
        let Err(refusal) = self.admit(&message.clone().into_data(), &mut line).await else {
            return Ok(());
        };
        let reason = refusal.reason();
        line.refuse(&refusal);
        line.status = Some(reason.status().as_u16());
        let error =
            json!({"type": "error", "status": line.status, "error": error_of(&line, reason)});
        self.exchange.record(line);
        Err(Message::text(error.to_string()))
    }

    async fn admit(&self, text: &[u8], line: &mut Event) -> Result<(), Refusal> {
        let snapshot = self.exchange.sandbox().snapshot(&self.policy);
        let task = &snapshot.grant(self.exchange.sandbox().scope())?.task;
        if !task.guards_models() {
            return Ok(());
        }
        let call = model::read_socket_message(&self.endpoint, text)
            .map_err(|cause| task.unreadable_call(&cause))?;
        let call = call.unwrap_or(Call { is_side_message: true, ..Call::default() });
        let is_limited = task.counts_tokens();
        note_call(&call, line);
        // A side message names no model, but one that steers may be billed.
        task.check_call(&call, !call.is_side_message || is_limited && call.uncountable.is_some())?;
        if call.is_side_message {
            self.side_messages.fetch_add(1, Ordering::Relaxed);
            if !call.abilities.is_empty() {
                self.exchange.record(line.clone());
            }
            return Ok(());
        }
        let turn = if is_limited { self.turn.clone().acquire_owned().await.ok() } else { None };
        let mut charge = Charge::new(&snapshot, &self.exchange, &call, text.len())?;
        charge.reserve(&self.exchange).await?;
        let mut running = self.running.lock();
        if is_limited || running.is_none() {
            let earlier_side_messages = self.side_messages.load(Ordering::Relaxed);
            *running = Some(Running { charge, line: line.clone(), turn, earlier_side_messages });
        }
        Ok(())
    }

    /// Returns false if the response may still be running, so that no later usage could be placed.
    fn settle(&self, meter: &Meter, end: End) -> bool {
        let (reading, running) = (meter.reading(), self.running.lock().take());
        let unread = || {
            let snapshot = self.exchange.sandbox().snapshot(&self.policy);
            let charge = Charge::unread(&snapshot, &self.exchange, None).ok()?;
            let line = reading.usage.map(|_| self.new_line())?;
            Some(Running { charge, line, turn: None, earlier_side_messages: 0 })
        };
        let Some(mut running) = running.or_else(unread) else { return true };
        if reading.is_final {
            self.side_messages.fetch_sub(running.earlier_side_messages, Ordering::Relaxed);
        }
        let has_side_messages = self.side_messages.load(Ordering::Relaxed) > 0;
        let lost_turn = running.turn.take_if(|_| has_side_messages && !reading.is_final);
        let is_unclear = lost_turn.map(OwnedSemaphorePermit::forget).is_some();
        let end = match end {
            _ if is_unclear => End::Unread,
            // An error that comes in place of a response is not billed.
            _ if reading.has_ended && reading.model.is_none() => End::Refused,
            end => end,
        };
        let amount = running.charge.note(&reading, end, &mut running.line);
        running.charge.settle(amount);
        self.exchange.record(running.line);
        !is_unclear
    }

    fn new_line(&self) -> Event {
        let socket = self.exchange.note(|event| event.clone());
        Event {
            id: EventId::generate(),
            time: jiff::Timestamp::now(),
            status: None,
            secrets: Vec::new(),
            ..socket
        }
    }
}

impl Drop for ModelSocket {
    fn drop(&mut self) {
        self.settle(&Meter::new(&HeaderMap::new()), End::Unread);
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Budgeted<'_, R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(cx, buf))?;
        let more =
            self.budget.reserve(buf.filled().len() - before).ok_or(io::ErrorKind::OutOfMemory)?;
        let mut held = self.held.lock();
        match held.is_empty() {
            true => *held = more,
            false => held.iter_mut().zip(more).for_each(|(held, more)| held.merge(more)),
        }
        Poll::Ready(Ok(()))
    }
}
