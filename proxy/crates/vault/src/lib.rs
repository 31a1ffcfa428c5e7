//! Lazaret's secrets: their sources, the swap and the scrubber.
//!
//! A [`Vault`] reads the secrets of one policy and gives each task a [`Keyring`]. The keyring
//! [inspects](Keyring::inspect) a request for misplaced and foreign credentials,
//! [swaps](Keyring::swap) placeholders for real values, and returns the [`Scrubber`] that keeps
//! those values out of the response.

mod basic;
mod buffer;
mod capture;
mod field;
mod inspect;
mod keyring;
mod logins;
mod own_secret;
mod placeholder;
mod redact;
mod refresh;
mod scrub;
mod secret;
mod sigv4;
mod slot;
mod source;
mod ssh;
mod swap;
mod task_secrets;
#[cfg(test)]
mod testing;
mod trial;
mod vault;
mod warnings;

pub use buffer::{BodyBudget, BodyBuffer, BufferLimit, rejoined};
pub use capture::Renewal;
pub use keyring::{Keyring, Receipt, Swapped};
pub use logins::DatabaseLogin;
pub use own_secret::OwnSecret;
pub use placeholder::{placeholder, variables};
pub use redact::{
    DUMMY, RedactedDotenv, dotenv_sets, is_made_of_words, is_named_like_a_key, redact_command_line,
    redact_dotenv, redact_keys, redact_value,
};
pub use scrub::decoded::{Decoded, StreamDecoder, Undecodable, decode_body};
pub use scrub::{Abort, Scrubber, SessionMasker};
pub use secret::Secret;
pub use source::{Login, ProfileFiles, SourceError, parse_document, read_once};
pub use ssh::{SshKey, ask_agent};
pub use trial::{Trial, try_sources, try_sources_of};
pub use vault::{Health, Vault};

/// The former name of [`OwnSecret`].
#[deprecated(note = "renamed to `OwnSecret`")]
pub type Held = OwnSecret;

/// The error of a body's stream.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A streaming request or response body.
pub type Body = http_body_util::combinators::UnsyncBoxBody<bytes::Bytes, BoxError>;
