//! Feeds the detectors, and carries out what they call for.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use lazaret_monitor::{
    Alert, Audit, Detectors, Event, EventId, Kind, Usage, UsageDetectors, is_noteworthy,
};
use lazaret_rules::{Action, MonitorSpec};
use parking_lot::Mutex;

use crate::caller::{Account, Answer, AnswerError, Caller, Question};
use crate::identity::SandboxId;
use crate::registry::Registry;
use crate::snapshot::{CurrentPolicy, Grant};

/// How many different refusals, and how many alerts, are kept for one command.
const MAX_KEPT: usize = 20;

/// A sandbox's events go through it to the trail.
pub(crate) struct Monitor {
    pub(crate) audit: Audit,
    policy: CurrentPolicy,
    registry: Arc<Registry>,
    /// For each running command, its sandbox and the lines that tell what it met.
    commands: Mutex<HashMap<EventId, (SandboxId, Vec<Event>)>>,
}

/// Tells the monitor what only the starter of a command can see.
pub struct ResourceMonitor {
    monitor: Arc<Monitor>,
    sandbox: Arc<Caller>,
    command: EventId,
    usage: Mutex<UsageDetectors>,
}

impl Monitor {
    pub(crate) fn new(audit: Audit, policy: CurrentPolicy, registry: Arc<Registry>) -> Self {
        Self { audit, policy, registry, commands: Mutex::default() }
    }

    /// Records an event and then acts on it, so that an action follows its cause in the trail. That
    /// can end any of the sandbox's streams, so the caller must hold none of their locks.
    pub(crate) fn record(&self, event: Event) {
        if let (Kind::Limit, Some(id)) = (event.kind, &event.sandbox) {
            let sandbox = self.registry.get(&SandboxId(id.clone()));
            sandbox.iter().for_each(|sandbox| count(&sandbox.account.budget.alerts));
        }
        if is_noteworthy(&event) {
            self.audit.record(event.clone());
            self.see(&event);
        } else {
            self.audit.record(event);
        }
    }

    /// Carries out an answer, if the question is that of one of these sandboxes.
    pub(crate) fn settle(
        &self,
        sandboxes: Vec<Arc<Caller>>,
        (id, answer): (&str, &Answer),
        actor: Option<Arc<str>>,
    ) -> Result<Question, AnswerError> {
        let id: EventId = id.parse().map_err(|_| AnswerError::Unknown)?;
        for sandbox in sandboxes {
            let Account { approvals, budget, .. } = &*sandbox.account;
            if let Some(question) = approvals.answer((&self.policy.load(), budget), id, answer)? {
                self.record(
                    question.answered(answer, Event { actor, ..sandbox.event(Kind::Admin) }),
                );
                self.registry.needs_sync.notify_one();
                return Ok(question);
            }
        }
        Err(AnswerError::Unknown)
    }

    /// Checks what a sandbox has sent, its open streams included.
    pub(crate) fn check_uploads(&self, sandbox: &Caller) {
        let total = sandbox.account.budget.uploaded_here();
        if total > 0 {
            self.detect(sandbox, None, |detectors, spec, now| detectors.uploaded(total, spec, now));
        }
    }

    fn see(&self, event: &Event) -> Option<()> {
        let sandbox = self.registry.get(&SandboxId(event.sandbox.clone()?))?;
        let (snapshot, budget) = (sandbox.snapshot(&self.policy), &sandbox.account.budget);
        let is_background = |grant: &Grant| event.is_background(&grant.task);
        if snapshot.grant(sandbox.task()).is_ok_and(is_background) {
            return None;
        }
        if event.is_denied() {
            self.keep(event, |command, _| event.call == Some(command));
        }
        if matches!(event.kind, Kind::Request | Kind::Connect) && event.is_denied() {
            count(&budget.refused);
        }
        // A gateway's clients get no offers: what they may do changes with a reload.
        if sandbox.account.is_started_locally() {
            sandbox.account.approvals.offer(&snapshot, sandbox.scope_of(event), event);
        }
        let is_offline = event.tool.is_some() && {
            let grant = snapshot.grant(&sandbox.scope_of(event));
            grant.is_ok_and(|grant| {
                sandbox.rules(grant).allow().is_empty() && !grant.task.observes()
            })
        };
        self.detect(&sandbox, Some(event), |detectors, spec, now| {
            detectors.see(event, is_offline, spec, now)
        });
        Some(())
    }

    /// Keeps a line for the running commands that it concerns.
    fn keep(&self, line: &Event, concerns: impl Fn(EventId, &SandboxId) -> bool) {
        if line.call.is_none() && line.kind != Kind::Alert {
            return;
        }
        for (command, (sandbox, kept)) in self.commands.lock().iter_mut() {
            if !concerns(*command, sandbox) {
                continue;
            }
            let alike =
                || kept.iter().filter(|it| (it.kind, it.action) == (line.kind, line.action));
            let is_same = |it: &Event| {
                (&it.host, &it.path, &it.command, &it.detail)
                    == (&line.host, &line.path, &line.command, &line.detail)
            };
            if alike().count() < MAX_KEPT && !alike().any(is_same) {
                kept.push(line.clone());
            }
        }
    }

    fn detect<A: IntoIterator<Item = Alert>>(
        &self,
        sandbox: &Caller,
        cause: Option<&Event>,
        detect: impl FnOnce(&mut Detectors, &MonitorSpec, Instant) -> A,
    ) {
        let snapshot = self.policy.load();
        let Ok(task) = snapshot.written(sandbox.task()) else { return };
        let tool = cause.map_or(sandbox.tool.as_ref().map(|it| &it.name), |it| it.tool.as_ref());
        let task = tool.and_then(|name| task.tool(name).ok()).map_or(task, |tool| tool.task());
        // Acting records events in its turn, so the lock is let go first.
        let alerts = detect(&mut sandbox.account.detectors.lock(), task.monitor(), Instant::now());
        alerts.into_iter().for_each(|alert| self.act(sandbox, cause, alert));
    }

    fn act(&self, sandbox: &Caller, cause: Option<&Event>, alert: Alert) {
        let action = match alert.action {
            Action::Kill if !sandbox.account.is_started_locally() => Action::Revoke,
            action => action,
        };
        let mut line = sandbox.event(Kind::Alert);
        (line.signal, line.action) = (Some(alert.signal), Some(action));
        match cause {
            Some(cause) => {
                (line.tool, line.call) = (cause.tool.clone(), cause.call);
                line.trace = cause.trace.clone();
            }
            None => line.trace = line.trace.or(sandbox.account.latest_trace.lock().clone()),
        }
        line.set_detail(&alert.detail);
        let is_about_all = action != Action::Alert || line.call.is_none();
        self.keep(&line, |command, own| {
            line.call == Some(command) || is_about_all && own == sandbox.id()
        });
        self.audit.record(line);
        count(&sandbox.account.budget.alerts);

        if action == Action::Kill {
            sandbox.account.kill_requested.cancel();
        }
        if action != Action::Alert
            && self.registry.revocation_in_force(sandbox.id()).is_none()
            && !self.registry.is_deleted(sandbox.id())
            && let Err(error) = self.registry.revoke(
                sandbox.id(),
                &format!("the monitor saw {}", alert.signal),
                None,
            )
        {
            tracing::error!("{error}");
        }
    }
}

fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Ordering::Relaxed);
}

impl ResourceMonitor {
    pub(crate) fn new(monitor: Arc<Monitor>, sandbox: Arc<Caller>) -> Self {
        *sandbox.account.latest_trace.lock() = sandbox.trace().clone();
        let command = sandbox.tool.as_ref().map_or_else(EventId::generate, |tool| tool.call);
        monitor.commands.lock().insert(command, (sandbox.id().clone(), Vec::new()));
        Self { monitor, sandbox, command, usage: Mutex::default() }
    }

    /// The first alerts that concern the command, and if it is a tool's, its first refusals.
    pub fn incidents(&self) -> Vec<Event> {
        let commands = self.monitor.commands.lock();
        commands.get(&self.command).map(|(_, kept)| kept.clone()).unwrap_or_default()
    }

    /// Checks one sample of the command's resource use.
    pub fn sampled(&self, usage: Usage) {
        self.monitor.detect(&self.sandbox, None, |detectors, spec, now| {
            let passed = self.usage.lock().sample(usage, spec, now).into_iter();
            let raise = |passed| detectors.raise_for(self.tool(), passed, spec, now);
            passed.filter_map(raise).collect::<Vec<_>>()
        });
    }

    /// Checks a system call that the sandbox's filter refused.
    pub fn blocked_call(&self, name: &str) {
        self.monitor.detect(&self.sandbox, None, |detectors, spec, now| {
            detectors.blocked_call_of(self.tool(), name, spec, now)
        });
    }

    /// Ready once the monitor wants every process of the sandbox dead.
    pub async fn kill_requested(&self) {
        self.sandbox.account.kill_requested.cancelled().await;
    }

    /// The former name of [`Self::kill_requested`].
    #[deprecated = "use `kill_requested`"]
    pub async fn condemned(&self) {
        self.kill_requested().await;
    }

    fn tool(&self) -> Option<&str> {
        self.sandbox.tool.as_ref().map(|tool| &*tool.name)
    }
}

impl Drop for ResourceMonitor {
    fn drop(&mut self) {
        self.monitor.commands.lock().remove(&self.command);
    }
}
