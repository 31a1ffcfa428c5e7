//! What all of one sandbox's traffic shares, whichever of its tools sends it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use lazaret_judge::Calls;
use lazaret_monitor::{Detectors, Trace};
use lazaret_net::Pool;
use lazaret_rules::{Reason, Refusal, Task};
use lazaret_vault::BodyBudget;
use parking_lot::Mutex;
use slab::Slab;
use tokio_util::sync::CancellationToken;

use super::approvals::Approvals;
use super::history::{CreatedBranches, ReleaseTimes};
use super::listing_room::ListingRoom;
use super::{AccessState, Budget, OpenStream, SharedBudgets, Shares};
use crate::identity::{Attributes, Claim, Proof, SandboxId, Signer, unauthenticated};
use crate::snapshot::LastInstance;

/// A sandbox with no set end keeps its budgets for this long after its last connection.
const REMEMBERED_FOR: Duration = Duration::from_secs(24 * 3600);
const MAX_BUFFERED: usize = 128 << 20;
const MAX_READ_AHEAD: usize = 32 << 20;

/// A sandbox's identity, budgets and open traffic.
pub(crate) struct Account {
    pub(crate) id: SandboxId,
    pub(crate) task: Arc<str>,
    pub(crate) proof: Proof,
    pub(crate) signer: Option<Signer>,
    pub(crate) attributes: Attributes,
    pub(super) last_instance: LastInstance,
    pub(crate) access: AccessState,
    pub(crate) first_seen: Timestamp,
    last_seen: Mutex<SystemTime>,
    connections: AtomicUsize,
    pub(crate) budget: Budget,
    shared_budgets: Arc<SharedBudgets>,
    shares: Mutex<Option<Arc<Shares>>>,
    /// For the bodies that a rule, a swap or a signature reads.
    pub(crate) buffers: BodyBudget,
    /// For bodies that wait for a person. It is apart, so that they leave room for the others.
    pub(crate) read_ahead: BodyBudget,
    /// Held while a large body is decoded and parsed.
    pub(crate) reading_turn: Arc<tokio::sync::Mutex<()>>,
    pub(crate) branches: CreatedBranches,
    pub(crate) releases: ReleaseTimes,
    pub(crate) listings: ListingRoom,
    pub(crate) pool: Pool,
    pub(crate) approvals: Approvals,
    pub(crate) detectors: Mutex<Detectors>,
    /// Of the command that started last, for alerts that no one event caused.
    pub(crate) latest_trace: Mutex<Trace>,
    /// Cancelled when the monitor wants its processes dead.
    pub(crate) kill_requested: CancellationToken,
    pub(crate) open: Mutex<Slab<Weak<dyn OpenStream>>>,
    /// Whether it is among the [`ActiveAccounts`](super::ActiveAccounts).
    pub(super) is_active: AtomicBool,
    pub(crate) calls: Calls,
}

/// One of a sandbox's connections, counted for as long as this lives.
pub(crate) struct ConnectionPermit(Arc<Account>);

impl Account {
    pub(crate) fn new(
        claim: Claim,
        access: AccessState,
        shared_budgets: Arc<SharedBudgets>,
    ) -> Self {
        let Claim { id, task, proof, attributes, signer, .. } = claim;
        Self {
            id,
            task,
            proof,
            signer,
            attributes,
            last_instance: LastInstance::default(),
            access,
            first_seen: Timestamp::now(),
            last_seen: Mutex::new(SystemTime::now()),
            connections: AtomicUsize::new(0),
            budget: shared_budgets.new_budget(None),
            shared_budgets,
            shares: Mutex::default(),
            buffers: BodyBudget::new(MAX_BUFFERED),
            read_ahead: BodyBudget::new(MAX_READ_AHEAD),
            reading_turn: Arc::default(),
            branches: CreatedBranches::default(),
            releases: ReleaseTimes::default(),
            listings: ListingRoom::default(),
            pool: Pool::default(),
            approvals: Approvals::default(),
            detectors: Mutex::default(),
            latest_trace: Mutex::default(),
            kill_requested: CancellationToken::new(),
            open: Mutex::default(),
            is_active: false.into(),
            calls: Calls::default(),
        }
    }

    /// Whether this process starts its commands.
    pub(crate) fn is_started_locally(&self) -> bool {
        matches!(self.proof, Proof::Process)
    }

    /// Whether it may still use the proxy at all.
    pub(crate) fn check_access(&self) -> Result<(), Refusal> {
        self.access.check()
    }

    /// The budgets that it shares with other sandboxes now, if its task has any.
    pub(crate) fn shares(&self, task: &Task) -> Option<Arc<Shares>> {
        let written = Some(task.shared_limits()).filter(|written| !written.is_empty())?;
        let mut shares = self.shares.lock();
        if !shares.as_ref().is_some_and(|shares| shares.are_current(written)) {
            *shares = Some(Arc::new(self.shared_budgets.shares(written, &self.attributes.params)));
        }
        shares.clone()
    }

    pub(crate) fn last_shares(&self) -> Option<Arc<Shares>> {
        self.shares.lock().clone()
    }

    /// Refuses it from now on, and ends all that it has open.
    pub(crate) fn end_for_good(&self, why: &'static str) {
        self.access.end(why);
        self.end_streams(&unauthenticated(why));
    }

    /// The moment after which its id can never be used again, if there is one.
    pub(crate) fn end(&self) -> Option<SystemTime> {
        self.access.expires().filter(|_| matches!(self.proof, Proof::Token))
    }

    /// Until when its budgets must be kept.
    pub(crate) fn remembered_until(&self) -> SystemTime {
        self.end().unwrap_or_else(|| self.last_seen() + REMEMBERED_FOR)
    }

    pub(crate) fn last_seen(&self) -> SystemTime {
        if self.connections() > 0 { SystemTime::now() } else { *self.last_seen.lock() }
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    /// Counts a new connection, unless the sandbox already has `limit` of them.
    pub(crate) fn permit(self: &Arc<Self>, limit: usize) -> Result<ConnectionPermit, Refusal> {
        let permit = ConnectionPermit(self.clone());
        if self.connections.fetch_add(1, Ordering::Relaxed) >= limit {
            let detail = format!("the sandbox already has {limit} connections open");
            return Err(Refusal::new(Reason::Overloaded, detail));
        }
        Ok(permit)
    }

    /// Its requests and tunnels that have not ended.
    pub(crate) fn streams(&self) -> Vec<Arc<dyn OpenStream>> {
        self.open.lock().iter().filter_map(|(_, stream)| stream.upgrade()).collect()
    }

    pub(crate) fn end_streams(&self, refusal: &Refusal) {
        self.streams().iter().for_each(|stream| stream.end(refusal.clone()));
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        *self.0.last_seen.lock() = SystemTime::now();
        self.0.connections.fetch_sub(1, Ordering::Relaxed);
    }
}
