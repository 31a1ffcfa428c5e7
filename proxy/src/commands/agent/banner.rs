//! The lines before an agent starts: what came in with it, and what it can do.

use lazaret_rules::{Policy, Rule, Task, printable};
use lazaret_runner::agent::{Installed, LOGIN};
use lazaret_runner::launch::Prepared;

use super::offers::PACKAGES;
use super::policy::Composer;
use crate::commands::run::linux::banner::{hosts, listed, print_how_to_answer, warn_of_loopback};
use crate::report;

pub(super) fn print(
    composer: &Composer,
    (policy, task): (&Policy, &Task),
    prepared: &Prepared,
    installed: &Installed,
) {
    prepared.warnings.iter().chain(&installed.warnings).for_each(report::warning);
    if let Some(title) = composer.agent.title() {
        let items: Vec<_> =
            composer.agent.logins().map(String::from).chain(installed.items.clone()).collect();
        let with = if items.is_empty() {
            String::new()
        } else {
            format!(", with your {}", joined(&items))
        };
        say(&[format!("{title}{with}")]);
    }
    let mut reach = vec![format!("can reach {}", joined(&reachable(policy, task)))];
    reach.extend(pushes(task));
    reach.extend(
        composer.file.as_ref().map(|file| format!("policy {}", report::short_path(file.path()))),
    );
    say(&reach);

    let (view, redacted) = (&prepared.view, &prepared.redactions().files);
    let (redacted, hidden): (Vec<_>, Vec<_>) =
        view.hidden().into_iter().partition(|it| redacted.iter().any(|own| own == it));
    let [redacted, hidden] =
        [redacted, hidden].map(|paths| paths.into_iter().map(|it| view.shown(it)).collect());
    let published =
        prepared.ports().published().iter().map(|port| format!("127.0.0.1:{port}")).collect();
    let left_out = [&installed.left_out[..], &prepared.left_out].concat();
    let lists: [(_, Vec<_>); 4] = [
        ("redacts", redacted),
        ("hides", hidden),
        ("leaves out", left_out),
        ("publishes", published),
    ];
    let lists = lists.iter().filter(|(_, items)| !items.is_empty());
    say(&lists.map(|(verb, items)| format!("{verb} {}", listed(items))).collect::<Vec<_>>());
    warn_of_loopback(task);
    print_how_to_answer(task);
}

fn say(parts: &[String]) {
    if !parts.is_empty() {
        report::line(format_args!("lazaret: {}", printable(&parts.join("; "))));
    }
}

/// Presets go by their names, which say more than their hosts.
fn reachable(policy: &Policy, task: &Task) -> Vec<String> {
    let packages =
        policy.presets().filter(|(name, _)| *name == PACKAGES).flat_map(|(_, it)| it.allow());
    let packages: Vec<_> = packages.map(|rule| rule.key()).collect();
    let is_for_model = |rule: &Rule| rule.api().is_some() || rule.origin().to_string() == LOGIN;
    let is_named = |rule: &Rule| {
        is_for_model(rule) || rule.origin().is_builtin() || packages.contains(&rule.key())
    };
    let (named, own): (Vec<_>, Vec<_>) = task.allow().iter().partition(|rule| is_named(rule));

    let mut places =
        Vec::from_iter(task.observes().then(|| "EVERY PUBLIC HOST (`mode: observe`)".to_owned()));
    places.extend(named.iter().any(|rule| is_for_model(rule)).then(|| "the model".into()));
    places.extend(
        task.presets().iter().any(|name| name == PACKAGES).then(|| "your package indexes".into()),
    );
    let builtin = named
        .iter()
        .filter(|rule| !is_for_model(rule))
        .filter_map(|rule| rule.origin().builtin_preset());
    let code_hosts = task.git_hosts().iter().map(|login| login.host.to_string());
    let others = builtin.filter(|name| !name.starts_with("git")).map(String::from);
    let services = task
        .services()
        .iter()
        .map(|service| format!("{}:{}", service.name, service.address.port()));
    for place in code_hosts.chain(others).chain(hosts(&own)).chain(services) {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    if places.is_empty() { vec!["nothing".into()] } else { places }
}

fn pushes(task: &Task) -> Option<String> {
    let for_git = task
        .presets()
        .iter()
        .filter(|name| name.starts_with("github") || name.starts_with("gitlab"));
    let repositories: Vec<_> = for_git.filter_map(|name| Some(name.split_once(':')?.1)).collect();
    let is_usual = task.push().is_some_and(|rules| rules.protects_default_branch());
    let what = if is_usual { "new branches " } else { "" };
    (!repositories.is_empty()).then(|| format!("can push {what}to {}", listed(&repositories)))
}

/// As in `a, b and c`.
fn joined(items: &[String]) -> String {
    const MAX_JOINED: usize = 8;
    match items {
        _ if items.len() > MAX_JOINED => listed(items),
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}
