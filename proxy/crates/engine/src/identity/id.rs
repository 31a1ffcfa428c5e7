//! The names of sandboxes.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::key::random;

/// Crockford's base 32, in lower case: safe in a URL, a file name and a log.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const ID_LENGTH: usize = 16;
/// A batch has 128 ids.
const INDEX_BITS: u32 = 7;
const BATCH_MASK: u128 = (1 << (5 * ID_LENGTH as u32 - INDEX_BITS)) - 1;

/// Names one sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SandboxId(pub(crate) Arc<str>);

/// Text that is no sandbox's id.
#[derive(Debug, thiserror::Error)]
#[error("a sandbox's id is the {ID_LENGTH} letters and digits in its LAZARET_SANDBOX")]
pub struct NotAnId;

/// Gives out ids batch by batch, so that the deletions of a batch fit in one record.
#[derive(Default)]
pub(crate) struct IdSequence {
    batch: u128,
    next_index: u32,
}

impl IdSequence {
    pub(crate) fn next_id(&mut self) -> SandboxId {
        if self.next_index == 0 {
            self.batch = u128::from_le_bytes(random()) & BATCH_MASK;
        }
        let id = SandboxId::at(self.batch, self.next_index);
        self.next_index = (self.next_index + 1) % (1 << INDEX_BITS);
        id
    }
}

impl SandboxId {
    /// A new random id.
    pub fn generate() -> Self {
        Self::spell(&random::<ID_LENGTH>())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn digest_of(bytes: &[u8]) -> Self {
        Self::spell(digest(&SHA256, bytes).as_ref())
    }

    /// Its batch, and its index in that. Every id has one.
    pub(crate) fn place(&self) -> (u128, u32) {
        let digit = |byte| ALPHABET.iter().position(|it| *it == byte).unwrap_or(0) as u128;
        let number = self.0.bytes().fold(0, |number, byte| number << 5 | digit(byte));
        let index = (number % (1 << INDEX_BITS)) as u32;
        (number >> INDEX_BITS ^ scatter(index), index)
    }

    pub(crate) fn at(batch: u128, index: u32) -> Self {
        let number = (batch ^ scatter(index)) << INDEX_BITS | u128::from(index);
        Self::spell(&Vec::from_iter(
            (0..ID_LENGTH).rev().map(|place| (number >> (5 * place)) as u8),
        ))
    }

    pub(super) fn spell(bytes: &[u8]) -> Self {
        let letters =
            bytes.iter().take(ID_LENGTH).map(|b| char::from(ALPHABET[usize::from(b % 32)]));
        Self(letters.collect::<String>().into())
    }
}

/// Makes the ids of a batch start differently, since people tell them apart by their starts.
fn scatter(index: u32) -> u128 {
    u128::from(index).wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835) >> 55 & BATCH_MASK
}

impl FromStr for SandboxId {
    type Err = NotAnId;

    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let text = text.trim().to_ascii_lowercase();
        let is_id = text.len() == ID_LENGTH && text.bytes().all(|byte| ALPHABET.contains(&byte));
        is_id.then(|| Self(text.into())).ok_or(NotAnId)
    }
}

impl TryFrom<String> for SandboxId {
    type Error = NotAnId;

    fn try_from(text: String) -> Result<Self, NotAnId> {
        text.parse()
    }
}

impl fmt::Display for SandboxId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn ids_of_a_sequence_differ_at_their_start_and_share_a_batch() {
        let mut sequence = IdSequence::default();
        let ids: Vec<_> = (0..128).map(|_| sequence.next_id()).collect();
        assert_eq!(HashSet::<_>::from_iter(ids.iter().map(|id| &id.0[..3])).len(), 128);
        assert!(ids.iter().zip(0..).all(|(id, index)| id.place() == (ids[0].place().0, index)));
        assert_ne!(sequence.next_id().place().0, ids[0].place().0);
    }

    /// Stored deletions depend on it.
    #[test]
    fn any_id_has_one_place_which_never_changes() {
        let id: SandboxId = "0123456789abcdef".parse().unwrap();
        assert_eq!(id.place(), (7_797_587_657_389_579_755_569, 79));
        assert_eq!(SandboxId::at(id.place().0, id.place().1), id);
    }
}
