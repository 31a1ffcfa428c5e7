//! Starts a command in a new sandbox whose only way out is an engine of this process.
//!
//! [`Launcher::prepare`] passes the command through the gate and builds its sandbox,
//! [`Prepared::start`] starts it, and [`Running::wait`] tells how it ended.

mod command_check;
mod dotenv;
mod environment;
mod explanation;
mod files;
mod git;
mod home;
mod isolation;
mod links;
mod npmrc;
mod packages;
mod ports;
mod preferences;
mod record;
mod remaining_caps;
mod running;
mod sampler;
mod shims;
mod ssh;
mod trust;

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Context;
use lazaret_engine::{Caller, Engine};
use lazaret_rules::{AdmittedCommand, Policy, Task, Tool};
use lazaret_sandbox::{
    Caps, EarlyStart, Generated, GitCommand, Listeners, Network, Program, Sandbox, SharedCaps,
    Spec, View,
};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use self::command_check::{Programs, Refused};
pub use self::dotenv::Redactions;
pub(crate) use self::explanation::{Cause, Explanation};
pub use self::files::search_path;
pub use self::home::{Home, KeptHome};
use self::packages::Packages;
pub use self::ports::Ports;
use self::record::Record;
use self::remaining_caps::Exhausted;
pub use self::remaining_caps::Spent;
pub use self::running::{Outcome, Prepared};
use crate::{SharedFolders, StateFolder};

/// Where a sandbox with [`Launch::offers_mcp`] finds its tools. It is fixed, for clients' config files.
pub(crate) const MCP_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7227);
/// Exists in such a sandbox. A variable would not do: MCP clients start servers with few of them.
pub(crate) const MCP_MARKER: &str = "/run/lazaret/mcp";

/// What every sandbox of this process takes from its policy and its host.
pub struct HostContext {
    own_files: files::OwnFiles,
    bundle: String,
    inherited: Vec<(OsString, OsString)>,
    /// The caller's limit, from before Lazaret raises its own.
    open_files: Option<u64>,
    agent: Option<AgentOptions>,
    shared: Option<SharedFolders>,
}

/// How the sandbox of `lazaret agent` differs from that of `run`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct AgentOptions {
    /// The top of the project, which is shared as the working folder is.
    pub top: PathBuf,
    /// Files of the user's that grant something at a later start, and so must stay as they are.
    pub settings: Vec<PathBuf>,
    /// Whether the agent keeps its commands from reading git's system configuration.
    pub ignores_system_git_config: bool,
    /// The secrets of its login, whose placeholders also stand in dotenv files.
    pub login_secrets: Vec<String>,
}

impl HostContext {
    /// Call it before the process raises its limit on open files. No sandbox may read `private`.
    pub fn new(policy: &Policy, state: &StateFolder, private: &[PathBuf], bundle: String) -> Self {
        Self {
            own_files: files::OwnFiles::new(policy, state, private),
            bundle,
            inherited: environment::inherited(policy),
            open_files: getrlimit(Resource::Nofile).current,
            agent: None,
            shared: None,
        }
    }

    /// Hides more files from every sandbox, and makes more read-only.
    pub fn restrict(&mut self, hidden: Vec<PathBuf>, read_only: Vec<PathBuf>) {
        self.own_files.secret.extend(hidden);
        self.own_files.protected.extend(read_only);
    }

    /// For a policy that nobody named: it was trusted by its content, and is not read again.
    pub fn trust_by_content(&mut self, policy: &Path) {
        self.own_files.trust_by_content(policy);
    }

    /// Records each folder that a sandbox gets for writing.
    pub fn record_in(&mut self, shared: SharedFolders) {
        self.shared = Some(shared);
    }

    /// Makes every sandbox an agent's.
    pub fn serve_agent(&mut self, options: AgentOptions) {
        self.agent = Some(options);
    }
}

/// Starts commands. The engine must serve each task, and each tool's own task, that it is asked for.
pub struct Launcher {
    /// The way out of every sandbox.
    pub engine: Arc<Engine>,
    /// What every sandbox takes from this host.
    pub host: HostContext,
}

/// One sandbox, ready for commands.
pub struct Ready {
    /// Starts them.
    pub launcher: Arc<Launcher>,
    /// Who they are to the engine.
    pub sandbox: Arc<Caller>,
    /// Where they start.
    pub working_folder: PathBuf,
    /// Their `HOME`.
    pub home: Arc<Home>,
}

/// One command to start.
pub struct Launch {
    /// Its task.
    pub task: Arc<Task>,
    /// With a tool, the command must be one of its own, and gets only what the tool lists.
    pub tool: Option<Arc<Tool>>,
    /// From [`Engine::admit`]. Its id and budgets are shared by all commands that name it.
    pub sandbox: Arc<Caller>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where it starts.
    pub working_folder: PathBuf,
    /// Its `HOME`.
    pub home: Arc<Home>,
    /// Whether to bind one more listener inside, for [`Prepared::mcp`].
    pub offers_mcp: bool,
    /// What the sandbox's earlier commands have used of its caps.
    pub spent: Spent,
}

/// What a caller chooses for one command of a tool.
#[derive(Default)]
pub(crate) struct CallOptions {
    /// Where it starts, from the working folder.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) variables: Vec<(String, String)>,
    /// The cgroups of the sandbox's commands that are running.
    pub(crate) shared_caps: Option<Arc<Mutex<Weak<SharedCaps>>>>,
}

/// A sandbox that is built, and not yet joined to the engine.
struct Built {
    view: View,
    sandbox: Sandbox,
    listeners: Listeners,
    program: Program,
    warnings: Vec<String>,
    left_out: Vec<String>,
    dotenv: Redactions,
    caps: Caps,
    /// For a tool's command.
    admitted: Option<AdmittedCommand>,
    programs: Programs,
}

impl Launcher {
    /// Builds the command's sandbox. A command that the gate refuses is audited, and the error is
    /// then one that [`Outcome::of_failure`] knows.
    pub async fn prepare(self: &Arc<Self>, launch: Launch) -> anyhow::Result<Prepared> {
        self.prepare_call(launch, CallOptions::default()).await
    }

    /// The files that the command would see.
    pub(crate) fn plan_view(&self, launch: &Launch) -> anyhow::Result<View> {
        let packages = Packages::find(&launch.working_folder, &files::search_path());
        Ok(files::plan(launch, &self.host.own_files, &packages, self.host.agent.as_ref())?.0)
    }

    pub(crate) async fn prepare_call(
        self: &Arc<Self>,
        launch: Launch,
        options: CallOptions,
    ) -> anyhow::Result<Prepared> {
        let (launch, options) = (Arc::new(launch), Arc::new(options));
        let caller = launch.tool.as_ref().map_or_else(
            || launch.sandbox.clone(),
            |tool| launch.sandbox.running_tool(tool.name()),
        );
        let placeholders = self.engine.placeholders(caller.scope());
        let mut record = Record::new(self.engine.clone(), caller.clone(), launch.clone());

        let (launcher, for_build) =
            (self.clone(), (launch.clone(), options.clone(), placeholders.clone()));
        let built = tokio::task::spawn_blocking(move || {
            launcher.build(&for_build.0, &for_build.1, &for_build.2)
        })
        .await?;
        let Built {
            view,
            sandbox,
            mut listeners,
            mut program,
            mut warnings,
            left_out,
            dotenv,
            caps,
            admitted,
            programs,
        } = built.inspect_err(|error| {
            error.downcast_ref().into_iter().for_each(|refused| record.refuse(refused));
            error.downcast_ref().into_iter().for_each(|Exhausted(cap)| record.reached(*cap));
        })?;
        record.admitted = admitted;

        let mcp = listeners.requested.pop_if(|_| launch.offers_mcp);
        let (links, mut variables) =
            links::join(&self.engine, launch.grant(), &caller, (listeners, &sandbox.handle()))?;
        let ports = Ports::new(&self.engine, launch.grant(), &caller, sandbox.handle());
        let links = links.closing(ports.clone());
        for error in ports.open(launch.grant()) {
            // A saved port is taken whenever a second agent runs.
            anyhow::ensure!(self.host.agent.is_some(), error);
            warnings.push(format!("{error:#}"));
        }
        variables.extend(placeholders);
        variables.extend(
            mcp.iter().map(|_| ("LAZARET_MCP_URL".into(), format!("http://{MCP_ADDRESS}/mcp"))),
        );
        environment::complete(&mut program.environment, launch.grant(), variables);
        let of_call = options.variables.iter().map(|(name, value)| (name.into(), value.into()));
        program.environment.extend(of_call);
        let monitor = Arc::new(self.engine.monitor_resources(&caller));
        Ok(Prepared {
            mcp,
            warnings,
            left_out,
            view,
            sandbox,
            program,
            links,
            record,
            monitor,
            ports,
            dotenv,
            programs,
            caps,
            bounds: remaining_caps::bounds(&launch, options.timeout),
            killed_for: Arc::default(),
        })
    }

    fn build(
        &self,
        launch: &Launch,
        options: &CallOptions,
        placeholders: &[(String, String)],
    ) -> anyhow::Result<Built> {
        let HostContext { own_files, bundle, inherited, open_files, agent, shared } = &self.host;
        let (task, (admitted, start)) = (launch.grant(), command_check::admit(launch, options)?);
        let (name, arguments) = launch.command.split_first().context("no command was given")?;
        let caps = remaining_caps::caps(launch, options.timeout)?;
        let early = EarlyStart::new()?;
        let search_path = files::search_path();
        let mut packages = Packages::find(&launch.working_folder, &search_path);
        let (mut view, mut warnings) = files::plan(launch, own_files, &packages, agent.as_ref())?;
        view.start_in(&start);
        isolation::apply(&mut view, task, &search_path)?;
        caps.disk.map(|cap| launch.home.check_size(cap)).transpose()?;
        trust::add(&mut view, bundle, &search_path)?;
        warnings.extend(ssh::configure(&mut view, &self.engine, task));
        packages.keep_pnpms_store(&mut view);
        let (is_tool, signs) = (launch.tool.is_some(), self.engine.signs_commits(task.name()));
        // A tool has keys that other commands lack, so it loads no code that they have cached.
        if !is_tool {
            Packages::keep_npms_compile_cache(&mut view);
        }
        let mut git = git::configure(&mut view, task, is_tool, signs, placeholders)?;
        if agent.as_ref().is_some_and(|agent| agent.ignores_system_git_config) {
            git.repeat_as_global(task, placeholders);
        }
        let left_out = preferences::add(&mut view, task, &launch.home, &mut packages.variables);
        let left_out = [left_out, git.left_out].concat();
        if launch.offers_mcp {
            view.add(Generated { paths: vec![MCP_MARKER.into()], content: Vec::new() });
        }

        let mut program = Program {
            name: name.clone(),
            arguments: arguments.into(),
            environment: [
                environment::basic(inherited, &view, &start, is_tool),
                packages.variables,
                git.variables,
            ]
            .concat(),
            open_files: *open_files,
        };
        let mut programs = Programs::default();
        if let Some((tool, admitted)) = launch.tool.as_ref().zip(admitted.as_ref()) {
            programs = command_check::restrict_to(tool, admitted, &mut view, &mut program)?;
            warnings.append(&mut programs.warnings);
        }
        let command = |git| GitCommand { program: git, environment: &program.environment, caps };
        view.show_tracked(view.find_program("git".as_ref(), &search_path).map(command).as_ref())?;
        let login = agent.as_ref().map_or(&[][..], |agent| &agent.login_secrets);
        let dotenv = dotenv::redact(&mut view, &self.engine, task, (placeholders, login));
        warnings.splice(..0, view.warnings().iter().cloned());

        let services = ports::service_listeners(task).into_iter().map(|(_, address)| address);
        let spec = Spec {
            view: &view,
            network: Network {
                listen: services.chain(launch.offers_mcp.then_some(MCP_ADDRESS)).collect(),
                fallback_ports: ports::captured(task),
            },
            // An inner sandbox and a list of programs exclude each other, and a tool always has the list.
            nested: task.nested() && launch.tool.is_none(),
            caps,
        };
        let shared_caps =
            options.shared_caps.as_ref().map(|held| remaining_caps::shared(held, launch, &view));
        let shared_caps = shared_caps.transpose()?.flatten();
        let (sandbox, listeners) = Sandbox::create_from(early, &spec, shared_caps)?;
        if let Some(shared) = shared {
            let named = task.files().write.iter().chain(agent.iter().map(|it| &it.top));
            named
                .chain([&launch.working_folder])
                .try_for_each(|folder| shared.add(&launch.working_folder.join(folder)))?;
        }
        Ok(Built {
            view,
            sandbox,
            listeners,
            program,
            warnings,
            left_out,
            dotenv,
            caps,
            admitted,
            programs,
        })
    }
}

impl Launch {
    /// The task whose rules, secrets, files and limits the command has.
    pub fn grant(&self) -> &Arc<Task> {
        self.tool.as_ref().map_or(&self.task, |tool| tool.task())
    }
}
