//! A service that the operator configured: a secret manager, a judge, a collector.

use std::fmt;
use std::net::IpAddr;

use http::Uri;
use lazaret_rules::{Destination, Host, Scheme};

/// A base URL from the policy or from Lazaret's own environment. Never build one from a request.
///
/// It may be private. It may be a metadata address only if it is a cloud's credential service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub(crate) destination: Destination,
    /// As it was written, for `Host`.
    pub(crate) authority: String,
    /// The path and query, which may be a webhook's secret and so are never shown.
    pub(crate) base: String,
    pub(crate) may_be_metadata: bool,
}

/// Why an endpoint cannot be used, or gave no answer. It quotes nothing that the service sent.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct EndpointError {
    pub(crate) message: String,
    pub(crate) is_timeout: bool,
}

impl Endpoint {
    /// Reads an `http` or `https` URL.
    pub fn parse(url: &str) -> Result<Self, EndpointError> {
        let endpoint = Self::read(url, false)?;
        if endpoint.destination.host.is_metadata() {
            return Err(EndpointError::new("the URL names a cloud's metadata service"));
        }
        Ok(endpoint)
    }

    /// The service from which a cloud's machines get their own credentials.
    pub fn cloud_credentials(url: &str) -> Result<Self, EndpointError> {
        Self::read(url, true)
    }

    /// Whether what is sent there is unreadable on the way: it is HTTPS, or on this machine.
    pub fn is_confidential(&self) -> bool {
        let host = &self.destination.host;
        let is_local = host.ip().is_some_and(|ip: IpAddr| ip.is_loopback())
            || host.name() == Some("localhost");
        self.destination.scheme == Scheme::Https || is_local
    }

    /// The host and port as the URL has them, and as `Host` will.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The URL's own path, without a final slash.
    pub fn path(&self) -> &str {
        self.base.split('?').next().unwrap_or_default().trim_end_matches('/')
    }

    /// The path and query of a request for `below`, which is empty or begins with `/`.
    pub fn target(&self, below: &str) -> String {
        if below.is_empty() {
            return self.base.clone();
        }
        match self.base.split_once('?') {
            Some((path, query)) if below.contains('?') => {
                format!("{}{below}&{query}", path.trim_end_matches('/'))
            }
            Some((path, query)) => format!("{}{below}?{query}", path.trim_end_matches('/')),
            None => format!("{}{below}", self.base.trim_end_matches('/')),
        }
    }

    fn read(url: &str, may_be_metadata: bool) -> Result<Self, EndpointError> {
        let malformed =
            || EndpointError::new("expected a URL that begins with https:// or http://");
        let uri: Uri = url.trim().parse().map_err(|_| malformed())?;
        let (scheme, default_port) = match uri.scheme_str().map(str::to_ascii_lowercase).as_deref()
        {
            Some("https") => (Scheme::Https, 443),
            Some("http") => (Scheme::Http, 80),
            _ => return Err(malformed()),
        };
        let authority = uri.authority().ok_or_else(malformed)?.to_string();
        if authority.contains('@') {
            return Err(EndpointError::new("the URL must not hold a user name or a password"));
        }
        let (host, port) =
            Host::parse_authority(&authority).map_err(|e| EndpointError::new(e.detail()))?;
        Ok(Self {
            destination: Destination { scheme, host, port: port.unwrap_or(default_port) },
            authority,
            base: uri.query().map_or(uri.path().into(), |query| format!("{}?{query}", uri.path())),
            may_be_metadata,
        })
    }
}

/// Shows the scheme, host and port.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.destination.fmt(f)
    }
}

impl EndpointError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_timeout: false }
    }

    /// Whether the service was too slow, rather than down or broken.
    pub fn is_timeout(&self) -> bool {
        self.is_timeout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_is_joined_below_the_base() {
        let target = |url, below| Endpoint::parse(url).unwrap().target(below);
        assert_eq!(target("https://a.example", ""), "/");
        assert_eq!(target("https://a.example/v1/", "/chat"), "/v1/chat");
        assert_eq!(target("https://a.example/v1?v=2", "/chat"), "/v1/chat?v=2");
        assert_eq!(target("https://a.example/hook?k=1", ""), "/hook?k=1");
    }

    #[test]
    #[expect(clippy::disallowed_methods, reason = "it only parses the URL")]
    fn only_a_credential_service_may_be_metadata() {
        assert!(Endpoint::parse("http://169.254.169.254/").is_err());
        assert!(Endpoint::cloud_credentials("http://169.254.169.254/").is_ok());
    }

    #[test]
    fn secrets_in_a_url_are_never_shown() {
        assert_eq!(
            Endpoint::parse("https://a.example/hush?hush").unwrap().to_string(),
            "https://a.example"
        );
        assert!(
            !Endpoint::parse("https://me:hush@a.example").unwrap_err().to_string().contains("hush")
        );
    }
}
