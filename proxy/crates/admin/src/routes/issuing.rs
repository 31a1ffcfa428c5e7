//! Making a sandbox's identity, as `lazaret env` does.

use std::sync::Arc;

use http::StatusCode;
use http::header::HOST;
use http::uri::Authority;
use jiff::Timestamp;
use lazaret_engine::{Attributes, Creation, CreationError, Engine, ListenAddress, ProxyUrl, Terms};
use lazaret_rules::{KeyValues, Permission};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{aside, confirm_shared, unavailable};
use crate::call::Field;
use crate::{Actor, Call, Problem, Reply};

const MAX_PATH: usize = 4096;
const MAX_KEY: usize = 255;

/// What a gateway tells its new sandboxes.
pub struct Issuer {
    /// The gateway.
    pub engine: Arc<Engine>,
    /// Where its proxy listens.
    pub proxy: ListenAddress,
    /// Gives the path of the trust bundle, for a caller that names none. It may block.
    pub ca_path: Box<dyn Fn() -> Result<String, String> + Send + Sync>,
    /// Gives the trust bundle as it is now. It may block.
    pub bundle: Box<dyn Fn() -> Result<String, String> + Send + Sync>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CreateRequest {
    task: Option<String>,
    ttl: Option<String>,
    proxy: Option<String>,
    ca_path: Option<String>,
    #[serde(default)]
    params: KeyValues,
    #[serde(default)]
    labels: KeyValues,
}

pub(super) async fn create(issuer: Arc<Issuer>, call: Call) -> Result<Reply, Problem> {
    let (wish, engine): (CreateRequest, _) = (call.json()?, issuer.engine.clone());
    let task = choose_task_for(call.actor(), Permission::Create, &engine, wish.task.as_deref())?;
    let ttl = Field::new("ttl", wish.ttl).parse()?.unwrap_or_default();
    let proxy = match Field::new("proxy", wish.proxy).parse()? {
        Some(proxy) => proxy,
        None => likely_proxy(&issuer.proxy, &call).ok_or_else(|| {
            Problem::bad_request("`proxy` is needed: the URL at which the sandbox reaches Lazaret")
        })?,
    };
    let ca_path = match wish.ca_path {
        Some(path) if (1..=MAX_PATH).contains(&path.len()) && !path.contains(char::is_control) => {
            path
        }
        Some(_) => return Err(Problem::bad_request("`ca_path`: expected a file's path")),
        None => aside(move || (issuer.ca_path)()).await?.map_err(Problem::failed)?,
    };

    let terms = Terms { proxy, ttl, ca_path };
    let attributes = Attributes { params: wish.params, labels: wish.labels };
    let mut creation = Creation::default();
    (creation.task, creation.attributes) = (task.clone(), attributes.clone());
    (creation.actor, creation.idempotency_key) =
        (Some(call.actor().name()), idempotency_key(&call)?);
    let made = engine.create(creation, &terms).await.map_err(|error| match error {
        CreationError::Params(_) => Problem::bad_request(format!("`params`: {error}")),
        CreationError::KeyReused => Problem::new(StatusCode::CONFLICT, "key_reused", error),
        _ => unavailable(error),
    })?;
    let saving = engine.clone();
    aside(move || saving.save_list().unwrap_or_else(|error| tracing::warn!("{error}"))).await?;
    let shared = confirm_shared(&engine, &made.token.sandbox).await;
    let env: Map<_, _> = made.variables.into_iter().map(|(k, v)| (k, Value::from(v))).collect();
    let created = json!({
        "id": made.token.sandbox,
        "task": task,
        "params": attributes.params,
        "labels": attributes.labels,
        "expires": Timestamp::try_from(made.token.expires).map_err(Problem::failed)?,
        "ca_path": terms.ca_path,
        "env": env,
        "revoked": engine.revocation(&made.token.sandbox),
        "shared": shared,
    });
    Ok(Reply::json(&created)?.with_status(StatusCode::CREATED))
}

fn idempotency_key(call: &Call) -> Result<Option<String>, Problem> {
    let Some(header) = call.headers().get("idempotency-key") else { return Ok(None) };
    let key = header.to_str().ok().map(|key| key.trim().trim_matches('"'));
    let key = key.filter(|key| (1..=MAX_KEY).contains(&key.len())).ok_or_else(|| {
        Problem::bad_request(format!("`Idempotency-Key`: expected 1 to {MAX_KEY} ASCII characters"))
    })?;
    Ok(Some(key.into()))
}

pub(super) async fn bundle(issuer: Arc<Issuer>, _: Call) -> Result<Reply, Problem> {
    let bundle = aside(move || (issuer.bundle)()).await?.map_err(Problem::failed)?;
    Ok(Reply::content("application/x-pem-file", bundle))
}

/// The task that a caller named, or else the policy's only one.
pub fn choose_task(engine: &Engine, named: Option<&str>) -> Result<Arc<str>, Problem> {
    choose_among(&engine.tasks(), named)
}

/// The same among the tasks in which the caller may do that.
pub fn choose_task_for(
    actor: &Actor,
    permission: Permission,
    engine: &Engine,
    named: Option<&str>,
) -> Result<Arc<str>, Problem> {
    named.map_or(Ok(()), |name| actor.check(permission, Some(name.trim())))?;
    let mut tasks = engine.tasks();
    tasks.retain(|task| actor.may(permission, Some(task)));
    choose_among(&tasks, named)
}

fn choose_among(tasks: &[Arc<str>], named: Option<&str>) -> Result<Arc<str>, Problem> {
    let chosen = match named {
        Some(name) => tasks.iter().find(|task| ***task == *name.trim()),
        None => tasks.first().filter(|_| tasks.len() == 1),
    };
    chosen.cloned().ok_or_else(|| {
        Problem::bad_request(format!("`task`: expected one of: {}", tasks.join(", ")))
    })
}

/// The proxy's own address or, where it listens on all of them, the host that the caller named.
fn likely_proxy(listener: &ListenAddress, call: &Call) -> Option<ProxyUrl> {
    let scheme = if matches!(listener, ListenAddress::Tls(_)) { "https" } else { "http" };
    let socket = listener.socket()?;
    if !socket.ip().is_unspecified() {
        return format!("{scheme}://{socket}").parse().ok();
    }
    let named = Authority::try_from(call.headers().get(HOST)?.as_bytes()).ok()?;
    format!("{scheme}://{}:{}", named.host(), socket.port()).parse().ok()
}
