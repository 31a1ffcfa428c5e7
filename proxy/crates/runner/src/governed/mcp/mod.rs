//! A task's tools, as a Model Context Protocol server.

mod endpoint;
mod paced;
mod transcript;

use std::fmt::Write as _;
use std::sync::Arc;
use std::time::Duration;

use lazaret_monitor::Trace;
use lazaret_rules::{CallVariable, Tool};
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, RequestMetaObject,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, MissedTickBehavior, interval_at};

pub use self::endpoint::{bridge, is_offered_here};
use self::paced::Paced;
use self::transcript::Transcript;
use super::call::MAX_CALL_BYTES;
use super::{Arguments, CallError, Governed, ToolCall};
use crate::launch::Launcher;
use crate::launch::Ready;

const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// Can call one sandbox's tools, and nothing else.
#[derive(Clone)]
pub struct ToolServer {
    governed: Arc<Governed>,
    launcher: Arc<Launcher>,
}

impl ToolServer {
    /// Offers the tools of this sandbox's task.
    pub fn of(ready: &Ready) -> Self {
        let Ready { launcher, sandbox, working_folder, home } = ready;
        let governed = Governed::new(sandbox.clone(), working_folder.clone(), home.clone());
        Self { governed, launcher: launcher.clone() }
    }

    /// Kills the commands that still run, and waits for their lines in the trail.
    pub async fn stop(&self) {
        self.governed.stop().await;
    }

    /// Speaks one JSON message a line, until the client is done.
    pub async fn converse(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> anyhow::Result<()> {
        let transport = AsyncRwTransport::new_server(input, output);
        self.serve(Paced::new(transport.with_max_line_length(MAX_CALL_BYTES)))
            .await?
            .waiting()
            .await?;
        Ok(())
    }

    async fn call(
        &self,
        call: ToolCall,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult, CallError> {
        let mut pieces = self.governed.execute(&self.launcher, call).await?;
        let (mut transcript, started) = (Transcript::default(), Instant::now());
        let mut ticks = interval_at(started + PROGRESS_EVERY, PROGRESS_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                piece = pieces.recv() => match piece {
                    Some(piece) => transcript.add(piece),
                    None => return Ok(transcript.into_result()),
                },
                // Also for a silent command, since clients time out a call that reports nothing.
                _ = ticks.tick() => if let Some(token) = context.meta.get_progress_token() {
                    let seconds = started.elapsed().as_secs_f64().floor();
                    let mut progress = ProgressNotificationParam::new(token, seconds);
                    progress.message = transcript.latest_line();
                    let _ = context.peer.notify_progress(progress).await;
                },
            }
        }
    }
}

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lazaret", env!("CARGO_PKG_VERSION")))
            .with_instructions(
                "Each tool runs one command in a sandbox. Files persist between calls.",
            )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let task = self.launcher.engine.task(self.governed.sandbox.task());
        let tools = task.iter().flat_map(|task| task.tools()).map(|tool| describe(tool));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // The model reads a failed result and can mend its call, which it cannot after an error.
        let failed = |why: String| Ok(CallToolResult::error(vec![ContentBlock::text(why)]).into());
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let arguments: Arguments = match serde_json::from_value(arguments) {
            Ok(arguments) => arguments,
            Err(error) => return failed(format!("{error}: give `command` as a list of words")),
        };
        let call = arguments.into_call(request.name.into_owned(), trace(&context.meta));
        match context.ct.run_until_cancelled(async { self.call(call?, &context).await }).await {
            Some(Ok(result)) => Ok(result.into()),
            Some(Err(CallError::UnknownTool(error))) => {
                Err(ErrorData::invalid_params(error.to_string(), None))
            }
            Some(Err(error)) => failed(error.to_string()),
            None => failed("the call was cancelled".into()),
        }
    }
}

fn describe(tool: &Tool) -> model::Tool {
    let mut description = tool.description().map(|text| format!("{text}\n")).unwrap_or_default();
    description += match tool.task().observes() {
        true => "Runs any command, with no shell.",
        false => "Runs one of these commands, with no shell:",
    };
    for command in tool.commands() {
        let _ = write!(description, "\n- {command}");
    }
    let mut schema = json!({
        "type": "object",
        "properties": {
            "command": {
                "type": "array",
                "items": {"type": "string"},
                "description": "The program, then each argument.",
            },
            "stdin": {"type": "string", "description": "The command's standard input."},
            "stdin_base64": {"type": "string", "description": "The same, where it is not text."},
            "timeout": {"type": "number", "description": "Seconds after which it is killed."},
        },
        "required": ["command"],
        "additionalProperties": false,
    });
    if !tool.folders().is_empty() {
        let folders: Vec<_> = tool.folders().iter().map(|it| it.to_string_lossy()).collect();
        let about = format!("Where it starts: in or below {}.", folders.join(" or "));
        schema["properties"]["folder"] = json!({"type": "string", "description": about});
    }
    if !tool.variables().is_empty() {
        let each = |it: &CallVariable| {
            (it.name().to_owned(), json!({"type": "string", "description": it.to_string()}))
        };
        let names: Value = tool.variables().iter().map(each).collect();
        schema["properties"]["env"] =
            json!({"type": "object", "properties": names, "additionalProperties": false});
    }
    model::Tool::new(tool.name().to_string(), description, model::object(schema))
}

/// W3C's rule for a malformed `traceparent` is to carry on without it.
fn trace(meta: &RequestMetaObject) -> Trace {
    Trace {
        trace_id: meta.get_traceparent().and_then(|text| Trace::parse_id(text).ok()),
        step: meta.get("lazaret/step").and_then(Value::as_u64),
    }
}
