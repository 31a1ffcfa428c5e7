//! The plain description of a sandbox, and of a program to run in it.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Caps, View};

/// The host name inside every sandbox.
pub const HOST_NAME: &str = "lazaret";

/// Everything that is fixed for the life of a sandbox.
pub struct Spec<'a> {
    /// The files inside.
    pub view: &'a View,
    /// The listeners inside.
    pub network: Network,
    /// Whether programs may make namespaces and mounts of their own.
    pub nested: bool,
    /// What it may use.
    pub caps: Caps,
}

/// What the file view is planned from. Relative paths start at the working folder.
#[derive(Default)]
pub struct Files {
    /// Where the program starts. It is writable unless `read` names it.
    pub working_folder: PathBuf,
    /// The host's folder that becomes `HOME`. With none, `HOME` ends with the sandbox.
    pub home: Option<PathBuf>,
    /// Folders of programs, as on `PATH`. Their toolchains are shown read-only.
    pub search_path: Vec<PathBuf>,
    /// More toolchain folders or single programs, shown read-only where that is safe.
    pub tools: Vec<PathBuf>,
    /// Shown writable.
    pub write: Vec<PathBuf>,
    /// Shown read-only, even if they look like credentials.
    pub read: Vec<PathBuf>,
    /// Shown empty, but for what `read` and `write` name below them.
    pub hide: Vec<PathBuf>,
    /// Shown empty, whatever else is asked.
    pub secret: Vec<PathBuf>,
    /// Cannot be changed or swapped, where they are visible.
    pub protect: Vec<PathBuf>,
    /// Names for `/etc/hosts`, with their addresses.
    pub hosts: Vec<(String, std::net::IpAddr)>,
}

/// More of what the file view is planned from.
#[derive(Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// A folder that no sandbox can see, for private copies. For [`Self::private_installs`] it must
    /// be on the mount that `HOME` is on. With none, the system's temporary folder is used.
    pub staging: Option<PathBuf>,
    /// Where to save the uncommitted files of a git worktree that the sandbox made in memory.
    pub rescued: Option<PathBuf>,
    /// As [`Files::protect`], but for a file that git tracks and so must be able to replace.
    pub protect_unless_tracked: Vec<PathBuf>,
    /// The top of the git working tree, where that is shared and lies above the working folder.
    pub top: Option<PathBuf>,
    /// Folders in which package managers keep what they have installed. They are shown.
    pub installations: Vec<PathBuf>,
    /// Whether the sandbox can write in those, and in the folders on `PATH`, with what it writes
    /// kept in its `HOME`. It does not go with [`View::allow_only`].
    pub private_installs: bool,
}

/// A read-only file that exists only inside the sandbox.
pub struct Generated {
    /// Where it appears. In a folder that comes from the host, it only replaces a file that exists.
    pub paths: Vec<PathBuf>,
    /// What it holds.
    pub content: Vec<u8>,
}

/// The listeners to bind inside, beside those for the proxy, captured connections and DNS.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Network {
    /// Loopback addresses to listen on.
    pub listen: Vec<SocketAddr>,
    /// The ports on which connections are still captured where nf_tables is missing.
    pub fallback_ports: Vec<u16>,
}

/// A program to run.
#[derive(Serialize, Deserialize)]
pub struct Program {
    /// Its name, which is looked up on the `PATH` of `environment`.
    pub name: OsString,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// Its whole environment. Of two variables with one name, the later wins.
    pub environment: Vec<(OsString, OsString)>,
    /// Its limit on open files, if that is not to be the caller's.
    pub open_files: Option<u64>,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// It exited with this status.
    Code(u8),
    /// This signal killed it.
    Signal(u8),
    /// It was killed at the time cap.
    OutOfTime,
}

impl Exit {
    /// The status as a shell reports it.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            // As `timeout` has it.
            Self::OutOfTime => 124,
        }
    }

    /// Whether it was told to end. By status, since a shell passes its child's signal on as a number.
    pub(crate) fn is_interrupted(self) -> bool {
        let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
        signals.iter().any(|&signal| Self::Signal(signal as u8).status() == self.status())
    }
}

/// The controls that depend on the host's kernel.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Controls {
    /// Connections are captured on every port, not only on [`Network::fallback_ports`].
    pub captures_every_port: bool,
    /// The sandbox has IPv6.
    pub ipv6: bool,
    /// Even a Unix socket that the host binds later, in a shared folder, is out of reach.
    pub blocks_later_sockets: bool,
}
