//! Splits SQL into tokens as PostgreSQL does. What its versions split differently is unreadable.

use memchr::memmem;

use super::MAX_TEXT;
use crate::{Result, Unreadable};

const MAX_TOKENS: usize = 500_000;
const OPERATOR_SIGNS: &[u8] = b"~!@#^&|`?+-*/%<>=";
/// The signs that can be the second byte of a character in Shift JIS, Big5 or GBK.
const TRAILING_SIGNS: &[u8] = b"@[\\]^`{|}~";

/// The only characters that the server converts to ASCII: `\` and `~`, in Shift JIS 2004.
const CONVERTED_TO_SIGNS: [[u8; 2]; 2] = [[0x81, 0x5f], [0x81, 0xb0]];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A keyword, or a name without quotes.
    Word(&'a [u8]),
    /// A name in double quotes.
    Quoted(&'a [u8]),
    Text(Text<'a>),
    Number(&'a [u8]),
    Parameter(&'a [u8]),
    /// An operator, or punctuation.
    Sign(&'a [u8]),
}

/// The content of a string.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Text<'a> {
    Verbatim(&'a [u8]),
    /// Each of its single quotes is written twice.
    Doubled(&'a [u8]),
    /// The same with a backslash, which is an escape without `standard_conforming_strings`.
    Backslashed(&'a [u8]),
    /// All of one that has a prefix, or comes in several parts.
    Unknown(&'a [u8]),
}

pub(super) struct Lexed<'a> {
    pub(super) tokens: Vec<Token<'a>>,
    /// Whether a string would end elsewhere without `standard_conforming_strings`.
    pub(super) has_doubtful_quote: bool,
}

struct Lexer<'a> {
    rest: &'a [u8],
    has_doubtful_quote: bool,
}

pub(super) fn lex(text: &[u8]) -> Result<Lexed<'_>> {
    if text.len() > MAX_TEXT {
        return Err(Unreadable::new(format!("it is longer than {} MiB", MAX_TEXT >> 20)));
    }
    let (mut lexer, mut tokens) = (Lexer { rest: text, has_doubtful_quote: false }, Vec::new());
    while let Some(token) = lexer.next_token()? {
        if tokens.len() == MAX_TOKENS {
            return Err(Unreadable::new(format!("it has more than {MAX_TOKENS} words and signs")));
        }
        tokens.push(token);
    }
    Ok(Lexed { tokens, has_doubtful_quote: lexer.has_doubtful_quote })
}

/// Whether some client encoding would find other signs in it.
pub(super) fn depends_on_encoding(text: &[u8]) -> bool {
    let is_doubtful = |pair @ [a, b]: &[u8; 2]| {
        !a.is_ascii() && (TRAILING_SIGNS.contains(b) || CONVERTED_TO_SIGNS.contains(pair))
    };
    !text.is_ascii() && text.array_windows().any(is_doubtful)
}

impl Token<'_> {
    /// Whether it is this keyword.
    pub(super) fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword.as_bytes()))
    }

    pub(super) fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    /// Whether it is one of these names, with any quotes or none, in any letter case.
    pub(super) fn names_any(&self, names: &[&str]) -> bool {
        let (Self::Word(own)
        | Self::Quoted(own)
        | Self::Text(Text::Verbatim(own) | Text::Doubled(own))) = self
        else {
            return false;
        };
        names.iter().any(|name| own.eq_ignore_ascii_case(name.as_bytes()))
    }
}

impl<'a> Lexer<'a> {
    fn next_token(&mut self) -> Result<Option<Token<'a>>> {
        self.skip_blanks()?;
        Ok(Some(match self.rest {
            [] => return Ok(None),
            [b'\'', ..] => self.string(0, false)?,
            [b'e' | b'E', b'\'', ..] => self.string(1, true)?,
            [b'b' | b'B' | b'x' | b'X' | b'n' | b'N', b'\'', ..] => self.string(1, false)?,
            [b'u' | b'U', b'&', b'\'', ..] => self.string(2, false)?,
            [b'u' | b'U', b'&', b'"', ..] => {
                return Err(Unreadable::new("a name has Unicode escapes"));
            }
            [b'"', ..] => self.quoted_name()?,
            [b'$', b'0'..=b'9', ..] => Token::Parameter(self.number(1)?),
            [b'$', ..] => self.dollar_string()?,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Token::Number(self.number(0)?),
            [b':', b':' | b'=', ..] | [b'.', b'.', ..] => Token::Sign(self.take(2)),
            [b',' | b'(' | b')' | b'[' | b']' | b'.' | b';' | b':', ..] => {
                Token::Sign(self.take(1))
            }
            [first, ..] if starts_name(*first) => {
                Token::Word(self.take(self.run(0, continues_name)))
            }
            [first, ..] if OPERATOR_SIGNS.contains(first) => self.operator(),
            _ => return Err(Unreadable::new("it has a sign that means nothing in SQL")),
        }))
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.take(blanks_and_line_comments(self.rest));
            if !self.rest.starts_with(b"/*") {
                return Ok(());
            }
            let mut depth = 0_usize;
            loop {
                match self.rest {
                    [b'/', b'*', ..] => depth += 1,
                    [b'*', b'/', ..] => depth -= 1,
                    [] => return Err(Unreadable::new("a comment has no end")),
                    _ => {
                        self.take(1);
                        continue;
                    }
                }
                self.take(2);
                if depth == 0 {
                    break;
                }
            }
        }
    }

    /// A string goes on, with the same escapes, if a quote is the first thing on a later line.
    fn string(&mut self, prefix: usize, has_escapes: bool) -> Result<Token<'a>> {
        let start = self.rest;
        self.take(prefix);
        let first = self.string_part(has_escapes)?;
        // `N'role '`, for one, loses its blank.
        let mut is_known = prefix == 0 || has_escapes && !first.contains(&b'\\');
        loop {
            let (gap, after) = self.rest.split_at(blanks_and_line_comments(self.rest));
            if !after.starts_with(b"'") || !gap.iter().copied().any(ends_line) {
                return Ok(Token::Text(match is_known {
                    true if first.contains(&b'\\') => Text::Backslashed(first),
                    true => Text::Doubled(first),
                    false => Text::Unknown(&start[..start.len() - self.rest.len()]),
                }));
            }
            (self.rest, is_known) = (after, false);
            self.string_part(has_escapes)?;
        }
    }

    fn string_part(&mut self, has_escapes: bool) -> Result<&'a [u8]> {
        let mut at = 1;
        loop {
            at += match self.rest.get(at..).unwrap_or_default() {
                [b'\\', _, ..] if has_escapes => 2,
                [b'\\', b'\\', ..] | [b'\'', b'\'', ..] => 2,
                [b'\\', b'\'', ..] => {
                    self.has_doubtful_quote = true;
                    1
                }
                [b'\'', ..] => return Ok(&self.take(at + 1)[1..at]),
                [] => return Err(Unreadable::new("a string has no end")),
                _ => 1,
            };
        }
    }

    fn quoted_name(&mut self) -> Result<Token<'a>> {
        let mut at = 1;
        loop {
            at += match self.rest[at..] {
                [b'"', b'"', ..] => 2,
                [b'"', ..] => return Ok(Token::Quoted(&self.take(at + 1)[1..at])),
                [] => return Err(Unreadable::new("a quoted name has no end")),
                _ => 1,
            };
        }
    }

    /// The tag must be ASCII, since an encoding may have two spellings of another character.
    fn dollar_string(&mut self) -> Result<Token<'a>> {
        let end = self.run(1, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if self.rest.get(end) != Some(&b'$') {
            return Err(Unreadable::new("a `$` begins neither a parameter nor a string"));
        }
        let tag = self.take(end + 1);
        let length = memmem::find(self.rest, tag).ok_or(Unreadable::new("a string has no end"))?;
        Ok(Token::Text(Text::Verbatim(&self.take(length + tag.len())[..length])))
    }

    fn number(&mut self, prefix: usize) -> Result<&'a [u8]> {
        let is_digit = |byte: u8| byte.is_ascii_digit() || byte == b'_';
        let mut end = self.run(prefix, is_digit);
        if let [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..] = self.rest {
            end = self.run(2, |byte| byte.is_ascii_hexdigit() || byte == b'_');
        } else if prefix == 0 {
            if matches!(self.rest[end..], [b'.'] | [b'.', ..=b'-' | b'/'.., ..]) {
                end = self.run(end + 1, |byte| byte.is_ascii_digit());
            }
            if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
                self.rest[end..]
            {
                end = self.run(end + 2, |byte| byte.is_ascii_digit());
            }
        }
        let number = self.take(end);
        match self.rest.first().copied().is_some_and(continues_name) {
            true => Err(Unreadable::new("a name follows a number with no blank between them")),
            false => Ok(number),
        }
    }

    /// A comment can begin in the middle of an operator.
    fn operator(&mut self) -> Token<'a> {
        let is_past = |&at: &usize| match self.rest[at..] {
            [] | [b'-', b'-', ..] | [b'/', b'*', ..] => true,
            [next, ..] => !OPERATOR_SIGNS.contains(&next),
        };
        Token::Sign(self.take((1..).find(is_past).unwrap_or(1)))
    }

    /// Where the bytes that `belong`, from `start` on, end.
    fn run(&self, start: usize, belongs: impl Fn(u8) -> bool) -> usize {
        start + self.rest[start..].iter().take_while(|byte| belongs(**byte)).count()
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}

/// How many bytes at the start are those.
fn blanks_and_line_comments(text: &[u8]) -> usize {
    let mut at = 0;
    loop {
        at += match &text[at..] {
            [b' ' | b'\t'..=b'\r', ..] => 1,
            rest @ [b'-', b'-', ..] => rest.iter().take_while(|byte| !ends_line(**byte)).count(),
            _ => return at,
        };
    }
}

fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

fn continues_name(byte: u8) -> bool {
    starts_name(byte) || byte.is_ascii_digit() || byte == b'$'
}
