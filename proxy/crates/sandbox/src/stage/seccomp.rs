//! The system call filter. It takes away what breaks out of sandboxes, and leaves the rest.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::c_long;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::syscalls::{FORBIDDEN, MODE_SETTERS, NESTING, OPENERS, PROBED, SYS_SETXATTRAT};
use crate::Error;
use crate::error::{Step, checked};
use crate::message::Setup;

const STEP: &str = "install the system call filter";
const REFUSE: SeccompAction = SeccompAction::Errno(libc::EPERM as u32);

/// A call is refused if any of its rules matches, or if it has none.
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// Filters this process and all its descendants. A call from a foreign ABI kills the process.
///
/// Returns a listener on which init must answer the reported calls, if one could be had.
pub(super) fn install(setup: &Setup) -> Result<Option<OwnedFd>, Error> {
    refuse_unreported(setup, setup.nested)?;
    if setup.gvisor {
        return install_in_guest(setup).map(|()| None);
    }
    let is_gated = setup.executables.is_some();
    let mut rules = reported(setup, setup.nested).step(STEP)?;
    if is_gated {
        rules.extend(always([libc::SYS_execve, libc::SYS_execveat, libc::SYS_memfd_create]));
    }
    match listen(compile(rules, SeccompAction::Trace(0)).step(STEP)?, is_gated) {
        Ok(listener) => Ok(Some(listener)),
        Err(error) if is_gated => Err(Error::NoGate(format!("seccomp: {error}"))),
        // A process has one listener at most, and a container may have taken it.
        Err(_) => apply(reported(setup, setup.nested), REFUSE).map(|()| None),
    }
}

/// Filters runsc, which makes namespaces and mounts, and all that runs on it.
pub(super) fn install_around_gvisor(setup: &Setup) -> Result<(), Error> {
    refuse_unreported(setup, true)?;
    apply(reported(setup, true), REFUSE)
}

/// gVisor has no listeners. A tool's `execve` goes to its tracer, which no other may replace.
fn install_in_guest(setup: &Setup) -> Result<(), Error> {
    apply(reported(setup, false), REFUSE)?;
    if setup.is_traced() {
        apply(Ok(always([libc::SYS_ptrace]).collect()), REFUSE)?;
        apply(
            Ok(always([libc::SYS_execve, libc::SYS_execveat]).collect()),
            SeccompAction::Trace(0),
        )?;
    }
    Ok(())
}

fn refuse_unreported(setup: &Setup, nested: bool) -> Result<(), Error> {
    let absent =
        compile(absent(setup, nested), SeccompAction::Errno(libc::ENOSYS as u32)).step(STEP)?;
    seccompiler::apply_filter(&[x32_guard(), absent].concat()).step(STEP)?;
    apply(unreported(setup, nested), REFUSE)
}

fn apply(rules: Result<Rules, BackendError>, action: SeccompAction) -> Result<(), Error> {
    seccompiler::apply_filter(&compile(rules.step(STEP)?, action).step(STEP)?).step(STEP)
}

/// Installs a filter whose `Trace` stands for a notification, which seccompiler has no name for.
fn listen(mut filter: BpfProgram, is_gated: bool) -> io::Result<OwnedFd> {
    let traces = (libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_TRACE);
    for step in filter.iter_mut().filter(|step| (step.code.into(), step.k) == traces) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    // No program expects a signal to interrupt `execve`.
    let uninterrupted = if is_gated { libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV } else { 0 };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | uninterrupted;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr().cast() };
    // SAFETY: seccompiler's steps have the kernel's layout and outlive the call. The new descriptor
    // has no other owner.
    unsafe {
        let listener = libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        );
        checked(listener).map(|fd| OwnedFd::from_raw_fd(fd as i32))
    }
}

fn reported(setup: &Setup, nested: bool) -> Result<Rules, BackendError> {
    let mut rules: Rules = always(FORBIDDEN.iter().map(|&(call, _)| call)).collect();
    // These type into a terminal.
    let requests = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| rule(&[(1, Eq, request as u32)]));
    rules.insert(libc::SYS_ioctl, requests.into_iter().collect::<Result<_, _>>()?);
    // Other families, such as vsock, reach past the network namespace.
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    rules.insert(libc::SYS_socket, vec![rule(&families.map(|family| (0, Ne, family as u32)))?]);
    if !nested {
        rules.extend(always(NESTING.iter().map(|&(call, _)| call)));
    }
    if let Some(namespace) = refused_namespace(setup, nested) {
        for call in [libc::SYS_clone, libc::SYS_unshare] {
            rules.insert(call, vec![rule(&[has(0, namespace as u32)])?]);
        }
    }
    Ok(rules)
}

/// In a cgroup namespace of its own, an inner sandbox could mount its cgroup. Where the caller owns
/// that cgroup's files, it could then lift the caps.
fn refused_namespace(setup: &Setup, nested: bool) -> Option<i32> {
    let owns_cgroup = setup.owns_system || setup.caps.in_cgroups().next().is_some();
    if nested { owns_cgroup.then_some(libc::CLONE_NEWCGROUP) } else { Some(libc::CLONE_NEWUSER) }
}

fn unreported(setup: &Setup, nested: bool) -> Result<Rules, BackendError> {
    let mut rules: Rules = always(PROBED.iter().copied()).collect();
    if setup.owns_system {
        // In the working folder, a set-user-id file would make root of whoever runs it outside.
        for &(call, mode) in MODE_SETTERS {
            rules.insert(call, vec![rule(&[has(mode, libc::S_ISUID)])?]);
        }
        for &(call, flags) in OPENERS {
            let creates = |flag| rule(&[has(flags, flag as u32), has(flags + 1, libc::S_ISUID)]);
            rules.insert(call, vec![creates(libc::O_CREAT)?, creates(libc::O_TMPFILE)?]);
        }
    }
    if setup.owns_system && nested {
        // So would file capabilities, which the root of an inner namespace may set.
        let setters =
            [libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SYS_SETXATTRAT];
        rules.extend(always(setters));
    }
    Ok(rules)
}

/// Calls whose arguments a filter cannot read. Told that they are absent, programs use older ones.
fn absent(setup: &Setup, nested: bool) -> Rules {
    let calls = [
        (libc::SYS_clone3, refused_namespace(setup, nested).is_some()),
        (libc::SYS_openat2, setup.owns_system),
    ];
    calls.into_iter().filter(|&(_, applies)| applies).map(|(call, _)| (call, Vec::new())).collect()
}

fn always(
    calls: impl IntoIterator<Item = c_long>,
) -> impl Iterator<Item = (c_long, Vec<SeccompRule>)> {
    calls.into_iter().map(|call| (call, Vec::new()))
}

fn has(argument: u8, bits: u32) -> (u8, SeccompCmpOp, u32) {
    (argument, MaskedEq(bits.into()), bits)
}

/// Compares 32 bits, as the kernel does: set upper bits must not hide a value.
fn rule(conditions: &[(u8, SeccompCmpOp, u32)]) -> Result<SeccompRule, BackendError> {
    let conditions = conditions.iter().cloned().map(|(argument, comparison, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value.into())
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

fn compile(rules: Rules, refusal: SeccompAction) -> Result<BpfProgram, BackendError> {
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, architecture)?.try_into()
}

/// x32 calls pass for x86-64 under other numbers, which seccompiler does not check.
fn x32_guard() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_BIT),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
