//! `lazaret prune`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use lazaret_rules::{parse_duration, printable};
use lazaret_runner::launch::KeptHome;
use lazaret_runner::runs::{Run, Runs};

use super::words::size;
use crate::flags::StateFlag;
use crate::report::counted;
use crate::{report, trusted};

/// Remove old snapshots and trails, and the homes of folders that are gone
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The age from which a run's snapshots, record and trail go, and an unused home
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = parse_duration)]
    older_than: Duration,

    /// Only say what would go
    #[arg(long)]
    dry_run: bool,

    /// Do not ask first
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    state: StateFlag,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let state = args.state.locate()?;
    let (runs, now) = (Runs::of(&state), Timestamp::now());
    let store = runs.store()?;
    let is_old =
        |time: Timestamp| now.duration_since(time).unsigned_abs() >= args.older_than && time <= now;
    let (old, kept): (Vec<Run>, _) = runs
        .all()
        .into_iter()
        .partition(|run| !run.is_live && is_old(run.ended.unwrap_or(run.started)));
    let is_old_trail = |path: &PathBuf| {
        let modified = path
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|time| time.try_into().ok());
        // Rotated files have the same start.
        let is_kept = |run: &Run| {
            run.audit.as_ref().is_some_and(|audit| path.to_string_lossy().starts_with(audit))
        };
        modified.is_some_and(is_old)
            && !kept.iter().any(is_kept)
            && fs::File::open(path).is_ok_and(|file| file.try_lock().is_ok())
    };
    let trails: Vec<_> = entries(&state.path().join("audit")).filter(is_old_trail).collect();
    // A folder also vanishes when it is renamed, or its disk is not mounted.
    let mut homes = KeptHome::of_vanished_folders(&state);
    homes.retain(|home| home.last_used.try_into().is_ok_and(is_old) && !has_worktree(home));

    let mut lines = Vec::new();
    let snapshots = runs.collect(&store, &old, true)?;
    if !old.is_empty() || snapshots > 0 {
        let runs = if old.is_empty() { "no run".into() } else { counted(old.len(), "old run") };
        lines.push((snapshots, format!("the snapshots of {runs}")));
    }
    lines.extend((!trails.is_empty()).then(|| {
        (trails.iter().map(|it| bytes_in(it)).sum(), counted(trails.len(), "audit trail"))
    }));
    lines.extend(homes.iter().map(|home| {
        (
            bytes_in(home.path()),
            format!("the sandbox's HOME for {}, which is gone", home.folder.display()),
        )
    }));
    if lines.is_empty() {
        report::result("There is nothing to remove.\n")?;
        return Ok(ExitCode::SUCCESS);
    }
    report::result(format_args!(
        "This frees {}:\n",
        size(lines.iter().map(|(bytes, _)| bytes).sum())
    ))?;
    lines.iter().try_for_each(|(bytes, what)| {
        report::result(format_args!("  {:>9}  {}\n", size(*bytes), printable(what)))
    })?;
    ensure!(
        args.dry_run || args.yes || trusted::has_terminal(),
        "nothing was removed, since there is no terminal to ask at\nhelp: add --yes"
    );
    if args.dry_run || !args.yes && !trusted::confirm("Remove them?")? {
        return Ok(ExitCode::SUCCESS);
    }
    old.iter().try_for_each(Run::remove)?;
    runs.collect(&store, &[], false)?;
    trails.iter().try_for_each(|path| {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
    })?;
    homes.iter().try_for_each(KeptHome::remove)?;
    report::line("lazaret: removed");
    Ok(ExitCode::SUCCESS)
}

fn has_worktree(home: &KeptHome) -> bool {
    let kept = home.worktree().inspect(|tree| {
        let (folder, tree) = (home.folder.display(), tree.display());
        report::line(printable(&format!(
            "lazaret: the HOME for {folder} stays, since it holds the git worktree {tree}"
        )));
    });
    kept.is_some()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// It follows no link.
fn bytes_in(path: &Path) -> u64 {
    let (mut pending, mut bytes) = (vec![path.to_owned()], 0);
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        bytes += found.blocks() * 512;
        pending.extend(found.is_dir().then(|| entries(&path)).into_iter().flatten());
    }
    bytes
}
