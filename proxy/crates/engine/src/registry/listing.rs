//! What every replica knows of a sandbox that is alive, whether or not it has served it.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::replicated::Entry;
use crate::caller::Account;
use crate::identity::{Attributes, Proof, SandboxId};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) id: SandboxId,
    pub(crate) task: Arc<str>,
    pub(crate) identity: Proof,
    #[serde(flatten)]
    pub(crate) attributes: Attributes,
    /// Or when it was first seen.
    pub(crate) created: Timestamp,
    /// The end of its token, or else a while after it was last seen.
    pub(crate) until: Timestamp,
    /// A digest of its creator's name and `Idempotency-Key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<Arc<str>>,
}

impl Listing {
    pub(crate) fn of(account: &Account) -> Self {
        Self {
            id: account.id.clone(),
            task: account.task.clone(),
            identity: account.proof.clone(),
            attributes: account.attributes.clone(),
            created: account.first_seen,
            until: account.remembered_until().try_into().unwrap_or(Timestamp::MAX),
            request: None,
        }
    }

    /// The moment after which its id can never be used again, if there is one.
    pub(crate) fn end(&self) -> Option<Timestamp> {
        matches!(self.identity, Proof::Token).then_some(self.until)
    }
}

impl Entry for Listing {
    type Key = SandboxId;

    const STREAM: &'static str = "sandboxes";
    // A sandbox that a crash takes off the list is listed again at its next request.
    const IS_DURABLE: bool = false;

    fn key(&self) -> SandboxId {
        self.id.clone()
    }

    fn until(&self) -> Timestamp {
        self.until
    }

    /// Its creator's entry wins over that of a replica which saw its traffic first.
    fn covers(&self, other: &Self) -> bool {
        let rank = |it: &Self| (it.until, it.request.is_some(), Reverse(it.created));
        rank(self) >= rank(other)
    }
}
