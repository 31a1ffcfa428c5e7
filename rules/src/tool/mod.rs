//! A tool: the commands that it may run, and the policy that they run under.

mod arguments;
mod call;
mod command;
mod patterns;
mod schema;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use arguments::ArgumentChecks;
pub use call::CallVariable;
pub use command::Command;
pub(crate) use command::{Rest, quoted};
pub(crate) use patterns::Patterns;
pub(crate) use schema::ListSchema;

use crate::{Files, Origin, PolicyError, Task};

const MAX_ARGUMENTS: usize = 16_384;
const MAX_ARGUMENT_BYTES: usize = 2 << 20;

/// One of a task's `tools`.
#[derive(Debug)]
pub struct Tool {
    pub(crate) name: Arc<str>,
    pub(crate) description: Option<String>,
    pub(crate) commands: Vec<Command>,
    pub(crate) spawns: Vec<String>,
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) variables: Vec<CallVariable>,
    /// Only its own.
    pub(crate) files: Files,
    pub(crate) task: Arc<Task>,
}

/// What a command's paths are relative to.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// For those of the policy.
    working_folder: &'a Path,
    /// For those of the caller.
    start: &'a Path,
}

/// Proof that a tool lists a command, or observes.
#[derive(Clone, Debug)]
pub struct AdmittedCommand {
    origin: Origin,
    program: String,
    is_observed: bool,
}

/// A command that a tool does not list. It prints as a clause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct CommandRefusal {
    detail: String,
    nearest: Option<String>,
}

impl Tool {
    /// The tool's name inside its task.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// What the tool is for, if the policy says.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// What the tool may run. There is at least one, unless it observes.
    pub fn commands(&self) -> &[Command] {
        &self.commands
    }

    /// The other programs that its commands may start.
    pub fn spawns(&self) -> &[String] {
        &self.spawns
    }

    /// What its commands run under, named `TASK/TOOL`: the tool's own grants, inside its task's
    /// `deny`, `files` and `limits`.
    pub fn task(&self) -> &Arc<Task> {
        &self.task
    }

    /// Its files over those of its `task`, with each path compared as `real` resolves it. Those of
    /// [`Self::task`] are compared only by their spelling.
    pub fn files_over(
        &self,
        task: &Task,
        real: impl Fn(&Path) -> PathBuf,
    ) -> Result<Files, PolicyError> {
        self.files.over(task.files(), real)
    }

    /// Admits the command, or says why not. It reads the files only to follow symbolic links.
    ///
    /// An absolute `argv[0]` passes by its last part, so the caller must check that it is the
    /// same file as [`AdmittedCommand::program`].
    pub fn admit(
        &self,
        argv: &[OsString],
        working_folder: &Path,
    ) -> Result<AdmittedCommand, CommandRefusal> {
        self.admit_from(argv, working_folder, working_folder)
    }

    /// As [`Self::admit`], for a command that starts in the folder `start`.
    pub fn admit_from(
        &self,
        argv: &[OsString],
        working_folder: &Path,
        start: &Path,
    ) -> Result<AdmittedCommand, CommandRefusal> {
        let refuse = |why: &str, nearest: Option<&Command>| CommandRefusal {
            detail: format!("tool {} does not allow {why}", self.name),
            nearest: nearest.map(ToString::to_string),
        };
        let bytes: usize = argv.iter().map(|word| word.len()).sum();
        if argv.len() > MAX_ARGUMENTS || bytes > MAX_ARGUMENT_BYTES {
            return Err(refuse(&format!("over {MAX_ARGUMENTS} arguments or 2 MiB of them"), None));
        }
        let mut misses = Vec::new();
        for command in &self.commands {
            match command.check(argv, Place { working_folder, start }) {
                Ok(()) => {
                    let (origin, program) = (command.origin.clone(), command.program().into());
                    return Ok(AdmittedCommand { origin, program, is_observed: false });
                }
                Err(miss) => misses.push((miss, command)),
            }
        }
        if let Some((observer, program)) = self.task.observer.as_ref().zip(argv.first()) {
            let program = match start != working_folder
                && program.as_encoded_bytes().contains(&b'/')
            {
                true => {
                    let path = PathBuf::from_iter(start.join(program).components());
                    let inner = path.strip_prefix(working_folder).map(|it| Path::new(".").join(it));
                    inner.as_ref().unwrap_or(&path).to_string_lossy().into()
                }
                false => program.to_string_lossy().into(),
            };
            let origin = observer.origin().clone();
            return Ok(AdmittedCommand { origin, program, is_observed: true });
        }
        // Of equals, `max_by_key` takes the last.
        Err(match misses.into_iter().rev().max_by_key(|(miss, _)| miss.closeness) {
            Some((miss, command)) => refuse(&miss.what, Some(command)),
            None => refuse("any command", None),
        })
    }
}

impl AdmittedCommand {
    /// Where the command was listed.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The program, as the policy wrote it.
    pub fn program(&self) -> &str {
        &self.program
    }

    /// Whether only `mode: observe` admits it. The program is then the caller's, from the working folder.
    pub fn is_observed(&self) -> bool {
        self.is_observed
    }
}

impl CommandRefusal {
    /// The listed command that is most like the refused one.
    pub fn nearest(&self) -> Option<&str> {
        self.nearest.as_deref()
    }
}
