//! The cap on standard output and error.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::fstat;

use crate::{Cap, Handle};

/// How long a reader has to take the last output of a program that was cut short.
pub(crate) const LAST_OUTPUT_WITHIN: Duration = Duration::from_secs(1);

type Relay = JoinHandle<io::Result<()>>;

/// How much more the program may print. Once that is spent, the sandbox is killed.
#[derive(Clone)]
pub(crate) struct OutputBudget {
    cap: Option<u64>,
    printed: Arc<AtomicU64>,
    handle: Handle,
}

impl OutputBudget {
    pub(crate) fn new(cap: Option<u64>, handle: Handle) -> Self {
        Self { cap, printed: Arc::default(), handle }
    }

    /// The part of `bytes` that may be passed on.
    pub(crate) fn admit<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let Some(cap) = self.cap else { return bytes };
        let room =
            cap.saturating_sub(self.printed.fetch_add(bytes.len() as u64, Ordering::Relaxed));
        if room >= bytes.len() as u64 {
            return bytes;
        }
        self.handle.kill_for(Cap::Output);
        &bytes[..room as usize]
    }

    /// Puts a counting pipe in front of each stream. The threads end with the sandbox.
    pub(crate) fn meter(&self, streams: Vec<&mut OwnedFd>) -> io::Result<Vec<Relay>> {
        let mut relays = Vec::new();
        let mut earlier: Option<((u64, u64), OwnedFd)> = None;
        for stream in streams {
            let file = fstat(&*stream).map(|file| (file.st_dev, file.st_ino))?;
            // After `2>&1` they share one pipe, which keeps their order.
            if let Some((_, pipe)) = earlier.take_if(|(same, _)| *same == file) {
                *stream = pipe;
                continue;
            }
            let (reader, writer) = io::pipe()?;
            earlier = Some((file, writer.try_clone()?.into()));
            let (target, budget) =
                (File::from(std::mem::replace(stream, writer.into())), self.clone());
            let pass_on = move || relay(reader, &target, |bytes| budget.admit(bytes));
            relays.push(std::thread::Builder::new().spawn(pass_on)?);
        }
        Ok(relays)
    }
}

/// Passes on as much of what comes through a pipe as `admit` gives back, until the pipe ends.
pub(crate) fn relay(
    mut reader: PipeReader,
    target: &File,
    admit: impl Fn(&[u8]) -> &[u8],
) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    loop {
        match reader.read(&mut chunk) {
            Ok(0) => return Ok(()),
            Ok(length) => write_patiently(target, admit(&chunk[..length]))?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Waits until the output has been passed on. A reader that has left is no error.
pub(crate) fn finish(relays: Vec<Relay>, is_cut_short: bool) -> io::Result<()> {
    let deadline = Instant::now() + LAST_OUTPUT_WITHIN;
    while is_cut_short && !relays.iter().all(Relay::is_finished) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    let ended = relays.into_iter().filter(|relay| !is_cut_short || relay.is_finished());
    let errors: Vec<_> = ended.filter_map(|relay| relay.join().ok()?.err()).collect();
    errors.into_iter().find(|error| error.kind() != io::ErrorKind::BrokenPipe).map_or(Ok(()), Err)
}

/// Writes everything, also to a stream that another program has made non-blocking.
pub(crate) fn write_patiently(target: impl std::os::fd::AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&target, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => {
                let _ = poll(&mut [PollFd::new(&target, PollFlags::OUT)], None);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
