//! Tells whether a program has written to a file and not yet closed it.

use std::path::Path;

#[cfg(target_os = "linux")]
pub(crate) use linux::Writers;

/// Elsewhere there is no way to know.
#[cfg(not(target_os = "linux"))]
pub(crate) struct Writers;

#[cfg(not(target_os = "linux"))]
impl Writers {
    pub(crate) fn of(_: &Path) -> Self {
        Self
    }

    pub(crate) fn are_busy(&self) -> bool {
        false
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;

    use parking_lot::Mutex;
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use super::Path;

    pub(crate) struct Writers {
        path: PathBuf,
        events: Option<OwnedFd>,
        /// As the file's own watch shows it, and as its folder's does.
        states: Mutex<[State; 2]>,
    }

    #[derive(Default)]
    struct State {
        opened: usize,
        is_half_written: bool,
        was_just_opened: bool,
    }

    impl State {
        /// `touch` can modify a file without opening it, or open and close it without modifying it.
        fn see(&mut self, event: ReadFlags) {
            let was_just_opened =
                std::mem::replace(&mut self.was_just_opened, event.contains(ReadFlags::OPEN));
            if event.contains(ReadFlags::OPEN) {
                self.opened += 1;
            } else if event.contains(ReadFlags::MODIFY) {
                self.is_half_written = self.opened > 0;
            } else {
                self.opened = self.opened.saturating_sub(1);
                let is_done = event.contains(ReadFlags::CLOSE_WRITE) && !was_just_opened;
                self.is_half_written &= self.opened > 0 && !is_done;
            }
        }
    }

    impl Writers {
        pub(crate) fn of(path: &Path) -> Self {
            let events =
                inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).inspect_err(|error| {
                    tracing::warn!(
                        "cannot watch {} ({error}): replace it whole, or half of it may load",
                        path.display()
                    );
                });
            let writers = Self { path: path.into(), events: events.ok(), states: Mutex::default() };
            writers.are_busy();
            writers
        }

        pub(crate) fn are_busy(&self) -> bool {
            let Some(events) = &self.events else { return false };
            // The folder shows a new file's first writes; the file those that pass a bind mount.
            let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
            let writes = WatchFlags::OPEN | WatchFlags::MODIFY | WatchFlags::CLOSE;
            let file = inotify::add_watch(events, &real, writes).ok();
            let _ = inotify::add_watch(
                events,
                real.with_file_name("."),
                writes | WatchFlags::MOVED_TO | WatchFlags::DELETE,
            );

            let (name, mut buffer) =
                (real.file_name().map(OsStrExt::as_bytes), [MaybeUninit::uninit(); 1024]);
            let mut reader = inotify::Reader::new(events, &mut buffer);
            let mut states = self.states.lock();
            while let Ok(event) = reader.next() {
                let is_named = event.file_name().is_some_and(|own| Some(own.to_bytes()) == name);
                let is_replaced =
                    is_named && event.events().intersects(ReadFlags::MOVED_TO | ReadFlags::DELETE);
                if is_replaced || event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                    *states = Default::default();
                } else if is_named || Some(event.wd()) == file {
                    states[usize::from(is_named)].see(event.events());
                }
            }
            states.iter().any(|state| state.is_half_written)
        }
    }
}
