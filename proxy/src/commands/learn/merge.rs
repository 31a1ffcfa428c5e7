//! Adds a draft to the policy's own text.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use lazaret_rules::{Policy, PolicyFile, Tool, amend, replace_word};
use serde_json::{Value, json};

use crate::policy_output::{PolicyOutput, shown};
use crate::report;

pub(super) fn into(path: &Path, draft: &str, yes: bool) -> anyhow::Result<ExitCode> {
    let (file, name) = (PolicyFile::read(path)?, shown(path));
    let (old, output) = (Policy::from_file(&file)?, PolicyOutput::prepare(path)?);
    let additions = additions(&serde_yaml::from_str(draft)?, &old)?;
    ensure!(
        !file.text().contains(char::REPLACEMENT_CHARACTER),
        "{name} has bytes that are not UTF-8, which a merge would change"
    );
    let amended = amend(file.text(), &json!({"tasks": additions}));
    let mut text = amended.inspect_err(|_| drop(report::result(draft)))?;
    let ended = observers(&additions, &old);
    for place in &ended {
        text = replace_word(&text, &[place, &["mode"][..]].concat(), "enforce")?;
    }
    Policy::parse(&text, &name, output.folder()).context("the merged policy is not valid")?;
    if text == file.text() {
        report::result(format_args!("{name} has all of it already.\n"))?;
        return Ok(ExitCode::SUCCESS);
    }

    report::result(format_args!(
        "{draft}\nThis is added to {name}; a tool's rules go under its `allow`.\n"
    ))?;
    for place in ended {
        report::result(format_args!("{} goes from `observe` to `enforce`.\n", place.join(".")))?;
    }
    Ok(if output.replace(&text, yes)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The draft's tasks, with each tool's rules in the tool. `llm` and `push` stay as the user has them.
fn additions(draft: &Value, old: &Policy) -> anyhow::Result<Value> {
    let mut tasks = json!({});
    let mut add = |place: &[&str], from: &Value, keys: &[&str]| {
        for key in keys.iter().filter(|key| from[key].is_array()) {
            place.iter().fold(&mut tasks, |json, name| &mut json[name])[key] = from[key].clone();
        }
    };
    for (name, task) in entries(&draft["tasks"]) {
        add(&[name], task, &["presets", "allow"]);
        for (tool, keys) in entries(&task["tools"]) {
            add(&[name, "tools", tool], keys, &["commands", "spawns"]);
        }
    }
    for (name, preset) in entries(&draft["presets"]) {
        let (task, tool) = name.split_once('/').context("a preset of the draft is no tool's")?;
        add(&[task, "tools", tool], preset, &["allow"]);
    }
    // A trail of another project must not bring its tasks in.
    for (name, task) in entries(&tasks) {
        let known = old.choose_task(Some(name)).context("the trail is not of this policy")?;
        for (tool, _) in entries(&task["tools"]) {
            known.tool(tool).context("the trail is not of this policy")?;
        }
    }
    Ok(tasks)
}

/// The places of the tasks and tools that observe, and have been learned from.
fn observers<'a>(additions: &'a Value, old: &Policy) -> Vec<Vec<&'a str>> {
    let mut places = Vec::new();
    for (name, added) in entries(additions) {
        let Some(task) = old.task(name) else { continue };
        places.extend((task.observes() && added["allow"].is_array()).then(|| vec!["tasks", name]));
        // With no command that could be learned, it has nothing to enforce yet.
        let observes = |name: &&str| {
            let has_command = |it: &Tool| {
                added["tools"][name]["commands"].is_array() || !it.commands().is_empty()
            };
            task.tool(name).is_ok_and(|it| it.task().observes() && has_command(it))
        };
        let tools = entries(&added["tools"]).map(|(tool, _)| tool).filter(observes);
        places.extend(tools.map(|tool| vec!["tasks", name, "tools", tool]));
    }
    places
}

fn entries(map: &Value) -> impl Iterator<Item = (&str, &Value)> {
    map.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
