//! Listing sandboxes, and deleting one.

use std::sync::Arc;

use http::StatusCode;
use lazaret_engine::{Attributes, Engine, Order, Proof, SandboxId, Summary};
use lazaret_rules::Permission;
use serde_json::json;

use super::{aside, confirm_shared, known_to, learn_of, unavailable, unkept};
use crate::{Call, Problem, Reply};

const USUAL_PAGE: usize = 500;
const LARGEST_PAGE: usize = 5000;
const ORDERS: [(&str, Order); 3] =
    [("id", Order::Id), ("recent", Order::Recent), ("trouble", Order::Trouble)];

pub(super) async fn list(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let [task, param, label, search, order, after, limit] =
        call.query(["task", "param", "label", "search", "order", "after", "limit"])?;
    let wanted = Attributes { params: param.key_values()?, labels: label.key_values()? };
    let (order, words) = (order.choice(&ORDERS)?.unwrap_or_default(), search.words()?);
    let (after, limit) = (after.parse::<SandboxId>()?, limit.count(USUAL_PAGE, LARGEST_PAGE)?);
    let is_wanted = move |it: Summary<'_>| {
        task.text.as_deref().is_none_or(|task| it.task == task)
            && it.attributes.includes(&wanted)
            && call.actor().may(Permission::Read, Some(it.task))
            && (words.is_empty() || {
                let text = searchable(&it);
                words.iter().all(|word| text.contains(word))
            })
    };
    if !engine.wait_for_listings().await {
        return Err(unavailable("this replica has not yet read the list from Valkey"));
    }
    engine.refresh().await;
    let copy = engine.clone();
    let selection = aside(move || copy.select(is_wanted, (order, after.as_ref(), limit))).await?;
    let (total, page) = (selection.total, engine.page(selection).await);
    Reply::json(&json!({"total": total, "sandboxes": page}))
}

pub(super) async fn one(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let id = call.id()?;
    learn_of(&engine, &id).await?;
    let sandbox = engine.find(&id).await;
    let sandbox = sandbox.ok_or_else(|| Problem::not_found("there is no such sandbox"))?;
    call.actor().check(Permission::Read, Some(&sandbox.report.task))?;
    let shared = engine.shared_use(&sandbox).await;
    let mut answer = json!(sandbox);
    answer["shared_limits"] = json!(shared);
    Reply::json(&answer)
}

pub(super) async fn delete(engine: Arc<Engine>, call: Call) -> Result<Reply, Problem> {
    let id: SandboxId = call.id()?;
    let known = known_to(call.actor(), &engine, &id).await?.map(|sandbox| sandbox.report);
    let conflict = |why| Err(Problem::new(StatusCode::CONFLICT, "not_deletable", why));
    let (copy, name) = ((engine.clone(), id.clone()), call.actor().name());
    // A caller that repeats the call learns no more than the first told it.
    if known.is_none() && engine.is_deleted(&id) {
        aside(move || copy.0.keep_decisions()).await?.map_err(unkept)?;
    } else {
        if known.is_none() && !call.actor().may(Permission::Revoke, None) {
            return Err(Problem::not_found("there is no such sandbox, or its token has expired"));
        }
        call.actor().check(Permission::Revoke, known.as_ref().map(|it| &*it.task))?;
        match known.as_ref().map_or(&Proof::Token, |it| &it.identity) {
            Proof::Token => {}
            Proof::Process => return conflict("this process runs the sandbox: stop it instead"),
            _ => return conflict("it has no token, and would come back: revoke it instead"),
        }
        aside(move || copy.0.delete(Some(name), &copy.1)).await?.map_err(unkept)?;
    }
    let shared = confirm_shared(&engine, &id).await;
    Reply::json(&json!({"id": id, "known": known.is_some(), "shared": shared}))
}

fn searchable(Summary { id, task, attributes, identity, .. }: &Summary<'_>) -> String {
    let caller = match identity {
        Proof::ServiceAccount { namespace, name, pod } => {
            format!("{namespace}/{name} {}", pod.as_deref().unwrap_or_default())
        }
        Proof::Network { address } => address.to_string(),
        Proof::Listener { caller } => caller.clone(),
        Proof::Process | Proof::Token => String::new(),
    };
    format!("{id} {task} {} {} {caller}", attributes.params, attributes.labels).to_lowercase()
}
