//! The kinds of statement that a rule can name.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A set of kinds. It prints as their names.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Kinds(u32);

const NAMES: [&str; 25] = [
    "select", "insert", "update", "delete", "merge", "copy", "truncate", "create", "alter", "drop",
    "comment", "grant", "revoke", "call", "do", "lock", "notify", "analyze", "vacuum", "reindex",
    "cluster", "refresh", "set_role", "other", "dynamic",
];

impl Kinds {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Every kind.
    pub const ALL: Self = Self((1 << NAMES.len()) - 1);
    /// What cannot be told from its text: SQL that is put together while it runs, or another language.
    pub const DYNAMIC: Self = Self::known("dynamic");
    /// `SELECT`, and `COPY` to the client.
    pub const SELECT: Self = Self::known("select");
    /// `INSERT`.
    pub const INSERT: Self = Self::known("insert");
    /// `COPY` from the client.
    pub const COPY: Self = Self::known("copy");
    /// The kinds that change nothing in the database.
    pub const READS: Self = Self(Self::SELECT.0 | Self::SET_ROLE.0);
    pub(super) const UPDATE: Self = Self::known("update");
    pub(super) const DELETE: Self = Self::known("delete");
    pub(super) const MERGE: Self = Self::known("merge");
    pub(super) const CREATE: Self = Self::known("create");
    pub(super) const GRANT: Self = Self::known("grant");
    pub(super) const CALL: Self = Self::known("call");
    pub(super) const NOTIFY: Self = Self::known("notify");
    pub(super) const ANALYZE: Self = Self::known("analyze");
    pub(super) const REFRESH: Self = Self::known("refresh");
    /// `SET ROLE` and `SET SESSION AUTHORIZATION`.
    pub const SET_ROLE: Self = Self::known("set_role");
    pub(super) const OTHER: Self = Self::known("other");

    /// The kind of this name, in any letter case.
    pub const fn named(name: &[u8]) -> Option<Self> {
        let mut index = 0;
        while index < NAMES.len() {
            if NAMES[index].as_bytes().eq_ignore_ascii_case(name) {
                return Some(Self(1 << index));
            }
            index += 1;
        }
        None
    }

    const fn known(name: &str) -> Self {
        Self::named(name.as_bytes()).expect("a name of the list")
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// Whether they have one in common.
    pub fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    /// Each one's name, in a fixed order.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().zip(0..).filter(move |(_, bit)| self.0 >> bit & 1 == 1).map(|(it, _)| it)
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Kinds {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Kinds {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{self}]")
    }
}
