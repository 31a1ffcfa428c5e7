//! Noticing that files have changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Files are polled, which also sees a symlink being swapped, as Kubernetes does.
const POLL: Duration = Duration::from_millis(250);

/// A file's inode, length and time of writing. `None` if it cannot be seen.
type Stamp = Option<(u64, u64, i64, i64)>;

/// Files, as they were when they were last read.
pub(crate) struct Watched(Vec<(PathBuf, Stamp)>);

impl Watched {
    pub(crate) fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut watched = Self(Vec::new());
        watched.follow(0, paths);
        watched
    }

    /// Call it before reading, so that a change during the read is not missed.
    pub(crate) fn mark_read(&mut self) {
        self.0.iter_mut().for_each(|(path, seen)| *seen = stamp(path));
    }

    /// Keeps the first `kept` files, and watches `paths` in place of the rest.
    pub(crate) fn follow(&mut self, kept: usize, paths: impl IntoIterator<Item = PathBuf>) {
        self.0.truncate(kept);
        self.0.extend(paths.into_iter().map(|path| (path.clone(), stamp(&path))));
    }

    /// Waits until `is_time`, or until the files have changed and then held still, so that half a
    /// save is not read. It also waits while they are `being_written`.
    pub(crate) async fn changed_or(
        &self,
        is_time: impl Fn() -> bool,
        being_written: impl Fn() -> bool,
    ) {
        let mut before = None;
        loop {
            tokio::time::sleep(POLL).await;
            let now: Vec<_> = self.0.iter().map(|(path, _)| stamp(path)).collect();
            let is_new = now.iter().ne(self.0.iter().map(|(_, seen)| seen));
            let is_due = if is_new { before.as_ref() == Some(&now) } else { is_time() };
            if !being_written() && is_due {
                return;
            }
            before = Some(now);
        }
    }
}

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}
