//! Any replica lists, answers and deletes what another has.

use super::life_cycle::wish;
use super::*;

/// All that the manual has operators grant.
const RIGHTS: &str = "--user default on nopass ~lazaret:* +select +time +get +set +expire +xadd +xrange \
                      +xdel +zadd +zincrby +zrange --user test on >test ~* +@all";

fn pair(world: &World) -> Option<(lazaret_integration_tests::Running, [Replica<'_>; 2])> {
    let valkey = world.valkey(&Vec::from_iter(RIGHTS.split(' ')))?;
    Some((valkey, ["first", "second"].map(|name| Replica::of_fleet(world, name))))
}

fn ask_valkey(world: &World, command: &[&str]) -> String {
    world.ask_valkey(6379, &[&["--user", "test", "--pass", "test"], command].concat())
}

#[test]
fn any_replica_lists_a_sandbox_with_its_whole_usage_and_deletes_it() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((_valkey, [first, second])) = pair(world) else { return };
        let job = first.create("acme", json!({"job": "81"}));
        assert_eq!(second.listed("label=job=81"), [&*job.id]);
        for replica in [&first, &second, &second] {
            replica.get(&job, "/acme/a").ok();
        }
        first.get(&job, "/globex/a").assert_refused(403, "not_allowed");
        let third = Replica::of_fleet(world, "third");
        for replica in [&first, &second, &third] {
            wait_until("the whole usage", || {
                let report = replica.admin.get(&job.path());
                report["requests"] == 3 && report["refused"] == 1
            });
        }
        let names = third.admin.get("/v1/status")["replicas"].take();
        assert_eq!([0, 1, 2].map(|index| &names[index]["name"]), ["first", "second", "third"]);

        let mut stream = first.stream(&job, "acme");
        assert_eq!(third.delete(&job)["shared"], true);
        wait_for_end(&mut stream);
        for replica in [&first, &second] {
            assert_eq!(replica.listed(""), [""; 0]);
            replica.get(&job, "/acme/a").assert_refused(407, "unauthenticated");
        }
        drop(third);
        wait_until("the count of replicas", || first.metric("lazaret_replicas") == Some(2.0));
    });
}

#[test]
fn replica_that_has_just_started_knows_all_of_a_long_list() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((_valkey, [first, _])) = pair(world) else { return };
        first.admin.post_often("/v1/sandboxes", &wish("acme").to_string(), 1500);
        let last = first.create_once("last", &wish("acme")).1;
        // As Valkey does after some minutes.
        let request = ask_valkey(world, &["KEYS", "*request:*"]);
        assert_eq!(ask_valkey(world, &["DEL", request.trim()]).trim(), "1");

        let third = Replica::of_fleet(world, "third");
        assert_eq!(third.create_once("last", &wish("acme")).1["id"], last["id"]);
        let fourth = Replica::of_fleet(world, "fourth");
        assert_eq!(fourth.admin.get("/v1/sandboxes?limit=1")["total"], 1501);
    });
}

#[test]
fn replica_without_the_list_shows_no_part_of_it_and_still_revokes() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((_valkey, replicas)) = pair(world) else { return };
        let job = replicas[0].create("acme", json!({}));
        drop(replicas);
        let list = ask_valkey(world, &["KEYS", "*:sandboxes"]);
        assert_eq!(ask_valkey(world, &["SET", list.trim(), "no stream"]).trim(), "OK");

        let third = Replica::of_fleet(world, "third");
        assert_eq!(third.admin.call("GET", "/v1/sandboxes", "").0, 503);
        let made = third.admin.post("/v1/revocations", r#"{"params": {"customer": "acme"}}"#);
        assert_eq!(made["sandboxes"], Value::Null);
        third.get(&job, "/acme/a").assert_refused(403, "quarantined");
    });
}

#[test]
fn replicas_that_get_one_idempotency_key_at_once_make_one_sandbox() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((valkey, replicas)) = pair(world) else { return };
        for round in 0..5 {
            // Held still, so that neither can have heard of the other's.
            valkey.signal(rustix::process::Signal::STOP);
            let key = format!("job-{round}");
            let made = std::thread::scope(|scope| {
                let calls = replicas
                    .each_ref()
                    .map(|it| scope.spawn(|| it.create_once(&key, &wish("acme"))));
                std::thread::sleep(std::time::Duration::from_millis(300));
                valkey.signal(rustix::process::Signal::CONT);
                calls.map(|call| call.join().unwrap().1)
            });
            assert!(made[0]["id"].is_string() && made[0]["id"] == made[1]["id"], "{made:?}");
        }
        assert_eq!(replicas[0].listed("").len(), 5);

        drop(valkey);
        assert_eq!(replicas[0].create_once("new", &wish("acme")).0, 503);
        assert_eq!(
            replicas[0].admin.post("/v1/sandboxes", &wish("acme").to_string())["shared"],
            false
        );
    });
}

#[test]
fn valkey_keeps_nothing_of_deleted_sandboxes_but_one_bit_each() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((_valkey, replicas)) = pair(world) else { return };
        let jobs = Vec::from_iter((0..20).map(|number| {
            let job = Job::of(&replicas[0].create_once(&number.to_string(), &wish("acme")).1);
            replicas[1].get(&job, "/acme/a").ok();
            replicas[number % 2].delete(&job);
            job
        }));
        let length = |name: &str| ask_valkey(world, &["xlen", &ask_valkey(world, &["keys", name])]);
        wait_until("the keys to go", || {
            ["*:sandbox:*", "*:request:*"]
                .iter()
                .all(|keys| ask_valkey(world, &["keys", keys]).is_empty())
                && [length("*:sandboxes"), length("*:deletions")] == ["0", "1"]
        });
        drop(replicas);
        let newcomer = Replica::of_fleet(world, "third");
        jobs.iter()
            .for_each(|job| newcomer.get(job, "/acme/a").assert_refused(407, "unauthenticated"));
    });
}

#[test]
fn any_replica_answers_a_question_and_an_approval_for_the_sandbox_holds_at_all() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((_valkey, [first, second])) = pair(world) else { return };
        let job = first.create("acme", json!({}));
        let post = |replica: &Replica| {
            replica.client(&job).curl(&["-d", "x", &format!("https://{API}/ask")]).status
        };
        for (answer, status) in [("deny", 403), ("sandbox", 200)] {
            std::thread::scope(|scope| {
                let held = scope.spawn(|| post(&first));
                let id = second.admin.question();
                assert_eq!(
                    second.admin.get("/v1/questions")["questions"][0]["params"]["customer"],
                    "acme"
                );
                let both = [&first, &second].map(|it| format!("--admin={}", it.admin.url));
                let approve =
                    world.lazaret(&["approve", "--json", "--admin=http://127.0.0.1:1"]).args(both);
                assert_eq!(approve.env("LAZARET_ADMIN_TOKEN", TOKEN).ok().lines().count(), 1);

                let (path, body) =
                    (format!("/v1/questions/{id}/answer"), json!({"answer": answer}).to_string());
                assert_eq!(second.admin.post(&path, &body)["id"], id);
                assert_eq!(held.join().unwrap(), status);
                assert_eq!(second.admin.get("/v1/questions")["total"], 0);
                assert_eq!(second.admin.call("POST", &path, &body).0, 404);
            });
        }
        assert_eq!(post(&second), 200);
        let trail = lazaret_integration_tests::Audit::at(world.work().join("first.jsonl"));
        wait_until("both answers", || trail.matching(&json!({"actor": "admin"})).len() == 3);
    });
}

#[test]
fn revocation_of_a_customer_reaches_every_replica_and_survives_an_emptied_valkey() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((_valkey, [first, second])) = pair(world) else { return };
        let [acme, deleted, globex] =
            ["acme", "globex", "globex"].map(|it| first.create(it, json!({})));
        let mut stream = second.stream(&acme, "acme");
        first.admin.post("/v1/revocations", r#"{"params": {"customer": "acme"}}"#);
        first.delete(&deleted);
        wait_for_end(&mut stream);

        ask_valkey(world, &["flushall"]);
        assert_eq!(first.listed("").len(), 2);
        drop((first, second));
        let third = Replica::of_fleet(world, "third");
        third.get(&acme, "/acme/a").assert_refused(403, "quarantined");
        third.get(&deleted, "/globex/a").assert_refused(407, "unauthenticated");
        assert_eq!(third.listed("param=customer=globex"), [&*globex.id]);
    });
}

/// A principal that may use only the task `other`, and one for `fix`.
fn prepare_principals(world: &World) {
    let principals = ["other", "fix"].map(|task| {
        world.write(task, format!("the-token-of-the-{task}"));
        format!("{task}: {{token: 'file:{task}', may: [revoke, approve], tasks: [{task}]}}")
    });
    prepare(world, "", &format!("admin: {{principals: {{{}}}}}", principals.join(", ")));
}

#[test]
fn principal_answers_no_question_of_another_task_at_another_replica() {
    isolated(|world| {
        prepare_principals(world);
        let Some((_valkey, [first, second])) = pair(world) else { return };
        let job = first.create("acme", json!({}));
        std::thread::scope(|scope| {
            let post = || first.client(&job).curl(&["-d", "x", &format!("https://{API}/ask")]);
            let (held, id) = (scope.spawn(post), second.admin.question());
            let statuses = [("other", "once"), ("fix", "deny")].map(|(task, answer)| {
                let token = format!("the-token-of-the-{task}");
                let (path, body) =
                    (format!("/v1/questions/{id}/answer"), json!({"answer": answer}));
                Admin::of(world, &second.gateway.process, &token)
                    .call("POST", &path, &body.to_string())
                    .0
            });
            assert_eq!((statuses, held.join().unwrap().status), ([404, 200], 403));
        });
    });
}

#[test]
fn replica_without_valkey_does_not_say_that_an_id_is_unknown() {
    isolated(|world| {
        prepare_principals(world);
        let Some((valkey, [first, _])) = pair(world) else { return };
        let principal = Admin::of(world, &first.gateway.process, "the-token-of-the-fix");
        let paths = ["sandboxes", "revocations"].map(|it| format!("/v1/{it}/0123456789abcdef"));
        let statuses = || paths.each_ref().map(|path| principal.call("DELETE", path, "").0);
        assert_eq!(statuses(), [404; 2]);
        drop(valkey);
        assert_eq!(statuses(), [503; 2]);
        assert_eq!(principal.call("POST", &format!("{}/revoke", paths[0]), "").0, 503);
    });
}

#[test]
fn deletion_is_not_confirmed_while_a_live_replica_has_yet_to_read_it() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((valkey, [first, second])) = pair(world) else { return };
        let job = first.create("acme", json!({}));
        wait_until("both replicas", || first.metric("lazaret_replicas") == Some(2.0));
        second.gateway.process.signal(rustix::process::Signal::STOP);
        std::thread::scope(|scope| {
            let deletion = scope.spawn(|| first.delete(&job));
            wait_until("the entry", || !ask_valkey(world, &["keys", "*:deletions"]).is_empty());
            drop(valkey);
            assert_eq!(deletion.join().unwrap()["shared"], false);
        });
    });
}

#[test]
fn whoever_writes_to_valkey_cannot_make_a_token_last_longer() {
    isolated(|world| {
        prepare(world, "", "");
        let Some((_valkey, [first, second])) = pair(world) else { return };
        let made = first.create_once("a", &wish("acme")).1;
        let key = ask_valkey(world, &["keys", "*:request:*"]);
        let mut listing: Value = ask_valkey(world, &["get", &key]).parse().unwrap();
        first.delete(&Job::of(&made));
        wait_until("the key to go", || ask_valkey(world, &["get", &key]).is_empty());
        drop(first);
        listing["id"] = json!("0123456789abcdef");
        (listing["created"], listing["until"]) =
            (json!("2999-01-01T00:00:00Z"), json!("2999-01-01T12:00:00Z"));
        ask_valkey(world, &["set", &key, &listing.to_string()]);
        let again = second.create_once("a", &wish("acme")).1;
        assert_eq!(again["id"], listing["id"]);
        assert!(again["expires"].as_str().unwrap() < "2999", "{again}");
    });
}
