//! What each of a session's prepared statements may be.
//!
//! The server can turn a `Parse` down or pass over it, and SQL's `PREPARE` and `EXECUTE` use the same
//! names. Wherever that leaves a doubt, a name stands for all that it could be.

use std::collections::HashMap;
use std::sync::Arc;

use lazaret_protocols::sql::Statements;

use super::progress::State;

/// Past this, they are merged into one.
const MAX_NAMES: usize = 4096;

#[derive(Default)]
pub(super) struct Prepared {
    by_name: HashMap<Vec<u8>, Entry>,
    /// All that has ever had a name.
    named: Statements,
    /// What any name may stand for: all that SQL has prepared.
    by_sql: Statements,
    /// What a name that is not listed may stand for.
    merged: Statements,
}

struct Entry {
    latest: Statements,
    /// What it still is if the server has not taken the latest.
    earlier: Statements,
    batch: u64,
    /// For a person who is asked about it.
    outline: Option<Arc<str>>,
}

impl Prepared {
    pub(super) fn define(
        &mut self,
        name: &[u8],
        (latest, outline): (Statements, Option<Arc<str>>),
        now: State,
    ) {
        if self.by_name.len() >= MAX_NAMES {
            let all = self.by_name.drain().map(|(_, it)| it.latest.or(it.earlier));
            self.merged = all.fold(self.merged, Statements::or);
        }
        let earlier = self.by_name.get(name).map_or(self.merged, |it| match it.is_confirmed(now) {
            true => it.latest,
            false => it.latest.or(it.earlier),
        });
        self.by_name.insert(name.into(), Entry { latest, earlier, batch: now.sent, outline });
        if !name.is_empty() {
            self.named = self.named.or(latest);
        }
    }

    /// What binding this name would run, and its outline unless that could be another's.
    pub(super) fn get(&self, name: &[u8], now: State) -> (Statements, Option<Arc<str>>) {
        let by_sql = if name.is_empty() { Statements::default() } else { self.by_sql };
        let Some(entry) = self.by_name.get(name) else { return (self.merged.or(by_sql), None) };
        // Within its batch, the server gets to the `Bind` only if it has taken the `Parse`.
        let is_certain = entry.batch == now.sent || entry.is_confirmed(now);
        let other = if is_certain { by_sql } else { by_sql.or(entry.earlier) };
        (entry.latest.or(other), entry.outline.clone().filter(|_| other.kinds.is_empty()))
    }

    /// The statements with all that an `EXECUTE` among them could run.
    pub(super) fn widen(&self, statements: Statements) -> Statements {
        if !statements.executes {
            return statements;
        }
        let mut all = statements.or(self.named);
        all.runs_after_commit |= self.named.commits && statements.runs_after_execute;
        all
    }

    /// Takes note of statements that are on their way to run.
    pub(super) fn note_run(&mut self, statements: Statements) {
        if statements.prepares {
            let mut prepared = statements;
            (prepared.commits, prepared.runs_after_commit) = (false, false);
            (self.by_sql, self.named) = (self.by_sql.or(prepared), self.named.or(prepared));
        }
    }
}

impl Entry {
    fn is_confirmed(&self, now: State) -> bool {
        (now.clean_from..now.answered).contains(&self.batch)
    }
}
