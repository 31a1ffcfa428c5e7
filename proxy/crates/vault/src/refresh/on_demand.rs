//! Secrets whose source depends on a parameter: read at first use, once for all who need them,
//! refreshed only while they are in use, and then dropped.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::task::Progress;
use super::{Member, SecretHandle, SourceGroup, Subscription, schedule, whole};
use crate::scrub::ValueIndex;
use crate::slot::Slot;
use crate::source::Stores;

/// Past this many sources, those that have been idle longest go at once.
const MAX_IDLE: usize = 20_000;
const IDLE_FOR: Duration = Duration::from_secs(300);
/// Far above what is usual, so that slow sources do not make the others queue.
const FIRST_READS_AT_ONCE: usize = 512;
/// How long a request waits for a first read, which goes on without it.
const PATIENCE: Duration = Duration::from_secs(30);
/// The same where it has a value from before a pause.
const PATIENCE_WITH_A_VALUE: Duration = Duration::from_secs(2);
/// How long a failed first read answers for its source.
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// It outlives reloads.
pub(crate) struct OnDemand {
    /// By all that is asked of one source.
    sources: Mutex<HashMap<Vec<Subscription>, CacheEntry>>,
    shared: Arc<Shared>,
    pub(crate) index: Arc<ValueIndex>,
}

/// A source, with the time at which a keyring last held it.
type CacheEntry = (Arc<CachedSource>, Instant);

struct Shared {
    stores: ArcSwap<Stores>,
    first_reads: Semaphore,
}

/// One source, with the secrets in it.
pub(crate) struct CachedSource {
    group: Arc<SourceGroup>,
    shared: Arc<Shared>,
    demand: Arc<Demand>,
    task: Mutex<Option<AbortOnDropHandle<()>>>,
}

/// Between the requests that need a source and the task that reads it.
pub(super) struct Demand {
    phase: watch::Sender<Phase>,
    /// Since the last read.
    was_used: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Unread,
    Reading,
    /// Nothing retries until a request asks again.
    Failed,
    Refreshing,
    /// A read is due, and waits for a request.
    Paused,
}

impl OnDemand {
    pub(crate) fn new(stores: Arc<Stores>) -> Self {
        let first_reads = Semaphore::new(FIRST_READS_AT_ONCE);
        let shared = Arc::new(Shared { stores: stores.into(), first_reads });
        Self { sources: Mutex::default(), shared, index: Arc::default() }
    }

    /// From now on, sources are reached as a new policy says.
    pub(crate) fn use_stores(&self, stores: Arc<Stores>) {
        self.shared.stores.store(stores);
    }

    /// The handle of `wanted`, which is read together with those of `all` that share its source.
    pub(crate) fn handle(&self, wanted: &Subscription, all: &[Subscription]) -> SecretHandle {
        let source = whole(&wanted.identity.source);
        let mut members: Vec<_> =
            all.iter().filter(|it| whole(&it.identity.source) == source).cloned().collect();
        members.sort_by(|a, b| a.identity.name.cmp(&b.identity.name));
        members.dedup();
        let mut sources = self.sources.lock();
        let (cached, _) = sources.entry(members).or_insert_with_key(|members| {
            let member = |subscription: &Subscription| Member {
                subscription: Subscription {
                    refresh: subscription.period().or(schedule::on_demand_period(source)),
                    ..subscription.clone()
                },
                slot: Arc::new(Slot::listed_in(self.index.clone())),
            };
            let members = members.iter().map(member).collect();
            let group = SourceGroup { source: source.clone(), members, rejections: Arc::default() };
            let cached = CachedSource {
                group: Arc::new(group),
                shared: self.shared.clone(),
                demand: Arc::new(Demand {
                    phase: watch::Sender::new(Phase::Unread),
                    was_used: false.into(),
                }),
                task: Mutex::default(),
            };
            (Arc::new(cached), Instant::now())
        });
        let SourceGroup { members, rejections, .. } = &*cached.group;
        let member = members.iter().find(|it| it.subscription.identity == wanted.identity);
        SecretHandle {
            slot: member.map(|member| member.slot.clone()).unwrap_or_default(),
            rejections: rejections.clone(),
            on_demand: Some(cached.clone()),
        }
    }

    /// Drops the sources that no keyring has held for a while.
    pub(crate) fn drop_idle(&self, now: Instant) {
        let mut sources = self.sources.lock();
        let mut idle_since = Vec::new();
        for (cached, held_at) in sources.values_mut() {
            match Arc::strong_count(cached) {
                1 => idle_since.push(*held_at),
                _ => *held_at = now,
            }
        }
        let excess = idle_since.len().saturating_sub(MAX_IDLE);
        let crowded_out = (excess > 0).then(|| *idle_since.select_nth_unstable(excess - 1).1);
        sources.retain(|_, (cached, held_at)| {
            let is_over = now - *held_at >= IDLE_FOR || Some(*held_at) <= crowded_out;
            Arc::strong_count(cached) > 1 || !is_over && cached.has_a_value()
        });
    }

    /// Shows `visit` each secret that has been read.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&Arc<str>, &Slot)) {
        let sources = self.sources.lock();
        for (cached, _) in sources.values().filter(|(cached, _)| cached.has_a_value()) {
            let members = cached.group.members.iter();
            members.for_each(|it| visit(&it.subscription.identity.name, &it.slot));
        }
    }

    pub(crate) fn stop(&self) {
        self.sources.lock().values().for_each(|(cached, _)| drop(cached.task.lock().take()));
    }
}

impl CachedSource {
    /// Whether a request can go on without [`Self::load`]. Asking counts as a use.
    pub(crate) fn is_ready(&self) -> bool {
        self.demand.was_used.store(true, Ordering::Relaxed);
        *self.demand.phase.borrow() == Phase::Refreshing
    }

    fn has_a_value(&self) -> bool {
        self.group.members.iter().any(|member| member.slot.is_set())
    }

    /// Waits until it has been read, or cannot be. All who wait share one read.
    pub(crate) async fn load(&self) {
        let mut is_first = false;
        self.demand.phase.send_if_modified(|phase| {
            is_first = *phase == Phase::Unread;
            matches!(phase, Phase::Unread | Phase::Paused)
                .then(|| *phase = Phase::Reading)
                .is_some()
        });
        if is_first {
            let task = read(self.group.clone(), self.shared.clone(), self.demand.clone());
            *self.task.lock() = Some(AbortOnDropHandle::new(tokio::spawn(task)));
        }
        let mut phase = self.demand.phase.subscribe();
        for patience in [PATIENCE_WITH_A_VALUE, PATIENCE - PATIENCE_WITH_A_VALUE] {
            let _ = timeout(patience, phase.wait_for(|phase| *phase != Phase::Reading)).await;
            let mut slots = self.group.members.iter().map(|member| &member.slot);
            if self.has_a_value() && slots.all(|slot| !slot.is_set() || slot.current().is_ok()) {
                return;
            }
        }
    }
}

impl Demand {
    /// Holds back a read that is due until the value is used. Thousands of idle customers would
    /// otherwise keep their secret manager busy.
    pub(super) async fn wait_for_use(&self) {
        if !self.was_used.load(Ordering::Relaxed) {
            let mut phase = self.phase.subscribe();
            self.phase.send_replace(Phase::Paused);
            let _ = phase.wait_for(|phase| *phase != Phase::Paused).await;
        }
    }

    /// A read that has failed is tried again without waiting for a further use.
    pub(super) fn note_read(&self, is_good: bool) {
        self.was_used.store(!is_good, Ordering::Relaxed);
        self.phase.send_replace(Phase::Refreshing);
    }
}

async fn read(group: Arc<SourceGroup>, shared: Arc<Shared>, demand: Arc<Demand>) {
    let (turn, mut progress) = (shared.first_reads.acquire().await, Progress::new());
    let (began, outcomes) = (Instant::now(), group.read_first(&shared.stores.load_full()).await);
    drop(turn);
    let has_a_value = outcomes.iter().any(|outcome| matches!(outcome, Ok(Some(_))));
    let is_good = outcomes.iter().all(Result::is_ok);
    group.apply(outcomes, began, &mut progress);
    if !has_a_value {
        demand.phase.send_replace(Phase::Failed);
        sleep(RETRY_AFTER).await;
        demand.phase.send_replace(Phase::Unread);
        return;
    }
    demand.note_read(is_good);
    group.keep_fresh(|| shared.stores.load_full(), progress, Some(&demand)).await;
}

#[cfg(test)]
mod tests {
    use lazaret_rules::Source;

    use super::*;

    #[tokio::test]
    async fn source_is_kept_while_it_is_held_and_dropped_once_it_has_been_idle() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "key-0123456789").unwrap();
        let (cache, start) = (OnDemand::new(Arc::default()), Instant::now());
        let wanted = [Subscription::own("KEY", &Source::File(file.path().into()))];
        let handle = cache.handle(&wanted[0], &wanted);
        assert!(handle.slot.current().is_err());
        handle.on_demand.as_ref().unwrap().load().await;
        assert!(handle.slot.current().is_ok());

        cache.drop_idle(start + 2 * IDLE_FOR);
        drop(handle);
        cache.drop_idle(start + 2 * IDLE_FOR + IDLE_FOR / 2);
        assert_eq!(cache.sources.lock().len(), 1);
        cache.drop_idle(start + 3 * IDLE_FOR);
        assert!(cache.sources.lock().is_empty());
    }
}
