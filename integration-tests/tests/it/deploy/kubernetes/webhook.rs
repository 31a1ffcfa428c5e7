//! The chart's webhook, between the real API server and the real kubelet.

use base64::prelude::{BASE64_STANDARD, Engine};
use lazaret_integration_tests::{Cmd, Finished, Reply};
use serde_json::{Value, json};

use crate::deploy::cluster::Cluster;
use crate::deploy::manifest::{self, documents, named};
use crate::deploy::{REAL_KEY, fixture, image, masked_answer, source};

const POLICY: &str = "
version: 1
secrets:
  API_KEY: {from: file:api, to: [api.example.com]}
  CUSTOMER_KEY: {from: 'env:KEY_${customer}', to: [api.example.com]}
  KUBE_TOKEN: {from: file:/var/run/secrets/kubernetes.io/serviceaccount/token, to: [10.96.0.1]}
tasks:
  agent: {secrets: [API_KEY], allow: [api.example.com]}
  fix:
    params: {customer: '[a-z]+'}
    secrets: [CUSTOMER_KEY]
    allow: ['api.example.com/${customer}']
  workflow:
    secrets: [KUBE_TOKEN]
    allow: ['POST,PATCH 10.96.0.1/apis/argoproj.io/v1alpha1/namespaces/*/workflowtaskresults/**']
upstream:
  ca_files: [roots.pem, cluster.pem]
";
const DEPLOYMENT: &str = "deployment/hook-lazaret-webhook --namespace hooks";

/// The webhook alone, and a namespace `agents` that holds nothing of Lazaret's.
pub(super) fn install(cluster: &Cluster<'_>) {
    for words in [
        "create namespace hooks",
        "label namespace hooks pod-security.kubernetes.io/enforce=restricted",
        "create namespace agents",
        "label namespace agents lazaret/sidecar=required",
        &format!("create secret generic keys --namespace agents --from-literal api={REAL_KEY}"),
        "create serviceaccount executor --namespace agents",
        // More than the task allows, so that only Lazaret can refuse.
        "create rolebinding executor --namespace agents --clusterrole cluster-admin --serviceaccount agents:executor",
    ] {
        cluster.kubectl(words).ok();
    }
    let limits =
        json!([{"type": "Container", "default": {"cpu": "2"}, "defaultRequest": {"cpu": "1m"}}]);
    let metadata = json!({"name": "defaults", "namespace": "agents"});
    cluster.apply(json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": limits}}));
    cluster.define("argoproj.io/v1alpha1", "WorkflowTaskResult");
    cluster.world.write("hook.yaml", POLICY);
    helm(cluster, "install").ok();
}

pub(super) fn controllers_pods_run_confined(cluster: &Cluster<'_>) {
    wait_until_it_answers(cluster);
    let mut job = manifest::job(cluster.world);
    job["spec"]["template"]["metadata"] = json!({"annotations": {
        "lazaret/task": "fix",
        "lazaret/param.customer": "acme",
        "lazaret/label.job": "$(KEY_acme)",
    }});
    manifest::pod(&mut job)["containers"][0]["env"][0]["name"] = json!("CUSTOMER_KEY");
    let script = r#"curl -sS --noproxy '*' -H "x-api-key: $CUSTOMER_KEY" https://api.example.com/acme
        curl -sS https://api.example.com/other; env; ls /var/run/secrets 2>&1 || true"#;
    manifest::pod(&mut job)["containers"][0]["command"] = json!(["sh", "-ec", script]);
    let all = format!("{job}\n---\n{}", fixture("controller-pods.yaml"));
    kubectl(cluster, "create --filename -").stdin(all).ok();
    kubectl(cluster, "annotate pod tekton tekton.dev/ready=READY").ok();

    let output = cluster.output_of("agent --namespace agents");
    assert!(output.starts_with(&masked_answer("/acme")), "{output}");
    assert!(output.contains("Lazaret blocked GET https://api.example.com/other"), "{output}");
    assert!(output.contains("No such file") && !output.contains(REAL_KEY), "{output}");
    let trail = kubectl(cluster, "logs job/agent --container lazaret").ok();
    for part in [r#""params":{"customer":"acme"}"#, r#""labels":{"job":"$(KEY_acme)"}"#] {
        assert!(trail.contains(part), "{trail}");
    }

    assert_eq!(output_of(cluster, "tekton", "step-call"), masked_answer("/tekton"));

    let output = output_of(cluster, "argo", "main");
    assert!(output.starts_with("agents lazaret") && output.contains("not_allowed"), "{output}");
    kubectl(cluster, "get workflowtaskresult hello").ok();

    let sandbox = cluster.get("pod sandbox --namespace agents");
    assert_eq!(
        named(&sandbox["spec"]["initContainers"], "lazaret")["resources"]["limits"]["cpu"],
        "2"
    );
}

pub(super) fn debug_container_is_confined(cluster: &Cluster<'_>) {
    kubectl(cluster, "wait pod/sandbox --for condition=Ready --timeout 120s").ok();
    let debug =
        |words| kubectl(cluster, &format!("debug sandbox --image {} {words}", image::AGENT));
    assert_denied(debug("--profile sysadmin").output(), "--profile=restricted");

    let script = r#"id -u; curl -sS -H "x-api-key: $API_KEY" https://api.example.com/debug"#;
    debug("--profile baseline --container debugger --target agent")
        .args(["--", "sh", "-c", script])
        .ok();

    let output = cluster.wait_for("the debug container", || {
        let output = kubectl(cluster, "logs sandbox --container debugger").output().stdout;
        (output.lines().count() > 1).then_some(output)
    });
    assert_eq!(output, format!("1000\n{}", masked_answer("/debug")));
}

pub(super) fn running_pods_policy_cannot_be_swapped(cluster: &Cluster<'_>) {
    let swap = json!({"metadata": {"annotations": {"lazaret/file.lazaret.yaml": "{}"}}});
    for words in [
        &format!("patch pod sandbox --patch {swap}"),
        &format!("patch pod sandbox --subresource status --patch {swap}"),
        "annotate pod sandbox lazaret/task-",
        "annotate pod sandbox lazaret/param.customer=acme",
    ] {
        assert_denied(kubectl(cluster, words).output(), "is fixed");
    }
    let image = json!({"spec": {"initContainers": [{"name": "lazaret", "image": "other"}]}});
    // Outside `agents`, where the admission policy would refuse first.
    let mut waiting = new_pod("agent");
    waiting["spec"]["schedulerName"] = json!("nobody");
    cluster.kubectl("create --filename -").stdin(waiting.to_string()).ok();
    assert_denied(cluster.kubectl(&format!("patch pod new --patch {image}")).output(), "is fixed");

    let mut binding =
        json!({"apiVersion": "v1", "kind": "Binding", "target": {"name": "localhost"}});
    binding["metadata"] = json!({"name": "new", "annotations": swap["metadata"]["annotations"]});
    for path in ["bindings", "pods/new/binding"] {
        let bind = cluster
            .kubectl(&format!("create --raw /api/v1/namespaces/default/{path} --filename -"));
        assert_denied(bind.stdin(binding.to_string()).output(), "is fixed");
    }
    cluster.kubectl("delete pod new").ok();
}

pub(super) fn later_webhooks_containers_are_confined_or_denied(cluster: &Cluster<'_>) {
    // Adds a container whenever it is called.
    let _mesh = cluster.world.https("mesh.example.com", |seen| {
        let mut review: Value = serde_json::from_slice(&seen.body).unwrap();
        let request = review["request"].take();
        let name = format!("mesh-{}", request["object"]["spec"]["containers"].as_array().unwrap().len());
        let patch = json!([{"op": "add", "path": "/spec/containers/-", "value": {"name": name, "image": "mesh"}}]);
        let patch = BASE64_STANDARD.encode(patch.to_string());
        review["response"] = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
        Reply::json(&review)
    });
    let configure = |reinvocation: &str| {
        let roots = BASE64_STANDARD.encode(cluster.world.authority().pem());
        cluster.apply(json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            // They are called in the order of their names.
            "metadata": {"name": "mesh"},
            "webhooks": [{
                "name": "mesh.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "reinvocationPolicy": reinvocation,
                "objectSelector": {"matchLabels": {"mesh": "on"}},
                "clientConfig": {"url": "https://mesh.example.com/", "caBundle": roots},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            }],
        }));
    };
    let mut pod = new_pod("agent");
    pod["metadata"]["labels"] = json!({"mesh": "on"});

    configure("Never");
    let added = cluster.wait_for("the mesh's container", || {
        let admitted: Value = serde_json::from_str(&dry_run(cluster, &pod).ok()).unwrap();
        admitted["spec"]["containers"].get(1).cloned()
    });
    assert_eq!(added["securityContext"]["capabilities"]["drop"], json!(["ALL"]));

    configure("IfNeeded");
    let denied = cluster
        .wait_for("a denial", || Some(dry_run(cluster, &pod).output()).filter(|it| it.code != 0));
    assert_denied(denied, r#"after another webhook's change: container "mesh-2""#);
    cluster.kubectl("delete mutatingwebhookconfiguration mesh").ok();
}

pub(super) fn outage_blocks_only_pods_that_name_a_task(cluster: &Cluster<'_>) {
    assert_denied(dry_run(cluster, &new_pod("agnet")).output(), "`agnet`");
    let certificate =
        || cluster.get("secret hook-lazaret-webhook-tls --namespace hooks")["data"].take();
    let before = certificate();
    cluster.kubectl(&format!("scale {DEPLOYMENT} --replicas 0")).ok();
    cluster.kubectl("wait pods --all --namespace hooks --for delete --timeout 120s").ok();

    let refused = dry_run(cluster, &new_pod("agent")).output();
    assert!(
        refused.stderr.contains(r#"failed calling webhook "inject.lazaret.internal""#),
        "{refused:?}"
    );
    let mut plain = new_pod("");
    plain["metadata"]["annotations"] = json!({"other": "annotation"});
    dry_run(cluster, &plain).ok();
    kubectl(cluster, "annotate pod sandbox agents.x-k8s.io/propagated-labels=team").ok();
    kubectl(cluster, &format!("set image pod/sandbox agent={} --dry-run=server", image::KUBECTL))
        .ok();
    kubectl(cluster, "delete pod sandbox --grace-period 1").ok();
    let metrics = cluster.kubectl("get --raw /metrics").ok();
    let counted = r#"apiserver_admission_webhook_rejection_count{error_type="calling_webhook_error",name="inject.lazaret.internal""#;
    assert!(metrics.contains(counted), "the chart's alert would never fire");

    helm(cluster, "upgrade").arg("--force-conflicts").ok();
    wait_until_it_answers(cluster);
    assert_eq!(certificate(), before);
}

fn helm(cluster: &Cluster<'_>, verb: &str) -> Cmd {
    let helm = cluster.client("helm").args([verb, "hook", "--namespace=hooks"]);
    helm.arg(source("deploy/helm/lazaret")).args([
        "--set=image.repository=localhost/lazaret,image.tag=test,replicas=0",
        "--set=webhook.enabled=true,webhook.replicas=1,webhook.agentUid=1000",
        "--set=webhook.secrets.API_KEY=keys/api",
        // Kubernetes drops an empty value, and would expand the other.
        "--set-json=webhook.sidecarEnv={\"EMPTY\": \"\", \"ODD\": \"$(HOME)\"}",
        "--set-file=policy.text=hook.yaml,policy.files.roots\\.pem=roots/test.pem",
        "--set-file=policy.files.cluster\\.pem=cluster/certs/apiserver.crt",
    ])
}

fn wait_until_it_answers(cluster: &Cluster<'_>) {
    cluster.kubectl(&format!("rollout status {DEPLOYMENT} --timeout 120s")).ok();
    let answer = cluster.wait_for("the webhook's Service", || {
        Some(dry_run(cluster, &new_pod("agent")).output())
            .filter(|it| !it.stderr.contains("failed calling"))
    });
    assert!(answer.stdout.contains("lazaret-init"), "{answer:?}");
}

fn kubectl(cluster: &Cluster<'_>, words: &str) -> Cmd {
    cluster.kubectl(&format!("--namespace=agents {words}"))
}

fn new_pod(task: &str) -> Value {
    let mut pod = documents(&fixture("controller-pods.yaml")).remove(2);
    pod["metadata"] = json!({"name": "new", "annotations": {"lazaret/task": task}});
    pod
}

fn dry_run(cluster: &Cluster<'_>, pod: &Value) -> Cmd {
    cluster.kubectl("create --dry-run=server --output json --filename -").stdin(pod.to_string())
}

#[track_caller]
fn assert_denied(answer: Finished, reason: &str) {
    let is_denied = answer.stderr.contains(r#".lazaret.internal" denied the request"#);
    assert!(is_denied && answer.stderr.contains(reason), "{reason}: {answer:?}");
}

/// Waits for a pod to succeed, and returns what one of its containers printed.
#[track_caller]
fn output_of(cluster: &Cluster<'_>, pod: &str, container: &str) -> String {
    cluster.wait_for(&format!("the pod {pod} to succeed"), || {
        let phase = cluster.get(&format!("pod {pod} --namespace agents"))["status"]["phase"].take();
        assert_ne!(
            phase,
            "Failed",
            "{}",
            kubectl(cluster, &format!("logs {pod} --all-containers")).ok()
        );
        (phase == "Succeeded").then_some(())
    });
    kubectl(cluster, &format!("logs {pod} --container {container}")).ok()
}
