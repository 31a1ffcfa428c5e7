//! Where traffic goes, and how it is carried.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Host;

/// How traffic to a destination is carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    /// HTTP inside TLS that Lazaret ends.
    Https,
    /// Plain HTTP.
    Http,
    /// TLS that passes unread once its server name matches.
    Tls,
    /// Any bytes, unread.
    Tcp,
    /// PostgreSQL's protocol, for which Lazaret logs in.
    Postgres,
    /// SSH, unread, for whose login Lazaret's agent signs.
    Ssh,
}

impl Scheme {
    pub(crate) const ALL: [Self; 6] =
        [Self::Https, Self::Http, Self::Tls, Self::Tcp, Self::Postgres, Self::Ssh];

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = if text.eq_ignore_ascii_case("postgresql") { "postgres" } else { text };
        Self::ALL.into_iter().find(|scheme| text.eq_ignore_ascii_case(scheme.as_str()))
    }

    /// The name, as in a rule.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Https => "https",
            Self::Http => "http",
            Self::Tls => "tls",
            Self::Tcp => "tcp",
            Self::Postgres => "postgres",
            Self::Ssh => "ssh",
        }
    }

    /// The port that need not be written. `tcp` has none.
    pub fn default_port(self) -> Option<u16> {
        match self {
            Self::Https | Self::Tls => Some(443),
            Self::Http => Some(80),
            Self::Postgres => Some(5432),
            Self::Ssh => Some(22),
            Self::Tcp => None,
        }
    }

    /// Whether Lazaret relays this traffic without reading it.
    pub fn is_opaque(self) -> bool {
        matches!(self, Self::Tls | Self::Tcp | Self::Ssh)
    }

    /// Whether it carries HTTP's requests.
    pub fn is_http(self) -> bool {
        matches!(self, Self::Https | Self::Http)
    }

    /// Whether its rules name a user.
    pub fn has_logins(self) -> bool {
        matches!(self, Self::Postgres | Self::Ssh)
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A scheme, a host and a port. It prints as `https://host`, with the port unless it is the default.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Destination {
    /// How the traffic is carried.
    pub scheme: Scheme,
    /// The host, as the sandbox named it.
    pub host: Host,
    /// The port.
    pub port: u16,
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)?;
        if self.scheme.default_port() == Some(self.port) {
            return Ok(());
        }
        write!(f, ":{}", self.port)
    }
}
