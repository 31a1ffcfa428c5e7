//! Lazaret's annotations on a pod.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::tree::text;

const PREFIX: &str = "lazaret/";

/// Written by the pod's author.
pub(crate) const TASK: &str = "lazaret/task";
pub(crate) const PARAM: &str = "lazaret/param.";
pub(crate) const LABEL: &str = "lazaret/label.";

/// From these a second run learns what the first one did.
pub(crate) const VARIABLES: &str = "lazaret/variables";
pub(crate) const KEYS: &str = "lazaret/keys";
/// The placeholder for the service account's token.
pub(crate) const TOKEN: &str = "lazaret/token";
/// Written only by the webhook: the policy's files, and a checksum of all that it added.
pub(crate) const FILE: &str = "lazaret/file.";
pub(crate) const CHECKSUM: &str = "lazaret/checksum";

/// Those of an object's annotations that are Lazaret's.
pub(crate) fn of(object: &Value) -> BTreeMap<&str, &str> {
    let all = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let own = all.filter(|(name, _)| name.starts_with(PREFIX));
    own.map(|(name, value)| (name.as_str(), text(value))).collect()
}

/// Whether it says what the pod wants, and not what was done to it.
pub(crate) fn is_from_author(name: &str) -> bool {
    name == TASK || name.starts_with(PARAM) || name.starts_with(LABEL)
}

/// An item of a downward-API volume that shows a field of the pod as a file.
pub(crate) fn field_as_file(field: &str, path: &str) -> Value {
    serde_json::json!({"path": path, "fieldRef": {"apiVersion": "v1", "fieldPath": field}})
}

/// As [`field_as_file`], for one annotation.
pub(crate) fn as_file(name: &str, path: &str) -> Value {
    field_as_file(&format!("metadata.annotations['{name}']"), path)
}
