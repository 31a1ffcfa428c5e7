//! Composes an agent's policy: its profile, the user's, the project's, and the flags.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lazaret_rules::{Additions, Adjustments, Composition, Policy, PolicyFile, Task};
use lazaret_runner::SharedFolders;
use lazaret_runner::agent::{Agent, gh_logins, search_path_outside};
use lazaret_sandbox::Project;
use serde_json::Value;

use crate::commands::run::Flags;
use crate::user_policy;

/// Holds all parts but the user's policy, which is read anew each time.
pub(super) struct Composer {
    pub(super) agent: Agent,
    pub(super) project: Project,
    /// The project's policy as it was trusted, or the one that was named.
    pub(super) file: Option<PolicyFile>,
    /// Where programs are found that run outside the sandbox.
    pub(super) search_path: Vec<PathBuf>,
    name: String,
    task: Option<String>,
    /// Where that file's relative paths under `files` start.
    base: PathBuf,
    additions: Additions,
    adjustments: Adjustments,
    gh_logins: Option<Value>,
}

impl Composer {
    pub(super) fn new(
        name: &str,
        flags: &Flags,
        (project, folder): (Project, &Path),
        file: Option<PolicyFile>,
    ) -> anyhow::Result<Self> {
        let task = flags.sandbox.task.clone();
        anyhow::ensure!(
            task.is_none() || file.is_some(),
            "--task names a task of the project's policy, and there is none"
        );
        let found = file.as_ref().filter(|_| flags.sandbox.shared.policy.is_none());
        let shared = SharedFolders::of(&flags.sandbox.shared.state()?);
        let base: PathBuf = found.map_or(folder, PolicyFile::folder).into();
        let find = |files: &Composition| Agent::find(name, (&project, folder), files, &shared);
        let mut files = users_file("agent", &project)?;
        let mut agent = find(&files);
        // A project's key is most often its app's, and must not take the place of a subscription.
        if let Some(file) = file.as_ref().filter(|_| agent.logins().next().is_none()) {
            files.add_projects(file, (task.as_deref(), name), &base)?;
            agent = find(&files);
        }
        let mut composer = Self {
            agent,
            base,
            project,
            file,
            search_path: Vec::new(),
            name: name.into(),
            task,
            additions: flags.additions(),
            adjustments: flags.adjustments()?,
            gh_logins: None,
        };
        composer.find_logins()?;
        Ok(composer)
    }

    /// Looks for the logins that the policy's presets lack.
    pub(super) fn find_logins(&mut self) -> anyhow::Result<()> {
        self.gh_logins = None;
        let (policy, task) = self.build()?;
        self.search_path = search_path_outside(&self.project, &task);
        self.gh_logins = gh_logins(&policy, &task, &self.search_path);
        Ok(())
    }

    pub(super) fn build(&self) -> anyhow::Result<(Policy, Arc<Task>)> {
        Ok(self.parts()?.build(&self.additions, &self.adjustments)?)
    }

    pub(super) fn print(&self) -> anyhow::Result<String> {
        Ok(self.parts()?.print(&self.additions, &self.adjustments)?)
    }

    fn parts(&self) -> anyhow::Result<Composition> {
        let mut parts = self.files()?;
        let profile = self
            .agent
            .title()
            .map_or("every agent's profile".into(), |_| format!("profile {}", self.name));
        self.agent.add_policy(&profile, &mut parts);
        self.gh_logins.iter().for_each(|part| parts.add_defaults("your login to gh", part));
        Ok(parts)
    }

    fn files(&self) -> anyhow::Result<Composition> {
        let task = self.agent.title().map_or("agent".into(), |_| format!("agent-{}", self.name));
        let mut parts = users_file(&task, &self.project)?;
        if let Some(file) = &self.file {
            parts.add_projects(file, (self.task.as_deref(), &self.name), &self.base)?;
        }
        Ok(parts)
    }
}

fn users_file(task: &str, project: &Project) -> anyhow::Result<Composition> {
    let mut parts = Composition::new(task);
    if let Some(file) = user_policy::read()? {
        user_policy::add_to(&mut parts, &file, project)?;
    }
    Ok(parts)
}
