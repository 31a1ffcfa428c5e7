//! Sandboxes that run nothing but their task's tools, on a harness's or an agent's call.
//!
//! Each call gets namespaces of its own, so that it has only its tool's network and secrets. The
//! calls of one sandbox share its id, its budgets, its working folder and its `HOME`.

mod call;
mod file_routes;
mod files;
pub mod mcp;
mod output;
mod registry;
mod routes;
mod totals;

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use lazaret_engine::{Caller, Engine};
use lazaret_monitor::{Event, Kind};
use lazaret_rules::Task;
use lazaret_sandbox::{SharedCaps, Streams};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use self::call::{Arguments, CallError, Ending, Piece, ToolCall};
use self::output::Pipes;
pub use self::registry::GovernedRegistry;
use self::totals::Totals;
use crate::launch::{CallOptions, Cause, Explanation, Home, Launch, Launcher, Outcome, Prepared};

/// How many commands and transfers of files of one sandbox may run at once.
const MAX_RUNNING: u32 = 8;
/// How much output may wait for the caller before the command is held up.
const PIECES_IN_FLIGHT: usize = 8;

/// One governed sandbox.
struct Governed {
    sandbox: Arc<Caller>,
    working_folder: PathBuf,
    home: Arc<Home>,
    totals: Totals,
    shared_caps: Arc<Mutex<Weak<SharedCaps>>>,
    turns: Arc<Semaphore>,
    stopping: CancellationToken,
}

impl Governed {
    fn new(sandbox: Arc<Caller>, working_folder: PathBuf, home: Arc<Home>) -> Arc<Self> {
        Arc::new(Self {
            sandbox,
            working_folder,
            home,
            totals: Totals::default(),
            shared_caps: Arc::default(),
            turns: Arc::new(Semaphore::new(MAX_RUNNING as usize)),
            stopping: CancellationToken::new(),
        })
    }

    /// Starts a command. The last piece is its [`Ending`], and dropping the receiver kills it.
    async fn execute(
        self: &Arc<Self>,
        launcher: &Arc<Launcher>,
        call: ToolCall,
    ) -> Result<mpsc::Receiver<Piece>, CallError> {
        let task = self.usable_task(&launcher.engine)?;
        let tool = task.tool(&call.tool).map_err(CallError::UnknownTool)?.clone();
        let turn = self.turn()?;
        let launch = Launch {
            tool: Some(tool),
            sandbox: self.sandbox.traced(self.sandbox.trace().clone().or(call.trace)),
            command: call.command.into_iter().map(Into::into).collect(),
            ..self.launch(task.clone())
        };

        let options = CallOptions { shared_caps: Some(self.shared_caps.clone()), ..call.options };
        let (pieces, receiver) = mpsc::channel(PIECES_IN_FLIGHT);
        let (governed, launcher) = (self.clone(), launcher.clone());
        tokio::spawn(async move {
            let run = async {
                let prepared = launcher.prepare_call(launch, options).await?;
                governed.run(prepared, &task, call.stdin, &pieces).await
            };
            let ending = Ending::of(run.await.unwrap_or_else(Outcome::explained_failure));
            drop(turn);
            let _ = pieces.send(Piece::Ended(ending.into())).await;
        });
        Ok(receiver)
    }

    fn task(&self, engine: &Engine) -> Result<Arc<Task>, CallError> {
        let name = self.sandbox.task();
        engine.task(name).ok_or_else(|| CallError::TaskGone(name.clone()))
    }

    /// Its task, unless it may do nothing more.
    fn usable_task(&self, engine: &Engine) -> Result<Arc<Task>, CallError> {
        match self.stopping.is_cancelled() || engine.revocation(self.sandbox.id()).is_some() {
            true => Err(CallError::Quarantined),
            false => self.task(engine),
        }
    }

    fn turn(&self) -> Result<OwnedSemaphorePermit, CallError> {
        self.turns.clone().try_acquire_owned().map_err(|_| CallError::Busy(MAX_RUNNING))
    }

    /// What all its commands have in common.
    fn launch(&self, task: Arc<Task>) -> Launch {
        Launch {
            task,
            tool: None,
            sandbox: self.sandbox.clone(),
            command: Vec::new(),
            working_folder: self.working_folder.clone(),
            home: self.home.clone(),
            offers_mcp: false,
            spent: self.totals.spent(),
        }
    }

    fn admin_line(&self, detail: &str, actor: Option<Arc<str>>) -> Event {
        let mut line = Event { actor, ..self.sandbox.event(Kind::Admin) };
        line.set_detail(detail);
        line
    }

    /// Kills its commands, and waits until nothing is left of them.
    async fn stop(&self) {
        self.stopping.cancel();
        let _ = self.turns.acquire_many(MAX_RUNNING).await;
    }

    async fn run(
        &self,
        prepared: Prepared,
        task: &Task,
        stdin: Vec<u8>,
        pieces: &mpsc::Sender<Piece>,
    ) -> anyhow::Result<(Outcome, Explanation)> {
        let ((pipes, inside), kill) = (Pipes::new()?, prepared.killer());
        let share = self.totals.join(task, prepared.handle());
        let running = prepared.start(Streams::Given(inside));
        let ended = async {
            let outcome = tokio::select! {
                outcome = running.wait_for_explanation() => outcome,
                never = share.watch() => match never {},
            };
            share.count_time();
            outcome
        };
        let relay = async {
            tokio::select! {
                () = pipes.relay(stdin, pieces, |bytes| share.admit(bytes)) => {}
                cause = self.unwanted(pieces) => kill(cause),
            }
        };
        // A command may close its output and go on.
        let watch = async {
            kill(self.unwanted(pieces).await);
            std::future::pending().await
        };
        tokio::select! {
            (outcome, ()) = async { tokio::join!(ended, relay) } => outcome,
            never = watch => never,
        }
    }

    async fn unwanted(&self, pieces: &mpsc::Sender<Piece>) -> Cause {
        let has_left = self.stopping.run_until_cancelled(pieces.closed()).await;
        has_left.map_or(Cause::Stopped, |()| Cause::Cancelled)
    }
}
