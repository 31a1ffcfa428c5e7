//! An engine that lives for one sandbox, as under `run` and `mcp`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use lazaret_admin::ProcessStatus;
use lazaret_ca::Authority;
use lazaret_engine::{Engine, Plan, Settings};
use lazaret_monitor::{Observer, Trace};
use lazaret_rules::{Additions, Adjustments, Policy, Task};

use crate::admin::AgentRoutes;
use crate::flags::SandboxFlags;
use crate::trusted::Exposure;
use crate::{keys, report, trusted, wiring};
use lazaret_runner::launch::{AgentOptions, Home, HostContext, Launcher, Ready};
use lazaret_runner::{SharedFolders, StateFolder};

/// The sandbox is dead by then, so this only lets its connections be seen to close.
const GRACE: Duration = Duration::from_millis(200);

/// What is settled before any secret is read.
pub(crate) struct LocalSession<'a> {
    flags: &'a SandboxFlags,
    pub(crate) state: StateFolder,
    policy: Policy,
    pub(crate) task: Arc<Task>,
    pub(crate) working_folder: PathBuf,
    pub(crate) audit_path: PathBuf,
    /// What a trusted policy that is gone has hidden, and has made read-only.
    restrictions: [Vec<PathBuf>; 2],
    /// Set for a policy that is trusted by its content.
    exposure: Option<Exposure>,
    agent: Option<(AgentOptions, AgentRoutes)>,
    pub(crate) status: Arc<ProcessStatus>,
}

impl<'a> LocalSession<'a> {
    pub(crate) fn new(
        flags: &'a SandboxFlags,
        additions: &Additions,
        adjustments: &Adjustments,
    ) -> anyhow::Result<Self> {
        let state = flags.shared.state()?;
        let file = trusted::policy_for_run(&flags.shared)?;
        let (policy, task) =
            Policy::for_run_with(file.as_ref(), flags.task.as_deref(), additions, adjustments)?;
        policy.warnings().iter().for_each(report::warning);
        let working_folder = std::env::current_dir().context("cannot find the working folder")?;
        let audit_path = audit_path(flags, &state)?;
        let (restrictions, exposure) = match &file {
            None => (trusted::remaining_restrictions(&flags.shared)?, None),
            Some(_) if flags.shared.policy.is_some() => Default::default(),
            Some(file) => (Default::default(), Some(Exposure::begin(&flags.shared, file)?)),
        };
        Ok(Self {
            flags,
            state,
            policy,
            task,
            working_folder,
            audit_path,
            restrictions,
            exposure,
            agent: None,
            status: Arc::default(),
        })
    }

    /// For a policy that `agent` has composed.
    pub(crate) fn for_agent(
        flags: &'a SandboxFlags,
        (policy, task): (Policy, Arc<Task>),
        exposure: Option<Exposure>,
        agent: (AgentOptions, AgentRoutes),
    ) -> anyhow::Result<Self> {
        let state = flags.shared.state()?;
        policy.warnings().iter().for_each(report::warning);
        let working_folder = std::env::current_dir().context("cannot find the working folder")?;
        let (audit_path, restrictions) = (audit_path(flags, &state)?, Default::default());
        Ok(Self {
            flags,
            state,
            policy,
            task,
            working_folder,
            audit_path,
            restrictions,
            exposure,
            agent: Some(agent),
            status: Arc::default(),
        })
    }

    /// What it takes to offer the task's tools.
    pub(crate) fn tools(&self) -> anyhow::Result<Vec<Arc<Task>>> {
        let (name, tools) = (self.task.name(), self.task.tools());
        ensure!(!tools.is_empty(), "task {name} has no `tools` to offer");
        Ok(tools.iter().map(|tool| tool.task().clone()).collect())
    }

    /// Serves the task and these of its tools for as long as `work` takes.
    pub(crate) fn serve<T>(
        self,
        tools: Vec<Arc<Task>>,
        observers: Vec<Observer>,
        work: impl AsyncFnOnce(Ready) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let Self {
            flags,
            state,
            policy,
            task,
            working_folder,
            audit_path,
            restrictions,
            exposure,
            agent,
            status,
        } = self;
        let (options, routes) = agent.unzip();
        let owner = options.as_ref().map_or(&working_folder, |options| &options.top);
        // One customer's files must not wait in HOME for the next.
        let name = format!("{} {}", task.name(), task.param_values());
        let home = Arc::new(Home::open(&state, name.trim_end(), owner, flags.fresh)?);
        // A named file may lie in the sandbox's view, where a rotated one would lose its cover.
        let rotates = flags.shared.audit.is_none();
        let (audit, mut exports) = flags.trail.open(&audit_path, rotates, observers)?;
        let authority = Authority::ephemeral()?;
        let bundle = lazaret_ca::with_system_roots(authority.anchor());
        let mut host = HostContext::new(&policy, &state, &[audit_path], bundle);
        let [hidden, read_only] = restrictions;
        host.restrict(hidden, read_only);
        host.record_in(SharedFolders::of(&state));
        exposure.iter().for_each(|exposure| host.trust_by_content(exposure.policy()));
        options.into_iter().for_each(|options| host.serve_agent(options));
        let tasks = [task.clone()].into_iter().chain(tools).collect();
        let plan = Plan { tasks, policy, default_proxy: wiring::callers_proxy()? };
        let settings = Settings {
            authority,
            key: keys::state_key::load_or_make(&state)?,
            audit,
            explain_refusals: true,
            max_connections: wiring::claim_descriptors(),
        };

        let runtime = wiring::runtime_with_one_worker()?;
        let outcome = runtime.block_on(async {
            let engine = Engine::start(plan, settings).await?;
            engine.warnings().iter().for_each(report::warning);
            exports.start(&engine);
            let mut console = None;
            let outcome = async {
                let (_control, opened) = flags.console.open(&engine, &state, routes, &status)?;
                console = opened;
                let sandbox = engine.admit(task.name())?.traced(trace(flags));
                let launcher = Arc::new(Launcher { engine: engine.clone(), host });
                work(Ready { launcher, sandbox, working_folder, home }).await
            };
            let outcome = outcome.await;
            engine.drain(GRACE).await;
            exports.finish().await;
            if console.is_some() {
                status.end().await;
            }
            outcome
        });
        runtime.shutdown_background();
        outcome
    }
}

fn trace(flags: &SandboxFlags) -> Trace {
    // W3C's rule for a malformed one is to carry on without it.
    let inherited = || Trace::parse_id(&std::env::var("TRACEPARENT").ok()?).ok();
    Trace { trace_id: flags.trace_id.clone().or_else(inherited), step: flags.step }
}

/// By default each run has a file of its own, since one process writes a file at a time.
fn audit_path(flags: &SandboxFlags, state: &StateFolder) -> anyhow::Result<PathBuf> {
    let Some(named) = &flags.shared.audit else {
        let started = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        return Ok(state.make("audit")?.join(format!("{started}-{}.jsonl", std::process::id())));
    };
    ensure!(named != "-", "standard output belongs to the command\nhelp: give --audit a file");
    Ok(named.clone())
}
