//! The routes, in the groups in which a command offers them.

mod events;
mod issuing;
mod questions;
mod reload;
mod revocations;
mod sandboxes;
mod status;

use std::fmt::Display;
use std::sync::Arc;

use http::{Method, StatusCode};
use lazaret_engine::{Engine, RevocationError, SandboxDetails, SandboxId};
use lazaret_rules::Permission;
use tokio::sync::mpsc;

pub use self::issuing::{Issuer, choose_task, choose_task_for};
pub use self::questions::{Save, Saved};
pub use self::reload::ReloadOrder;
pub use self::status::ProcessStatus;
use crate::history::History;
use crate::{Actor, Api, Problem};

impl Api {
    /// What every engine offers: its status, its sandboxes, revoking, and its questions.
    pub fn of(engine: &Arc<Engine>) -> Self {
        Self::default()
            .with_status(engine, Arc::default())
            .route(Method::GET, "/v1/sandboxes", engine, sandboxes::list)
            .route(Method::GET, "/v1/sandboxes/{id}", engine, sandboxes::one)
            .route(Method::POST, "/v1/sandboxes/{id}/revoke", engine, revocations::revoke)
            .route(Method::POST, "/v1/sandboxes/{id}/reinstate", engine, revocations::reinstate)
            .route(Method::GET, "/v1/revocations", engine, revocations::list)
            .route(Method::DELETE, "/v1/revocations/{id}", engine, revocations::lift)
            .route(Method::GET, "/v1/questions", &(engine.clone(), None), questions::list)
            .route(
                Method::POST,
                "/v1/questions/{id}/answer",
                &(engine.clone(), None),
                questions::answer,
            )
    }

    /// Has the status also tell what `process` is told.
    pub fn with_status(self, engine: &Arc<Engine>, process: Arc<ProcessStatus>) -> Self {
        self.route(Method::GET, "/v1/status", &(engine.clone(), process), status::status)
    }

    /// Adds what only an agent does: saving answers in the user's policy, and reloading through `orders`.
    pub fn with_user_policy(
        self,
        engine: &Arc<Engine>,
        save: Save,
        orders: mpsc::Sender<ReloadOrder>,
    ) -> Self {
        let state = (engine.clone(), Some(save));
        self.route(Method::GET, "/v1/questions", &state, questions::list)
            .route(Method::POST, "/v1/questions/{id}/answer", &state, questions::answer)
            .route(
                Method::POST,
                "/v1/user-policy/reload",
                &(engine.clone(), orders),
                reload::reload,
            )
    }

    /// Adds the latest events and traffic, which are kept from now on.
    pub fn with_history(self, engine: &Engine) -> Self {
        let history = History::of(engine.audit());
        self.route(Method::GET, "/v1/events", &history, events::list).route(
            Method::GET,
            "/v1/traffic",
            &history,
            events::traffic,
        )
    }

    /// Adds what only a gateway does: making and deleting identities, revoking groups, and reloading through `orders`.
    pub fn with_gateway(self, issuer: Issuer, orders: mpsc::Sender<ReloadOrder>) -> Self {
        let reloads = (issuer.engine.clone(), orders);
        let issuer = Arc::new(issuer);
        self.route(Method::POST, "/v1/sandboxes", &issuer, issuing::create)
            .route(Method::DELETE, "/v1/sandboxes/{id}", &issuer.engine, sandboxes::delete)
            .route(Method::POST, "/v1/revocations", &issuer.engine, revocations::revoke_group)
            .route(Method::GET, "/v1/ca", &issuer, issuing::bundle)
            .route(Method::POST, "/v1/reload", &reloads, reload::reload)
    }
}

/// Learns of a sandbox that another replica has created a moment ago. Fails if it cannot tell.
async fn learn_of(engine: &Engine, id: &SandboxId) -> Result<(), Problem> {
    let is_certain = engine.knows(id)
        || engine.wait_for_listings().await && engine.refresh().await
        || engine.knows(id);
    is_certain.then_some(()).ok_or_else(cannot_tell)
}

/// A sandbox that any replica knows. A caller who may revoke in every task needs no certainty.
async fn known_to(
    actor: &Actor,
    engine: &Engine,
    id: &SandboxId,
) -> Result<Option<SandboxDetails>, Problem> {
    match learn_of(engine, id).await {
        Err(problem) if !actor.may(Permission::Revoke, None) => Err(problem),
        _ => Ok(engine.known(id)),
    }
}

fn cannot_tell() -> Problem {
    unavailable("this replica does not know the id, and cannot ask Valkey")
}

/// Whether Valkey has the latest about a sandbox or a revocation, if it is used.
async fn confirm_shared(engine: &Engine, id: &SandboxId) -> Option<bool> {
    engine.valkey_is_up()?;
    Some(engine.confirm_shared(id).await)
}

fn unkept(error: RevocationError) -> Problem {
    match error {
        RevocationError::Full => unavailable(error),
        _ => Problem::failed(format!("it holds only until this process ends: {error}")),
    }
}

fn unavailable(why: impl Display) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", why)
}

/// For work that waits for the disk or reads through much, which must not hold up traffic.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::failed)
}
