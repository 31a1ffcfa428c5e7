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

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::listen::{AcceptLoop, Arrival, ListenAddress, Listener};

    #[test]
    fn connections_take_turns_and_need_nothing_more_of_the_accepting_runtime() {
        let path = std::env::temp_dir().join(format!("lazaret-workers-{}", std::process::id()));
        let workers = Workers::start(NonZeroUsize::new(2).unwrap()).unwrap();
        let accepting = Builder::new_current_thread().enable_all().build().unwrap();
        let (accepted, mut count) = tokio::sync::mpsc::unbounded_channel();
        let clients = accepting.block_on(async {
            let listener = Listener::bind(&ListenAddress::Unix(path.clone()), None, 0o600).unwrap();
            let serve = async move |arrival: Arrival, _| {
                accepted.send(()).unwrap();
                let mut stream = arrival.open().await.unwrap();
                stream.read_u8().await.unwrap();
                let name = std::thread::current().name().unwrap().to_owned();
                stream.write_all(name.as_bytes()).await.unwrap();
            };
            tokio::spawn(AcceptLoop::default().run(listener.served_by(Some(workers)), serve));
            let clients = [(); 3].map(|()| UnixStream::connect(&path).unwrap());
            for _ in &clients {
                count.recv().await;
            }
            clients
        });
        drop(accepting);

        let threads = clients.map(|mut client| {
            let mut name = String::new();
            client.write_all(b"?").and_then(|()| client.read_to_string(&mut name)).unwrap();
            name
        });
        assert_eq!(threads, ["proxy-0", "proxy-1", "proxy-0"]);
    }
}
