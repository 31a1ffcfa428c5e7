//! Holds a tool to its programs under gVisor, which has no Landlock.
//!
//! The filter stops each `execve` for this tracer, and fails it in a process that has none. The look
//! at its path only gives a clean refusal. What decides is the file that the process then runs, which
//! is checked before its first instruction.

use std::io;

use libc::{c_int, c_long, c_uint};
use rustix::process::{Pid, Signal, WaitStatus, kill_process};

use crate::Error;
use crate::error::{Result, checked};
use crate::message::Report;
use crate::stage::exec_allowlist::ExecAllowlist;
use crate::stage::exec_check::ExecCheck;
use crate::stage::program::Started;

const OPTIONS: c_int = libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_EXITKILL;

pub(super) struct Tracer<'a> {
    allowlist: &'a ExecAllowlist,
    check: ExecCheck,
}

impl<'a> Tracer<'a> {
    /// Lets the program, which has waited for that, go on.
    pub(super) fn attach(program: &Started, allowlist: &'a ExecAllowlist) -> Result<Self> {
        let attached = request(libc::PTRACE_SEIZE, program.pid(), OPTIONS as usize)
            .and_then(|()| program.release());
        attached.map_err(|error| Error::NoGate(format!("ptrace under gVisor: {error}")))?;
        Ok(Self { allowlist, check: ExecCheck::default() })
    }

    /// Deals with a thread that has stopped for the tracer.
    pub(super) fn resume(&mut self, pid: Pid, status: WaitStatus) -> Vec<Report> {
        let (mut reports, mut signal) = (Vec::new(), 0);
        match status.as_raw() >> 16 {
            0 => signal = status.stopping_signal().unwrap_or(0),
            libc::PTRACE_EVENT_SECCOMP => reports = self.before_exec(pid),
            libc::PTRACE_EVENT_EXEC => reports = self.after_exec(pid),
            _ => {}
        }
        let next = if is_group_stop(status) { libc::PTRACE_LISTEN } else { libc::PTRACE_CONT };
        // It fails if the thread has been killed in the meantime.
        let _ = request(next, pid, signal as usize);
        reports
    }

    #[cfg(target_arch = "x86_64")]
    fn before_exec(&mut self, pid: Pid) -> Vec<Report> {
        // SAFETY: the structure is plain numbers.
        let mut registers: libc::user_regs_struct = unsafe { std::mem::zeroed() };
        if request(libc::PTRACE_GETREGS, pid, &raw mut registers as usize).is_err() {
            return Vec::new();
        }
        let (folder, path) = match registers.orig_rax as c_long {
            libc::SYS_execveat => (registers.rdi as c_int, registers.rsi),
            _ => (libc::AT_FDCWD, registers.rdi),
        };
        let (errno, reports) =
            self.check.judge(self.allowlist, pid.as_raw_pid() as u32, folder, path);
        if let Some(errno) = errno {
            // A call with no number is skipped, and keeps this result.
            (registers.orig_rax, registers.rax) = (u64::MAX, c_long::from(-errno) as u64);
            let _ = request(libc::PTRACE_SETREGS, pid, &raw const registers as usize);
        }
        reports
    }

    /// An unlisted program is then killed at its start.
    #[cfg(not(target_arch = "x86_64"))]
    fn before_exec(&mut self, _: Pid) -> Vec<Report> {
        Vec::new()
    }

    fn after_exec(&mut self, pid: Pid) -> Vec<Report> {
        let (is_refused, reports) =
            self.check.judge_running(self.allowlist, pid.as_raw_pid() as u32);
        if is_refused {
            let _ = kill_process(pid, Signal::KILL);
        }
        reports
    }
}

/// Whether a traced thread has stopped as it would have with no tracer.
pub(super) fn is_group_stop(status: WaitStatus) -> bool {
    status.as_raw() >> 16 == libc::PTRACE_EVENT_STOP
        && status.stopping_signal() != Some(libc::SIGTRAP)
}

fn request(request: impl Into<i64>, pid: Pid, data: usize) -> io::Result<()> {
    let request = request.into() as c_uint;
    // SAFETY: each caller in this file passes a number, or the structure that its request is defined with.
    checked(unsafe { libc::syscall(libc::SYS_ptrace, request, pid.as_raw_pid(), 0, data) })
        .map(drop)
}
