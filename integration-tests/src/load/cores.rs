//! Which cores the proxies get, and which the load.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Those that this process may use.
pub struct Cores(Vec<usize>);

impl Cores {
    /// Moves this thread, and those that it starts, to the last core.
    pub fn share_out() -> Self {
        let allowed = sched_getaffinity(None).expect("this process's cores");
        let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
        let [_, .., last] = cores[..] else { panic!("the benchmark needs two cores") };
        let mut load = CpuSet::new();
        load.set(last);
        sched_setaffinity(None, &load).expect("to move to one core");
        Self(cores)
    }

    /// Moves all threads of a running process to one core.
    pub fn pin(process: u32, core: usize) {
        let mut one = CpuSet::new();
        one.set(core);
        for thread in
            std::fs::read_dir(format!("/proc/{process}/task")).expect("its threads").flatten()
        {
            let id = thread.file_name().to_string_lossy().parse().expect("a thread's id");
            // It may have ended since.
            let _ = sched_setaffinity(rustix::process::Pid::from_raw(id), &one);
        }
    }

    /// The first, for a proxy.
    pub fn one(&self) -> &[usize] {
        &self.0[..1]
    }

    /// The load's.
    pub fn last(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    /// On a machine with only two, the load shares the second.
    pub fn two(&self) -> &[usize] {
        &self.0[..2]
    }
}
