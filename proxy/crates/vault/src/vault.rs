//! All secrets of one policy.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lazaret_net::Client;
use lazaret_rules::{SecretSpec, Source, Task};

use crate::keyring::Keyring;
use crate::refresh::{Identity, OnDemand, Refresher, SecretHandle, Subscription};
use crate::scrub::{Watchlist, Watchlists};
use crate::slot::Slot;
use crate::source::Form;
use crate::task_secrets::{TaskSecret, TaskSecrets};
use crate::{SourceError, placeholder, warnings};

const MAX_FORMER_SECRETS: usize = 256;

/// Holds the real values for one policy snapshot, and refreshes them until it is dropped.
pub struct Vault {
    keyrings: HashMap<Arc<str>, Arc<Keyring>>,
    /// Each secret with its values, and then those that reloads have removed or sent elsewhere.
    watched: Vec<(Arc<SecretSpec>, Arc<Slot>)>,
    /// The same for those that are read on demand.
    unread: Vec<Arc<SecretSpec>>,
    everything: Arc<Watchlist>,
    warnings: Vec<String>,
    refresher: Refresher,
    watchlists: Arc<Watchlists>,
    on_demand: Arc<OnDemand>,
}

/// How the secrets in force are doing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Health {
    /// For each secret, how many of its sources failed at their last read.
    pub stale: BTreeMap<Arc<str>, usize>,
    /// How many secrets that are read on demand are held.
    pub cached: usize,
}

impl Vault {
    /// Reads every secret of `tasks` that depends on no parameter. Values that `previous` has held are still scrubbed, and
    /// streams that began under it learn the new ones. On an error, `previous` is unchanged.
    pub async fn open(
        tasks: &[Arc<Task>],
        key: &[u8; 32],
        client: &Client,
        previous: Option<&Vault>,
    ) -> Result<Vault, SourceError> {
        let is_fixed = |it: &Subscription| !it.identity.source.has_params();
        let subscriptions = tasks.iter().flat_map(|task| subscriptions_of(task));
        let subscriptions: Vec<_> = subscriptions.filter(is_fixed).collect();
        let refresher =
            Refresher::open(&subscriptions, client, previous.map(|vault| &vault.refresher)).await?;
        let handle = |task: &Task, spec: &SecretSpec| -> Option<SecretHandle> {
            refresher.find(&subscription(spec, spec.source().for_task(task)))
        };
        let on_demand = previous.map(|vault| vault.on_demand.clone());
        let on_demand = on_demand.unwrap_or_else(|| OnDemand::new(refresher.stores.clone()).into());

        let (mut watched, mut seen, mut unread) = (Vec::new(), HashSet::new(), Vec::new());
        for task in tasks {
            for spec in task.secrets() {
                let Some(SecretHandle { slot, .. }) = handle(task, spec) else {
                    unread.push(spec.clone());
                    continue;
                };
                if seen.insert((Arc::as_ptr(spec).addr(), Arc::as_ptr(&slot).addr())) {
                    watched.push((spec.clone(), slot));
                }
            }
        }
        let earlier_unread = previous.map_or(&[][..], |vault| &vault.unread);
        let mut warnings = BTreeSet::new();
        warnings.extend(refresher.stores.try_logins(&unread, earlier_unread).await?);
        on_demand.use_stores(refresher.stores.clone());

        // An origin can still repeat what it was sent before.
        let key_of = |(spec, slot): &(Arc<SecretSpec>, Arc<Slot>)| {
            (Arc::as_ptr(slot).addr(), hosts_of(spec))
        };
        let earlier = previous.map_or(&[][..], |vault| &vault.watched);
        let mut known: HashSet<_> =
            watched.iter().filter(|_| !earlier.is_empty()).map(key_of).collect();
        let former = earlier.iter().filter(|entry| known.insert(key_of(entry)));
        watched.extend(former.take(MAX_FORMER_SECRETS).cloned());
        let mut known: HashSet<_> = unread.iter().map(|spec| hosts_of(spec)).collect();
        let former = earlier_unread.iter().filter(|spec| known.insert(hosts_of(spec)));
        unread.extend(former.take(MAX_FORMER_SECRETS).cloned());
        let watchlists =
            Arc::new(Watchlists::new(watched.clone(), (unread.clone(), on_demand.index.clone())));

        let mut keyrings = HashMap::new();
        for task in tasks {
            let grant = |spec: &Arc<SecretSpec>| {
                let handle = handle(task, spec).unwrap_or_else(|| {
                    // Nothing is served with it, so it is never read.
                    let wanted = [subscription(spec, spec.source().for_task(task))];
                    on_demand.handle(&wanted[0], &wanted)
                });
                TaskSecret::new(spec.clone(), placeholder(key, task.name(), spec), handle)
            };
            let grants = TaskSecrets::new(task.secrets().iter().map(grant).collect());
            warnings.extend(warnings::about(&grants));
            let earlier = previous.and_then(|vault| vault.keyring(task.name())).map(Arc::as_ref);
            let keyring = Keyring::new(grants, watchlists.clone(), earlier);
            keyrings.insert(task.name().clone(), Arc::new(keyring));
        }
        let warnings = warnings.into_iter().collect();
        let slots = watched.iter().map(|(_, slot)| slot.clone()).collect();
        let everything = Watchlist::with_others(slots, Some(on_demand.index.everything()));
        Ok(Vault {
            keyrings,
            watched,
            unread,
            everything,
            warnings,
            refresher,
            watchlists,
            on_demand,
        })
    }

    /// The secrets of what [`Task::with_params`] has made of one of its tasks. It reads none: see
    /// [`Keyring::load_for`].
    pub fn keyring_for_values(&self, task: &Task, key: &[u8; 32]) -> Option<Keyring> {
        let mut on_demand: Vec<_> = subscriptions_of(task).collect();
        on_demand.retain(|it| self.refresher.find(it).is_none());
        let mut own = Vec::new();
        let grants = task.secrets().iter().zip(subscriptions_of(task)).map(|(spec, wanted)| {
            let handle = self
                .refresher
                .find(&wanted)
                .unwrap_or_else(|| self.on_demand.handle(&wanted, &on_demand));
            hosts_of(spec).into_iter().for_each(|hosts| handle.slot.list_for(hosts));
            own.push((spec.clone(), handle.slot.clone()));
            TaskSecret::new(spec.clone(), placeholder(key, task.name(), spec), handle)
        });
        let grants = grants.collect();
        // The policy's lists have the rest, and all customers share what those compile.
        own.retain(|(spec, slot)| {
            !self
                .watched
                .iter()
                .any(|it| Arc::ptr_eq(&it.1, slot) && hosts_of(&it.0) == hosts_of(spec))
        });
        Some(self.keyring(task.name())?.for_values(grants, self.watchlists.and(own).into()))
    }

    /// Drops the secrets that were read on demand, and that no keyring has held for a while.
    pub fn drop_idle(&self) {
        self.on_demand.drop_idle(tokio::time::Instant::now());
    }

    /// How its secrets are doing.
    pub fn health(&self) -> Health {
        let mut health = Health::default();
        let mut count = |name: &Arc<str>, slot: &Slot| {
            let is_stale = slot.is_stale.load(Ordering::Relaxed);
            *health.stale.entry(name.clone()).or_default() += usize::from(is_stale);
        };
        self.refresher.for_each(&mut count);
        self.on_demand.for_each(|name, slot| {
            count(name, slot);
            health.cached += 1;
        });
        health
    }

    /// What the operator should be told once, at the start.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The secrets of a task. Every task that the vault was opened with has a keyring.
    pub fn keyring(&self, task: &str) -> Option<&Arc<Keyring>> {
        self.keyrings.get(task)
    }

    /// `text` with every real value that is or was held masked, in any form that is scrubbed.
    pub fn mask(&self, text: &str) -> String {
        self.everything.mask(text)
    }

    /// Waits until no token is on its way from an endpoint that a `capture` names.
    pub async fn finish_renewals(&self) {
        for (_, slot) in self.watched.iter().filter(|(spec, _)| spec.capture().is_some()) {
            drop(slot.renewal.lock().await);
        }
    }

    /// Stops refreshing, and revokes leases and logins.
    pub async fn close(&self) {
        self.on_demand.stop();
        self.refresher.close().await;
    }
}

fn hosts_of(spec: &SecretSpec) -> Vec<String> {
    spec.to().iter().map(|rule| rule.hosts().to_string()).collect()
}

pub(crate) fn subscriptions_of(task: &Task) -> impl Iterator<Item = Subscription> {
    task.secrets().iter().map(|spec| subscription(spec, spec.source().for_task(task)))
}

pub(crate) fn subscription(spec: &SecretSpec, source: Source) -> Subscription {
    Subscription {
        identity: Identity { name: spec.name().clone(), source, form: Form::of(spec) },
        optional: spec.optional(),
        refresh: spec.refresh(),
        grace: spec.grace(),
    }
}
