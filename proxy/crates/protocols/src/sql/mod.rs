//! What a text of PostgreSQL's SQL would do.
//!
//! A lexer that follows the server's own rules finds the strings and comments. The parser sees only
//! the other tokens, so the two cannot disagree on where a statement ends.

mod code;
mod kinds;
mod lexer;
mod outline;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

pub use self::kinds::Kinds;
use self::lexer::Token;
pub use self::outline::{outline, with_values};
use crate::Result;

/// The longest text, in bytes.
pub const MAX_TEXT: usize = 16 << 20;

/// The facts about one text, which may hold several statements.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Statements {
    /// Their kinds, nested ones included. Those that only manage the session have none.
    pub kinds: Kinds,
    /// Whether one sets a role's password, or names a catalog that holds those.
    pub touches_passwords: bool,
    /// Whether one asks for a transaction that can write.
    pub lifts_read_only: bool,
    /// Whether one ends the transaction and keeps what it did.
    pub commits: bool,
    /// Whether one that can call a function follows such a one.
    pub runs_after_commit: bool,
    /// Whether one can call a function or change a setting.
    pub runs: bool,
    /// Whether one is `PREPARE`.
    pub prepares: bool,
    /// Whether one runs a prepared statement.
    pub executes: bool,
    /// Whether something runs after that, which may have been a commit.
    pub runs_after_execute: bool,
    /// Whether it can undo a setting, as the end of a transaction does.
    pub undoes_settings: bool,
    /// Whether the server would read it otherwise with `standard_conforming_strings` off, or in a
    /// client encoding whose characters can end in an ASCII byte.
    pub depends_on_settings: bool,
}

impl Statements {
    /// Reads it with the parser. What that cannot read is unreadable.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let lexed = lexer::lex(text)?;
        let mut found = Self::of(text, &lexed);
        found.kinds |= syntax::nested_kinds(&lexed.tokens)?;
        Ok(found)
    }

    /// Reads only its words. A query that is nested in another statement then counts as `select`.
    pub fn scan(text: &[u8]) -> Result<Self> {
        let lexed = lexer::lex(text)?;
        let mut found = Self::of(text, &lexed);
        if pieces(&lexed.tokens).any(words::holds_a_query) {
            found.kinds |= Kinds::SELECT;
        }
        Ok(found)
    }

    /// A call of a function by its number, as clients make for large objects.
    pub fn function_call(oid: u32) -> Self {
        // lo_open, lo_close, loread, lo_lseek, lo_tell, lo_lseek64 and lo_tell64.
        const READS: [u32; 7] = [952, 953, 954, 956, 958, 3170, 3171];
        // lo_create, lowrite, lo_creat, lo_unlink, lo_truncate and lo_truncate64.
        const WRITES: [u32; 6] = [715, 955, 957, 964, 1004, 3172];
        let kinds = match oid {
            _ if READS.contains(&oid) => Kinds::SELECT,
            _ if WRITES.contains(&oid) => Kinds::UPDATE,
            _ => Kinds::DYNAMIC,
        };
        Self::of_kinds(kinds)
    }

    /// Statements of which only the kinds are known.
    pub fn of_kinds(kinds: Kinds) -> Self {
        Self { kinds, runs: true, ..Self::default() }
    }

    /// All that either may do.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            kinds: self.kinds | other.kinds,
            touches_passwords: self.touches_passwords || other.touches_passwords,
            lifts_read_only: self.lifts_read_only || other.lifts_read_only,
            commits: self.commits || other.commits,
            runs_after_commit: self.runs_after_commit || other.runs_after_commit,
            runs: self.runs || other.runs,
            prepares: self.prepares || other.prepares,
            executes: self.executes || other.executes,
            runs_after_execute: self.runs_after_execute || other.runs_after_execute,
            undoes_settings: self.undoes_settings || other.undoes_settings,
            depends_on_settings: self.depends_on_settings || other.depends_on_settings,
        }
    }

    fn of(text: &[u8], lexed: &lexer::Lexed<'_>) -> Self {
        let depends_on_settings = lexed.has_doubtful_quote || lexer::depends_on_encoding(text);
        let mut all = Self { depends_on_settings, ..Self::default() };
        for piece in pieces(&lexed.tokens) {
            let one =
                words::statement(piece).or(words::anywhere(piece)).or(code::held_by(piece, 0));
            all.runs_after_commit |= all.commits && one.runs;
            all.runs_after_execute |= all.executes && one.runs;
            all = all.or(one);
        }
        all
    }
}

/// What lies between semicolons: a statement, or one in the body of a rule or a function.
fn pieces<'a, 't>(tokens: &'a [Token<'t>]) -> impl Iterator<Item = &'a [Token<'t>]> {
    tokens.split(|token| *token == Token::Sign(b";")).filter(|piece| !piece.is_empty())
}
