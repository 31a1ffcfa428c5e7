//! Measures the sandbox from inside, and notices when it has reached a cap.

use std::time::{Duration, Instant};

use super::cgroup::Cgroups;
use super::processes;
use super::tree::Place;
use crate::{Cap, Caps, Usage};

/// How often the caps are looked at. The kernel enforces all but the time in between.
const GLANCE: Duration = Duration::from_millis(100);
/// The unit of times in `/proc`, on every architecture that the sandbox supports.
const TICK: Duration = Duration::from_millis(10);

pub(super) struct Meter<'a> {
    caps: Caps,
    cgroups: &'a Cgroups,
    /// A folder on the file system that all scratch folders share.
    scratch: &'a Place,
    started: Instant,
    looked: Instant,
    /// Caps that are set and have not been reported.
    watched: Vec<Cap>,
}

impl<'a> Meter<'a> {
    pub(super) fn new(caps: Caps, cgroups: &'a Cgroups, scratch: &'a Place) -> Self {
        let others = [caps.disk.map(|_| Cap::Disk), caps.time.map(|_| Cap::Time)];
        let now = Instant::now();
        Self {
            caps,
            cgroups,
            scratch,
            started: now,
            looked: now,
            watched: caps.in_cgroups().chain(others.into_iter().flatten()).collect(),
        }
    }

    /// Starts the time cap's clock.
    pub(super) fn start(&mut self) {
        self.started = Instant::now();
    }

    /// How long it is until the next look, if there is anything to look for.
    pub(super) fn patience(&self) -> Option<Duration> {
        (!self.watched.is_empty()).then(|| GLANCE.saturating_sub(self.looked.elapsed()))
    }

    /// The caps that have been reached since the last look.
    pub(super) fn look(&mut self) -> Vec<Cap> {
        self.looked = Instant::now();
        let (reached, watched) = self.watched.iter().partition(|&&cap| match cap {
            Cap::Time => self.caps.time.is_some_and(|time| self.started.elapsed() >= time),
            Cap::Disk => rustix::fs::fstatvfs(self.scratch)
                .is_ok_and(|disk| disk.f_bavail == 0 || disk.f_ffree == 0),
            _ => self.cgroups.has_reached(cap),
        });
        self.watched = watched;
        reached
    }

    pub(super) fn usage(&self) -> Usage {
        let mut usage = Usage { caps: self.caps, ..of_processes() };
        let disk = rustix::fs::fstatvfs(self.scratch);
        usage.disk = disk.map_or(0, |disk| (disk.f_blocks - disk.f_bfree) * disk.f_frsize);
        usage.memory = self.cgroups.memory().unwrap_or(usage.memory);
        usage
    }
}

/// What `/proc` shows of the sandbox's processes.
pub(super) fn of_processes() -> Usage {
    let mut usage = Usage::default();
    processes::ids().for_each(|pid| _ = add_process(&mut usage, pid));
    usage
}

fn add_process(usage: &mut Usage, pid: u32) -> Option<()> {
    let numbers = |file: &str| -> Option<Vec<u64>> {
        Some(processes::fields(pid, file)?.iter().map(|field| field.parse().unwrap_or(0)).collect())
    };
    let &[user, system, children_user, children_system, _, _, threads] =
        numbers("stat")?.get(11..18)?
    else {
        return None;
    };
    let time = |ticks: u64| TICK.saturating_mul(ticks.try_into().unwrap_or(u32::MAX));
    usage.cpu_time += time(children_user + children_system);
    // Init is Lazaret's. Only the time of the children that it has reaped is the sandbox's.
    if pid != 1 {
        usage.cpu_time += time(user + system);
        usage.pids += threads;
        let &[_, resident, of_files] = numbers("statm")?.get(..3)? else { return None };
        usage.memory += resident.saturating_sub(of_files) * page_size();
    }
    Some(())
}

fn page_size() -> u64 {
    // SAFETY: `sysconf` takes only a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}
