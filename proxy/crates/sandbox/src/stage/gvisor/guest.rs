//! Process 1 on gVisor's kernel. It starts the program as init otherwise does, and reports to init.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::thread::JoinHandle;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::Mode;
use rustix::process::{DumpableBehavior, WaitOptions, set_dumpable_behavior, setsid, wait};

use super::outputs::Outputs;
use super::terminal::InnerTerminal;
use super::tracer::{self, Tracer};
use super::{FromGuest, GLANCE, ToGuest};
use crate::channel::Channel;
use crate::error::{Result, Step};
use crate::message::{Report, Setup};
use crate::output::LAST_OUTPUT_WITHIN;
use crate::stage::cgroup::Cgroups;
use crate::stage::exec_allowlist::ExecAllowlist;
use crate::stage::program::{self, Launch, Started};
use crate::stage::{children, leftovers, meter, processes};
use crate::{Cap, Controls, Exit, Incident};

/// The only argument of a process that is to become the guest.
pub(crate) const MARKER: &str = "--become-guest";
const NOBODY: u32 = 65534;
const RELAY: &str = "pass on the command's output";
const TALK: &str = "talk to the sandbox's init";

struct Guest<'a> {
    channel: &'a Channel,
    children: OwnedFd,
    program: Started,
    terminal: Option<InnerTerminal>,
    tracer: Option<Tracer<'a>>,
    /// The cap on threads, until it has been reached.
    pids: Option<u32>,
    looked: Instant,
    /// How the program ended, and until when what it started may run on.
    ending: Option<(Exit, Instant)>,
}

/// Serves the socket on standard input.
pub(crate) fn main() -> ! {
    let Ok(socket) = io::stdin().as_fd().try_clone_to_owned() else { std::process::exit(1) };
    let channel = Channel::from(socket);
    let last = run(&channel).map_or_else(Report::Failed, Report::Ended);
    let _ = channel.send(&FromGuest::Report(last), &[]);
    // Init ends it, having read that.
    while channel.receive_frame().is_ok() {}
    std::process::exit(0)
}

fn run(channel: &Channel) -> Result<Exit> {
    let (mut setup, _) = channel.receive::<Setup>().step(TALK)?;
    let (ToGuest::Start { program, terminal, umask, outputs_are_one }, mut streams) =
        channel.receive().step(TALK)?
    else {
        return Err("no program was given").step(TALK);
    };
    // They are non-blocking on the host, for gVisor's own sake.
    streams.iter().try_for_each(|stream| rustix::io::ioctl_fionbio(stream, false)).step(TALK)?;
    // It leads a session already, in most versions of gVisor.
    let _ = setsid();
    let terminal = terminal.map(|settings| InnerTerminal::open(&settings, &mut streams));
    let terminal = terminal.transpose().step("make a terminal")?;
    // It is gVisor's own memory, which no disk cap bounds. If it were read-only, its devices would be too.
    std::os::unix::fs::chown("/dev", Some(NOBODY), Some(NOBODY)).step("close /dev to new files")?;
    rustix::process::umask(Mode::from(umask));
    let outputs = Outputs::insert(&mut streams, outputs_are_one).step(RELAY)?;
    // This process and its threads count toward gVisor's limit.
    let pids = setup.caps.pids;
    setup.caps.pids = pids.map(|cap| cap.saturating_add(1 + outputs.count()));
    let children = children::watch().step("watch for ended processes")?;
    let allowlist = setup
        .executables
        .as_deref()
        .map(|all| ExecAllowlist::in_guest(all, setup.observes_programs));
    let launch = Launch {
        setup: &setup,
        controls: Controls { captures_every_port: false, ipv6: false, blocks_later_sockets: false },
        cgroups: &Cgroups::default(),
        allowlist: allowlist.transpose()?,
        terminal: terminal
            .as_ref()
            .map(InnerTerminal::slave)
            .transpose()
            .step("make a terminal")?,
    };
    let program = program::start(&program, &streams, &launch)?;
    drop(streams);
    set_dumpable_behavior(DumpableBehavior::NotDumpable)
        .step("protect the guest's first process")?;
    let tracer = launch
        .allowlist
        .as_ref()
        .map(|allowlist| Tracer::attach(&program, allowlist))
        .transpose()?;
    let (relays, looked) = (outputs.relay().step(RELAY)?, Instant::now());
    let exit = Guest { channel, children, program, terminal, tracer, pids, looked, ending: None }
        .serve()?;
    // What is left running would keep the pipes open.
    processes::signal_all(libc::SIGKILL);
    drain(&relays, channel, exit).step(RELAY)
}

/// Waits until the last output has been read, unless the user has interrupted, or now does.
fn drain(relays: &[JoinHandle<()>], channel: &Channel, exit: Exit) -> io::Result<Exit> {
    let started = Instant::now();
    let is_given_up = || exit.is_interrupted() && started.elapsed() > LAST_OUTPUT_WITHIN;
    while !relays.iter().all(JoinHandle::is_finished) && !is_given_up() {
        let patience = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };
        if poll(&mut [PollFd::new(channel, PollFlags::IN)], Some(&patience)) == Ok(1)
            && let ToGuest::Signal { number, .. } = channel.receive()?.0
            && Exit::Signal(number as u8).is_interrupted()
        {
            return Ok(Exit::Signal(number as u8));
        }
    }
    Ok(exit)
}

impl Guest<'_> {
    fn serve(mut self) -> Result<Exit> {
        loop {
            let (requested, child_changed) = self.wait().step("wait for work")?;
            if requested {
                self.carry_out(self.channel.receive().step(TALK)?.0);
            }
            // Before the program's children are reaped, which may have been what filled the cap.
            if self.looked.elapsed() >= GLANCE
                || child_changed && self.pids.is_some() && self.tracer.is_none()
            {
                self.measure()?;
            }
            let is_alone = child_changed && self.reap()?;
            if self.terminal.as_mut().is_some_and(InnerTerminal::relay) {
                self.send(&FromGuest::TookTerminal)?;
            }
            if let Some((exit, _)) =
                self.ending.filter(|(_, end)| is_alone || Instant::now() >= *end)
            {
                if !is_alone {
                    self.report(Report::LeftRunning(leftovers::names()))?;
                }
                return Ok(exit);
            }
        }
    }

    fn wait(&self) -> io::Result<(bool, bool)> {
        let mut fds = vec![
            PollFd::new(self.channel, PollFlags::IN),
            PollFd::new(&self.children, PollFlags::IN),
        ];
        fds.extend(self.terminal.iter().flat_map(InnerTerminal::interests));
        let patience = Timespec::try_from(GLANCE).ok();
        rustix::io::retry_on_intr(|| poll(&mut fds, patience.as_ref()))?;
        Ok((!fds[0].revents().is_empty(), !fds[1].revents().is_empty()))
    }

    fn carry_out(&self, request: ToGuest) {
        match request {
            ToGuest::Signal { number, whole_job } => self.program.signal(number, whole_job),
            ToGuest::Resize { rows, columns } => {
                self.terminal.iter().for_each(|it| it.resize(rows, columns))
            }
            ToGuest::Start { .. } => {}
        }
    }

    fn measure(&mut self) -> Result<()> {
        let usage = meter::of_processes();
        self.looked = Instant::now();
        if self.pids.take_if(|cap| usage.pids >= u64::from(*cap)).is_some() {
            self.report(Report::Incident(Incident::Reached(Cap::Pids)))?;
        }
        self.send(&FromGuest::Usage { pids: usage.pids, memory: usage.memory })
    }

    /// Returns whether no process is left.
    fn reap(&mut self) -> Result<bool> {
        children::acknowledge(&self.children);
        let options = WaitOptions::NOHANG
            | WaitOptions::UNTRACED
            | WaitOptions::from_bits_retain(libc::__WALL as u32);
        loop {
            let (child, status) = match wait(options) {
                Ok(Some(changed)) => changed,
                other => return Ok(other.is_err()),
            };
            let mut has_stopped = status.stopped();
            if let Some(tracer) = self.tracer.as_mut().filter(|_| has_stopped) {
                has_stopped = tracer::is_group_stop(status);
                tracer
                    .resume(child, status)
                    .into_iter()
                    .try_for_each(|report| self.report(report))?;
            }
            match self.ending.is_none() && self.program.is(child) {
                true if has_stopped => self.report(Report::Stopped)?,
                true if !status.stopped() => {
                    let exit = self.program.exit(status)?;
                    self.ending = Some((exit, leftovers::deadline(exit)));
                }
                _ => {}
            }
        }
    }

    fn report(&self, report: Report) -> Result<()> {
        self.send(&FromGuest::Report(report))
    }

    fn send(&self, message: &FromGuest) -> Result<()> {
        self.channel.send(message, &[]).step(TALK)
    }
}
