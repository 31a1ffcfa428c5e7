//! Why a source gave no value.

use std::time::Duration;
use std::{fmt, io};

use lazaret_net::EndpointError;
use lazaret_rules::{Source, with_param_names};

use super::dotenv;
use crate::secret::Unfit;

/// A secret that could not be read. It names the secret and its source, and never quotes either's
/// content.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read secret {name} from {from}: {cause}")]
pub struct SourceError {
    name: String,
    from: String,
    cause: String,
}

/// All of it is in Lazaret's own words: a secret manager's error message may repeat what it was sent.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}")]
    Absent(&'static str),
    #[error("{0}")]
    Because(String),
    #[error("{cause}")]
    Busy { cause: String, retry_after: Duration },
    #[error("there was no answer within {0:?}")]
    TimedOut(Duration),
    #[error("it is not UTF-8 or UTF-16 text")]
    NotText,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    #[error(transparent)]
    Dotenv(#[from] dotenv::Problem),
    #[error(transparent)]
    Unfit(#[from] Unfit),
}

impl SourceError {
    /// Why, without the secret's name and source.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl Problem {
    pub(crate) fn because(cause: impl fmt::Display) -> Problem {
        Problem::Because(cause.to_string())
    }

    /// Says which of the things that a source needs is at fault.
    pub(super) fn within(self, what: &str) -> Problem {
        Problem::because(format_args!("{what}: {self}"))
    }

    pub(crate) fn of(&self, name: &str, source: &Source) -> SourceError {
        SourceError {
            name: name.into(),
            from: with_param_names(&source.to_string()).into(),
            cause: self.to_string(),
        }
    }

    /// Whether there simply is no value, which is fine for an optional secret.
    pub(crate) fn is_unset(&self) -> bool {
        match self {
            Problem::Absent(_) | Problem::Unfit(Unfit::Empty) => true,
            Problem::Dotenv(problem) => *problem == dotenv::Problem::Missing,
            Problem::Io(error) => error.kind() == io::ErrorKind::NotFound,
            _ => false,
        }
    }

    /// How long the secret manager asked us to wait before a retry.
    pub(crate) fn retry_after(&self) -> Duration {
        match self {
            Problem::Busy { retry_after, .. } => *retry_after,
            _ => Duration::ZERO,
        }
    }
}
