//! The cgroups that cap memory, CPU and processes, in either version of the interface.
//!
//! The keeper makes and removes them, so they also go when the caller is killed. Only the program
//! joins them: init stays outside, where no cap can starve it.

mod holder;
mod locate;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};
use serde::{Deserialize, Serialize};

pub(crate) use self::holder::{MARKER as HOLDER_MARKER, hold};
use self::locate::Version;
use crate::error::Result;
use crate::{Cap, Caps, Error};

const PREFIX: &str = "lazaret-sandbox-";
const CPU_PERIOD_MICROS: f64 = 100_000.0;
/// The kernel takes no smaller quota.
const MIN_CPU_QUOTA_MICROS: u64 = 1000;
/// A group that is this old, and that no keeper has locked, was left by a keeper that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// One group for each hierarchy in use. Dropping it removes them.
#[derive(Default)]
pub(super) struct Cgroups {
    groups: Vec<Group>,
    /// For each cap, the group that holds it.
    capped: Vec<(Cap, usize)>,
    /// How often each shared cap had been reached at the start.
    shared_counts: Vec<(Cap, u64)>,
}

/// A group that bounds the sum of several sandboxes, for one cap.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parent {
    cap: Cap,
    path: PathBuf,
    version: Version,
}

/// Held by descriptors, which outlast the change of root.
struct Group {
    path: PathBuf,
    version: Version,
    parent: File,
    folder: File,
    members: File,
}

impl Cgroups {
    pub(super) fn create(caps: &Caps, shared: &[Parent]) -> Result<Self> {
        let mut random = [0; 8];
        let _ = rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty());
        let name = format!("{PREFIX}{:016x}", u64::from_ne_bytes(random));
        let mut cgroups = Self::default();
        for cap in caps.in_cgroups() {
            let unenforceable = |cause: io::Error| Error::NoCgroup {
                cap: cap.name().into(),
                cause: cause.to_string(),
                fix: locate::fix(cap.name()),
            };
            cgroups.add(cap, caps, &name, shared).map_err(unenforceable)?;
        }
        Ok(cgroups)
    }

    /// Moves this process into every group.
    pub(super) fn join(&self) -> io::Result<()> {
        self.groups.iter().try_for_each(|group| (&group.members).write_all(b"0"))
    }

    /// Whether the kernel has had to hold the sandbox to this cap.
    pub(super) fn has_reached(&self, cap: Cap) -> bool {
        let Some(group) = self.group_of(cap) else { return false };
        // A shared group counts what its own cap held back, but a kill is counted where it falls.
        let before =
            self.shared_counts.iter().find(|(shared, _)| *shared == cap && cap != Cap::Memory);
        times_held(&group.folder, cap, group.version) > 0
            || before
                .is_some_and(|(_, count)| times_held(&group.parent, cap, group.version) > *count)
    }

    /// Memory in use, where it is capped.
    pub(super) fn memory(&self) -> Option<u64> {
        // The first is version 1's name for the second.
        sum(&self.group_of(Cap::Memory)?.folder, "memory.stat", &["rss", "anon", "shmem"])
    }

    fn add(&mut self, cap: Cap, caps: &Caps, name: &str, shared: &[Parent]) -> io::Result<()> {
        let (parent, version) = match shared.iter().find(|it| it.cap == cap) {
            Some(parent) => (parent.path.clone(), parent.version),
            None => locate::parent_for(cap.name())?,
        };
        let path = parent.join(name);
        let index = self.groups.iter().position(|group| group.path == path);
        if index.is_none() {
            remove_abandoned(&parent);
            let made = Group::create(&parent, path, version);
            self.groups.push(made.map_err(|error| at(&parent, &error))?);
        }
        let index = index.unwrap_or(self.groups.len() - 1);
        self.capped.push((cap, index));
        if shared.iter().any(|it| it.cap == cap) {
            self.shared_counts.push((cap, times_held(&self.groups[index].parent, cap, version)));
        }
        self.groups[index].set(cap, caps)
    }

    fn group_of(&self, cap: Cap) -> Option<&Group> {
        self.capped.iter().find(|(capped, _)| *capped == cap).map(|&(_, index)| &self.groups[index])
    }
}

impl Group {
    fn create(parent: &Path, path: PathBuf, version: Version) -> io::Result<Self> {
        let parent = File::open(parent)?;
        fs::create_dir(&path)?;
        let open = || {
            let folder = File::open(&path)?;
            folder.lock()?;
            io::Result::Ok((folder, File::options().write(true).open(path.join("cgroup.procs"))?))
        };
        let (folder, members) = open().inspect_err(|_| drop(fs::remove_dir(&path)))?;
        Ok(Self { path, version, parent, folder, members })
    }

    fn set(&self, cap: Cap, caps: &Caps) -> io::Result<()> {
        let memory = caps.memory.unwrap_or_default();
        let quota =
            ((caps.cpu.unwrap_or_default() * CPU_PERIOD_MICROS) as u64).max(MIN_CPU_QUOTA_MICROS);
        // The files for swap exist only where the kernel accounts for it.
        let if_present = |name, value| match self.path.join(name).exists() {
            true => self.write(name, value),
            false => Ok(()),
        };
        match (cap, self.version) {
            (Cap::Memory, Version::V1) => {
                self.write("memory.limit_in_bytes", memory)?;
                self.write("memory.swappiness", 0)?;
                if_present("memory.memsw.limit_in_bytes", memory)
            }
            (Cap::Memory, Version::V2) => {
                self.write("memory.max", memory)?;
                if_present("memory.swap.max", 0)
            }
            (Cap::Cpu, Version::V1) => self.write("cpu.cfs_quota_us", quota),
            (Cap::Cpu, Version::V2) => self.write("cpu.max", quota),
            _ => self.write("pids.max", caps.pids.unwrap_or_default().into()),
        }
    }

    fn write(&self, name: &str, value: u64) -> io::Result<()> {
        let path = self.path.join(name);
        fs::write(&path, value.to_string()).map_err(|error| at(&path, &error))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ =
            unlinkat(&self.parent, self.path.file_name().unwrap_or_default(), AtFlags::REMOVEDIR);
    }
}

fn times_held(group: &File, cap: Cap, version: Version) -> u64 {
    let count = match (cap, version) {
        (Cap::Memory, Version::V1) => sum(group, "memory.oom_control", &["oom_kill"]),
        (Cap::Memory, Version::V2) => sum(group, "memory.events", &["oom_kill"]),
        (Cap::Cpu, _) => sum(group, "cpu.stat", &["nr_throttled"]),
        _ => sum(group, "pids.events", &["max"]),
    };
    count.unwrap_or(0)
}

/// Adds up some of a file's `key number` lines.
fn sum(group: &File, name: &str, keys: &[&str]) -> Option<u64> {
    let file = File::from(openat(group, name, OFlags::CLOEXEC, Mode::empty()).ok()?);
    let mut bytes = [0; 4096];
    let length = file.read_at(&mut bytes, 0).ok()?;
    let pairs =
        str::from_utf8(&bytes[..length]).ok()?.lines().filter_map(|line| line.split_once(' '));
    Some(pairs.filter(|(key, _)| keys.contains(key)).flat_map(|(_, n)| n.parse::<u64>()).sum())
}

fn remove_abandoned(parent: &Path) {
    let entries = parent.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let made = entry.metadata().and_then(|folder| folder.modified());
        let is_old = made.is_ok_and(|made| made + ABANDONED_AFTER < SystemTime::now());
        if is_old && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            remove_abandoned(&entry.path());
            let _ = fs::remove_dir(entry.path());
        }
    }
}

fn at(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
