//! Checks that a tool may run a command, and resolves its program names to files.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lazaret_rules::{AdmittedCommand, Tool, printable};
use lazaret_sandbox::{Program, View};

use super::{Launch, shims};

/// A command that the policy does not allow. Nothing was executed.
#[derive(Debug)]
pub(crate) struct Refused {
    /// Why, as the audit trail has it.
    pub(crate) detail: String,
    help: Option<String>,
}

/// An allowed command whose program is not installed where the sandbox can trust it.
#[derive(Debug)]
pub(super) struct Missing(String);

/// Checks the words of the command, before anything is looked up or built.
pub(super) fn admit(launch: &Launch) -> Result<Option<AdmittedCommand>, Refused> {
    let Some(tool) = &launch.tool else {
        if !launch.task.tools_only() {
            return Ok(None);
        }
        let tools: Vec<_> = launch.task.tools().iter().map(|tool| &**tool.name()).collect();
        return Err(Refused {
            detail: format!("task {} runs only its tools", launch.task.name()),
            help: Some(format!("name one with --tool: {}", tools.join(", "))),
        });
    };
    tool.admit(&launch.command, &launch.working_folder).map(Some).map_err(|refusal| Refused {
        detail: refusal.to_string().lines().next().unwrap_or_default().into(),
        help: refusal.nearest().map(|nearest| format!("the nearest allowed form is `{nearest}`")),
    })
}

/// Binds the command to the program that the policy means, and the sandbox to the tool's programs.
///
/// Returns a warning for each of its `spawns` that is missing.
pub(super) fn restrict_to(
    tool: &Tool,
    admitted: &AdmittedCommand,
    view: &mut View,
    program: &mut Program,
) -> anyhow::Result<Vec<String>> {
    let search_path = shims::bypass(search_path(tool, program), view.working_folder());
    let find = |name: &str| view.find_program(name.as_ref(), &search_path);
    let name = admitted.program();
    let missing = || Missing(format!("{name}: command {}", why_missing(name, view, &search_path)));
    let file = find(name).filter(|file| file.is_file()).ok_or_else(missing)?;
    if program.name != name && !is_same_file(program.name.as_ref(), &file) {
        return Err(Refused {
            detail: format!(
                "{} is not the {name} that tool {} allows",
                program.name.display(),
                tool.name()
            ),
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

    // Some programs act on the name that they are called by, or find their files from it.
    program.name = file.into();
    program.environment.push(("PATH".into(), std::env::join_paths(search_path)?));
    Ok(warnings)
}

/// Most often the program is in an activated virtual environment.
fn why_missing(name: &str, view: &View, search_path: &[PathBuf]) -> String {
    let mut on_path =
        search_path.iter().map(|folder| view.working_folder().join(folder).join(name));
    let passed_over =
        on_path.find(|path| !name.contains('/') && path.is_file() && view.can_change(path));
    let help = passed_over.map(|path| {
        let path = match path.strip_prefix(view.working_folder()) {
            Ok(inner) if inner == name => Path::new(".").join(inner),
            Ok(inner) => inner.into(),
            Err(_) => path,
        };
        let path = path.display();
        format!("\nhelp: the sandbox can change the one on PATH; to trust it, write `{path}` in the policy")
    });
    format!("not found in the sandbox{}", help.unwrap_or_default())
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
