//! How far the server has answered, and what it has said of the session.
//!
//! A batch is all that the client sends up to a `Sync`, a query or a function call. The server ends
//! its answer to each with `ReadyForQuery`. It may pass one over, but never adds one.

use lazaret_protocols::postgres::Fields;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::server::Greeting;

pub(super) const READ_ONLY_SETTING: &str = "default_transaction_read_only";
/// In these, the second byte of a character can look like a backslash.
const UNSAFE_ENCODINGS: [&str; 7] =
    ["BIG5", "GB18030", "GBK", "JOHAB", "SHIFT_JIS_2004", "SJIS", "UHC"];

pub(super) struct Progress {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Clone, Copy, Default)]
pub(super) struct State {
    /// The number of the batch that is being sent, counted from 0.
    pub(super) sent: u64,
    pub(super) answered: u64,
    /// No batch from this number on has had an error.
    pub(super) clean_from: u64,
    /// Whether the batch that is being sent has a message yet.
    pub(super) has_begun: bool,
    /// What the server has said since it last ended a batch.
    unfinished: Answers,
    pub(super) is_in_transaction: bool,
    /// Whether a setting has ever made the server read strings otherwise than by default.
    pub(super) reads_unusually: bool,
}

#[derive(Clone, Copy, Default)]
struct Answers {
    completed: u64,
    interruption: Option<Outcome>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Done,
    /// The server passes over everything up to the next `Sync`.
    Failed,
    /// The server passes over a `Sync`.
    WantsCopyData,
}

impl Progress {
    pub(super) fn new(greeting: &Greeting) -> Self {
        let state = State { reads_unusually: greeting.reads_unusually, ..State::default() };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Whether every batch that has been ended has been answered.
    pub(super) fn is_settled(&self) -> bool {
        let state = self.state();
        state.answered >= state.sent
    }

    pub(super) async fn wait_until_settled(&self) {
        while !self.is_settled() {
            self.changed.notified().await;
        }
    }

    /// Whether the server may be at work on something.
    pub(super) fn is_busy(&self) -> bool {
        !self.is_settled() || self.state().has_begun
    }

    /// Waits until the server has answered so many messages of the open batch, or will not.
    pub(super) async fn outcome(&self, messages: u64) -> Outcome {
        self.wait_until_settled().await;
        loop {
            let Answers { completed, interruption } = self.state().unfinished;
            if let Some(outcome) = interruption.or((completed >= messages).then_some(Outcome::Done))
            {
                return outcome;
            }
            self.changed.notified().await;
        }
    }

    pub(super) fn note_completion(&self) {
        let unfinished = &mut self.state().unfinished;
        *unfinished = Answers { completed: unfinished.completed + 1, interruption: None };
        self.changed.notify_one();
    }

    pub(super) fn note_copy(&self) {
        self.state().unfinished.interruption = Some(Outcome::WantsCopyData);
        self.changed.notify_one();
    }

    pub(super) fn note_ready(&self, is_in_transaction: bool) {
        let mut state = self.state();
        (state.answered, state.is_in_transaction) = (state.answered + 1, is_in_transaction);
        state.unfinished = Answers::default();
        self.changed.notify_one();
    }

    /// It may belong to any batch that has been begun.
    pub(super) fn note_error(&self) {
        let mut state = self.state();
        state.clean_from = state.sent + 1;
        state.unfinished.interruption = Some(Outcome::Failed);
        self.changed.notify_one();
    }
}

/// Whether a `ParameterStatus` says that the server reads strings otherwise than by default.
pub(super) fn changes_reading(body: &[u8]) -> bool {
    let mut fields = Fields(body);
    match (fields.text(), fields.text()) {
        (Ok(b"standard_conforming_strings"), Ok(value)) => value != b"on",
        (Ok(b"client_encoding"), Ok(value)) => {
            UNSAFE_ENCODINGS.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(value))
        }
        _ => false,
    }
}
