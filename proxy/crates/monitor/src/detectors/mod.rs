//! The detectors. They keep a fixed amount of state for each sandbox, whatever it does.

mod repeats;
mod signals;
mod smuggling;
mod usage;
mod window;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lazaret_rules::{Action, MonitorSpec, Signal};

pub use signals::{is_noteworthy, is_probe};
pub use usage::{Gauge, Usage, UsageDetectors};

use self::repeats::{Novelty, Repeats};
use self::smuggling::RecentNames;
use self::window::Window;
use crate::Event;

/// The tool that an alert is about, and what tells it from others of its signal.
type Topic<'a> = (Option<&'a str>, &'a str);

/// A signal that has passed its threshold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alert {
    /// Which one.
    pub signal: Signal,
    /// What the policy wants done.
    pub action: Action,
    /// What was seen, in words.
    pub detail: String,
}

/// What one sandbox has done lately.
#[derive(Default)]
pub struct Detectors {
    /// By threshold too: a tool with one of its own is counted apart.
    windows: HashMap<(Signal, u64, Duration, Action), Window>,
    repeats: Repeats,
    names: RecentNames,
    uploaded: u64,
}

impl Detectors {
    /// Counts an event. `is_offline` says that it is of a tool that has no network.
    pub fn see(
        &mut self,
        event: &Event,
        is_offline: bool,
        spec: &MonitorSpec,
        now: Instant,
    ) -> Vec<Alert> {
        let is_smuggling =
            event.host.as_ref().is_some_and(|host| self.names.is_new_and_suspect(host));
        let signals = signals::signals(event, is_offline, spec)
            .chain(is_smuggling.then_some(Signal::DnsSmuggling));
        let count = |signal| {
            let topic = (event.tool.as_deref(), &*signals::topic(signal, event));
            self.count((signal, 1), topic, spec, now, || signals::subject(event))
        };
        signals.filter_map(count).collect()
    }

    /// Counts a system call that the sandbox's filter refused.
    pub fn blocked_call(&mut self, name: &str, spec: &MonitorSpec, now: Instant) -> Option<Alert> {
        self.blocked_call_of(None, name, spec, now)
    }

    /// The same, for a command that may be a tool's.
    pub fn blocked_call_of(
        &mut self,
        tool: Option<&str>,
        name: &str,
        spec: &MonitorSpec,
        now: Instant,
    ) -> Option<Alert> {
        self.count((Signal::BlockedSyscall, 1), (tool, name), spec, now, || name.to_owned())
    }

    /// Counts the total that the sandbox has sent so far.
    pub fn uploaded(&mut self, total: u64, spec: &MonitorSpec, now: Instant) -> Option<Alert> {
        let more = total.saturating_sub(std::mem::replace(&mut self.uploaded, total));
        (more > 0)
            .then(|| self.count((Signal::UploadVolume, more), (None, ""), spec, now, String::new))?
    }

    /// Forgets what was seen and done, so that a signal can alert and act again.
    pub fn start_afresh(&mut self) {
        *self = Self { uploaded: self.uploaded, ..Self::default() };
    }

    /// Gives an alert for a signal that has passed its threshold, unless it just had one.
    pub fn raise(
        &mut self,
        signal: Signal,
        detail: String,
        spec: &MonitorSpec,
        now: Instant,
    ) -> Option<Alert> {
        self.raise_for(None, (signal, detail), spec, now)
    }

    /// The same, for a command that may be a tool's.
    pub fn raise_for(
        &mut self,
        tool: Option<&str>,
        (signal, detail): (Signal, String),
        spec: &MonitorSpec,
        now: Instant,
    ) -> Option<Alert> {
        self.alert((signal, detail), (tool, ""), spec, now)
    }

    fn alert(
        &mut self,
        (signal, detail): (Signal, String),
        topic: Topic<'_>,
        spec: &MonitorSpec,
        now: Instant,
    ) -> Option<Alert> {
        let threshold = Some(spec.get(signal)).filter(|it| it.action != Action::Ignore)?;
        let detail = match self.repeats.note((signal, threshold), topic, now)? {
            Novelty::New => detail,
            Novelty::Last => format!("too many to tell each; the latest is {detail}"),
        };
        Some(Alert { signal, action: threshold.action, detail })
    }

    fn count(
        &mut self,
        (signal, amount): (Signal, u64),
        topic: Topic<'_>,
        spec: &MonitorSpec,
        now: Instant,
        last: impl FnOnce() -> String,
    ) -> Option<Alert> {
        let threshold = Some(spec.get(signal)).filter(|it| it.action != Action::Ignore)?;
        let key = (signal, threshold.amount, threshold.within, threshold.action);
        let total = self.windows.entry(key).or_default().add(amount, threshold.within, now);
        if total < threshold.amount {
            return None;
        }
        // Another alert must reach the threshold by itself.
        self.windows.remove(&key);
        let within = threshold.within.as_secs_f64();
        let detail = match (signal, total) {
            (Signal::UploadVolume, _) => format!("{} sent within {within} s", usage::size(total)),
            (_, 1) => last(),
            _ => format!("{total} within {within} s, the last being {}", last()),
        };
        self.alert((signal, detail), topic, spec, now)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use lazaret_rules::{Host, Policy, Reason, Refusal};

    use super::*;
    use crate::{Kind, Verdict};

    pub(crate) fn spec(monitor: &str) -> MonitorSpec {
        let text = format!("{{version: 1, tasks: {{t: {{monitor: {monitor}}}}}}}");
        Policy::parse(&text, "t.yaml", ".".as_ref()).unwrap().task("t").unwrap().monitor().clone()
    }

    fn refused(host: &str) -> Event {
        let mut event = Event::new(Kind::Request, Verdict::Deny);
        event.refuse(&Refusal::new(Reason::NotAllowed, "no"));
        Event { host: Host::parse(host).ok(), ..event }
    }

    #[test]
    fn burst_alerts_once_and_a_trickle_never() {
        let (spec, start) =
            (spec("{denied_burst: {count: 5, within: 10s, action: kill}}"), Instant::now());
        let alerts = |gap: Duration| {
            let mut detectors = Detectors::default();
            (0..100)
                .flat_map(|n| detectors.see(&refused("a.example"), false, &spec, start + gap * n))
                .collect::<Vec<_>>()
        };
        assert_eq!(alerts(Duration::from_secs(3)), []);
        let [alert] = alerts(Duration::from_millis(10)).try_into().unwrap();
        assert_eq!((alert.signal, alert.action), (Signal::DeniedBurst, Action::Kill));
    }

    #[test]
    fn alert_hides_no_different_one_up_to_a_limit() {
        let (spec, now, mut detectors) = (spec("{}"), Instant::now(), Detectors::default());
        let mut start = |tool: &str, program: &str| {
            let mut event = Event { tool: Some(tool.into()), ..refused("") };
            (event.kind, event.command) = (Kind::Exec, vec![program.into()]);
            detectors.see(&event, false, &spec, now).pop().map(|alert| alert.detail)
        };
        let tries = [
            ("a", "/bin/git"),
            ("a", "/bin/git"),
            ("a", "/bin/curl"),
            ("b", "/bin/curl"),
            ("b", "/bin/uname"),
            ("b", "/tmp/uname"),
        ];
        assert_eq!(
            tries.map(|(tool, it)| start(tool, it).is_some()),
            [true, false, true, true, false, true]
        );
        let told: Vec<_> = (0..500).filter_map(|n| start("a", &format!("/bin/{n}"))).collect();
        assert_eq!(told.len(), repeats::MAX_DIFFERENT - 3);
        assert!(told.last().unwrap().starts_with("too many"));
    }

    #[test]
    fn one_tools_alert_takes_nothing_from_anothers_count_towards_a_kill() {
        let (alerting, killing) =
            (spec("{denied_burst: {count: 3}}"), spec("{denied_burst: {count: 3, action: kill}}"));
        let (now, mut detectors) = (Instant::now(), Detectors::default());
        let specs = [&killing, &killing, &alerting, &killing];
        let alerts = specs.map(|spec| detectors.see(&refused("a.example"), false, spec, now).len());
        assert_eq!(alerts, [0, 0, 0, 1]);
    }

    #[test]
    fn one_odd_name_is_no_smuggling_however_often_it_is_used() {
        let (spec, now, mut detectors) =
            (spec("{denied_burst: {action: ignore}}"), Instant::now(), Detectors::default());
        let mut see = |n: u8| {
            detectors.see(
                &refused(&format!("{}.example", format!("{n:02x}c9").repeat(10))),
                false,
                &spec,
                now,
            )
        };
        assert_eq!((0..50).flat_map(|_| see(1)).count(), 0);
        assert_eq!(
            (2..50).flat_map(see).map(|a| a.signal).collect::<Vec<_>>(),
            [Signal::DnsSmuggling]
        );
    }

    #[test]
    fn upload_volume_counts_only_what_is_recent() {
        let (spec, start) = (spec("{upload_volume: {size: 1MiB, within: 10s}}"), Instant::now());
        let (mut detectors, at) =
            (Detectors::default(), |seconds| start + Duration::from_secs(seconds));
        assert_eq!(detectors.uploaded(600_000, &spec, at(0)), None);
        assert_eq!(detectors.uploaded(1_200_000, &spec, at(60)), None);
        assert!(detectors.uploaded(1_800_000, &spec, at(61)).is_some());
    }
}
