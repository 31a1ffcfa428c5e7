//! A draft in plain English, beside the sentences that it comes from. Code writes it, not a model.

use std::collections::BTreeMap;
use std::fmt::Write;

use lazaret_rules::printable;

use super::English;
use super::draft::{Allow, Cited, Draft, Task, split_rule};

pub(super) fn of(draft: &Draft, english: &English) -> String {
    let mut lines = BTreeMap::<usize, Vec<String>>::new();
    let mut add = |cited: &Cited, line: String| {
        cited.iter().for_each(|it| lines.entry(*it).or_default().push(line.clone()))
    };
    draft.tasks.iter().for_each(|task| describe_task(task, draft, &mut add));
    for secret in &draft.secrets {
        let (holders, to) = (secret.tasks.join(" and "), secret.to.join(" and "));
        add(
            &secret.sentences,
            format!(
                "{holders} may have {} (from {}) sent to {to}, and nowhere else.",
                secret.name, secret.from
            ),
        );
    }
    let mut text = String::new();
    for (number, sentence) in english.iter() {
        let Some(lines) = lines.get(&number) else { continue };
        let _ = writeln!(text, "{}", english.cite(sentence));
        lines.iter().for_each(|line| _ = writeln!(text, "    → {}", printable(line)));
    }
    text
}

fn describe_task(task: &Task, draft: &Draft, add: &mut impl FnMut(&Cited, String)) {
    let name = &task.name;
    let who =
        |tool: &str| if tool.is_empty() { name.clone() } else { format!("{name}'s tool {tool}") };
    for allow in &task.allow {
        add(&allow.sentences, format!("{} may {}.", who(&allow.tool), describe_rule(allow)));
    }
    for deny in &task.deny {
        add(&deny.sentences, format!("{name} is refused {}.", deny.rule));
    }
    for preset in &task.presets {
        add(
            &preset.sentences,
            format!(
                "{} has all that `lazaret init --preset {}` prints.",
                who(&preset.tool),
                preset.name
            ),
        );
    }
    for it in &task.repositories {
        let words = |ability: &String| match &**ability {
            "read" => "read through the API".to_owned(),
            "pull_requests" | "issues" => {
                format!("open, edit and comment on {}", ability.replace('_', " "))
            }
            other => other.into(),
        };
        let abilities = Vec::from_iter(it.abilities.iter().map(words)).join("; ");
        add(
            &it.sentences,
            format!(
                "In {} on {}, and no other repository, {} may: {abilities}. It logs in with {}.",
                it.name,
                it.service,
                who(&it.tool),
                listed(&draft.tokens_for(task, it), "no token")
            ),
        );
    }
    for limit in &task.limits {
        add(
            &limit.sentences,
            format!("{} has a {} limit of {}.", who(&limit.tool), limit.name, limit.value),
        );
    }
    for file in &task.files {
        let access = match &*file.access {
            "read" => "can read, and not change,",
            "write" => "can read and change",
            _ => "cannot see",
        };
        let path = if file.path == "." { "the working folder" } else { &file.path };
        add(&file.sentences, format!("{} {access} {path}.", who(&file.tool)));
    }
    for tool in &task.tools {
        let commands = tool.commands.iter().map(|it| {
            it.strip_suffix(" ...").map_or_else(
                || format!("exactly `{it}`"),
                |it| format!("`{it}` with any arguments"),
            )
        });
        let spawns = Some(tool.all_spawns().join(", "))
            .filter(|it| !it.is_empty())
            .unwrap_or("nothing else".into());
        add(
            &tool.sentences,
            format!(
                "{} runs {}, which may start {spawns}.",
                who(&tool.name),
                Vec::from_iter(commands).join(" or ")
            ),
        );
    }
    add(&task.tools_only, format!("{name} runs nothing but its tools."));
    for llm in &task.llm {
        let (models, tools) =
            (listed(&llm.models, "any model"), listed(&llm.hosted_tools, "no tool"));
        add(&llm.sentences, format!("{name} may call {models}; the provider may run {tools}."));
    }
    for push in &task.push {
        let switches = push
            .switches()
            .map(|(name, is_on)| format!("{name}: {}", if is_on { "yes" } else { "no" }));
        let defaults = ["main", "master", "the default branch"]
            .into_iter()
            .filter(|_| !push.lists_default_branch());
        let protected: Vec<_> = defaults.map(String::from).chain(push.protect.clone()).collect();
        let (branches, protected) =
            (listed(&push.branches, "any branch"), listed(&protected, "none"));
        add(
            &push.sentences,
            format!(
                "{name} may push to {branches}; protected: {protected}; {}.",
                switches.join(", ")
            ),
        );
    }
}

fn describe_rule(allow: &Allow) -> String {
    let (methods, url) = split_rule(&allow.rule).unwrap_or_default();
    let target = allow.rule.rsplit(' ').next().unwrap_or_default();
    let place = match target.strip_suffix("/**") {
        Some(folder) => format!("{folder} and all below it"),
        None if url.host == "*" => "every host".into(),
        None if url.path.is_empty() => format!("any path of {target}"),
        None => format!("exactly {target}"),
    };
    let action = match url.scheme.as_deref() {
        Some("postgres") => {
            format!("run {} at {target}", listed(&allow.statements, "any statement"))
        }
        Some("tcp" | "tls" | "ssh") => format!("connect to {target}, unread"),
        _ if methods.is_empty() => format!("send any request to {place}"),
        _ if methods.iter().all(|it| ["GET", "HEAD"].contains(&&**it)) => format!("read {place}"),
        _ => format!("send {} to {place}", methods.join(", ")),
    };
    let rate = (!allow.rate.is_empty()).then(|| format!(", at most {}", allow.rate));
    action + &rate.unwrap_or_default() + if allow.ask { ", once a person agrees" } else { "" }
}

fn listed(items: &[impl std::borrow::Borrow<str>], if_none: &str) -> String {
    if items.is_empty() { if_none.into() } else { items.join(", ") }
}
