//! Which kernel a command runs on.

use std::path::PathBuf;

use anyhow::ensure;
use lazaret_rules::{Action, Isolation, Signal, Task};
use lazaret_sandbox::View;

pub(super) fn apply(view: &mut View, task: &Task, search_path: &[PathBuf]) -> anyhow::Result<()> {
    if task.isolation() == Isolation::Namespaces {
        return Ok(());
    }
    ensure!(
        !matches!(task.monitor().get(Signal::BlockedSyscall).action, Action::Revoke | Action::Kill),
        "the monitor cannot act on `blocked_syscall` under gVisor, which \
            refuses such calls and does not report them\n\
         help: remove that signal from the task's `monitor`"
    );
    Ok(view.use_gvisor(search_path)?)
}
