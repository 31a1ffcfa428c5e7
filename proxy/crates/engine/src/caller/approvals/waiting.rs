//! Requests that wait, under a rule with `ask`.

use std::collections::HashSet;
use std::sync::Arc;

use lazaret_monitor::EventId;
use lazaret_rules::{Reason, Refusal};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Answer, AnswerError, Question};
use crate::caller::Budget;
use crate::caller::history::digest_of;
use crate::caller::shared_usage::APPROVED;

/// More than this, and nobody would read what they approve.
const MAX_HELD: usize = 32;

/// A rule with `ask`, under the task or tool that has it.
type Asker = (Arc<str>, Arc<str>);

#[derive(Default)]
pub(crate) struct Waiting(Mutex<State>);

#[derive(Default)]
struct State {
    held: Vec<WaitingRequest>,
    approved: HashSet<Asker>,
}

struct WaitingRequest {
    id: EventId,
    question: Question,
    askers: Vec<Asker>,
    is_approved: oneshot::Sender<bool>,
}

/// Takes the question back when its request ends, however that happens.
pub(crate) struct Asked<'a>(&'a Waiting, EventId);

impl Waiting {
    pub(super) fn questions(&self) -> Vec<Question> {
        self.0.lock().held.iter().map(|held| held.question.clone()).collect()
    }

    /// Returns none if the request is not one of these.
    pub(super) fn answer(
        &self,
        id: EventId,
        answer: &Answer,
        budget: &Budget,
    ) -> Result<Option<Question>, AnswerError> {
        let mut state = self.0.lock();
        let State { held, approved } = &mut *state;
        let Some(index) = held.iter().position(|held| held.id == id) else { return Ok(None) };
        if let Answer::Rule(_) = answer {
            let why = "a rule already allows this request: approve it once, or for the sandbox";
            return Err(AnswerError::Unfit(why.into()));
        }
        let settled = held.remove(index);
        let _ = settled.is_approved.send(*answer != Answer::Deny);
        if *answer == Answer::ForSandbox {
            for ((scope, rule), shared) in
                settled.askers.iter().zip(budget.shared_usage.iter().cycle())
            {
                shared.add_mark(APPROVED, &digest_of(scope, rule));
            }
            approved.extend(settled.askers);
            for other in held.extract_if(.., |other| other.is_covered_by(approved)) {
                let _ = other.is_approved.send(true);
            }
        }
        Ok(Some(settled.question))
    }

    /// Returns none if an earlier answer covers the request. `is_approved` gets the answer.
    pub(crate) fn add(
        &self,
        (id, question): (EventId, Question),
        askers: Vec<Asker>,
        (is_approved, budget): (oneshot::Sender<bool>, &Budget),
    ) -> Result<Option<Asked<'_>>, Refusal> {
        let request = WaitingRequest { id, question, askers, is_approved };
        let mut state = self.0.lock();
        let was_approved_elsewhere = |(scope, rule): &&Asker| {
            budget.shared_usage.iter().any(|it| it.has_mark(APPROVED, &digest_of(scope, rule)))
        };
        state.approved.extend(request.askers.iter().filter(was_approved_elsewhere).cloned());
        if request.is_covered_by(&state.approved) {
            return Ok(None);
        }
        if state.held.len() >= MAX_HELD {
            let detail = format!("{MAX_HELD} of the sandbox's requests already wait for approval");
            return Err(Refusal::new(Reason::Overloaded, detail));
        }
        state.held.push(request);
        Ok(Some(Asked(self, id)))
    }
}

impl WaitingRequest {
    fn is_covered_by(&self, approved: &HashSet<Asker>) -> bool {
        self.askers.iter().all(|asker| approved.contains(asker))
    }
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        self.0.0.lock().held.retain(|held| held.id != self.1);
    }
}
