//! Where something was written.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::{printable, with_param_names};

const BUILTIN_PREFIX: &str = "preset:";

/// A place in a policy file or a built-in preset, or a flag: `lazaret.yaml:22`, `--allow`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    document: Arc<Names>,
    position: Option<(u32, u32)>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Names {
    /// For errors, which an editor should be able to follow.
    full: String,
    /// For refusals and the audit trail: a sandbox need not learn the host's folders.
    short: String,
    is_builtin: bool,
}

impl Origin {
    /// A whole file.
    pub(crate) fn file(path: &Path) -> Self {
        let name = path.file_name().unwrap_or(path.as_os_str());
        Self::new(&path.to_string_lossy(), &name.to_string_lossy(), false)
    }

    /// A flag of the command line.
    pub(crate) fn flag(name: &str) -> Self {
        Self::new(name, name, false)
    }

    /// The whole text of a built-in preset.
    pub(crate) fn builtin(preset: &str) -> Self {
        let name = format!("{BUILTIN_PREFIX}{}", with_param_names(preset));
        Self::new(&name, &name, true)
    }

    /// Reads an origin as it is displayed, and as the audit trail holds it.
    pub fn parse(text: &str) -> Self {
        let place = text.rsplit_once(':').and_then(|(name, line)| Some((name, line.parse().ok()?)));
        let name = place.map_or(text, |(name, _)| name);
        let position = place.map(|(_, line)| (line, 1));
        Self { position, ..Self::new(name, name, name.starts_with(BUILTIN_PREFIX)) }
    }

    /// The name of the built-in preset that this is in.
    pub fn builtin_preset(&self) -> Option<&str> {
        self.document.short.strip_prefix(BUILTIN_PREFIX).filter(|_| self.is_builtin())
    }

    /// Whether this is in a built-in preset, and so not the user's own text.
    pub fn is_builtin(&self) -> bool {
        self.document.is_builtin
    }

    fn new(full: &str, short: &str, is_builtin: bool) -> Self {
        let names =
            Names { full: printable(full).into(), short: printable(short).into(), is_builtin };
        Self { document: Arc::new(names), position: None }
    }

    /// A place in the same document. Both numbers start at 1.
    pub(crate) fn at(&self, line: usize, column: usize) -> Self {
        let narrow = |number| u32::try_from(number).unwrap_or(u32::MAX);
        Self { document: self.document.clone(), position: Some((narrow(line), narrow(column))) }
    }

    /// Names two places that hold together.
    pub(crate) fn and(&self, other: &Self) -> Self {
        Self::flag(&format!("{self} and {other}"))
    }

    pub(crate) fn is_in_same_document(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.document, &other.document)
    }

    /// Counted from 1, in characters.
    pub(crate) fn column(&self) -> Option<usize> {
        self.position.map(|(_, column)| column as usize)
    }

    /// The path as it was given.
    pub(crate) fn document(&self) -> &str {
        &self.document.full
    }

    /// Counted from 1. A flag and an approval have none.
    pub fn line(&self) -> Option<usize> {
        self.position.map(|(line, _)| line as usize)
    }

    /// The path, line and column.
    pub(crate) fn in_full(&self) -> String {
        match self.position {
            Some((line, column)) => format!("{}:{line}:{column}", self.document.full),
            None => self.document.full.clone(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some((line, _)) => write!(f, "{}:{line}", self.document.short),
            None => f.write_str(&self.document.short),
        }
    }
}

impl Serialize for Origin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
