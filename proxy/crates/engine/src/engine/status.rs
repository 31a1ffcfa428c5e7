//! What an operator may ask about a running engine.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;
use lazaret_rules::Money;
use lazaret_vault::Health;
use serde::Serialize;

use super::Engine;
use crate::caller::shared_usage::StoredUsage;
use crate::caller::{Account, Caller};
use crate::identity::{Attributes, Proof, SandboxId};
use crate::registry::{Listing, Revocation};

/// One sandbox, and what it has used.
#[derive(Clone, Debug, Serialize)]
pub struct SandboxReport {
    /// Its id.
    pub id: SandboxId,
    /// Its task.
    pub task: Arc<str>,
    /// How it is recognised.
    pub identity: Proof,
    /// When its token stops working.
    pub expires: Option<Timestamp>,
    /// When it last had a connection, or else when it was made.
    pub last_seen: Option<Timestamp>,
    /// Its open connections to this process.
    pub connections: usize,
    /// Its requests and tunnels that have not ended.
    pub open: usize,
    /// The requests and tunnels that have been admitted, through all replicas.
    pub requests: u64,
    /// The bytes that it has sent, through all replicas.
    pub uploaded: u64,
    /// The bytes that it may send.
    pub upload_limit: Option<u64>,
    /// The tokens of its calls to models, through all replicas.
    pub tokens: u64,
    /// Its task's `limits.tokens`.
    pub token_limit: Option<u64>,
    /// What those cost, as far as their prices are known.
    pub cost_usd: f64,
    /// Its task's `limits.spend`.
    pub spend_limit_usd: Option<f64>,
    /// Why it may send nothing more.
    pub revoked: Option<Revocation>,
}

/// A report, with what else any replica knows of the sandbox.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SandboxDetails {
    /// What it is, and what it has used.
    #[serde(flatten)]
    pub report: SandboxReport,
    /// Its parameters and labels.
    #[serde(flatten)]
    pub attributes: Attributes,
    /// When it was made, or else first seen.
    pub created: Timestamp,
    /// Its requests and tunnels that were refused, through all replicas.
    pub refused: u64,
    /// The alerts that it has raised, and the limits that it has run into.
    pub alerts: u64,
}

/// The engine as a whole.
#[derive(Clone, Debug)]
pub struct Status {
    /// The sandboxes that it knows.
    pub sandboxes: usize,
    /// The connections that they hold.
    pub connections: usize,
    /// Their requests and tunnels that have not ended.
    pub open: usize,
    /// The revocations in force.
    pub revoked: usize,
    /// Whether Valkey answers, if it is used.
    pub valkey_up: Option<bool>,
}

impl Engine {
    /// Every sandbox that this process serves, in no order.
    pub fn sandboxes(&self) -> Vec<Arc<Caller>> {
        self.registry.all()
    }

    /// One sandbox, if this process serves it.
    pub fn sandbox(&self, id: &SandboxId) -> Option<Arc<Caller>> {
        self.registry.get(id)
    }

    /// What a sandbox is, and what it has used.
    pub fn report(&self, sandbox: &Caller) -> SandboxReport {
        self.details_of(Listing::of(&sandbox.account), Some(&sandbox.account), None).report
    }

    pub(super) fn details(&self, listing: Listing, stored: Option<StoredUsage>) -> SandboxDetails {
        let served = self.registry.get(&listing.id);
        self.details_of(listing, served.as_ref().map(|sandbox| &*sandbox.account), stored)
    }

    fn details_of(
        &self,
        listing: Listing,
        account: Option<&Account>,
        stored: Option<StoredUsage>,
    ) -> SandboxDetails {
        let (snapshot, stored, end) =
            (self.policy.load(), stored.unwrap_or_default(), listing.end());
        let Listing { id, task, identity, attributes, created, .. } = listing;
        let limits = snapshot.written(&task).ok().map(|task| task.limits());
        let [uploaded, tokens, cost, requests, refused, alerts] =
            account.map_or(stored.totals, |account| account.budget.totals());
        let seen_here = account.and_then(|account| account.last_seen().try_into().ok());
        let report = SandboxReport {
            revoked: self.registry.revocation_of(&id, &task, &attributes),
            id,
            task,
            identity,
            expires: end.or_else(|| account?.access.expires()?.try_into().ok()),
            last_seen: seen_here.max(stored.seen).max(Some(created)),
            connections: account.map_or(0, Account::connections),
            open: account.map_or(0, |account| account.open.lock().len()),
            requests,
            uploaded,
            upload_limit: limits.and_then(|limits| limits.upload),
            tokens,
            token_limit: limits.and_then(|limits| limits.tokens),
            cost_usd: Money(cost).dollars(),
            spend_limit_usd: limits.and_then(|limits| limits.spend).map(Money::dollars),
        };
        SandboxDetails { report, attributes, created, refused, alerts }
    }

    /// The digest of the policy in force.
    pub fn policy_version(&self) -> String {
        self.policy.load().policy.version().to_owned()
    }

    /// The tasks that it serves, by name.
    pub fn tasks(&self) -> Vec<Arc<str>> {
        self.policy.load().policy.tasks().map(|task| task.name().clone()).collect()
    }

    /// Why it should be sent no new traffic, if it should not.
    pub fn unreadiness(&self) -> Option<&'static str> {
        if self.frontend.draining.is_cancelled() {
            Some("draining")
        } else if self.registry.isolated.load(Ordering::Relaxed) {
            Some("Valkey has been unreachable for too long")
        } else {
            self.audit()
                .is_backlogged()
                .then_some("the audit trail cannot be written, or not fast enough")
        }
    }

    /// Counts what is going on.
    pub fn status(&self) -> Status {
        let sandboxes = self.registry.all();
        let accounts = || sandboxes.iter().map(|sandbox| &sandbox.account);
        Status {
            sandboxes: self.registry.count(),
            connections: accounts().map(|account| account.connections()).sum(),
            open: accounts().map(|account| account.open.lock().len()).sum(),
            revoked: self.registry.count_revocations(),
            valkey_up: self.fleet.is_connected(),
        }
    }

    /// Whether Valkey answers, if it is used.
    pub fn valkey_is_up(&self) -> Option<bool> {
        self.fleet.is_connected()
    }

    /// How the secrets in force are doing.
    pub fn secret_health(&self) -> Health {
        self.policy.load().vault.health()
    }

    /// Whether Valkey refuses writes, if it is used.
    pub fn valkey_is_full(&self) -> Option<bool> {
        self.fleet.is_full()
    }
}
