//! A task's caps, on the sum of the commands of one sandbox.

use lazaret_integration_tests::{World, isolated, isolated_as_each_user, wait_until};
use serde_json::{Value, json};

use super::harness::{Harness, last_line, shell};
use crate::sandbox::assert_has;
use crate::tools::LOAD;
use crate::tools::own_cgroup::OwnCgroup;

fn limit(world: &World, limits: &str) {
    let tool = "{commands: ['sh -c ...', 'python3 ...'], spawns: [head, sleep]}";
    world.policy(&format!("tasks: {{build: {{limits: {{{limits}}}, tools: {{t: {tool}}}}}}}"));
}

fn python(words: &[&str]) -> Value {
    let command = [&["python3", "-c"], words].concat();
    json!({"tool": "t", "command": command})
}

#[test]
fn processes_and_memory_add_up_and_two_first_calls_do_not_collide() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        limit(world, "pids: 20, memory: 200MiB");
        let harness = Harness::start_by(world, |args| cgroup.lazaret(args), &json!({}));
        let sleepers = shell("t", "for _ in 1 2 3 4 5; do sleep 590 & done; echo ready; wait");
        let running = [harness.spawn(&sleepers), harness.spawn(&sleepers)];
        running.iter().for_each(|call| drop(call.wait_for_stdout("ready")));
        assert_eq!(harness.call(&python(&[LOAD, "forks"])).stdout, "8\n");
        world.audit().wait_for(json!({"kind": "limit", "limit": "pids"}));
        drop(running);

        let hold = "import time; held = b'x' * (120 << 20); print('ready', flush=True)";
        let first = harness.spawn(&python(&[&format!("{hold}; time.sleep(590)")]));
        first.wait_for_stdout("ready");
        harness.call(&python(&[hold]));
        world.audit().wait_for(json!({"kind": "limit", "limit": "memory"}));
        drop(first);
        wait_until("the cgroups to go with the last command", || cgroup.children().is_empty());
    });
}

#[test]
fn output_adds_up_while_commands_run() {
    isolated(|world| {
        limit(world, "output: 1000");
        let harness = Harness::start(world, &json!({}));
        let late = harness.spawn(&shell(
            "t",
            "echo ready; until test -e go; do sleep 0.1; done; head -c 600 /dev/zero; sleep 590",
        ));
        late.wait_for_stdout("ready");
        assert_eq!(harness.shell("t", "head -c 600 /dev/zero").end["exit"], 0);
        world.write(harness.folder.join("go"), "");
        let end = last_line(late);
        assert_eq!(end["cause"], "output");
        assert_has(end["message"].as_str().unwrap(), "no further command");
    });
}

#[test]
fn time_adds_up_while_commands_run() {
    isolated(|world| {
        limit(world, "time: 8s");
        let harness = Harness::start(world, &json!({}));
        let calls = [(); 4].map(|()| harness.spawn(&shell("t", "sleep 6")));
        assert_eq!(calls.map(|call| last_line(call)["exit"].clone()), [124; 4]);
    });
}

#[test]
fn scratch_space_adds_up_while_commands_run() {
    isolated(|world| {
        limit(world, "disk: 8MiB");
        let harness = Harness::start(world, &json!({}));
        let fill = shell("t", "head -c 5M /dev/zero >/tmp/a; sleep 590");
        let _calls = [harness.spawn(&fill), harness.spawn(&fill)];
        world.audit().wait_for(json!({"kind": "exec", "exit": 137, "limit": "disk"}));
    });
}

#[test]
fn start_that_fails_leaves_no_folder_and_no_sandbox() {
    isolated(|world| {
        limit(world, "time: 1h");
        let harness = Harness::start(world, &json!({}));
        let homes = world.home().join(".local/state/lazaret/homes");
        std::fs::remove_dir_all(&homes).unwrap();
        world.write(&homes, "in the way");
        let list = || {
            let curl =
                world.command("curl").args(["-s", "http://admin/v1/sandboxes", "--unix-socket"]);
            let sandboxes =
                curl.arg(world.home().join("admin.sock")).ok().matches("\"task\"").count();
            (sandboxes, world.root().join("tmp").read_dir().unwrap().count())
        };
        let before = list();
        assert!(harness.json("POST", "", &json!({}))["error"].is_object());
        assert_eq!((list(), before.0), (before, 1));
    });
}

#[test]
fn tool_runs_on_gvisor_where_its_task_says_so() {
    isolated(|world| {
        let Some(()) = world.install_gvisor() else { return };
        let index = super::index_and_tools(world, "isolation: gvisor");
        let harness = Harness::start(world, &json!({}));
        let script = format!(
            "cat /proc/version >version; curl -s -H \"x-api-key: $INDEX_KEY\" {}; id",
            super::INDEX_URL
        );
        let ran = harness.shell("install", &script);
        assert_eq!(
            (&*ran.stdout, &ran.end["refused_programs"]),
            ("a package", &json!(["/usr/bin/id"]))
        );
        assert_eq!(index.last_request().header("x-api-key"), Some(super::REAL_KEY));
        assert_ne!(harness.files("GET", "version").ok(), world.read("/proc/version"));
    });
}
