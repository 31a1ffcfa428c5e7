//! Caps on what a sandbox uses, and what it reports while it runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Each is enforced, or the sandbox is not made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caps {
    /// Bytes of memory, with no swap. Past it the kernel kills the largest process.
    pub memory: Option<u64>,
    /// Cores. Past it processes are slowed down.
    pub cpu: Option<f64>,
    /// Processes and threads. Past it no more can start.
    pub pids: Option<u32>,
    /// Bytes in the scratch folders together, in `HOME`, and in any one file.
    pub disk: Option<u64>,
    /// Wall time. Past it everything is killed.
    pub time: Option<Duration>,
    /// Bytes of standard output and error together. Past it everything is killed.
    pub output: Option<u64>,
}

impl Caps {
    /// Those that are set and that a cgroup enforces.
    pub(crate) fn in_cgroups(&self) -> impl Iterator<Item = Cap> {
        let (memory, cpu) = (self.memory.map(|_| Cap::Memory), self.cpu.map(|_| Cap::Cpu));
        [memory, cpu, self.pids.map(|_| Cap::Pids)].into_iter().flatten()
    }

    /// Without those that gVisor enforces itself.
    pub(crate) fn for_cgroups(self, is_gvisor: bool) -> Self {
        Self { pids: self.pids.filter(|_| !is_gvisor), ..self }
    }
}

/// One of the [`Caps`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is described at its field of `Caps`")]
pub enum Cap {
    Memory,
    Cpu,
    Pids,
    Disk,
    Time,
    Output,
}

impl Cap {
    /// The name of its field.
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Pids => "pids",
            Self::Disk => "disk",
            Self::Time => "time",
            Self::Output => "output",
        }
    }
}

/// Something that the sandbox was kept from doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Incident {
    /// It reached a cap. Each is reported once.
    Reached(Cap),
    /// It tried to execute this path, which is not among its programs.
    RefusedProgram(String),
    /// It made this system call, which ordinary programs do not probe for.
    BlockedCall(String),
}

/// A program that was asked for, and is not among the sandbox's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnlistedProgram {
    /// Its real path.
    pub path: String,
    /// The path by which it was asked for.
    pub called: String,
}

/// What a sandbox uses now.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// Bytes that the kernel cannot reclaim: the page cache is not counted.
    pub memory: u64,
    /// Since the start, on all cores.
    pub cpu_time: Duration,
    /// Processes and threads.
    pub pids: u64,
    /// Bytes in the scratch folders.
    pub disk: u64,
    /// The caps on these.
    pub caps: Caps,
}
