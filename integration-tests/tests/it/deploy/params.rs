//! A pod's parameters and labels, under `inject`.

use lazaret_integration_tests::{Cmd, World, isolated};
use serde_json::{Value, json};

use super::manifest::{documents, inject, job, named, pod};

pub(super) fn write_policy(world: &World) {
    world.policy(
        "
        secrets:
          API_KEY: {from: 'env:KEY_${customer}', to: ['${customer}.example.com']}
        tasks:
          agent:
            params: {customer: '[a-z]+'}
            secrets: [API_KEY]
            allow: ['${customer}.example.com']
        upstream:
          ca_files: []",
    );
}

/// The sidecar's `--param` and `--label` arguments.
pub(super) fn values_in(spec: &Value) -> Vec<&str> {
    let all = named(&spec["initContainers"], "lazaret")["args"].as_array().unwrap().iter();
    let all = all.map(|argument| argument.as_str().unwrap());
    all.filter(|it| it.starts_with("--param") || it.starts_with("--label")).collect()
}

fn inject_annotated(world: &World, annotations: Value) -> Cmd {
    let mut job = job(world);
    job["spec"]["template"]["metadata"] = json!({"annotations": annotations});
    inject(world, job)
}

#[test]
fn annotations_and_flags_reach_the_sidecar_and_choose_its_key() {
    isolated(|world| {
        write_policy(world);
        let notes = json!({"lazaret/param.customer": "acme", "lazaret/label.note": "$(KEY_acme)"});

        let output = inject_annotated(world, notes).arg("--label=job=81").ok();

        let spec = pod(&mut documents(&output)[1]).take();
        let expected = ["--param=customer=acme", "--label=job=81", "--label=note=$$(KEY_acme)"];
        assert_eq!(values_in(&spec), expected);
        assert_eq!(named(&spec["initContainers"], "lazaret")["env"][0]["name"], "KEY_acme");
        assert_eq!(inject(world, &output).arg("--label=job=81").ok(), output);
        let by_flag = inject(world, job(world)).arg("--param=customer=acme").ok();
        assert_eq!(values_in(pod(&mut documents(&by_flag)[1])), expected[..1]);
    });
}

#[test]
fn missing_bad_or_contradictory_value_is_refused() {
    isolated(|world| {
        write_policy(world);
        for (notes, flag, reason) in [
            (json!({}), "--label=a=b", "customer"),
            (json!({"lazaret/param.customer": "*"}), "--label=a=b", "customer"),
            (json!({"lazaret/param.customer": "acme"}), "--param=customer=other", "given twice"),
            (json!({"lazaret/param.region": "eu"}), "--param=customer=acme", "region"),
            (json!({"lazaret/label.job": "a\nb"}), "--param=customer=acme", "printable text"),
            (json!({"lazaret/label.job": 81}), "--param=customer=acme", "printable text"),
        ] {
            let refused = inject_annotated(world, notes).arg(flag).output();
            assert!(refused.code == 2 && refused.stderr.contains(reason), "{reason}: {refused:?}");
        }
    });
}

#[test]
fn pod_gets_no_key_of_another_customer() {
    isolated(|world| {
        write_policy(world);
        let acme = || inject(world, job(world)).arg("--param=customer=acme");
        let refused = acme().arg("--secret=API_KEY=keys/one").output();
        assert!(refused.stderr.contains("every customer the same key"), "{refused:?}");

        let flags = ["--secret=KEY_acme=acme", "--secret=KEY_globex=globex", "--env=KEY_globex=a"];
        let output = acme().args(flags).ok();
        assert!(output.contains("KEY_acme") && !output.contains("globex"), "{output}");

        let mut job = job(world);
        let own =
            json!({"name": "API_KEY", "valueFrom": {"secretKeyRef": {"name": "a", "key": "k"}}});
        pod(&mut job)["containers"][0]["env"] = json!([own]);
        let mut injected =
            documents(&inject(world, job).arg("--param=customer=acme").ok()).remove(1);
        injected["spec"]["template"]["metadata"]["annotations"]["lazaret/param.customer"] =
            json!("globex");
        let again = inject(world, injected).output();
        assert!(again.stderr.contains("would have no KEY_globex"), "{again:?}");
    });
}

#[test]
fn token_of_a_store_is_not_taken_for_a_customers_key() {
    isolated(|world| {
        world.policy(
            "secrets: {OWN: {from: 'env:${customer}_TOKEN', to: [a.example]}, ALL: {from: 'vault:kv/all', to: [a.example]}}\n\
             tasks: {agent: {params: {customer: '[a-z]+'}, secrets: [OWN, ALL]}}\nupstream:\n  ca_files: []",
        );
        let flags =
            ["--param=customer=acme", "--secret=acme_TOKEN=a", "--secret=VAULT_TOKEN=vault"];
        let output = inject(world, job(world)).args(flags).ok();
        assert!(pod(&mut documents(&output)[1]).to_string().contains("VAULT_TOKEN"));
    });
}
