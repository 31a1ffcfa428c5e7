//! What a caller of the admin API needs from Valkey, or from another replica, before it is answered.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::connection::{Batch, Reply};
use super::{Fleet, SETTLE};
use crate::caller::shared_usage::StoredUsage;
use crate::caller::{Answer, AnswerError, Question};
use crate::identity::SandboxId;
use crate::registry::Listing;

/// In seconds. By then every replica has long had the sandbox's listing.
const REQUEST_KEPT_FOR: u32 = 600;

/// Commands that are sent at the end of the next round, and who waits for their replies.
pub(super) type Errand = (Batch, oneshot::Sender<Vec<Reply>>);

impl Fleet {
    /// Waits until this replica knows all that Valkey knew at the call, but for the listings that
    /// it is still reading after its start. Returns false if Valkey does not answer.
    pub(crate) async fn refresh(&self) -> bool {
        self.membership.get().is_none() || self.send(Batch::default()).await.is_some()
    }

    /// What each sandbox has used through all replicas. Nothing if Valkey does not answer.
    /// The budgets of those that are served here are brought up to date too.
    pub(crate) async fn usage_of(&self, ids: impl Iterator<Item = &SandboxId>) -> Vec<StoredUsage> {
        let mut batch = Batch::default();
        for id in ids {
            if let Some(usage) = self
                .registry
                .get(id)
                .as_ref()
                .and_then(|it| it.account.budget.shared_usage.as_ref())
            {
                usage.ask();
                self.ask_about(id);
            }
            batch.add(&[
                &"ZRANGE",
                &format!("{}sandbox:{id}", self.prefix),
                &0,
                &-1,
                &"WITHSCORES",
            ]);
        }
        let replies = self.send(batch).await.unwrap_or_default();
        replies.iter().map(|reply| StoredUsage::of(reply.scores())).collect()
    }

    /// Of all the sandboxes that replicas propose for one request, the first. `None` if Valkey
    /// cannot tell.
    pub(crate) async fn first_for_request(&self, proposed: Listing) -> Option<Listing> {
        let (Some(request), Some(_)) = (&proposed.request, self.membership.get()) else {
            return Some(proposed);
        };
        // Valkey has forgotten an older request, which only its listing then shows.
        self.has_listings().then_some(())?;
        let (mut batch, key) = (Batch::default(), format!("{}request:{request}", self.prefix));
        let json = serde_json::to_string(&proposed).ok()?;
        batch.add(&[&"SET", &key, &json, &"NX", &"EX", &REQUEST_KEPT_FOR]);
        let first = batch.add(&[&"GET", &key]);
        serde_json::from_str(&self.send(batch).await?[first].strings().concat()).ok()
    }

    /// Has another replica carry out an answer. `None` if that has not said so in time.
    pub(crate) async fn relay_answer(
        &self,
        to: SandboxId,
        answer: (String, Answer),
        actor: Option<Arc<str>>,
    ) -> Option<Result<Question, AnswerError>> {
        let membership = self.membership.get().filter(|membership| membership.is_connected())?;
        let id = self.peers.relay(to, answer, actor);
        membership.wait_until(SETTLE, || self.peers.outcome(&id).is_some()).await;
        self.peers.outcome(&id)
    }

    async fn send(&self, commands: Batch) -> Option<Vec<Reply>> {
        let membership = self.membership.get().filter(|membership| membership.is_connected())?;
        let (asker, replies) = oneshot::channel();
        self.errands.lock().push((commands, asker));
        membership.needs_sync.notify_one();
        tokio::time::timeout(SETTLE, replies).await.ok()?.ok()
    }
}
