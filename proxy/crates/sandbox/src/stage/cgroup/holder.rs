//! The process that holds the cgroups of a [`SharedCaps`](crate::SharedCaps).

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use super::locate::{self, Version};
use super::{Cgroups, Parent};
use crate::channel::Channel;
use crate::stage::leave_caller;
use crate::{Cap, Caps};

/// The only argument of a process that is to become a holder.
pub(crate) const MARKER: &str = "--hold-cgroups";
/// If the caller is killed, the sandboxes' keepers remove their groups at about the same time.
const EMPTIES_WITHIN: Duration = Duration::from_secs(10);

/// Makes the groups that the socket on standard input asks for, and removes them when it closes.
pub(crate) fn hold() -> ! {
    let _ = leave_caller();
    let _ = io::stdin().as_fd().try_clone_to_owned().and_then(|socket| serve(&socket.into()));
    std::process::exit(0)
}

fn serve(channel: &Channel) -> io::Result<()> {
    let (caps, _) = channel.receive::<Caps>()?;
    let cgroups = Cgroups::create(&caps, &[]);
    channel.send(&cgroups.as_ref().map(parents), &[])?;
    let _ = channel.receive_frame();
    let has_child = |group: &super::Group| {
        group.path.read_dir().into_iter().flatten().flatten().any(|it| it.path().is_dir())
    };
    let deadline = Instant::now() + EMPTIES_WITHIN;
    while cgroups.iter().flat_map(|it| &it.groups).any(has_child) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn parents(cgroups: &Cgroups) -> Vec<Parent> {
    // In version 2 a process has one group, so a cap that only a tool has must go below this one too.
    let unified = cgroups.groups.iter().find(|group| group.version == Version::V2);
    let parent = |cap: Cap| {
        let is_unified =
            || locate::parent_for(cap.name()).is_ok_and(|(_, version)| version == Version::V2);
        let group = cgroups.group_of(cap).or(unified.filter(|_| is_unified()))?;
        if group.version == Version::V2 {
            // Without it, the sandbox fails to set that cap, and says so.
            let _ = std::fs::write(
                group.path.join("cgroup.subtree_control"),
                format!("+{}", cap.name()),
            );
        }
        Some(Parent { cap, path: group.path.clone(), version: group.version })
    };
    [Cap::Memory, Cap::Cpu, Cap::Pids].into_iter().filter_map(parent).collect()
}
