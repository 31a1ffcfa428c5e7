//! What must hold for a pod as it is stored, and for as long as it lives.

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::{checksum, is_injected};
use crate::tree::{self, items, text};
use crate::{annotations, keys, pod, sidecar, vet};

pub(super) fn new_pod(pod: &Value) -> anyhow::Result<()> {
    ensure!(
        is_injected(pod),
        "it names a task, but has no sidecar\n\
         help: set `lazaret/task` in the pod itself, or in a webhook that runs before Lazaret's"
    );
    checksum::check(pod)?;
    let first = items(&pod["spec"]["initContainers"]).iter().map(|it| text(&it["name"]));
    ensure!(
        first.take(sidecar::CONTAINERS.len()).eq(sidecar::CONTAINERS),
        "another webhook has put a container before the sidecar, where it would be unconfined\n\
         help: have that webhook skip this pod"
    );
    own_containers(pod).context("after another webhook's change")
}

/// Checks every container but the sidecar's two, debug containers included.
pub(super) fn own_containers(pod: &Value) -> anyhow::Result<()> {
    let mut pod = pod.clone();
    let held = keys::read_record(text(&pod["metadata"]["annotations"][annotations::KEYS]))?;
    let spec = tree::map(&mut pod, "spec")?;
    let debuggers = std::mem::take(tree::list(spec, "ephemeralContainers")?);
    for target in debuggers.iter().map(|it| text(&it["targetContainerName"])) {
        ensure!(
            !sidecar::CONTAINERS.contains(&target),
            "a debug container would see the sidecar's process\nhelp: choose another --target"
        );
    }
    tree::list(spec, "containers")?.extend(debuggers);
    pod::remove_sidecar(spec)?;

    let inherited_uid = spec["securityContext"]["runAsUser"].clone();
    pod::each_container(spec, |container| {
        vet::confined(container)?;
        pod::remove_shared_mounts(container)?;
        vet::container(container, &inherited_uid)
    })?;
    vet::pod(spec)?;
    keys::check_out_of_reach(spec, &Vec::from_iter(&held)).map(drop)
}

/// The sidecar follows its annotations, and Kubernetes lets those and an image be changed.
pub(super) fn update(old: &Value, new: &Value) -> anyhow::Result<()> {
    let (before, after) = (annotations::of(old), annotations::of(new));
    let mut names = before.keys().chain(after.keys());
    if let Some(name) = names.find(|name| before.get(*name) != after.get(*name)) {
        bail!("`{name}` is fixed when a pod is created\nhelp: create a new pod");
    }
    for name in sidecar::CONTAINERS {
        let [before, after] = [old, new]
            .map(|pod| tree::named(&pod["spec"]["initContainers"], name).map(|it| &it["image"]));
        ensure!(before == after, "the image of `{name}` is fixed\nhelp: create a new pod");
    }
    Ok(())
}

pub(super) fn binding(binding: &Value) -> anyhow::Result<()> {
    match annotations::of(binding).keys().next() {
        Some(name) => bail!("`{name}` is fixed when a pod is created, and a binding would set it"),
        None => Ok(()),
    }
}
