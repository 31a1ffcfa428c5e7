//! The chart, installed in a namespace at Pod Security's `restricted` level.

use lazaret_integration_tests::Cmd;
use serde_json::json;

use crate::deploy::cluster::Cluster;
use crate::deploy::manifest::{documents, pod};
use crate::deploy::{REAL_KEY, chart, masked_answer, source};

const POLICY: &str = "
version: 1
secrets:
  API_KEY: {from: file:api, to: [api.example.com], placeholder: placeholder-for-the-api-key}
tasks:
  agent: {secrets: [API_KEY], allow: [api.example.com]}
clients:
  - {service_account: fleet/agent, task: agent}
upstream:
  ca_files: [roots.pem]
";

/// The steps in `docs/guide-kubernetes.md`.
pub(super) fn install(cluster: &Cluster<'_>) {
    let world = cluster.world;
    cluster.kubectl("create namespace fleet").ok();
    cluster.kubectl("label namespace fleet pod-security.kubernetes.io/enforce=restricted").ok();
    world.lazaret(&["ca", "init", "--state", "keys"]).ok();
    world.write("bundle.pem", world.lazaret(&["ca", "show", "--state", "keys"]).ok());
    for words in [
        "create secret generic lazaret-keys --from-file keys",
        "create configmap lazaret-trust --from-file bundle.pem",
        &format!("create secret generic api-keys --from-literal api={REAL_KEY}"),
    ] {
        kubectl(cluster, words).ok();
    }
    world.write("fleet.yaml", POLICY);
    let install = helm(cluster, "lazaret").args([
        "--set-file=policy.text=fleet.yaml",
        "--set-file=policy.files.roots\\.pem=roots/test.pem",
        "--set=policy.secrets={api-keys},serviceAccount.reviewTokens=true",
    ]);
    install.ok();
    for kind in ["ServiceMonitor", "PrometheusRule"] {
        cluster.define("monitoring.coreos.com/v1", kind);
    }
    for kind in ["Issuer", "Certificate"] {
        cluster.define("cert-manager.io/v1", kind);
    }
}

pub(super) fn every_option_passes_a_dry_run(cluster: &Cluster<'_>) {
    let manifest = chart::render(cluster.world, &chart::every_option()).expect("helm").ok();
    let dry_run = cluster.kubectl("apply --dry-run=server --validate=strict --filename -");
    // Pod Security only warns of a Deployment whose pods it would refuse.
    let accepted = dry_run.arg("--warnings-as-errors").stdin(manifest).ok();
    assert_eq!(accepted.matches("networkpolicy").count(), 4, "{accepted}");
}

pub(super) fn service_account_names_the_task(cluster: &Cluster<'_>) {
    let world = cluster.world;
    kubectl(cluster, "rollout status deployment/lazaret --timeout 120s").ok();
    let example = documents(&world.read(source("deploy/kubernetes/gateway-client.yaml")));
    for name in ["agent", "stranger"] {
        let [mut account, mut job] = example.clone().try_into().unwrap();
        for object in [&mut account, &mut job] {
            object["metadata"] = json!({"name": name, "namespace": "fleet"});
        }
        pod(&mut job)["serviceAccountName"] = json!(name);
        let script = &mut pod(&mut job)["containers"][0]["command"][2];
        // Enough calls to reach both replicas.
        let calls = r#"for _ in $(seq 20); do
            curl -s -H "x-api-key: $API_KEY" https://api.example.com/fleet -w '%{http_connect}\n' || true
        done"#;
        *script = json!(script.as_str().unwrap().replace("exec agent", calls));
        cluster.apply(account);
        cluster.apply(job);
    }

    let served = format!("{}200\n", masked_answer("/fleet"));
    assert_eq!(cluster.output_of("agent --namespace fleet"), served.repeat(20));
    assert_eq!(cluster.output_of("stranger --namespace fleet"), "407\n".repeat(20));
}

fn kubectl(cluster: &Cluster<'_>, words: &str) -> Cmd {
    cluster.kubectl(words).arg("--namespace=fleet")
}

fn helm(cluster: &Cluster<'_>, release: &str) -> Cmd {
    let install = cluster.client("helm").args(["install", release, "--namespace=fleet"]);
    install
        .arg(source("deploy/helm/lazaret"))
        .arg("--set=image.repository=localhost/lazaret,image.tag=test")
}
