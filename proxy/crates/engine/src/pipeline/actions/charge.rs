//! What one call to a model costs its sandbox.

use std::sync::Arc;

use lazaret_monitor::Event;
use lazaret_protocols::model::{Call, Price, Reading, Usage};
use lazaret_protocols::shown;
use lazaret_rules::{Limits, Money, Prices, Refusal};

use crate::caller::{Amount, Budget, Caller, Exhausted, Shares};
use crate::exchange::Exchange;
use crate::snapshot::Snapshot;

/// No model reads more in one call. A token is at least a byte, so the request's size is a bound too.
const MAX_INPUT: u64 = 2_000_000;
/// For each answer: of a request that sets no limit of its own, and of one that sets an absurd one.
const USUAL_MAX_OUTPUT: u64 = 128_000;
const MAX_OUTPUT: u64 = 1_000_000;

/// It gives its reservations back when it is dropped.
pub(super) struct Charge {
    sandbox: Arc<Caller>,
    prices: Arc<Prices>,
    /// For each of its [`budgets`]. It is empty if nothing is limited.
    limits: Vec<Limits>,
    shares: Option<Arc<Shares>>,
    reserved: Vec<Amount>,
    models: Vec<String>,
    has_any_fallback: bool,
    tier: Option<String>,
    /// The most that the call can use.
    bound: Usage,
}

/// How an answer stopped.
#[derive(Clone, Copy)]
pub(super) enum End {
    /// The origin ended it, after so many bytes.
    ByOrigin(u64),
    /// Lazaret stopped reading, so the provider may have gone on.
    Unread,
    /// The origin refused the call.
    Refused,
}

impl Charge {
    /// For a call whose request is not read. `model` is the one that its URL names.
    pub(super) fn unread(
        snapshot: &Snapshot,
        exchange: &Exchange,
        model: Option<&str>,
    ) -> Result<Self, Refusal> {
        let sandbox = exchange.sandbox().clone();
        let task = &snapshot.grant(sandbox.scope())?.task;
        Ok(Self {
            prices: task.prices().clone(),
            shares: sandbox.account.shares(task),
            limits: Vec::new(),
            reserved: Vec::new(),
            models: model.into_iter().map(Into::into).collect(),
            has_any_fallback: false,
            tier: None,
            bound: Usage::default(),
            sandbox,
        })
    }

    /// For a request of `size` bytes. It fails if a budget is used up.
    pub(super) fn new(
        snapshot: &Snapshot,
        exchange: &Exchange,
        call: &Call,
        size: usize,
    ) -> Result<Self, Refusal> {
        let (mut charge, sandbox) = (Self::unread(snapshot, exchange, None)?, exchange.sandbox());
        let (own, outer) =
            (&snapshot.grant(sandbox.scope())?.task, &snapshot.grant(sandbox.task())?.task);
        let limits = sandbox.tool.iter().map(|_| own.limits()).chain([outer.limits()]);
        let limits = limits.chain(counting(&charge.shares).map(|(_, limits)| limits));
        charge.limits = limits.filter(|_| own.counts_tokens()).cloned().collect();
        (charge.models, charge.tier) = (call.models.clone(), call.tier.clone());
        charge.has_any_fallback = call.has_any_fallback;
        charge.bound.input = MAX_INPUT.min(size as u64);
        let for_all = |tokens: u64| tokens.saturating_mul(call.answers.max(1));
        charge.bound.output =
            call.max_output.unwrap_or(for_all(USUAL_MAX_OUTPUT)).min(for_all(MAX_OUTPUT));
        for (budget, limits) in budgets(sandbox, &charge.shares).zip(&charge.limits) {
            budget.check_spending(limits).map_err(|exhausted| refuse(exchange, exhausted))?;
        }
        Ok(charge)
    }

    pub(super) fn is_limited(&self) -> bool {
        !self.limits.is_empty()
    }

    pub(super) async fn reserve(&mut self, exchange: &Exchange) -> Result<(), Refusal> {
        let most = self.amount(&self.bound, None).0;
        for (budget, limits) in budgets(&self.sandbox, &self.shares).zip(&self.limits) {
            let reserved = budget.reserve(most, limits).await;
            self.reserved.push(reserved.map_err(|exhausted| refuse(exchange, exhausted))?);
        }
        Ok(())
    }

    /// Notes in `line` what the call has used, and gives that.
    pub(super) fn note(&self, reading: &Reading, end: End, line: &mut Event) -> Amount {
        let named = reading.model.as_deref().or(self.models.first().map(String::as_str));
        line.model = named.map(|model| shown(model).into());
        let usage = match (end, reading.usage) {
            (_, Some(usage)) if reading.is_final => usage,
            (End::ByOrigin(_), None) if reading.is_only_error => return Amount::default(),
            (End::ByOrigin(_) | End::Unread, reported) if self.is_limited() => {
                self.estimate(reported, end)
            }
            (_, Some(usage)) => usage,
            (_, None) => return Amount::default(),
        };
        let (amount, is_priced) = self.amount(&usage, reading.model.as_deref());
        (line.tokens_in, line.tokens_out) = (Some(usage.input), Some(usage.output));
        line.tokens_estimated = !reading.is_final;
        line.cost_usd = is_priced.then(|| Money(amount.cost).dollars());
        amount
    }

    pub(super) fn settle(self, amount: Amount) {
        budgets(&self.sandbox, &self.shares).for_each(|budget| budget.spend(amount));
    }

    fn estimate(&self, reported: Option<Usage>, end: End) -> Usage {
        let Usage { input, output, .. } = self.bound;
        let (input, output) = match (end, self.reserved.last()) {
            (End::ByOrigin(bytes), _) => (input, output.min(bytes)),
            // A client can bring this end about, and keep its input at the provider.
            (_, Some(reserved)) => (reserved.tokens.saturating_sub(output), output),
            (_, None) => (input, output),
        };
        let start =
            reported.filter(|it| it.input > 0).unwrap_or(Usage { input, ..Usage::default() });
        Usage { output: start.output.max(output), ..start }
    }

    /// At the dearest price of the models asked for, or else at that of the one that answered.
    fn amount(&self, usage: &Usage, answered: Option<&str>) -> (Amount, bool) {
        let cost = |model: &str| {
            self.prices.of(model, self.tier.as_deref()).map(|it: Price| it.cost(usage))
        };
        // Otherwise the answer's name, such as a dated one, would undo a price that the policy sets.
        let fallback = answered.filter(|_| self.has_any_fallback);
        let asked = self.models.iter().map(String::as_str).chain(fallback);
        let cost = asked.filter_map(cost).max().or_else(|| cost(answered?));
        let tokens = usage.input.saturating_add(usage.output);
        (Amount { tokens, cost: cost.unwrap_or(0) }, cost.is_some())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        budgets(&self.sandbox, &self.shares)
            .zip(&self.reserved)
            .for_each(|(budget, it)| budget.release(*it));
    }
}

/// The sandbox's own, and then those that it shares.
fn budgets<'a>(
    sandbox: &'a Caller,
    shares: &'a Option<Arc<Shares>>,
) -> impl Iterator<Item = &'a Budget> {
    sandbox.budgets().chain(counting(shares).map(|(budget, _)| budget))
}

fn counting(shares: &Option<Arc<Shares>>) -> impl Iterator<Item = (&Budget, &Limits)> {
    shares.iter().flat_map(|shares| shares.iter()).filter(|(_, limits)| limits.counts_tokens())
}

fn refuse(exchange: &Exchange, Exhausted { limit, refusal, is_news }: Exhausted) -> Refusal {
    if is_news {
        exchange.record_limit(limit, &refusal);
    }
    refusal
}
