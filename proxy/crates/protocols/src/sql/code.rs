//! The code in the strings of `DO` and `CREATE FUNCTION`, which is read by its words.

use std::borrow::Cow;

use super::lexer::{self, Text, Token};
use super::{Kinds, Statements, pieces, words};

const MAX_NESTING: usize = 4;
/// The words after which a statement of PL/pgSQL can begin.
const BEFORE_A_STATEMENT: [&str; 4] = ["begin", "else", "loop", "then"];
/// So many of a statement's words tell its kind.
const FIRST_WORDS: usize = 64;
/// These count wherever they stand.
const NESTED_KINDS: [&str; 9] =
    ["call", "create", "delete", "grant", "insert", "merge", "notify", "select", "update"];

/// What the code that a statement runs or defines would do.
pub(super) fn held_by(tokens: &[Token<'_>], nesting: usize) -> Statements {
    let is_text = |token: &Token<'_>| matches!(token, Token::Text(_));
    let pairs = || tokens.array_windows::<2>();
    let is_block = pairs().any(|[a, b]| a.is("do") && (is_text(b) || b.is("language")));
    let defines = |[a, b]: &[Token<'_>; 2]| {
        a.is_any(&["create", "replace"]) && b.is_any(&["function", "procedure"])
    };
    if !is_block && !pairs().any(defines) {
        return Statements::default();
    }
    let (mut found, mut depth) = (Statements::default(), 0_i32);
    for [before, token] in pairs() {
        depth += i32::from(*before == Token::Sign(b"(")) - i32::from(*before == Token::Sign(b")"));
        let held = match token {
            _ if before.is("language") && depth <= 0 => {
                token.names_any(&["plpgsql", "sql"]).then(Statements::default)
            }
            Token::Text(text) if is_block || before.is("as") => body(*text, nesting),
            _ => continue,
        };
        found =
            found.or(held.unwrap_or(Statements { kinds: Kinds::DYNAMIC, ..Default::default() }));
    }
    Statements { commits: false, ..found }
}

/// `None` if there is no telling.
fn body(text: Text<'_>, nesting: usize) -> Option<Statements> {
    let text = match text {
        Text::Verbatim(text) => Cow::from(text),
        Text::Doubled(text) => undoubled(text).into(),
        // Only the outermost string is read with the settings of this moment.
        Text::Backslashed(text) if nesting == 0 => {
            return Some(Statements { depends_on_settings: true, ..body(Text::Doubled(text), 0)? });
        }
        Text::Backslashed(_) | Text::Unknown(_) => return None,
    };
    let lexed = lexer::lex(&text).ok().filter(|_| nesting < MAX_NESTING)?;
    if lexed.has_doubtful_quote {
        return under_any_reading(&text);
    }
    let mut found = Statements::default();
    for piece in pieces(&lexed.tokens) {
        found = found.or(in_code(piece, nesting));
        let shortened = without_into(piece)?;
        if shortened.len() < piece.len() {
            found = found.or(in_code(&shortened, nesting));
        }
    }
    Some(found)
}

fn in_code(piece: &[Token<'_>], nesting: usize) -> Statements {
    let mut found = words::anywhere(piece).or(held_by(piece, nesting + 1));
    for (index, token) in piece.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| &piece[index]);
        let is_first = before.is_none_or(|it| it.is_any(&BEFORE_A_STATEMENT));
        if is_first || token.is_any(&NESTED_KINDS) {
            found = found.or(words::statement(&piece[index..piece.len().min(index + FIRST_WORDS)]));
        }
        found.kinds |= match token {
            _ if token.is("execute") && !before.is_some_and(precedes_static_execute) => {
                Kinds::DYNAMIC
            }
            // Only the parser could tell what it runs.
            _ if token.is("explain") => Kinds::DYNAMIC,
            _ if token.is("share") && before.is_some_and(|it| it.is_any(&["for", "key"])) => {
                Kinds::UPDATE
            }
            _ => Kinds::NONE,
        };
    }
    found
}

/// PL/pgSQL takes `INTO variables` out of a statement, wherever that stands. `None` if two strings
/// could then become one.
fn without_into<'t>(mut rest: &[Token<'t>]) -> Option<Vec<Token<'t>>> {
    let mut kept: Vec<Token<'t>> = Vec::new();
    while let Some(token) = rest.split_off_first() {
        if !token.is("into") || kept.last().is_some_and(|it| it.is_any(&["insert", "merge"])) {
            kept.push(*token);
            continue;
        }
        rest = &rest[usize::from(rest.first().is_some_and(|it| it.is("strict")))..];
        while let [_, Token::Sign(b"," | b"."), after @ ..] = rest {
            rest = after;
        }
        rest.split_off_first();
        if matches!(rest, [Token::Text(_), ..]) {
            return None;
        }
    }
    Some(kept)
}

/// Code is read when it runs, with whatever settings hold then. Where those decide what is a
/// string, the words in its strings and comments count too.
fn under_any_reading(text: &[u8]) -> Option<Statements> {
    const TELLING_TOO_LITTLE: [&str; 7] =
        ["do", "execute", "explain", "function", "password", "procedure", "rename"];
    let words = text.split(|byte| !byte.is_ascii_alphabetic() && *byte != b'_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).map(Token::Word).collect();
    let has_escaped_name = text.windows(3).any(|it| it.eq_ignore_ascii_case(b"u&\""));
    (!has_escaped_name && !words.iter().any(|word| word.is_any(&TELLING_TOO_LITTLE)))
        .then(|| words::each_alone(&words))
}

/// Whether an `EXECUTE` after this token belongs to a trigger or a grant, and so runs no text.
fn precedes_static_execute(token: &Token<'_>) -> bool {
    token.is_any(&["grant", "revoke", "row", "statement"])
        || matches!(token, Token::Sign(b")" | b","))
}

fn undoubled(text: &[u8]) -> Vec<u8> {
    let mut is_second = true;
    let is_kept = |byte: &u8| {
        is_second ^= *byte == b'\'';
        *byte != b'\'' || is_second
    };
    text.iter().copied().filter(is_kept).collect()
}
