//! What is wrong with a policy: what, where, and what to do next.

use std::fmt;

use crate::{Origin, printable, with_param_names};

/// Messages quote the file, whose values can be long.
const MAX_MESSAGE_CHARS: usize = 400;
const MAX_CHOICES_SHOWN: usize = 24;
const SYNTAX_PREFIX: &str = "invalid YAML: ";

pub(crate) type Result<T, E = PolicyError> = std::result::Result<T, E>;

/// A policy that cannot be used.
#[derive(Clone, Debug)]
pub struct PolicyError {
    message: String,
    origin: Option<Origin>,
    help: Option<String>,
}

impl PolicyError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), origin: None, help: None }
    }

    /// Text that is not YAML.
    pub(crate) fn syntax(message: &str) -> Self {
        Self::new(format!("{SYNTAX_PREFIX}{message}"))
    }

    /// A name that is not among `known`, with the nearest one as a suggestion.
    pub(crate) fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let help = match nearest(name, &known) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => format!("the policy defines no {kind}"),
            None => format!("choose from {}", list(&known)),
        };
        Self::new(format!("unknown {kind} `{name}`")).help(help)
    }

    pub(crate) fn at(mut self, origin: &Origin) -> Self {
        self.origin = Some(origin.clone());
        self
    }

    /// The same without its place, for text that no user wrote as a file.
    #[must_use]
    pub fn unplaced(self) -> Self {
        Self { origin: None, ..self }
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn is_about_syntax(&self) -> bool {
        self.message.starts_with(SYNTAX_PREFIX)
    }

    /// The line of the file that the error is about.
    pub(crate) fn line(&self) -> Option<usize> {
        self.origin.as_ref().filter(|origin| !origin.is_builtin())?.line()
    }
}

impl From<String> for PolicyError {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&excerpt(&self.message))?;
        if let Some(origin) = &self.origin {
            write!(f, "\n  --> {}", origin.in_full())?;
        }
        if let Some(help) = &self.help {
            write!(f, "\nhelp: {}", excerpt(help))?;
        }
        Ok(())
    }
}

impl std::error::Error for PolicyError {}

/// Something in a valid policy that its author may not have meant. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    message: String,
    origin: Origin,
}

impl Warning {
    pub(crate) fn new(origin: &Origin, message: impl Into<String>) -> Self {
        Self { message: message.into(), origin: origin.clone() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", excerpt(&self.message), self.origin.in_full())
    }
}

/// Joins names for a message.
pub(crate) fn list(names: &[&str]) -> String {
    let shown = names[..names.len().min(MAX_CHOICES_SHOWN)].join(", ");
    if names.len() > MAX_CHOICES_SHOWN { shown + ", …" } else { shown }
}

fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let tolerance = (name.len() / 3).clamp(1, 3);
    known
        .iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), *candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

fn excerpt(text: &str) -> String {
    let text = &*with_param_names(text);
    match text.char_indices().nth(MAX_MESSAGE_CHARS) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}
