//! A command's lines in the audit trail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lazaret_engine::{Caller, Engine};
use lazaret_monitor::{Event, Kind, Verdict};
use lazaret_rules::{AdmittedCommand, Reason, Refusal};
use lazaret_sandbox::Cap;

use super::running::NOT_EXECUTABLE;
use super::{Cause, Launch, Outcome, Refused};

/// Writes one command's lines.
pub(super) struct Record {
    engine: Arc<Engine>,
    caller: Arc<Caller>,
    launch: Arc<Launch>,
    pub(super) admitted: Option<AdmittedCommand>,
}

impl Record {
    pub(super) fn new(engine: Arc<Engine>, caller: Arc<Caller>, launch: Arc<Launch>) -> Self {
        Self { engine, caller, launch, admitted: None }
    }

    pub(super) fn refuse(&self, refused: &Refused) {
        let mut line = self.command_line();
        line.refuse(&Refusal::new(refused.reason, &*refused.detail));
        line.exit = Some(NOT_EXECUTABLE);
        self.engine.record(line);
    }

    pub(super) fn started(&self) -> Instant {
        let observed = self.admitted.as_ref().is_some_and(AdmittedCommand::is_observed);
        self.engine.record(Event { observed, ..self.command_line() });
        Instant::now()
    }

    /// `cause` comes with its clause.
    pub(super) fn ended(
        &self,
        duration: Duration,
        outcome: &Outcome,
        cause: Option<(Cause, String)>,
    ) {
        let mut line = self.command_line();
        line.exit = Some(outcome.status);
        line.duration_ms = duration.as_millis().try_into().ok();
        line.set_review(&outcome.review());
        let (cause, clause) = cause.unzip();
        match cause {
            Some(Cause::Limit(cap)) => line.limit = Some(cap.name()),
            Some(Cause::Monitor(signal)) => line.signal = Some(signal),
            _ => {}
        }
        let detail = outcome.failure.as_ref().map(ToString::to_string).or(clause);
        detail.inspect(|detail| line.set_detail(detail));
        self.engine.record(line);
    }

    /// `entry` is what would admit it under `spawns`.
    pub(super) fn unlisted_program(&self, path: &str, entry: &str) {
        let mut line = self.caller.event(Kind::Exec);
        line.set_command([path]);
        line.set_spawns(entry);
        line.observed = self.launch.grant().observes();
        if !line.observed {
            let tool = line.tool.clone().unwrap_or_default();
            let detail = format!("tool {tool} does not list it under `spawns`");
            line.refuse(&Refusal::new(Reason::NotAllowed, detail));
        }
        self.engine.record(line);
    }

    pub(super) fn reached(&self, cap: Cap) {
        let mut line = Event {
            verdict: Verdict::Deny,
            limit: Some(cap.name()),
            reason: Some(Reason::BudgetExceeded),
            ..self.caller.event(Kind::Limit)
        };
        line.set_detail(match cap {
            Cap::Memory => "a process was killed at the memory cap",
            Cap::Cpu => "the command was slowed down to the cpu cap",
            Cap::Pids => "no more processes could start at the pids cap",
            Cap::Disk => "the command's files reached the disk cap",
            Cap::Time => "the command was killed at the time cap",
            Cap::Output => "the command was killed at the output cap",
        });
        self.engine.record(line);
    }

    /// The arguments of any command but a tool's are the caller's own, and may hold a real secret.
    fn command_line(&self) -> Event {
        let mut line = self.caller.event(Kind::Exec);
        line.rule = self.admitted.as_ref().map(|it| it.origin().clone());
        let shown = if self.launch.tool.is_some() { usize::MAX } else { 1 };
        let mut words: Vec<_> =
            self.launch.command.iter().take(shown).map(|word| word.to_string_lossy()).collect();
        // As a policy must name it, whatever folder the call started in.
        if let Some(observed) = self.admitted.as_ref().filter(|it| it.is_observed()) {
            words[0] = observed.program().into();
        }
        line.set_command(words);
        line
    }
}
