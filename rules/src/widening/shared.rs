//! What all tasks share: the way upstream, the judges' servers, the clients and the admins.

use std::collections::BTreeSet;

use super::{Findings, added};
use crate::{AdminSpec, Clients, Host, JudgeSpec, Policy};

pub(super) fn compare(new: &Policy, old: &Policy, findings: &mut Findings) {
    findings.subject = "Lazaret".into();
    compare_upstream(new, old, findings);
    for file in added(new.known_hosts(), old.known_hosts()) {
        findings.add(format_args!("now trusts the SSH hosts' keys in {}", file.display()));
    }
    for judge in new.judges().filter(|judge| !stays_here(judge)) {
        if !old.judges().any(|old| (&old.url, &old.key) == (&judge.url, &judge.key)) {
            let key = judge.key.as_ref().map(|key| format!(" and {key}")).unwrap_or_default();
            let (name, server) = (&judge.name, judge.server());
            findings.add(format_args!("now sends requests{key} to the judge {name} at {server}"));
        }
    }
    for file in added(&old.secret_files(), &new.secret_files()) {
        findings.add(format_args!("no longer hides {} from sandboxes", file.display()));
    }
    compare_clients(new.clients(), old.clients(), findings);
    compare_admin(new.admin(), old.admin(), findings);
}

fn compare_admin(new: &AdminSpec, old: &AdminSpec, findings: &mut Findings) {
    if let Some(oidc) = new.oidc.as_ref().filter(|_| new.oidc != old.oidc) {
        findings
            .add(format_args!("now takes admins' tokens of {} for {}", oidc.issuer, oidc.audience));
    }
    for principal in &new.principals {
        let before = || old.principals.iter().filter(|it| it.credential == principal.credential);
        let was_allowed = |permission| match &principal.tasks {
            Some(tasks) => {
                tasks.iter().all(|task| before().any(|it| it.allows(permission, Some(task))))
            }
            None => before().any(|it| it.allows(permission, None)),
        };
        if !principal.may.iter().copied().all(was_allowed) {
            findings.add(format_args!("has a new or wider principal: {principal}"));
        }
    }
}

fn compare_upstream(policy: &Policy, old: &Policy, findings: &mut Findings) {
    let (new, old) = (policy.upstream(), old.upstream());
    for range in &new.allow_private {
        if !old.allow_private.iter().any(|before| before.contains(range)) {
            findings.add(format_args!("now lets names lead to the private range {range}"));
        }
    }
    for name in new.hosts.keys().chain(old.hosts.keys()).collect::<BTreeSet<_>>() {
        let before = old.hosts.get(name).map(Vec::as_slice).unwrap_or_default();
        match new.hosts.get(name) {
            Some(after) => added(after, before)
                .for_each(|address| findings.add(format_args!("now finds {name} at {address}"))),
            None if policy.tasks_and_tools().any(|task| task.may_reach(name)) => {
                findings.add(format_args!("now looks {name} up"));
            }
            None => {}
        }
    }
    if added(&new.dns, &old.dns).next().is_some() || new.dns.is_empty() != old.dns.is_empty() {
        findings.add("now asks other name servers");
    }
    for file in added(&new.ca_files, &old.ca_files) {
        findings.add(format_args!("now trusts the roots in {}", file.display()));
    }
    match &new.proxy {
        same if *same == old.proxy => {}
        Some(proxy) => findings.add(format_args!("has new settings for the proxy {proxy}")),
        None => findings.add("no longer connects through the policy's proxy"),
    }
    if new.proxy_resolves && !old.proxy_resolves {
        findings.add("now leaves the check on addresses to the upstream proxy");
    }
}

/// An entry that was removed counts too: its clients fall to a wider one.
fn compare_clients(new: &Clients, old: &Clients, findings: &mut Findings) {
    let networks = new.networks().chain(old.networks()).map(|(network, _)| *network);
    for network in networks.collect::<BTreeSet<_>>() {
        if let Some(task) = new.task_of_network(network)
            && old.task_of_network(network) != Some(task)
        {
            findings.add(format_args!("now serves {network} as task {task}"));
        }
    }
    let accounts = new.service_accounts().chain(old.service_accounts());
    let accounts = accounts.filter_map(|(account, _)| account.split_once('/'));
    for (namespace, name) in accounts.collect::<BTreeSet<_>>() {
        if let Some(task) = new.task_of_service_account(namespace, name)
            && old.task_of_service_account(namespace, name) != Some(task)
        {
            findings.add(format_args!("now serves the account {namespace}/{name} as task {task}"));
        }
    }
}

/// Whether the judge gets no key, and nothing leaves the machine.
fn stays_here(judge: &JudgeSpec) -> bool {
    let authority = judge.server().split_once("://").unwrap_or_default().1;
    let is_local = |(host, _): (Host, _)| {
        host.name() == Some("localhost") || host.ip().is_some_and(|ip| ip.is_loopback())
    };
    judge.key.is_none() && Host::parse_authority(authority).is_ok_and(is_local)
}
