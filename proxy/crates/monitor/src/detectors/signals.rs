//! Which signals an event counts toward.

use std::path::Path;

use lazaret_rules::{MonitorSpec, Reason, Signal};

use super::smuggling::looks_like_data;
use crate::{Event, Kind, Verdict};

/// Programs that only describe the system. pip, pytest and npm try them, and do without.
const SYSTEM_PROBES: [&str; 7] =
    ["arch", "getconf", "hostname", "ldconfig", "lsb_release", "nproc", "uname"];
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// Whether it is about a program that ordinary tools try to start, and do not need.
pub fn is_probe(event: &Event) -> bool {
    let path = Path::new(event.command.first().map_or("", String::as_str));
    let is_named = |names: &[&str]| names.iter().any(|name| path.ends_with(name));
    let is_systems = SYSTEM_FOLDERS.iter().any(|it| path.parent() == Some(Path::new(it)));
    // pip asks for the version of Rust, to tell the index.
    let is_rustc = event.spawns.as_deref() == Some("rustc");
    event.is_of_descendant() && (is_systems && is_named(&SYSTEM_PROBES) || is_rustc)
}

/// Whether the monitor needs to see an event. Nearly all traffic is filtered out here.
pub fn is_noteworthy(event: &Event) -> bool {
    let may_count = event.verdict == Verdict::Deny
        || is_refused_key(event)
        || is_failed_command(event)
        || event.host.as_ref().is_some_and(looks_like_data);
    let is_sandboxes = matches!(event.kind, Kind::Request | Kind::Connect | Kind::Dns | Kind::Exec);
    // A revoked sandbox's further attempts need no alert.
    may_count && is_sandboxes && event.reason != Some(Reason::Quarantined)
}

pub(super) fn signals(
    event: &Event,
    is_offline: bool,
    spec: &MonitorSpec,
) -> impl Iterator<Item = Signal> {
    let reason = event.reason.filter(|_| event.verdict == Verdict::Deny);
    let is_forbidden = reason.is_some_and(|reason| reason.status() == 403);
    let is_exec = event.kind == Kind::Exec;
    let names_metadata = event.host.as_ref().is_some_and(|host| host.is_metadata());
    [
        (Signal::MetadataAttempt, reason == Some(Reason::MetadataBlocked) || names_metadata),
        (
            Signal::SecretMisuse,
            matches!(reason, Some(Reason::SecretMisuse | Reason::ForeignCredential)),
        ),
        (Signal::OfflineConnect, is_forbidden && is_offline && !is_exec),
        // A refused lookup is followed by a refused connection, which is the one that counts.
        (Signal::DeniedBurst, is_forbidden && matches!(event.kind, Kind::Request | Kind::Connect)),
        (Signal::OutOfScope, is_forbidden && is_exec && !is_probe(event)),
        (
            Signal::RepeatedFailures,
            is_refused_key(event) || spec.counts_failed_commands() && is_failed_command(event),
        ),
    ]
    .into_iter()
    .filter_map(|(signal, counts)| counts.then_some(signal))
}

/// Installers meet 404s and anonymous 401s all the time, and an outage is not the sandbox's doing.
fn is_refused_key(event: &Event) -> bool {
    !event.is_denied() && matches!(event.status, Some(401 | 403)) && !event.secrets.is_empty()
}

fn is_failed_command(event: &Event) -> bool {
    !event.is_denied() && event.exit.is_some_and(|exit| exit != 0)
}

/// What the event was about, in a few words.
pub(super) fn subject(event: &Event) -> String {
    match (&event.host, event.command.first()) {
        (Some(host), _) if event.kind == Kind::Dns => format!("a lookup of {host}"),
        (Some(host), _) => format!("a request to {host}"),
        // What was wrong with a refused command may be an argument, its folder or a variable.
        (None, Some(program)) if event.exit.is_none() || !event.is_denied() => {
            format!("the program {program}")
        }
        (None, _) => event.detail.clone().unwrap_or_else(|| "a command".into()),
    }
}

/// What tells one alert of a signal from another.
pub(super) fn topic(signal: Signal, event: &Event) -> String {
    let Some(host) = event.host.as_ref().map(ToString::to_string) else { return subject(event) };
    if signal != Signal::DnsSmuggling {
        return host;
    }
    // The data is in the first labels, and so differs each time.
    let domain = host.split_once('.').map_or("", |(_, rest)| rest);
    domain.rsplit('.').take(2).collect()
}
