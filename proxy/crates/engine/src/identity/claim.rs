//! Who a caller has been shown to be, and by what.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use lazaret_rules::Clients;
use serde::{Deserialize, Serialize};

use super::{Attributes, SandboxId, Signer, StateKey, Token};

/// A caller whose identity has been checked.
pub(crate) struct Claim {
    pub(crate) id: SandboxId,
    pub(crate) task: Arc<str>,
    pub(crate) proof: Proof,
    pub(crate) expires: Option<SystemTime>,
    pub(crate) attributes: Attributes,
    /// The key that its token was signed with.
    pub(crate) signer: Option<Signer>,
}

/// How a sandbox is recognised.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Proof {
    /// This process started it.
    Process,
    /// It shows a token that the state key signed.
    Token,
    /// It calls a listener that asks for no token.
    Listener {
        /// Its source address, or the name that all the listener's callers share.
        caller: String,
    },
    /// It calls from a network under the policy's `clients`.
    Network {
        /// Its source address.
        address: IpAddr,
    },
    /// Kubernetes vouches for its token.
    ServiceAccount {
        /// The account's namespace.
        namespace: String,
        /// The account's name.
        name: String,
        /// The pod that the token is bound to.
        pod: Option<String>,
    },
}

impl Claim {
    pub(crate) fn new(id: SandboxId, task: Arc<str>, proof: Proof) -> Self {
        Self { id, task, proof, expires: None, attributes: Attributes::default(), signer: None }
    }

    pub(crate) fn of_listener(
        key: &StateKey,
        task: &Arc<str>,
        name: Option<&Arc<str>>,
        peer: Option<IpAddr>,
    ) -> Self {
        let caller = match (name, peer) {
            (Some(name), _) => format!("name:{name}"),
            (None, Some(address)) => address.to_string(),
            (None, None) => "socket".to_owned(),
        };
        let id = key.sandbox_of(&caller, task);
        Self::new(id, task.clone(), Proof::Listener { caller })
    }

    pub(crate) fn of_network(key: &StateKey, task: Arc<str>, address: IpAddr) -> Self {
        let id = key.sandbox_of(format_args!("network:{address}"), &task);
        Self::new(id, task, Proof::Network { address })
    }
}

impl From<Token> for Claim {
    fn from(Token { sandbox, task, expires }: Token) -> Self {
        Self { expires: Some(expires), ..Self::new(sandbox, task, Proof::Token) }
    }
}

impl Proof {
    /// Whether a policy with these `clients` would still give the sandbox its task.
    pub(crate) fn holds(&self, task: &Arc<str>, clients: &Clients) -> bool {
        match self {
            Self::Process | Self::Token | Self::Listener { .. } => true,
            Self::Network { address } => clients.task_of_address(*address) == Some(task),
            Self::ServiceAccount { namespace, name, .. } => {
                clients.task_of_service_account(namespace, name) == Some(task)
            }
        }
    }
}
