//! The `AdmissionReview` of `admission.k8s.io/v1`, read and answered.

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use lazaret_rules::printable;
use serde_json::{Value, json};

use crate::tree::text;
use crate::workload;

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";
/// Parsed, a short value takes a hundred times its size. A large pod has a few thousand.
const MAX_VALUES: usize = 100_000;

/// One question from the API server.
pub struct Review {
    request: Value,
    change: Change,
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    NewPod,
    /// Of a pod or of its status: both can change its annotations.
    Update,
    DebugContainers,
    /// The scheduler's choice of a node, whose annotations are copied to the pod.
    Binding,
}

/// What becomes of the object.
pub enum Decision {
    /// It is admitted as it is.
    Allow,
    /// It is admitted with this pod's annotations and specification.
    Replace {
        /// The changed pod.
        pod: Value,
        /// What its author should know.
        warnings: Vec<String>,
    },
    /// It is refused.
    Deny(anyhow::Error),
}

impl Review {
    /// Reads a request's body.
    pub fn parse(body: &[u8]) -> anyhow::Result<Self> {
        ensure!(count_values(body) <= MAX_VALUES, "a review may hold {MAX_VALUES} JSON values");
        let mut review: Value = serde_json::from_slice(body).context("this is not JSON")?;
        ensure!(
            review["apiVersion"] == API_VERSION && review["kind"] == KIND,
            "this is no {KIND} of {API_VERSION}"
        );
        let request = review["request"].take();
        ensure!(request["uid"].is_string(), "the review has no request.uid");
        let [kind, operation, part] =
            [&request["kind"]["kind"], &request["operation"], &request["subResource"]].map(text);
        let change = match (kind, operation, part) {
            ("Pod", "CREATE", "") => Change::NewPod,
            ("Pod", "UPDATE", "ephemeralcontainers") => Change::DebugContainers,
            ("Pod", "UPDATE", _) => Change::Update,
            ("Binding", "CREATE", _) => Change::Binding,
            _ => bail!("only a new or changed Pod, or a Binding, can be reviewed"),
        };
        ensure!(request["object"].is_object(), "the review has no request.object");
        ensure!(
            operation == "CREATE" || request["oldObject"].is_object(),
            "the review has no request.oldObject"
        );
        Ok(Self { request, change })
    }

    /// What a log line calls the object.
    pub fn title(&self) -> String {
        let (namespace, name) = (text(&self.request["namespace"]), workload::name(self.object()));
        let remark = if self.request["dryRun"] == true { " (dry run)" } else { "" };
        printable(&format!("{namespace}/{name}{remark}")).into_owned()
    }

    /// The response's body.
    pub fn answer(&self, decision: Decision) -> String {
        let mut response = match decision {
            Decision::Allow => json!({"allowed": true}),
            Decision::Deny(why) => {
                json!({"allowed": false, "status": {"code": 403, "message": format!("{why:#}")}})
            }
            Decision::Replace { pod, warnings } => {
                // The review holds the whole pod, unknown fields too, so no finer patch is needed.
                let patch = json!([
                    {"op": "add", "path": "/metadata/annotations", "value": pod["metadata"]["annotations"]},
                    {"op": "add", "path": "/spec", "value": pod["spec"]},
                ]);
                let patch = BASE64_STANDARD.encode(patch.to_string());
                let warnings = Value::from_iter(warnings.iter().map(|it| printable(it)));
                json!({"allowed": true, "patchType": "JSONPatch", "patch": patch, "warnings": warnings})
            }
        };
        response["uid"] = self.request["uid"].clone();
        json!({"apiVersion": API_VERSION, "kind": KIND, "response": response}).to_string()
    }

    pub(super) fn change(&self) -> Change {
        self.change
    }

    pub(super) fn object(&self) -> &Value {
        &self.request["object"]
    }

    pub(super) fn old_object(&self) -> &Value {
        &self.request["oldObject"]
    }
}

/// Counts where a value may start, outside strings.
fn count_values(json: &[u8]) -> usize {
    let (mut bytes, mut is_in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}
