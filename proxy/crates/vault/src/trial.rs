//! Tries a policy's sources, for `lazaret doctor`.

use std::collections::HashSet;
use std::sync::Arc;

use lazaret_net::Client;
use lazaret_rules::{Policy, Source, Task};

use crate::SourceError;
use crate::refresh::{Refresher, Subscription};
use crate::vault::{subscription, subscriptions_of};

/// The outcome for one secret. It holds no value.
pub struct Trial {
    /// The secret's name.
    pub name: Arc<str>,
    /// Its source, as some task uses it.
    pub source: Source,
    /// Whether it has a value. Only an optional one can lack it without an error.
    pub outcome: Result<bool, SourceError>,
}

/// Reads every secret that depends on no parameter and every judge's key once, and revokes
/// whatever that leased.
pub async fn try_sources(policy: &Policy, client: &Client) -> Vec<Trial> {
    let (mut subscriptions, mut granted) = (Vec::new(), HashSet::new());
    for task in policy.tasks_and_tools() {
        for spec in task.secrets() {
            granted.insert(spec.name());
            subscriptions.push(subscription(spec, spec.source().for_task(task)));
        }
    }
    let unused = policy.secrets().filter(|spec| !granted.contains(spec.name()));
    subscriptions.extend(unused.map(|spec| subscription(spec, spec.source().clone())));
    for judge in policy.judges() {
        let name = format!("judges.{}.key", judge.name);
        subscriptions.extend(judge.key.iter().map(|source| Subscription::own(&name, source)));
    }
    subscriptions.retain(|it| !it.identity.source.has_params());
    try_each(&subscriptions, client).await
}

/// The same for the secrets of one task, such as [`Task::with_params`] makes.
pub async fn try_sources_of(task: &Task, client: &Client) -> Vec<Trial> {
    try_each(&Vec::from_iter(subscriptions_of(task)), client).await
}

async fn try_each(subscriptions: &[Subscription], client: &Client) -> Vec<Trial> {
    let tried = Refresher::try_each(subscriptions, client).await.into_iter();
    tried
        .map(|(identity, outcome)| Trial { name: identity.name, source: identity.source, outcome })
        .collect()
}
