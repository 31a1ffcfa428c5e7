//! The grounds for a database's user, name and kinds of statement.

use super::{Checked, Grounds, require};
use crate::compile::draft::Allow;
use crate::compile::reading::{Place, Reading, Word, Words};

const KEYWORDS: &str = "select insert update delete truncate create alter drop copy call";

/// `places` are where the cited sentences name the database's host.
pub(super) fn check(
    allow: &Allow,
    places: &[(&Reading, &Place)],
    (grounds, all): (&Grounds<'_>, &[Reading]),
) -> Checked {
    let login = allow.rule.split_once("://").and_then(|(_, rest)| rest.split_once('@'));
    let (user, database) =
        login.and_then(|(user, rest)| Some((user, rest.split_once('/')?.1))).unwrap_or_default();
    for name in [user, database] {
        let is_it = |word: &Word| {
            let text = word.text.split_once("://").map_or(&*word.text, |it| it.1);
            text.split(['/', '@', ':']).any(|part| part == name)
        };
        require(places.iter().any(|(reading, _)| reading.permitted.iter().any(is_it)), name)?;
    }
    let is_here = |place: &Place| places.iter().any(|(_, own)| own.object == place.object);
    let is_about_it = |reading: &&Reading| {
        let own = reading.places.iter().filter(|place| place.url().is_some());
        reading.places.iter().any(is_here)
            || own.count() == 0 && reading.last_places.iter().any(is_here)
    };
    // "It connects to A" allows anything, unless another sentence says what it may do there.
    let narrows = |it: &Reading| {
        keywords(it).next().is_some()
            || it.places.iter().any(|place| is_here(place) && !place.verbs.statements().is_empty())
            || it.permitted.has("read-only")
            || it.permitted.find("only read").is_some()
    };
    let is_general = places.iter().any(|(_, place)| place.verbs.are_general())
        && !all.iter().filter(is_about_it).any(narrows);
    require(
        is_general || !allow.statements.is_empty(),
        "every kind of statement; list \"statements\"",
    )?;
    allow.statements.iter().try_for_each(|kind| {
        let is_written = grounds
            .0
            .iter()
            .copied()
            .filter(is_about_it)
            .flat_map(keywords)
            .any(|word| word.is(kind));
        let is_meant = |reading: &Reading, place: &Place| {
            let makes_tables = kind == "create"
                && place.verbs.has("create")
                && reading.permitted.has("table tables");
            keywords(reading).next().is_none()
                && (makes_tables || place.verbs.statements().contains(&&**kind))
        };
        let is_harmless =
            kind == "select" && places.iter().any(|(_, it)| it.verbs.statements().is_empty());
        let has_ground = is_written
            || is_harmless
            || grounds
                .0
                .iter()
                .any(|it| it.places.iter().any(|place| is_here(place) && is_meant(it, place)))
            || is_general && kind != "dynamic";
        require(has_ground, format_args!("`{kind}` statements"))
    })
}

/// The kinds of statement that it writes in capitals.
fn keywords(reading: &Reading) -> impl Iterator<Item = &Word> {
    reading
        .permitted
        .iter()
        .filter(|word| word.is(KEYWORDS) && word.text == word.text.to_uppercase())
}
