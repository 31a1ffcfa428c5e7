//! Limits, rates and approvals: each has the text's own number, and none of the text's is left out.

use serde_json::json;

use super::{Check, require, tools};
use crate::compile::draft::{Allow, Draft, Task, split_rule};
use crate::compile::reading::{Amount, Reading, Verbs, Words, asks_a_person};
use crate::compile::services::task_of;

pub(super) fn check(check: &mut Check<'_>, draft: &Draft) {
    let task = check.task;
    let rates = task.allow.iter().filter(|allow| !allow.rate.is_empty());
    let rates = rates.map(|allow| ("rate", &allow.rate, &allow.tool, &allow.sentences));
    for (name, value, tool, cited) in
        task.limits.iter().map(|it| (&*it.name, &it.value, &it.tool, &it.sentences)).chain(rates)
    {
        check.item((format!("the limit `{name}`"), tool), cited, |grounds| {
            task_of(&json!({"limits": {name: value}}))?;
            let amounts: Vec<_> = grounds.0.iter().flat_map(|reading| &reading.amounts).collect();
            let written: Vec<_> = amounts.iter().map(|it| &*it.written).collect();
            let said = if written.is_empty() {
                String::new()
            } else {
                format!("; they say {}", written.join(" and "))
            };
            require(
                amounts.iter().any(|amount| is_amount(amount, name, value)),
                format_args!("{value}{said}"),
            )
        });
    }
    for reading in check.sentences().filter(|reading| !draft.owns_up_to(reading.number)) {
        for amount in
            reading.amounts.iter().filter(|it| it.limit.is_some() && !is_kept(it, reading, task))
        {
            let (number, name, written) = (reading.number, &task.name, &amount.written);
            check.problems.push(format!(
                "nothing holds the task `{name}` to the {written} of sentence {number}"
            ));
        }
        if asks_a_person(&reading.words) {
            let unasked = rules_meant(reading, task).into_iter().filter(|allow| !allow.ask);
            check.problems.extend(unasked.map(|it| {
                format!("the rule `{}`: sentence {} wants \"ask\"", it.rule, reading.number)
            }));
        }
    }
}

/// Whether a limit's value is exactly this amount. A rate may be spread more evenly.
fn is_amount(amount: &Amount, name: &str, value: &str) -> bool {
    let Ok(task) = task_of(&json!({"limits": {name: value}})) else { return false };
    let is = |own: f64, wanted: f64| (own - wanted).abs() <= wanted * 1e-9;
    let limits = task.limits();
    let bytes = limits.upload.or(limits.memory).or(limits.disk).or(limits.output);
    let own =
        bytes.or(limits.tokens).map(|it| it as f64).or(limits.cpu).or(limits.pids.map(f64::from));
    let own =
        own.or(limits.time.map(|it| it.as_secs_f64())).or(limits.spend.map(|it| it.dollars()));
    let is_rate = limits.rate.is_some_and(|rate| {
        let count = f64::from(rate.count.get());
        count <= amount.value && is(count / rate.per.as_secs_f64(), amount.value / amount.period)
    });
    amount.limit.map_or(bytes.is_some(), |limit| limit == name)
        && (is_rate || own.is_some_and(|own| is(own, amount.value)))
}

fn is_kept(amount: &Amount, reading: &Reading, task: &Task) -> bool {
    let has_limit = |tool: &str| {
        task.limits.iter().any(|it| it.tool == tool && is_amount(amount, &it.name, &it.value))
    };
    let is_for_each =
        reading.words.find("each command").or(reading.words.find("per command")).is_some();
    let named = if is_for_each {
        task.tools.iter().collect()
    } else {
        tools::named_by(&reading.words, task)
    };
    let is_of_places = !reading.places.is_empty()
        || reading.refers_back()
        || reading.prohibitions.iter().any(|it| !it.objects.is_empty());
    let rules = if is_of_places && amount.limit == Some("rate") {
        rules_meant(reading, task)
    } else {
        Vec::new()
    };
    has_limit("")
        || !named.is_empty() && named.iter().all(|tool| has_limit(&tool.name))
        || !rules.is_empty() && rules.iter().all(|allow| is_amount(amount, "rate", &allow.rate))
}

/// The rules that admit something that a sentence speaks of.
fn rules_meant<'a>(reading: &Reading, task: &'a Task) -> Vec<&'a Allow> {
    let all_verbs = Verbs::of(&reading.words);
    let named: Vec<_> =
        reading.places.iter().filter_map(|place| Some((place.url()?, &place.verbs))).collect();
    // In "read A, and post to B with approval", the condition is on the last.
    let last = reading
        .places
        .last()
        .map(|place| place.verb_at)
        .filter(|_| !reading.words.has("all both total"));
    let is_last = |at: usize| {
        last.is_none_or(|last| {
            reading
                .places
                .iter()
                .filter(|it| it.url().is_some())
                .nth(at)
                .is_some_and(|it| it.verb_at == last)
        })
    };
    let is_meant = |allow: &&Allow| {
        let Some((methods, own)) = split_rule(&allow.rule) else { return false };
        let shares_a_verb = |verbs: &Verbs| match allow.rule.contains("postgres://") {
            true => {
                allow.statements.is_empty()
                    || verbs.statements().is_empty()
                    || verbs
                        .statements()
                        .iter()
                        .any(|kind| allow.statements.iter().any(|own| own == kind || own == "*"))
            }
            false => {
                methods.is_empty()
                    || verbs.methods().is_empty()
                    || methods.iter().any(|method| verbs.permit(method))
            }
        };
        let start = own.path.split('*').next().unwrap_or_default().trim_end_matches('/');
        let overlaps = |path: &str| {
            start.starts_with(path.trim_end_matches(['/', '*'])) || path.starts_with(start)
        };
        match named.is_empty() {
            true if all_verbs.methods().is_empty() => allow.sentences.contains(&reading.number),
            true => shares_a_verb(&all_verbs),
            false => named.iter().enumerate().any(|(at, (url, verbs))| {
                is_last(at)
                    && url.covers_host(&own.host)
                    && overlaps(&url.path)
                    && shares_a_verb(verbs)
            }),
        }
    };
    task.allow.iter().filter(is_meant).collect()
}
