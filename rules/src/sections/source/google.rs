//! A Google account whose access tokens Lazaret obtains.

use std::fmt;

use super::read::STORED_SHAPE;
use super::{Source, oauth};
use crate::error::Result;
use crate::sections::Reader;
use crate::yaml::{Key, Node, Section, Shape};

pub(super) const SHAPE: Shape = Shape::Section(&GOOGLE);

const GOOGLE: Section = Section {
    keys: &[
        Key::required("key", STORED_SHAPE, "It is the source of the account's JSON key."),
        Key::required("scopes", Shape::List(&Shape::Text), "It lists what the token may do."),
        Key::optional("subject", Shape::Text, "The user to act as, by domain-wide delegation."),
    ],
};

/// A service account.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct GoogleAccount {
    /// Its JSON key.
    pub key: Source,
    /// The scopes to ask for. Never empty.
    pub scopes: Vec<String>,
    /// The user to act as.
    pub subject: Option<String>,
}

pub(super) fn read(node: &Node, reader: &Reader) -> Result<GoogleAccount> {
    let fields = node.fields(&GOOGLE)?;
    let scopes = oauth::scopes(&fields)?;
    if scopes.is_empty() {
        return Err(fields.require("scopes")?.error("Google issues no token without a scope"));
    }
    Ok(GoogleAccount {
        key: Source::read_stored(fields.require("key")?, reader)?,
        scopes,
        subject: fields.read("subject", |node| node.text().map(str::to_owned))?,
    })
}

impl fmt::Display for GoogleAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "google with {} for {}", self.key, self.scopes.join(" "))?;
        self.subject.iter().try_for_each(|subject| write!(f, " as {subject}"))
    }
}
