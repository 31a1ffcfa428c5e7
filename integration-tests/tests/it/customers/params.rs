//! Tasks with `params`, from the command line to the trail.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;

#[test]
fn each_customer_gets_its_own_key_and_its_own_paths() {
    isolated(|world| {
        let api = prepare(world, "env: {WHO: 'job of ${customer}'}", "");
        let gateway = Replica::alone(world);
        let acme = gateway.create("acme", json!({"job": 81}));
        let globex = Job::offline(world, &["--param", "customer=globex", "--label", "job=82"]);
        for (job, customer, other) in [(&acme, "acme", "globex"), (&globex, "globex", "acme")] {
            assert_eq!(job.env["WHO"], format!("job of {customer}"));
            assert_eq!(
                gateway.get(job, &format!("/{customer}/a")).ok(),
                "*".repeat(key_of(customer).len())
            );
            assert_eq!(api.last_request().header("x-api-key"), Some(&*key_of(customer)));
            gateway.get(job, &format!("/{other}/a")).assert_refused(403, "not_allowed");
        }

        let trail = lazaret_integration_tests::Audit::at(world.work().join("alone.jsonl"));
        let version = gateway.admin.get("/v1/status")["policy"]["version"].take();
        trail.wait_for(json!({
            "path": "/acme/a", "params": {"customer": "globex"}, "labels": {"job": "82"},
            "replica": "alone", "policy_version": version,
        }));
        let log = |filter| world.lazaret(&["log", "alone.jsonl", filter]).ok();
        for filter in ["--param=customer=acme", "--label=job=81"] {
            let lines = log(filter);
            assert!(
                lines.contains("customer=acme job=81") && !lines.contains(&globex.id),
                "{lines}"
            );
        }
        let replayed = world.lazaret(&["check", "--replay", "alone.jsonl"]).ok();
        assert!(replayed.contains("0 now refused, 0 now allowed, 4 unchanged"), "{replayed}");
    });
}

#[test]
fn values_that_do_not_suit_are_refused_when_the_sandbox_is_made() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::alone(world);
        for (task, params, cause) in [
            ("fix", json!({}), "needs the parameter `customer`"),
            ("fix", json!({"customer": "acme/../globex"}), "must match"),
            ("fix", json!({"customer": "acme", "custmer": "a"}), "unknown parameter `custmer`"),
            ("fix", json!({"customer": "a\nb"}), "printable"),
            ("fix", json!({"customer": ["acme"]}), "must be a string"),
            ("other", json!({"customer": "acme"}), "takes no parameters"),
        ] {
            let wish = json!({"task": task, "params": params}).to_string();
            let (status, answer) = gateway.admin.call("POST", "/v1/sandboxes", &wish);
            assert!(status == 400 && answer.to_string().contains(cause), "{answer}");
        }
        for command in [&["env"][..], &["explain", "GET", API], &["serve"], &["run", "--", "true"]]
        {
            let refused =
                world.lazaret(&command[..1]).args(["--task=fix", "--policy=lazaret.yaml"]);
            let refused = refused.args(&command[1..]).output();
            assert!(
                refused.code > 1 && refused.stderr.contains("needs the parameter"),
                "{refused:?}"
            );
        }
    });
}

#[test]
fn sandbox_cannot_change_the_values_in_its_token() {
    isolated(|world| {
        let api = prepare(world, "", "");
        let gateway = Replica::alone(world);
        let mut job = gateway.create("acme", json!({}));
        let claims = job.env["HTTPS_PROXY"].split('.').nth(1).unwrap().to_owned();
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(&claims).unwrap()).unwrap();
        let forged = BASE64_URL_SAFE_NO_PAD.encode(text.replace("acme", "globex"));
        job.env.values_mut().for_each(|value| *value = value.replace(&claims, &forged));
        gateway.get(&job, "/globex/a").assert_refused(407, "unauthenticated");
        assert!(api.requests().is_empty());
    });
}

#[test]
fn reload_reaches_running_sandboxes_and_ends_those_whose_values_no_longer_suit() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::alone(world);
        let [acme, globex] = ["acme", "globex"].map(|it| gateway.create(it, json!({})));
        let plain = Job::of(&gateway.admin.post("/v1/sandboxes", r#"{"task": "other"}"#));
        let (mut kept, mut ended) =
            (gateway.stream(&acme, "acme"), gateway.stream(&globex, "globex"));
        write_policy(world, &format!("deny: ['{API}/${{customer}}/private']"), "");
        let text = world.read("lazaret.yaml").replace("[a-z0-9-]+", "a[a-z]+");
        world.policy(&text.replace("other: {", "other: {params: {team: '.+'}, "));
        gateway.admin.post("/v1/reload", "");

        wait_for_end(&mut ended);
        (0..5).for_each(|_| drop(kept.read_chunk().unwrap()));
        gateway.get(&acme, "/acme/private").assert_refused(403, "denied_by_rule");
        for (job, cause) in [(&globex, "must match a[a-z]+"), (&plain, "has no values")] {
            let (answer, _) = gateway.client(job).connect(&format!("{API}:443"));
            assert!(answer.status == 407 && answer.text().contains(cause), "{answer:?}");
        }
    });
}

#[test]
fn run_takes_values_and_shows_a_customer_nothing_of_the_others() {
    isolated(|world| {
        let api = prepare(world, "", "");
        let run = |customer: &str, script: &str| {
            world
                .run(&[
                    "--task=fix",
                    "--param",
                    &format!("customer={customer}"),
                    "--",
                    "sh",
                    "-c",
                    script,
                ])
                .ok()
        };
        let script = format!(
            "echo mine > ~/note; cat keys/*; curl -sH \"x-api-key: $KEY\" https://{API}/acme/a"
        );
        assert!(!run("acme", &script).contains("canary"));
        assert_eq!(api.only_request().header("x-api-key"), Some(&*key_of("acme")));
        world.audit().wait_for(json!({"path": "/acme/a", "params": {"customer": "acme"}}));
        assert_eq!(run("acme", "cat ~/note").trim(), "mine");
        assert_eq!(run("globex", "cat ~/note 2>/dev/null || true"), "");
    });
}

#[test]
fn listener_gives_its_callers_the_values_of_its_flags() {
    isolated(|world| {
        let api = prepare(world, "", "");
        for more in [&[][..], &["--sidecar"]] {
            let flags = ["--task=fix", "--param=customer=acme", "--label=pod=a"];
            let gateway = Replica::start(world, "listener", |serve| serve.args(flags).args(more));
            let get = |path| {
                let curl = world.command("curl").args([
                    "-s",
                    "--proxy",
                    &gateway.gateway.url(),
                    "--cacert",
                ]);
                curl.arg(world.state().join("ca.crt")).arg(format!("https://{API}{path}")).ok()
            };
            assert!(get("/globex/a").contains("not_allowed") && get("/acme/a").is_empty());
            assert!(!gateway.listed("label=pod=a&param=customer=acme").is_empty());
        }
        assert_eq!(api.requests().len(), 2);
    });
}

#[test]
fn request_that_is_still_held_keeps_no_old_rules_in_force() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::alone(world);
        let job = gateway.create("acme", json!({}));
        let mut held = gateway.client(&job).https(API);
        held.send(format!("POST /ask HTTP/1.1\r\nHost: {API}\r\nContent-Length: 0\r\n\r\n"));
        gateway.admin.question();
        write_policy(world, &format!("deny: ['{API}/*/a']"), "");
        gateway.admin.post("/v1/reload", "");
        gateway.get(&job, "/acme/a").assert_refused(403, "denied_by_rule");
    });
}
