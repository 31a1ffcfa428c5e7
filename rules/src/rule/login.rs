//! The parts of a `postgres` or `ssh` rule: the user, the database and `sql`.

use lazaret_protocols::sql::Kinds;

use super::glob::{self, Case};
use crate::error::{PolicyError, Result};
use crate::traffic::login::unescaped;
use crate::{Login, Scheme};

/// PostgreSQL cuts a longer name short, and so would take it for another.
const MAX_NAME_BYTES: usize = 63;

/// What is left out matches everything.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct LoginPattern {
    pub(crate) user: Option<String>,
    pub(crate) database: Option<String>,
    pub(crate) statements: Option<Kinds>,
}

impl LoginPattern {
    /// Reads `[USER@]HOST[:PORT][/DATABASE]`, and returns the host and the port beside it. No error
    /// quotes the text, which may hold a password.
    pub(crate) fn split(scheme: Scheme, text: &str) -> Result<(Self, &str)> {
        let syntax = match scheme {
            Scheme::Ssh => "write ssh://USER@HOST[:PORT]",
            _ => "write postgres://USER@HOST[:PORT]/DATABASE",
        };
        let fail = |message: &str| Err(PolicyError::new(message).help(syntax));
        let (user, place) =
            text.rsplit_once('@').map_or((None, text), |(it, rest)| (Some(it), rest));
        let (authority, database) = place.split_once('/').unwrap_or((place, ""));
        let database = Some(database.trim_end_matches('/')).filter(|name| !name.is_empty());
        let names = || user.into_iter().chain(database);
        if user.is_some_and(|user| user.contains(':')) {
            return fail("a URL in a policy holds no password; that goes in a secret");
        } else if place.contains(['?', '#']) {
            return fail("this URL takes no options, and TLS is always verified");
        } else if scheme == Scheme::Ssh && database.is_some() {
            return fail(
                "an SSH session is not read, so its rule cannot name a repository or a path",
            );
        } else if user.is_some_and(|name| name.is_empty() || name.contains(['*', '/'])) {
            return fail("a user is one whole name");
        } else if database.is_some_and(|it| it.contains('/') || it.to_lowercase().contains("%2a")) {
            return fail("a database's name has no `/`, and a `*` only as a wildcard");
        } else if scheme == Scheme::Postgres
            && names().any(|it| unescaped(it).len() > MAX_NAME_BYTES)
        {
            return fail("PostgreSQL's names have at most 63 bytes");
        }
        let [user, database] = [user, database].map(|name| name.map(unescaped));
        Ok((Self { user, database, statements: None }, authority))
    }

    pub(crate) fn is_open(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn matches(&self, login: &Login) -> bool {
        self.user.as_ref().is_none_or(|user| *user == login.user)
            && self.database.as_ref().is_none_or(|glob| fits(glob, &login.database))
    }

    /// With no `sql`, an `allow` still leaves out what could change a password unseen.
    pub(crate) fn kinds(&self) -> Kinds {
        self.statements.unwrap_or(Kinds::ALL - Kinds::DYNAMIC)
    }

    /// Whether this matches all that `other` does.
    pub(crate) fn covers(&self, other: &Self, is_deny: bool) -> bool {
        let covers_statements = match (self.statements, other.statements) {
            (None, _) if is_deny => true,
            (Some(_), None) if is_deny => false,
            _ => (other.kinds() - self.kinds()).is_empty(),
        };
        covers_statements
            && (self.user.is_none() || self.user == other.user)
            && self
                .database
                .as_ref()
                .is_none_or(|glob| other.database.as_ref().is_some_and(|it| fits(glob, it)))
    }

    /// Whether no statement can match both. What is `dynamic` could be any.
    pub(crate) fn excludes(&self, other: &Self) -> bool {
        let differ = |own: &Option<String>, theirs: &Option<String>| {
            let is_fixed =
                |name: &&String| !name.contains('*') && !crate::params::stand_in::is_in(name);
            own.as_ref()
                .filter(is_fixed)
                .zip(theirs.as_ref().filter(is_fixed))
                .is_some_and(|(a, b)| a != b)
        };
        differ(&self.user, &other.user)
            || differ(&self.database, &other.database)
            || !self.kinds().intersects(other.kinds() | Kinds::DYNAMIC)
    }
}

fn fits(glob: &str, name: &str) -> bool {
    glob::matches(glob.as_bytes(), name.as_bytes(), Case::Exact)
}
