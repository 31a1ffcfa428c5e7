//! Joins the frames of several responses into one TLS record and one system call.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::frontend::peeked::PeekedStream;

/// One TLS record.
const MAX_BATCH: usize = 16 * 1024;

/// h2 flushes after almost every DATA frame. Here a flush only has the connection polled again.
/// h2 begins each poll by reading, and the read sends what has gathered.
pub(super) struct BatchedWrites {
    stream: PeekedStream,
    batch: BytesMut,
    /// The stream has taken the batch, and may still hold some of it.
    needs_flush: bool,
    /// The stream will wake the connection once it has room.
    is_blocked: bool,
}

impl BatchedWrites {
    pub(super) fn new(stream: PeekedStream) -> Self {
        Self { stream, batch: BytesMut::new(), needs_flush: false, is_blocked: false }
    }

    /// Adds a short frame of Lazaret's own, even to a full batch.
    pub(super) fn add(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.batch.extend_from_slice(part));
    }

    /// Sends what has gathered.
    pub(super) fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_blocked = true;
        while !self.batch.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.batch))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.batch.advance(written),
            }
            self.needs_flush = true;
        }
        if self.needs_flush {
            // An idle connection keeps no buffer.
            self.batch = BytesMut::new();
            ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        }
        (self.needs_flush, self.is_blocked) = (false, false);
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for BatchedWrites {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // A client may send without reading, so a blocked write must not hold up the read.
        let _ = self.poll_send(cx)?;
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl AsyncWrite for BatchedWrites {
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
        let size: usize = bufs.iter().map(|buf| buf.len()).sum();
        if self.batch.len() + size > MAX_BATCH {
            ready!(self.poll_send(cx))?;
        }
        if size > MAX_BATCH {
            return Pin::new(&mut self.stream).poll_write_vectored(cx, bufs);
        }
        bufs.iter().for_each(|buf| self.batch.extend_from_slice(buf));
        Poll::Ready(Ok(size))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_blocked {
            ready!(self.poll_send(cx))?;
        }
        if self.batch.is_empty() {
            return Pin::new(&mut self.stream).poll_flush(cx);
        }
        cx.waker().wake_by_ref();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::task::{Wake, Waker};

    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

    use super::*;

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn pair(room: usize) -> (BatchedWrites, DuplexStream) {
        let (near, far) = duplex(room);
        (BatchedWrites::new(PeekedStream::new(Box::new(near))), far)
    }

    #[test]
    fn flush_wakes_the_connection_once_and_its_read_sends_the_batch() {
        let ((mut near, mut far), wakes) = (pair(4), Arc::new(Wakes::default()));
        let waker = Waker::from(wakes.clone());
        let cx = &mut Context::from_waker(&waker);
        near.write_all(b"one two").now_or_never().unwrap().unwrap();
        assert!(Pin::new(&mut near).poll_flush(cx).is_ready());
        assert!(far.read_u8().now_or_never().is_none());

        assert!(near.read_u8().now_or_never().is_none());
        // The client is not reading, and the connection must not spin.
        assert!(Pin::new(&mut near).poll_flush(cx).is_pending());
        assert_eq!(wakes.0.load(Ordering::Relaxed), 1);
        assert_eq!(far.read_u32().now_or_never().unwrap().unwrap().to_be_bytes(), *b"one ");
    }

    #[tokio::test]
    async fn writes_of_any_size_keep_their_order_and_end_before_the_shutdown() {
        let (mut near, mut far) = pair(1000);
        let sizes = [1, MAX_BATCH - 1, 1, MAX_BATCH, 9, 3 * MAX_BATCH, 5];
        let pieces = Vec::from_iter(sizes.iter().zip(0..).map(|(&size, byte)| vec![byte; size]));
        let writing = async {
            for piece in &pieces {
                near.write_all(piece).await.unwrap();
            }
            near.shutdown().await.unwrap();
        };
        let mut received = Vec::new();
        tokio::join!(writing, far.read_to_end(&mut received)).1.unwrap();
        assert!(received == pieces.concat());
    }
}
