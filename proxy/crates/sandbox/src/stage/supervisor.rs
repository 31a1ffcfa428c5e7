//! Answers the system calls that the filter passes to init, so that refusals can be reported.
//!
//! Nothing rests on what is read from the caller's memory, which may change before the call goes
//! on: for an `execve` that is let through, Landlock still decides.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};

use super::exec_allowlist::ExecAllowlist;
use super::exec_check::ExecCheck;
use super::syscalls;
use crate::Incident;
use crate::error::checked;
use crate::message::Report;

/// The receiving end of the program's filter.
pub(super) struct Supervisor {
    listener: OwnedFd,
    check: ExecCheck,
}

impl Supervisor {
    pub(super) fn new(listener: OwnedFd) -> Self {
        Self { listener, check: ExecCheck::default() }
    }

    /// Answers one waiting call. It fails if the caller has died in the meantime.
    pub(super) fn answer(&mut self, allowlist: Option<&ExecAllowlist>) -> io::Result<Vec<Report>> {
        // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)?;
        let [first, second, ..] = call.data.args;
        let (errno, reports) = match (libc::c_long::from(call.data.nr), allowlist) {
            (libc::SYS_execve, Some(allowlist)) => {
                self.check.judge(allowlist, call.pid, libc::AT_FDCWD, first)
            }
            (libc::SYS_execveat, Some(allowlist)) => {
                self.check.judge(allowlist, call.pid, first as i32, second)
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
