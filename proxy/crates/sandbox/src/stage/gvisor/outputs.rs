//! Pipes of gVisor's own for the program's output. A write to a closed pipe of the host's raises no SIGPIPE.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::thread::JoinHandle;

use rustix::termios::isatty;

use crate::output::relay;

/// Each pipe, with the stream that it stands for.
pub(super) struct Outputs(Vec<(PipeReader, File)>);

impl Outputs {
    /// `are_one` says that standard output and error are the same file, and must keep their order.
    pub(super) fn insert(streams: &mut [OwnedFd], are_one: bool) -> io::Result<Self> {
        let (mut pipes, mut earlier) = (Vec::new(), None);
        for stream in streams.iter_mut().skip(1).filter(|stream| !isatty(stream)) {
            if let Some(pipe) = earlier.take().filter(|_| are_one) {
                *stream = pipe;
                continue;
            }
            let (reader, writer) = io::pipe()?;
            earlier = Some(writer.try_clone()?.into());
            pipes.push((reader, std::mem::replace(stream, writer.into()).into()));
        }
        Ok(Self(pipes))
    }

    pub(super) fn count(&self) -> u32 {
        self.0.len() as u32
    }

    /// Starts a thread for each, so call it after the last `fork`.
    pub(super) fn relay(self) -> io::Result<Vec<JoinHandle<()>>> {
        let start = |(pipe, stream): (PipeReader, File)| {
            std::thread::Builder::new().spawn(move || drop(relay(pipe, &stream, |bytes| bytes)))
        };
        self.0.into_iter().map(start).collect()
    }
}
