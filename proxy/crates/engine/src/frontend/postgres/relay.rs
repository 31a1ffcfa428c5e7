//! One direction of a session, message by message. A long one passes in pieces.

use std::io;

use bytes::{Buf, BytesMut};
use lazaret_protocols::Unreadable;
use lazaret_protocols::postgres::{HEAD, read_head};
use lazaret_rules::Refusal;
use lazaret_vault::SessionMasker;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// One TLS record.
pub(super) const PIECE: usize = 16 << 10;

/// Why no more is carried.
pub(super) enum End {
    Closed,
    Refused(Refusal),
}

/// It writes only when it would have to wait, so what arrives together leaves together.
pub(super) struct Relay<'a, R, W> {
    from: R,
    to: W,
    unread: BytesMut,
    unsent: Vec<u8>,
    masker: Option<&'a SessionMasker>,
    /// How much of a message that is not whole yet has been passed on.
    begun: usize,
    is_writing: bool,
}

impl<'a, R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Relay<'a, R, W> {
    pub(super) fn new(from: R, to: W, masker: Option<&'a SessionMasker>) -> Self {
        Self {
            from,
            to,
            unread: BytesMut::new(),
            unsent: Vec::new(),
            masker,
            begun: 0,
            is_writing: false,
        }
    }

    /// The next message's tag, and the length of its body.
    pub(super) async fn head(&mut self) -> Result<(u8, usize), End> {
        loop {
            match self.unread.first_chunk() {
                Some(head) => return Ok(read_head(*head)?),
                None => self.read_more().await?,
            }
        }
    }

    /// So many of the first bytes of its body.
    pub(super) async fn body(&mut self, length: usize) -> Result<&[u8], End> {
        self.unread.reserve((HEAD + length).saturating_sub(self.unread.len()));
        while self.unread.len() < HEAD + length {
            self.read_more().await?;
        }
        Ok(&self.unread[HEAD..HEAD + length])
    }

    /// Passes on the message, whose body has this length.
    pub(super) async fn pass(&mut self, length: usize) -> Result<(), End> {
        self.take(HEAD + length, true).await
    }

    pub(super) async fn skip(&mut self, length: usize) -> Result<(), End> {
        self.take(HEAD + length, false).await
    }

    /// Adds messages of Lazaret's own.
    pub(super) fn put(&mut self, messages: &[u8]) {
        self.unsent.extend_from_slice(messages);
    }

    pub(super) async fn flush(&mut self) -> Result<(), End> {
        self.masker.inspect(|masker| masker.mask(&mut self.unsent));
        let kept = self.masker.map_or(0, |masker| masker.overlap().min(self.begun));
        let ready = self.unsent.len().saturating_sub(kept);
        if ready > 0 {
            self.is_writing = true;
            self.to.write_all(&self.unsent[..ready]).await?;
            self.to.flush().await?;
            self.unsent.drain(..ready);
            self.is_writing = false;
        }
        Ok(())
    }

    /// Returns once the other side has left, unless that sends much first.
    pub(super) async fn wait_for_close(&mut self) {
        let most = self.unread.len() + 4 * PIECE;
        while self.unread.len() < most {
            self.unread.reserve(PIECE);
            if !matches!(self.from.read_buf(&mut self.unread).await, Ok(1..)) {
                return;
            }
        }
        std::future::pending().await
    }

    /// Lets go of the side that it reads from.
    pub(super) fn without_source(self) -> Relay<'a, tokio::io::Empty, W> {
        let Self { to, unread, unsent, masker, begun, is_writing, .. } = self;
        Relay { from: tokio::io::empty(), to, unread, unsent, masker, begun, is_writing }
    }

    /// Sends a last message, unless that would land in the middle of another.
    pub(super) async fn close(&mut self, last: &[u8]) {
        if self.begun == 0 && !self.is_writing {
            self.put(last);
            let _ = self.flush().await;
        }
        let _ = self.to.shutdown().await;
    }

    async fn take(&mut self, whole: usize, is_passed: bool) -> Result<(), End> {
        let mut left = whole;
        loop {
            let piece = left.min(self.unread.len()).min(PIECE);
            if is_passed {
                self.unsent.extend_from_slice(&self.unread[..piece]);
                self.begun += piece;
            }
            self.unread.advance(piece);
            left -= piece;
            match left {
                0 => break,
                _ if self.unread.is_empty() => self.read_more().await?,
                _ => self.flush().await?,
            }
        }
        self.begun = 0;
        if whole > 2 * PIECE {
            // Gives back the room that a long statement took.
            self.unread = BytesMut::from(&self.unread[..]);
        }
        Ok(())
    }

    async fn read_more(&mut self) -> Result<(), End> {
        self.flush().await?;
        if self.unread.capacity() - self.unread.len() < PIECE / 4 {
            self.unread.reserve(PIECE);
        }
        match self.from.read_buf(&mut self.unread).await? {
            0 => Err(End::Closed),
            _ => Ok(()),
        }
    }
}

/// One message of a login, and not a byte more.
pub(super) async fn read_message(
    stream: &mut (impl AsyncRead + Unpin),
    most: usize,
) -> io::Result<(u8, Vec<u8>)> {
    let mut head = [0; HEAD];
    stream.read_exact(&mut head).await?;
    let fitting = read_head(head).ok().filter(|(_, length)| *length <= most);
    let (tag, length) =
        fitting.ok_or_else(|| io::Error::other("a message has an impossible length"))?;
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await?;
    Ok((tag, body))
}

impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

impl From<Refusal> for End {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Unreadable> for End {
    fn from(cause: Unreadable) -> Self {
        Self::Refused(super::refusal::unreadable(cause))
    }
}
