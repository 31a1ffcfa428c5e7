//! Rules and their conditions.

use std::sync::Arc;

use lazaret_protocols::model::Api;

use super::Findings;
use crate::rule::HostPattern;
use crate::{JudgeSpec, OnError, Oversize, Rule, Task};

pub(super) fn compare(new: &Task, old: &Task, findings: &mut Findings) {
    for rule in
        new.allow().iter().filter(|rule| !old.allow.admits_all_of(rule) && !was_observed(rule, old))
    {
        findings.add(format_args!("now allows `{rule}` ({})", rule.origin()));
    }
    for rule in old.deny().iter().filter(|rule| !new.restrictions.deny.touches_all_of(rule)) {
        let guards_a_service = !new.services.is_empty() && !rule.looks_inside();
        if guards_a_service || new.observes() || overlapping(new, rule).next().is_some() {
            findings.add(format_args!("no longer denies `{rule}`"));
        }
    }
    for rule in old.allow().iter().filter(|rule| rule.has_conditions()) {
        compare_conditions(new, rule, findings);
    }
    for (place, field) in old.withheld.iter() {
        let is_reached = new.observes()
            || place.only_host().is_some_and(|host| new.allow.endpoints(host).next().is_some());
        if is_reached && !new.withheld.has(place, field) {
            findings.add(format_args!("no longer withholds `{field}` from {place}"));
        }
    }
    compare_modes(new, old, findings);
}

/// So that going from `mode: observe` to the rules learned under it is not called wider.
fn was_observed(rule: &Rule, old: &Task) -> bool {
    let HostPattern::Exact(host) = rule.host() else { return false };
    rule.is_http() && old.observer_of(host).is_some()
}

fn compare_conditions(new: &Task, old: &Rule, findings: &mut Findings) {
    let is_enclosed = |holds: &dyn Fn(&Rule) -> bool| new.allow.enclosing(old).any(holds);
    let is_kept = |holds: &dyn Fn(&Rule) -> bool| {
        is_enclosed(holds) || overlapping(new, old).all(|rule| holds(rule))
    };
    if let Some(rate) = old.rate() {
        let holds = |rule: &Rule| rule.rate().is_some_and(|own| own.is_within(rate));
        // Each rule has a bucket of its own, so two at the old rate would admit twice as much.
        if !(is_enclosed(&holds) || is_kept(&holds) && overlapping(new, old).nth(1).is_none()) {
            findings.add(format_args!("no longer holds `{old}` to {rate}"));
        }
    }
    if let Some(filter) = old.packages()
        && !is_kept(&|rule| rule.packages().is_some_and(|own| own.is_within(filter)))
    {
        findings.add(format_args!("no longer holds `{old}` to packages with {filter}"));
    }
    let is_known_host = old.only_host().and_then(|host| Api::of_host(host.name()?)).is_some();
    if new.guards_models()
        && old.api().is_some()
        && !is_known_host
        && !is_kept(&|it| it.api() == old.api())
    {
        findings.add(format_args!("no longer reads `{old}` as that model API"));
    }
    if old.asks() && !is_kept(&Rule::asks) {
        findings.add(format_args!("no longer asks before `{old}`"));
    }
    if let Some(judge) = old.judge().filter(|judge| !judge.shadow)
        && !is_kept(&|rule| rule.judge().is_some_and(|own| laxity(own, judge).is_none()))
    {
        let mut judges = new.allow.enclosing(old).filter_map(Rule::judge);
        match judges.find_map(|own| Some((&own.name, laxity(own, judge)?))) {
            Some((name, how)) => {
                findings.add(format_args!("has `{old}` before {name}, which {how}"))
            }
            None => findings.add(format_args!("no longer has {} judge `{old}`", judge.name)),
        }
    }
}

fn compare_modes(new: &Task, old: &Task, findings: &mut Findings) {
    match (old.observes(), new.observes()) {
        (false, true) => findings.add("now lets every unlisted public name through"),
        (true, true) => {
            let names = old.allow().iter().filter(|rule| !rule.host().is_addresses());
            for rule in names.filter(|rule| new.allow.endpoints_covering(rule.host()).is_empty()) {
                findings.add(format_args!("now only observes what `{rule}` restricted"));
            }
        }
        (_, false) => {}
    }
}

/// How the new judge could pass what the old one refused, if it could.
fn laxity(new: &JudgeSpec, old: &JudgeSpec) -> Option<&'static str> {
    // With `skip`, whatever makes a call fail lets the request through.
    let reliability =
        |j: &JudgeSpec| (j.on_error, j.key.clone(), j.timeout, j.concurrency, j.max_calls);
    let reads_less = old.oversize == Oversize::Deny || new.max_body < old.max_body;
    [
        (new.shadow, "now only records"),
        (
            (new.api, &new.url, &new.model) != (old.api, &old.url, &old.model),
            "is another model or server",
        ),
        (new.policy != old.policy, "has another policy"),
        (
            new.on_error == OnError::Skip && reliability(new) != reliability(old),
            "can be skipped more often",
        ),
        (new.oversize == Oversize::Truncate && reads_less, "reads less of a long body"),
        (new.cache > old.cache, "keeps its verdicts longer"),
    ]
    .into_iter()
    .find_map(|(is_laxer, how)| is_laxer.then_some(how))
}

fn overlapping<'a>(task: &'a Task, other: &'a Rule) -> impl Iterator<Item = &'a Arc<Rule>> {
    task.allow().iter().filter(|rule| rule.may_overlap(other))
}
