//! What a new policy allows that an old one did not.
//!
//! The comparison is sound and not complete: what it cannot prove to be as narrow, it reports.

pub(crate) mod actions;
mod network;
mod params;
mod sandbox;
mod secrets;
mod shared;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use crate::{Command, Policy, Task, printable, with_param_names};

/// One sentence for each way in which `new` is wider. It is empty only if `new` is nowhere wider.
pub fn widening(new: &Policy, old: &Policy) -> Vec<String> {
    let mut findings = Findings::default();
    for task in new.tasks() {
        findings.subject = format!("task {}", task.name());
        let empty = task.emptied();
        let before = old.task(task.name()).map_or_else(|| findings.newcomer(&empty), |old| &**old);
        params::compare(task, before, &mut findings);
        compare_grants(task, before, &mut findings);
        actions::compare(task, before, &mut findings);
        sandbox::compare(task, before, &mut findings);
        compare_tools(task, before, &mut findings);
    }
    compare_loose_presets(new, old, &mut findings);
    shared::compare(new, old, &mut findings);
    findings.sentences
}

#[derive(Default)]
struct Findings {
    /// What the next sentences are about.
    subject: String,
    sentences: Vec<String>,
}

impl Findings {
    fn add(&mut self, predicate: impl Display) {
        self.sentences
            .push(printable(&with_param_names(&format!("{} {predicate}", self.subject))).into());
    }

    /// Notes that the subject is new, and so is compared with nothing.
    fn newcomer<'a>(&mut self, empty: &'a Task) -> &'a Task {
        self.add("is new");
        empty
    }
}

fn compare_grants(new: &Task, old: &Task, findings: &mut Findings) {
    network::compare(new, old, findings);
    secrets::compare(new, old, findings);
}

fn compare_tools(new: &Task, old: &Task, findings: &mut Findings) {
    for tool in new.tools() {
        findings.subject = format!("tool {}", tool.task().name());
        let before = old.tool(tool.name()).ok();
        let empty = tool.task().emptied();
        let grants = before.map_or_else(|| findings.newcomer(&empty), |before| before.task());
        let commands = before.map(|before| before.commands()).unwrap_or_default();
        // So that going from `mode: observe` to what was learned under it is not called wider.
        let is_new = |new: &&Command| !grants.observes() && !commands.iter().any(|c| c.covers(new));
        for command in tool.commands().iter().filter(is_new) {
            findings.add(format_args!("may now run `{command}`"));
        }
        let spawns = before.map(|before| before.spawns()).unwrap_or_default();
        for program in added(tool.spawns(), spawns).filter(|_| !grants.observes()) {
            findings.add(format_args!("may now start `{program}`"));
        }
        if tool.task().observes() && !grants.observes() {
            findings.add("may now run any command, and start any program");
        }
        let folders = before.map(|before| before.folders()).unwrap_or_default();
        for folder in added(tool.folders(), folders) {
            findings.add(format_args!("may now be called in {}", folder.display()));
        }
        let variables = before.map(|before| before.variables()).unwrap_or_default();
        for name in tool.variables().iter().filter(|new| !variables.iter().any(|v| v.covers(new))) {
            findings.add(format_args!("may now be called with {name}"));
        }
        compare_grants(tool.task(), grants, findings);
        let mut own = Findings { subject: findings.subject.clone(), ..Findings::default() };
        sandbox::compare_tools(tool.task(), before.map_or(old, |it| it.task()), &mut own);
        // What follows from its task has been said there.
        let mut inherited = Findings { subject: findings.subject.clone(), ..Findings::default() };
        sandbox::compare_tools(new, old, &mut inherited);
        findings.sentences.extend(added(&own.sentences, &inherited.sentences).cloned());
        sandbox::compare_limits(tool.task().limits(), grants.limits(), findings);
    }
}

/// A preset that no task uses is still there for `run --preset`.
fn compare_loose_presets(new: &Policy, old: &Policy, findings: &mut Findings) {
    let used: HashSet<_> = new.tasks_and_tools().flat_map(|task| task.presets()).collect();
    let before: BTreeMap<_, _> = old.presets().collect();
    for (name, preset) in new.presets().filter(|(name, _)| !used.contains(&name.to_string())) {
        findings.subject = format!("preset {name}");
        let preset = preset.to_task(name);
        let before = before.get(name).map_or_else(|| preset.emptied(), |old| old.to_task(name));
        compare_grants(&preset, &before, findings);
    }
}

/// The items of `new` that `old` lacks.
fn added<'a, T: PartialEq>(new: &'a [T], old: &'a [T]) -> impl Iterator<Item = &'a T> {
    new.iter().filter(|item| !old.contains(item))
}
