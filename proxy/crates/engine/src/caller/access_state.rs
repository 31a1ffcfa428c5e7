//! Whether a sandbox may use the proxy at all. Every request asks, so nothing here takes a lock.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lazaret_rules::{Reason, Refusal};

use crate::identity::token::expired;
use crate::identity::unauthenticated;

const NEVER: u64 = u64::MAX;

pub(crate) struct AccessState {
    /// In milliseconds since 1970.
    expires: AtomicU64,
    revoked: AtomicBool,
    unlisted: AtomicBool,
    /// Why it can never have access again.
    ended: OnceLock<&'static str>,
    /// Shared by all sandboxes: this replica can no longer tell who has been revoked.
    isolated: Arc<AtomicBool>,
}

impl AccessState {
    pub(crate) fn new(expires: Option<SystemTime>, isolated: Arc<AtomicBool>) -> Self {
        Self {
            expires: expires.map_or(NEVER, milliseconds).into(),
            revoked: false.into(),
            unlisted: false.into(),
            ended: OnceLock::new(),
            isolated,
        }
    }

    pub(crate) fn check(&self) -> Result<(), Refusal> {
        if let Some(why) = self.ended.get() {
            return Err(unauthenticated(*why));
        }
        if self.revoked.load(Ordering::SeqCst) {
            return Err(Refusal::new(Reason::Quarantined, "the sandbox has been revoked"));
        }
        if self.expires().is_some_and(|expires| expires <= SystemTime::now()) {
            return Err(expired());
        }
        if self.unlisted.load(Ordering::Relaxed) {
            return Err(unauthenticated("the policy's `clients` no longer name this caller"));
        }
        if self.isolated.load(Ordering::Relaxed) {
            let detail = "this replica cannot reach Valkey, which has the revocations and budgets";
            return Err(Refusal::new(Reason::Overloaded, detail));
        }
        Ok(())
    }

    pub(crate) fn expires(&self) -> Option<SystemTime> {
        let expires = self.expires.load(Ordering::Relaxed);
        (expires != NEVER).then(|| UNIX_EPOCH + Duration::from_millis(expires))
    }

    /// A pod shows ever newer tokens, and stays the same sandbox.
    pub(crate) fn extend_to(&self, expires: SystemTime) {
        self.expires.fetch_max(milliseconds(expires), Ordering::Relaxed);
    }

    pub(crate) fn set_revoked(&self, revoked: bool) {
        self.revoked.store(revoked, Ordering::SeqCst);
    }

    pub(super) fn end(&self, why: &'static str) {
        self.ended.get_or_init(|| why);
    }

    pub(crate) fn set_unlisted(&self, unlisted: bool) {
        self.unlisted.store(unlisted, Ordering::Relaxed);
    }
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(NEVER)
}
