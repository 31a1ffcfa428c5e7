//! A tool's own `env`, `files` and `monitor`.

use lazaret_integration_tests::{isolated, isolated_as_each_user};
use serde_json::json;

use super::{assert_has, task};

const SHELL: &str = "commands: ['sh -c ...']";

#[test]
fn tool_has_its_own_variables_and_files() {
    isolated_as_each_user(|world| {
        task(
            world,
            &format!(
                "{{env: {{A: task, B: task}}, files: {{read: [docs], write: [out]}}, tools: {{
      test: {{{SHELL}, env: {{B: tool}}, files: {{read: [.], hide: [plan]}}}},
      format: {{{SHELL}, files: {{write: [./docs]}}}},
      plain: {{{SHELL}}}}}}}"
            ),
        );
        for path in ["docs/a", "out/a", "plan"] {
            world.write(path, "text\n");
        }
        let script = "read p <plan; printf '%s ' $A $B $p; for f in a docs/a out/a; do true >>$f && printf '%s ' $f; done; :";
        let run = |tool| world.run(&["--tool", tool, "--", "sh", "-c", script]).ok();
        assert_eq!(run("test"), "task tool ");
        assert_eq!(run("format"), "task task text a docs/a out/a ");
        assert_eq!(run("plain"), "task task text a out/a ");
    });
}

#[test]
fn tool_has_its_own_signals() {
    isolated(|world| {
        let tools = format!(
            "{{lax: {{{SHELL}, monitor: {{out_of_scope: {{action: ignore}}}}}}, strict: {{{SHELL}, spawns: [sleep]}}}}"
        );
        task(world, &format!("{{monitor: {{out_of_scope: {{action: kill}}}}, tools: {tools}}}"));
        assert_eq!(world.run(&["--tool", "lax", "--", "sh", "-c", "id; echo on"]).ok(), "on\n");
        assert_eq!(world.audit().matching(&json!({"kind": "alert"})).len(), 0);
        let strict = world.run(&["--tool", "strict", "--", "sh", "-c", "id; sleep 999"]).output();
        assert_eq!(strict.code, 137);
        assert_has(&strict.stderr, "add \"id\" to the `spawns` of tool strict");
    });
}

#[test]
fn tools_files_are_compared_with_the_tasks_by_their_real_paths() {
    isolated(|world| {
        ["secret/key", "out/a"].into_iter().for_each(|path| drop(world.write(path, "text")));
        let out = world.work().join("out");
        let tools = format!(
            "{{peek: {{{SHELL}, files: {{read: [../work/secret/key]}}}}, test: {{{SHELL}, files: {{read: [.]}}}}}}"
        );
        task(
            world,
            &format!("{{files: {{hide: [secret], write: [{}]}}, tools: {tools}}}", out.display()),
        );
        let run = |tool, script| world.run(&["--tool", tool, "--", "sh", "-c", script]).output();
        assert_has(&run("peek", "read a <secret/key").stderr, "which its task hides");
        assert_has(&run("test", ": >out/a").stderr, "Read-only file system");
    });
}
