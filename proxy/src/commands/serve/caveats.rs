//! What a policy asks for that this gateway cannot give.

use std::collections::BTreeSet;

use lazaret_engine::{Engine, Plan};
use lazaret_rules::{Action, Files, Isolation, Scheme, Signal, Task, with_param_names};

use crate::base_urls;

pub(super) fn warn_of_what_binds_only_run(plan: &Plan) {
    let is_served = |task: &str| plan.tasks.iter().any(|served| **served.name() == *task);
    for task in plan.policy.tasks() {
        let keys = keys_that_bind_only_run(task);
        if !keys.is_empty() && is_served(task.name()) {
            tracing::warn!(
                "task {}: `serve` cannot hold sandboxes that others start to `{}`",
                task.name(),
                keys.join("`, `")
            );
        }
    }
}

/// Names the hosts that the policy inspects and that the CA's name constraints leave out.
pub(super) fn warn_of_unsignable_hosts(engine: &Engine) {
    let tasks: Vec<_> = engine.with_policy(|policy| policy.tasks().cloned().collect());
    let tasks = tasks.iter().filter(|task| task.has_params() || engine.task(task.name()).is_some());
    let rules = tasks.flat_map(|task| task.allow());
    let inspected = rules.filter(|rule| matches!(rule.scheme(), None | Some(Scheme::Https)));
    let hosts: BTreeSet<_> = inspected.map(|rule| rule.hosts().to_string()).collect();
    for host in hosts {
        // A network is judged by its first address, and a wildcard by one name below it.
        let sample = host.split('/').next().unwrap_or_default().trim_matches(['[', ']']);
        if !engine.may_sign_for(&sample.replace('*', "any")) {
            let host = with_param_names(&host);
            tracing::warn!("the policy allows {host}, but the CA's name constraints leave it out");
        }
    }
}

/// One warning for all tasks whose presets conflict with a base URL.
pub(super) fn base_url_conflict(plan: &Plan) -> Option<String> {
    let found = plan.tasks.iter().map(|task| (&**task.name(), base_urls::of(task).conflicts));
    let mut found = found.filter(|(_, conflicts)| !conflicts.is_empty());
    let mut text = found.next()?.1.join("\n");
    let others: Vec<_> = found.map(|(task, _)| task).collect();
    if !others.is_empty() {
        text += &format!("\nnote: other tasks with such a conflict: {}", others.join(", "));
    }
    Some(with_param_names(&text).into())
}

fn keys_that_bind_only_run(task: &Task) -> Vec<&'static str> {
    let limits = task.limits();
    let kills = Signal::ALL.iter().any(|signal| task.monitor().get(*signal).action == Action::Kill);
    let keys = [
        ("files", *task.files() != Files::default()),
        ("isolation", task.isolation() != Isolation::Namespaces),
        ("tools", !task.tools().is_empty()),
        ("tools_only", task.tools_only()),
        ("limits.memory", limits.memory.is_some()),
        ("limits.cpu", limits.cpu.is_some()),
        ("limits.pids", limits.pids.is_some()),
        ("limits.disk", limits.disk.is_some()),
        ("limits.time", limits.time.is_some()),
        ("limits.output", limits.output.is_some()),
        ("services", !task.services().is_empty()),
        ("publish", !task.publish().is_empty()),
        ("action: kill", kills),
    ];
    keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)).collect()
}
