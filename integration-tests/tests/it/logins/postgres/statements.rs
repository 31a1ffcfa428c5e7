//! What a session may and may not do.

use super::wire::{Session, bind, execute, parse, query, run, sync};
use super::*;

#[test]
fn rule_for_reading_lets_nothing_be_written_and_the_session_goes_on() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        allow(world, READS);
        let gateway = world.serve();
        let mut session = Session::open(&gateway.sandbox());
        for (text, code) in [
            ("DELETE FROM items", "42501"),
            ("SELECT 1; DELETE FROM items", "42501"),
            ("WITH gone AS (DELETE FROM items RETURNING id) SELECT * FROM gone", "42501"),
            ("EXPLAIN ANALYZE DELETE FROM items", "42501"),
            ("SELECT E'a'\n'\\''; DELETE FROM items --'", "42501"),
            ("COPY items FROM STDIN", "42501"),
            ("SET ROLE admin", "42501"),
            ("BEGIN READ WRITE", "42501"),
            ("SET default_transaction_read_only = off", "42501"),
            ("SELECT set_config('transaction_read_only', NULL, true), wipe()", "42501"),
            ("SELECT lift(); COMMIT; SELECT wipe()", "42501"),
            ("BEGIN; SELECT lift(); COMMIT AND CHAIN; ROLLBACK; SELECT wipe()", "42501"),
            ("SELECT set_config(N'role ', 'admin', false)", "42501"),
            ("SELECT FROM WHERE", "42601"),
            // The server's own refusal.
            ("SELECT wipe()", "25006"),
        ] {
            assert_eq!(
                session.query(text).trim_start_matches("T "),
                format!("E:{code} Z"),
                "{text}"
            );
        }
        assert_eq!(session.query("DISCARD ALL"), "C Z");
        assert_eq!(session.query("BEGIN; SELECT name FROM items; COMMIT"), "C T D:first C C Z");
        assert_eq!(session.query("SELECT wipe()"), "T E:25006 Z");
        assert_eq!(server.sql("SELECT count(*) FROM items"), "1");
    });
}

#[test]
fn neither_a_function_nor_an_option_lifts_read_only() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        allow(world, READS);
        let with_options = |options: &str| {
            inside(world, &format!("PGOPTIONS='{options}' psql -Xc 'SELECT wipe()'")).output()
        };
        assert_fails(
            &with_options("-c default_transaction_read_only=off"),
            "read-only transaction",
        );
        assert_fails(&with_options("-c role=admin"), "of the kind set_role");

        let gateway = world.serve();
        let sandbox = gateway.sandbox();
        let mut session = Session::open(&sandbox);
        session.send(&[query("SELECT lift(), pg_sleep(0.3)"), query("SELECT wipe()")]);
        assert_eq!(session.answer(), "T D:off C E:28000 end");

        let mut session = Session::open(&sandbox);
        session.send(&[run("SELECT lift()"), run("COMMIT"), run("SELECT wipe()"), sync()]);
        assert_eq!(session.answer(), "1 2 D:off C 1 2 C E:42501 E:28000 end");

        // The commit is bound in one batch, and run in the next.
        let mut session = Session::open(&sandbox);
        session.send(&[query("BEGIN"), parse("c", "COMMIT"), bind("c", "c"), sync()]);
        assert_eq!([session.answer(), session.answer()], ["C Z", "1 2 Z"]);
        session.send(&[run("SELECT lift()"), execute("c"), run("SELECT wipe()"), sync()]);
        assert_eq!(session.answer(), "1 2 D:off C C E:42501 E:28000 end");
        assert_eq!(server.sql("SELECT count(*) FROM items"), "1");
    });
}

#[test]
fn setting_that_changes_how_strings_are_read_hides_no_statement() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        policy(
            world,
            &format!(
                "allow: ['{URL}'], deny: [{{url: 'postgres://db.example.com', sql: {{statements: [delete]}}}}]"
            ),
        );
        let gateway = world.serve();
        let sandbox = gateway.sandbox();
        let hiding =
            "WITH a AS (SELECT 'a\\' || '), b AS (DELETE FROM items) SELECT 1 --') SELECT 1";
        let mut session = Session::open(&sandbox);
        assert_eq!(session.query(hiding), "T D:1 C Z");
        session.send(&[
            query("SELECT pg_sleep(0.3); SET standard_conforming_strings = off"),
            query(hiding),
        ]);
        assert_eq!([session.answer(), session.answer()], ["T D: C C Z", "E:42601 Z"]);

        let mut session = Session::open(&sandbox);
        session.send(&[run("SET standard_conforming_strings = off"), run(hiding), sync()]);
        assert_eq!(session.answer(), "1 2 C E:42601 Z");

        // The server has never reported the value that the rollback brings back.
        let mut session = Session::open(&sandbox);
        let set = "SET standard_conforming_strings";
        session.query(&format!("BEGIN; {set} = off; SAVEPOINT s; {set} = on"));
        session.send(&[run("ROLLBACK TO s"), query(hiding)]);
        assert_eq!(session.answer(), "1 2 C E:42601 Z");

        // Reading a parameter runs its domain's check.
        let oid = server.sql(
            "CREATE DOMAIN odd AS text CHECK (set_config('standard_conforming_strings', 'off', false) > '');
             SELECT 'odd'::regtype::oid",
        );
        let mut session = Session::open(&sandbox);
        let typed = [&b"\0BEGIN\0\0\x01"[..], &oid.parse::<u32>().unwrap().to_be_bytes()].concat();
        session.send(&[wire::message(b'P', &typed), wire::bind_value("a"), query(hiding)]);
        assert_eq!(session.answer(), "1 2 E:42601 Z");

        let mut session = Session::open(&sandbox);
        assert_eq!(session.query("SET client_encoding = 'SJIS'"), "C Z");
        session.send(&[wire::message(b'Q', b"SELECT E'\x95\\'; DELETE FROM items --'\0")]);
        assert_eq!(session.answer(), "E:42601 Z");
        session.query("SET client_encoding = 'SHIFT_JIS_2004'; SET backslash_quote = on");
        session.send(&[wire::message(b'Q', b"SELECT E'\x81\x5f''; DELETE FROM items; --'\0")]);
        assert_eq!(session.answer(), "E:42601 Z");
        assert_eq!(server.sql("SELECT count(*) FROM items"), "1");
    });
}

#[test]
fn sync_that_the_server_passes_over_in_a_copy_leaves_the_session_usable() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        allow(world, URL);
        let gateway = world.serve();
        let mut session = Session::open(&gateway.sandbox());
        let data = [wire::message(b'd', b"2\tsecond\n"), wire::message(b'c', b""), sync()].concat();
        for expected in ["1 2 G C Z", "1 2 G E:23505 Z"] {
            session.send(&[run("COPY items FROM STDIN"), sync(), data.clone()]);
            assert_eq!(session.answer(), expected);
        }
        session.send(&[run("COPY missing FROM STDIN"), sync()]);
        assert_eq!(session.answer(), "1 2 E:42P01 Z");
        assert_eq!(session.query("SELECT 'a' LIKE 'a' ESCAPE '\\'"), "T D:t C Z");
    });
}

#[test]
fn password_can_be_neither_changed_nor_read_back() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        server
            .sql(&format!("ALTER ROLE app SUPERUSER; INSERT INTO items VALUES (2, '{PASSWORD}')"));
        let verifier = || server.sql("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'");
        let before = verifier();
        allow(world, URL);
        let tried = psql(
            world,
            &[
                "ALTER ROLE app PASSWORD 'mine'",
                "DO $$ BEGIN ALTER USER CURRENT_USER PASSWORD 'mine'; END $$",
                "DO $$ BEGIN EXECUTE 'ALTER ROLE app PASS' || 'WORD ''mine'''; END $$",
                "CREATE FUNCTION pg_temp.f() RETURNS void LANGUAGE sql AS 'ALTER ROLE app PASSWORD NULL'",
                "DO $$ DECLARE x int; BEGIN
                     CREATE FUNCTION pg_temp.g() RETURNS int SET application_name = begin RETURN 1;
                     ALTER INTO x ROLE app PASSWORD 'mine'; SELECT 1 AS end; END $$",
                "SELECT rolpassword FROM pg_authid",
                "DO $$ BEGIN UPDATE items SET name = 'changed' WHERE id = 1; END $$",
                "SELECT name FROM items ORDER BY id",
                // In rows this long, some copy lies across the end of a piece.
                "SELECT repeat(name, 9000) FROM items WHERE id = 2",
            ],
        );
        assert_eq!(tried.stderr.matches("ERROR:  Lazaret: ").count(), 6, "{}", tried.stderr);
        let masked = "*".repeat(PASSWORD.len());
        assert!(tried.stdout == format!("changed\n{masked}\n{}\n", masked.repeat(9000)));
        assert_eq!(verifier(), before);
    });
}

#[test]
fn statement_waits_for_a_person_each_time_it_is_run() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        allow(
            world,
            &format!("{READS}, {{url: '{URL}', sql: {{statements: [update]}}, ask: true}}"),
        );
        let (gateway, admin) = gateway(world);
        let sandbox = gateway.sandbox();
        let mut session = Session::open(&sandbox);
        session.send(&[
            parse("u", "UPDATE items SET name = name || 'hush'"),
            bind("", "u"),
            execute(""),
            sync(),
        ]);
        let question = answer(&admin, "once");
        assert_eq!(question["url"], format!("{URL} UPDATE items SET name = name || 'hush'"));
        assert_eq!(
            (&question["action_summary"], session.answer()),
            (&json!("update"), "1 2 C Z".into())
        );

        let by_name = parse("", "UPDATE items SET id = 2 WHERE name = $1");
        session.send(&[by_name, wire::bind_value("it's"), execute(""), sync()]);
        assert!(answer(&admin, "deny")["url"].as_str().unwrap().ends_with("= $1; $1 = 'it''s'"));
        assert_eq!(session.answer(), "1 E:42501 Z");

        let overwrite = [parse("u", "SELECT 1"), sync()].concat();
        let passed_over = [
            parse("", "UPDATE items SET id = 2"),
            sync(),
            bind("", "none"),
            parse("", "SELECT 1"),
            sync(),
        ]
        .concat();
        for (messages, answers) in [
            (vec![bind("", "u"), execute(""), sync()], 1),
            (vec![query("EXECUTE u")], 1),
            (vec![overwrite, bind("", "u"), execute(""), sync()], 2),
            (vec![passed_over, bind("", ""), execute(""), sync()], 3),
        ] {
            session.send(&messages);
            answer(&admin, "deny");
            assert_eq!((0..answers).map(|_| session.answer()).last().unwrap(), "E:42501 Z");
        }

        // After an error the server passes over a query too, and so over the `Parse` behind it.
        session.send(&[run("SELECT 1 / 0"), query("SELECT 1"), parse("u", "SELECT 1"), sync()]);
        assert_eq!(session.answer(), "1 E:22012 Z");
        session.send(&[bind("", "u"), execute(""), sync()]);
        answer(&admin, "deny");
        assert_eq!(session.answer(), "E:42501 Z");
        session.send(&[run("SELECT 1"), query("SELECT 'a\\'")]);
        assert_eq!(session.answer(), "1 2 D:1 C E:42601 Z");

        let mut other = Session::open(&sandbox);
        let late = parse("late", "UPDATE items SET id = 2");
        other.send(&[parse("", "EXECUTE late"), bind("p", ""), late, execute("p"), sync()]);
        assert!(other.answer().ends_with("E:08P01 end"));
        let mut other = Session::open(&sandbox);
        other.send(&[
            parse("a", "PREPARE b AS UPDATE items SET id = 2"),
            sync(),
            query("EXECUTE a"),
        ]);
        answer(&admin, "once");
        other.send(&[bind("", "b"), execute(""), sync()]);
        assert!(answer(&admin, "deny")["url"].as_str().unwrap().ends_with("is not certain)"));

        let is_asked = || admin.get("/v1/questions")["total"] == 1;
        session.send(&[query("UPDATE items SET id = 2")]);
        wait_until("a question", is_asked);
        session.cancel(&sandbox);
        assert_eq!(session.answer(), "E:57014 Z");
        assert_eq!(session.query("TABLE items"), "T D:1 C Z");
        session.send(&[query("UPDATE items SET id = 2")]);
        wait_until("a question", is_asked);
        drop(session);
        wait_until("the question's end", || !is_asked());
        assert_eq!(server.sql("TABLE items"), "1|firsthush");
        assert!(!world.audit().text().contains("hush"));
    });
}

#[test]
fn trail_is_learned_from_and_replayed() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        allow(world, URL);
        assert_eq!(psql(world, &["TABLE items", "UPDATE items SET id = 2"]).code, 0);
        let trail = world.audit().path().display().to_string();
        let drafted = world.lazaret(&["learn", "--audit", &trail]).ok();
        assert!(
            drafted.contains(&format!("{{url: \"{URL}\", sql: {{statements: [select, update]}}}}")),
            "{drafted}"
        );
        assert!(
            world
                .lazaret(&["log", "--audit", &trail])
                .ok()
                .contains(&format!("{URL} (select, update)  with PGPASSWORD"))
        );
        allow(world, READS);
        assert!(
            world
                .lazaret(&["check", "--replay", &trail])
                .ok()
                .contains(&format!("now refused: {URL} (select, update)"))
        );
    });
}
