//! How the process is doing.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lazaret_engine::Engine;
use lazaret_rules::Permission;
use serde_json::json;
use tokio::sync::watch;

use crate::{Actor, Call, Problem, Reply};

/// An open console asks once a second.
const WATCHED_FOR: Duration = Duration::from_secs(3);

/// What only the command around an engine knows.
#[derive(Default)]
pub struct ProcessStatus {
    policy_is_stale: AtomicBool,
    exit: OnceLock<u8>,
    has_ended: AtomicBool,
    /// When it was last asked for, and how often since the end.
    asked: watch::Sender<(Option<Instant>, usize)>,
}

impl ProcessStatus {
    /// Notes how a reload went.
    pub fn note_reload(&self, has_worked: bool) {
        self.policy_is_stale.store(!has_worked, Ordering::Relaxed);
    }

    /// Notes the exit status of a run's command.
    pub fn note_exit(&self, status: u8) {
        self.exit.get_or_init(|| status);
    }

    /// Says that the run is over, and gives a console that is open a moment to fetch its last events.
    /// That asks for the status once more when it has them.
    pub async fn end(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
        let mut asked = self.asked.subscribe();
        if asked.borrow().0.is_some_and(|at| at.elapsed() < WATCHED_FOR) {
            let _ = tokio::time::timeout(WATCHED_FOR, asked.wait_for(|it| it.1 >= 2)).await;
        }
    }
}

pub(super) async fn status(
    (engine, process): (Arc<Engine>, Arc<ProcessStatus>),
    call: Call,
) -> Result<Reply, Problem> {
    let (status, has_ended) = (engine.status(), process.has_ended.load(Ordering::Relaxed));
    let reply = Reply::json(&json!({
        "version": env!("CARGO_PKG_VERSION"),
        "time": jiff::Timestamp::now(),
        "policy": policy(&engine, call.actor()),
        "policy_stale": process.policy_is_stale.load(Ordering::Relaxed),
        "unready": engine.unreadiness(),
        "ended": has_ended.then(|| json!({"exit": process.exit.get()})),
        "sandboxes": status.sandboxes,
        "revoked": status.revoked,
        "connections": status.connections,
        "open": status.open,
        "valkey_up": status.valkey_up,
        "replica": engine.replica_name(),
        "replicas": engine.replicas(),
        "actor": call.actor().name(),
        "may": Vec::from_iter(call.actor().permissions().map(Permission::as_str)),
    }));
    process.asked.send_modify(|it| *it = (Some(Instant::now()), it.1 + usize::from(has_ended)));
    reply
}

pub(super) fn policy(engine: &Engine, actor: &Actor) -> serde_json::Value {
    let mut tasks = engine.tasks();
    tasks.retain(|task| actor.knows(task));
    json!({"version": engine.policy_version(), "tasks": tasks})
}
