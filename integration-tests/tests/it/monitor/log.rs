//! `lazaret log`.

use lazaret_integration_tests::{Reply, isolated};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{API, API_URL, api_with, log};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

#[test]
fn filters_pick_lines() {
    isolated(|world| {
        api_with(world, "");
        let proxy = world.serve_with(|serve| serve.arg("--explain"));
        let (one, other) = (proxy.sandbox(), proxy.sandbox());
        let traceparent = format!("traceparent: 00-{TRACE}-00f067aa0ba902b7-01");
        one.curl(&["-H", &traceparent, "-H", "tracestate: lazaret=15", &format!("{API_URL}a")])
            .ok();
        other.curl(&["https://paste.example.org/b"]).assert_refused(403, "not_allowed");
        world.audit().wait_for(json!({"path": "/b"}));

        let paths = |args: &[&str]| {
            let lines = log(world, args).arg("--json").ok();
            let path = |line| {
                serde_json::from_str::<Value>(line).unwrap()["path"].as_str().unwrap().to_owned()
            };
            lines.lines().map(path).collect::<String>()
        };
        assert_eq!(paths(&["--since", "1h", "--task", "agent", "--kind", "Request"]), "/a/b");
        assert_eq!(paths(&["--denied"]), "/b");
        assert_eq!(paths(&["--host", "EXAMPLE.com"]), "/a");
        assert_eq!(paths(&["--host", "ample.com"]), "");
        assert_eq!(paths(&["--trace", TRACE]), "/a");
        assert_eq!(paths(&["--sandbox", &other.var("LAZARET_SANDBOX")[..8]]), "/b");
        assert_eq!(paths(&["--since", "2999-01-01T00:00:00Z"]), "");
        assert!(
            log(world, &[]).ok().contains("step 15   allowed   GET https://api.example.com/a  200")
        );
    });
}

#[test]
fn refusal_is_explained_with_a_rule_that_allows_it_and_no_more() {
    isolated(|world| {
        world.https(API, |_| Reply::ok("hello"));
        let url = format!("{API_URL}v1/files");
        let run = |args: &[&str]| {
            world
                .lazaret(&["run"])
                .env("SSL_CERT_FILE", world.ca_file())
                .args(args)
                .args(["--", "curl", "-s"])
        };
        let refusal: Value =
            serde_json::from_str(&run(&[]).args(["-X", "PUT", &url]).ok()).unwrap();
        let id = refusal["error"]["id"].as_str().unwrap();
        // A later run does not hide it.
        run(&[]).arg(API_URL).ok();

        let explanation = world.lazaret(&["log", id]).ok();
        assert!(explanation.contains("refused as not_allowed"), "{explanation}");
        assert!(explanation.contains("--allow 'PUT api.example.com/v1/files'"), "{explanation}");
        let grant = format!("lazaret approve {id} --rule 'PUT api.example.com/v1/files'");
        assert!(explanation.contains(&grant), "{explanation}");
        let fields: Value =
            serde_json::from_str(&world.lazaret(&["log", "--json", id]).ok()).unwrap();
        let allow = ["--allow", fields["suggestion"].as_str().unwrap()];
        assert_eq!(run(&allow).args(["-X", "PUT", &url]).ok(), "hello");
        assert!(run(&allow).args(["-X", "DELETE", &url]).ok().contains("not_allowed"));

        assert_eq!(run(&["--secret", "UNSET=api.example.com"]).output().code, 125);
        assert!(world.lazaret(&["log"]).ok().contains("DELETE"), "a failed start hides no trail");

        let unknown = world.lazaret(&["log", "01ARZ3NDEKTSV4RRFFQ69G5FAV"]).output();
        assert!(unknown.code == 2 && unknown.stderr.contains("no line has the id"));
    });
}

#[test]
fn cap_is_explained_by_its_own_name() {
    isolated(|world| {
        api_with(world, "limits: {time: 100ms}");
        assert_eq!(world.run(&["--", "sleep", "3600"]).output().code, 124);
        let line = world.audit().wait_for(json!({"kind": "limit"}));
        assert!(log(world, &[line["id"].as_str().unwrap()]).ok().contains("`limits.time`"));
    });
}

#[test]
fn following_goes_on_through_rotations() {
    isolated(|world| {
        api_with(world, "");
        let proxy = world.serve_with(|serve| serve.args(["--audit-max-size", "1KiB"]));
        let (sandbox, follower) = (proxy.sandbox(), log(world, &["--follow"]).spawn());
        for n in 0..8 {
            sandbox.curl(&[&format!("{API_URL}page-{n}")]).ok();
            follower.wait_for_stdout(&format!("/page-{n}"));
        }
        assert!(world.audit().path().with_added_extension("1").exists());
    });
}

#[test]
fn following_shows_every_later_run_even_if_they_overlap() {
    isolated(|world| {
        let run = |script| world.lazaret(&["run", "--", "sh", "-c", script]);
        run("exit 40").output();
        let follower = world.lazaret(&["log", "--follow"]).spawn();
        follower.wait_for_stdout("  exit 40");
        let long = run("echo started; cat; exit 41").spawn();
        long.wait_for_stdout("started");
        // Stopped, it cannot see one run before the next has begun.
        follower.signal(Signal::STOP);
        for script in ["exit 42", "exit 43"] {
            run(script).output();
        }
        follower.signal(Signal::CONT);
        follower.wait_for_stdout("  exit 42");
        follower.wait_for_stdout("  exit 43");
        long.wait();
        follower.wait_for_stdout("  exit 41");
    });
}

#[test]
fn following_goes_on_after_all_trails_are_deleted_and_past_200() {
    isolated(|world| {
        world.lazaret(&["run", "--", "sh", "-c", "exit 40"]).output();
        let follower = world.lazaret(&["log", "--follow"]).spawn();
        follower.wait_for_stdout("  exit 40");
        let folder = world.home().join(".local/state/lazaret/audit");
        let first = folder.read_dir().unwrap().next().unwrap().unwrap().path();
        let lines = std::fs::read_to_string(&first).unwrap();
        std::fs::remove_file(first).unwrap();
        for n in 1000..=1200 {
            let name = format!("20990101T000000Z-{n}.jsonl");
            world.write(
                folder.join(name),
                lines.replace("\"exit\":40", &format!("\"exit\":{}", n - 950)),
            );
        }
        (50..=250).for_each(|exit| _ = follower.wait_for_stdout(&format!("  exit {exit}")));
        follower.wait_for_stderr("no longer following");
    });
}

#[test]
fn hostile_text_cannot_drive_the_terminal_or_forge_a_row() {
    isolated(|world| {
        let line = json!({
            "time": "2026-12-25T10:15:02.114Z", "id": "01ARZ3NDEKTSV4RRFFQ69G5FAV", "kind": "exec",
            "verdict": "deny", "reason": "not_allowed", "command": ["\u{1b}[2J\nallowed\u{202e}"],
            "detail": "\u{1b}]0;title\u{7}", "from_a_later_version": true,
        });
        world.write(world.audit().path(), format!("{line}\nnot a record\n"));
        let timeline = log(world, &[]).output();
        assert_eq!(timeline.stdout.lines().count(), 2, "{}", timeline.stdout);
        assert!(timeline.stderr.contains("1 lines are not audit records"));
        let shown = timeline.stdout + &log(world, &["01arz3ndektsv4"]).ok();
        assert!(!shown.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{shown:?}");
    });
}

#[test]
fn trails_of_several_replicas_show_where_a_secret_went() {
    isolated(|world| {
        let _api = world.https(API, |_| Reply::ok(""));
        world.policy(&format!(
            "secrets: {{KEY: {{from: 'env:KEY', to: [{API}]}}}}\ntasks: {{agent: {{secrets: [KEY], allow: [{API}]}}}}"
        ));
        for (file, path, header) in
            [("a", "1", "$KEY"), ("b", "2", "$KEY"), ("b", "3", ""), ("a", "4", "$KEY")]
        {
            let script = format!("curl -fs -H \"Authorization: {header}\" {API_URL}{path}");
            let run = world.lazaret(&[
                "run",
                "--policy=lazaret.yaml",
                &format!("--audit=../{file}.jsonl"),
                "sh",
                "-c",
                &script,
            ]);
            run.env("KEY", "the-real-key-0123456789").ok();
        }
        world.command("mv").args(["../a.jsonl", "../a.jsonl.1"]).ok();
        world.write("../a.jsonl", "");

        let all = |args: &[&str]| {
            world.lazaret(&["log", "../a.jsonl", "../a.jsonl.1", "../b.jsonl"]).args(args)
        };
        let requests = |args: &[&str]| -> Vec<Value> {
            let text = all(args).args(["--json", "--kind=request"]).ok();
            text.lines().map(|line| line.parse().unwrap()).collect()
        };
        let paths = |args: &[&str]| {
            String::from_iter(requests(args).iter().flat_map(|it| it["path"].as_str()))
        };
        assert_eq!(paths(&[]), "/1/2/3/4");
        assert_eq!(paths(&["--secret", "key"]), "/1/2/4");
        assert!(all(&["--secret=KY"]).output().stderr.contains("lines passes these filters"));
        let third = requests(&[]).remove(2);
        assert_eq!(paths(&["--until", third["time"].as_str().unwrap()]), "/1/2");
        assert!(all(&[]).ok().contains(", in ../b.jsonl\n"));
        assert!(all(&[third["id"].as_str().unwrap()]).ok().contains("/3"));
        assert_eq!(all(&["--verify"]).ok().matches("is whole").count(), 2);
        for (wrong, cause) in [("--follow", "takes one trail"), ("c.jsonl", "cannot read c.jsonl")]
        {
            assert!(all(&[wrong]).output().stderr.contains(cause), "{wrong}");
        }
    });
}
