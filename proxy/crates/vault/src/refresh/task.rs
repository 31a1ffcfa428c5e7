//! The background task that refreshes one source.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use lazaret_rules::Source;
use tokio::time::{Instant, sleep, sleep_until};

use super::on_demand::Demand;
use super::schedule::{self, Backoff};
use super::{Member, Outcome, SourceGroup};
use crate::SourceError;
use crate::source::Stores;

/// What the task remembers between reads.
pub(super) struct Progress {
    /// When the last read ended.
    read_at: Instant,
    failures: u32,
}

impl Progress {
    pub(super) fn new() -> Progress {
        Progress { read_at: Instant::now(), failures: 0 }
    }
}

impl SourceGroup {
    pub(super) async fn read_first(&self, stores: &Stores) -> Vec<Outcome> {
        let reading = stores.read(&self.source, false).await;
        self.members.iter().map(|it| it.outcome(&reading, it.subscription.optional)).collect()
    }

    /// Reads the source whenever it is due or its value was rejected, for ever.
    pub(super) async fn keep_fresh(
        &self,
        stores: impl Fn() -> Arc<Stores>,
        mut progress: Progress,
        demand: Option<&Demand>,
    ) {
        if matches!(self.source, Source::Env(_)) {
            return;
        }
        let mut backoff = Backoff::new();
        loop {
            let rejected = async {
                sleep_until(backoff.until).await;
                self.rejections.wait(progress.read_at).await
            };
            let rejection = tokio::select! {
                () = sleep(self.wait(&progress).unwrap_or(Duration::MAX)) => None,
                rejection = rejected => Some(rejection),
            };
            if let Some(demand) = demand.filter(|_| rejection.is_none()) {
                demand.wait_for_use().await;
            }
            let began = Instant::now();
            let anew = rejection.is_some_and(|rejection| rejection.is_certain);
            let reading = stores().read(&self.source, anew).await;
            let outcomes = self.members.iter().map(|member| {
                member.outcome(&reading, member.subscription.optional && !member.slot.is_set())
            });
            let changed = self.apply(outcomes.collect(), began, &mut progress);
            demand.inspect(|demand| demand.note_read(progress.failures == 0));
            match rejection {
                // The rejection was right, and a sandbox cannot make a stored value change.
                Some(_) if changed && self.expires().is_none() => backoff = Backoff::new(),
                Some(_) => backoff.extend(Instant::now(), self.expires().is_some()),
                None => {}
            }
            if let Some(pause) = reading.err().map(|problem| problem.retry_after()) {
                sleep(pause).await;
            }
        }
    }

    /// Puts the outcomes of a read in the slots, and says whether any value changed.
    pub(super) fn apply(
        &self,
        outcomes: Vec<Outcome>,
        began: Instant,
        progress: &mut Progress,
    ) -> bool {
        let (mut changed, mut failed) = (false, false);
        let all_are_good = outcomes.iter().all(Result::is_ok);
        // Taken first, so that a request that already has the new value can report it.
        progress.read_at = Instant::now();
        for (member, outcome) in self.members.iter().zip(outcomes) {
            let name = &member.subscription.identity.name;
            member.slot.is_stale.store(outcome.is_err(), Ordering::Relaxed);
            match outcome {
                Ok(Some(value)) => {
                    changed |= member.slot.store(&value);
                    if progress.failures > 0 && all_are_good {
                        tracing::info!("secret {name} can be read again");
                    }
                }
                Ok(None) => member.slot.unset(),
                Err(error) => {
                    failed = true;
                    member.fail(&error, began, progress.failures == 0);
                }
            }
        }
        progress.failures = if failed { progress.failures.saturating_add(1) } else { 0 };
        changed
    }

    /// A value that ends by itself is one that each read issues or renews.
    fn expires(&self) -> Option<Instant> {
        self.members.iter().filter_map(|member| member.slot.expires()).min()
    }

    /// `None` if only a rejection makes it read again.
    fn wait(&self, progress: &Progress) -> Option<Duration> {
        let period = self.members.iter().filter_map(|member| member.subscription.period()).min();
        if progress.failures == 0 {
            return schedule::after_success(period, self.expires());
        }
        let has_grace = self.members.iter().any(|member| member.subscription.grace.is_some());
        let will_end = period.is_some() || self.expires().is_some() || has_grace;
        will_end.then(|| schedule::after_failure(period, progress.failures))
    }
}

impl Member {
    /// The grace counts from when the read `began`, so that a secret manager that hangs gains no time.
    fn fail(&self, error: &SourceError, began: Instant, is_first_failure: bool) {
        let grace = self.grace();
        if let Some(until) = grace.and_then(|grace| began.checked_add(grace)) {
            self.slot.withdraw_at(until);
        }
        match (grace, self.slot.expires()) {
            _ if !is_first_failure => tracing::debug!("{error}"),
            _ if self.slot.current().is_err() => tracing::warn!("{error}"),
            (Some(grace), _) => tracing::warn!("{error}; its last value serves for {grace:?}"),
            (None, Some(_)) => tracing::warn!("{error}; its last value serves until it expires"),
            (None, None) => tracing::warn!("{error}; its last value stays in use"),
        }
    }
}
