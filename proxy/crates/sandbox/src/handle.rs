//! What any thread can do to a sandbox.

use std::io;
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::de::DeserializeOwned;

use crate::channel::Channel;
use crate::message::{Query, SOCKETS};
use crate::{Cap, Usage};

/// Outlives its sandbox harmlessly: it then kills nothing, and its queries fail.
#[derive(Clone)]
pub struct Handle(Arc<Shared>);

struct Shared {
    control: Arc<Channel>,
    queries: OnceLock<Mutex<Channel>>,
    /// Set by the first kill, to the cap that it was for.
    killed: OnceLock<Option<Cap>>,
    refused_ports: Mutex<Vec<u16>>,
    left_running: OnceLock<Vec<String>>,
}

impl Handle {
    pub(crate) fn new(control: Arc<Channel>) -> Self {
        Self(Arc::new(Shared {
            control,
            queries: OnceLock::new(),
            killed: OnceLock::new(),
            refused_ports: Mutex::default(),
            left_running: OnceLock::new(),
        }))
    }

    /// Kills everything inside. The program's status is then that of SIGKILL.
    pub fn kill(&self) {
        self.end(None);
    }

    /// Measures the sandbox. It blocks for about as long as `ps` would.
    pub fn usage(&self) -> io::Result<Usage> {
        self.ask(&Query::Usage).map(|(usage, _)| usage)
    }

    /// A TCP socket that is not connected yet, and does not block. Its loopback is the sandbox's.
    pub fn tcp_socket(&self, ipv6: bool) -> io::Result<TcpStream> {
        self.socket(&Query::Socket { ipv6 }).map(TcpStream::from)
    }

    /// A Unix socket that listens inside, and its path there. Ask for it before the program starts.
    pub fn unix_listener(&self, name: &str) -> io::Result<(UnixListener, String)> {
        Ok((self.socket(&Query::Listener(name.into()))?.into(), format!("{SOCKETS}/{name}")))
    }

    /// The ports of the sandbox's `127.0.0.1` at which a connection found no listener, oldest first.
    /// It is empty on a host where they cannot be watched.
    pub fn refused_ports(&self) -> Vec<u16> {
        self.0.refused_ports.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The names of the processes that were killed because the program had ended.
    pub fn left_running(&self) -> &[String] {
        self.0.left_running.get().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn note_left_running(&self, names: Vec<String>) {
        self.0.left_running.get_or_init(|| names);
    }

    pub(crate) fn note_refused_port(&self, port: u16) {
        self.0.refused_ports.lock().unwrap_or_else(PoisonError::into_inner).push(port);
    }

    /// As [`Self::kill`], for a cap that the caller itself keeps.
    pub fn kill_for(&self, cap: Cap) {
        self.end(Some(cap));
    }

    /// Whether it was killed, and for which cap.
    pub(crate) fn killed(&self) -> Option<Option<Cap>> {
        self.0.killed.get().copied()
    }

    pub(crate) fn control(&self) -> &Channel {
        &self.0.control
    }

    pub(crate) fn take_queries(&self, channel: Channel) {
        self.0.queries.get_or_init(|| Mutex::new(channel));
    }

    fn end(&self, cap: Option<Cap>) {
        self.0.killed.get_or_init(|| cap);
        self.0.control.close();
    }

    fn socket(&self, question: &Query) -> io::Result<OwnedFd> {
        let (failure, mut fds): (Option<String>, _) = self.ask(question)?;
        fds.pop()
            .ok_or_else(|| io::Error::other(failure.unwrap_or_else(|| "out of descriptors".into())))
    }

    fn ask<T: DeserializeOwned>(&self, question: &Query) -> io::Result<(T, Vec<OwnedFd>)> {
        let channel = self.0.queries.get().ok_or(io::ErrorKind::NotConnected)?;
        let channel = channel.lock().unwrap_or_else(PoisonError::into_inner);
        channel.send(question, &[])?;
        channel.receive()
    }
}
