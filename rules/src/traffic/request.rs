//! A request whose head has one meaning.

use std::fmt;
use std::sync::{Arc, OnceLock};

use http::request::Parts;
use http::uri::PathAndQuery;
use http::{HeaderMap, Method, Uri};

use lazaret_protocols::Message;
use lazaret_protocols::model::Kind;

use super::{Content, Methods, Readings, head};
use crate::action::Guards;
use crate::{Destination, Host, Refusal};

const MAX_PATH_BYTES: usize = 16 * 1024;

/// The head of a request. Every name in it agrees, and the path checked is the path sent.
#[derive(Clone)]
pub struct Request {
    /// Boxed, since each stage of the pipeline moves it.
    head: Box<Parts>,
    summary: Summary,
}

/// All of a request that rules look at. It is cheap to clone and to keep.
#[derive(Clone, Debug)]
pub struct Summary {
    pub(crate) facts: Arc<Facts>,
    /// Whether the rules that allowed it named a judge that can refuse.
    pub(crate) was_judged: bool,
    /// What it was taken for, if it is a WebSocket to a model API.
    pub(crate) model_socket: Option<Kind>,
    /// Those that its body was held against.
    pub(crate) guards: Guards,
}

pub(crate) struct Facts {
    pub(crate) destination: Destination,
    /// Every method that the request must pass as.
    pub(crate) methods: Methods,
    pub(crate) has_body: bool,
    /// A GET or HEAD with a body, which is an upload under a method that promises none.
    pub(crate) has_stray_body: bool,
    target: PathAndQuery,
    readings: Readings,
    /// Set before the decision, if a rule looks at more than the head.
    pub(crate) content: OnceLock<Arc<Content>>,
}

impl Request {
    /// Checks a head. `tunnel` is what CONNECT or the captured address named; with none, the
    /// request's URL must be absolute.
    pub fn parse(
        tunnel: Option<&Destination>,
        head: Parts,
        has_body: bool,
    ) -> Result<Self, Refusal> {
        if head.method.as_str().eq_ignore_ascii_case("CONNECT") {
            return Err(Refusal::bad_request("a tunnel cannot be opened inside another"));
        }
        let destination = head::destination(tunnel, &head)?;
        head::check_framing(&head)?;
        let target = target(&head.uri)?;
        let overrides = head::overrides(&head)?;
        let readings = Readings::of(target.path(), &overrides.paths)?;
        let method = match head::is_websocket(&head) {
            true if has_body => {
                return Err(Refusal::bad_request("a WebSocket handshake cannot have a body"));
            }
            true => Methods::WEBSOCKET,
            false => Methods::sent(head.method.as_str()),
        };
        let facts = Facts {
            destination,
            methods: method | overrides.methods,
            has_body,
            has_stray_body: has_body && matches!(head.method, Method::GET | Method::HEAD),
            target,
            readings,
            content: OnceLock::new(),
        };
        Ok(Self {
            head: Box::new(head),
            summary: Summary {
                facts: Arc::new(facts),
                was_judged: false,
                model_socket: None,
                guards: Guards::default(),
            },
        })
    }

    /// A request with no body and no headers of its own. The method `WS` makes a WebSocket handshake.
    pub fn from_line(method: &str, url: &str) -> Result<Self, Refusal> {
        Self::written(method, url, HeaderMap::new(), false)
    }

    pub(crate) fn written(
        method: &str,
        url: &str,
        headers: HeaderMap,
        has_body: bool,
    ) -> Result<Self, Refusal> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
        let (authority, target) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // A client would send punycode, which is all that `Uri` reads.
        let (host, port) = Host::parse_authority(authority)?;
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let builder = http::Request::builder().uri(format!("{scheme}://{host}{port}{target}"));
        let builder = match method {
            "WS" => builder.header("connection", "upgrade").header("upgrade", "websocket"),
            _ => builder.method(method),
        };
        let request = builder.body(()).map_err(|bad| Refusal::bad_request(bad.to_string()))?;
        let (mut head, ()) = request.into_parts();
        head.headers.extend(headers);
        Self::parse(None, head, has_body)
    }

    /// Where the request goes.
    pub fn destination(&self) -> &Destination {
        &self.facts().destination
    }

    /// The method, as sent.
    pub fn method(&self) -> &Method {
        &self.head.method
    }

    /// The path, as sent.
    pub fn path(&self) -> &str {
        self.facts().target.path()
    }

    /// The query, as sent, without its `?`.
    pub fn query(&self) -> Option<&str> {
        self.facts().target.query()
    }

    /// The headers, as sent.
    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// Whether this is a WebSocket handshake. No other `Upgrade` counts as one.
    pub fn is_websocket(&self) -> bool {
        self.facts().methods.intersects(Methods::WEBSOCKET)
    }

    /// Whether some origin could take this for a TRACE, and send the request back.
    pub fn is_trace(&self) -> bool {
        self.facts().methods.intersects(Methods::TRACE)
    }

    /// Whether a body follows the head.
    pub fn has_body(&self) -> bool {
        self.facts().has_body
    }

    /// Shows it to a reader, with `body` as its decoded body.
    pub fn show<T>(&self, body: &[u8], reader: impl FnOnce(&Message<'_>) -> T) -> T {
        let sent = if self.is_websocket() { "WS" } else { self.method().as_str() };
        self.facts().show(sent, self.headers(), body, reader)
    }

    /// What the rules have read of its body, if any had to.
    pub fn content(&self) -> Option<&Arc<Content>> {
        self.facts().content.get()
    }

    pub(crate) fn headers_mut(&mut self) -> &mut HeaderMap {
        &mut self.head.headers
    }

    pub(crate) fn facts(&self) -> &Facts {
        &self.summary.facts
    }

    pub(crate) fn summary(&self) -> &Summary {
        &self.summary
    }

    pub(crate) fn into_head(self) -> Parts {
        *self.head
    }
}

impl Facts {
    /// Shows its method and its URL to a reader, with no headers.
    pub(crate) fn show_line<T>(&self, reader: impl FnOnce(&Message<'_>) -> T) -> T {
        self.show(self.methods.names().next().unwrap_or("OTHER"), &HeaderMap::new(), &[], reader)
    }

    fn show<T>(
        &self,
        sent: &str,
        headers: &HeaderMap,
        body: &[u8],
        reader: impl FnOnce(&Message<'_>) -> T,
    ) -> T {
        let mut methods = vec![sent];
        self.methods.names().filter(|name| *name != sent).for_each(|name| methods.push(name));
        if self.methods.intersects(Methods::OTHER) && Methods::sent(sent) != self.methods {
            methods.push("OTHER");
        }
        let others: Vec<_> = self.paths().map(String::from_utf8_lossy).collect();
        let others = others.iter().map(|path| &**path).filter(|path| *path != self.target.path());
        let paths: Vec<_> = std::iter::once(self.target.path()).chain(others).collect();
        let (host, query) = (&self.destination.host.to_string(), self.query());
        reader(&Message { methods: &methods, host, paths: &paths, query, headers, body })
    }

    /// The path as written, then every other way to read it.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.readings.iter(self.target.path())
    }

    /// Those of [`Self::paths`] in which no `%2F` has become a slash.
    pub(crate) fn paths_keeping_escaped_slashes(&self) -> impl Iterator<Item = &[u8]> {
        self.readings.keeping_escaped_slashes(self.target.path())
    }

    pub(crate) fn query(&self) -> &str {
        self.target.query().unwrap_or_default()
    }
}

// Headers and the query can hold credentials, so `Debug` shows neither.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.method(), self.facts())
    }
}

impl fmt::Debug for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.destination, self.target.path())
    }
}

fn target(uri: &Uri) -> Result<PathAndQuery, Refusal> {
    match uri.path_and_query() {
        Some(target) if target.path().len() > MAX_PATH_BYTES => {
            Err(Refusal::bad_request("the path is longer than 16 KiB"))
        }
        Some(target) if target.path().starts_with('/') => Ok(target.clone()),
        _ => Err(Refusal::bad_request("the request has no path")),
    }
}
