//! What a person decides while a sandbox runs: held requests, and refused ones that they grant.

mod granted;
mod offers;
mod waiting;

use std::sync::Arc;

use jiff::Timestamp;
use lazaret_monitor::{Event, EventId};
use serde::{Deserialize, Serialize};

use self::granted::GrantedRules;
use self::offers::Offers;
use self::waiting::Waiting;
use super::Budget;
use crate::identity::SandboxId;
use crate::snapshot::Snapshot;

/// The longest query that a question shows, in bytes.
const MAX_QUERY: usize = 2048;

/// Something that a person can let through.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    /// The request's id, as in the audit trail.
    pub id: String,
    /// When the request came.
    pub time: Timestamp,
    /// The caller's task.
    pub task: Arc<str>,
    /// The caller.
    pub sandbox: SandboxId,
    /// The tool whose command it was running.
    pub tool: Option<Arc<str>>,
    /// Whether the request is waiting. If not, it was refused, and the next one can be allowed.
    pub held: bool,
    /// `WS` for a WebSocket, and `CONNECT` for a tunnel.
    pub method: String,
    /// As the sandbox sent it, before any swap.
    pub url: String,
    /// What the request does, as in the audit trail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_summary: Option<String>,
    /// What [`Answer::ForSandbox`] lets through. It is empty where no rule is that narrow.
    pub rule: String,
    /// When a held request is refused for want of an answer.
    pub expires: Option<Timestamp>,
}

/// A person's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// Lets this held request through.
    Once,
    /// Lets through all that the question's `rule` covers, for as long as the sandbox lives.
    ForSandbox,
    /// For a refused request: grants the sandbox this rule instead.
    Rule(String),
    /// Refuses a held request, or dismisses a refused one.
    Deny,
}

/// Why an answer changed nothing.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum AnswerError {
    /// No question has this id.
    #[error("no request with this id is waiting: it may have ended, or been answered")]
    Unknown,
    /// The question cannot be answered in this way.
    #[error("{0}")]
    Unfit(String),
}

/// One sandbox's questions and answers. The questions live in this process, and end with it.
#[derive(Default)]
pub(crate) struct Approvals {
    pub(crate) waiting: Waiting,
    offers: Offers,
    pub(crate) granted: GrantedRules,
}

impl Approvals {
    pub(crate) fn questions(&self) -> Vec<Question> {
        [self.waiting.questions(), self.offers.questions()].concat()
    }

    /// Offers a rule for the event, if it is a refusal that one would lift.
    pub(crate) fn offer(&self, snapshot: &Snapshot, scope: Arc<str>, event: &Event) {
        self.offers.add((snapshot, &self.granted), scope, event);
    }

    /// Returns the question that the answer settled, if it is one of this sandbox's.
    pub(crate) fn answer(
        &self,
        (snapshot, budget): (&Snapshot, &Budget),
        id: EventId,
        answer: &Answer,
    ) -> Result<Option<Question>, AnswerError> {
        match self.waiting.answer(id, answer, budget)? {
            None => self.offers.answer((snapshot, &self.granted), id, answer),
            settled => Ok(settled),
        }
    }
}

impl Question {
    /// `event` is a sandbox's request or tunnel.
    pub(crate) fn about(event: &Event, query: Option<&str>, rule: String) -> Self {
        let mut url = event.likely_destination().map(|place| place.to_string()).unwrap_or_default();
        url += event.path.as_deref().unwrap_or_default();
        let login = event.login();
        url = login.as_ref().map_or(url, ToString::to_string);
        if let Some(query) = query {
            // That of a database's login is the outline of a statement.
            let mark = if login.is_some() { ' ' } else { '?' };
            let shown = &query[..query.floor_char_boundary(MAX_QUERY)];
            url += &format!("{mark}{shown}{}", if shown == query { "" } else { "…" });
        }
        Self {
            id: event.id.to_string(),
            time: event.time,
            task: event.task.clone().unwrap_or_default(),
            sandbox: SandboxId(event.sandbox.clone().unwrap_or_default()),
            tool: event.tool.clone(),
            held: false,
            method: event.rule_method().unwrap_or("CONNECT").to_owned(),
            url,
            action_summary: event.action_summary.clone(),
            rule,
            expires: None,
        }
    }

    /// Completes the answer's line. It leaves out the URL, whose query has no place in the trail.
    pub(crate) fn answered(&self, answer: &Answer, line: Event) -> Event {
        let Self { id, rule, tool, .. } = self;
        let mut line = Event { tool: tool.clone(), ..line };
        line.set_detail(&match answer {
            Answer::Once => format!("a person approved request {id} once"),
            Answer::Deny => format!("a person declined request {id}"),
            Answer::ForSandbox | Answer::Rule(_) => {
                format!("a person approved `{rule}` for this sandbox, at request {id}")
            }
        });
        line
    }
}
