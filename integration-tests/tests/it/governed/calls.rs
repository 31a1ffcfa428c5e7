//! What a call can choose, and what its result says.

use lazaret_integration_tests::{isolated, isolated_as_each_user};
use serde_json::{Value, json};

use super::harness::{Harness, shell};
use super::{INDEX_URL, index_and_tools};
use crate::sandbox::assert_has;

fn with(mut call: Value, key: &str, value: Value) -> Value {
    call[key] = value;
    call
}

#[track_caller]
fn assert_ended(end: &Value, cause: &str, words: &str) {
    assert_eq!(end["cause"], cause, "{end}");
    assert_has(end["message"].as_str().unwrap(), words);
}

#[test]
fn call_has_its_own_folder_and_variables_where_the_tool_lists_them() {
    isolated(|world| {
        world.policy(
            "tasks: {build: {tools: {
              t: {commands: ['sh -c ...', {run: cat, args: {under: [src/lib]}}], folders: [src], variables: {SEED: '[0-9]+'}, env: {SEED: 0}},
              plain: {commands: [pwd]}}}}",
        );
        world.write("src/lib/a", "inner");
        world.write("src/src/lib/a", "outer");
        world.write("docs/a", "");
        std::os::unix::fs::symlink("../docs", world.work().join("src/out")).unwrap();
        let harness = Harness::start(world, &json!({"working_folder": world.work()}));
        let in_folder = |call, folder| harness.call(&with(call, "folder", json!(folder)));
        let print = || shell("t", "echo $SEED ${PWD##*/}; pwd -P");
        let ran = in_folder(with(print(), "env", json!({"SEED": "7"})), "src/lib");
        assert_eq!(ran.stdout, format!("7 lib\n{}/src/lib\n", world.work().display()));

        let cat = |path| json!({"tool": "t", "command": ["cat", path]});
        assert_eq!(in_folder(cat("lib/a"), "src").stdout, "inner");
        assert_ended(&in_folder(cat("src/lib/a"), "src").end, "refused", "the argument");
        for (folder, why) in [
            ("docs", "`folders`"),
            ("src/out", "`folders`"),
            ("..", "no folder"),
            ("src/none", "no folder"),
        ] {
            assert_ended(&in_folder(print(), folder).end, "refused", why);
        }
        let pwd = || json!({"tool": "plain", "command": ["pwd"]});
        assert_ended(
            &in_folder(pwd(), "src").end,
            "refused",
            "does not list `src` under `folders`",
        );
        assert_eq!(in_folder(pwd(), ".").end["exit"], 0);
        for (variables, why) in
            [(json!({"LD_PRELOAD": "hush"}), "`variables`"), (json!({"SEED": "1hush"}), "[0-9]+")]
        {
            assert_ended(&harness.call(&with(print(), "env", variables)).end, "refused", why);
        }
        world
            .audit()
            .wait_for(json!({"detail": "tool t allows only a `SEED` that matches [0-9]+"}));
        assert!(!world.audit().text().contains("hush"));
    });
}

#[test]
fn input_may_be_binary_and_bad_options_are_named() {
    isolated(|world| {
        index_and_tools(world, "");
        let harness = Harness::start(world, &json!({}));
        let lines = harness.spawn(&with(shell("test", "cat"), "stdin_base64", json!("/wA=\n")));
        assert_eq!(lines.wait().stdout, "{\"stdout_base64\":\"/wA=\"}\n{\"exit\":0}\n");
        for (key, value, why) in [
            ("stdin_base64", json!("*"), "not base64"),
            ("timeout", json!("soon"), "not a duration"),
            ("timeout", json!(0), "above zero"),
            ("env", json!({"A": "\0"}), "NUL"),
            ("cwd", json!("."), "unknown field `cwd`"),
        ] {
            let answer = harness.call(&with(shell("test", ""), key, value)).end;
            assert_has(answer["error"]["message"].as_str().unwrap(), why);
        }
    });
}

#[test]
fn result_and_trail_name_the_cap_that_ended_a_command() {
    isolated_as_each_user(|world| {
        let memory = if world.is_unprivileged() { "" } else { ", memory: 32MiB" };
        world.policy(&format!(
            "tasks: {{build: {{tools: {{
              t: {{commands: ['sh -c ...'], spawns: [head, sleep, tail], limits: {{output: 1KiB, disk: 1MiB{memory}}}}},
              short: {{commands: ['sh -c ...'], spawns: [sleep], limits: {{time: 300ms}}}}}}}}}}"
        ));
        let harness = Harness::start(world, &json!({}));
        let mut calls = vec![
            (
                shell("t", "head -c 9999 /dev/zero; sleep 999"),
                "output",
                "output limit, after 1 KiB",
            ),
            (
                with(shell("t", "sleep 999"), "timeout", json!(0.2)),
                "time",
                "the call's timeout of 0.2 s",
            ),
            (
                with(shell("short", "sleep 999"), "timeout", json!("1h")),
                "time",
                "time limit, after 0.3 s",
            ),
            (shell("t", "head -c 2000000 /dev/zero > big"), "disk", "disk limit of 1 MiB"),
        ];
        calls.extend(
            (!memory.is_empty())
                .then(|| (shell("t", "tail /dev/zero"), "memory", "limit of 32 MiB")),
        );
        for (step, (call, cause, words)) in calls.into_iter().enumerate() {
            assert_ended(&harness.call(&with(call, "step", json!(step))).end, cause, words);
            let line =
                world.audit().wait_for(json!({"kind": "exec", "step": step, "limit": cause}));
            assert_has(line["detail"].as_str().unwrap(), words);
        }
        assert_ended(&harness.shell("t", "kill -SEGV $$").end, "signal", "signal 11");
        assert_eq!(harness.shell("t", "exit 137").end, json!({"exit": 137}));
    });
}

#[test]
fn result_has_the_refusals_and_alerts_of_its_own_command_only() {
    isolated(|world| {
        index_and_tools(world, "");
        let harness = Harness::start(world, &json!({}));
        let bystander =
            harness.spawn(&shell("test", "echo up; until [ -e done ]; do sleep 0.05; done"));
        bystander.wait_for_stdout("up");
        let end = harness
            .shell("test", &format!("uname; id; id; env; curl -s {INDEX_URL}; : > done"))
            .end;
        assert_eq!(bystander.wait().stdout.lines().last(), Some("{\"exit\":0}"));

        assert_eq!(
            end["refused_programs"],
            json!(["/usr/bin/uname", "/usr/bin/id", "/usr/bin/env"])
        );
        assert_has(&end["refused_requests"].to_string(), "https://index.example.com");
        let alerts = json!([
            "out_of_scope (the program /usr/bin/id)",
            "out_of_scope (the program /usr/bin/env)",
            "offline_connect (a request to index.example.com)",
        ]);
        assert_eq!((&end["alerts"], &end["cause"]), (&alerts, &Value::Null));
        assert_has(
            end["message"].as_str().unwrap(),
            "start /usr/bin/id; /usr/bin/env. The policy refused",
        );

        let other = harness.shell("install", "id").end;
        assert_eq!(other["alerts"], json!(["out_of_scope (the program /usr/bin/id)"]));
    });
}

#[test]
fn failing_commands_raise_no_alert() {
    isolated(|world| assert_eq!(alerts_after_ten_failures(world, ""), 0));
}

#[test]
fn failing_commands_raise_an_alert_where_the_policy_names_the_signal() {
    let keys = "monitor: {repeated_failures: {action: alert}}";
    isolated(|world| assert_eq!(alerts_after_ten_failures(world, keys), 1));
}

fn alerts_after_ten_failures(world: &lazaret_integration_tests::World, keys: &str) -> usize {
    index_and_tools(world, keys);
    let harness = Harness::start(world, &json!({}));
    (0..10).for_each(|_| assert_eq!(harness.shell("test", "exit 1").end["exit"], 1));
    harness.json("DELETE", &format!("/{}", harness.id), &json!({}));
    world.audit().wait_for(json!({"sandbox": harness.id, "detail": "the sandbox was stopped"}));
    world.audit().matching(&json!({"kind": "alert"})).len()
}

#[test]
fn timeline_shows_a_changed_file_and_what_was_sent() {
    isolated(|world| {
        index_and_tools(world, "");
        let harness = Harness::start(world, &json!({}));
        let post = shell("install", &format!(": > .envrc; curl -s --data-binary @- {INDEX_URL}"));
        let body =
            world.write("call.json", with(post, "stdin", json!("x".repeat(900_000))).to_string());
        let exec = harness.request("POST", &format!("/{}/exec", harness.id));
        exec.arg("-d").arg(format!("@{}", body.display())).ok();
        world.audit().wait_for(json!({"review": [".envrc"]}));
        let timeline = world.lazaret(&["log", "--audit"]).arg(world.audit().path()).ok();
        assert_has(&timeline, "200, sent 900 kB");
        assert_has(&timeline, "exit 0, changed .envrc");
    });
}

#[test]
fn program_of_the_same_name_in_another_folder_is_another_program() {
    isolated(|world| {
        world.policy("tasks: {build: {tools: {t: {commands: [./check], folders: [.]}, new: {mode: observe, folders: [.]}}}}");
        world.write_script("check", "#!/bin/sh\necho top\n");
        world.write_script("sub/check", "#!/bin/sh\necho sub\n");
        let harness = Harness::start(world, &json!({"working_folder": world.work()}));
        let call = |tool, program| {
            harness.call(&json!({"tool": tool, "command": [program], "folder": "sub"}))
        };
        assert_ended(&call("t", "./check").end, "refused", "the program");
        assert_eq!(call("t", "../check").stdout, "top\n");
        assert_eq!(call("new", "./check").stdout, "sub\n");
        world.audit().wait_for(json!({"observed": true, "command": ["./sub/check"]}));
    });
}
