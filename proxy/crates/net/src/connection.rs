//! One HTTP connection to an origin.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response, request};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use lazaret_rules::{Destination, Refusal};
use tokio::runtime;

use crate::descriptors::Counted;
use crate::pool::Lease;
use crate::replay::Outgoing;
use crate::tls::{Offer, Tls, TlsAlert};
use crate::{BoxError, CheckedAddr, ClientCertificate, Stream, failure, wire};

const MAX_HEAD: usize = 128 * 1024;
const MAX_HEADERS: usize = 256;
const STREAM_WINDOW: u32 = 1024 * 1024;
/// The connection's window covers them all, so a stalled stream never holds up its neighbours.
const MAX_STREAMS: u32 = 64;

/// The body of a request, on its way to an origin.
pub type RequestBody = http_body_util::combinators::UnsyncBoxBody<Bytes, BoxError>;

/// What a request needs of its connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UpstreamProtocol {
    /// Whichever version the origin prefers.
    Any,
    /// HTTP/1.1, on a connection that the request then takes over.
    WebSocket,
    /// HTTP/2 without TLS, where there is no negotiation: gRPC to an `http` destination.
    PlainHttp2,
}

pub(crate) struct Connection {
    pub(crate) sender: Sender,
    /// Unknown only where the corporate proxy resolved the name.
    pub(crate) peer: Option<CheckedAddr>,
    /// The origin takes each request on it for this certificate's.
    pub(crate) certificate: Option<ClientCertificate>,
    /// The one that drives it.
    pub(crate) runtime: Option<runtime::Id>,
}

pub(crate) enum Sender {
    Http1(http1::SendRequest<Outgoing>),
    Http2(Multiplexed),
}

#[derive(Clone)]
pub(crate) struct Multiplexed {
    sender: http2::SendRequest<Outgoing>,
    /// How many streams the origin takes. Each holder of this `Arc` but two is a stream.
    limit: Arc<AtomicUsize>,
}

/// How sending a request ended.
pub(crate) enum Attempt {
    Answered(Response<Incoming>),
    /// The origin provably did nothing with it, or no harm comes of a second time. It may go again.
    Unprocessed(request::Parts, Outgoing),
}

pub(crate) fn current_runtime() -> Option<runtime::Id> {
    runtime::Handle::try_current().ok().map(|handle| handle.id())
}

impl Connection {
    /// For a sender that this runtime has just made.
    pub(crate) fn new(
        sender: Sender,
        peer: Option<CheckedAddr>,
        certificate: Option<ClientCertificate>,
    ) -> Self {
        Self { sender, peer, certificate, runtime: current_runtime() }
    }

    pub(crate) fn with_sender(&self, sender: Sender) -> Self {
        Self { sender, certificate: self.certificate.clone(), ..*self }
    }
}

impl Sender {
    /// Begins to speak HTTP on a new connection.
    pub(crate) async fn over(
        stream: Box<dyn Stream>,
        tls: &Tls,
        to: &Destination,
        protocol: UpstreamProtocol,
        certificate: Option<&ClientCertificate>,
    ) -> Result<(Self, TlsAlert), Refusal> {
        let offer = if protocol == UpstreamProtocol::WebSocket {
            Offer::Http1
        } else {
            Offer::Http1AndHttp2
        };
        let (stream, agreed_on_http2, alert) = tls.secure(stream, to, offer, certificate).await?;
        let sender = if agreed_on_http2 || protocol == UpstreamProtocol::PlainHttp2 {
            Self::http2(stream).await
        } else {
            Self::http1(stream).await
        };
        Ok((sender.map_err(|failure| alert.refusal(&to.host).unwrap_or(failure))?, alert))
    }

    pub(crate) async fn http1(stream: Box<dyn Stream>) -> Result<Self, Refusal> {
        let (sender, driver) = http1::Builder::new()
            .title_case_headers(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .max_headers(MAX_HEADERS)
            .max_buf_size(MAX_HEAD)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|error| failure::refusal(&error))?;
        let counted = Counted::new();
        tokio::spawn(driver.with_upgrades().map(|_| drop(counted)));
        Ok(Self::Http1(sender))
    }

    async fn http2(stream: Box<dyn Stream>) -> Result<Self, Refusal> {
        let (sender, mut driver) = http2::Builder::new(TokioExecutor::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS)
            .max_header_list_size(MAX_HEAD as u32)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|error| failure::refusal(&error))?;
        let limit = Arc::new(AtomicUsize::new(MAX_STREAMS as usize));
        let (reported, counted) = (limit.clone(), Counted::new());
        let driving = std::future::poll_fn(move |cx| {
            let streams = driver.current_max_send_streams().min(MAX_STREAMS as usize);
            reported.store(streams, Ordering::Relaxed);
            Pin::new(&mut driver).poll(cx)
        });
        tokio::spawn(driving.map(|_| drop(counted)));
        Ok(Self::Http2(Multiplexed { sender, limit }))
    }

    pub(crate) fn is_closed(&self) -> bool {
        match self {
            Self::Http1(sender) => sender.is_closed(),
            Self::Http2(shared) => shared.sender.is_closed(),
        }
    }

    pub(crate) async fn send(
        &mut self,
        mut head: request::Parts,
        body: Outgoing,
        to: &Destination,
        is_reused: bool,
    ) -> Result<Attempt, Refusal> {
        // An origin may close an idle connection just as a request arrives (RFC 9112, section 9.3.1).
        let may_repeat = is_reused && head.method.is_idempotent() && body.is_end_stream();
        match self {
            Self::Http1(sender) => {
                let spare_head = may_repeat.then(|| head.clone());
                wire::shape_for_http1(&mut head, !body.is_end_stream())?;
                match sender.try_send_request(Request::from_parts(head, body)).await {
                    Ok(response) => Ok(Attempt::Answered(response)),
                    Err(mut failed) => match failed.take_message().map(Request::into_parts) {
                        Some((head, body)) => Ok(Attempt::Unprocessed(head, body)),
                        None => match spare_head.filter(|_| failure::was_closed(failed.error())) {
                            Some(head) => Ok(Attempt::Unprocessed(
                                head,
                                Outgoing::new(RequestBody::default()),
                            )),
                            None => Err(failure::refusal(failed.error())),
                        },
                    },
                }
            }
            Self::Http2(shared) => {
                let (spare_head, (body, recording)) = (head.clone(), body.record());
                wire::shape_for_http2(&mut head, to)?;
                let mut failed =
                    match shared.sender.try_send_request(Request::from_parts(head, body)).await {
                        Ok(response) => return Ok(Attempt::Answered(response)),
                        Err(failed) => failed,
                    };
                let unprocessed = failed.take_message().is_some()
                    || failure::was_turned_away(failed.error())
                    || may_repeat && failure::was_closed(failed.error());
                match unprocessed.then(|| recording.rewind()).flatten() {
                    Some(body) => Ok(Attempt::Unprocessed(spare_head, body)),
                    None => Err(failure::refusal(failed.error())),
                }
            }
        }
    }
}

impl Multiplexed {
    /// The pool's own copy and the connection's driver are not streams.
    pub(crate) fn streams(&self) -> usize {
        Arc::strong_count(&self.limit).saturating_sub(2)
    }

    pub(crate) fn has_room(&self) -> bool {
        self.streams() < self.limit.load(Ordering::Relaxed)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.limit, &other.limit)
    }
}

/// An origin's body. Dropping it gives the connection back to the pool.
pub struct ResponseBody {
    pub(crate) body: Incoming,
    pub(crate) lease: Lease,
}

impl ResponseBody {
    /// The address that it comes from, unless the corporate proxy chose that.
    pub fn peer(&self) -> Option<CheckedAddr> {
        self.lease.peer()
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Refusal;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Refusal>>> {
        Pin::new(&mut self.body).poll_frame(cx).map_err(|error| failure::refusal(&error))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
