//! Reading the policy again.

use std::fmt::Display;
use std::sync::Arc;

use http::StatusCode;
use lazaret_engine::Engine;
use tokio::sync::{mpsc, oneshot};

use crate::{Call, Problem, Reply};

/// A caller who waits to hear how a reload went.
pub struct ReloadOrder(oneshot::Sender<Result<(), Problem>>, Arc<str>);

impl ReloadOrder {
    /// What the audit trail calls the caller.
    pub fn actor(&self) -> Arc<str> {
        self.1.clone()
    }

    /// Tells the caller.
    pub fn answer(self, outcome: Result<(), impl Display>) {
        let _ = self.0.send(outcome.map_err(|why| {
            let message = format!("the old policy stays in force: {why:#}");
            Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_policy", message)
        }));
    }

    /// Tells the caller that the policy is in force, and why some of its ports are not open.
    pub fn answer_with_closed_ports(self, why: String) {
        let _ = self.0.send(Err(Problem::new(StatusCode::CONFLICT, "port_taken", why)));
    }
}

pub(super) async fn reload(
    (engine, orders): (Arc<Engine>, mpsc::Sender<ReloadOrder>),
    call: Call,
) -> Result<Reply, Problem> {
    let draining =
        || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", "Lazaret is shutting down");
    let (order, outcome) = oneshot::channel();
    orders.send(ReloadOrder(order, call.actor().name())).await.map_err(|_| draining())?;
    outcome.await.map_err(|_| draining())??;
    Reply::json(&super::status::policy(&engine, call.actor()))
}
