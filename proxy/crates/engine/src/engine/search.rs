//! Finding the sandboxes of a gateway, at any replica.

use std::cmp::Reverse;

use jiff::Timestamp;
use lazaret_rules::{KeyValues, Money};
use serde::Serialize;

use super::{Engine, SandboxDetails};
use crate::identity::{Attributes, Proof, SandboxId};
use crate::registry::Listing;

/// Among more than this, an order other than by id rests on what this replica has seen.
const MAX_SORTED_BY_USAGE: usize = 1000;

/// Which sandboxes come first.
#[derive(Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub enum Order {
    /// Those with the lowest ids.
    #[default]
    Id,
    /// Those that were seen last.
    Recent,
    /// Those with the most alerts, and then the most refusals.
    Trouble,
}

/// What is known of a sandbox without asking for its usage.
#[non_exhaustive]
pub struct Summary<'a> {
    /// Its id.
    pub id: &'a SandboxId,
    /// Its task.
    pub task: &'a str,
    /// Its parameters and labels.
    pub attributes: &'a Attributes,
    /// How it is recognised.
    pub identity: &'a Proof,
}

/// The candidates for one page.
pub struct Selection {
    /// How many sandboxes are on all pages.
    pub total: usize,
    ids: Vec<SandboxId>,
    order: Order,
    limit: usize,
}

/// What the sandboxes that share a budget have used in this period.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SharedUse {
    /// The values that they have in common.
    pub by: KeyValues,
    /// The end of the period.
    pub until: Option<Timestamp>,
    /// Bytes.
    pub uploaded: u64,
    /// Of their calls to models.
    pub tokens: u64,
    /// Of those calls.
    pub cost_usd: f64,
}

impl Engine {
    /// A sandbox that any replica knows, with only the usage that this one has heard of.
    pub fn known(&self, id: &SandboxId) -> Option<SandboxDetails> {
        Some(self.details(self.registry.listing(id)?, None))
    }

    /// Whether it is, without making its details.
    pub fn knows(&self, id: &SandboxId) -> bool {
        self.registry.listing(id).is_some()
    }

    /// The sandbox, with its usage through all replicas.
    pub async fn find(&self, id: &SandboxId) -> Option<SandboxDetails> {
        let usage = self.fleet.usage_of([id].into_iter()).await.pop();
        Some(self.details(self.registry.listing(id)?, usage))
    }

    /// The shared budgets that a sandbox spends from, through all replicas.
    pub async fn shared_use(&self, sandbox: &SandboxDetails) -> Vec<SharedUse> {
        let snapshot = self.policy.load_full();
        let Ok(task) = snapshot.written(&sandbox.report.task) else { return Vec::new() };
        let shares = self.registry.budgets.shares(task.shared_limits(), &sandbox.attributes.params);
        self.fleet.catch_up_shared(&shares).await;
        let periodic = shares.all.iter().filter(|(_, limits)| limits.rate.is_none());
        let uses = periodic.map(|(shared, _)| {
            let [uploaded, tokens, cost, ..] = shared.budget.totals();
            let (by, until) = (shared.values.clone(), shared.remembered_until().try_into().ok());
            SharedUse { by, until, uploaded, tokens, cost_usd: Money(cost).dollars() }
        });
        uses.collect()
    }

    /// How many sandboxes are `wanted`.
    pub fn count_sandboxes(&self, wanted: impl Fn(Summary<'_>) -> bool) -> usize {
        self.registry.find(|it| wanted(Summary::of(it))).len()
    }

    /// The first sandboxes that are `wanted`, of those whose ids come `after` one. This looks at
    /// all, which takes a while among many.
    pub fn select(
        &self,
        wanted: impl Fn(Summary<'_>) -> bool,
        (order, after, limit): (Order, Option<&SandboxId>, usize),
    ) -> Selection {
        let found = self.registry.find(|it| wanted(Summary::of(it)));
        let total = found.len();
        let later = found.into_iter().filter(|(id, _)| after.is_none_or(|after| id > after));
        let mut ranked = Vec::from_iter(later.map(|(id, at)| (self.rank(&id, at, order), id)));
        let most = if order == Order::Id { limit } else { limit.max(MAX_SORTED_BY_USAGE) };
        if ranked.len() > most {
            ranked.select_nth_unstable(most);
            ranked.truncate(most);
        }
        ranked.sort_unstable();
        Selection { total, ids: ranked.into_iter().map(|(_, id)| id).collect(), order, limit }
    }

    /// Their page, with their usage through all replicas.
    pub async fn page(&self, selection: Selection) -> Vec<SandboxDetails> {
        let Selection { ids, order, limit, .. } = selection;
        let mut usage = self.fleet.usage_of(ids.iter()).await.into_iter();
        let found = ids.iter().map(|id| (self.registry.listing(id), usage.next()));
        let mut page = Vec::from_iter(found.filter_map(|(it, used)| Some(self.details(it?, used))));
        match order {
            Order::Id => {}
            Order::Recent => page.sort_by_key(|it| Reverse(it.report.last_seen)),
            Order::Trouble => {
                page.sort_by_key(|it| Reverse((it.alerts, it.refused, it.report.last_seen)))
            }
        }
        page.truncate(limit);
        page
    }

    fn rank(&self, id: &SandboxId, created: Timestamp, order: Order) -> Rank {
        if order == Order::Id {
            return Rank::default();
        }
        let Some(sandbox) = self.sandbox(id) else { return Reverse(([0; 2], created)) };
        let [.., refused, alerts] = sandbox.account.budget.totals();
        let trouble = if order == Order::Trouble { [alerts, refused] } else { [0; 2] };
        Reverse((trouble, sandbox.account.last_seen().try_into().unwrap_or_default()))
    }
}

/// Alerts and refusals, and when it was last seen.
type Rank = Reverse<([u64; 2], Timestamp)>;

impl<'a> Summary<'a> {
    fn of(Listing { id, task, attributes, identity, .. }: &'a Listing) -> Self {
        Self { id, task, attributes, identity }
    }
}
