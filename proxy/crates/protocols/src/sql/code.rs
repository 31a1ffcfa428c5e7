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
    ["call", "create", "delete", "grant", "insert", "merge", "notify", "revoke", "update"];
/// What can stand between `SELECT … INTO` and the name of the new table.
const BEFORE_A_NEW_TABLE: [&str; 6] = ["global", "local", "table", "temp", "temporary", "unlogged"];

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
    // Any expression of PL/pgSQL is a query, and can name a table.
    let mut found = Statements::of_kinds(Kinds::SELECT);
    if lexed.has_doubtful_quote {
        return Some(found.or(under_any_reading(&text)?));
    }
    for piece in pieces(&lexed.tokens) {
        found = found.or(in_code(piece, nesting));
        let with_option = without_into(piece, true)?;
        // `strict` is reserved today, and may become a variable's name.
        let with_variable = without_into(piece, false)?;
        if with_option.len() < piece.len() {
            found = found.or(in_code(&with_option, nesting));
        }
        if with_variable != with_option {
            found = found.or(in_code(&with_variable, nesting));
        }
    }
    Some(found)
}

fn in_code(piece: &[Token<'_>], nesting: usize) -> Statements {
    let mut found = words::anywhere(piece).or(held_by(piece, nesting + 1));
    let mut is_in_create = false;
    for (index, token) in piece.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| &piece[index]);
        let from_here = &piece[index..piece.len().min(index + FIRST_WORDS)];
        let is_first = before.is_none_or(|it| it.is_any(&BEFORE_A_STATEMENT));
        if is_first {
            is_in_create = token.is("create");
        }
        if is_first || token.is_any(&NESTED_KINDS) {
            found = found.or(words::statement(from_here));
        }
        found.kinds |= match token {
            _ if token.is("execute")
                && !from_here.get(1).is_some_and(|it| it.is("on"))
                && !before.is_some_and(|it| precedes_static_execute(it, is_in_create)) =>
            {
                Kinds::DYNAMIC
            }
            // Only the parser could tell what it runs.
            _ if token.is("explain") && !before.is_some_and(precedes_column) => Kinds::DYNAMIC,
            _ if token.is("share") && before.is_some_and(|it| it.is_any(&["for", "key"])) => {
                Kinds::UPDATE
            }
            _ if is_select_into(from_here) => Kinds::CREATE,
            _ => Kinds::NONE,
        };
    }
    found
}

/// PL/pgSQL leaves an `INTO` after `insert` or `merge` to the server, even where that word is only
/// a column's name. It then makes a table.
fn is_select_into(tokens: &[Token<'_>]) -> bool {
    let [verb, into, after_into @ ..] = tokens else { return false };
    if !verb.is_any(&["insert", "merge"]) || !into.is("into") {
        return false;
    }
    let mut rest = after_into;
    while let [_, Token::Sign(b"."), after @ ..] = rest {
        rest = after;
    }
    let mut after_name = rest.iter().skip(1);
    let is_statement = if verb.is("merge") {
        after_into.first().is_some_and(|it| it.is("only"))
            || after_name.take(3).any(|it| it.is("using"))
    } else {
        let sources = ["as", "default", "overriding", "select", "table", "values", "with"];
        after_name.next().is_some_and(|it| *it == Token::Sign(b"(") || it.is_any(&sources))
    };
    // A table can be called `temp`, and so can one be called `values`.
    let has_modifier = match after_into {
        [_, Token::Sign(_), ..] | [_, _, Token::Sign(b"("), ..] => false,
        [first, second, ..] => first.is_any(&BEFORE_A_NEW_TABLE) && !second.is("select"),
        _ => false,
    };
    !is_statement || has_modifier
}

/// PL/pgSQL takes `INTO variables` out of a statement, wherever that stands. `None` if what follows
/// `INTO` is no variable, or two strings could become one.
fn without_into<'t>(mut rest: &[Token<'t>], has_strict_option: bool) -> Option<Vec<Token<'t>>> {
    let is_name = |token: &Token<'_>| {
        matches!(token, Token::Word(_) | Token::Quoted(_) | Token::Parameter(_))
    };
    let mut kept: Vec<Token<'t>> = Vec::new();
    while let Some(token) = rest.split_off_first() {
        if !token.is("into") || kept.last().is_some_and(|it| it.is_any(&["insert", "merge"])) {
            kept.push(*token);
            continue;
        }
        if has_strict_option && rest.first().is_some_and(|it| it.is("strict")) {
            rest = &rest[1..];
        }
        while let [name, Token::Sign(b"," | b"."), after @ ..] = rest {
            rest = is_name(name).then_some(after)?;
        }
        rest.split_off_first().filter(|it| is_name(it))?;
        if matches!((kept.last(), rest), (Some(Token::Text(_)), [Token::Text(_), ..])) {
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
fn precedes_static_execute(token: &Token<'_>, is_in_create: bool) -> bool {
    token.is_any(&["grant", "revoke", "row", "statement"])
        || matches!(token, Token::Sign(b")" | b","))
        || is_in_create && !token.is("as")
}

/// Whether no statement can begin after this token.
fn precedes_column(token: &Token<'_>) -> bool {
    token.is_any(&["and", "as", "by", "column", "or", "select", "set", "where"])
        || matches!(token, Token::Sign(b"(" | b"," | b"."))
}

fn undoubled(text: &[u8]) -> Vec<u8> {
    let mut is_second = true;
    let is_kept = |byte: &u8| {
        is_second ^= *byte == b'\'';
        *byte != b'\'' || is_second
    };
    text.iter().copied().filter(is_kept).collect()
}
