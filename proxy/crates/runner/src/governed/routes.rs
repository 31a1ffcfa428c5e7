//! The admin API's routes that start a sandbox, run commands in it and stop it.

use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{Method, StatusCode};
use lazaret_admin::{Api, Call, Problem, Reply, choose_task_for};
use lazaret_monitor::Trace;
use lazaret_rules::Permission;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Arguments, CallError, Governed, GovernedRegistry, Piece, file_routes};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    task: Option<String>,
    working_folder: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Execute {
    tool: String,
    trace_id: Option<String>,
    step: Option<u64>,
    #[serde(flatten)]
    arguments: Map<String, Value>,
}

impl GovernedRegistry {
    /// Adds the routes to an API.
    pub fn offer(self: &Arc<Self>, api: Api) -> Api {
        file_routes::offer(self, api)
            .route(Method::POST, "/v1/governed", self, start)
            .route(Method::GET, "/v1/governed", self, list)
            .route(Method::POST, "/v1/governed/{id}/exec", self, execute)
            .route(Method::DELETE, "/v1/governed/{id}", self, stop)
    }
}

async fn start(registry: Arc<GovernedRegistry>, request: Call) -> Result<Reply, Problem> {
    let Start { task, working_folder } = request.json()?;
    let task =
        choose_task_for(request.actor(), Permission::Exec, &registry.engine, task.as_deref())?;
    if working_folder.is_some() && !request.actor().may(Permission::Exec, None) {
        let why = "`working_folder` needs `exec` for every task, since it could be another task's";
        return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", why));
    }
    let governed = registry.start(&task, working_folder, request.actor().name())?;
    Ok(Reply::json(&summary(&governed))?.with_status(StatusCode::CREATED))
}

async fn list(registry: Arc<GovernedRegistry>, request: Call) -> Result<Reply, Problem> {
    let mut all = registry.all();
    let may = |it: &Governed, permission| request.actor().may(permission, Some(it.sandbox.task()));
    all.retain(|it| may(it, Permission::Read) || may(it, Permission::Exec));
    let sandboxes: Vec<_> = all.iter().map(|governed| summary(governed)).collect();
    Reply::json(&json!({"sandboxes": sandboxes}))
}

async fn execute(registry: Arc<GovernedRegistry>, request: Call) -> Result<Reply, Problem> {
    let governed = named(&registry, &request)?;
    let Execute { tool, trace_id, step, arguments } = request.json()?;
    let arguments: Arguments = serde_json::from_value(arguments.into())
        .map_err(|why| Problem::bad_request(format!("the body: {why}")))?;
    let traceparent = || Trace::parse_id(request.headers().get("traceparent")?.to_str().ok()?).ok();
    let trace_id =
        trace_id.as_deref().map(Trace::parse_id).transpose().map_err(Problem::bad_request)?;
    let trace = Trace { trace_id: trace_id.or_else(traceparent), step };

    registry.record(
        &governed,
        &format!("the tool {tool} was called"),
        Some(request.actor().name()),
    );
    let call = arguments.into_call(tool, trace).map_err(problem)?;
    let mut pieces = governed.execute(&registry.launcher().await?, call).await.map_err(problem)?;
    let lines = futures_util::stream::poll_fn(move |cx| pieces.poll_recv(cx).map(|p| p.map(line)));
    Ok(Reply::stream("application/x-ndjson", lines))
}

async fn stop(registry: Arc<GovernedRegistry>, request: Call) -> Result<Reply, Problem> {
    let governed = named(&registry, &request)?;
    let (stopped, actor) = (summary(&governed), Some(request.actor().name()));
    // In a task of its own, so that a caller who leaves does not leave it half done.
    let removal = tokio::spawn(async move { registry.stop(governed.sandbox.id(), actor).await });
    removal
        .await
        .map_err(Problem::failed)?
        .map_err(|error| Problem::failed(format!("{error:#}")))?;
    Reply::json(&stopped)
}

pub(super) fn named(registry: &GovernedRegistry, request: &Call) -> Result<Arc<Governed>, Problem> {
    let governed = registry.find(&request.id()?)?;
    request.actor().check(Permission::Exec, Some(governed.sandbox.task()))?;
    Ok(governed)
}

fn summary(governed: &Governed) -> Value {
    json!({
        "id": governed.sandbox.id(),
        "task": governed.sandbox.task(),
        "working_folder": governed.working_folder.to_string_lossy(),
    })
}

fn line(piece: Piece) -> Bytes {
    let output = |name: &str, bytes: Vec<u8>| match String::from_utf8(bytes) {
        Ok(text) => json!({name: text}),
        Err(binary) => json!({format!("{name}_base64"): BASE64_STANDARD.encode(binary.as_bytes())}),
    };
    let value = match piece {
        Piece::Stdout(bytes) => output("stdout", bytes),
        Piece::Stderr(bytes) => output("stderr", bytes),
        Piece::Ended(ending) => json!(ending),
    };
    format!("{value}\n").into()
}

pub(super) fn problem(error: CallError) -> Problem {
    match error {
        CallError::UnknownTool(_) | CallError::Malformed(_) => Problem::bad_request(error),
        CallError::TaskGone(_) => Problem::not_found(error),
        CallError::Quarantined => Problem::new(StatusCode::CONFLICT, "quarantined", error),
        CallError::Busy(_) => Problem::new(StatusCode::TOO_MANY_REQUESTS, "busy", error),
    }
}
