//! Creating and deleting the sandboxes of a gateway, at any replica.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use jiff::Timestamp;
use lazaret_monitor::Event;
use lazaret_rules::{PolicyError, Refusal};

use super::Engine;
use crate::environment::{Environment, Terms};
use crate::identity::{Attributes, Claim, Proof, SandboxId, Token};
use crate::registry::{Listing, RevocationError};
use crate::snapshot::Grant;

/// A sandbox that a caller asks for.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Creation {
    /// Its task.
    pub task: Arc<str>,
    /// Its parameters and labels.
    pub attributes: Attributes,
    /// Who asks.
    pub actor: Option<Arc<str>>,
    /// While a sandbox that this actor made with this key is alive, that is given again.
    pub idempotency_key: Option<String>,
}

/// Why no sandbox was created.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CreationError {
    /// The values do not suit the task.
    #[error("{0}")]
    Params(PolicyError),
    /// The key belongs to a sandbox that differs from the one asked for.
    #[error("this Idempotency-Key was used for another task, or other params, labels or ttl")]
    KeyReused,
    /// It may work later.
    #[error("{0}")]
    Unavailable(String),
}

impl Engine {
    /// Creates a sandbox of one of the tasks in force, and lists it from now on.
    pub fn create_sandbox(&self, task: &str, terms: &Terms) -> Result<Environment, Refusal> {
        let snapshot = self.policy.load();
        let (grant, token) = (snapshot.grant(task)?, terms.token(self.registry.next_id()?, task));
        self.registry.register(Claim::from(token.clone()))?;
        Ok(self.environment(grant, terms, token, &Attributes::default()))
    }

    /// The same with parameters and labels. It is listed at every replica, and takes room for
    /// traffic only where it has some.
    pub async fn create(
        &self,
        wish: Creation,
        terms: &Terms,
    ) -> Result<Environment, CreationError> {
        let unavailable = |refusal: Refusal| CreationError::Unavailable(refusal.detail().into());
        let Creation { task, attributes, actor, idempotency_key } = wish;
        self.fleet.wait_for_listings().await;
        let snapshot = self.policy.load_full().for_new_sandbox(&task, &attributes.params);
        let snapshot = snapshot.map_err(|error| CreationError::Params(error.unplaced()))?;
        let grant = snapshot.grant(&task).map_err(unavailable)?;

        let token = terms.token(self.registry.next_id().map_err(unavailable)?, &task);
        let until = Timestamp::try_from(token.expires).unwrap_or(Timestamp::MAX);
        let request = idempotency_key.map(|key| serde_json::json!([actor, key]).to_string());
        let proposed = Listing {
            id: token.sandbox.clone(),
            task,
            identity: Proof::Token,
            attributes: attributes.clone(),
            created: until - terms.ttl.0,
            until,
            request: request.map(|text| SandboxId::digest_of(text.as_bytes()).0),
        };
        let first = self.first_for_request(&proposed).await?;
        let first = self.registry.list(first.clone()).unwrap_or_else(|| {
            let detail = Some("the sandbox was created".into());
            self.audit().record(Event { actor, detail, ..self.registry.event_about(&first.id) });
            first
        });
        let asked = |it: &Listing| {
            (it.task.clone(), it.attributes.clone(), it.until.duration_since(it.created))
        };
        if asked(&first) != asked(&proposed) {
            return Err(CreationError::KeyReused);
        }
        // Whoever can write to Valkey must not be able to make a token last longer.
        let token = Token {
            sandbox: first.id,
            expires: UNIX_EPOCH + first.until.min(until).as_duration().unsigned_abs(),
            ..token
        };
        Ok(self.environment(grant, terms, token, &attributes))
    }

    /// Ends a sandbox that has a token, for good, and frees what it takes.
    ///
    /// The id need not have been seen yet. This waits for the disk, after the refusals have begun.
    pub fn delete(&self, actor: Option<Arc<str>>, id: &SandboxId) -> Result<(), RevocationError> {
        self.sandbox(id).iter().for_each(|sandbox| self.monitor.check_uploads(sandbox));
        self.registry.delete(id, actor)
    }

    /// Whether a sandbox has been deleted, as long as its token could still be shown.
    pub fn is_deleted(&self, id: &SandboxId) -> bool {
        self.registry.is_deleted(id)
    }

    /// Writes the sandboxes that are new to the state folder. This waits for the disk.
    pub fn save_list(&self) -> Result<(), RevocationError> {
        self.registry.save_listings()
    }

    /// Waits briefly until this replica knows what the others have told Valkey, and says if it does.
    pub async fn refresh(&self) -> bool {
        self.fleet.refresh().await
    }

    /// Waits until a replica that has just started has read the list of sandboxes, and says if it has.
    pub async fn wait_for_listings(&self) -> bool {
        self.fleet.wait_for_listings().await
    }

    fn environment(
        &self,
        grant: &Grant,
        terms: &Terms,
        token: Token,
        attributes: &Attributes,
    ) -> Environment {
        let (known, key) = (grant.optional_variables(), self.frontend.auth.key.load());
        let is_unset = |variable: &str| known.get(variable) == Some(&false);
        Environment::of(&key, &grant.task, terms, (token, attributes), is_unset)
    }

    async fn first_for_request(&self, proposed: &Listing) -> Result<Listing, CreationError> {
        let known = || proposed.request.as_ref().and_then(|it| self.registry.created_for(it));
        if known().is_some() {
            // Another replica may have deleted it.
            self.refresh().await;
        }
        if let Some(known) = known() {
            return Ok(known);
        }
        let first = self.fleet.first_for_request(proposed.clone()).await.ok_or_else(|| {
            let detail = "Valkey cannot say whether this Idempotency-Key has been used; try again";
            CreationError::Unavailable(detail.into())
        })?;
        let is_over = first.until <= Timestamp::now() || self.registry.is_deleted(&first.id);
        Ok(known().unwrap_or(if is_over { proposed.clone() } else { first }))
    }
}
