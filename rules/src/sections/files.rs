//! A task's or a tool's `files`.

use std::path::{Component, Path, PathBuf};

use super::Reader;
use crate::Origin;
use crate::error::{PolicyError, Result};
use crate::yaml::{Key, Node, Section, Shape};

pub(super) const SHAPE: Shape = Shape::Section(&FILES);

const PATHS: Shape = Shape::List(&Shape::Text);

const FILES: Section = Section {
    keys: &[
        Key::optional("write", PATHS, "Paths that the sandbox may change."),
        Key::optional("read", PATHS, "Paths that the sandbox may read."),
        Key::optional("hide", PATHS, "Paths that the sandbox may not read."),
        Key::optional(
            "dotenv",
            Shape::OneOf(&["hide", "redact"]),
            "With redact, a hidden dotenv file shows its harmless values. Default: hide.",
        ),
    ],
};

/// Changes to a sandbox's view. `~` is expanded; relative paths start at the working folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    /// What it may change.
    pub write: Vec<PathBuf>,
    /// What it may read.
    pub read: Vec<PathBuf>,
    /// What it may not read.
    pub hide: Vec<PathBuf>,
}

pub(crate) fn read(node: &Node) -> Result<Files> {
    let fields = node.fields(&FILES)?;
    let paths = |key| fields.each(key, |node| node.parse(literal_path));
    Ok(Files { write: paths("write")?, read: paths("read")?, hide: paths("hide")? })
}

/// Whether `dotenv` is `redact`, if it is given.
pub(super) fn read_dotenv(node: &Node) -> Result<Option<bool>> {
    let choice = |node: &Node| node.choice(&[("hide", false), ("redact", true)]);
    node.fields(&FILES)?.read("dotenv", choice)
}

impl Files {
    /// A tool's view: its own entries take the place of its task's in the same folders. Paths are
    /// compared as `real` gives them, and kept as they are written.
    pub(crate) fn over(&self, task: &Self, real: impl Fn(&Path) -> PathBuf) -> Result<Self> {
        let is_among =
            |path: &Path, paths: &[PathBuf]| paths.iter().any(|it| real(it) == real(path));
        let is_in_any = |path: &Path, folders: &[PathBuf]| {
            let is_below = |rest: &Path| rest.is_relative() && !rest.starts_with("..");
            folders.iter().any(|folder| real(path).strip_prefix(real(folder)).is_ok_and(is_below))
        };
        let is_tasks = |path: &Path| is_among(path, &task.write) || is_among(path, &task.read);
        let mut own = self.write.iter().chain(&self.read).filter(|path| !is_tasks(path));
        if let Some(path) = own.find(|path| is_in_any(path, &task.hide)) {
            let message = format!("the tool shares {}, which its task hides", path.display());
            return Err(PolicyError::new(message).help("hide it in the other tools instead"));
        }
        let mut all = task.clone();
        all.write.retain(|path| !is_in_any(path, &self.read) && !is_in_any(path, &self.hide));
        all.read.retain(|path| !is_among(path, &self.write) && !is_in_any(path, &self.hide));
        all.write.extend_from_slice(&self.write);
        all.read.extend_from_slice(&self.read);
        all.hide.extend_from_slice(&self.hide);
        Ok(all)
    }
}

/// Without `.`, so that the working folder is the empty path.
pub(super) fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

/// What one part of a composed policy hides. Only that part can share something below it.
pub(crate) struct Hidden {
    pub(crate) origin: Origin,
    pub(crate) files: Files,
}

impl Hidden {
    pub(super) fn enforce(&self, all: &mut Files, reader: &mut Reader) {
        let Files { write, read, hide } = &self.files;
        let hide: Vec<_> = hide.iter().map(|path| real(path)).collect();
        for (shared, own) in [(&mut all.write, write), (&mut all.read, read)] {
            shared.retain(|path| {
                let is_covered =
                    !own.contains(path) && hide.iter().any(|up| real(path).starts_with(up));
                if is_covered {
                    let message =
                        format!("{} is not shared, since `hide` covers it", path.display());
                    reader.warn(&self.origin, message);
                }
                !is_covered
            });
        }
    }
}

/// Where a path leads, if it exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Taken as a name, `*.pem` or `$HOME/.ssh` would hide nothing, and nobody would notice.
pub(crate) fn literal_path(text: &str) -> Result<PathBuf> {
    if text.contains('*') || text.starts_with('$') {
        return Err(PolicyError::new(format!("`{text}` has a wildcard or a variable"))
            .help("name each file or folder; only a leading `~` is expanded"));
    }
    expand_home(text)
}

/// Reads a path in which a leading `~` is the home folder.
pub(super) fn expand_home(text: &str) -> Result<PathBuf> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err(PolicyError::new("a path cannot be empty or hold a control character"));
    }
    let Some(below) = text.strip_prefix("~/").or((text == "~").then_some("")) else {
        return Ok(text.into());
    };
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let home = home.ok_or_else(|| PolicyError::new("there is no home folder for `~` to mean"))?;
    Ok(home.join(below.trim_start_matches('/')))
}
