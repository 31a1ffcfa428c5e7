//! Keeps the whole sandbox stopped while its caller, and so the monitor, is.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::processes;

/// A timer's signal can continue a process, so they are stopped again this often.
pub(super) const GLANCE: Duration = Duration::from_millis(100);

/// Dropping it continues the processes, but for those that had been stopped before.
pub(super) struct Pause {
    stopped_before: Vec<u32>,
}

impl Pause {
    pub(super) fn begin() -> Self {
        let is_stopped = |id: &u32| {
            processes::fields(id, "stat")
                .is_some_and(|it| it.first().is_some_and(|state| state == "T"))
        };
        let pause = Self { stopped_before: processes::ids().filter(is_stopped).collect() };
        pause.renew();
        pause
    }

    pub(super) fn renew(&self) {
        processes::signal_all(libc::SIGSTOP);
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let mut paused: Vec<_> =
            processes::ids().filter(|id| !self.stopped_before.contains(id)).collect();
        // Children first, so that a shell does not see its jobs stopped.
        paused.sort_unstable_by(|one, other| other.cmp(one));
        for pid in paused.into_iter().filter_map(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(pid, Signal::CONT);
        }
    }
}
