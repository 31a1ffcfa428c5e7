//! Listing and answering questions, at any replica.

use std::sync::Arc;

use super::Engine;
use crate::caller::{Answer, AnswerError, Question};

impl Engine {
    /// The held requests, then the refused ones that can be granted; the oldest of each first.
    /// Those of other replicas are among them.
    pub fn questions(&self) -> Vec<Question> {
        let sandboxes = self.registry.all();
        let mut questions: Vec<_> =
            sandboxes.iter().flat_map(|s| s.account.approvals.questions()).collect();
        questions.extend(self.fleet.peers.questions().into_iter().map(|(_, question)| question));
        questions.sort_by_key(|question| (!question.held, question.time));
        questions
    }

    /// Carries out an answer, and returns the question that it settled.
    pub fn answer_question(&self, id: &str, answer: Answer) -> Result<Question, AnswerError> {
        self.answer_question_as(None, |_| true, id, answer)
    }

    /// The same, with an actor for the audit trail, to whom only some tasks' questions are known.
    pub fn answer_question_as(
        &self,
        actor: Option<Arc<str>>,
        may_answer: impl Fn(&str) -> bool,
        id: &str,
        answer: Answer,
    ) -> Result<Question, AnswerError> {
        self.monitor.settle(self.registry.those(|it| may_answer(&it.task)), (id, &answer), actor)
    }

    /// The same for a question of any replica. `None` if the one that has it has not said in time
    /// what became of the answer.
    pub async fn answer_question_anywhere(
        &self,
        actor: Option<Arc<str>>,
        may_answer: impl Fn(&str) -> bool,
        id: &str,
        answer: Answer,
    ) -> Option<Result<Question, AnswerError>> {
        match self.answer_question_as(actor.clone(), &may_answer, id, answer.clone()) {
            Err(AnswerError::Unknown) => _ = self.refresh().await,
            outcome => return Some(outcome),
        }
        let mut elsewhere = self.fleet.peers.questions().into_iter();
        match elsewhere.find(|(_, it)| it.id.eq_ignore_ascii_case(id) && may_answer(&it.task)) {
            Some((replica, it)) => self.fleet.relay_answer(replica, (it.id, answer), actor).await,
            None => Some(Err(AnswerError::Unknown)),
        }
    }
}
