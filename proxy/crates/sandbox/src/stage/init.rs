//! Process 1 of the sandbox: it furnishes the namespaces, and then attends to the program.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{WaitOptions, setsid, wait};

use super::closed_ports::ClosedPorts;
use super::covers::Covers;
use super::exec_allowlist::{self, ExecAllowlist};
use super::gvisor::{self, Gvisor};
use super::meter::Meter;
use super::pause::{self, Pause};
use super::program::{Launch, Started};
use super::{Prepared, children, leftovers, mounts, network, privileges, program};
use crate::channel::Channel;
use crate::error::{Result, Step};
use crate::message::{Query, Report, Request, Role, SOCKETS, Setup};
use crate::{Cap, Controls, Exit, Incident};

const TALK: &str = "talk to Lazaret";
const KILLED: Exit = Exit::Signal(libc::SIGKILL as u8);

/// Serves the caller until it goes away, or the program has ended.
pub(super) fn main(channel: &Channel, setup: &Setup, prepared: Prepared) -> Result<()> {
    setsid().step("start a session")?;
    let network = network::build(&setup.network)?;
    let (queries, far_end) = Channel::pair().step(TALK)?;
    for (role, socket) in network.sockets.into_iter().chain([(Role::Queries, far_end)]) {
        channel.send(&Report::Socket(role), &[socket.as_fd()]).step(TALK)?;
    }
    let root = mounts::build(setup, prepared.contents, prepared.idmapped)?;
    let allowlist = setup.executables.as_deref().filter(|_| !setup.gvisor);
    let allowlist = allowlist.map(|list| ExecAllowlist::new(list, setup.observes_programs, &root));
    let allowlist = allowlist.transpose()?;
    if setup.gvisor {
        setup.executables.as_deref().map(exec_allowlist::check).transpose()?;
        // gVisor has a copy of the mounts, which a cover that is put back must reach too.
        mounts::share().step("share the mounts with gVisor")?;
    }
    let controls = Controls {
        captures_every_port: network.captures_every_port,
        ipv6: network.ipv6,
        // Landlock forbids every mount, which an inner sandbox needs.
        blocks_later_sockets: !setup.nested
            && !setup.gvisor
            && privileges::can_block_host_sockets(),
    };
    let init = Init {
        channel,
        queries: Some(queries),
        children: children::watch().step("watch for ended processes")?,
        covers: Covers::watch(&root, &setup.mounts).step("watch the mounts")?,
        // It only serves a hint, so the sandbox does without it.
        closed_ports: ClosedPorts::watch().ok(),
        meter: Meter::new(setup.caps, prepared.cgroups, root.scratch()),
        launch: Launch { setup, controls, cgroups: prepared.cgroups, allowlist, terminal: None },
        program: None,
        gvisor: None,
        pause: None,
        ending: None,
    };
    channel.send(&Report::Ready(controls), &[root.scratch().as_fd()]).step(TALK)?;
    init.serve()
}

struct Init<'a> {
    channel: &'a Channel,
    queries: Option<Channel>,
    children: OwnedFd,
    covers: Covers<'a>,
    closed_ports: Option<ClosedPorts>,
    meter: Meter<'a>,
    launch: Launch<'a>,
    program: Option<Started>,
    /// In place of `program`.
    gvisor: Option<Gvisor>,
    pause: Option<Pause>,
    /// How the program ended, and until when what it started may run on.
    ending: Option<(Exit, Instant)>,
}

impl Init<'_> {
    fn serve(mut self) -> Result<()> {
        loop {
            let [requested, child_changed, asked, called, refused, mounts_changed] =
                self.wait().step("wait for work")?;
            self.covers.restore(mounts_changed);
            if requested {
                let Ok((request, fds)) = self.channel.receive() else { return Ok(()) };
                self.carry_out(request, fds)?;
            }
            if asked && self.answer().is_err() {
                self.queries = None;
            }
            if called && let Some(program) = &mut self.program {
                let reports = program.supervise(self.launch.allowlist.as_ref());
                reports.iter().try_for_each(|report| self.report(report))?;
            }
            self.pause.iter().for_each(Pause::renew);
            self.gvisor.iter_mut().for_each(Gvisor::glance);
            match self.gvisor.as_mut().filter(|_| called).and_then(Gvisor::receive) {
                // gVisor gives a status of its own to a process that the host's kernel has killed.
                Some(Report::Ended(exit))
                    if exit.status() != 0 && self.launch.cgroups.has_reached(Cap::Memory) =>
                {
                    self.ending = Some((KILLED, Instant::now()));
                }
                Some(Report::Ended(exit)) => self.ending = Some((exit, Instant::now())),
                Some(Report::Failed(error)) => return Err(error),
                report => report.iter().try_for_each(|report| self.report(report))?,
            }
            let is_alone = child_changed && self.reap()?;
            let is_over = |(_, deadline): &(Exit, Instant)| is_alone || Instant::now() >= *deadline;
            let mut exit = self.ending.filter(is_over).map(|(exit, _)| exit);
            if exit.is_some() && !is_alone && self.gvisor.is_none() {
                self.report(&Report::LeftRunning(leftovers::names()))?;
            }
            let is_due =
                self.has_started() && self.meter.patience().is_some_and(|left| left.is_zero());
            for cap in if is_due || exit.is_some() { self.meter.look() } else { Vec::new() } {
                self.report(&Report::Incident(Incident::Reached(cap)))?;
                if cap == Cap::Time {
                    exit = Some(self.ending.map_or(Exit::OutOfTime, |(exit, _)| exit));
                }
            }
            if refused || exit.is_some() {
                let ports = self.closed_ports.as_mut().map(ClosedPorts::take_new);
                for port in ports.unwrap_or_default() {
                    self.report(&Report::RefusedPort(port))?;
                }
            }
            if let Some(exit) = exit {
                return self.report(&Report::Ended(exit));
            }
        }
    }

    /// Which of init's sources have something to say.
    fn wait(&mut self) -> io::Result<[bool; 6]> {
        let sources = [
            Some(self.channel.as_fd()),
            Some(self.children.as_fd()),
            self.queries.as_ref().map(AsFd::as_fd),
            self.program
                .as_ref()
                .and_then(Started::calls)
                .or(self.gvisor.as_ref().and_then(Gvisor::messages)),
            // Until the start, the caller expects only answers to its requests.
            self.closed_ports.as_ref().filter(|_| self.has_started()).map(AsFd::as_fd),
        ];
        // A source that is missing keeps its place, and waits for nothing.
        let interest =
            |fd: Option<BorrowedFd<'_>>| fd.map_or(PollFlags::empty(), |_| PollFlags::IN);
        let [a, b, c, d, e] = sources
            .map(|fd| PollFd::from_borrowed_fd(fd.unwrap_or(self.children.as_fd()), interest(fd)));
        let mut fds = [a, b, c, d, e, self.covers.interest()];
        let next_look = self.meter.patience().filter(|_| self.has_started());
        let (paused, relayed) = (
            self.pause.as_ref().map(|_| pause::GLANCE),
            self.gvisor.as_ref().map(|_| gvisor::GLANCE),
        );
        let grace = self.ending.map(|(_, end)| end.saturating_duration_since(Instant::now()));
        let patience =
            [next_look, grace, paused, relayed, self.covers.patience()].into_iter().flatten().min();
        let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
        rustix::io::retry_on_intr(|| poll(&mut fds, patience.as_ref()))?;
        let mut ready = fds.each_ref().map(|fd| !fd.revents().is_empty());
        // Once nothing uses the filter it only hangs up: to receive would block, and to poll would spin.
        let calls = fds[3].revents();
        ready[3] = calls.contains(PollFlags::IN);
        if calls.contains(PollFlags::HUP) {
            self.program.iter_mut().for_each(Started::expect_no_calls);
        }
        Ok(ready)
    }

    fn carry_out(&mut self, request: Request, fds: Vec<OwnedFd>) -> Result<()> {
        match request {
            Request::OpenTerminal => {
                let (master, slave) = program::open_terminal().step("make a terminal")?;
                self.channel
                    .send(&Report::Terminal, &[master.as_fd(), slave.as_fd()])
                    .step(TALK)?;
                self.launch.terminal = Some(slave);
            }
            Request::Start(program) if self.launch.setup.gvisor => {
                self.meter.start();
                self.gvisor = Some(Gvisor::start(program, fds, &self.launch)?);
            }
            Request::Pause(is_on) => self.pause = is_on.then(Pause::begin),
            Request::Start(program) => {
                self.meter.start();
                self.program = Some(program::start(&program, &fds, &self.launch)?);
            }
            Request::Signal { number, whole_job } => {
                self.program.iter().for_each(|program| program.signal(number, whole_job));
                self.gvisor.iter().for_each(|gvisor| gvisor.signal(number, whole_job));
            }
        }
        Ok(())
    }

    fn answer(&self) -> io::Result<()> {
        let Some(channel) = &self.queries else { return Ok(()) };
        let socket = match channel.receive()?.0 {
            Query::Usage => {
                let usage = self.meter.usage();
                return channel
                    .send(&self.gvisor.as_ref().map_or(usage, |it| it.correct(usage)), &[]);
            }
            Query::Socket { ipv6 } => {
                let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
                let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
                socket_with(family, SocketType::STREAM, flags, None).map_err(Into::into)
            }
            // Once the program runs, it could put a link in the way.
            Query::Listener(_) if self.has_started() => {
                Err(io::Error::other("the program has started"))
            }
            Query::Listener(name) => std::fs::create_dir_all(SOCKETS)
                .and_then(|()| UnixListener::bind(format!("{SOCKETS}/{name}")))
                .map(OwnedFd::from),
        };
        match socket {
            Ok(socket) => channel.send(&None::<String>, &[socket.as_fd()]),
            Err(error) => channel.send(&Some(error.to_string()), &[]),
        }
    }

    /// Reaps orphans, and notes how the program ended, if it has. Returns whether no process is left.
    fn reap(&mut self) -> Result<bool> {
        children::acknowledge(&self.children);
        loop {
            let (child, status) = match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some(changed)) => changed,
                other => return Ok(other.is_err()),
            };
            if self.ending.is_none()
                && !status.stopped()
                && self.gvisor.as_ref().is_some_and(|it| it.is(child))
            {
                // At the memory cap the kernel kills gVisor, which is the largest process.
                if !self.launch.cgroups.has_reached(Cap::Memory) {
                    return Err(Gvisor::failure());
                }
                self.ending = Some((KILLED, Instant::now()));
            }
            match self.program.as_ref().filter(|program| self.ending.is_none() && program.is(child))
            {
                Some(_) if status.stopped() => self.report(&Report::Stopped)?,
                Some(program) => {
                    let exit = program.exit(status)?;
                    self.ending = Some((exit, leftovers::deadline(exit)));
                }
                None => {}
            }
        }
    }

    fn has_started(&self) -> bool {
        self.program.is_some() || self.gvisor.is_some()
    }

    fn report(&self, report: &Report) -> Result<()> {
        self.channel.send(report, &[]).step(TALK)
    }
}
