//! What a caller asks of a governed sandbox, and what comes back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use lazaret_monitor::Trace;
use lazaret_rules::{PolicyError, parse_duration};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::launch::{CallOptions, Explanation, Outcome};

/// The largest call, as JSON.
pub(super) const MAX_CALL_BYTES: usize = 1 << 20;

/// A call as it is written, for the admin API and for MCP.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    command: Vec<String>,
    stdin: Option<String>,
    stdin_base64: Option<String>,
    folder: Option<String>,
    timeout: Option<Value>,
    env: Option<BTreeMap<String, String>>,
}

/// One command of one tool.
pub(super) struct ToolCall {
    pub(super) tool: String,
    pub(super) command: Vec<String>,
    pub(super) stdin: Vec<u8>,
    pub(super) options: CallOptions,
    pub(super) trace: Trace,
}

/// Why a call never reached the gate.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error("the policy no longer has the task {0}")]
    TaskGone(Arc<str>),
    #[error(transparent)]
    UnknownTool(PolicyError),
    #[error("{0}")]
    Malformed(String),
    #[error("the sandbox has been revoked or stopped")]
    Quarantined,
    #[error("{0} of the sandbox's commands and transfers are already running")]
    Busy(u32),
}

/// Output never breaks off inside a character.
pub(super) enum Piece {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Ended(Box<Ending>),
}

/// How a command ended.
#[derive(Serialize)]
pub(super) struct Ending {
    /// As `run` would exit.
    pub(super) exit: u8,
    #[serde(flatten)]
    pub(super) explanation: Explanation,
    /// Why Lazaret did not run it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    /// The changed files that programs outside the sandbox run or obey.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) review: Vec<String>,
    /// What went otherwise than it would have outside.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) notes: Vec<String>,
}

impl Arguments {
    pub(super) fn into_call(self, tool: String, trace: Trace) -> Result<ToolCall, CallError> {
        let Self { command, stdin, stdin_base64, folder, timeout, env } = self;
        let malformed = |why: &str| CallError::Malformed(why.into());
        if command.is_empty() || command.iter().any(|word| word.contains('\0')) {
            return Err(malformed(
                "`command` must be a program and its arguments, with no NUL in them",
            ));
        }
        let variables = Vec::from_iter(env.unwrap_or_default());
        if variables.iter().any(|(_, value)| value.contains('\0')) {
            return Err(malformed("a value under `env` cannot hold a NUL"));
        }
        let stdin = match (stdin, stdin_base64) {
            (Some(_), Some(_)) => {
                return Err(malformed("give `stdin` or `stdin_base64`, not both"));
            }
            (None, Some(text)) => BASE64_STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .map_err(|_| malformed("`stdin_base64` is not base64"))?,
            (text, None) => text.unwrap_or_default().into(),
        };
        let timeout =
            timeout.as_ref().map(parse_timeout).transpose().map_err(CallError::Malformed)?;
        let options =
            CallOptions { folder: folder.map(Into::into), timeout, variables, shared_caps: None };
        Ok(ToolCall { tool, command, stdin, options, trace })
    }
}

/// A bare number is in seconds.
fn parse_timeout(value: &Value) -> Result<Duration, String> {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let unit = if text.trim().parse::<f64>().is_ok() { "s" } else { "" };
    parse_duration(&format!("{text}{unit}")).map_err(|why| format!("`timeout`: {why}"))
}

impl Ending {
    pub(super) fn of((outcome, explanation): (Outcome, Explanation)) -> Self {
        let (review, error) = (outcome.review(), outcome.failure.map(|it| format!("{it:#}")));
        Self { exit: outcome.status, explanation, error, review, notes: outcome.notes }
    }
}
