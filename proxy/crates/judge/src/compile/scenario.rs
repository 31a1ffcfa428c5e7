//! The decisions that the English calls for, written by a model that has seen no rule.

use std::collections::{BTreeSet, HashMap};

use lazaret_rules::{Probe, Task};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reading::{self, Object, Url};
use super::{English, services};
use crate::json::closed;

const MAX_SCENARIOS: usize = 500;

#[derive(Deserialize)]
pub(super) struct Scenarios {
    pub(super) scenarios: Vec<Scenario>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Scenario {
    pub(super) sentence: usize,
    pub(super) task: String,
    method: String,
    url: String,
    pub(super) expect: Expect,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Expect {
    Allow,
    Deny,
}

pub(super) fn schema() -> Value {
    let scenario = closed(json!({
        "sentence": {"type": "integer"},
        "task": {"type": "string"},
        "method": {"type": "string"},
        "url": {"type": "string"},
        "expect": {"type": "string", "enum": ["allow", "deny"]},
    }));
    closed(json!({"scenarios": {"type": "array", "items": scenario}}))
}

impl Scenarios {
    /// What makes them unusable, whatever the rules will be.
    pub(super) fn problems(&self, english: &English) -> Vec<String> {
        if !(1..=MAX_SCENARIOS).contains(&self.scenarios.len()) {
            return vec![format!("there must be 1 to {MAX_SCENARIOS} scenarios")];
        }
        let mut expected = HashMap::new();
        let problems = self.scenarios.iter().filter_map(|scenario| {
            let request = scenario.request();
            let first =
                *expected.entry((&scenario.task, request.clone())).or_insert(scenario.expect);
            let problem = match Probe::parse(&scenario.method, &scenario.url) {
                Err(error) => format!("is malformed: {error}"),
                Ok(_) if english.get(scenario.sentence).is_none() => "cites no sentence".into(),
                Ok(_) if !is_name(&scenario.task) => "has no plain name for its task".into(),
                Ok(_) if first != scenario.expect => "is both allowed and denied".into(),
                Ok(_) => return None,
            };
            Some(format!("the scenario `{request}` {problem}"))
        });
        problems.collect()
    }
}

/// A host that a scenario expects to be allowed, and that the text does not name.
pub struct Proposal {
    /// The sentence that names a service, with its place.
    pub citation: String,
    /// The model's guess.
    pub host: String,
}

/// Asks `confirm` for each host that the scenarios assume, and puts its answer in them and in the
/// text. The error has each that it gave no answer for.
pub(super) fn confirm_hosts(
    scenarios: &mut [Scenario],
    english: &mut English,
    confirm: &mut impl FnMut(&Proposal) -> Option<String>,
) -> Result<(), Vec<String>> {
    let readings = reading::read(english, &[]);
    let is_named = |host: &str| {
        let objects = readings.iter().flat_map(|it| {
            it.places
                .iter()
                .map(|place| &place.object)
                .chain(it.prohibitions.iter().flat_map(|it| &it.objects))
        });
        objects.into_iter().any(|object| match object {
            Object::Url(url) => url.covers_host(host),
            // A preset has more hosts than its key goes to.
            Object::Service(own) => services::are_of_one_service(own, host),
            _ => false,
        })
    };
    let allowed = scenarios.iter().filter(|scenario| scenario.expect == Expect::Allow);
    let assumed: BTreeSet<_> = allowed
        .filter_map(|it| Some((it.sentence, it.host()?)))
        .filter(|(_, host)| !is_named(host))
        .collect();
    let mut unconfirmed = Vec::new();
    for (number, host) in assumed {
        let citation = english.get(number).map(|it| english.cite(it)).unwrap_or_default();
        let proposal = Proposal { citation, host };
        let Some(meant) = confirm(&proposal) else {
            unconfirmed.push(format!(
                "{} names no host; the model proposes {}",
                proposal.citation, proposal.host
            ));
            continue;
        };
        english.confirm_host(number, &meant);
        for scenario in scenarios.iter_mut().filter(|it| it.host().as_ref() == Some(&proposal.host))
        {
            scenario.url = scenario.url.replacen(&proposal.host, &meant, 1);
        }
    }
    if unconfirmed.is_empty() { Ok(()) } else { Err(unconfirmed) }
}

impl Scenario {
    /// The tool that may make an allowed request which its task itself may not.
    pub(super) fn tool_in(&self, task: &Task) -> Option<String> {
        let probe = Probe::parse(&self.method, &self.url).ok()?;
        (self.expect == Expect::Allow && task.explain(&probe).is_err()).then_some(())?;
        let tool = task.tools().iter().find(|tool| tool.task().explain(&probe).is_ok())?;
        Some(tool.name().to_string())
    }

    fn host(&self) -> Option<String> {
        Url::parse(&self.url).map(|url| url.host)
    }

    pub(super) fn request(&self) -> String {
        format!("{} {}", self.method, self.url)
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
}
