//! Keeps an alert from being repeated, and from hiding a different one.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use lazaret_rules::{Action, Signal, Threshold};

/// The same alert comes at most once in its signal's window, and at most this often.
const SHORTEST_QUIET: Duration = Duration::from_secs(10);
/// How many different alerts of one signal can come in that time.
pub(super) const MAX_DIFFERENT: usize = 50;

#[derive(Default)]
pub(super) struct Repeats {
    recent: Vec<Raised>,
    hasher: RandomState,
}

struct Raised {
    signal: Signal,
    /// A reload may call for another, and so may another tool.
    action: Action,
    /// `None` stands for all that come past the limit.
    topic: Option<u64>,
    until: Instant,
}

pub(super) enum Novelty {
    New,
    /// New, and the last that is told for a while.
    Last,
}

impl Repeats {
    /// Notes an alert. `None` if it must stay untold.
    pub(super) fn note(
        &mut self,
        (signal, threshold): (Signal, Threshold),
        topic: (Option<&str>, &str),
        now: Instant,
    ) -> Option<Novelty> {
        self.recent.retain(|raised| now < raised.until);
        let action = threshold.action;
        let alike = || self.recent.iter().filter(|it| (it.signal, it.action) == (signal, action));
        let own = Some(self.hasher.hash_one(topic));
        let topic = own.filter(|_| alike().count() < MAX_DIFFERENT);
        if alike().any(|raised| raised.topic == own || raised.topic == topic) {
            return None;
        }
        let until = now + threshold.within.max(SHORTEST_QUIET);
        self.recent.push(Raised { signal, action, topic, until });
        Some(if topic.is_some() { Novelty::New } else { Novelty::Last })
    }
}
