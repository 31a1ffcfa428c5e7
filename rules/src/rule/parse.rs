//! From `[METHODS ][scheme://]host[:port][/path]` to a rule.

use std::fmt::Write;

use ipnet::IpNet;

use super::content::ContentPattern;
use super::doubts::Written;
use super::{Conditions, HostPattern, LoginPattern, PathPattern, QueryPattern, Rule};
use crate::error::{PolicyError, Result};
use crate::text::{is_quote, without_invisibles};
use crate::traffic::login::escaped;
use crate::traffic::{Methods, address, split_port};
use crate::{Host, Origin, Scheme};

const MAX_RULE_BYTES: usize = 2048;
const SYNTAX: &str = "a rule is [METHODS ][scheme://]host[:port][/path]";

/// The list that a rule is in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Allow,
    Deny,
    /// A secret's `to`.
    Recipient,
}

/// A rule's text once read, to which the map form may add.
pub(crate) struct ParsedRule {
    pub(crate) methods: Option<Methods>,
    pub(crate) query: Option<QueryPattern>,
    pub(crate) content: Option<Box<ContentPattern>>,
    pub(crate) login: Option<Box<LoginPattern>>,
    pub(crate) conditions: Conditions,
    pub(crate) scheme: Option<Scheme>,
    host: HostPattern,
    port: Option<u16>,
    path: Option<PathPattern>,
    written_path: String,
}

impl ParsedRule {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        // An escape counts as the byte that it stands for, so a rule reads back from its own text.
        if text.len().saturating_sub(2 * text.matches('%').count()) > MAX_RULE_BYTES
            || text.len() > 3 * MAX_RULE_BYTES
        {
            return Err(format!("a rule is at most {MAX_RULE_BYTES} bytes long").into());
        }
        // A shell passes on typographic quotes, which no rule starts with.
        let text = without_invisibles(text);
        let quoted =
            text.trim().strip_prefix(is_quote).and_then(|text| text.strip_suffix(is_quote));
        let (methods, url) = split_methods(quoted.unwrap_or(&text).trim())?;
        let (scheme, rest) = split_scheme(url)?;
        let (login, rest) = match scheme.filter(|scheme| scheme.has_logins()) {
            Some(scheme) => {
                LoginPattern::split(scheme, rest).map(|(it, rest)| (Some(it.into()), rest))?
            }
            None => (None, rest),
        };
        let (host, port, path) = match split_range(rest)? {
            Some(parts) => parts,
            None => split_host(rest)?,
        };
        let (written_path, path) = (path.into(), PathPattern::parse(path)?);
        Ok(Self {
            methods,
            query: None,
            content: None,
            login,
            conditions: Conditions::default(),
            scheme,
            host,
            port,
            path,
            written_path,
        })
    }

    /// What its author may not have meant, in this list.
    pub(crate) fn doubts(&self, role: Role) -> Vec<String> {
        let written = Written {
            host: &self.host,
            path: &self.written_path,
            has_methods: self.methods.is_some(),
            has_https: self.scheme == Some(Scheme::Https),
            is_only_http: self.scheme == Some(Scheme::Http) && self.port.is_none(),
        };
        written.doubts(role).collect()
    }

    /// Checks that the parts make sense together in this list, and fills in the defaults.
    pub(crate) fn finish(self, role: Role, origin: &Origin) -> Result<Rule> {
        self.check(role)?;
        let text = self.text(role);
        let key = format!("{text}{}", self.conditions).into();
        let (scheme, port) = match role {
            Role::Deny => (self.scheme, self.port),
            Role::Allow | Role::Recipient => {
                let scheme = self.scheme.unwrap_or(Scheme::Https);
                (Some(scheme), self.port.or(scheme.default_port()))
            }
        };
        let Self { host, path, query, content, login, conditions, .. } = self;
        let methods = self.methods.unwrap_or(Methods::ALL);
        Ok(Rule {
            origin: origin.clone(),
            text,
            key,
            scheme,
            port,
            host,
            methods,
            path,
            query,
            content,
            login,
            conditions,
            keeps_escaped_slashes: false,
            is_deny: role == Role::Deny,
            is_observed: false,
        })
    }

    fn check(&self, role: Role) -> Result<()> {
        let fail = |message: &str, help: &str| Err(PolicyError::new(message).help(help));
        let looks_inside = self.methods.is_some() || self.path.is_some() || self.query.is_some();
        self.check_login(role, looks_inside)?;
        if self.scheme.is_some_and(Scheme::is_opaque) && looks_inside {
            return fail(
                "a tls or tcp rule cannot have methods, a path or a query",
                "Lazaret does not read that traffic; use https to look inside",
            );
        }
        let Conditions { api, packages, .. } = &self.conditions;
        let reads_actions = self.content.is_some() || api.is_some() || packages.is_some();
        if self.scheme.is_some_and(Scheme::is_opaque) && reads_actions {
            return fail(
                "a tls or tcp rule cannot have `api`, `mcp`, `graphql`, `when` or `packages`",
                "Lazaret does not read that traffic; use https to look inside",
            );
        }
        let is_reviewed = self.conditions.judge.is_some() || self.conditions.asks;
        if self.scheme.is_some_and(Scheme::is_opaque) && self.login.is_none() && is_reviewed {
            return fail(
                "a tls or tcp rule cannot have `judge` or `ask`",
                "Lazaret does not read that traffic, so there would be no request to show",
            );
        }
        if role == Role::Deny {
            return Ok(());
        }
        match (&self.host, self.scheme) {
            (HostPattern::Exact(host), _) if host.is_metadata() => fail(
                &format!("`{host}` is cloud metadata, which is never reachable"),
                "remove the rule, and give the task the credentials it needs as a secret",
            ),
            (HostPattern::Exact(host), _) if !host.ip().is_none_or(address::is_unicast) => fail(
                &format!("`{host}` is not the address of one machine"),
                "write \"*\" for every public name, or 127.0.0.1 for this machine",
            ),
            (HostPattern::Range(range), _) if address::is_all_metadata(range) => fail(
                &format!("`{range}` is cloud metadata, which is never reachable"),
                "remove the rule, and give the task the credentials it needs as a secret",
            ),
            (HostPattern::Range(_), _) if role == Role::Recipient => {
                fail("a secret cannot go to a range of addresses", "name the hosts that may see it")
            }
            (HostPattern::Any, _) if role == Role::Recipient => {
                fail("a secret cannot go to every host", "name the hosts that may see it")
            }
            (_, Some(scheme))
                if role == Role::Recipient && scheme != Scheme::Https && self.login.is_none() =>
            {
                fail(
                    &format!("a secret is never sent over {scheme}"),
                    "`to` takes https, postgres and ssh",
                )
            }
            (host, Some(Scheme::Tcp)) if self.port.is_none() => {
                fail("a tcp rule needs a port", &format!("for example tcp://{host}:22"))
            }
            _ => Ok(()),
        }
    }

    fn check_login(&self, role: Role, looks_inside: bool) -> Result<()> {
        let (Some(login), Some(scheme)) = (&self.login, self.scheme) else { return Ok(()) };
        let Conditions { judge, api, packages, .. } = &self.conditions;
        let host = &self.host;
        if looks_inside
            || self.content.is_some()
            || judge.is_some()
            || api.is_some()
            || packages.is_some()
        {
            return Err(PolicyError::new(format!(
                "a rule for {scheme} has none of HTTP's keys, and no judge"
            ))
            .help("it can have `rate`, `ask`, and for postgres `sql`"));
        }
        match (scheme, role) {
            (Scheme::Postgres, Role::Allow | Role::Recipient)
                if login.user.is_none() || login.database.is_none() =>
            {
                Err(PolicyError::new("a postgres rule names a user and a database")
                    .help(format!("write postgres://USER@{host}/DATABASE")))
            }
            (Scheme::Ssh, Role::Recipient) if login.user.is_none() => {
                Err(PolicyError::new("an SSH key is for one user")
                    .help(format!("write ssh://USER@{host}")))
            }
            _ => Ok(()),
        }
    }

    /// One spelling for all rules that mean the same.
    fn text(&self, role: Role) -> String {
        let has_defaults = role != Role::Deny;
        let default_port = self.scheme.unwrap_or(Scheme::Https).default_port();
        let mut text = String::new();
        // Writing to a string cannot fail.
        let mut put = |part: std::fmt::Arguments<'_>| text.write_fmt(part).unwrap_or_default();
        if let Some(methods) = self.methods {
            put(format_args!("{} ", methods.names().collect::<Vec<_>>().join(",")));
        }
        if let Some(scheme) = self.scheme.filter(|s| !has_defaults || *s != Scheme::Https) {
            put(format_args!("{scheme}://"));
        }
        let login = self.login.as_deref();
        if let Some(user) = login.and_then(|login| login.user.as_deref()) {
            put(format_args!("{}@", escaped(user)));
        }
        put(format_args!("{}", self.host));
        // Without its port, `10.0.0.0:443/8` would be a range.
        let could_be_range = matches!(&self.host, HostPattern::Exact(host) if host.ip().is_some())
            && self.path.as_ref().is_some_and(|path| starts_like_range(&path.to_string()));
        let is_shown = |port: &u16| !has_defaults || could_be_range || Some(*port) != default_port;
        if let Some(port) = self.port.filter(is_shown) {
            put(format_args!(":{port}"));
        }
        if let Some(path) = &self.path {
            put(format_args!("{path}"));
        }
        if let Some(database) = login.and_then(|login| login.database.as_deref()) {
            put(format_args!("/{}", escaped(database).to_string().replace("%2A", "*")));
        }
        if let Some(kinds) = login.and_then(|login| login.statements) {
            put(format_args!(" sql {kinds:?}"));
        }
        if let Some(query) = &self.query {
            put(format_args!("{query}"));
        }
        // A host such as `search` would read as a method.
        if parse_methods(&text).is_ok() {
            text.push('.');
        }
        text.extend(self.content.as_ref().map(ToString::to_string));
        text
    }
}

/// Reads method names that commas or blanks separate.
pub(crate) fn parse_methods(text: &str) -> Result<Methods> {
    let mut methods = Methods::NONE;
    for name in words(text) {
        methods |= Methods::named(name)
            .ok_or_else(|| PolicyError::unknown("method", name, Methods::ALL.names()))?;
    }
    if methods == Methods::NONE {
        return Err(PolicyError::new("the list of methods is empty").help("leave it out for all"));
    }
    Ok(methods)
}

/// Whether a path after an address could be meant as a prefix length, as in `10.0.0.0/8:22`.
pub(super) fn starts_like_range(path: &str) -> bool {
    path.split(['/', ':']).nth(1).is_some_and(|bits| bits.parse::<u8>().is_ok())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty())
}

fn split_methods(text: &str) -> Result<(Option<Methods>, &str)> {
    if text.is_empty() {
        return Err(PolicyError::new("the rule is empty").help(SYNTAX));
    }
    if parse_methods(text).is_ok() {
        return Err(PolicyError::new(format!("the rule `{text}` has a method but no host"))
            .help("YAML splits [POST,PUT host] at the comma; quote it: [\"POST,PUT host\"]"));
    }
    match text.rsplit_once(char::is_whitespace) {
        None => Ok((None, text)),
        Some((before, _)) if before.contains(['.', '/', ':']) => {
            Err(PolicyError::new("a rule has one host, and no blank after it")
                .help("give each host a list item of its own, and write a blank in a path as %20"))
        }
        Some((methods, url)) => Ok((Some(parse_methods(methods)?), url)),
    }
}

/// The hosts, the port and the path.
type Target<'a> = (HostPattern, Option<u16>, &'a str);

fn split_host(text: &str) -> Result<Target<'_>> {
    let (authority, path) = text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()));
    let (host, port) =
        split_port(authority).map_err(|bad| PolicyError::new(bad.detail()).help(SYNTAX))?;
    Ok((HostPattern::parse(host)?, port, path))
}

/// Reads `10.0.0.0/8[:port][/path]`, if the text starts like that.
fn split_range(text: &str) -> Result<Option<Target<'_>>> {
    let (address, rest) = text.split_at(text.find('/').unwrap_or(text.len()));
    let address = Host::parse(address).ok().and_then(|host| host.ip());
    let Some(address) = address.filter(|_| starts_like_range(rest)) else { return Ok(None) };
    let (bits, path) = rest[1..].split_at(rest[1..].find('/').unwrap_or(rest.len() - 1));
    let (bits, port) =
        split_port(bits).map_err(|bad| PolicyError::new(bad.detail()).help(SYNTAX))?;
    let bad = PolicyError::new(format!("`{address}/{bits}` is not an address range"));
    let as_path = "if this is a path, write the port before it";
    match bits.parse().ok().and_then(|bits| IpNet::new(address, bits).ok()) {
        Some(range) if range == range.trunc() => Ok(Some((HostPattern::Range(range), port, path))),
        Some(range) => Err(bad.help(format!("write {}; {as_path}", range.trunc()))),
        None => Err(bad.help(as_path)),
    }
}

fn split_scheme(url: &str) -> Result<(Option<Scheme>, &str)> {
    let Some((name, rest)) = url.split_once("://").filter(|(name, _)| !name.contains('/')) else {
        return Ok((None, url));
    };
    let unknown = || PolicyError::unknown("scheme", name, Scheme::ALL.map(Scheme::as_str));
    match (Scheme::parse(name), &*name.to_ascii_lowercase()) {
        (Some(scheme), _) => Ok((Some(scheme), rest)),
        (None, "wss") => Err(unknown().help(format!("write `WS {rest}`"))),
        (None, "ws") => Err(unknown().help(format!("write `WS http://{rest}`"))),
        (None, _) => Err(unknown()),
    }
}
