//! Gives a reason, and a line in the trail, to the HTTP/2 streams that hyper resets without a word.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use lazaret_monitor::EventId;
use lazaret_rules::{Reason, Refusal};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::batch::BatchedWrites;
use crate::frontend::user_agent::UserAgent;

const FRAME_HEAD: usize = 9;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const GOAWAY: u8 = 7;
const END_STREAM_AND_HEADERS: u8 = 0x1 | 0x4;
const PROTOCOL_ERROR: [u8; 4] = [0, 0, 0, 1];
const HTTP_1_1_REQUIRED: [u8; 4] = [0, 0, 0, 13];
/// `:status: 400` in HPACK's static table.
const STATUS_400: u8 = 0x80 | 12;
const DETAIL: &str =
    "malformed HTTP/2 request; if its URL has a raw quote, < or >, percent-encode that";

/// Follows the frames that are written. hyper puts each frame's head, and all of a control frame,
/// in the first slice of a write.
pub(super) struct Http2Stream<F> {
    stream: BatchedWrites,
    /// Writes a refusal's line.
    record: F,
    /// What is still to be written of the current frame.
    frame_left: usize,
    /// The highest stream that has had a response. A malformed head is reset before any later one.
    last_answered: [u8; 4],
    user_agent: UserAgent,
}

impl<F: Fn(&Refusal) -> EventId> Http2Stream<F> {
    pub(super) fn new(stream: BatchedWrites, record: F, user_agent: UserAgent) -> Self {
        Self { stream, record, frame_left: 0, last_answered: [0; 4], user_agent }
    }

    /// It has no body, which would count against a window that hyper keeps.
    fn respond(&mut self, stream: [u8; 4]) {
        let id = (self.record)(&Refusal::new(Reason::BadRequest, DETAIL));
        self.last_answered = stream;
        // In HTTP/1.1 its URL can be escaped for it.
        if self.user_agent == UserAgent::Curl {
            return self.stream.add(&[&[0, 0, 4, RST_STREAM, 0], &stream, &HTTP_1_1_REQUIRED]);
        }
        let status = format!("lazaret; error=http_request_error; details=\"{DETAIL}\"");
        let mut block = vec![STATUS_400];
        for (name, value) in [
            ("lazaret-reason", "bad_request"),
            ("lazaret-id", &id.to_string()),
            ("proxy-status", &status),
        ] {
            // Literals that are not indexed leave HPACK's state alone.
            block.push(0);
            [name, value].into_iter().for_each(|text| push_literal(&mut block, text));
        }
        let length = (block.len() as u32).to_be_bytes();
        self.stream.add(&[&length[1..], &[HEADERS, END_STREAM_AND_HEADERS], &stream, &block]);
    }

    fn advance(&mut self, bytes: &[u8], written: usize) {
        let mut end = self.frame_left;
        for frame in frames(bytes, end).take_while(|frame| frame.start < written) {
            end = frame.end;
            match frame.kind {
                HEADERS => self.last_answered = self.last_answered.max(frame.stream),
                GOAWAY if frame.payload.get(4..8).is_some_and(|code| code != [0; 4]) => {
                    (self.record)(&Refusal::new(
                        Reason::BadRequest,
                        "the client broke the rules of HTTP/2",
                    ));
                }
                _ => {}
            }
        }
        self.frame_left = end.saturating_sub(written);
    }
}

struct Frame<'a> {
    start: usize,
    end: usize,
    kind: u8,
    stream: [u8; 4],
    /// It may be cut short, or run on into the next frames.
    payload: &'a [u8],
}

fn frames(bytes: &[u8], mut start: usize) -> impl Iterator<Item = Frame<'_>> {
    std::iter::from_fn(move || {
        let (&[a, b, c, kind, _, stream @ ..], payload) =
            bytes.get(start..)?.split_first_chunk::<FRAME_HEAD>()?;
        let end = start + FRAME_HEAD + u32::from_be_bytes([0, a, b, c]) as usize;
        Some(Frame { start: std::mem::replace(&mut start, end), end, kind, stream, payload })
    })
}

/// For a text of under 255 bytes.
fn push_literal(block: &mut Vec<u8>, text: &str) {
    let length = text.len() as u8;
    block.extend([length.min(127)].into_iter().chain(length.checked_sub(127)).chain(text.bytes()));
}

impl<F: Unpin> AsyncRead for Http2Stream<F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl<F: Fn(&Refusal) -> EventId + Unpin> AsyncWrite for Http2Stream<F> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let (this, first) = (self.get_mut(), bufs.first().map_or(&[][..], |first| first));
        let mut resets =
            frames(first, this.frame_left).filter(|it| it.kind == RST_STREAM).peekable();
        if let Some(reset) = resets.next_if(|reset| reset.start == 0) {
            if reset.payload.starts_with(&PROTOCOL_ERROR) && reset.stream > this.last_answered {
                this.respond(reset.stream);
            }
            // curl 7.88 loses a response if the reset that stops its upload is in the same TLS record.
            ready!(this.stream.poll_send(cx))?;
        }
        // Each later reset is left for a write that it begins.
        let written = ready!(match resets.next() {
            Some(reset) => Pin::new(&mut this.stream).poll_write(cx, &first[..reset.start]),
            None => Pin::new(&mut this.stream).poll_write_vectored(cx, bufs),
        })?;
        this.advance(first, written);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;
    use crate::frontend::peeked::PeekedStream;

    #[test]
    fn response_is_sent_apart_from_the_reset_after_it() {
        let (near, mut far) = duplex(1024);
        let near = BatchedWrites::new(PeekedStream::new(Box::new(near)));
        let mut near = Http2Stream::new(near, |_: &Refusal| EventId::nil(), UserAgent::Curl);
        let response = [0, 0, 1, HEADERS, END_STREAM_AND_HEADERS, 0, 0, 0, 1, STATUS_400];
        let reset = [0, 0, 4, RST_STREAM, 0, 0, 0, 0, 1, 0, 0, 0, 0];
        near.write_all(&[&response[..], &reset].concat()).now_or_never().unwrap().unwrap();
        let mut received = Vec::new();
        far.read_buf(&mut received).now_or_never().unwrap().unwrap();
        assert_eq!(received, response);
    }
}
