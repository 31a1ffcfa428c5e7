//! Connections that pause, on a clock that only the tests move.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Context;

use http_body_util::BodyExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, DuplexStream, ReadBuf, duplex};
use tokio::time::{Instant, sleep};

use super::*;
use crate::pipeline::Reply;

const TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_secs(1);
const GET: &str = "GET /page HTTP/1.1\r\nHost: a\r\n\r\n";

/// Counts the calls that only hyper's start makes.
struct Starts(DuplexStream, Arc<AtomicUsize>);

impl AsyncRead for Starts {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buf)
    }
}

impl AsyncWrite for Starts {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, buf)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }

    fn is_write_vectored(&self) -> bool {
        self.1.fetch_add(1, Ordering::Relaxed);
        false
    }
}

struct Client {
    stream: DuplexStream,
    starts: Arc<AtomicUsize>,
    draining: CancellationToken,
}

impl Client {
    /// The server answers with the request's path and body. At `/early` it answers 10 kB first.
    fn connect() -> Self {
        let (stream, far) = duplex(1024);
        let (starts, draining) = (Arc::<AtomicUsize>::default(), CancellationToken::new());
        let (far, token) = (Starts(far, starts.clone()), draining.clone());
        let answer = async |request: http::Request<Incoming>| {
            let (head, body) = request.into_parts();
            let body = match head.uri.path() {
                "/early" => {
                    tokio::spawn(body.collect());
                    "x".repeat(10_000).into()
                }
                _ => body.collect().await.unwrap().to_bytes(),
            };
            let text = [head.uri.path().as_bytes(), &body, b"."].concat();
            Response::new(Reply::Text(Some(text.into())))
        };
        tokio::spawn(async move {
            serve(PeekedStream::new(Box::new(far)), TIMEOUT, &token, answer).await.is_ok()
        });
        Self { stream, starts, draining }
    }

    async fn send(&mut self, text: &str) {
        self.stream.write_all(text.as_bytes()).await.unwrap();
    }

    /// The body of the next response, or what came before the connection closed.
    async fn answer(&mut self) -> String {
        let mut text = String::new();
        while let Ok(byte) = self.stream.read_u8().await {
            text.push(byte.into());
            if let Some((_, body)) = text.split_once("\r\n\r\n").filter(|_| byte == b'.') {
                return body.to_owned();
            }
        }
        text
    }

    fn starts(&self) -> usize {
        self.starts.load(Ordering::Relaxed)
    }
}

#[tokio::test(start_paused = true)]
async fn hyper_is_kept_while_busy_and_dropped_at_each_pause() {
    let mut client = Client::connect();
    for starts in 1..=3 {
        for _ in 0..3 {
            client.send(GET).await;
            assert_eq!(client.answer().await, "/page.");
        }
        assert_eq!(client.starts(), starts);
        sleep(TIMEOUT - PAUSE).await;
    }
}

#[tokio::test(start_paused = true)]
async fn pause_at_any_byte_loses_nothing() {
    let post = "POST /a HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody";
    let chunked = "POST /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
    let requests = [post, chunked, GET].concat();
    for cut in 0..requests.len() {
        let mut client = Client::connect();
        // So that hyper has begun to wait for a head.
        sleep(Duration::from_millis(1)).await;
        client.send(&requests[..cut]).await;
        sleep(PAUSE).await;
        client.send(&requests[cut..]).await;
        for expected in ["/abody.", "/bhi.", "/page."] {
            assert_eq!(client.answer().await, expected, "after {cut} bytes");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn target_is_still_escaped_after_a_pause() {
    let mut client = Client::connect();
    sleep(PAUSE).await;
    client.send("GET /<a> HTTP/1.1\r\n\r\n").await;
    assert_eq!(client.answer().await, "/%3Ca%3E.");
}

#[tokio::test(start_paused = true)]
async fn response_that_the_client_has_yet_to_read_is_not_dropped() {
    let mut client = Client::connect();
    client.send("POST /early HTTP/1.1\r\nContent-Length: 4\r\n\r\n").await;
    sleep(PAUSE).await;
    client.send("body").await;
    sleep(PAUSE).await;
    assert_eq!(client.answer().await.len(), "/early.".len() + 10_000);
}

#[tokio::test(start_paused = true)]
async fn silent_or_trickling_client_has_one_timeout_in_all() {
    for trickles in [false, true] {
        let (mut client, start) = (Client::connect(), Instant::now());
        for byte in GET[..20].split_inclusive(|_| true).filter(|_| trickles) {
            sleep(PAUSE).await;
            client.send(byte).await;
        }
        assert_eq!(client.answer().await, "");
        assert_eq!(start.elapsed().as_secs(), TIMEOUT.as_secs());
        assert!(client.starts() <= 2);
    }
}

#[tokio::test(start_paused = true)]
async fn drain_closes_an_idle_connection_at_once() {
    let mut client = Client::connect();
    sleep(PAUSE).await;
    let start = Instant::now();
    client.draining.cancel();
    assert_eq!((client.answer().await, start.elapsed()), (String::new(), Duration::ZERO));
}
