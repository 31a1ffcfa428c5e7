//! Revoking all of a customer's sandboxes, and listing what is revoked.

use super::*;

const ACME: &str = r#"{"params": {"customer": "acme"}, "why": "unpaid"}"#;

#[test]
fn revocation_of_a_customer_holds_for_sandboxes_seen_or_not_until_it_is_lifted() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::alone(world);
        let [running, globex] = ["acme", "globex"].map(|it| gateway.create(it, json!({})));
        let unseen = Job::offline(world, &["--param=customer=acme"]);
        let mut stream = gateway.stream(&running, "acme");
        let made = gateway.admin.post("/v1/revocations", ACME);
        assert_eq!((&made["sandboxes"], &made["until"]), (&json!(1), &Value::Null));
        assert_eq!(gateway.admin.post("/v1/revocations", ACME)["id"], made["id"]);
        wait_for_end(&mut stream);

        drop(gateway);
        let gateway = Replica::alone(world);
        let later = gateway.create("acme", json!({}));
        gateway.admin.post(&format!("{}/reinstate", later.path()), "");
        for job in [&running, &unseen, &later] {
            gateway.get(job, "/acme/a").assert_refused(403, "quarantined");
            assert_eq!(gateway.admin.get(&job.path())["revoked"]["why"], "unpaid");
        }
        gateway.get(&globex, "/globex/a").ok();

        gateway.admin.post(&format!("{}/revoke", later.path()), "");
        assert_eq!(gateway.admin.get("/v1/revocations")["total"], 2);
        let lift = || {
            gateway
                .admin
                .call("DELETE", &format!("/v1/revocations/{}", made["id"].as_str().unwrap()), "")
                .0
        };
        assert_eq!([lift(), lift()], [200, 200]);
        gateway.get(&unseen, "/acme/a").ok();
        gateway.get(&later, "/acme/a").assert_refused(403, "quarantined");
    });
}

#[test]
fn group_needs_all_its_values_and_a_slip_revokes_nobody() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::alone(world);
        let [both, one] = [json!({"run": "7", "tier": "free"}), json!({"run": "7"})]
            .map(|labels| gateway.create("acme", labels));
        for body in [
            "",
            r#"{"params": {}}"#,
            r#"{"params": {"custmer": "acme"}}"#,
            r#"{"params": {"customer": "Acme"}}"#,
            r#"{"label": {"a": "b"}}"#,
        ] {
            assert_eq!(gateway.admin.call("POST", "/v1/revocations", body).0, 400, "{body}");
        }
        gateway.admin.post("/v1/revocations", r#"{"labels": {"run": 7, "tier": "free"}}"#);
        gateway.get(&both, "/acme/a").assert_refused(403, "quarantined");
        gateway.get(&one, "/acme/a").ok();
    });
}

#[test]
fn revocation_ends_with_its_token_in_memory_and_in_valkey() {
    isolated(|world| {
        let Some(_valkey) = world.valkey(&[]) else { return };
        prepare(world, "", "");
        let [first, second] = ["first", "second"].map(|name| Replica::of_fleet(world, name));
        let created = first.admin.post("/v1/sandboxes", r#"{"task": "other", "ttl": "5s"}"#);
        second.admin.post(&format!("{}/revoke", Job::of(&created).path()), "");
        let listed = first.admin.get("/v1/revocations");
        assert_eq!(listed["revocations"][0]["until"], created["expires"]);
        for name in ["revocations", "sandboxes"] {
            let stream = world.ask_valkey(6379, &["keys", &format!("*:{name}")]);
            wait_until(name, || world.ask_valkey(6379, &["xlen", &stream]) == "0");
        }
        wait_until("the count", || first.metric("lazaret_revoked_sandboxes") == Some(0.0));
    });
}

#[test]
fn principal_of_one_task_reaches_no_sandbox_of_another() {
    isolated(|world| {
        let principal = |name: &str, may: &str| {
            world.write(name, format!("the-token-of-{name}"));
            format!("{name}: {{token: 'file:{name}', may: [{may}], tasks: [fix]}}")
        };
        let principals =
            [principal("scheduler", "create, revoke"), principal("lead", "revoke, approve")];
        prepare(world, "", &format!("admin: {{principals: {{{}}}}}", principals.join(", ")));
        let gateway = Replica::alone(world);
        let [scheduler, lead] = ["scheduler", "lead"].map(|name| {
            Admin::of(world, &gateway.gateway.process, &format!("the-token-of-{name}"))
        });
        let own = gateway.create("acme", json!({"run": "7"}));
        let foreign = Job::of(
            &gateway.admin.post("/v1/sandboxes", r#"{"task": "other", "labels": {"run": "7"}}"#),
        );
        assert_eq!(scheduler.call("DELETE", &foreign.path(), "").0, 403);

        assert_eq!(
            scheduler.call("POST", "/v1/revocations", r#"{"params": {"team": "a"}}"#).0,
            400
        );
        gateway.admin.post(&format!("{}/revoke", foreign.path()), "");
        assert_eq!(scheduler.get("/v1/revocations")["total"], 0);
        gateway.admin.post(&format!("{}/reinstate", foreign.path()), "");

        let limited = scheduler.post("/v1/revocations", r#"{"labels": {"run": "7"}}"#);
        gateway.get(&own, "/acme/a").assert_refused(403, "quarantined");
        assert_eq!(gateway.admin.get(&foreign.path())["revoked"], Value::Null);
        let whole = gateway.admin.post("/v1/revocations", r#"{"labels": {"run": "7"}}"#);
        assert_eq!(scheduler.get("/v1/revocations")["total"], 2);
        let lift = |by: &Admin, it: &Value| {
            by.call("DELETE", &format!("/v1/revocations/{}", it["id"].as_str().unwrap()), "").0
        };
        assert_eq!(
            [lift(&scheduler, &limited), lift(&lead, &whole), lift(&lead, &limited)],
            [403, 403, 200]
        );

        // A key is its caller's own, and a deletion can be repeated.
        let args = ["-H", "Idempotency-Key: a", "-d", &life_cycle::wish("acme").to_string()];
        let theirs: Value = scheduler.curl("/v1/sandboxes", &args).1.parse().unwrap();
        assert_ne!(gateway.create_once("a", &life_cycle::wish("acme")).1["id"], theirs["id"]);
        (0..2).for_each(|_| assert_eq!(scheduler.call("DELETE", &own.path(), "").0, 200));
        let unknown = Job::offline(world, &["--param=customer=globex"]);
        assert_eq!(scheduler.call("DELETE", &unknown.path(), "").0, 404);
        gateway.get(&unknown, "/globex/a").ok();
    });
}

#[test]
fn principal_of_all_of_a_customers_tasks_revokes_it_in_their_successors_too() {
    isolated(|world| {
        world.write("scheduler", "the-token-of-the-scheduler");
        let principal = "{token: 'file:scheduler', may: [revoke, approve], tasks: [fix]}";
        prepare(world, "", &format!("admin: {{principals: {{scheduler: {principal}}}}}"));
        let gateway = Replica::alone(world);
        let scheduler = Admin::of(world, &gateway.gateway.process, "the-token-of-the-scheduler");
        let made = scheduler.post("/v1/revocations", ACME);

        world.policy(&world.read("lazaret.yaml").replace("fix", "mend"));
        gateway.admin.post("/v1/reload", "");
        let wish = r#"{"task": "mend", "params": {"customer": "acme"}}"#;
        let job = Job::of(&gateway.admin.post("/v1/sandboxes", wish));
        gateway.get(&job, "/acme/a").assert_refused(403, "quarantined");
        let path = format!("/v1/revocations/{}", made["id"].as_str().unwrap());
        assert_eq!(scheduler.call("DELETE", &path, "").0, 200);
        gateway.get(&job, "/acme/a").ok();
    });
}
