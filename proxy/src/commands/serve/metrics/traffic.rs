//! Counting the audit trail's events.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lazaret_monitor::{Event, Kind, Verdict};
use lazaret_rules::{Action, Reason, Signal};
use parking_lot::Mutex;

use super::page::Page;

/// In milliseconds. A model's answer streams for minutes.
const BUCKETS: [u64; 12] = [5, 10, 25, 50, 100, 250, 500, 1000, 5000, 15_000, 60_000, 300_000];

/// Each thread counts in a part of its own, so that requests on different cores share no lock.
#[derive(Default)]
pub(super) struct TrafficByThread([Mutex<Traffic>; 32]);

#[derive(Default)]
pub(super) struct Traffic {
    /// `None` is whoever could not be identified.
    tasks: BTreeMap<Option<Arc<str>>, OfTask>,
    /// For each bucket, and then for all that took longer.
    durations: [u64; BUCKETS.len() + 1],
    milliseconds: u64,
}

#[derive(Default)]
struct OfTask {
    decisions: Counts<(&'static str, Verdict, Option<Reason>)>,
    secrets: Counts<Arc<str>>,
    alerts: Counts<(Signal, Action)>,
    bytes_up: u64,
    bytes_down: u64,
    tokens_in: u64,
    tokens_out: u64,
    cost_usd: f64,
}

/// So few that a search is quicker than a hash.
type Counts<K> = Vec<(K, u64)>;

impl TrafficByThread {
    pub(super) fn count(&self, event: &Event) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        self.0[THREAD.with(|number| number % self.0.len())].lock().count(event);
    }

    pub(super) fn total(&self) -> Traffic {
        let mut total = Traffic::default();
        self.0.iter().for_each(|part| total.merge(&part.lock()));
        total
    }
}

impl Traffic {
    fn merge(&mut self, other: &Self) {
        for (name, more) in &other.tasks {
            let task = self.tasks.entry(name.clone()).or_default();
            more.decisions.iter().for_each(|(key, count)| add(&mut task.decisions, key, *count));
            more.secrets.iter().for_each(|(key, count)| add(&mut task.secrets, key, *count));
            more.alerts.iter().for_each(|(key, count)| add(&mut task.alerts, key, *count));
            task.bytes_up += more.bytes_up;
            task.bytes_down += more.bytes_down;
            task.tokens_in = task.tokens_in.saturating_add(more.tokens_in);
            task.tokens_out = task.tokens_out.saturating_add(more.tokens_out);
            task.cost_usd += more.cost_usd;
        }
        self.durations.iter_mut().zip(other.durations).for_each(|(count, more)| *count += more);
        self.milliseconds += other.milliseconds;
    }

    fn count(&mut self, event: &Event) {
        let kind = match event.kind {
            Kind::Request => "request",
            Kind::Connect => "connect",
            Kind::Dns => "dns",
            Kind::Exec => "exec",
            Kind::Limit => "limit",
            Kind::Alert => "alert",
            // The last line of what was open counts it.
            Kind::Open | Kind::Admin => return,
        };
        let task = self.tasks.entry(event.task.clone()).or_default();
        if let (Kind::Alert, Some(alert)) = (event.kind, event.signal.zip(event.action)) {
            return add(&mut task.alerts, &alert, 1);
        }
        add(&mut task.decisions, &(kind, event.verdict, event.reason), 1);
        event.secrets.iter().for_each(|secret| add(&mut task.secrets, secret, 1));
        task.bytes_up += event.bytes_up.unwrap_or_default();
        task.bytes_down += event.bytes_down.unwrap_or_default();
        task.tokens_in = task.tokens_in.saturating_add(event.tokens_in.unwrap_or_default());
        task.tokens_out = task.tokens_out.saturating_add(event.tokens_out.unwrap_or_default());
        task.cost_usd += event.cost_usd.unwrap_or_default();
        if let (Kind::Request, Verdict::Allow, Some(took)) =
            (event.kind, event.verdict, event.duration_ms)
        {
            self.durations[BUCKETS.partition_point(|bound| *bound < took)] += 1;
            self.milliseconds += took;
        }
    }

    pub(super) fn write(&self, page: &mut Page) {
        let tasks = || {
            self.tasks
                .iter()
                .map(|(name, task)| (("task", name.as_deref().unwrap_or_default()), task))
        };
        page.family(
            "lazaret_decisions_total",
            "counter",
            "Requests, tunnels and the like that have ended.",
        );
        for (task, counts) in tasks() {
            for ((kind, verdict, reason), count) in &counts.decisions {
                let verdict = verdict.as_str();
                let reason = reason.map(Reason::as_str).unwrap_or_default();
                page.sample(
                    "",
                    &[task, ("kind", kind), ("verdict", verdict), ("reason", reason)],
                    count,
                );
            }
        }
        page.family(
            "lazaret_transferred_bytes_total",
            "counter",
            "Their payload, up from the sandbox or down to it.",
        );
        for (task, counts) in tasks() {
            page.sample("", &[task, ("direction", "up")], counts.bytes_up);
            page.sample("", &[task, ("direction", "down")], counts.bytes_down);
        }
        page.family(
            "lazaret_secret_uses_total",
            "counter",
            "Requests that were given a real secret.",
        );
        for (task, counts) in tasks() {
            for (secret, count) in &counts.secrets {
                page.sample("", &[task, ("secret", secret)], count);
            }
        }
        page.family("lazaret_model_tokens_total", "counter", "Tokens that models read and wrote.");
        for (task, counts) in tasks() {
            page.sample("", &[task, ("direction", "in")], counts.tokens_in);
            page.sample("", &[task, ("direction", "out")], counts.tokens_out);
        }
        page.family(
            "lazaret_model_cost_usd_total",
            "counter",
            "Their cost, where the price is known.",
        );
        tasks().for_each(|(task, counts)| page.sample("", &[task], counts.cost_usd));
        page.family("lazaret_alerts_total", "counter", "Signals that passed their threshold.");
        for (task, counts) in tasks() {
            for ((signal, action), count) in &counts.alerts {
                page.sample(
                    "",
                    &[task, ("signal", signal.as_str()), ("action", action.as_str())],
                    count,
                );
            }
        }
        self.write_durations(page);
    }

    fn write_durations(&self, page: &mut Page) {
        let seconds = |milliseconds: u64| milliseconds as f64 / 1000.0;
        let bounds = BUCKETS.iter().map(|bound| seconds(*bound).to_string()).chain(["+Inf".into()]);
        let mut total = 0;
        page.family(
            "lazaret_request_duration_seconds",
            "histogram",
            "Allowed requests, to their last byte.",
        );
        for (bound, count) in bounds.zip(self.durations) {
            total += count;
            page.sample("_bucket", &[("le", &bound)], total);
        }
        page.sample("_sum", &[], seconds(self.milliseconds));
        page.sample("_count", &[], total);
    }
}

fn add<K: Clone + PartialEq>(counts: &mut Counts<K>, key: &K, more: u64) {
    match counts.iter_mut().find(|(known, _)| known == key) {
        Some((_, count)) => *count += more,
        None => counts.push((key.clone(), more)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn total_is_the_same_on_one_thread_and_on_many() {
        let request = Event {
            secrets: vec!["KEY".into()],
            bytes_up: Some(1),
            bytes_down: Some(2),
            tokens_in: Some(3),
            tokens_out: Some(4),
            cost_usd: Some(0.5),
            duration_ms: Some(30),
            ..Event::new(Kind::Request, Verdict::Allow)
        };
        let (signal, action) = (Some(Signal::MetadataAttempt), Some(Action::Kill));
        let events = [request, Event { signal, action, ..Event::new(Kind::Alert, Verdict::Deny) }];
        let (mut one, many) = (Traffic::default(), TrafficByThread::default());
        std::thread::scope(|scope| {
            for event in events.iter().cycle().take(100) {
                one.count(event);
                scope.spawn(|| many.count(event));
            }
        });
        let [one, many] = [one, many.total()].map(|traffic| {
            let mut page = Page::default();
            traffic.write(&mut page);
            page.finish()
        });
        assert_eq!(many, one);
    }
}
