//! Finding the trails to read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use lazaret_monitor::{RawLine, Reader, trail_files};

use crate::flags::Shared;

pub(crate) enum Trails {
    Named(PathBuf),
    /// The folder in which each `run` leaves a file.
    OfRuns(PathBuf),
}

impl Trails {
    pub(crate) fn of(shared: &Shared) -> anyhow::Result<Self> {
        Ok(match &shared.audit {
            Some(path) => Self::Named(path.clone()),
            None => Self::OfRuns(shared.state()?.path().join("audit")),
        })
    }

    /// Oldest first, and at least one.
    pub(super) fn all(&self) -> anyhow::Result<Vec<PathBuf>> {
        let folder = match self {
            Self::Named(path) => return Ok(vec![path.clone()]),
            Self::OfRuns(folder) => folder,
        };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let trails =
            entries.filter(|entry| entry.path().extension().is_some_and(|end| end == "jsonl"));
        let began = |entry: &std::fs::DirEntry| entry.metadata().and_then(|m| m.created()).ok();
        let mut trails: Vec<_> = trails.map(|entry| (began(&entry), entry.path())).collect();
        if trails.is_empty() {
            bail!(
                "no run has left a trail in {}\nhelp: name a file with --audit",
                folder.display()
            );
        }
        trails.sort();
        Ok(trails.into_iter().map(|(_, path)| path).collect())
    }

    /// The newest that has a line, since a run that fails at its start leaves an empty one.
    pub(crate) fn latest(&self) -> anyhow::Result<PathBuf> {
        let mut all = self.all()?;
        let written = all.iter().rposition(|path| path.metadata().is_ok_and(|file| file.len() > 0));
        Ok(all.swap_remove(written.unwrap_or(all.len() - 1)))
    }
}

/// The named trails, each once, and without the files that are another's rotated ones.
pub(super) fn distinct(named: &[PathBuf]) -> Vec<PathBuf> {
    let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    let rotated = |trail| trail_files(trail).into_iter().filter(move |file| file != trail);
    let mut seen: HashSet<_> =
        named.iter().flat_map(|it| rotated(it)).map(|it| real(&it)).collect();
    named.iter().filter(|path| seen.insert(real(path))).cloned().collect()
}

pub(super) fn open(file: &Path) -> anyhow::Result<Reader> {
    Reader::open(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Shows `visit` each line of a trail, rotated files first, with the file that holds it.
pub(super) fn each_line(
    trail: &Path,
    mut visit: impl FnMut(&Path, RawLine) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    for file in trail_files(trail) {
        for line in open(&file)? {
            visit(&file, line.with_context(|| format!("cannot read {}", file.display()))?)?;
        }
    }
    Ok(())
}
