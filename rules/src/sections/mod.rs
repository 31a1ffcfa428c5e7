//! The policy file, one module for each section.
//!
//! A module holds its section's table of keys, its type and its `read`. To add a section, list its
//! key in the parent's table ([`POLICY`], or the one in [`tasks`]) and call its `read` there. The
//! errors for unknown keys and the JSON Schema follow from the tables.

mod access;
mod actions;
pub(crate) mod additions;
pub(crate) mod adjustments;
pub(crate) mod admin;
pub(crate) mod bypass;
pub(crate) mod capture;
pub(crate) mod clients;
mod commands;
mod content;
mod env;
pub(crate) mod expectations;
pub(crate) mod files;
pub(crate) mod git;
pub(crate) mod grants;
pub(crate) mod injection;
pub(crate) mod isolation;
pub(crate) mod judges;
pub(crate) mod limits;
pub(crate) mod monitor;
pub(crate) mod place;
pub(crate) mod ports;
mod presets;
pub(crate) mod projects;
pub(crate) mod proxy;
mod rules;
pub(crate) mod secrets;
pub(crate) mod shared_limits;
pub(crate) mod signing;
pub(crate) mod source;
mod sql;
pub(crate) mod tasks;
pub(crate) mod templates;
mod tools;
pub(crate) mod upstream;
pub(crate) mod withheld;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lazaret_protocols::condition::Condition;

use crate::error::{PolicyError, Result, Warning};
use crate::tool::Patterns;
use crate::yaml::{Key, Node, Section, Shape};
use crate::{
    Additions, Adjustments, Clients, Expectation, Origin, Prices, Task, Upstream, params, policy,
};

pub(crate) const POLICY: Section = Section {
    keys: &[
        Key::required("version", Shape::Integer, "The version of the file's format, which is 1."),
        Key::optional(
            "secrets",
            secrets::SHAPE,
            "Real keys, by the variable of their placeholder.",
        ),
        Key::optional("presets", presets::SHAPE, "Your own named sets of rules and secrets."),
        Key::optional("tasks", tasks::SHAPE, "What each kind of sandbox may do."),
        projects::PROJECTS,
        Key::optional("judges", judges::SHAPE, "Models that may refuse what the rules allow."),
        actions::PRICES,
        Key::optional("clients", clients::SHAPE, "Who may use a gateway, and as which task."),
        Key::optional("admin", admin::SHAPE, "Who may call a gateway's admin API, and for what."),
        Key::optional("tests", expectations::SHAPE, "Decisions that `lazaret check` verifies."),
        Key::optional("upstream", upstream::SHAPE, "How Lazaret itself reaches the world."),
        Key::optional("vault", source::vault::SHAPE, "How to reach HashiCorp Vault or OpenBao."),
    ],
};

/// All that a policy file says.
#[derive(Debug)]
pub(crate) struct Document {
    pub(crate) secrets: secrets::Secrets,
    pub(crate) presets: BTreeMap<String, Arc<grants::Grants>>,
    pub(crate) tasks: BTreeMap<String, Arc<Task>>,
    pub(crate) judges: judges::Judges,
    pub(crate) clients: Clients,
    pub(crate) admin: admin::AdminSpec,
    pub(crate) tests: Vec<Expectation>,
    pub(crate) upstream: Arc<Upstream>,
    pub(crate) idle_timeout: Duration,
    pub(crate) known_hosts: Vec<PathBuf>,
}

/// The task that `run` chose, and what its flags add.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub(crate) task: Option<&'a str>,
    pub(crate) additions: &'a Additions,
    pub(crate) adjustments: &'a Adjustments,
    /// What the parts of a composed policy hide.
    pub(crate) hidden: &'a [files::Hidden],
}

impl Run<'_> {
    fn extend(
        &self,
        task: &mut tasks::ParsedTask,
        catalog: &mut presets::Catalog<'_>,
        reader: &mut Reader,
    ) -> Result<()> {
        self.additions.extend(task, catalog, reader)?;
        self.adjustments.extend(task, reader)?;
        self.hidden.iter().for_each(|hidden| hidden.enforce(&mut task.files, reader));
        Ok(())
    }

    /// If the chosen task has `params`, replaces it by the task for the flags' values.
    fn fill_params(
        &self,
        tasks: &mut BTreeMap<String, Arc<Task>>,
        reader: &mut Reader,
    ) -> Result<()> {
        let chosen = policy::choose(tasks, self.task)?.clone();
        let Some(template) = &chosen.template else { return Ok(()) };
        let (task, warnings) = template.instantiate_with(
            chosen.name(),
            &self.adjustments.params,
            |task, catalog, reader| self.extend(task, catalog, reader),
        )?;
        reader.warnings.extend(warnings);
        tasks.insert(chosen.name().to_string(), task);
        Ok(())
    }
}

pub(crate) fn read(root: &Node, run: Option<Run<'_>>, reader: &mut Reader) -> Result<Document> {
    let fields = root.fields(&POLICY)?;
    fields.require("version")?.parse(check_version)?;
    reader.read_vault(fields.get("vault"))?;
    let upstream = fields.read("upstream", |node| upstream::read(node, reader))?;
    let upstream = Arc::new(upstream.unwrap_or_default());

    let mut declared = templates::Declarations::read(fields.entries("tasks")?, reader)?;
    let mut secrets = secrets::read(&declared.fill_secrets(fields.entries("secrets")?)?, reader)?;
    if let Some(run) = run {
        run.additions.define_secrets(&mut secrets, reader)?;
    }
    let judges = judges::read(fields.entries("judges")?, reader)?;
    reader.judges = judges.clone();
    reader.prices = Arc::new(actions::read_prices(fields.entries("prices")?)?);
    let mut catalog = presets::read(fields.entries("presets")?, &secrets, reader)?;
    let presets = catalog.presets.clone();
    let mut drafts = tasks::read(fields.entries("tasks")?, &declared, &mut catalog, reader)?;
    match run {
        Some(run) => {
            if let Some((name, draft)) = additions::chosen(run.task, &mut drafts)?
                && declared.params_of(name).is_empty()
            {
                params::check_values(name, &[], &run.adjustments.params)?;
                run.extend(draft, &mut catalog, reader)?;
            }
        }
        None if drafts.is_empty() && fields.get("projects").is_none() => {
            reader.warn(root.origin(), "the policy has no tasks")
        }
        None => {}
    }
    projects::check(fields.entries("projects")?, &mut catalog, reader, &upstream)?;
    let mut tasks = tasks::finish(drafts, &upstream)?;
    declared.attach(&mut tasks, (&catalog, fields.entries("presets")?), reader, &upstream)?;
    tasks.values().for_each(|task| reader.warnings.extend(task.doubts()));
    let tests = fields.each("tests", |node| expectations::read(node, &tasks))?;
    let clients = clients::read(fields.items("clients")?, &tasks)?;
    let admin = fields.read("admin", |node| admin::read(node, &tasks, reader))?.unwrap_or_default();
    run.map(|run| run.fill_params(&mut tasks, reader)).transpose()?;
    let idle_timeout = upstream::read_idle_timeout(fields.get("upstream"))?;
    let known_hosts = upstream::read_known_hosts(fields.get("upstream"), &secrets, reader)?;
    Ok(Document {
        known_hosts,
        secrets,
        presets,
        tasks,
        judges,
        clients,
        admin,
        tests,
        upstream,
        idle_timeout,
    })
}

fn check_version(version: &str) -> Result<()> {
    if matches!(version, "1" | "1.0") {
        return Ok(());
    }
    Err(PolicyError::new(format!("unknown version `{version}`"))
        .help("this Lazaret reads version 1"))
}

/// What every section's reader shares.
#[derive(Clone)]
pub(crate) struct Reader {
    folder: Arc<Path>,
    judges: judges::Judges,
    patterns: Patterns,
    conditions: BTreeMap<(String, bool), Arc<Condition>>,
    prices: Arc<Prices>,
    /// The server that `vault:` sources mean.
    vault: Arc<source::VaultServer>,
    /// The files of a composed policy, each with its own `folder` and `vault`.
    files: Vec<(Origin, Arc<Path>, Arc<source::VaultServer>)>,
    pub(crate) warnings: Vec<Warning>,
}

impl Reader {
    pub(crate) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            judges: BTreeMap::new(),
            patterns: Patterns::default(),
            conditions: BTreeMap::new(),
            prices: Arc::default(),
            vault: Arc::default(),
            files: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Adds a file of a composed policy. With no `vault` of its own, it has that of the one before.
    pub(crate) fn add_file(&mut self, root: &Node, folder: &Path) -> Result<()> {
        self.folder = folder.into();
        self.read_vault(root.get("vault"))?;
        self.files.push((root.origin().clone(), self.folder.clone(), self.vault.clone()));
        Ok(())
    }

    fn read_vault(&mut self, node: Option<&Node>) -> Result<()> {
        if let Some(node) = node {
            self.vault = Arc::new(source::vault::read(node, self)?);
        }
        Ok(())
    }

    /// From now on, paths and sources mean what they do in the file that has `node`.
    fn enter(&mut self, node: &Node) -> &mut Self {
        let is_its = |(origin, ..): &&(Origin, _, _)| origin.is_in_same_document(node.origin());
        if let Some((_, folder, vault)) = self.files.iter().find(is_its) {
            (self.folder, self.vault) = (folder.clone(), vault.clone());
        }
        self
    }

    fn warn(&mut self, origin: &Origin, message: impl Into<String>) {
        self.warnings.push(Warning::new(origin, message));
    }

    /// A path that is relative to the policy file.
    fn path(&self, text: &str) -> Result<PathBuf> {
        Ok(self.folder.join(files::expand_home(text)?))
    }
}

/// Checks a name that appears in flags, URLs, logs and folder names.
fn name_of<'a>(key: &'a Node, kind: &str, also_allowed: &str) -> Result<&'a str> {
    const MAX_NAME_BYTES: usize = 128;
    let name = key.text()?;
    let is_valid = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || also_allowed.contains(c));
    if is_valid {
        return Ok(name);
    }
    Err(key.error(format!("`{name}` cannot be the name of a {kind}")).help(format!(
        "start with a letter or digit, and use up to {MAX_NAME_BYTES} of those and `{also_allowed}`"
    )))
}
