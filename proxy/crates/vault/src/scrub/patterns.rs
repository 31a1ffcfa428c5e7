//! Finds any form of a set of values in a slice.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::anchors::Anchors;
use super::form::{Ends, Form};
use super::openings::{OPENING, Openings};
use super::value_index::{IndexedValues, LONGEST_TEXT};
use crate::Secret;

/// Shorter values would match ordinary text, and masking that would both damage it and reveal them.
pub(crate) const SHORTEST_MASKED: usize = 8;

/// What takes the place of each byte of a value.
pub(super) const MASK: u8 = b'*';

/// A text is sampled if it is at least this many times as long as a match can be.
const SAMPLED_FROM: usize = 4;

/// The compiled forms of some values.
#[derive(Clone)]
pub(super) struct Patterns {
    values: Vec<Secret>,
    forms: Arc<[Form]>,
    openings: Arc<Openings>,
    /// Made for the first long text.
    anchors: Arc<OnceLock<Option<Anchors>>>,
    shortest: usize,
    longest: usize,
    others: Option<IndexedValues>,
}

impl Patterns {
    pub(super) fn new(values: impl IntoIterator<Item = Secret>) -> Patterns {
        let values: Vec<Secret> =
            values.into_iter().filter(|value| value.expose().len() >= SHORTEST_MASKED).collect();
        let forms: Arc<[Form]> =
            values.iter().flat_map(|value| Form::all_of(value.text())).collect();
        Patterns {
            shortest: values.iter().map(|value| value.expose().len()).min().unwrap_or(usize::MAX),
            longest: forms.iter().map(Form::longest).max().unwrap_or(0),
            openings: Openings::of(&forms).into(),
            anchors: Arc::default(),
            values,
            forms,
            others: None,
        }
    }

    /// Also finds whatever the index holds at the time.
    pub(super) fn and(self, others: Option<IndexedValues>) -> Patterns {
        if others.is_none() {
            return self;
        }
        let (shortest, longest) = (SHORTEST_MASKED, self.longest.max(LONGEST_TEXT));
        Patterns { shortest, longest, others, ..self }
    }

    /// The length of the longest text that can match.
    pub(super) fn longest(&self) -> usize {
        self.longest
    }

    /// A masked copy of a complete text, or `None` if it is clean.
    pub(super) fn mask(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut masked = None;
        if text.len() >= self.shortest {
            self.find(text, true, |found| {
                masked.get_or_insert_with(|| text.to_vec())[found].fill(MASK);
            });
        }
        masked
    }

    /// Whether a header's name, which has lost its letter case, holds a value.
    pub(super) fn is_in_name(&self, name: &[u8]) -> bool {
        let holds = |value: &[u8]| name.windows(value.len()).any(|w| w.eq_ignore_ascii_case(value));
        name.len() >= self.shortest && self.values.iter().any(|value| holds(value.expose()))
    }

    /// Reports matches, overlapping ones too, in the order of their starts. Unless the text is
    /// `complete`, stops at the first place that only more text can decide. Returns where it stopped.
    pub(super) fn find(
        &self,
        text: &[u8],
        complete: bool,
        mut report: impl FnMut(Range<usize>),
    ) -> usize {
        let Some(others) = &self.others else { return self.find_own(text, complete, report) };
        let mut found = Vec::new();
        let stop = others.find(text, complete, &mut found);
        let stop = stop.min(self.find_own(text, complete, |own| found.push(own)));
        found.sort_by_key(|found| found.start);
        found.into_iter().filter(|found| found.start < stop).for_each(&mut report);
        stop
    }

    fn find_own(&self, text: &[u8], complete: bool, mut report: impl FnMut(Range<usize>)) -> usize {
        if self.forms.is_empty() {
            return text.len();
        }
        let (mut ends, mut from) = (Ends::default(), 0);
        for starts in self.possible_starts(text) {
            let searched = &text[..text.len().min(starts.end + OPENING)];
            from = from.max(starts.start);
            while let Some((start, forms)) = self.openings.next(searched, from) {
                for &form in forms {
                    let fit = self.forms[form].fit(&text[start..], &mut ends);
                    if fit.open && !complete {
                        return start;
                    }
                    if let Some(length) = fit.length {
                        report(start..start + length);
                    }
                }
                from = start + 1;
            }
            from = from.max(starts.end);
        }
        let last_bytes = text.len().saturating_sub(OPENING - 1)..text.len();
        let mut undecided =
            last_bytes.filter(|&at| !complete && self.openings.could_begin_with(&text[at..]));
        undecided.next().unwrap_or(text.len())
    }

    /// The stretches in which a match can start, in order. The last is for one that is cut off.
    fn possible_starts(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let is_long = text.len() >= SAMPLED_FROM * self.longest;
        let anchors = is_long.then(|| self.anchors.get_or_init(|| Anchors::of(&self.values)));
        let anchors = anchors.and_then(Option::as_ref);
        let reach = if anchors.is_some() { self.longest } else { text.len() };
        let found = anchors.into_iter().flat_map(|anchors| anchors.find_in(text));
        found.chain([text.len()]).map(move |end| end.saturating_sub(reach)..end)
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;
    use crate::scrub::form::in_spaced_hex;

    /// The value after `before`, in each way that an origin may send it.
    fn spellings(value: &str, before: &str) -> Vec<String> {
        let escaped = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let hex = in_spaced_hex(value).map(|hex| String::from_utf8(hex.to_vec()).unwrap());
        let mut all = Vec::from_iter(hex);
        let in_json = value.replace('/', r"\/").replace('é', r"\u00e9");
        let in_html = value.replace('+', "&plus;").replace('?', "&#63;");
        for text in [value.into(), escaped(value), escaped(&escaped(value)), in_json, in_html] {
            for alphabet in [BASE64_STANDARD, BASE64_URL_SAFE] {
                let encoded = ["", "~"].map(|end| alphabet.encode([before, &text, end].concat()));
                all.extend(encoded.iter().flat_map(|text| [escaped(text), text.clone()]));
            }
            all.push(text);
        }
        all
    }

    fn search(patterns: &Patterns, text: &[u8], complete: bool) -> (Vec<Range<usize>>, usize) {
        let mut found = Vec::new();
        let stop = patterns.find(text, complete, |range| found.push(range));
        (found, stop)
    }

    #[test]
    fn value_with_only_short_runs_is_searched_for_at_every_byte() {
        let values = ["4eC39HqLyjWDarjtT1zdp7dcQ8mXv2Lb", "a1-b2-c3-d4-e5-f6", "!#$%-+-+"];
        let patterns = Patterns::new(values.map(|value| Secret::new(value).unwrap()));
        let filler = " ".repeat(SAMPLED_FROM * patterns.longest);
        let masked = patterns.mask([&filler, values[1], &filler].concat().as_bytes()).unwrap();
        assert_eq!(masked.trim_ascii(), b"*****************");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]

        #[test]
        fn sampling_finds_what_a_search_of_every_byte_finds(
            value in "[a-z/+~?é-]{0,30}([0-9A-Za-z]{15,50}|[0-9A-Za-z]{128})[a-z/+~?é-]{0,4}",
            other in "[0-9A-Za-z]{15,50}",
            before in "x{0,2}",
            shift in 0..32_usize,
            cut in any::<prop::sample::Index>(),
        ) {
            let sampling = Patterns::new([&other, &value].map(|it| Secret::new(it.as_str()).unwrap()));
            let plain = Patterns { anchors: Arc::new(None.into()), ..sampling.clone() };
            let filler = " ".repeat(2 * sampling.longest + shift);
            for spelling in spellings(&value, &before) {
                let start = &spelling[..spelling.floor_char_boundary(cut.index(spelling.len()))];
                let text = [&spelling, &filler, &spelling, &other, &filler, start].concat();
                for complete in [true, false] {
                    let [sampled, expected] = [&sampling, &plain].map(|it| search(it, text.as_bytes(), complete));
                    prop_assert!(expected.0[0].start < spelling.len(), "{}", spelling);
                    prop_assert_eq!(sampled, expected, "{}", spelling);
                }
            }
            prop_assert!(sampling.anchors.get().is_some_and(Option::is_some));
        }
    }
}
