//! Replacing the key that signs tokens.

use super::*;

fn rotate(world: &World, flags: &[&str]) -> Cmd {
    world.lazaret(&["ca", "rotate", "--state-key"]).args(flags)
}

#[test]
fn both_keys_work_during_the_overlap_and_then_only_the_new_one() {
    isolated(|world| {
        let Some(_valkey) = world.valkey(&[]) else { return };
        prepare(world, "shared_limits: [{by: customer, upload: 1GiB, per: 1d}]", "");
        let gateway = Replica::of_fleet(world, "first");
        let old = gateway.create("acme", json!({}));
        let mut stream = gateway.stream(&old, "acme");
        gateway.admin.post("/v1/revocations", r#"{"params": {"customer": "globex"}}"#);

        rotate(world, &["--overlap=1h"]).ok();
        assert!(rotate(world, &[]).output().stderr.contains("under way"));
        let early = Job::offline(world, &["--param=customer=acme"]);
        rotate(world, &["--cancel"]).ok();
        rotate(world, &["--overlap=1s"]).ok();
        // The overlap must pass.
        std::thread::sleep(std::time::Duration::from_secs(1));
        let new = Job::offline(world, &["--param=customer=acme"]);
        wait_until("the new key", || gateway.get(&new, "/acme/a").status == 200);
        assert_eq!(new.env["KEY"], old.env["KEY"]);
        gateway.get(&early, "/acme/a").ok();
        stream.read_chunk().unwrap();
        assert!(rotate(world, &["--cancel"]).output().stderr.contains("already signs"));

        let former = world.read(world.state().join("state.key"));
        rotate(world, &["--finish"]).ok();
        assert_ne!(world.read(world.state().join("state.key")), former);
        wait_for_end(&mut stream);
        let status = || gateway.admin.get("/v1/status")["replicas"][0]["token_keys"].take();
        wait_until("one key", || status().as_array().unwrap().len() == 1);
        let key = status()[0].as_str().unwrap().to_owned();
        gateway.gateway.process.wait_for_stderr(&format!("key {key}, and accepted from {key}\n"));
        let made_now = gateway.create("acme", json!({}));
        for gateway in [gateway, Replica::of_fleet(world, "second")] {
            [&old, &early]
                .iter()
                .for_each(|job| gateway.get(job, "/acme/a").assert_refused(407, "unauthenticated"));
            [&new, &made_now].iter().for_each(|job| drop(gateway.get(job, "/acme/a").ok()));
            gateway
                .get(&gateway.create("globex", json!({})), "/globex/a")
                .assert_refused(403, "quarantined");
        }
    });
}
