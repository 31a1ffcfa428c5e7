//! The two ways to start a sandbox's first process.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::Error;
use crate::channel::Channel;
use crate::error::{Result, Step};

/// Never looked up on `PATH`, where a sandbox may be able to write.
const SYSTEMD_RUN: [&str; 2] = ["/usr/bin/systemd-run", "/run/current-system/sw/bin/systemd-run"];
const SESSION_VARIABLES: [&str; 2] = ["XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];

/// A sandbox's first process, before it is told what to build. It loads while the caller plans the
/// view. Dropping it ends it.
pub struct EarlyStart(Option<(Child, Channel)>);

impl EarlyStart {
    /// Starts the process.
    pub fn new() -> Result<Self> {
        spawn(plain(crate::stage::MARKER)).map(|started| Self(Some(started)))
    }

    pub(crate) fn take(mut self) -> Option<(Child, Channel)> {
        self.0.take()
    }
}

impl Drop for EarlyStart {
    fn drop(&mut self) {
        if let Some((keeper, channel)) = &mut self.0 {
            channel.close();
            let _ = keeper.wait();
        }
    }
}

/// Calls `create` with a plain child. If this process's own cgroup will not do, it tries again with
/// one in a scope of systemd's, and says so.
pub(crate) fn with_cgroup<T>(
    marker: &str,
    mut create: impl FnMut(Command, bool) -> Result<T>,
) -> Result<T> {
    let created = create(plain(marker), false);
    match (&created, in_systemd_scope(marker)) {
        (Err(Error::NoCgroup { .. }), Some(keeper)) => match create(keeper, true) {
            // With no user session it exits unheard, and the first error has the fix.
            Err(Error::Vanished) => created,
            in_scope => in_scope,
        },
        _ => created,
    }
}

/// The command is dropped with its end of the socket, whose closing is how a dead child is noticed.
pub(crate) fn spawn(mut keeper: Command) -> Result<(Child, Channel)> {
    let (channel, far_end) = Channel::pair().step("make the sandbox's control socket")?;
    let child = keeper.stdin(far_end).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    Ok((child.step("start the sandbox")?, channel))
}

/// As a child, in this process's cgroup.
fn plain(marker: &str) -> Command {
    let mut keeper = Command::new("/proc/self/exe");
    keeper.arg(marker).env_clear();
    keeper
}

/// As a child, in a delegated cgroup that systemd makes, and removes once it is empty.
pub(crate) fn in_systemd_scope(marker: &str) -> Option<Command> {
    let is_booted = Path::new("/run/systemd/system").is_dir();
    let mut keeper =
        Command::new(SYSTEMD_RUN.iter().find(|path| is_booted && Path::new(path).exists())?);
    let session =
        SESSION_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    keeper.env_clear().envs(session);
    keeper.args((!rustix::process::geteuid().is_root()).then_some("--user"));
    keeper.args([
        "--scope",
        "--quiet",
        "--collect",
        "--no-ask-password",
        "--property=Delegate=yes",
    ]);
    keeper.arg("--description=Lazaret sandbox").arg(std::env::current_exe().ok()?).arg(marker);
    Some(keeper)
}
