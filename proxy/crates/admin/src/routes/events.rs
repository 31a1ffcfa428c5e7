//! The latest events, and the traffic of the last minutes.

use std::collections::HashSet;
use std::sync::Arc;

use lazaret_engine::{Attributes, SandboxId};
use lazaret_monitor::{Kind, Verdict};
use serde_json::json;

use super::aside;
use crate::call::Field;
use crate::history::{Filter, History, Recall};
use crate::{Call, Problem, Reply};

const USUAL_PAGE: usize = 200;
const LARGEST_PAGE: usize = 2000;

const KINDS: [(&str, Kind); 8] = [
    ("request", Kind::Request),
    ("open", Kind::Open),
    ("connect", Kind::Connect),
    ("dns", Kind::Dns),
    ("exec", Kind::Exec),
    ("limit", Kind::Limit),
    ("alert", Kind::Alert),
    ("admin", Kind::Admin),
];

pub(super) async fn list(history: Arc<History>, call: Call) -> Result<Reply, Problem> {
    let [sandbox, task, param, label, kind, verdict, search, after, limit] = call.query([
        "sandbox", "task", "param", "label", "kind", "verdict", "search", "after", "limit",
    ])?;
    let kinds = kind.text.iter().flat_map(|list| list.split(',')).filter_map(|word| {
        Field::new("kind", Some(word.trim().to_owned())).choice(&KINDS).transpose()
    });
    let filter = Filter {
        reader: call.actor().clone(),
        sandbox: sandbox.parse::<SandboxId>()?.map(|id| id.to_string()),
        task: task.text,
        attributes: Attributes { params: param.key_values()?, labels: label.key_values()? },
        kinds: kinds.collect::<Result<_, _>>()?,
        verdict: verdict.choice(&[("allow", Verdict::Allow), ("deny", Verdict::Deny)])?,
        words: search.words()?,
    };
    let (after, limit) = (after.parse()?, limit.count(USUAL_PAGE, LARGEST_PAGE)?);
    aside(move || page(history.recall(), &filter, after, limit)).await?
}

pub(super) async fn traffic(history: Arc<History>, _: Call) -> Result<Reply, Problem> {
    Reply::json(&history.traffic())
}

/// The first lines after `after` or, without it, the last ones.
fn page(
    recall: Recall,
    filter: &Filter,
    after: Option<u64>,
    limit: usize,
) -> Result<Reply, Problem> {
    let Recall { mut entries, latest, missed } = recall;
    let forgotten = latest - entries.len() as u64;
    if filter.verdict.is_some() {
        // An `open` line says `allow` before anybody has decided, and whatever comes of it.
        let ended = entries.iter().filter(|it| it.event.kind != Kind::Open);
        let refused: HashSet<_> =
            ended.filter(|it| it.event.is_denied()).map(|it| it.event.id).collect();
        entries.retain(|it| {
            it.event.kind != Kind::Open || !(refused.contains(&it.event.id) || it.is_waiting())
        });
    }
    let later = entries.iter().filter(|entry| after.is_none_or(|after| entry.serial > after));
    let picked = later.filter(|entry| filter.picks(&entry.event));
    let mut events: Vec<_> = match after {
        Some(_) => picked.take(limit).collect(),
        None => picked.rev().take(limit).collect(),
    };
    events.sort_by_key(|entry| entry.serial);
    let next = events.get(limit - 1).map_or(latest, |last| last.serial);
    let events = Vec::from_iter(events.into_iter().map(|entry| entry.shown()));
    Reply::json(&json!({"events": events, "next": next, "missed": missed, "forgotten": forgotten}))
}
