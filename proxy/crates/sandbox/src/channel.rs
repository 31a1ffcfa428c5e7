//! Messages and descriptors over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::{ioctl_fionread, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recv, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_FRAME: usize = 64 << 20;
/// Room for the three standard streams, the most that one message carries.
const DESCRIPTOR_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// One end of a connection. A frame is a length and that many bytes.
pub(crate) struct Channel(UnixStream);

impl Channel {
    /// A channel, and the other end for another process.
    pub(crate) fn pair() -> io::Result<(Self, OwnedFd)> {
        UnixStream::pair().map(|(near, far)| (Self(near), far.into()))
    }

    pub(crate) fn send(&self, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
        self.send_frame(&serde_json::to_vec(message)?, fds)
    }

    pub(crate) fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let (frame, fds) = self.receive_frame()?;
        Ok((serde_json::from_slice(&frame)?, fds))
    }

    /// For a peer that may be hostile: gives a message only once all of it has come.
    pub(crate) fn receive_if_whole<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let mut length = [0; size_of::<usize>()];
        let (peeked, _) = recv(&self.0, &mut length, RecvFlags::PEEK | RecvFlags::DONTWAIT)?;
        let waiting = (ioctl_fionread(&self.0)? as usize).checked_sub(length.len());
        if peeked > 0 && waiting.is_none_or(|waiting| waiting < usize::from_ne_bytes(length)) {
            // The socket stays readable, so the caller comes back at once.
            std::thread::sleep(Duration::from_millis(1));
            return Ok(None);
        }
        self.receive().map(|(message, _)| Some(message))
    }

    /// Makes sending fail that takes longer than this.
    pub(crate) fn limit_sending(&self, time: Duration) -> io::Result<()> {
        self.0.set_write_timeout(Some(time))
    }

    pub(crate) fn send_frame(&self, frame: &[u8], fds: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(io::Error::other("too many descriptors for one message"));
        }
        let length = frame.len().to_ne_bytes();
        let head = [IoSlice::new(&length)];
        let sent = retry_on_intr(|| sendmsg(&self.0, &head, &mut control, SendFlags::NOSIGNAL))?;
        (&self.0).write_all(&length[sent..])?;
        (&self.0).write_all(frame)
    }

    pub(crate) fn receive_frame(&self) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
        let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut length = [0; size_of::<usize>()];
        let mut head = [IoSliceMut::new(&mut length)];
        let received =
            retry_on_intr(|| recvmsg(&self.0, &mut head, &mut control, RecvFlags::CMSG_CLOEXEC))?;
        if received.bytes == 0 {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the sandbox has ended"));
        }
        let mut fds = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                fds.extend(rights);
            }
        }
        (&self.0).read_exact(&mut length[received.bytes..])?;
        let length = usize::from_ne_bytes(length);
        if length > MAX_FRAME {
            return Err(io::Error::other("a message is larger than 64 MiB"));
        }
        let mut frame = vec![0; length];
        (&self.0).read_exact(&mut frame)?;
        Ok((frame, fds))
    }

    /// Ends the connection, even if a forked child still holds a copy of this end.
    pub(crate) fn close(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket.into())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
