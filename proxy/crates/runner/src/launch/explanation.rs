//! Why a command ended, and what it was refused, in words that a model can act on.

use lazaret_monitor::{Event, Kind, is_probe};
use lazaret_rules::{Action, Signal, Size, printable};
use lazaret_sandbox::{Cap, Caps, Exit};
use serde::Serialize;

use super::remaining_caps::Bounds;

const KILLED: u8 = 137;
const USED_UP: &str = " The sandbox has used up that limit, so no further command will run in it.";

/// Why a command ended, where that was not its own choice.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Limit(Cap),
    Monitor(Signal),
    /// Its caller left, or took the call back.
    Cancelled,
    /// Its sandbox was stopped.
    Stopped,
    Signal(u8),
    Refused,
    NotFound,
    /// Lazaret could not run it.
    Failed,
}

/// What is known once a command has ended.
pub(super) struct Facts {
    pub(super) exit: Exit,
    pub(super) caps: Caps,
    pub(super) bounds: Bounds,
    pub(super) reached: Vec<Cap>,
    /// Why Lazaret's caller had it killed.
    pub(super) killed_for: Option<Cause>,
    /// Its refusals and alerts.
    pub(super) incidents: Vec<Event>,
}

/// It has no field where a command simply ran.
#[derive(Default, Serialize)]
pub(crate) struct Explanation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cause: Option<Cause>,
    /// All of this, in sentences.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    limits: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refused_programs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refused_requests: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    alerts: Vec<String>,
}

impl Explanation {
    pub(crate) fn of_failure(cause: Cause, error: &anyhow::Error) -> Self {
        let why = format!("{error:#}").replace("\nhelp: ", "; ");
        let message = format!("The command did not run: {why}.");
        Self { cause: Some(cause), message, ..Self::default() }
    }
}

impl Facts {
    /// The cause, and the same as a clause.
    pub(super) fn cause(&self) -> Option<(Cause, String)> {
        let status = Some(self.exit.status()).filter(|status| *status != 0)?;
        let kill = self.incidents.iter().find(|line| line.action == Some(Action::Kill));
        let by_monitor = kill.and_then(|line| line.signal).map(Cause::Monitor);
        let caps = [Cap::Time, Cap::Output, Cap::Memory, Cap::Disk, Cap::Pids];
        let cap = caps.into_iter().find(|cap| self.reached.contains(cap)).map(Cause::Limit);
        let signal = if let Exit::Signal(it) = self.exit { Some(Cause::Signal(it)) } else { None };
        let cause =
            by_monitor.or(self.killed_for).filter(|_| status == KILLED).or(cap).or(signal)?;
        let clause = match cause {
            Cause::Limit(cap) => self.describe(cap),
            Cause::Monitor(signal) => format!("the monitor killed the sandbox for {signal}"),
            Cause::Cancelled => "the call was cancelled, so the command was killed".into(),
            Cause::Stopped => "the sandbox was stopped, so the command was killed".into(),
            Cause::Signal(number) => format!("the command was ended by signal {number}"),
            Cause::Refused | Cause::NotFound | Cause::Failed => return None,
        };
        Some((cause, clause))
    }

    pub(super) fn explain(&self) -> Explanation {
        let cause = self.cause();
        let mut sentences = Vec::from_iter(cause.iter().map(|(cause, clause)| {
            format!("{}{}.{}", clause[..1].to_uppercase(), &clause[1..], self.advice(*cause))
        }));
        let cause = cause.map(|(cause, _)| cause);
        let others = self.reached.iter().filter(|cap| cause != Some(Cause::Limit(**cap)));
        sentences.extend(others.map(|cap| format!("On the way, {}.", self.describe(*cap))));

        let programs = || self.incidents.iter().filter(|line| line.is_of_descendant());
        let path = |line: &Event| printable(&line.command.join(" ")).into_owned();
        let needed: Vec<_> = programs().filter(|line| !is_probe(line)).map(path).collect();
        let refused_requests = self.refused_requests();
        let alerts: Vec<_> = self.incidents.iter().filter_map(alert).collect();
        for (start, items) in [
            ("The policy does not let this tool start", &needed),
            ("The policy refused", &refused_requests),
            ("The monitor reported", &alerts),
        ] {
            sentences.extend((!items.is_empty()).then(|| format!("{start} {}.", items.join("; "))));
        }
        Explanation {
            cause,
            message: sentences.join(" "),
            limits: self.reached.iter().map(|cap| cap.name()).collect(),
            refused_programs: programs().map(path).collect(),
            refused_requests,
            alerts,
        }
    }

    fn describe(&self, cap: Cap) -> String {
        let Caps { memory, cpu, pids, disk, time, output } = self.caps;
        let size = |bytes: Option<u64>| Size(bytes.unwrap_or_default());
        let seconds = (time.unwrap_or_default().as_secs_f64() * 100.0).round() / 100.0;
        match cap {
            Cap::Time if self.bounds.is_calls_timeout => {
                format!("the command was killed at the call's timeout of {seconds} s")
            }
            Cap::Time => format!("the command was killed at the time limit, after {seconds} s"),
            Cap::Output => {
                format!("the command was killed at the output limit, after {}", size(output))
            }
            Cap::Memory => format!("a process was killed at the memory limit of {}", size(memory)),
            Cap::Disk => format!("the command's files reached the disk limit of {}", size(disk)),
            Cap::Pids => {
                format!("no process or thread could start past the limit of {}", pids.unwrap_or(0))
            }
            Cap::Cpu => format!("the command was slowed down to {} cores", cpu.unwrap_or_default()),
        }
    }

    fn advice(&self, cause: Cause) -> &'static str {
        match cause {
            Cause::Limit(Cap::Time) if self.bounds.is_calls_timeout => {
                " Do less in one call, or give a longer timeout."
            }
            Cause::Limit(Cap::Time) if self.bounds.is_last_time => USED_UP,
            Cause::Limit(Cap::Output) if self.bounds.is_last_output => USED_UP,
            Cause::Limit(Cap::Time) => " Do less in one call.",
            Cause::Limit(Cap::Output) => " Have it print less, or write to a file.",
            Cause::Limit(Cap::Memory | Cap::Pids) => " Do less at once, as with fewer workers.",
            Cause::Limit(Cap::Disk) => " Remove files, or write less.",
            Cause::Monitor(_) => " No further command will run in it.",
            _ => "",
        }
    }

    fn refused_requests(&self) -> Vec<String> {
        let lines = || self.incidents.iter().filter(|it| it.is_denied() && it.kind != Kind::Exec);
        // A refused lookup says less than the refused connection that follows it.
        let is_followed =
            |lookup: &Event| lines().any(|it| it.kind != Kind::Dns && it.host == lookup.host);
        let describe = |line: &Event| {
            let host = line.host.as_ref().map_or("a request".into(), ToString::to_string);
            let place = line.likely_destination().map_or(host, |it| it.to_string());
            let method = line.rule_method().map(|it| format!("{it} ")).unwrap_or_default();
            let [path, why] = [&line.path, &line.detail].map(|it| it.as_deref().unwrap_or(""));
            printable(&format!("{method}{place}{path} ({why})")).into_owned()
        };
        lines().filter(|it| it.kind != Kind::Dns || !is_followed(it)).map(describe).collect()
    }
}

fn alert(line: &Event) -> Option<String> {
    let (signal, detail) = (line.signal?, printable(line.detail.as_deref()?));
    let is_revoked = line.action == Some(Action::Revoke);
    let effect = if is_revoked { ", and cut off the sandbox's network" } else { "" };
    Some(format!("{signal} ({detail}){effect}"))
}

impl Serialize for Cause {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Limit(cap) => cap.name(),
            Self::Monitor(_) => "monitor",
            Self::Cancelled => "cancelled",
            Self::Stopped => "stopped",
            Self::Signal(_) => "signal",
            Self::Refused => "refused",
            Self::NotFound => "not_found",
            Self::Failed => "failed",
        })
    }
}
