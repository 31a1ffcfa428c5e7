//! What a compilation takes over: from the policy that it replaces, and from `--tests`.

use std::path::Path;

use anyhow::{Context, bail};
use lazaret_judge::compile::{is_compiled, without_generated_tests};
use lazaret_rules::{Policy, PolicyError, PolicyFile};
use serde_json::{Map, Value, json};

use crate::commands::init::STARTER;
use crate::policy_output::shown;

/// The sections that the English stands for. Any other is about the machine, and stays.
const REPLACED: [&str; 6] = ["version", "secrets", "presets", "tasks", "judges", "tests"];
/// The kept sections that the compiler itself obeys.
const OBEYED: [&str; 2] = ["upstream", "vault"];

#[derive(Default)]
pub(super) struct Previous {
    file: Option<PolicyFile>,
    pub(super) policy: Option<Policy>,
    pub(super) was_compiled: bool,
    pub(super) kept: Map<String, Value>,
    pub(super) tests: Vec<Value>,
}

impl Previous {
    pub(super) fn read(policy: &Path, tests: Option<&Path>) -> anyhow::Result<Self> {
        let mut previous = Self::default();
        if policy.exists() {
            previous
                .take_policy(policy)
                .with_context(|| format!("cannot replace {}", shown(policy)))?;
        }
        if let Some(path) = tests {
            previous
                .take_tests(path)
                .with_context(|| format!("cannot use the tests in {}", shown(path)))?;
        }
        previous.check_tests().context("cannot use your own tests")?;
        Ok(previous)
    }

    /// The old policy, if it has a say in where the model's key goes and what is read on the way.
    pub(super) fn steering(&self) -> Option<&PolicyFile> {
        self.file.as_ref().filter(|_| OBEYED.iter().any(|name| self.kept.contains_key(*name)))
    }

    pub(super) fn task_names(&self) -> Vec<String> {
        self.policy.iter().flat_map(Policy::tasks).map(|task| task.name().to_string()).collect()
    }

    fn take_policy(&mut self, path: &Path) -> anyhow::Result<()> {
        if !path.is_file() {
            bail!("it is not a regular file");
        }
        let file = PolicyFile::read(path)?;
        // Neither holds anything of the user's, and the starter's tests would bind every draft.
        if file.text().trim().is_empty() || file.text() == STARTER {
            return Ok(());
        }
        self.policy = Some(Policy::from_file(&file)?);
        self.was_compiled = is_compiled(file.text());
        if let Value::Object(sections) = as_data(&without_generated_tests(file.text()))? {
            self.add(sections.get("tests").and_then(Value::as_array).into_iter().flatten());
            self.kept =
                sections.into_iter().filter(|(name, _)| !REPLACED.contains(&&**name)).collect();
        }
        self.file = Some(file);
        Ok(())
    }

    fn take_tests(&mut self, path: &Path) -> anyhow::Result<()> {
        let data = as_data(PolicyFile::read(path)?.text())?;
        let tests = data.get("tests").unwrap_or(&data).as_array();
        let tests = tests.filter(|tests| tests.iter().all(Value::is_object));
        self.add(
            tests
                .context("expected a list such as `- {request: GET example.com, expect: deny}`")?,
        );
        Ok(())
    }

    /// A test that names no task is about the only one, whose name it now fixes.
    fn add<'a>(&mut self, tests: impl IntoIterator<Item = &'a Value>) {
        let only_task = match &self.task_names()[..] {
            [only] => only.clone(),
            _ => "agent".into(),
        };
        for mut test in tests.into_iter().cloned() {
            if let Some(keys) = test.as_object_mut() {
                keys.entry("task").or_insert(only_task.clone().into());
            }
            if !self.tests.contains(&test) {
                self.tests.push(test);
            }
        }
    }

    /// No repair could mend a test that is malformed.
    fn check_tests(&self) -> anyhow::Result<()> {
        let tools = self.tests.iter().filter_map(|test| test["tool"].as_str());
        let tools: Map<_, _> =
            tools.map(|name| (name.into(), json!({"commands": ["true"]}))).collect();
        let names = self.tests.iter().filter_map(|test| test["task"].as_str());
        let tasks: Map<_, _> = names.map(|name| (name.into(), json!({"tools": tools}))).collect();
        let policy = json!({"version": 1, "tasks": tasks, "tests": self.tests}).to_string();
        Policy::parse(&policy, "tests", Path::new(".")).map_err(PolicyError::unplaced)?;
        Ok(())
    }
}

fn as_data(yaml: &str) -> anyhow::Result<Value> {
    let mut data: serde_yaml::Value = serde_yaml::from_str(yaml)?;
    data.apply_merge()?;
    Ok(serde_json::to_value(data)?)
}
