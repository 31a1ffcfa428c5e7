//! The rates and budgets of a sandbox, or of a group of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use lazaret_rules::{Rate, Reason, Refusal, Rule, Size};
use parking_lot::Mutex;

use super::shared_usage::{SharedUsage, Totals};
use super::spending::{Amount, Spending};

/// What a sandbox has used. It outlives reloads, so that saving the policy refills nothing.
#[derive(Default)]
pub(crate) struct Budget {
    /// What refusals call the group that shares it.
    pub(super) group: Option<Box<str>>,
    /// When it starts afresh, if it ever does.
    pub(super) period_end: Option<SystemTime>,
    /// By rule; `None` is the rate of the sandbox as a whole.
    limiters: Mutex<HashMap<Option<Arc<str>>, Limiter>>,
    admitted: AtomicU64,
    pub(crate) refused: AtomicU64,
    pub(crate) alerts: AtomicU64,
    /// Through this replica.
    uploaded: AtomicU64,
    pub(crate) was_exceeded: AtomicBool,
    pub(super) spending: Spending,
    /// What it has used on all replicas, where there are several.
    pub(crate) shared_usage: Option<Box<SharedUsage>>,
}

struct Limiter {
    rate: Rate,
    state: DefaultDirectRateLimiter,
    /// What replicas call it. A changed rate starts afresh.
    name: Arc<str>,
}

impl Budget {
    pub(super) fn new(group: Option<String>, is_replicated: bool) -> Self {
        let shared_usage = is_replicated.then(Box::default);
        Self { group: group.map(Into::into), shared_usage, ..Self::default() }
    }

    pub(super) fn owner(&self) -> &str {
        self.group.as_deref().unwrap_or("the sandbox")
    }

    /// Whether a rate has been drawn on.
    pub(crate) fn has_rates(&self) -> bool {
        !self.limiters.lock().is_empty()
    }

    /// Counts one request or tunnel against every rule that allowed it, and against the sandbox.
    pub(crate) fn take_rates(&self, rules: &[Arc<Rule>], own: Option<Rate>) -> Result<(), Refusal> {
        for rule in rules {
            let Some(rate) = rule.rate() else { continue };
            self.take(Some(rule.key().clone()), rate).map_err(|wait| {
                too_fast(format!("the rule `{rule}`"), wait).with_rule(rule.origin().clone())
            })?;
        }
        if let Some(rate) = own {
            self.take(None, rate).map_err(|wait| too_fast(self.owner().into(), wait))?;
        }
        Ok(())
    }

    pub(crate) fn count_admitted(&self) {
        self.admitted.fetch_add(1, Ordering::Relaxed);
    }

    /// How many requests and tunnels this replica has admitted.
    pub(crate) fn admitted(&self) -> u64 {
        self.admitted.load(Ordering::Relaxed)
    }

    /// The bytes sent through all replicas.
    pub(crate) fn uploaded(&self) -> u64 {
        self.uploaded_here().saturating_add(self.uploaded_elsewhere())
    }

    pub(crate) fn uploaded_here(&self) -> u64 {
        self.uploaded.load(Ordering::Relaxed)
    }

    fn uploaded_elsewhere(&self) -> u64 {
        self.elsewhere()[0]
    }

    /// What its calls to models have used, through all replicas.
    pub(crate) fn spent(&self) -> Amount {
        self.spending.here().plus(self.spent_elsewhere())
    }

    pub(super) fn spent_elsewhere(&self) -> Amount {
        let [_, tokens, cost, ..] = self.elsewhere();
        Amount { tokens, cost }
    }

    pub(crate) fn totals_here(&self) -> Totals {
        let Amount { tokens, cost } = self.spending.here();
        let [refused, alerts] = [&self.refused, &self.alerts].map(|it| it.load(Ordering::Relaxed));
        [self.uploaded_here(), tokens, cost, self.admitted(), refused, alerts]
    }

    /// Through all replicas, as far as this one has heard.
    pub(crate) fn totals(&self) -> Totals {
        let (here, elsewhere) = (self.totals_here(), self.elsewhere());
        std::array::from_fn(|index| here[index].saturating_add(elsewhere[index]))
    }

    fn elsewhere(&self) -> Totals {
        self.shared_usage.as_ref().map(|shared_usage| shared_usage.elsewhere()).unwrap_or_default()
    }

    /// Refuses what is already known not to fit, and spends nothing.
    pub(crate) fn check_upload(&self, bytes: u64, limit: Option<u64>) -> Result<(), Refusal> {
        match limit {
            Some(limit) if self.uploaded().saturating_add(bytes) > limit => {
                Err(self.over_budget(limit))
            }
            _ => Ok(()),
        }
    }

    /// Spends from the upload budget, before the bytes leave.
    pub(crate) fn spend_upload(&self, bytes: u64, limit: Option<u64>) -> Result<(), Refusal> {
        let limit = limit.unwrap_or(u64::MAX);
        let share = limit.saturating_sub(self.uploaded_elsewhere());
        let spend = |used: u64| Some(used.saturating_add(bytes)).filter(|total| *total <= share);
        let spent = self.uploaded.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend);
        spent.map(drop).map_err(|_| self.over_budget(limit))
    }

    fn over_budget(&self, limit: u64) -> Refusal {
        let detail =
            format!("this would take {} past its upload limit of {}", self.owner(), Size(limit));
        self.exceeded(detail)
    }

    pub(super) fn exceeded(&self, detail: String) -> Refusal {
        let refusal = Refusal::new(Reason::BudgetExceeded, detail);
        let Some(end) = self.period_end else { return refusal };
        let time = Timestamp::try_from(end).unwrap_or(Timestamp::MAX);
        refusal
            .with_detail(|detail| format!("{detail} for the period that ends at {time}"))
            .with_retry_after(end.duration_since(SystemTime::now()).unwrap_or_default())
    }

    /// Takes one token, or says how long until there is one.
    fn take(&self, key: Option<Arc<str>>, rate: Rate) -> Result<(), Duration> {
        let mut limiters = self.limiters.lock();
        let limiter =
            limiters.entry(key.clone()).or_insert_with(|| Limiter::new(key.as_deref(), rate));
        if limiter.rate != rate {
            *limiter = Limiter::new(key.as_deref(), rate);
        }
        match &self.shared_usage {
            Some(shared_usage) => shared_usage.take(&limiter.name, rate, || limiter.take()),
            None => limiter.take(),
        }
    }
}

impl Limiter {
    fn new(rule: Option<&str>, rate: Rate) -> Self {
        let quota = Quota::with_period(rate.per / rate.count.get());
        let quota = quota.unwrap_or(Quota::per_second(rate.count)).allow_burst(rate.burst);
        let (count, per, burst) = (rate.count, rate.per.as_millis(), rate.burst);
        let name = format!("{count}/{per}ms {burst} {}", rule.unwrap_or_default()).into();
        Self { rate, state: RateLimiter::direct(quota), name }
    }

    fn take(&self) -> Result<(), Duration> {
        self.state.check().map_err(|not_yet| not_yet.wait_time_from(self.state.clock().now()))
    }
}

fn too_fast(what: String, wait: Duration) -> Refusal {
    Refusal::new(Reason::RateLimited, format!("{what} is over its rate")).with_retry_after(wait)
}
