//! A Bloom filter of eight-byte words, with which a search steps over most of a text.

use zeroize::Zeroizing;

pub(super) const WORD: usize = 8;

#[derive(Default)]
pub(super) struct WordFilter(Zeroizing<Vec<u64>>);

impl WordFilter {
    /// It has at least this many cells of 64 bits. Each word sets two bits in one of them.
    pub(super) fn with_cells(cells: usize) -> Self {
        Self(vec![0; cells.next_power_of_two()].into())
    }

    pub(super) fn cells(&self) -> usize {
        self.0.len()
    }

    pub(super) fn add(&mut self, word: &[u8; WORD]) {
        let (cell, bits) = self.place_of(word);
        self.0[cell] |= bits;
    }

    /// True for every word that was added, and for a few others.
    pub(super) fn may_have(&self, word: &[u8; WORD]) -> bool {
        let (cell, bits) = self.place_of(word);
        self.0[cell] & bits == bits
    }

    fn place_of(&self, word: &[u8; WORD]) -> (usize, u64) {
        let word = u64::from_le_bytes(*word);
        let hash = (word ^ word >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ((hash >> 24) as usize & (self.cells() - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
    }
}
