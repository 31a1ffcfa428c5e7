//! The running proxy: its start, its reloads and its end.

mod callers;
mod life_cycle;
mod listeners;
mod questions;
mod revocations;
mod search;
mod status;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use lazaret_ca::Authority;
use lazaret_monitor::{Audit, Event, Kind, Verdict};
use lazaret_net::{Client, OwnAddresses};
use lazaret_rules::{Host, Policy, Reason, Refusal, Scheme, Task};

pub use self::life_cycle::{Creation, CreationError};
pub use self::search::{Order, Selection, SharedUse, Summary};
pub use self::status::{SandboxDetails, SandboxReport, Status};
use crate::auth::Authenticator;
use crate::fleet::Fleet;
use crate::frontend::{FAREWELL_TIMEOUT, Frontend};
use crate::identity::StateKey;
use crate::monitor::Monitor;
use crate::pipeline::Pipeline;
use crate::registry::Registry;
use crate::snapshot::{CurrentPolicy, Plan, SetupError, Snapshot};

/// What stays the same while the policy changes.
pub struct Settings {
    /// Signs the leaves.
    pub authority: Authority,
    /// Signs tokens and derives placeholders.
    pub key: StateKey,
    /// Records every decision.
    pub audit: Audit,
    /// Whether a refused host still gets a handshake, so that its client shows the refusal.
    pub explain_refusals: bool,
    /// How many connections one sandbox may hold.
    pub max_connections: usize,
}

/// The proxy. Listeners are added to it, and all feed one pipeline.
pub struct Engine {
    policy: CurrentPolicy,
    registry: Arc<Registry>,
    fleet: Arc<Fleet>,
    monitor: Arc<Monitor>,
    frontend: Arc<Frontend>,
    own: Arc<OwnAddresses>,
}

impl Engine {
    /// Reads the plan's secrets and gets ready to serve it.
    pub async fn start(plan: Plan, settings: Settings) -> Result<Arc<Self>, SetupError> {
        let Settings { authority, key, audit, explain_refusals, max_connections } = settings;
        let own = Arc::default();
        let policy = Arc::new(ArcSwap::from_pointee(Snapshot::open(plan, &key, &own, None).await?));
        audit.set_policy_version(policy.load().version.clone());
        let registry = Arc::new(Registry::new(audit.clone()));
        let fleet = Arc::new(Fleet::new(registry.clone(), policy.clone(), key.fleet_name()));
        *fleet.token_keys.lock() = key.fingerprints();
        let monitor = Arc::new(Monitor::new(audit, policy.clone(), registry.clone()));
        let auth = Authenticator::new(key, policy.clone(), registry.clone(), fleet.clone());
        let pipeline = Pipeline::new(policy.clone(), monitor.clone(), max_connections);
        let frontend =
            Arc::new(Frontend::new(auth, pipeline, authority, explain_refusals, max_connections));
        let engine = Arc::new(Self { policy, registry, fleet, monitor, frontend, own });
        tokio::spawn(sweep::run(Arc::downgrade(&engine.frontend), engine.registry.clone()));
        Ok(engine)
    }

    /// Puts a new plan in force, and ends the streams that it does not allow.
    ///
    /// If the plan cannot be used, nothing changes.
    pub async fn reload(&self, plan: Plan) -> Result<(), SetupError> {
        let (previous, key) = (self.policy.load_full(), self.frontend.auth.key.load_full());
        self.policy.store(Arc::new(Snapshot::open(plan, &key, &self.own, Some(&previous)).await?));
        self.audit().set_policy_version(self.policy.load().version.clone());
        // An idle sandbox has nothing to lose, unless it is known by an entry of `clients`.
        let affected = match previous.policy.clients() == self.policy.load().policy.clients() {
            true => {
                let active = self.frontend.pipeline.active.all();
                let busy = active.iter().filter(|account| !account.open.lock().is_empty());
                busy.filter_map(|account| self.registry.get(&account.id)).collect()
            }
            false => self.registry.all(),
        };
        // It may hold its tasks with thousands of customers' values.
        tokio::task::spawn_blocking(move || drop(previous));
        for sandbox in affected {
            sweep::end_what_is_no_longer_allowed(&self.policy, &sandbox);
        }
        Ok(())
    }

    /// Signs and accepts tokens as `key` does, and ends the sandboxes whose tokens it does not
    /// accept. Placeholders and ids stay as they are.
    pub fn use_token_keys(&self, key: StateKey) {
        let first = StateKey::clone(&self.frontend.auth.key.load());
        self.frontend.auth.key.store(Arc::new(first.with_token_keys_of(key)));
        let key = self.frontend.auth.key.load();
        let keys = key.fingerprints();
        if std::mem::replace(&mut *self.fleet.token_keys.lock(), keys.clone()) != keys {
            let (signing, accepted) = (&keys[0], keys.join(" and "));
            let detail =
                format!("tokens are now signed by the key {signing}, and accepted from {accepted}");
            tracing::info!("{detail}");
            self.audit()
                .record(Event { detail: Some(detail), ..Event::new(Kind::Admin, Verdict::Allow) });
        }
        for sandbox in self.registry.those(|it| it.signer.is_some_and(|by| !key.accepts(&by))) {
            self.registry.remove(sandbox.id());
            sandbox
                .account
                .end_for_good("the key that signed the sandbox's token has been replaced");
        }
    }

    /// Gives this process a name among its replicas, and in each line of the trail.
    pub fn name_replica(&self, name: Arc<str>) {
        self.audit().set_replica(self.fleet.replica_name.get_or_init(|| name).clone());
    }

    /// The name that it has been given.
    pub fn replica_name(&self) -> Option<&Arc<str>> {
        self.fleet.replica_name.get()
    }

    /// Looks at the policy in force.
    pub fn with_policy<R>(&self, look: impl FnOnce(&Policy) -> R) -> R {
        look(&self.policy.load().policy)
    }

    /// A task of the policy in force, if it is served and has no `params`.
    pub fn task(&self, name: &str) -> Option<Arc<Task>> {
        self.policy.load().grant(name).ok().map(|grant| grant.task.clone())
    }

    /// The way to the operator's own endpoints, under the policy in force.
    pub fn client(&self) -> Client {
        self.policy.load().client.clone()
    }

    /// What the operator should know about the secrets in force.
    pub fn warnings(&self) -> Vec<String> {
        self.policy.load().vault.warnings().to_vec()
    }

    /// The placeholders of a task, each under its secret's name. Unset optional ones are left out.
    pub fn placeholders(&self, task: &str) -> Vec<(String, String)> {
        self.policy.load().vault.keyring(task).map(|keys| keys.environment()).unwrap_or_default()
    }

    /// The lines of `upstream.known_hosts` that are about the hosts which a task may reach by SSH.
    pub fn known_hosts_for(&self, task: &Task) -> String {
        let snapshot = self.policy.load();
        let rules = || task.allow().iter().filter(|rule| rule.scheme() == Some(Scheme::Ssh));
        let servers = rules().filter_map(|rule| rule.only_host().zip(rule.port()));
        let of_server = |(host, port): (&Host, u16)| {
            Vec::from_iter(snapshot.known_hosts.lines_for(&host.to_string(), port))
        };
        if rules().all(|rule| rule.only_host().is_some()) {
            return servers.flat_map(of_server).collect();
        }
        let is_allowed = |host: &str, port| {
            Host::parse(host).is_ok_and(|it| task.open_tunnel(&it, port).is_ok())
        };
        snapshot.known_hosts.lines_where(is_allowed).collect()
    }

    /// Whether `upstream.known_hosts` has a line for a server.
    pub fn knows_ssh_host(&self, host: &Host, port: u16) -> bool {
        self.policy.load().known_hosts.lines_for(&host.to_string(), port).next().is_some()
    }

    /// Whether a task has a key that signs commits, and that is set.
    pub fn signs_commits(&self, task: &str) -> bool {
        self.policy.load().vault.keyring(task).is_some_and(|keys| keys.signs_commits())
    }

    /// `text` with every real value that is or was held masked.
    pub fn mask(&self, text: &str) -> String {
        self.policy.load().vault.mask(text)
    }

    /// The trail in which this engine records its decisions. The monitor does not see what is
    /// recorded there directly: use [`Self::record`].
    pub fn audit(&self) -> &Audit {
        &self.monitor.audit
    }

    /// Adds an event to the trail, and lets the monitor act on it.
    pub fn record(&self, event: Event) {
        self.monitor.record(event);
    }

    /// Stops accepting, gives open traffic `grace` to finish, and completes the audit trail.
    pub async fn drain(&self, grace: Duration) {
        let connections = &self.frontend.pipeline.connections;
        self.frontend.draining.cancel();
        connections.close();
        let _ = tokio::time::timeout(grace, connections.wait()).await;
        for sandbox in self.registry.all() {
            sandbox
                .account
                .end_streams(&Refusal::new(Reason::Overloaded, "Lazaret is shutting down"));
            // What was sent since the last sweep may be all that a short run sent.
            self.monitor.check_uploads(&sandbox);
        }
        self.frontend.database_sessions.close();
        let _ =
            tokio::time::timeout(FAREWELL_TIMEOUT, self.frontend.database_sessions.wait()).await;
        self.policy.load_full().vault.finish_renewals().await;
        self.fleet.leave().await;
        let _ = self.registry.save().inspect_err(|error| tracing::warn!("{error}"));
        self.policy.load_full().close().await;
        self.audit().close();
    }
}
