//! Finds any form of a set of values in a slice.

use std::ops::Range;
use std::sync::Arc;

use super::form::{Ends, Form};
use super::openings::{OPENING, Openings};
use super::value_index::{IndexedValues, LONGEST_TEXT};
use crate::Secret;

/// Shorter values would match ordinary text, and masking that would both damage it and reveal them.
pub(crate) const SHORTEST_MASKED: usize = 8;

/// What takes the place of each byte of a value.
pub(super) const MASK: u8 = b'*';

/// The compiled forms of some values.
#[derive(Clone)]
pub(super) struct Patterns {
    values: Vec<Secret>,
    forms: Arc<[Form]>,
    openings: Arc<Openings>,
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
        let mut ends = Ends::default();
        let mut from = 0;
        while let Some((start, forms)) = self.openings.next(text, from) {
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
        let last_bytes = text.len().saturating_sub(OPENING - 1)..text.len();
        let mut undecided =
            last_bytes.filter(|&at| !complete && self.openings.could_begin_with(&text[at..]));
        undecided.next().unwrap_or(text.len())
    }
}
