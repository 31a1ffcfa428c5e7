//! Reading the policy again when it changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use lazaret_admin::{LoadedPrincipals, Principals, ProcessStatus};
use lazaret_engine::{Engine, Plan};
use lazaret_monitor::{Event, Kind, Verdict};
use lazaret_rules::{Policy, PolicyFile};

use super::metrics::Metrics;
use super::{Args, caveats};
use crate::flags::{AttributeFlags, Shared};
use crate::watch::Watched;
use crate::writers::Writers;
use crate::{gateway_variables, trusted};

/// The pause before a valid policy whose secrets could not be read is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(10);
const NOT_RELOADED: &str = "the policy was not reloaded: the old one stays in force";

pub(super) struct Reloader {
    shared: Shared,
    /// The task that `--task` names, which every policy must have.
    needed_task: Option<String>,
    attributes: AttributeFlags,
    /// Whether that task is the only one whose secrets are at hand.
    is_sidecar: bool,
    runs_tools: bool,
    /// Without it, no principal's token is read.
    has_admin_api: bool,
    pub(super) principals: Principals,
    has_cluster: bool,
    may_write: bool,
    /// The policy, and then the files that it refers to.
    watched: Watched,
    writers: Writers,
    retry_at: Option<Instant>,
    has_warned_of_trust: bool,
    /// As last reported, so that a reload does not repeat it.
    base_url_conflict: Option<String>,
    metrics: Arc<Metrics>,
    pub(super) status: Arc<ProcessStatus>,
}

impl Reloader {
    pub(super) fn new(args: &Args, has_cluster: bool, metrics: Arc<Metrics>) -> Self {
        Self {
            watched: Watched::new([args.shared.policy_path().to_owned()]),
            writers: Writers::of(args.shared.policy_path()),
            shared: args.shared.clone(),
            needed_task: args.listen.task.clone(),
            attributes: args.listen.attributes.clone(),
            status: Arc::default(),
            is_sidecar: args.listen.sidecar,
            has_cluster,
            may_write: args.replicas.may_write(),
            runs_tools: args.admin.runs_tools(),
            has_admin_api: args.admin.is_on(),
            principals: Principals::default(),
            retry_at: None,
            has_warned_of_trust: false,
            base_url_conflict: None,
            metrics,
        }
    }

    /// The first plan, from the text that a person may have been shown.
    pub(super) fn start(&mut self, file: &PolicyFile) -> anyhow::Result<Plan> {
        self.watched.mark_read();
        let path = self.shared.policy_path();
        if path.is_file() && PolicyFile::read(path).is_ok_and(|now| now.text() != file.text()) {
            tracing::warn!(
                "{} changed during the start; the earlier text is in force until the next reload",
                path.display()
            );
        }
        self.plan(file)
    }

    fn read(&mut self) -> anyhow::Result<Plan> {
        self.watched.mark_read();
        let file = PolicyFile::read(self.shared.policy_path())?;
        if self.writers.are_busy() {
            self.retry_at = Some(Instant::now());
            bail!("{} is still being written; it loads once that is done", file.path().display());
        }
        self.plan(&file)
    }

    /// Validates the policy, and prints what the operator should know about it.
    fn plan(&mut self, file: &PolicyFile) -> anyhow::Result<Plan> {
        let mut plan = Plan::whole(Policy::from_file(file)?);
        trusted::check_not_edited(&self.shared, file)?;
        trusted::check_commands(&self.shared, file, &plan.policy)?;
        if !self.has_warned_of_trust {
            self.has_warned_of_trust = trusted::warn_unless_trusted(&self.shared, file)?;
        }
        if let Some(task) = &self.needed_task {
            let task = plan.policy.choose_task(Some(task))?;
            let task = task.with_params(&self.attributes.values()?.params)?;
            if self.is_sidecar {
                // A pod whose keys cannot be read should not start.
                plan.tasks = vec![task];
            }
        }
        ensure!(
            self.has_cluster || self.is_sidecar || !plan.policy.clients().has_service_accounts(),
            "the policy's `clients` name service accounts, but there is no cluster to vouch for them\n\
             help: run in a pod, or name the API server with --kubernetes"
        );
        self.watched.follow(
            1,
            plan.policy.upstream().ca_files.iter().chain(plan.policy.known_hosts()).cloned(),
        );
        plan.policy.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        caveats::warn_of_what_binds_only_run(&plan);
        let plan = if self.runs_tools { plan.with_tools() } else { plan };
        let conflict = caveats::base_url_conflict(&plan);
        if let Some(text) = conflict.as_ref().filter(|_| conflict != self.base_url_conflict) {
            tracing::warn!("{text}");
        }
        self.base_url_conflict = conflict;
        Ok(plan)
    }

    pub(super) async fn load_principals(&self, plan: &Plan) -> anyhow::Result<LoadedPrincipals> {
        let spec = plan.policy.admin();
        if !self.has_admin_api || spec.principals.is_empty() {
            return Ok(LoadedPrincipals::default());
        }
        self.principals.load(spec, &plan.client().await?).await.map_err(anyhow::Error::msg)
    }

    /// Waits until there is a reason to reload.
    pub(super) async fn is_due(&self) {
        let is_time = || self.retry_at.is_some_and(|time| time <= Instant::now());
        self.watched.changed_or(is_time, || self.writers.are_busy()).await;
    }

    /// Puts the file's policy in force, or says loudly why the old one stays.
    pub(super) async fn reload(
        &mut self,
        engine: &Engine,
        actor: Option<Arc<str>>,
    ) -> anyhow::Result<()> {
        let outcome = self.put_in_force(engine).await;
        self.metrics.note_reload(outcome.is_ok());
        self.status.note_reload(outcome.is_ok());
        let (verdict, detail) = match &outcome {
            Ok(()) => {
                engine.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
                caveats::warn_of_unsignable_hosts(engine);
                if let (true, Ok(state)) = (self.may_write, self.shared.state()) {
                    gateway_variables::record(engine, &state);
                }
                tracing::info!("reloaded {}", self.shared.policy_path().display());
                (Verdict::Allow, "the policy was reloaded")
            }
            Err(error) => {
                tracing::error!("{error:#}");
                tracing::warn!("{NOT_RELOADED}");
                (Verdict::Deny, NOT_RELOADED)
            }
        };
        let event =
            Event { detail: Some(detail.into()), actor, ..Event::new(Kind::Admin, verdict) };
        engine.audit().record(event);
        outcome
    }

    async fn put_in_force(&mut self, engine: &Engine) -> anyhow::Result<()> {
        self.retry_at = None;
        let plan = self.read()?;
        let reloading = async {
            let principals = self.load_principals(&plan).await?;
            engine.reload(plan).await?;
            self.principals.put_in_force(principals);
            anyhow::Ok(())
        };
        let outcome = reloading.await;
        // Otherwise a secret manager's bad moment would leave this replica on the old policy.
        self.retry_at = outcome.is_err().then(|| Instant::now() + RETRY_AFTER);
        outcome
    }
}
