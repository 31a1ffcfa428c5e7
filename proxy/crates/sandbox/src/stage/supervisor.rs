//! Answers the system calls that the filter passes to init, so that refusals can be reported.
//!
//! Nothing rests on what is read from the caller's memory, which may change before the call goes
//! on: for an `execve` that is let through, Landlock still decides.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};

use super::exec_allowlist::ExecAllowlist;
use super::syscalls;
use crate::error::checked;
use crate::message::Report;
use crate::{Incident, UnlistedProgram};

const MAX_PATH: usize = libc::PATH_MAX as usize;
const MAX_OBSERVED: usize = 10_000;
const OWN_PROCESS: [(&str, &str); 3] =
    [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];

/// The receiving end of the program's filter.
pub(super) struct Supervisor {
    listener: OwnedFd,
    /// A search of `PATH` meets one program in several folders, and is one attempt.
    last_refused: Option<(u32, PathBuf)>,
    /// Each is reported once, since a build starts its compiler thousands of times.
    observed: HashSet<PathBuf>,
}

impl Supervisor {
    pub(super) fn new(listener: OwnedFd) -> Self {
        Self { listener, last_refused: None, observed: HashSet::new() }
    }

    /// Answers one waiting call. It fails if the caller has died in the meantime.
    pub(super) fn answer(&mut self, allowlist: Option<&ExecAllowlist>) -> io::Result<Vec<Report>> {
        // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)?;
        let [first, second, ..] = call.data.args;
        let (errno, reports) = match (libc::c_long::from(call.data.nr), allowlist) {
            (libc::SYS_execve, Some(allowlist)) => {
                self.judge(allowlist, call.pid, libc::AT_FDCWD, first)
            }
            (libc::SYS_execveat, Some(allowlist)) => {
                self.judge(allowlist, call.pid, first as i32, second)
            }
            (libc::SYS_memfd_create, _) => match self.give_memory_file(call.id, second as u32) {
                Ok(()) => return Ok(Vec::new()),
                Err(error) => (error.raw_os_error(), Vec::new()),
            },
            (number, _) => {
                let blocked = Incident::BlockedCall(syscalls::name(number).into());
                (Some(libc::EPERM), vec![Report::Incident(blocked)])
            }
        };
        let flags = if errno.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
        let mut answer =
            seccomp_notif_resp { id: call.id, val: 0, error: -errno.unwrap_or(0), flags };
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
        Ok(reports)
    }

    fn judge(
        &mut self,
        allowlist: &ExecAllowlist,
        pid: u32,
        folder: i32,
        address: u64,
    ) -> (Option<i32>, Vec<Report>) {
        let Some(called) = read_path(pid, address) else { return (None, Vec::new()) };
        let seen = as_seen_by(pid, folder, &called);
        let own = allowlist.refuses(&seen).map(|real| (real, called.clone()));
        // The kernel starts a script's interpreter by itself, with no call to look at.
        let interpreter = interpreter_of(&seen).and_then(|called| {
            Some((allowlist.refuses(&as_seen_by(pid, libc::AT_FDCWD, &called))?, called))
        });
        if allowlist.only_observes {
            let is_new = |(real, _): &(PathBuf, PathBuf)| {
                self.observed.len() < MAX_OBSERVED && self.observed.insert(real.clone())
            };
            return (None, own.into_iter().chain(interpreter).filter(is_new).map(report).collect());
        }

        let Some(refused) = own.or(interpreter) else { return (None, Vec::new()) };
        let earlier = self.last_refused.replace((pid, called.clone()));
        let is_same_search = earlier.is_some_and(|(by, path)| {
            by == pid && path != called && path.file_name() == called.file_name()
        });
        (Some(libc::EACCES), Vec::from_iter((!is_same_search).then(|| report(refused))))
    }

    /// Landlock does not govern memory files, so the program gets only ones that cannot be executed.
    fn give_memory_file(&self, id: u64, flags: u32) -> io::Result<()> {
        let flags = MemfdFlags::from_bits_retain(flags);
        let sealed = (flags - MemfdFlags::EXEC) | MemfdFlags::NOEXEC_SEAL;
        // Before Linux 6.3 there is no such seal. A file with no name does the same work.
        let nameless =
            |_| rustix::fs::open("/dev/shm", OFlags::TMPFILE | OFlags::RDWR, Mode::from(0o600));
        let file = memfd_create("memory", sealed).or_else(nameless)?;
        let mut gift = seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if flags.contains(MemfdFlags::CLOEXEC) {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift)
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: each caller in this file passes the structure that its request is defined with.
        checked(unsafe {
            libc::ioctl(self.listener.as_raw_fd(), request, std::ptr::from_mut(argument))
        })
        .map(drop)
    }
}

impl AsFd for Supervisor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

fn report((real, called): (PathBuf, PathBuf)) -> Report {
    let [path, called] = [real, called].map(|path| path.to_string_lossy().into_owned());
    Report::Unlisted(UnlistedProgram { path, called })
}

/// What a script's first line names.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    /// The kernel reads no more of that line.
    const MAX_LINE: u64 = 256;
    let start = crate::view::read_start(script, MAX_LINE)?;
    let line = start.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let word = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())?;
    Some(OsString::from_vec(word.into()).into())
}

fn read_path(pid: u32, address: u64) -> Option<PathBuf> {
    let mut bytes = vec![0_u8; MAX_PATH];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: MAX_PATH };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: MAX_PATH };
    // SAFETY: the local buffer is as long as stated. The remote address is only the kernel's to use.
    checked(unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) }).ok()?;
    bytes.truncate(bytes.iter().position(|&byte| byte == 0)?);
    Some(OsString::from_vec(bytes).into())
}

/// A path that leads, for init, where `path` leads for that process.
fn as_seen_by(pid: u32, folder: i32, path: &Path) -> PathBuf {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let own = OWN_PROCESS
        .iter()
        .find_map(|(alias, real)| Some(Path::new(real).join(path.strip_prefix(alias).ok()?)));
    let start = if folder == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{folder}") };
    match own {
        Some(own) => process.join(own),
        None if path.as_os_str().is_empty() => process.join(start),
        None => process.join(start).join(path),
    }
}
