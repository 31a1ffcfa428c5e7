//! A terminal of gVisor's own, joined to the sandbox's. To gVisor that one is only a stream of bytes.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::{ioctl_fionbio, read, write};
use rustix::process::{Signal, kill_process_group};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, Winsize, isatty, tcgetattr, tcgetpgrp,
    tcgetwinsize, tcsetattr, tcsetwinsize,
};
use serde::{Deserialize, Serialize};

use crate::error::checked;
use crate::foreground::LINE_MODES;
use crate::output::write_patiently;
use crate::stage::program::open_terminal;

const CHUNK: usize = 4096;
/// More than a terminal can hold.
const MAX_CHUNKS_AT_ONCE: usize = 64;
const SIGNAL_KEYS: [(SpecialCodeIndex, Signal); 3] = [
    (SpecialCodeIndex::VINTR, Signal::INT),
    (SpecialCodeIndex::VQUIT, Signal::QUIT),
    (SpecialCodeIndex::VSUSP, Signal::TSTP),
];

/// What the guest's terminal starts with.
#[derive(Serialize, Deserialize)]
pub(super) struct Settings {
    /// The kernel's `termios`, with room to spare.
    modes: [u32; 16],
    size: (u16, u16),
    /// Which of the streams are the terminal.
    streams: Vec<usize>,
}

/// The sandbox's terminal, as init holds it.
pub(super) struct OuterTerminal {
    slave: OwnedFd,
    size: (u16, u16),
}

/// The program's terminal, as the guest holds it.
pub(super) struct InnerTerminal {
    outer: OwnedFd,
    master: OwnedFd,
    slave: OwnedFd,
    /// In a pipeline the caller's terminal echoes, until the program departs from these modes.
    shared_while: Option<LocalModes>,
    typed: Vec<u8>,
    /// At least as many bytes as the unfinished line has.
    line_length: usize,
    hung_up: bool,
}

impl OuterTerminal {
    pub(super) fn take(slave: &OwnedFd, streams: &[OwnedFd]) -> io::Result<(Self, Settings)> {
        let mut modes = [0; 16];
        // SAFETY: the kernel writes a `termios`, which is smaller than the array.
        checked(unsafe { libc::ioctl(slave.as_raw_fd(), libc::TCGETS, modes.as_mut_ptr()) })?;
        let mut this = Self { slave: slave.try_clone()?, size: (0, 0) };
        this.new_size();
        if !tcgetattr(slave)?.local_modes.contains(LocalModes::EXTPROC) {
            this.make_raw();
        }
        let streams = (0..streams.len()).filter(|index| isatty(&streams[*index])).collect();
        let settings = Settings { modes, size: this.size, streams };
        Ok((this, settings))
    }

    /// Leaves echo, editing and signals to the guest's.
    pub(super) fn make_raw(&self) {
        let Ok(mut modes) = tcgetattr(&self.slave) else { return };
        modes.make_raw();
        let _ = tcsetattr(&self.slave, OptionalActions::Now, &modes);
    }

    pub(super) fn new_size(&mut self) -> Option<(u16, u16)> {
        let size = tcgetwinsize(&self.slave).ok().map(|it| (it.ws_row, it.ws_col))?;
        (std::mem::replace(&mut self.size, size) != size).then_some(size)
    }
}

impl InnerTerminal {
    /// Puts it in the place of the sandbox's terminal among the streams.
    pub(super) fn open(settings: &Settings, streams: &mut [OwnedFd]) -> io::Result<Self> {
        let (master, slave) = open_terminal()?;
        // SAFETY: the kernel reads a `termios`, which is smaller than the array.
        checked(unsafe { libc::ioctl(slave.as_raw_fd(), libc::TCSETS, settings.modes.as_ptr()) })?;
        let mut outer = None;
        for index in &settings.streams {
            outer = Some(std::mem::replace(&mut streams[*index], slave.try_clone()?));
        }
        let outer = outer.ok_or(io::ErrorKind::NotFound)?;
        [&master, &outer].into_iter().try_for_each(|fd| ioctl_fionbio(fd, true))?;
        // Older versions of gVisor cannot open a process's own terminal by this name.
        if std::fs::File::open("/dev/tty").is_err() {
            std::fs::remove_file("/dev/tty")?;
            std::os::unix::fs::symlink("pts/0", "/dev/tty")?;
        }
        let modes = tcgetattr(&slave)?.local_modes;
        let shared_while = modes.contains(LocalModes::EXTPROC).then_some(modes & LINE_MODES);
        let this = Self {
            outer,
            master,
            slave,
            shared_while,
            typed: Vec::new(),
            line_length: 0,
            hung_up: false,
        };
        this.resize(settings.size.0, settings.size.1);
        Ok(this)
    }

    pub(super) fn slave(&self) -> io::Result<OwnedFd> {
        self.slave.try_clone()
    }

    pub(super) fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let mut master = PollFlags::IN;
        master.set(PollFlags::OUT, !self.typed.is_empty());
        let keyboard = self.may_read().then(|| PollFd::new(&self.outer, PollFlags::IN));
        [PollFd::new(&self.master, master)].into_iter().chain(keyboard)
    }

    pub(super) fn resize(&self, ws_row: u16, ws_col: u16) {
        let _ = tcsetwinsize(&self.master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 });
        // gVisor may not send it by itself.
        self.signal(Signal::WINCH);
    }

    /// Moves what is waiting, in both directions. Returns whether the program has just taken the terminal.
    pub(super) fn relay(&mut self) -> bool {
        let Ok(modes) = tcgetattr(&self.slave) else { return false };
        let has_taken =
            self.shared_while.take_if(|first| modes.local_modes & LINE_MODES != *first).is_some();
        let mut chunk = [0; CHUNK];
        match self.may_read().then(|| read(&self.outer, &mut chunk)) {
            Some(Ok(0)) if self.shared_while.is_some() => {
                self.typed.push(modes.special_codes[SpecialCodeIndex::VEOF])
            }
            Some(Ok(length @ 1..)) => {
                chunk[..length].iter().for_each(|key| self.press(*key, &modes))
            }
            None | Some(Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR)) => {}
            Some(_) => self.hung_up = true,
        }
        if !self.typed.is_empty() {
            let pass_on = || write(&self.master, &self.typed).unwrap_or(0);
            // gVisor ignores EXTPROC, and would echo a second time.
            let accepted = if self.shared_while.is_some() {
                self.without_echo(&modes, pass_on)
            } else {
                pass_on()
            };
            self.typed.drain(..accepted);
        }
        for _ in 0..MAX_CHUNKS_AT_ONCE {
            let Ok(length @ 1..) = read(&self.master, &mut chunk) else { break };
            let _ = write_patiently(&self.outer, &chunk[..length]);
        }
        has_taken
    }

    /// gVisor would leave a signal's key in the input, with all that was typed before it. Nor does it
    /// know the key that erases a line.
    fn press(&mut self, key: u8, modes: &Termios) {
        let is = |code, mode| {
            key != 0 && modes.special_codes[code] == key && modes.local_modes.contains(mode)
        };
        if let Some((_, signal)) =
            SIGNAL_KEYS.into_iter().find(|(code, _)| is(*code, LocalModes::ISIG))
        {
            if !modes.local_modes.contains(LocalModes::NOFLSH) {
                self.discard_input(modes);
            }
            self.signal(signal);
        } else if is(SpecialCodeIndex::VKILL, LocalModes::ICANON) {
            let erasers = self.erase_line(modes);
            self.typed.extend(erasers);
        } else {
            self.line_length =
                if b"\r\n".contains(&key) { 0 } else { CHUNK.min(self.line_length + 1) };
            self.typed.push(key);
        }
    }

    /// The keys that erase the unfinished line. More than it needs do no harm.
    fn erase_line(&mut self, modes: &Termios) -> Vec<u8> {
        let length =
            if modes.local_modes.contains(LocalModes::ICANON) { self.line_length } else { 0 };
        self.line_length = 0;
        vec![modes.special_codes[SpecialCodeIndex::VERASE]; length]
    }

    /// Otherwise the shell would read a command that was typed ahead, or half a password.
    fn discard_input(&mut self, modes: &Termios) {
        self.typed.clear();
        let erasers = self.erase_line(modes);
        self.without_echo(modes, || {
            let _ = write(&self.master, &erasers);
            let Ok(own) =
                rustix::fs::open("/dev/pts/0", OFlags::NONBLOCK | OFlags::NOCTTY, Mode::empty())
            else {
                return;
            };
            // An end of file that was typed reads as nothing, and more may follow it.
            let _ = (0..CHUNK).try_for_each(|_| read(&own, &mut [0; CHUNK]).map(drop));
        });
    }

    fn without_echo<T>(&self, modes: &Termios, action: impl FnOnce() -> T) -> T {
        let mut quiet = modes.clone();
        quiet.local_modes -= LocalModes::ECHO;
        let _ = tcsetattr(&self.slave, OptionalActions::Now, &quiet);
        let outcome = action();
        let _ = tcsetattr(&self.slave, OptionalActions::Now, modes);
        outcome
    }

    fn signal(&self, signal: Signal) {
        let job = tcgetpgrp(&self.slave).ok().filter(|job| !job.is_init());
        let _ = job.map(|job| kill_process_group(job, signal));
    }

    fn may_read(&self) -> bool {
        !self.hung_up && self.typed.is_empty()
    }
}
