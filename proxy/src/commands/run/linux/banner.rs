//! The line that says, before the command starts, what it can reach and what it cannot see.

use std::fmt::Write;
use std::net::IpAddr;
use std::path::Path;

use lazaret_rules::{Rule, Task, printable};

use super::repository;
use crate::report;
use lazaret_runner::default_policy;
use lazaret_runner::launch::Prepared;

const MAX_LISTED: usize = 6;

/// `placeholders` are those that the command gets, by their secrets' names.
pub(super) fn print(
    task: &Task,
    placeholders: &[(String, String)],
    named_policy: Option<&Path>,
    Prepared { warnings, left_out, view, .. }: &Prepared,
) {
    let policy = policy(named_policy);
    let below_top =
        repository::warnings(view.working_folder(), policy.is_some(), |p| view.shows(p));
    warnings.iter().chain(&below_top).for_each(report::warning);
    warn_of_loopback(task);

    let mut line = reach(task, placeholders);
    line.extend(policy.map(|policy| format!("; policy {policy}")));
    let hidden: Vec<_> = view.hidden().into_iter().map(|path| view.shown(path)).collect();
    for (words, items) in [("hides", &hidden), ("leaves out", left_out)] {
        line.extend((!items.is_empty()).then(|| format!("; {words} {}", listed(items))));
    }
    report::line(printable(&line));
    task.missing_guards()
        .inspect(|risk| report::line(format_args!("lazaret: {}", printable(risk))));
    print_how_to_answer(task);
}

/// `NO_PROXY` names loopback, so such a rule seldom does what its author meant.
pub(crate) fn warn_of_loopback(task: &Task) {
    let is_loopback = |host: &String| {
        host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    if hosts(task.allow()).iter().any(is_loopback) {
        report::warning(
            "a rule for loopback can open that port of this machine, though most clients reach \
             the sandbox's own; use --service NAME=PORT",
        );
    }
}

pub(crate) fn print_how_to_answer(task: &Task) {
    if task.allow().iter().any(|rule| rule.as_ref().asks()) {
        report::line(
            "lazaret: some rules ask first: answer with `lazaret approve` in another terminal",
        );
    }
}

/// The file in use, and the project's own if that is another.
fn policy(named: Option<&Path>) -> Option<String> {
    let name = default_policy();
    let own = Path::new(name).canonicalize().ok();
    let Some(named) = named else { return own.map(|_| format!("./{name}")) };
    let is_passed_over =
        own.is_some_and(|own| named.canonicalize().is_ok_and(|named| named != own));
    let other = is_passed_over.then(|| format!(" (./{name} is not used)"));
    Some(format!("{}{}", named.display(), other.unwrap_or_default()))
}

fn reach(task: &Task, placeholders: &[(String, String)]) -> String {
    let mut reachable = hosts(task.allow());
    let services = task.services().iter();
    reachable
        .extend(services.map(|service| format!("{}:{}", service.name, service.address.port())));
    if task.observes() {
        reachable.insert(0, "EVERY PUBLIC HOST (`mode: observe`)".into());
    }
    let reachable = if reachable.is_empty() { "nothing".into() } else { listed(&reachable) };
    let mut line = format!("lazaret: task {} can reach {reachable}", task.name());

    let is_set = |name: &str| placeholders.iter().any(|(set, _)| set == name);
    let secrets = task.secrets().iter().filter(|secret| is_set(secret.name()));
    let swaps: Vec<_> =
        secrets.map(|s| format!("{} (to {})", s.name(), listed(&hosts(s.to())))).collect();
    if !swaps.is_empty() {
        let _ = write!(line, "; swaps {}", listed(&swaps));
    }
    let keys = task.secrets().iter().filter(|secret| secret.is_private_key());
    let keys: Vec<_> = keys.map(|secret| &**secret.name()).collect();
    if !keys.is_empty() {
        let _ = write!(line, "; holds the keys of {}", listed(&keys));
    }
    let published: Vec<_> =
        task.publish().iter().map(|p| format!("127.0.0.1:{}", p.host_port)).collect();
    if !published.is_empty() {
        let _ = write!(line, "; publishes {}", listed(&published));
    }
    line
}

/// The first few, and how many more there are.
pub(crate) fn listed(items: &[impl AsRef<str>]) -> String {
    let first: Vec<_> = items.iter().take(MAX_LISTED).map(AsRef::as_ref).collect();
    match items.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// The rules' hosts, each once.
pub(crate) fn hosts(rules: &[impl AsRef<Rule>]) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let hosts = rules.iter().map(|rule| rule.as_ref().hosts().to_string());
    hosts.filter(|host| seen.insert(host.clone())).collect()
}
