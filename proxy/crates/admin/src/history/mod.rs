//! The latest lines of the audit trail, in memory.

mod filter;
mod traffic;

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use lazaret_monitor::{Audit, Event, Kind, Subscription, Verdict};
use lazaret_rules::narrowest_rule;
use parking_lot::Mutex;
use serde::Serialize;

pub(crate) use self::filter::Filter;
use self::traffic::{Report, Traffic};

const MOST_AT_ONCE: usize = 1024;

/// How many lines each shelf holds. They are apart so that a flood cannot push an alert out.
const SHELVES: [usize; 4] = [1000, 1000, 3000, 5000];

#[derive(Default)]
pub(crate) struct History(Mutex<State>);

#[derive(Default)]
struct State {
    shelves: [VecDeque<Arc<Entry>>; SHELVES.len()],
    traffic: Traffic,
    latest: u64,
    missed: u64,
}

/// A line, with its place in this process's order.
#[derive(Serialize)]
pub(crate) struct Entry {
    pub(crate) serial: u64,
    #[serde(flatten)]
    pub(crate) event: Event,
}

/// An entry as the API gives it.
#[derive(Serialize)]
pub(crate) struct Shown<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule_to_allow: Option<String>,
}

impl Entry {
    pub(crate) fn shown(&self) -> Shown<'_> {
        let event = &self.event;
        let of_host = || Some(narrowest_rule(None, &event.likely_destination()?, None));
        let rule = || if event.path.is_some() { event.exact_rule() } else { of_host() };
        Shown { entry: self, rule_to_allow: event.lacks_a_rule().then(rule).flatten() }
    }

    /// Whether it announces a request that a person or a judge has yet to decide.
    pub(crate) fn is_waiting(&self) -> bool {
        self.event.detail.as_deref().is_some_and(|detail| detail.starts_with("waiting for"))
    }
}

/// What there was at one moment.
pub(crate) struct Recall {
    /// The oldest first.
    pub(crate) entries: Vec<Arc<Entry>>,
    pub(crate) latest: u64,
    pub(crate) missed: u64,
}

impl History {
    /// Follows the trail from now on.
    pub(crate) fn of(audit: &Audit) -> Arc<Self> {
        let history = Arc::default();
        tokio::spawn(Self::follow(Arc::downgrade(&history), audit.subscribe(|_| true)));
        history
    }

    pub(crate) fn recall(&self) -> Recall {
        let state = self.0.lock();
        let mut entries: Vec<_> = state.shelves.iter().flatten().cloned().collect();
        let (latest, missed) = (state.latest, state.missed);
        drop(state);
        entries.sort_by_key(|entry| entry.serial);
        Recall { entries, latest, missed }
    }

    pub(crate) fn traffic(&self) -> Report {
        self.0.lock().traffic.report(Timestamp::now())
    }

    async fn follow(history: Weak<Self>, mut lines: Subscription) {
        loop {
            let events = lines.next(MOST_AT_ONCE).await;
            let Some(history) = history.upgrade().filter(|_| !events.is_empty()) else { return };
            let (mut state, now) = (history.0.lock(), Timestamp::now());
            state.missed += lines.take_missed();
            events.into_iter().for_each(|event| state.add(event, now));
        }
    }
}

impl State {
    fn add(&mut self, event: Event, now: Timestamp) {
        self.traffic.count(&event, now);
        let shelf = match (event.kind, event.verdict) {
            (Kind::Alert | Kind::Limit, _) => 0,
            (Kind::Admin | Kind::Exec, _) => 1,
            (_, Verdict::Deny) => 2,
            (_, Verdict::Allow) => 3,
        };
        if self.shelves[shelf].len() >= SHELVES[shelf] {
            self.shelves[shelf].pop_front();
        }
        self.latest += 1;
        self.shelves[shelf].push_back(Arc::new(Entry { serial: self.latest, event }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flood_is_bounded_and_pushes_out_no_alert() {
        let history = History::default();
        let add = |kind, verdict| history.0.lock().add(Event::new(kind, verdict), Timestamp::now());
        add(Kind::Alert, Verdict::Deny);
        for _ in 0..6000 {
            add(Kind::Request, Verdict::Deny);
            add(Kind::Request, Verdict::Allow);
        }
        let Recall { entries, latest, .. } = history.recall();
        assert_eq!((entries.len(), latest), (8001, 12_001));
        assert_eq!(entries[0].event.kind, Kind::Alert);
        assert!(entries.is_sorted_by_key(|entry| entry.serial));
    }
}
