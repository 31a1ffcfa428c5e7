//! The paths that a rule names.

use std::fmt;

use super::glob::{self, Case};
use crate::error::{PolicyError, Result};
use crate::params::stand_in;
use crate::traffic::{Readings, normalize_escapes};

/// Segments in which `*` matches any text, and perhaps a final `/**`.
#[derive(Debug)]
pub(super) struct PathPattern {
    /// Without the final `/**`.
    stem: String,
    /// A pattern such as `/group%2Fproject` changes under an origin's habits as its requests do.
    readings: Readings,
    has_subtree: bool,
}

impl PathPattern {
    /// Reads a pattern that starts with `/`. `/**` is every path, and so no pattern.
    pub(super) fn parse(text: &str) -> Result<Option<Self>> {
        let bad = |why: &str| PolicyError::new(format!("the path `{text}` {why}"));
        let subtree = text.strip_suffix("/**");
        let stem = normalize_escapes(subtree.unwrap_or(text));
        if stem.is_empty() {
            return Ok(None);
        }
        if stem.contains("**") {
            return Err(bad("has `**` that is not its whole last segment")
                .help("`*` matches inside one segment, and a final `/**` matches all below"));
        }
        if stem.contains(['?', '#']) {
            return Err(PolicyError::new("a rule's path cannot hold `?` or `#`")
                .help("match a query with the map form: {url: host/path, query: {name: glob}}"));
        }
        let readings = Readings::of(&stem, &[]).map_err(|_| bad("can be read in too many ways"))?;
        let stars = |path: &[u8]| path.iter().filter(|byte| **byte == b'*').count();
        for reading in readings.iter(&stem) {
            if segments(reading).any(|segment| matches!(segment, b"." | b"..")) {
                return Err(bad("has a `.` or `..` segment").help("write the path it leads to"));
            }
            if stars(reading) > stars(stem.as_bytes()) {
                return Err(bad("has an escaped `*`").help("a plain `*` matches it too"));
            }
        }
        Ok(Some(Self { stem, readings, has_subtree: subtree.is_some() }))
    }

    /// Whether the path as written matches, and each other reading matches one of the pattern's.
    pub(super) fn matches_every<'a>(&self, mut paths: impl Iterator<Item = &'a [u8]>) -> bool {
        // A bare `*` needs something to match, or `/users/*` would admit the listing `/users/`.
        let fits = |pattern: &[u8], segment: &[u8]| {
            glob::matches(pattern, segment, Case::Exact) && segment.is_empty() == pattern.is_empty()
        };
        paths.next().is_some_and(|written| self.compare(self.stem.as_bytes(), written, fits))
            && paths.all(|path| self.stems().any(|stem| self.compare(stem, path, fits)))
    }

    /// Whether some reading matches, whatever its letter case or final slash.
    pub(super) fn matches_any<'a>(&self, mut paths: impl Iterator<Item = &'a [u8]>) -> bool {
        let fits = |pattern: &[u8], segment: &[u8]| glob::matches(pattern, segment, Case::Ignored);
        paths.any(|path| {
            self.stems().any(|stem| {
                self.compare(stem, path, fits)
                    || self.compare(without_final_slash(stem), without_final_slash(path), fits)
            })
        })
    }

    /// Whether this matches every path that `other` does. Only a `*` can match their `*`.
    pub(super) fn covers(&self, other: &Self) -> bool {
        // A value with `/` can have any number of segments, which no row of `*` covers.
        let mut pairs = segments(self.stem()).zip(segments(other.stem()));
        (self.has_subtree || !other.has_subtree)
            && self.matches_every(other.stems())
            && pairs.all(|(own, theirs)| own == theirs || !stand_in::is_later_segment(theirs))
    }

    /// Whether no path can match both.
    pub(super) fn part_ways(&self, other: &Self) -> bool {
        let is_fixed = |segment| !stand_in::is_in(&String::from_utf8_lossy(segment));
        let pairs = self.fixed_segments().zip(other.fixed_segments());
        pairs
            .take_while(|(a, b)| is_fixed(a) && is_fixed(b))
            .any(|(a, b)| !a.eq_ignore_ascii_case(b))
    }

    /// The pattern as written, without its final `/**`.
    pub(super) fn stem(&self) -> &[u8] {
        self.stem.as_bytes()
    }

    /// The leading segments that every matching path has, letter case apart.
    pub(super) fn fixed_segments(&self) -> impl Iterator<Item = &[u8]> {
        let leading = segments(self.stem.as_bytes()).enumerate().take_while(|(index, segment)| {
            !segment.is_empty()
                && !segment.contains(&b'*')
                && self.stems().all(|stem| segments(stem).nth(*index) == Some(segment))
        });
        leading.map(|(_, segment)| segment)
    }

    fn stems(&self) -> impl Iterator<Item = &[u8]> {
        self.readings.iter(&self.stem)
    }

    fn compare(&self, stem: &[u8], path: &[u8], fits: impl Fn(&[u8], &[u8]) -> bool) -> bool {
        let mut rest = segments(path);
        segments(stem).all(|pattern| rest.next().is_some_and(|segment| fits(pattern, segment)))
            && (self.has_subtree || rest.next().is_none())
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.stem, if self.has_subtree { "/**" } else { "" })
    }
}

pub(super) fn segments(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|byte| *byte == b'/').skip(1)
}

fn without_final_slash(path: &[u8]) -> &[u8] {
    path.strip_suffix(b"/").unwrap_or(path)
}
