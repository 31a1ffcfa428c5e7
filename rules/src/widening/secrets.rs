//! Which keys a task uses, where they go, and where other people's are refused.

use super::{Findings, added};
use crate::rule::RuleSet;
use crate::{Place, Rule, SecretSpec, Task};

pub(super) fn compare(new: &Task, old: &Task, findings: &mut Findings) {
    for secret in new.secrets() {
        match old.secrets().iter().find(|old| old.name() == secret.name()) {
            Some(before) => {
                let source = secret.source().for_task(new);
                if source != before.source().for_task(old) {
                    findings.add(format_args!("now takes {} from {source}", secret.name()));
                }
                compare_secret(secret, before, findings);
            }
            None => {
                let (name, source) = (secret.name(), secret.source());
                let to: Vec<_> = secret.to().iter().map(ToString::to_string).collect();
                let (verb, at) =
                    if secret.is_private_key() { ("use", "at") } else { ("send", "to") };
                if !to.is_empty() {
                    findings.add(format_args!(
                        "may now {verb} {name} ({source}) {at} {}",
                        to.join(", ")
                    ));
                }
                if secret.signs_commits() {
                    findings.add(format_args!("may now sign commits with {name}"));
                }
            }
        }
    }
    for secret in old.secrets().iter().filter(|secret| !secret.others_allowed()) {
        let is_reached = |to: &Rule| new.observes() || new.allow().iter().any(|r| r.may_reach(to));
        for to in secret
            .to()
            .iter()
            .filter(|to| !to.is_ssh() && !is_guarded(new, secret, to) && is_reached(to))
        {
            let sentence = format!("no longer refuses other people's keys at {}", to.hosts());
            if !findings.sentences.last().is_some_and(|last| last.ends_with(&sentence)) {
                findings.add(sentence);
            }
        }
    }
}

fn compare_secret(new: &SecretSpec, old: &SecretSpec, findings: &mut Findings) {
    let name = new.name();
    let before = RuleSet::granting(old.to().iter().cloned());
    for to in new.to().iter().filter(|to| !before.admits_all_of(to)) {
        findings.add(format_args!("may now send {name} to `{to}` ({})", to.origin()));
    }
    if let Some(signing) =
        new.signing().filter(|new| !old.signing().is_some_and(|old| old.includes(new)))
    {
        findings.add(format_args!("may now sign with {name} for {signing}"));
    }
    if new.signs_commits() && !old.signs_commits() {
        findings.add(format_args!("may now sign commits with {name}"));
    }
    if old.is_client_certificate() && !new.is_client_certificate() {
        findings.add(format_args!("now sends {name} itself, in place of showing its certificate"));
    }
    if let Some(injection) = new.injection().filter(|new| old.injection() != Some(new)) {
        findings.add(format_args!("now adds {name} to requests, as {injection}"));
    }
    match [new, old].map(|secret| secret.capture().map(ToString::to_string)) {
        [now, before] if now == before => {}
        [Some(now), _] => findings.add(format_args!("now replaces {name} by {now}")),
        [None, _] => findings.add(format_args!("no longer keeps new values of {name} outside")),
    }
    for place in added(new.places(), old.places()) {
        findings.add(format_args!("may now put {name} in {place}"));
    }
}

/// Whether some secret of `task` refuses foreign keys at `to`, wherever `old` looked for them.
fn is_guarded(task: &Task, old: &SecretSpec, to: &Rule) -> bool {
    let always = Place::defaults();
    task.secrets().iter().any(|secret| {
        !secret.others_allowed()
            && added(old.places(), secret.places()).all(|place| always.contains(place))
            && secret.to().iter().any(|own| own.port() == to.port() && own.host().covers(to.host()))
    })
}
