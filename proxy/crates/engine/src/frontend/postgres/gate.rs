//! The decision on one statement: the rules, the rates, and a person's answer.

use std::sync::Arc;

use lazaret_monitor::{Event, EventId, Kind};
use lazaret_protocols::sql::{self, Kinds, Statements};
use lazaret_rules::{AllowedLogin, Reason, Refusal, Task};
use tokio::sync::OwnedSemaphorePermit;

use super::refusal::CANCELLED;
use super::relay::PIECE;
use crate::exchange::Exchange;
use crate::frontend::Frontend;
use crate::pipeline::{Access, Upload, read_aside};

pub(super) struct Gate<'a> {
    frontend: &'a Frontend,
    session: &'a Exchange,
    /// What a cancel request for the session shows.
    key: &'a [u8],
    pub(super) allowed: AllowedLogin,
    /// The task that has allowed it last.
    task: Option<Arc<Task>>,
    /// Those that the session has run.
    kinds: Kinds,
}

/// A refusal that has its line in the trail.
pub(super) struct Refused(pub(super) Refusal, pub(super) EventId);

impl<'a> Gate<'a> {
    pub(super) fn new(
        frontend: &'a Frontend,
        session: &'a Exchange,
        allowed: AllowedLogin,
        key: &'a [u8],
    ) -> Self {
        Self { frontend, session, key, allowed, task: None, kinds: Kinds::NONE }
    }

    /// Room to hold a message of this length.
    pub(super) fn reserve(&self, length: usize) -> Result<Vec<OwnedSemaphorePermit>, Refusal> {
        if length > sql::MAX_TEXT {
            let detail = format!(
                "a statement is at most {} MiB long; send data as parameters, or with COPY",
                sql::MAX_TEXT >> 20
            );
            return Err(Refusal::new(Reason::BadRequest, detail));
        }
        let no_room =
            || Refusal::new(Reason::Overloaded, "too many long statements are on their way");
        match length <= PIECE {
            true => Ok(Vec::new()),
            false => self
                .frontend
                .pipeline
                .room_for(&self.session.sandbox().account)
                .reserve(length)
                .ok_or_else(no_room),
        }
    }

    /// Also gives its outline, if a person may be asked about it.
    pub(super) async fn read(
        &self,
        text: &[u8],
    ) -> Result<(Statements, Option<Arc<str>>), Refusal> {
        let read = |allowed: &AllowedLogin, text: &[u8]| {
            let statements = allowed.read(text)?;
            let kinds = if statements.executes { Kinds::ALL } else { statements.kinds };
            let is_asked = allowed.rules_for(kinds).any(|rule| rule.asks());
            Ok((statements, is_asked.then(|| sql::outline(text).into())))
        };
        if text.len() <= PIECE {
            return read(&self.allowed, text);
        }
        let (allowed, text) = (self.allowed.clone(), text.to_vec());
        Box::pin(read_aside(&self.session.sandbox().account, move || read(&allowed, &text))).await?
    }

    /// Asks the rules in force. If the statements are to run now, it also takes the rates, and says
    /// whether a person must be asked.
    pub(super) fn check(&mut self, statements: &Statements, is_run: bool) -> Result<bool, Refusal> {
        let sandbox = self.session.sandbox();
        let snapshot = sandbox.snapshot(&self.frontend.pipeline.policy);
        let access = Access::check(&snapshot, sandbox)?;
        let task = access.rules();
        if !self.task.as_ref().is_some_and(|known| Arc::ptr_eq(known, &task)) {
            let allowed = task.recheck_login(&self.allowed);
            self.allowed = allowed.inspect_err(|refusal| self.session.cut(refusal.clone()))?;
            self.task = Some(task.into_owned());
        }
        self.allowed.check(statements)?;
        if !is_run || statements.kinds.is_empty() {
            return Ok(false);
        }
        let rules = || self.allowed.rules_for(statements.kinds);
        access
            .take_rates(&Vec::from_iter(rules().filter(|rule| rule.rate().is_some()).cloned()))?;
        Ok(rules().any(|rule| rule.asks()))
    }

    /// Holds statements until a person has answered, or the client has cancelled them.
    pub(super) async fn ask(
        &mut self,
        statements: &Statements,
        outline: &str,
    ) -> Result<(), Refused> {
        let (frontend, sandbox, key) = (self.frontend, self.session.sandbox(), self.key);
        let rules: Vec<_> = self.allowed.rules_for(statements.kinds).cloned().collect();
        let mut event = self.event(statements.kinds);
        event.set_rules(&rules);
        let (id, exchange) = (event.id, frontend.pipeline.begin(sandbox, event));
        let mut cancels = frontend.cancels.0.subscribe();
        let cancelled = async {
            while !matches!(cancels.recv().await, Ok((id, shown)) if id == *sandbox.id() && shown == key)
            {
            }
        };
        let approved = async {
            let snapshot = sandbox.snapshot(&frontend.pipeline.policy);
            let access = Access::check(&snapshot, sandbox)?.already_rated();
            let counted = access.count(&frontend.pipeline, &exchange, &[], Upload::Tunnel, None)?;
            counted.asking(&rules).approve(Some(outline)).await.map(drop)
        };
        let outcome = tokio::select! {
            outcome = exchange.unless_cut(approved) => outcome,
            () = cancelled => Err(Refusal::new(Reason::NotApproved, CANCELLED)),
        };
        // The policy may have changed in the meantime.
        outcome.and_then(|()| self.check(statements, false)).map(drop).map_err(|refusal| {
            exchange.refuse(&refusal, Event::refuse);
            Refused(refusal, id)
        })
    }

    /// Has the session's line name the kinds that it has run.
    pub(super) fn note_run(&mut self, kinds: Kinds) {
        if !(kinds - self.kinds).is_empty() {
            self.kinds |= kinds;
            self.session.set_action_summary(&self.kinds.to_string());
        }
    }

    pub(super) fn refuse(&self, refusal: Refusal, kinds: Kinds) -> Refused {
        let mut event = self.event(kinds);
        event.refuse(&refusal);
        let id = event.id;
        self.frontend.record(event);
        Refused(refusal, id)
    }

    fn event(&self, kinds: Kinds) -> Event {
        let mut event = self.session.sandbox().event(Kind::Request);
        event.set_login(self.allowed.login());
        event.action_summary = Some(kinds.to_string()).filter(|names| !names.is_empty());
        event
    }
}
