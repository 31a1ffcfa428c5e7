//! `lazaret run` and `lazaret doctor`. Every test runs as root and as an ordinary user.

mod base_urls;
pub(crate) mod degraded;
mod files;
mod flags;
mod git;
mod git_hooks;
mod git_settings;
mod git_tracked;
mod git_worktrees;
mod gvisor;
mod home;
mod host_ports;
mod messages;
mod network;
mod privileges;
mod process;
mod scale;
pub(crate) mod terminal;
mod toolchains;

use lazaret_integration_tests::{Cmd, World};

/// A shell script in a sandbox.
fn shell(world: &World, script: &str) -> Cmd {
    shell_with(world, &[], script)
}

fn shell_with(world: &World, flags: &[&str], script: &str) -> Cmd {
    world.run(flags).args(["--", "sh", "-c", script])
}

/// A Python program in a sandbox.
fn python(world: &World, flags: &[&str], program: &str) -> Cmd {
    world.run(flags).args(["--", "python3", "-c", program])
}

/// A shell script outside any sandbox, which must succeed.
#[track_caller]
fn on_host(world: &World, script: &str) -> String {
    world.command("sh").args(["-ec", script]).ok()
}

/// Runs each command in one sandbox, and checks that it was found and failed.
#[track_caller]
fn assert_all_fail(world: &World, commands: &[&str]) {
    let each = r#"for c; do sh -c "$c" >&2; case $? in 0|127) echo "$c";; esac; done"#;
    assert_eq!(shell(world, each).arg("sh").args(commands).ok(), "", "these did not fail");
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
