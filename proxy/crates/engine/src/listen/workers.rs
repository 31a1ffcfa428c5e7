//! A thread for each core, on which connections stay for their whole life.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::runtime::{Builder, Handle};

/// Threads that each have a runtime of their own, and that last as long as the process.
///
/// The tasks of one request wake each other several times. On one thread that is a push to a
/// queue; between threads it is a system call and a cold cache.
pub struct Workers {
    runtimes: Vec<Handle>,
    turn: AtomicUsize,
}

impl Workers {
    /// Starts the threads.
    pub fn start(count: NonZeroUsize) -> io::Result<Arc<Self>> {
        let start_one = |number| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let handle = runtime.handle().clone();
            let thread = std::thread::Builder::new().name(format!("proxy-{number}"));
            thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
            Ok(handle)
        };
        let runtimes = (0..count.get()).map(start_one).collect::<io::Result<_>>()?;
        Ok(Arc::new(Self { runtimes, turn: AtomicUsize::new(0) }))
    }

    /// Each in turn.
    pub(super) fn next(&self) -> &Handle {
        &self.runtimes[self.turn.fetch_add(1, Ordering::Relaxed) % self.runtimes.len()]
    }
}
