//! Tells whether what the webhook added to a pod is still as it was.
//!
//! Anyone can compute it, and it vouches for nothing: a pod that arrives with a sidecar always gets
//! a new one in its place. It shows what other webhooks do afterwards.

use anyhow::ensure;
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::annotations::{self, CHECKSUM};
use crate::sidecar;
use crate::tree::{items, text};

/// What decides a container's behaviour. The API server adds no default to these.
const FIELDS: [&str; 8] = [
    "name",
    "image",
    "command",
    "args",
    "envFrom",
    "lifecycle",
    "restartPolicy",
    "securityContext",
];

pub(super) fn record(pod: &mut Value) {
    pod["metadata"]["annotations"][CHECKSUM] = json!(of(pod));
}

pub(super) fn check(pod: &Value) -> anyhow::Result<()> {
    ensure!(
        pod["metadata"]["annotations"][CHECKSUM] == of(pod),
        "its sidecar, or one of its `lazaret/` annotations, is not as this webhook made it\n\
         help: submit the pod without a sidecar, and have other webhooks skip the containers \
         `lazaret` and `lazaret-init`"
    );
    Ok(())
}

fn of(pod: &Value) -> String {
    let own = |list: &str, names: &'static [&str]| {
        items(&pod["spec"][list]).iter().filter(move |item| names.contains(&text(&item["name"])))
    };
    let mut notes = annotations::of(pod);
    notes.remove(CHECKSUM);
    let volume = |it: &Value| json!([it["name"], it["emptyDir"], it["projected"]["sources"]]);
    let mut parts = json!([
        notes,
        Value::from_iter(own("initContainers", &sidecar::CONTAINERS).map(container)),
        Value::from_iter(own("volumes", &sidecar::VOLUMES).map(volume)),
    ]);
    parts.sort_all_objects();
    hex::encode(digest(&SHA256, parts.to_string().as_bytes()))
}

/// In a form that survives the API server, which leaves out what is empty or false.
fn container(container: &Value) -> Value {
    let variable = |it: &Value| json!([it["name"], text(&it["value"]), it["valueFrom"]]);
    let mount = |it: &Value| json!([it["name"], it["mountPath"], it["subPath"]]);
    json!([
        FIELDS.map(|field| &container[field]),
        Value::from_iter(items(&container["env"]).iter().map(variable)),
        Value::from_iter(items(&container["volumeMounts"]).iter().map(mount)),
    ])
}
