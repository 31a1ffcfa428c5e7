//! Making a sandbox, and running its program.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{fcntl_getfl, fcntl_setfl};
use rustix::stdio::stdin;
use rustix::termios::isatty;

use crate::error::{Result, Step};
use crate::foreground::Foreground;
use crate::keeper::{self, Keeper};
use crate::message::{Report, Request, Role, Setup};
use crate::output::{self, OutputBudget};
use crate::stage::MARKER;
use crate::{
    Cap, Caps, Controls, Error, Exit, Handle, Incident, Program, SharedCaps, Spec, UnlistedProgram,
    View, quota,
};

pub(crate) const TALK: &str = "talk to the sandbox";

/// A set of namespaces. Dropping it kills everything inside, and waits until that is done.
pub struct Sandbox {
    handle: Handle,
    /// It ends before `shared` does, whose cgroups hold its own.
    _keeper: Keeper,
    caps: Caps,
    home: Option<PathBuf>,
    is_gvisor: bool,
    shared: Option<Arc<SharedCaps>>,
}

/// A sandbox's first process, before it is told what to build. It loads while the caller plans the
/// view. Dropping it ends it.
pub struct EarlyStart(Keeper);

impl EarlyStart {
    /// Starts the process.
    pub fn new() -> Result<Self> {
        Keeper::plain(MARKER).map(Self)
    }
}

/// The sandbox's only links to the world. They are bound inside it and served from outside.
pub struct Listeners {
    /// For clients that use a proxy.
    pub proxy: TcpListener,
    /// Where connections to any address but loopback arrive.
    pub captured: Vec<TcpListener>,
    /// Where DNS queries arrive.
    pub dns: Vec<UdpSocket>,
    /// One for each address in [`Network::listen`](crate::Network::listen), in order.
    pub requested: Vec<TcpListener>,
    /// What this host could enforce.
    pub controls: Controls,
}

/// A program's standard streams.
pub enum Streams {
    /// It takes this process's place: its streams, its terminal and the signals that it gets.
    Foreground,
    /// Input, output and error. They should be pipes, sockets or `/dev/null`.
    Given([OwnedFd; 3]),
}

impl Sandbox {
    /// Builds a sandbox with no program in it yet.
    pub fn create(spec: &Spec) -> Result<(Self, Listeners)> {
        Self::create_in(spec, None)
    }

    /// As [`Self::create`], for a sandbox that also counts toward shared caps.
    pub fn create_in(spec: &Spec, shared: Option<Arc<SharedCaps>>) -> Result<(Self, Listeners)> {
        Self::create_from(EarlyStart::new()?, spec, shared)
    }

    /// As [`Self::create_in`], in a process that has already started.
    pub fn create_from(
        early: EarlyStart,
        spec: &Spec,
        shared: Option<Arc<SharedCaps>>,
    ) -> Result<(Self, Listeners)> {
        if spec.nested && spec.view.uses_gvisor() {
            return Err(Error::Unsafe(
                "`nested` cannot be had under gVisor\nhelp: drop one of the two; gVisor \
                takes the place of an inner sandbox"
                    .into(),
            ));
        }
        let create = |keeper, _| Self::create_with(keeper, spec, shared.clone());
        let needs_scope = shared.as_ref().is_some_and(|shared| shared.is_in_scope);
        match needs_scope.then(|| Keeper::in_systemd_scope(MARKER)).flatten() {
            Some(keeper) => create(keeper?, true),
            None => keeper::with_cgroup(MARKER, early.0, create),
        }
    }

    /// For other threads.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Runs a program to its end, and then ends everything else in the sandbox.
    pub fn run(
        self,
        program: Program,
        streams: Streams,
        tell: impl FnMut(Incident),
    ) -> Result<Exit> {
        let tell = RefCell::new(tell);
        let refused = |it: UnlistedProgram| tell.borrow_mut()(Incident::RefusedProgram(it.path));
        self.run_naming_programs(program, streams, |incident| tell.borrow_mut()(incident), refused)
    }

    /// As [`Self::run`], but `unlisted` hears of the programs that are refused or observed.
    pub fn run_naming_programs(
        self,
        program: Program,
        streams: Streams,
        mut tell: impl FnMut(Incident),
        mut unlisted: impl FnMut(UnlistedProgram),
    ) -> Result<Exit> {
        let (handle, budget) = (self.handle(), OutputBudget::new(self.caps.output, self.handle()));
        let quota = self
            .home
            .clone()
            .zip(self.caps.disk)
            .map(|(home, cap)| quota::watch(home, cap, self.handle()));
        let quota = quota.transpose().step("watch the size of HOME")?;
        let (mut foreground, mut streams) = match streams {
            Streams::Given(streams) => (None, streams),
            Streams::Foreground => {
                let (foreground, streams) = Foreground::take(&handle, budget.clone())?;
                (Some(foreground), streams)
            }
        };
        // gVisor would write a file from its start, and leave a pipe non-blocking.
        let is_relayed = self.caps.output.is_some() || self.is_gvisor;

        // Standard input it gets as it is.
        let input_flags = fcntl_getfl(stdin())
            .ok()
            .filter(|_| self.is_gvisor && foreground.is_some() && !isatty(stdin()));
        let outputs = streams[1..].iter_mut().filter(|stream| is_relayed && !isatty(stream));
        let relays = budget.meter(outputs.collect()).step("count the command's output")?;

        let mut reached = Vec::new();
        let mut tell = |incident| match incident {
            Incident::Reached(cap) if reached.contains(&cap) => {}
            Incident::Reached(cap) => {
                reached.push(cap);
                tell(incident);
            }
            _ => tell(incident),
        };
        let started =
            handle.control().send(&Request::Start(program), &streams.each_ref().map(AsFd::as_fd));
        drop(streams);
        let exit = started
            .step(TALK)
            .and_then(|()| self.wait(foreground.as_mut(), &mut tell, &mut unlisted));
        drop(self);
        drop(foreground);
        let _ = input_flags.map(|flags| fcntl_setfl(stdin(), flags));
        let is_cut_short =
            exit.as_ref().is_ok_and(|it| it.is_interrupted() || *it == Exit::OutOfTime);
        let passed_on = output::finish(relays, is_cut_short).step("write the command's output");
        if quota.is_some_and(quota::Watch::has_grown_past_cap) {
            tell(Incident::Reached(Cap::Disk));
        }

        // A program may have ended by itself before its output was counted.
        let Some(cap) = handle.killed().filter(|cap| cap.is_some() || exit.is_err()) else {
            return exit.and_then(|exit| passed_on.map(|()| exit));
        };
        cap.map(Incident::Reached).into_iter().for_each(tell);
        Ok(if cap == Some(Cap::Time) { Exit::OutOfTime } else { Exit::Signal(libc::SIGKILL as u8) })
    }

    fn wait(
        &self,
        mut foreground: Option<&mut Foreground>,
        tell: &mut impl FnMut(Incident),
        unlisted: &mut impl FnMut(UnlistedProgram),
    ) -> Result<Exit> {
        loop {
            foreground.as_mut().map(|foreground| foreground.attend()).transpose()?;
            match self.handle.control().receive().step(TALK)?.0 {
                Report::Ended(exit) => {
                    // By status, since a shell passes its child's signal on as a number.
                    let file_too_large = Exit::Signal(libc::SIGXFSZ as u8).status();
                    if exit.status() == file_too_large && self.caps.disk.is_some() {
                        tell(Incident::Reached(Cap::Disk));
                    }
                    return Ok(exit);
                }
                Report::Failed(error) => return Err(error),
                Report::Incident(incident) => tell(incident),
                Report::Unlisted(program) => unlisted(program),
                Report::LeftRunning(names) => self.handle.note_left_running(names),
                Report::RefusedPort(port) => self.handle.note_refused_port(port),
                Report::Stopped => {
                    foreground.iter_mut().for_each(|foreground| foreground.stop_too())
                }
                Report::Socket(_) | Report::Ready(_) | Report::Terminal => {}
            }
        }
    }

    fn create_with(
        keeper: Keeper,
        spec: &Spec,
        shared: Option<Arc<SharedCaps>>,
    ) -> Result<(Self, Listeners)> {
        let sandbox = Self {
            handle: Handle::new(keeper.channel.clone()),
            _keeper: keeper,
            caps: spec.caps,
            home: spec.view.home_source(),
            is_gvisor: spec.view.uses_gvisor(),
            shared,
        };
        sandbox.describe(spec).map_err(|_| Error::Vanished)?;
        let listeners = sandbox.collect_listeners(spec.view)?;
        Ok((sandbox, listeners))
    }

    fn describe(&self, spec: &Spec) -> io::Result<()> {
        let channel = self.handle.control();
        channel.send(&spec.view.to_idmap(), &[])?;
        let (idmapped, _): (Vec<OsString>, _) = channel.receive()?;
        let shared_caps = self.shared.iter().flat_map(|it| it.parents.clone()).collect();
        channel.send(&Setup { shared_caps, ..spec.view.setup(spec, &idmapped) }, &[])?;
        spec.view.contents().iter().try_for_each(|content| channel.send_frame(content, &[]))
    }

    fn collect_listeners(&self, view: &View) -> Result<Listeners> {
        const STEP: &str = "set up the sandbox";
        let (mut proxy, mut captured, mut dns, mut requested) =
            (None, Vec::new(), Vec::new(), Vec::new());
        let controls = loop {
            let (report, mut fds) = self.handle.control().receive().map_err(|_| Error::Vanished)?;
            match (report, fds.pop()) {
                (Report::Socket(role), Some(socket)) => match role {
                    Role::Proxy => proxy = Some(socket.into()),
                    Role::Captured => captured.push(socket.into()),
                    Role::Dns => dns.push(socket.into()),
                    Role::Requested => requested.push(socket.into()),
                    Role::Queries => self.handle.take_queries(socket.into()),
                },
                (Report::Ready(controls), scratch) => {
                    scratch.into_iter().for_each(|scratch| view.keep_scratch(scratch));
                    break controls;
                }
                (Report::Failed(error), _) => return Err(error),
                _ => return Err("a listener was lost; check `ulimit -n`").step(STEP),
            }
        };
        let proxy = proxy.ok_or("a listener is missing").step(STEP)?;
        Ok(Listeners { proxy, captured, dns, requested, controls })
    }
}
