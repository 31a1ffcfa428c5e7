//! Shutting out one sandbox, or all that have some parameters or labels.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use lazaret_engine::{Attributes, Engine, Group, RevocationError, RevocationInForce, SandboxId};
use lazaret_rules::{KeyValues, Permission, Task};
use serde::Deserialize;
use serde_json::json;

use super::{aside, cannot_tell, confirm_shared, known_to, unkept};
use crate::{Actor, Call, Problem, Reply};

const USUAL_PAGE: usize = 500;
const LARGEST_PAGE: usize = 5000;
/// Lifting gives access back, which a caller who only cleans up must not do.
const TO_LIFT: [Permission; 2] = [Permission::Revoke, Permission::Approve];

const LOOK_UP: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RevokeRequest {
    why: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GroupRequest {
    #[serde(default)]
    params: KeyValues,
    #[serde(default)]
    labels: KeyValues,
    why: Option<String>,
}

pub(super) async fn list(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let [order, after, limit] = call.query(["order", "after", "limit"])?;
    let by_recency = order.choice(&[("id", false), ("recent", true)])?.unwrap_or(false);
    let (after, limit) = (after.parse::<SandboxId>()?, limit.count(USUAL_PAGE, LARGEST_PAGE)?);
    engine.refresh().await;
    aside(move || {
        let mut all = engine.revocations();
        let may_see = |task: &Reached| {
            let may = |permission| call.actor().may(permission, task.as_deref());
            may(Permission::Read) || may(Permission::Revoke)
        };
        if !may_see(&None) {
            all.retain(|it| tasks_reached(&engine, it).iter().any(may_see));
        }
        let total = all.len();
        all.retain(|it| after.as_ref().is_none_or(|after| it.id > *after));
        all.sort_by(|a, b| a.id.cmp(&b.id));
        if by_recency {
            all.sort_by_key(|it| Reverse(it.revocation.time));
        }
        all.truncate(limit);
        Reply::json(&json!({"total": total, "revocations": all}))
    })
    .await?
}

pub(super) async fn revoke_group(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let GroupRequest { params, labels, why } = call.json()?;
    let (attributes, actor) = (Attributes { params, labels }, call.actor());
    if attributes.is_empty() {
        return Err(Problem::bad_request(
            "give `params` or `labels`, which a sandbox must all have",
        ));
    }
    engine.refresh().await;
    let mut group = Group::new(attributes, None);
    // Left open where that takes no further right, so that it also holds in tasks that come later.
    if check(actor, Permission::Revoke, &tasks_of(&engine, &group)).is_err() {
        group = Group::new(group.attributes, actor.only_tasks(Permission::Revoke));
    }
    let count = async || {
        let members = || engine.count_sandboxes(|it| group.contains(it.task, it.attributes));
        engine.wait_for_listings().await.then(members)
    };
    // A sandbox may have a value that the policy has since stopped taking.
    if let Err(problem) = check_params(&engine, &group)
        && count().await == Some(0)
    {
        return Err(problem);
    }
    let (copies, name) = ((engine.clone(), group.clone()), Some(actor.name()));
    let revoke = move || copies.0.revoke_group(name, copies.1, &reason(why));
    let id = aside(revoke).await?.map_err(unkept)?;
    let mut made = json!(engine.revocation_in_force(&id));
    (made["sandboxes"], made["shared"]) =
        (json!(count().await), json!(confirm_shared(&engine, &id).await));
    Ok(Reply::json(&made)?.with_status(StatusCode::CREATED))
}

pub(super) async fn lift(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let id: SandboxId = call.id()?;
    let is_certain = engine.refresh().await;
    let (copies, actor) = ((engine.clone(), id.clone()), call.actor());
    let outcome = match engine.revocation_in_force(&id) {
        Some(revocation) => {
            let tasks = tasks_reached(&engine, &revocation);
            TO_LIFT.into_iter().try_for_each(|it| check(actor, it, &tasks))?;
            let name = Some(actor.name());
            aside(move || copies.0.lift(name, &copies.1)).await?
        }
        None if engine.is_lifted(&id) => aside(move || copies.0.keep_decisions()).await?,
        None if is_certain => return Err(Problem::not_found("there is no such revocation")),
        None => return Err(cannot_tell()),
    };
    outcome.map_err(unkept)?;
    Reply::json(&json!({"id": id, "shared": confirm_shared(&engine, &id).await}))
}

pub(super) async fn revoke(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let (RevokeRequest { why }, actor) = (call.json()?, Some(call.actor().name()));
    let revoke = move |engine: &Engine, id: &SandboxId| engine.revoke_as(actor, id, &reason(why));
    change(engine, &call, &[Permission::Revoke], revoke).await
}

pub(super) async fn reinstate(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let actor = Some(call.actor().name());
    // The revocation may have been made at another replica a moment ago.
    engine.refresh().await;
    change(engine, &call, &TO_LIFT, move |engine, id| engine.reinstate_as(actor, id)).await
}

async fn change(
    engine: Arc<Engine>,
    call: &Call,
    needed: &[Permission],
    act: impl FnOnce(&Engine, &SandboxId) -> Result<(), RevocationError> + Send + 'static,
) -> Result<Reply, Problem> {
    let id: SandboxId = call.id()?;
    let known = known_to(call.actor(), &engine, &id);
    // A revocation does not wait until a replica that has just started has read a long list.
    let known = match tokio::time::timeout(LOOK_UP, known).await {
        Ok(known) => known?,
        Err(_) if call.actor().may(Permission::Revoke, None) => engine.known(&id),
        Err(_) => return Err(cannot_tell()),
    };
    let task = known.map(|sandbox| sandbox.report.task);
    let known = task.is_some();
    let task = task.or_else(|| engine.revocation_in_force(&id)?.task);
    needed.iter().try_for_each(|permission| call.actor().check(*permission, task.as_deref()))?;
    let copies = (engine.clone(), id.clone());
    aside(move || act(&copies.0, &copies.1)).await?.map_err(unkept)?;
    let (shared, revoked) = (confirm_shared(&engine, &id).await, engine.revocation(&id));
    Reply::json(&json!({"id": id, "revoked": revoked, "known": known, "shared": shared}))
}

/// A task, or with `None` any.
type Reached = Option<Arc<str>>;

fn check(actor: &Actor, permission: Permission, tasks: &[Reached]) -> Result<(), Problem> {
    tasks.iter().try_for_each(|task| actor.check(permission, task.as_deref()))
}

fn tasks_reached(engine: &Engine, revocation: &RevocationInForce) -> Vec<Reached> {
    revocation
        .group
        .as_ref()
        .map_or_else(|| vec![revocation.task.clone()], |it| tasks_of(engine, it))
}

/// The tasks that can have a sandbox of the group. Never none, which would need no right.
fn tasks_of(engine: &Engine, group: &Group) -> Vec<Reached> {
    let can_have = |task: &&Arc<Task>| {
        let declares = |name| task.params().iter().any(|param| param.name() == name);
        is_among(task, group) && group.attributes.params.iter().all(|(name, _)| declares(name))
    };
    let tasks: Vec<_> = engine
        .with_policy(|it| it.tasks().filter(can_have).map(|it| Some(it.name().clone())).collect());
    match &group.tasks {
        _ if !tasks.is_empty() => tasks,
        Some(named) if !named.is_empty() => named.iter().cloned().map(Some).collect(),
        _ => vec![None],
    }
}

fn is_among(task: &Task, group: &Group) -> bool {
    group.tasks.as_ref().is_none_or(|tasks| tasks.contains(task.name()))
}

/// A misspelt name or value would revoke nobody, and look like success.
fn check_params(engine: &Engine, group: &Group) -> Result<(), Problem> {
    engine.with_policy(|policy| {
        for (name, value) in group.attributes.params.iter() {
            let params = policy.tasks().filter(|it| is_among(it, group)).flat_map(|it| it.params());
            let params = Vec::from_iter(params.filter(|param| param.name() == name));
            let why = match params.first() {
                None => format!("no task of yours has a parameter `{name}`"),
                Some(_) if params.iter().any(|param| param.accepts(value)) => continue,
                Some(param) => format!("the parameter `{name}` must match {}", param.expression()),
            };
            return Err(Problem::bad_request(why));
        }
        Ok(())
    })
}

fn reason(why: Option<String>) -> String {
    why.filter(|why| !why.trim().is_empty()).unwrap_or("by the operator".into())
}
