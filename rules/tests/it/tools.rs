//! The command gate, and what a tool inherits.

use std::ffi::OsString;
use std::path::Path;

use crate::support::*;

/// Asserts which of the blank-separated command lines the one listed command admits.
#[track_caller]
fn assert_gate(command: &str, folder: &Path, admitted: &[&str], refused: &[&str]) {
    let task = task(&format!("tools: {{x: {{commands: [{command}]}}}}"));
    for line in admitted.iter().chain(refused) {
        let argv: Vec<_> = line.split(' ').map(OsString::from).collect();
        assert_eq!(task.tools()[0].admit(&argv, folder).is_ok(), admitted.contains(line), "{line}");
    }
}

#[test]
fn a_command_is_exact_unless_it_ends_in_dots() {
    let here = Path::new(".");
    assert_gate("make test", here, &["make test"], &["make", "make test x", "./make test"]);
    assert_gate("pytest ...", here, &["pytest", "pytest -q x"], &["pytest3", "bin/pytest"]);
}

#[test]
fn further_arguments_pass_their_checks() {
    let here = Path::new(".");
    let each = "{run: pip, args: {match: 'a|b+', one_of: [-q]}}";
    assert_gate(each, here, &["pip", "pip a -q bb"], &["pip ab", "pip a -e", "pip a\n"]);
    let whole = "{run: go, args: {schema: {maxItems: 1, items: {pattern: '^[0-9]$'}}}}";
    assert_gate(whole, here, &["go 1"], &["go 1 2", "go x"]);
}

#[cfg(unix)]
#[test]
fn under_follows_links() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("src")).unwrap();
    std::os::unix::fs::symlink("..", folder.path().join("src/up")).unwrap();
    let refused = ["cat src/../x", "cat src/up/x", "cat src/new/../../x", "cat srcs", "cat -n"];
    assert_gate("{run: cat, args: {under: src}}", folder.path(), &["cat src/new/file"], &refused);
}

#[test]
fn a_tool_has_its_own_grants_inside_its_tasks_bounds() {
    let task = task(
        "allow: [task.example], deny: [tool.example/admin], limits: {memory: 1GiB, pids: 9}, \
         tools: {x: {commands: [make], allow: [tool.example], limits: {memory: 2GiB, pids: 3}}}",
    );
    let own = task.tool("x").unwrap().task();
    assert_all(own, "allow", &["GET tool.example"]);
    assert_all(own, "not_allowed", &["GET task.example"]);
    assert_all(own, "denied_by_rule", &["GET tool.example/admin"]);
    assert_all(&task, "not_allowed", &["GET tool.example"]);
    assert_eq!((own.limits().memory, own.limits().pids), (Some(1 << 30), Some(3)));
}

#[test]
fn a_command_that_would_not_mean_what_it_seems_is_an_error() {
    for (command, wanted) in [
        ("make && ls", "no shell reads"),
        ("a ... b", "comes last"),
        ("{run: a, args: {match: 'a)|(b'}}", "not a usable regular expression"),
        (r"{run: a, args: {match: '\w{500}'}}", "over 2 MiB"),
        ("{run: a, args: {schema: {maxitems: 1}}}", "did you mean `maxItems`?"),
    ] {
        assert_invalid_task(&format!("tools: {{x: {{commands: [{command}]}}}}"), wanted);
    }
    assert_invalid_task("tools_only: true", "could run nothing");
    assert_invalid_task(
        "nested: true, tools: {x: {commands: [a], spawns: [b]}}",
        "cannot be enforced",
    );
}

#[test]
fn tools_keys_that_cannot_hold_are_errors() {
    for (keys, wanted) in [
        ("spawns: [sh]", "`commands` is missing"),
        ("commands: [a], folders: [../b]", "not in the working folder"),
        ("commands: [a], variables: [PATH]", "cannot set `PATH`"),
        (
            "commands: [a], presets: [openai], variables: [OPENAI_API_KEY]",
            "both a variable and a secret",
        ),
        ("commands: [a], monitor: {upload_volume: {size: 1MB}}", "for the whole sandbox"),
    ] {
        assert_invalid_task(&format!("tools: {{x: {{{keys}}}}}"), wanted);
    }
}
