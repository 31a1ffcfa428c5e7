//! Runs the program on gVisor's kernel, inside the sandbox's namespaces.
//!
//! ```text
//! init ─ runsc ─ gVisor's kernel ┊ guest (its process 1) ─ program
//!   └────────── a socket ────────────┘
//! ```
//!
//! gVisor sees only the sandbox's files and uses its network, so code that breaks out of gVisor is
//! still in the sandbox. This side therefore trusts nothing that the guest says.

mod bundle;
pub(crate) mod guest;
mod outputs;
mod terminal;
mod tracer;

use std::convert::Infallible;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use rustix::fs::{FileType, Mode, OFlags, fstat};
use rustix::process::{Pid, setsid};
use rustix::thread::{UnshareFlags, set_no_new_privs};
use serde::{Deserialize, Serialize};

use self::terminal::{OuterTerminal, Settings};
use super::program::Launch;
use super::{block_only, enter_user_namespace, fork, seccomp};
use crate::channel::Channel;
use crate::error::{Result, Step};
use crate::message::Report;
use crate::{Cap, Error, Incident, Program, Usage};

const START: &str = "start gVisor";
/// How often each side looks for what has no event.
pub(super) const GLANCE: Duration = Duration::from_millis(100);

/// Follows the sandbox's `Setup`.
#[derive(Serialize, Deserialize)]
enum ToGuest {
    /// Carries the three streams.
    Start {
        program: Program,
        terminal: Option<Settings>,
        umask: u32,
        outputs_are_one: bool,
    },
    Signal {
        number: i32,
        whole_job: bool,
    },
    Resize {
        rows: u16,
        columns: u16,
    },
}

#[derive(Serialize, Deserialize)]
enum FromGuest {
    Report(Report),
    Usage {
        pids: u64,
        memory: u64,
    },
    /// The program has changed how its terminal echoes or edits lines.
    TookTerminal,
}

/// A running gVisor, as init sees it.
pub(super) struct Gvisor {
    pid: Pid,
    channel: Option<Channel>,
    terminal: Option<OuterTerminal>,
    /// The guest's own count of its threads and its memory.
    usage: (u64, u64),
}

impl Gvisor {
    pub(super) fn start(
        program: Program,
        mut streams: Vec<OwnedFd>,
        launch: &Launch,
    ) -> Result<Self> {
        bundle::write().step(START)?;
        let (channel, far_end) = Channel::pair().step(START)?;
        let Some(pid) = fork().step(START)? else {
            let Err(error) = become_runsc(far_end, launch);
            bundle::log(&error.to_string());
            std::process::exit(1);
        };
        drop(far_end);
        let terminal = launch.terminal.as_ref().map(|slave| OuterTerminal::take(slave, &streams));
        let (terminal, settings) = terminal.transpose().step("set up the terminal")?.unzip();
        streams.iter_mut().take(1).for_each(reopen_pipe);
        let file = |index: usize| fstat(streams.get(index)?).ok().map(|it| (it.st_dev, it.st_ino));
        let umask = rustix::process::umask(Mode::empty());
        rustix::process::umask(umask);
        let start = ToGuest::Start {
            program,
            terminal: settings,
            umask: umask.bits(),
            outputs_are_one: file(1) == file(2),
        };
        let streams: Vec<_> = streams.iter().map(AsFd::as_fd).collect();
        // If gVisor does not start, its end says why.
        let _ = channel.send(launch.setup, &[]);
        let _ = channel.send(&start, &streams);
        channel.limit_sending(GLANCE).step(START)?;
        Ok(Self { pid, channel: Some(channel), terminal, usage: (0, 0) })
    }

    pub(super) fn is(&self, pid: Pid) -> bool {
        self.pid == pid
    }

    /// Readable when the guest has something to say.
    pub(super) fn messages(&self) -> Option<BorrowedFd<'_>> {
        self.channel.as_ref().map(AsFd::as_fd)
    }

    pub(super) fn signal(&self, number: i32, whole_job: bool) {
        self.send(&ToGuest::Signal { number, whole_job });
    }

    /// Passes on a new size of the terminal.
    pub(super) fn glance(&mut self) {
        if let Some((rows, columns)) = self.terminal.as_mut().and_then(OuterTerminal::new_size) {
            self.send(&ToGuest::Resize { rows, columns });
        }
    }

    /// Takes one message, and gives it if it is for the caller. It never waits for the guest.
    pub(super) fn receive(&mut self) -> Option<Report> {
        let Ok(message) = self.channel.as_ref()?.receive_if_whole() else {
            self.channel = None;
            return None;
        };
        match message? {
            FromGuest::Usage { pids, memory } => self.usage = (pids, memory),
            FromGuest::TookTerminal => self.terminal.iter().for_each(OuterTerminal::make_raw),
            FromGuest::Report(
                report @ (Report::Incident(Incident::Reached(Cap::Pids))
                | Report::Unlisted(_)
                | Report::Stopped
                | Report::LeftRunning(_)
                | Report::Ended(_)
                | Report::Failed(_)),
            ) => return Some(report),
            FromGuest::Report(_) => {}
        }
        None
    }

    /// From outside, its processes are gVisor's own, and its memory is one shared file.
    pub(super) fn correct(&self, usage: Usage) -> Usage {
        let (pids, memory) = self.usage;
        Usage { pids, memory: usage.caps.memory.map_or(memory, |_| usage.memory), ..usage }
    }

    /// The error for a gVisor that has ended before its program.
    pub(super) fn failure() -> Error {
        Error::Failed { step: "run gVisor".into(), cause: bundle::last_words() }
    }

    fn send(&self, message: &ToGuest) {
        let _ = self.channel.as_ref().map(|channel| channel.send(message, &[]));
    }
}

/// runsc makes namespaces of its own, so it is confined as an inner sandbox is.
fn become_runsc(control: OwnedFd, launch: &Launch) -> Result<Infallible> {
    launch.cgroups.join().step("join the sandbox's cgroup")?;
    setsid().step("start a session")?;
    block_only(&[]);
    enter_user_namespace((0, 0), UnshareFlags::NEWCGROUP).step("drop privileges")?;
    set_no_new_privs(true).step("drop privileges")?;
    seccomp::install_around_gvisor(launch.setup)?;
    Err(bundle::command().step(START)?.stdin(control).exec()).step(START)
}

/// gVisor makes a descriptor non-blocking, which would also affect whoever else reads that pipe.
fn reopen_pipe(stream: &mut OwnedFd) {
    let is_pipe = fstat(&*stream).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_fifo());
    let (path, flags) =
        (format!("/proc/self/fd/{}", stream.as_raw_fd()), OFlags::NONBLOCK | OFlags::CLOEXEC);
    if is_pipe && let Ok(own) = rustix::fs::open(path, flags, Mode::empty()) {
        *stream = own;
    }
}
