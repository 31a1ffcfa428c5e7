//! What a piece of work costs a proxy.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Usage;

/// Lets a proxy finish what it puts off, such as its log, so that this is counted too.
pub const SETTLE: Duration = Duration::from_millis(50);

/// What one of something cost the proxy, and how many were done in a second.
pub struct Cost {
    /// For one.
    pub cpu_seconds: f64,
    /// By all workers together.
    pub per_second: f64,
}

/// Has each worker repeat `once`: first to fill the proxy's pool, then for the sample.
pub async fn cost<W>(
    mut workers: Vec<W>,
    usage: Usage,
    sample: Duration,
    once: impl AsyncFn(&mut W),
) -> Cost {
    repeat(&mut workers, sample / 4, &once).await;
    tokio::time::sleep(SETTLE).await;
    let (cpu, start) = (usage.cpu(), Instant::now());
    let count = repeat(&mut workers, sample, &once).await as f64;
    let per_second = count / start.elapsed().as_secs_f64();
    tokio::time::sleep(SETTLE).await;
    Cost { cpu_seconds: (usage.cpu() - cpu).as_secs_f64() / count, per_second }
}

async fn repeat<W>(workers: &mut [W], time: Duration, once: &impl AsyncFn(&mut W)) -> u64 {
    let end = Instant::now() + time;
    let work = async |worker: &mut W| {
        let mut count = 0;
        while count == 0 || Instant::now() < end {
            once(worker).await;
            count += 1;
        }
        count
    };
    // Unlike `join_all`, this polls only the worker that was woken.
    let running: FuturesUnordered<_> = workers.iter_mut().map(&work).collect();
    running.collect::<Vec<u64>>().await.into_iter().sum()
}
