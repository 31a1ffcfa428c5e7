//! Runs a sandboxed program in this process's place: its streams, its terminal, its signals.

mod input;
mod notice;
mod signals;
mod terminal;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;

use self::input::FileInput;
pub use self::notice::notify_terminal;
use self::signals::Signals;
pub(crate) use self::terminal::LINE_MODES;
use self::terminal::Terminal;
use crate::channel::Channel;
use crate::error::{Result, Step};
use crate::message::{Report, Request};
use crate::output::OutputBudget;
use crate::sandbox::TALK;
use crate::{Error, Handle};

/// Stands between the caller and the program. Dropping it gives the caller everything back.
pub(crate) struct Foreground<'a> {
    channel: &'a Channel,
    signals: Signals,
    terminal: Option<Terminal>,
    _file_input: Option<FileInput>,
    asked_to_stop: bool,
}

impl<'a> Foreground<'a> {
    /// Takes over this process's signals and terminal, and returns the program's three streams.
    pub(crate) fn take(handle: &'a Handle, budget: OutputBudget) -> Result<(Self, [OwnedFd; 3])> {
        let (channel, own) = (handle.control(), [stdin(), stdout(), stderr()]);
        if own.iter().any(|fd| fstat(fd).is_ok_and(|s| FileType::from_raw_mode(s.st_mode).is_dir()))
        {
            let reason = "a standard stream is a folder, which would lead out of the sandbox";
            return Err(Error::Unsafe(reason.into()));
        }
        let signals = Signals::catch().step("catch signals")?;
        let terminal = own.into_iter().find(|fd| isatty(fd));
        let terminal = terminal.map(|fd| open_terminal(channel, fd, budget)).transpose()?;
        let file_input = FileInput::relay().step("pass on standard input")?;

        let [input, output, errors] = own.map(|fd| match &terminal {
            Some(terminal) if isatty(fd) => terminal.slave(),
            _ => fd,
        });
        let input = file_input.as_ref().map_or(input, AsFd::as_fd);
        let copy = |fd: BorrowedFd| fd.try_clone_to_owned().step("pass on a standard stream");
        let streams = [copy(input)?, copy(output)?, copy(errors)?];
        Ok((
            Self { channel, signals, terminal, _file_input: file_input, asked_to_stop: false },
            streams,
        ))
    }

    /// Relays the terminal and signals, until the sandbox has something to report.
    pub(crate) fn attend(&mut self) -> Result<()> {
        loop {
            let mut fds = vec![
                PollFd::new(self.channel, PollFlags::IN),
                PollFd::new(&self.signals, PollFlags::IN),
            ];
            fds.extend(self.terminal.iter().flat_map(Terminal::interests));
            match poll(&mut fds, self.terminal.as_ref().and_then(Terminal::patience)) {
                Err(Errno::INTR) => continue,
                polled => polled.step("wait for the command")?,
            };
            // In the order of `fds`; the terminal's master comes third.
            let [reported, signalled, _, typed] =
                [0, 1, 2, 3].map(|index| fds.get(index).is_some_and(|fd| !fd.revents().is_empty()));
            if let Some(terminal) = &mut self.terminal {
                terminal.relay(typed);
            }
            if signalled {
                self.signals.take().into_iter().for_each(|signal| self.pass_on(signal));
            }
            if reported {
                return Ok(());
            }
        }
    }

    fn pass_on(&mut self, number: i32) {
        match (number, &mut self.terminal) {
            // Resizing the sandbox's terminal sends the signal.
            (libc::SIGWINCH, Some(terminal)) => return terminal.copy_size(),
            (libc::SIGCONT, Some(terminal)) => terminal.resume(),
            (libc::SIGTSTP, _) => self.asked_to_stop = true,
            _ => {}
        }
        let whole_job = signals::FOR_THE_JOB.contains(&number);
        // If the sandbox has gone, the next report says so.
        let _ = self.channel.send(&Request::Signal { number, whole_job }, &[]);
    }

    /// Stops as the program did, so that the caller's shell sees a stopped job.
    ///
    /// The monitor stops too, and with it the whole sandbox. Only the user can ask for that.
    pub(crate) fn stop_too(&mut self) {
        // A raw terminal sent Ctrl-Z to the sandbox alone, and not to the rest of the caller's job.
        let by_key = self.terminal.as_mut().is_some_and(Terminal::take_suspend_key);
        if !std::mem::take(&mut self.asked_to_stop) && !by_key {
            // Left stopped, it would keep the keyboard from the user.
            if self.terminal.as_ref().is_some_and(Terminal::is_raw) {
                self.pass_on(libc::SIGCONT);
            }
            return;
        }
        self.terminal.iter_mut().for_each(Terminal::release);
        let _ = self.channel.send(&Request::Pause(true), &[]);
        signals::stop(by_key);
        let _ = self.channel.send(&Request::Pause(false), &[]);
        self.pass_on(libc::SIGCONT);
    }
}

fn open_terminal(
    channel: &Channel,
    outer: BorrowedFd<'static>,
    budget: OutputBudget,
) -> Result<Terminal> {
    channel.send(&Request::OpenTerminal, &[]).step(TALK)?;
    let (report, fds) = channel.receive().step(TALK)?;
    match (report, <[_; 2]>::try_from(fds)) {
        (Report::Terminal, Ok([master, slave])) => {
            Terminal::new(outer, master, slave, budget).step("set up the terminal")
        }
        (Report::Failed(error), _) => Err(error),
        _ => Err("a descriptor was lost").step(TALK),
    }
}
