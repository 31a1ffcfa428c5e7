//! What `ssh` finds inside: the keys of the task's hosts, and an agent.

use std::sync::Arc;

use anyhow::Context;
use lazaret_engine::{Caller, Engine};
use lazaret_rules::{Host, Login, Task};
use lazaret_sandbox::{Generated, Handle, View};
use tokio::task::AbortHandle;

const KNOWN_HOSTS: &str = "/run/lazaret/known_hosts";
const SYSTEM_CONFIG: &str = "/etc/ssh/ssh_config";

/// The system's own settings are left out: the files that they include have no owner inside, which
/// `ssh` does not accept.
///
/// Returns a warning for each host of a key that it could not be used at.
pub(super) fn configure(view: &mut View, engine: &Engine, task: &Task) -> Vec<String> {
    let lines = engine.known_hosts_for(task);
    if !lines.is_empty() {
        let mut config = format!("GlobalKnownHostsFile {KNOWN_HOSTS} /etc/ssh/ssh_known_hosts\n");
        // The user's name inside is not the one outside, which `ssh HOST` would have used.
        let is_plain =
            |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.@".contains(&it));
        let is_only_one = |own: &Login| {
            let mut at_host = logins(task).filter(|it| it.destination.host == own.destination.host);
            is_plain(&own.user) && at_host.all(|it| it.user == own.user)
        };
        for Login { destination, user, .. } in logins(task).filter(is_only_one) {
            config += &format!("Host {}\n  User {user}\n", destination.host);
        }
        view.add(Generated { paths: vec![KNOWN_HOSTS.into()], content: lines.into() });
        view.add(Generated { paths: vec![SYSTEM_CONFIG.into()], content: config.into() });
    }
    let unknown = logins(task).map(|login| login.destination);
    let unknown = unknown.filter(|to| !engine.knows_ssh_host(&to.host, to.port));
    unknown
        .map(|to| format!("upstream.known_hosts has no key for {to}, so no login there is signed"))
        .collect()
}

pub(super) fn logs_in_to(task: &Task, host: &Host) -> bool {
    logins(task).any(|login| login.destination.host == *host)
}

/// Those that a key's `to` spells out, and that the task allows.
fn logins(task: &Task) -> impl Iterator<Item = Login> {
    let keys = task.secrets().iter().filter(|secret| secret.is_ssh_key());
    let named = keys.flat_map(|secret| secret.to()).filter_map(|rule| rule.only_login());
    named.filter(|login| task.open_login(login).is_ok())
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
