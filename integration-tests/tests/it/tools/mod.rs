//! Tools and caps under `lazaret run`, as root and as an ordinary user.

mod caps;
mod cgroups;
mod descendants;
mod gate;
mod grants;
mod guest;
mod learning;
pub(crate) mod own_cgroup;
mod own_settings;
mod watched;

use lazaret_integration_tests::{Cmd, World};
use serde_json::json;

use crate::sandbox::assert_has;

pub(crate) const LOAD: &str = include_str!("../../../fixtures/tools/load.py");

/// Writes a policy whose one task is this YAML, on one line or with its later lines indented.
fn task(world: &World, yaml: &str) {
    world.policy(&format!("tasks:\n  agent:\n    {yaml}"));
}

/// Writes a policy whose one tool, `t`, is this flow mapping.
fn one_tool(world: &World, yaml: &str) {
    task(world, &format!("tools: {{t: {yaml}}}"));
}

/// A command of the tool `t`.
fn run_tool(world: &World, command: &[&str]) -> Cmd {
    world.run(&["--tool", "t", "--"]).args(command)
}

/// The caps that the audit trail says were reached.
fn caps_reached(world: &World) -> Vec<String> {
    let lines = world.audit().matching(&json!({"kind": "limit"}));
    lines.iter().map(|line| line["limit"].as_str().unwrap().to_owned()).collect()
}

/// The programs of the refused `exec` lines.
fn refused_programs(world: &World) -> Vec<String> {
    let lines = world.audit().matching(&json!({"kind": "exec", "verdict": "deny"}));
    lines.iter().map(|line| line["command"][0].as_str().unwrap_or_default().to_owned()).collect()
}
