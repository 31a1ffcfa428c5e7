//! Turns the policy and the caller's environment into the sandbox's list of files.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lazaret_rules::Policy;
use lazaret_sandbox::{Files, PlanOptions, View, links_and_end, resolve_planned};
use lazaret_vault::ProfileFiles;

use super::packages::Packages;
use super::{AgentOptions, Launch, ports};
use crate::state::StateFolder;
use crate::{POLICY_NAMES, user_policy_path};

/// Variables that name a toolchain which no folder on `PATH` need lead to.
const TOOLCHAIN_VARIABLES: [&str; 5] =
    ["GOROOT", "JAVA_HOME", "PYENV_ROOT", "RUSTUP_HOME", "NVM_DIR"];

/// The files of the policy and of Lazaret itself.
pub(super) struct OwnFiles {
    pub(super) secret: Vec<PathBuf>,
    pub(super) protected: Vec<PathBuf>,
    /// A policy that git may replace.
    trusted_by_content: Option<PathBuf>,
    state: PathBuf,
}

impl OwnFiles {
    pub(super) fn new(policy: &Policy, state: &StateFolder, private: &[PathBuf]) -> Self {
        // The keys of `serve` may be in the usual folder, even where this process names another.
        let usual_state = StateFolder::locate(None).ok().map(|state| state.path().to_owned());
        let aws = ProfileFiles::of(policy);
        let secret = policy
            .secret_files()
            .into_iter()
            .chain(aws.tokens)
            .chain(usual_state)
            .chain([state.path().into()])
            .chain(private.iter().cloned());
        // Whatever replaced this binary would get the real keys on the next run.
        let protected = policy
            .referenced_files()
            .into_iter()
            .chain(aws.programs)
            .chain(std::env::current_exe());
        // They are relative to this process's folder, which need not be the sandbox's.
        Self {
            secret: secret.flat_map(std::path::absolute).collect(),
            protected: protected.flat_map(std::path::absolute).collect(),
            trusted_by_content: None,
            state: state.path().into(),
        }
    }

    /// An edit ends the trust in it, so git may replace it.
    pub(super) fn trust_by_content(&mut self, policy: &Path) {
        let policy = std::path::absolute(policy).unwrap_or_default();
        self.protected.retain(|path| *path != policy);
        self.trusted_by_content = Some(policy);
    }
}

/// Also returns warnings.
pub(super) fn plan(
    launch: &Launch,
    own_files: &OwnFiles,
    packages: &Packages,
    agent: Option<&AgentOptions>,
) -> anyhow::Result<(View, Vec<String>)> {
    let task = launch.grant();
    let real = |path: &Path| resolve_planned(&launch.working_folder.join(path));
    let of_tool =
        launch.tool.as_ref().map(|tool| tool.files_over(&launch.task, real)).transpose()?;
    let named = of_tool.as_ref().unwrap_or(task.files());
    let mut files = Files {
        working_folder: launch.working_folder.clone(),
        home: Some(launch.home.path().into()),
        search_path: search_path(),
        tools: [tools(launch), packages.browsers.clone()].concat(),
        write: named.write.clone(),
        read: named.read.clone(),
        hide: named.hide.clone(),
        secret: own_files.secret.clone(),
        protect: own_files.protected.clone(),
        hosts: ports::service_hosts(task),
    };
    let mut options = PlanOptions::default();
    options.staging = Some(own_files.state.join("staging"));
    options.rescued = Some(own_files.state.join("rescued"));
    options.protect_unless_tracked.extend(own_files.trusted_by_content.clone());
    let policies = POLICY_NAMES.map(|name| launch.working_folder.join(name)).into_iter();
    files.protect.extend(policies.filter(|path| !options.protect_unless_tracked.contains(path)));
    if let Some(top) = agent.map(|it| &it.top).filter(|top| **top != launch.working_folder) {
        share_top(&mut files, top);
        options.top = Some(top.into());
    }
    protect_user_policy(&mut files)?;
    let mut warnings = Vec::new();
    for settings in agent.iter().flat_map(|it| &it.settings) {
        protect_even_if_missing(&mut files, settings)?;
        warnings.extend(missing_settings(&files, settings));
        // Naming it vouches for a link to it. Its keys are still not the sandbox's to read.
        let is_named = |real: &PathBuf| files.read.iter().any(|it| links_and_end(it).1 == *real);
        let named = settings.canonicalize().ok().filter(|real| real != settings).filter(is_named);
        files.secret.extend(named);
    }
    options.installations.clone_from(&packages.installations);
    // A tool's programs are known by their inodes, and must stay as they are.
    options.private_installs = launch.tool.is_none();
    Ok((View::plan_with(files, options)?, warnings))
}

/// The working folder is then as writable as the nearest named folder above it.
fn share_top(files: &mut Files, top: &Path) {
    let named =
        files.write.iter().map(|it| (it, true)).chain(files.read.iter().map(|it| (it, false)));
    let above = named.filter(|(it, _)| it.starts_with(top) && files.working_folder.starts_with(it));
    if above.max_by_key(|(it, _)| it.iter().count()).is_some_and(|(_, is_writable)| !is_writable) {
        files.read.push(files.working_folder.clone());
    }
    files.write.insert(0, top.into());
}

/// It needs no trust, so no sandbox may write it.
fn protect_user_policy(files: &mut Files) -> anyhow::Result<()> {
    let Some(policy) = user_policy_path() else { return Ok(()) };
    // Elsewhere a change is the user's own, and the summary must not blame the sandbox for it.
    files.protect.retain(|path| *path != policy);
    if is_in_reach(files, &policy) {
        // `allow` replaces the file, which would take its mount away.
        files.protect.push(policy.with_file_name(""));
    }
    protect_even_if_missing(files, &policy)
}

/// No mount can cover a missing file, so its folder is made and becomes read-only.
fn protect_even_if_missing(files: &mut Files, path: &Path) -> anyhow::Result<()> {
    if !is_in_reach(files, path) {
        return Ok(());
    }
    if !path.exists() {
        let folder = path.with_file_name("");
        let real = resolve_planned(&folder);
        ensure!(
            !path.is_symlink() && !writable(files).any(|shared| shared == real),
            "the sandbox could make {}, which a later start would obey\nhelp: make that file, or remove the link that leads to it",
            resolve_planned(path).display()
        );
        std::fs::create_dir_all(&real)
            .with_context(|| format!("cannot make {}, to keep it read-only", real.display()))?;
        files.protect.push(folder);
    }
    files.protect.push(path.into());
    Ok(())
}

/// Says why the other files in its folder cannot be edited, if there are any.
fn missing_settings(files: &Files, path: &Path) -> Option<String> {
    let folder = path.with_file_name("");
    (!path.exists() && is_in_reach(files, path)).then_some(())?;
    folder.read_dir().ok()?.next()?.ok()?;
    Some(format!(
        "{} is read-only, so that no sandbox can make {} there\nhelp: make that file yourself; it may be empty",
        folder.display(),
        path.file_name()?.display()
    ))
}

/// Whether the path, or a link on the way to it, is in something that is shared for writing.
fn is_in_reach(files: &Files, path: &Path) -> bool {
    let (links, end) = links_and_end(path);
    writable(files).any(|up| links.iter().chain([&end]).any(|step| step.starts_with(&up)))
}

fn writable(files: &Files) -> impl Iterator<Item = PathBuf> {
    let named = files.write.iter().chain([&files.working_folder]);
    named.filter_map(|it| files.working_folder.join(it).canonicalize().ok())
}

/// The caller's `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

fn tools(launch: &Launch) -> Vec<PathBuf> {
    let named = TOOLCHAIN_VARIABLES.into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    // `cargo` and `rustc` only lead to rustup, which keeps the real ones elsewhere.
    let has_rustup = search_path().iter().any(|folder| folder.join("rustup").exists());
    let rustup = std::env::home_dir().filter(|_| has_rustup).map(|home| home.join(".rustup"));
    // A tool's command may come from an agent, so there only the policy's own words widen the view.
    let programs: Vec<_> = match &launch.tool {
        Some(tool) => tool
            .commands()
            .iter()
            .map(|command| command.program())
            .chain(tool.spawns().iter().map(String::as_str))
            .map(PathBuf::from)
            .collect(),
        None => launch.command.first().map(PathBuf::from).into_iter().collect(),
    };
    let bridge = std::env::current_exe()
        .ok()
        .filter(|_| launch.offers_mcp || super::git::signs_commits(launch.grant()));
    named
        .chain(rustup)
        .chain(bridge)
        .chain(programs.into_iter().filter(|program| program.is_file()))
        .collect()
}
