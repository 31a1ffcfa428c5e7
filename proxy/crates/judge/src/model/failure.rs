//! Why a service gave no answer, and whether to ask again.

use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderMap, Response};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use lazaret_net::EndpointError;
use serde_json::Value;

use super::account::Trouble;

/// Where the APIs put an error's name, the most exact first.
const CODES: [&str; 5] = [
    "/error/details/error_code",
    "/error/details/0/reason",
    "/error/code",
    "/error/type",
    "/error/status",
];
const CUT_OFF: &str = "the model's answer was cut off";
const MESSAGES: [&str; 4] = ["/error/message", "/error", "/message", "/detail"];

/// Why a service gave no answer. It prints as a clause that quotes no message of the service,
/// since one could repeat the prompt.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{summary}")]
pub struct Failure {
    summary: String,
    message: Option<String>,
    cause: Cause,
    may_pass: bool,
    retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Prompt,
    Length,
    Key,
    Service,
}

impl Failure {
    /// The clause, followed by the service's own message: for the operator's terminal only.
    pub fn in_full(&self) -> String {
        match &self.message {
            Some(message) => format!("{self}: {message}"),
            None => self.to_string(),
        }
    }

    /// The service works, but what it said is no answer.
    pub(crate) fn no_answer(summary: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            message: None,
            cause: Cause::Prompt,
            may_pass: true,
            retry_after: None,
        }
    }

    pub(super) fn cut_off() -> Self {
        Self::no_answer(CUT_OFF)
    }

    pub(super) fn no_key() -> Self {
        Self { cause: Cause::Service, may_pass: false, ..Self::no_answer("its key cannot be read") }
    }

    pub(super) fn unreachable(error: &EndpointError) -> Self {
        let summary = match error.is_timeout() {
            true => "it did not answer in time".to_owned(),
            false => error.to_string(),
        };
        Self { cause: Cause::Service, ..Self::no_answer(summary) }
    }

    /// A status other than success. `quote` makes the service's words fit to show.
    pub(super) fn rejected(response: &Response<Bytes>, quote: impl Fn(&str) -> String) -> Self {
        let status = response.status().as_u16();
        let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        // Gemini wraps it in an array.
        let body = body.get(0).unwrap_or(&body);
        let first = |pointers: &[&str]| pointers.iter().find_map(|at| body.pointer(at)?.as_str());
        let code = first(&CODES).map(&quote).filter(|code| is_identifier(code));
        let trouble = Trouble::of(status, code.as_deref(), first(&MESSAGES));

        let may_pass = match header(response.headers(), "x-should-retry") {
            // It comes with 429 too, yet lasts until somebody pays.
            _ if trouble == Some(Trouble::Credit) => false,
            Some("true") => true,
            Some("false") => false,
            _ => matches!(status, 408 | 409 | 429 | 500..),
        };
        let is_about_key = status == 403 || trouble == Some(Trouble::Key);
        let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
        let why = trouble.map(|it| format!(": {}", it.in_words())).unwrap_or_default();
        Self {
            summary: format!("it answered {status}{code}{why}"),
            // A message about a key tends to show part of it.
            message: first(&MESSAGES).filter(|_| !is_about_key).map(quote),
            cause: match trouble {
                Some(Trouble::Key) => Cause::Key,
                None if matches!(status, 400 | 413 | 422) => Cause::Prompt,
                _ => Cause::Service,
            },
            may_pass,
            retry_after: retry_after(response.headers(), Timestamp::now()),
        }
    }

    /// The model answered, but may have been shown only a part of the prompt.
    pub(super) fn unread(summary: impl Into<String>) -> Self {
        Self { cause: Cause::Length, may_pass: false, ..Self::no_answer(summary) }
    }

    /// Names the time after which the service is worth asking again.
    pub(crate) fn lasting(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// Whether any other prompt would have failed too.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self.cause, Cause::Key | Cause::Service)
    }

    pub(super) fn is_about_key(&self) -> bool {
        self.cause == Cause::Key
    }

    pub(crate) fn is_cut_off(&self) -> bool {
        self.summary == CUT_OFF
    }

    /// Whether the service found the prompt, with the room asked for its answer, too long.
    pub(crate) fn is_too_long(&self) -> bool {
        let words = self.in_full().to_lowercase();
        self.cause == Cause::Prompt
            && self.message.is_some()
            && ["context", "tokens"].iter().any(|it| words.contains(it))
    }

    pub(crate) fn is_unread(&self) -> bool {
        self.cause == Cause::Length
    }

    /// Whether the same prompt may get an answer next time.
    pub(super) fn may_pass(&self) -> bool {
        self.may_pass
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let number = |name, per_second: f64| {
        let number: f64 = header(headers, name)?.parse().ok()?;
        Duration::try_from_secs_f64(number / per_second).ok()
    };
    let date = || {
        let date = DateTimeParser::new().parse_timestamp(header(headers, RETRY_AFTER.as_str())?);
        date.ok()?.duration_since(now).try_into().ok()
    };
    let wait = number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0));
    wait.or_else(date).map(|wait| wait.min(Duration::from_secs(3600)))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

fn is_identifier(text: &str) -> bool {
    (1..=48).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_each_of_its_forms() {
        let wait = |name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            retry_after(&headers, "2026-03-01T10:00:00Z".parse().unwrap()).map(|d| d.as_millis())
        };
        assert_eq!(wait("retry-after", "2"), Some(2000));
        assert_eq!(wait("retry-after", "0.5"), Some(500));
        assert_eq!(wait("retry-after-ms", "250"), Some(250));
        assert_eq!(wait("retry-after", "Sun, 01 Mar 2026 10:00:07 GMT"), Some(7000));
        assert_eq!(wait("retry-after", "99999999999"), Some(3_600_000));
        for useless in ["-1", "NaN", "inf", "soon", "Sun, 01 Mar 2026 09:00:00 GMT"] {
            assert_eq!(wait("retry-after", useless), None, "{useless}");
        }
    }
}
