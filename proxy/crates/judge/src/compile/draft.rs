//! A model's proposal: rules as data, each with the sentences that it comes from.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reading::Url;
use super::{English, one_line, services};
use crate::json::closed;

/// Longer headings say something, and so must be accounted for.
const WORDS_IN_A_TITLE: usize = 4;

/// The numbers of some sentences.
pub(super) type Cited = BTreeSet<usize>;

#[derive(Deserialize, Serialize)]
pub(super) struct Draft {
    pub(super) tasks: Vec<Task>,
    #[serde(default)]
    pub(super) secrets: Vec<Secret>,
    #[serde(default)]
    pub(super) notes: Vec<Note>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Task {
    pub(super) name: String,
    pub(super) presets: Vec<Preset>,
    pub(super) allow: Vec<Allow>,
    pub(super) deny: Vec<Deny>,
    pub(super) limits: Vec<Limit>,
    pub(super) files: Vec<File>,
    pub(super) repositories: Vec<Repository>,
    pub(super) push: Vec<Push>,
    pub(super) llm: Vec<Llm>,
    pub(super) tools: Vec<Tool>,
    /// The sentences that forbid every other command.
    pub(super) tools_only: Cited,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Repository {
    pub(super) sentences: Cited,
    pub(super) tool: String,
    pub(super) service: String,
    pub(super) name: String,
    pub(super) abilities: Vec<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Push {
    pub(super) sentences: Cited,
    pub(super) branches: Vec<String>,
    pub(super) protect: Vec<String>,
    force: bool,
    delete: bool,
    tags: bool,
    merge: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Llm {
    pub(super) sentences: Cited,
    pub(super) models: Vec<String>,
    pub(super) hosted_tools: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Tool {
    pub(super) sentences: Cited,
    pub(super) name: String,
    pub(super) commands: Vec<String>,
    pub(super) spawns: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Preset {
    /// The tool that it is for. Empty for the task.
    pub(super) tool: String,
    pub(super) sentences: Cited,
    pub(super) name: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Allow {
    pub(super) sentences: Cited,
    pub(super) rule: String,
    pub(super) tool: String,
    pub(super) rate: String,
    pub(super) ask: bool,
    pub(super) statements: Vec<String>,
    /// The sentences that only a judge could hold these requests to.
    pub(super) conditions: Cited,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Deny {
    pub(super) sentences: Cited,
    pub(super) rule: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Limit {
    pub(super) tool: String,
    pub(super) sentences: Cited,
    pub(super) name: String,
    pub(super) value: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct File {
    pub(super) tool: String,
    pub(super) sentences: Cited,
    pub(super) access: String,
    pub(super) path: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Secret {
    pub(super) sentences: Cited,
    pub(super) name: String,
    pub(super) from: String,
    pub(super) to: Vec<String>,
    #[serde(rename = "in")]
    pub(super) places: Vec<String>,
    pub(super) tasks: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Note {
    pub(super) sentence: usize,
    why: String,
    needs_no_rule: bool,
}

/// A sentence that rules do not express in full. It prints as its citation.
pub struct Leftover {
    citation: String,
    line: usize,
    forbids: bool,
    /// What became of it, as a clause.
    pub fate: String,
}

pub(super) const ACCESSES: [&str; 3] = ["read", "write", "hide"];

pub(super) fn schema() -> Value {
    let list = |items: Value| json!({"type": "array", "items": items});
    let one_of = |words: &[&str]| json!({"type": "string", "enum": words});
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let (texts, cited) = (list(text.clone()), list(number.clone()));
    let objects = |properties| list(closed(properties));
    let flag = json!({"type": "boolean"});
    let limits = one_of(&[
        "rate", "upload", "memory", "disk", "output", "cpu", "pids", "time", "tokens", "spend",
    ]);
    closed(json!({
        "tasks": objects(json!({
            "name": text,
            "presets": objects(json!({"sentences": cited, "tool": text, "name": text})),
            "allow": objects(json!({
                "sentences": cited, "tool": text, "rule": text, "statements": texts, "rate": text,
                "ask": flag, "conditions": cited,
            })),
            "deny": objects(json!({"sentences": cited, "rule": text})),
            "repositories": objects(json!({
                "sentences": cited, "tool": text, "service": one_of(&["github", "gitlab"]),
                "name": text, "abilities": list(one_of(&services::ABILITIES)),
            })),
            "push": objects(json!({
                "sentences": cited, "branches": texts, "protect": texts, "force": flag,
                "delete": flag, "tags": flag, "merge": flag,
            })),
            "llm": objects(json!({"sentences": cited, "models": texts, "hosted_tools": texts})),
            "tools": objects(json!({"sentences": cited, "name": text, "commands": texts, "spawns": texts})),
            "tools_only": cited,
            "limits": objects(json!({"sentences": cited, "tool": text, "name": limits, "value": text})),
            "files": objects(json!({"sentences": cited, "tool": text, "access": one_of(&ACCESSES), "path": text})),
        })),
        "secrets": objects(json!({
            "sentences": cited, "name": text, "from": text, "to": texts, "in": texts, "tasks": texts,
        })),
        "notes": objects(json!({"sentence": number, "why": text, "needs_no_rule": {"type": "boolean"}})),
    }))
}

/// A rule's methods, of which none means all, and its URL.
pub(super) fn split_rule(rule: &str) -> Option<(Vec<String>, Url)> {
    let (first, rest) = rule.trim().split_once(' ').unwrap_or_default();
    let has_methods =
        !first.is_empty() && first.chars().all(|c| c.is_ascii_alphabetic() || c == ',');
    let (mut methods, mut words) =
        (Vec::new(), if has_methods { rest } else { rule }.split_whitespace());
    let mut list = if has_methods { first } else { "" };
    loop {
        methods.extend(list.split(',').filter(|it| !it.is_empty()).map(str::to_uppercase));
        match list.ends_with(',') {
            true => list = words.next()?,
            false => return Some((methods, Url::parse(words.next()?)?)),
        }
    }
}

impl Draft {
    /// Every sentence that is a condition, has a note, is `unenforced`, or that nothing cites. The
    /// last two kinds are counted here, not by the model, so none can go missing.
    pub(super) fn leftovers(
        &self,
        english: &English,
        (unenforced, holding): (&Cited, &Cited),
        has_judge: bool,
    ) -> Vec<Leftover> {
        let cited: HashSet<_> = self.citations().flatten().collect();
        let leftovers = english.iter().filter_map(|(number, sentence)| {
            let is_title = sentence.is_heading
                && sentence.text.split(' ').count() <= WORDS_IN_A_TITLE
                && !sentence.text.contains('.')
                && !holding.contains(&number);
            let is_judged = has_judge && self.is_condition(number) && !self.owns_up_to(number);
            let forbids = unenforced.contains(&number)
                && !is_judged
                && !sentence.text.ends_with(':')
                && !is_title;
            let fate = match self.notes.iter().find(|note| note.sentence == number) {
                _ if is_judged => "left to a judge".into(),
                _ if self.is_condition(number) && !has_judge => {
                    "NOT ENFORCED: only a judge can; compile with --judge".into()
                }
                Some(note) if !note.needs_no_rule => format!("NOT ENFORCED: {}", note.why),
                _ if forbids && cited.contains(&number) => {
                    "NOT ENFORCED: no rule is known to hold it".into()
                }
                Some(note) if !forbids => format!("needs no rule, says the model: {}", note.why),
                _ if cited.contains(&number) || is_title || sentence.text.ends_with(':') => {
                    return None;
                }
                _ if holding.contains(&number) && !forbids => {
                    "holds, since no rule allows it".into()
                }
                _ => "NOT ENFORCED: no rule cites it".into(),
            };
            Some(Leftover {
                citation: english.cite(sentence),
                line: sentence.line,
                forbids,
                fate: one_line(&fate),
            })
        });
        leftovers.collect()
    }

    pub(super) fn is_condition(&self, number: usize) -> bool {
        self.tasks.iter().flat_map(|task| &task.allow).any(|rule| rule.conditions.contains(&number))
    }

    /// Whether it says itself that its rules do not enforce a sentence.
    pub(super) fn owns_up_to(&self, number: usize) -> bool {
        self.notes.iter().any(|note| note.sentence == number && !note.needs_no_rule)
    }

    /// The secrets that log in to a repository: those that the text gives its holder, or else the usual ones.
    pub(super) fn tokens_for(&self, task: &Task, repository: &Repository) -> Vec<&str> {
        let (hosts, usual, _) = services::login(&repository.service);
        let is_there =
            |rule: &String| split_rule(rule).is_some_and(|(_, url)| hosts.contains(&&*url.host));
        let held =
            self.secrets.iter().filter(|it| it.tasks.contains(&task.holder(&repository.tool)));
        let own: Vec<_> =
            held.filter(|it| it.to.iter().any(is_there)).map(|it| &*it.name).collect();
        let is_free = |name: &&str| self.secrets.iter().all(|it| it.name != *name);
        if own.is_empty() { usual.iter().copied().filter(is_free).collect() } else { own }
    }

    pub(super) fn citations(&self) -> impl Iterator<Item = &Cited> {
        let of_tasks = self.tasks.iter().flat_map(|task| {
            (task.presets.iter().map(|preset| &preset.sentences))
                .chain(task.allow.iter().map(|rule| &rule.sentences))
                .chain(task.deny.iter().map(|rule| &rule.sentences))
                .chain(task.limits.iter().map(|limit| &limit.sentences))
                .chain(task.files.iter().map(|file| &file.sentences))
                .chain(task.repositories.iter().map(|repository| &repository.sentences))
                .chain(task.push.iter().map(|push| &push.sentences))
                .chain(task.llm.iter().map(|llm| &llm.sentences))
                .chain(task.tools.iter().map(|tool| &tool.sentences))
                .chain([&task.tools_only])
        });
        of_tasks.chain(self.secrets.iter().map(|secret| &secret.sentences))
    }
}

impl Task {
    pub(super) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// `TASK/TOOL`, or with no tool `TASK`.
    pub(super) fn holder(&self, tool: &str) -> String {
        if tool.is_empty() { self.name.clone() } else { format!("{}/{tool}", self.name) }
    }

    /// Whether `TASK` or `TASK/TOOL` is its own.
    pub(super) fn is_or_has(&self, name: &str) -> bool {
        name.split('/').next() == Some(&self.name)
    }

    /// Each item that takes something away: what it cites, and its path.
    pub(super) fn restrictions(&self) -> impl Iterator<Item = (&Cited, &str)> {
        let denied = self
            .deny
            .iter()
            .map(|it| (&it.sentences, it.rule.split_once('/').unwrap_or_default().1));
        let hidden = self.files.iter().filter(|file| file.access == "hide");
        denied.chain(hidden.map(|file| (&file.sentences, &*file.path)))
    }

    /// Whether an item that cannot wait for a person cites a sentence.
    pub(super) fn grants_unasked(&self, number: usize) -> bool {
        let presets = self.presets.iter().map(|it| &it.sentences);
        let mut all = presets
            .chain(self.repositories.iter().map(|it| &it.sentences))
            .chain(self.tools.iter().map(|it| &it.sentences));
        all.any(|cited| cited.contains(&number))
    }

    pub(super) fn can_push(&self) -> bool {
        self.repositories.iter().any(|it| it.abilities.iter().any(|ability| ability == "push"))
            || self
                .presets
                .iter()
                .any(|it| services::is_code_host(&it.name) && it.name.contains(':'))
            || self.allow.iter().any(|allow| allow.rule.contains("git-receive-pack"))
    }

    /// Whatever the model writes, a task that can push gets `push`, whose defaults are narrow.
    pub(super) fn has_push_guard(&self) -> bool {
        !self.push.is_empty() || !self.repositories.is_empty() || self.can_push()
    }

    /// Likewise `llm`, without which a provider would fetch any URL for the sandbox.
    pub(super) fn has_llm_guard(&self) -> bool {
        !self.llm.is_empty() || self.presets.iter().any(|it| services::is_model_api(&it.name))
    }
}

impl Push {
    pub(super) fn switches(&self) -> [(&'static str, bool); 4] {
        [("force", self.force), ("delete", self.delete), ("tags", self.tags), ("merge", self.merge)]
    }

    pub(super) fn lists_default_branch(&self) -> bool {
        self.branches.iter().any(|name| name == "main" || name == "master")
    }
}

impl Tool {
    pub(super) fn programs(&self) -> impl Iterator<Item = &str> {
        self.commands.iter().filter_map(|command| command.split(' ').next())
    }

    /// Its own, and those that its programs are known to need.
    pub(super) fn all_spawns(&self) -> Vec<String> {
        let usual = self.programs().flat_map(services::usual_spawns).map(String::from);
        let mut seen = HashSet::new();
        self.spawns.iter().cloned().chain(usual).filter(|it| seen.insert(it.clone())).collect()
    }
}

impl Leftover {
    /// The line on which the sentence begins.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Whether it forbids something that the policy allows, or may allow.
    pub fn forbids(&self) -> bool {
        self.forbids
    }
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.citation)
    }
}
