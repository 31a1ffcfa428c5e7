//! A statement as a person is shown it.

use super::lexer::{self, Text, Token};

const MAX_OUTLINE: usize = 2048;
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

/// A parameter's value. Its type is not known, so what is not text is shown as its bytes.
pub fn shown_value(value: Option<&[u8]>) -> String {
    let is_text = |text: &str| text.chars().all(|it| !it.is_control() || it.is_ascii_whitespace());
    match value {
        None => "NULL".into(),
        Some(value) if str::from_utf8(value).is_ok_and(is_text) => quoted(value),
        Some(value) => {
            let digits: String =
                value.iter().take(MAX_VALUE).map(|it| format!("{it:02x}")).collect();
            format!("0x{}", shortened(digits.as_bytes()))
        }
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
