//! The grounds for rules, presets and repositories.

use lazaret_rules::{Scheme, widening};
use serde_json::json;

use super::{Check, Checked, Grounds, require, sql, tools};
use crate::compile::draft::{Allow, Repository, Task, split_rule};
use crate::compile::reading::{Object, Place, Reading, Url, Verbs, Word, Words};
use crate::compile::services::{self, ABILITIES, policy_of, task_of};

pub(super) fn check(check: &mut Check<'_>) {
    let (task, readings) = (check.task, check.readings);
    for allow in &task.allow {
        let what = format!("the rule `{}`", allow.rule);
        check.grant((what, &allow.tool), &allow.sentences, |grounds| {
            check_allow(allow, grounds, (task, readings))
        });
    }
    for preset in &task.presets {
        let what = format!("the preset `{}`", preset.name);
        check.grant((what, &preset.tool), &preset.sentences, |it| {
            check_preset(&preset.name, it, task)
        });
    }
    for repository in &task.repositories {
        let what = format!("the repository `{}`", repository.name);
        check.grant((what, &repository.tool), &repository.sentences, |it| {
            check_repository(repository, it)
        });
    }
    // A deny only narrows, so its ground may be anywhere in the text, or in a preset.
    let presets: Vec<_> = task.presets.iter().map(|preset| &preset.name).collect();
    let of_presets =
        task_of(&json!({"presets": presets})).map(|it| it.allow().to_vec()).unwrap_or_default();
    for deny in &task.deny {
        check.item((format!("the deny `{}`", deny.rule), ""), &deny.sentences, |_| {
            let host = task_of(&json!({"deny": [deny.rule]}))?.deny()[0].hosts().to_string();
            let objects = readings.iter().flat_map(|it| {
                it.places
                    .iter()
                    .map(|place| &place.object)
                    .chain(it.prohibitions.iter().flat_map(|it| &it.objects))
            });
            let is_it = |object: &Object| match object {
                Object::Url(url) => {
                    url.covers_host(&host) || url.host == host.trim_start_matches("*.")
                }
                Object::Service(own) => *own == host,
                _ => false,
            };
            let is_known = host == "*"
                || objects.into_iter().any(is_it)
                || of_presets.iter().any(|rule| rule.hosts().to_string() == host);
            require(is_known, &host)
        });
    }
}

fn check_allow(
    allow: &Allow,
    grounds: &Grounds<'_>,
    (task, readings): (&Task, &[Reading]),
) -> Checked {
    let rule = task_of(&json!({"allow": [allow.rule]}))?.allow()[0].clone();
    let (methods, url) = split_rule(&allow.rule).ok_or("it is no rule")?;
    let scheme = rule.scheme().unwrap_or(Scheme::Https);
    let mut places = places_at(grounds, &url.host);
    if places.is_empty() && is_within_a_repository(&allow.rule, grounds) {
        return Ok(());
    }
    require(!places.is_empty(), &url.host)?;
    check_endpoint((scheme, rule.port().unwrap_or(0)), &mut places)?;
    places.retain(|(reading, place)| tools::may_go_to(&allow.tool, (reading, place), task));
    if places.is_empty() {
        return Err(
            "its sentence gives it to a tool, so it must name that one under \"tool\"".into()
        );
    }
    if scheme == Scheme::Postgres {
        return sql::check(allow, &places, (grounds, readings));
    }
    if !scheme.is_http() {
        let is_open = |(_, place): &(_, &Place)| {
            place.verbs.methods().is_empty() && place.url().is_some_and(|it| it.path.is_empty())
        };
        return require(
            scheme == Scheme::Ssh || places.iter().any(is_open),
            "a connection that is not read",
        );
    }
    places.retain(|(reading, place)| covers_path(place, &reading.permitted, &url.path));
    require(!places.is_empty(), if url.path.is_empty() { "every path" } else { &url.path })?;
    if methods.is_empty() {
        return require(
            places.iter().any(|(_, place)| place.verbs.are_general()),
            "every method; list the methods",
        );
    }
    methods.iter().try_for_each(|method| {
        require(
            places.iter().any(|(_, place)| place.verbs.permit(method)),
            format_args!("{method} there"),
        )
    })
}

fn places_at<'a>(grounds: &Grounds<'a>, host: &str) -> Vec<(&'a Reading, &'a Place)> {
    let places = grounds
        .0
        .iter()
        .flat_map(|reading| reading.places.iter().map(move |place| (*reading, place)));
    let places = places.filter(|(reading, place)| !reading.is_only_for_a_key(place));
    places.filter(|(_, place)| place.url().is_some_and(|url| url.covers_host(host))).collect()
}

/// Keeps the places that give ground for this scheme and port.
pub(super) fn check_endpoint(
    (scheme, port): (Scheme, u16),
    places: &mut Vec<(&Reading, &Place)>,
) -> Checked {
    let written = |place: &Place| place.url().cloned().unwrap_or_default();
    let is_ssh = |reading: &Reading| port == 22 && reading.permitted.has("ssh");
    places.retain(|(reading, place)| {
        let is_usual = scheme.default_port() == Some(port) || is_ssh(reading);
        written(place)
            .port
            .map_or(is_usual || reading.permitted.has(&port.to_string()), |own| own == port)
    });
    require(!places.is_empty(), format_args!("port {port}"))?;
    places.retain(|(reading, place)| match written(place).scheme {
        Some(own) => {
            own.replace("postgresql", "postgres").replace("wss", "https") == scheme.as_str()
        }
        None if scheme == Scheme::Postgres => {
            reading.permitted.has("database postgres postgresql db replica")
        }
        // For a port that the text names, it seldom names the protocol too.
        None => {
            scheme == Scheme::Https
                || is_ssh(reading)
                || scheme == Scheme::Tcp && ![80, 443].contains(&port)
                || names_scheme(&reading.permitted, scheme)
        }
    });
    require(!places.is_empty(), format_args!("{scheme}://"))
}

/// "Any HTTP method" does not ask for plain HTTP.
fn names_scheme(words: &[Word], scheme: Scheme) -> bool {
    words.has(scheme.as_str())
        && (scheme != Scheme::Http || words.has("plain unencrypted insecure over"))
}

/// Posting to a path is no ground for what lies below it, unless the text says so.
fn covers_path(place: &Place, words: &[Word], path: &str) -> bool {
    let Some(Url { path: named, .. }) = place.url() else { return false };
    let only_posts = place.verbs.methods().iter().all(|method| *method == "POST")
        && !place.verbs.has("comment reply")
        && place.verbs.change_something();
    let is_open = !only_posts && !named.contains('*')
        || named.is_empty()
        || named.ends_with('/')
        || words.has("under below beneath within");
    let mut own = path.split('/').filter(|segment| !segment.is_empty());
    for segment in named.split('/').filter(|segment| !segment.is_empty()) {
        let is_any = segment == "*" || segment.starts_with(['{', ':', '<']);
        match own.next() {
            _ if segment == "**" => return true,
            Some(own) if own == segment || is_any && own != "**" => {}
            _ => return false,
        }
    }
    is_open || own.next().is_none()
}

fn check_preset(name: &str, grounds: &Grounds<'_>, task: &Task) -> Checked {
    task_of(&json!({"presets": [name]}))?;
    let family = services::family(name);
    require(
        grounds.permit(|words| words.iter().any(|word| services::is_named_by(family, &word.lower))),
        family,
    )?;
    let argument = name.split_once(':').map(|(_, argument)| argument);
    let own_host = name.split(':').next().and_then(|it| it.split_once('@')).map(|(_, host)| host);
    for part in argument.into_iter().chain(own_host) {
        let is_it = |word: &Word| {
            word.text.rsplit("://").next().is_some_and(|it| it.trim_end_matches('/') == part)
        };
        require(
            grounds.permit(|words| {
                words.iter().any(is_it) || part.split('/').all(|it| words.names(it))
            }),
            part,
        )?;
    }
    let verbs = |list: &str| {
        grounds.permit(|words| Verbs::of(words).has(list) || Verbs::of(words).are_general())
    };
    match family {
        "github-graphql" => require(grounds.permit(|words| words.has("graphql")), "GraphQL"),
        "github" | "gitlab" => {
            let reads_all = |words: &[Word]| {
                words.has("any all every other public anything")
                    || argument.is_none() && !words.iter().any(is_repository_name)
            };
            require(
                grounds.permit(|words| words.has(family) && reads_all(words)),
                "reading every repository; use \"repositories\"",
            )?;
            let changes =
                ["push", "pull_requests", "issues"].into_iter().filter(|_| argument.is_some());
            changes
                .into_iter()
                .try_for_each(|ability| require(has_ability(ability, grounds), ability))
        }
        "s3" => {
            let denies = |method: &str| {
                task.deny
                    .iter()
                    .any(|deny| deny.rule.split(' ').next().is_some_and(|it| it.contains(method)))
            };
            require(
                verbs("write upload store save put") || denies("PUT"),
                "writing; deny PUT and POST",
            )?;
            require(verbs("delete remove") || denies("DELETE"), "deleting; deny DELETE")
        }
        _ => Ok(()),
    }
}

fn check_repository(repository: &Repository, grounds: &Grounds<'_>) -> Checked {
    let Repository { service, name, abilities, .. } = repository;
    let is_known = ["github", "gitlab"].contains(&&**service);
    require(
        is_known && grounds.permit(|words| words.iter().any(|word| word.lower.contains(service))),
        service,
    )?;
    require(grounds.permit(|words| repositories_in(words).any(|named| named == name)), name)?;
    let own = about_repository(name, grounds);
    abilities.iter().try_for_each(|ability| require(has_ability(ability, &own), ability))
}

/// Without the sentences that name only other repositories.
fn about_repository<'a>(name: &str, grounds: &Grounds<'a>) -> Grounds<'a> {
    let is_of_another = |words: &[Word]| {
        repositories_in(words).next().is_some() && repositories_in(words).all(|it| it != name)
    };
    Grounds(grounds.0.iter().copied().filter(|it| !is_of_another(&it.permitted)).collect())
}

fn is_repository_name(word: &Word) -> bool {
    repositories_in(std::slice::from_ref(word)).next().is_some()
}

fn repositories_in(words: &[Word]) -> impl Iterator<Item = &str> {
    let names = words.iter().map(|word| {
        word.text.rsplit_once(".com/").map_or(&*word.text, |it| it.1).trim_end_matches(".git")
    });
    let is_part = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    names.filter(move |name| name.contains('/') && name.split('/').all(is_part))
}

fn has_ability(ability: &str, grounds: &Grounds<'_>) -> bool {
    // The nearest verb before the noun says whether it is only read.
    let changes = |words: &[Word], nouns: &[&str]| {
        nouns.iter().filter_map(|noun| words.find(noun)).any(|at| {
            let start = words[..at]
                .iter()
                .rposition(|word| word.is("read view list see clone"))
                .unwrap_or(0);
            Verbs::of(&words[start..at]).change_something()
                || words[start..at].has("raise triage manage")
        })
    };
    // A sentence about some other host or file says nothing of a repository.
    let is_elsewhere = |place: &Place| match &place.object {
        Object::Url(url) => !url.host.contains("git"),
        Object::File(path) => path.starts_with(['/', '~', '.']),
        _ => false,
    };
    let about_it = grounds
        .0
        .iter()
        .filter(|it| !it.places.iter().any(is_elsewhere) || it.permitted.has("github gitlab"));
    Grounds(about_it.copied().collect()).permit(|words| match ability {
        "clone" => {
            words.has("clone clones cloning fetch checkout read read-only push")
                || words.find("check out").is_some()
        }
        "push" => words.has("push pushes pushing"),
        "read" => words.has("read reads reading read-only view browse"),
        "pull_requests" => changes(
            words,
            &[
                "pull requests",
                "pull request",
                "merge requests",
                "merge request",
                "prs",
                "pr",
                "mrs",
            ],
        ),
        "issues" => changes(words, &["issues", "issue"]),
        _ => false,
    })
}

/// Whether a rule for a code host allows no more than "repositories" would.
fn is_within_a_repository(rule: &str, grounds: &Grounds<'_>) -> bool {
    let mut granted = Vec::new();
    for service in
        ["github", "gitlab"].into_iter().filter(|it| grounds.permit(|words| words.has(it)))
    {
        for name in grounds.0.iter().flat_map(|reading| repositories_in(&reading.permitted)) {
            let abilities = ABILITIES
                .into_iter()
                .filter(|ability| has_ability(ability, &about_repository(name, grounds)));
            let rules =
                abilities.flat_map(|ability| services::repository_rules(service, name, ability));
            granted.extend(rules.map(|rule| rule.get("url").unwrap_or(&rule).clone()));
        }
    }
    let policies =
        policy_of(&json!({"allow": [rule]})).ok().zip(policy_of(&json!({"allow": granted})).ok());
    policies.is_some_and(|(own, granted)| widening(&own, &granted).is_empty())
}
