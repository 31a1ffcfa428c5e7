//! Readers of what a request does. Each takes bytes and gives facts, with no I/O and no policy.
//!
//! An origin must never read a request otherwise than these do. So whatever two servers could read
//! differently is [`Unreadable`], as is whatever passes a limit.

pub mod code_host;
pub mod condition;
pub mod event_stream;
pub mod git;
pub mod graphql;
pub mod json;
pub mod mcp;
mod message;
pub mod model;
mod multipart;
pub mod packages;
pub mod postgres;
pub mod sql;
pub mod ssh;

use std::borrow::Cow;

pub use message::{Message, Parameter, same_name};

/// Why something has no single meaning: a lower-case clause that quotes no argument's value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(Cow<'static, str>);

/// A fact, or why there is none.
pub type Result<T> = std::result::Result<T, Unreadable>;

impl Unreadable {
    /// `cause` is a clause such as "the body is not JSON".
    pub fn new(cause: impl Into<Cow<'static, str>>) -> Self {
        Self(cause.into())
    }
}

/// A name from a sandbox, short enough for a message.
pub fn shown(name: &str) -> Cow<'_, str> {
    const MAX_BYTES: usize = 100;
    match name.len() <= MAX_BYTES {
        true => name.into(),
        false => format!("{}…", &name[..name.floor_char_boundary(MAX_BYTES)]).into(),
    }
}

/// The first few items, and how many more there are.
pub fn listed(items: impl Iterator<Item = String>, separator: &str) -> String {
    const MAX_SHOWN: usize = 8;
    let mut items = items.fuse();
    let text = items.by_ref().take(MAX_SHOWN).collect::<Vec<_>>().join(separator);
    match items.count() {
        0 => text,
        more => format!("{text}{separator}and {more} more"),
    }
}

#[cfg(test)]
fn seeded() -> proptest::prelude::ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::prelude::ProptestConfig { rng_seed, ..Default::default() }
}
