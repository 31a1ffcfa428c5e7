//! The values of all secrets that are read on demand, so that an origin cannot show one customer
//! another's.
//!
//! There can be tens of thousands, and they come and go. So they are kept in a set that changes in
//! place, and only in their usual spellings. A sandbox's own are also found by [`Patterns`], in all.
//!
//! [`Patterns`]: super::patterns::Patterns

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Bound, Range};
use std::sync::Arc;

use lazaret_rules::Host;
use parking_lot::RwLock;
use percent_encoding::utf8_percent_encode;
use zeroize::Zeroizing;

use super::form::in_base64;
use super::word_filter::{WORD, WordFilter};
use crate::Secret;
use crate::field::urlencoded;

/// The filter has the words at this many first places of each text, so a search can step as far.
const STEP: usize = 4;
const SHORTEST_VALUE: usize = WORD + STEP;
/// Of a longer value only the end is masked, which is what makes a signed token work.
const LONGEST_VALUE: usize = 128;
/// A value in which every byte is escaped.
pub(super) const LONGEST_TEXT: usize = 3 * LONGEST_VALUE;

/// A table for each host, or `*.domain`, that a secret's `to` names.
///
/// An origin must meet no value that it was not sent. It could guess one byte by byte, since a
/// response waits where it may go on to a value.
#[derive(Default)]
pub(crate) struct ValueIndex(RwLock<HashMap<String, Table>>);

/// The tables that apply to one host, or with `None` all of them.
#[derive(Clone)]
pub(crate) struct IndexedValues(Arc<ValueIndex>, Option<Arc<[String]>>);

#[derive(Default)]
struct Table {
    /// Each with how often it has been added.
    texts: BTreeMap<Text, usize>,
    /// It only grows until it is rebuilt.
    filter: WordFilter,
    /// The first word of each text in the filter, which is quicker to search than the texts.
    starts: BTreeSet<[u8; WORD]>,
    in_filter: usize,
}

#[derive(PartialEq, Eq)]
struct Text(Zeroizing<Vec<u8>>);

impl ValueIndex {
    pub(crate) fn add(&self, hosts: &str, value: &Secret) {
        let (texts, mut tables) = (texts_of(value), self.0.write());
        texts.into_iter().for_each(|text| tables.entry(hosts.into()).or_default().add(text));
    }

    pub(crate) fn remove(&self, hosts: &str, value: &Secret) {
        let (texts, mut tables) = (texts_of(value), self.0.write());
        let Some(table) = tables.get_mut(hosts) else { return };
        for text in texts {
            match table.texts.get_mut(&text) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(table.texts.remove(&text)),
            }
        }
        if table.texts.is_empty() {
            tables.remove(hosts);
        }
    }

    pub(crate) fn everything(self: &Arc<Self>) -> IndexedValues {
        IndexedValues(self.clone(), None)
    }

    pub(super) fn sent_to(self: &Arc<Self>, host: &Host) -> IndexedValues {
        let name = host.to_string();
        let domains = name.match_indices('.').map(|(dot, _)| format!("*{}", &name[dot..]));
        IndexedValues(self.clone(), Some(domains.chain([name.clone()]).collect()))
    }
}

impl IndexedValues {
    /// As [`Patterns::find`](super::patterns::Patterns::find).
    pub(super) fn find(&self, text: &[u8], complete: bool, found: &mut Vec<Range<usize>>) -> usize {
        if complete && text.len() < SHORTEST_VALUE {
            return text.len();
        }
        let (tables, find) = (self.0.0.read(), |table: &Table| table.find(text, complete, found));
        let stop = match &self.1 {
            Some(hosts) => hosts.iter().filter_map(|it| tables.get(it)).map(find).min(),
            None => tables.values().map(find).min(),
        };
        stop.unwrap_or(text.len())
    }
}

impl Table {
    fn add(&mut self, text: Text) {
        if let Some(count) = self.texts.get_mut(&text) {
            return *count += 1;
        }
        self.in_filter += 1;
        if self.in_filter > self.filter.cells() {
            self.filter = WordFilter::with_cells(2 * (self.texts.len() + 1));
            (self.starts, self.in_filter) = (BTreeSet::new(), self.texts.len() + 1);
            let texts = std::mem::take(&mut self.texts);
            texts.keys().for_each(|text| self.add_to_filter(text));
            self.texts = texts;
        }
        self.add_to_filter(&text);
        self.texts.insert(text, 1);
    }

    fn add_to_filter(&mut self, Text(text): &Text) {
        self.starts.extend(text.first_chunk());
        for word in (0..STEP).filter_map(|at| text[at..].first_chunk()) {
            self.filter.add(word);
        }
    }

    fn find(&self, text: &[u8], complete: bool, found: &mut Vec<Range<usize>>) -> usize {
        let mut at = 0;
        while at < text.len() {
            let rest = &text[at..];
            if rest.get(STEP - 1..).is_some_and(|later| self.lacks_word(later)) {
                at += STEP;
                continue;
            }
            if !self.lacks_word(rest) {
                if !complete && self.could_continue(rest) {
                    return at;
                }
                found.extend(self.longest_at(rest).map(|length| at..at + length));
            }
            at += 1;
        }
        text.len()
    }

    /// Whether `rest` starts with a whole word that is not in the filter.
    fn lacks_word(&self, rest: &[u8]) -> bool {
        rest.first_chunk().is_some_and(|word| !self.filter.may_have(word))
    }

    /// Whether `rest` is the beginning of a longer text.
    fn could_continue(&self, rest: &[u8]) -> bool {
        let (mut word, start) = ([0; WORD], &rest[..rest.len().min(WORD)]);
        word[..start.len()].copy_from_slice(start);
        let later = || self.texts.range::<[u8], _>((Bound::Excluded(rest), Bound::Unbounded));
        rest.len() < LONGEST_TEXT
            && self.starts.range(word..).next().is_some_and(|it| it.starts_with(start))
            && later().next().is_some_and(|(it, _)| it.0.starts_with(rest))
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
pub(super) fn looks_like_a_key(value: &str) -> bool {
    value.len() >= SHORTEST_VALUE
        && value.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'<>{}".contains(&byte))
        && !value.contains("://")
        && (value.contains(|c: char| c.is_ascii_digit()) || value.len() >= 20)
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
    use base64::prelude::{BASE64_STANDARD, Engine};
    use proptest::prelude::*;

    use super::super::Watchlist;
    use super::super::scanner::Scanner;
    use super::*;

    fn secret(text: &str) -> Secret {
        Secret::new(text).unwrap()
    }

    #[test]
    fn value_is_masked_in_its_usual_spellings_until_its_last_holder_has_gone() {
        let (index, value) = (Arc::<ValueIndex>::default(), "k3y/of+acme/0123456789");
        let watchlist = Watchlist::with_others(Vec::new(), Some(index.everything()));
        (0..2).for_each(|_| index.add("a.example", &secret(value)));
        index.remove("a.example", &secret(value));
        let basic = BASE64_STANDARD.encode(format!("user:{value}"));
        for text in [value, "k3y%2Fof%2Bacme%2F0123456789", r"k3y\/of+acme\/0123456789", &basic] {
            assert!(watchlist.mask(&format!("é {text}.")).contains(&"*".repeat(20)), "{text}");
        }
        index.remove("a.example", &secret(value));
        assert_eq!(watchlist.mask(value), value);
    }

    #[test]
    fn host_meets_only_the_values_that_may_be_sent_to_it() {
        let index = Arc::<ValueIndex>::default();
        index.add("a.example", &secret("exact-0123456789"));
        index.add("*.a.example", &secret("below-0123456789"));
        let waits_for = |host: &str, start: &str| {
            let values = index.sent_to(&Host::parse(host).unwrap());
            values.find(start.as_bytes(), false, &mut Vec::new()) == 0
        };
        assert!(waits_for("a.example", "exact") && waits_for("x.y.a.example", "below"));
        assert!(!waits_for("a.example", "below") && !waits_for("x.a.example", "exact"));
    }

    #[test]
    fn ordinary_phrase_is_not_masked_for_others() {
        for phrase in ["application/json", "\"id\":12345678,", "https://api.example.com/v1"] {
            assert!(texts_of(&secret(phrase)).is_empty(), "{phrase}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn stream_gives_what_a_plain_search_gives_wherever_it_is_cut(
            values in prop::collection::vec("key_00000[01]{3,6}", 1..20),
            text in "(key_00000[01]{2,7}|é| |key_){0,12}",
            size in 1..40_usize,
        ) {
            let index = Arc::<ValueIndex>::default();
            values.iter().for_each(|value| index.add("a.example", &secret(value)));
            let mut expected = text.clone().into_bytes();
            for value in &values {
                for (at, _) in text.match_indices(value) {
                    expected[at..at + value.len()].fill(b'*');
                }
            }
            let mut masked = text.clone().into_bytes();
            let mut mask = |it: Range<u64>| masked[it.start as usize..it.end as usize].fill(b'*');
            let mut scanner = Scanner::new(Watchlist::with_others(Vec::new(), Some(index.everything())));
            text.as_bytes().chunks(size).for_each(|chunk| scanner.feed(chunk, &mut mask));
            scanner.finish(&mut mask);
            prop_assert_eq!(masked, expected);
        }
    }
}
