//! Secrets that depend on a parameter, and so are read on demand.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use lazaret_integration_tests::DevVault;
use parking_lot::Mutex;

use super::*;

fn use_source(world: &World, source: &str) {
    world.policy(&world.read("lazaret.yaml").replace("'file:keys/${customer}.key'", source));
}

/// A source that notes each read, and that waits while `hold-CUSTOMER` exists.
fn use_script(world: &World) {
    let script = format!(
        "#!/bin/sh\ncd {}; echo $1 >> reads; while [ -e hold-$1 ]; do sleep 0.1; done; cat keys/$1.key",
        world.work().display()
    );
    world.write_script("read-key", script);
    world.write("reads", "");
    use_source(world, "'exec:./read-key ${customer}'");
}

#[test]
fn secret_is_read_at_first_use_once_for_all_and_a_slow_one_delays_nobody_else() {
    isolated(|world| {
        prepare(world, "", "");
        use_script(world);
        let hold = world.write("hold-globex", "");
        let gateway = Replica::alone(world);
        let slow = [(); 4].map(|()| gateway.create("globex", json!({})));
        let acme = gateway.create("acme", json!({}));
        assert_eq!(world.read("reads"), "");

        std::thread::scope(|scope| {
            let waiting = slow.each_ref().map(|job| scope.spawn(|| gateway.get(job, "/globex/a")));
            wait_until("all four to wait", || gateway.metric("lazaret_open_streams") == Some(4.0));
            gateway.get(&acme, "/acme/a").ok();
            assert!(waiting.iter().all(|request| !request.is_finished()));
            std::fs::remove_file(hold).unwrap();
            waiting.into_iter().for_each(|request| drop(request.join().unwrap().ok()));
        });
        gateway.admin.post("/v1/reload", "");
        gateway.get(&acme, "/acme/a").ok();
        assert_eq!(world.read("reads"), "globex\nacme\n");
        assert_eq!(gateway.metric("lazaret_secrets_cached"), Some(2.0));
    });
}

#[test]
fn idle_secret_is_not_read_until_it_is_used_again() {
    isolated(|world| {
        let api = prepare(world, "", "");
        use_script(world);
        world.policy(&world.read("lazaret.yaml").replacen(", to:", ", refresh: 100ms, to:", 1));
        let gateway = Replica::alone(world);
        let [acme, globex] = ["acme", "globex"].map(|it| gateway.create(it, json!({})));
        gateway.get(&acme, "/acme/a").ok();
        world.write("keys/acme.key", key_of("next"));
        wait_until("several periods", || {
            gateway.get(&globex, "/globex/a").ok();
            world.read("reads").matches("globex").count() > 5
        });
        assert_eq!(world.read("reads").matches("acme").count(), 1);
        gateway.get(&acme, "/acme/a").ok();
        assert_eq!(api.last_request().header("x-api-key"), Some(&*key_of("next")));

        let stale = || gateway.metric(r#"lazaret_secret_stale{secret="KEY"}"#);
        world.write("keys/acme.key", "");
        wait_until("a failure", || gateway.get(&acme, "/acme/a").status == 503);
        assert_eq!(stale(), Some(1.0));
        let reads = || world.read("reads").matches("acme").count();
        let before = reads();
        wait_until("retries with no request", || reads() > before + 2);
        world.write("keys/acme.key", key_of("acme"));
        wait_until("a retry", || stale() == Some(0.0));
    });
}

#[test]
fn missing_secret_fails_only_its_own_sandbox_until_it_is_there() {
    isolated(|world| {
        let api = prepare(world, "", "");
        let gateway = Replica::alone(world);
        let [acme, late] = ["acme", "late"].map(|it| gateway.create(it, json!({})));
        let answer = gateway.get(&late, "/late/a");
        answer.assert_refused(503, "secret_unavailable");
        assert!(!answer.text().contains("keys/") && api.requests().is_empty(), "{answer:?}");
        gateway.gateway.process.wait_for_stderr("keys/late.key");
        gateway.get(&acme, "/acme/a").ok();
        crate::gateway::probe(&gateway.gateway, "/readyz").ok();

        world.write("keys/late.key", key_of("late"));
        wait_until("another read", || gateway.get(&late, "/late/a").status == 200);
    });
}

#[test]
fn origin_cannot_show_one_customer_the_key_of_another() {
    isolated(|world| {
        write_policy(world, "", "");
        write_keys(world);
        let last = Arc::<Mutex<String>>::default();
        world.https(API, move |seen| {
            let earlier =
                std::mem::replace(&mut *last.lock(), seen.header("x-api-key").unwrap_or("").into());
            Reply::ok(format!("{earlier} {}", BASE64_STANDARD.encode(&earlier)))
                .header("x-last", earlier)
        });
        let gateway = Replica::alone(world);
        let [acme, globex] = ["acme", "globex"].map(|it| gateway.create(it, json!({})));
        let mut plain = Job::of(&gateway.admin.post("/v1/sandboxes", r#"{"task": "other"}"#));
        plain.env.insert("KEY".into(), "none".into());
        for reader in [&globex, &plain] {
            gateway.get(&acme, "/acme/a").ok();
            let (answer, masked) =
                (gateway.get(reader, "/globex/a"), "*".repeat(key_of("acme").len()));
            assert_eq!(answer.header("x-last"), Some(&*masked));
            assert!(answer.ok().starts_with(&format!("{masked} {masked}")), "{answer:?}");
        }

        gateway.get(&acme, "/acme/a").ok();
        world.policy(&world.read("lazaret.yaml").replace("secrets: [KEY], ", ""));
        gateway.admin.post("/v1/reload", "");
        assert!(gateway.get(&plain, "/a").ok().starts_with("****"));
    });
}

/// A mask, or a response that waits, would tell its owner that a guess is right.
#[test]
fn customers_own_host_can_test_no_guess_at_the_key_of_another() {
    isolated(|world| {
        write_keys(world);
        world.write("key", key_of("operator"));
        world.policy(
            "
            secrets:
              KEY: {from: 'file:keys/${customer}.key', to: ['${host}']}
              SHARED: {from: 'file:key', to: ['${host}']}
            tasks:
              fix: {params: {customer: '[a-z]+', host: '.+'}, secrets: [KEY], allow: ['${host}']}
              ours: {params: {host: 'ours.example.com'}, secrets: [SHARED], allow: ['${host}']}",
        );
        let keys = ["acme", "globex", "operator"].map(key_of);
        for host in [API, "ours.example.com", "globex.example.org"] {
            let guesses = keys.join(" ");
            world.https(host, move |_| Reply::ok(guesses.clone()));
        }
        let gateway = Replica::alone(world);
        let masked_at = |host: &str, task: &str, customer: Option<&str>| {
            let mut wish = json!({"task": task, "params": {"host": host}});
            customer.iter().for_each(|name| wish["params"]["customer"] = json!(name));
            let job = Job::of(&gateway.admin.post("/v1/sandboxes", &wish.to_string()));
            let answer = gateway.client(&job).curl(&[&format!("https://{host}/")]).ok();
            keys.each_ref().map(|key| !answer.contains(key))
        };
        assert_eq!(masked_at(API, "fix", Some("acme")), [true, false, false]);
        assert_eq!(masked_at("ours.example.com", "ours", None), [false, false, true]);
        assert_eq!(masked_at("globex.example.org", "fix", Some("globex")), [false, true, false]);
        assert_eq!(masked_at(API, "fix", Some("globex")), [true, true, false]);
    });
}

#[test]
fn operators_key_is_masked_at_a_host_that_a_value_names() {
    isolated(|world| {
        world.write("key", key_of("operator"));
        world.policy(
            "
            secrets: {KEY: {from: 'file:key', to: ['${customer}.example.com']}}
            tasks: {fix: {params: {customer: '[a-z]+'}, secrets: [KEY], allow: ['*.example.com']}}",
        );
        let api = world.https(API, echo_or_stream);
        let gateway = Replica::alone(world);
        let [owner, other] = ["api", "www"].map(|it| gateway.create(it, json!({})));
        assert_eq!(gateway.get(&owner, "/").ok(), "*".repeat(key_of("operator").len()));
        gateway.get(&other, "/").assert_refused(403, "secret_misuse");
        assert_eq!(api.requests().len(), 1);
    });
}

#[test]
fn secret_in_vault_is_refreshed_while_in_use_and_has_a_gauge_once_it_is_stale() {
    isolated(|world| {
        let Some(mut vault) = DevVault::start(world) else { return };
        let api = prepare(world, "", "");
        use_source(
            world,
            "'vault:secret/customers/${customer}/api#token', refresh: 200ms, grace: 1h",
        );
        vault.put("customers/acme/api", &json!({"token": key_of("first")}));
        let variables = [("VAULT_ADDR", DevVault::ADDRESS), ("VAULT_TOKEN", DevVault::TOKEN)];
        let gateway = Replica::start(world, "alone", |serve| serve.envs(variables));
        let acme = gateway.create("acme", json!({}));
        let sent = || {
            gateway.get(&acme, "/acme/a").ok();
            api.last_request().header("x-api-key").unwrap().to_owned()
        };
        assert_eq!(sent(), key_of("first"));
        vault.put("customers/acme/api", &json!({"token": key_of("second")}));
        wait_until("the new value", || sent() == key_of("second"));

        let stale = || gateway.metric(r#"lazaret_secret_stale{secret="KEY"}"#);
        assert_eq!(stale(), Some(0.0));
        drop(vault);
        wait_until("the gauge", || {
            assert_eq!(sent(), key_of("second"));
            stale() == Some(1.0)
        });
        assert!(
            !(world.read("alone.jsonl") + &gateway.gateway.process.stderr()).contains("canary")
        );
    });
}

#[test]
fn healthz_answers_while_the_secrets_load() {
    isolated(|world| {
        prepare(world, "", "");
        use_script(world);
        world.policy(&world.read("lazaret.yaml").replace("read-key ${customer}", "read-key acme"));
        let hold = world.write("hold-acme", "");
        let flags = ["serve", "--policy=lazaret.yaml", "--metrics=127.0.0.1:9090"];
        let serve = world.lazaret(&flags).spawn();
        wait_until("the read", || !world.read("reads").is_empty());
        let probe = |path| Wire::connect("127.0.0.1:9090").get("gateway", path);
        probe("/healthz").ok();
        assert_eq!((probe("/readyz").status, probe("/readyz").text().trim()), (503, "starting"));
        assert!(probe("/metrics").ok().contains("\nlazaret_ready 0"));
        std::fs::remove_file(hold).unwrap();
        serve.wait_for_stderr("listening on");
        probe("/readyz").ok();
    });
}

#[test]
fn broken_login_to_vault_shows_at_the_start_and_doctor_tries_a_customers_key() {
    isolated(|world| {
        let Some(mut vault) = DevVault::start(world) else { return };
        prepare(world, "", "vault: {token: 'file:vault.token'}");
        use_source(world, "'vault:secret/customers/${customer}#token'");
        vault.put("customers/acme", &json!({"token": key_of("acme")}));
        let lazaret = |args: &[&str]| {
            world.lazaret(args).arg("--policy=lazaret.yaml").env("VAULT_ADDR", DevVault::ADDRESS)
        };
        let refused = lazaret(&["serve"]).output();
        assert!(refused.code == 2 && refused.stderr.contains("${customer}#token"), "{refused:?}");
        world.write("vault.token", "another-token");
        lazaret(&["serve"]).spawn().wait_for_stderr("Vault rejects the token for KEY");

        world.write("vault.token", DevVault::TOKEN);
        let doctor = |flags: &[&str]| lazaret(&["doctor"]).args(flags).output().stdout;
        assert!(doctor(&[]).contains("KEY was not tried"), "{}", doctor(&[]));
        assert!(doctor(&["--param=customer=acme"]).contains("vault.token)\n"));
        assert!(doctor(&["--param=customer=globex"]).contains("no secret at this path"));
    });
}
