//! Refuses a pod whose agent could get round the rules, or at the sidecar's keys.

use anyhow::{bail, ensure};
use serde_json::Value;

use crate::tree::{is_on, items, text};
use crate::{SIDECAR_UID, pod, sidecar};

const SHARING: [(&str, &str); 4] = [
    ("hostNetwork", "the rules would be put on the node itself"),
    ("hostPID", "the agent would see the sidecar's process"),
    ("hostIPC", "the agent could talk to the node's processes"),
    ("shareProcessNamespace", "the agent would see the sidecar's process"),
];
/// The one capability that Pod Security's `restricted` level leaves.
const HARMLESS: &str = "NET_BIND_SERVICE";

/// Checks a pod that does not have the sidecar yet.
pub(crate) fn pod(spec: &Value) -> anyhow::Result<()> {
    for (switch, why) in SHARING {
        ensure!(!is_on(&spec[switch]), "with `{switch}`, {why}\nhelp: remove it");
    }
    let runtime = text(&spec["runtimeClassName"]);
    ensure!(
        !["gvisor", "runsc"].iter().any(|name| runtime.contains(name)),
        "under gVisor the sidecar's rules would not hold its traffic\nhelp: send this pod through a gateway"
    );
    ensure!(spec["os"]["name"] != "windows", "the sidecar runs only on Linux");
    ensure!(
        items(&spec["ephemeralContainers"]).is_empty(),
        "it has ephemeral containers, which cannot be changed\nhelp: remove them"
    );
    items(&spec["volumes"]).iter().try_for_each(volume)?;

    let mounts = pod::containers(spec).flat_map(|container| items(&container["volumeMounts"]));
    let volumes = mounts.chain(items(&spec["volumes"])).map(|item| (item, &sidecar::VOLUMES[..]));
    let containers = pod::containers(spec).map(|item| (item, &sidecar::CONTAINERS[..]));
    for (item, reserved) in volumes.chain(containers) {
        let name = text(&item["name"]);
        ensure!(!reserved.contains(&name), "the name `{name}` is the sidecar's\nhelp: use another");
    }
    Ok(())
}

/// Checks one of the pod's own containers. The rules tell it from the sidecar by user id alone.
pub(crate) fn container(container: &Value, inherited_uid: &Value) -> anyhow::Result<()> {
    let context = &container["securityContext"];
    let uid = if context["runAsUser"].is_null() { inherited_uid } else { &context["runAsUser"] };
    match uid.as_u64() {
        None if uid.is_null() => bail!(
            "it has no `runAsUser`, so its image could make it root or the sidecar's user\n\
             help: set securityContext.runAsUser, or pass --agent-uid 1000"
        ),
        None => bail!("`runAsUser` must be a number, not {uid}"),
        Some(0) => {
            bail!("it runs as root\nhelp: set `runAsUser` to an ordinary user, such as 1000")
        }
        Some(uid) => ensure!(
            uid != u64::from(SIDECAR_UID),
            "it runs as {uid}, the sidecar's user, whose traffic is not redirected\n\
             help: set `runAsUser` to another"
        ),
    }
    for switch in ["privileged", "allowPrivilegeEscalation"] {
        ensure!(
            !is_on(&context[switch]),
            "with `{switch}`, it could become the sidecar's user\nhelp: remove it"
        );
    }
    for mount in items(&container["volumeMounts"]) {
        let (place, taken) = (text(&mount["mountPath"]), sidecar::TRUST_FOLDER);
        ensure!(
            place.trim_end_matches('/') != taken,
            "it mounts {taken}, where the CA goes\nhelp: use another path"
        );
    }
    for capability in items(&context["capabilities"]["add"]) {
        ensure!(
            text(capability).to_ascii_uppercase().trim_start_matches("CAP_") == HARMLESS,
            "it adds the capability {capability}\nhelp: remove it; an agent may add only {HARMLESS}"
        );
    }
    Ok(())
}

/// Checks that a container is as `agent::confine` leaves it.
pub(crate) fn confined(container: &Value) -> anyhow::Result<()> {
    let context = &container["securityContext"];
    ensure!(
        context["allowPrivilegeEscalation"] == false
            && items(&context["capabilities"]["drop"]).iter().any(|it| it == "ALL"),
        "it could become the sidecar's user\n\
         help: set `allowPrivilegeEscalation: false`, and drop the capabilities `ALL`"
    );
    for mount in items(&container["volumeMounts"]) {
        let name = text(&mount["name"]);
        ensure!(
            !sidecar::SHARED_VOLUMES.contains(&name) || mount["readOnly"] == true,
            "it could write to `{name}`\nhelp: mount it with `readOnly`"
        );
    }
    Ok(())
}

fn volume(volume: &Value) -> anyhow::Result<()> {
    let name = &volume["name"];
    ensure!(
        volume["hostPath"].is_null(),
        "volume {name} is a `hostPath`, where the node's sockets and the pod's keys may be\n\
         help: use a persistent volume claim"
    );
    let sources = items(&volume["projected"]["sources"]);
    ensure!(
        sources.iter().all(|source| source["serviceAccountToken"].is_null()),
        "volume {name} would give the agent a service-account token\nhelp: remove it"
    );
    Ok(())
}
