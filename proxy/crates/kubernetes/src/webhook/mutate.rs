//! What the webhook changes, beyond what `inject` does.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use serde_json::Value;

use super::checksum;
use crate::policy::PodPolicy;
use crate::tree::{self, items, text};
use crate::{Options, agent, annotations, pod, sidecar, vet};

/// How the volume starts in which the API server has already given each container a token.
const AUTOMOUNTED: &str = "kube-api-access-";
/// What the cluster's own admission steps, such as a LimitRange, set on the sidecar.
const SET_BY_CLUSTER: [&str; 2] = ["resources", "imagePullPolicy"];

/// Adds the sidecar, in place of the one from an earlier call. Returns warnings.
pub(super) fn inject(
    pod: &mut Value,
    policy: &PodPolicy,
    options: &Options,
) -> anyhow::Result<Vec<String>> {
    check_annotations(pod)?;
    let spec = tree::map(pod, "spec")?;
    let earlier = spec["initContainers"].clone();
    remove_automounted_token(spec)?;

    let warnings = pod::inject(pod, policy, policy.files.projection_of_annotations(), options)?;

    if let Some(notes) = pod["metadata"]["annotations"].as_object_mut() {
        policy.files.put_in_annotations(notes);
    }
    for new in
        tree::list(&mut pod["spec"], "initContainers")?.iter_mut().take(sidecar::CONTAINERS.len())
    {
        let Some(old) = tree::named(&earlier, text(&new["name"])) else { continue };
        for field in SET_BY_CLUSTER.into_iter().filter(|field| !old[field].is_null()) {
            new[field] = old[field].clone();
        }
    }
    checksum::record(pod);
    Ok(warnings)
}

/// Treats each container that `kubectl debug` adds as the pod's own were treated.
pub(super) fn confine_debug_containers(
    pod: &mut Value,
    old: &Value,
    options: &Options,
) -> anyhow::Result<()> {
    let (variables, inherited_uid) =
        (variables_of(old), &old["spec"]["securityContext"]["runAsUser"]);
    for container in tree::list(tree::map(pod, "spec")?, "ephemeralContainers")? {
        if tree::named(&old["spec"]["ephemeralContainers"], text(&container["name"])).is_some() {
            continue;
        }
        let name = container["name"].clone();
        let mut confine = || {
            pod::remove_shared_mounts(container)?;
            agent::choose_user(container, inherited_uid, options.agent_uid)?;
            vet::container(container, inherited_uid)?;
            agent::confine(container, &variables)
        };
        confine().with_context(|| format!("debug container {name} (try --profile=restricted)"))?;
    }
    Ok(())
}

/// Refuses a mistyped annotation, and a sidecar that is not from an earlier call.
fn check_annotations(pod: &Value) -> anyhow::Result<()> {
    let notes = annotations::of(pod);
    if notes.contains_key(annotations::CHECKSUM) {
        return checksum::check(pod);
    }
    if notes.contains_key(annotations::VARIABLES) {
        bail!(
            "it already has a sidecar, which this webhook did not add\n\
             help: use either `lazaret inject` or the annotation `lazaret/task`"
        );
    }
    match notes.keys().find(|name| !annotations::is_from_author(name)) {
        Some(name) => bail!(
            "it has the annotation `{name}`\n\
             help: a pod may set `lazaret/task`, `lazaret/param.NAME` and `lazaret/label.NAME`"
        ),
        None => Ok(()),
    }
}

fn remove_automounted_token(spec: &mut Value) -> anyhow::Result<()> {
    let is_other = |item: &Value| !text(&item["name"]).starts_with(AUTOMOUNTED);
    tree::list(spec, "volumes")?.retain(is_other);
    pod::each_container(spec, |container| {
        tree::list(container, "volumeMounts")?.retain(is_other);
        Ok(())
    })
}

/// The variables that the pod was given. The policy may have changed since.
fn variables_of(pod: &Value) -> BTreeMap<String, String> {
    let names =
        Vec::from_iter(text(&pod["metadata"]["annotations"][annotations::VARIABLES]).split(','));
    let all = items(&pod["spec"]["containers"][0]["env"]).iter();
    let given = all.filter(|entry| names.contains(&text(&entry["name"])));
    given
        .map(|entry| (text(&entry["name"]).into(), tree::unescaped(text(&entry["value"]))))
        .collect()
}
