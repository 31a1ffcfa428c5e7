//! Speaking HTTP/1 to a client.

mod errors;
mod idle;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;

use self::errors::{Http1Stream, Malformed};
use self::idle::{Activity, HeadTimeout, Silence};
use super::http::{MAX_HEAD, MAX_HEADERS, infallible};
use super::peeked::PeekedStream;
use crate::pipeline::Response;

/// Serves until the client is done, or is idle during a drain. The client has `head_timeout` to
/// send each request's head.
pub(super) async fn serve<F: Future<Output = Response>>(
    mut stream: PeekedStream,
    head_timeout: Duration,
    draining: &CancellationToken,
    answer: impl Fn(http::Request<Incoming>) -> F,
) -> Result<(), Box<Malformed>> {
    // A token of its own, since each poll takes the token's lock.
    let (draining, activity) = (draining.child_token(), Activity::default());
    let mut timeout = HeadTimeout::new(activity.clone(), head_timeout);
    // The first head may wait behind the end of a TLS handshake, and a body behind its head.
    let quick_ack = stream.quick_ack().clone();
    quick_ack.set(true);
    let answer = |request: http::Request<Incoming>| {
        quick_ack.set(!request.body().is_end_stream());
        infallible(answer(request))
    };
    loop {
        let mut connection = http1::Builder::new()
            .timer(activity.clone())
            .header_read_timeout(head_timeout)
            .max_headers(MAX_HEADERS)
            .max_buf_size(MAX_HEAD)
            .title_case_headers(true)
            .auto_date_header(false)
            .serve_connection(
                TokioIo::new(Http1Stream::new(stream, activity.clone())),
                service_fn(&answer),
            )
            .with_upgrades();
        let (mut drain, mut is_draining) = (pin!(draining.cancelled()), false);
        let ending = poll_fn(|cx| {
            loop {
                if let Poll::Ready(outcome) = Pin::new(&mut connection).poll(cx) {
                    return Poll::Ready(Ok(outcome));
                }
                if is_draining || drain.as_mut().poll(cx).is_pending() {
                    return timeout.poll(cx).map(Err);
                }
                is_draining = true;
                Pin::new(&mut connection).graceful_shutdown();
            }
        });
        let ending = ending.await;
        // An upgrade has taken the stream.
        let Some(http1::Parts { io, read_buf: unparsed, .. }) = connection.into_parts() else {
            return Ok(());
        };
        match ending {
            Ok(outcome) => match io.into_inner().finish(outcome.err(), unparsed.len()).await? {
                Some(again) => stream = again,
                None => return Ok(()),
            },
            Err(Silence::TimedOut) => return Ok(()),
            Err(Silence::Idle) => {
                stream = io.into_inner().into_inner();
                stream.put_back(&unparsed);
                drop(unparsed);
                let more = draining.run_until_cancelled(stream.has_more());
                if timeout_at(timeout.deadline(), more).await != Ok(Some(true)) {
                    let _ = timeout_at(timeout.deadline(), stream.shutdown()).await;
                    return Ok(());
                }
            }
        }
    }
}

/// The connection of a CONNECT, without the layers that HTTP needed.
pub(super) fn tunnel_of(upgraded: Upgraded) -> Option<PeekedStream> {
    let parts = upgraded.downcast::<TokioIo<Http1Stream>>().ok()?;
    let mut stream = parts.io.into_inner().into_inner();
    stream.put_back(&parts.read_buf);
    Some(stream)
}
