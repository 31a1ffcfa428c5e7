//! A rule's `sql`.

use lazaret_protocols::sql::Kinds;

use super::content::NAMES;
use crate::error::{PolicyError, Result};
use crate::rule::Role;
use crate::yaml::{Key, Node, Section, Shape};

pub(super) const SQL: Key =
    Key::optional("sql", Shape::Section(&PATTERN), "The statements that match, at a database.");

const PATTERN: Section = Section {
    keys: &[Key::required("statements", NAMES, "It lists their kinds, such as select and insert.")],
};

/// They only manage the session, or count as what they hold, and so need no rule.
const ALWAYS_ALLOWED: [&str; 23] = [
    "abort",
    "begin",
    "close",
    "commit",
    "deallocate",
    "declare",
    "discard",
    "end",
    "execute",
    "explain",
    "fetch",
    "listen",
    "move",
    "prepare",
    "release",
    "reset",
    "rollback",
    "savepoint",
    "set",
    "show",
    "start",
    "unlisten",
    "with",
];

pub(super) fn read(node: &Node, role: Role) -> Result<Kinds> {
    if role == Role::Recipient {
        return Err(node
            .error("a secret's `to` looks only at the URL")
            .help("move it to the task's `allow`"));
    }
    let fields = node.fields(&PATTERN)?;
    let kinds = fields.each("statements", |item| item.parse(|name| parse_kind(name, role)))?;
    if kinds.is_empty() {
        return Err(node.error("`statements` is empty").help("list some, such as select"));
    }
    let all = kinds.into_iter().fold(Kinds::NONE, |all, kind| all | kind);
    Ok(if all.intersects(Kinds::INSERT) { all | Kinds::COPY } else { all })
}

fn parse_kind(name: &str, role: Role) -> Result<Kinds> {
    let is_always_allowed = ALWAYS_ALLOWED.iter().any(|it| it.eq_ignore_ascii_case(name));
    match Kinds::named(name.as_bytes()) {
        Some(kind) => Ok(kind),
        None if name == "*" => Ok(Kinds::ALL - Kinds::DYNAMIC),
        None if is_always_allowed && role == Role::Allow => Ok(Kinds::NONE),
        None if is_always_allowed => {
            Err(format!("`{name}` manages the session, and cannot be denied").into())
        }
        None => Err(PolicyError::unknown("kind of statement", name, Kinds::ALL.names())),
    }
}
