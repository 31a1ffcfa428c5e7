//! Budgets, revocation, reloads and memory.

use super::wire::{Session, query, run};
use super::*;

fn count(server: &Postgres, condition: &str) -> String {
    server.sql(&format!("SELECT count(*) FROM pg_stat_activity WHERE {condition}"))
}

#[test]
fn end_of_a_run_cancels_what_it_had_begun() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        allow(world, URL);
        let mut run = inside(world, "psql -Xc 'SELECT pg_sleep(300)' & read -r line").spawn();
        wait_until("the statement", || count(&server, "wait_event = 'PgSleep'") == "1");
        drop(run.take_stdin());
        run.wait();
        wait_until("its end", || count(&server, "usename = 'app'") == "0");
    });
}

#[test]
fn revocation_ends_a_session_and_cancels_what_it_had_begun() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        allow(world, URL);
        let (gateway, admin) = gateway(world);
        let sandbox = gateway.sandbox();
        let (slow, delete) = ("SELECT pg_sleep(300)", "DELETE FROM items");
        let pipelines =
            [vec![query(slow), query(delete)], [slow, delete, "COMMIT"].map(run).into()];
        let sessions = pipelines.map(|messages| {
            let mut session = Session::open(&sandbox);
            session.send(&messages);
            session
        });
        wait_until("the statements", || count(&server, "wait_event = 'PgSleep'") == "2");
        admin.post(&format!("/v1/sandboxes/{}/revoke", sandbox.var("LAZARET_SANDBOX")), "{}");
        assert_eq!(sessions.map(|mut it| it.answer()), ["E:28000 end"; 2]);
        wait_until("their end", || count(&server, "usename = 'app'") == "0");
        assert_eq!(server.sql("SELECT count(*) FROM items"), "1");
        // Over a slower link, a mere close would let it go on to the second query.
        server.process.wait_for_stderr("could not send data to client: Connection reset by peer");
        let connect = sandbox.command(world.binary()).args(["connect", "db.example.com:5432"]);
        assert_fails(&connect.output(), "revoked");
    });
}

#[test]
fn reload_reaches_open_sessions() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        let with = |kinds: &str| format!("{{url: '{URL}', sql: {{statements: [{kinds}]}}}}");
        allow(world, &with("select, update, delete"));
        let (gateway, admin) = gateway(world);
        let mut session = Session::open(&gateway.sandbox());
        session.send(&[wire::parse("d", "DELETE FROM items"), wire::sync()]);
        assert_eq!(session.answer(), "1 Z");

        allow(world, &with("select, update"));
        admin.post("/v1/reload", "");
        session.send(&[wire::bind("", "d"), wire::execute(""), wire::sync()]);
        assert_eq!(session.answer(), "E:42501 Z");
        assert_eq!(session.query("UPDATE items SET id = 2"), "C Z");

        // A session that began writable cannot be made read-only.
        allow(world, READS);
        admin.post("/v1/reload", "");
        assert_eq!(session.answer(), "E:53300 end");
    });
}

#[test]
fn rates_count_statements_and_the_upload_budget_bytes() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        policy(
            world,
            &format!(
                "limits: {{upload: 100kB}}, allow: [{READS}, {{url: '{URL}', sql: {{statements: [update]}}, rate: 2/h}}]"
            ),
        );
        let gateway = world.serve();
        let mut session = Session::open(&gateway.sandbox());
        let answers = [(); 3].map(|()| session.query("UPDATE items SET id = 1"));
        assert_eq!(answers, ["C Z", "C Z", "E:53400 Z"]);
        assert_eq!(session.query(&format!("SELECT 1 -- {}", "x".repeat(99_000))), "T D:1 C Z");
        assert_eq!(session.query(&format!("SELECT 1 -- {}", "x".repeat(2000))), "E:28000 end");
        world.audit().wait_for(json!({"kind": "connect", "reason": "budget_exceeded"}));
    });
}

#[test]
fn large_copies_rows_and_parameters_pass_in_constant_memory() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        allow(world, URL);
        let gateway = world.serve();
        let sandbox = gateway.sandbox();
        let (_connect, port) = forward(world, &sandbox);
        let psql = |text: &str| {
            psql_through(&sandbox, &port).args(["-v", "ON_ERROR_STOP=1"]).stdin(text).ok()
        };
        psql("SELECT 1");
        let before = gateway.peak_memory();
        let rows = format!("{}\n", "x".repeat(999)).repeat(40_000);
        assert!(
            psql(&format!(
                "CREATE TABLE big (a text); COPY big FROM STDIN;\n{rows}\\.\nCOPY big TO STDOUT"
            )) == rows
        );
        assert_eq!(
            psql("SELECT string_agg(a, '') AS a FROM big \\gset\nSELECT length($1) \\bind :a \\g"),
            "39960000\n"
        );
        let mut session = Session::open(&sandbox);
        assert_eq!(session.query(&format!("SELECT '{}'", "x".repeat(17 << 20))), "E:42601 Z");
        assert!(
            gateway.peak_memory() < before + (8 << 20),
            "{} after {before}",
            gateway.peak_memory()
        );
        assert_eq!(
            session.query(&format!("SELECT length('{}')", "x".repeat(9 << 20))),
            "T D:9437184 C Z"
        );
    });
}
