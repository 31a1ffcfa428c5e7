//! The two ways to start a sandbox's first process.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use crate::Error;
use crate::channel::Channel;
use crate::error::{Result, Step};

/// Never looked up on `PATH`, where a sandbox may be able to write.
const SYSTEMD_RUN: [&str; 2] = ["/usr/bin/systemd-run", "/run/current-system/sw/bin/systemd-run"];
const SESSION_VARIABLES: [&str; 2] = ["XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];

/// A child that lives until its control socket closes. Dropping it closes that, and waits for it.
pub(crate) struct Keeper {
    process: Child,
    pub(crate) channel: Arc<Channel>,
}

impl Keeper {
    /// Starts it in this process's cgroup.
    pub(crate) fn plain(marker: &str) -> Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.arg(marker).env_clear();
        Self::spawn(command)
    }

    /// Starts it in a delegated cgroup that systemd makes, and removes once it is empty.
    pub(crate) fn in_systemd_scope(marker: &str) -> Option<Result<Self>> {
        systemd_run(marker).map(Self::spawn)
    }

    /// The command is dropped with its end of the socket, whose closing is how a dead child is noticed.
    fn spawn(mut command: Command) -> Result<Self> {
        let (channel, far_end) = Channel::pair().step("make the sandbox's control socket")?;
        let process = command.stdin(far_end).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(Self { process: process.step("start the sandbox")?, channel: channel.into() })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.channel.close();
        let _ = self.process.wait();
    }
}

/// Calls `create` with a plain child. If this process's own cgroup will not do, it tries again with
/// one in a scope of systemd's, and says so.
pub(crate) fn with_cgroup<T>(
    marker: &str,
    plain: Keeper,
    create: impl Fn(Keeper, bool) -> Result<T>,
) -> Result<T> {
    let created = create(plain, false);
    if let Err(Error::NoCgroup { .. }) = created
        && let Some(keeper) = Keeper::in_systemd_scope(marker)
    {
        return match create(keeper?, true) {
            // With no user session it exits unheard, and the first error has the fix.
            Err(Error::Vanished) => created,
            in_scope => in_scope,
        };
    }
    created
}

fn systemd_run(marker: &str) -> Option<Command> {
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
