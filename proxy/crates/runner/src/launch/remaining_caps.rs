//! A command's caps, less what its sandbox's earlier commands have used.

use std::sync::{Arc, Weak};
use std::time::Duration;

use lazaret_rules::Limits;
use lazaret_sandbox::{Cap, Caps, Error, SharedCaps, View};
use parking_lot::Mutex;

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

/// Where a command's caps on time and output come from.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// The time is the call's own, and the policy would allow more.
    pub(super) is_calls_timeout: bool,
    /// The time, and the output, is all that the sandbox has left.
    pub(super) is_last_time: bool,
    pub(super) is_last_output: bool,
}

pub(super) fn bounds(launch: &Launch, timeout: Option<Duration>) -> Bounds {
    let (policy, whole) = (caps(launch, None).unwrap_or_default(), launch.task.limits());
    let is_calls_timeout = timeout.is_some_and(|own| policy.time.is_none_or(|time| own < time));
    let time = policy.time.map(|time| time + launch.spent.time);
    let output = policy.output.map(|output| output + launch.spent.output);
    Bounds {
        is_calls_timeout,
        is_last_time: time == whole.time,
        is_last_output: output == whole.output,
    }
}

/// The cgroups that hold the task's caps for all running commands together. They go with the last.
pub(super) fn shared(
    held: &Mutex<Weak<SharedCaps>>,
    launch: &Launch,
    view: &View,
) -> Result<Option<Arc<SharedCaps>>, Error> {
    let (&Limits { memory, cpu, pids, .. }, mut held) = (launch.task.limits(), held.lock());
    let shared =
        SharedCaps::get(held.upgrade(), Caps { memory, cpu, pids, ..Caps::default() }, view)?;
    *held = shared.as_ref().map(Arc::downgrade).unwrap_or_default();
    Ok(shared)
}
