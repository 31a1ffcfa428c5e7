//! English in, a verified policy out.
//!
//! A model writes scenarios from the text, and then, in calls of their own, drafts of the rules. A
//! draft is data: this module writes the YAML, and the real engine decides whether it passes.

mod checks;
mod draft;
mod english;
#[cfg(test)]
mod measure;
mod read_back;
mod reading;
mod render;
mod scenario;
mod services;
mod verify;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use lazaret_net::Client;
use lazaret_rules::{Policy, printable};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use self::draft::Draft;
pub use self::draft::Leftover;
pub use self::english::{English, Unreadable};
pub use self::render::{is_compiled, without_generated_tests};
pub use self::scenario::Proposal;
use self::scenario::{Scenario, Scenarios};
use crate::model::Prompt;
use crate::{Failure, Model, Usage, json};

const MAX_REMARK: usize = 500;
/// The room for an answer: at a provider, at first on another server, and at the least.
const MAX_TOKENS: u32 = 16_000;
const FIRST_TOKENS: u32 = 8000;
const MIN_TOKENS: u32 = 1000;

/// Everything that a compilation needs beside the text.
pub struct Compiler<'a> {
    /// Writes the scenarios and the drafts.
    pub model: &'a Model,
    /// Reaches it.
    pub client: &'a Client,
    /// The limit on each call, with its retries.
    pub timeout: Duration,
    /// How often a failed draft goes back.
    pub repairs: u32,
    /// The keys, all but `policy`, of the judges that get what rules cannot express.
    pub judge: Option<Map<String, Value>>,
    /// The user's own `tests`, which must pass and are kept.
    pub tests: Vec<Value>,
    /// The tasks of the policy that this one replaces, whose names others may rely on.
    pub earlier_tasks: Vec<String>,
    /// Top-level sections to keep as they are, such as `upstream`.
    pub kept: Map<String, Value>,
    /// Where the policy will be.
    pub output: &'a Path,
}

/// What a draft is verified with.
struct Settings<'a> {
    judge: Option<&'a Map<String, Value>>,
    tests: &'a [Value],
    kept: &'a Map<String, Value>,
    output: &'a Path,
}

/// What the calls so far have used, and shown of the model.
struct Calls {
    usage: Usage,
    max_tokens: u32,
}

/// A policy that has passed every check.
pub struct Compiled {
    /// The file's text.
    pub yaml: String,
    /// The same, as the engine read it.
    pub policy: Policy,
    /// The sentences that did not become rules.
    pub leftovers: Vec<Leftover>,
    /// The rules in plain English, each under the sentence that it comes from.
    pub read_back: String,
    /// How many of the user's tests only a live judge can decide.
    pub undecided: usize,
    /// The tokens of all calls.
    pub usage: Usage,
}

/// What the compiler is about to do.
pub enum Step<'a> {
    /// Ask for scenarios.
    Scenarios,
    /// Ask for the first draft, having this many scenarios.
    Draft(usize),
    /// Send back these problems.
    Repair(&'a [String]),
}

/// Why there is no policy.
#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    /// A call failed.
    #[error("the model gave no answer: {}", .0.in_full())]
    Model(Failure),
    /// These problems were left after the last repair.
    #[error("no draft passed: {}", .0.join("; "))]
    Unverified(Vec<String>),
}

impl Compiler<'_> {
    /// Compiles a text, telling `progress` of each step. The text must name every host.
    pub async fn compile(
        &self,
        english: &English,
        progress: impl FnMut(Step<'_>),
    ) -> Result<Compiled, CompileError> {
        self.compile_asking(english, |_| None, progress).await
    }

    /// The same, but where the text names only a service, `confirm` gives the host that it means.
    pub async fn compile_asking(
        &self,
        english: &English,
        mut confirm: impl FnMut(&Proposal) -> Option<String>,
        mut progress: impl FnMut(Step<'_>),
    ) -> Result<Compiled, CompileError> {
        let max_tokens = if self.model.is_at_a_provider() { MAX_TOKENS } else { FIRST_TOKENS };
        let (mut calls, mut english) =
            (Calls { usage: Usage::default(), max_tokens }, english.clone());
        progress(Step::Scenarios);
        // Settled before any rule exists, and never asked for again.
        let mut scenarios = self.write_scenarios(&english, &mut calls, &mut progress).await?;
        scenario::confirm_hosts(&mut scenarios, &mut english, &mut confirm)
            .map_err(CompileError::Unverified)?;
        progress(Step::Draft(scenarios.len()));

        let settings = self.settings();
        let tasks: BTreeSet<_> = scenarios.iter().map(|scenario| scenario.task.as_str()).collect();
        let tasks: BTreeSet<_> = tasks.into_iter().chain(settings.tested_tasks()).collect();
        let mut input = json!({"sentences": english.numbered(), "tasks": tasks});
        let tools = self.tests.iter().filter_map(|test| test["tool"].as_str());
        if let tools @ [_, ..] = &Vec::from_iter(BTreeSet::from_iter(tools))[..] {
            input["tool_names_to_keep"] = json!(tools);
        }
        let instructions =
            include_str!("draft.txt").replace("{presets}", &services::describe_presets());
        let schema = draft::schema();
        let mut repairs = 0;
        loop {
            let draft: Draft = self.ask(&instructions, &input, &schema, &mut calls).await?;
            let problems = match verify::verify(&settings, &english, &draft, &scenarios) {
                Ok(compiled) => return Ok(Compiled { usage: calls.usage, ..compiled }),
                Err(problems) => problems,
            };
            self.send_back(problems, &mut repairs, &mut input, &mut progress)?;
            input["previous_draft"] = json!(draft);
        }
    }

    async fn write_scenarios(
        &self,
        english: &English,
        calls: &mut Calls,
        progress: &mut impl FnMut(Step<'_>),
    ) -> Result<Vec<Scenario>, CompileError> {
        let tasks: BTreeSet<_> = self.settings().tested_tasks().collect();
        let mut input = json!({"sentences": english.numbered(), "tasks": tasks});
        input["earlier_tasks"] = json!(self.earlier_tasks);
        let (instructions, schema) = (include_str!("scenario.txt"), scenario::schema());
        let mut repairs = 0;
        loop {
            let answer: Scenarios = self.ask(instructions, &input, &schema, calls).await?;
            let problems = answer.problems(english);
            if problems.is_empty() {
                return Ok(answer.scenarios);
            }
            self.send_back(problems, &mut repairs, &mut input, progress)?;
            input["previous_scenarios"] = json!(answer.scenarios);
        }
    }

    fn send_back(
        &self,
        problems: Vec<String>,
        repairs: &mut u32,
        input: &mut Value,
        progress: &mut impl FnMut(Step<'_>),
    ) -> Result<(), CompileError> {
        // They quote the model, and go to a terminal.
        let problems: Vec<_> = problems.iter().map(|problem| one_line(problem)).collect();
        if *repairs == self.repairs {
            return Err(CompileError::Unverified(problems));
        }
        *repairs += 1;
        progress(Step::Repair(&problems));
        input["problems"] = problems.into();
        Ok(())
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        instructions: &str,
        input: &Value,
        schema: &Value,
        calls: &mut Calls,
    ) -> Result<T, CompileError> {
        let (input, mut has_shrunk) = (&json::inert(input), false);
        loop {
            let prompt = Prompt { instructions, input, schema, max_tokens: calls.max_tokens };
            let deadline = Instant::now() + self.timeout;
            // A server refuses a call whose prompt and room for the answer pass its context together.
            match self.model.ask(self.client, &prompt, deadline, &mut calls.usage, |_| false).await
            {
                Err(failure) if failure.is_too_long() && calls.max_tokens > MIN_TOKENS => {
                    (calls.max_tokens, has_shrunk) = (calls.max_tokens / 2, true);
                }
                Err(failure)
                    if failure.is_cut_off() && !has_shrunk && calls.max_tokens < MAX_TOKENS =>
                {
                    calls.max_tokens *= 2;
                }
                outcome => return outcome.map_err(CompileError::Model),
            }
        }
    }

    fn settings(&self) -> Settings<'_> {
        Settings {
            judge: self.judge.as_ref(),
            tests: &self.tests,
            kept: &self.kept,
            output: self.output,
        }
    }
}

impl<'a> Settings<'a> {
    fn tested_tasks(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.tests.iter().filter_map(|test| test["task"].as_str())
    }
}

/// A model's words, fit for a comment or a terminal.
fn one_line(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    printable(&words).chars().take(MAX_REMARK).collect()
}
