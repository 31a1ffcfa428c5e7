//! The forms in which a value may come back, and how text is compared with one.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use zeroize::Zeroizing;

use super::escapes::{Escapable, fit_literal, joined};
use super::in_base64::InBase64;

/// An AWS session token is longer than this. Most keys are not, and are spared the search for hex.
const SHORTEST_IN_HEX: usize = 128;

/// One way in which a value can come back.
pub(super) enum Form {
    Text(Arc<Text>),
    InBase64(Box<InBase64>),
}

/// One text to look for: a value, its base64 or its hex. Each character that encoders may escape can
/// be spelled in any of its ways, whatever its neighbours do.
pub(super) struct Text(Vec<Piece>);

enum Piece {
    Literal(Zeroizing<Vec<u8>>),
    Escapable(Escapable),
}

/// How the start of some text compares with a form.
#[derive(Default)]
pub(super) struct Fit {
    /// The length of the longest complete match.
    pub(super) length: Option<usize>,
    /// Whether the text ended while a match was still possible.
    pub(super) open: bool,
}

/// Working space for [`Form::fit`]: where the pieces so far could have ended.
#[derive(Default)]
pub(super) struct Ends {
    current: Vec<usize>,
    next: Vec<usize>,
}

impl Form {
    /// The value itself, its base64 and its hex.
    pub(super) fn all_of(value: &str) -> Vec<Form> {
        let mut texts = vec![Zeroizing::new(value.to_owned())];
        texts.extend(in_base64(value));
        let hex = in_spaced_hex(value).map(|hex| Text(vec![Piece::Literal(hex)]));
        let texts: Vec<_> =
            texts.iter().map(|text| Text::new(text)).chain(hex).map(Arc::new).collect();
        let can_be_escaped = !value.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let offsets = (0..3).filter(|_| can_be_escaped);
        let escaped = offsets.map(|offset| Box::new(InBase64::new(texts[0].clone(), offset)));
        escaped.map(Form::InBase64).chain(texts.iter().cloned().map(Form::Text)).collect()
    }

    /// The length of the longest text that matches.
    pub(super) fn longest(&self) -> usize {
        match self {
            Self::Text(text) => text.longest(),
            Self::InBase64(encoded) => encoded.longest(),
        }
    }

    /// Every way in which the first `length` bytes of a match can look.
    pub(super) fn openings(&self, length: usize) -> Vec<Vec<u8>> {
        let mut openings = match self {
            Self::Text(text) => text.openings(length),
            Self::InBase64(encoded) => encoded.openings(length),
        };
        openings.sort_unstable();
        openings.dedup();
        openings
    }

    /// Compares the start of `text` with this form.
    pub(super) fn fit(&self, text: &[u8], ends: &mut Ends) -> Fit {
        match self {
            Self::Text(own) => own.fit(text, ends),
            Self::InBase64(encoded) => encoded.fit(text, ends),
        }
    }
}

/// The base64 of a value, at each offset that it can have inside a longer text.
pub(super) fn in_base64(value: &str) -> Vec<Zeroizing<String>> {
    let mut texts = Vec::new();
    for offset in 0..3 {
        let shifted = Zeroizing::new([&[0; 2][..offset], value.as_bytes()].concat());
        for alphabet in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            let encoded = Zeroizing::new(alphabet.encode(&*shifted));
            // The characters at the edges share bits with the neighbours. The last one is
            // known only when nothing follows the value.
            let start = (offset * 8).div_ceil(6);
            for end in [shifted.len() * 8 / 6, encoded.len()] {
                let text = Zeroizing::new(encoded[start..end].to_owned());
                if !texts.contains(&text) {
                    texts.push(text);
                }
            }
        }
    }
    texts
}

/// As S3 repeats the signed headers, session token included, when it rejects a signature.
pub(super) fn in_spaced_hex(value: &str) -> Option<Zeroizing<Vec<u8>>> {
    if value.len() < SHORTEST_IN_HEX {
        return None;
    }
    let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
    let mut text = Vec::with_capacity(3 * value.len());
    text.extend(value.bytes().flat_map(|byte| [digit(byte >> 4), digit(byte & 15), b' ']));
    text.pop();
    Some(text.into())
}

impl Text {
    pub(super) fn new(mut text: &str) -> Self {
        let mut pieces = Vec::new();
        while let Some(first) = text.chars().next() {
            let run = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
            let (piece, rest) = text.split_at(run.max(first.len_utf8()));
            pieces.push(match run {
                0 => Piece::Escapable(Escapable::new(first)),
                _ => Piece::Literal(Zeroizing::new(piece.into())),
            });
            text = rest;
        }
        Self(pieces)
    }

    pub(super) fn longest(&self) -> usize {
        let longest = |piece: &Piece| match piece {
            Piece::Literal(bytes) => bytes.len(),
            Piece::Escapable(character) => character.longest(),
        };
        self.0.iter().map(longest).sum()
    }

    pub(super) fn openings(&self, length: usize) -> Vec<Vec<u8>> {
        let ways = |piece: &Piece| match piece {
            Piece::Literal(bytes) => vec![bytes[..bytes.len().min(length)].to_vec()],
            Piece::Escapable(character) => character.openings(length),
        };
        joined(self.0.iter().map(ways), length)
    }

    pub(super) fn fit(&self, text: &[u8], ends: &mut Ends) -> Fit {
        let mut open = false;
        // `\` is a prefix of `\\`, so several readings can be alive. Following them side by side
        // avoids the exponential cost of backtracking.
        let Ends { current, next } = ends;
        current.clear();
        current.push(0);
        for piece in &self.0 {
            next.clear();
            for &end in current.iter() {
                let mut report = |length| {
                    if !next.contains(&(end + length)) {
                        next.push(end + length);
                    }
                };
                open |= match piece {
                    Piece::Literal(bytes) => fit_literal(bytes, &text[end..], &mut report),
                    Piece::Escapable(character) => character.fit(&text[end..], &mut report),
                };
            }
            std::mem::swap(current, next);
            if current.is_empty() {
                break;
            }
        }
        Fit { length: current.iter().copied().max(), open }
    }
}
