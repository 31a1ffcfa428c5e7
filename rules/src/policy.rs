//! A whole policy, validated and immutable.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};

use crate::error::{self, PolicyError, Result, Warning};
use crate::sections::{self, Document, Reader};
use crate::yaml::{self, Shape};
use crate::{
    Additions, Adjustments, AdminSpec, Clients, Expectation, Grants, JudgeSpec, Origin, PolicyFile,
    SecretSpec, Source, Task, Upstream, file,
};

/// What `run` uses where there is no file.
const EMPTY_POLICY: &str = "version: 1";
const VERSION_BYTES: usize = 8;

/// Tasks, and how Lazaret reaches the world for them. Making one reads no secret.
#[derive(Debug)]
pub struct Policy {
    document: Document,
    warnings: Vec<Warning>,
    paths: Vec<PathBuf>,
    version: String,
    /// The sources of a composed policy's parts, whose secrets a later part may have replaced.
    sources_of_parts: Vec<Source>,
}

impl Policy {
    /// Reads and validates a file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_file(&PolicyFile::read(path)?)
    }

    /// Validates a file that was already read.
    pub fn from_file(file: &PolicyFile) -> Result<Self> {
        Self::build_file(file, None)
    }

    /// Validates text. Errors and rules cite it as `name`, and its paths are relative to `folder`.
    pub fn parse(text: &str, name: &str, folder: &Path) -> Result<Self> {
        file::check_size(text.len())?;
        Self::build(text, Path::new(name), folder, None)
    }

    /// Chooses one task and adds the command line's grants to it. With no file, or with a file
    /// that has no tasks, that is an empty task named `default`.
    pub fn for_run(
        file: Option<&Path>,
        task: Option<&str>,
        additions: &Additions,
    ) -> Result<(Self, Arc<Task>)> {
        Self::for_run_from(file.map(PolicyFile::read).transpose()?.as_ref(), task, additions)
    }

    /// As [`Self::for_run`], with a file that was already read.
    pub fn for_run_from(
        file: Option<&PolicyFile>,
        task: Option<&str>,
        additions: &Additions,
    ) -> Result<(Self, Arc<Task>)> {
        Self::for_run_with(file, task, additions, &Adjustments::default())
    }

    /// As [`Self::for_run_from`], with the command line's files and variables too.
    pub fn for_run_with(
        file: Option<&PolicyFile>,
        task: Option<&str>,
        additions: &Additions,
        adjustments: &Adjustments,
    ) -> Result<(Self, Arc<Task>)> {
        let run = Some(sections::Run { task, additions, adjustments, hidden: &[] });
        let policy = match file {
            Some(file) => Self::build_file(file, run)?,
            None => Self::build(EMPTY_POLICY, Path::new(""), Path::new(""), run)?,
        };
        adjustments.check_no_secret(&policy)?;
        let task = policy.choose_task(task)?.clone();
        Ok((policy, task))
    }

    fn build_file(file: &PolicyFile, run: Option<sections::Run<'_>>) -> Result<Self> {
        let policy = Self::build(file.text(), file.path(), file.folder(), run)?;
        Ok(Self { paths: vec![file.absolute_path().into()], ..policy })
    }

    fn build(
        text: &str,
        name: &Path,
        folder: &Path,
        run: Option<sections::Run<'_>>,
    ) -> Result<Self> {
        let mut reader = Reader::new(folder);
        let document = yaml::load(text, &Origin::file(name))
            .inspect(|root| root.warn_of_lookalikes(&mut reader.warnings))
            .and_then(|root| sections::read(&root, run, &mut reader))
            .map_err(|error| yaml::with_hint(error, text))?;
        Ok(Self::new(document, reader.warnings, text))
    }

    /// A policy that is composed of `parts`. `text` is what it prints as.
    pub(crate) fn composed(
        document: Document,
        warnings: Vec<Warning>,
        text: &str,
        parts: &[&Policy],
    ) -> Self {
        Self {
            paths: parts.iter().flat_map(|part| part.paths.clone()).collect(),
            sources_of_parts: parts.iter().flat_map(|part| part.sources().cloned()).collect(),
            ..Self::new(document, warnings, text)
        }
    }

    fn new(document: Document, mut warnings: Vec<Warning>, text: &str) -> Self {
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        let version = hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..VERSION_BYTES]);
        Self { document, warnings, paths: Vec::new(), version, sources_of_parts: Vec::new() }
    }

    /// Tells one text from another: the first 16 hex digits of its SHA-256.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The task of this name.
    pub fn task(&self, name: &str) -> Option<&Arc<Task>> {
        self.document.tasks.get(name)
    }

    /// The task of this name, or the only one.
    pub fn choose_task(&self, name: Option<&str>) -> Result<&Arc<Task>> {
        choose(&self.document.tasks, name)
    }

    /// Every task, by name.
    pub fn tasks(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.document.tasks.values()
    }

    /// Every task, each followed by its tools' own.
    pub fn tasks_and_tools(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.tasks().flat_map(|task| {
            std::iter::once(task).chain(task.tools().iter().map(|tool| tool.task()))
        })
    }

    /// Every secret that the file or a flag defines, whether or not a task uses it.
    pub fn secrets(&self) -> impl Iterator<Item = &Arc<SecretSpec>> {
        self.document.secrets.values()
    }

    /// The file's own presets, by name.
    pub fn presets(&self) -> impl Iterator<Item = (&str, &Grants)> {
        self.document.presets.iter().map(|(name, preset)| (name.as_str(), &**preset))
    }

    /// Every judge, by name.
    pub fn judges(&self) -> impl Iterator<Item = &Arc<JudgeSpec>> {
        self.document.judges.values()
    }

    /// Who may use a gateway without a token of Lazaret's.
    pub fn clients(&self) -> &Clients {
        &self.document.clients
    }

    /// Who may call a gateway's admin API.
    pub fn admin(&self) -> &AdminSpec {
        &self.document.admin
    }

    /// How Lazaret itself reaches the world.
    pub fn upstream(&self) -> &Upstream {
        &self.document.upstream
    }

    /// How long a request may move no byte in either direction.
    pub fn idle_timeout(&self) -> Duration {
        self.document.idle_timeout
    }

    /// The files with the keys of SSH hosts.
    pub fn known_hosts(&self) -> &[PathBuf] {
        &self.document.known_hosts
    }

    /// The file's `tests`.
    pub fn tests(&self) -> &[Expectation] {
        &self.document.tests
    }

    /// What is valid, but may not be meant.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The files that a sandbox must not change: the policy, its roots and its sources' programs.
    pub fn referenced_files(&self) -> Vec<PathBuf> {
        let own =
            self.paths.iter().chain(&self.upstream().ca_files).chain(self.known_hosts()).cloned();
        own.chain(self.sources().flat_map(Source::programs)).collect()
    }

    /// The files that a sandbox must not read: every secret's source, of any task or none.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.sources().flat_map(Source::files).collect();
        files.sort();
        files.dedup();
        files
    }

    /// Every source that the file names: its secrets', its judges', its principals' and its proxy's.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let proxy = self.upstream().proxy.iter().filter_map(|proxy| proxy.credentials.as_ref());
        let judges = self.judges().filter_map(|judge| judge.key.as_ref());
        // A built-in preset can use AWS's credential chain, whose files a sandbox must not see.
        let granted = self.tasks_and_tools().flat_map(|task| task.secrets());
        let chains = granted.filter(|it| it.origin().is_builtin() && it.signing().is_some());
        let chains = chains.map(|secret| secret.source());
        let own = self.secrets().map(|secret| secret.source());
        let tokens = self.admin().tokens().map(|(_, source)| source);
        own.chain(chains).chain(proxy).chain(judges).chain(tokens).chain(&self.sources_of_parts)
    }
}

/// The JSON Schema of the policy file, for editors.
pub fn json_schema() -> String {
    let mut schema = Shape::Section(&sections::POLICY).schema();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Lazaret policy".into();
    schema["properties"]["version"]["const"] = 1.into();
    // The order would otherwise depend on which features other crates give serde_json.
    schema.sort_all_objects();
    format!("{schema:#}\n")
}

/// Picks the named task, or the only one.
pub(crate) fn choose<'a, T>(tasks: &'a BTreeMap<String, T>, name: Option<&str>) -> Result<&'a T> {
    let names = || tasks.keys().map(String::as_str);
    match (name, tasks.values().next()) {
        (Some(name), _) => {
            tasks.get(name).ok_or_else(|| PolicyError::unknown("task", name, names()))
        }
        (None, Some(only)) if tasks.len() == 1 => Ok(only),
        (None, Some(_)) => Err(PolicyError::new("the policy has several tasks")
            .help(format!("name one with --task: {}", error::list(&names().collect::<Vec<_>>())))),
        (None, None) => {
            Err(PolicyError::new("the policy has no tasks").help("add one under `tasks`"))
        }
    }
}
