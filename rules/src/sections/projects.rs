//! `projects`, in a user's own policy: what `lazaret agent` adds in one repository or folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::presets::Catalog;
use super::tasks::{self, ParsedTask};
use super::{Reader, files};
use crate::Upstream;
use crate::error::{PolicyError, Result};
use crate::yaml::{Key, Node};

pub(super) const PROJECTS: Key = Key::optional(
    "projects",
    tasks::SHAPE,
    "In your own policy: for each project's folder, what `lazaret agent` adds there.",
);

/// Validates each entry as a task.
pub(super) fn check(
    entries: &[(Node, Node)],
    catalog: &mut Catalog<'_>,
    reader: &mut Reader,
    upstream: &Arc<Upstream>,
) -> Result<()> {
    let parsed = entries.iter().map(|(key, node)| {
        key.parse(folder)?;
        if let Some(params) = node.get("params") {
            return Err(params.error("only a task under `tasks` can have `params`"));
        }
        Ok((key.name().into(), ParsedTask::read(node, &[], catalog, reader)?))
    });
    tasks::finish(parsed.collect::<Result<_>>()?, upstream).map(drop)
}

/// The entries for the project in this folder, which may be spelled in several ways.
pub(crate) fn entries_for<'a>(root: &'a Node, project: &Path) -> Vec<&'a Node> {
    let is_it =
        |key: &Node| key.parse(folder).is_ok_and(|path| files::real(&path) == files::real(project));
    let entries = root.get("projects").and_then(|node| node.entries().ok()).unwrap_or_default();
    entries.iter().filter(|(key, _)| is_it(key)).map(|(_, task)| task).collect()
}

fn folder(text: &str) -> Result<PathBuf> {
    Some(files::literal_path(text)?).filter(|path| path.is_absolute()).ok_or_else(|| {
        PolicyError::new(format!("`{text}` is not the whole path of a folder"))
            .help("start it with / or ~/")
    })
}
