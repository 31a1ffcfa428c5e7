//! Service-account tokens: reviewed once, remembered, and never a way to flood the cluster.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use lazaret_net::Client;
use lazaret_rules::{Reason, Refusal};
use lru::LruCache;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{OnceCell, Semaphore};

use super::Cluster;
use super::cluster::{Finding, Holder, service_account_in};
use crate::identity::token::{expired, not_ours};
use crate::identity::{Claim, Proof, StateKey, unauthenticated};
use crate::snapshot::Snapshot;

const ACCEPTED_FOR: Duration = Duration::from_secs(60);
const REFUSED_FOR: Duration = Duration::from_secs(2);
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(16_384).unwrap();
const MAX_AT_ONCE: usize = 16;
const MAX_QUEUED: Duration = Duration::from_secs(5);
/// How many rejected tokens one peer may have had in one period before the cluster is not asked.
const MAX_REJECTED: (u32, Duration) = (20, Duration::from_secs(10));

/// An outcome, and until when it is cached. Callers with the same token wait for the same one.
type Answer = OnceCell<(Result<Holder, Refusal>, Instant)>;

pub(super) struct Reviewer {
    cluster: Cluster,
    /// Dropped after a failure, so that the next one has the current CA and network settings.
    client: Mutex<Option<Client>>,
    /// By the token's digest.
    answers: Mutex<LruCache<Vec<u8>, Arc<Answer>>>,
    rejected: Mutex<LruCache<Option<IpAddr>, (u32, Instant)>>,
    turns: Semaphore,
}

/// What a token says of itself. It can only get the token refused, until the cluster has vouched.
#[derive(Deserialize)]
struct Unverified {
    sub: String,
    exp: u64,
}

/// Counts a review as rejected if its caller hangs up, who could otherwise ask without end.
struct Unfinished<'a>(&'a Reviewer, Option<IpAddr>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.reject(self.1);
    }
}

impl Reviewer {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            client: Mutex::default(),
            answers: Mutex::new(LruCache::sparse(REMEMBERED)),
            rejected: Mutex::new(LruCache::sparse(REMEMBERED)),
            turns: Semaphore::new(MAX_AT_ONCE),
        }
    }

    pub(super) async fn review(
        &self,
        snapshot: &Snapshot,
        key: &StateKey,
        token: &str,
        peer: Option<IpAddr>,
    ) -> Result<Claim, Refusal> {
        let task_of = |namespace: &str, name: &str| {
            let task = snapshot.policy.clients().task_of_service_account(namespace, name).cloned();
            task.ok_or_else(|| {
                unauthenticated("the policy's `clients` do not name this service account")
            })
        };
        let said = Unverified::read(token).ok_or_else(not_ours)?;
        let (namespace, name) = service_account_in(&said.sub).ok_or_else(not_ours)?;
        task_of(namespace, name)?;
        let expires = UNIX_EPOCH.checked_add(Duration::from_secs(said.exp)).ok_or_else(not_ours)?;
        if expires <= SystemTime::now() {
            return Err(expired());
        }

        let answer = self.answer_for(key.sign("review", token.as_bytes()).as_ref(), peer)?;
        let (holder, _) = answer.get_or_init(|| self.ask(&snapshot.client, token, peer)).await;
        let Holder { namespace, name, pod, uid } = holder.clone()?;
        let task = task_of(&namespace, &name)?;
        let id = key.sandbox_of(format_args!("account:{namespace}/{name}/{uid}"), &task);
        let proof = Proof::ServiceAccount { namespace, name, pod };
        Ok(Claim { expires: Some(expires), ..Claim::new(id, task, proof) })
    }

    fn answer_for(&self, digest: &[u8], peer: Option<IpAddr>) -> Result<Arc<Answer>, Refusal> {
        let mut answers = self.answers.lock();
        let is_current =
            |answer: &&Arc<Answer>| answer.get().is_none_or(|(_, until)| Instant::now() < *until);
        if let Some(answer) = answers.get(digest).filter(is_current) {
            return Ok(answer.clone());
        }
        self.check_rejections(peer)?;
        let answer = Arc::<Answer>::default();
        answers.put(digest.to_vec(), answer.clone());
        Ok(answer)
    }

    async fn ask(
        &self,
        base: &Client,
        token: &str,
        peer: Option<IpAddr>,
    ) -> (Result<Holder, Refusal>, Instant) {
        let outcome = async {
            let turn = tokio::time::timeout(MAX_QUEUED, self.turns.acquire()).await;
            let _turn = turn.map_err(|_| unavailable())?;
            self.check_rejections(peer)?;
            let unfinished = Unfinished(self, peer);
            let answer = self.call(base, token).await;
            std::mem::forget(unfinished);
            let finding = answer.map_err(|cause| {
                self.client.lock().take();
                tracing::warn!("cannot review a service account's token: {cause}");
                unavailable()
            })?;
            match finding {
                Finding::Valid(holder) => Ok(holder),
                Finding::Invalid => Err(self.reject(peer)),
                Finding::Undecided(cause) => {
                    // Counted, since a forged token may be what the cluster fails at.
                    self.reject(peer);
                    tracing::warn!(
                        "Kubernetes failed to review a service account's token: {cause}"
                    );
                    Err(unavailable())
                }
            }
        };
        let outcome = outcome.await;
        let cached_for = if outcome.is_ok() { ACCEPTED_FOR } else { REFUSED_FOR };
        (outcome, Instant::now() + cached_for)
    }

    async fn call(&self, base: &Client, token: &str) -> Result<Finding, String> {
        let kept = self.client.lock().clone();
        let client = match kept {
            Some(client) => client,
            None => {
                let made = base.trusting(&self.cluster.credentials.join("ca.crt"));
                self.client.lock().insert(made.map_err(|error| error.to_string())?).clone()
            }
        };
        self.cluster.review(&client, token).await
    }

    fn check_rejections(&self, peer: Option<IpAddr>) -> Result<(), Refusal> {
        let (most, period) = MAX_REJECTED;
        match self.rejected.lock().get(&peer) {
            Some((count, since)) if *count >= most && since.elapsed() < period => {
                let detail = "too many of this client's tokens have been rejected";
                Err(Refusal::new(Reason::RateLimited, detail).with_retry_after(period))
            }
            _ => Ok(()),
        }
    }

    fn reject(&self, peer: Option<IpAddr>) -> Refusal {
        let mut rejected = self.rejected.lock();
        let (count, since) = rejected.get_or_insert_mut(peer, || (0, Instant::now()));
        if since.elapsed() >= MAX_REJECTED.1 {
            (*count, *since) = (0, Instant::now());
        }
        *count += 1;
        let audience = &self.cluster.audience;
        unauthenticated(format!(
            "Kubernetes does not accept this token for the audience {audience}"
        ))
    }
}

impl Unverified {
    fn read(token: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
    }
}

fn unavailable() -> Refusal {
    Refusal::new(Reason::Overloaded, "Kubernetes cannot be asked about the service account's token")
}
