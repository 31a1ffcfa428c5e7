//! From an observed tool to one that is enforced, with the real programs.

use std::path::Path;

use lazaret_integration_tests::{Finished, Reply, World, isolated, pinned_tool, tools_folder};
use serde_json::{Value, json};

use super::{assert_has, one_tool, refused_programs, run_tool};

const INDEX: &str = "index.example.com";
const PIP: &str =
    ".venv/bin/pip install -q --no-index -f https://index.example.com/ pytest-xdist pytest-cov";
const PYTEST: &str = ".venv/bin/pytest -q -n 2 --cov";

fn run(world: &World, tool: &str, command: &str) -> Finished {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let path = format!("{}/bin:/usr/bin:/bin:{}", tools_folder().display(), toolchain.display());
    let ran =
        world.run(&["--tool", tool, "--"]).args(command.split(' ')).env("PATH", path).output();
    assert_eq!(ran.code, 0, "{ran:?}");
    ran
}

fn merge(world: &World, flags: &[&str]) -> Finished {
    world.lazaret(&["learn", "--merge"]).args(flags).arg(world.audit().path()).output()
}

/// Observes the commands, merges, removes what they `made`, and runs them again under the result.
fn learn_and_enforce(world: &World, commands: &[(&str, &str)], made: &[&str]) -> String {
    let tools = commands
        .iter()
        .map(|(tool, _)| format!("      {tool}:\n        mode: observe # for now\n"));
    world.policy(&format!("tasks:\n  agent:\n    tools:\n{}", tools.collect::<String>()));
    commands.iter().for_each(|(tool, command)| drop(run(world, tool, command)));
    let merged = merge(world, &["--yes"]);
    assert_eq!(merged.code, 0, "{merged:?}");
    let policy = world.read("lazaret.yaml");
    assert_eq!(policy.matches("mode: enforce # for now").count(), commands.len(), "{policy}");

    made.iter().for_each(|folder| std::fs::remove_dir_all(world.work().join(folder)).unwrap());
    std::fs::remove_file(world.audit().path()).unwrap();
    commands.iter().for_each(|(tool, command)| drop(run(world, tool, command)));
    for unwanted in
        [json!({"kind": "alert"}), json!({"verdict": "deny"}), json!({"observed": true})]
    {
        assert_eq!(world.audit().matching(&unwanted), Vec::<Value>::new(), "{policy}");
    }
    policy
}

/// A Python project, and an index that has pytest.
fn python_project(world: &World) -> Option<lazaret_integration_tests::Origin> {
    pinned_tool("python3.13")?;
    world.write("test_a.py", "import platform\ndef test_a(): assert platform.platform()\n");
    let wheels = tools_folder().join("wheels");
    let names = wheels.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let page: String = names.map(|name| format!("<a href='{}'></a>", name.display())).collect();
    Some(world.https(INDEX, move |seen| match seen.path() {
        "/" => Reply::ok(&page).header("content-type", "text/html"),
        path => Reply::ok(std::fs::read(wheels.join(&path[1..])).unwrap()),
    }))
}

fn node_project(world: &World) -> Option<()> {
    pinned_tool("npm")?;
    world.write("package.json", r#"{"scripts": {"test": "check && node --test"}}"#);
    world.write_script("node_modules/.bin/check", "#!/usr/bin/env node\n");
    world.write("a.test.js", "require('node:test')('a', () => {})");
    Some(())
}

#[test]
fn pip_and_pytest_are_learned_from_one_run() {
    isolated(|world| {
        let Some(_index) = python_project(world) else { return };
        let commands = [("venv", "python3.13 -m venv .venv"), ("install", PIP), ("test", PYTEST)];
        let policy = learn_and_enforce(world, &commands, &[".venv"]);
        assert_has(&policy, "\"GET index.example.com\"");
        let curl = world.run(&["--tool", "test", "--", "curl", INDEX]).output();
        assert_eq!(curl.code, 126);
    });
}

#[test]
fn npm_is_learned_from_one_run() {
    isolated(|world| {
        let Some(()) = node_project(world) else { return };
        assert_has(&learn_and_enforce(world, &[("test", "npm test")], &[]), "./node_modules/");
    });
}

#[test]
fn cargo_and_make_are_learned_from_one_run() {
    isolated(|world| {
        world.write("Cargo.toml", "package = { name = 'app', edition = '2024' }");
        world.write("build.rs", "fn main() {}");
        world.write("src/lib.rs", "//! ```\n//! assert!(true);\n//! ```\n#[test] fn works() {}");
        world.write("main.c", "int main(void) { return 0; }\n");
        world.write(
            "Makefile",
            "test:\n\tmkdir -p build && cc main.c -o build/main && build/main\n",
        );
        let commands = [("rust", "cargo test --offline"), ("c", "make test")];
        let policy = learn_and_enforce(world, &commands, &["target", "build"]);
        ["./target/", "./build/", "/tmp/", "- cc\n"].iter().for_each(|it| assert_has(&policy, it));
    });
}

#[test]
fn short_policies_written_by_hand_raise_no_alert() {
    isolated(|world| {
        let Some((_index, ())) = python_project(world).zip(node_project(world)) else { return };
        world.policy(&format!(
            "tasks: {{agent: {{tools: {{
              venv: {{commands: ['python3.13 -m venv ...']}},
              install: {{commands: ['.venv/bin/pip install ...'], allow: [GET {INDEX}]}},
              test: {{commands: ['.venv/bin/pytest ...']}},
              npm: {{commands: [npm test], spawns: [sh, ./node_modules/]}}}}}}}}"
        ));
        for (tool, command) in [
            ("venv", "python3.13 -m venv .venv"),
            ("install", PIP),
            ("test", PYTEST),
            ("npm", "npm test"),
        ] {
            run(world, tool, command);
        }
        assert_eq!(world.audit().matching(&json!({"kind": "alert"})), Vec::<Value>::new());
    });
}

#[test]
fn merge_asks_first_and_a_sandbox_cannot_widen_what_is_learned() {
    isolated(|world| {
        one_tool(world, "{mode: observe}");
        let old = world.read("lazaret.yaml");
        run_tool(world, &["echo", "..."]).ok();
        run_tool(world, &["sh", "-c", "uname | cat"]).ok();
        let unasked = merge(world, &[]);
        assert_has(&unasked.stderr, "left out 1 that no entry");
        assert_eq!((unasked.code, world.read("lazaret.yaml")), (1, old.clone()));

        assert_eq!(merge(world, &["-y"]).code, 0);
        assert_eq!(world.read("lazaret.yaml.bak"), old);
        assert_eq!(run_tool(world, &["sh", "-c", "uname | cat"]).ok(), "Linux\n");
        assert_has(&merge(world, &[]).stdout, "has all of it already");
        assert_eq!(run_tool(world, &["echo", "a"]).output().code, 126);
    });
}

#[test]
fn replay_knows_a_program_by_the_name_that_it_was_called() {
    isolated(|world| {
        one_tool(world, "{commands: ['python3 ...']}");
        run_tool(world, &["python3", "-c", "import os; os.system('')"]).ok();
        assert!(!refused_programs(world)[0].ends_with("/sh"));
        one_tool(world, "{commands: ['python3 ...'], spawns: [sh]}");
        let replay = world.lazaret(&["check", "--replay"]).arg(world.audit().path()).ok();
        assert_has(&replay, "1 now allowed, 1 unchanged");
    });
}

#[test]
fn link_in_home_cannot_turn_a_listed_folder_into_the_systems() {
    isolated(|world| {
        one_tool(world, "{commands: ['sh -c ...'], spawns: [cp, ln, rm, ~/.cache/bin/]}");
        let script = "cp /usr/bin/uname ~/.cache/bin; ~/.cache/bin/uname; rm -r ~/.cache; ln -s /usr ~/.cache";
        assert_eq!(run_tool(world, &["sh", "-c", script]).ok(), "Linux\n");
        let next = run_tool(world, &["sh", "-c", "id"]).output();
        assert_eq!((next.code, &*next.stdout), (125, ""));
    });
}

#[test]
fn program_in_the_project_is_named_as_the_fix_and_runs_by_any_spelling() {
    isolated(|world| {
        world.write_script(".venv/bin/check", "#!/bin/sh\necho ran\n");
        world.write_script("other/check", "#!/bin/sh\necho other\n");
        one_tool(world, "{commands: ['check ...']}");
        for spelling in ["check", "./.venv/bin/check"] {
            assert_has(
                &run_tool(world, &[spelling]).output().stderr,
                "write `.venv/bin/check` in the policy",
            );
        }
        one_tool(world, "{commands: ['.venv/bin/check ...']}");
        let absolute = world.work().join(".venv/bin/check");
        for spelling in
            ["./.venv/bin/check", "other/../.venv/bin/check", absolute.to_str().unwrap()]
        {
            assert_eq!(run_tool(world, &[spelling]).ok(), "ran\n");
        }
        assert_eq!(run_tool(world, &["other/check"]).output().code, 126);
    });
}

#[test]
fn listed_folder_may_be_removed_and_made_again() {
    isolated(|world| {
        one_tool(world, "{commands: ['sh -c ...'], spawns: [cp, mkdir, rm, ./build/]}");
        let script = "rm -r build; mkdir build; cp /usr/bin/uname build; cp build/uname .; build/uname; ./uname";
        let ran = run_tool(world, &["sh", "-c", script]).output();
        assert_eq!((ran.code, &*ran.stdout), (126, "Linux\n"));
    });
}

#[test]
fn merge_adds_what_was_refused_only_when_asked() {
    isolated(|world| {
        one_tool(world, "{commands: ['sh -c ...']}");
        assert_eq!(run_tool(world, &["sh", "-c", "id"]).output().code, 126);
        assert_has(&merge(world, &["-y"]).stderr, "--missing adds what was refused");
        assert_eq!(merge(world, &["-y", "--missing"]).code, 0);
        run_tool(world, &["sh", "-c", "id"]).ok();
    });
}
