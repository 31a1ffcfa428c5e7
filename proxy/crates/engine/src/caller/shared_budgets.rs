//! The budgets that all sandboxes with the same value of a parameter spend from.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lazaret_rules::{KeyValues, Limits, SharedLimit};
use parking_lot::Mutex;

use super::Budget;
use crate::identity::SandboxId;

/// They belong to no task: two tasks with the same `by` and `per` count together.
#[derive(Default)]
pub(crate) struct SharedBudgets {
    by_name: Mutex<HashMap<SandboxId, Arc<SharedBudget>>>,
    /// Whether other replicas spend from the same budgets.
    pub(crate) are_replicated: AtomicBool,
}

/// One rate, or the totals of one period.
pub(crate) struct SharedBudget {
    /// The same on every replica.
    pub(crate) name: SandboxId,
    pub(crate) values: KeyValues,
    pub(crate) budget: Budget,
    life: Life,
}

enum Life {
    Period {
        end: SystemTime,
    },
    /// It is as good as new once it has been idle for so long.
    Rate {
        refill: Duration,
        last_held: Mutex<SystemTime>,
    },
}

/// What one sandbox spends from now, each with its task's limits, in one order for all.
pub(crate) struct Shares {
    pub(crate) all: Vec<(Arc<SharedBudget>, Limits)>,
    written: Arc<[SharedLimit]>,
    /// When the first of their periods ends.
    until: Option<SystemTime>,
}

impl SharedBudgets {
    pub(crate) fn new_budget(&self, owner: Option<String>) -> Budget {
        Budget::new(owner, self.are_replicated.load(Ordering::Relaxed))
    }

    pub(crate) fn shares(&self, written: &Arc<[SharedLimit]>, values: &KeyValues) -> Shares {
        let (mut all, now) = (Vec::new(), SystemTime::now());
        for SharedLimit { by, limits, per, .. } in written.iter() {
            let group = values.only(|name| by.iter().any(|it| it == name));
            if let Some(rate) = limits.rate {
                let refill = rate.per / rate.count.get() * rate.burst.get();
                let life = Life::Rate { refill, last_held: Mutex::new(now) };
                let limits = Limits { rate: Some(rate), ..Limits::default() };
                let (count, per, burst) = (rate.count, rate.per.as_millis(), rate.burst);
                all.push((self.budget(&group, &format!("{count}/{per} {burst}"), life), limits));
            }
            if let Some(length) = per.map(|per| per.as_millis() as u64) {
                let since_1970 = now.duration_since(UNIX_EPOCH).unwrap_or_default();
                let period = since_1970.as_millis() as u64 / length;
                let end = UNIX_EPOCH + Duration::from_millis((period + 1) * length);
                let budget =
                    self.budget(&group, &format!("{length} {period}"), Life::Period { end });
                all.push((budget, Limits { rate: None, ..limits.clone() }));
            }
        }
        // Calls reserve from one after the other, so two orders could wait for each other.
        all.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        all.dedup_by(|(a, _), (b, _)| a.name == b.name);
        let ends = all.iter().filter_map(|(shared, _)| match shared.life {
            Life::Period { end } => Some(end),
            Life::Rate { .. } => None,
        });
        Shares { until: ends.min(), all, written: written.clone() }
    }

    pub(crate) fn those(&self, wanted: impl Fn(&Budget) -> bool) -> Vec<Arc<SharedBudget>> {
        self.by_name.lock().values().filter(|it| wanted(&it.budget)).cloned().collect()
    }

    /// Returns how many are left.
    pub(crate) fn forget_finished(&self) -> usize {
        let (mut by_name, now) = (self.by_name.lock(), SystemTime::now());
        by_name.retain(|_, shared| match &shared.life {
            Life::Period { end } => now < *end,
            Life::Rate { last_held, .. } if Arc::strong_count(shared) > 1 => {
                *last_held.lock() = now;
                true
            }
            Life::Rate { refill, last_held } => now < *last_held.lock() + *refill + SLACK,
        });
        by_name.len()
    }

    fn budget(&self, group: &KeyValues, kind: &str, life: Life) -> Arc<SharedBudget> {
        let name = SandboxId::digest_of(serde_json::json!([group, kind]).to_string().as_bytes());
        let mut by_name = self.by_name.lock();
        let shared = by_name.entry(name.clone()).or_insert_with(|| {
            let mut budget = self.new_budget(Some(format!("the group {group}")));
            if let Life::Period { end } = life {
                budget.period_end = Some(end);
            }
            Arc::new(SharedBudget { name, values: group.clone(), budget, life })
        });
        if let Life::Rate { last_held, .. } = &shared.life {
            *last_held.lock() = SystemTime::now();
        }
        shared.clone()
    }
}

/// Covers a use between two searches for finished budgets.
const SLACK: Duration = Duration::from_secs(60);

impl SharedBudget {
    /// Until when what it has counted so far must be kept.
    pub(crate) fn remembered_until(&self) -> SystemTime {
        match &self.life {
            Life::Period { end } => *end,
            Life::Rate { refill, .. } => SystemTime::now() + *refill,
        }
    }
}

impl Shares {
    pub(super) fn are_current(&self, written: &Arc<[SharedLimit]>) -> bool {
        (Arc::ptr_eq(&self.written, written) || self.written == *written)
            && self.until.is_none_or(|until| SystemTime::now() < until)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Budget, &Limits)> {
        self.all.iter().map(|(shared, limits)| (&shared.budget, limits))
    }
}
