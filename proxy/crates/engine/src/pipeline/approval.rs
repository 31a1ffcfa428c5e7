//! Holds a request or a tunnel until a person has answered.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use lazaret_rules::{Reason, Refusal, Rule};
use tokio::sync::oneshot;

use crate::caller::Question;
use crate::exchange::Exchange;

/// `rules` are those that ask.
pub(super) async fn wait(
    exchange: &Exchange,
    rules: &[Arc<Rule>],
    query: Option<&str>,
    timeout: Duration,
) -> Result<(), Refusal> {
    let (sandbox, (is_approved, answer)) = (exchange.sandbox(), oneshot::channel());
    let text = rules.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
    let (id, question) = exchange.note(|event| (event.id, Question::about(event, query, text)));
    let question =
        Question { held: true, expires: Timestamp::now().checked_add(timeout).ok(), ..question };
    let askers = rules.iter().map(|rule| (sandbox.scope().clone(), rule.key().clone())).collect();

    if let Some(_asked) = sandbox.account.approvals.waiting.add(
        (id, question),
        askers,
        (is_approved, &sandbox.account.budget),
    )? {
        exchange.note(|event| event.set_detail("waiting for a person's approval"));
        exchange.write_open_line();
        let refused = |detail| Err(Refusal::new(Reason::NotApproved, detail));
        let unsettled = Refusal::new(Reason::NotApproved, "it ended before anybody answered");
        exchange.pause_idle_timeout(timeout);
        let answer = exchange.awaiting(tokio::time::timeout(timeout, answer), unsettled).await;
        exchange.pause_idle_timeout(Duration::ZERO);
        match answer {
            Ok(Ok(true)) => {}
            Ok(_) => return refused("a person declined it".to_owned()),
            Err(_) => return refused(format!("nobody approved it within {timeout:?}")),
        }
    }
    exchange.note(|event| event.set_detail("approved by a person"));
    Ok(())
}
