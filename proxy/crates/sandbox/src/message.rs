//! What the caller and the sandbox's init say to each other.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::stage::Parent;
use crate::view::Mount;
use crate::{Caps, Controls, Error, Exit, Incident, Network, Program, UnlistedProgram};

/// The folder inside that holds the Unix sockets which the caller serves.
pub(crate) const SOCKETS: &str = "/run/lazaret/sockets";

/// Sent once the keeper has said which system folders it could id-map. The contents of the generated files follow it, one frame each.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) owns_system: bool,
    pub(crate) nested: bool,
    /// Whether the program runs on gVisor.
    pub(crate) gvisor: bool,
    pub(crate) network: Network,
    /// The cgroups of a [`SharedCaps`](crate::SharedCaps), below which the sandbox's own are made.
    pub(crate) shared_caps: Vec<Parent>,
    pub(crate) caps: Caps,
    /// If set, nothing else can be executed.
    pub(crate) executables: Option<Vec<Executable>>,
    /// Whether other programs run all the same, and are only reported.
    pub(crate) observes_programs: bool,
    /// Where the program starts.
    pub(crate) working_folder: OsString,
    /// Parents come before their children.
    pub(crate) mounts: Vec<Placement>,
    /// Paths that must be neither renamed nor removed. Parents come before their children.
    pub(crate) pins: Vec<OsString>,
    pub(crate) generated_files: usize,
    /// The host's folder that holds what [`Mount::Staged`] names.
    pub(crate) staging: Option<OsString>,
}

impl Setup {
    /// Whether a tracer, and not Landlock, holds the program to its list.
    pub(crate) fn is_traced(&self) -> bool {
        self.gvisor && self.executables.is_some()
    }
}

/// A program or a folder of them: its real path, and its device and inode.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Executable {
    pub(crate) path: OsString,
    /// `None` for a folder of the sandbox's own, which the host does not have.
    pub(crate) id: Option<(u64, u64)>,
}

/// A mount and its place.
#[derive(Serialize, Deserialize)]
pub(crate) struct Placement {
    pub(crate) path: OsString,
    pub(crate) mount: Mount,
    /// The place is in a folder of the sandbox's own, so it may be made.
    pub(crate) is_private: bool,
}

impl Placement {
    /// Whether it hides or protects something in a folder that comes from the host.
    pub(crate) fn is_cover(&self) -> bool {
        use Mount::{Empty, Generated, Host, LinkOver, Staged};
        !self.is_private
            && matches!(
                self.mount,
                Empty | Generated(_) | Host { writable: false } | LinkOver(_) | Staged { .. }
            )
    }
}

/// From the caller.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with [`Report::Terminal`].
    OpenTerminal,
    /// Carries standard input, output and error.
    Start(Program),
    Signal {
        number: i32,
        whole_job: bool,
    },
    /// Stops every process, or continues them.
    Pause(bool),
}

/// From init.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// Carries one socket.
    Socket(Role),
    /// Carries the file system of the scratch folders.
    Ready(Controls),
    /// Carries both ends of a pseudo-terminal, master first.
    Terminal,
    Incident(Incident),
    Unlisted(UnlistedProgram),
    /// A connection to this port of `127.0.0.1` found no listener. Sent once for each port.
    RefusedPort(u16),
    Stopped,
    /// The names of the processes that end with the sandbox, and not by themselves.
    LeftRunning(Vec<String>),
    Ended(Exit),
    Failed(Error),
}

/// What a socket from inside is for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Role {
    Proxy,
    Captured,
    Dns,
    Requested,
    Queries,
}

/// From any thread of the caller's, on a channel of its own.
#[derive(Serialize, Deserialize)]
pub(crate) enum Query {
    /// Answered with an error text, or with none and an unconnected TCP socket.
    Socket { ipv6: bool },
    /// Answered likewise, with a Unix socket that listens under this name in [`SOCKETS`].
    Listener(String),
    /// Answered with a [`Usage`](crate::Usage).
    Usage,
}
