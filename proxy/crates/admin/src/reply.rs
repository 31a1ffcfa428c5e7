//! What the API answers.

use std::convert::Infallible;
use std::fmt::Display;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde::Serialize;
use serde_json::json;

const MAX_MESSAGE: usize = 4096;
const JSON: &str = "application/json";

/// On every response. Trusted types, with no policy allowed, leave a script no way to make markup
/// from text.
const SAFEGUARDS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// A response.
pub struct Reply(Response<Body>);

/// Why a request was not carried out.
#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    kind: &'static str,
    message: String,
    header: Option<(HeaderName, HeaderValue)>,
}

impl Reply {
    /// 200, with a value as JSON.
    pub fn json(value: &impl Serialize) -> Result<Self, Problem> {
        let mut text = serde_json::to_vec(value).map_err(Problem::failed)?;
        text.push(b'\n');
        Ok(Self::content(JSON, text))
    }

    /// 200, with each piece sent as it comes. The stream is dropped if the caller leaves.
    pub fn stream(
        content_type: &'static str,
        pieces: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Self {
        let frames = pieces.map(|piece| Ok(Frame::data(piece)));
        Self::new(content_type, StreamBody::new(frames).boxed_unsync())
    }

    /// The same, with another status.
    pub fn with_status(mut self, status: StatusCode) -> Self {
        *self.0.status_mut() = status;
        self
    }

    /// The same, with the length that its stream must have.
    pub fn with_length(mut self, bytes: u64) -> Self {
        self.0.headers_mut().insert(CONTENT_LENGTH, bytes.into());
        self
    }

    pub(crate) fn content(content_type: &'static str, content: impl Into<Bytes>) -> Self {
        Self::new(content_type, Full::new(content.into()).boxed_unsync())
    }

    pub(crate) fn into_response(self) -> Response<Body> {
        self.0
    }

    fn new(content_type: &'static str, body: Body) -> Self {
        let mut response = Response::new(body);
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        for (name, value) in SAFEGUARDS {
            headers.insert(name, HeaderValue::from_static(value));
        }
        Self(response)
    }
}

impl Problem {
    pub(crate) fn is_forbidden(&self) -> bool {
        self.status == StatusCode::FORBIDDEN
    }

    /// `kind` is for programs, and `message` for people.
    pub fn new(status: StatusCode, kind: &'static str, message: impl Display) -> Self {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        Self { status, kind, message, header: None }
    }

    /// 400: the caller must change the request.
    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    /// 404.
    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    /// 500: Lazaret could not do it.
    pub fn failed(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "failed", message)
    }

    pub(crate) fn with_header(self, name: HeaderName, value: &str) -> Self {
        Self { header: value.parse().ok().map(|value| (name, value)), ..self }
    }
}

impl From<Problem> for Reply {
    fn from(Problem { status, kind, message, header }: Problem) -> Self {
        let body = json!({"error": {"type": kind, "message": message}});
        let mut reply = Self::content(JSON, format!("{body}\n")).with_status(status);
        reply.0.headers_mut().extend(header);
        reply
    }
}
