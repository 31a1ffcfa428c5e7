//! The pipeline that every request passes, from every listener, in an order that nobody configures.
//!
//! It is public only so that the tests in `skipped_stages` can be compiled against it.

mod actions;
mod admission;
mod approval;
mod body;
mod detach;
mod entry;
mod held;
mod metered;
mod read_ahead;
mod refusal;
mod reply;
#[cfg(doctest)]
mod skipped_stages;
mod stages;
mod websocket;
mod withhold;

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use hyper::body::Incoming;
use lazaret_monitor::{Event, Kind};
use lazaret_rules::Refusal;
use lazaret_vault::BodyBudget;
use tokio_util::task::TaskTracker;

pub(crate) use self::admission::{Access, Upload};
use self::body::RequestBody;
use self::detach::Detachable;
pub(crate) use self::entry::Entry;
pub(crate) use self::held::read_aside;
pub(crate) use self::metered::{MeteredReader, relay};
use self::refusal::ClientProtocol;
pub(crate) use self::refusal::refusal_response;
pub(crate) use self::reply::{Reply, Response};
pub use self::stages::{Received, Scrubbed};
use crate::caller::{Account, ActiveAccounts, Caller};
use crate::exchange::Exchange;
use crate::monitor::Monitor;
use crate::snapshot::{CurrentPolicy, Grant, Snapshot};

const MAX_STREAMS: usize = 4096;
/// The bytes of bodies that rules may hold, for all sandboxes together.
const MAX_HELD: usize = 1 << 30;
/// The same for what is read while a person is asked.
const MAX_READ_AHEAD: usize = 256 << 20;

/// What all requests and tunnels share.
pub(crate) struct Pipeline {
    pub(crate) policy: CurrentPolicy,
    pub(crate) monitor: Arc<Monitor>,
    /// How many requests and tunnels one sandbox may have open.
    max_streams: AtomicUsize,
    held_bodies: BodyBudget,
    read_ahead: BodyBudget,
    pub(crate) active: ActiveAccounts,
    /// Runs all that a drain must wait for.
    pub(crate) connections: TaskTracker,
}

/// Carries one request from a sandbox to its destination and back.
async fn forward(received: Received<'_>) -> Result<Scrubbed, Refusal> {
    let decided = received.decide().await?;
    let inspected = decided.inspect_keys()?;
    let admitted = inspected.admit()?;
    let checked = admitted.check_action().await?;
    let cleared = checked.review().await?;
    let sealed = cleared.connect_and_swap().await?;
    sealed.send().await
}

impl Pipeline {
    /// Each stream can hold a connection upstream, so by default they keep to `max_connections`.
    pub(crate) fn new(
        policy: CurrentPolicy,
        monitor: Arc<Monitor>,
        max_connections: usize,
    ) -> Self {
        let max_streams = MAX_STREAMS.min(max_connections).into();
        Self {
            policy,
            monitor,
            max_streams,
            held_bodies: BodyBudget::new(MAX_HELD),
            read_ahead: BodyBudget::new(MAX_READ_AHEAD),
            active: ActiveAccounts::default(),
            connections: TaskTracker::new(),
        }
    }

    pub(crate) fn limit_streams(&self, most: usize) {
        self.max_streams.store(most, Ordering::Relaxed);
    }

    /// The memory for what a sandbox has sent and is held whole.
    pub(crate) fn room_for(&self, account: &Account) -> BodyBudget {
        account.buffers.and(&self.held_bodies)
    }

    /// Begins a request or a tunnel, which the sweep then watches.
    pub(crate) fn begin(&self, sandbox: &Arc<Caller>, event: Event) -> Arc<Exchange> {
        let exchange = Exchange::begin(sandbox, &self.monitor, event);
        self.active.add(&sandbox.account);
        exchange
    }

    /// Answers one request: with the origin's response, or with a refusal.
    pub(crate) async fn answer(
        self: &Arc<Self>,
        sandbox: &Arc<Caller>,
        entry: &Entry,
        request: http::Request<Incoming>,
    ) -> Response {
        let mut event = sandbox.event(Kind::Request);
        event.method = Some(request.method().clone());
        event.set_path(request.uri().path());
        event.trace.complete_from(request.headers());
        let snapshot = sandbox.snapshot(&self.policy);
        event.policy_version = Some(snapshot.version.clone());
        let exchange = self.begin(sandbox, event);
        if snapshot.needs_answers && snapshot.grant(sandbox.scope()).is_ok_and(Grant::needs_answers)
        {
            let (pipeline, entry, watched) =
                (self.clone(), entry.clone(), Arc::downgrade(&exchange));
            let answer = async move { pipeline.respond(snapshot, exchange, &entry, request).await };
            return Detachable::new(answer, watched).await;
        }
        self.respond(snapshot, exchange, entry, request).await
    }

    async fn respond(
        &self,
        snapshot: Arc<Snapshot>,
        exchange: Arc<Exchange>,
        entry: &Entry,
        request: http::Request<Incoming>,
    ) -> Response {
        let (head, body) = request.into_parts();
        let (body, protocol) = (RequestBody::new(&head, body), OnceLock::new());
        let outcome =
            match Received::parse(self, &snapshot, &exchange, entry, head, (&body, &protocol)) {
                // Pinned in place: a future that is passed by value takes twice its size.
                Ok(received) => exchange.unless_cut(pin!(forward(received))).await,
                Err(refusal) => Err(refusal),
            };
        // Given a report in mid-push, git sends the rest of its pack as a new request.
        let is_mid_push =
            |it: &ClientProtocol| matches!(it, ClientProtocol::Git(..)) && body.is_with_origin();
        let protocol = protocol.get().map(Box::as_ref).filter(|it| !is_mid_push(it));
        let response = match outcome {
            Ok(scrubbed) => {
                let response = scrubbed.into_response();
                if !response.status().is_success() {
                    body.drain_after_origin();
                }
                return response;
            }
            Err(refusal) => {
                body.drain_after_origin();
                exchange.refuse(&refusal, |event, it| refusal::in_protocol(protocol, event, it))
            }
        };
        // Writes its line, so that a stalled upload cannot keep it from the monitor.
        drop((exchange, snapshot));
        match protocol {
            Some(ClientProtocol::Git(..)) => Box::pin(body.drain_all()).await,
            _ => body.drain().await,
        }
        response
    }
}
