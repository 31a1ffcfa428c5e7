//! One policy, with the secrets and the network settings that belong to it.

mod instances;

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use lazaret_judge::Judges;
use lazaret_net::{Client, Net, NetError, OwnAddresses};
use lazaret_protocols::ssh::KnownHosts;
use lazaret_rules::{Policy, Refusal, Scheme, Task, Upstream, UpstreamProxy, decode_text};
use lazaret_vault::{Keyring, SourceError, Vault, read_once};
use zeroize::Zeroizing;

pub(crate) use self::instances::LastInstance;
use self::instances::{Idleness, Instances};
use crate::environment::optional_variable;
use crate::identity::{StateKey, unauthenticated};

/// Why a policy cannot be put to use.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A secret cannot be read.
    #[error(transparent)]
    Secret(#[from] SourceError),
    /// A root certificate cannot be read.
    #[error(transparent)]
    Net(#[from] NetError),
    /// A file of SSH hosts' keys cannot be used.
    #[error("cannot take SSH hosts' keys from {}: {cause}", path.display())]
    KnownHosts {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A judge cannot be used.
    #[error(transparent)]
    Judge(#[from] lazaret_judge::SetupError),
}

/// A policy, and how much of it to serve.
pub struct Plan {
    /// The policy.
    pub policy: Policy,
    /// The tasks whose secrets are read. No other is served.
    pub tasks: Vec<Arc<Task>>,
    /// It is used where the policy names none.
    pub default_proxy: Option<DefaultProxy>,
}

/// A corporate proxy, with its `user:password`.
pub type DefaultProxy = (UpstreamProxy, Option<Zeroizing<String>>);

impl Plan {
    /// Serves every task of a policy, exactly as it is written.
    pub fn whole(policy: Policy) -> Self {
        Self { tasks: policy.tasks().cloned().collect(), policy, default_proxy: None }
    }

    /// The way to the world that an engine of this plan would have.
    pub async fn client(&self) -> Result<Client, SetupError> {
        client(self.policy.upstream(), self.default_proxy.as_ref()).await
    }

    /// Also serves the tools of its tasks, for a process that will start them.
    pub fn with_tools(mut self) -> Self {
        let tools =
            self.tasks.iter().filter(|task| !task.has_params()).flat_map(|task| task.tools());
        let tasks: Vec<_> = tools.map(|tool| tool.task().clone()).collect();
        self.tasks.extend(tasks);
        self
    }
}

/// The snapshot in force.
pub(crate) type CurrentPolicy = Arc<ArcSwap<Snapshot>>;

/// Never changed: a request reads one from start to end, and a reload makes another.
pub(crate) struct Snapshot {
    grants: HashMap<Arc<str>, Grant>,
    /// The tasks with `params`. A request of one reads the instance for its values instead.
    templates: HashMap<Arc<str>, Grant>,
    instances: Instances,
    /// Of an instance: why it has no grant.
    fault: Option<Refusal>,
    idleness: Idleness,
    /// Whether [`Grant::needs_answers`] holds for any task or tool.
    pub(crate) needs_answers: bool,
    common: Arc<Common>,
}

/// What a snapshot shares with its instances.
pub(crate) struct Common {
    pub(crate) vault: Vault,
    pub(crate) judges: Judges,
    pub(crate) net: Arc<Net>,
    pub(crate) client: Client,
    pub(crate) known_hosts: KnownHosts,
    pub(crate) policy: Policy,
    pub(crate) version: Arc<str>,
    placeholder_key: Zeroizing<[u8; 32]>,
}

impl Deref for Snapshot {
    type Target = Common;

    fn deref(&self) -> &Common {
        &self.common
    }
}

/// What one task, or one tool, is given.
pub(crate) struct Grant {
    pub(crate) task: Arc<Task>,
    pub(crate) keyring: Arc<Keyring>,
}

impl Grant {
    /// Whether some answers must be read though their client has left, to count or to capture them.
    pub(crate) fn needs_answers(&self) -> bool {
        self.task.counts_tokens() || self.keyring.has_captures()
    }

    /// The variables of its optional secrets, and whether each is set.
    pub(crate) fn optional_variables(&self) -> BTreeMap<String, bool> {
        let set = self.keyring.environment();
        let known = self.task.secrets().iter().filter_map(|secret| {
            let is_set = set.iter().any(|(name, _)| **name == **secret.name());
            Some((optional_variable(secret)?.to_owned(), is_set))
        });
        known.collect()
    }
}

impl Snapshot {
    pub(crate) async fn open(
        plan: Plan,
        key: &StateKey,
        own: &Arc<OwnAddresses>,
        previous: Option<&Self>,
    ) -> Result<Self, SetupError> {
        let net =
            open_net(plan.policy.upstream(), plan.default_proxy.as_ref(), own.clone()).await?;
        let net = match previous {
            Some(previous) if previous.net.is_equivalent(&net) => previous.net.clone(),
            _ => Arc::new(net),
        };
        let (client, known_hosts) = (Client::new(net.clone()), read_known_hosts(&plan)?);
        let judges = Judges::open(&plan.tasks, &client, previous.map(|p| &p.judges)).await?;
        let vault =
            Vault::open(&plan.tasks, key.for_placeholders(), &client, previous.map(|p| &p.vault))
                .await;
        if vault.is_err() && previous.is_none() {
            judges.close().await;
        }
        let vault = vault?;
        let grants = plan
            .tasks
            .into_iter()
            .filter_map(|task| Some(Grant { keyring: vault.keyring(task.name())?.clone(), task }));
        let (templates, grants): (Vec<_>, Vec<_>) = grants.partition(|it| it.task.has_params());
        let (version, policy) = (plan.policy.version().into(), plan.policy);
        let placeholder_key = Zeroizing::new(*key.for_placeholders());
        let common =
            Common { vault, judges, net, client, known_hosts, policy, version, placeholder_key };
        Ok(Self { templates: by_name(templates), ..Self::of(grants, Arc::new(common)) })
    }

    fn of(grants: impl IntoIterator<Item = Grant>, common: Arc<Common>) -> Self {
        let (grants, (templates, instances, fault, idleness)) =
            (by_name(grants), Default::default());
        let needs_answers = grants.values().any(Grant::needs_answers);
        Self { grants, templates, instances, fault, idleness, needs_answers, common }
    }

    /// Gives back the leases of its secrets and of its judges' keys.
    pub(crate) async fn close(&self) {
        tokio::join!(self.vault.close(), self.judges.close());
    }

    /// Whether both come from one load of the policy.
    pub(crate) fn is_same_policy(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.common, &other.common)
    }

    pub(crate) fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.grants.values().chain(self.templates.values())
    }

    /// A task as it is written, for what no parameter can change.
    pub(crate) fn written(&self, task: &str) -> Result<&Arc<Task>, Refusal> {
        self.templates.get(task).map_or_else(|| self.grant(task), Ok).map(|grant| &grant.task)
    }

    /// The rules and the secrets of a task, or of a tool as `TASK/TOOL`.
    pub(crate) fn grant(&self, scope: &str) -> Result<&Grant, Refusal> {
        self.grants.get(scope).ok_or_else(|| match &self.fault {
            Some(fault) => fault.clone(),
            None if self.templates.contains_key(scope) => {
                unauthenticated(format!("task {scope} has `params`, and the sandbox has no values"))
            }
            None => unauthenticated(format!("the policy has no task {scope}")),
        })
    }
}

fn by_name(grants: impl IntoIterator<Item = Grant>) -> HashMap<Arc<str>, Grant> {
    grants.into_iter().map(|grant| (grant.task.name().clone(), grant)).collect()
}

fn read_known_hosts(plan: &Plan) -> Result<KnownHosts, SetupError> {
    let uses_ssh =
        |task: &Arc<Task>| task.allow().iter().any(|it| it.scheme() == Some(Scheme::Ssh));
    let mut known = KnownHosts::default();
    for path in plan.policy.known_hosts().iter().filter(|_| plan.tasks.iter().any(uses_ssh)) {
        let unfit = |cause: &dyn std::fmt::Display| SetupError::KnownHosts {
            path: path.clone(),
            cause: cause.to_string(),
        };
        let bytes = std::fs::read(path).map_err(|error| unfit(&error))?;
        known
            .add(&decode_text(&bytes).map_err(|error| unfit(&error))?)
            .map_err(|error| unfit(&error))?;
    }
    Ok(known)
}

/// The way to the world, for a command that runs no engine.
pub async fn client(
    upstream: &Upstream,
    default_proxy: Option<&DefaultProxy>,
) -> Result<Client, SetupError> {
    Ok(Client::new(Arc::new(open_net(upstream, default_proxy, Arc::default()).await?)))
}

async fn open_net(
    upstream: &Upstream,
    default_proxy: Option<&DefaultProxy>,
    own: Arc<OwnAddresses>,
) -> Result<Net, SetupError> {
    let mut upstream = upstream.clone();
    if let (None, Some((proxy, credentials))) = (&upstream.proxy, default_proxy) {
        upstream.proxy = Some(proxy.clone());
        return Ok(Net::new(upstream, credentials.as_ref().map(|c| c.as_bytes()), own)?);
    }
    let credentials = match upstream.proxy.as_ref().and_then(|proxy| proxy.credentials.as_ref()) {
        Some(source) => Some(read_once("upstream.proxy.credentials", source).await?),
        None => None,
    };
    Ok(Net::new(upstream, credentials.as_ref().map(|c| c.expose()), own)?)
}
