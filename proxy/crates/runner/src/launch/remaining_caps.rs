//! A command's caps, less what its sandbox's earlier commands have used.

use std::time::Duration;

use lazaret_rules::Limits;
use lazaret_sandbox::{Cap, Caps};

use super::Launch;

/// What a sandbox's commands have used of the task's budgets that add up.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub(crate) time: Duration,
    pub(crate) output: u64,
}

/// A budget of which nothing is left.
#[derive(Debug, thiserror::Error)]
#[error("the sandbox has used up its task's `{}` limit", .0.name())]
pub(super) struct Exhausted(pub(super) Cap);

pub(super) fn caps(launch: &Launch, timeout: Option<Duration>) -> Result<Caps, Exhausted> {
    let &Limits { memory, cpu, pids, disk, time, output, .. } = launch.grant().limits();
    let (whole, spent) = (launch.task.limits(), launch.spent);
    let time = time
        .into_iter()
        .chain(timeout)
        .chain(whole.time.map(|all| all.saturating_sub(spent.time)))
        .min();
    let output =
        output.into_iter().chain(whole.output.map(|all| all.saturating_sub(spent.output))).min();
    match (time, output) {
        (Some(Duration::ZERO), _) => Err(Exhausted(Cap::Time)),
        (_, Some(0)) if spent.output > 0 => Err(Exhausted(Cap::Output)),
        _ => Ok(Caps { memory, cpu, pids, disk, time, output }),
    }
}
