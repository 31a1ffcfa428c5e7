//! A task's `llm`, `push` and prices.

use super::Findings;
use crate::rule::glob::{Case, Globs};
use crate::{ModelRules, PushRules, Task};

pub(super) fn compare(new: &Task, old: &Task, findings: &mut Findings) {
    compare_llm(new.llm(), old.llm(), findings);
    compare_push(new.push(), old.push(), findings);
    let has_spend = |task: &Task| task.limits_spend();
    if has_spend(old) || old.tools().iter().any(|tool| has_spend(tool.task())) {
        compare_prices(new, old, findings);
    }
}

pub(crate) fn llm_is_wider(one: Option<&ModelRules>, other: Option<&ModelRules>) -> bool {
    let mut findings = Findings::default();
    compare_llm(one, other, &mut findings);
    !findings.sentences.is_empty()
}

pub(crate) fn push_is_wider(one: Option<&PushRules>, other: Option<&PushRules>) -> bool {
    let mut findings = Findings::default();
    compare_push(one, other, &mut findings);
    !findings.sentences.is_empty()
}

fn compare_llm(new: Option<&ModelRules>, old: Option<&ModelRules>, findings: &mut Findings) {
    let Some(old) = old else { return };
    let Some(new) = new else { return findings.add("no longer has `llm`") };
    for ability in new.hosted_tools.difference(&old.hosted_tools) {
        findings.add(format_args!("may now ask a provider for {}", ability.as_str()));
    }
    if !old.models.iter().all(|old| new.models.iter().any(|new| old.covers(new))) {
        findings.add("may now use more models");
    }
    if new.other_endpoints && !old.other_endpoints {
        findings.add("may now use model endpoints that `llm` cannot read");
    }
}

fn compare_push(new: Option<&PushRules>, old: Option<&PushRules>, findings: &mut Findings) {
    let Some(old) = old else { return };
    let Some(new) = new else { return findings.add("no longer has `push`") };
    let covers =
        |wide: &Globs, narrow: &Globs| narrow.0.iter().all(|it| wide.matches_path(it, Case::Exact));
    if !old.branches.iter().all(|old| new.branches.iter().any(|new| covers(old, new))) {
        findings.add("may now push to more branches");
    }
    let protects_less = match &old.protect {
        Some(globs) => !globs.0.iter().all(|glob| new.is_protected(glob)),
        None => new.protect.as_ref().is_some_and(|_| !new.is_protected("**")),
    };
    if protects_less || !old.also_protect.0.iter().all(|glob| new.is_protected(glob)) {
        findings.add("no longer protects every branch that it did");
    }
    for ((name, is_on), (_, was_on)) in new.switches().into_iter().zip(old.switches()) {
        if is_on && !was_on {
            findings.add(format_args!("now has `push.{name}`"));
        }
    }
}

fn compare_prices(new: &Task, old: &Task, findings: &mut Findings) {
    let (new, old) = (new.prices(), old.prices());
    let own = |prices: &crate::Prices, name: &str| {
        prices.0.iter().find(|(own, _)| own == name).map(|(_, price)| *price)
    };
    let added = new.0.iter().filter(|(name, _)| own(old, name).is_none());
    for (name, _) in old.0.iter().chain(added) {
        // A glob can take the place of any built-in price.
        let price =
            |prices| if name.contains('*') { own(prices, name) } else { prices.of(name, None) };
        if !price(new).zip(price(old)).is_some_and(|(new, old)| new.is_at_least(&old)) {
            findings.add(format_args!("may now count less for {name}"));
        }
    }
}
