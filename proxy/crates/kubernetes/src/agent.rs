//! What changes in the pod's own containers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use lazaret_engine::{SandboxId, database_variables, proxy_variables};
use serde_json::{Value, json};

use crate::keys::Keys;
use crate::policy::PodPolicy;
use crate::tree::{self, items, text};
use crate::{MAX_INBOUND_PORTS, pod, sidecar};

/// Where a container names something that the kubelet connects to.
const CALLS_FROM_KUBELET: [&str; 5] = [
    "/startupProbe",
    "/readinessProbe",
    "/livenessProbe",
    "/lifecycle/postStart",
    "/lifecycle/preStop",
];

/// Gives `--agent-uid` to a container that has no user, of its own or from the pod.
pub(crate) fn choose_user(
    container: &mut Value,
    inherited: &Value,
    fallback: Option<u32>,
) -> anyhow::Result<()> {
    let context = tree::map(container, "securityContext")?;
    if let (Value::Null, Value::Null, Some(uid)) = (&context["runAsUser"], inherited, fallback) {
        context["runAsUser"] = json!(uid);
    }
    Ok(())
}

/// The task's variables, those that lead to the proxy and its CA, and the placeholders.
pub(crate) fn variables(policy: &PodPolicy, keys: &Keys<'_>) -> BTreeMap<String, String> {
    let (unused_id, url) = (SandboxId::generate(), format!("http://{}", sidecar::PROXY));
    let mut to_proxy = proxy_variables(&unused_id, &url, sidecar::BUNDLE);
    to_proxy.retain(|(_, value)| value != unused_id.as_str());
    to_proxy.extend(database_variables(&policy.task, sidecar::BUNDLE));
    let secrets = policy.task.secrets().iter().filter(|secret| keys.will_have(secret));
    let placeholders = secrets.flat_map(|secret| policy.placeholders(secret));
    policy.task.env().iter().cloned().chain(to_proxy).chain(placeholders).collect()
}

/// Names each variable of the pod's own that gets another value. A key is meant to.
pub(crate) fn replaced_variables(
    spec: &Value,
    variables: &BTreeMap<String, String>,
    policy: &PodPolicy,
) -> BTreeSet<String> {
    let keys = policy.key_variables();
    let replaced = |entry: &Value| {
        let (name, value) = variables.get_key_value(text(&entry["name"]))?;
        (!keys.contains(name) && *entry != tree::variable(name, value))
            .then(|| format!("its own {name} is replaced with `{value}`"))
    };
    pod::containers(spec)
        .flat_map(|container| items(&container["env"]))
        .filter_map(replaced)
        .collect()
}

/// Gives a container the variables and the CA, and takes away every way to another user id.
pub(crate) fn confine(
    container: &mut Value,
    variables: &BTreeMap<String, String>,
) -> anyhow::Result<()> {
    let env = tree::list(container, "env")?;
    env.retain(|entry| !variables.contains_key(text(&entry["name"])));
    // First, so that `$(NAME)` in the container's own variables still finds them.
    env.splice(0..0, variables.iter().map(|(name, value)| tree::variable(name, value)));
    tree::list(container, "volumeMounts")?.push(sidecar::trust_mount(true));

    let context = tree::map(container, "securityContext")?;
    context["runAsNonRoot"] = json!(true);
    context["allowPrivilegeEscalation"] = json!(false);
    tree::map(context, "capabilities")?["drop"] = json!(["ALL"]);
    Ok(())
}

/// The TCP ports on which the pod says that it answers.
pub(crate) fn inbound_ports(
    spec: &Value,
    warnings: &mut Vec<String>,
) -> anyhow::Result<BTreeSet<u64>> {
    let mut ports = BTreeSet::new();
    for container in pod::containers(spec) {
        for declared in items(&container["ports"]) {
            let port = &declared["containerPort"];
            match declared["protocol"].as_str() {
                None | Some("TCP") => ports.extend(port.as_u64()),
                Some(other) => {
                    warnings.push(format!("answers from {other} port {port} are dropped"))
                }
            }
        }
        for call in CALLS_FROM_KUBELET.iter().filter_map(|place| container.pointer(place)) {
            let handlers = ["httpGet", "tcpSocket", "grpc"].iter();
            ports.extend(handlers.filter_map(|handler| call[handler]["port"].as_u64()));
        }
    }
    for port in sidecar::PORTS {
        ensure!(!ports.contains(&port.into()), "port {port} is the sidecar's\nhelp: use another");
    }
    ensure!(ports.len() <= MAX_INBOUND_PORTS, "it answers on more than {MAX_INBOUND_PORTS} ports");
    Ok(ports)
}
