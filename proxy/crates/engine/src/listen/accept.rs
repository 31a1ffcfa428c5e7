//! The accept loop of every listener.

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use super::{Arrival, Listener, PreAuth, PreAuthLimiter, Workers};

/// Gives each connection a task of its own, within limits.
#[derive(Default)]
pub struct AcceptLoop {
    tasks: TaskTracker,
    permits: Option<Arc<Semaphore>>,
    closes_extra: bool,
    pre_auth: Option<Arc<PreAuthLimiter>>,
}

impl AcceptLoop {
    /// Past `most` connections, further ones wait to be accepted.
    pub fn queuing_past(most: usize) -> Self {
        Self { permits: Some(Arc::new(Semaphore::new(most))), ..Self::default() }
    }

    /// Past `most` connections, further ones are closed.
    pub fn closing_past(most: usize) -> Self {
        Self { closes_extra: true, ..Self::queuing_past(most) }
    }

    /// Closes the connections that `limiter` evicts.
    #[must_use]
    pub fn with_pre_auth(self, limiter: Arc<PreAuthLimiter>) -> Self {
        Self { pre_auth: Some(limiter), ..self }
    }

    pub(crate) fn tracked_by(tasks: TaskTracker) -> Self {
        Self { tasks, ..Self::default() }
    }

    /// Accepts until it is dropped. The connections outlive it.
    pub async fn run<F: Future<Output = ()> + Send>(
        self,
        listener: Listener,
        serve: impl FnOnce(Arrival, PreAuth) -> F + Clone + Send + 'static,
    ) {
        let here = Handle::current();
        loop {
            if let Some(permits) = self.permits.as_ref().filter(|_| !self.closes_extra) {
                drop(permits.acquire().await);
            }
            if let Some(limiter) = &self.pre_auth {
                limiter.wait_for_evicted().await;
            }
            let arrival = listener.accept().await;
            let Ok(permit) = self.permits.clone().map(Semaphore::try_acquire_owned).transpose()
            else {
                continue;
            };
            let worker = listener.workers.as_deref().map(Workers::next);
            let arrival = match worker {
                Some(worker) => arrival.moved_to(worker),
                None => Ok(arrival),
            };
            let Ok(arrival) = arrival else { continue };
            let (pre_auth, serve) =
                (PreAuth::begin(self.pre_auth.clone(), arrival.peer()), serve.clone());
            let evicted = pre_auth.evicted();
            let connection = async move {
                tokio::select! {
                    biased;
                    () = evicted.notified() => {}
                    () = serve(arrival, pre_auth) => {}
                }
                drop(permit);
            };
            self.tasks.spawn_on(connection, worker.unwrap_or(&here));
        }
    }
}
