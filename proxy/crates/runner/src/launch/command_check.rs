//! Checks that a tool may run a command, and resolves its program names to files.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lazaret_rules::{AdmittedCommand, Command, Reason, Tool, printable};
use lazaret_sandbox::{Program, UnlistedProgram, View};

use super::{CallOptions, Launch, shims};

/// Where projects keep their own programs, whether or not that is on `PATH`.
const PROJECT_FOLDERS: [&str; 6] =
    [".venv/bin", "venv/bin", "env/bin", "node_modules/.bin", "bin", ""];
const MAX_NAMED: usize = 200;

/// A command that the policy does not allow. Nothing was executed.
#[derive(Debug)]
pub(crate) struct Refused {
    /// Why, as the audit trail has it.
    pub(crate) detail: String,
    help: Option<String>,
    pub(super) reason: Reason,
}

/// An allowed command whose program is not installed where the sandbox can trust it.
#[derive(Debug)]
pub(super) struct Missing(String);

/// How a tool's programs were found.
#[derive(Default)]
pub(super) struct Programs {
    search_path: Vec<PathBuf>,
    /// The entries of `spawns` that it has been found to lack.
    lacking: Vec<String>,
    /// One for each of its `spawns` that is missing.
    pub(super) warnings: Vec<String>,
}

impl Programs {
    /// The entry of `spawns` that would admit a program.
    pub(super) fn entry_for(&mut self, program: &UnlistedProgram, view: &View) -> String {
        let entry = view.name_for(program, &self.lacking, &self.search_path);
        if self.lacking.len() < MAX_NAMED && !self.lacking.contains(&entry) {
            self.lacking.push(entry.clone());
        }
        entry
    }
}

/// Checks the call, before anything is looked up or built. Also gives the folder that it starts in.
pub(super) fn admit(
    launch: &Launch,
    options: &CallOptions,
) -> Result<(Option<AdmittedCommand>, PathBuf), Refused> {
    let top =
        launch.working_folder.canonicalize().unwrap_or_else(|_| launch.working_folder.clone());
    let Some(tool) = &launch.tool else {
        if !launch.task.tools_only() {
            return Ok((None, top));
        }
        let tools: Vec<_> = launch.task.tools().iter().map(|tool| &**tool.name()).collect();
        return Err(Refused {
            detail: format!("task {} runs only its tools", launch.task.name()),
            reason: Reason::NotAllowed,
            help: Some(format!("name one with --tool: {}", tools.join(", "))),
        });
    };
    // No entry under `commands` would mend these, so `learn` must tell them apart.
    let refuse = |detail| Refused { detail, help: None, reason: Reason::ActionDenied };
    for (name, value) in &options.variables {
        tool.admit_variable(name, value).map_err(refuse)?;
    }
    let start = options.folder.as_ref().map(|folder| tool.admit_folder(folder, &top));
    let start = start.transpose().map_err(refuse)?.unwrap_or_else(|| top.clone());
    let admitted = tool.admit_from(&launch.command, &top, &start).map_err(|refusal| Refused {
        detail: refusal.to_string().lines().next().unwrap_or_default().into(),
        reason: Reason::NotAllowed,
        help: refusal.nearest().map(|nearest| {
            let given = Path::new(launch.command.first().map_or("".as_ref(), OsString::as_os_str));
            let is_namesake = |it: &Command| given.ends_with(it.program()) && given != it.program();
            let fix = tool.commands().iter().any(is_namesake).then(|| trusting(given));
            let is_unsplit = launch.command.len() == 1 && given.to_string_lossy().contains(' ');
            let fix = fix.or(is_unsplit.then(|| "; give each word by itself".into()));
            format!("the nearest allowed form is `{nearest}`{}", fix.unwrap_or_default())
        }),
    })?;
    Ok((Some(admitted), start))
}

/// Binds the command to the program that the policy means, and the sandbox to the tool's programs.
pub(super) fn restrict_to(
    tool: &Tool,
    admitted: &AdmittedCommand,
    view: &mut View,
    program: &mut Program,
) -> anyhow::Result<Programs> {
    let search_path = shims::bypass(search_path(tool, program), view.working_folder());
    let find = |name: &str| view.find_program(name.as_ref(), &search_path);
    let name = admitted.program();
    let missing = || Missing(format!("{name}: command {}", why_missing(name, view, &search_path)));
    let file = find(name).filter(|file| file.is_file()).ok_or_else(missing)?;
    // Of a relative path, the tool has checked that already.
    if Path::new(&program.name).is_absolute() && !is_same_file(program.name.as_ref(), &file) {
        return Err(Refused {
            detail: format!(
                "{} is not the {name} that tool {} allows",
                program.name.display(),
                tool.name()
            ),
            reason: Reason::NotAllowed,
            help: Some(format!("that one is {}", file.display())),
        }
        .into());
    }
    let (mut programs, mut warnings) = (vec![file.clone()], Vec::new());
    for name in tool.spawns() {
        match find(name) {
            Some(program) => programs.push(program),
            None => warnings.push(format!(
                "`{name}` under `spawns` was {}",
                why_missing(name, view, &search_path)
            )),
        }
    }
    programs
        .extend(std::env::current_exe().ok().filter(|_| super::git::signs_commits(tool.task())));
    view.allow_only(&programs, &search_path);
    if tool.task().observes() {
        view.observe_programs();
    }

    // Some programs act on the name that they are called by, or find their files from it.
    program.name = file.into();
    program.environment.push(("PATH".into(), std::env::join_paths(&search_path)?));
    Ok(Programs { search_path, lacking: Vec::new(), warnings })
}

/// Most often the program is in a virtual environment.
fn why_missing(name: &str, view: &View, search_path: &[PathBuf]) -> String {
    let folders = search_path.iter().map(PathBuf::as_path).chain(PROJECT_FOLDERS.map(Path::new));
    let mut on_path = folders.map(|folder| view.working_folder().join(folder).join(name));
    let passed_over =
        on_path.find(|path| !name.contains('/') && path.is_file() && view.can_change(path));
    let help = passed_over.map(|path| {
        let fix = trusting(path.strip_prefix(view.working_folder()).unwrap_or(&path));
        format!("\nhelp: a name alone never means a file that the sandbox can change{fix}")
    });
    format!("not found in the sandbox{}", help.unwrap_or_default())
}

fn trusting(program: &Path) -> String {
    let program = program.strip_prefix(".").unwrap_or(program);
    let start = if program.iter().count() == 1 { "./" } else { "" };
    format!("; to trust that one, write `{start}{}` in the policy", program.display())
}

fn search_path(tool: &Tool, program: &Program) -> Vec<PathBuf> {
    let own = tool
        .task()
        .env()
        .iter()
        .find(|(name, _)| name == "PATH")
        .map(|(_, path)| OsString::from(path));
    let inherited =
        program.environment.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
    std::env::split_paths(&own.or(inherited).unwrap_or_default()).collect()
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    let id = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    id(first).is_some() && id(first) == id(second)
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", printable(&self.detail))?;
        self.help.iter().try_for_each(|help| write!(out, "\nhelp: {}", printable(help)))
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}
impl std::error::Error for Missing {}
