//! Strict JSON, read in place.
//!
//! Unlike `serde_json` it refuses a repeated key, copies no text, and knows where each value
//! stands, so that one can be edited and the rest left as it came.

mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use crate::{Result, Unreadable, same_name, shown};

/// A valid document in which no object has a key twice.
pub struct Document<'a> {
    text: &'a str,
    /// Every key and value, in the order of the text.
    tokens: Vec<Token>,
}

#[derive(Clone, Copy)]
struct Token {
    start: u32,
    end: u32,
    /// The first token that is not inside this one.
    next: u32,
}

/// One value of a document.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    text: &'a str,
    tokens: &'a [Token],
    index: usize,
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Type {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl<'a> Document<'a> {
    /// Reads all of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|_| Unreadable::new("the JSON is not UTF-8"))?;
        Ok(Self { text, tokens: parse::tokens(text)? })
    }

    /// The outermost value.
    pub fn root(&self) -> Value<'_> {
        Value { text: self.text, tokens: &self.tokens, index: 0 }
    }

    /// The text with each range replaced. The ranges must not overlap.
    pub fn edited(&self, mut edits: Vec<(Range<usize>, String)>) -> Vec<u8> {
        edits.sort_by_key(|(range, _)| range.start);
        let (mut output, mut copied) = (Vec::new(), 0);
        for (range, replacement) in edits {
            output.extend_from_slice(&self.text.as_bytes()[copied..range.start]);
            output.extend_from_slice(replacement.as_bytes());
            copied = range.end;
        }
        output.extend_from_slice(&self.text.as_bytes()[copied..]);
        output
    }
}

impl<'a> Value<'a> {
    /// Its type.
    pub fn kind(self) -> Type {
        match self.raw().as_bytes()[0] {
            b'n' => Type::Null,
            b't' | b'f' => Type::Boolean,
            b'"' => Type::String,
            b'[' => Type::Array,
            b'{' => Type::Object,
            _ => Type::Number,
        }
    }

    /// Where it stands in the document.
    pub fn span(self) -> Range<usize> {
        let Token { start, end, .. } = self.tokens[self.index];
        start as usize..end as usize
    }

    /// As it was written.
    pub fn raw(self) -> &'a str {
        &self.text[self.span()]
    }

    /// A string's text. A lone surrogate becomes U+FFFD.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        (self.kind() == Type::String).then(|| parse::unescaped(self.raw()))
    }

    /// `true` or `false`.
    pub fn as_bool(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    /// A whole number, written as one.
    pub fn as_u64(self) -> Option<u64> {
        self.raw().parse().ok()
    }

    /// An array's items. Any other value has none.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.children(Type::Array)
    }

    /// An object's keys and values. Any other value has none.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> + Clone {
        let keys = self.children(Type::Object).step_by(2);
        keys.map(|key| (parse::unescaped(key.raw()), Self { index: key.index + 1, ..key }))
    }

    /// An object's member, unless it is null. A key that only some origins take for `name` is
    /// unreadable.
    pub fn get(self, name: &str) -> Result<Option<Self>> {
        self.get_either(&[name])
    }

    /// The same, for a member that has several right spellings. Only one may be there.
    pub fn get_either(self, spellings: &[&str]) -> Result<Option<Self>> {
        let mut found = None;
        let is_wanted = |key: &str| spellings.iter().any(|name| same_name(key, name));
        for (key, value) in self.members().filter(|(key, _)| is_wanted(key)) {
            if !spellings.contains(&&*key) || found.replace(value).is_some() {
                let (key, name) = (shown(&key), spellings[0]);
                return Err(Unreadable::new(format!("the key `{key}` is another `{name}`")));
            }
        }
        Ok(found.filter(|value| value.kind() != Type::Null))
    }

    /// As [`Self::get`], for a member that must be a string if it is there.
    pub fn get_str(self, name: &str) -> Result<Option<Cow<'a, str>>> {
        let not_text = || Unreadable::new(format!("`{name}` is not a string"));
        self.get(name)?.map(|value| value.as_str().ok_or_else(not_text)).transpose()
    }

    fn children(self, of: Type) -> impl Iterator<Item = Self> + Clone {
        let end = if self.kind() == of { self.tokens[self.index].next as usize } else { 0 };
        let at = move |index| (index < end).then_some(Self { index, ..self });
        std::iter::successors(at(self.index + 1), move |it| at(it.tokens[it.index].next as usize))
    }
}

/// `text` as a JSON string.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
