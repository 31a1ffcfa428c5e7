//! The tokens and the money that a sandbox's calls to models have used.
//!
//! A call's cost is known only at its end. So each reserves the most that it could cost, and the
//! next waits while those reservations could use up the budget.

use std::pin::pin;
use std::time::Duration;

use lazaret_rules::{Limits, Money, Refusal};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Budget;

/// Bounds the overshoot where a call costs more than its request shows.
const MAX_CALLS: usize = 16;
/// Nothing announces what other replicas spend.
const RECHECK_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub(crate) struct Amount {
    pub(crate) tokens: u64,
    /// In billionths of a dollar.
    pub(crate) cost: u64,
}

#[derive(Default)]
pub(super) struct Spending {
    state: Mutex<State>,
    released: Notify,
}

#[derive(Default)]
struct State {
    spent: Amount,
    reservations: Vec<Amount>,
    /// The dearest call so far: input that the provider holds shows in no request.
    largest: Amount,
    was_exceeded: bool,
}

/// A budget that is used up.
pub(crate) struct Exhausted {
    /// Its key in the policy.
    pub(crate) limit: &'static str,
    pub(crate) refusal: Refusal,
    /// Whether no call was refused for it before.
    pub(crate) is_news: bool,
}

impl Amount {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            cost: self.cost.saturating_add(other.cost),
        }
    }

    fn max(self, other: Self) -> Self {
        Self { tokens: self.tokens.max(other.tokens), cost: self.cost.max(other.cost) }
    }

    /// The limit that it reaches, by its key and its value.
    fn reaches(self, limits: &Limits) -> Option<(&'static str, String)> {
        let tokens = limits.tokens.filter(|most| self.tokens >= *most);
        let spend = || limits.spend.filter(|most| Money(self.cost) >= *most);
        let tokens = tokens.map(|most| ("tokens", format!("{most} tokens")));
        tokens.or_else(|| spend().map(|most| ("spend", most.to_string())))
    }
}

impl Spending {
    pub(super) fn here(&self) -> Amount {
        self.state.lock().spent
    }
}

impl Budget {
    pub(crate) fn check_spending(&self, limits: &Limits) -> Result<(), Exhausted> {
        let Some((limit, most)) = self.spent().reaches(limits) else { return Ok(()) };
        let key = if self.group.is_some() { "shared_limits" } else { "limits" };
        let detail = format!("{} has used up its {most} ({key}.{limit})", self.owner());
        let is_news = !std::mem::replace(&mut self.spending.state.lock().was_exceeded, true);
        Err(Exhausted { limit, refusal: self.exceeded(detail), is_news })
    }

    /// Waits for room. What it returns must be [released](Self::release).
    pub(crate) async fn reserve(&self, most: Amount, limits: &Limits) -> Result<Amount, Exhausted> {
        loop {
            let mut released = pin!(self.spending.released.notified());
            released.as_mut().enable();
            self.check_spending(limits)?;
            if let Some(reserved) = self.try_reserve(most, limits) {
                return Ok(reserved);
            }
            let _ = tokio::time::timeout(RECHECK_AFTER, released).await;
        }
    }

    pub(crate) fn release(&self, reserved: Amount) {
        let reservations = &mut self.spending.state.lock().reservations;
        let is_same = |it: &Amount| (it.tokens, it.cost) == (reserved.tokens, reserved.cost);
        if let Some(index) = reservations.iter().position(is_same) {
            reservations.swap_remove(index);
        }
        self.spending.released.notify_waiters();
    }

    pub(crate) fn spend(&self, amount: Amount) {
        let mut state = self.spending.state.lock();
        (state.spent, state.largest) = (state.spent.plus(amount), state.largest.max(amount));
    }

    fn try_reserve(&self, most: Amount, limits: &Limits) -> Option<Amount> {
        let mut state = self.spending.state.lock();
        let spent = state.spent.plus(self.spent_elsewhere());
        let at_worst = state.reservations.iter().copied().fold(spent, Amount::plus);
        let reserved = most.max(state.largest);
        // Each sandbox of a group is held to that number by its own budget.
        let has_turn = self.group.is_some() || state.reservations.len() < MAX_CALLS;
        let has_room = has_turn && at_worst.reaches(limits).is_none();
        has_room.then_some(reserved).inspect(|reserved| state.reservations.push(*reserved))
    }
}
