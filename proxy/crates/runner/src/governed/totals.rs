//! Holds the sum of a sandbox's commands to those of its task's caps that no cgroup keeps.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use lazaret_rules::{Isolation, Limits, Task};
use lazaret_sandbox::{Cap, Handle};
use parking_lot::Mutex;

use crate::launch::Spent;

const GLANCE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Totals {
    spent: Mutex<Spent>,
    /// The scratch space and the threads of each running command.
    in_use: Mutex<HashMap<u64, (u64, u64)>>,
    commands: AtomicU64,
}

/// One running command's part.
pub(super) struct Share<'a> {
    totals: &'a Totals,
    task: &'a Task,
    handle: Handle,
    id: u64,
    counted: Mutex<Instant>,
}

impl Totals {
    pub(super) fn spent(&self) -> Spent {
        *self.spent.lock()
    }

    pub(super) fn join<'a>(&'a self, task: &'a Task, handle: Handle) -> Share<'a> {
        let id = self.commands.fetch_add(1, Ordering::Relaxed);
        self.in_use.lock().insert(id, (0, 0));
        Share { totals: self, task, handle, id, counted: Mutex::new(Instant::now()) }
    }
}

impl Share<'_> {
    /// How many of these bytes of output may be passed on.
    pub(super) fn admit(&self, bytes: usize) -> usize {
        let mut spent = self.totals.spent.lock();
        let room =
            self.task.limits().output.map_or(u64::MAX, |cap| cap.saturating_sub(spent.output));
        spent.output += bytes as u64;
        if room < bytes as u64 {
            self.handle.kill_for(Cap::Output);
        }
        room.min(bytes as u64) as usize
    }

    /// Kills the command once a sum has passed its cap.
    pub(super) async fn watch(&self) -> Infallible {
        loop {
            tokio::time::sleep(GLANCE).await;
            let time = self.count_time();
            let is_late = self.task.limits().time.is_some_and(|cap| time > cap);
            if let Some(cap) = is_late.then_some(Cap::Time).or(self.passed_by_growing().await) {
                self.handle.kill_for(cap);
            }
        }
    }

    /// Alone, a command is held by the kernel. Of several, the one that has just grown is at fault.
    async fn passed_by_growing(&self) -> Option<Cap> {
        let Limits { disk, pids, .. } = *self.task.limits();
        // Elsewhere a cgroup keeps that sum.
        let pids = pids.filter(|_| self.task.isolation() == Isolation::Gvisor);
        ((disk.is_some() || pids.is_some()) && self.totals.in_use.lock().len() > 1).then_some(())?;
        let handle = self.handle.clone();
        let usage = tokio::task::spawn_blocking(move || handle.usage()).await.ok()?.ok()?;
        let mut in_use = self.totals.in_use.lock();
        let before = in_use.insert(self.id, (usage.disk, usage.pids)).unwrap_or_default();
        let sum = in_use.values().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let is_full = usage.disk > before.0 && disk.is_some_and(|cap| sum.0 > cap);
        let is_crowded = usage.pids > before.1 && pids.is_some_and(|cap| sum.1 > cap.into());
        is_full.then_some(Cap::Disk).or(is_crowded.then_some(Cap::Pids))
    }

    /// Returns the sandbox's total.
    pub(super) fn count_time(&self) -> Duration {
        let since = std::mem::replace(&mut *self.counted.lock(), Instant::now());
        let mut spent = self.totals.spent.lock();
        spent.time += since.elapsed();
        spent.time
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.totals.in_use.lock().remove(&self.id);
    }
}
