//! A command's `args`.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use regex::Regex;

use super::command::the_argument;
use super::{ListSchema, Place};

/// Each argument must pass one of the first three, and the whole list the schema.
#[derive(Debug)]
pub(crate) struct ArgumentChecks {
    /// As written, and anchored at both ends.
    pub(crate) pattern: Option<(String, Regex)>,
    pub(crate) one_of: Vec<String>,
    pub(crate) under: Vec<PathBuf>,
    pub(crate) schema: Option<ListSchema>,
}

impl ArgumentChecks {
    pub(crate) fn looks_at_each(&self) -> bool {
        self.pattern.is_some() || !self.one_of.is_empty() || !self.under.is_empty()
    }

    /// The error names what is not allowed.
    pub(super) fn check(&self, words: &[OsString], place: Place<'_>) -> Result<(), String> {
        let folders = real_folders(&self.under, place.working_folder);
        let passes = |word: &OsString| {
            word.to_str().is_some_and(|word| self.admits_word(word))
                || !folders.is_empty() && is_under(word, place.start, &folders)
        };
        if let Some(bad) = words.iter().find(|word| self.looks_at_each() && !passes(word)) {
            return Err(the_argument(bad));
        }
        self.schema.as_ref().map_or(Ok(()), |schema| schema.check(words))
    }

    /// Whether these pass whatever the files are.
    pub(super) fn admits_words(&self, words: &[String]) -> bool {
        let list: Vec<_> = words.iter().map(OsString::from).collect();
        (!self.looks_at_each() || words.iter().all(|word| self.admits_word(word)))
            && self.schema.as_ref().is_none_or(|schema| schema.check(&list).is_ok())
    }

    /// Whether this surely admits all that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let covers_each = other.looks_at_each()
            && other.written_pattern().is_none_or(|text| self.written_pattern() == Some(text))
            && other.one_of.iter().all(|word| self.admits_word(word))
            && other.under.iter().all(|folder| self.under.contains(folder));
        (covers_each || !self.looks_at_each())
            && (self.schema.is_none() || self.schema == other.schema)
    }

    fn admits_word(&self, word: &str) -> bool {
        self.one_of.iter().any(|listed| listed == word)
            || self.pattern.as_ref().is_some_and(|(_, pattern)| pattern.is_match(word))
    }

    fn written_pattern(&self) -> Option<&str> {
        self.pattern.as_ref().map(|(text, _)| text.as_str())
    }
}

/// A sandbox can replace a folder in its working folder by a link, which must not lead out.
pub(super) fn real_folders(folders: &[PathBuf], working_folder: &Path) -> Vec<PathBuf> {
    let resolved = folders.iter().filter_map(|folder| {
        let real = resolve(&working_folder.join(folder))?;
        let is_inner = folder.is_relative() && !folder.starts_with("..");
        (!is_inner || real.starts_with(resolve(working_folder)?)).then_some(real)
    });
    resolved.collect()
}

impl fmt::Display for ArgumentChecks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.one_of.iter().cloned();
        let pattern = self.written_pattern().map(|text| format!("matching {text}"));
        let paths = self.under.iter().map(|folder| format!("paths under {}", folder.display()));
        let each = words.chain(pattern).chain(paths).collect::<Vec<_>>().join(" | ");
        match &self.schema {
            None => f.write_str(&each),
            Some(schema) if each.is_empty() => write!(f, "a list that fits {schema}"),
            Some(schema) => write!(f, "{each}, in a list that fits {schema}"),
        }
    }
}

fn is_under(word: &OsStr, start: &Path, folders: &[PathBuf]) -> bool {
    // Each of these is also a relative path, but no program would take it for one.
    let text = word.to_string_lossy();
    let is_path = !(text.is_empty() || text.starts_with(['-', '@', '~']) || text.contains("://"));
    is_path
        && resolve(&start.join(word))
            .is_some_and(|real| folders.iter().any(|folder| real.starts_with(folder)))
}

/// Follows every link. The end of the path need not exist yet, but then it has no `..`.
fn resolve(path: &Path) -> Option<PathBuf> {
    let is_missing =
        |path: &Path| path.symlink_metadata().is_err_and(|e| e.kind() == ErrorKind::NotFound);
    let existing = path.ancestors().find(|ancestor| !is_missing(ancestor))?;
    let missing = path.strip_prefix(existing).ok()?;
    let is_plain = missing.components().all(|part| matches!(part, Component::Normal(_)));
    // A dangling link exists, and fails here.
    Some(existing.canonicalize().ok().filter(|_| is_plain)?.join(missing))
}
