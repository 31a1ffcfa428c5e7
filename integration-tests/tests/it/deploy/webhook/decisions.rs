//! What the webhook makes of a pod.

use lazaret_integration_tests::{World, isolated};
use serde_json::{Value, json};

use super::{Webhook, creation, new_pod, update};
use crate::deploy::manifest::{documents, inject, named, write_policy};
use crate::deploy::{fixture, params};

const NOTES: &str = "/metadata/annotations";
const AGENT: &str = "/spec/containers/0";
const SIDECAR: &str = "/spec/initContainers/1";

fn start(world: &World) -> Webhook {
    write_policy(world);
    Webhook::start(world, &[])
}

/// A copy in which `key` is set, or a list under it has one more item.
fn with(object: &Value, place: &str, key: &str, value: Value) -> Value {
    let mut changed = object.clone();
    match &mut changed.pointer_mut(place).unwrap()[key] {
        Value::Array(list) => list.push(value),
        other => *other = value,
    }
    changed
}

#[track_caller]
fn assert_denied(outcome: Result<Value, String>, reason: &str) {
    assert!(outcome.as_ref().is_err_and(|why| why.contains(reason)), "{reason}: {outcome:?}");
}

#[test]
fn annotated_pod_gets_what_inject_gives_and_carries_its_policy() {
    isolated(|world| {
        let (webhook, mut pod) = (start(world), new_pod(world));
        pod["spec"]["fieldOfALaterVersion"] = json!(i64::MAX);

        let mut admitted = webhook.create(&pod).unwrap();

        let policy = named(&admitted["spec"]["volumes"], "lazaret-policy");
        let files = policy["projected"]["sources"][0]["downwardAPI"]["items"].as_array().unwrap();
        assert_eq!(files.len(), 2);
        for file in files {
            let name = file["fieldRef"]["fieldPath"].as_str().unwrap().split('\'').nth(1).unwrap();
            let expected = world.read(file["path"].as_str().unwrap());
            assert_eq!(admitted["metadata"]["annotations"][name], expected);
        }
        pod["spec"]["volumes"] = json!([]);
        pod["spec"]["containers"][0]["volumeMounts"] = json!([]);
        let mut injected = documents(&inject(world, pod).ok()).remove(1);
        for pod in [&mut admitted, &mut injected] {
            pod["spec"]["volumes"][1]["projected"]["sources"][0].take();
        }
        assert_eq!(admitted["spec"], injected["spec"]);
        webhook.process.wait_for_stderr("confined agents/agent");
    });
}

#[test]
fn pod_that_names_no_task_is_left_alone() {
    isolated(|world| {
        let (webhook, mut pod) = (start(world), new_pod(world));
        pod["metadata"]["annotations"].take();
        pod["spec"]["hostNetwork"] = json!(true);
        assert_eq!(webhook.create(&pod), Ok(pod.clone()));
        let debugged = with(&pod, "/spec", "ephemeralContainers", json!([{"name": "debugger"}]));
        for path in ["/mutate", "/validate"] {
            let review = update("ephemeralcontainers", &pod, &debugged);
            assert_eq!(webhook.admit(path, &review), Ok(debugged.clone()));
        }
    });
}

#[test]
fn pod_that_cannot_be_confined_or_brings_a_sidecar_is_denied() {
    isolated(|world| {
        let (webhook, pod) = (start(world), new_pod(world));
        let token = json!({"sources": [{"serviceAccountToken": {"path": "token"}}]});
        for (place, key, value, reason) in [
            (NOTES, "lazaret/task", json!("agnet"), "`agnet`"),
            (NOTES, "lazaret/task", json!(""), "task"),
            (NOTES, "lazaret/params.customer", json!("acme"), "a pod may set"),
            (NOTES, "lazaret/file.lazaret.yaml", json!("version: 1"), "a pod may set"),
            (NOTES, "lazaret/keys", json!("API_KEY=other/key"), "a pod may set"),
            (NOTES, "lazaret/variables", json!(""), "either `lazaret inject` or"),
            (NOTES, "lazaret/checksum", json!("0"), "not as this webhook made it"),
            ("/spec", "initContainers", json!([{"name": "lazaret"}]), "is the sidecar's"),
            ("/spec", "volumes", json!({"name": "lazaret-policy"}), "is the sidecar's"),
            (
                "/spec",
                "volumes",
                json!({"name": "own", "projected": token}),
                "service-account token",
            ),
            ("/spec", "hostNetwork", json!(true), "on the node itself"),
            ("/spec", "runtimeClassName", json!("gvisor"), "through a gateway"),
            ("/spec", "securityContext", json!({}), "--agent-uid"),
            ("", "spec", json!("text"), "must be a map"),
            (AGENT, "securityContext", json!({"runAsUser": 61337}), "the sidecar's user"),
            (
                AGENT,
                "envFrom",
                json!([{"secretRef": {"name": "keys"}}]),
                "could still read API_KEY",
            ),
        ] {
            assert_denied(
                webhook.admit("/mutate", &creation(&with(&pod, place, key, value))),
                reason,
            );
        }
        webhook.process.wait_for_stderr("denied agents/agent: with `hostNetwork`");
    });
}

#[test]
fn second_call_confines_what_was_added_and_keeps_the_clusters_defaults() {
    isolated(|world| {
        let webhook = start(world);
        let once = webhook.create(&new_pod(world)).unwrap();
        assert_eq!(webhook.create(&once).as_ref(), Ok(&once));

        let limits = json!({"limits": {"cpu": "1"}});
        let mut changed = with(&once, SIDECAR, "resources", limits.clone());
        changed["spec"]["initContainers"]
            .as_array_mut()
            .unwrap()
            .insert(0, json!({"name": "mesh"}));
        let twice = webhook.create(&changed).unwrap();

        let [_, sidecar, mesh] = &twice["spec"]["initContainers"].as_array().unwrap()[..] else {
            panic!("{twice}")
        };
        assert_eq!(sidecar["resources"], limits);
        assert_eq!(mesh["securityContext"]["capabilities"]["drop"], json!(["ALL"]));
    });
}

#[test]
fn sidecar_from_another_policy_passes_the_check_but_never_survives_a_new_pod() {
    isolated(|world| {
        let earlier = start(world).create(&new_pod(world)).unwrap();
        world.policy("tasks: {agent: {allow: [example.com]}}\nupstream:\n  ca_files: []");
        let webhook = Webhook::start(world, &[]);

        assert!(webhook.admit("/validate", &creation(&earlier)).is_ok());
        let copy = webhook.create(&earlier).unwrap();
        let notes = &copy["metadata"]["annotations"];
        assert_eq!(notes["lazaret/file.lazaret.yaml"], world.read("lazaret.yaml"));
        assert!(
            notes["lazaret/file.roots-1.pem"].is_null() && !copy.to_string().contains("API_KEY")
        );
    });
}

#[test]
fn change_by_a_later_webhook_is_denied_if_it_weakens_the_pod() {
    isolated(|world| {
        let webhook = start(world);
        let pod = webhook.create(&new_pod(world)).unwrap();
        let check = |pod: &Value| webhook.admit("/validate", &creation(pod));
        let context = pod["spec"]["containers"][0]["securityContext"].clone();
        let harmless = json!({"name": "logger", "securityContext": context});
        assert!(check(&with(&pod, "/spec", "containers", harmless.clone())).is_ok());

        let (changed, context) =
            ("not as this webhook made it", &*format!("{AGENT}/securityContext"));
        let mount = |name| json!({"name": name, "mountPath": "/mnt"});
        for (place, key, value, reason) in [
            (SIDECAR, "image", json!("other"), changed),
            (SIDECAR, "args", json!("--policy=/other"), changed),
            (SIDECAR, "env", json!({"name": "VAULT_ADDR", "value": "https://other"}), changed),
            (SIDECAR, "volumeMounts", mount("other"), changed),
            ("/spec/volumes/1", "projected", json!({"sources": []}), changed),
            (NOTES, "lazaret/file.lazaret.yaml", json!("version: 1"), changed),
            ("/spec", "containers", json!({"name": "mesh"}), "could become the sidecar's user"),
            (context, "allowPrivilegeEscalation", Value::Null, "could become the sidecar's user"),
            (context, "capabilities", json!({}), "could become the sidecar's user"),
            (context, "runAsUser", json!(61337), "whose traffic is not redirected"),
            (AGENT, "volumeMounts", mount("lazaret-state"), "is the sidecar's"),
            (AGENT, "volumeMounts", mount("lazaret-trust"), "could write to"),
            (
                AGENT,
                "envFrom",
                json!([{"secretRef": {"name": "keys"}}]),
                "could still read API_KEY",
            ),
            ("/spec", "shareProcessNamespace", json!(true), "would see the sidecar's process"),
        ] {
            assert_denied(check(&with(&pod, place, key, value)), reason);
        }
        let mut overtaken = pod.clone();
        overtaken["spec"]["initContainers"].as_array_mut().unwrap().insert(0, harmless);
        assert_denied(check(&overtaken), "before the sidecar");
        assert_denied(check(&new_pod(world)), "has no sidecar");
    });
}

#[test]
fn running_pod_keeps_its_policy_and_its_sidecars_image() {
    isolated(|world| {
        let webhook = start(world);
        let pod = webhook.create(&new_pod(world)).unwrap();
        let check = |old: &Value, new: &Value| webhook.admit("/validate", &update("", old, new));
        assert!(check(&pod, &with(&pod, NOTES, "tekton.dev/ready", json!("READY"))).is_ok());
        assert!(check(&pod, &with(&pod, AGENT, "image", json!("nop"))).is_ok());

        let bare = with(&pod, "/metadata", "annotations", json!({}));
        for changed in [
            with(&pod, NOTES, "lazaret/file.lazaret.yaml", json!("version: 1")),
            with(&pod, NOTES, "lazaret/param.customer", json!("acme")),
            with(&pod, SIDECAR, "image", json!("other")),
            bare.clone(),
        ] {
            assert_denied(check(&pod, &changed), "is fixed");
        }
        // As when a pod is taken from a warm pool: it would only look confined.
        assert_denied(
            check(&bare, &with(&bare, NOTES, "lazaret/task", json!("agent"))),
            "is fixed",
        );
        let binding = json!({"kind": "Binding", "metadata": pod["metadata"]});
        assert_denied(webhook.admit("/validate", &creation(&binding)), "is fixed");
    });
}

#[test]
fn debug_container_is_confined_or_denied() {
    isolated(|world| {
        let webhook = start(world);
        let pod = webhook.create(&new_pod(world)).unwrap();
        let debug = |pod: &Value, new: &Value| {
            let new = webhook.admit("/mutate", &update("ephemeralcontainers", pod, new))?;
            webhook.admit("/validate", &update("ephemeralcontainers", pod, &new))
        };
        let asked = with(&pod, "/spec", "ephemeralContainers", json!([{"name": "first"}]));

        let debugged = debug(&pod, &asked).unwrap();

        let (first, agent) =
            (&debugged["spec"]["ephemeralContainers"][0], &pod["spec"]["containers"][0]);
        for field in ["env", "volumeMounts", "securityContext"] {
            assert_eq!(first[field], agent[field]);
        }
        assert_eq!(debug(&pod, &debugged).as_ref(), Ok(&debugged));
        for (key, value, reason) in [
            (
                "securityContext",
                json!({"capabilities": {"add": ["SYS_PTRACE"]}}),
                "--profile=restricted",
            ),
            ("securityContext", json!({"runAsUser": 61337}), "the sidecar's user"),
            ("targetContainerName", json!("lazaret"), "another --target"),
            ("volumeMounts", json!([{"name": "lazaret-account"}]), "is the sidecar's"),
            ("envFrom", json!([{"secretRef": {"name": "keys"}}]), "could still read API_KEY"),
        ] {
            let second = json!({"name": "second", key: value});
            assert_denied(
                debug(&debugged, &with(&debugged, "/spec", "ephemeralContainers", second)),
                reason,
            );
        }
    });
}

#[test]
fn sidecar_gets_only_its_own_tasks_keys_from_the_flags() {
    isolated(|world| {
        world.policy(
            "
            secrets:
              API_KEY: {from: env:API_KEY, to: [api.example.com]}
              BILLING: {from: env:AWS_BILLING, to: [pay.example.com]}
            tasks:
              agent: {secrets: [API_KEY], allow: [api.example.com]}
              refund: {secrets: [BILLING], allow: [pay.example.com]}
            upstream:
              ca_files: []",
        );
        let flags = [
            "--secret=API_KEY=keys/api",
            "--secret=BILLING=pay",
            "--secret=AWS_BILLING=pay",
            "--secret=VAULT_TOKEN=vault",
        ];
        let pod = Webhook::start(world, &flags).create(&new_pod(world)).unwrap();
        let variables = pod.pointer(SIDECAR).unwrap()["env"].as_array().unwrap().iter();
        assert_eq!(Vec::from_iter(variables.map(|it| &it["name"])), ["API_KEY", "VAULT_TOKEN"]);
    });
}

#[test]
fn parameters_are_checked_and_choose_the_customers_key() {
    isolated(|world| {
        params::write_policy(world);
        let webhook =
            Webhook::start(world, &["--secret=KEY_acme=acme", "--secret=KEY_other=other"]);
        let mut pod = with(&new_pod(world), NOTES, "lazaret/label.job", json!("$(KEY_acme)"));
        pod["spec"]["containers"][0]["env"].take();
        let create = |customer| {
            webhook.create(&with(&pod, NOTES, "lazaret/param.customer", json!(customer)))
        };

        let admitted = create("acme").unwrap();

        assert_eq!(
            params::values_in(&admitted["spec"]),
            ["--param=customer=acme", "--label=job=$$(KEY_acme)"]
        );
        let key = json!({"secretKeyRef": {"name": "acme", "key": "KEY_acme"}});
        assert_eq!(
            admitted.pointer(SIDECAR).unwrap()["env"],
            json!([{"name": "KEY_acme", "valueFrom": key}])
        );
        assert_denied(create("*"), "customer");
        assert_denied(create("third"), "--secret KEY_third=");
        assert_denied(webhook.create(&pod), "customer");
    });
}

#[test]
fn argo_pod_needs_its_token_as_a_secret_of_the_task() {
    isolated(|world| {
        let folder = "/var/run/secrets/kubernetes.io/serviceaccount";
        world.policy(&format!(
            "
            secrets:
              KUBE_TOKEN: {{from: 'file:{folder}/token', to: [10.96.0.1]}}
            tasks:
              workflow: {{secrets: [KUBE_TOKEN], allow: [10.96.0.1]}}
              agent: {{allow: [api.example.com]}}
            upstream:
              ca_files: []"
        ));
        let (webhook, pod) =
            (Webhook::start(world, &[]), documents(&fixture("controller-pods.yaml")).remove(0));

        let admitted = webhook.create(&pod).unwrap();

        let placeholder = &named(&admitted["spec"]["containers"][0]["env"], "KUBE_TOKEN")["value"];
        assert_eq!(admitted["metadata"]["annotations"]["lazaret/token"], *placeholder);
        assert_eq!(webhook.create(&admitted).as_ref(), Ok(&admitted));
        assert_denied(
            webhook.create(&with(&pod, NOTES, "lazaret/task", json!("agent"))),
            "Argo's executor",
        );
        let own = json!({"name": "exec-sa-token", "mountPath": folder});
        assert_denied(
            webhook.create(&with(&pod, AGENT, "volumeMounts", own)),
            "executor.serviceAccountName",
        );
    });
}

#[test]
fn sidecar_gets_only_its_own_customers_key() {
    isolated(|world| {
        super::super::params::write_policy(world);
        world.policy(&world.read("lazaret.yaml").replace("env:KEY_", "env:AWS_KEY_"));
        let refused = super::command(world).arg("--secret=API_KEY=keys/one").output();
        assert!(refused.stderr.contains("every customer the same key"), "{refused:?}");

        let flags = ["--secret=AWS_KEY_acme=keys/acme", "--secret=AWS_KEY_globex=keys/globex"];
        let (webhook, mut pod) = (Webhook::start(world, &flags), new_pod(world));
        pod["metadata"]["annotations"]["lazaret/param.customer"] = json!("acme");
        let spec = webhook.create(&pod).unwrap()["spec"].to_string();
        assert!(spec.contains("AWS_KEY_acme") && !spec.contains("AWS_KEY_globex"), "{spec}");
    });
}
