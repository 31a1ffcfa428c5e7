//! A command from its start to its end.

use std::net::TcpListener;
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use lazaret_engine::ResourceMonitor;
use lazaret_sandbox::{
    Cap, Caps, Change, Error, Handle, Incident, Program, Review, Sandbox, Streams, View,
};
use tokio::task::JoinHandle;

use super::command_check::{Missing, Programs, Refused};
use super::explanation::{Cause, Explanation, Facts};
use super::links::Links;
use super::record::Record;
use super::remaining_caps::{Bounds, Exhausted};
use super::sampler::Sampler;
use super::{Ports, Redactions};

pub(super) const NOT_EXECUTABLE: u8 = 126;
const TIMED_OUT: u8 = 124;
const NOT_FOUND: u8 = 127;
const FAILED: u8 = 125;

/// A sandbox that waits for its command to be started.
pub struct Prepared {
    /// A listener on the sandbox's loopback, if one was asked for.
    pub mcp: Option<TcpListener>,
    /// What is not as the policy asks, or as it is outside.
    pub warnings: Vec<String>,
    /// The caller's settings that do not apply inside.
    pub left_out: Vec<String>,
    /// The files inside.
    pub view: View,
    pub(super) dotenv: Redactions,
    pub(super) ports: Ports,
    pub(super) sandbox: Sandbox,
    pub(super) program: Program,
    pub(super) links: Links,
    pub(super) record: Record,
    pub(super) monitor: Arc<ResourceMonitor>,
    pub(super) programs: Programs,
    pub(super) caps: Caps,
    pub(super) bounds: Bounds,
    pub(super) killed_for: Arc<OnceLock<Cause>>,
}

/// A command that has started. Dropping it kills the command, which is still audited.
pub struct Running {
    handle: Handle,
    outcome: JoinHandle<(Outcome, Explanation)>,
}

/// How a command ended. Nothing of its sandbox is left by then.
pub struct Outcome {
    /// As a shell reports it: 128+N for signal N, and 124 past the time cap.
    pub status: u8,
    /// Why it did not run, where the status is Lazaret's own 125, 126 or 127.
    pub failure: Option<anyhow::Error>,
    /// The changed files that later run outside, in words.
    pub changes: anyhow::Result<Vec<String>>,
    /// What went otherwise than it would have outside.
    pub notes: Vec<String>,
}

impl Prepared {
    /// Kills the sandbox and measures it, from any thread.
    pub fn handle(&self) -> Handle {
        self.sandbox.handle()
    }

    /// Kills the sandbox, and says why.
    pub(crate) fn killer(&self) -> impl Fn(Cause) + use<> {
        let (handle, killed_for) = (self.handle(), self.killed_for.clone());
        move |cause| {
            killed_for.get_or_init(|| cause);
            handle.kill();
        }
    }

    /// Opens further ports while the command runs.
    pub fn ports(&self) -> Ports {
        self.ports.clone()
    }

    /// The dotenv files that show redacted.
    pub fn redactions(&self) -> &Redactions {
        &self.dotenv
    }

    /// Starts the command, under the monitor's eye.
    pub fn start(self, streams: Streams) -> Running {
        let Self {
            view,
            sandbox,
            program,
            links,
            record,
            monitor,
            mut programs,
            caps,
            bounds,
            killed_for,
            ..
        } = self;
        let (handle, ended_handle) = (sandbox.handle(), sandbox.handle());
        let sampler = Sampler::begin(monitor.clone(), handle.clone());
        let outcome = tokio::task::spawn_blocking(move || {
            let (started, mut reached) = (record.started(), Vec::new());
            let incident = |incident| match incident {
                Incident::Reached(cap) => {
                    reached.push(cap);
                    record.reached(cap);
                }
                Incident::BlockedCall(name) => monitor.blocked_call(&name),
                Incident::RefusedProgram(_) => {}
            };
            let ended = sandbox.run_naming_programs(program, streams, incident, |program| {
                record.unlisted_program(&program.path, &programs.entry_for(&program, &view));
            });
            drop((links, sampler));
            let (duration, mut outcome) = (started.elapsed(), Outcome::of_view(&view));
            let killed = Some(ended_handle.left_running().join(", ")).filter(|it| !it.is_empty());
            let note = |names| format!("still running when the command ended, and killed: {names}");
            outcome.notes.extend(killed.map(note));
            let (cause, explanation) = match ended {
                Ok(exit) => {
                    let (killed_for, incidents) = (killed_for.get().copied(), monitor.incidents());
                    let facts = Facts { exit, caps, bounds, reached, killed_for, incidents };
                    outcome.status = exit.status();
                    (facts.cause(), facts.explain())
                }
                Err(error) => {
                    let (failed, explanation) = Outcome::explained_failure(error.into());
                    (outcome.status, outcome.failure) = (failed.status, failed.failure);
                    (None, explanation)
                }
            };
            record.ended(duration, &outcome, cause);
            (outcome, explanation)
        });
        Running { handle, outcome }
    }
}

impl Running {
    /// Waits for the end.
    pub async fn wait(self) -> anyhow::Result<Outcome> {
        Ok(self.wait_for_explanation().await?.0)
    }

    pub(crate) async fn wait_for_explanation(mut self) -> anyhow::Result<(Outcome, Explanation)> {
        Ok((&mut self.outcome).await?)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.handle.kill();
    }
}

impl Outcome {
    /// For a command that did not start.
    pub fn of_failure(error: anyhow::Error) -> Self {
        let (changes, notes) = (Ok(Vec::new()), Vec::new());
        Self { status: Self::status_for(&error), failure: Some(error), changes, notes }
    }

    /// The same, with the cause in words.
    pub(crate) fn explained_failure(error: anyhow::Error) -> (Self, Explanation) {
        let cause = match (error.downcast_ref(), Self::status_for(&error)) {
            (Some(Exhausted(cap)), _) => Cause::Limit(*cap),
            (_, NOT_EXECUTABLE) => Cause::Refused,
            (_, NOT_FOUND) => Cause::NotFound,
            _ => Cause::Failed,
        };
        let explanation = Explanation::of_failure(cause, &error);
        (Self::of_failure(error), explanation)
    }

    /// What came of the writes in a view, which is then finished.
    pub(crate) fn of_view(view: &View) -> Self {
        let Review { changes, notes, .. } = view.finish();
        let changes = changes.context("changed files could not be checked");
        let changes = changes.map(|all| all.into_iter().map(|it| describe(it, view)).collect());
        Self { status: 0, failure: None, changes, notes }
    }

    /// The changed files, or why they are not known.
    pub(crate) fn review(&self) -> Vec<String> {
        self.changes.as_ref().map_or_else(|error| vec![format!("{error:#}")], Clone::clone)
    }

    fn status_for(error: &anyhow::Error) -> u8 {
        match error.downcast_ref() {
            Some(Error::NotFound(_)) => NOT_FOUND,
            Some(Error::NotExecutable { .. }) => NOT_EXECUTABLE,
            _ if error.is::<Missing>() => NOT_FOUND,
            _ if matches!(error.downcast_ref(), Some(Exhausted(Cap::Time))) => TIMED_OUT,
            _ if error.is::<Refused>() || error.is::<Exhausted>() => NOT_EXECUTABLE,
            _ => FAILED,
        }
    }
}

fn describe(Change { path, moved_to }: Change, view: &View) -> String {
    let moved = moved_to.map(|to| format!(" (would redirect git; moved to {})", view.shown(&to)));
    view.shown(&path) + &moved.unwrap_or_default()
}
