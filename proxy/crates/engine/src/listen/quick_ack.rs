//! Acknowledges a client's bytes at once while more are needed from it.
//!
//! Linux delays an acknowledgement by 40 ms, hoping to send it with an answer. A client with
//! Nagle's algorithm holds back its next write until then. Python's urllib3 turns that on for
//! every proxy, and writes a request's head and body apart.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// The switch for one connection. It starts off, since each such acknowledgement is a packet more.
#[derive(Clone, Default)]
pub(crate) struct QuickAck(Arc<AtomicBool>);

/// A socket that obeys a [`QuickAck`].
pub(crate) struct QuickAckSocket {
    socket: TcpStream,
    quick_ack: QuickAck,
    has_read: bool,
}

impl QuickAck {
    pub(crate) fn set(&self, is_on: bool) {
        self.0.store(is_on, Relaxed);
    }

    pub(crate) fn apply_to(&self, socket: TcpStream) -> QuickAckSocket {
        QuickAckSocket { socket, quick_ack: self.clone(), has_read: false }
    }
}

impl AsyncRead for QuickAckSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.socket).poll_read(cx, buf);
        if read.is_ready() {
            self.has_read = true;
        } else if self.quick_ack.0.load(Relaxed) && std::mem::take(&mut self.has_read) {
            // TCP_QUICKACK sends the ACK that is due. The kernel then turns it off again.
            #[cfg(target_os = "linux")]
            let _ = self.socket.set_quickack(true);
        }
        read
    }
}

impl AsyncWrite for QuickAckSocket {
    lazaret_net::delegate_writes!(socket);
}
