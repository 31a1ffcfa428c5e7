//! What the words of one statement show without a parser.

use super::lexer::{self, Text, Token};
use super::{Kinds, Statements};

const READ_ONLY_SETTINGS: [&str; 2] = ["transaction_read_only", "default_transaction_read_only"];
const ROLE_SETTINGS: [&str; 2] = ["role", "session_authorization"];
const PASSWORD_CATALOGS: [&str; 2] = ["pg_authid", "pg_shadow"];
/// The statements that no other kind has a name for.
const OTHERS: [&str; 6] = ["checkpoint", "import", "load", "reassign", "repack", "security"];
/// Before PostgreSQL 16, these write even in a read-only transaction.
const LARGE_OBJECT_WRITERS: [&str; 9] = [
    "lo_creat",
    "lo_create",
    "lo_from_bytea",
    "lo_import",
    "lo_put",
    "lo_truncate",
    "lo_truncate64",
    "lo_unlink",
    "lowrite",
];
/// These run SQL that they are given as text, read what a string names, or act beyond the session.
const ACTING_FUNCTIONS: [&str; 30] = [
    "connectby",
    "crosstab",
    "crosstab2",
    "crosstab3",
    "crosstab4",
    "dblink",
    "dblink_connect",
    "dblink_connect_u",
    "dblink_exec",
    "dblink_open",
    "dblink_send_query",
    "lo_export",
    "pg_cancel_backend",
    "pg_logical_emit_message",
    "pg_terminate_backend",
    "query_to_xml",
    "query_to_xml_and_xmlschema",
    "query_to_xmlschema",
    "ts_rewrite",
    "ts_stat",
    "xpath_table",
    "pg_reload_conf",
    "pg_promote",
    "pg_drop_replication_slot",
    "pg_read_binary_file",
    "pg_read_file",
    "schema_to_xml",
    "schema_to_xml_and_xmlschema",
    "table_to_xml",
    "table_to_xml_and_xmlschema",
];
/// The one call of `set_config` by pg_dump that does not spell out its setting.
const PG_DUMPS_SETTING: &[u8] = b"SELECT set_config(name, 'view, foreign-table', false) \
    FROM pg_settings WHERE name = 'restrict_nonsystem_relation_kind'";

/// What follows from the words that a statement begins with.
pub(super) fn statement(tokens: &[Token<'_>]) -> Statements {
    let (inert, running) = (Statements::default(), Statements { runs: true, ..Default::default() });
    let Some((first, rest)) = tokens.split_first() else { return inert };
    let next_is = |keyword| rest.first().is_some_and(|next| next.is(keyword));
    match first {
        _ if first.is_any(&["begin", "start"]) => {
            Statements { lifts_read_only: has_words(rest, &["read", "write"]), ..inert }
        }
        _ if first.is_any(&["commit", "rollback"]) && next_is("prepared") => {
            Statements::of_kinds(Kinds::OTHER)
        }
        _ if first.is("prepare") && next_is("transaction") && !has_words(rest, &["as"]) => {
            Statements::of_kinds(Kinds::OTHER)
        }
        _ if first.is_any(&["abort", "commit", "end", "release", "rollback"]) => {
            Statements { commits: first.is_any(&["commit", "end"]), undoes_settings: true, ..inert }
        }
        _ if first.is("savepoint") => inert,
        _ if first.is("set") => setting(rest).or(running),
        _ if first.is("reset") => {
            Statements { lifts_read_only: names_first(rest, &READ_ONLY_SETTINGS[..1]), ..running }
        }
        _ if first.is("prepare") => Statements { prepares: true, ..running },
        _ if first.is("copy") => Statements::of_kinds(copy(rest)),
        _ if first.is("lock") && has_words(rest, &["in", "access", "share", "mode"]) => {
            Statements::of_kinds(Kinds::SELECT)
        }
        _ if first.is_any(&["perform", "table", "values"]) => Statements::of_kinds(Kinds::SELECT),
        _ if first.is("analyse") => Statements::of_kinds(Kinds::ANALYZE),
        _ if first.is_any(&OTHERS) => Statements::of_kinds(Kinds::OTHER),
        _ if first.is("alter") && starts_with(rest, &["default", "privileges"]) => {
            let verbs =
                ["alter", "grant", "revoke"].into_iter().filter(|it| has_words(tokens, &[it]));
            let kinds = verbs.filter_map(|verb| Kinds::named(verb.as_bytes()));
            Statements::of_kinds(kinds.fold(Kinds::NONE, |all, kind| all | kind))
        }
        Token::Word(word) => Statements::of_kinds(Kinds::named(word).unwrap_or_default()),
        _ => running,
    }
}

/// Whether it has a query inside, whose kind only the parser can tell.
pub(super) fn holds_a_query(tokens: &[Token<'_>]) -> bool {
    tokens[0].is_any(&["declare", "explain", "prepare", "with"]) || tokens[0] == Token::Sign(b"(")
}

/// What follows from words at any place of a statement.
pub(super) fn anywhere(tokens: &[Token<'_>]) -> Statements {
    let kinds = if keeps_a_role_setting(tokens) { Kinds::SET_ROLE } else { Kinds::NONE };
    let mut found = Statements { kinds, ..Statements::default() };
    let can_execute = tokens.first().is_some_and(|it| it.is_any(&["create", "execute", "explain"]));
    let last_secret_word = tokens.iter().rposition(|it| it.names_any(&["password", "rename"]));
    for (index, token) in tokens.iter().enumerate() {
        if !matches!(token, Token::Word(_) | Token::Quoted(_)) {
            continue;
        }
        let rest = &tokens[index + 1..];
        found.touches_passwords |= token.names_any(&PASSWORD_CATALOGS)
            || last_secret_word > Some(index) && begins_role_statement(&tokens[index..]);
        found.executes |= can_execute && token.is("execute") && !follows_static_execute(rest);
        // A function of one argument can also be called as a field of that.
        let is_field = index > 0 && tokens[index - 1] == Token::Sign(b".");
        if !is_field && rest.first() != Some(&Token::Sign(b"(")) {
            continue;
        }
        if token.names_any(&["set_config"]) && !is_pg_dumps_setting(tokens) {
            found = found.or(set_config(rest));
        } else if token.names_any(&LARGE_OBJECT_WRITERS) {
            found.kinds |= Kinds::UPDATE;
        } else if token.names_any(&ACTING_FUNCTIONS) {
            found.kinds |= Kinds::CALL;
        } else if token.names_any(&["pg_notify"]) {
            found.kinds |= Kinds::NOTIFY;
        }
    }
    found
}

/// What each word would mean at the start of a statement, or as a function's name.
pub(super) fn each_alone(words: &[Token<'_>]) -> Statements {
    let of_word = |word: &Token<'_>| statement(&[*word]).or(anywhere(&[*word, Token::Sign(b"(")]));
    let mut found = words.iter().map(of_word).fold(Statements::default(), Statements::or);
    for word in words {
        found.kinds |= match word {
            _ if word.is_any(&ROLE_SETTINGS) || word.is("authorization") => Kinds::SET_ROLE,
            _ if word.is("copy") => Kinds::COPY,
            _ if word.is("share") => Kinds::UPDATE,
            // With `into`, either may be the last column of a `SELECT … INTO`.
            _ if word.is_any(&["insert", "merge"]) => Kinds::CREATE,
            _ => Kinds::NONE,
        };
    }
    found
}

/// Whether an `EXECUTE` before these belongs to a grant or a trigger.
fn follows_static_execute(tokens: &[Token<'_>]) -> bool {
    match tokens {
        [next, ..] if next.is("on") => true,
        [next, name @ (Token::Word(_) | Token::Quoted(_)), ..] => {
            next.is_any(&["function", "procedure"]) && !name.is("with")
        }
        _ => false,
    }
}

/// Whether it gives a function, a role or a database a clause that sets the role.
fn keeps_a_role_setting(tokens: &[Token<'_>]) -> bool {
    const NOUNS: [&str; 6] = ["database", "function", "procedure", "role", "routine", "user"];
    let (mut is_in_header, mut depth) = (false, 0_i32);
    tokens.array_windows().any(|[word, next]| {
        depth += i32::from(*word == Token::Sign(b"(")) - i32::from(*word == Token::Sign(b")"));
        is_in_header |= word.is_any(&["alter", "create", "replace"]) && next.is_any(&NOUNS);
        is_in_header &= !(depth == 0 && word.is("begin") && next.is("atomic"));
        let sets = word.is("set") && next.names_any(&ROLE_SETTINGS);
        is_in_header && (sets || word.is("session") && next.is("authorization"))
    })
}

pub(super) fn has_words(tokens: &[Token<'_>], keywords: &[&str]) -> bool {
    tokens.windows(keywords.len()).any(|window| starts_with(window, keywords))
}

fn starts_with(tokens: &[Token<'_>], keywords: &[&str]) -> bool {
    tokens.len() >= keywords.len() && tokens.iter().zip(keywords).all(|(it, word)| it.is(word))
}

fn names_first(tokens: &[Token<'_>], names: &[&str]) -> bool {
    tokens.first().is_some_and(|first| first.names_any(names))
}

fn begins_role_statement(tokens: &[Token<'_>]) -> bool {
    let [verb, noun, rest @ ..] = tokens else { return false };
    verb.is_any(&["alter", "create"])
        && noun.is_any(&["group", "role", "user"])
        && !starts_with(rest, &["mapping", "for"])
        && !starts_with(rest, &["mapping", "if"])
}

/// What follows `SET`.
fn setting(tokens: &[Token<'_>]) -> Statements {
    let scope = tokens.iter().take_while(|it| it.is_any(&["local", "session"])).count();
    let tokens = &tokens[scope..];
    let is_set_to = |values| tokens.len() <= 3 && names_first(&tokens[tokens.len() - 1..], values);
    let sets_role = names_first(tokens, &ROLE_SETTINGS) || starts_with(tokens, &["authorization"]);
    let undoes_role = || tokens.last().is_some_and(|it| it.is_any(&["default", "none"]));
    Statements {
        kinds: if sets_role && !undoes_role() { Kinds::SET_ROLE } else { Kinds::NONE },
        lifts_read_only: has_words(tokens, &["read", "write"])
            || names_first(tokens, &READ_ONLY_SETTINGS) && !is_set_to(&["on", "true"]),
        ..Statements::default()
    }
}

/// What follows `set_config`. A setting that is not spelled out may be any.
fn set_config(tokens: &[Token<'_>]) -> Statements {
    let name = match tokens {
        [_, name @ Token::Text(Text::Verbatim(_) | Text::Doubled(_)), Token::Sign(b","), ..] => {
            Some(name)
        }
        _ => None,
    };
    let may_be = |names: &[&str]| name.is_none_or(|name| name.names_any(names));
    Statements {
        kinds: if may_be(&ROLE_SETTINGS) { Kinds::SET_ROLE } else { Kinds::NONE },
        lifts_read_only: may_be(&READ_ONLY_SETTINGS),
        ..Statements::default()
    }
}

fn is_pg_dumps_setting(tokens: &[Token<'_>]) -> bool {
    tokens.len() < PG_DUMPS_SETTING.len()
        && lexer::lex(PG_DUMPS_SETTING).is_ok_and(|known| known.tokens == tokens)
}

/// What follows `COPY`. A file or a program of the server's is neither a read nor an insert.
fn copy(tokens: &[Token<'_>]) -> Kinds {
    let mut depth = 0_i32;
    for (index, token) in tokens.iter().enumerate() {
        depth += i32::from(*token == Token::Sign(b"(")) - i32::from(*token == Token::Sign(b")"));
        let is_name = index > 0 && tokens[index - 1] == Token::Sign(b".");
        if depth == 0 && !is_name && token.is_any(&["from", "to"]) {
            let is_client = tokens.get(index + 1).is_some_and(|it| it.is_any(&["stdin", "stdout"]));
            let direction = if token.is("to") { Kinds::SELECT } else { Kinds::COPY };
            return if is_client { direction } else { direction | Kinds::OTHER };
        }
    }
    Kinds::OTHER
}
