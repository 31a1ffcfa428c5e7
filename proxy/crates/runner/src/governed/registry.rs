//! The governed sandboxes of a gateway.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use http::StatusCode;
use lazaret_admin::Problem;
use lazaret_engine::{Engine, SandboxId};
use lazaret_monitor::trail_files;
use parking_lot::Mutex;

use super::Governed;
use crate::launch::{Home, HostContext, Launcher};
use crate::state::StateFolder;

const MAX_SANDBOXES: usize = 1024;

/// Starts, finds and stops them.
pub struct GovernedRegistry {
    pub(super) engine: Arc<Engine>,
    state: StateFolder,
    /// The gateway's own files, beside its state folder, that no sandbox may read.
    private: Vec<PathBuf>,
    bundle: fn(&StateFolder) -> anyhow::Result<String>,
    sandboxes: Mutex<BTreeMap<SandboxId, Entry>>,
}

struct Entry {
    governed: Arc<Governed>,
    /// Whether its folder was made for it, and so goes with it.
    is_temporary: bool,
}

impl GovernedRegistry {
    /// `bundle` reads the roots that sandboxes are to trust, starting with the CA's.
    pub fn new(
        engine: &Arc<Engine>,
        state: &StateFolder,
        private: Vec<PathBuf>,
        bundle: fn(&StateFolder) -> anyhow::Result<String>,
    ) -> Arc<Self> {
        let (engine, state) = (engine.clone(), state.clone());
        Arc::new(Self { engine, state, private, bundle, sandboxes: Mutex::default() })
    }

    /// Stops them all, as the gateway does when it ends.
    pub async fn clear(&self) {
        for governed in self.all() {
            if let Err(error) = self.stop(governed.sandbox.id(), None).await {
                tracing::warn!("{error:#}");
            }
        }
    }

    pub(super) fn start(
        &self,
        task: &Arc<str>,
        folder: Option<PathBuf>,
        actor: Arc<str>,
    ) -> Result<Arc<Governed>, Problem> {
        if self.engine.with_policy(|policy| policy.task(task).is_some_and(|it| it.has_params())) {
            return Err(Problem::bad_request(format!(
                "task {task} has `params`; run its tools with `lazaret mcp --param` or `run --param`"
            )));
        }
        if self.engine.task(task).is_none_or(|task| task.tools().is_empty()) {
            return Err(Problem::bad_request(format!("task {task} has no `tools` to run")));
        }
        let named = folder.as_deref().map(existing_folder).transpose()?;
        let unavailable =
            |why: &str| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", why);
        let mut sandboxes = self.sandboxes.lock();
        if sandboxes.len() >= MAX_SANDBOXES {
            return Err(unavailable(&format!(
                "there are already {MAX_SANDBOXES} governed sandboxes"
            )));
        }
        let sandbox = self.engine.admit(task).map_err(|refusal| unavailable(refusal.detail()))?;
        let (id, is_temporary) = (sandbox.id().clone(), named.is_none());
        let make = || {
            let folder = named.map_or_else(|| temporary_folder(&id), Ok)?;
            // Under its own id, so that it inherits nothing from another that worked in this folder.
            let home = Home::open(&self.state, id.as_str(), &folder, false);
            let home =
                home.inspect_err(|_| drop(is_temporary.then(|| std::fs::remove_dir(&folder))))?;
            anyhow::Ok(Governed::new(sandbox, folder, Arc::new(home)))
        };
        let governed = make().inspect_err(|_| self.engine.dismiss(&id));
        let governed = governed.map_err(|error| Problem::failed(format!("{error:#}")))?;
        self.record(&governed, "the sandbox was started", Some(actor));
        sandboxes.insert(id, Entry { governed: governed.clone(), is_temporary });
        Ok(governed)
    }

    pub(super) fn all(&self) -> Vec<Arc<Governed>> {
        self.sandboxes.lock().values().map(|entry| entry.governed.clone()).collect()
    }

    pub(super) fn find(&self, id: &SandboxId) -> Result<Arc<Governed>, Problem> {
        let found = self.sandboxes.lock().get(id).map(|entry| entry.governed.clone());
        found.ok_or_else(|| Problem::not_found(format!("no governed sandbox {id} is running here")))
    }

    pub(super) async fn stop(&self, id: &SandboxId, actor: Option<Arc<str>>) -> anyhow::Result<()> {
        let Some(Entry { governed, is_temporary }) = self.sandboxes.lock().remove(id) else {
            return Ok(());
        };
        governed.stop().await;
        self.record(&governed, "the sandbox was stopped", actor);
        self.engine.dismiss(id);
        let remove = move || {
            governed.home.remove()?;
            let folder = &governed.working_folder;
            let removed = if is_temporary { lazaret_sandbox::remove_tree(folder) } else { Ok(()) };
            removed.with_context(|| format!("cannot remove {}", folder.display()))
        };
        tokio::task::spawn_blocking(remove).await?
    }

    /// Made for each call, since the policy and the CA may have changed.
    pub(super) async fn launcher(self: &Arc<Self>) -> Result<Arc<Launcher>, Problem> {
        let registry = self.clone();
        let make = move || {
            let Self { engine, state, private, bundle, .. } = &*registry;
            // The audit trail is among them, and may have been rotated.
            let private: Vec<_> = private.iter().flat_map(|file| trail_files(file)).collect();
            let bundle = bundle(state)?;
            let host =
                engine.with_policy(|policy| HostContext::new(policy, state, &private, bundle));
            anyhow::Ok(Arc::new(Launcher { engine: engine.clone(), host }))
        };
        let made = tokio::task::spawn_blocking(make).await.map_err(Problem::failed)?;
        made.map_err(|error| Problem::failed(format!("{error:#}")))
    }

    pub(super) fn record(&self, governed: &Governed, detail: &str, actor: Option<Arc<str>>) {
        self.engine.audit().record(governed.admin_line(detail, actor));
    }
}

fn existing_folder(path: &Path) -> Result<PathBuf, Problem> {
    let real = path.canonicalize().ok().filter(|real| path.is_absolute() && real.is_dir());
    real.ok_or_else(|| {
        Problem::bad_request(
            "`working_folder`: expected the absolute path of a folder on the gateway's host",
        )
    })
}

fn temporary_folder(id: &SandboxId) -> anyhow::Result<PathBuf> {
    let folder = std::env::temp_dir().canonicalize()?.join(format!("lazaret-{id}"));
    let made = std::fs::DirBuilder::new().mode(0o700).create(&folder);
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}
