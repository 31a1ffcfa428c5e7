//! What is odd about a task's secrets without being an error.

use std::collections::BTreeMap;

use lazaret_rules::Source;

use crate::scrub::SHORTEST_MASKED;
use crate::task_secrets::{TaskSecret, TaskSecrets};

/// The warnings for one task.
pub(crate) fn about(grants: &TaskSecrets) -> impl Iterator<Item = String> {
    grants.iter().filter_map(too_short).chain(keyless_destinations(grants))
}

fn too_short(grant: &TaskSecret) -> Option<String> {
    let name = grant.spec.name();
    (grant.value().ok()?.expose().len() < SHORTEST_MASKED).then(|| {
        format!("secret {name} is shorter than {SHORTEST_MASKED} bytes, so it is not masked")
    })
}

/// Optional secrets for one destination are alternatives, so only the lack of all needs a warning.
fn keyless_destinations(grants: &TaskSecrets) -> impl Iterator<Item = String> {
    let mut alternatives = BTreeMap::<_, Vec<&TaskSecret>>::new();
    for grant in grants.iter() {
        let destination = grant.spec.to().first().map(ToString::to_string).unwrap_or_default();
        alternatives.entry(destination).or_default().push(grant);
    }
    alternatives.retain(|_, grants| {
        !grants
            .iter()
            .any(|grant| grant.is_set() || grant.is_on_demand() || grant.spec.capture().is_some())
    });
    alternatives.into_iter().map(|(destination, grants)| {
        let fixes = grants.iter().map(|grant| match grant.spec.source() {
            Source::Env(variable) => format!("export {variable}"),
            other => format!("fill {other}"),
        });
        let destination = if destination.is_empty() { "commits" } else { &destination };
        format!("there is no key for {destination}: {}", fixes.collect::<Vec<_>>().join(", or "))
    })
}
