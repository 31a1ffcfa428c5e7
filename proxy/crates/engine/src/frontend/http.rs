//! Speaking HTTP/2 to a client, and what both versions share.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use lazaret_monitor::EventId;
use lazaret_rules::Refusal;
use tokio::time::timeout;

use super::Frontend;
use super::http2_errors::Http2Stream;
use super::peeked::{OPENING_TIMEOUT, PeekedStream};
use crate::pipeline::Response;

/// How long a kept-alive connection may wait for its next request.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
pub(super) const MAX_HEAD: usize = 128 * 1024;
pub(super) const MAX_HEADERS: usize = 256;
const MAX_STREAMS: u32 = 256;
const STREAM_WINDOW: u32 = 256 * 1024;
/// Large enough that a few stalled uploads do not stop the others on their connection.
const CONNECTION_WINDOW: u32 = 16 * STREAM_WINDOW;

impl Frontend {
    /// Serves HTTP/2 until the client is done. `record` writes the line of a malformed stream.
    pub(super) async fn serve_http2<F>(
        &self,
        stream: PeekedStream,
        answer: impl Fn(http::Request<Incoming>) -> F,
        record: impl Fn(&Refusal) -> EventId + Unpin,
        is_curl: bool,
    ) where
        F: Future<Output = Response> + Send + 'static,
    {
        let has_asked = Arc::new(AtomicBool::new(false));
        let asks = has_asked.clone();
        let service = service_fn(move |request| {
            asks.store(true, Ordering::Relaxed);
            infallible(answer(request))
        });
        let connection = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(IDLE_TIMEOUT)
            .max_concurrent_streams(MAX_STREAMS)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(MAX_HEAD as u32)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(Http2Stream::new(stream, record, is_curl)), service);
        let (mut connection, draining) = (pin!(connection), self.draining.child_token());
        let mut patience = OPENING_TIMEOUT;
        while let Some(waited) =
            draining.run_until_cancelled(timeout(patience, &mut connection)).await
        {
            if waited.is_ok() {
                return;
            }
            if !has_asked.swap(false, Ordering::Relaxed) {
                break;
            }
            patience = IDLE_TIMEOUT;
        }
        // Open streams go on after this. A client that never asked anything has none.
        if patience == IDLE_TIMEOUT || has_asked.load(Ordering::Relaxed) {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

pub(super) fn infallible<F: Future>(
    response: F,
) -> impl Future<Output = Result<F::Output, Infallible>> {
    response.map(Ok)
}
