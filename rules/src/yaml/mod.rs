//! YAML as a tree whose every value knows its place and keeps its written text.

mod amend;
mod build;
mod hints;
mod layout;
mod load;
mod lookalikes;
mod merge;
mod precheck;
mod tidy;

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

pub use amend::{amend, replace_word};
pub(crate) use hints::with_hint;
pub(crate) use layout::{Fields, Key, Section, Shape};
pub(crate) use load::load;

use crate::Origin;
use crate::error::{PolicyError, Result};

/// A value in a policy file, or the value of a flag.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    origin: Origin,
    value: Value,
}

#[derive(Clone, Debug)]
enum Value {
    /// Nothing, `~` or `null`.
    Null(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Lets a flag's value go through the same reader as the file's.
    pub(crate) fn from_flag(flag: &str, text: &str) -> Self {
        Self { origin: Origin::flag(flag), value: Value::Text(text.into()) }
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> PolicyError {
        PolicyError::new(message).at(&self.origin)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null(_))
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    /// A single value that is not null, without the blanks around it.
    pub(crate) fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) => Ok(text.trim()),
            _ => Err(self.expected("a value")),
        }
    }

    /// A single value exactly as written, whatever YAML would make of it.
    pub(crate) fn verbatim(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) | Value::Null(text) => Ok(text),
            _ => Err(self.expected("a value").help("quote it, if it is meant as text")),
        }
    }

    /// Reads a single value, and gives any error this node's place.
    pub(crate) fn parse<T, E: Into<PolicyError>>(
        &self,
        read: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T> {
        read(self.text()?).map_err(|error| error.into().at(&self.origin))
    }

    /// One of a few words, in any letter case.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        self.parse(|text| {
            let chosen = choices.iter().find(|(word, _)| text.eq_ignore_ascii_case(word));
            let words = choices.iter().map(|(word, _)| *word);
            chosen
                .map(|(_, value)| *value)
                .ok_or_else(|| PolicyError::unknown("value", text, words))
        })
    }

    /// A whole number in this range.
    pub(crate) fn number<T: FromStr + Ord + Display>(&self, range: RangeInclusive<T>) -> Result<T> {
        self.parse(|text| {
            text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
                format!("`{text}` is not a whole number from {} to {}", range.start(), range.end())
            })
        })
    }

    pub(crate) fn boolean(&self) -> Result<bool> {
        self.choice(&[
            ("true", true),
            ("false", false),
            ("yes", true),
            ("no", false),
            ("on", true),
            ("off", false),
        ])
    }

    /// A list with no null item. A list whose items are all commented out is empty.
    pub(crate) fn items(&self) -> Result<&[Node]> {
        let items = match &self.value {
            Value::List(items) => items,
            Value::Null(_) => return Ok(&[]),
            Value::Text(_) => return Err(self.expected("a list").help("put it in [brackets]")),
            Value::Map(_) => return Err(self.expected("a list").help("start each item with `- `")),
        };
        match items.iter().find(|item| item.is_null()) {
            Some(null) => Err(null.error("this list item is empty").help("remove it or quote it")),
            None => Ok(items),
        }
    }

    /// A map's keys and values, in the file's order.
    pub(crate) fn entries(&self) -> Result<&[(Node, Node)]> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            Value::Null(_) => Ok(&[]),
            _ => {
                Err(self.expected("a map").help("write `key: value`, with a blank after the colon"))
            }
        }
    }

    fn expected(&self, wanted: &str) -> PolicyError {
        let found = match self.value {
            Value::Null(_) => "nothing",
            Value::Text(_) => "a single value",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        };
        self.error(format!("expected {wanted}, found {found}"))
    }
}
