//! Keeps an unread tunnel from being a way round the rules that need to read.

use std::sync::Arc;

use super::Task;
use crate::Rule;
use crate::error::{PolicyError, Result};
use crate::rule::RuleSet;

/// Fails if a `tls` or `tcp` rule shares a host and a port with a rule that needs inspection.
pub(crate) fn check_no_way_round(task: &Task) -> Result<()> {
    let opaque = RuleSet::granting(task.allow().iter().filter(|rule| rule.is_opaque()).cloned());
    if opaque.all().is_empty() {
        return Ok(());
    }
    // A built-in preset's rules only grant, so a tunnel of the user's own may take their place.
    let is_guarded = |rule: &Rule| {
        if rule.api().is_some() { task.guards_models() } else { task.push().is_some() }
    };
    let inspected = task
        .allow()
        .iter()
        .filter(|rule| !rule.is_opaque() && (!rule.origin().is_builtin() || is_guarded(rule)))
        .cloned();
    let partial = task.deny().iter().filter(|rule| rule.looks_inside() && !rule.is_ssh()).cloned();
    let recipients =
        task.secrets().iter().flat_map(|secret| secret.to()).filter(|it| !it.is_ssh()).cloned();
    for (kind, others) in [
        ("the inspected rule", RuleSet::granting(inspected)),
        ("the deny rule", RuleSet::denying(partial)),
        ("a secret's destination", RuleSet::granting(recipients)),
    ] {
        if let Some((tunnel, other)) = find_overlap(&opaque, &others) {
            let message =
                format!("`{tunnel}` would be a way round {kind} `{other}` ({})", other.origin());
            return Err(PolicyError::new(message).at(tunnel.origin()).help(
                "tls and tcp traffic is not read; narrow one of the two to another host or port",
            ));
        }
    }
    let leads_to_models = |rule: &&Arc<Rule>| {
        rule.only_host().zip(rule.port()).is_some_and(|(host, port)| task.must_read(host, port))
    };
    opaque.all().iter().find(leads_to_models).map_or(Ok(()), |tunnel| {
        let message = format!("`{tunnel}` would be a way round `llm` and the limits on tokens");
        Err(PolicyError::new(message).at(tunnel.origin()).help("use https, which Lazaret reads"))
    })
}

/// Two host patterns overlap only if one covers the other, so each side looks in the other's index.
fn find_overlap<'a>(
    opaque: &'a RuleSet,
    others: &'a RuleSet,
) -> Option<(&'a Arc<Rule>, &'a Arc<Rule>)> {
    let covered_tunnels = opaque.all().iter().flat_map(|tunnel| {
        others.endpoints_covering(tunnel.host()).into_iter().map(move |other| (tunnel, other))
    });
    let covering_tunnels = others.all().iter().flat_map(|other| {
        opaque.endpoints_covering(other.host()).into_iter().map(move |tunnel| (tunnel, other))
    });
    covered_tunnels
        .chain(covering_tunnels)
        .find(|(tunnel, other)| tunnel.port().is_some_and(|port| other.shares_port(port)))
}
