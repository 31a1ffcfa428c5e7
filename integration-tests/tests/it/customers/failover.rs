//! Valkey under Sentinel.

use lazaret_integration_tests::Sentinels;

use super::*;

#[test]
fn failover_gives_no_wrong_answer_and_loses_nothing() {
    isolated(|world| {
        let Some(mut sentinels) = Sentinels::start(world) else { return };
        prepare(world, "", "");
        let start =
            |name| Replica::start(world, name, |it| it.arg("--replica").args(Sentinels::FLAGS));
        let [first, second] = ["first", "second"].map(start);
        let [busy, deleted, late] = ["acme"; 3].map(|it| first.create(it, json!({})));
        first.delete(&deleted);

        std::thread::scope(|scope| {
            let failover = scope.spawn(|| sentinels.kill_primary());
            first.gateway.process.wait_for_stderr("counts alone");
            first.admin.post(&format!("{}/revoke", late.path()), "");
            while !failover.is_finished() {
                for replica in [&first, &second] {
                    replica.get(&busy, "/acme/a").ok();
                    replica.get(&deleted, "/acme/a").assert_refused(407, "unauthenticated");
                }
            }
        });
        wait_until("the revocation", || {
            second.get(&late, "/acme/a").reason() == Some("quarantined")
        });
        drop((first, second));
        let third = start("third");
        third.get(&deleted, "/acme/a").assert_refused(407, "unauthenticated");
        assert_eq!(third.listed("").len(), 2);
    });
}

#[test]
fn replica_leaves_a_former_primary_that_still_answers() {
    isolated(|world| {
        let [Some(_former), Some(_next)] =
            ["6379", "6380"].map(|port| world.valkey(&["--port", port]))
        else {
            return;
        };
        let settings = "port 26379\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 6379 1\n";
        let sentinel = world.command(lazaret_integration_tests::tool("valkey-server").unwrap());
        let sentinel =
            sentinel.arg(world.write("sentinel.conf", settings)).arg("--sentinel").spawn();
        sentinel.wait_for_stdout("+monitor");
        prepare(world, "", "");
        let serve = |url: &str| world.lazaret(&["serve", "--policy=lazaret.yaml", "--valkey", url]);
        let refused = serve("redis+sentinel://127.0.0.1/mian").output();
        assert!(refused.stderr.contains("knows no primary named mian"), "{refused:?}");

        let _replica = Gateway::start(world, serve("redis+sentinel://127.0.0.1:1,127.0.0.1/main"));
        world.ask_valkey(26379, &["sentinel", "remove", "main"]);
        world.ask_valkey(26379, &["sentinel", "monitor", "main", "127.0.0.1", "6380", "1"]);
        wait_until("the move", || !world.ask_valkey(6380, &["keys", "lazaret:*"]).is_empty());
    });
}
