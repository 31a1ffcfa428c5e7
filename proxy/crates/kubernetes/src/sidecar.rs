//! The two containers and the volumes that are added to a pod.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddrV4};

use serde_json::{Value, json};

use crate::files::FILE_NAME;
use crate::keys::Keys;
use crate::needs::Place;
use crate::policy::PodPolicy;
use crate::{Options, tree};

/// The sidecar's user. No usual image has it, so an agent does not get it by chance.
pub const SIDECAR_UID: u32 = 61337;
/// Where the pod's TCP is redirected.
pub const TRANSPARENT_PORT: u16 = 15002;
/// Where the pod's DNS queries are redirected.
pub const DNS_PORT: u16 = 15053;
/// Where the sidecar serves probes and metrics.
pub const HEALTH_PORT: u16 = 15090;
/// On how many ports a pod may accept connections.
pub const MAX_INBOUND_PORTS: usize = 128;

pub(crate) const PROXY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 15001);
pub(crate) const PORTS: [u16; 3] = [PROXY.port(), TRANSPARENT_PORT, HEALTH_PORT];

const INIT: &str = "lazaret-init";
const SIDECAR: &str = "lazaret";
pub(crate) const CONTAINERS: [&str; 2] = [INIT, SIDECAR];

/// The only volume that the agent shares with the sidecar.
pub(crate) const TRUST: &str = "lazaret-trust";
/// Holds the placeholder for the service account's token.
pub(crate) const TOKEN: &str = "lazaret-token";
/// What the pod's own containers may mount, to read.
pub(crate) const SHARED_VOLUMES: [&str; 2] = [TRUST, TOKEN];
const POLICY: &str = "lazaret-policy";
const STATE: &str = "lazaret-state";
const ACCOUNT: &str = "lazaret-account";
pub(crate) const VOLUMES: [&str; 5] = [TRUST, TOKEN, POLICY, STATE, ACCOUNT];

pub(crate) const TRUST_FOLDER: &str = "/run/lazaret";
pub(crate) const BUNDLE_NAME: &str = "bundle.pem";
pub(crate) const BUNDLE: &str = "/run/lazaret/bundle.pem";
const POLICY_FOLDER: &str = "/etc/lazaret";
const STATE_FOLDER: &str = "/var/lib/lazaret";
pub(crate) const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The step that installs the rules: the pod's only root, gone before anything else starts.
pub(crate) fn init(options: &Options, inbound: &BTreeSet<u64>) -> Value {
    let ports = inbound.iter().map(|port| format!("--inbound={port}"));
    let words: Value = std::iter::once("sidecar-init".to_owned()).chain(ports).collect();
    let mut context = security_context(0);
    context["capabilities"]["add"] = json!(["NET_ADMIN"]);
    json!({
        "name": INIT,
        "image": options.image,
        "args": words,
        "resources": resources(),
        "securityContext": context,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}

/// A native sidecar: it is ready before the agent starts, and stops once the agent has ended.
pub(crate) fn proxy(options: &Options, policy: &PodPolicy, keys: &Keys<'_>) -> Value {
    let own = options.variables.iter().filter(|(name, _)| !policy.is_another_customers(name));
    let mut env: Vec<_> = own.map(|(name, it)| tree::variable(name, it)).collect();
    for (place, it) in keys.placed() {
        if let Place::Variable(name) = place {
            let from = json!({"secretKeyRef": {"name": it.secret, "key": it.key}});
            env.push(json!({"name": name, "valueFrom": from}));
        }
    }
    let probe = |path, period, failures| {
        json!({
            "httpGet": {"path": path, "port": HEALTH_PORT},
            "periodSeconds": period,
            "timeoutSeconds": 5,
            "failureThreshold": failures,
        })
    };
    json!({
        "name": SIDECAR,
        "image": options.image,
        "restartPolicy": "Always",
        "args": arguments(policy),
        "env": env,
        "ports": [{"name": "lazaret-metrics", "containerPort": HEALTH_PORT}],
        "startupProbe": probe("/readyz", 1, 120),
        "livenessProbe": probe("/healthz", 10, 6),
        "resources": resources(),
        "securityContext": security_context(SIDECAR_UID),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            trust_mount(false),
            {"name": POLICY, "mountPath": POLICY_FOLDER, "readOnly": true},
            {"name": STATE, "mountPath": STATE_FOLDER},
            {"name": ACCOUNT, "mountPath": ACCOUNT_FOLDER, "readOnly": true},
        ],
    })
}

fn arguments(policy: &PodPolicy) -> Value {
    let mut arguments = vec![
        "serve".into(),
        "--sidecar".into(),
        format!("--task={}", policy.task.name()),
        format!("--policy={POLICY_FOLDER}/{FILE_NAME}"),
        format!("--state={STATE_FOLDER}/state"),
        format!("--publish-bundle={BUNDLE}"),
        format!("--listen={PROXY}"),
        format!("--transparent={TRANSPARENT_PORT}"),
        format!("--dns={DNS_PORT}"),
        format!("--metrics=:{HEALTH_PORT}"),
        "--explain".into(),
    ];
    for (flag, values) in [("param", &policy.params), ("label", &policy.labels)] {
        arguments.extend(values.iter().map(|(name, value)| format!("--{flag}={name}={value}")));
    }
    // Otherwise a label `$(API_KEY)` would write the real key into the audit trail.
    arguments.iter().map(|argument| tree::escaped(argument)).collect()
}

/// `policy_files` is a source of a projected volume.
pub(crate) fn volumes(policy_files: Value, keys: &Keys<'_>) -> [Value; 4] {
    let mut beside_policy = vec![policy_files];
    for (place, it) in keys.placed() {
        if let Place::File(path) = place {
            let items = json!([{"key": it.key, "path": path}]);
            beside_policy.push(json!({"secret": {"name": it.secret, "items": items}}));
        }
    }
    let account = json!([
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3600}},
        {"configMap": {"name": "kube-root-ca.crt", "optional": true}},
    ]);
    // The pod's CA is made here. It outlives a restart of the sidecar, and never reaches a disk.
    let memory = json!({"medium": "Memory", "sizeLimit": "8Mi"});
    [
        json!({"name": TRUST, "emptyDir": memory}),
        json!({"name": POLICY, "projected": {"sources": beside_policy}}),
        json!({"name": STATE, "emptyDir": memory}),
        json!({"name": ACCOUNT, "projected": {"sources": account}}),
    ]
}

pub(crate) fn trust_mount(read_only: bool) -> Value {
    json!({"name": TRUST, "mountPath": TRUST_FOLDER, "readOnly": read_only})
}

fn security_context(uid: u32) -> Value {
    json!({
        "runAsUser": uid,
        "runAsGroup": uid,
        "runAsNonRoot": uid != 0,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    })
}

fn resources() -> Value {
    json!({"requests": {"cpu": "20m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}})
}
