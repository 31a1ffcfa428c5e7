//! Which budgets a round syncs. Most sandboxes are idle, and a search of all is kept rare.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::caller::{Account, Budget, Caller, SharedBudget};
use crate::identity::SandboxId;
use crate::registry::Registry;

/// Among more busy sandboxes than this, a search of them is worth putting off.
const FEW_SANDBOXES: usize = 1000;
const SEARCH_BUSY_EVERY: Duration = Duration::from_millis(150);
/// Finds what changes with no connection, such as the count of refused names.
const SEARCH_ALL_EVERY: Duration = Duration::from_secs(5);
/// Covers the wait between a new connection's token and its first request.
const BUSY_FOR: Duration = Duration::from_secs(2);

/// What requests and operators tell the sync.
#[derive(Default)]
pub(super) struct Wanted {
    /// The sandboxes that may be using something, each with when that was last so. A deleted one
    /// stays, since its last use still counts against its shared budgets.
    busy: Mutex<HashMap<SandboxId, (Arc<Account>, Instant)>>,
    /// Those whose usage somebody waits for.
    asked: Mutex<Vec<SandboxId>>,
    asked_shared: Mutex<HashMap<String, Arc<SharedBudget>>>,
    everything: AtomicBool,
}

/// When one connection to Valkey has last searched.
#[derive(Default)]
pub(super) struct Searches {
    all: Option<Instant>,
    busy: Option<Instant>,
}

impl Wanted {
    pub(super) fn note_connection(&self, account: &Arc<Account>) {
        self.busy.lock().insert(account.id.clone(), (account.clone(), Instant::now()));
    }

    pub(super) fn ask_about(&self, id: &SandboxId) {
        self.asked.lock().push(id.clone());
    }

    pub(super) fn ask_about_shared(&self, budget: &Arc<SharedBudget>) {
        self.asked_shared.lock().insert(budget.name.to_string(), budget.clone());
    }

    pub(super) fn ask_about_everything(&self) {
        self.everything.store(true, Ordering::Relaxed);
    }

    /// The sandboxes to sync now, and the budgets that they share.
    pub(super) fn take(
        &self,
        registry: &Registry,
        searches: &mut Searches,
        generation: u64,
    ) -> (Vec<Arc<Caller>>, Vec<Arc<SharedBudget>>) {
        let is_due = |budget: &Budget, is_connected| {
            let shared_usage = budget.shared_usage.as_ref();
            shared_usage.is_some_and(|it| it.is_due(budget.totals_here(), is_connected, generation))
        };
        let is_past = |last: Option<Instant>, pause| last.is_none_or(|at| at.elapsed() >= pause);
        let (mut sandboxes, mut shared) = (Vec::new(), Vec::new());
        if self.everything.swap(false, Ordering::Relaxed) || is_past(searches.all, SEARCH_ALL_EVERY)
        {
            searches.all = Some(Instant::now());
            sandboxes = registry.those(|it| is_due(&it.budget, it.connections() > 0));
            shared = registry.budgets.those(|budget| is_due(budget, false));
        }
        if self.busy.lock().len() <= FEW_SANDBOXES || is_past(searches.busy, SEARCH_BUSY_EVERY) {
            searches.busy = Some(Instant::now());
            let busy: Vec<_> = self.busy.lock().values().map(|(it, _)| it.clone()).collect();
            self.forget_idle();
            for account in busy.iter().filter(|it| is_due(&it.budget, it.connections() > 0)) {
                match registry.get(&account.id) {
                    Some(sandbox) => sandboxes.push(sandbox),
                    None => {
                        shared.extend(shared_by(account).filter(|it| is_due(&it.budget, false)))
                    }
                }
            }
        }
        let asked = std::mem::take(&mut *self.asked.lock());
        sandboxes.extend(asked.iter().filter_map(|id| registry.get(id)));
        sandboxes.sort_unstable_by(|a, b| a.id().cmp(b.id()));
        sandboxes.dedup_by(|a, b| a.id() == b.id());

        shared.extend(sandboxes.iter().flat_map(|sandbox| shared_by(&sandbox.account)));
        shared.extend(std::mem::take(&mut *self.asked_shared.lock()).into_values());
        shared.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        shared.dedup_by(|a, b| a.name == b.name);
        (sandboxes, shared)
    }

    pub(super) fn forget_idle(&self) {
        let now = Instant::now();
        self.busy.lock().retain(|_, (account, last)| {
            if account.connections() > 0 || !account.open.lock().is_empty() {
                *last = now;
            }
            now - *last < BUSY_FOR
        });
    }
}

fn shared_by(account: &Account) -> impl Iterator<Item = Arc<SharedBudget>> {
    let all = account.last_shares().map(|shares| shares.all.clone()).unwrap_or_default();
    all.into_iter().map(|(budget, _)| budget)
}
