//! The untyped form of a line, for programs that were written against it.

#![allow(deprecated)]

use std::io;
use std::path::Path;

use jiff::Timestamp;
use lazaret_rules::{Destination, Host, Scheme};
use serde::Deserialize;

use super::reader::read_lines;
use crate::likely_scheme;

/// The fields of an [`Event`](crate::Event), as text. Fields and kinds that it does not know pass.
#[derive(Clone, Debug, Default, Deserialize)]
#[expect(missing_docs, reason = "each field is documented on `Event`")]
#[deprecated = "use `StoredEvent`"]
pub struct Line {
    pub time: Timestamp,
    pub id: String,
    pub kind: String,
    pub verdict: String,
    pub task: Option<String>,
    pub sandbox: Option<String>,
    pub tool: Option<String>,
    pub trace_id: Option<String>,
    pub step: Option<u64>,
    pub client: Option<String>,
    pub method: Option<String>,
    pub scheme: Option<String>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub path: Option<String>,
    #[serde(default)]
    pub websocket: bool,
    #[serde(default)]
    pub command: Vec<String>,
    pub limit: Option<String>,
    pub signal: Option<String>,
    pub action: Option<String>,
    #[serde(default)]
    pub observed: bool,
    pub reason: Option<String>,
    pub detail: Option<String>,
    pub rule: Option<String>,
    #[serde(default)]
    pub secrets: Vec<String>,
    pub status: Option<u16>,
    pub exit: Option<u8>,
    #[serde(default)]
    pub judges: Vec<JudgeLine>,
    pub bytes_up: Option<u64>,
    pub bytes_down: Option<u64>,
    pub duration_ms: Option<u64>,
    pub count: Option<u64>,
}

/// A [`Judgement`](crate::Judgement), read back.
#[derive(Clone, Debug, Deserialize)]
#[deprecated = "use `Judgement`"]
pub struct JudgeLine {
    /// The judge.
    pub name: String,
    /// What it said.
    pub verdict: String,
    /// Why.
    pub reason: String,
}

impl Line {
    /// Reads one line of JSON.
    pub fn parse(text: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(text)
    }

    /// Whether it was refused.
    pub fn is_denied(&self) -> bool {
        self.verdict == "deny"
    }

    /// Where it was bound. For a tunnel that never spoke, the scheme is guessed from the port.
    pub fn destination(&self) -> Option<Destination> {
        let (host, port) = (Host::parse(self.host.as_deref()?).ok()?, self.port?);
        let schemes =
            [Scheme::Https, Scheme::Http, Scheme::Tls, Scheme::Tcp, Scheme::Postgres, Scheme::Ssh];
        let named = schemes.into_iter().find(|s| Some(s.as_str()) == self.scheme.as_deref());
        let scheme = named.unwrap_or_else(|| likely_scheme(port));
        Some(Destination { scheme, host, port })
    }

    /// The method as a rule spells it: `WS` for a WebSocket, and none for a tunnel.
    pub fn rule_method(&self) -> Option<&str> {
        if self.websocket { Some("WS") } else { self.method.as_deref().filter(|m| *m != "CONNECT") }
    }
}

/// Shows `visit` every line of a trail, and returns how many could not be read as one.
#[deprecated = "use `read_events`"]
pub fn read_trail(path: &Path, visit: impl FnMut(Line)) -> io::Result<u64> {
    read_lines(path, Line::parse, visit)
}
