//! The values of all secrets that are read on demand, so that an origin cannot show one customer
//! another's.
//!
//! There can be tens of thousands, and they come and go. So they are kept in a set that changes in
//! place, and only in their usual spellings. A sandbox's own are also found by [`Patterns`], in all.
//!
//! [`Patterns`]: super::patterns::Patterns

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use parking_lot::RwLock;
use percent_encoding::utf8_percent_encode;
use zeroize::Zeroizing;

use super::form::in_base64;
use crate::Secret;
use crate::field::urlencoded;

/// The filter knows this much of the start of each text.
const WORD: usize = 8;
const SHORTEST_VALUE: usize = 12;
/// Of a longer value only the end is masked, which is what makes a signed token work.
const LONGEST_VALUE: usize = 128;
/// A value in which every byte is escaped.
pub(super) const LONGEST_TEXT: usize = 3 * LONGEST_VALUE;
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

#[derive(Default)]
pub(crate) struct ValueIndex(RwLock<State>);

#[derive(Default)]
struct State {
    /// Each with how often it has been added.
    texts: BTreeMap<Text, usize>,
    /// A Bloom filter, whose length is a power of two. It only grows until it is rebuilt.
    filter: Vec<u64>,
    in_filter: usize,
}

#[derive(PartialEq, Eq)]
struct Text(Zeroizing<Vec<u8>>);

impl ValueIndex {
    pub(crate) fn add(&self, value: &Secret) {
        let (texts, mut state) = (texts_of(value), self.0.write());
        texts.into_iter().for_each(|text| state.add(text));
    }

    pub(crate) fn remove(&self, value: &Secret) {
        let (texts, mut state) = (texts_of(value), self.0.write());
        for text in texts {
            match state.texts.get_mut(&text) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(state.texts.remove(&text)),
            }
        }
    }

    /// As [`Patterns::find`](super::patterns::Patterns::find).
    pub(super) fn find(&self, text: &[u8], complete: bool, found: &mut Vec<Range<usize>>) -> usize {
        let (state, mut at) = (self.0.read(), 0);
        while at < text.len() && !state.texts.is_empty() {
            let rest = &text[at..];
            if let Some(word) = rest.first_chunk().copied().map(u64::from_le_bytes) {
                // Every text is ASCII, so binary data is passed over quickly.
                if word & HIGH_BITS != 0 {
                    at += WORD - (word & HIGH_BITS).leading_zeros() as usize / 8;
                    continue;
                }
                if !state.may_start_with(word) {
                    at += 1;
                    continue;
                }
            }
            if !complete && state.could_continue(rest) {
                return at;
            }
            found.extend(state.longest_at(rest).map(|length| at..at + length));
            at += 1;
        }
        text.len()
    }
}

impl State {
    fn add(&mut self, text: Text) {
        let word = text.first_word();
        *self.texts.entry(text).or_default() += 1;
        self.in_filter += 1;
        if self.in_filter <= self.filter.len() {
            let (index, bits) = place_of(word, self.filter.len());
            return self.filter[index] |= bits;
        }
        self.filter = vec![0; (2 * self.texts.len()).next_power_of_two()];
        self.in_filter = self.texts.len();
        for text in self.texts.keys() {
            let (index, bits) = place_of(text.first_word(), self.filter.len());
            self.filter[index] |= bits;
        }
    }

    fn may_start_with(&self, word: u64) -> bool {
        let (index, bits) = place_of(word, self.filter.len());
        self.filter[index] & bits == bits
    }

    /// Whether `rest` is the beginning of a longer text.
    fn could_continue(&self, rest: &[u8]) -> bool {
        let later = (Bound::Excluded(rest), Bound::Unbounded);
        rest.len() < LONGEST_TEXT
            && self
                .texts
                .range::<[u8], _>(later)
                .next()
                .is_some_and(|(it, _)| it.0.starts_with(rest))
    }

    /// The length of the longest text that `rest` starts with.
    fn longest_at(&self, mut rest: &[u8]) -> Option<usize> {
        while rest.len() >= WORD {
            let earlier = (Bound::Unbounded, Bound::Included(rest));
            let (Text(nearest), _) = self.texts.range::<[u8], _>(earlier).next_back()?;
            let common = nearest.iter().zip(rest).take_while(|(a, b)| a == b).count();
            if common == nearest.len() {
                return Some(common);
            }
            rest = &rest[..common];
        }
        None
    }
}

fn place_of(word: u64, length: usize) -> (usize, u64) {
    let hash = (word ^ word >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((hash >> 24) as usize & (length - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
}

/// The value as it is, as URLs and JSON escape it, and in base64.
fn texts_of(value: &Secret) -> Vec<Text> {
    let value = value.text();
    if !looks_like_a_key(value) {
        return Vec::new();
    }
    let value = &value[value.len().saturating_sub(LONGEST_VALUE)..];
    let in_url = utf8_percent_encode(value, urlencoded::RESERVED).to_string();
    let mut texts = in_base64(value);
    for text in [value.to_owned(), in_url, value.replace('/', r"\/")].map(Zeroizing::new) {
        if !texts.contains(&text) {
            texts.push(text);
        }
    }
    texts.iter().map(|text| Text(Zeroizing::new(text.as_bytes().into()))).collect()
}

/// A customer may choose its own value, and an ordinary phrase would be masked for all the others.
fn looks_like_a_key(value: &str) -> bool {
    value.len() >= SHORTEST_VALUE
        && value.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'<>{}".contains(&byte))
        && !value.contains("://")
        && (value.contains(|c: char| c.is_ascii_digit()) || value.len() >= 20)
}

impl Text {
    fn first_word(&self) -> u64 {
        self.0.first_chunk().copied().map_or(0, u64::from_le_bytes)
    }
}

impl Borrow<[u8]> for Text {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use base64::prelude::{BASE64_STANDARD, Engine};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::Watchlist;
    use super::super::scanner::Scanner;
    use super::*;

    fn secret(text: &str) -> Secret {
        Secret::new(text).unwrap()
    }

    #[test]
    fn value_is_masked_in_its_usual_spellings_until_its_last_holder_has_gone() {
        let (index, value) = (Arc::<ValueIndex>::default(), "k3y/of+acme/0123456789");
        let watchlist = Watchlist::with_others(Vec::new(), Some(index.clone()));
        (0..2).for_each(|_| index.add(&secret(value)));
        index.remove(&secret(value));
        let basic = BASE64_STANDARD.encode(format!("user:{value}"));
        for text in [value, "k3y%2Fof%2Bacme%2F0123456789", r"k3y\/of+acme\/0123456789", &basic] {
            assert!(watchlist.mask(&format!("é {text}.")).contains(&"*".repeat(20)), "{text}");
        }
        index.remove(&secret(value));
        assert_eq!(watchlist.mask(value), value);
    }

    #[test]
    fn ordinary_phrase_is_not_masked_for_others() {
        for phrase in ["application/json", "\"id\":12345678,", "https://api.example.com/v1"] {
            assert!(texts_of(&secret(phrase)).is_empty(), "{phrase}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn stream_gives_what_a_plain_search_gives_wherever_it_is_cut(
            values in prop::collection::vec("key_00000[01]{3,6}", 1..20),
            text in "(key_00000[01]{2,7}|é| |key_){0,12}",
            size in 1..40_usize,
        ) {
            let index = Arc::<ValueIndex>::default();
            values.iter().for_each(|value| index.add(&secret(value)));
            let mut expected = text.clone().into_bytes();
            for value in &values {
                for (at, _) in text.match_indices(value) {
                    expected[at..at + value.len()].fill(b'*');
                }
            }
            let mut masked = text.clone().into_bytes();
            let mut mask = |it: Range<u64>| masked[it.start as usize..it.end as usize].fill(b'*');
            let mut scanner = Scanner::new(Watchlist::with_others(Vec::new(), Some(index)));
            text.as_bytes().chunks(size).for_each(|chunk| scanner.feed(chunk, &mut mask));
            scanner.finish(&mut mask);
            prop_assert_eq!(masked, expected);
        }
    }
}
