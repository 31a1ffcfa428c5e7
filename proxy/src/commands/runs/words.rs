//! Amounts, as people say them.

use jiff::Timestamp;
use lazaret_rules::printable;
use lazaret_runner::runs::Run;
use lazaret_snapshot::{RepositoryChange, RepositoryChangeKind};

use crate::report::counted;

pub(crate) fn duration(from: Timestamp, to: Timestamp) -> String {
    match to.duration_since(from).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub(crate) fn count(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{}k", number / 1000),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

pub(crate) fn files(number: usize) -> String {
    counted(number, "file")
}

pub(super) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// As in `run 3fa9c1d0 (claude, 9 h ago)`.
pub(super) fn run(run: &Run) -> String {
    format!(
        "run {} ({}, {} ago)",
        run.id,
        printable(&run.command),
        duration(run.started, Timestamp::now())
    )
}

pub(crate) fn is_removal(change: &RepositoryChange) -> bool {
    matches!(change.kind, RepositoryChangeKind::Removed)
}
