//! Relays between the caller's terminal and the sandbox's own.
//!
//! The program never holds the caller's terminal, so it cannot type into it, change its modes, or
//! read it from the background.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{
    LocalModes, OptionalActions, OutputModes, QueueSelector, SpecialCodeIndex, Termios, isatty,
    tcflush, tcgetattr, tcgetpgrp, tcgetwinsize, tcsetattr, tcsetwinsize,
};

use super::notice::Position;
use crate::output::{OutputBudget, write_patiently};

/// How often to look for what has no event: a move to the foreground, or a change of modes.
const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const CHUNK: usize = 4096;
/// More than a terminal can hold. A leftover process that keeps writing cannot delay the end.
const MAX_CHUNKS_AT_ONCE: usize = 64;
pub(crate) const LINE_MODES: LocalModes = LocalModes::ICANON.union(LocalModes::ECHO);

/// Ctrl-Z: plain, in kitty's encoding without and with Num Lock, and in xterm's.
const SUSPEND_KEYS: [&[u8]; 4] = [b"\x1a", b"\x1b[122;5u", b"\x1b[122;133u", b"\x1b[27;5;122~"];
/// How long a program may tidy up between that key and its stop.
const SUSPENDS_WITHIN: Duration = Duration::from_secs(10);

/// The two terminals. Dropping it gives the caller's back as it was.
pub(super) struct Terminal {
    keyboard: BorrowedFd<'static>,
    screen: BorrowedFd<'static>,
    master: OwnedFd,
    slave: OwnedFd,
    budget: OutputBudget,
    /// In a pipeline, others use the caller's terminal too. It then stays as it is, until the
    /// program departs from these modes of its own.
    shared_while: Option<LocalModes>,
    /// The caller's modes, while its terminal is raw.
    saved: Option<Termios>,
    /// Typed, and not yet accepted by the sandbox's terminal.
    typed: Vec<u8>,
    /// The caller's terminal gave an end of file, which has not been passed on yet.
    end_of_file: Option<u8>,
    suspend_typed: Option<Instant>,
    hung_up: bool,
    position: Position,
}

impl Terminal {
    pub(super) fn new(
        outer: BorrowedFd<'static>,
        master: OwnedFd,
        slave: OwnedFd,
        budget: OutputBudget,
    ) -> io::Result<Self> {
        ioctl_fionbio(&master, true)?;
        // From the background, the modes are those of the shell's line editor.
        let mut modes = if is_foreground(outer) { tcgetattr(outer)? } else { tcgetattr(&slave)? };
        let is_shared = !(isatty(stdin()) && isatty(stdout()));
        if is_shared {
            // The caller's terminal already echoes, edits lines and ends them.
            modes.local_modes |= LocalModes::EXTPROC;
            modes.output_modes -= OutputModes::OPOST;
        }
        tcsetattr(&slave, OptionalActions::Now, &modes)?;
        let mut terminal = Self {
            keyboard: outer,
            screen: [stdout(), stderr()].into_iter().find(|fd| isatty(fd)).unwrap_or(outer),
            master,
            slave,
            budget,
            shared_while: is_shared.then_some(modes.local_modes & LINE_MODES),
            saved: None,
            typed: Vec::new(),
            end_of_file: None,
            suspend_typed: None,
            hung_up: false,
            position: Position::default(),
        };
        terminal.resume();
        Ok(terminal)
    }

    pub(super) fn slave(&self) -> BorrowedFd<'_> {
        self.slave.as_fd()
    }

    pub(super) fn is_raw(&self) -> bool {
        self.saved.is_some()
    }

    /// Whether the user has just typed Ctrl-Z. Each press counts once.
    pub(super) fn take_suspend_key(&mut self) -> bool {
        self.suspend_typed.take().is_some_and(|typed| typed.elapsed() < SUSPENDS_WITHIN)
    }

    /// The master, and then the keyboard if it is ours to read.
    pub(super) fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let mut master = PollFlags::IN;
        master.set(PollFlags::OUT, !self.typed.is_empty());
        let keyboard = self.may_read().then(|| PollFd::new(&self.keyboard, PollFlags::IN));
        [PollFd::new(&self.master, master)].into_iter().chain(keyboard)
    }

    /// How long to wait for an event.
    pub(super) fn patience(&self) -> Option<&'static Timespec> {
        (!self.is_raw()).then_some(&GLANCE)
    }

    /// Moves what is waiting, in both directions.
    pub(super) fn relay(&mut self, keyboard_is_ready: bool) {
        self.take_if_needed();
        if keyboard_is_ready && self.may_read() {
            self.read_keyboard();
        }
        // With no line editing of its own, the terminal takes that character for an end only alone.
        if self.end_of_file.is_some() && !self.has_unread_input() {
            self.typed.extend(self.end_of_file.take());
        }
        if !self.typed.is_empty() {
            let accepted = write(&self.master, &self.typed).unwrap_or(0);
            self.typed.drain(..accepted);
        }
        self.show_output();
        if let Some(notice) = self.position.take_notice() {
            let _ = write_patiently(self.screen, notice.as_bytes());
        }
    }

    pub(super) fn copy_size(&self) {
        let _ = tcgetwinsize(self.screen).and_then(|size| tcsetwinsize(&self.master, size));
    }

    /// Catches up with the caller's terminal, which a shell may have had in the meantime.
    pub(super) fn resume(&mut self) {
        self.copy_size();
        self.release();
        self.take_if_needed();
    }

    /// Gives the caller's terminal its modes back.
    pub(super) fn release(&mut self) {
        self.show_output();
        if let Some(modes) = self.saved.take().filter(|_| is_foreground(self.keyboard)) {
            let _ = tcsetattr(self.keyboard, OptionalActions::Now, &modes);
        }
    }

    fn take_if_needed(&mut self) {
        if let Some(first) = self.shared_while
            && let Ok(mut modes) = tcgetattr(&self.slave)
            && modes.local_modes & LINE_MODES != first
        {
            self.shared_while = None;
            modes.local_modes -= LocalModes::EXTPROC;
            let _ = tcsetattr(&self.slave, OptionalActions::Now, &modes);
        }
        if self.shared_while.is_some() || self.is_raw() || !is_foreground(self.keyboard) {
            return;
        }
        let Ok(saved) = tcgetattr(self.keyboard) else { return };
        let mut raw = saved.clone();
        raw.make_raw();
        if !(isatty(stdin()) && isatty(stdout())) {
            // The rest of the pipeline still prints lines.
            raw.output_modes = saved.output_modes;
        }
        self.saved = tcsetattr(self.keyboard, OptionalActions::Now, &raw).ok().map(|()| saved);
    }

    fn may_read(&self) -> bool {
        // A pager further down the pipeline turns line editing off, and the keys are then its own.
        let gives_lines = || {
            isatty(stdin())
                && tcgetattr(self.keyboard)
                    .is_ok_and(|m| m.local_modes.contains(LocalModes::ICANON))
        };
        !self.hung_up
            && self.typed.is_empty()
            && self.end_of_file.is_none()
            && is_foreground(self.keyboard)
            && (self.is_raw() || gives_lines())
    }

    fn has_unread_input(&self) -> bool {
        poll(&mut [PollFd::new(&self.slave, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
    }

    fn read_keyboard(&mut self) {
        let mut chunk = [0; CHUNK];
        match (read(self.keyboard, &mut chunk), tcgetattr(self.keyboard)) {
            (Ok(0), Ok(modes)) => {
                self.end_of_file = Some(modes.special_codes[SpecialCodeIndex::VEOF])
            }
            (Ok(length @ 1..), _) => {
                self.typed.extend(&chunk[..length]);
                let is_typed = |key: &&[u8]| self.typed.windows(key.len()).any(|keys| keys == *key);
                if SUSPEND_KEYS.iter().any(is_typed) {
                    self.suspend_typed = Some(Instant::now());
                }
            }
            (Err(Errno::AGAIN | Errno::INTR), _) => {}
            _ => self.hung_up = true,
        }
    }

    fn show_output(&mut self) {
        let mut chunk = [0; CHUNK];
        for _ in 0..MAX_CHUNKS_AT_ONCE {
            let Ok(length @ 1..) = read(&self.master, &mut chunk) else { return };
            self.position.advance(&chunk[..length]);
            let _ = write_patiently(self.screen, self.budget.admit(&chunk[..length]));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.show_output();
        if self.is_raw() && is_foreground(self.keyboard) {
            // The terminal's answers to the program's queries are not for the caller's shell.
            let _ = tcflush(self.keyboard, QueueSelector::IFlush);
        }
        self.release();
    }
}

/// A terminal that does not control this process has no background.
fn is_foreground(terminal: BorrowedFd) -> bool {
    tcgetpgrp(terminal).map_or(true, |group| group == rustix::process::getpgrp())
}
