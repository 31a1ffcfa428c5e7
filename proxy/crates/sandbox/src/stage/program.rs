//! The last steps before a program takes over a process in the sandbox.

use std::convert::Infallible;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::Mode;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitStatus, getpid, getrlimit, kill_process, kill_process_group,
    setpgid, setrlimit,
};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, ptsname, unlockpt};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::termios::tcsetpgrp;

use super::cgroup::Cgroups;
use super::exec_allowlist::ExecAllowlist;
use super::supervisor::Supervisor;
use super::{block_only, fork, privileges, seccomp};
use crate::channel::Channel;
use crate::error::{Result, Step};
use crate::message::{Report, Setup};
use crate::{Controls, Error, Exit, Program};

const START: &str = "start the command";

/// What a program is started in.
pub(super) struct Launch<'a> {
    pub(super) setup: &'a Setup,
    pub(super) controls: Controls,
    pub(super) cgroups: &'a Cgroups,
    pub(super) allowlist: Option<ExecAllowlist>,
    pub(super) terminal: Option<OwnedFd>,
}

/// The program, as init sees it.
pub(super) struct Started {
    pid: Pid,
    /// Carries the filter's listener, and then the error if `execve` fails.
    status_channel: Channel,
    /// It stays open: while it does, the program cannot install a listener that would overrule it.
    supervisor: Option<Supervisor>,
    expects_calls: bool,
}

/// Starts the program in a job of its own, and returns once it is confined.
pub(super) fn start(program: &Program, streams: &[OwnedFd], launch: &Launch) -> Result<Started> {
    let (status_channel, far_end) = Channel::pair().step(START)?;
    let Some(pid) = fork().step(START)? else {
        let status_channel = Channel::from(far_end);
        let Err(error) = confine(program, streams, launch).and_then(|listener| {
            status_channel
                .send(&None::<Error>, listener.as_ref().map(AsFd::as_fd).as_slice())
                .step(START)?;
            drop(listener);
            if launch.setup.is_traced() {
                status_channel.receive_frame().step(START)?;
            }
            execute(program)
        });
        let _ = status_channel.send(&Some(error), &[]);
        std::process::exit(1);
    };
    drop(far_end);
    let supervisor = match status_channel.receive() {
        Ok((Some(error), _)) => return Err(error),
        Ok((None, mut fds)) => fds.pop().map(Supervisor::new),
        // A tight cap on memory can kill it even this early.
        Err(_) => None,
    };
    Ok(Started { pid, status_channel, supervisor, expects_calls: true })
}

impl Started {
    pub(super) fn is(&self, pid: Pid) -> bool {
        self.pid == pid
    }

    pub(super) fn pid(&self) -> Pid {
        self.pid
    }

    /// Lets a program go on that has waited for its tracer.
    pub(super) fn release(&self) -> io::Result<()> {
        self.status_channel.send_frame(&[], &[])
    }

    /// Readable when a system call waits for [`Self::supervise`].
    pub(super) fn calls(&self) -> Option<BorrowedFd<'_>> {
        self.supervisor.as_ref().filter(|_| self.expects_calls).map(AsFd::as_fd)
    }

    pub(super) fn supervise(&mut self, allowlist: Option<&ExecAllowlist>) -> Vec<Report> {
        self.supervisor.as_mut().and_then(|it| it.answer(allowlist).ok()).unwrap_or_default()
    }

    pub(super) fn expect_no_calls(&mut self) {
        self.expects_calls = false;
    }

    pub(super) fn signal(&self, number: i32, whole_job: bool) {
        let Some(signal) = Signal::from_named_raw(number) else { return };
        // The program may have left the group that it started in.
        if !whole_job || kill_process_group(self.pid, signal).is_err() {
            let _ = kill_process(self.pid, signal);
        }
    }

    /// How it ended, or why it never began.
    pub(super) fn exit(&self, status: WaitStatus) -> Result<Exit> {
        if let Ok((Some(error), _)) = self.status_channel.receive() {
            return Err(error);
        }
        let by_signal = || Exit::Signal(status.terminating_signal().unwrap_or(0) as u8);
        Ok(status.exit_status().map_or_else(by_signal, |code| Exit::Code(code as u8)))
    }
}

/// Returns the filter's listener, if it has one.
fn confine(program: &Program, streams: &[OwnedFd], launch: &Launch) -> Result<Option<OwnedFd>> {
    let Launch { setup, controls, cgroups, allowlist, terminal } = launch;
    cgroups.join().step("join the sandbox's cgroup")?;
    lead_job(terminal.as_ref()).step("give the command its terminal")?;
    adopt(streams).step("give the command its standard streams")?;
    privileges::give_up(setup).step("drop privileges")?;
    std::env::set_current_dir(&setup.working_folder).step("enter the command's folder")?;
    if controls.blocks_later_sockets {
        privileges::block_host_sockets()?;
    }
    allowlist
        .iter()
        .filter(|it| !it.only_observes && !setup.gvisor)
        .try_for_each(privileges::restrict_execution)?;
    let listener = seccomp::install(setup)?;
    if let Some(limit) = program.open_files {
        let limit = Rlimit { current: Some(limit), ..getrlimit(Resource::Nofile) };
        setrlimit(Resource::Nofile, limit).step("limit open files")?;
    }
    // gVisor's own threads would count in a cgroup.
    if let Some(cap) = setup.caps.pids.filter(|_| setup.gvisor) {
        let limit = Some(cap.into());
        setrlimit(Resource::Nproc, Rlimit { current: limit, maximum: limit })
            .step("limit processes")?;
    }
    if let Some(cap) = setup.caps.disk {
        let limit = Some(getrlimit(Resource::Fsize).current.map_or(cap, |own| own.min(cap)));
        setrlimit(Resource::Fsize, Rlimit { current: limit, maximum: limit })
            .step("limit the size of files")?;
    }
    Ok(listener)
}

fn execute(program: &Program) -> Result<Infallible> {
    let failure = Command::new(&program.name)
        .args(&program.arguments)
        .env_clear()
        .envs(program.environment.iter().map(|(name, value)| (name, value)))
        .exec();
    let program = program.name.to_string_lossy().into_owned();
    Err(match failure.kind() {
        io::ErrorKind::NotFound => Error::NotFound(program),
        _ => Error::NotExecutable { program, cause: failure.to_string() },
    })
}

/// Moves to a new process group, in the terminal's foreground, with no signal blocked.
fn lead_job(terminal: Option<&OwnedFd>) -> io::Result<()> {
    setpgid(None, None)?;
    // Taking the terminal from the background raises SIGTTOU.
    block_only(&[libc::SIGTTOU]);
    terminal.map(|terminal| tcsetpgrp(terminal, getpid())).transpose()?;
    block_only(&[]);
    Ok(())
}

/// Every other descriptor here closes on `execve`.
fn adopt(streams: &[OwnedFd]) -> io::Result<()> {
    let [input, output, errors] = streams else {
        return Err(io::Error::other("a descriptor was lost"));
    };
    dup2_stdin(input)?;
    dup2_stdout(output)?;
    Ok(dup2_stderr(errors)?)
}

/// Makes a pseudo-terminal, and takes it as the controlling terminal of the sandbox's session.
pub(super) fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    // gVisor knows the other end only by its name.
    let by_name = |_| rustix::fs::open(ptsname(&master, Vec::new())?, flags.into(), Mode::empty());
    let slave = ioctl_tiocgptpeer(&master, flags).or_else(by_name)?;
    rustix::process::ioctl_tiocsctty(&slave)?;
    Ok((master, slave))
}
