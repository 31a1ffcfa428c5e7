//! Rules indexed by host and by path, so that a decision's cost does not grow with their number.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use ipnet::IpNet;

use super::path::segments;
use super::{HostPattern, Rule};
use crate::traffic::{Facts, Methods};
use crate::{Host, Login};

/// Segments past this depth are compared rule by rule.
const MAX_INDEXED_SEGMENTS: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct RuleSet {
    rules: Vec<Arc<Rule>>,
    exact: HashMap<Host, Bucket>,
    below: HashMap<String, Bucket>,
    ranges: HashMap<IpNet, Bucket>,
    prefix_lengths: BTreeSet<u8>,
    any: Bucket,
    /// Whether `*` covers addresses too. It does where it takes away.
    any_covers_addresses: bool,
    /// The rules with `mcp`, `graphql` or `when`.
    content_rules: Vec<usize>,
}

/// The rules that share one host pattern.
#[derive(Debug, Default)]
struct Bucket {
    /// The first rule for each scheme and port.
    endpoints: Vec<usize>,
    paths: PathTree,
}

/// Rules under their fixed leading segments, in lower case.
#[derive(Debug, Default)]
struct PathTree {
    rules: Vec<usize>,
    children: HashMap<Vec<u8>, PathTree>,
}

impl RuleSet {
    /// Indexes rules that grant something. Of equal rules the first is kept.
    pub(crate) fn granting(rules: impl IntoIterator<Item = Arc<Rule>>) -> Self {
        let mut set = Self::default();
        let mut keys = HashSet::new();
        let mut endpoints = HashSet::new();
        for rule in rules.into_iter().filter(|rule| keys.insert(rule.key.clone())) {
            let bucket = match &rule.host {
                HostPattern::Exact(host) => set.exact.entry(host.clone()).or_default(),
                HostPattern::Below(parent) => set.below.entry(parent.clone()).or_default(),
                HostPattern::Range(range) => {
                    set.prefix_lengths.insert(range.prefix_len());
                    set.ranges.entry(*range).or_default()
                }
                HostPattern::Any => &mut set.any,
            };
            if endpoints.insert((rule.host.to_string(), rule.scheme, rule.port)) {
                bucket.endpoints.push(set.rules.len());
            }
            let fixed = rule.path.iter().flat_map(|path| path.fixed_segments());
            let tree = fixed.take(MAX_INDEXED_SEGMENTS).fold(&mut bucket.paths, |tree, segment| {
                tree.children.entry(segment.to_ascii_lowercase()).or_default()
            });
            tree.rules.push(set.rules.len());
            set.content_rules.extend(rule.content.is_some().then_some(set.rules.len()));
            set.rules.push(rule);
        }
        set
    }

    /// Indexes rules that take something away.
    pub(crate) fn denying(rules: impl IntoIterator<Item = Arc<Rule>>) -> Self {
        Self { any_covers_addresses: true, ..Self::granting(rules) }
    }

    /// Every rule, in the order given.
    pub(crate) fn all(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    /// The rules with `mcp`, `graphql` or `when`.
    pub(crate) fn content_rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.numbered(&self.content_rules)
    }

    /// One rule for each scheme and port under which `host` is named.
    pub(crate) fn endpoints(&self, host: &Host) -> impl Iterator<Item = &Arc<Rule>> {
        self.buckets(host).flat_map(|bucket| self.numbered(&bucket.endpoints))
    }

    /// As [`Self::endpoints`], for the rules that cover all of `hosts`.
    pub(crate) fn endpoints_covering(&self, hosts: &HostPattern) -> Vec<&Arc<Rule>> {
        self.covering(hosts)
            .into_iter()
            .flat_map(|bucket| self.numbered(&bucket.endpoints))
            .collect()
    }

    /// The rules that cover all of `rule`'s hosts, and could cover its path.
    pub(super) fn above_rule(&self, rule: &Rule) -> impl Iterator<Item = &Rule> + use<'_> {
        let mut numbers = Vec::new();
        for bucket in self.covering(&rule.host) {
            numbers.extend(&bucket.paths.rules);
            if let Some(path) = &rule.path {
                bucket.paths.collect_along(path.stem(), &mut numbers);
            }
        }
        numbers.into_iter().map(|number| &*self.rules[number])
    }

    /// The rules that cover all of `host`'s traffic on their scheme and port.
    pub(crate) fn wholesale(&self, host: &Host) -> impl Iterator<Item = &Arc<Rule>> {
        self.unrooted(host).filter(|rule| !rule.looks_inside())
    }

    /// The rules that match a login.
    pub(crate) fn for_login(&self, login: &Login) -> impl Iterator<Item = &Arc<Rule>> {
        let to = &login.destination;
        self.unrooted(&to.host).filter(|rule| {
            rule.serves(to.scheme, to.port) && rule.login().is_some_and(|it| it.matches(login))
        })
    }

    /// The rules for `host` whose path has no fixed start.
    pub(crate) fn unrooted(&self, host: &Host) -> impl Iterator<Item = &Arc<Rule>> {
        self.buckets(host).flat_map(|bucket| self.numbered(&bucket.paths.rules))
    }

    /// The rules for `host` that could match the request's path, in the order given.
    pub(crate) fn candidates(
        &self,
        host: &Host,
        request: &Facts,
    ) -> impl Iterator<Item = &Arc<Rule>> + Clone + use<'_> {
        let mut numbers = Vec::new();
        for bucket in self.buckets(host) {
            numbers.extend(&bucket.paths.rules);
            for path in request.paths() {
                bucket.paths.collect_along(path, &mut numbers);
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        numbers.into_iter().map(|number| &self.rules[number])
    }

    /// Whether these rules, together, admit the request under every method that it names.
    pub(crate) fn admits(&self, request: &Facts) -> bool {
        let candidates = self.candidates(&request.destination.host, request);
        candidates.fold(Methods::NONE, |all, rule| all | rule.admits(request)) == request.methods
    }

    fn buckets(&self, host: &Host) -> impl Iterator<Item = &Bucket> {
        let any = (host.name().is_some() || self.any_covers_addresses).then_some(&self.any);
        let above = self.above(host.name().unwrap_or_default());
        let around = host.ip().into_iter().flat_map(|address| self.around(address.into()));
        self.exact.get(host).into_iter().chain(above).chain(around).chain(any)
    }

    /// The buckets of the ranges that hold all of `inner`.
    fn around(&self, inner: IpNet) -> impl Iterator<Item = &Bucket> {
        let lengths = self.prefix_lengths.range(..=inner.prefix_len());
        lengths
            .filter_map(move |bits| self.ranges.get(&IpNet::new(inner.addr(), *bits).ok()?.trunc()))
    }

    fn covering(&self, hosts: &HostPattern) -> Vec<&Bucket> {
        match hosts {
            HostPattern::Exact(host) => self.buckets(host).collect(),
            HostPattern::Below(parent) => {
                let own = self.below.get(parent).into_iter();
                own.chain(self.above(parent)).chain([&self.any]).collect()
            }
            HostPattern::Range(range) => {
                self.around(*range).chain(self.any_covers_addresses.then_some(&self.any)).collect()
            }
            HostPattern::Any => vec![&self.any],
        }
    }

    /// The wildcard buckets of `name`'s parents.
    fn above(&self, name: &str) -> impl Iterator<Item = &Bucket> {
        name.match_indices('.').filter_map(|(dot, _)| self.below.get(&name[dot + 1..]))
    }

    fn numbered(&self, numbers: &[usize]) -> impl Iterator<Item = &Arc<Rule>> {
        numbers.iter().map(|number| &self.rules[*number])
    }
}

impl PathTree {
    fn collect_along(&self, path: &[u8], numbers: &mut Vec<usize>) {
        let mut tree = self;
        for segment in segments(path) {
            if tree.children.is_empty() {
                return;
            }
            let Some(child) = tree.children.get(&*lower_case(segment)) else { return };
            numbers.extend(&child.rules);
            tree = child;
        }
    }
}

fn lower_case(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.iter().any(u8::is_ascii_uppercase) {
        bytes.to_ascii_lowercase().into()
    } else {
        bytes.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::{ParsedRule, Role};
    use crate::{Origin, Request};

    #[test]
    fn a_decision_looks_at_no_rule_for_another_host_or_path() {
        let texts = (0..1000).flat_map(|n| {
            [format!("h{n}.example"), format!("*.h{n}.example"), format!("h7.example/a/{n}/**")]
        });
        let rule =
            |text: String| ParsedRule::parse(&text)?.finish(Role::Allow, &Origin::flag("test"));
        let set = RuleSet::granting(texts.map(|text| Arc::new(rule(text).unwrap())));

        let request = Request::from_line("GET", "https://h7.example/a/500/x").unwrap();
        let candidates = set.candidates(&request.destination().host, request.facts());
        let texts: Vec<_> = candidates.map(ToString::to_string).collect();
        assert_eq!(texts, ["h7.example", "h7.example/a/500/**"]);
    }
}
