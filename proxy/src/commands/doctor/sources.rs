//! Whether each of the policy's secrets can be read.

use lazaret_rules::{KeyValues, Policy, printable};
use lazaret_vault::{Trial, try_sources, try_sources_of};

use super::{Finding, Grade};
use crate::flags::Shared;
use crate::wiring::client;
use crate::{trusted, wiring};

/// A source can be a command, so this takes only a policy that `run` would.
pub(super) fn examine(shared: &Shared, values: &KeyValues) -> Vec<Finding> {
    let file = match trusted::policy_for_run(shared) {
        Ok(Some(file)) => file,
        Ok(None) => return Vec::new(),
        Err(error) => {
            let grade = if shared.policy.is_some() { Grade::Broken } else { Grade::Gap };
            return vec![Finding::new(grade, "secrets", format!("none was tried: {error:#}"))];
        }
    };
    let try_all = || {
        let policy = Policy::from_file(&file)?;
        wiring::runtime(1)?.block_on(findings(&policy, values))
    };
    try_all()
        .unwrap_or_else(|error| vec![Finding::new(Grade::Broken, "policy", format!("{error:#}"))])
}

async fn findings(policy: &Policy, values: &KeyValues) -> anyhow::Result<Vec<Finding>> {
    let client = client(policy).await?;
    let mut findings = Vec::from_iter(try_sources(policy, &client).await.into_iter().map(finding));
    for task in policy.tasks() {
        let on_demand = task.secrets().iter().filter(|it| it.source().for_task(task).has_params());
        let names = Vec::from_iter(on_demand.map(|secret| secret.name().clone()));
        match task.with_params(&task.relevant_params(values)) {
            _ if names.is_empty() => {}
            Ok(task) => {
                let trials = try_sources_of(&task, &client).await.into_iter();
                findings.extend(trials.filter(|it| names.contains(&it.name)).map(finding));
            }
            Err(error) => {
                let (names, why) = (names.join(", "), error.unplaced().to_string());
                let why = why.lines().next().unwrap_or_default();
                let text = format!("{names} was not tried: {why}; give values with --param");
                findings.push(Finding::new(Grade::Gap, "secret", printable(&text)));
            }
        }
    }
    Ok(findings)
}

fn finding(Trial { name, source, outcome }: Trial) -> Finding {
    let (grade, remark) = match outcome {
        Ok(true) => (Grade::Works, String::new()),
        Ok(false) => (Grade::Works, ": optional, and not set".into()),
        Err(error) => (Grade::Broken, format!(": {}", error.cause())),
    };
    Finding::new(grade, "secret", printable(&format!("{name} from {source}{remark}")))
}
