//! Finds the cgroup below which a sandbox's own can be made.
//!
//! It is always the one that this process is in, so a sandbox never escapes the caller's own caps.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::at;
use crate::stage::processes;

/// A sandbox starts processes all the time, and some are born in the old group.
const MAX_MOVES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Version {
    V1,
    V2,
}

/// A folder whose new children have this controller.
pub(super) fn parent_for(controller: &str) -> io::Result<(PathBuf, Version)> {
    let (own, version) = own_group(controller)
        .ok_or_else(|| io::Error::other("no cgroup file system is mounted"))?;
    if version == Version::V1 {
        return Ok((own, version));
    }
    let parent =
        own.parent().filter(|it| own_leaf(it).is_ok_and(|leaf| leaf == own)).unwrap_or(&own);
    delegate(parent, controller).map_err(|error| at(parent, &error))?;
    Ok((parent.into(), version))
}

/// Where Lazaret's own processes move, since version 2 lets no group have both processes and
/// children with controllers. No group of somebody else's has its parent's number in its name.
fn own_leaf(group: &Path) -> io::Result<PathBuf> {
    Ok(group.join(format!("lazaret-self-{}", group.metadata()?.ino())))
}

/// What the user can do where a controller is out of reach.
pub(super) fn fix(controller: &str) -> String {
    match own_group(controller) {
        Some((own, Version::V1)) => format!(
            "have root make a cgroup below {}, give it to you with `chown -R`, and move your shell into it",
            own.display()
        ),
        _ => "run under a systemd user session (`loginctl enable-linger`) in which user@.service has \
              `Delegate=cpu memory pids`, or start Lazaret alone in a cgroup that it may write"
            .into(),
    }
}

fn delegate(group: &Path, controller: &str) -> io::Result<()> {
    let lists = |file| {
        Ok::<_, io::Error>(
            fs::read_to_string(group.join(file))?.split_whitespace().any(|c| c == controller),
        )
    };
    if lists("cgroup.subtree_control")? {
        return Ok(());
    }
    if !lists("cgroup.controllers")? {
        return Err(io::Error::other(format!(
            "the {controller} controller is not delegated to it"
        )));
    }
    // Two first calls at once would each find the other's half-done move.
    let lock = fs::File::open(group)?;
    lock.lock()?;
    // Only the root group has no type, and only it may keep its processes.
    if group.join("cgroup.type").exists() {
        vacate(group)?;
    }
    fs::write(group.join("cgroup.subtree_control"), format!("+{controller}"))
}

/// Moves the caller and what it has started, such as this process, into a leaf. It moves nobody else's.
fn vacate(group: &Path) -> io::Result<()> {
    let leaf = own_leaf(group)?;
    for _ in 0..MAX_MOVES {
        let members = fs::read_to_string(group.join("cgroup.procs"))?;
        if members.is_empty() {
            break;
        }
        if members.lines().any(is_somebody_elses) {
            return Err(io::Error::other("other programs run in it"));
        }
        fs::create_dir_all(&leaf)?;
        for member in members.lines() {
            let moved = fs::write(leaf.join("cgroup.procs"), member);
            moved.or_else(|error| {
                if error.raw_os_error() == Some(libc::ESRCH) { Ok(()) } else { Err(error) }
            })?;
        }
    }
    Ok(())
}

/// Whether a process lives, and does not descend from the caller.
fn is_somebody_elses(member: &str) -> bool {
    let parent_of = |pid: &String| processes::fields(pid, "stat")?.into_iter().nth(1);
    let caller = std::os::unix::process::parent_id().to_string();
    let mut line =
        std::iter::successors(Some(member.to_owned()), parent_of).take_while(|pid| *pid != caller);
    line.any(|pid| pid == "0")
}

fn own_group(controller: &str) -> Option<(PathBuf, Version)> {
    let read = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).ok();
    find(controller, &read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?)
}

fn find(controller: &str, memberships: &str, mounts: &str) -> Option<(PathBuf, Version)> {
    let has = |list: &str| list.split(',').any(|name| name == controller);
    let groups = || memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (group, version) = match groups().find(|(controllers, _)| has(controllers)) {
        Some((_, group)) => (group, Version::V1),
        None => (groups().find(|(controllers, _)| controllers.is_empty())?.1, Version::V2),
    };
    let path = mounts.lines().find_map(|line| {
        let (mount, source) = line.split_once(" - ")?;
        let is_hierarchy = match version {
            Version::V1 => {
                source.starts_with("cgroup ") && source.rsplit(' ').next().is_some_and(has)
            }
            Version::V2 => source.starts_with("cgroup2 "),
        };
        // A container's mount may start below the hierarchy's root.
        let mut fields = mount.split(' ').skip(3);
        let (root, place) = fields.next().zip(fields.next()).filter(|_| is_hierarchy)?;
        Some(Path::new(place).join(Path::new(group).strip_prefix(root).ok()?))
    });
    Some((path?, version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_controller_is_found_in_its_own_hierarchy() {
        let memberships = "3:cpuset:/\n2:cpu,cpuacct:/docker/abc/job\n0::/user.slice/a:b.scope\n";
        let mounts = "\
            1 0 0:1 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n\
            2 0 0:2 /docker/abc /cg/cpu rw shared:4 - cgroup cgroup rw,cpu,cpuacct\n\
            3 0 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n";
        assert_eq!(find("cpu", memberships, mounts), Some(("/cg/cpu/job".into(), Version::V1)));
        let unified = ("/cg/unified/user.slice/a:b.scope".into(), Version::V2);
        assert_eq!(find("memory", memberships, mounts), Some(unified));
        assert_eq!(find("memory", memberships, ""), None);
    }
}
