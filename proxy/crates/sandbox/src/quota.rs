//! The disk cap on `HOME`. It is a folder of the host's, which no mount option can bound, so it is
//! measured again and again.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use crate::{Cap, Handle};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// The pause is this many times the last measurement, which bounds the cost of a large `HOME`.
const PAUSE_FACTOR: u32 = 20;
/// What even an empty file is counted as, so that inodes are bounded too.
pub(crate) const LEAST_FILE_SIZE: u64 = 4096;

/// Dropping it ends the measuring.
pub(crate) struct Watch {
    home: PathBuf,
    limit: u64,
    _guard: Sender<()>,
}

impl Watch {
    /// Measures once more, for a command that has ended between two measurements.
    pub(crate) fn has_grown_past_cap(self) -> bool {
        size_of_tree(&self.home).is_none_or(|size| size > self.limit)
    }
}

/// Kills the sandbox if `home` grows past `cap`.
pub(crate) fn watch(home: PathBuf, cap: u64, handle: Handle) -> io::Result<Watch> {
    // What is there already does not stop a command, which may have come to clear it out.
    let limit = cap.max(size_of_tree(&home).unwrap_or(0));
    let (guard, dropped) = channel();
    let watch = Watch { home: home.clone(), limit, _guard: guard };
    std::thread::Builder::new().spawn(move || {
        let mut pause = SHORTEST_PAUSE;
        while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let started = Instant::now();
            if size_of_tree(&home).is_none_or(|size| size > limit) {
                return handle.kill_for(Cap::Disk);
            }
            pause = SHORTEST_PAUSE.max(started.elapsed() * PAUSE_FACTOR);
        }
    })?;
    Ok(watch)
}

/// What a folder counts toward a disk cap. None if a part is closed, and so could hold anything.
pub fn size_of_tree(root: &Path) -> Option<u64> {
    let (mut size, mut pending) = (0, vec![root.to_owned()]);
    let is_gone = |error: &io::Error| {
        matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    };
    while let Some(folder) = pending.pop() {
        let entries = match folder.join(".").read_dir() {
            Err(error) if is_gone(&error) => continue,
            entries => entries.ok()?,
        };
        for entry in entries.flatten() {
            let Ok(file) = entry.metadata() else { continue };
            size += (file.blocks() * 512).max(LEAST_FILE_SIZE);
            pending.extend(file.is_dir().then(|| entry.path()));
        }
    }
    Some(size)
}
