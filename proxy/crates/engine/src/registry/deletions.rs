//! Which sandboxes have been deleted. Their tokens are still validly signed until they expire.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::replicated::Entry;
use crate::identity::SandboxId;

/// The deleted ones among a batch of ids, at one bit each.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Deletions {
    batch: u128,
    bits: u128,
    /// When the last of their tokens has expired.
    until: Timestamp,
}

impl Deletions {
    pub(super) fn of(id: &SandboxId, until: Timestamp) -> Self {
        let (batch, index) = id.place();
        Self { batch, bits: 1 << index, until }
    }

    pub(super) fn has(&self, id: &SandboxId) -> bool {
        let (batch, index) = id.place();
        batch == self.batch && self.bits & 1 << index != 0
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = SandboxId> {
        let indexes = (0..u128::BITS).filter(|index| self.bits & 1 << index != 0);
        indexes.map(|index| SandboxId::at(self.batch, index))
    }
}

impl Entry for Deletions {
    type Key = u128;

    const STREAM: &'static str = "deletions";

    fn key(&self) -> u128 {
        self.batch
    }

    fn until(&self) -> Timestamp {
        self.until
    }

    fn covers(&self, other: &Self) -> bool {
        other.bits & !self.bits == 0 && self.until >= other.until
    }

    fn absorb(&mut self, other: Self) {
        (self.bits, self.until) = (self.bits | other.bits, self.until.max(other.until));
    }
}
