//! Which sandbox is calling.

mod cluster;
mod credentials;
mod review;

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use http::HeaderValue;
use ipnet::IpNet;
use lazaret_rules::Refusal;

pub use self::cluster::Cluster;
use self::credentials::Credentials;
use self::review::Reviewer;
use crate::caller::Caller;
use crate::fleet::Fleet;
use crate::identity::token::not_ours;
use crate::identity::{Attributes, Claim, StateKey, Token, unauthenticated};
use crate::registry::Registry;
use crate::snapshot::CurrentPolicy;

/// Whom a listener lets in.
#[derive(Clone)]
pub enum Admission {
    /// The listener is inside this sandbox, so nobody else can reach it.
    Only(Arc<Caller>),
    /// Whoever shows a token, and whoever the policy's `clients` name.
    Token,
    /// The same, but a caller in `clients` that shows no token is a sandbox of `task`.
    Address {
        /// The task of those sandboxes.
        task: Arc<str>,
        /// The networks that need no token. Nor does a caller on a Unix socket.
        clients: Arc<[IpNet]>,
        /// Makes them all one sandbox, whose id follows from this name. Otherwise each address is one.
        name: Option<Arc<str>>,
    },
}

pub(crate) struct Authenticator {
    pub(crate) key: ArcSwap<StateKey>,
    /// For the sandboxes that an [`Admission::Address`] lets in.
    pub(crate) listener_attributes: OnceLock<Attributes>,
    pub(crate) fleet: Arc<Fleet>,
    policy: CurrentPolicy,
    registry: Arc<Registry>,
    reviewer: OnceLock<Reviewer>,
}

impl Authenticator {
    pub(crate) fn new(
        key: StateKey,
        policy: CurrentPolicy,
        registry: Arc<Registry>,
        fleet: Arc<Fleet>,
    ) -> Self {
        let (key, (listener_attributes, reviewer)) =
            (ArcSwap::from_pointee(key), Default::default());
        Self { key, listener_attributes, fleet, policy, registry, reviewer }
    }

    pub(crate) fn trust_cluster(&self, cluster: Cluster) {
        self.reviewer.get_or_init(|| Reviewer::new(cluster));
    }

    /// Finds a caller's sandbox, with budgets that are fit to decide by.
    pub(crate) async fn identify(
        &self,
        admission: &Admission,
        peer: Option<IpAddr>,
        credentials: Option<&HeaderValue>,
    ) -> Result<Arc<Caller>, Refusal> {
        let sandbox = match credentials.filter(|_| !matches!(admission, Admission::Only(_))) {
            None => self.identify_without_token(admission, peer)?,
            Some(header) => self.accept_claim(match Credentials::read(header)? {
                Credentials::Token(text) => Token::claim(&text, &self.key.load())?,
                Credentials::ServiceAccount(text) => {
                    let (reviewer, snapshot) =
                        (self.reviewer.get().ok_or_else(not_ours)?, self.policy.load_full());
                    Box::pin(reviewer.review(&snapshot, &self.key.load_full(), &text, peer)).await?
                }
            })?,
        };
        self.fleet.catch_up(&sandbox.account).await;
        Ok(sandbox)
    }

    /// What a token says if it is genuine, even where its sandbox is refused.
    pub(crate) fn claim_in(&self, credentials: &HeaderValue) -> Option<Claim> {
        match Credentials::read(credentials).ok()? {
            Credentials::Token(text) => Token::claim(&text, &self.key.load()).ok(),
            Credentials::ServiceAccount(_) => None,
        }
    }

    /// Finds the sandbox of a caller that shows no token.
    pub(crate) fn identify_without_token(
        &self,
        admission: &Admission,
        peer: Option<IpAddr>,
    ) -> Result<Arc<Caller>, Refusal> {
        let claim = match admission {
            Admission::Only(sandbox) => return Ok(sandbox.clone()),
            Admission::Address { task, clients, name }
                if peer.is_none_or(|peer| clients.iter().any(|net| net.contains(&peer))) =>
            {
                let attributes = self.listener_attributes.get().cloned().unwrap_or_default();
                Some(Claim {
                    attributes,
                    ..Claim::of_listener(&self.key.load(), task, name.as_ref(), peer)
                })
            }
            _ => peer.and_then(|peer| {
                let task = self.policy.load().policy.clients().task_of_address(peer)?.clone();
                Some(Claim::of_network(&self.key.load(), task, peer))
            }),
        };
        let unknown = || unauthenticated("the proxy needs the token that `lazaret env` prints");
        self.accept_claim(claim.ok_or_else(unknown)?)
    }

    fn accept_claim(&self, claim: Claim) -> Result<Arc<Caller>, Refusal> {
        self.policy.load().written(&claim.task)?;
        self.registry.register(claim)
    }
}
