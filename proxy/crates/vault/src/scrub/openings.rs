//! Finds the places in a text at which some form of a value could start.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, Input, packed};

use super::form::Form;

/// A search compares this many bytes. It is also all that the searcher, whose memory cannot be
/// zeroed, learns of a value.
pub(super) const OPENING: usize = 4;

/// Up to this length a text is searched with the filter. The searcher's tables are larger, and
/// those of many customers do not stay in the processor's cache.
const SHORT_TEXT: usize = 256;
const FILTER_BITS: usize = 1024;

/// The distinct first bytes of some forms.
pub(super) struct Openings {
    sorted: Vec<[u8; OPENING]>,
    /// For each, the forms that can start so.
    forms: Vec<Vec<usize>>,
    /// Has the bit of each.
    filter: [u64; FILTER_BITS / 64],
    searcher: OnceLock<Searcher>,
}

enum Searcher {
    Vector(packed::Searcher),
    /// For a processor without SIMD, or more openings than it takes.
    Automaton(AhoCorasick),
}

impl Openings {
    pub(super) fn of(forms: &[Form]) -> Self {
        let mut all = BTreeMap::<[u8; OPENING], Vec<_>>::new();
        for (index, form) in forms.iter().enumerate() {
            for opening in form.openings(OPENING) {
                let opening = opening.try_into().expect("no masked value is shorter");
                all.entry(opening).or_default().push(index);
            }
        }
        let mut filter = [0; FILTER_BITS / 64];
        all.keys().map(bit_of).for_each(|(word, bit)| filter[word] |= bit);
        let (sorted, forms) = all.into_iter().unzip();
        Self { sorted, forms, filter, searcher: OnceLock::new() }
    }

    /// The first that starts at or after `from`, with the forms that can start so.
    pub(super) fn next(&self, text: &[u8], from: usize) -> Option<(usize, &[usize])> {
        let is_filter_sparse = self.sorted.len() <= FILTER_BITS / 8;
        let (start, index) = match text.len() <= SHORT_TEXT && is_filter_sparse {
            true => self.next_by_filter(text, from)?,
            false => self.next_by_searcher(text, from)?,
        };
        Some((start, &self.forms[index]))
    }

    /// Whether a text that ends in `tail` could go on to one.
    pub(super) fn could_begin_with(&self, tail: &[u8]) -> bool {
        let mut least = [0; OPENING];
        least[..tail.len()].copy_from_slice(tail);
        let least = u32::from_be_bytes(least);
        let next = self.sorted.partition_point(|opening| u32::from_be_bytes(*opening) < least);
        self.sorted.get(next).is_some_and(|opening| opening.starts_with(tail))
    }

    fn next_by_filter(&self, text: &[u8], from: usize) -> Option<(usize, usize)> {
        (from..).zip(text[from..].array_windows()).find_map(|(start, window)| {
            let (word, bit) = bit_of(window);
            let search = || self.sorted.binary_search(window).ok();
            Some((start, (self.filter[word] & bit != 0).then(search)??))
        })
    }

    fn next_by_searcher(&self, text: &[u8], from: usize) -> Option<(usize, usize)> {
        let build = || match packed::Searcher::new(&self.sorted) {
            Some(searcher) => Searcher::Vector(searcher),
            None => Searcher::Automaton(
                AhoCorasick::new(&self.sorted)
                    .expect("four-byte patterns are far below the automaton's limits"),
            ),
        };
        let found = match self.searcher.get_or_init(build) {
            Searcher::Vector(searcher) => searcher.find_in(text, (from..text.len()).into()),
            Searcher::Automaton(searcher) => searcher.find(Input::new(text).range(from..)),
        }?;
        Some((found.start(), found.pattern().as_usize()))
    }
}

fn bit_of(opening: &[u8; OPENING]) -> (usize, u64) {
    let hash = u32::from_le_bytes(*opening).wrapping_mul(0x9E37_79B1);
    let place = hash as usize >> (32 - FILTER_BITS.ilog2());
    (place / 64, 1 << (place % 64))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn filter_and_searcher_find_the_same(value in "[ab/]{8,12}", text in "([ab/]|%2F){0,60}") {
            let openings = Openings::of(&Form::all_of(&value));
            for from in 0..=text.len() {
                let text = text.as_bytes();
                prop_assert_eq!(openings.next_by_filter(text, from), openings.next_by_searcher(text, from));
            }
        }
    }
}
