//! The admin API's routes that move files into a governed sandbox, and out of it.

use std::sync::Arc;

use futures_util::StreamExt;
use http::{Method, StatusCode};
use lazaret_admin::{Api, Call, Problem, Reply};
use lazaret_rules::Size;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_blocking;
use tokio_util::io::ReaderStream;

use super::files::{Content, FileError, Target};
use super::routes::{named, problem};
use super::{Governed, GovernedRegistry};
use crate::launch::Outcome;

const ROUTE: &str = "/v1/governed/{id}/files";
const MAX_FILE: u64 = 4 << 30;
const PIECE_BYTES: usize = 64 << 10;

/// One call about one path.
struct Transfer {
    registry: Arc<GovernedRegistry>,
    governed: Arc<Governed>,
    path: String,
    target: Arc<Target>,
    _turn: OwnedSemaphorePermit,
}

pub(super) fn offer(registry: &Arc<GovernedRegistry>, api: Api) -> Api {
    api.route(Method::GET, ROUTE, registry, get)
        .streaming_route(Method::PUT, ROUTE, registry, put)
        .route(Method::DELETE, ROUTE, registry, delete)
}

async fn get(registry: Arc<GovernedRegistry>, request: Call) -> Result<Reply, Problem> {
    let [path] = request.parameters(["path"])?;
    let transfer = Transfer::begin(registry, &request, path.unwrap_or(".".into())).await?;
    match transfer.with_target(Target::read).await? {
        Content::Folder(entries) => Reply::json(&json!({"entries": entries})),
        Content::File(file) => {
            let length = file.metadata().map_err(Problem::failed)?.len();
            transfer.record(&request, &format!("was read ({})", Size(length)), &[]);
            let file = tokio::fs::File::from_std(file).take(length);
            // The length tells the caller if the file is cut short meanwhile.
            let pieces = ReaderStream::with_capacity(file, PIECE_BYTES);
            let pieces = pieces.filter_map(|piece| std::future::ready(piece.ok()));
            Ok(Reply::stream("application/octet-stream", pieces).with_length(length))
        }
    }
}

async fn put(registry: Arc<GovernedRegistry>, mut request: Call) -> Result<Reply, Problem> {
    let [path, executable] = request.parameters(["path", "executable"])?;
    let is_executable = executable.map(|word| word.to_lowercase().parse()).transpose();
    let is_executable =
        is_executable.map_err(|_| Problem::bad_request("`executable`: expected true or false"))?;
    let transfer = Transfer::begin(registry, &request, required(path)?).await?;
    let Transfer { registry, governed, .. } = &transfer;
    let task = governed.usable_task(&registry.engine).map_err(problem)?;
    let most = task.limits().disk.map_or(MAX_FILE, |disk| disk.min(MAX_FILE));

    let (new, file) = transfer.with_target(move |it| it.create(is_executable)).await?;
    let copying = governed.stopping.run_until_cancelled(copy(&mut request, file.into(), most));
    let size = copying.await.ok_or_else(|| Problem::not_found("the sandbox was stopped"))??;
    transfer.with_target(move |it| it.keep(&new)).await?;
    transfer.end_change(&request, &format!("was written ({})", Size(size))).await
}

async fn delete(registry: Arc<GovernedRegistry>, request: Call) -> Result<Reply, Problem> {
    let [path] = request.parameters(["path"])?;
    let transfer = Transfer::begin(registry, &request, required(path)?).await?;
    transfer.governed.usable_task(&transfer.registry.engine).map_err(problem)?;
    transfer.with_target(Target::remove).await?;
    transfer.end_change(&request, "was removed").await
}

async fn copy(request: &mut Call, mut file: tokio::fs::File, most: u64) -> Result<u64, Problem> {
    let mut size = 0;
    while let Some(piece) = request.next_piece().await? {
        size += piece.len() as u64;
        if size.max(request.declared_length()) > most {
            let why = format!("a file of this task is at most {}", Size(most));
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why));
        }
        file.write_all(&piece).await.map_err(Problem::failed)?;
    }
    file.flush().await.map_err(Problem::failed)?;
    Ok(size)
}

fn required(path: Option<String>) -> Result<String, Problem> {
    path.ok_or_else(|| Problem::bad_request("name the file with `?path=`"))
}

impl Transfer {
    async fn begin(
        registry: Arc<GovernedRegistry>,
        request: &Call,
        path: String,
    ) -> Result<Self, Problem> {
        let governed = named(&registry, request)?;
        let task = governed.task(&registry.engine).map_err(problem)?;
        let (turn, launcher) = (governed.turn().map_err(problem)?, registry.launcher().await?);
        let launch = governed.launch(task);
        let view = spawn_blocking(move || launcher.plan_view(&launch)).await;
        let view =
            view.map_err(Problem::failed)?.map_err(|it| Problem::failed(format!("{it:#}")))?;
        let target = Target::new(view, &path).map_err(|error| file_problem(&path, &error))?.into();
        Ok(Self { registry, governed, path, target, _turn: turn })
    }

    async fn with_target<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Target) -> Result<T, FileError> + Send + 'static,
    ) -> Result<T, Problem> {
        let target = self.target.clone();
        let done = spawn_blocking(move || work(&target)).await.map_err(Problem::failed)?;
        done.map_err(|error| file_problem(&self.path, &error))
    }

    /// A caller's change is reviewed as a command's is, since a model may have chosen it.
    async fn end_change(&self, request: &Call, what: &str) -> Result<Reply, Problem> {
        let outcome = self.with_target(|it| Ok(Outcome::of_view(&it.view))).await?;
        let review = outcome.review();
        self.record(request, what, &review);
        Reply::json(&json!({"path": self.path, "review": review, "notes": outcome.notes}))
    }

    fn record(&self, request: &Call, what: &str, review: &[String]) {
        let detail = format!("the file {} {what}", self.path);
        let mut line = self.governed.admin_line(&detail, Some(request.actor().name()));
        line.set_review(review);
        self.registry.engine.audit().record(line);
    }
}

fn file_problem(path: &str, error: &FileError) -> Problem {
    let message = format!("`{}`: {error}", &path[..path.floor_char_boundary(200)]);
    match error {
        FileError::Outside => Problem::bad_request(message),
        FileError::Missing => Problem::not_found(message),
        FileError::Hidden | FileError::ReadOnly => {
            Problem::new(StatusCode::FORBIDDEN, "forbidden", message)
        }
        FileError::Unfit(_) => Problem::new(StatusCode::CONFLICT, "conflict", message),
        FileError::Other(_) => Problem::failed(message),
    }
}
