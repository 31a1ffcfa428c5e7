//! Requests that wait for a person, and refused ones that a person can grant.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::StatusCode;
use lazaret_engine::{Answer, AnswerError, Attributes, Engine, Question};
use lazaret_rules::Permission;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::call::Field;
use crate::{Call, Problem, Reply};

const MOST_LISTED: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decision {
    answer: String,
    rule: Option<String>,
}

/// How a rule is kept in the user's policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Saved {
    /// It is allowed in this project.
    ForProject,
    /// It is allowed in every project.
    Everywhere,
    /// It is denied in every project.
    Never,
}

/// Saves a rule, and puts it in force. The error is for people.
pub type Save = Arc<dyn Fn(Saved, String) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

type State = (Arc<Engine>, Option<Save>);

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    question: &'a Question,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    can_save: bool,
    #[serde(flatten)]
    attributes: Attributes,
}

pub(super) async fn list((engine, save): State, call: Call) -> Result<Reply, Problem> {
    engine.refresh().await;
    let mut questions = engine.questions();
    let may = |question: &Question, permission| call.actor().may(permission, Some(&question.task));
    questions.retain(|it| may(it, Permission::Read) || may(it, Permission::Approve));
    let listed = questions.iter().take(MOST_LISTED);
    let listed = listed.map(|question| Listed {
        question,
        can_save: save.is_some() && can_save(question),
        attributes: engine.known(&question.sandbox).map(|it| it.attributes).unwrap_or_default(),
    });
    Reply::json(&json!({"total": questions.len(), "questions": Vec::from_iter(listed)}))
}

pub(super) async fn answer((engine, save): State, call: Call) -> Result<Reply, Problem> {
    let Decision { answer, rule } = call.json()?;
    let choices = [
        ("once", (&Answer::Once, None)),
        ("sandbox", (&Answer::ForSandbox, None)),
        ("deny", (&Answer::Deny, None)),
        ("project", (&Answer::ForSandbox, Some(Saved::ForProject))),
        ("everywhere", (&Answer::ForSandbox, Some(Saved::Everywhere))),
        ("never", (&Answer::Deny, Some(Saved::Never))),
    ];
    let (answer, saved) = match (Field::new("answer", Some(answer)).choice(&choices)?, &rule) {
        (Some((Answer::ForSandbox, saved)), Some(rule)) => (Answer::Rule(rule.clone()), saved),
        (Some((answer, saved)), _) if rule.is_none() || saved.is_some() => (answer.clone(), saved),
        _ => {
            return Err(Problem::bad_request(
                "`rule` goes only with the answer `sandbox`, and those that are saved",
            ));
        }
    };
    let id: String = call.id()?;
    let may_answer = |task: &str| call.actor().may(Permission::Approve, Some(task));
    let settle = |answer| {
        engine.answer_question_anywhere(Some(call.actor().name()), may_answer, &id, answer)
    };
    let listed = saved.and_then(|_| engine.questions().into_iter().find(|it| it.id == id));
    if saved.is_some() && (save.is_none() || listed.as_ref().is_some_and(|it| !can_save(it))) {
        return Err(unfit("only a refusal under `lazaret agent` can have its answer saved".into()));
    }
    // Nothing else checks a rule that is only saved, and a wrong one must not cost the question.
    let denied = listed.filter(|_| saved == Some(Saved::Never));
    if let Some((save, question)) = save.as_ref().zip(denied) {
        let question = Question { rule: rule.unwrap_or(question.rule), ..question };
        save(Saved::Never, question.rule.clone()).await.map_err(unfit)?;
        let _ = settle(answer).await;
        return Reply::json(&question);
    }
    let unconfirmed =
        "the replica that has the request has not confirmed the answer, which may yet hold";
    let mut question = match settle(answer).await.ok_or_else(|| super::unavailable(unconfirmed))? {
        Ok(question) => question,
        Err(error @ AnswerError::Unknown) => return Err(Problem::not_found(error)),
        Err(AnswerError::Unfit(why)) => return Err(unfit(why)),
    };
    if let Some((save, saved)) = save.zip(saved) {
        question.rule = rule.unwrap_or(question.rule);
        let outcome = save(saved, question.rule.clone()).await;
        outcome.map_err(|why| unfit(format!("the answer holds only for this run: {why}")))?;
    }
    Reply::json(&question)
}

/// A rule that is saved goes to the task, so it would not lift a tool's refusal.
fn can_save(question: &Question) -> bool {
    !question.held && question.tool.is_none()
}

fn unfit(why: String) -> Problem {
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "unfit_answer", why)
}
