//! The Helm chart, without a cluster.

use lazaret_integration_tests::{Cmd, World, isolated, tool};
use serde_json::{Value, json};

use super::manifest::{documents, named, pod};
use super::source;

const POLICY: &str = "version: 1\ntasks: {agent: {allow: [api.example.com]}}\n";

fn fewest_options() -> Value {
    json!({"image": {"repository": "localhost/lazaret"}, "policy": {"text": POLICY}})
}

pub(super) fn every_option() -> Value {
    let monitoring = json!([{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]);
    let digest = format!("sha256:{}", "0".repeat(64));
    json!({
        "image": {"repository": "localhost/lazaret", "digest": digest, "pullSecrets": ["pull"]},
        "replicas": 3,
        "autoscaling": {"enabled": true, "behavior": {"scaleDown": {"stabilizationWindowSeconds": 900}}},
        "policy": {"text": POLICY, "files": {"roots.pem": ""}, "secrets": ["api-keys"]},
        "env": [{"name": "VAULT_ADDR", "value": "https://vault.example.com"}],
        "envFrom": [{"secretRef": {"name": "more-keys"}}],
        "extraArgs": ["--explain"],
        "extraVolumes": [{"name": "valkey-ca", "configMap": {"name": "valkey-ca"}}],
        "extraVolumeMounts": [{"name": "valkey-ca", "mountPath": "/run/valkey"}],
        "serviceAccount": {"reviewTokens": true, "annotations": {"example.com/role": "gateway"}},
        "valkey": {
            "url": "redis+sentinel://a:26379,b:26379/primary",
            "passwordSecret": "valkey",
            "sentinelPasswordSecret": "sentinel",
        },
        "admin": {"tokenSecret": "admin"},
        "tlsSecret": "tls",
        "service": {"clusterIP": "10.96.0.10"},
        "sandboxes": {"namespaces": ["default", "fleet"]},
        "networkPolicy": {"metricsFrom": monitoring, "adminFrom": monitoring, "webhookFrom": monitoring},
        "webhook": {
            "enabled": true,
            "policyConfigMap": "pods",
            "agentUid": 1_000_000,
            "secrets": {"API_KEY": "keys/api"},
            "sidecarEnv": {"VAULT_ADDR": "https://vault.example.com"},
            "namespaceSelector": {"matchLabels": {"team": "agents"}},
            "tls": {"certManager": true},
        },
        "monitoring": {
            "labels": {"release": "prometheus"},
            "serviceMonitor": {"enabled": true},
            "alerts": {"enabled": true},
            "dashboard": {"enabled": true},
        },
        "podAnnotations": {"example.com/note": "yes"},
        "podLabels": {"team": "agents"},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "system-cluster-critical",
    })
}

/// `helm template` of the release `edge` in the namespace `fleet`.
pub(super) fn render(world: &World, values: &Value) -> Option<Cmd> {
    helm(world, &["template", "edge", "--namespace=fleet"], values)
}

#[track_caller]
pub(super) fn object<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind} {name}"))
}

fn helm(world: &World, words: &[&str], values: &Value) -> Option<Cmd> {
    let values = world.write("values.json", values.to_string());
    let helm = world.command(tool("helm")?).args(words).arg(source("deploy/helm/lazaret"));
    Some(helm.arg("--values").arg(values))
}

#[test]
fn chart_passes_lint_and_has_the_binary_version() {
    isolated(|world| {
        for values in [fewest_options(), every_option()] {
            let Some(lint) = helm(world, &["lint", "--strict"], &values) else { return };
            lint.ok();
        }
        let chart = documents(&world.read(source("deploy/helm/lazaret/Chart.yaml")));
        assert_eq!(chart[0]["appVersion"], env!("CARGO_PKG_VERSION"));
    });
}

#[test]
fn serve_and_webhook_take_every_flag_that_the_chart_gives() {
    isolated(|world| {
        let Some(render) = render(world, &every_option()) else { return };
        let objects = documents(&render.ok());
        let [container, webhook] = ["edge-lazaret", "edge-lazaret-webhook"].map(|name| {
            &object(&objects, "Deployment", name)["spec"]["template"]["spec"]["containers"][0]
        });
        for container in [container, webhook] {
            let args = container["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
            // Past the flags, it misses the first file that the pod would mount.
            let stopped = world.lazaret(&[]).args(args).output();
            assert!(stopped.stderr.contains("/etc/lazaret/lazaret.yaml"), "{stopped:?}");
        }
        let help = world.lazaret(&["serve", "--help"]).ok();
        for variable in ["LAZARET_VALKEY_PASSWORD", "LAZARET_ADMIN_TOKEN"] {
            assert!(container["env"].to_string().contains(variable) && help.contains(variable));
        }
    });
}

#[test]
fn sandboxes_may_reach_the_proxy_port_and_nothing_else() {
    isolated(|world| {
        let Some(render) = render(world, &fewest_options()) else { return };
        let objects = documents(&render.ok());
        let find = |kind| objects.iter().rfind(|it| it["kind"] == kind).unwrap()["spec"].clone();
        let gateway = json!({
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "fleet"}},
            "podSelector": find("Deployment")["selector"],
        });
        let expected = json!({
            "podSelector": {"matchLabels": {"lazaret/sandbox": "true"}},
            "policyTypes": ["Ingress", "Egress"],
            "egress": [{"ports": [{"port": 3128, "protocol": "TCP"}], "to": [gateway]}],
        });
        assert_eq!(find("NetworkPolicy"), expected);
    });
}

#[test]
fn chosen_sandboxes_are_confined_without_the_default_label() {
    isolated(|world| {
        let own = json!({"matchLabels": {"app": "agent"}});
        for (sandboxes, expected) in [
            (json!({"podSelector": own}), own.clone()),
            (json!({"namespaces": ["agents"], "everyPod": true}), json!({})),
        ] {
            let mut values = fewest_options();
            values["sandboxes"] = sandboxes;
            let Some(render) = render(world, &values) else { return };
            let objects = documents(&render.ok());
            let policy = objects.iter().rfind(|it| it["kind"] == "NetworkPolicy").unwrap();
            assert_eq!(policy["spec"]["podSelector"], expected);
        }
    });
}

#[test]
fn values_that_would_not_do_what_they_seem_to_are_refused() {
    isolated(|world| {
        for (key, value, reason) in [
            ("image", json!({}), "set image.repository"),
            ("policy", json!({}), "give one policy"),
            ("policy", json!({"text": POLICY, "configMap": "mine"}), "give one policy"),
            ("admin", json!({"tokenSecret": "admin"}), "needs valkey.url"),
            ("sandboxes", json!({"everyPod": true}), "cut off the gateway"),
            ("sandboxes", json!({"podSelector": {"app": "agent"}}), "podSelector"),
            ("autoscaling", json!({"enabled": true}), "autoscaling needs valkey.url"),
            ("valkey", json!({"url": "redis://a", "sentinelPasswordSecret": "b"}), "+sentinel://"),
            ("monitoring", json!({"serviceMonitor": {"enabled": true}}), "keep Prometheus out"),
            ("webhook", json!({"enabled": true, "tls": {"secret": "a"}}), "go together"),
            (
                "webhook",
                json!({"enabled": true, "tls": {"secret": "a", "certManager": true}}),
                "not both",
            ),
            ("webhook", json!({"agentUid": 61337}), "agentUid"),
            ("drainSeconds", json!(0), "drainSeconds"),
            ("networkpolicy", json!({"enabled": true}), "networkpolicy"),
        ] {
            let mut values = fewest_options();
            values[key] = value;
            let Some(render) = render(world, &values) else { return };
            let refused = render.output();
            assert!(refused.code != 0 && refused.stderr.contains(reason), "{key}: {refused:?}");
        }
        for (place, value, reason) in [
            ("/podAnnotations", json!({"lazaret/task": "agent"}), "would wait for the webhook"),
            ("/autoscaling", json!({"enabled": true, "minReplicas": 11}), "is above"),
        ] {
            let mut values = every_option();
            *values.pointer_mut(place).unwrap() = value;
            assert!(render(world, &values).unwrap().output().stderr.contains(reason), "{place}");
        }
    });
}

#[test]
fn autoscaler_owns_the_replicas_and_extra_volumes_are_mounted() {
    isolated(|world| {
        let mut values = every_option();
        values["replicas"] = json!(1);
        let Some(render) = render(world, &values) else { return };
        let objects = documents(&render.ok());
        let target =
            &object(&objects, "HorizontalPodAutoscaler", "edge-lazaret")["spec"]["scaleTargetRef"];
        let [kind, name] = ["kind", "name"].map(|field| target[field].as_str().unwrap());
        let mut deployment = object(&objects, kind, name).clone();

        assert!(deployment["spec"]["replicas"].is_null());
        assert_eq!(
            object(&objects, "PodDisruptionBudget", name)["spec"]["selector"],
            deployment["spec"]["selector"]
        );
        let pod = pod(&mut deployment);
        assert_eq!(*named(&pod["volumes"], "valkey-ca"), values["extraVolumes"][0]);
        assert_eq!(
            *named(&pod["containers"][0]["volumeMounts"], "valkey-ca"),
            values["extraVolumeMounts"][0]
        );
    });
}

#[test]
fn webhook_mounts_the_certificate_that_the_api_server_is_told_to_trust() {
    isolated(|world| {
        let name = "edge-lazaret-webhook";
        let objects_with = |tls: Value| {
            let mut values = fewest_options();
            values["webhook"] = json!({"enabled": true, "tls": tls});
            Some(documents(&render(world, &values)?.ok()))
        };
        let mounted = |objects: &[Value]| {
            let volumes =
                &object(objects, "Deployment", name)["spec"]["template"]["spec"]["volumes"];
            named(volumes, "tls")["secret"]["secretName"].clone()
        };
        let configurations = |objects: &[Value]| {
            ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]
                .map(|kind| object(objects, kind, "edge-lazaret-webhook.fleet").clone())
        };

        let Some(own) = objects_with(json!({"secret": "mine", "caBundle": "PEM"})) else { return };
        assert!(mounted(&own) == "mine" && own.iter().all(|it| it["kind"] != "Secret"));
        for configuration in configurations(&own) {
            for webhook in configuration["webhooks"].as_array().unwrap() {
                assert!(
                    webhook["clientConfig"]["caBundle"] == "UEVN"
                        && webhook["failurePolicy"] == "Fail"
                );
            }
        }

        let managed = objects_with(json!({"certManager": true})).unwrap();
        let certificate = &object(&managed, "Certificate", name)["spec"];
        assert_eq!(certificate["secretName"], mounted(&managed));
        assert_eq!(certificate["dnsNames"], json!([format!("{name}.fleet.svc")]));
        for configuration in configurations(&managed) {
            let source =
                &configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
            assert_eq!(*source, format!("fleet/{name}"));
        }
    });
}

/// `helm upgrade --reuse-values` brings no default of a newer chart.
#[test]
fn values_without_the_optional_sections_render_the_same() {
    isolated(|world| {
        let mut values = fewest_options();
        let Some(usual) = render(world, &values).map(Cmd::ok) else { return };
        for section in ["webhook", "monitoring", "autoscaling", "extraVolumes", "extraVolumeMounts"]
        {
            values[section] = Value::Null;
        }
        assert_eq!(render(world, &values).unwrap().ok(), usual);
    });
}

#[test]
fn parent_chart_turns_it_on_and_off() {
    isolated(|world| {
        let Some(helm) = tool("helm") else { return };
        let dependency = json!({"name": "lazaret", "version": "*", "condition": "lazaret.enabled"});
        let chart = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]});
        world.write("parent/Chart.yaml", chart.to_string());
        world.write("parent/values.yaml", json!({"lazaret": fewest_options()}).to_string());
        world.command("mkdir").arg("parent/charts").ok();
        world.command("cp").arg("-r").arg(source("deploy/helm/lazaret")).arg("parent/charts").ok();
        for is_on in [true, false] {
            let switch = format!("--set=lazaret.enabled={is_on}");
            let output = world.command(&helm).args(["template", "parent", &switch]).ok();
            assert_eq!(output.contains("kind: Deployment"), is_on);
        }
    });
}
