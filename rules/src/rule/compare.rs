//! How two rules relate. `true` from a `covers` is certain, and so is `false` from `may_overlap`.

use super::{HostPattern, LoginPattern, PathPattern, Rule, RuleSet};
use crate::params::stand_in;
use crate::traffic::Methods;

impl RuleSet {
    /// Whether these rules, together, admit all that `rule` does.
    pub(crate) fn admits_all_of(&self, rule: &Rule) -> bool {
        let wider = self.wider_than(rule).filter(|own| {
            let covers_query = match (&own.query, &rule.query) {
                (Some(own), Some(theirs)) => own.covers(theirs),
                (own, _) => own.is_none(),
            };
            covers_query
                && own.covers_content(rule)
                && (own.scheme, own.port) == (rule.scheme, rule.port)
        });
        have_methods_of(wider, rule)
    }

    /// Whether these rules, together, touch all that `rule` does.
    pub(crate) fn touches_all_of(&self, rule: &Rule) -> bool {
        have_methods_of(self.wider_than(rule).filter(|own| own.guards_as_much_as(rule)), rule)
    }

    /// The rules whose conditions apply wherever those of `rule` do.
    pub(crate) fn enclosing<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Rule> {
        self.wider_than(rule)
            .filter(|own| own.guards_as_much_as(rule) && own.methods & rule.methods == rule.methods)
    }

    /// A rule that admits, unread, what the `mcp`, `graphql` or `when` of `rule` would refuse.
    pub(crate) fn making_moot<'a>(&'a self, rule: &'a Rule) -> Option<&'a Rule> {
        let key = rule.content()?.key();
        let methods = if key == "when" { Methods::ALL } else { Methods::POST };
        self.wider_than(rule).find(|own| {
            (own.scheme, own.port) == (rule.scheme, rule.port)
                && own.content().is_none_or(|pattern| key != "when" && pattern.key() == "when")
                && (own.query.is_none() || own.query == rule.query)
                && own.methods.intersects(rule.methods & methods)
        })
    }

    /// A rule with no `sql` for the same login.
    pub(crate) fn making_sql_moot<'a>(&'a self, rule: &'a Rule) -> Option<&'a Rule> {
        rule.statements()?;
        let is_plain = |own: &&Rule| own.statements().is_none() && own.covers_content(rule);
        self.wider_than(rule)
            .filter(is_plain)
            .find(|own| (own.scheme, own.port) == (rule.scheme, rule.port))
    }

    fn wider_than<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Rule> {
        self.above_rule(rule).filter(|own| match (&own.path, &rule.path) {
            (Some(own), Some(theirs)) => own.covers(theirs),
            (own, _) => own.is_none(),
        })
    }
}

impl Rule {
    /// Whether this `allow` could admit a request that `other` touches.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let is_handshake = self.methods.intersects(Methods::WEBSOCKET);
        let methods = if is_handshake { self.methods | Methods::GET } else { self.methods };
        let paths = self.path.as_ref().zip(other.path.as_ref());
        self.may_reach(other)
            && !self.login().zip(other.login()).is_some_and(|(own, theirs)| own.excludes(theirs))
            && methods.intersects(other.methods)
            && !paths.is_some_and(|(own, theirs)| PathPattern::part_ways(own, theirs))
    }

    /// Whether this `allow` could lead to a host and port that `other` is about.
    pub(crate) fn may_reach(&self, other: &Self) -> bool {
        // An address in a `deny` also holds for every name that resolves to it.
        let may_resolve_to = other.is_deny && other.host.is_addresses();
        self.scheme.zip(self.port).is_none_or(|(scheme, port)| other.guards(scheme, port))
            && (may_resolve_to || self.host.may_overlap(&other.host))
    }

    fn guards_as_much_as(&self, other: &Self) -> bool {
        let is_every_scheme =
            self.scheme.is_none() && self.port.is_none_or(|p| Some(p) == other.port);
        (is_every_scheme || (self.scheme, self.port) == (other.scheme, other.port))
            && (self.query.is_none() || self.query == other.query)
            && (!self.keeps_escaped_slashes || other.keeps_escaped_slashes)
            && self.covers_content(other)
    }

    fn covers_content(&self, other: &Self) -> bool {
        let covers_login =
            |own: &LoginPattern| other.login().is_some_and(|it| own.covers(it, self.is_deny));
        self.content().is_none_or(|own| other.content().is_some_and(|theirs| own.covers(theirs)))
            && self.login().is_none_or(covers_login)
    }
}

impl HostPattern {
    pub(crate) fn is_addresses(&self) -> bool {
        self.range().is_some()
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        let is_below = |name: &str, parent: &str| {
            name.strip_suffix(parent).is_some_and(|before| before.ends_with('.'))
        };
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Below(own), Self::Below(theirs)) => own == theirs || is_below(theirs, own),
            (Self::Below(own), Self::Exact(host)) => host.name().is_some_and(|n| is_below(n, own)),
            (Self::Exact(own), Self::Exact(theirs)) => own == theirs,
            _ => self.range().zip(other.range()).is_some_and(|(own, theirs)| own.contains(&theirs)),
        }
    }

    fn may_overlap(&self, other: &Self) -> bool {
        let texts = [self, other].map(ToString::to_string);
        let [own, theirs] =
            texts.each_ref().map(|it| stand_in::fixed_end(it).trim_start_matches('*'));
        let is_open = texts.iter().any(|text| stand_in::is_in(text));
        self.covers(other)
            || other.covers(self)
            || is_open && (own.ends_with(theirs) || theirs.ends_with(own))
    }

    fn range(&self) -> Option<ipnet::IpNet> {
        match self {
            Self::Exact(host) => host.ip().map(Into::into),
            Self::Range(range) => Some(*range),
            Self::Below(_) | Self::Any => None,
        }
    }
}

fn have_methods_of<'a>(rules: impl Iterator<Item = &'a Rule>, other: &Rule) -> bool {
    rules.fold(Methods::NONE, |all, rule| all | rule.methods) & other.methods == other.methods
}
