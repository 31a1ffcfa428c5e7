//! The queue between requests and the thread that writes the trail.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::flood::Floods;
use super::subscription::{Subscriber, Wants};
use super::writer::{MAX_BACKLOG, MOST_AT_ONCE, Writer};
use super::{Sink, Subscription};
use crate::{Event, Verdict};

/// How long lines gather, unless they fill a write first. On a shared core, each write delays a request.
const GATHER: Duration = Duration::from_millis(100);

/// Sees events as they happen, before any merging. It must not block.
pub type Observer = Box<dyn Fn(&Event) + Send + Sync>;

/// What becomes of traffic while the trail cannot be written, as on a full disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WhenUnwritable {
    /// It goes on. Lines wait in memory, and past the limit are counted and lost.
    #[default]
    Continue,
    /// It is refused until the trail can be written again.
    Refuse,
}

/// The audit trail. Recording never waits for the disk.
#[derive(Clone)]
pub struct Audit(Arc<Shared>);

struct Shared {
    /// An allowed request adds its line here, and takes no lock.
    lines: mpsc::Sender<Event>,
    /// How many lines the writer has yet to take.
    waiting: AtomicUsize,
    state: Mutex<State>,
    wake: Condvar,
    refusing: AtomicBool,
    observers: Vec<Observer>,
    monitor: OnceLock<(Wants, Observer)>,
    subscribers: Mutex<Vec<Subscriber>>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

struct State {
    floods: Floods,
    closed: bool,
    replica: Option<Arc<str>>,
    policy_version: Option<Arc<str>>,
}

impl Audit {
    /// Starts the thread that writes to `sink`.
    pub fn start(
        sink: Sink,
        when_unwritable: WhenUnwritable,
        observers: Vec<Observer>,
    ) -> std::io::Result<Self> {
        let (lines, queued) = mpsc::channel();
        let state = State {
            floods: Floods::new(Instant::now()),
            closed: false,
            replica: None,
            policy_version: None,
        };
        let shared = Arc::new(Shared {
            lines,
            waiting: AtomicUsize::new(0),
            state: Mutex::new(state),
            wake: Condvar::new(),
            refusing: AtomicBool::new(false),
            observers,
            monitor: OnceLock::new(),
            subscribers: Mutex::default(),
            writer: Mutex::new(None),
        });
        let for_writer = shared.clone();
        let write =
            move || for_writer.write_until_closed(&queued, Writer::new(sink), when_unwritable);
        *shared.writer.lock() =
            Some(std::thread::Builder::new().name("audit".into()).spawn(write)?);
        Ok(Self(shared))
    }

    /// Shows `monitor` each event that it `wants` once that is queued, so that what the monitor
    /// records in answer comes after its cause. There is one monitor.
    #[deprecated = "the trail is only a sink: record through `Engine::record`, or pass an observer"]
    pub fn monitor_with(&self, wants: Wants, monitor: Observer) {
        self.0.monitor.get_or_init(|| (wants, monitor));
    }

    /// The lines that `wants` picks, from now on.
    pub fn subscribe(&self, wants: Wants) -> Subscription {
        let (subscriber, subscription) = Subscription::new(wants);
        self.0.subscribers.lock().push(subscriber);
        subscription
    }

    /// Names this process in each line that is written from now on.
    pub fn set_replica(&self, name: Arc<str>) {
        self.0.state.lock().replica = Some(name);
    }

    /// Sets the version for the lines that name none, from now on.
    pub fn set_policy_version(&self, version: Arc<str>) {
        self.0.state.lock().policy_version = Some(version);
    }

    /// Adds an event to the trail.
    pub fn record(&self, event: Event) {
        for observer in &self.0.observers {
            observer(&event);
        }
        match self.0.monitor.get().filter(|(wants, _)| wants(&event)) {
            Some((_, monitor)) => {
                self.0.enqueue(event.clone());
                monitor(&event);
            }
            None => self.0.enqueue(event),
        }
    }

    /// Whether new traffic must be refused, since it could not be recorded.
    pub fn is_backlogged(&self) -> bool {
        // So many wait only while the writer is stuck, as it is on a pipe that nobody reads.
        self.0.waiting.load(Ordering::Relaxed) >= MAX_BACKLOG
            || self.0.refusing.load(Ordering::Relaxed)
    }

    /// Writes what is left, and waits for that.
    pub fn close(&self) {
        self.0.state.lock().closed = true;
        self.0.wake.notify_one();
        if let Some(writer) = self.0.writer.lock().take() {
            let _ = writer.join();
        }
    }
}

impl Shared {
    fn enqueue(&self, mut event: Event) {
        if event.verdict == Verdict::Allow && event.policy_version.is_some() {
            if self.send(event) {
                // With the lock, the writer either has seen the line or is already waiting.
                let _state = self.state.lock();
                self.wake.notify_one();
            }
            return;
        }
        let mut state = self.state.lock();
        event.policy_version = event.policy_version.or_else(|| state.policy_version.clone());
        if state.floods.sift(event).is_some_and(|line| self.send(line)) {
            self.wake.notify_one();
        }
    }

    /// Returns whether the writer must be woken: the line is the first that waits, or fills a write.
    fn send(&self, line: Event) -> bool {
        // It fails only once the trail is closed.
        let _ = self.lines.send(line);
        matches!(self.waiting.fetch_add(1, Ordering::AcqRel) + 1, 1 | MOST_AT_ONCE)
    }

    fn write_until_closed(
        &self,
        queued: &mpsc::Receiver<Event>,
        mut writer: Writer,
        when_unwritable: WhenUnwritable,
    ) {
        let (mut batch, mut is_last) = (Vec::new(), false);
        while !is_last {
            is_last = self.next_batch(queued, &mut batch, writer.is_failing());
            writer.write(&mut batch, is_last, &|lines, written| {
                self.subscribers.lock().retain(|subscriber| subscriber.offer(lines, written));
            });
            let refuses = writer.is_failing() && when_unwritable == WhenUnwritable::Refuse;
            self.refusing.store(refuses, Ordering::Relaxed);
        }
        self.subscribers.lock().clear();
    }

    /// Waits for lines and moves them into `batch`. Returns whether they are the last.
    fn next_batch(
        &self,
        queued: &mpsc::Receiver<Event>,
        batch: &mut Vec<Event>,
        has_work: bool,
    ) -> bool {
        let mut state = self.state.lock();
        let is_idle = |state: &State| {
            self.waiting.load(Ordering::Acquire) == 0 && !state.floods.is_active() && !state.closed
        };
        self.wake.wait_while(&mut state, |state| !has_work && is_idle(state));
        let has_room = || self.waiting.load(Ordering::Acquire) < MOST_AT_ONCE;
        self.wake.wait_while_for(&mut state, |state| !state.closed && has_room(), GATHER);

        let waiting = self.waiting.swap(0, Ordering::AcqRel);
        batch.extend(queued.try_iter().take(if state.closed { usize::MAX } else { waiting }));
        state.floods.tick(Instant::now(), batch);
        if state.closed {
            state.floods.take_merged(batch);
        }
        batch.iter_mut().for_each(|line| line.replica.clone_from(&state.replica));
        state.closed
    }
}
