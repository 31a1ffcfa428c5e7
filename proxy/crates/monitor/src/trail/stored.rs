//! Reads a line of the trail back into an [`Event`], whichever version wrote it.

use std::ops::Deref;

use lazaret_rules::{Host, Origin, Reason, Signal};
use serde::de::{DeserializeOwned, Error};
use serde_json::{Map, Result, Value};

use crate::{Event, Kind, Trace, Verdict};

const LIMITS: [&str; 9] =
    ["cpu", "disk", "memory", "output", "pids", "spend", "time", "tokens", "upload"];

/// An [`Event`] that was read back. It lacks the values that only a later version knows, so decide
/// by the event, and show the [`text`](Self::text).
pub struct StoredEvent {
    event: Event,
    fields: Fields,
}

struct Fields(Map<String, Value>);

impl StoredEvent {
    /// Reads one line of JSON. An unknown kind counts as [`Kind::Admin`], from which nothing follows.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let fields = Fields(serde_json::from_slice(text)?);
        for name in ["id", "kind", "verdict"] {
            fields.get::<String>(name)?.ok_or_else(|| Error::missing_field(name))?;
        }
        let event = Event {
            time: fields.get("time")?.ok_or_else(|| Error::missing_field("time"))?,
            id: fields.text("id").and_then(|id| id.parse().ok()).unwrap_or_default(),
            kind: fields.known("kind").unwrap_or(Kind::Admin),
            task: fields.get("task")?,
            sandbox: fields.get("sandbox")?,
            tool: fields.get("tool")?,
            call: fields.text("call").and_then(|id| id.parse().ok()),
            params: fields.known("params").unwrap_or_default(),
            labels: fields.known("labels").unwrap_or_default(),
            trace: Trace { trace_id: fields.get("trace_id")?, step: fields.get("step")? },
            client: fields.known("client"),
            actor: fields.get("actor")?,
            method: fields.text("method").and_then(|method| method.parse().ok()),
            scheme: fields.known("scheme"),
            user: fields.get("user")?,
            host: fields.text("host").and_then(|host| Host::parse(host).ok()),
            port: fields.get("port")?,
            path: fields.get("path")?,
            websocket: fields.get("websocket")?.unwrap_or_default(),
            action_summary: fields.get("action_summary")?,
            command: fields.get("command")?.unwrap_or_default(),
            spawns: fields.get("spawns")?,
            review: fields.get("review")?.unwrap_or_default(),
            limit: fields.one_of("limit", &LIMITS, |name| name),
            signal: fields.one_of("signal", Signal::ALL, Signal::as_str),
            action: fields.known("action"),
            verdict: fields.known("verdict").unwrap_or(Verdict::Allow),
            observed: fields.get("observed")?.unwrap_or_default(),
            reason: fields.one_of("reason", Reason::ALL, Reason::as_str),
            detail: fields.get("detail")?,
            rule: fields.text("rule").map(Origin::parse),
            secrets: fields.get("secrets")?.unwrap_or_default(),
            status: fields.get("status")?,
            exit: fields.get("exit")?,
            judges: fields.known("judges").unwrap_or_default(),
            model: fields.get("model")?,
            tokens_in: fields.get("tokens_in")?,
            tokens_out: fields.get("tokens_out")?,
            tokens_estimated: fields.get("tokens_estimated")?.unwrap_or_default(),
            cost_usd: fields.get("cost_usd")?,
            bytes_up: fields.get("bytes_up")?,
            bytes_down: fields.get("bytes_down")?,
            duration_ms: fields.get("duration_ms")?,
            count: fields.get("count")?,
            replica: fields.get("replica")?,
            policy_version: fields.get("policy_version")?,
        };
        Ok(Self { event, fields })
    }

    /// Its kind, if this version knows it.
    pub fn known_kind(&self) -> Option<Kind> {
        self.fields.known("kind")
    }

    /// A field as it was written.
    pub fn text(&self, field: &str) -> Option<&str> {
        self.fields.text(field)
    }

    /// Each judge's name, verdict and reason, as they were written.
    pub fn judge_texts(&self) -> impl Iterator<Item = [&str; 3]> {
        let judges = self.fields.0.get("judges").and_then(Value::as_array).into_iter().flatten();
        judges
            .map(|judge| ["name", "verdict", "reason"].map(|key| judge[key].as_str().unwrap_or("")))
    }
}

impl Deref for StoredEvent {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.event
    }
}

impl Fields {
    /// A value of the wrong type means that the line is damaged.
    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.0.get(name).map_or(Ok(None), serde::Deserialize::deserialize)
    }

    /// For a field that a later version may give other values.
    fn known<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.get(name).ok()?
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    fn one_of<T: Copy>(&self, name: &str, all: &[T], name_of: fn(T) -> &'static str) -> Option<T> {
        let text = self.text(name)?;
        all.iter().copied().find(|value| name_of(*value) == text)
    }
}
