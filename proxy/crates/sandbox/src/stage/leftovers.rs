//! The processes that are still running when the program has ended.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::processes;
use crate::Exit;

/// For the rest of a pipeline, which ends at about the same moment.
const AFTER_EXIT: Duration = Duration::from_millis(100);
/// They got the same signal, and may be cleaning up: a hook manager puts stashed edits back then.
const AFTER_INTERRUPT: Duration = Duration::from_secs(5);
const MAX_NAMES: usize = 10;

/// Until when they may run on.
pub(super) fn deadline(exit: Exit) -> Instant {
    Instant::now() + if exit.is_interrupted() { AFTER_INTERRUPT } else { AFTER_EXIT }
}

pub(super) fn names() -> Vec<String> {
    let others = processes::ids().filter(|id| *id > 1);
    let names = others.filter_map(|id| std::fs::read_to_string(format!("/proc/{id}/comm")).ok());
    let names: BTreeSet<_> = names.map(|name| name.trim_end().to_owned()).collect();
    names.into_iter().take(MAX_NAMES).collect()
}
