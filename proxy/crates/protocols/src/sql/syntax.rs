//! Has a parser of PostgreSQL's grammar read the tokens, and finds the statements inside others.

use std::fmt::Write;

use squawk_parser::{EntryPoint, LexedStr, StrStep, SyntaxKind};

use super::Kinds;
use super::lexer::Token;
use crate::{Result, Unreadable, shown};

const MAX_PARENTHESES: usize = 200;
/// The parser recurses, at worst once for each token of an expression.
const MAX_CHAIN: usize = 20_000;
/// Up to this, any thread's stack is enough.
const SHORT_CHAIN: usize = 100;
const STACK_FOR_EACH: usize = 8 << 10;

pub(super) fn nested_kinds(tokens: &[Token<'_>]) -> Result<Kinds> {
    let (chain, text) = (longest_chain(tokens)?, without_values(tokens));
    // The parser asserts what it expects, and some text that is no SQL fails that.
    let outcome = match chain {
        ..=SHORT_CHAIN => std::panic::catch_unwind(|| parse(&text)).ok(),
        _ => std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size((1 << 20) + chain * STACK_FOR_EACH);
            thread.spawn_scoped(scope, || parse(&text)).ok()?.join().ok()
        }),
    };
    outcome.unwrap_or_else(|| Err(Unreadable::new("the parser gave up on it")))
}

fn parse(text: &str) -> Result<Kinds> {
    let lexed = LexedStr::new(text);
    let mut fault = lexed.errors().next().map(|(place, _)| place.start as usize);
    let (mut kinds, output) = (Kinds::NONE, EntryPoint::SourceFile.parse(&lexed.to_input()));
    let mut open = Vec::new();
    let is_whole = lexed.intersperse_trivia(&output, &mut |step| match step {
        StrStep::Enter { kind } => {
            // An insert's own rows are no query.
            let is_query = kind == SyntaxKind::VALUES
                && open.last() != Some(&SyntaxKind::INSERT)
                && open.last() != Some(&SyntaxKind::MERGE_INSERT);
            kinds |= if is_query { Kinds::SELECT } else { kinds_of(kind) };
            open.push(kind);
        }
        StrStep::Exit => _ = open.pop(),
        StrStep::Error { pos, .. } => _ = fault.get_or_insert(pos),
        StrStep::Token { .. } => {}
    });
    let Some(fault) = fault.or((!is_whole).then_some(text.len())) else { return Ok(kinds) };
    Err(Unreadable::new(match text[fault..].split_whitespace().next() {
        Some("''" | "1" | "\"x\"") => "it has a syntax error at a value or a quoted name".into(),
        Some(word) => format!("it has a syntax error at or near `{}`", shown(word)),
        None => "it has a syntax error at its end".into(),
    }))
}

fn kinds_of(node: SyntaxKind) -> Kinds {
    use SyntaxKind as Node;
    match node {
        Node::SELECT | Node::TABLE => Kinds::SELECT,
        Node::SELECT_INTO | Node::INTO_CLAUSE => Kinds::SELECT | Kinds::CREATE,
        Node::INSERT | Node::MERGE_INSERT => Kinds::INSERT,
        Node::UPDATE | Node::MERGE_UPDATE | Node::CONFLICT_DO_UPDATE_SET => Kinds::UPDATE,
        Node::DELETE | Node::MERGE_DELETE => Kinds::DELETE,
        Node::MERGE => Kinds::MERGE,
        Node::CREATE_TABLE_AS | Node::CREATE_MATERIALIZED_VIEW => Kinds::CREATE,
        Node::REFRESH => Kinds::REFRESH,
        Node::LOCKING_CLAUSE => Kinds::UPDATE,
        Node::GRANT => Kinds::GRANT,
        Node::NOTIFY => Kinds::NOTIFY,
        Node::CALL => Kinds::CALL,
        _ => Kinds::NONE,
    }
}

/// The tokens in ASCII, with a stand-in for each value and for each name that is no plain word.
fn without_values(tokens: &[Token<'_>]) -> String {
    let mut text = String::new();
    for (index, token) in tokens.iter().enumerate() {
        let is_plain = |word: &[u8]| word.is_ascii() && !word.contains(&b'$');
        let shown = match token {
            // The parser does not know this spelling of `SET client_encoding`.
            _ if token.is("names") && is_set_names(&tokens[index.saturating_sub(1)..]) => {
                &b"x ="[..]
            }
            Token::Word(word) if is_plain(word) => word,
            Token::Word(_) | Token::Quoted(_) => &b"\"x\""[..],
            Token::Text(_) => b"''",
            Token::Number(_) => b"1",
            Token::Parameter(_) => b"$1",
            Token::Sign(sign) => sign,
        };
        let _ = write!(text, "{} ", String::from_utf8_lossy(shown));
    }
    text
}

fn is_set_names(tokens: &[Token<'_>]) -> bool {
    matches!(tokens, [set, _, Token::Text(_), ..] if set.is("set"))
}

/// A bound on the parser's depth: the tokens since the last comma, in all open parentheses.
fn longest_chain(tokens: &[Token<'_>]) -> Result<usize> {
    // For each open parenthesis, the length to which a comma in it returns.
    let (mut outer, mut base, mut length, mut longest) = (Vec::new(), 0, 0, 0);
    for token in tokens {
        length += 1;
        match token {
            Token::Sign(b"(" | b"[") => {
                outer.push((base, length));
                base = length;
            }
            Token::Sign(b")" | b"]") => (base, length) = outer.pop().unwrap_or((base, length)),
            Token::Sign(b",") => length = base,
            Token::Sign(b";") if outer.is_empty() => length = base,
            // These nest what follows them, whatever commas it has.
            _ if token.is_any(&[
                "atomic",
                "except",
                "explain",
                "intersect",
                "prepare",
                "schema",
                "union",
                "with",
            ]) =>
            {
                base += 1
            }
            _ => {}
        }
        longest = longest.max(length);
        if outer.len() > MAX_PARENTHESES || longest > MAX_CHAIN {
            return Err(Unreadable::new("it is nested too deeply, or an expression is too long"));
        }
    }
    Ok(longest)
}
