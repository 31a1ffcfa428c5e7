//! For tasks with `params`: the snapshots that have one task with one set of values.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use lazaret_rules::{KeyValues, PolicyError, Refusal};
use parking_lot::Mutex;

use super::{Grant, Snapshot};
use crate::identity::unauthenticated;

/// In rules, with each instance counted as some more. Past it, the idle half is dropped.
const MAX_WEIGHT: usize = 400_000;
const WEIGHT_OF_EACH: usize = 20;
/// In calls of [`Snapshot::drop_idle`], which come once a second.
const IDLE_FOR: u32 = 60;

#[derive(Default)]
pub(super) struct Instances(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    by_values: HashMap<(Arc<str>, KeyValues), Arc<Snapshot>>,
    weight: usize,
}

/// The instance that a sandbox last used, which spares each request the search for it.
#[derive(Default)]
pub(crate) struct LastInstance(Mutex<Weak<Snapshot>>);

/// For how long an instance has not been used.
pub(super) type Idleness = AtomicU32;

impl Snapshot {
    /// The snapshot that serves a sandbox of this task with these values. If the values do not
    /// suit the task any more, it has no grant, and says why.
    pub(crate) fn for_values(
        self: Arc<Self>,
        task: &Arc<str>,
        values: &KeyValues,
        last: &LastInstance,
    ) -> Arc<Self> {
        if values.is_empty() {
            return self;
        }
        let known = last.0.lock().upgrade().filter(|it| it.is_same_policy(&self));
        let instance = match known {
            Some(instance) => instance,
            None => {
                let Some(template) = self.templates.get(task) else { return self };
                let values = template.task.relevant_params(values);
                let instance = self.instance(template, &values).unwrap_or_else(|error| {
                    let cause = error.unplaced().to_string();
                    let cause = cause.lines().next().unwrap_or_default();
                    let fault =
                        unauthenticated(format!("the token no longer fits the policy: {cause}"));
                    self.keep(task, &values, self.derived(Err(fault)))
                });
                *last.0.lock() = Arc::downgrade(&instance);
                instance
            }
        };
        instance.idleness.store(0, Ordering::Relaxed);
        instance
    }

    /// The same for a new sandbox, whose values must be exactly those that the task takes.
    pub(crate) fn for_new_sandbox(
        self: Arc<Self>,
        task: &str,
        values: &KeyValues,
    ) -> Result<Arc<Self>, PolicyError> {
        match self.templates.get(task) {
            Some(template) => self.instance(template, values),
            None => {
                self.grants.get(task).map(|grant| grant.task.with_params(values)).transpose()?;
                Ok(self)
            }
        }
    }

    /// Drops the instances, and then the secrets, that have not been used for a while.
    pub(crate) fn drop_idle(&self) {
        let mut cache = self.instances.0.lock();
        let idle = cache.take(|it| it.idleness.fetch_add(1, Ordering::Relaxed) >= IDLE_FOR);
        drop((cache, idle));
        self.vault.drop_idle();
    }

    fn instance(&self, template: &Grant, values: &KeyValues) -> Result<Arc<Self>, PolicyError> {
        let name = template.task.name();
        let known = self.instances.0.lock().by_values.get(&(name.clone(), values.clone())).cloned();
        if let Some(known) = known.filter(|known| known.fault.is_none()) {
            return Ok(known);
        }
        let task = template.task.with_params(values)?;
        let keyring = self.vault.keyring_for_values(&task, &self.placeholder_key);
        let keyring = Arc::new(keyring.ok_or_else(|| format!("task {name} is not served"))?);
        Ok(self.keep(name, values, self.derived(Ok(Grant { task, keyring }))))
    }

    fn derived(&self, grant: Result<Grant, Refusal>) -> Self {
        let fault = grant.as_ref().err().cloned();
        Self { fault, ..Self::of(grant, self.common.clone()) }
    }

    fn keep(&self, task: &Arc<str>, values: &KeyValues, instance: Self) -> Arc<Self> {
        let mut cache = self.instances.0.lock();
        let mut dropped = Vec::new();
        if cache.weight > MAX_WEIGHT {
            let idleness = |it: &Self| it.idleness.load(Ordering::Relaxed);
            let mut all: Vec<_> = cache.by_values.values().map(|it| idleness(it)).collect();
            let mut left = all.len() / 2;
            let median = *all.select_nth_unstable(left).1;
            dropped = cache.take(|it| idleness(it) > median);
            left = left.saturating_sub(dropped.len());
            dropped.extend(cache.take(|it| {
                let goes = left > 0 && idleness(it) == median;
                left -= usize::from(goes);
                goes
            }));
        }
        let Cache { by_values, weight } = &mut *cache;
        let kept = by_values.entry((task.clone(), values.clone())).or_insert_with(|| {
            *weight += instance.weight();
            Arc::new(instance)
        });
        let kept = kept.clone();
        drop((cache, dropped));
        kept
    }

    fn weight(&self) -> usize {
        let rules = self.grants.values().map(|it| it.task.allow().len() + it.task.deny().len());
        WEIGHT_OF_EACH + rules.sum::<usize>()
    }
}

impl Cache {
    /// They are returned, so that they can be dropped outside the lock.
    fn take(&mut self, mut is_chosen: impl FnMut(&Snapshot) -> bool) -> Vec<Arc<Snapshot>> {
        let taken = self.by_values.extract_if(|_, it| is_chosen(it)).map(|(_, it)| it);
        let taken: Vec<_> = taken.collect();
        self.weight -= taken.iter().map(|it| it.weight()).sum::<usize>();
        taken
    }
}
