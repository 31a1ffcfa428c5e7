//! Shutting out one sandbox, or all that have some parameters or labels.

use std::cmp::Reverse;
use std::sync::Arc;

use http::StatusCode;
use lazaret_engine::{Attributes, Engine, Group, RevocationError, RevocationInForce, SandboxId};
use lazaret_rules::{KeyValues, Permission};
use serde::Deserialize;
use serde_json::json;

use super::{aside, confirm_shared, known, unkept};
use crate::{Actor, Call, Problem, Reply};

const USUAL_PAGE: usize = 500;
const LARGEST_PAGE: usize = 5000;
/// Lifting gives access back, which a caller who only cleans up must not do.
const TO_LIFT: [Permission; 2] = [Permission::Revoke, Permission::Approve];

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
        all.retain(|it| {
            check(call.actor(), Permission::Read, it).is_ok() || may_have_made(call.actor(), it)
        });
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
    let group = Group::new(attributes, actor.only_tasks(Permission::Revoke));
    let sandboxes = engine.count_sandboxes(|it| group.contains(it.task, it.attributes));
    check_params(&engine, &group, sandboxes)?;
    let (copy, name) = (engine.clone(), Some(actor.name()));
    let id = aside(move || copy.revoke_group(name, group, &reason(why))).await?.map_err(unkept)?;
    let mut made = json!(engine.revocation_in_force(&id));
    (made["sandboxes"], made["shared"]) =
        (json!(sandboxes), json!(confirm_shared(&engine, &id).await));
    Ok(Reply::json(&made)?.with_status(StatusCode::CREATED))
}

pub(super) async fn lift(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let id: SandboxId = call.id()?;
    engine.refresh().await;
    let revocation = engine.revocation_in_force(&id);
    let revocation =
        revocation.ok_or_else(|| Problem::not_found("no such revocation is in force"))?;
    TO_LIFT.into_iter().try_for_each(|permission| check(call.actor(), permission, &revocation))?;
    let (copies, actor) = ((engine.clone(), id.clone()), Some(call.actor().name()));
    aside(move || copies.0.lift(actor, &copies.1)).await?.map_err(unkept)?;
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
    let task = known(&engine, &id).await.map(|sandbox| sandbox.report.task);
    let known = task.is_some();
    let task = task.or_else(|| engine.revocation_in_force(&id)?.task);
    needed.iter().try_for_each(|permission| call.actor().check(*permission, task.as_deref()))?;
    let copies = (engine.clone(), id.clone());
    aside(move || act(&copies.0, &copies.1)).await?.map_err(unkept)?;
    let (shared, revoked) = (confirm_shared(&engine, &id).await, engine.revocation(&id));
    Reply::json(&json!({"id": id, "revoked": revoked, "known": known, "shared": shared}))
}

/// The caller needs the permission in every task that the revocation reaches.
fn check(
    actor: &Actor,
    permission: Permission,
    revocation: &RevocationInForce,
) -> Result<(), Problem> {
    match revocation.group.as_ref().and_then(|group| group.tasks.as_ref()) {
        Some(tasks) => tasks.iter().try_for_each(|task| actor.check(permission, Some(task))),
        None => actor.check(permission, revocation.task.as_deref()),
    }
}

fn may_have_made(actor: &Actor, revocation: &RevocationInForce) -> bool {
    check(actor, Permission::Revoke, revocation).is_ok()
}

/// A misspelt name would revoke nobody, and look like success.
fn check_params(engine: &Engine, group: &Group, sandboxes: usize) -> Result<(), Problem> {
    let is_declared = |name: &str| {
        engine
            .with_policy(|it| it.tasks().flat_map(|task| task.params()).any(|it| it.name() == name))
    };
    match group.attributes.params.iter().find(|(name, _)| sandboxes == 0 && !is_declared(name)) {
        Some((name, _)) => Err(Problem::bad_request(format!("no task has a parameter `{name}`"))),
        None => Ok(()),
    }
}

fn reason(why: Option<String>) -> String {
    why.filter(|why| !why.trim().is_empty()).unwrap_or("by the operator".into())
}
