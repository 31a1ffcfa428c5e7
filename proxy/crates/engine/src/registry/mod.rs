//! The sandboxes: those that this process serves, those that any replica knows, and which of them
//! are revoked or deleted.

mod deletions;
mod journal;
mod life_cycle;
mod listing;
mod records;
mod replicated;
mod revocation;
mod storage;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use lazaret_monitor::Audit;
use lazaret_rules::{Reason, Refusal};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use self::deletions::Deletions;
pub(crate) use self::listing::Listing;
pub use self::records::{Group, Revocation, RevocationError};
use self::records::{GroupRecord, Record};
pub(crate) use self::replicated::{Entry, Replicated, Stream, StreamId};
pub use self::revocation::RevocationInForce;
pub(crate) use self::storage::Places;
use crate::caller::{AccessState, Account, Caller, SharedBudgets};
use crate::environment::TimeToLive;
use crate::identity::{Claim, IdSequence, Proof, SandboxId, unauthenticated};

const MAX_SANDBOXES: usize = 100_000;
/// From so many sandboxes on, those that have been idle for so long make room.
const CROWDING: [(usize, Duration); 2] =
    [(MAX_SANDBOXES / 2, Duration::from_secs(5)), (MAX_SANDBOXES / 10, Duration::from_secs(600))];

pub(crate) struct Registry {
    /// Those that this process has served.
    table: RwLock<HashMap<SandboxId, Arc<Caller>>>,
    listings: Replicated<Listing>,
    deletions: Replicated<Deletions>,
    revocations: Replicated<Record>,
    groups: Replicated<GroupRecord>,
    /// The groups that are revoked, each under its first value.
    groups_by_value: RwLock<HashMap<String, Vec<SandboxId>>>,
    updating_access: Mutex<()>,
    ids: Mutex<IdSequence>,
    /// For each [`Listing::request`], its sandbox.
    requests: Mutex<HashMap<Arc<str>, SandboxId>>,
    /// Deleted sandboxes, each with its request, whose keys Valkey may still hold.
    pub(crate) freed: Mutex<Vec<(SandboxId, Option<Arc<str>>)>>,
    pub(crate) budgets: Arc<SharedBudgets>,
    /// Why revocations end with this process, where they were meant to last.
    unkept: OnceLock<String>,
    /// Stops them all while this replica has lost the others for too long.
    pub(crate) isolated: Arc<AtomicBool>,
    /// Notified when something should reach the other replicas at once.
    pub(crate) needs_sync: Arc<Notify>,
    audit: Audit,
}

impl Registry {
    pub(crate) fn new(audit: Audit) -> Self {
        Self {
            table: RwLock::default(),
            listings: Replicated::default(),
            deletions: Replicated::default(),
            revocations: Replicated::default(),
            groups: Replicated::default(),
            groups_by_value: RwLock::default(),
            updating_access: Mutex::default(),
            ids: Mutex::default(),
            requests: Mutex::default(),
            freed: Mutex::default(),
            budgets: Arc::default(),
            unkept: OnceLock::new(),
            isolated: Arc::default(),
            needs_sync: Arc::default(),
            audit,
        }
    }

    /// The sandbox behind a claim, which is added if it is new.
    pub(crate) fn register(&self, claim: Claim) -> Result<Arc<Caller>, Refusal> {
        if let Some(known) = self.get(&claim.id) {
            claim.expires.inspect(|expires| known.account.access.extend_to(*expires));
            return Ok(known);
        }
        // The records are read under the table's lock: a change is either seen here, or finds the sandbox.
        let (id, mut table) = (claim.id.clone(), self.table.write());
        if matches!(claim.proof, Proof::Token) && self.is_deleted(&id) {
            return Err(unauthenticated(life_cycle::DELETED));
        }
        if table.len() >= MAX_SANDBOXES {
            let detail = format!("this gateway already serves {MAX_SANDBOXES} sandboxes");
            return Err(Refusal::new(Reason::Overloaded, detail));
        }
        let add = || {
            let access = AccessState::new(claim.expires, self.isolated.clone());
            let account = Account::new(claim, access, self.budgets.clone());
            self.update_access(&account);
            Arc::new(Caller::new(account))
        };
        let sandbox = table.entry(id.clone()).or_insert_with(add).clone();
        drop(table);
        self.list_if_unlisted(&id);
        Ok(sandbox)
    }

    pub(crate) fn get(&self, id: &SandboxId) -> Option<Arc<Caller>> {
        self.table.read().get(id).cloned()
    }

    pub(crate) fn remove(&self, id: &SandboxId) -> Option<Arc<Caller>> {
        self.table.write().remove(id)
    }

    pub(crate) fn all(&self) -> Vec<Arc<Caller>> {
        self.table.read().values().cloned().collect()
    }

    pub(crate) fn those(&self, wanted: impl Fn(&Account) -> bool) -> Vec<Arc<Caller>> {
        self.table.read().values().filter(|sandbox| wanted(&sandbox.account)).cloned().collect()
    }

    /// How many sandboxes any replica knows.
    pub(crate) fn count(&self) -> usize {
        let is_unlisted = |it: &Account| self.listings.with(&it.id, |listing| listing.is_none());
        self.listings.len() + self.all().iter().filter(|it| is_unlisted(&it.account)).count()
    }

    /// Whether other replicas spend from the same budgets.
    pub(crate) fn is_replicated(&self) -> bool {
        self.budgets.are_replicated.load(Ordering::Relaxed)
    }

    pub(crate) fn served(&self) -> usize {
        self.table.read().len()
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.served() >= CROWDING[0].0
    }

    /// Forgets what is over and, when it is crowded, the idle sandboxes that would lose nothing by
    /// it. Returns how many things are left.
    pub(crate) fn forget_finished(&self, can_start_afresh: impl Fn(&Account) -> bool) -> usize {
        let (mut table, now) = (self.table.write(), SystemTime::now());
        let crowding = CROWDING.into_iter().find(|(count, _)| table.len() >= *count);
        let makes_room = |account: &Account| {
            crowding.is_some_and(|(_, idle)| account.last_seen() + idle < now)
                && !account.is_started_locally()
                && can_start_afresh(account)
        };
        table.retain(|_, sandbox| {
            Arc::strong_count(sandbox) > 1
                || Arc::strong_count(&sandbox.account) > 1
                || now < sandbox.account.remembered_until() && !makes_room(&sandbox.account)
        });
        let served = table.len();
        drop(table);
        let listed = self.listings.forget_lapsed();
        self.requests.lock().retain(|_, id| self.listings.with(id, |it| it.is_some()));
        let decided = self.revocations.forget_lapsed() + self.groups.forget_lapsed();
        served + listed + decided + self.deletions.forget_lapsed() + self.budgets.forget_finished()
    }
}

/// No token that exists now outlives this, so it covers an unknown one too.
fn end_of_any_token() -> Timestamp {
    (SystemTime::now() + TimeToLive::LONGEST.0).try_into().unwrap_or(Timestamp::MAX)
}
