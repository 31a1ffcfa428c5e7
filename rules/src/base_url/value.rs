//! Reads a base URL or a host as loosely as clients do, and keeps nothing that could be a password.

use crate::{Destination, Host, Scheme};

pub(super) struct Value {
    pub(super) destination: Destination,
    pub(super) has_login: bool,
    /// What follows the host, without final slashes. It is compared, and never shown.
    pub(super) path: String,
}

impl Value {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) => (Scheme::parse(scheme).filter(|s| s.is_http())?, rest),
            // A misplaced key would pass for a host of one label.
            None if text.contains(['.', ':']) || text == "localhost" => (Scheme::Https, text),
            None => return None,
        };
        let (authority, path) =
            rest.split_at(rest.find(['/', '\\', '?', '#']).unwrap_or(rest.len()));
        let (host, port) = Host::parse_authority(authority.rsplit('@').next()?).ok()?;
        Some(Self {
            destination: Destination { scheme, host, port: port.or(scheme.default_port())? },
            has_login: authority.contains('@'),
            path: path.trim_end_matches('/').into(),
        })
    }

    pub(super) fn has_usual_port(&self) -> bool {
        let Destination { scheme, port, .. } = self.destination;
        port == 443 || Some(port) == scheme.default_port()
    }

    /// With a `/` in a password, its start reads as the host.
    pub(super) fn is_safe_to_show(&self) -> bool {
        !self.path.contains('@')
    }
}
