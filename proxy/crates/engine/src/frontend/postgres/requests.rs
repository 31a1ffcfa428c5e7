//! From the client to the server.
//!
//! Some checks rest on the session's state, which the server reports only at the end of a batch.
//! For those, a message waits until all earlier batches have been answered.

use std::sync::Arc;

use lazaret_protocols::Unreadable;
use lazaret_protocols::postgres::{self, Fields};
use lazaret_protocols::sql::{Kinds, Statements, with_values};
use lazaret_rules::{Reason, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};

use super::gate::{Gate, Refused};
use super::prepared::Prepared;
use super::progress::{Outcome, Progress};
use super::refusal::{stand_in, unreadable};
use super::relay::{End, PIECE, Relay};

/// The names at the start of a message must lie within this many bytes.
const NAMES: usize = 1024;
const UNCERTAIN: &str = "(a prepared statement whose text is not certain)";

struct Requests<'a, R, W> {
    relay: Relay<'a, R, W>,
    gate: Gate<'a>,
    progress: &'a Progress,
    prepared: Prepared,
    batch: Batch,
    is_read_only: bool,
    /// Whether a portal may hold a `COMMIT`.
    has_bound_commit: bool,
    /// The portal that has just been bound, if it holds SQL's `EXECUTE`.
    bound_execute: Option<Vec<u8>>,
}

/// What the client has sent since the last batch ended.
#[derive(Default)]
struct Batch {
    /// Whether a message has been refused, so that the server passes over the rest.
    has_failed: bool,
    /// Whether something in it may have changed a setting.
    has_run: bool,
    may_have_committed: bool,
    /// How many of its messages get an answer of their own.
    messages: u64,
    /// Whether it has bound a `COPY` whose data has not ended.
    may_copy: bool,
    /// The portal that was bound last, if it can run nothing.
    inert_portal: Option<Vec<u8>>,
}

/// Why a message is not passed on.
enum Stop {
    Refused(Refused),
    End(End),
}

pub(super) async fn carry<'a>(
    relay: Relay<'a, impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
    gate: Gate<'a>,
    progress: &'a Progress,
) -> Result<(), End> {
    let (is_read_only, (prepared, batch, has_bound_commit, bound_execute)) =
        (gate.allowed.is_read_only(), Default::default());
    let mut requests = Requests {
        relay,
        gate,
        progress,
        prepared,
        batch,
        is_read_only,
        has_bound_commit,
        bound_execute,
    };
    loop {
        if let Err(end) = requests.next().await {
            if matches!(end, End::Closed) {
                requests.relay.close(&[]).await;
            }
            return Err(end);
        }
    }
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Requests<'_, R, W> {
    async fn next(&mut self) -> Result<(), End> {
        let (tag, length) = self.relay.head().await?;
        if self.batch.has_failed && !matches!(tag, b'S' | b'H' | b'X') {
            return self.relay.skip(length).await;
        }
        if self.would_be_passed_over(tag).await? {
            return self.relay.skip(length).await;
        }
        self.check_unfinished_execute(tag, length).await?;
        let had_begun = std::mem::replace(&mut self.progress.state().has_begun, true);
        if !had_begun && self.is_read_only && tag != b'X' {
            // A function may have made the next transaction writable, which ends the session.
            self.settle().await?;
            self.has_bound_commit &= self.progress.state().is_in_transaction;
        }
        let ends_batch = matches!(tag, b'Q' | b'F' | b'S');
        let refused = match self.decide(tag, length).await {
            Ok(()) => None,
            Err(Stop::Refused(Refused(refusal, id))) => Some(stand_in(&refusal, id)),
            Err(Stop::End(end)) => return Err(end),
        };
        match refused {
            None => self.relay.pass(length).await?,
            Some(text) => {
                self.relay.skip(length).await?;
                self.batch.has_failed = true;
                self.relay.put(&match ends_batch {
                    true => postgres::message(b'Q', &[&text]),
                    false => postgres::message(b'P', &[b"lazaret\0", &text, &[0, 0]]),
                });
            }
        }
        self.batch.messages += u64::from(matches!(tag, b'B' | b'C' | b'D' | b'E' | b'P'));
        if ends_batch {
            self.batch = Batch::default();
            let mut state = self.progress.state();
            (state.sent, state.has_begun) = (state.sent + 1, false);
        }
        Ok(())
    }

    async fn decide(&mut self, tag: u8, length: usize) -> Result<(), Stop> {
        match tag {
            b'Q' | b'P' => self.statement(tag, length).await,
            b'B' => self.bind(length).await,
            b'E' => {
                let portal = Fields(self.relay.body(length.min(NAMES)).await?).name().ok();
                self.batch.has_run |=
                    portal.is_none() || portal != self.batch.inert_portal.as_deref();
                self.batch.may_have_committed |= self.has_bound_commit;
                Ok(())
            }
            // Describing a statement can analyse it anew, which can call a function.
            b'D' if self.relay.body(length.min(1)).await? == b"S" => {
                self.batch.has_run = true;
                self.check_order(true).map_err(|it| self.refuse(it, Kinds::NONE))
            }
            b'F' => {
                let oid =
                    Fields(self.relay.body(length.min(4)).await?).number().map_err(End::from)?;
                self.run(Statements::function_call(oid), None).await
            }
            b'c' | b'f' => {
                self.batch.may_copy = false;
                Ok(())
            }
            b'C' | b'D' | b'H' | b'S' | b'X' | b'd' => Ok(()),
            _ => {
                Err(End::from(Unreadable::new("the client has sent a message of an unknown kind"))
                    .into())
            }
        }
    }

    /// A query, or a `Parse`.
    async fn statement(&mut self, tag: u8, length: usize) -> Result<(), Stop> {
        let _room = self.gate.reserve(length).map_err(|it| self.refuse(it, Kinds::NONE))?;
        let mut fields = Fields(self.relay.body(length).await?);
        let read = async {
            let name = if tag == b'P' { fields.name().map_err(unreadable)? } else { &[] };
            Ok((name.to_vec(), self.gate.read(fields.text().map_err(unreadable)?).await?))
        };
        let (name, (statements, outline)) =
            read.await.map_err(|it| self.refuse(it, Kinds::NONE))?;
        if statements.depends_on_settings {
            self.check_reading().await?;
        }
        if tag == b'Q' {
            return self.run(statements, outline).await;
        }
        let checked = self.gate.check(&statements, false).and(self.check_order(statements.runs));
        checked.map_err(|refusal| self.refuse(refusal, statements.kinds))?;
        self.batch.has_run |= statements.runs;
        self.prepared.define(&name, (statements, outline), *self.progress.state());
        Ok(())
    }

    async fn bind(&mut self, length: usize) -> Result<(), Stop> {
        let mut fields = Fields(self.relay.body(length.min(NAMES)).await?);
        let names = fields.name().and_then(|portal| Ok((portal, fields.name()?)));
        let (portal, name) = match names {
            Ok(names) => names,
            Err(cause) => return Err(self.refuse(unreadable(cause), Kinds::NONE)),
        };
        let (mut statements, mut outline) = self.prepared.get(name, *self.progress.state());
        // Reading a value can call a function, such as a domain's check.
        statements.runs |= Fields(fields.0).parameters().is_none_or(|(count, _)| count > 0);
        self.batch.inert_portal =
            (!statements.runs && !statements.undoes_settings).then(|| portal.into());
        let bound_execute = statements.executes.then(|| portal.into());
        if let Some(text) = &mut outline {
            *text = with_values(text, Fields(self.relay.body(length.min(PIECE)).await?)).into();
        }
        self.run(statements, outline).await?;
        self.bound_execute = bound_execute;
        self.has_bound_commit |= self.prepared.widen(statements).commits;
        self.batch.may_copy |= statements.kinds.intersects(Kinds::COPY);
        Ok(())
    }

    /// Decides on statements that the server would run at once.
    async fn run(&mut self, own: Statements, outline: Option<Arc<str>>) -> Result<(), Stop> {
        let statements = self.prepared.widen(own);
        let checked =
            self.check_order(statements.runs).and_then(|()| self.gate.check(&statements, true));
        if checked.map_err(|refusal| self.refuse(refusal, statements.kinds))? {
            self.relay.flush().await?;
            tokio::select! {
                answer = Box::pin(self.gate.ask(&statements, outline.as_deref().unwrap_or(UNCERTAIN))) => answer.map_err(Stop::Refused)?,
                () = self.relay.wait_for_close() => return Err(End::Closed.into()),
            }
        }
        self.batch.has_run |= statements.runs;
        self.prepared.note_run(statements);
        self.gate.note_run(statements.kinds);
        Ok(())
    }

    /// A new transaction must not begin before the server has said that it is still read-only.
    fn check_order(&self, can_run: bool) -> Result<(), Refusal> {
        match self.is_read_only && self.batch.may_have_committed && can_run {
            true => Err(self.gate.allowed.after_commit()),
            false => Ok(()),
        }
    }

    /// Refuses a text unless the server is known to read its strings as Lazaret has.
    async fn check_reading(&mut self) -> Result<(), Stop> {
        let is_knowable = !self.batch.has_run;
        if is_knowable {
            self.settle().await?;
        }
        let why = match is_knowable {
            true if !self.progress.state().reads_unusually => return Ok(()),
            true => {
                "this session has turned off standard_conforming_strings, or has used a client encoding such as SJIS"
            }
            false => {
                "an earlier one in its batch may have changed how the server reads those; send it by itself, or use a parameter"
            }
        };
        let detail = format!(
            "the statement has a backslash before a quote, or a sign after a letter that is not ASCII, and {why}"
        );
        Err(self.refuse(Refusal::new(Reason::BadRequest, detail), Kinds::NONE))
    }

    /// The server ends no batch at such a message, so it must not be counted as an end.
    async fn would_be_passed_over(&mut self, tag: u8) -> Result<bool, End> {
        let is_in_doubt = match tag {
            b'S' => self.batch.may_copy,
            b'Q' | b'F' => self.batch.messages > 0,
            _ => false,
        };
        if !is_in_doubt {
            return Ok(false);
        }
        self.relay.put(&postgres::message(b'H', &[]));
        self.relay.flush().await?;
        match (self.progress.outcome(self.batch.messages).await, tag) {
            (Outcome::Done, _) | (Outcome::Failed, b'S') => Ok(false),
            (Outcome::WantsCopyData, b'S') => Ok(true),
            (Outcome::WantsCopyData, _) => Err(Unreadable::new("a query interrupts a COPY").into()),
            (Outcome::Failed, _) => {
                self.batch.has_failed = true;
                Ok(true)
            }
        }
    }

    /// The server looks up the name in SQL's `EXECUTE` when the portal runs, so nothing may give
    /// that name another meaning once it is bound.
    async fn check_unfinished_execute(&mut self, tag: u8, length: usize) -> Result<(), End> {
        let Some(portal) = self.bound_execute.take_if(|_| !matches!(tag, b'D' | b'H')) else {
            return Ok(());
        };
        let is_run = tag == b'E'
            && Fields(self.relay.body(length.min(NAMES)).await?)
                .name()
                .is_ok_and(|it| it == portal);
        let why = "a portal that holds EXECUTE must be run as soon as it is bound";
        if is_run || tag == b'X' { Ok(()) } else { Err(Unreadable::new(why).into()) }
    }

    async fn settle(&mut self) -> Result<(), End> {
        if !self.progress.is_settled() {
            self.relay.flush().await?;
            self.progress.wait_until_settled().await;
        }
        Ok(())
    }

    fn refuse(&self, refusal: Refusal, kinds: Kinds) -> Stop {
        Stop::Refused(self.gate.refuse(refusal, kinds))
    }
}

impl From<End> for Stop {
    fn from(end: End) -> Self {
        Self::End(end)
    }
}
