//! The latest revocation record of each sandbox, and of each group of sandboxes.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::replicated::Entry;
use crate::identity::{Attributes, SandboxId};

pub(super) const MAX_RECORDS: usize = 100_000;

/// Why and when a sandbox was revoked.
#[derive(Clone, Debug, Serialize)]
pub struct Revocation {
    /// When.
    pub time: Timestamp,
    /// The operator's words. The sandbox never sees them.
    pub why: Arc<str>,
}

/// Why a revocation was not made, or will not outlive this process.
#[derive(Debug, thiserror::Error)]
pub enum RevocationError {
    /// The file cannot be read or written. A revocation that was being made holds until the process ends.
    #[error("cannot keep revocations in {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// There is neither a file nor Valkey, so it holds until the process ends.
    #[error("{0}")]
    Unkept(String),
    /// There is no room for an id that this process does not know.
    #[error("there are already {} revocations", MAX_RECORDS)]
    Full,
}

/// All sandboxes that have some parameters and labels, now or later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// A sandbox must have all of these.
    #[serde(flatten)]
    pub attributes: Attributes,
    /// If set, it must also be of one of these tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<Arc<str>>>,
}

/// That a sandbox was revoked, or reinstated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) sandbox: SandboxId,
    pub(crate) time: Timestamp,
    /// When nobody can use the id any more, and the record can go.
    pub(crate) until: Timestamp,
    /// `None` reinstates.
    pub(crate) why: Option<Arc<str>>,
    /// The sandbox's, if it was known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) task: Option<Arc<str>>,
    /// Whether it was known to have a token.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_of_token: bool,
}

/// That a group was revoked, or that this was lifted.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GroupRecord {
    pub(crate) id: SandboxId,
    pub(crate) group: Group,
    pub(crate) time: Timestamp,
    pub(crate) until: Timestamp,
    /// `None` lifts it.
    pub(crate) why: Option<Arc<str>>,
}

impl Group {
    /// Those that have all of `attributes`, in any task or only in some.
    pub fn new(attributes: Attributes, mut tasks: Option<Vec<Arc<str>>>) -> Self {
        tasks.iter_mut().for_each(|tasks| tasks.sort());
        Self { attributes, tasks }
    }

    /// Whether a sandbox of this task, with these attributes, is in it.
    pub fn contains(&self, task: &str, attributes: &Attributes) -> bool {
        attributes.includes(&self.attributes)
            && self.tasks.as_ref().is_none_or(|tasks| tasks.iter().any(|it| **it == *task))
    }

    /// The same on every replica, so that revoking it twice makes one revocation.
    pub(super) fn id(&self) -> SandboxId {
        SandboxId::digest_of(&serde_json::to_vec(self).unwrap_or_default())
    }
}

/// The time of a record that outranks the one before it, even if that came from a faster clock.
pub(super) fn time_after(earlier: Option<Timestamp>) -> Timestamp {
    let earliest = earlier.and_then(|time| time.checked_add(SignedDuration::from_millis(1)).ok());
    Timestamp::now().max(earliest.unwrap_or(Timestamp::MIN))
}

impl Entry for Record {
    type Key = SandboxId;

    const STREAM: &'static str = "revocations";

    fn key(&self) -> SandboxId {
        self.sandbox.clone()
    }

    fn until(&self) -> Timestamp {
        self.until
    }

    /// The later one wins, and of two at the same moment the revocation.
    fn covers(&self, other: &Self) -> bool {
        (self.time, &self.why) >= (other.time, &other.why)
    }
}

impl Entry for GroupRecord {
    type Key = SandboxId;

    const STREAM: &'static str = "group-revocations";

    fn key(&self) -> SandboxId {
        self.id.clone()
    }

    fn until(&self) -> Timestamp {
        self.until
    }

    fn covers(&self, other: &Self) -> bool {
        (self.time, &self.why) >= (other.time, &other.why)
    }
}

#[cfg(test)]
mod tests {
    use super::super::replicated::Replicated;
    use super::*;

    fn record(sandbox: &SandboxId, time: Timestamp, why: Option<&str>) -> Record {
        let (sandbox, why) = (sandbox.clone(), why.map(Into::into));
        Record { sandbox, time, until: Timestamp::MAX, why, task: None, is_of_token: false }
    }

    #[test]
    fn replicas_agree_whatever_the_order_of_records() {
        let (id, mut time) = (SandboxId::generate(), None);
        let records = [Some("a"), None, Some("b")]
            .map(|why| record(&id, *time.insert(time_after(time)), why));
        for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0], [2, 2, 1]] {
            let replica = Replicated::default();
            order.iter().for_each(|index| replica.add(records[*index].clone()));
            assert_eq!(replica.get(&id).as_ref(), Some(&records[2]));
        }
    }

    #[test]
    fn revocation_outranks_a_reinstatement_from_a_faster_clock() {
        let id = SandboxId::generate();
        let early = record(&id, Timestamp::now() + SignedDuration::from_hours(1), None);
        assert!(!early.covers(&record(&id, time_after(Some(early.time)), Some("a"))));
    }
}
