//! Rewrites one pod.

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::annotations::{KEYS, TASK, TOKEN, VARIABLES};
use crate::keys::Keys;
use crate::policy::PodPolicy;
use crate::tree::{self, items, text};
use crate::{Options, account, agent, sidecar, vet};

/// Adds the sidecar, in place of any earlier one. Returns what the user should know.
///
/// `policy_files` is the source of a projected volume that holds them.
pub(crate) fn inject(
    pod: &mut Value,
    policy: &PodPolicy,
    policy_files: Value,
    options: &Options,
) -> anyhow::Result<Vec<String>> {
    let notes = tree::map(tree::map(pod, "metadata")?, "annotations")?.clone();
    let task = &**policy.task.name();
    ensure!(
        notes[TASK].is_null() || notes[TASK] == task,
        "its annotation `{TASK}` is {}, but the task is `{task}`",
        notes[TASK]
    );
    let spec = tree::map(pod, "spec")?;
    ensure!(!tree::list(spec, "containers")?.is_empty(), "its pod has no `containers`");
    if notes[VARIABLES].is_string() {
        take_out(spec, &text(&notes[VARIABLES]).split(',').collect::<Vec<_>>())?;
    }

    let mut keys = Keys::new(policy, text(&notes[KEYS]), options)?;
    let inherited_uid = spec["securityContext"]["runAsUser"].clone();
    each_container(spec, |container| {
        agent::choose_user(container, &inherited_uid, options.agent_uid)?;
        vet::container(container, &inherited_uid)?;
        keys.take_from(tree::list(container, "env")?)
    })?;
    vet::pod(spec)?;
    let mut warnings = keys.check(spec)?;
    if tree::is_on(&spec["automountServiceAccountToken"]) {
        warnings.push("only the sidecar now gets the service account's token".into());
    }

    if let Some(runtime) = spec["runtimeClassName"].as_str() {
        warnings.push(format!(
            "the sidecar confines the pod only if the runtime `{runtime}` sends its traffic through Linux's nftables, which gVisor does not"
        ));
    }

    let variables = agent::variables(policy, &keys);
    warnings.extend(agent::replaced_variables(spec, &variables, policy));
    each_container(spec, |container| agent::confine(container, &variables))?;
    let token = account::placeholder(policy);
    if token.is_some() {
        each_container(spec, account::mount_in)?;
        tree::list(spec, "volumes")?.push(account::volume());
    }
    let inbound = agent::inbound_ports(spec, &mut warnings)?;
    let added = [sidecar::init(options, &inbound), sidecar::proxy(options, policy, &keys)];
    // First, so that the pod's own init containers are confined too.
    tree::list(spec, "initContainers")?.splice(0..0, added);
    tree::list(spec, "volumes")?.extend(sidecar::volumes(policy_files, &keys));
    spec["automountServiceAccountToken"] = json!(false);
    look_names_up_as_written(spec)?;

    let notes = &mut pod["metadata"]["annotations"];
    notes[VARIABLES] = json!(variables.keys().cloned().collect::<Vec<_>>().join(","));
    notes[KEYS] = json!(keys.to_string());
    match token {
        Some(placeholder) => notes[TOKEN] = json!(placeholder),
        None => {
            notes.as_object_mut().map(|notes| notes.shift_remove(TOKEN));
            account::check_not_needed(pod)?;
        }
    }
    Ok(warnings)
}

/// The pod's containers and init containers.
pub(crate) fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    items(&spec["initContainers"]).iter().chain(items(&spec["containers"]))
}

pub(crate) fn each_container(
    spec: &mut Value,
    mut change: impl FnMut(&mut Value) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    for kind in ["initContainers", "containers"] {
        for container in tree::list(spec, kind)? {
            change(container).with_context(|| format!("container {}", container["name"]))?;
        }
    }
    Ok(())
}

/// Removes the two containers and their volumes.
pub(crate) fn remove_sidecar(spec: &mut Value) -> anyhow::Result<()> {
    tree::list(spec, "initContainers")?.retain(|item| !is_one_of(&sidecar::CONTAINERS, item));
    tree::list(spec, "volumes")?.retain(|item| !is_one_of(&sidecar::VOLUMES, item));
    Ok(())
}

pub(crate) fn remove_shared_mounts(container: &mut Value) -> anyhow::Result<()> {
    tree::list(container, "volumeMounts")?.retain(|it| !is_one_of(&sidecar::SHARED_VOLUMES, it));
    Ok(())
}

/// Removes what an earlier run added.
fn take_out(spec: &mut Value, variables: &[&str]) -> anyhow::Result<()> {
    remove_sidecar(spec)?;
    each_container(spec, |container| {
        remove_shared_mounts(container)?;
        tree::list(container, "env")?
            .retain(|item| !(is_one_of(variables, item) && item["valueFrom"].is_null()));
        Ok(())
    })
}

fn is_one_of(names: &[&str], item: &Value) -> bool {
    names.contains(&text(&item["name"]))
}

/// The stub DNS answers every name. With Kubernetes' `ndots:5`, the first that a client tries for
/// `example.com` is `example.com.default.svc.cluster.local`, and that is what would be decided.
fn look_names_up_as_written(spec: &mut Value) -> anyhow::Result<()> {
    let options = tree::list(tree::map(spec, "dnsConfig")?, "options")?;
    options.retain(|option| option["name"] != "ndots");
    options.push(json!({"name": "ndots", "value": "1"}));
    Ok(())
}
