//! A sandbox's id, its token, and what a caller has been shown to be.

mod attributes;
mod claim;
mod id;
mod key;
pub(crate) mod token;

use lazaret_rules::{Reason, Refusal};

pub use self::attributes::Attributes;
pub(crate) use self::claim::Claim;
pub use self::claim::Proof;
pub(crate) use self::id::IdSequence;
pub use self::id::{NotAnId, SandboxId};
pub(crate) use self::key::Signer;
pub use self::key::StateKey;
pub use self::token::Token;

pub(crate) fn unauthenticated(detail: impl Into<String>) -> Refusal {
    Refusal::new(Reason::Unauthenticated, detail)
}
