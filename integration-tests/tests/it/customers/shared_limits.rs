//! Budgets that a customer's sandboxes spend from together.

use super::*;

#[test]
fn rate_is_shared_by_a_customers_sandboxes_and_outlives_them() {
    isolated(|world| {
        prepare(world, "shared_limits: [{by: customer, rate: 1/hour, burst: 3}]", "");
        let gateway = Replica::alone(world);
        for _ in 0..3 {
            let job = gateway.create("acme", json!({}));
            gateway.get(&job, "/acme/a").ok();
            gateway.delete(&job);
        }
        gateway.admin.post("/v1/reload", "");
        let answer = gateway.get(&gateway.create("acme", json!({})), "/acme/a");
        answer.assert_refused(429, "rate_limited");
        assert!(answer.text().contains("customer=acme"), "{answer:?}");
        gateway.get(&gateway.create("globex", json!({})), "/globex/a").ok();
    });
}

fn upload(replica: &Replica, job: &Job, customer: &str) -> Answer {
    let url = format!("https://{API}/{customer}/a");
    replica.client(job).curl(&["-d", &"x".repeat(6000), &url])
}

#[test]
fn budget_starts_afresh_with_its_period() {
    isolated(|world| {
        prepare(world, "shared_limits: [{by: customer, upload: 10kB, per: 4s}]", "");
        let gateway = Replica::alone(world);
        let job = gateway.create("acme", json!({}));
        wait_until("the limit", || {
            upload(&gateway, &job, "acme").reason() == Some("budget_exceeded")
        });
        wait_until("the next period", || upload(&gateway, &job, "acme").status == 200);
    });
}

#[test]
fn uploads_and_tokens_are_shared_across_replicas() {
    isolated(|world| {
        let Some(_valkey) = world.valkey(&[]) else { return };
        prepare(
            world,
            "shared_limits: [{by: customer, upload: 10kB, tokens: 2000, per: 366d}]",
            "",
        );
        world.policy(&world.read("lazaret.yaml").replace("allow: ['", "allow: [api.openai.com, '"));
        let usage = json!({"usage": {"input_tokens": 1000, "output_tokens": 100}});
        world.https("api.openai.com", move |_| Reply::json(&usage));
        let [first, second] = ["first", "second"].map(|name| Replica::of_fleet(world, name));
        let call = |replica: &Replica, job: &Job| {
            let args = ["--json", r#"{"model":"gpt-4o"}"#, "https://api.openai.com/v1/responses"];
            replica.client(job).curl(&args)
        };
        let [one, another] = [(); 2].map(|()| first.create("acme", json!({})));
        upload(&first, &one, "acme").ok();
        (0..2).for_each(|_| drop(call(&first, &one).ok()));
        let used = || second.admin.get(&another.path())["shared_limits"][0].take();
        wait_until("the count", || used()["tokens"] == 2200);
        let used = used();
        assert_eq!(used["by"], json!({"customer": "acme"}));

        let answer = upload(&second, &another, "acme");
        answer.assert_refused(403, "budget_exceeded");
        let until = used["until"].as_str().unwrap();
        assert!(
            answer.text().contains(until) && answer.header("retry-after").is_some(),
            "{answer:?}"
        );
        let answer = call(&second, &another);
        assert!(
            answer.status == 403 && answer.text().contains("shared_limits.tokens"),
            "{answer:?}"
        );
        let globex = first.create("globex", json!({}));
        upload(&second, &globex, "globex").ok();
        call(&second, &globex).ok();
    });
}

#[test]
fn last_use_of_a_deleted_sandbox_still_counts_at_the_other_replicas() {
    isolated(|world| {
        let Some(_valkey) = world.valkey(&[]) else { return };
        prepare(world, "shared_limits: [{by: customer, upload: 10kB, per: 366d}]", "");
        let [first, second] = ["first", "second"].map(|name| Replica::of_fleet(world, name));
        let [one, another] = [(); 2].map(|()| first.create("acme", json!({})));
        let mut wire = first.client(&one).https(API);
        let head = format!("POST /acme/a HTTP/1.1\r\nHost: {API}\r\nContent-Length: 6000\r\n\r\n");
        wire.exchange(head + &"x".repeat(6000)).ok();
        first.delete(&one);
        // Any round after the deletion has sent it.
        first.listed("");
        upload(&second, &another, "acme").assert_refused(403, "budget_exceeded");
    });
}
