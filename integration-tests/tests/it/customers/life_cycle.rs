//! Creating, finding and deleting sandboxes.

use super::*;

pub(super) fn wish(customer: &str) -> Value {
    json!({"task": "fix", "params": {"customer": customer}, "labels": {"job": "81"}})
}

#[test]
fn idempotency_key_gives_the_same_sandbox_while_that_lives_also_after_a_restart() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::alone(world);
        let (status, first) = gateway.create_once("a", &wish("acme"));
        assert_eq!(status, 201);
        drop(gateway);
        let gateway = Replica::alone(world);
        let (_, again) = gateway.create_once("a", &wish("acme"));
        assert_eq!((&again["id"], &again["expires"]), (&first["id"], &first["expires"]));
        gateway.get(&Job::of(&again), "/acme/a").ok();

        let (status, answer) = gateway.create_once("a", &wish("globex"));
        assert_eq!((status, &answer["error"]["type"]), (409, &json!("key_reused")));
        assert_ne!(gateway.create_once("b", &wish("acme")).1["id"], first["id"]);
        assert_eq!(gateway.create_once(&"k".repeat(256), &wish("acme")).0, 400);
        gateway.delete(&Job::of(&first));
        assert_ne!(gateway.create_once("a", &wish("acme")).1["id"], first["id"]);
    });
}

#[test]
fn sandboxes_are_found_by_label_and_by_parameter() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::alone(world);
        let jobs = [("acme", 1), ("acme", 2), ("globex", 1)]
            .map(|(customer, job)| gateway.create(customer, json!({"job": job, "tier": "a=b"})).id);
        assert_eq!(gateway.listed("label=tier=a%3Db").len(), 3);
        assert_eq!(gateway.listed("param=customer=acme").len(), 2);
        assert_eq!(gateway.listed("label=job=1&param=customer=acme&label=tier=a=b"), jobs[..1]);
        assert_eq!(gateway.listed("search=GLOB"), jobs[2..]);
        assert_eq!(gateway.listed("label=customer=acme"), [""; 0]);
        assert_eq!(gateway.admin.call("GET", "/v1/sandboxes?label=job", "").0, 400);
        assert_eq!(gateway.admin.events("param=customer=globex", 1).len(), 1);
    });
}

#[test]
fn deleted_sandbox_ends_at_once_and_for_good_and_leaves_nothing() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::alone(world);
        let [deleted, revoked, kept] = [(); 3].map(|()| gateway.create("acme", json!({})));
        let unseen = Job::offline(world, &["--param=customer=acme"]);
        let mut stream = gateway.stream(&deleted, "acme");
        gateway.admin.post(&format!("{}/revoke", revoked.path()), "");
        let known =
            [&deleted, &revoked, &unseen, &deleted].map(|job| gateway.delete(job)["known"].take());
        assert_eq!(known, [true, true, false, false]);
        wait_for_end(&mut stream);

        let assert_gone = |gateway: Replica| {
            for job in [&deleted, &revoked, &unseen] {
                gateway.get(job, "/acme/a").assert_refused(407, "unauthenticated");
                assert_eq!(gateway.admin.call("GET", &job.path(), "").0, 404);
            }
            gateway
                .admin
                .events(&format!("sandbox={}&param=customer=acme&kind=connect", unseen.id), 1);
            gateway.get(&kept, "/acme/a").ok();
            assert_eq!(gateway.listed(""), [&*kept.id]);
            assert_eq!(gateway.admin.get("/v1/revocations")["total"], 0);
        };
        assert_gone(gateway);
        assert_gone(Replica::alone(world));
        assert_eq!(world.read(world.state().join("sandboxes.jsonl")).lines().count(), 1);
    });
}

#[test]
fn sandbox_that_is_known_by_its_address_cannot_be_deleted() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::start(world, "alone", |serve| serve.arg("--task=other"));
        world
            .command("curl")
            .args(["-sk", "--proxy", &gateway.gateway.url(), &format!("https://{API}")])
            .ok();
        let path = format!("/v1/sandboxes/{}", gateway.listed("")[0]);
        let (status, answer) = gateway.admin.call("DELETE", &path, "");
        assert!(status == 409 && answer.to_string().contains("revoke it"), "{answer}");
    });
}

#[test]
fn deletion_that_cannot_be_kept_says_so_each_time() {
    isolated(|world| {
        prepare(world, "", "");
        let gateway = Replica::start(world, "alone", |serve| serve.arg("--replica"));
        let job = gateway.create("acme", json!({}));
        assert_eq!([(); 2].map(|()| gateway.admin.call("DELETE", &job.path(), "").0), [500; 2]);
    });
}

#[test]
fn sandbox_has_its_line_even_if_the_first_call_for_it_failed() {
    isolated(|world| {
        let Some(valkey) = world.valkey(&[]) else { return };
        prepare(world, "", "");
        let gateway = Replica::of_fleet(world, "first");
        // Lets Valkey take the key, but not say so.
        world.ask_valkey(6379, &["client", "pause", "4000", "write"]);
        assert_eq!(gateway.create_once("a", &wish("acme")).0, 503);
        let keys = || world.ask_valkey(6379, &["keys", "*request:*"]);
        wait_until("the key", || !keys().is_empty());
        let id = gateway.create_once("a", &wish("acme")).1["id"].take();
        assert_eq!(gateway.admin.events("kind=admin&search=created", 1)[0]["sandbox"], id);
        drop(valkey);
    });
}
