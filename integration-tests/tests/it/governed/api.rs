//! The admin API's governed routes.

use std::path::{Path, PathBuf};

use lazaret_integration_tests::{isolated, isolated_as_each_user, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::harness::{Harness, last_line, shell};
use super::{INDEX_URL, REAL_KEY, index_and_tools};

#[test]
fn commands_share_files_and_each_has_only_its_tools_network_and_keys() {
    isolated_as_each_user(|world| {
        let index = index_and_tools(world, "");
        let mut harness = Harness::start(world, &json!({}));
        let fetch = format!("curl -s -H \"x-api-key: $INDEX_KEY\" {INDEX_URL}");
        let script = format!(
            "{fetch} > notes.txt; cat > ~/memo; until [ -e done ]; do echo on; sleep 0.05; done"
        );
        let mut call = shell("install", &script);
        (call["stdin"], call["trace_id"], call["step"]) =
            (json!("héllo"), json!("job-7"), json!(15));
        let install = harness.spawn(&call);
        install.wait_for_stdout("on");

        let test = harness.shell(
            "test",
            &format!("{fetch}; echo \"[$INDEX_KEY]\" >&2; cat notes.txt ~/memo; : > done; exit 3"),
        );
        assert!(
            test.stdout.contains("not_allowed") && test.stdout.ends_with("a packagehéllo"),
            "{test:?}"
        );
        assert_eq!((&*test.stderr, &test.end["exit"]), ("[]\n", &json!(3)));
        assert_eq!(last_line(install)["exit"], 0);
        assert_eq!(index.only_request().header("x-api-key"), Some(REAL_KEY));
        let traced = json!({"kind": "request", "sandbox": harness.id, "tool": "install", "trace_id": "job-7", "step": 15});
        world.audit().wait_for(traced);

        let first = harness.folder.join("notes.txt");
        harness.start_another(&json!({"task": "build"}));
        assert_eq!(
            harness.shell("test", &format!("cat notes.txt ~/memo {}", first.display())).stdout,
            ""
        );
    });
}

#[test]
fn gate_and_bad_calls_are_answered_in_words() {
    isolated(|world| {
        index_and_tools(world, "");
        let harness = Harness::start(world, &json!({}));
        let refused = harness.call(&json!({"tool": "test", "command": ["cat", "/etc/passwd"]})).end;
        assert_eq!(refused["exit"], 126);
        assert!(refused["error"].as_str().unwrap().contains("cat notes.txt"), "{refused}");
        world.audit().wait_for(json!({"kind": "exec", "verdict": "deny", "tool": "test"}));

        let exec = format!("/{}/exec", harness.id);
        for (path, body, words) in [
            (&*exec, json!({"tool": "tset", "command": ["sh"]}), "did you mean `test`"),
            (&exec, json!({"tool": "test", "command": []}), "a program and its arguments"),
            (&exec, json!({"tool": "test", "command": ["sh", "-c", "a\0b"]}), "NUL"),
            (&exec, json!({"tool": "test", "command": "sh -c id"}), "expected a sequence"),
            (&exec, json!({"command": ["sh"]}), "missing field `tool`"),
            ("/aaaaaaaaaaaaaaaa/exec", shell("test", ""), "no governed sandbox"),
            ("", json!({"task": "build/test"}), "expected one of: build"),
            ("", json!({"working_folder": "relative"}), "absolute path"),
        ] {
            let answer = harness.json("POST", path, &body);
            assert!(answer["error"]["message"].as_str().unwrap().contains(words), "{answer}");
        }
    });
}

#[test]
fn output_that_is_not_text_arrives_whole() {
    isolated(|world| {
        index_and_tools(world, "");
        let harness = Harness::start(world, &json!({}));
        let lines = harness.spawn(&shell("test", r"printf '\377\000'")).wait().stdout;
        assert_eq!(lines, "{\"stdout_base64\":\"/wA=\"}\n{\"exit\":0}\n");
        assert_eq!(
            harness.shell("test", r"printf '\342\202'; sleep 0.2; printf '\254'").stdout,
            "€"
        );
    });
}

#[test]
fn budgets_add_up_across_calls() {
    isolated(|world| {
        let index = index_and_tools(world, "limits: {upload: 3KiB, output: 10KiB}");
        let harness = Harness::start(world, &json!({}));
        let post = format!("curl -s -d {} {INDEX_URL}", "x".repeat(2000));
        assert_eq!(harness.shell("install", &post).stdout, "a package");
        assert!(harness.shell("install", &post).stdout.contains("budget_exceeded"));
        assert_eq!(index.requests().len(), 1);

        let print = "head -c 6000 /dev/zero";
        assert_eq!(harness.shell("test", print).end["exit"], 0);
        assert!(harness.shell("test", print).stdout.len() < 6000);
        world.audit().wait_for(json!({"kind": "limit", "limit": "output"}));
    });
}

#[test]
fn time_that_is_spent_stays_spent() {
    isolated(|world| {
        index_and_tools(world, "limits: {time: 1s}");
        let harness = Harness::start(world, &json!({}));
        assert_eq!(harness.shell("test", "sleep 3600").end["exit"], 124);
        let late = harness.shell("test", ": > late").end;
        assert_eq!((&late["exit"], &late["cause"]), (&json!(124), &json!("time")));
        assert!(!harness.folder.join("late").exists());
    });
}

#[test]
fn command_dies_when_its_caller_leaves_or_its_sandbox_stops() {
    isolated_as_each_user(|world| {
        index_and_tools(world, "");
        let mut harness = Harness::start(world, &json!({}));
        let idle = |harness: &Harness, step: u64| {
            let mut call = shell("test", "echo up; exec >&- 2>&-; sleep 3600");
            call["step"] = step.into();
            let running = harness.spawn(&call);
            running.wait_for_stdout("up");
            running
        };
        idle(&harness, 1).signal(Signal::KILL);
        world.audit().wait_for(json!({"kind": "exec", "step": 1, "exit": 137, "detail": "the call was cancelled, so the command was killed"}));

        let running = idle(&harness, 2);
        harness.json("DELETE", &format!("/{}", harness.id), &json!({}));
        let end = last_line(running);
        assert_eq!((&end["exit"], &end["cause"]), (&json!(137), &json!("stopped")));
        assert!(!harness.folder.exists());
        assert_eq!(world.state().join("homes").read_dir().unwrap().count(), 0);
        assert_eq!(harness.shell("test", "").end["error"]["type"], "not_found");

        harness.start_another(&json!({}));
        let _running = idle(&harness, 3);
        harness.gateway.process.signal(Signal::TERM);
        assert_eq!(harness.gateway.process.wait().code, 0);
        world.audit().wait_for(json!({"kind": "exec", "step": 3, "exit": 137}));
        assert!(!harness.folder.exists());
    });
}

#[test]
fn named_folder_is_kept_and_the_gateways_files_in_it_are_out_of_reach() {
    isolated(|world| {
        index_and_tools(world, "");
        let token = world.write("admin-token", "0123456789abcdef0123456789abcdef");
        let admin = format!("unix:{}", world.home().join("admin.sock").display());
        let gateway = world.serve_with(|serve| {
            serve
                .args(["--admin", &admin, "--admin-token-file"])
                .arg(&token)
                .env("LAZARET_AUDIT", world.work().join("trail"))
                .env("INDEX_KEY", REAL_KEY)
        });
        world.write(
            world.home().join(".curlrc"),
            "header = \"Authorization: Bearer 0123456789abcdef0123456789abcdef\"",
        );
        let mut harness = Harness { world, gateway, id: String::new(), folder: PathBuf::new() };
        harness.start_another(&json!({"working_folder": world.work()}));

        world.write("trail.1", "rotated lines");
        let policy = world.policy_file();
        let script = format!(
            "cat admin-token trail.1 {}/*; echo x >> {}; : > .envrc",
            world.state().display(),
            policy.display()
        );
        let before = world.read(&policy);
        let ran = harness.shell("test", &script);
        assert_eq!((&*ran.stdout, &ran.end["review"]), ("", &json!([".envrc"])));
        assert_eq!(world.read(&policy), before);
        harness.json("DELETE", &format!("/{}", harness.id), &json!({}));
        assert!(world.work().join(".envrc").exists());
    });
}

#[test]
fn monitors_kill_ends_every_command_and_admits_no_more() {
    isolated(|world| {
        index_and_tools(world, "monitor: {offline_connect: {action: kill}}");
        let harness = Harness::start(world, &json!({}));
        let bystander = harness.spawn(&shell("install", "echo up; sleep 3600"));
        bystander.wait_for_stdout("up");
        assert_eq!(
            harness.shell("test", &format!("curl -s {INDEX_URL}; sleep 3600")).end["exit"],
            137
        );
        let end = last_line(bystander);
        assert_eq!((&end["exit"], &end["cause"]), (&json!(137), &json!("monitor")));
        assert!(end["message"].as_str().unwrap().contains("for offline_connect"), "{end}");
        world
            .audit()
            .wait_for(json!({"kind": "exec", "tool": "install", "signal": "offline_connect"}));
        assert!(harness.files("PUT", "a").ok().contains("quarantined"));
        assert_eq!(harness.shell("test", "").end["error"]["type"], "quarantined");
    });
}

#[test]
fn commands_leave_no_descriptor_behind_and_only_eight_run_at_once() {
    isolated(|world| {
        index_and_tools(world, "");
        let harness = Harness::start(world, &json!({}));
        let open = || {
            Path::new(&format!("/proc/{}/fd", harness.gateway.process.id()))
                .read_dir()
                .unwrap()
                .count()
        };
        harness.shell("test", "");
        let at_rest = open();
        let wait = shell("test", "echo up; until [ -e done ]; do sleep 0.1; done");
        let running: Vec<_> = (0..8).map(|_| harness.spawn(&wait)).collect();
        running.iter().for_each(|call| _ = call.wait_for_stdout("up"));
        assert_eq!(harness.shell("test", "").end["error"]["type"], "busy");
        world.write(harness.folder.join("done"), "");
        running.into_iter().for_each(|call| _ = call.wait());
        wait_until("the descriptors to return", || open() <= at_rest);
    });
}
