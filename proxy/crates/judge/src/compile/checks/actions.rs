//! The grounds for `llm` and `push`.

use super::{Check, require};
use crate::compile::draft::Push;
use crate::compile::reading::{Reading, Word, Words};

/// Each ability of a provider's, with the phrases that name it.
pub(super) const HOSTED_TOOLS: [(&str, &[&str]); 5] = [
    ("web_search", &["web search", "search the web", "web_search"]),
    ("web_fetch", &["web fetch", "fetch web pages", "web_fetch"]),
    ("code_execution", &["code execution", "code interpreter", "code_execution"]),
    ("mcp", &["mcp"]),
    ("url_input", &["url input", "url_input"]),
];
const MODEL_FAMILIES: &str = "haiku sonnet opus flash";
const MODEL_PREFIXES: [&str; 10] =
    ["claude-", "gpt-", "gemini-", "o1", "o3", "o4", "llama", "mistral-", "deepseek-", "grok-"];

pub(super) fn check(check: &mut Check<'_>) {
    let task = check.task;
    let models: Vec<_> =
        check.sentences().flat_map(|it| &it.permitted).filter(|word| is_model(word)).collect();
    for llm in &task.llm {
        check.item(("`llm`".into(), ""), &llm.sentences, |grounds| {
            llm.hosted_tools.iter().try_for_each(|name| {
                let phrases =
                    HOSTED_TOOLS.iter().filter(|(own, _)| own == name).flat_map(|it| it.1);
                require(
                    phrases.into_iter().any(|it| grounds.permit(|words| words.find(it).is_some())),
                    name,
                )
            })?;
            llm.models.iter().try_for_each(|glob| {
                let is_named = models.iter().any(|model| is_within_model(glob, model));
                require(
                    is_named || models.is_empty() || grounds.permit(|words| words.names(glob)),
                    glob,
                )
            })
        });
    }
    if let Some(model) = models.first().filter(|_| task.llm.iter().all(|llm| llm.models.is_empty()))
    {
        check.problems.push(format!(
            "the text names the model {}, so `llm` must list the models",
            model.text
        ));
    }

    let branches: Vec<_> = check.sentences().flat_map(named_branches).collect();
    for push in &task.push {
        check.item(("`push`".into(), ""), &push.sentences, |grounds| {
            for (name, _) in push.switches().into_iter().filter(|(_, is_on)| *is_on) {
                require(grounds.permit(|words| names_switch(words, name)), name)?;
            }
            push.branches.iter().try_for_each(|glob| {
                let is_default = ["main", "master"].contains(&&**glob);
                require(
                    branches.is_empty() && !is_default
                        || branches.iter().any(|named| is_within_branches(glob, named)),
                    format_args!("the branches {glob}"),
                )
            })
        });
    }
    if let Some(named) =
        branches.first().filter(|_| task.push.iter().all(|push| push.branches.is_empty()))
    {
        check
            .problems
            .push(format!("the text names the branches {named}, so `push` must list the branches"));
    }
    let pushed = task.repositories.iter().filter(|it| it.abilities.iter().any(|it| it == "push"));
    if pushed.count() > 1 && task.push.iter().any(Push::lists_default_branch) {
        check.problems.push(
            "`push` holds for all of a task's repositories, so with several it \
            cannot list main or master"
                .into(),
        );
    }
    for (key, count) in [("llm", task.llm.len()), ("push", task.push.len())] {
        check
            .problems
            .extend((count > 1).then(|| format!("a task has at most one item under \"{key}\"")));
    }
}

pub(super) fn is_model(word: &Word) -> bool {
    let has_prefix = MODEL_PREFIXES.iter().any(|prefix| word.lower.starts_with(prefix));
    word.is(MODEL_FAMILIES)
        || has_prefix && word.lower.contains(|c: char| c.is_ascii_digit() || c == '*')
}

/// A model's name also stands for its dated versions.
fn is_within_model(glob: &str, model: &Word) -> bool {
    let dated = glob
        .strip_prefix(&model.lower)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with("-2"));
    dated || model.is(MODEL_FAMILIES) && glob.contains(&model.lower)
}

/// Whether the words speak of what a switch of `push` allows.
pub(super) fn names_switch(words: &[Word], switch: &str) -> bool {
    let is_noun = |[word, next]: &[Word; 2]| word.is("merge") && next.is("request requests");
    match switch {
        "force" => words.iter().any(|word| word.lower.starts_with("force")) || words.has("rewrite"),
        "delete" => words
            .iter()
            .position(|word| word.is("delete deletes remove"))
            .is_some_and(|at| words[at..].has("branch branches tags them")),
        "tags" => words.has("tag tags releases"),
        _ => {
            words.iter().filter(|word| word.is("merge merges merging approve")).count()
                > words.array_windows().filter(|it| is_noun(it)).count()
        }
    }
}

/// The branches that a sentence permits pushing to, as globs.
fn named_branches(reading: &Reading) -> Vec<String> {
    let words = &reading.permitted;
    let after_push = words
        .iter()
        .position(|word| word.is("push pushes pushing branch branches"))
        .map_or(&[][..], |at| &words[at..]);
    branches_in(after_push)
}

pub(super) fn branches_in(words: &[Word]) -> Vec<String> {
    let glob = |(at, word): (usize, &Word)| {
        let is_called = words.get(at + 1).is_some_and(|it| it.is("branch"))
            && !word.is("a any the its own that new feature default")
            || at > 1 && words[at - 1].is("branch named called");
        let is_pattern = word.text.contains('*') || word.text.ends_with('/');
        let is_prefix = word.text.ends_with('/') || word.text.ends_with("/*");
        let name = if is_prefix {
            format!("{}/**", word.text.trim_end_matches(['/', '*']))
        } else {
            word.text.clone()
        };
        (is_pattern
            || word.is("main master develop")
            || is_called && !word.is("to in on of and or but"))
        .then_some(name)
    };
    words.iter().enumerate().filter_map(glob).collect()
}

pub(super) fn is_within_branches(glob: &str, named: &str) -> bool {
    glob == named || named.contains('*') && glob.starts_with(named.trim_end_matches('*'))
}

impl Push {
    pub(super) fn admits_branch(&self, name: &str) -> bool {
        let is_listed = self
            .branches
            .iter()
            .any(|glob| is_within_branches(name, glob) || is_within_branches(glob, name));
        let is_protected = self.protect.iter().any(|glob| is_within_branches(name, glob));
        !is_protected
            && (is_listed || self.branches.is_empty() && !["main", "master"].contains(&name))
    }
}
