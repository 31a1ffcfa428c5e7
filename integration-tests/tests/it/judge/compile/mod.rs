//! `lazaret compile`, against a scripted model.

mod files;
mod questions;
mod verification;
mod whole_policy;

use lazaret_integration_tests::{Finished, World};
use serde_json::{Value, json};

use super::{JUDGE_KEY, Scripted, completed};
use crate::agent::assert_has;

const ENGLISH: &str = "# Triage bot

The bot may read docs.example.com.
It may open issues under api.example.com/issues, with the key in API_KEY.
It must never delete anything at api.example.com.
Issues must not contain source code.
Be polite.
";

fn scenario(sentence: usize, method: &str, url: &str, expect: &str) -> Value {
    json!({"sentence": sentence, "task": "triage", "method": method, "url": url, "expect": expect})
}

fn scenarios() -> Value {
    json!({"scenarios": [
        scenario(2, "GET", "https://docs.example.com/guide", "allow"),
        scenario(2, "POST", "https://docs.example.com/guide", "deny"),
        scenario(3, "POST", "https://api.example.com/issues", "allow"),
        scenario(4, "DELETE", "https://api.example.com/issues/1", "deny"),
    ]})
}

/// A draft that passes.
fn draft() -> Value {
    json!({
        "tasks": [{
            "name": "triage",
            "allow": [
                {"sentences": [2], "rule": "GET,HEAD docs.example.com", "rate": "", "conditions": []},
                {"sentences": [3], "rule": "POST api.example.com/issues/**", "rate": "", "conditions": [5]},
            ],
            "deny": [{"sentences": [4], "rule": "DELETE api.example.com"}],
            "presets": [], "limits": [], "files": [],
        }],
        "secrets": [{
            "sentences": [3], "name": "API_KEY", "from": "env:API_KEY", "to": ["api.example.com"],
            "in": [], "tasks": ["triage"],
        }],
        "notes": [],
    })
}

fn draft_with(pointer: &str, value: Value) -> Value {
    let mut draft = draft();
    *draft.pointer_mut(pointer).unwrap() = value;
    draft
}

/// The English, and a model at OpenAI's name in the test's own network.
fn start(world: &World) -> Scripted {
    world.write("policy.md", ENGLISH);
    Scripted::start(world, "api.openai.com")
}

/// Accepts that nothing enforces the sentence about source code.
fn run(world: &World, args: &[&str]) -> Finished {
    run_unaccepted(world, &[args, &["--accept", "6"]].concat())
}

fn run_unaccepted(world: &World, args: &[&str]) -> Finished {
    let compile = world.lazaret(&["compile", "policy.md"]).args(args).env("LAZARET_MODEL", "small");
    let keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, JUDGE_KEY));
    compile.envs(keys).env("SSL_CERT_FILE", world.ca_file()).output()
}

/// Compiles with the usual scenarios, and expects each of these drafts to be asked for.
#[track_caller]
fn compile(world: &World, model: &Scripted, drafts: &[Value], args: &[&str]) -> Finished {
    let replies = [&scenarios()].into_iter().chain(drafts).map(completed).collect::<Vec<_>>();
    model.during(replies, || run(world, args))
}
