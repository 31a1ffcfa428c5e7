//! What is measured, and the figures that each measure gives.

use std::ffi::OsStr;
use std::time::{Duration, Instant};

use lazaret_integration_tests::load::block_on;

use crate::contender::Contender;
use crate::proxy::{Proxy, Stage};
use crate::workload;

const STARTS: u32 = 30;
/// Squid takes this long to fill its pool of connections.
const SQUID_WARM_UP: Duration = Duration::from_secs(6);
const MIB: f64 = 1024.0 * 1024.0;

/// Memory comes first, while the heap has nothing freed in it to use again.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Measure {
    /// Resident memory after one request
    Rest,
    /// Memory for an idle connection
    Idle,
    /// CPU for a keep-alive request
    Request,
    /// The same after a pause, in which a proxy may free its buffers
    Paused,
    /// CPU for an HTTP/2 request
    Http2,
    /// CPU for a new connection
    Connection,
    /// CPU for a GB downloaded
    Download,
    /// CPU for a GB of gzip, which only Lazaret decodes
    Gzip,
    /// CPU for a 200 kB prompt and its streamed answer
    Chat,
    /// Added latency on one connection
    Latency,
    /// Time to the first token of a 200 kB prompt, and memory for one of 32 MB
    Prompt,
    /// Keep-alive requests on two cores
    TwoCores,
    /// `lazaret run -- true`, and bubblewrap
    Start,
    /// A second `lazaret agent` in a repository of 50,000 files, and `git status`
    AgentStart,
}

/// A row of the report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Figure {
    Request,
    Paused,
    Http2,
    Connection,
    Download,
    Gzip,
    Chat,
    MedianLatency,
    TailLatency,
    FirstToken,
    PromptMemory,
    Idle,
    Rest,
    OwnAtRest,
    RateOnOneCore,
    RateOnTwoCores,
    RequestOnTwoCores,
    Start,
    BubblewrapStart,
    AgentStart,
    AgentRun,
    GitStatus,
}

impl Measure {
    pub(crate) fn cores(self) -> usize {
        if matches!(self, Self::TwoCores | Self::Start | Self::AgentStart) { 2 } else { 1 }
    }

    pub(crate) fn suits(self, contender: Contender) -> bool {
        match contender {
            Contender::Lazaret => true,
            Contender::Guarded => matches!(self, Self::Request | Self::Chat | Self::Prompt),
            _ if matches!(self, Self::Gzip | Self::Prompt | Self::AgentStart) => false,
            Contender::Nginx | Contender::NginxMainline | Contender::Haproxy => self != Self::Start,
            // It closes each HTTP/1.1 connection after one request.
            Contender::Nono => self == Self::Connection,
            Contender::Squid => {
                self.cores() == 1 && !matches!(self, Self::Paused | Self::Http2 | Self::Chat)
            }
            Contender::Mitmproxy => self.cores() == 1 && !matches!(self, Self::Paused | Self::Chat),
            Contender::LargePolicy => matches!(self, Self::Rest | Self::Request),
        }
    }

    /// Takes one sample, in the units of [`Figure::label`].
    pub(crate) fn take(self, stage: &Stage, proxy: &Proxy, sample: Duration) -> Vec<(Figure, f64)> {
        let (caller, usage) = (&proxy.caller, proxy.usage);
        match self {
            Self::Rest => vec![
                (Figure::Rest, usage.memory() as f64 / MIB),
                (Figure::OwnAtRest, usage.own_memory() as f64 / MIB),
            ],
            Self::Idle => {
                vec![(Figure::Idle, block_on(workload::idle(caller, usage, sample)) / 1024.0)]
            }
            Self::Request | Self::TwoCores => {
                if proxy.contender == Contender::Squid {
                    block_on(workload::requests(caller, usage, SQUID_WARM_UP));
                }
                let cost = block_on(workload::requests(caller, usage, sample));
                let (cpu, rate) = match self {
                    Self::Request => (Figure::Request, Figure::RateOnOneCore),
                    _ => (Figure::RequestOnTwoCores, Figure::RateOnTwoCores),
                };
                vec![(cpu, cost.cpu_seconds * 1e6), (rate, cost.per_second / 1e3)]
            }
            Self::Paused => {
                let cost = block_on(workload::paused_requests(caller, usage, sample));
                vec![(Figure::Paused, cost.cpu_seconds * 1e6)]
            }
            Self::Http2 => {
                let cost = block_on(workload::streams(caller, usage, sample));
                vec![(Figure::Http2, cost.cpu_seconds * 1e6)]
            }
            Self::Connection => {
                let cost = block_on(workload::connections(caller, usage, sample));
                vec![(Figure::Connection, cost.cpu_seconds * 1e6)]
            }
            Self::Download => {
                vec![(Figure::Download, block_on(workload::download(caller, usage, sample)))]
            }
            Self::Gzip => vec![(Figure::Gzip, block_on(workload::gzip(caller, usage, sample)))],
            Self::Chat => {
                let cost = block_on(workload::chats(caller, usage, sample));
                vec![(Figure::Chat, cost.cpu_seconds * 1e3)]
            }
            Self::Latency => {
                let direct = block_on(workload::latency(&stage.direct(), sample / 5));
                let proxied = block_on(workload::latency(caller, sample));
                let added = |which: usize| (proxied[which] - direct[which]) * 1e6;
                vec![(Figure::MedianLatency, added(0)), (Figure::TailLatency, added(1))]
            }
            Self::Prompt => vec![
                (Figure::FirstToken, block_on(workload::first_token(caller, sample)) * 1e6),
                (Figure::PromptMemory, block_on(workload::prompt_memory(caller, usage))),
            ],
            Self::Start => {
                let (lazaret, bwrap) = (stage.world.binary(), OsStr::new("bwrap"));
                let time = |program, arguments| start_time(stage, proxy, program, arguments) * 1e3;
                vec![
                    (Figure::Start, time(lazaret.as_os_str(), "run -- true")),
                    (Figure::BubblewrapStart, time(bwrap, "--unshare-all --ro-bind / / true")),
                ]
            }
            Self::AgentStart => crate::repository::times(stage, proxy),
        }
    }
}

/// The seconds that a command takes, in an empty folder.
fn start_time(stage: &Stage, proxy: &Proxy, program: &OsStr, arguments: &str) -> f64 {
    let folder = stage.world.work().join("empty");
    std::fs::create_dir_all(&folder).expect("a working folder");
    let script = format!(r#"for _ in $(seq {STARTS}); do "$0" {arguments} || exit; done"#);
    let shell = stage.on(&proxy.cores).args(["sh", "-c", &script]).arg(program);
    let (mut shell, start) = (shell.current_dir(folder).into_std(), Instant::now());
    let ended = shell.output().expect("a shell");
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    start.elapsed().as_secs_f64() / f64::from(STARTS)
}

impl Figure {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Request => "CPU for a keep-alive request, µs",
            Self::Paused => "CPU for a request after a pause, µs",
            Self::Http2 => "CPU for an HTTP/2 request, µs",
            Self::Connection => "CPU for a new connection, µs",
            Self::Download => "CPU for a GB downloaded, s",
            Self::Gzip => "CPU for a GB of gzip, s",
            Self::Chat => "CPU for a long prompt and its streamed answer, ms",
            Self::MedianLatency => "Added median latency, µs",
            Self::TailLatency => "Added p99 latency, µs",
            Self::FirstToken => "Time to the first token of a 200 kB prompt, µs",
            Self::PromptMemory => "Peak memory for a 32 MB prompt, as a multiple of its size",
            Self::Idle => "Memory for an idle connection, KiB",
            Self::Rest => "Resident memory at rest, MiB",
            Self::OwnAtRest => "Of that, not shared with other processes, MiB",
            Self::RateOnOneCore => "Thousands of requests a second, one core",
            Self::RateOnTwoCores => "Thousands of requests a second, two cores",
            Self::RequestOnTwoCores => "CPU for a request on two cores, µs",
            Self::Start => "`lazaret run -- true`, ms",
            Self::BubblewrapStart => "`bwrap --unshare-all … true`, ms",
            Self::AgentStart => "`lazaret agent` with 50,000 files, until its command starts, ms",
            Self::AgentRun => "The same until it has ended, with its closing snapshot, ms",
            Self::GitStatus => "`git status` there, ms",
        }
    }
}
