//! Adds Lazaret's sidecar to Kubernetes pods, in manifests or at admission. It never calls a cluster.
//!
//! Its errors are messages for the user of `lazaret inject` or `webhook`, and name their flags.

mod account;
mod agent;
mod annotations;
mod files;
mod keys;
mod needs;
mod pod;
mod policy;
mod sidecar;
mod tree;
mod vet;
mod webhook;
mod workload;
mod yaml;

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use lazaret_rules::printable;
use serde_json::Value;

pub use self::keys::{SecretKeyRef, parse_secret};
pub use self::policy::PodPolicy;
pub use self::sidecar::{DNS_PORT, HEALTH_PORT, MAX_INBOUND_PORTS, SIDECAR_UID, TRANSPARENT_PORT};
pub use self::webhook::{Decision, Review, Webhook};
use self::workload::Workload;
pub use self::yaml::Comments;

/// What the policy does not say about the sidecar.
#[derive(Clone)]
pub struct Options {
    /// Lazaret's image, as the cluster pulls it.
    pub image: String,
    /// The sidecar's keys, by their names in the policy.
    pub secrets: Vec<(String, SecretKeyRef)>,
    /// More variables for the sidecar.
    pub variables: Vec<(String, String)>,
    /// The user id for containers that have no `runAsUser`.
    pub agent_uid: Option<u32>,
    /// The names of the workloads to change. If empty, all are changed.
    pub only: Vec<String>,
}

/// The objects in YAML or JSON text, with each `List` replaced by its items.
pub fn read_manifest(text: &str) -> anyhow::Result<Vec<Value>> {
    workload::objects(yaml::read(text)?)
}

/// Adds the sidecar to each workload, and puts a ConfigMap with the policy before it.
pub fn inject(
    objects: Vec<Value>,
    policy: &PodPolicy,
    options: &Options,
    mut warn: impl FnMut(&str),
) -> anyhow::Result<Vec<Value>> {
    let (mut output, version) = (Vec::new(), policy.files.version());
    let (mut injected, mut config_maps) = (BTreeSet::new(), Vec::new());
    for mut object in objects {
        // An earlier run's policy, which would be applied over the new one.
        if config_maps.iter().any(|made| workload::is_same_object(made, &object)) {
            continue;
        }
        let title = workload::title(&object);
        let name = workload::name(&object).to_owned();
        if (options.only.is_empty() || options.only.contains(&name))
            && let Some(workload) = Workload::of(&mut object, &version).context(title.clone())?
        {
            let config_map = policy.files.config_map(&workload);
            let files = policy.files.projection_of_config_map(&workload.config_map);
            let policy = policy.for_pod(workload.pod).context(title.clone())?;
            for warning in
                pod::inject(workload.pod, &policy, files, options).context(title.clone())?
            {
                warn(&format!("{title}: {}", printable(&warning)));
            }
            output.retain(|earlier| !workload::is_same_object(earlier, &config_map));
            output.push(config_map.clone());
            config_maps.push(config_map);
            injected.insert(name);
        } else if options.only.is_empty() && workload::names_an_image(&object) {
            warn(&format!("{title} names an image, and stays as it is: its pods are not confined"));
        }
        output.push(object);
    }
    if let Some(missing) = options.only.iter().find(|name| !injected.contains(*name)) {
        bail!("--only names `{missing}`, but no workload has that name");
    }
    ensure!(!injected.is_empty(), "there is no pod here\nhelp: inject takes {}", workload::kinds());
    Ok(output)
}
