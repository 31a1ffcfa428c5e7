//! What a sandbox's earlier traffic has shown: the branches that it created, and when the releases
//! in the listings that it read were published.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::Budget;
use super::shared_usage::BRANCH;

const MAX_BRANCHES: usize = 10_000;
/// About 13 MB.
const MAX_RELEASES: usize = 400_000;
const MAX_SOURCES: usize = 1000;

/// Each as a digest of its repository's URL and its name.
#[derive(Default)]
pub(crate) struct CreatedBranches(Mutex<HashSet<String>>);

/// It spares lookups, and starts afresh when it is full.
#[derive(Default)]
pub(crate) struct ReleaseTimes {
    /// Its key is secret, so no sandbox can make two releases share an entry.
    hasher: RandomState,
    times: Mutex<HashMap<u64, Timestamp>>,
    helpful: Mutex<HashSet<Source>>,
}

/// One way to find the listing of a host's files.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Source(u64);

impl CreatedBranches {
    /// `budget` is the sandbox's, through which replicas share them.
    pub(crate) fn add(&self, budget: &Budget, repository: &str, name: &str) {
        let (mut known, digest) = (self.0.lock(), digest_of(repository, name));
        if known.len() < MAX_BRANCHES && known.insert(digest.clone()) {
            budget.shared_usage.iter().for_each(|shared| shared.add_mark(BRANCH, &digest));
        }
    }

    pub(crate) fn has(&self, budget: &Budget, repository: &str, name: &str) -> bool {
        let digest = digest_of(repository, name);
        self.0.lock().contains(&digest)
            || budget.shared_usage.iter().any(|it| it.has_mark(BRANCH, &digest))
    }
}

pub(super) fn digest_of(place: &str, name: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, format!("{place} {name}").as_bytes()))
}

impl ReleaseTimes {
    /// `package` includes its index's host. Of two times for one release, the later stays.
    pub(crate) fn add(&self, package: impl Hash, releases: &[(String, Timestamp)]) {
        let mut times = self.times.lock();
        if times.len() + releases.len() > MAX_RELEASES {
            times.clear();
        }
        for (release, time) in releases.iter().take(MAX_RELEASES) {
            let known = times.entry(self.hasher.hash_one((&package, release))).or_insert(*time);
            *known = (*known).max(*time);
        }
    }

    pub(crate) fn get(&self, package: impl Hash, release: &str) -> Option<Timestamp> {
        self.times.lock().get(&self.hasher.hash_one((&package, release))).copied()
    }

    pub(crate) fn source(&self, way: impl Hash) -> Source {
        Source(self.hasher.hash_one(way))
    }

    /// It is tried first from now on.
    pub(crate) fn note_help(&self, source: Source) {
        let mut helpful = self.helpful.lock();
        if helpful.len() < MAX_SOURCES {
            helpful.insert(source);
        }
    }

    pub(crate) fn has_helped(&self, source: Source) -> bool {
        self.helpful.lock().contains(&source)
    }
}
