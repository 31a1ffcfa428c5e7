//! The first bytes of a tunnel, read to see what it carries and then put back.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use lazaret_net::Stream;
use lazaret_rules::{Host, Reason, Refusal, Scheme};
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use crate::listen::QuickAck;

/// How long a client has to send a tunnel's first bytes.
pub(super) const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
const TLS_HANDSHAKE_RECORD: u8 = 0x16;
const HTTP2_PREFACE: &[u8] = b"PRI ";
const FIRST_READ: usize = 8 * 1024;
const MAX_CLIENT_HELLO: usize = 64 * 1024;

/// What a client begins with.
pub(super) enum Protocol {
    Tls,
    PlainHttp1,
    PlainHttp2,
}

/// A stream that first gives back what was read ahead.
pub(super) struct PeekedStream {
    ahead: BytesMut,
    stream: Box<dyn Stream>,
    quick_ack: QuickAck,
}

impl PeekedStream {
    pub(super) fn new(stream: Box<dyn Stream>) -> Self {
        Self::with_quick_ack(stream, QuickAck::default())
    }

    /// `quick_ack` is that of the socket beneath `stream`.
    pub(super) fn with_quick_ack(stream: Box<dyn Stream>, quick_ack: QuickAck) -> Self {
        Self { ahead: BytesMut::new(), stream, quick_ack }
    }

    pub(super) fn quick_ack(&self) -> &QuickAck {
        &self.quick_ack
    }

    /// Has `bytes` read next.
    pub(super) fn put_back(&mut self, bytes: &[u8]) {
        self.ahead = [bytes, &self.ahead].concat()[..].into();
    }

    /// `None` if the client closes before it sends anything, as an unused pooled connection does.
    pub(super) async fn protocol(&mut self) -> Option<Protocol> {
        while self.ahead.len() < HTTP2_PREFACE.len() {
            self.read_more().await?;
        }
        Some(match self.ahead[0] {
            TLS_HANDSHAKE_RECORD => Protocol::Tls,
            _ if self.ahead.starts_with(HTTP2_PREFACE) => Protocol::PlainHttp2,
            _ => Protocol::PlainHttp1,
        })
    }

    /// The protocol with logins that the bytes which [`Self::protocol`] has read belong to.
    pub(super) fn login_scheme(&self) -> Option<Scheme> {
        let ssh = self.ahead.starts_with(b"SSH-").then_some(Scheme::Ssh);
        ssh.or(lazaret_protocols::postgres::is_opening(&self.ahead).then_some(Scheme::Postgres))
    }

    /// The name in the TLS ClientHello, if it has one.
    pub(super) async fn server_name(&mut self) -> Result<Option<Host>, Refusal> {
        let not_tls =
            || Refusal::new(Reason::BadRequest, "the client did not begin with a TLS handshake");
        let (mut acceptor, mut fed) = (Acceptor::default(), 0);
        while fed < MAX_CLIENT_HELLO {
            if fed == self.ahead.len() {
                self.read_more().await.ok_or_else(not_tls)?;
            }
            fed += acceptor.read_tls(&mut &self.ahead[fed..]).map_err(|_| not_tls())?;
            if let Some(accepted) = acceptor.accept().map_err(|_| not_tls())? {
                return accepted.client_hello().server_name().map(Host::parse).transpose();
            }
        }
        Err(not_tls())
    }

    /// Waits, without a buffer, until there is something to read. False if the client has left.
    pub(super) async fn has_more(&mut self) -> bool {
        poll_fn(|cx| {
            if self.ahead.is_empty() {
                let mut space = [MaybeUninit::uninit(); FIRST_READ];
                let mut read = ReadBuf::uninit(&mut space);
                let _ = ready!(Pin::new(&mut self.stream).poll_read(cx, &mut read));
                self.ahead.extend_from_slice(read.filled());
            }
            Poll::Ready(!self.ahead.is_empty())
        })
        .await
    }

    async fn read_more(&mut self) -> Option<()> {
        self.ahead.reserve(2048);
        let read = tokio::time::timeout(OPENING_TIMEOUT, self.stream.read_buf(&mut self.ahead));
        matches!(read.await, Ok(Ok(1..))).then_some(())
    }
}

impl AsyncRead for PeekedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.ahead.is_empty() {
            return Pin::new(&mut self.stream).poll_read(cx, buf);
        }
        let size = self.ahead.len().min(buf.remaining());
        buf.put_slice(&self.ahead[..size]);
        self.ahead.advance(size);
        if self.ahead.is_empty() {
            // Frees the buffer, which an idle connection would otherwise keep.
            self.ahead = BytesMut::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for PeekedStream {
    lazaret_net::delegate_writes!(stream);
}
