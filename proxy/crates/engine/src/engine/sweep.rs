//! One sweep over all open traffic, in place of timers on every request.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use lazaret_rules::{Reason, Refusal, Route, Tunnel};
use tokio::task::JoinHandle;

use crate::caller::{Account, AllowedBy, Caller};
use crate::frontend::Frontend;
use crate::registry::Registry;
use crate::snapshot::{CurrentPolicy, Snapshot};

const INTERVAL: Duration = Duration::from_millis(200);
/// All but the check of progress is done once in this many intervals.
const SLOW_EVERY: u32 = 5;
/// A search of all sandboxes is followed by a pause of this much for each, up to a limit.
const PAUSE_FOR_EACH: Duration = Duration::from_millis(3);
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Sweeps for as long as there can be traffic. Listeners go on without the engine that made them.
pub(super) async fn run(frontend: Weak<Frontend>, registry: Arc<Registry>) {
    let (mut next_search, mut saving) = (Instant::now(), None);
    for round in (0..SLOW_EVERY).cycle() {
        tokio::time::sleep(INTERVAL).await;
        let Some(frontend) = frontend.upgrade() else { return };
        let (pipeline, now) = (&frontend.pipeline, Instant::now());
        let (snapshot, active) = (pipeline.policy.load_full(), pipeline.active.all());
        for stream in active.iter().flat_map(|account| account.streams()) {
            stream.check_progress(now, snapshot.policy.idle_timeout());
        }
        frontend.auth.fleet.share_questions(
            |it| {
                pipeline.monitor.settle(
                    registry.all(),
                    (&it.question, &it.answer),
                    it.actor.clone(),
                )
            },
            || active.iter().flat_map(|account| account.approvals.questions()).collect(),
        );
        if round > 0 {
            continue;
        }
        frontend.auth.fleet.check_silence();
        active.iter().for_each(|account| account.pool.close_idle());
        // Before the uploads are checked, so that the last of them are.
        pipeline.active.remove_idle();
        for sandbox in active.into_iter().filter_map(|account| registry.get(&account.id)) {
            pipeline.monitor.check_uploads(&sandbox);
            // Also catches a request that was decided just before a reload and noted just after.
            end_what_is_no_longer_allowed(&pipeline.policy, &sandbox);
            registry.list_if_unlisted(sandbox.id());
        }
        snapshot.drop_idle();
        if registry.has_unsaved() && saving.as_ref().is_none_or(JoinHandle::is_finished) {
            let registry = registry.clone();
            let save = move || registry.save().unwrap_or_else(|error| tracing::warn!("{error}"));
            saving = Some(tokio::task::spawn_blocking(save));
        }
        if now >= next_search || registry.is_crowded() {
            let is_in_valkey = frontend.auth.fleet.takes_writes();
            let kept = registry.forget_finished(|it| can_start_afresh(&snapshot, it, is_in_valkey));
            next_search = now + MAX_PAUSE.min(PAUSE_FOR_EACH * kept as u32);
        }
    }
}

/// Whether forgetting a sandbox would refill none of its budgets.
fn can_start_afresh(snapshot: &Snapshot, account: &Account, is_in_valkey: bool) -> bool {
    let budget = &account.budget;
    match budget.shared_usage.as_ref().filter(|_| is_in_valkey) {
        Some(shared_usage) => shared_usage.has_sent(budget.totals_here()),
        None => snapshot.written(&account.task).is_ok_and(|task| {
            let limits = task.limits();
            !budget.has_rates() && limits.upload.is_none() && !limits.counts_tokens()
        }),
    }
}

pub(super) fn end_what_is_no_longer_allowed(policy: &CurrentPolicy, sandbox: &Caller) {
    let is_listed = sandbox.account.proof.holds(sandbox.task(), policy.load().policy.clients());
    sandbox.account.access.set_unlisted(!is_listed);
    for stream in sandbox.account.streams() {
        let Some((scope, allowed_by)) = stream.allowed_by() else { continue };
        let snapshot = sandbox.snapshot(policy);
        let route = recheck(&snapshot, sandbox, &scope, &allowed_by, stream.is_uploading());
        if let Err(refusal) =
            route.and_then(|route| stream.peer().map_or(Ok(()), |peer| peer.check(&route)))
        {
            stream.end(refusal);
        }
    }
}

fn recheck(
    snapshot: &Snapshot,
    sandbox: &Caller,
    scope: &str,
    allowed_by: &AllowedBy,
    is_uploading: bool,
) -> Result<Route, Refusal> {
    sandbox.account.check_access()?;
    let grant = snapshot.grant(scope)?;
    let task = sandbox.rules(grant);
    let (route, destination) = match allowed_by {
        AllowedBy::Request(summary) if is_uploading => return task.recheck_unsent(summary),
        AllowedBy::Request(summary) => return task.recheck(summary),
        AllowedBy::Login(allowed) => {
            // Its user may be leased, and would be dropped with an idle secret.
            grant.keyring.keep_in_use();
            return Ok(task.recheck_login(allowed)?.route().clone());
        }
        AllowedBy::Service(name, destination) => (task.open_service(name), destination),
        AllowedBy::OpaqueTunnel(destination) => {
            match task.open_tunnel(&destination.host, destination.port)? {
                Tunnel::Opaque(opaque) => (Some(opaque.route().clone()), destination),
                Tunnel::Inspected => (None, destination),
            }
        }
    };
    route.filter(|route| route.destination() == destination).ok_or_else(|| {
        Refusal::new(Reason::NotAllowed, format!("the policy no longer allows {destination}"))
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::atomic::Ordering;
    use std::time::SystemTime;

    use lazaret_rules::Policy;

    use super::*;
    use crate::caller::{AccessState, SharedBudgets};
    use crate::identity::{SandboxId, StateKey, Token};
    use crate::snapshot::Plan;

    #[tokio::test]
    async fn sandbox_with_a_budget_is_kept_while_valkey_takes_no_writes() {
        let text =
            "version: 1\ntasks: {job: {limits: {upload: 1kB}}}\nupstream: {dns: [127.0.0.1]}";
        let plan = Plan::whole(Policy::parse(text, "lazaret.yaml", Path::new(".")).unwrap());
        let snapshot =
            Snapshot::open(plan, &StateKey::generate(), &Arc::default(), None).await.unwrap();
        let budgets = Arc::<SharedBudgets>::default();
        budgets.are_replicated.store(true, Ordering::Relaxed);
        let token = Token {
            sandbox: SandboxId::generate(),
            task: "job".into(),
            expires: SystemTime::now(),
        };
        let account = Account::new(token.into(), AccessState::new(None, Arc::default()), budgets);
        assert!(can_start_afresh(&snapshot, &account, true));
        assert!(!can_start_afresh(&snapshot, &account, false));
    }
}
