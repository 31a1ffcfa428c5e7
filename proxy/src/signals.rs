//! The signals that a server obeys.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// What the operator wants.
#[derive(PartialEq)]
pub(crate) enum Requested {
    Reload,
    Stop,
}

pub(crate) struct Signals {
    hangup: Signal,
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub(crate) fn watch() -> io::Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    pub(crate) async fn next(&mut self) -> Requested {
        tokio::select! {
            _ = self.hangup.recv() => Requested::Reload,
            _ = self.interrupt.recv() => Requested::Stop,
            _ = self.terminate.recv() => Requested::Stop,
        }
    }

    pub(crate) async fn stop(&mut self) {
        while self.next().await != Requested::Stop {}
    }
}
