//! What `inject` refuses. It then prints nothing, since its reader is usually `kubectl apply`.

use lazaret_integration_tests::{Cmd, isolated};
use serde_json::json;

use super::manifest::{inject, job, pod, write_policy};

#[track_caller]
fn assert_refused(inject: Cmd, reason: &str) {
    let refused = inject.output();
    assert_eq!((refused.code, &*refused.stdout), (2, ""), "{reason}");
    assert!(refused.stderr.contains(reason), "{reason}: {}", refused.stderr);
}

#[test]
fn container_that_could_pass_for_the_sidecar_or_read_its_key_is_refused() {
    isolated(|world| {
        write_policy(world);
        let ports: Vec<_> = (1..=129).map(|port| json!({"containerPort": port})).collect();
        for (key, value, reason) in [
            ("securityContext", json!({"runAsUser": 61337}), "the sidecar's user"),
            ("securityContext", json!({"runAsUser": 0}), "it runs as root"),
            ("securityContext", json!({"runAsUser": "1000"}), "must be a number"),
            ("securityContext", json!({"privileged": true}), "`privileged`"),
            ("securityContext", json!({"allowPrivilegeEscalation": true}), "could become"),
            ("securityContext", json!({"capabilities": {"add": ["NET_RAW"]}}), "NET_RAW"),
            ("envFrom", json!([{"secretRef": {"name": "keys"}}]), "could still read API_KEY"),
            ("volumeMounts", json!([{"name": "lazaret-state"}]), "is the sidecar's"),
            ("volumeMounts", json!([{"name": "a", "mountPath": "/run/lazaret/"}]), "/run/lazaret"),
            ("ports", json!([{"containerPort": 15001}]), "port 15001 is the sidecar's"),
            ("ports", json!(ports), "more than 128 ports"),
            ("env", json!({"API_KEY": "x"}), "`env` must be a list of maps"),
        ] {
            let mut job = job(world);
            pod(&mut job)["containers"][0][key] = value;
            assert_refused(inject(world, job), reason);
        }
    });
}

#[test]
fn pod_that_shares_too_much_is_refused() {
    isolated(|world| {
        write_policy(world);
        let token = json!({"sources": [{"serviceAccountToken": {"path": "token"}}]});
        for (key, value, reason) in [
            ("hostNetwork", json!(true), "on the node itself"),
            ("runtimeClassName", json!("gvisor"), "through a gateway"),
            ("hostPID", json!(true), "`hostPID`"),
            ("shareProcessNamespace", json!(true), "would see the sidecar's process"),
            ("securityContext", json!({}), "pass --agent-uid"),
            ("volumes", json!([{"name": "a", "hostPath": {"path": "/"}}]), "is a `hostPath`"),
            ("volumes", json!([{"name": "a", "projected": token}]), "service-account token"),
            ("volumes", json!([{"name": "a", "secret": {"secretName": "keys"}}]), "still read"),
            ("containers", json!([]), "has no `containers`"),
        ] {
            let mut job = job(world);
            pod(&mut job)[key] = value;
            assert_refused(inject(world, job), reason);
        }
    });
}

#[test]
fn input_that_would_leave_a_pod_unconfined_is_refused() {
    isolated(|world| {
        write_policy(world);
        let mut unknown = job(world);
        unknown["kind"] = json!("Rollout");
        assert_refused(inject(world, format!("{}\n---\n{unknown}", job(world))), "know this kind");
        for (version, kind, spec) in [
            (
                "argoproj.io/v1alpha1",
                "Workflow",
                json!({"templates": [{"script": {"image": "a"}}]}),
            ),
            ("argoproj.io/v1alpha1", "Workflow", json!({"workflowTemplateRef": {"name": "a"}})),
            ("tekton.dev/v1", "Task", json!({"steps": [{"image": "a"}]})),
            ("tekton.dev/v1", "TaskRun", json!({"taskRef": {"resolver": "git"}})),
        ] {
            let other = json!({"apiVersion": version, "kind": kind, "spec": spec});
            assert_refused(
                inject(world, format!("{}\n---\n{other}", job(world))),
                "know this kind",
            );
        }
        let mut other_task = job(world);
        other_task["spec"]["template"]["metadata"] = json!({"annotations": {"lazaret/task": "b"}});
        assert_refused(inject(world, other_task), "but the task is `agent`");
        assert_refused(inject(world, job(world)).arg("--only=agnet"), "`agnet`");
        assert_refused(inject(world, "{apiVersion: v1, kind: Service}"), "there is no pod here");
        assert_refused(inject(world, "services: {}"), "no Kubernetes object");
        assert_refused(inject(world, "kind: Pod\nname: {{ .Values.name }}"), "render a template");
        assert_refused(inject(world, "kind: Pod\nspec: [\n"), "this is not YAML");
        assert_refused(inject(world, " ".repeat(33 << 20)), "larger than 32 MiB");
    });
}

#[test]
fn policy_that_cannot_travel_is_refused() {
    isolated(|world| {
        write_policy(world);
        world.write("roots/test.pem", world.authority().pem() + &world.authority().key_pem());
        assert_refused(inject(world, job(world)), "it holds a private key");
        world.allow(&["example.com"]);
        assert_refused(inject(world, job(world)), "inside the policy's folder");
    });
}
