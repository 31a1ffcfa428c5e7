//! The clients that need handling of their own, by the `User-Agent` of their CONNECT.

use http::HeaderMap;
use http::header::USER_AGENT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UserAgent {
    /// It tries a request again in HTTP/1.1 if it is told to.
    Curl,
    /// It hangs if libcurl reads past the end of a push. Over HTTP/2, libcurl 7.88 does so when
    /// flow control holds back the last 2 KiB.
    Git,
    /// Also a redirected connection, which has no CONNECT.
    Other,
}

impl UserAgent {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        match headers.get(USER_AGENT).map(|name| name.as_bytes()) {
            Some(name) if name.starts_with(b"curl/") => Self::Curl,
            Some(name) if name.starts_with(b"git/") => Self::Git,
            _ => Self::Other,
        }
    }

    /// The protocols to choose from in a TLS handshake, the best first.
    pub(super) fn protocols(self) -> &'static [&'static [u8]] {
        match self {
            Self::Git => &[b"http/1.1", b"h2", b"http/1.0"],
            Self::Curl | Self::Other => &[b"h2", b"http/1.1", b"http/1.0"],
        }
    }
}
