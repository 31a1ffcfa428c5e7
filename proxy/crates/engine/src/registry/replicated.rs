//! A set of entries that every replica holds whole, in memory, in a file and in one of Valkey's streams.
//!
//! Entries may come in any order, and any number of times. A copy in the stream is removed only once
//! another there covers it, so a reader that misses one loses nothing.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::hash::Hash;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::RevocationError;
use super::journal::Journal;

/// A file is compacted once it has this many lines more than twice those that count.
const SPARE_LINES: usize = 10_000;

pub(crate) trait Entry: Clone + Serialize + DeserializeOwned + Send + Sync {
    type Key: Clone + Eq + Hash + Send + Sync;

    /// Its stream, below the fleet's prefix.
    const STREAM: &'static str;
    /// Whether its file must reach the disk before a change counts as made.
    const IS_DURABLE: bool = true;

    fn key(&self) -> Self::Key;

    /// When it can be forgotten.
    fn until(&self) -> Timestamp;

    /// Whether `other`, which has the same key, adds nothing to this.
    fn covers(&self, other: &Self) -> bool;

    /// Takes in an entry that it does not cover.
    fn absorb(&mut self, other: Self) {
        *self = other;
    }

    fn has_lapsed(&self) -> bool {
        self.until() <= Timestamp::now()
    }
}

/// Names one entry of a stream. Later ones are greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct StreamId(u64, u64);

/// What the sync with Valkey needs of a set, whatever its entries.
pub(crate) trait Stream: Sync {
    fn name(&self) -> &'static str;

    /// Valkey may have lost anything, so each entry counts as unshared until it is read there.
    fn start_over(&self);

    /// Takes note of what the stream holds.
    fn read(&self, id: StreamId, json: &str) -> serde_json::Result<()>;

    /// Some of the entries that the stream lacks.
    fn unshared(&self, most: usize) -> Vec<String>;

    /// Some of the copies that can be removed from the stream.
    fn take_obsolete(&self, most: usize) -> Vec<StreamId>;
}

pub(crate) struct Replicated<E: Entry> {
    state: RwLock<State<E>>,
    /// With about how many lines it has. Its lock keeps the writes in order.
    journal: OnceLock<Mutex<(Journal, usize)>>,
}

struct State<E: Entry> {
    entries: HashMap<E::Key, StoredEntry<E>>,
    /// Those that Valkey is not known to hold.
    unshared: HashSet<E::Key>,
    obsolete: Vec<StreamId>,
    unsaved: Vec<E>,
    /// What has come from elsewhere, and has yet to be acted on.
    news: Vec<E>,
}

struct StoredEntry<E> {
    entry: E,
    /// The entries of the stream that it covers. Once it is shared there is one, which equals it.
    copies: Vec<StreamId>,
}

impl<E: Entry> Replicated<E> {
    pub(crate) fn get(&self, key: &E::Key) -> Option<E> {
        self.with(key, |entry| entry.cloned())
    }

    /// Looks at an entry, while it cannot change.
    pub(crate) fn with<R>(&self, key: &E::Key, look: impl FnOnce(Option<&E>) -> R) -> R {
        look(self.state.read().entries.get(key).map(|held| &held.entry))
    }

    /// Looks at all entries, while they cannot change.
    pub(crate) fn with_all<R>(&self, look: impl FnOnce(&mut dyn Iterator<Item = &E>) -> R) -> R {
        look(&mut self.state.read().entries.values().map(|held| &held.entry))
    }

    pub(crate) fn those(&self, wanted: impl Fn(&E) -> bool) -> Vec<E> {
        self.with_all(|all| all.filter(|entry| wanted(entry)).cloned().collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.state.read().entries.len()
    }

    /// Adds an entry that this process has made.
    pub(crate) fn add(&self, entry: E) {
        self.add_after(&entry.key(), |_| entry);
    }

    /// The same for one that depends on the entry before it.
    pub(crate) fn add_after(&self, key: &E::Key, make: impl FnOnce(Option<&E>) -> E) -> E {
        let mut state = self.state.write();
        let entry = make(state.entries.get(key).map(|held| &held.entry));
        if state.merge(entry.clone(), None) && self.journal.get().is_some() {
            state.unsaved.push(entry.clone());
        }
        entry
    }

    /// Forgets an entry that every replica will forget for the same reason.
    pub(crate) fn remove(&self, key: &E::Key) -> Option<E> {
        let state = &mut *self.state.write();
        let held = state.entries.remove(key)?;
        state.unshared.remove(key);
        state.obsolete.extend(held.copies);
        Some(held.entry)
    }

    pub(crate) fn take_news(&self) -> Vec<E> {
        std::mem::take(&mut self.state.write().news)
    }

    pub(crate) fn is_shared(&self, key: &E::Key) -> bool {
        !self.state.read().unshared.contains(key)
    }

    /// Where the stream has an entry, once it is shared.
    pub(super) fn place_of(&self, key: &E::Key) -> Option<StreamId> {
        self.state.read().entries.get(key)?.copies.last().copied()
    }

    /// Returns how many entries are left.
    pub(crate) fn forget_lapsed(&self) -> usize {
        let (state, now) = (&mut *self.state.write(), Timestamp::now());
        for (key, held) in state.entries.extract_if(|_, held| held.entry.until() <= now) {
            state.unshared.remove(&key);
            state.obsolete.extend(held.copies);
        }
        state.entries.len()
    }

    /// Takes in the entries of a file, if there is one.
    pub(super) fn recall(&self, path: &Path) -> Result<(), RevocationError> {
        let (entries, mut state) = (Journal::at(path).read::<E>()?, self.state.write());
        for entry in entries {
            if state.merge(entry.clone(), None) {
                state.news.push(entry);
            }
        }
        Ok(())
    }

    /// Adds later entries to a file. Of those that it has, it keeps only the `wanted`.
    pub(super) fn keep_in(
        &self,
        path: &Path,
        wanted: impl Fn(&E) -> bool,
    ) -> Result<(), RevocationError> {
        let journal = Journal::at(path);
        let lines = journal.compact(wanted)?;
        self.journal.get_or_init(|| Mutex::new((journal, lines)));
        Ok(())
    }

    pub(super) fn has_unsaved(&self) -> bool {
        !self.state.read().unsaved.is_empty()
    }

    /// Writes what is new to its file, if it has one. This waits for the disk.
    pub(super) fn save(&self, wanted: impl Fn(&E) -> bool) -> Result<(), RevocationError> {
        let Some(journal) = self.journal.get() else { return Ok(()) };
        let (journal, lines) = &mut *journal.lock();
        let unsaved = std::mem::take(&mut self.state.write().unsaved);
        if unsaved.is_empty() {
            return Ok(());
        }
        if let Err(error) = journal.append(&unsaved) {
            // Another caller may be waiting for one of them, and must see the error too.
            let (state, mut seen) = (&mut *self.state.write(), HashSet::new());
            let keys = unsaved.iter().map(Entry::key).filter(|key| seen.insert(key.clone()));
            let current = keys.filter_map(|key| Some(state.entries.get(&key)?.entry.clone()));
            state.unsaved.extend(current.collect::<Vec<_>>());
            return Err(error);
        }
        *lines += unsaved.len();
        if *lines > 2 * self.len() + SPARE_LINES {
            *lines = journal.compact(wanted)?;
        }
        Ok(())
    }
}

impl<E: Entry> Stream for Replicated<E> {
    fn name(&self) -> &'static str {
        E::STREAM
    }

    fn start_over(&self) {
        let state = &mut *self.state.write();
        state.unshared = state.entries.keys().cloned().collect();
        state.entries.values_mut().for_each(|held| held.copies.clear());
        state.obsolete.clear();
    }

    fn read(&self, id: StreamId, json: &str) -> serde_json::Result<()> {
        let (entry, mut state) = (serde_json::from_str::<E>(json)?, self.state.write());
        if state.merge(entry.clone(), Some(id)) {
            state.unsaved.extend(self.journal.get().map(|_| entry.clone()));
            state.news.push(entry);
        }
        Ok(())
    }

    fn unshared(&self, most: usize) -> Vec<String> {
        let state = self.state.read();
        let held = state.unshared.iter().filter_map(|key| state.entries.get(key));
        let current = held.map(|held| &held.entry).filter(|entry| !entry.has_lapsed());
        current.take(most).flat_map(serde_json::to_string).collect()
    }

    fn take_obsolete(&self, most: usize) -> Vec<StreamId> {
        let obsolete = &mut self.state.write().obsolete;
        obsolete.split_off(obsolete.len().saturating_sub(most))
    }
}

impl<E: Entry> State<E> {
    /// `id` is set for an entry of the stream. Returns whether the entry adds anything.
    fn merge(&mut self, entry: E, id: Option<StreamId>) -> bool {
        if entry.has_lapsed() {
            self.obsolete.extend(id);
            return false;
        }
        let key = entry.key();
        let held = match self.entries.entry(key.clone()) {
            Slot::Occupied(held) => held.into_mut(),
            Slot::Vacant(slot) => {
                slot.insert(StoredEntry { entry, copies: Vec::from_iter(id) });
                self.unshared.extend(id.is_none().then_some(key));
                return true;
            }
        };
        let (is_new, is_whole) = (!held.entry.covers(&entry), entry.covers(&held.entry));
        if is_new {
            held.entry.absorb(entry);
        }
        let has_whole_copy = !is_new && !self.unshared.contains(&key);
        match id {
            None => self.unshared.extend(is_new.then_some(key)),
            Some(id) if held.copies.contains(&id) => {}
            // Of two equal copies the later stays, so that replicas never remove both.
            Some(id) if has_whole_copy && (!is_whole || held.copies.last() > Some(&id)) => {
                self.obsolete.push(id);
            }
            Some(id) if is_whole => {
                self.obsolete.extend(std::mem::replace(&mut held.copies, vec![id]));
                self.unshared.remove(&key);
            }
            Some(id) => {
                held.copies.push(id);
                self.unshared.insert(key);
            }
        }
        is_new
    }
}

impl<E: Entry> Default for Replicated<E> {
    fn default() -> Self {
        let (entries, unshared, obsolete, unsaved, news) = Default::default();
        let state = State { entries, unshared, obsolete, unsaved, news };
        Self { state: RwLock::new(state), journal: OnceLock::new() }
    }
}

impl FromStr for StreamId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (time, serial) = text.split_once('-').ok_or(())?;
        Ok(Self(time.parse().map_err(drop)?, serial.parse().map_err(drop)?))
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::deletions::Deletions;
    use super::*;
    use crate::identity::{IdSequence, SandboxId};

    #[derive(Default)]
    struct Replica {
        set: Replicated<Deletions>,
        cursor: u64,
    }

    /// A stand-in for a stream, with its last id.
    type Store = (BTreeMap<u64, String>, u64);

    impl Replica {
        fn step(&mut self, step: u8, (stream, last): &mut Store) {
            match step {
                0 => {
                    for (id, json) in stream.range(self.cursor + 1..) {
                        self.set.read(StreamId(*id, 0), json).unwrap();
                        self.cursor = *id;
                    }
                }
                1 => {
                    for json in self.set.unshared(usize::MAX) {
                        *last += 1;
                        self.set.read(StreamId(*last, 0), &json).unwrap();
                        stream.insert(*last, json);
                    }
                }
                2 => stream.retain({
                    let obsolete = self.set.take_obsolete(usize::MAX);
                    move |id, _| !obsolete.contains(&StreamId(*id, 0))
                }),
                _ => {
                    self.set.start_over();
                    self.cursor = 0;
                }
            }
        }

        fn has(&self, id: &SandboxId) -> bool {
            self.set.with(&id.place().0, |batch| batch.is_some_and(|batch| batch.has(id)))
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn stream_ends_with_one_copy_that_has_everything_however_replicas_interleave(
            steps in prop::collection::vec((0..3_usize, 0..7_u8), 1..100),
        ) {
            let (mut replicas, mut store) = (<[Replica; 3]>::default(), Store::default());
            let (mut ids, mut deleted) = (IdSequence::default(), Vec::new());
            for (index, step) in steps {
                if step < 4 {
                    replicas[index].step(step, &mut store);
                } else {
                    deleted.push(ids.next_id());
                    replicas[index].set.add(Deletions::of(&deleted[deleted.len() - 1], Timestamp::MAX));
                }
            }
            for (index, step) in (0..27).map(|n| (n / 3 % 3, n as u8 % 3)) {
                replicas[index].step(step, &mut store);
            }
            prop_assert_eq!(store.0.len(), deleted.len().min(1));
            let mut newcomer = Replica::default();
            newcomer.step(0, &mut store);
            let mut all = replicas.iter().chain([&newcomer]);
            prop_assert!(all.all(|replica| deleted.iter().all(|id| replica.has(id))));
            prop_assert!(!newcomer.has(&ids.next_id()));
        }
    }
}
