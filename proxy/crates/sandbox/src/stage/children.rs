//! How a process 1 hears of its children.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use crate::error::checked;

/// A descriptor that is readable when a child has stopped or ended.
pub(super) fn watch() -> io::Result<OwnedFd> {
    // SAFETY: the set is initialised before use, and the new descriptor has no other owner.
    unsafe {
        // Had the caller ignored SIGCHLD, the kernel would discard every exit status.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGCHLD);
        checked(libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut()))?;
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        checked(libc::signalfd(-1, &set, flags)).map(|fd| OwnedFd::from_raw_fd(fd))
    }
}

/// Makes that descriptor wait for the next change.
pub(super) fn acknowledge(children: &OwnedFd) {
    let _ = rustix::io::read(children, &mut [0; size_of::<libc::signalfd_siginfo>()]);
}
