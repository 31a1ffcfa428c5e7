//! Refreshes all the secrets of one policy.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use lazaret_net::Client;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::task::Progress;
use super::{Identity, Member, Outcome, SecretHandle, SourceGroup, Subscription, whole};
use crate::SourceError;
use crate::slot::Slot;
use crate::source::Stores;

const READS_AT_ONCE: usize = 16;
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// Keeps its slots up to date until it is dropped.
pub(crate) struct Refresher {
    handles: HashMap<Identity, SecretHandle>,
    pub(crate) stores: Arc<Stores>,
    tasks: Mutex<JoinSet<()>>,
}

impl Refresher {
    /// Reads every secret. A source that fails is an error, unless `previous` already has
    /// its value: an outage must not keep a stricter policy from loading.
    pub(crate) async fn open(
        subscriptions: &[Subscription],
        client: &Client,
        previous: Option<&Refresher>,
    ) -> Result<Refresher, SourceError> {
        let stores = Arc::new(Stores::new(client, previous.map(|refresher| &*refresher.stores)));
        let groups = group_by_source(subscriptions, previous);
        let began = Instant::now();
        let outcomes = read_all(&groups, &stores).await;

        let members = groups.iter().flat_map(|group| &group.members);
        let mut required =
            members.zip(outcomes.iter().flatten()).filter(|(member, _)| !member.slot.is_set());
        if let Some(error) = required.find_map(|(_, outcome)| outcome.as_ref().err()) {
            if previous.is_none() {
                release(&stores).await;
            }
            return Err(error.clone());
        }

        let (mut handles, mut tasks) = (HashMap::new(), JoinSet::new());
        for (group, outcomes) in groups.into_iter().zip(outcomes) {
            let mut progress = Progress::new();
            group.apply(outcomes, began, &mut progress);
            for Member { subscription, slot } in &group.members {
                handles.insert(
                    subscription.identity.clone(),
                    SecretHandle {
                        slot: slot.clone(),
                        rejections: group.rejections.clone(),
                        on_demand: None,
                    },
                );
            }
            let stores = stores.clone();
            tasks.spawn(async move { group.keep_fresh(|| stores.clone(), progress, None).await });
        }
        tasks.spawn(keep_logins(stores.clone()));
        Ok(Refresher { handles, stores, tasks: Mutex::new(tasks) })
    }

    /// Reads every secret once, keeps nothing, and returns each outcome. `false` is an optional
    /// secret that is not set.
    pub(crate) async fn try_each(
        subscriptions: &[Subscription],
        client: &Client,
    ) -> Vec<(Identity, Result<bool, SourceError>)> {
        let (stores, groups) = (Stores::new(client, None), group_by_source(subscriptions, None));
        let outcomes = read_all(&groups, &stores).await.into_iter().flatten();
        release(&stores).await;
        let identities = groups
            .into_iter()
            .flat_map(|group| group.members)
            .map(|member| member.subscription.identity);
        identities.zip(outcomes.map(|outcome| outcome.map(|value| value.is_some()))).collect()
    }

    /// The handle of a subscription that this was opened with.
    pub(crate) fn handle(&self, subscription: &Subscription) -> SecretHandle {
        self.handles[&subscription.identity].clone()
    }

    /// The same for any subscription.
    pub(crate) fn find(&self, subscription: &Subscription) -> Option<SecretHandle> {
        self.handles.get(&subscription.identity).cloned()
    }

    pub(crate) fn for_each(&self, mut visit: impl FnMut(&Arc<str>, &Slot)) {
        self.handles.iter().for_each(|(identity, handle)| visit(&identity.name, &handle.slot));
    }

    /// Stops refreshing, and revokes leases and logins.
    pub(crate) async fn close(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        release(&self.stores).await;
    }

    /// The slot of `identity`, or a new one that still scrubs the values of secrets with its name.
    fn inherit(&self, identity: &Identity) -> Arc<Slot> {
        self.handles.get(identity).map(|handle| handle.slot.clone()).unwrap_or_else(|| {
            let same_name = self.handles.iter().filter(|(other, _)| other.name == identity.name);
            Arc::new(Slot::remembering(same_name.map(|(_, handle)| &*handle.slot)))
        })
    }
}

/// One group for each source, in the order of their first mention.
fn group_by_source(
    subscriptions: &[Subscription],
    previous: Option<&Refresher>,
) -> Vec<SourceGroup> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for subscription in subscriptions {
        let source = whole(&subscription.identity.source);
        let position = *positions.entry(source).or_insert_with(|| {
            groups.push(SourceGroup {
                source: source.clone(),
                members: Vec::new(),
                rejections: Arc::default(),
            });
            groups.len() - 1
        });
        let members = &mut groups[position].members;
        match members
            .iter_mut()
            .find(|member| member.subscription.identity == subscription.identity)
        {
            Some(member) => member.subscription.merge(subscription),
            None => {
                let slot = previous
                    .map(|refresher| refresher.inherit(&subscription.identity))
                    .unwrap_or_default();
                members.push(Member { subscription: subscription.clone(), slot });
            }
        }
    }
    groups
}

async fn read_all(groups: &[SourceGroup], stores: &Stores) -> Vec<Vec<Outcome>> {
    let reads: Vec<_> = groups.iter().map(|group| group.read_first(stores).boxed()).collect();
    stream::iter(reads).buffered(READS_AT_ONCE).collect().boxed().await
}

async fn keep_logins(stores: Arc<Stores>) {
    loop {
        sleep_until(stores.keep_logins().await).await;
    }
}

async fn release(stores: &Stores) {
    if timeout(CLOSING_TIME, stores.close()).await.is_err() {
        tracing::warn!(
            "a secret manager did not answer within {CLOSING_TIME:?}; its leases are left to expire"
        );
    }
}
