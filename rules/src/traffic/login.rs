//! A login at a database or an SSH server.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::Destination;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// It prints as the rule that allows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Login {
    /// The server.
    pub destination: Destination,
    /// As whom.
    pub user: String,
    /// Empty for SSH.
    pub database: String,
}

impl Login {
    /// A login as `user`, and at PostgreSQL to `database`.
    pub fn new(destination: Destination, user: &str, database: &str) -> Self {
        Self { destination, user: user.into(), database: database.into() }
    }

    /// What follows the port in its URL.
    pub fn path(&self) -> Option<String> {
        (!self.database.is_empty()).then(|| format!("/{}", escaped(&self.database)))
    }

    /// The same, from its [`path`](Self::path).
    pub fn with_path(destination: Destination, user: &str, path: Option<&str>) -> Self {
        Self::new(destination, user, &unescaped(path.unwrap_or_default().trim_start_matches('/')))
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = format!("://{}@", escaped(&self.user));
        write!(
            f,
            "{}{}",
            self.destination.to_string().replacen("://", &at, 1),
            self.path().unwrap_or_default()
        )
    }
}

pub(crate) fn escaped(name: &str) -> impl fmt::Display {
    utf8_percent_encode(name, ESCAPED)
}

pub(crate) fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
