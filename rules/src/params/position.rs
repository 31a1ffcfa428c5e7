//! Where a parameter may stand, and which values are mere data there.

use super::Param;
use crate::Host;
use crate::builtin::Name;

/// What the text around a `${name}` is read as.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Position {
    /// The value of a variable, which nothing reads.
    Text,
    /// Part of a host's name.
    Labels,
    /// All of a host's name.
    Host,
    /// Part of the user's name in a URL.
    User,
    /// Part of a path, a glob, a source or a string.
    Path,
    /// A part of a preset's argument, which the preset checks.
    Segment,
    /// A whole `OWNER/REPO`, or the like.
    Repository,
}

/// A `${name}` between the rest of its text, under these keys of a task or a secret.
pub(super) struct Reference<'a> {
    pub(super) keys: &'a [&'a str],
    pub(super) before: &'a str,
    pub(super) after: &'a str,
}

impl Reference<'_> {
    pub(super) fn position(&self) -> Result<Position, String> {
        let keys = match self.keys {
            ["tools", _, rest @ ..] => rest,
            keys => keys,
        };
        match keys {
            ["env", _] => Ok(Position::Text),
            ["presets"] => Ok(self.in_preset()),
            ["allow" | "deny" | "background" | "to", rest @ ..] => match rest {
                [] | ["url"] => Ok(self.in_url()),
                ["graphql", "repository"] => Ok(self.in_repository()),
                ["query" | "mcp" | "graphql", _] | ["packages", "names"] => Ok(Position::Path),
                ["when"] if is_in_string(self.before) => Ok(Position::Path),
                ["when"] => Err("in `when`, a parameter stands inside a quoted string".into()),
                _ => Err(self.misplaced()),
            },
            ["from", "github_app", "repositories"] => Ok(self.in_repository()),
            ["from", _, "token_url" | "api_url"] => self.in_issuers_url(),
            ["from", ..] | ["field"] => Ok(Position::Path),
            ["push", "branches" | "protect"] | ["llm", "models"] => Ok(Position::Path),
            ["files", "read" | "write" | "hide"] => Ok(Position::Path),
            _ => Err(self.misplaced()),
        }
    }

    /// Why `value` would be more than data here, if it would.
    pub(super) fn objection(&self, param: &Param, value: &str) -> Option<&'static str> {
        let position = self.position().ok().filter(|it| *it != Position::Text)?;
        let signs = if position == Position::Path { "-_./@+=" } else { "-_./" };
        let is_whole = matches!(position, Position::Host | Position::Repository);
        let is_host = matches!(position, Position::Host | Position::Labels);
        let first_segment = value.split('/').next();
        let objections = [
            (
                !value.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c)),
                "it has a character that could have a meaning there",
            ),
            (value.starts_with(['-', '@', '+', '=']), "it starts with a sign"),
            (
                value.split('/').any(|segment| segment.trim_matches('.').is_empty()),
                "it has a segment that is empty, or only dots",
            ),
            (position == Position::User && value.contains('/'), "a user's name has no `/`"),
            (is_host && value.contains('/'), "a host has no `/`"),
            (is_host && value.split('.').any(str::is_empty), "it has an empty label"),
            (
                value.contains('/') && !is_whole && !param.spells('/'),
                "it has a `/`, and its expression spells none",
            ),
            (
                position == Position::Labels && value.contains('.') && !param.spells('.'),
                "it has a `.`, and its expression spells none",
            ),
            (
                self.keys.last() == Some(&"when")
                    && [self.before, self.after].iter().any(|text| text.contains("matches"))
                    && value.contains(['.', '+']),
                "it has a `.` or a `+`, which `matches` would read as a pattern",
            ),
            // Vault's KV would read `MOUNT/data/KEY` as `MOUNT/KEY`.
            (
                first_segment == Some("data") && self.before.to_lowercase().starts_with("vault:"),
                "`data` has a meaning in Vault's paths",
            ),
        ];
        objections.into_iter().find_map(|(holds, why)| holds.then_some(why))
    }

    fn in_url(&self) -> Position {
        let start = after_scheme(self.before);
        match (start, host_of(self.after)) {
            _ if start.contains('/') => Position::Path,
            (_, end) if end.contains('@') => Position::User,
            ("", "") => Position::Host,
            _ => Position::Labels,
        }
    }

    /// Lazaret's own requests may reach private addresses, so no value may choose their domain.
    fn in_issuers_url(&self) -> Result<Position, String> {
        let fixed_end = host_of(self.after).rsplit('}').next().unwrap_or_default();
        match self.in_url() {
            position
                if position == Position::Path || super::stand_in::names_a_domain(fixed_end) =>
            {
                Ok(position)
            }
            _ => Err("an issuer's host must end in a fixed domain".into()),
        }
    }

    fn in_preset(&self) -> Position {
        let name = Name::split(self.before);
        let takes_a_path = ["github", "gitlab", "vertex", "s3"].iter().any(|it| name.is_of(it));
        match name.argument {
            None if self.before.ends_with('@') && host_of(self.after).is_empty() => Position::Host,
            None => Position::Labels,
            Some("") if takes_a_path && self.after.is_empty() => Position::Repository,
            Some(_) => Position::Segment,
        }
    }

    fn in_repository(&self) -> Position {
        let is_whole = self.before.trim().is_empty() && self.after.trim().is_empty();
        if is_whole { Position::Repository } else { Position::Segment }
    }

    fn misplaced(&self) -> String {
        format!("a parameter cannot stand in `{}`", self.keys.join("."))
    }
}

/// A rule for an address opens it even if it is private, which no value may bring about.
pub(super) fn names_an_address(rule: &str) -> bool {
    let host = Host::parse(host_of(after_scheme(rule.trim())).trim_start_matches("*."));
    host.is_ok_and(|host| host.name().is_none_or(|name| name == "localhost"))
}

/// The start of a rule or a URL, without its methods, its scheme and its user.
fn after_scheme(text: &str) -> &str {
    let url = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split('/').next().unwrap_or_default();
    &rest[authority.rfind('@').map_or(0, |at| at + 1)..]
}

fn host_of(text: &str) -> &str {
    text.split(['/', ':']).next().unwrap_or_default().trim()
}

/// Whether the start of a CEL expression ends inside a string.
fn is_in_string(text: &str) -> bool {
    let (mut characters, mut open) = (text.chars(), None);
    while let Some(character) = characters.next() {
        match (open, character) {
            (Some(_), '\\') if characters.next().is_none() => return false,
            (Some(quote), _) if quote == character => open = None,
            (None, '"' | '\'') => open = Some(character),
            _ => {}
        }
    }
    open.is_some()
}
