//! The grounds for a secret, and for each place that it goes to.

use lazaret_rules::Scheme;
use serde_json::json;

use super::{Check, Checked, Grounds, network, require, tools};
use crate::compile::draft::{Draft, Secret};
use crate::compile::reading::{Object, Place, Reading, Word, Words};
use crate::compile::services::task_of;

/// A model never chooses a source that runs a program.
const STORES: [&str; 4] = ["env", "file", "dotenv", "vault"];

pub(super) fn check(check: &mut Check<'_>, draft: &Draft) {
    let task = check.task;
    for secret in &draft.secrets {
        for holder in secret.tasks.iter().filter(|name| task.is_or_has(name)) {
            let tool = holder.split_once('/').map_or("", |(_, tool)| tool);
            check.grant(
                (format!("the secret `{}`", secret.name), tool),
                &secret.sentences,
                |grounds| {
                    check_source(secret, grounds)?;
                    let mut places: Vec<_> =
                        grounds.0.iter().flat_map(|it| destinations(it, secret, draft)).collect();
                    places.retain(|place| tools::may_go_to(tool, *place, task));
                    secret.to.iter().try_for_each(|rule| check_destination(rule, &places))
                },
            );
        }
    }
}

fn check_source(secret: &Secret, grounds: &Grounds<'_>) -> Checked {
    let is_named = |name: &str| grounds.0.iter().any(|reading| reading.words.names(name));
    require(is_named(&secret.name), &secret.name)?;
    let (store, locator) = secret.from.split_once(':').unwrap_or_default();
    if !STORES.contains(&store) {
        return Err(format!("it must come from one of {}", STORES.join(", ")));
    }
    let is_source = |part: &str| part == secret.name || grounds.permit(|words| words.names(part));
    let is_another = |name: &str| store == "env" && name != secret.name;
    locator
        .split('#')
        .try_for_each(|part| require(is_source(part) && !is_another(part), &secret.from))?;
    secret.places.iter().try_for_each(|place| {
        let (kind, name) = place.split_once(':').unwrap_or_default();
        let kinds = if kind == "query" { "query parameter param" } else { kind };
        let is_it = |words: &[Word]| words.has(kinds) && words.find(name).is_some();
        require(grounds.permit(|words| words.windows(3).any(is_it)), place)
    })
}

fn check_destination(rule: &str, places: &[(&Reading, &Place)]) -> Checked {
    let rule = task_of(&json!({"allow": [rule]}))?.allow()[0].clone();
    let host = rule.hosts().to_string();
    let is_it = |(_, place): &&(_, &Place)| match &place.object {
        Object::Url(url) => url.covers_host(&host) && url.host != "*",
        Object::Service(own) => *own == host,
        _ => false,
    };
    let mut places: Vec<_> = places.iter().filter(is_it).copied().collect();
    require(!places.is_empty(), &host)?;
    network::check_endpoint(
        (rule.scheme().unwrap_or(Scheme::Https), rule.port().unwrap_or(0)),
        &mut places,
    )
}

/// The places that a sentence ties to a secret: in "read A and post to B with KEY", only B.
fn destinations<'a>(
    reading: &'a Reading,
    secret: &Secret,
    draft: &Draft,
) -> Vec<(&'a Reading, &'a Place)> {
    let words = &reading.permitted;
    let is_host = |place: &&Place| matches!(place.object, Object::Url(_) | Object::Service(_));
    let names =
        |name: &str| (0..words.len()).filter(|at| words[*at..=*at].names(name)).collect::<Vec<_>>();
    let mut others: Vec<_> = draft
        .secrets
        .iter()
        .filter(|it| it.name != secret.name)
        .flat_map(|it| names(&it.name))
        .collect();
    // A preset brings its own secret, whose name the text may give too.
    others.extend(
        (0..words.len()).filter(|at| words[*at].text != secret.name && words[*at].is_variable()),
    );
    let within = |from: usize, to: usize| {
        reading
            .places
            .iter()
            .filter(is_host)
            .filter(|it| (from..to).contains(&it.at))
            .collect::<Vec<_>>()
    };
    let last_group = |places: Vec<&'a Place>| {
        let verb =
            places.last().map(|place| place.verb_at).filter(|_| !words.has("both all either"));
        places.into_iter().filter(|place| verb.is_none_or(|verb| verb == place.verb_at)).collect()
    };
    let places = match names(&secret.name).first() {
        // As in "Send KEY to no host but A".
        None if reading.words.names(&secret.name) => within(0, usize::MAX),
        None => Vec::new(),
        Some(&at) => {
            let start = others.iter().copied().filter(|other| *other < at).max().unwrap_or(0);
            let end =
                others.iter().copied().filter(|other| *other > at).min().unwrap_or(usize::MAX);
            let (before, after) = (within(start, at), within(at, end));
            let points_ahead = words[at].pause.is_none()
                && words.get(at + 1).is_some_and(|it| it.is("to for at on only may is goes"));
            match (before.is_empty(), after.is_empty()) {
                (true, true) => last_group(reading.last_places.iter().collect()),
                (true, false) => after,
                (false, false) if points_ahead => after,
                (false, _) => last_group(before),
            }
        }
    };
    places.into_iter().map(|place| (reading, place)).collect()
}
