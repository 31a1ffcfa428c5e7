//! What becomes of an HTTP/1 head that hyper cannot read, where hyper would send an empty response.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::StatusCode;
use lazaret_monitor::Event;
use lazaret_rules::{Reason, Refusal};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::idle::Activity;
use crate::frontend::http::{MAX_HEAD, MAX_HEADERS};
use crate::frontend::peeked::PeekedStream;
use crate::pipeline::{Reply, refusal_response};

/// curl and others send these as they are, and origins take them. The `http` crate does not.
const UNESCAPED: &[u8] = b"\"<>`";
/// What follows the status line in hyper's own response.
const EMPTY_RESPONSE_END: &[u8] = b"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
const MAX_EMPTY_RESPONSE: usize = 96;
/// Closing with bytes unread resets the connection, and the client may then lose the answer.
const LINGER: (u64, Duration) = (1 << 20, Duration::from_secs(2));

/// Keeps what it takes to answer in hyper's place. It changes no byte unless hyper fails.
pub(super) struct Http1Stream {
    stream: PeekedStream,
    /// All that was read since a request line that may need escaping.
    doubtful_head: Vec<u8>,
    /// What looks like hyper's own response. It goes out after all if the connection goes on.
    delayed: Vec<u8>,
    activity: Activity,
}

/// A client that sent a head that cannot be read.
pub(crate) struct Malformed {
    stream: PeekedStream,
    status: StatusCode,
    refusal: Refusal,
}

impl Http1Stream {
    pub(super) fn new(stream: PeekedStream, activity: Activity) -> Self {
        activity.note_read();
        Self { stream, doubtful_head: Vec::new(), delayed: Vec::new(), activity }
    }

    pub(super) fn into_inner(self) -> PeekedStream {
        self.stream
    }

    /// After hyper is done. Returns the stream if its last head can be tried again, escaped.
    /// `unparsed` is how many bytes hyper had read past that head.
    pub(super) async fn finish(
        mut self,
        error: Option<hyper::Error>,
        unparsed: usize,
    ) -> Result<Option<PeekedStream>, Box<Malformed>> {
        // Anything else is a client that went away, which its requests' lines show.
        let Some(error) = error.filter(hyper::Error::is_parse) else {
            if !self.delayed.is_empty() && self.stream.write_all(&self.delayed).await.is_ok() {
                let _ = self.stream.shutdown().await;
            }
            return Ok(None);
        };
        let Self { mut stream, doubtful_head, delayed, .. } = self;
        // Otherwise it is an earlier request, or a body that looks like one.
        let head_length =
            doubtful_head.windows(4).position(|end| end == b"\r\n\r\n").map(|at| at + 4);
        let is_the_failed_one =
            head_length.is_some_and(|length| length + unparsed == doubtful_head.len());
        let failed_in_target = error.to_string().contains("URI") && !delayed.is_empty();
        if let Some(head) =
            escaped(&doubtful_head).filter(|_| is_the_failed_one && failed_in_target)
        {
            stream.put_back(&head);
            return Ok(Some(stream));
        }
        let status = delayed.get(9..12).and_then(|code| StatusCode::from_bytes(code).ok());
        let detail = match status {
            Some(StatusCode::URI_TOO_LONG) => "the request's URL is longer than 64 KiB".into(),
            Some(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE) => {
                format!(
                    "the request's head has over {} KiB or {MAX_HEADERS} headers",
                    MAX_HEAD >> 10
                )
            }
            _ => format!("the client sent no valid HTTP: {error}"),
        };
        let refusal = Refusal::new(Reason::BadRequest, detail);
        Err(Box::new(Malformed {
            stream,
            status: status.unwrap_or(StatusCode::BAD_REQUEST),
            refusal,
        }))
    }

    fn note(&mut self, read: &[u8]) {
        if let Some((target, is_whole)) = target_of(read) {
            let is_doubtful = !is_whole || read[target].iter().any(|byte| UNESCAPED.contains(byte));
            self.doubtful_head = if is_doubtful { read.into() } else { Vec::new() };
        } else if !self.doubtful_head.is_empty() {
            let head = &mut self.doubtful_head;
            let has_ended = head.len() > MAX_HEAD || head.windows(4).any(|end| end == b"\r\n\r\n");
            if has_ended { *head = Vec::new() } else { head.extend_from_slice(read) }
        }
    }

    fn poll_release(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.delayed.is_empty() {
            return Poll::Ready(Ok(()));
        }
        while !self.delayed.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.delayed))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => drop(self.delayed.drain(..written)),
            }
        }
        Pin::new(&mut self.stream).poll_flush(cx)
    }
}

impl Malformed {
    /// Notes the refusal in `event`, and tells the client.
    pub(crate) fn answer(self, event: &mut Event) {
        let Self { mut stream, status, refusal } = self;
        let (head, reply) = refusal_response(event, &refusal).into_parts();
        event.status = Some(status.as_u16());
        let Reply::Text(Some(body)) = &reply else { return };
        let mut text =
            format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
        for (name, value) in &head.headers {
            text += &format!("{name}: {}\r\n", value.to_str().unwrap_or_default());
        }
        let response = [text.as_bytes(), b"\r\n", body].concat();
        tokio::spawn(tokio::time::timeout(LINGER.1, async move {
            stream.write_all(&response).await?;
            stream.shutdown().await?;
            tokio::io::copy(&mut stream.take(LINGER.0), &mut tokio::io::sink()).await
        }));
    }
}

/// Where the target is, if these bytes start like a request line, and whether it ends in them.
fn target_of(bytes: &[u8]) -> Option<(std::ops::Range<usize>, bool)> {
    let start = 1 + bytes.iter().take(16).take_while(|byte| byte.is_ascii_uppercase()).count();
    let rest = bytes.get(start - 1..).filter(|_| start > 3)?.strip_prefix(b" ")?;
    let length = rest.iter().position(|byte| *byte <= b' ');
    (rest.starts_with(b"/") || rest.starts_with(b"http"))
        .then(|| (start..start + length.unwrap_or(rest.len()), length.is_some()))
}

/// `None` if there is nothing to escape.
fn escaped(head: &[u8]) -> Option<Vec<u8>> {
    let (target, _) = target_of(head)?;
    let mut escaped = head[..target.start].to_vec();
    for byte in &head[target.clone()] {
        match UNESCAPED.contains(byte) {
            true => escaped.extend(format!("%{byte:02X}").bytes()),
            false => escaped.push(*byte),
        }
    }
    escaped.extend_from_slice(&head[target.end..]);
    (escaped.len() > head.len()).then_some(escaped)
}

impl AsyncRead for Http1Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_release(cx))?;
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buf))?;
        self.activity.note_read();
        self.note(&buf.filled()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Http1Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.activity.set_unsent(true);
        ready!(self.poll_release(cx))?;
        if let [only] = bufs
            && only.len() <= MAX_EMPTY_RESPONSE
            && only.get(8..10) == Some(b" 4")
            && only.ends_with(EMPTY_RESPONSE_END)
        {
            self.delayed = only.to_vec();
            // So that it is released soon, if hyper goes on.
            cx.waker().wake_by_ref();
            return Poll::Ready(Ok(only.len()));
        }
        Pin::new(&mut self.stream).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // hyper flushes only once its own buffer is empty.
        ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        self.activity.set_unsent(!self.delayed.is_empty());
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.delayed.is_empty() {
            Pin::new(&mut self.stream).poll_shutdown(cx)
        } else {
            Poll::Ready(Ok(()))
        }
    }
}
