//! A body that is held in memory, so that what it says can be checked before any of it goes on.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use lazaret_protocols::Unreadable;
use lazaret_rules::{Reason, Refusal, Request};
use lazaret_vault::{Body, BodyBudget, BodyBuffer, BufferLimit, decode_body};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::caller::Account;

/// Before and after decoding.
pub(super) const MAX_REQUEST: usize = 64 << 20;
const MAX_TIME: Duration = Duration::from_secs(600);

/// A plain body of this size is read in a few milliseconds.
const MAX_READ_IN_PLACE: usize = 1 << 20;

/// Bounds the memory that decoding and parsing take, which no budget counts.
static READERS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).max(2))
});

pub(super) struct HeldBody {
    buffer: BodyBuffer,
    most: usize,
    deadline: Instant,
    /// Why no more is read.
    fault: Option<Unreadable>,
}

impl HeldBody {
    pub(super) fn new(body: Body, budget: BodyBudget, most: usize) -> Self {
        let (buffer, deadline) = (BodyBuffer::new(body, budget), Instant::now() + MAX_TIME);
        Self { buffer, most, deadline, fault: None }
    }

    /// What has arrived, as it was sent.
    pub(super) fn arrived(&self) -> &[u8] {
        self.buffer.bytes()
    }

    /// Returns false at its end, and at a limit.
    pub(super) async fn read_more(&mut self) -> Result<bool, Refusal> {
        if self.fault.is_some() || self.buffer.remaining().is_none() {
            return Ok(false);
        }
        self.fault = match self.buffer.read_frame(self.most, self.deadline).await? {
            None => None,
            Some(BufferLimit::TooLarge) => Some(self.too_large()),
            Some(BufferLimit::TooSlow) => Some(Unreadable::new("the body took over 10 minutes")),
            Some(BufferLimit::NoRoom) => return Err(no_room()),
        };
        Ok(true)
    }

    pub(super) async fn read_all(&mut self) -> Result<(), Refusal> {
        if self.buffer.remaining().is_some_and(|size| size > self.most as u64) {
            self.fault = Some(self.too_large());
        }
        while self.read_more().await? {}
        Ok(())
    }

    /// Reads all of it, and gives it to `reader`, decoded. Where that could take long it runs on
    /// another thread, for one of a sandbox's requests at a time.
    pub(super) async fn read_with<T: Send + 'static>(
        &mut self,
        request: &Request,
        account: &Account,
        reader: impl FnOnce(&Request, Result<Cow<'_, [u8]>, Unreadable>) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        self.read_all().await?;
        if self.arrived().len() <= MAX_READ_IN_PLACE
            && !request.headers().contains_key(CONTENT_ENCODING)
        {
            return Ok(reader(request, self.decoded(request.headers())));
        }
        let empty = Self::new(Body::default(), BodyBudget::new(0), 0);
        let (held, request) = (std::mem::replace(self, empty), request.clone());
        let read = move || (reader(&request, held.decoded(request.headers())), held);
        let (outcome, held) = read_aside(account, read).await?;
        *self = held;
        Ok(outcome)
    }

    /// All of it, once it has been read, without the codings that `headers` name.
    pub(super) fn decoded(&self, headers: &HeaderMap) -> Result<Cow<'_, [u8]>, Unreadable> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let fault = |cause: &str| Unreadable::new(format!("the body cannot be decoded: {cause}"));
        // The decoder passes over this label, which an origin may take at its word.
        let mut codings = headers.get_all(CONTENT_ENCODING).into_iter();
        if codings
            .any(|it| String::from_utf8_lossy(it.as_bytes()).to_lowercase().contains("chunked"))
        {
            return Err(fault("it is signed in chunks"));
        }
        let decoded =
            decode_body(headers, self.arrived(), self.most).map_err(|it| fault(&it.to_string()))?;
        match (decoded.is_cut, decoded.is_unfinished) {
            (true, _) => Err(self.too_large()),
            (_, true) => Err(fault("its compressed data is incomplete")),
            _ => Ok(decoded.bytes),
        }
    }

    /// Puts other bytes in its place. They count against the budget as the old ones did.
    pub(super) fn replace(&mut self, bytes: Vec<u8>) -> Result<(), Refusal> {
        self.buffer.rewrite(bytes).map_or(Ok(()), |_| Err(no_room()))
    }

    /// As [`Self::replace`], for a part of what has arrived.
    pub(super) fn splice(&mut self, place: Range<usize>, bytes: &[u8]) -> Result<(), Refusal> {
        self.buffer.splice(place, bytes).map_or(Ok(()), |_| Err(no_room()))
    }

    /// What was read, followed by what was not.
    pub(super) fn into_body(self) -> Body {
        self.buffer.into_body()
    }

    fn too_large(&self) -> Unreadable {
        Unreadable::new(format!("the body is over {} MiB", self.most >> 20))
    }
}

fn no_room() -> Refusal {
    Refusal::new(Reason::Overloaded, "too many bodies are being checked at once")
}

/// A body of Lazaret's own.
pub(super) fn whole(bytes: impl Into<Bytes>) -> Body {
    Some(bytes.into())
        .filter(|it| !it.is_empty())
        .map(|it| lazaret_vault::rejoined(it, None, None))
        .unwrap_or_default()
}

/// Runs a slow reader on another thread, once it is the sandbox's turn.
pub(crate) async fn read_aside<T: Send + 'static>(
    account: &Account,
    reader: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Refusal> {
    let turns = (account.reading_turn.clone().lock_owned().await, READERS.acquire().await);
    let reading = tokio::task::spawn_blocking(move || {
        let _turns = turns;
        reader()
    });
    reading.await.map_err(|_| Refusal::new(Reason::Overloaded, "its reader has failed"))
}
