//! Speaking HTTP/2 to a client.

mod batch;
mod errors;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use lazaret_monitor::EventId;
use lazaret_rules::Refusal;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::batch::BatchedWrites;
use self::errors::Http2Stream;
use super::http::{IDLE_TIMEOUT, MAX_HEAD, infallible};
use super::peeked::{OPENING_TIMEOUT, PeekedStream};
use super::user_agent::UserAgent;
use crate::pipeline::Response;

const MAX_STREAMS: u32 = 256;
const STREAM_WINDOW: u32 = 256 * 1024;
/// Large enough that a few stalled uploads do not stop the others on their connection.
const CONNECTION_WINDOW: u32 = 16 * STREAM_WINDOW;

/// Serves HTTP/2 until the client is done. `record` writes the line of a malformed stream.
pub(super) async fn serve<F>(
    stream: PeekedStream,
    draining: &CancellationToken,
    answer: impl Fn(http::Request<Incoming>) -> F,
    record: impl Fn(&Refusal) -> EventId + Unpin,
    user_agent: UserAgent,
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
        .serve_connection(
            TokioIo::new(Http2Stream::new(BatchedWrites::new(stream), record, user_agent)),
            service,
        );
    let (mut connection, draining) = (pin!(connection), draining.child_token());
    let mut patience = OPENING_TIMEOUT;
    while let Some(waited) = draining.run_until_cancelled(timeout(patience, &mut connection)).await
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
