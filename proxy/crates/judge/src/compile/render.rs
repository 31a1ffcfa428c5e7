//! A draft as a commented policy file.

use std::collections::{BTreeMap, BTreeSet};

use lazaret_rules::yaml_writer::{Writer, flow, scalar};
use serde_json::{Value, json};

use super::draft::{ACCESSES, Allow, Cited, Draft, Leftover, Push, Repository, Task};
use super::scenario::Scenario;
use super::{English, Settings, services};

const SIGNATURE: &str = "by `lazaret compile`. A model drafted it: review it.";
/// Ends the line of each test that the next compilation replaces.
const GENERATED: &str = "  # generated: ";

/// Whether this policy's text came from the compiler.
pub fn is_compiled(policy: &str) -> bool {
    policy.lines().take(5).any(|line| line.starts_with('#') && line.ends_with(SIGNATURE))
}

/// A compiled policy's text with only the user's own tests left in it.
pub fn without_generated_tests(policy: &str) -> String {
    let is_generated =
        |line: &str| line.starts_with("  - {task: ") && line.contains(&format!("}}{GENERATED}"));
    policy.lines().flat_map(|line| [if is_generated(line) { "" } else { line }, "\n"]).collect()
}

pub(super) struct Renderer<'a> {
    settings: &'a Settings<'a>,
    english: &'a English,
    out: Writer,
    /// Each judge's name, under the sentences that are its policy.
    judges: BTreeMap<Cited, String>,
}

impl<'a> Renderer<'a> {
    /// Writes all but the tests.
    pub(super) fn rules(
        settings: &'a Settings<'a>,
        english: &'a English,
        draft: &Draft,
        leftovers: &[Leftover],
    ) -> Self {
        let mut this = Self { settings, english, out: Writer::default(), judges: BTreeMap::new() };
        this.heading(leftovers);
        this.secrets(draft);
        this.repositories(draft);
        this.out.section("tasks");
        draft.tasks.iter().for_each(|task| this.task(task, draft));
        this.judges();
        for (name, section) in settings.kept {
            this.out.line(0, "");
            this.out.entry(0, name, section);
        }
        this
    }

    /// Adds the user's tests, then the scenarios, then the invariants, and ends the file.
    pub(super) fn tests(
        mut self,
        scenarios: &[Scenario],
        tool_of: impl Fn(&Scenario) -> Option<String>,
        invariants: &[Value],
    ) -> String {
        self.out.line(0, "");
        self.out
            .comment(0, "The next compilation replaces the generated tests, and keeps all others.");
        self.out.line(0, "tests:");
        for test in self.settings.tests {
            self.out.line(1, format_args!("- {}", flow(test)));
        }
        for scenario in scenarios {
            let Scenario { task, expect, sentence, .. } = scenario;
            let mut test = json!({"task": task, "request": scenario.request(), "expect": expect});
            if let Some(tool) = tool_of(scenario) {
                test["tool"] = tool.into();
            }
            let test = flow(&test);
            let (name, line) =
                (self.english.name(), self.english.get(*sentence).map_or(0, |s| s.line));
            self.out.line(1, format_args!("- {test}{GENERATED}model-labelled from {name}:{line}"));
        }
        for test in invariants {
            self.out.line(1, format_args!("- {}{GENERATED}an invariant", flow(test)));
        }
        self.out.finish()
    }

    fn heading(&mut self, leftovers: &[Leftover]) {
        let name = self.english.name();
        self.out.comment(0, &format!("Compiled from {name} {SIGNATURE}"));
        if !leftovers.is_empty() {
            self.out.comment(0, "");
            self.out.comment(0, "Not expressed as rules:");
        }
        for leftover in leftovers {
            self.out.comment(0, &format!("  {leftover}"));
            self.out.comment(0, &format!("    {}", leftover.fate));
        }
        self.out.line(0, "\nversion: 1");
    }

    fn secrets(&mut self, draft: &Draft) {
        let usual =
            draft.tasks.iter().flat_map(|task| task.repositories.iter().map(move |it| (task, it)));
        let usual: BTreeSet<_> = usual
            .flat_map(|(task, it)| {
                draft.tokens_for(task, it).into_iter().map(|name| (name, &*it.service))
            })
            .filter(|(name, _)| draft.secrets.iter().all(|it| it.name != *name))
            .collect();
        if !draft.secrets.is_empty() || !usual.is_empty() {
            self.out.section("secrets");
        }
        for (name, service) in usual {
            let hosts = services::login(service).0;
            self.out.entry(
                1,
                name,
                &json!({"from": format!("env:{name}"), "to": hosts, "optional": true}),
            );
        }
        for secret in &draft.secrets {
            self.cite(1, &secret.sentences);
            self.out.line(1, format_args!("{}:", scalar(&secret.name)));
            self.out.entry(2, "from", &json!(secret.from));
            self.out.entry(2, "to", &json!(secret.to));
            if !secret.places.is_empty() {
                self.out.entry(2, "in", &json!(secret.places));
            }
        }
    }

    /// Each is a preset of the policy's own, since only a preset can give git its login.
    fn repositories(&mut self, draft: &Draft) {
        let all =
            draft.tasks.iter().flat_map(|task| task.repositories.iter().map(move |it| (task, it)));
        for (index, (task, repository)) in all.enumerate() {
            let Repository { service, name, abilities, sentences, .. } = repository;
            if index == 0 {
                self.out.section("presets");
            }
            let (hosts, _, user) = services::login(service);
            self.cite(1, sentences);
            self.out.line(1, format_args!("{}:", preset_name(draft, repository)));
            self.out.entry(2, "secrets", &json!(draft.tokens_for(task, repository)));
            self.out.entry(2, "git", &json!({"host": hosts[0], "user": user}));
            self.out.entry(2, "withhold", &services::withheld(service));
            self.out.line(2, "allow:");
            let rules =
                abilities.iter().flat_map(|it| services::repository_rules(service, name, it));
            let rules: BTreeSet<_> = rules.map(|rule| flow(&rule)).collect();
            rules.iter().for_each(|rule| self.out.line(3, format_args!("- {rule}")));
        }
    }

    fn task(&mut self, task: &Task, draft: &Draft) {
        self.out.line(1, format_args!("{}:", scalar(&task.name)));
        self.grants(2, (task, ""), draft);
        self.block(2, "deny", task.deny.iter().map(|it| (&it.sentences, item(&json!(it.rule)))));
        if task.has_llm_guard() {
            let llm = task.llm.first().cloned().unwrap_or_default();
            self.cite(2, &llm.sentences);
            self.out.entry(
                2,
                "llm",
                &without_empty(json!({"models": llm.models, "hosted_tools": llm.hosted_tools})),
            );
        }
        if task.has_push_guard() {
            let push = task.push.first().cloned().unwrap_or_default();
            self.cite(2, &push.sentences);
            self.out.entry(2, "push", &push_rules(&push));
        }
        if !task.tools_only.is_empty() {
            self.cite(2, &task.tools_only);
            self.out.entry(2, "tools_only", &true.into());
        }
        if !task.tools.is_empty() {
            self.out.line(2, "tools:");
        }
        for tool in &task.tools {
            self.cite(3, &tool.sentences);
            self.out.line(3, format_args!("{}:", scalar(&tool.name)));
            self.out.entry(4, "commands", &json!(tool.commands));
            self.out.entry(4, "spawns", &json!(tool.all_spawns()));
            self.grants(4, (task, &tool.name), draft);
        }
    }

    /// The items of one tool, or with no name of the task itself.
    fn grants(&mut self, depth: usize, (task, tool): (&Task, &str), draft: &Draft) {
        let holder = task.holder(tool);
        let secrets = draft.secrets.iter().filter(|secret| secret.tasks.contains(&holder));
        let secrets: Vec<_> = secrets.map(|secret| &secret.name).collect();
        if !secrets.is_empty() {
            self.out.entry(depth, "secrets", &json!(secrets));
        }
        let presets = task
            .presets
            .iter()
            .filter(|it| it.tool == tool)
            .map(|it| (&it.sentences, it.name.clone()));
        let own = task
            .repositories
            .iter()
            .filter(|it| it.tool == tool)
            .map(|it| (&it.sentences, preset_name(draft, it)));
        self.block(
            depth,
            "presets",
            presets.chain(own).map(|(cited, name)| (cited, item(&name.into()))),
        );
        let allow = task.allow.iter().filter(|it| it.tool == tool);
        let allow: Vec<_> = allow.map(|rule| (&rule.sentences, item(&self.allow(rule)))).collect();
        if allow.is_empty() && tool.is_empty() {
            self.out.entry(depth, "allow", &json!([]));
        }
        self.block(depth, "allow", allow.into_iter());
        let limits = task.limits.iter().filter(|it| it.tool == tool);
        self.block(
            depth,
            "limits",
            limits
                .map(|it| (&it.sentences, format!("{}: {}", scalar(&it.name), scalar(&it.value)))),
        );
        let files: Vec<_> = task.files.iter().filter(|it| it.tool == tool).collect();
        if !files.is_empty() {
            self.out.line(depth, "files:");
        }
        for access in ACCESSES {
            let files = files.iter().filter(|file| file.access == access);
            self.block(
                depth + 1,
                access,
                files.map(|file| (&file.sentences, item(&json!(file.path)))),
            );
        }
    }

    fn allow(&mut self, allow: &Allow) -> Value {
        let mut rule = json!({"url": allow.rule});
        if !allow.rate.is_empty() {
            rule["rate"] = json!(allow.rate);
        }
        if allow.ask {
            rule["ask"] = true.into();
        }
        if !allow.statements.is_empty() {
            rule["sql"] = json!({"statements": allow.statements});
        }
        if self.settings.judge.is_some() && !allow.conditions.is_empty() {
            // A judge refuses what its policy does not cover, so it needs the permission too.
            let policy = &allow.sentences | &allow.conditions;
            let name = format!("judge-{}", self.judges.len() + 1);
            rule["judge"] = json!(self.judges.entry(policy).or_insert(name));
        }
        if rule.as_object().is_some_and(|keys| keys.len() == 1) { json!(allow.rule) } else { rule }
    }

    /// A judge's policy is the user's own words, never the model's.
    fn judges(&mut self) {
        if !self.judges.is_empty() {
            self.out.section("judges");
        }
        for (sentences, name) in &self.judges {
            self.out.line(1, format_args!("{name}:"));
            for (key, value) in self.settings.judge.into_iter().flatten() {
                self.out.entry(2, key, value);
            }
            self.out.entry(2, "policy", &self.english.join(sentences.iter().copied()).into());
        }
    }

    /// A key and its lines, each under the sentences that it comes from.
    fn block<'c>(
        &mut self,
        depth: usize,
        key: &str,
        lines: impl Iterator<Item = (&'c Cited, String)>,
    ) {
        let mut last = None;
        for (cited, line) in lines {
            if last.is_none() {
                self.out.line(depth, format_args!("{key}:"));
            }
            if last.replace(cited) != Some(cited) {
                self.cite(depth + 1, cited);
            }
            self.out.line(depth + 1, line);
        }
    }

    fn cite(&mut self, depth: usize, cited: &Cited) {
        for sentence in cited.iter().filter_map(|number| self.english.get(*number)) {
            self.out.comment(depth, &self.english.cite(sentence));
        }
    }
}

fn item(value: &Value) -> String {
    format!("- {}", flow(value))
}

fn repositories(draft: &Draft) -> impl Iterator<Item = &Repository> {
    draft.tasks.iter().flat_map(|task| &task.repositories)
}

fn preset_name(draft: &Draft, repository: &Repository) -> String {
    let index = repositories(draft).position(|it| std::ptr::eq(it, repository));
    format!("repository-{}", index.unwrap_or_default() + 1)
}

/// `protect` takes the place of its default, so that stays in force by a map of its own.
fn push_rules(push: &Push) -> Value {
    let mut rules = without_empty(json!({"branches": push.branches}));
    push.switches()
        .into_iter()
        .filter(|(_, is_on)| *is_on)
        .for_each(|(name, _)| rules[name] = true.into());
    let mut protecting = rules.clone();
    protecting["protect"] = json!(push.protect);
    match (push.lists_default_branch(), push.protect.is_empty()) {
        (true, _) => protecting,
        (false, true) => rules,
        (false, false) => json!([rules, protecting]),
    }
}

fn without_empty(mut map: Value) -> Value {
    map.as_object_mut().into_iter().for_each(|map| map.retain(|_, list| *list != json!([])));
    map
}
