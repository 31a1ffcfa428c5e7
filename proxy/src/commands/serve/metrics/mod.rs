//! What Prometheus is told. Every label comes from the policy or from a fixed list.

mod page;
mod traffic;

use std::sync::Arc;

use jiff::Timestamp;
use lazaret_engine::Engine;
use lazaret_monitor::Observer;
use parking_lot::Mutex;

use self::page::Page;
use self::traffic::TrafficByThread;

const READY: &str = "Whether /readyz answers 200.";

#[derive(Default)]
pub(super) struct Metrics {
    traffic: TrafficByThread,
    upkeep: Mutex<Upkeep>,
}

#[derive(Clone, Copy, Default)]
struct Upkeep {
    reloads: u64,
    failed_reloads: u64,
    policy_is_stale: bool,
    keys_are_stale: bool,
    authority_expires: i64,
    server_expires: Option<i64>,
    is_stopping: bool,
}

impl Metrics {
    /// Counts each event, before floods are merged.
    pub(super) fn observer(self: &Arc<Self>) -> Observer {
        let metrics = self.clone();
        Box::new(move |event| metrics.traffic.count(event))
    }

    pub(super) fn note_reload(&self, has_worked: bool) {
        let upkeep = &mut *self.upkeep.lock();
        *if has_worked { &mut upkeep.reloads } else { &mut upkeep.failed_reloads } += 1;
        upkeep.policy_is_stale = !has_worked;
    }

    pub(super) fn note_renewal(&self, has_worked: bool) {
        self.upkeep.lock().keys_are_stale = !has_worked;
    }

    pub(super) fn note_authority(&self, expires: Timestamp) {
        self.upkeep.lock().authority_expires = expires.as_second();
    }

    pub(super) fn note_server(&self, expires: i64) {
        self.upkeep.lock().server_expires = Some(expires);
    }

    pub(super) fn note_stopping(&self) {
        self.upkeep.lock().is_stopping = true;
    }

    /// Why the gateway should be sent no new traffic, if it should not.
    pub(super) fn unreadiness(&self, engine: &Engine) -> Option<&'static str> {
        let (upkeep, now) = (*self.upkeep.lock(), Timestamp::now().as_second());
        let causes = [
            (upkeep.is_stopping, "draining"),
            (upkeep.authority_expires < now, "the CA has expired"),
            (upkeep.server_expires.is_some_and(|end| end < now), "--tls-cert has expired"),
        ];
        let own = causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause));
        own.or_else(|| engine.unreadiness())
    }

    /// The page while there is no engine yet.
    pub(super) fn render_starting() -> String {
        let mut page = Page::default();
        page.gauge("lazaret_ready", READY, 0);
        write_process(&mut page);
        page.finish()
    }

    /// The whole page, in Prometheus's text format.
    pub(super) fn render(&self, engine: &Engine) -> String {
        let (status, upkeep, mut page) = (engine.status(), *self.upkeep.lock(), Page::default());
        // Copied, so that no request waits while the page is written.
        let traffic = self.traffic.total();
        traffic.write(&mut page);

        page.gauge("lazaret_sandboxes", "Sandboxes that any replica knows.", status.sandboxes);
        page.gauge("lazaret_connections", "Connections that they hold.", status.connections);
        page.gauge(
            "lazaret_open_streams",
            "Requests and tunnels that have not ended.",
            status.open,
        );
        page.gauge("lazaret_revoked_sandboxes", "Revocations in force.", status.revoked);
        let is_ready = self.unreadiness(engine).is_none();
        for (name, help, holds) in [
            ("lazaret_ready", READY, Some(is_ready)),
            ("lazaret_valkey_up", "Whether Valkey answers.", status.valkey_up),
            ("lazaret_valkey_full", "Whether Valkey refuses writes.", engine.valkey_is_full()),
            (
                "lazaret_policy_stale",
                "Whether the last reload failed.",
                Some(upkeep.policy_is_stale),
            ),
            (
                "lazaret_keys_stale",
                "Whether the key files are unusable.",
                Some(upkeep.keys_are_stale),
            ),
        ] {
            holds.into_iter().for_each(|holds| page.gauge(name, help, u8::from(holds)));
        }
        let expires = upkeep.authority_expires;
        page.gauge("lazaret_ca_expiry_timestamp_seconds", "When the signing CA expires.", expires);

        if status.valkey_up.is_some() {
            page.gauge("lazaret_replicas", "Replicas that are alive.", engine.replicas().len());
        }
        let secrets = engine.secret_health();
        page.gauge(
            "lazaret_secrets_cached",
            "Secrets with parameters that are held.",
            secrets.cached,
        );
        page.family("lazaret_secret_stale", "gauge", "Sources that failed at their last read.");
        secrets.stale.iter().for_each(|(name, count)| page.sample("", &[("secret", name)], count));

        page.family("lazaret_policy_reloads_total", "counter", "Reloads of the policy.");
        page.sample("", &[("outcome", "done")], upkeep.reloads);
        page.sample("", &[("outcome", "failed")], upkeep.failed_reloads);
        page.family("lazaret_policy_info", "gauge", "The digest of the policy in force.");
        page.sample("", &[("version", &engine.policy_version())], 1);
        page.family("lazaret_build_info", "gauge", "Lazaret's version.");
        page.sample("", &[("version", env!("CARGO_PKG_VERSION"))], 1);
        write_process(&mut page);
        page.finish()
    }
}

/// Prometheus's usual figures of a process, where the system gives them.
fn write_process(page: &mut Page) {
    use rustix::process::{Resource, getrlimit};
    use rustix::time::{ClockId, clock_gettime};

    let spent = clock_gettime(ClockId::ProcessCPUTime);
    page.family("process_cpu_seconds_total", "counter", "CPU time spent.");
    page.sample("", &[], format_args!("{}.{:09}", spent.tv_sec, spent.tv_nsec));
    if let Some(most) = getrlimit(Resource::Nofile).current {
        page.gauge("process_max_fds", "The limit on file descriptors.", most);
    }
    if let Ok(open) = std::fs::read_dir("/proc/self/fd") {
        page.gauge("process_open_fds", "Open file descriptors.", open.count());
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    if let Some(Ok(kibibytes)) = resident.map(|size| size.trim().parse::<u64>()) {
        page.gauge("process_resident_memory_bytes", "Resident memory.", kibibytes * 1024);
    }
}
