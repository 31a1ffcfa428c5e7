//! Keeps real values out of what an origin sends back.

mod anchors;
mod backlog;
mod body;
mod coding;
mod compressed;
pub(crate) mod decoded;
mod decoder;
mod envelope;
mod escapes;
mod excerpt;
mod form;
mod head;
mod in_base64;
mod layer;
mod masker;
mod openings;
mod patterns;
mod range;
mod scanner;
mod session;
#[cfg(test)]
mod tests;
mod value_index;
mod watchlist;
mod websocket;
mod word_filter;

use std::io;
use std::sync::Arc;

use http::header::{CONTENT_TYPE, SEC_WEBSOCKET_EXTENSIONS};
use http::{HeaderValue, Method, Response, StatusCode, request, response};
use http_body::Body as _;
use http_body_util::BodyExt;
use lazaret_rules::{Reason, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};

use self::body::{Filter, Scrubbed};
use self::compressed::CompressedFilter;
use self::envelope::Envelopes;
use self::masker::Masker;
pub(crate) use self::patterns::SHORTEST_MASKED;
use self::range::Ranged;
pub use self::session::SessionMasker;
pub(crate) use self::value_index::ValueIndex;
pub(crate) use self::watchlist::{Watchlist, Watchlists};
use crate::Body;

/// Masks real values in the answer to one request.
#[derive(Clone)]
pub struct Scrubber {
    watchlist: Arc<Watchlist>,
    range: Option<Ranged>,
}

/// Why a compressed body was ended early: the error that its stream yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Abort {
    /// It holds a real value.
    #[error("the compressed response holds a real secret")]
    Secret,
    /// It cannot be decoded.
    #[error("the compressed response is corrupt, cut short or needs too large a window")]
    Corrupt,
    /// Too much of it went by without output that could be checked.
    #[error("the compressed response has a long stretch that cannot be checked for secrets")]
    Undecided,
    /// It decodes to absurdly much.
    #[error("the compressed response expands too far to be checked for secrets")]
    Bomb,
}

impl Scrubber {
    /// Adjusts a request so that its answer can be read, and returns the scrubber for that answer.
    pub(crate) fn prepare(watchlist: Arc<Watchlist>, head: &mut request::Parts) -> Scrubber {
        coding::narrow_offer(&mut head.headers);
        head.headers.remove(SEC_WEBSOCKET_EXTENSIONS);
        let range = range::widen(head, &watchlist);
        Scrubber { watchlist, range }
    }

    /// Masks the reason phrase and headers now, and the body and trailers as they stream. Refuses
    /// a response that cannot be read.
    pub fn response(
        &self,
        response: Response<Body>,
        method: &Method,
    ) -> Result<Response<Body>, Refusal> {
        let (mut head, mut body) = response.into_parts();
        if head.headers.contains_key(SEC_WEBSOCKET_EXTENSIONS) {
            return Err(unreadable("uses a WebSocket extension that was not offered"));
        }
        if !body.is_end_stream() {
            let filter = self.filter(&head, method)?;
            body = Scrubbed::new(body, filter, self.watchlist.clone()).boxed_unsync();
        }
        if let (Some(range), StatusCode::PARTIAL_CONTENT) = (self.range, head.status) {
            body = range.answer(&mut head, body)?;
        }
        head::mask(&self.watchlist.patterns(), &mut head);
        Ok(Response::from_parts(head, body))
    }

    /// Carries WebSocket frames from the origin to the sandbox until the origin closes its side.
    /// All output is flushed; shutting `to_sandbox` down is left to the caller.
    pub async fn websocket(
        &self,
        from_origin: impl AsyncRead + Unpin,
        to_sandbox: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        websocket::Relay::new(self.watchlist.clone(), from_origin, to_sandbox).run().await
    }

    fn filter(&self, head: &response::Parts, method: &Method) -> Result<Filter, Refusal> {
        let describes_another_body =
            method == Method::HEAD || head.status == StatusCode::NOT_MODIFIED;
        let codings =
            if describes_another_body { Vec::new() } else { coding::used(&head.headers)? };
        let media_type = media_type(head);
        if codings.is_empty() {
            let masker = Masker::new(self.watchlist.clone());
            return Ok(match Envelopes::of(&media_type) {
                Some(envelopes) => Filter::Messages(masker, envelopes),
                None => Filter::Plain(masker),
            });
        }
        if head.status == StatusCode::PARTIAL_CONTENT
            && range::sent_part(&head.headers).is_none_or(|(part, _)| part.start > 0)
        {
            return Err(unreadable("starts in the middle of a compressed body"));
        }
        let event_stream = media_type == b"text/event-stream";
        Ok(Filter::Compressed(Box::new(CompressedFilter::new(
            self.watchlist.clone(),
            &codings,
            event_stream,
        ))))
    }
}

/// `Content-Type` without its parameters, in lower case.
fn media_type(head: &response::Parts) -> Vec<u8> {
    let label = head.headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    label.split(|&byte| byte == b';').next().unwrap_or(label).trim_ascii().to_ascii_lowercase()
}

fn unreadable(because: &str) -> Refusal {
    let detail = format!("the response {because}, so it cannot be checked for secrets");
    Refusal::new(Reason::UpstreamProtocol, detail)
}
