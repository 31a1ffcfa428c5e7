//! Measures the checks alone, with no scenarios: correct drafts must pass, and wider ones must not.
//!
//! `cargo test -p lazaret-judge measure -- --include-ignored --nocapture` prints the figures and each miss.

mod widen;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lazaret_rules::{Policy, widening};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::draft::Draft;
use super::render::Renderer;
use super::{English, Settings, verify};

#[derive(Deserialize)]
struct Case {
    english: String,
    draft: Value,
}

fn cases(yaml: &str) -> Vec<Case> {
    serde_yaml::from_str(yaml).unwrap()
}

impl Case {
    fn with<T>(&self, draft: &Value, then: impl Fn(&Settings<'_>, &English, &Draft) -> T) -> T {
        let settings =
            Settings { judge: None, tests: &[], kept: &Map::new(), output: Path::new("p.yaml") };
        let english = English::read("p.md", self.english.as_bytes()).unwrap();
        then(&settings, &english, &Draft::deserialize(draft).unwrap())
    }

    /// Why `compile` would write nothing.
    fn objections(&self, draft: &Value) -> Vec<String> {
        match self
            .with(draft, |settings, english, draft| verify::verify(settings, english, draft, &[]))
        {
            Ok(compiled) => compiled
                .leftovers
                .iter()
                .filter(|it| it.forbids())
                .map(|it| format!("{it} {}", it.fate))
                .collect(),
            Err(problems) => problems,
        }
    }

    fn policy(&self, draft: &Value) -> Option<Policy> {
        let text = self.with(draft, |settings, english, draft| {
            Renderer::rules(settings, english, draft, &[]).tests(&[], |_| None, &[])
        });
        Policy::parse(&text, "p.yaml", Path::new(".")).ok()
    }

    fn title(&self) -> &str {
        self.english.lines().next().unwrap()
    }
}

#[test]
fn every_correct_draft_passes() {
    for yaml in [include_str!("policies.yaml"), include_str!("others.yaml")] {
        let cases = cases(yaml);
        assert_eq!(count_passing(&cases), cases.len());
    }
}

#[test]
fn every_wider_draft_is_caught() {
    let (caught, all, kinds) = count_caught(&cases(include_str!("policies.yaml")));
    assert_eq!((caught, kinds), (all, widen::KINDS));
}

#[test]
fn wrong_drafts_of_other_kinds_are_refused() {
    assert_eq!(count_passing(&cases(include_str!("wrong.yaml"))), 0);
}

#[test]
#[ignore = "a measurement, whose policies the checks must not be fitted to"]
fn unseen_policies() {
    let cases = cases(include_str!("unseen.yaml"));
    let (passing, (caught, all, _)) = (count_passing(&cases), count_caught(&cases));
    assert!(passing * 2 >= cases.len() && caught * 10 >= all * 9);
}

fn count_passing(cases: &[Case]) -> usize {
    let objections = cases.iter().map(|case| (case.title(), case.objections(&case.draft)));
    let failed: Vec<_> = objections.filter(|(_, objections)| !objections.is_empty()).collect();
    failed.iter().for_each(|(title, objections)| println!("refused: {title}: {objections:?}"));
    println!("{} of {} drafts pass", cases.len() - failed.len(), cases.len());
    cases.len() - failed.len()
}

/// How many wider drafts are caught, how many there are, and of how many kinds.
fn count_caught(cases: &[Case]) -> (usize, usize, usize) {
    let mut counts = BTreeMap::<&str, (usize, usize)>::new();
    // Whatever is done to a draft that fails anyway would count as caught.
    for case in cases.iter().filter(|case| case.objections(&case.draft).is_empty()) {
        let (correct, mut seen) = (case.policy(&case.draft).unwrap(), BTreeSet::new());
        for (kind, drafts) in widen::every_way(&case.draft, case.english.lines().count()) {
            // The policy's own comparison says which changes are valid, and allow more.
            let wider =
                case.policy(&drafts[0]).map(|it| widening(&it, &correct)).unwrap_or_default();
            if wider.is_empty() || !seen.insert(drafts[0].to_string()) {
                continue;
            }
            let is_caught = drafts.iter().all(|draft| !case.objections(draft).is_empty());
            if !is_caught {
                let how = if case.objections(&drafts[0]).is_empty() { "" } else { ", citing all" };
                println!("missed ({kind}{how}): {}: {}", case.title(), wider.join("; "));
            }
            let (caught, all) = counts.entry(kind).or_default();
            (*caught, *all) = (*caught + usize::from(is_caught), *all + 1);
        }
    }
    counts.iter().for_each(|(kind, (caught, all))| println!("{kind}: {caught} of {all}"));
    let (caught, all) = counts.values().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    println!("{caught} of {all} wider drafts are caught");
    (caught, all, counts.len())
}
