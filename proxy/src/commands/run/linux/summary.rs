//! What Lazaret says once the command has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use lazaret_monitor::{Event, Kind, Observer, Verdict};
use lazaret_rules::{Action, Money, Probe, Reason, Signal, Task, printable};

use crate::report;
use lazaret_runner::runs::Usage;
use lazaret_runner::shell_quoted;

/// Past this many groups, refusals are only counted.
const MAX_GROUPS: usize = 1000;
const MAX_SHOWN: usize = 20;
const MAX_RULES_IN_GROUP: usize = 3;

/// Counts requests, and groups refusals by destination and reason.
pub(super) struct Tally(Arc<Mutex<Counts>>, Arc<Task>);

#[derive(Default)]
struct Counts {
    /// Under `agent`, grants are saved, and the closing line has the tokens.
    is_agent: bool,
    usage: Usage,
    /// The refusals that `background` expects, and their hosts.
    background: (u64, BTreeSet<String>),
    allowed: u64,
    refused: u64,
    /// Requests that ended with a 5xx status of Lazaret's.
    failed: u64,
    /// Requests, commands and programs that only `mode: observe` let through.
    observed: u64,
    models: ModelUse,
    /// By place, reason, and for the refusal of an action its cause.
    groups: BTreeMap<(String, &'static str, String), Group>,
    /// Packages of which `min_age` hid a release.
    filtered: BTreeSet<String>,
    /// Hosts that were looked up in vain, and whether a refusal followed, which says more.
    looked_up: BTreeMap<String, bool>,
    /// Why responses ended early.
    cut: BTreeSet<String>,
    /// The caps that were reached, and what came of it.
    limits: BTreeMap<&'static str, String>,
    /// For each signal and what the monitor did about it, the first things that it saw.
    alerts: BTreeMap<(Action, Signal), Vec<String>>,
}

#[derive(Default)]
struct ModelUse {
    calls: u64,
    tokens_in: u64,
    tokens_out: u64,
    cost_usd: f64,
    unpriced: u64,
    is_estimate: bool,
}

#[derive(Default)]
struct Group {
    count: u64,
    detail: String,
    /// How to allow them, each with the method and URL of a request that it would let through.
    fixes: BTreeMap<String, (String, String)>,
}

impl Tally {
    pub(super) fn new(task: &Arc<Task>, is_agent: bool) -> Self {
        Self(Arc::new(Mutex::new(Counts { is_agent, ..Counts::default() })), task.clone())
    }

    pub(super) fn observer(&self) -> Observer {
        let (counts, task) = (self.0.clone(), self.1.clone());
        Box::new(move |event| {
            counts.lock().unwrap_or_else(PoisonError::into_inner).add(event, &task)
        })
    }

    pub(super) fn usage(&self) -> Usage {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).usage.clone()
    }

    /// Says nothing after an uneventful run. `task` is the policy as it is at the end.
    pub(super) fn print(&self, audit: &Path, task: &Arc<Task>) {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if counts.is_agent && !Arc::ptr_eq(task, &self.1) {
            let is_open = |(method, url): &(String, String)| {
                let verdict = Probe::parse(method, url).map(|probe| task.explain(&probe).err());
                verdict.map_or(true, |refusal| {
                    refusal.is_some_and(|it| it.reason() == Reason::NotAllowed)
                })
            };
            counts.groups.values_mut().for_each(|group| group.fixes.retain(|_, it| is_open(it)));
        }
        let lines = counts.lines();
        if !lines.is_empty() {
            let Counts { allowed, refused, failed, .. } = *counts;
            let failed = if failed > 0 { format!(", {failed} failed") } else { String::new() };
            report::line(format_args!(
                "lazaret: {allowed} allowed, {refused} refused{failed}; see {}",
                audit.display()
            ));
            lines.iter().for_each(|line| report::line(printable(line)));
        }
        counts
            .notices()
            .for_each(|notice| report::line(format_args!("lazaret: {}", printable(&notice))));
    }
}

impl Counts {
    fn add(&mut self, event: &Event, task: &Task) {
        self.usage.add(event);
        if event.is_background(task) {
            let (count, hosts) = &mut self.background;
            *count += u64::from(event.kind != Kind::Dns);
            return hosts.extend(
                event.host.as_ref().map(ToString::to_string).filter(|_| hosts.len() < MAX_GROUPS),
            );
        }
        if event.kind == Kind::Request {
            self.models.add(event);
            let listed = event
                .action_summary
                .as_deref()
                .and_then(|it| it.strip_prefix("list ")?.split_once(','));
            self.filtered.extend(
                listed.filter(|_| self.filtered.len() < MAX_GROUPS).map(|(name, _)| name.into()),
            );
        }
        match (event.kind, event.verdict, event.reason) {
            (Kind::Dns, Verdict::Deny, _) if self.looked_up.len() < MAX_GROUPS => {
                if let Some(host) = &event.host {
                    self.looked_up.entry(host.to_string()).or_default();
                }
            }
            (Kind::Limit, ..) => self.limits.extend(event.limit.zip(event.detail.clone())),
            (Kind::Request | Kind::Connect | Kind::Exec, Verdict::Deny, Some(reason)) => {
                self.refuse(event, reason)
            }
            (Kind::Request | Kind::Connect, Verdict::Allow, _) => {
                self.allowed += 1;
                self.observed += u64::from(event.observed);
                // Its client sees only a broken connection.
                if event.reason == Some(Reason::UpstreamProtocol) && self.cut.len() < MAX_SHOWN {
                    let cause = event.host.as_ref().zip(event.detail.as_ref());
                    self.cut.extend(
                        cause.map(|(host, why)| {
                            format!("a response from {host} was cut off: {why}")
                        }),
                    );
                }
            }
            (Kind::Exec, Verdict::Allow, _) => self.observed += u64::from(event.observed),
            (Kind::Alert, ..) => {
                if let Some(key) = event.action.zip(event.signal) {
                    let seen = self.alerts.entry(key).or_default();
                    let is_new =
                        |detail: &String| seen.len() < MAX_GROUPS && !seen.contains(detail);
                    let detail = event.detail.clone().filter(is_new);
                    seen.extend(detail);
                }
            }
            _ => {}
        }
    }

    fn refuse(&mut self, event: &Event, reason: Reason) {
        let has_failed = reason.status().is_server_error();
        *if has_failed { &mut self.failed } else { &mut self.refused } += 1;
        let host = event.host.as_ref().map(ToString::to_string);
        if let Some(followed) = host.as_ref().and_then(|host| self.looked_up.get_mut(host)) {
            *followed = true;
        }
        let destination = event.likely_destination();
        let place = destination
            .as_ref()
            .map(ToString::to_string)
            .or(host)
            .or_else(|| event.command.first().cloned());
        let is_of_action =
            reason == Reason::ActionDenied || reason == Reason::NotAllowed && event.rule.is_some();
        let cause = event.detail.clone().filter(|_| is_of_action).unwrap_or_default();
        let key = (place.unwrap_or_else(|| "(no destination)".into()), reason.as_str(), cause);
        if self.groups.len() >= MAX_GROUPS && !self.groups.contains_key(&key) {
            return;
        }
        let group = self.groups.entry(key).or_default();
        group.count += 1;
        if group.detail.is_empty() {
            group.detail = event.detail.clone().unwrap_or_default();
            let rule = event.rule.as_ref().map(|rule| format!(" ({rule})"));
            // Otherwise the rule is only the one that allowed it.
            let is_cause = reason == Reason::JudgeUnavailable
                || !has_failed && reason != Reason::BudgetExceeded;
            let unsaid = rule.filter(|rule| is_cause && !group.detail.contains(rule));
            group.detail.extend(unsaid);
        }
        if let Some((entry, tool)) = event.spawns.as_ref().zip(event.tool.as_ref()) {
            let fix = format!("add {entry:?} to the `spawns` of tool {tool}");
            group.fixes.insert(fix, Default::default());
        }
        // No `--allow` lifts any other refusal.
        if event.lacks_a_rule()
            && group.fixes.len() < MAX_RULES_IN_GROUP
            && let Some(rule) = event.exact_rule()
        {
            let place = destination.map(|place| place.to_string()).unwrap_or_default();
            let url = place + event.path.as_deref().unwrap_or_default();
            let url = event.login().map_or(url, |login| login.to_string());
            let fix = match &event.tool {
                Some(tool) => format!("add {rule:?} to the `allow` of tool {tool}"),
                None if self.is_agent => format!("lazaret allow {}", shell_quoted(&rule)),
                None => format!("--allow {}", shell_quoted(&rule)),
            };
            group.fixes.insert(fix, (event.rule_method().unwrap_or("GET").into(), url));
        }
    }

    /// The gravest come last, where the eye is.
    fn notices(&self) -> impl Iterator<Item = String> {
        let observed = (self.observed > 0).then(|| {
            let count = self.observed;
            format!(
                "{count} let through only by `mode: observe`; `lazaret learn` drafts rules for them"
            )
        });
        let alerts = self.alerts.iter().map(|(key, seen)| (key, super::banner::listed(seen)));
        let alerts = alerts.map(|((action, signal), detail)| match action {
            Action::Kill => format!("the monitor killed the command for {signal}: {detail}"),
            Action::Revoke => format!("the monitor cut off the network for {signal}: {detail}"),
            Action::Alert | Action::Ignore => format!("alert {signal}: {detail}"),
        });
        let names: Vec<_> = self.filtered.iter().collect();
        let filtered = (!names.is_empty())
            .then(|| format!("`packages` hid releases of {}", super::banner::listed(&names)));
        let (count, hosts) = (self.background.0, Vec::from_iter(&self.background.1));
        let background = (count > 0).then(|| {
            format!("refused as background traffic: {count} to {}", super::banner::listed(&hosts))
        });
        self.models
            .line()
            .filter(|_| !self.is_agent)
            .into_iter()
            .chain(background)
            .chain(filtered)
            .chain(observed)
            .chain(self.cut.iter().cloned())
            .chain(self.limits.values().cloned())
            .chain(alerts)
    }

    fn lines(&self) -> Vec<String> {
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.count));
        let mut lines = Vec::new();
        for ((place, reason, _), Group { count, detail, fixes }) in groups.iter().take(MAX_SHOWN) {
            lines.push(format!("  {count:>3} × {place}  {reason}: {detail}"));
            lines.extend(fixes.keys().map(|fix| format!("        to allow: {fix}")));
        }
        if groups.len() > MAX_SHOWN {
            lines.push("  and more, at other destinations".into());
        }
        let only_looked_up = self.looked_up.iter().filter(|(_, followed)| !**followed);
        let hosts: Vec<_> = only_looked_up.map(|(host, _)| host.as_str()).collect();
        if !hosts.is_empty() {
            lines.push(format!("  looked up, and not allowed: {}", super::banner::listed(&hosts)));
        }
        lines
    }
}

impl ModelUse {
    fn add(&mut self, event: &Event) {
        let Some((read, written)) = event.tokens_in.zip(event.tokens_out) else { return };
        self.calls += 1;
        self.tokens_in = self.tokens_in.saturating_add(read);
        self.tokens_out = self.tokens_out.saturating_add(written);
        self.cost_usd += event.cost_usd.unwrap_or_default();
        self.is_estimate |= event.tokens_estimated;
        self.unpriced += u64::from(event.cost_usd.is_none());
    }

    fn line(&self) -> Option<String> {
        let Self { calls, tokens_in, tokens_out, cost_usd, unpriced, is_estimate } = *self;
        let about = if is_estimate { "about " } else { "" };
        let cost = match unpriced {
            0 => Money::from_dollars(cost_usd).to_string(),
            _ if unpriced == calls => "no known price".into(),
            _ => format!(
                "{} without the {unpriced} that have no known price",
                Money::from_dollars(cost_usd)
            ),
        };
        let noun = if calls == 1 { "call" } else { "calls" };
        (calls > 0).then(|| {
            format!(
                "{calls} model {noun}, {about}{tokens_in} tokens in and {tokens_out} out, {cost}"
            )
        })
    }
}

/// Says what went otherwise than it would have outside.
pub(super) fn print_notes(notes: &[String]) {
    notes.iter().for_each(|note| report::line(format_args!("lazaret: {}", printable(note))));
}

/// Names the changed files that later run outside.
pub(super) fn print_changes(changes: &[String]) {
    if changes.is_empty() {
        return;
    }
    report::line(
        "lazaret: these files changed, and programs outside the sandbox run or obey them:",
    );
    // All of them: a sandbox could push the one that matters off the end of a shortened list.
    changes.iter().for_each(|change| report::line(format_args!("  {}", printable(change))));
}
