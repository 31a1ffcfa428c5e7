//! One connection to Valkey, over which commands go in batches.

use std::fmt::Display;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use lazaret_net::{Client, Endpoint, EndpointError, Stream};
use lazaret_rules::printable;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use redis_protocol::resp2::{decode, encode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use zeroize::Zeroizing;

use super::{FleetError, Valkey};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY: usize = 4 * 1024 * 1024;
/// The errors of a server that takes no writes but can be read: its memory or its disk is full.
/// `NOREPLICAS` is not among them, since it may come from a former primary that no longer gets the revocations.
const WRITE_REFUSALS: [&str; 2] = ["OOM ", "MISCONF "];

pub(super) struct Connection {
    stream: Box<dyn Stream>,
    unread: BytesMut,
    /// Why a write was refused, until somebody takes it.
    pub(super) refusal: Option<String>,
}

/// Commands that are sent together.
#[derive(Default)]
pub(super) struct Batch(Vec<OwnedFrame>);

/// The answer to one command, or a part of it.
pub(super) struct Reply(OwnedFrame);

impl Connection {
    pub(super) async fn open(
        client: &Client,
        valkey: &Valkey,
        at: &Endpoint,
    ) -> Result<Self, FleetError> {
        let client = match &valkey.ca_file {
            Some(path) => client.trusting(path).map_err(FleetError::from)?,
            None => client.clone(),
        };
        let client = client.showing(valkey.current_certificate().await?);
        let stream = in_time(async { client.stream(at).await.map_err(unreachable) });
        Ok(Self { stream: stream.await?, unread: BytesMut::new(), refusal: None })
    }

    pub(super) async fn log_in(
        &mut self,
        user: Option<&str>,
        password: Option<Zeroizing<String>>,
    ) -> Result<(), FleetError> {
        let mut batch = Batch::default();
        match (&user, &password) {
            (Some(user), Some(password)) => _ = batch.add(&[&"AUTH", user, &**password]),
            (None, Some(password)) => _ = batch.add(&[&"AUTH", &**password]),
            (Some(_), None) => {
                return Err(FleetError::from("the URL names a user, but there is no password"));
            }
            (None, None) => {}
        }
        // A server that does not know a command quotes its arguments.
        self.send(batch).await.map(drop).map_err(|error| match &password {
            Some(password) if error.0.contains(&**password) || error.0.contains("args") => {
                FleetError::from("it does not take the password")
            }
            _ => error,
        })
    }

    pub(super) async fn select(&mut self, database: u16) -> Result<(), FleetError> {
        let mut batch = Batch::default();
        if database != 0 {
            batch.add(&[&"SELECT", &database]);
        }
        self.send(batch).await.map(drop)
    }

    /// The replies, in the order of the commands. Any error but a refused write fails the batch.
    pub(super) async fn send(&mut self, Batch(commands): Batch) -> Result<Vec<Reply>, FleetError> {
        let mut bytes = Zeroizing::new(Vec::new());
        for command in &commands {
            let start = bytes.len();
            bytes.resize(start + command.encode_len(false), 0);
            encode::encode(&mut bytes[start..], command, false).map_err(FleetError::from)?;
        }
        in_time(async {
            self.stream.write_all(&bytes).await.map_err(FleetError::from)?;
            self.stream.flush().await.map_err(FleetError::from)?;
            let mut replies = Vec::with_capacity(commands.len());
            while replies.len() < commands.len() {
                match self.next_frame().await? {
                    OwnedFrame::Error(text)
                        if WRITE_REFUSALS.iter().any(|it| text.starts_with(it)) =>
                    {
                        self.refusal = Some(printable(&text).into());
                        replies.push(Reply(OwnedFrame::Null));
                    }
                    OwnedFrame::Error(text) => return Err(FleetError::from(printable(&text))),
                    frame => replies.push(Reply(frame)),
                }
            }
            Ok(replies)
        })
        .await
    }

    async fn next_frame(&mut self) -> Result<OwnedFrame, FleetError> {
        while self.unread.len() <= MAX_REPLY {
            if let Some((frame, size)) = decode::decode(&self.unread).map_err(|_| unexpected())? {
                self.unread.advance(size);
                return Ok(frame);
            }
            self.unread.reserve(64 * 1024);
            if self.stream.read_buf(&mut self.unread).await.map_err(FleetError::from)? == 0 {
                return Err(FleetError::from("it closed the connection"));
            }
        }
        Err(unexpected())
    }
}

impl Batch {
    /// Adds a command, and returns the place of its reply.
    pub(super) fn add(&mut self, words: &[&dyn Display]) -> usize {
        let words = words.iter().map(|word| OwnedFrame::BulkString(word.to_string().into_bytes()));
        self.0.push(OwnedFrame::Array(words.collect()));
        self.0.len() - 1
    }

    /// Returns how many commands that adds.
    pub(super) fn append(&mut self, Self(commands): Self) -> usize {
        let count = commands.len();
        self.0.extend(commands);
        count
    }
}

impl Reply {
    /// Every string in it, however deeply it is nested, in order.
    pub(super) fn strings(&self) -> Vec<&str> {
        let (mut strings, mut pending) = (Vec::new(), vec![&self.0]);
        while let Some(frame) = pending.pop() {
            match frame {
                OwnedFrame::Array(parts) => pending.extend(parts.iter().rev()),
                other => strings.push(other.as_str().unwrap_or_default()),
            }
        }
        strings
    }

    /// The members of a sorted set, each with its score.
    pub(super) fn scores(&self) -> impl Iterator<Item = (&str, i64)> {
        let mut strings = self.strings().into_iter();
        let pairs = std::iter::from_fn(move || strings.next().zip(strings.next()));
        // A score is a double, which some versions print with an exponent.
        pairs.filter_map(|(member, score)| Some((member, score.parse::<f64>().ok()? as i64)))
    }
}

/// An endpoint calls itself `http` or `https`, which is not what the operator wrote.
fn unreachable(error: EndpointError) -> FleetError {
    FleetError(error.to_string().replacen("reach http", "reach redis", 1))
}

pub(super) fn unexpected() -> FleetError {
    FleetError::from("it does not answer as Valkey and Redis do")
}

async fn in_time<T>(work: impl Future<Output = Result<T, FleetError>>) -> Result<T, FleetError> {
    let late = |_| FleetError(format!("it did not answer within {TIMEOUT:?}"));
    tokio::time::timeout(TIMEOUT, work).await.map_err(late)?
}
