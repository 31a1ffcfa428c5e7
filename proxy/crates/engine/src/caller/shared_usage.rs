//! What one sandbox has used on all replicas, as far as this one knows.
//!
//! Every entry only grows, so sending Valkey the same change twice does no harm:
//!
//! - `upload WRITER` is the bytes sent through one replica. The sandbox has used their sum.
//!   `tokens WRITER` and `spend WRITER`, in billionths of a dollar, are alike, and so are
//!   `requests`, `refused` and `alerts`.
//! - `branch DIGEST` is 1 for a branch that the sandbox created, and `approved DIGEST` for a rule
//!   with `ask` that a person has approved for it.
//! - `seen` is when a total last grew, in milliseconds since 1970.
//! - `rate NAME` is the moment until which a rate is booked. Each request books one interval more,
//!   and is admitted while that moment is at most a burst away. What replicas admit at the same
//!   time is all booked, so the sandbox pays an overshoot back by waiting.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lazaret_rules::Rate;
use parking_lot::Mutex;

use crate::identity::SandboxId;

/// Usage older than this is synced before a new connection.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// How often a sandbox that is connected but silent is asked about.
const REFRESH_AFTER: Duration = Duration::from_millis(600);
/// The entries of [`Totals`], in its order.
const TOTALS: [&str; 6] = ["upload ", "tokens ", "spend ", "requests ", "refused ", "alerts "];
pub(super) const BRANCH: &str = "branch ";
pub(super) const APPROVED: &str = "approved ";
pub(crate) const SEEN: &str = "seen";
const RATE: &str = "rate ";

/// Bytes uploaded, tokens, money, admitted requests, refusals and alerts.
pub(crate) type Totals = [u64; 6];

/// What Valkey holds for a sandbox.
#[derive(Default)]
pub(crate) struct StoredUsage {
    pub(crate) totals: Totals,
    pub(crate) seen: Option<Timestamp>,
}

impl StoredUsage {
    pub(crate) fn of<'a>(entries: impl Iterator<Item = (&'a str, i64)>) -> Self {
        let mut usage = Self::default();
        for (entry, value) in entries {
            match TOTALS.iter().position(|kind| entry.starts_with(kind)) {
                Some(index) => {
                    usage.totals[index] = usage.totals[index].saturating_add(value.unsigned_abs())
                }
                None if entry == SEEN => usage.seen = Timestamp::from_millisecond(value).ok(),
                None => {}
            }
        }
        usage
    }
}

#[derive(Default)]
pub(crate) struct SharedUsage {
    elsewhere: [AtomicU64; 6],
    state: Mutex<State>,
}

struct State {
    /// What this replica's own entries end with.
    writer: String,
    /// The other replicas' totals, and all marks.
    entries: HashMap<String, i64>,
    unsent_marks: Vec<String>,
    rates: HashMap<Arc<str>, Booking>,
    synced: Totals,
    generation: u64,
    heard: Option<Instant>,
    is_asked: bool,
}

/// Times are microseconds of [`now`].
#[derive(Default)]
struct Booking {
    until: i64,
    /// How much of it has not been sent to Valkey, and when the first of that was taken.
    untold: i64,
    untold_since: i64,
}

/// Raises an entry to a floor, and then adds to it.
pub(crate) struct Change {
    pub(crate) entry: String,
    pub(crate) at_least: i64,
    pub(crate) then_add: i64,
}

impl SharedUsage {
    pub(crate) fn elsewhere(&self) -> Totals {
        self.elsewhere.each_ref().map(|total| total.load(Ordering::Relaxed))
    }

    /// `kind` is [`BRANCH`] or [`APPROVED`].
    pub(super) fn has_mark(&self, kind: &str, digest: &str) -> bool {
        self.state.lock().entries.contains_key(&format!("{kind}{digest}"))
    }

    pub(super) fn add_mark(&self, kind: &str, digest: &str) {
        let (mut state, entry) = (self.state.lock(), format!("{kind}{digest}"));
        state.entries.insert(entry.clone(), 1);
        state.unsent_marks.push(entry);
    }

    /// Takes a turn if all replicas together have left one and `take_here` agrees, or says how long to wait.
    pub(crate) fn take(
        &self,
        name: &Arc<str>,
        rate: Rate,
        take_here: impl FnOnce() -> Result<(), Duration>,
    ) -> Result<(), Duration> {
        let (mut state, now) = (self.state.lock(), now());
        let booking = state.rates.entry(name.clone()).or_default();
        let interval = micros(rate.per / rate.count.get());
        let until = booking.until.max(now).saturating_add(interval);
        let excess = (until - now).saturating_sub(interval.saturating_mul(rate.burst.get().into()));
        if excess > 0 {
            return Err(Duration::from_micros(excess.unsigned_abs()));
        }
        take_here()?;
        if booking.untold == 0 {
            booking.untold_since = now;
        }
        (booking.until, booking.untold) = (until, booking.untold.saturating_add(interval));
        Ok(())
    }

    pub(crate) fn is_fresh(&self) -> bool {
        self.state.lock().heard.is_some_and(|heard| heard.elapsed() < FRESH_FOR)
    }

    pub(crate) fn has_sent(&self, here: Totals) -> bool {
        self.state.lock().synced == here
    }

    /// Has the next round ask about it.
    pub(crate) fn ask(&self) {
        self.state.lock().is_asked = true;
    }

    pub(crate) fn is_due(&self, here: Totals, is_connected: bool, generation: u64) -> bool {
        let state = self.state.lock();
        state.is_asked
            || state.generation != generation
            || state.synced != here
            || !state.unsent_marks.is_empty()
            || state.rates.values().any(|booking| booking.untold > 0)
            || (is_connected && state.heard.is_none_or(|heard| heard.elapsed() >= REFRESH_AFTER))
    }

    /// The changes for Valkey, whose clock is `offset` ahead. A new generation gets all entries.
    pub(crate) fn unsent_changes(&self, here: Totals, generation: u64, offset: i64) -> Vec<Change> {
        let (state, mut changes) = (&mut *self.state.lock(), Vec::new());
        let mut change =
            |entry, at_least, then_add| changes.push(Change { entry, at_least, then_add });
        let is_new = std::mem::replace(&mut state.generation, generation) != generation;
        let told = std::mem::replace(&mut state.synced, here);
        for ((kind, total), told) in TOTALS.iter().zip(here).zip(told) {
            if total != told || (is_new && total > 0) {
                change(format!("{kind}{}", state.writer), total.try_into().unwrap_or(i64::MAX), 0);
            }
        }
        state.unsent_marks.drain(..).for_each(|entry| change(entry, 1, 0));
        for (entry, value) in state.entries.iter().filter(|_| is_new) {
            change(entry.clone(), *value, 0);
        }
        for (name, booking) in &mut state.rates {
            match std::mem::take(&mut booking.untold) {
                _ if is_new => {
                    change(format!("{RATE}{name}"), booking.until.saturating_add(offset), 0)
                }
                0 => {}
                untold => change(format!("{RATE}{name}"), booking.untold_since + offset, untold),
            }
        }
        changes
    }

    /// Merges in all the entries that Valkey has.
    pub(crate) fn hear<'a>(&self, entries: impl Iterator<Item = (&'a str, i64)>, offset: i64) {
        let (state, now) = (&mut *self.state.lock(), now());
        for (entry, value) in entries {
            if let Some(name) = entry.strip_prefix(RATE) {
                let booking = state.rates.entry(name.into()).or_default();
                let until = value.saturating_sub(offset).saturating_add(booking.untold);
                booking.until = booking.until.max(until);
            } else if !entry.ends_with(&state.writer) {
                let known = state.entries.entry(entry.to_owned()).or_default();
                *known = value.max(*known);
            }
        }
        state.rates.retain(|_, booking| booking.until > now || booking.untold > 0);
        let others = StoredUsage::of(state.entries.iter().map(|(entry, value)| (&**entry, *value)));
        for (sum, elsewhere) in others.totals.into_iter().zip(&self.elsewhere) {
            elsewhere.store(sum, Ordering::Relaxed);
        }
        (state.heard, state.is_asked) = (Some(Instant::now()), false);
    }
}

impl Default for State {
    fn default() -> Self {
        Self {
            writer: SandboxId::generate().to_string(),
            entries: HashMap::new(),
            unsent_marks: Vec::new(),
            rates: HashMap::new(),
            synced: Totals::default(),
            generation: 0,
            heard: None,
            is_asked: false,
        }
    }
}

/// Microseconds on a clock that never goes back.
pub(crate) fn now() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    micros(START.elapsed())
}

fn micros(time: Duration) -> i64 {
    time.as_micros().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// One round against a stand-in for the sorted set.
    fn trade(
        shared_usage: &SharedUsage,
        uploaded: u64,
        generation: u64,
        store: &mut HashMap<String, i64>,
    ) {
        const OFFSET: i64 = 1 << 50;
        for Change { entry, at_least, then_add } in shared_usage.unsent_changes(
            [1, 2, 3, 0, 0, 0].map(|n| n * uploaded),
            generation,
            OFFSET,
        ) {
            let value = store.entry(entry).or_default();
            *value = at_least.max(*value) + then_add;
        }
        shared_usage.hear(store.iter().map(|(entry, value)| (entry.as_str(), *value)), OFFSET);
    }

    fn take(shared_usage: &SharedUsage) -> Result<(), Duration> {
        let (count, burst) = (NonZeroU32::MIN, NonZeroU32::new(3).unwrap());
        shared_usage.take(&"rule".into(), Rate { count, per: HOUR, burst }, || Ok(()))
    }

    #[test]
    fn burst_taken_on_two_replicas_at_once_is_paid_back() {
        let (replicas, mut store) =
            ([SharedUsage::default(), SharedUsage::default()], HashMap::new());
        replicas.iter().for_each(|shared_usage| trade(shared_usage, 0, 1, &mut store));
        for shared_usage in &replicas {
            assert_eq!((0..5).filter(|_| take(shared_usage).is_ok()).count(), 3);
        }
        replicas
            .iter()
            .chain(&replicas)
            .for_each(|shared_usage| trade(shared_usage, 0, 1, &mut store));
        for shared_usage in &replicas {
            assert!(take(shared_usage).unwrap_err() > 3 * HOUR);
        }
    }

    #[test]
    fn emptied_store_is_refilled_by_any_replica_and_nothing_counts_twice() {
        let ([gone, left, new], mut store) =
            ([(); 3].map(|()| SharedUsage::default()), HashMap::new());
        take(&gone).unwrap();
        trade(&gone, 100, 1, &mut store);
        trade(&left, 20, 1, &mut store);

        store.clear();
        (2..4).for_each(|generation| trade(&left, 20, generation, &mut store));
        trade(&new, 0, 1, &mut store);
        assert_eq!(new.elsewhere(), [120, 240, 360, 0, 0, 0]);
        assert_eq!((0..5).filter(|_| take(&new).is_ok()).count(), 2);
    }
}
