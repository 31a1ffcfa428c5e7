//! Rules out most of a long text by reading only a sample of it.
//!
//! No encoder escapes a letter or a digit, so each form of a value holds a run of them that is the
//! same in all its spellings: its anchor. A search that steps by less than the shortest anchor's
//! length must land in every anchor of the text.

use zeroize::Zeroizing;

use super::form::{in_base64, in_spaced_hex};
use super::word_filter::{WORD, WordFilter};
use crate::Secret;

/// With shorter steps, it is as quick to search every byte.
const SHORTEST_STEP: usize = 8;
const LONGEST_STEP: usize = 32;
/// About one sample in 4,000 is then a false alarm.
const CELLS_FOR_A_WORD: usize = 4;

pub(super) struct Anchors {
    /// Has the words at the first `step` places of each anchor.
    filter: WordFilter,
    step: usize,
}

impl Anchors {
    /// `None` if some value has no long run of letters and digits.
    pub(super) fn of(values: &[Secret]) -> Option<Self> {
        let anchors: Vec<_> = values.iter().flat_map(|value| anchors_of(value.text())).collect();
        let shortest = anchors.iter().map(|anchor| anchor.len()).min()?;
        let step = shortest.saturating_sub(WORD - 1).min(LONGEST_STEP);
        (step >= SHORTEST_STEP).then(|| {
            let mut filter = WordFilter::with_cells(CELLS_FOR_A_WORD * step * anchors.len());
            let words = anchors.iter().flat_map(|anchor| anchor.array_windows().take(step));
            words.for_each(|word| filter.add(word));
            Self { filter, step }
        })
    }

    /// Rising offsets, of which at least one lies in each anchor that `text` holds.
    pub(super) fn find_in(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        let samples = text.array_windows().enumerate().step_by(self.step);
        samples.filter(|(_, word)| self.filter.may_have(word)).map(|(at, _)| at)
    }
}

/// Each of the value's forms holds one of these.
fn anchors_of(value: &str) -> Vec<Zeroizing<Vec<u8>>> {
    let run = longest_run(value);
    let mut anchors = vec![Zeroizing::new(Vec::from(run))];
    if run.len() < WORD {
        return anchors;
    }
    // The base64 of letters and digits has only letters and digits.
    for encoded in in_base64(run) {
        let anchor = Zeroizing::new(Vec::from(encoded.as_str()));
        // A text that ends with the run has one digit more, and needs no anchor of its own.
        if !anchors.iter().any(|known| anchor.starts_with(known)) {
            anchors.push(anchor);
        }
    }
    anchors.extend(in_spaced_hex(value));
    anchors
}

fn longest_run(text: &str) -> &str {
    let runs = text.split(|character: char| !character.is_ascii_alphanumeric());
    runs.max_by_key(|run| run.len()).unwrap_or_default()
}
