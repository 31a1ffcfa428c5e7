//! Adding and watching the sandboxes that this process starts, and joining other replicas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lazaret_rules::{Reason, Refusal};

use super::Engine;
use crate::caller::Caller;
use crate::fleet::{FleetError, Replica, Valkey};
use crate::identity::{Attributes, Claim, Proof, SandboxId};
use crate::monitor::ResourceMonitor;

impl Engine {
    /// Adds a sandbox that this process starts itself, and that therefore needs no token.
    pub fn admit(&self, task: &Arc<str>) -> Result<Arc<Caller>, Refusal> {
        let snapshot = self.policy.load();
        let params = snapshot.grant(task).map(|grant| grant.task.param_values().clone());
        let attributes = Attributes { params: params?, ..Attributes::default() };
        let claim = Claim::new(SandboxId::generate(), task.clone(), Proof::Process);
        self.registry.register(Claim { attributes, ..claim })
    }

    /// The variables of the optional secrets in force, and whether each is set.
    pub fn optional_variables(&self) -> BTreeMap<String, bool> {
        self.policy.load().grants().flat_map(|grant| grant.optional_variables()).collect()
    }

    /// Forgets a sandbox from [`Self::admit`] whose commands have all ended.
    pub fn dismiss(&self, id: &SandboxId) {
        self.registry.get(id).iter().for_each(|sandbox| self.monitor.check_uploads(sandbox));
        if let Some(sandbox) = self.registry.remove(id) {
            sandbox.account.end_streams(&Refusal::new(Reason::Overloaded, "the sandbox has ended"));
        }
    }

    /// Begins to watch one command of a sandbox that this process starts.
    pub fn monitor_resources(&self, sandbox: &Arc<Caller>) -> ResourceMonitor {
        ResourceMonitor::new(self.monitor.clone(), sandbox.clone())
    }

    /// The former name of [`Self::monitor_resources`].
    #[deprecated = "use `monitor_resources`"]
    pub fn oversee(self: &Arc<Self>, sandbox: &Arc<Caller>) -> ResourceMonitor {
        self.monitor_resources(sandbox)
    }

    /// Reads the revocations in Valkey, and syncs with it from then on.
    ///
    /// Call it before anything listens. Once Valkey has been unreachable for longer than `grace`,
    /// all traffic is refused until it is back.
    pub async fn join_fleet(
        self: &Arc<Self>,
        valkey: Valkey,
        grace: Duration,
    ) -> Result<(), FleetError> {
        self.fleet.join(valkey, grace).await
    }

    /// The replicas that share its Valkey and are alive, itself included.
    pub fn replicas(&self) -> Vec<Replica> {
        self.fleet.peers.replicas()
    }

    /// Waits briefly until Valkey has the latest about a sandbox or a revocation. `false` if it has not.
    pub async fn confirm_shared(&self, id: &SandboxId) -> bool {
        self.fleet.confirm_shared(id).await
    }
}
