//! Runs a draft, as the very text that would be written, through the real engine.

use std::path::Path;

use lazaret_rules::{Expectation, Policy};
use serde_json::{Value, json};

use super::draft::{Cited, Draft, Task, split_rule};
use super::render::Renderer;
use super::scenario::Scenario;
use super::{Compiled, English, Settings, checks, read_back, reading};
use crate::Usage;

const UNLISTED: &str = "https://unlisted.invalid/";

/// The policy, or what is wrong with the draft.
pub(super) fn verify(
    settings: &Settings<'_>,
    english: &English,
    draft: &Draft,
    scenarios: &[Scenario],
) -> Result<Compiled, Vec<String>> {
    let names: Vec<_> = draft.tasks.iter().map(|task| &*task.name).collect();
    let readings = reading::read(english, if names.len() > 1 { &names } else { &[] });
    let mut problems = checks::problems(draft, &readings);
    let parse = |yaml: &str, problems: &[String]| {
        let folder = settings.output.parent().unwrap_or(Path::new("."));
        Policy::parse(yaml, &settings.output.to_string_lossy(), folder).map_err(|error| {
            match problems {
                [] => vec![format!("the draft is invalid: {}", error.unplaced())],
                earlier => earlier.to_vec(),
            }
        })
    };
    // What the rules decide goes into the file's heading and its tests, so they are read first.
    let rules = parse(
        &Renderer::rules(settings, english, draft, &[]).tests(&[], |_| None, &[]),
        &problems,
    )?;
    let unenforced = checks::unenforced(draft, (&readings, &rules), &mut problems);
    let forbidding: Cited =
        readings.iter().filter(|it| !it.prohibitions.is_empty()).map(|it| it.number).collect();
    let leftovers = draft.leftovers(english, (&unenforced, &forbidding), settings.judge.is_some());
    let invariants: Vec<_> = draft.tasks.iter().filter_map(invariant).collect();
    let tool_of = |scenario: &Scenario| scenario.tool_in(rules.task(&scenario.task)?);
    let yaml = Renderer::rules(settings, english, draft, &leftovers).tests(
        scenarios,
        tool_of,
        &invariants,
    );
    let policy = parse(&yaml, &problems)?;
    for task in &draft.tasks {
        let is_tested = scenarios.iter().any(|scenario| scenario.task == task.name)
            || settings.tested_tasks().any(|name| name == task.name);
        if !is_tested && !scenarios.is_empty() {
            problems.push(format!("the task `{}` is not one of those asked for", task.name));
        }
    }

    let mut undecided = 0;
    for (index, test) in policy.tests().iter().enumerate() {
        let own = settings.tests.get(index);
        match check(test, own) {
            Ok(is_decided) => undecided += usize::from(!is_decided),
            Err(failure) => {
                let scenario =
                    index.checked_sub(settings.tests.len()).and_then(|at| scenarios.get(at));
                let source = match scenario.and_then(|scenario| english.get(scenario.sentence)) {
                    Some(sentence) => english.cite(sentence),
                    None if own.is_some() => "the user's own test".into(),
                    None => "an unlisted host must be denied".into(),
                };
                problems.push(format!("{test}: {failure} ({source})"));
            }
        }
    }
    match problems.is_empty() {
        true => Ok(Compiled {
            yaml,
            policy,
            leftovers,
            undecided,
            read_back: read_back::of(draft, english),
            usage: Usage::default(),
        }),
        false => Err(problems),
    }
}

/// A host that the text never names is denied, unless the text opens every host.
fn invariant(task: &Task) -> Option<Value> {
    let opens_all = task
        .allow
        .iter()
        .any(|allow| split_rule(&allow.rule).is_some_and(|(_, url)| url.host == "*"));
    (!opens_all)
        .then(|| json!({"task": task.name, "request": format!("GET {UNLISTED}"), "expect": "deny"}))
}

/// Whether rules could decide the test. Only a user's test that is plainly meant for a judge may
/// wait for one; otherwise a draft could escape any failing test by adding a judge.
fn check(test: &Expectation, own: Option<&Value>) -> Result<bool, String> {
    let is_for_judge = own.is_some_and(|own| {
        own.get("body").is_some() || own.get("headers").is_some() || own["reason"] == "judge_denied"
    });
    match test.needs_judges() {
        false => test.verify().map(|()| true),
        true if is_for_judge => Ok(false),
        true => Err("expected deny, but the rules allow it and leave it to a judge".into()),
    }
}
