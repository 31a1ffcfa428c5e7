//! Revoking sandboxes, one by one or by their parameters and labels.

use std::path::Path;
use std::sync::Arc;

use super::Engine;
use crate::identity::SandboxId;
use crate::registry::{Group, Revocation, RevocationError, RevocationInForce};

impl Engine {
    /// Refuses a sandbox from now on as `quarantined`, and ends all that it has open.
    ///
    /// The id need not have been seen yet. This waits for the disk, after the refusals have begun.
    pub fn revoke(&self, id: &SandboxId, why: &str) -> Result<(), RevocationError> {
        self.revoke_as(None, id, why)
    }

    /// The same, with an actor for the audit trail.
    pub fn revoke_as(
        &self,
        actor: Option<Arc<str>>,
        id: &SandboxId,
        why: &str,
    ) -> Result<(), RevocationError> {
        self.registry.revoke(id, why, actor)
    }

    /// Lifts a revocation, as when a sandbox's address has gone to another.
    pub fn reinstate(&self, id: &SandboxId) -> Result<(), RevocationError> {
        self.reinstate_as(None, id)
    }

    /// The same, with an actor for the audit trail.
    pub fn reinstate_as(
        &self,
        actor: Option<Arc<str>>,
        id: &SandboxId,
    ) -> Result<(), RevocationError> {
        self.registry.reinstate(id, actor)
    }

    /// The revocation in force against a sandbox.
    pub fn revocation(&self, id: &SandboxId) -> Option<Revocation> {
        match self.registry.listing(id) {
            Some(it) => self.registry.revocation_of(id, &it.task, &it.attributes),
            None => self.registry.revocation_in_force(id).map(|it| it.revocation),
        }
    }

    /// Revokes every sandbox in a group, seen or not, until that is lifted. Returns the
    /// revocation's id.
    pub fn revoke_group(
        &self,
        actor: Option<Arc<str>>,
        group: Group,
        why: &str,
    ) -> Result<SandboxId, RevocationError> {
        self.registry.revoke_group(group, why, actor)
    }

    /// Lifts the revocation of a group, or of one sandbox.
    pub fn lift(&self, actor: Option<Arc<str>>, id: &SandboxId) -> Result<(), RevocationError> {
        self.registry.lift(id, actor)
    }

    /// The revocation with this id, if it is in force.
    pub fn revocation_in_force(&self, id: &SandboxId) -> Option<RevocationInForce> {
        self.registry.revocation_in_force(id)
    }

    /// Whether a revocation with this id has been lifted.
    pub fn is_lifted(&self, id: &SandboxId) -> bool {
        self.registry.is_lifted(id)
    }

    /// Fails unless every revocation and deletion so far will outlive this process. This waits for
    /// the disk.
    pub fn keep_decisions(&self) -> Result<(), RevocationError> {
        self.registry.keep_decisions()
    }

    /// All that are in force, in no order.
    pub fn revocations(&self) -> Vec<RevocationInForce> {
        self.registry.revocations_in_force()
    }

    /// Loads the revocations in a file, if there is one, and the sandboxes in the files beside it.
    pub fn recall_revocations(&self, path: &Path) -> Result<(), RevocationError> {
        self.registry.recall(path)
    }

    /// Adds later ones to those files.
    pub fn keep_revocations_in(&self, path: &Path) -> Result<(), RevocationError> {
        self.registry.keep_in(path)
    }

    /// Has each later revocation take effect, and then report that it cannot be kept.
    pub fn cannot_keep_revocations(&self, cause: String) {
        self.registry.cannot_keep(cause);
    }
}
