//! Plans which files a sandbox sees. The root starts empty: what is not listed does not exist.
//!
//! An earlier sandbox may have written anything in the writable folders, so nothing found there
//! can add to the view.

mod credentials;
pub(crate) mod git;
pub(crate) mod gvisor;
mod layout;
mod named;
mod notes;
mod programs;
mod resolve;
mod review;
mod scan;
mod sockets;
mod staging;
mod system;
mod toolchains;
mod watch;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

pub use self::credentials::{credential_files_in, is_credential_file};
use self::git::Git;
pub use self::git::{
    GitCommand, GitSettings, Project, Untracked, is_true as is_true_for_git, worktrees_in_home,
};
pub(crate) use self::layout::Mount;
use self::layout::{Cover, Layout};
use self::named::{Names, Shared};
pub(crate) use self::resolve::read_start;
pub use self::resolve::{links_and_end, read_bytes, read_text, resolve_planned};
pub use self::review::{Change, Review};
use self::scan::Findings;
use self::staging::Staging;
pub(crate) use self::system::scratch_name;
use self::watch::Watch;
use crate::error::{Result, Step};
use crate::message::{Executable, Setup};
use crate::{Files, Generated, Identity, PlanOptions, Spec};

/// The files of one sandbox.
pub struct View {
    identity: Identity,
    layout: Layout,
    home: PathBuf,
    working_folder: PathBuf,
    shared: Shared,
    watch: Watch,
    executables: Option<Vec<Executable>>,
    observes_programs: bool,
    /// Where the program starts, if not in the working folder.
    start: Option<PathBuf>,
    git: Git,
    in_home_before: BTreeSet<PathBuf>,
    staging: Staging,
    rescued: Option<PathBuf>,
    /// The scratch folders of the latest sandbox, which this keeps readable once it has ended.
    scratch: Mutex<Option<OwnedFd>>,
}

impl View {
    /// Looks at the host and decides on every mount.
    pub fn plan(files: Files) -> Result<Self> {
        Self::plan_with(files, PlanOptions::default())
    }

    /// As [`Self::plan`], with options.
    pub fn plan_with(files: Files, options: PlanOptions) -> Result<Self> {
        let identity = Identity::of_caller();
        let working_folder = files.working_folder.canonicalize().step("find the working folder")?;
        let (mut layout, mut staging) = (Layout::default(), Staging::new(options.staging.clone()));
        system::show(&mut layout, &identity);
        let home = system::add_home(&mut layout, &identity, files.home.as_deref())?;

        let names = Names { identity: &identity, working_folder: &working_folder };
        let mut shared = names.show(&mut layout, &files)?;
        let extensible = toolchains::show(&mut layout, &identity, &files, &options);
        if options.private_installs {
            toolchains::overlay(&mut layout, &mut staging, &extensible)?;
        }
        let linked = git::show_linked(&mut layout, options.top.as_ref().unwrap_or(&working_folder));
        names.hide(&mut layout, &files, &mut shared)?;
        linked.iter().chain([&working_folder]).for_each(|folder| layout.seal_above(folder));

        let mut findings = Findings::default();
        for folder in &shared.paths {
            findings.scan(&layout, folder)?;
        }
        findings.repositories.extend(linked);
        shared.warnings.extend(names.dangling(&layout, &findings.links));
        for path in findings.to_hide.iter().chain(&sockets::bound_on_host()) {
            layout.hide_unless_named(path);
        }
        let locate = |paths: &[PathBuf]| paths.iter().map(|p| names.locate(p)).collect::<Vec<_>>();
        let (protected, unless_tracked) =
            (locate(&files.protect), locate(&options.protect_unless_tracked));
        protected.iter().for_each(|path| layout.protect(path));
        let generated = system::generated(&identity, &home, &files.hosts);
        generated.into_iter().for_each(|file| layout.generate(file));

        let (watch, git, executables, scratch, in_home_before) = Default::default();
        let mut view = Self {
            identity,
            layout,
            home,
            working_folder,
            shared,
            watch,
            executables,
            observes_programs: false,
            start: None,
            git,
            staging,
            rescued: options.rescued,
            scratch,
            in_home_before,
        };
        let private = files.secret.iter().chain(&files.home).chain(&options.staging);
        view.git.distrust(private.map(|path| resolve::resolve(path).real).collect());
        view.plan_git(&findings.repositories, &unless_tracked)?;
        let (folders, watched) = (view.shared.paths.clone(), [protected, unless_tracked].concat());
        view.watch = Watch::start(&view.layout, folders, findings, watched, &files.search_path);
        view.in_home_before = view.names_in_home();
        Ok(view)
    }

    /// Adds a file that exists only inside.
    pub fn add(&mut self, file: Generated) {
        self.layout.generate(file);
    }

    /// Adds an empty folder of 1 MiB in memory, unless the path is in a folder that comes from the host.
    pub fn add_folder(&mut self, folder: &Path) {
        if self.layout.private_place(folder).is_some() {
            self.layout.set(folder, Mount::Small);
        }
    }

    /// Adds a file that the sandbox can change, in a private folder that does not have it yet.
    pub fn add_unless_present(&mut self, path: &Path, content: Vec<u8>) {
        self.layout.seed(path, content);
    }

    /// Adds a symbolic link, unless the path is in a folder that comes from the host.
    pub fn add_link(&mut self, path: &Path, target: &Path) {
        if !self.layout.shows(path) && !self.layout.has(path) {
            self.layout.set(path, Mount::Link(target.into()));
        }
    }

    /// Shows a folder or a program as [`Files::tools`] does.
    pub fn add_tool(&mut self, tool: &Path) {
        if self.layout.is_absent(&resolve::resolve(tool).real) {
            toolchains::show_tool(&mut self.layout, &self.identity, tool);
        }
    }

    /// Whether what `path` leads to can be read inside.
    pub fn shows(&self, path: &Path) -> bool {
        let path = resolve::resolve(path);
        path.exists() && system::is_readable(&self.layout, &path.real)
    }

    /// The files and folders that are hidden in what is shared, but for sockets and pipes.
    pub fn hidden(&self) -> Vec<&Path> {
        let is_shared = |path: &&Path| self.shared.paths.iter().any(|up| path.starts_with(up));
        let hidden = self.layout.covers().filter(|(_, cover)| *cover != Cover::ReadOnly);
        hidden
            .map(|(path, _)| path)
            .filter(is_shared)
            .filter(|p| p.is_file() || p.is_dir())
            .collect()
    }

    /// Offers each dotenv file that would read as empty, and each such file of `sources`, to
    /// `redact`. What that returns is shown in its place, read-only. `hide` names what stays empty.
    pub fn redact_dotenv_files(
        &mut self,
        (sources, hide): (&[PathBuf], &[PathBuf]),
        mut redact: impl FnMut(&Path) -> Option<String>,
    ) {
        let names = Names { identity: &self.identity, working_folder: &self.working_folder };
        let real = |paths: &[PathBuf]| -> Vec<_> {
            paths.iter().map(|path| resolve::resolve(&names.locate(path)).real).collect()
        };
        let (sources, hide) = (real(sources), real(hide));
        let is_offered = |&(path, cover): &(&Path, Cover)| {
            let is_dotenv = cover == Cover::Credential && credentials::is_dotenv(path);
            self.layout.get(path) == Some(&Mount::Empty)
                && (is_dotenv || sources.iter().any(|source| source == path))
                && !hide.iter().any(|hidden| hidden == path)
                && path.is_file()
        };
        let offered: Vec<_> =
            self.layout.covers().filter(is_offered).map(|it| it.0.to_owned()).collect();
        for path in offered {
            if let Some(text) = redact(&path) {
                self.layout.cover_with(&path, text.into());
            }
        }
    }

    /// The user inside.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Where `HOME` is inside.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Has the program start in this folder.
    pub fn start_in(&mut self, folder: &Path) {
        self.start = Some(folder.into());
    }

    /// Where programs start, but for [`Self::start_in`].
    pub fn working_folder(&self) -> &Path {
        &self.working_folder
    }

    /// Whether the sandbox can change what `path` leads to.
    pub fn can_change(&self, path: &Path) -> bool {
        self.layout.can_redirect(&resolve::resolve(path))
    }

    /// Whether the sandbox can write at a real path, or `None` if it does not see what is there.
    /// The path need not exist.
    pub fn access(&self, real: &Path) -> Option<bool> {
        // The file system may ignore letter case.
        let paths = || self.layout.mounts_above_in_any_case(real).chain([real]);
        paths()
            .all(|it| self.layout.shows(it))
            .then(|| paths().all(|it| self.layout.is_writable(it)))
    }

    /// What is not as it was asked for, or as it is outside.
    pub fn warnings(&self) -> &[String] {
        &self.shared.warnings
    }

    /// The system's folders whose files must not count as the caller's own.
    pub(crate) fn to_idmap(&self) -> Vec<OsString> {
        system::to_idmap(&self.identity, &self.shared.paths)
    }

    /// `idmapped` are those of [`Self::to_idmap`] for which that worked.
    pub(crate) fn setup(&self, spec: &Spec, idmapped: &[OsString]) -> Setup {
        let layout = match self.identity.owns_system {
            true => system::without_roots_own(&self.layout, idmapped, &self.shared.paths),
            false => Cow::Borrowed(&self.layout),
        };
        Setup {
            uid: self.identity.uid,
            gid: self.identity.gid,
            owns_system: self.identity.owns_system,
            nested: spec.nested,
            gvisor: self.uses_gvisor(),
            shared_caps: Vec::new(),
            network: spec.network.clone(),
            caps: spec.caps,
            executables: self.executables.clone(),
            observes_programs: self.observes_programs,
            working_folder: self.start.as_ref().unwrap_or(&self.working_folder).into(),
            mounts: layout.placements(),
            pins: self.layout.pins(),
            generated_files: self.contents().len(),
            staging: self.staging.path().map(OsString::from),
        }
    }

    pub(crate) fn keep_scratch(&self, scratch: OwnedFd) {
        *self.scratch.lock().unwrap_or_else(PoisonError::into_inner) = Some(scratch);
    }

    /// The host's folder that is `HOME` inside.
    pub(crate) fn home_source(&self) -> Option<PathBuf> {
        match self.layout.get(&self.home) {
            Some(Mount::Home(source)) => Some(source.into()),
            _ => None,
        }
    }

    pub(crate) fn contents(&self) -> &[Vec<u8>] {
        self.layout.contents()
    }
}
