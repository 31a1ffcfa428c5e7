//! What a trail says of logins, as `postgres` and `ssh` rules.

use std::collections::BTreeMap;

use lazaret_monitor::Event;
use lazaret_protocols::sql::Kinds;
use lazaret_rules::{Login, Scheme};

use super::paths::Seen;

/// By each login's URL.
#[derive(Default)]
pub(super) struct Logins(BTreeMap<String, (Login, Kinds, Seen)>);

impl Logins {
    /// Returns how many entries that added.
    pub(super) fn add(&mut self, login: Login, line: &Event) -> usize {
        let before = self.0.len();
        let (_, kinds, seen) =
            self.0.entry(login.to_string()).or_insert((login, Kinds::NONE, Seen::default()));
        *kinds |= kinds_of(line);
        seen.add(Seen::of(line));
        self.0.len() - before
    }

    /// Whether one of them takes the place of this rule for a tunnel.
    pub(super) fn covers(&self, rule: &str) -> bool {
        self.0.values().any(|(login, ..)| login.destination.to_string() == rule)
    }

    /// Each as YAML. A database's names the kinds that were seen, and is at least for reading.
    pub(super) fn rules(&self) -> impl Iterator<Item = (String, Seen)> {
        self.0.iter().map(|(url, (login, kinds, seen))| {
            let kinds = if kinds.is_empty() { Kinds::SELECT } else { *kinds };
            let rule = match login.destination.scheme {
                Scheme::Postgres => format!("{{url: \"{url}\", sql: {{statements: [{kinds}]}}}}"),
                _ => format!("\"{url}\""),
            };
            (rule, *seen)
        })
    }
}

/// The kinds of statement that a line names.
pub(crate) fn kinds_of(line: &Event) -> Kinds {
    let names = line.action_summary.iter().flat_map(|summary| summary.split(", "));
    names.filter_map(|name| Kinds::named(name.as_bytes())).fold(Kinds::NONE, |all, kind| all | kind)
}
