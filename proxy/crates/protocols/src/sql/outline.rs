//! A statement as a person is shown it.

use super::lexer::{self, Text, Token};
use crate::postgres::{Fields, Parameter};

const MAX_OUTLINE: usize = 2048;
const MAX_SHOWN_VALUES: usize = 32;
/// In characters, so that no value can push the rest out of sight.
const MAX_VALUE: usize = 100;

/// The start of a text on one line, without its comments.
pub fn outline(text: &[u8]) -> String {
    let mut outline = String::new();
    for token in lexer::lex(text).map(|lexed| lexed.tokens).unwrap_or_default() {
        let is_joined = matches!(token, Token::Sign(b"," | b"." | b")" | b";"))
            || outline.is_empty()
            || outline.ends_with(['.', '(']);
        outline += if is_joined { "" } else { " " };
        outline += &match token {
            Token::Quoted(name) => format!("\"{}\"", shortened(name)),
            Token::Text(Text::Verbatim(value)) => quoted(value),
            Token::Text(Text::Doubled(text) | Text::Backslashed(text)) => {
                format!("'{}'", shortened(text))
            }
            Token::Text(Text::Unknown(text))
            | Token::Word(text)
            | Token::Sign(text)
            | Token::Number(text)
            | Token::Parameter(text) => shortened(text),
        };
        if outline.len() > MAX_OUTLINE {
            return format!("{}…", &outline[..outline.floor_char_boundary(MAX_OUTLINE)]);
        }
    }
    outline
}

/// An outline with the parameters that the start of a `Bind` has.
pub fn with_values(outline: &str, mut bind: Fields<'_>) -> String {
    let Some((count, values)) = bind.name().and(bind.name()).ok().and(bind.parameters()) else {
        return format!("{outline}; its values are not shown");
    };
    let shown = (1..=MAX_SHOWN_VALUES).zip(values);
    let mut parts = Vec::from_iter(shown.map(|(at, it)| format!("${at} = {}", shown_value(it))));
    let hidden = usize::from(count) - parts.len();
    parts.extend((hidden > 0).then(|| format!("{hidden} more values")));
    parts.iter().fold(outline.into(), |text, part| format!("{text}; {part}"))
}

/// A parameter's value. Its type is not known, so a binary one is shown as all that it may be.
fn shown_value(parameter: Parameter<'_>) -> String {
    let value = match parameter {
        Parameter::Null => return "NULL".into(),
        Parameter::Text(value) => return quoted(value),
        Parameter::Binary(value) => value,
    };
    let number = match *value {
        [a, b] => Some(i16::from_be_bytes([a, b]).into()),
        [a, b, c, d] => Some(i32::from_be_bytes([a, b, c, d]).into()),
        _ => value.try_into().ok().map(i64::from_be_bytes),
    };
    let is_text = |text: &str| text.chars().all(|it| !it.is_control() || it.is_ascii_whitespace());
    let text = str::from_utf8(value).is_ok_and(is_text).then(|| quoted(value));
    let digits: String = value.iter().take(MAX_VALUE).map(|it| format!("{it:02x}")).collect();
    match (number, text) {
        (Some(number), Some(text)) => format!("binary {number} or {text}"),
        (Some(number), None) => format!("binary {number}"),
        (None, Some(text)) => format!("binary {text}"),
        (None, None) => format!("binary 0x{}", shortened(digits.as_bytes())),
    }
}

fn quoted(value: &[u8]) -> String {
    format!("'{}'", shortened(value).replace('\'', "''"))
}

fn shortened(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(4 * MAX_VALUE + 1)]);
    let mut characters = text.chars().map(|it| if it.is_control() { ' ' } else { it });
    let start: String = characters.by_ref().take(MAX_VALUE).collect();
    start + if characters.next().is_some() { "…" } else { "" }
}
