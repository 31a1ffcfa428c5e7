//! A task's or a tool's `monitor`.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};

use super::limits;
use crate::error::Result;
use crate::yaml::{Key, Node, Section, Shape};
use crate::{parse_duration, parse_size};

pub(super) const SHAPE: Shape = Shape::Section(&MONITOR);

const ACTION: Key = Key::optional(
    "action",
    Shape::OneOf(&["alert", "revoke", "kill", "ignore"]),
    "What happens at the threshold. Default: alert.",
);
const WITHIN: Key = Key::optional("within", Shape::Text, "The window of time, such as 10s.");
const PERCENT: Key = Key::optional("percent", Shape::Integer, "The share of the cap.");
const COUNT: Key = Key::optional("count", Shape::Integer, "How many in the window.");
const SIZE: Key = Key::optional("size", limits::SIZE, "How much in the window.");

const LEVEL: Section = Section { keys: &[PERCENT, ACTION] };
const SUSTAINED: Section = Section { keys: &[PERCENT, WITHIN, ACTION] };
const EVENTS: Section = Section { keys: &[COUNT, WITHIN, ACTION] };
const BYTES: Section = Section { keys: &[SIZE, WITHIN, ACTION] };

const MAX_COUNT: u64 = 1_000_000;
const MAX_WINDOW: Duration = Duration::from_secs(86_400);

/// Keeps each signal's name, keys, default amount and default seconds on one line.
macro_rules! signals {
    ($(#[doc = $about:literal] $variant:ident = $name:literal, $keys:ident, $amount:expr, $seconds:literal;)*) => {
        /// Something that the monitor watches for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Signal {
            $(#[doc = $about] $variant,)*
        }

        impl Signal {
            /// Every signal, in the order of their discriminants.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in the policy and in the audit trail.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn keys(self) -> &'static Section {
                match self {
                    $(Self::$variant => &$keys,)*
                }
            }
        }

        const DEFAULTS: [Threshold; Signal::ALL.len()] = [$(Threshold {
            amount: $amount,
            within: Duration::from_secs($seconds),
            action: Action::Alert,
        }),*];

        const MONITOR: Section = Section {
            keys: &[$(Key::optional($name, Shape::Section(&$keys), $about.trim_ascii())),*],
        };
    };
}

signals! {
    /// Memory is near its cap.
    MemoryHigh = "memory_high", LEVEL, 90, 0;
    /// The scratch disk is near its cap.
    DiskHigh = "disk_high", LEVEL, 90, 0;
    /// The number of processes is near its cap.
    PidsHigh = "pids_high", LEVEL, 90, 0;
    /// The CPU stays near its cap.
    CpuHigh = "cpu_high", SUSTAINED, 95, 300;
    /// Memory grows fast.
    MemorySpike = "memory_spike", BYTES, 4 << 30, 5;
    /// The scratch disk fills fast.
    DiskSpike = "disk_spike", BYTES, 4 << 30, 5;
    /// Processes multiply fast.
    PidsSpike = "pids_spike", EVENTS, 500, 5;
    /// A system call is blocked.
    BlockedSyscall = "blocked_syscall", EVENTS, 1, 60;
    /// A tool with no network tries to connect.
    OfflineConnect = "offline_connect", EVENTS, 1, 60;
    /// Many requests are refused.
    DeniedBurst = "denied_burst", EVENTS, 20, 10;
    /// A request names cloud metadata.
    MetadataAttempt = "metadata_attempt", EVENTS, 1, 60;
    /// A placeholder is sent where its secret may not go.
    SecretMisuse = "secret_misuse", EVENTS, 1, 60;
    /// Names look like smuggled data.
    DnsSmuggling = "dns_smuggling", EVENTS, 3, 60;
    /// Much is uploaded.
    UploadVolume = "upload_volume", BYTES, 256 << 20, 60;
    /// Keys keep being refused, or commands keep failing.
    RepeatedFailures = "repeated_failures", EVENTS, 10, 60;
    /// A program outside the tool's scope is started.
    OutOfScope = "out_of_scope", EVENTS, 1, 60;
}

/// What happens when a signal reaches its threshold, from the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Nothing.
    Ignore,
    /// An alert is recorded.
    Alert,
    /// The sandbox also loses its network and its secrets.
    Revoke,
    /// The sandbox is also killed.
    Kill,
}

/// When a signal fires, and what follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold {
    /// A count, a number of bytes or a percentage, as the signal takes.
    pub amount: u64,
    /// The window. It is zero for a signal that has none.
    pub within: Duration,
    /// What follows.
    pub action: Action,
}

/// A threshold for every signal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MonitorSpec {
    thresholds: [Threshold; Signal::ALL.len()],
    counts_failed_commands: bool,
}

impl MonitorSpec {
    /// The task's threshold, or the default one.
    pub fn get(&self, signal: Signal) -> Threshold {
        self.thresholds[signal as usize]
    }

    /// Whether the policy names `repeated_failures`. Tests fail all day, so by default they do not count.
    pub fn counts_failed_commands(&self) -> bool {
        self.counts_failed_commands
    }
}

impl Default for MonitorSpec {
    fn default() -> Self {
        Self { thresholds: DEFAULTS, counts_failed_commands: false }
    }
}

impl Action {
    const ALL: [Self; 4] = [Self::Alert, Self::Revoke, Self::Kill, Self::Ignore];

    /// The name in the policy and in the audit trail.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ignore => "ignore",
            Self::Alert => "alert",
            Self::Revoke => "revoke",
            Self::Kill => "kill",
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Signal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

pub(crate) fn read(node: &Node) -> Result<MonitorSpec> {
    read_over(node, MonitorSpec::default())
}

/// A tool's. What it leaves out is as in its task's.
pub(super) fn read_tools(node: &Node, task: &MonitorSpec) -> Result<MonitorSpec> {
    match node.get(Signal::UploadVolume.as_str()) {
        Some(volume) => Err(volume
            .error("`upload_volume` is counted for the whole sandbox")
            .help("set it in the task, or give the tool `limits.upload`")),
        None => read_over(node, task.clone()),
    }
}

fn read_over(node: &Node, mut spec: MonitorSpec) -> Result<MonitorSpec> {
    let fields = node.fields(&MONITOR)?;
    spec.counts_failed_commands |= fields.get(Signal::RepeatedFailures.as_str()).is_some();
    for (signal, threshold) in Signal::ALL.iter().zip(&mut spec.thresholds) {
        if let Some(node) = fields.get(signal.as_str()) {
            node.fields(signal.keys())?;
            node.entries()?.iter().try_for_each(|(key, value)| set(threshold, key, value))?;
        }
    }
    Ok(spec)
}

fn set(threshold: &mut Threshold, key: &Node, value: &Node) -> Result<()> {
    match key.text()? {
        "percent" => threshold.amount = value.number(1..=100)?,
        "count" => threshold.amount = value.number(1..=MAX_COUNT)?,
        "size" => threshold.amount = value.parse(parse_size)?.max(1),
        "within" => threshold.within = value.parse(parse_window)?,
        _ => threshold.action = value.choice(&Action::ALL.map(|own| (own.as_str(), own)))?,
    }
    Ok(())
}

fn parse_window(text: &str) -> Result<Duration, String> {
    let window = parse_duration(text)?;
    if window > MAX_WINDOW { Err("`within` is at most 24h".into()) } else { Ok(window) }
}
