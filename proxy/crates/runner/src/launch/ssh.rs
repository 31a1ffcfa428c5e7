//! What `ssh` finds inside: the keys of the task's hosts, and an agent.

use std::sync::Arc;

use anyhow::Context;
use lazaret_engine::{Caller, Engine};
use lazaret_rules::Task;
use lazaret_sandbox::{Generated, Handle, View};
use tokio::task::AbortHandle;

const KNOWN_HOSTS: &str = "/run/lazaret/known_hosts";
const SYSTEM_CONFIG: &str = "/etc/ssh/ssh_config";

/// The system's own settings are left out: the files that they include have no owner inside, which
/// `ssh` does not accept.
pub(super) fn add_known_hosts(view: &mut View, engine: &Engine, task: &Task) {
    let lines = engine.known_hosts_for(task);
    if !lines.is_empty() {
        let config = format!("GlobalKnownHostsFile {KNOWN_HOSTS} /etc/ssh/ssh_known_hosts\n");
        view.add(Generated { paths: vec![KNOWN_HOSTS.into()], content: lines.into() });
        view.add(Generated { paths: vec![SYSTEM_CONFIG.into()], content: config.into() });
    }
}

/// Also returns the variable that names it.
pub(super) fn serve_agent(
    engine: &Arc<Engine>,
    caller: &Arc<Caller>,
    sandbox: &Handle,
) -> anyhow::Result<(AbortHandle, (String, String))> {
    let (listener, path) =
        sandbox.unix_listener("ssh-agent").context("cannot make the SSH agent's socket")?;
    Ok((engine.listen_as_ssh_agent(listener, caller.clone())?, ("SSH_AUTH_SOCK".into(), path)))
}
