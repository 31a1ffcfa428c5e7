//! Puts the engine behind a sandbox's listeners.

use std::sync::Arc;

use lazaret_engine::{Admission, Caller, Engine, database_variables, proxy_variables};
use lazaret_rules::Task;
use lazaret_sandbox::{Handle, Listeners};
use tokio::task::AbortHandle;

use super::{Ports, ports, ssh, trust};

/// The tasks that serve one sandbox. Dropping it closes the listeners, which frees the network.
pub(super) struct Links(Vec<AbortHandle>, Option<Ports>);

/// Also returns the variables that lead clients to the proxy.
pub(super) fn join(
    engine: &Arc<Engine>,
    task: &Task,
    caller: &Arc<Caller>,
    (listeners, sandbox): (Listeners, &Handle),
) -> anyhow::Result<(Links, Vec<(String, String)>)> {
    let admission = || Admission::Only(caller.clone());
    let proxy_url = format!("http://{}", listeners.proxy.local_addr()?);
    let mut links = Links(Vec::new(), None);
    links.0.push(engine.listen_as_proxy(listeners.proxy, admission())?);
    for listener in listeners.captured {
        links.0.push(engine.listen_transparently(listener, admission())?);
    }
    for socket in listeners.dns {
        links.0.push(engine.listen_for_dns(socket, admission())?);
    }
    for (listener, (name, _)) in listeners.requested.into_iter().zip(ports::service_listeners(task))
    {
        links.0.push(engine.listen_for_service(listener, caller.clone(), &name)?);
    }
    let mut variables = proxy_variables(caller.id(), &proxy_url, trust::BUNDLE);
    // Node's connections are captured without it, and with it Node 22 warns at every start.
    variables.retain(|(name, _)| name != "NODE_USE_ENV_PROXY");
    variables.extend(database_variables(task, trust::BUNDLE));
    if task.has_ssh_keys() {
        let (serving, variable) = ssh::serve_agent(engine, caller, sandbox)?;
        links.0.push(serving);
        variables.push(variable);
    }
    Ok((links, variables))
}

impl Links {
    /// Closes these too, when it is dropped.
    pub(super) fn closing(mut self, ports: Ports) -> Self {
        self.1 = Some(ports);
        self
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        self.0.iter().for_each(AbortHandle::abort);
        self.1.iter().for_each(Ports::close);
    }
}
