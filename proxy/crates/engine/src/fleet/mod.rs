//! Replicas that share sandboxes, budgets, revocations and questions through Valkey or Redis.
//!
//! Requests are decided from memory. One task syncs with Valkey, a few times a second.

mod connection;
mod due;
mod errands;
mod peers;
mod sentinel;
mod session;
mod valkey;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use self::due::Wanted;
use self::errands::Errand;
pub use self::peers::Replica;
use self::peers::{PUNCTUAL_FOR, Peers, RelayedAnswer};
use self::session::Session;
pub use self::valkey::{FleetError, Valkey};
use crate::caller::{Account, AnswerError, Budget, Question, Shares};
use crate::identity::SandboxId;
use crate::registry::Registry;
use crate::snapshot::CurrentPolicy;

const INTERVAL: Duration = Duration::from_millis(200);
/// While sandboxes are being revoked or deleted, since each such call waits for every replica.
const BUSY_INTERVAL: Duration = Duration::from_millis(10);
/// The longest that such a call waits for the other replicas. A dead one is given up sooner.
const HEARD_BY_ALL: Duration = PUNCTUAL_FOR.saturating_add(Duration::from_secs(1));
/// Lets the callers who are waiting for a round share one.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(2);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// The longest that a new connection waits to hear what its sandbox has used elsewhere.
const CATCH_UP: Duration = Duration::from_secs(1);
/// The longest that an operator, or a replica that is stopping, waits for its changes to be stored.
const SETTLE: Duration = Duration::from_secs(3);
/// The longest that a call waits for a new replica to read the list of sandboxes.
const READ_LISTINGS: Duration = Duration::from_secs(30);
/// How long Valkey must take writes to count as having room. At its limit it takes some.
const STEADY: Duration = Duration::from_secs(2);

/// It does nothing until it has joined Valkey.
pub(crate) struct Fleet {
    registry: Arc<Registry>,
    policy: CurrentPolicy,
    /// The same on every replica that has the same state key.
    prefix: String,
    pub(crate) peers: Peers,
    pub(crate) replica_name: OnceLock<Arc<str>>,
    pub(crate) token_keys: Mutex<Vec<String>>,
    errands: Mutex<Vec<Errand>>,
    wanted: Wanted,
    /// Whether it has once read the list of sandboxes to its end.
    has_listings: AtomicBool,
    membership: OnceLock<Membership>,
}

struct Membership {
    grace: Duration,
    connected: AtomicBool,
    last_heard: Mutex<Instant>,
    /// When it last refused a write, unless it has had room since.
    last_refused: Mutex<Option<Instant>>,
    needs_sync: Arc<Notify>,
    rounds: watch::Sender<()>,
}

impl Fleet {
    pub(crate) fn new(registry: Arc<Registry>, policy: CurrentPolicy, name: String) -> Self {
        let (prefix, peers) = (format!("lazaret:{{{name}}}:"), Peers::new());
        let (replica_name, token_keys, errands, wanted, has_listings, membership) =
            Default::default();
        Self {
            registry,
            policy,
            prefix,
            peers,
            replica_name,
            token_keys,
            errands,
            wanted,
            has_listings,
            membership,
        }
    }

    pub(crate) async fn join(
        self: &Arc<Self>,
        valkey: Valkey,
        grace: Duration,
    ) -> Result<(), FleetError> {
        let valkey = Arc::new(valkey);
        let mut session = self.connect(&valkey).await?;
        self.peers.announce(self.this_replica(), Vec::new());
        let refusal = session.round(self).await?;
        let membership = self.membership.get_or_init(|| Membership {
            grace,
            connected: true.into(),
            last_heard: Mutex::new(Instant::now()),
            last_refused: Mutex::default(),
            needs_sync: self.registry.needs_sync.clone(),
            rounds: watch::Sender::new(()),
        });
        membership.note_writes(refusal);
        self.registry.budgets.are_replicated.store(true, Ordering::Relaxed);
        tokio::spawn(keep_in_sync(
            Arc::downgrade(self),
            valkey,
            session,
            membership.needs_sync.clone(),
        ));
        Ok(())
    }

    fn has_listings(&self) -> bool {
        self.has_listings.load(Ordering::Acquire)
    }

    /// Waits until a replica that has just started knows the others' sandboxes, and says if it does.
    pub(crate) async fn wait_for_listings(&self) -> bool {
        let Some(membership) = self.membership.get() else { return true };
        membership.wait_until(READ_LISTINGS, || self.has_listings()).await
    }

    /// Whether Valkey answers, if there is one.
    pub(crate) fn is_connected(&self) -> Option<bool> {
        self.membership.get().map(Membership::is_connected)
    }

    /// Whether Valkey refuses writes, if there is one.
    pub(crate) fn is_full(&self) -> Option<bool> {
        self.membership.get().map(|membership| membership.last_refused.lock().is_some())
    }

    pub(crate) fn takes_writes(&self) -> bool {
        (self.is_connected(), self.is_full()) == (Some(true), Some(false))
    }

    /// Whether Valkey has a change, and the other replicas have read it if it ends or gives back
    /// access. A failure of Valkey right afterwards then cannot keep it from them.
    pub(crate) async fn confirm_shared(&self, id: &SandboxId) -> bool {
        let Some(membership) = self.membership.get() else { return true };
        if !membership.wait_until(SETTLE, || self.registry.is_shared(id)).await {
            return false;
        }
        let places = self.registry.places_of(id);
        membership.wait_until(HEARD_BY_ALL, || self.peers.have_read(places)).await
    }

    /// Makes sure that a sandbox which has been away cannot spend again what it spent elsewhere.
    pub(crate) async fn catch_up(&self, account: &Arc<Account>) {
        if self.membership.get().is_none() {
            return;
        }
        self.wanted.note_connection(account);
        let shares =
            self.policy.load().written(&account.task).ok().and_then(|it| account.shares(it));
        let shared = shares.iter().flat_map(|shares| shares.iter()).map(|(budget, _)| budget);
        let ask = || self.ask_about(&account.id);
        self.bring_up_to_date(shared.chain([&account.budget]), ask).await;
    }

    /// The same for budgets that no sandbox of this replica need share.
    pub(crate) async fn catch_up_shared(&self, shares: &Shares) {
        let all = shares.all.iter().filter(|_| self.is_connected() == Some(true));
        let ask = || all.for_each(|(budget, _)| self.wanted.ask_about_shared(budget));
        self.bring_up_to_date(shares.iter().map(|(budget, _)| budget), ask).await;
    }

    async fn bring_up_to_date(&self, budgets: impl Iterator<Item = &Budget>, ask: impl FnOnce()) {
        let usages = budgets.flat_map(|budget| &budget.shared_usage);
        let stale: Vec<_> = usages.filter(|usage| !usage.is_fresh()).collect();
        if let Some(membership) = self.membership.get().filter(|_| !stale.is_empty()) {
            stale.iter().for_each(|usage| usage.ask());
            ask();
            Box::pin(membership.wait_until(CATCH_UP, || stale.iter().all(|it| it.is_fresh())))
                .await;
        }
    }

    fn ask_about(&self, id: &SandboxId) {
        if self.is_connected() == Some(true) {
            self.wanted.ask_about(id);
        }
    }

    /// Carries out the answers that others have relayed, and tells them of this replica's questions.
    pub(crate) fn share_questions(
        &self,
        settle: impl Fn(&RelayedAnswer) -> Result<Question, AnswerError>,
        questions: impl FnOnce() -> Vec<Question>,
    ) {
        let Some(membership) = self.membership.get() else { return };
        if self.peers.take_answers(settle) | self.peers.announce(self.this_replica(), questions()) {
            membership.needs_sync.notify_one();
        }
    }

    fn this_replica(&self) -> Replica {
        Replica {
            name: self.replica_name.get().cloned().unwrap_or_default(),
            version: env!("CARGO_PKG_VERSION").into(),
            policy_version: self.policy.load().version.clone(),
            token_keys: self.token_keys.lock().clone(),
        }
    }

    /// Stores what has been used since the last round, and that this replica has stopped.
    pub(crate) async fn leave(&self) {
        let Some(membership) = self.membership.get() else { return };
        self.peers.leave();
        // A round that is under way may have begun before the last request ended.
        for _ in 0..2 {
            self.wanted.ask_about_everything();
            let rounds = membership.rounds.subscribe();
            membership.wait_until(SETTLE, || rounds.has_changed().unwrap_or(true)).await;
        }
    }

    /// Stops all traffic once Valkey has been unreachable for too long.
    pub(crate) fn check_silence(&self) {
        let Some(membership) = self.membership.get() else { return };
        let last_heard = membership.last_heard.lock();
        if last_heard.elapsed() > membership.grace
            && !self.registry.isolated.swap(true, Ordering::Relaxed)
        {
            tracing::error!(
                "Valkey has been silent for {:?}: refusing all traffic",
                membership.grace
            );
        }
    }

    async fn connect(&self, valkey: &Arc<Valkey>) -> Result<Session, FleetError> {
        let session = Session::open(&self.policy.load_full().client, valkey, &self.prefix).await?;
        self.peers.note_connection();
        Ok(session)
    }
}

impl Membership {
    fn is_connected(&self) -> bool {
        self.connected.load(Ordering::Relaxed)
    }

    /// Asks for rounds until `is_done`. Nobody waits while Valkey is known to be down.
    async fn wait_until(&self, patience: Duration, is_done: impl Fn() -> bool) -> bool {
        let mut rounds = self.rounds.subscribe();
        let wait = async {
            while self.is_connected() && !is_done() {
                self.needs_sync.notify_one();
                let _ = rounds.changed().await;
            }
        };
        let _ = tokio::time::timeout(patience, wait).await;
        is_done()
    }

    fn note_writes(&self, refusal: Option<String>) {
        let mut last_refused = self.last_refused.lock();
        if let Some(cause) = refusal {
            if last_refused.replace(Instant::now()).is_none() {
                tracing::warn!(
                    "Valkey is full, or takes no writes: {cause}; this replica still reads its \
                     revocations, but counts alone and shares no new ones"
                );
            }
        } else if last_refused.take_if(|at| at.elapsed() >= STEADY).is_some() {
            tracing::info!("Valkey takes writes again");
        }
    }

    fn note(&self, registry: &Registry, outcome: Result<(), &FleetError>) {
        if outcome.is_ok() {
            let mut last_heard = self.last_heard.lock();
            *last_heard = Instant::now();
            registry.isolated.store(false, Ordering::Relaxed);
        }
        match (self.connected.swap(outcome.is_ok(), Ordering::Relaxed), outcome) {
            (false, Ok(())) => tracing::info!("Valkey answers again"),
            (true, Err(error)) => tracing::warn!("{error}; this replica counts alone for now"),
            (false, Err(error)) => tracing::debug!("{error}"),
            (true, Ok(())) => {}
        }
        self.rounds.send_replace(());
    }
}

async fn keep_in_sync(
    fleet: Weak<Fleet>,
    valkey: Arc<Valkey>,
    first: Session,
    needs_sync: Arc<Notify>,
) {
    let mut session = Some(first);
    loop {
        if let Some(is_busy) = session.as_ref().map(Session::is_busy) {
            tokio::time::sleep(SHORTEST_INTERVAL).await;
            let interval = if is_busy { BUSY_INTERVAL } else { INTERVAL };
            let _ = tokio::time::timeout(interval, needs_sync.notified()).await;
        } else {
            tokio::time::sleep(RETRY_AFTER).await;
        }
        let Some(fleet) = fleet.upgrade() else { return };
        let outcome = async {
            let mut session = match session.take() {
                Some(session) => session,
                None => fleet.connect(&valkey).await?,
            };
            let refusal = session.round(&fleet).await?;
            fleet.membership.get().inspect(|membership| membership.note_writes(refusal));
            Ok(session)
        };
        let outcome = outcome.await;
        fleet
            .membership
            .get()
            .inspect(|membership| membership.note(&fleet.registry, outcome.as_ref().map(drop)));
        session = outcome.ok();
        if session.is_none() {
            fleet.errands.lock().clear();
            // The next connection begins with a search of all.
            fleet.wanted.forget_idle();
        }
    }
}
