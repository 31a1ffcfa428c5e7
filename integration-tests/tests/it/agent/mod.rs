//! `lazaret agent`, `allow`, `runs`, `diff`, `undo` and `prune`.
//!
//! Outside `real_agents`, a shell stands in under the agent's name.

mod capture;
mod composition;
mod dotenv;
mod first_start;
mod linked_settings;
mod profiles;
mod real_agents;
mod refusals;
mod undo;

use std::path::PathBuf;

use lazaret_integration_tests::{Cmd, World};

use crate::console::Shell;

const KEY: &str = "real-key-0123456789abcdefghij";

/// `lazaret`, with the world's authority and the stand-ins for agents.
fn lazaret(world: &World, args: &[&str]) -> Cmd {
    for name in ["claude", "codex", "gemini", "opencode", "aider"] {
        let path = world.root().join("stand-ins").join(name);
        if !path.exists() {
            world.write_script(path, "#!/bin/sh\nexec sh \"$@\"\n");
        }
    }
    let path = format!("{}/stand-ins:/usr/bin:/bin", world.root().display());
    world.lazaret(args).env("PATH", path).env("SSL_CERT_FILE", world.ca_file())
}

fn agent(world: &World, name: &str, script: &str) -> Cmd {
    lazaret(world, &["agent", name, "-ec", script])
}

fn claude(world: &World, script: &str) -> Cmd {
    agent(world, "claude", script).env("ANTHROPIC_API_KEY", KEY)
}

/// An agent that takes commands from the test.
fn running_agent(world: &World, name: &str) -> Shell {
    Shell::started_by(lazaret(world, &["agent", name]))
}

fn outside(world: &World, script: &str) -> String {
    world.command("sh").args(["-ec", script]).ok()
}

fn in_home(world: &World, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
    world.write(world.home().join(path), content)
}

fn user_policy(world: &World) -> PathBuf {
    world.home().join(".config/lazaret/policy.yaml")
}

/// Makes the working folder a repository with one commit, and a subfolder `web`.
fn repository(world: &World) {
    in_home(world, ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    world.write("web/page.txt", "page\n");
    outside(world, "git init -q -b main; git add .; git commit -qm Start");
}

/// A shell function that prints the status of a GET.
const STATUS: &str = "status() { curl -s -o /dev/null -w '%{http_code} ' \"$@\"; };";

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}
