//! Finds the moment at which an HTTP/1 connection can give up hyper's buffers.
//!
//! hyper keeps 16 KiB for a connection as long as it lives. Between two requests it has no other
//! state, so it can be dropped, and started again when the client next sends something.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::rt::Timer;
use tokio::time::{Instant, Sleep, sleep_until};

/// How long a client may be silent before its buffers are freed.
const IDLE_AFTER: Duration = Duration::from_millis(50);

/// What hyper is doing. It is given to hyper as the timer for request heads, which hyper polls
/// only while it waits for one.
#[derive(Clone, Default)]
pub(super) struct Activity(Arc<Flags>);

#[derive(Default)]
struct Flags {
    has_ended_request: AtomicBool,
    awaits_head: AtomicBool,
    has_unsent_bytes: AtomicBool,
}

/// How a wait for a request's head ended without one.
pub(super) enum Silence {
    /// All of the last response has been sent, so hyper can be dropped.
    Idle,
    TimedOut,
}

/// Times the waits for request heads, across all the starts of hyper on one connection.
pub(super) struct HeadTimeout {
    activity: Activity,
    limit: Duration,
    deadline: Instant,
    timer: Pin<Box<Sleep>>,
}

impl Activity {
    pub(super) fn note_read(&self) {
        self.0.awaits_head.store(false, Relaxed);
    }

    pub(super) fn set_unsent(&self, has_unsent_bytes: bool) {
        self.0.has_unsent_bytes.store(has_unsent_bytes, Relaxed);
    }
}

impl HeadTimeout {
    pub(super) fn new(activity: Activity, limit: Duration) -> Self {
        let now = Instant::now();
        let timer = Box::pin(sleep_until(now + IDLE_AFTER));
        Self { activity, limit, deadline: now + limit, timer }
    }

    pub(super) fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Call it after each poll of hyper. It says [`Silence::Idle`] at most once between two
    /// requests, so a client that trickles a head is not parsed again for each byte.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Silence> {
        let Flags { has_ended_request, awaits_head, has_unsent_bytes } = &*self.activity.0;
        if !awaits_head.load(Relaxed) {
            return Poll::Pending;
        }
        if has_ended_request.swap(false, Relaxed) {
            let now = Instant::now();
            self.deadline = now + self.limit;
            self.timer.as_mut().reset(now + IDLE_AFTER);
        }
        loop {
            ready!(self.timer.as_mut().poll(cx));
            if self.timer.deadline() >= self.deadline {
                return Poll::Ready(Silence::TimedOut);
            }
            self.timer.as_mut().reset(self.deadline);
            if !has_unsent_bytes.load(Relaxed) {
                return Poll::Ready(Silence::Idle);
            }
        }
    }
}

impl Timer for Activity {
    fn sleep(&self, _: Duration) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(self.clone())
    }

    fn sleep_until(&self, _: std::time::Instant) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(self.clone())
    }

    /// hyper calls this for each wait but its first.
    fn reset(&self, _: &mut Pin<Box<dyn hyper::rt::Sleep>>, _: std::time::Instant) {
        self.0.has_ended_request.store(true, Relaxed);
    }
}

impl hyper::rt::Sleep for Activity {}

impl Future for Activity {
    type Output = ();

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        self.0.awaits_head.store(true, Relaxed);
        Poll::Pending
    }
}
