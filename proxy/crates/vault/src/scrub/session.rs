//! Masks a database's password in what its server sends.

use super::patterns::{MASK, Patterns};
use super::value_index::looks_like_a_key;
use crate::Secret;

/// It keeps the length, and so the protocol's framing.
pub struct SessionMasker(Patterns);

impl SessionMasker {
    /// A password such as `postgres` is left alone: masking it would damage rows and dumps.
    pub(crate) fn of(mut values: Vec<Secret>) -> Self {
        values.retain(|value| looks_like_a_key(value.text()) || value.text().len() >= 20);
        Self(Patterns::new(values))
    }

    /// Masks each whole match.
    pub fn mask(&self, bytes: &mut [u8]) {
        let mut found = Vec::new();
        self.0.find(bytes, true, |place| found.push(place));
        found.into_iter().for_each(|place| bytes[place].fill(MASK));
    }

    /// How many of an unfinished message's last bytes must wait for the rest. It does not depend
    /// on what they are, or a client that makes the server pause could guess the value byte by byte.
    pub fn overlap(&self) -> usize {
        self.0.longest()
    }
}
