//! User namespaces, capabilities and Landlock.

use std::fs::File;
use std::io;

use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError,
};
use rustix::process::{getegid, geteuid};
use rustix::thread::{
    CapabilitySet, CapabilitySets, UnshareFlags, set_capabilities, set_no_new_privs, unshare_unsafe,
};

use super::exec_allowlist::ExecAllowlist;
use crate::Error;
use crate::error::{Result, Step};
use crate::message::{SOCKETS, Setup};

/// Enters a new user namespace, which owns `others`, with these user and group ids.
pub(crate) fn enter_user_namespace(inside: (u32, u32), others: UnshareFlags) -> io::Result<()> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: the table of descriptors is not among what is unshared.
    unsafe { unshare_unsafe(UnshareFlags::NEWUSER | others) }?;
    // gVisor has no such file.
    if std::fs::exists("/proc/self/setgroups")? {
        std::fs::write("/proc/self/setgroups", "deny")?;
    }
    std::fs::write("/proc/self/uid_map", format!("{} {uid} 1", inside.0))?;
    std::fs::write("/proc/self/gid_map", format!("{} {gid} 1", inside.1))
}

/// Leaves the user namespace that owns the mounts and the network, and keeps no capability.
pub(super) fn give_up(setup: &Setup) -> io::Result<()> {
    let others = if setup.gvisor { UnshareFlags::empty() } else { UnshareFlags::NEWCGROUP };
    enter_user_namespace((setup.uid, setup.gid), others)?;
    // By number, to cover capabilities that are newer than this code. The first unknown one fails.
    for capability in 0..libc::c_ulong::from(u64::BITS) {
        // SAFETY: this `prctl` takes only a number.
        if unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) } != 0 {
            break;
        }
    }
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    Ok(set_no_new_privs(true)?)
}

/// Whether this kernel's Landlock governs Unix sockets that have a path.
pub(super) fn can_block_host_sockets() -> bool {
    ruleset(AccessFs::ResolveUnix).is_ok()
}

/// Refuses connections to any Unix socket that was bound outside this program and its children,
/// but for those that the caller serves.
pub(super) fn block_host_sockets() -> Result<()> {
    restrict(AccessFs::ResolveUnix, &File::open(SOCKETS).ok())
        .step("restrict Unix sockets with Landlock")
}

/// Lets this program and its children execute only what the allowlist has.
pub(super) fn restrict_execution(allowlist: &ExecAllowlist) -> Result<()> {
    restrict(AccessFs::Execute, allowlist.files())
        .map_err(|error| Error::NoGate(format!("Landlock: {error}")))
}

/// Takes a right away, but for these files and folders.
fn restrict<'a>(right: AccessFs, exceptions: impl IntoIterator<Item = &'a File>) -> io::Result<()> {
    // Any Landlock rule on files forbids moving them between folders, unless that is granted.
    let moves = PathBeneath::new(File::open("/")?, AccessFs::Refer);
    let exceptions = exceptions.into_iter().map(|file| Ok(PathBeneath::new(file, right)));
    let rules =
        ruleset(right).and_then(|rules| rules.create()?.add_rule(moves)?.add_rules(exceptions));
    rules.and_then(|rules| rules.restrict_self()).map(drop).map_err(io::Error::other)
}

fn ruleset(right: AccessFs) -> std::result::Result<Ruleset, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(right | AccessFs::Refer)
}
