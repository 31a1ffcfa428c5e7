//! What a sandbox is given when it is made, beside its task.

use lazaret_rules::KeyValues;
use serde::{Deserialize, Serialize};

/// Its token carries them, so it cannot change them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attributes {
    /// The values of its task's `params`.
    pub params: KeyValues,
    /// What it can be found and revoked by. They grant nothing.
    pub labels: KeyValues,
}

impl Attributes {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.params.is_empty() && self.labels.is_empty()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.params.iter().chain(self.labels.iter()).map(|(_, value)| value)
    }

    /// Whether these have all that `other` has.
    pub fn includes(&self, other: &Self) -> bool {
        self.params.includes(&other.params) && self.labels.includes(&other.labels)
    }
}
