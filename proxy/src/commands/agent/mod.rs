//! `lazaret agent`: `run`, with a policy that is composed for the user's own agent.

mod banner;
mod notices;
pub(crate) mod offers;
mod policy;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use lazaret_admin::{ReloadOrder, Save, Saved};
use lazaret_engine::{Engine, Plan};
use lazaret_rules::Task;
use lazaret_runner::StateFolder;
use lazaret_runner::agent::Agent;
use lazaret_runner::launch::{Home, Ports, Prepared};
use lazaret_sandbox::Project;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::policy::Composer;
use super::run::{self, Flags};
use crate::local_session::LocalSession;
use crate::trusted::{self, Exposure};
use crate::{report, user_policy, wiring};

const MAX_WAITING_RELOADS: usize = 16;

/// Run your own coding agent in a sandbox, with your login, settings and history, and with undo
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the composed policy, with where each line came from, and run nothing
    #[arg(long)]
    print: bool,

    #[command(flatten)]
    flags: Flags,

    /// claude, codex, gemini, opencode, aider or any other command, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "NAME", help_heading = None::<&str>)]
    command: Vec<OsString>,
}

/// What `agent` adds to a run.
pub(crate) struct AgentRun {
    composer: Arc<Composer>,
    orders: Option<mpsc::Receiver<ReloadOrder>>,
    /// The settings in the sandbox's `HOME` at the start.
    choices: Vec<(PathBuf, Value)>,
    /// For the closing summary.
    pub(crate) notes: Vec<String>,
}

pub(crate) fn main(Args { print, flags, command }: Args) -> anyhow::Result<ExitCode> {
    let shared = &flags.sandbox.shared;
    let (state, folder) =
        (shared.state()?, std::env::current_dir().context("cannot find the working folder")?);
    let (project, may_ask) = (Project::around(&folder), trusted::has_terminal() && !print);
    let is_too_wide = std::env::home_dir().is_some_and(|home| home.starts_with(&project.top));
    anyhow::ensure!(
        print || !is_too_wide,
        "{} cannot be the working folder: it holds everything in the home folder\nhelp: change to a project's folder; with an alias, `command NAME` runs the agent without Lazaret",
        folder.display()
    );
    let file = match shared.policy {
        Some(_) => trusted::policy_for_run(shared)?,
        None => trusted::project::policy_for_agent(&state, &project, &folder, may_ask)?,
    };
    let name = command.first().and_then(|word| Path::new(word).file_name()).unwrap_or_default();
    let mut composer = Composer::new(&name.to_string_lossy(), &flags, (project, &folder), file)?;
    if may_ask && offers::make(&state, &composer.project, &composer.build()?.1)? {
        composer.find_logins()?;
    }
    if print {
        return Ok(report::result(composer.print()?).map(|()| ExitCode::SUCCESS)?);
    }

    let unnamed = composer.file.as_ref().filter(|_| shared.policy.is_none());
    let exposure = unnamed.map(|file| Exposure::begin(shared, file)).transpose()?;
    let (sender, orders) = mpsc::channel(MAX_WAITING_RELOADS);
    let parts = (composer.agent.options(), (saver(state, composer.project.clone()), sender));
    let session = LocalSession::for_agent(&flags.sandbox, composer.build()?, exposure, parts)?;
    let (choices, notes) = Default::default();
    let agent = AgentRun { composer: Arc::new(composer), orders: Some(orders), choices, notes };
    run::linux::run(&flags, &command, session, Some(agent)).map(ExitCode::from)
}

impl AgentRun {
    /// Fills the sandbox's `HOME` and prints the opening lines. Until the result is dropped, the user
    /// is told of refusals, and their policy is read again on request.
    pub(crate) fn start(
        &mut self,
        engine: &Arc<Engine>,
        task: &Task,
        (home, prepared): (&Home, &Prepared),
        is_alone: bool,
    ) -> anyhow::Result<JoinSet<()>> {
        let installed = self.composer.agent.install(engine, task, (home, prepared), is_alone)?;
        self.choices = self.agent().choices_inside(home);
        engine.with_policy(|policy| {
            banner::print(&self.composer, (policy, task), prepared, &installed)
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(notices::watch(engine.clone(), self.composer.search_path.clone()));
        if let Some(mut orders) = self.orders.take() {
            let (composer, engine, ports) =
                (self.composer.clone(), engine.clone(), prepared.ports());
            tasks.spawn(async move {
                while let Some(order) = orders.recv().await {
                    reload(order, &composer, &engine, &ports).await;
                }
            });
        }
        Ok(tasks)
    }

    /// Under an alias, a command such as `claude mcp add` seems to change the user's own file.
    pub(crate) fn finish(&mut self, home: &Home) {
        let changed =
            self.agent().choices_inside(home).into_iter().filter(|it| !self.choices.contains(it));
        self.notes.extend(changed.map(|(path, _)| {
            format!("what changed in ~/{} stays in this project's sandbox; to change your own, run the agent without Lazaret", path.display())
        }));
    }

    pub(crate) fn agent(&self) -> &Agent {
        &self.composer.agent
    }
}

async fn reload(order: ReloadOrder, composer: &Composer, engine: &Engine, ports: &Ports) {
    let reloading = async {
        let (policy, task) = composer.build()?;
        let tools = task.tools().iter().map(|tool| tool.task().clone());
        let served = tools.filter(|tool| engine.task(tool.name()).is_some());
        let tasks = [task.clone()].into_iter().chain(served).collect();
        engine.reload(Plan { tasks, policy, default_proxy: wiring::callers_proxy()? }).await?;
        anyhow::Ok(ports.open(&task))
    };
    match reloading.await {
        Ok(closed) if !closed.is_empty() => {
            let causes: Vec<_> = closed.iter().map(|error| format!("{error:#}")).collect();
            order.answer_with_closed_ports(causes.join("; "));
        }
        outcome => order.answer(outcome.map(drop)),
    }
}

/// Saves what the user answers in `approve` or in the console.
fn saver(state: StateFolder, project: Project) -> Save {
    Arc::new(move |saved, rule| {
        let (state, project) = (state.clone(), project.clone());
        let save = async move {
            let key = if saved == Saved::Never { "deny" } else { "allow" };
            let place = (saved == Saved::ForProject).then_some(&project);
            user_policy::add(&user_policy::entry_for(place, json!({key: [rule]}))?, &project)?;
            // In a task of its own, so that a stopped agent does not delay the answer.
            let reloading = tokio::spawn(async move { user_policy::reload_agents(&state).await });
            let _ = tokio::time::timeout(std::time::Duration::from_secs(2), reloading).await;
            anyhow::Ok(())
        };
        Box::pin(async { save.await.map_err(|error| format!("{error:#}")) })
    })
}
