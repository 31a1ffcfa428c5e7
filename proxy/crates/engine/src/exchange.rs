//! One request or tunnel, from its first byte to its line in the audit trail.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::task::AtomicWaker;
use lazaret_monitor::{Event, Kind};
use lazaret_net::CheckedAddr;
use lazaret_rules::{Reason, Refusal};
use parking_lot::Mutex;

use crate::caller::{AllowedBy, Budget, Caller, OpenStream, Shares};
use crate::monitor::Monitor;

/// What is still going after this long gets an `open` line, which is on disk within a second.
const ANNOUNCE_AFTER: Duration = Duration::from_millis(600);

/// Which way bytes move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Up,
    Down,
}

/// How many bytes a sandbox, and one command of a tool in it, may send in all.
pub(crate) struct UploadLimits {
    pub(crate) task: Option<u64>,
    pub(crate) tool: Option<u64>,
    pub(crate) shares: Option<Arc<Shares>>,
}

/// Writes its line when the last holder drops it, however it ended.
pub(crate) struct Exchange {
    sandbox: Arc<Caller>,
    monitor: Arc<Monitor>,
    slot: usize,
    started: Instant,
    state: Mutex<State>,
    /// By direction, as are the wakers.
    bytes: [AtomicU64; 2],
    wakers: [AtomicWaker; 2],
    upload_limits: OnceLock<UploadLimits>,
    /// The origin's body, and with it the connection to the origin.
    pub(crate) download: Mutex<Option<lazaret_vault::Body>>,
    cut: OnceLock<Refusal>,
    is_cut_deferred: AtomicBool,
}

/// While it lives, its exchange goes on whatever becomes of the client or the sandbox.
pub(crate) struct DeferredCut<'a>(&'a Exchange);

impl Drop for DeferredCut<'_> {
    fn drop(&mut self) {
        self.0.is_cut_deferred.store(false, Ordering::Release);
        self.0.wakers.iter().for_each(AtomicWaker::wake);
    }
}

struct State {
    event: Event,
    written: bool,
    allowed_by: Option<AllowedBy>,
    peer: Option<CheckedAddr>,
    announced: bool,
    has_had_signature: bool,
    may_stay_silent: bool,
    outlasts_client: bool,
    has_whole_body: bool,
    /// The byte count at the last look, and when it was last different.
    progress: (u64, Instant),
}

impl Exchange {
    pub(crate) fn begin(sandbox: &Arc<Caller>, monitor: &Arc<Monitor>, event: Event) -> Arc<Self> {
        let started = Instant::now();
        let state = State {
            event,
            written: false,
            allowed_by: None,
            peer: None,
            announced: false,
            has_had_signature: false,
            may_stay_silent: false,
            outlasts_client: false,
            has_whole_body: false,
            progress: (0, started),
        };
        Arc::new_cyclic(|weak: &Weak<Self>| Self {
            slot: sandbox.account.open.lock().insert(weak.clone()),
            sandbox: sandbox.clone(),
            monitor: monitor.clone(),
            started,
            state: Mutex::new(state),
            bytes: Default::default(),
            wakers: Default::default(),
            upload_limits: OnceLock::new(),
            download: Mutex::new(None),
            cut: OnceLock::new(),
            is_cut_deferred: AtomicBool::new(false),
        })
    }

    pub(crate) fn sandbox(&self) -> &Arc<Caller> {
        &self.sandbox
    }

    /// Adds to what the line will say.
    pub(crate) fn note<R>(&self, change: impl FnOnce(&mut Event) -> R) -> R {
        change(&mut self.state.lock().event)
    }

    /// Waits for a verdict. A client that leaves first is recorded as `unsettled`, not as allowed.
    pub(crate) async fn awaiting<T>(
        &self,
        verdict: impl Future<Output = T>,
        unsettled: Refusal,
    ) -> T {
        let mut pending = Pending(self, Some(unsettled));
        let verdict = verdict.await;
        pending.1 = None;
        verdict
    }

    /// Pauses the idle timeout for `wait`.
    pub(crate) fn pause_idle_timeout(&self, wait: Duration) {
        let now = Instant::now();
        self.state.lock().progress.1 = now.checked_add(wait).unwrap_or(now);
    }

    /// Ends it before it got anywhere, and has `note` put the refusal in its line.
    pub(crate) fn refuse<R>(
        &self,
        refusal: &Refusal,
        note: impl FnOnce(&mut Event, &Refusal) -> R,
    ) -> R {
        self.cut(refusal.clone());
        note(&mut self.state.lock().event, refusal)
    }

    pub(crate) fn set_allowed_by(&self, allowed_by: Option<AllowedBy>) {
        self.state.lock().allowed_by = allowed_by;
    }

    /// Notes the address that it goes to, so that a later policy can refuse that.
    pub(crate) fn set_peer(&self, peer: Option<CheckedAddr>) {
        self.state.lock().peer = peer;
    }

    /// An `open` line that was written before the swap is written again, to name them.
    pub(crate) fn set_secrets(&self, secrets: Vec<Arc<str>>) {
        let mut state = self.state.lock();
        state.announced &= secrets.is_empty();
        state.event.secrets = secrets;
    }

    /// Likewise.
    pub(crate) fn set_action_summary(&self, summary: &str) {
        let mut state = self.state.lock();
        state.announced = false;
        state.event.set_action_summary(summary);
    }

    pub(crate) fn note_end_of_body(&self) {
        self.state.lock().has_whole_body = true;
    }

    pub(crate) fn has_whole_body(&self) -> bool {
        self.state.lock().has_whole_body
    }

    /// From now on it goes on if its client leaves, because its answer must be counted.
    pub(crate) fn outlast_client(&self) {
        self.state.lock().outlasts_client = true;
    }

    pub(crate) fn outlasts_client(&self) -> bool {
        self.state.lock().outlasts_client && !self.is_cut()
            || self.is_cut_deferred.load(Ordering::Acquire)
    }

    /// For a step that has its own time limit.
    pub(crate) fn defer_cut(&self) -> DeferredCut<'_> {
        self.is_cut_deferred.store(true, Ordering::Release);
        DeferredCut(self)
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.cut.get().is_some()
    }

    pub(crate) fn why_cut(&self) -> Option<&Refusal> {
        self.cut.get()
    }

    /// Records something that happened within it.
    pub(crate) fn record(&self, event: Event) {
        self.monitor.record(event);
    }

    /// Writes the `limit` line of a budget that has refused for the first time.
    pub(crate) fn record_limit(&self, limit: &'static str, refusal: &Refusal) {
        let mut line = Event { limit: Some(limit), ..self.sandbox.event(Kind::Limit) };
        line.refuse(refusal);
        self.record(line);
    }

    /// Lifts the idle timeout, or sets it going again.
    pub(crate) fn allow_silence(&self, is_allowed: bool) {
        let mut state = self.state.lock();
        (state.may_stay_silent, state.progress.1) = (is_allowed, Instant::now());
    }

    /// Sets the limits on what it sends, and refuses it if `at_least` is known not to fit.
    pub(crate) fn limit_uploads(&self, limits: UploadLimits, at_least: u64) -> Result<(), Refusal> {
        self.upload_limits.get_or_init(|| limits);
        self.within_budgets(|budget, limit| budget.check_upload(at_least, limit))
    }

    pub(crate) fn spend_upload(&self, bytes: u64) -> Result<(), Refusal> {
        self.within_budgets(|budget, limit| budget.spend_upload(bytes, limit))
    }

    /// The first time that a budget refuses, it also gets a `limit` line.
    fn within_budgets(
        &self,
        check: impl Fn(&Budget, Option<u64>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let none = UploadLimits { task: None, tool: None, shares: None };
        let limits = self.upload_limits.get().unwrap_or(&none);
        let shared = limits.shares.iter().flat_map(|shares| shares.iter());
        let shared = shared.filter_map(|(budget, limits)| Some((budget, Some(limits.upload?))));
        let tool = self.sandbox.tool.as_ref().map(|tool| (&tool.budget, limits.tool));
        let mut budgets =
            tool.into_iter().chain([(&self.sandbox.account.budget, limits.task)]).chain(shared);
        budgets.try_for_each(|(budget, limit)| {
            check(budget, limit).inspect_err(|refusal| {
                if !budget.was_exceeded.swap(true, Ordering::Relaxed) {
                    self.record_limit("upload", refusal);
                }
            })
        })
    }

    /// Counts bytes that are about to be passed on.
    pub(crate) fn count(&self, direction: Direction, bytes: usize) -> Result<(), Refusal> {
        if direction == Direction::Up {
            self.spend_upload(bytes as u64).inspect_err(|refusal| self.cut(refusal.clone()))?;
        }
        self.bytes[direction as usize].fetch_add(bytes as u64, Ordering::Relaxed);
        Ok(())
    }

    /// Ends it in both directions. The first reason is the one that is recorded.
    pub(crate) fn cut(&self, refusal: Refusal) {
        if self.cut.set(refusal).is_ok() {
            self.wakers.iter().for_each(AtomicWaker::wake);
        }
    }

    pub(crate) fn release_download(&self) {
        let body = self.download.lock().take();
        drop(body);
    }

    /// Ready once it has been cut. One task waits for each direction.
    pub(crate) fn poll_cut(&self, direction: Direction, cx: &mut Context<'_>) -> Poll<Refusal> {
        self.wakers[direction as usize].register(cx.waker());
        let cut = self.cut.get().filter(|_| !self.is_cut_deferred.load(Ordering::Acquire));
        cut.cloned().map_or(Poll::Pending, Poll::Ready)
    }

    /// Runs `work` until it ends or the exchange is cut.
    pub(crate) async fn unless_cut<T>(
        &self,
        work: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        tokio::select! {
            biased;
            refusal = std::future::poll_fn(|cx| self.poll_cut(Direction::Down, cx)) => Err(refusal),
            // A cut upload breaks the request upstream too, and that failure may be seen first.
            outcome = work => outcome.map_err(|failure| self.cut.get().cloned().unwrap_or(failure)),
        }
    }

    /// Writes the `open` line, once.
    pub(crate) fn write_open_line(&self) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.announced, true) && !state.written {
            let event = Event { kind: Kind::Open, ..state.event.clone() };
            drop(state);
            self.record_with_totals(event);
        }
    }

    /// Writes the last line, once. The monitor may act on it at once, so no lock is held by then.
    fn finish(&self, last_line: impl FnOnce(&mut Event) -> Event) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.written, true) {
            return;
        }
        let mut event = last_line(&mut state.event);
        drop(state);
        if let (None, Some(refusal)) = (event.reason, self.cut.get()) {
            event.cut_short(refusal);
        }
        self.record_with_totals(event);
    }

    fn record_with_totals(&self, mut event: Event) {
        [event.bytes_up, event.bytes_down] =
            self.bytes.each_ref().map(|count| Some(count.load(Ordering::Relaxed)));
        event.duration_ms = self.started.elapsed().as_millis().try_into().ok();
        self.monitor.record(event);
    }
}

impl OpenStream for Exchange {
    fn allowed_by(&self) -> Option<(Arc<str>, AllowedBy)> {
        Some((self.sandbox.scope().clone(), self.state.lock().allowed_by.clone()?))
    }

    fn is_uploading(&self) -> bool {
        let state = self.state.lock();
        !state.has_whole_body && state.event.status.is_none()
    }

    fn claim_signature(&self) -> bool {
        let mut state = self.state.lock();
        state.peer.is_some() && !std::mem::replace(&mut state.has_had_signature, true)
    }

    fn peer(&self) -> Option<CheckedAddr> {
        self.state.lock().peer
    }

    fn check_progress(&self, now: Instant, idle_timeout: Duration) {
        let moved = self.bytes.iter().map(|count| count.load(Ordering::Relaxed)).sum();
        let mut state = self.state.lock();
        if moved != state.progress.0 || state.may_stay_silent {
            // A pause has put the time ahead.
            state.progress = (moved, now.max(state.progress.1));
        }
        let (silent_for, is_allowed) = (now - state.progress.1, state.allowed_by.is_some());
        drop(state);
        if silent_for >= idle_timeout {
            let seconds = idle_timeout.as_secs();
            let detail =
                format!("nothing was sent either way for {seconds} s (upstream.idle_timeout)");
            self.end(Refusal::new(Reason::UpstreamTimeout, detail));
        } else if is_allowed && now - self.started >= ANNOUNCE_AFTER {
            self.write_open_line();
        }
    }

    fn end(&self, refusal: Refusal) {
        self.cut(refusal);
        self.release_download();
        self.finish(|event| {
            // Its client is about to get the refusal, but the line does not wait for that.
            if event.kind == Kind::Request && event.status.is_none() && event.reason.is_none() {
                self.why_cut().inspect(|refusal| event.refuse(refusal));
            }
            event.clone()
        });
    }
}

struct Pending<'a>(&'a Exchange, Option<Refusal>);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.1.iter().for_each(|refusal| self.0.note(|event| event.refuse(refusal)));
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.sandbox.account.open.lock().try_remove(self.slot);
        self.finish(Event::take);
    }
}
