//! What a task's sandbox may do on its host.

use super::{Findings, added};
use crate::{Action, Limits, MonitorSpec, Signal, Task, Threshold};

pub(super) fn compare(new: &Task, old: &Task, findings: &mut Findings) {
    compare_files(new, old, findings);
    compare_limits(new.limits(), old.limits(), findings);
    for service in added(new.services(), old.services()) {
        findings.add(format_args!("may now reach {} as {}", service.address, service.name));
    }
    for port in added(new.publish(), old.publish()) {
        findings.add(format_args!("now listens on the host's port {}", port.host_port));
    }
    if new.isolation() < old.isolation() {
        findings.add("no longer runs on gVisor");
    }
    if new.nested() && !old.nested() {
        findings.add("may now make user namespaces");
    }
    if old.tools_only() && !new.tools_only() {
        findings.add("may now run commands outside its tools");
    }
    // A variable such as `LD_PRELOAD` changes what a listed command does.
    for (name, _) in added(new.env(), old.env()).filter(|_| !new.tools().is_empty()) {
        findings.add(format_args!("now gives its tools another {name}"));
    }
    compare_monitor(new.monitor(), old.monitor(), findings);
}

/// A tool's files, variables and signals, which begin as its task's.
pub(super) fn compare_tools(new: &Task, old: &Task, findings: &mut Findings) {
    compare_files(new, old, findings);
    for (name, _) in added(new.env(), old.env()) {
        findings.add(format_args!("now has another {name}"));
    }
    compare_monitor(new.monitor(), old.monitor(), findings);
}

fn compare_monitor(new: &MonitorSpec, old: &MonitorSpec, findings: &mut Findings) {
    let was_counting = old.get(Signal::RepeatedFailures).action != Action::Ignore;
    if was_counting && old.counts_failed_commands() && !new.counts_failed_commands() {
        findings.add("no longer counts commands that fail");
    }
    for signal in Signal::ALL {
        let (after, before) = (new.get(*signal), old.get(*signal));
        if after.action < before.action {
            findings
                .add(format_args!("answers {signal} with {}, not {}", after.action, before.action));
        } else if before.action != Action::Ignore && fires_later(*signal, after, before) {
            findings.add(format_args!("has a laxer threshold for {signal}"));
        }
    }
}

pub(super) fn compare_limits(new: &Limits, old: &Limits, findings: &mut Findings) {
    for name in raised_limits(new, old) {
        findings.add(format_args!("has a higher `{name}` limit, or none"));
    }
}

pub(super) fn raised_limits(new: &Limits, old: &Limits) -> Vec<&'static str> {
    let is_faster = |old| new.rate.is_none_or(|rate| !rate.is_within(old));
    let limits = [
        ("rate", old.rate.is_some_and(is_faster)),
        ("upload", is_raised(new.upload, old.upload)),
        ("tokens", is_raised(new.tokens, old.tokens)),
        ("spend", is_raised(new.spend, old.spend)),
        ("memory", is_raised(new.memory, old.memory)),
        ("cpu", is_raised(new.cpu, old.cpu)),
        ("pids", is_raised(new.pids, old.pids)),
        ("disk", is_raised(new.disk, old.disk)),
        ("time", is_raised(new.time, old.time)),
        ("output", is_raised(new.output, old.output)),
    ];
    limits.into_iter().filter_map(|(name, is_raised)| is_raised.then_some(name)).collect()
}

/// Paths are compared whole: naming a file below a listed folder can unmask it.
fn compare_files(new: &Task, old: &Task, findings: &mut Findings) {
    if new.redacts_dotenv() && !old.redacts_dotenv() {
        findings.add("may now read the harmless values of dotenv files");
    }
    let (new, old) = (new.files(), old.files());
    for path in added(&new.write, &old.write) {
        findings.add(format_args!("may now write {}", path.display()));
    }
    for path in added(&new.read, &old.read).filter(|path| !old.write.contains(path)) {
        findings.add(format_args!("may now read {}", path.display()));
    }
    for path in added(&old.hide, &new.hide) {
        findings.add(format_args!("no longer hides {}", path.display()));
    }
    // Inside a writable folder, `read` is what takes writing away.
    for path in added(&old.read, &new.read).filter(|path| !new.hide.contains(path)) {
        let is_in_working_folder = path.is_relative() && !path.starts_with("..");
        if is_in_working_folder || new.write.iter().any(|folder| path.starts_with(folder)) {
            findings.add(format_args!("no longer keeps {} read-only", path.display()));
        }
    }
}

fn is_raised<T: PartialOrd>(new: Option<T>, old: Option<T>) -> bool {
    old.is_some_and(|old| new.is_none_or(|new| new > old))
}

fn fires_later(signal: Signal, new: Threshold, old: Threshold) -> bool {
    // The CPU must stay high for the whole window; all else adds up within it.
    let is_window_laxer =
        if signal == Signal::CpuHigh { new.within > old.within } else { new.within < old.within };
    new.amount > old.amount || is_window_laxer
}
