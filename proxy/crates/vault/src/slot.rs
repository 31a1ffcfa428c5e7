//! The changing value of one secret, and the values that it had before.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arc_swap::ArcSwap;
use lazaret_net::ClientCertificate;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::scrub::ValueIndex;
use crate::{Secret, SshKey};

/// The current value and the eight before it are scrubbed.
const HISTORY: usize = 9;
/// So are older ones that their issuer still honours, up to this many in all.
const MAX_HISTORY: usize = 64;

/// What a source gave for one secret.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Value {
    /// The value itself, or the parts of AWS keys. Never empty.
    pub(crate) parts: Vec<Secret>,
    /// When its issuer stops honouring it.
    pub(crate) expires: Option<Instant>,
    pub(crate) detail: Detail,
}

/// What a value holds beside its text. That of a private key is only a digest, to tell it from the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Detail {
    #[default]
    None,
    /// The user that was leased with a database's password.
    User(Arc<str>),
    Certificate(ClientCertificate),
    SshKey(Arc<SshKey>),
}

/// Requests read a slot without a lock, so they never wait for its source.
#[derive(Default)]
pub(crate) struct Slot {
    state: ArcSwap<State>,
    rotations: AtomicU64,
    /// Held while an endpoint is asked for the next value.
    pub(crate) renewal: Arc<tokio::sync::Mutex<()>>,
    /// Once a value was captured: the first and the latest of those that captures have replaced.
    /// A source that still holds one of them is out of date.
    replaced: Mutex<Option<Vec<Secret>>>,
    /// Whether the last read of its source failed.
    pub(crate) is_stale: AtomicBool,
    /// Holds its history too, if it is read on demand.
    index: Option<Arc<ValueIndex>>,
    /// The hosts under which it is there.
    indexed_for: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct State {
    /// Newest first.
    history: Vec<Value>,
    validity: Validity,
}

/// Whether the newest value may be sent.
#[derive(Clone, Copy, Default)]
enum Validity {
    #[default]
    Unset,
    Good,
    Failing {
        until: Instant,
    },
}

impl Slot {
    /// An unset slot that still scrubs the values of `others`.
    pub(crate) fn remembering<'a>(others: impl Iterator<Item = &'a Slot>) -> Slot {
        let values = others.flat_map(|slot| slot.state.load().history.clone());
        let state =
            State { history: values.take(MAX_HISTORY).collect(), validity: Validity::Unset };
        let slot = Slot::default();
        slot.state.store(Arc::new(state));
        slot
    }

    pub(crate) fn listed_in(index: Arc<ValueIndex>) -> Slot {
        let mut slot = Slot::default();
        slot.index = Some(index);
        slot
    }

    /// Has its values masked for every sandbox at these hosts, if it is read on demand.
    pub(crate) fn list_for(&self, hosts: String) {
        let Some(index) = &self.index else { return };
        let mut indexed_for = self.indexed_for.lock();
        if indexed_for.insert(hosts.clone()) {
            self.history().iter().for_each(|part| index.add(&hosts, part));
        }
    }

    /// The value to send, or why there is none.
    pub(crate) fn current(&self) -> Result<Secret, &'static str> {
        self.read(|value| value.parts[0].clone())
    }

    /// Part of the value to send, or why there is none.
    pub(crate) fn read<T>(&self, pick: impl FnOnce(&Value) -> T) -> Result<T, &'static str> {
        let state = self.state.load();
        match (state.validity, state.history.first()) {
            (Validity::Unset, _) | (_, None) => Err("is not set"),
            (Validity::Failing { until }, _) if Instant::now() >= until => {
                Err("cannot be read from its source")
            }
            (_, Some(value)) if value.expires.is_some_and(|end| Instant::now() >= end) => {
                Err("has expired, and its source has given no successor")
            }
            (_, Some(value)) => Ok(pick(value)),
        }
    }

    /// Every value to scrub, newest first.
    pub(crate) fn history(&self) -> Vec<Secret> {
        self.state.load().history.iter().flat_map(|value| value.parts.clone()).collect()
    }

    /// When the newest value ends, even if it is no longer sent.
    pub(crate) fn expires(&self) -> Option<Instant> {
        self.state.load().history.first().filter(|_| self.is_set())?.expires
    }

    pub(crate) fn is_set(&self) -> bool {
        !matches!(self.state.load().validity, Validity::Unset)
    }

    /// Grows whenever the history changes.
    pub(crate) fn rotations(&self) -> u64 {
        self.rotations.load(Ordering::Acquire)
    }

    /// Makes `value` the one to send, and says whether it is another than before.
    pub(crate) fn store(&self, value: &Value) -> bool {
        let replaced = self.replaced.lock();
        !replaced.iter().flatten().any(|old| value.parts[0] == *old) && self.put(value)
    }

    /// Takes a value that an endpoint has just issued.
    pub(crate) fn store_captured(&self, value: Secret) {
        let mut replaced = self.replaced.lock();
        let replaced = replaced.get_or_insert_default();
        replaced.extend(self.current().ok());
        replaced.retain(|old| *old != value);
        if replaced.len() > HISTORY {
            replaced.remove(1);
        }
        self.put(&value.into());
    }

    fn put(&self, value: &Value) -> bool {
        let now = Instant::now();
        let is_kept = |(age, value): &(usize, &Value)| {
            *age < HISTORY || value.expires.is_some_and(|end| end > now)
        };
        // Listed before it can be sent.
        let hosts = self.indexed_for.lock();
        self.update_index(&hosts, [value], ValueIndex::add);
        let before = self.state.rcu(|state| {
            let older = state.history.iter().filter(|older| older.parts != value.parts);
            let kept = [value].into_iter().chain(older).enumerate().filter(is_kept);
            let history = kept.map(|(_, value)| value.clone()).take(MAX_HISTORY).collect();
            State { history, validity: Validity::Good }
        });
        let now_kept = self.state.load();
        let older = || now_kept.history.iter().skip(1);
        let gone = before.history.iter().filter(|old| !older().any(|it| it.parts == old.parts));
        self.update_index(&hosts, gone, ValueIndex::remove);
        let is_new = before.history.first().is_none_or(|last| last.parts != value.parts);
        self.rotations.fetch_add(is_new.into(), Ordering::Release);
        is_new
    }

    fn update_index<'a>(
        &self,
        hosts: &HashSet<String>,
        values: impl IntoIterator<Item = &'a Value>,
        change: fn(&ValueIndex, &str, &Secret),
    ) {
        let Some(index) = &self.index else { return };
        for part in values.into_iter().flat_map(|value| &value.parts) {
            hosts.iter().for_each(|hosts| change(index, hosts, part));
        }
    }

    /// Leaves no value to send, unless one was captured. The old ones are still scrubbed.
    pub(crate) fn unset(&self) {
        if self.replaced.lock().is_some() {
            return;
        }
        self.state.rcu(|state| State { history: state.history.clone(), validity: Validity::Unset });
    }

    /// Stops sending the value at `until`, unless an earlier failure has already set a time.
    pub(crate) fn withdraw_at(&self, until: Instant) {
        self.state.rcu(|state| {
            let validity = match state.validity {
                Validity::Good => Validity::Failing { until },
                other => other,
            };
            State { history: state.history.clone(), validity }
        });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.update_index(&self.indexed_for.lock(), &self.state.load().history, ValueIndex::remove);
    }
}

impl From<Secret> for Value {
    fn from(secret: Secret) -> Value {
        Value { parts: vec![secret], expires: None, detail: Detail::None }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn secret(number: usize) -> Secret {
        Secret::new(&format!("value-{number}")).unwrap()
    }

    fn ending(number: usize, end: Instant) -> Value {
        Value { expires: Some(end), ..secret(number).into() }
    }

    #[test]
    fn history_keeps_the_newest_distinct_values() {
        let slot = Slot::default();
        (0..20).chain([19, 15]).for_each(|number| _ = slot.store(&secret(number).into()));
        assert_eq!(slot.history(), [15, 19, 18, 17, 16, 14, 13, 12, 11].map(secret));
        assert_eq!(slot.rotations(), 21);
    }

    #[test]
    fn tokens_that_still_work_stay_in_the_history() {
        let slot = Slot::default();
        (0..100).for_each(|number| _ = slot.store(&ending(number, Instant::now() + HOUR)));
        assert_eq!(slot.history().len(), MAX_HISTORY);
    }

    #[test]
    fn last_good_value_serves_only_during_the_grace() {
        let slot = Slot::default();
        slot.store(&secret(1).into());
        slot.withdraw_at(Instant::now() + HOUR);
        assert_eq!(slot.current(), Ok(secret(1)));

        slot.store(&secret(1).into());
        slot.withdraw_at(Instant::now());
        slot.withdraw_at(Instant::now() + HOUR);
        assert!(slot.current().is_err(), "a second failure must not extend the grace");
    }

    #[test]
    fn expired_value_is_not_sent() {
        let slot = Slot::default();
        slot.store(&ending(1, Instant::now()));
        assert!(slot.current().unwrap_err().contains("expired"));
    }
}
