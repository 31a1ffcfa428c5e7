//! A command's standard streams, seen from outside.

use std::io;
use std::os::fd::OwnedFd;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use super::Piece;

const PIECE_BYTES: usize = 32 * 1024;

pub(super) struct Pipes {
    stdin: pipe::Sender,
    stdout: pipe::Receiver,
    stderr: pipe::Receiver,
}

impl Pipes {
    /// Also returns the command's ends.
    pub(super) fn new() -> io::Result<(Self, [OwnedFd; 3])> {
        let ((input, stdin), (stdout, output), (stderr, errors)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let pipes = Self {
            stdin: pipe::Sender::from_owned_fd(stdin.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
            stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
        };
        Ok((pipes, [input.into(), output.into(), errors.into()]))
    }

    /// Feeds the command, and passes on as much of what it writes as `admit` says, until it has closed all three.
    pub(super) async fn relay(
        self,
        input: Vec<u8>,
        pieces: &mpsc::Sender<Piece>,
        admit: impl Fn(usize) -> usize,
    ) {
        let Self { mut stdin, stdout, stderr } = self;
        // A command is free to leave its input unread.
        let feed = async move { _ = stdin.write_all(&input).await };
        tokio::join!(
            feed,
            pass_on(stdout, Piece::Stdout, pieces, &admit),
            pass_on(stderr, Piece::Stderr, pieces, &admit),
        );
    }
}

async fn pass_on(
    mut pipe: pipe::Receiver,
    piece: fn(Vec<u8>) -> Piece,
    pieces: &mpsc::Sender<Piece>,
    admit: impl Fn(usize) -> usize,
) {
    let (mut bytes, mut is_open) = (Vec::new(), true);
    while is_open {
        bytes.reserve(PIECE_BYTES);
        is_open = pipe.read_buf(&mut bytes).await.is_ok_and(|read| read > 0);
        let rest = bytes.split_off(if is_open { whole_characters(&bytes) } else { bytes.len() });
        let mut whole = std::mem::replace(&mut bytes, rest);
        whole.truncate(admit(whole.len()));
        if !whole.is_empty() {
            let _ = pieces.send(piece(whole)).await;
        }
    }
}

/// The length without a last character that is still incomplete.
fn whole_characters(bytes: &[u8]) -> usize {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_incomplete = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if is_incomplete { tail.len() } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::whole_characters;

    #[test]
    fn only_an_incomplete_character_is_held_back() {
        let text = "aé€😀";
        for cut in 0..=text.len() {
            assert_eq!(whole_characters(&text.as_bytes()[..cut]), text.floor_char_boundary(cut));
        }
        assert_eq!(whole_characters(b"a\xff"), 2);
    }
}
