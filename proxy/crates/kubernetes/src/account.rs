//! A service-account folder with a placeholder in it, for containers that call the API server.
//!
//! The real token stays in the sidecar as an ordinary secret, so the task's rules decide each call.

use anyhow::ensure;
use lazaret_rules::Source;
use serde_json::{Value, json};

use crate::annotations;
use crate::policy::PodPolicy;
use crate::sidecar::{ACCOUNT_FOLDER, BUNDLE_NAME, TOKEN, TRUST};
use crate::tree::{self, items, text};

/// The label that Argo Workflows gives each pod.
const ARGO_LABEL: &str = "workflows.argoproj.io/workflow";

/// The placeholder for the pod's own token, if that is one of the task's secrets.
pub(crate) fn placeholder(policy: &PodPolicy) -> Option<String> {
    let token = std::path::Path::new(ACCOUNT_FOLDER).join("token");
    let mut secrets = policy.task.secrets().iter();
    let secret = secrets.find(|it| matches!(it.source(), Source::File(path) if *path == token))?;
    policy.placeholders(secret).into_iter().next().map(|(_, placeholder)| placeholder)
}

/// Refuses a pod that is known to fail without the folder.
pub(crate) fn check_not_needed(pod: &Value) -> anyhow::Result<()> {
    ensure!(
        pod["metadata"]["labels"][ARGO_LABEL].is_null(),
        "Argo's executor must call the API server, and the task gives it no token\n\
         help: give the task a secret `from: file:{ACCOUNT_FOLDER}/token`, \
         and allow the API server's workflowtaskresults"
    );
    Ok(())
}

pub(crate) fn volume() -> Value {
    let files = [
        annotations::as_file(annotations::TOKEN, "token"),
        annotations::field_as_file("metadata.namespace", "namespace"),
    ];
    json!({"name": TOKEN, "projected": {"sources": [{"downwardAPI": {"items": files}}]}})
}

/// Mounts each file by itself, since the CA comes from another volume.
pub(crate) fn mount_in(container: &mut Value) -> anyhow::Result<()> {
    let is_taken = |mount: &Value| text(&mount["mountPath"]).starts_with(ACCOUNT_FOLDER);
    ensure!(
        !items(&container["volumeMounts"]).iter().any(is_taken),
        "it mounts {ACCOUNT_FOLDER}, where the token's placeholder goes\n\
         help: remove that mount; under Argo, remove `executor.serviceAccountName`"
    );
    let files = [
        (TOKEN, "token", "token"),
        (TOKEN, "namespace", "namespace"),
        (TRUST, BUNDLE_NAME, "ca.crt"),
    ];
    tree::list(container, "volumeMounts")?.extend(files.map(|(volume, file, name)| {
        let place = format!("{ACCOUNT_FOLDER}/{name}");
        json!({"name": volume, "subPath": file, "mountPath": place, "readOnly": true})
    }));
    Ok(())
}
