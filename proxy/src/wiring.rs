//! What several commands do to get an engine or a client going.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Context;
use lazaret_engine::{DefaultProxy, Workers};
use lazaret_net::Client;
use lazaret_rules::{Policy, UpstreamProxy};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use zeroize::Zeroizing;

/// The most connections that one sandbox may hold, where descriptors allow.
const MAX_CONNECTIONS: usize = 16_384;
/// From this many connections to origins on, idle ones give way. Each takes memory too.
const MAX_POOLED: usize = 4096;
/// A worker's runtime holds four itself, which must stay a small share of a low limit.
const DESCRIPTORS_FOR_EACH_WORKER: usize = 256;

/// A runtime with a thread for each core that this process may use, up to `most`.
///
/// With a single core it has no thread of its own, and works only inside `block_on`.
pub(crate) fn runtime(most: usize) -> anyhow::Result<Runtime> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(most);
    let mut builder =
        if threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(threads).enable_all().build().context("cannot start the runtime")
}

/// For one sandbox, whose requests cost least on one thread. That thread is not the caller's, so
/// it serves on while the caller blocks, as for a snapshot.
pub(crate) fn runtime_with_one_worker() -> anyhow::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build().context("cannot start the runtime")
}

/// A thread for the proxy's connections on each core. Where one will do, the caller's runtime serves.
pub(crate) fn workers() -> io::Result<Option<Arc<Workers>>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let count = cores.min(descriptor_limit().unwrap_or(usize::MAX) / DESCRIPTORS_FOR_EACH_WORKER);
    NonZeroUsize::new(count).filter(|count| count.get() > 1).map(Workers::start).transpose()
}

fn descriptor_limit() -> Option<usize> {
    getrlimit(Resource::Nofile).current?.try_into().ok()
}

/// Takes all the descriptors that the system allows, and says how many connections that leaves
/// one sandbox. Each may need a second descriptor upstream, and half are kept for the others.
///
/// Children inherit the limit, so start a sandbox first.
pub(crate) fn claim_descriptors() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let Some(limit) = descriptor_limit() else { return MAX_CONNECTIONS };
    lazaret_net::limit_pooled_connections(MAX_POOLED.min(limit / 3));
    MAX_CONNECTIONS.min(limit / 4)
}

/// The corporate proxy in the caller's own `HTTPS_PROXY` and `NO_PROXY`, with its credentials.
pub(crate) fn callers_proxy() -> anyhow::Result<Option<DefaultProxy>> {
    let first_set = |names: [&str; 2]| {
        names.into_iter().filter_map(|name| std::env::var(name).ok()).find(|v| !v.trim().is_empty())
    };
    let Some(url) = first_set(["https_proxy", "HTTPS_PROXY"]).map(Zeroizing::new) else {
        return Ok(None);
    };
    let bypass = first_set(["no_proxy", "NO_PROXY"]).unwrap_or_default();
    let (proxy, credentials) =
        UpstreamProxy::from_environment(&url, &bypass).map_err(|problem| {
            anyhow::anyhow!("cannot use HTTPS_PROXY as the upstream proxy: {problem}")
        })?;
    Ok(Some((proxy, credentials.map(Zeroizing::new))))
}

/// Reaches models and secret managers as the policy's `upstream` says, or else through the caller's own proxy.
pub(crate) async fn client(policy: &Policy) -> anyhow::Result<Client> {
    let upstream = policy.upstream();
    let default_proxy = if upstream.proxy.is_none() { callers_proxy()? } else { None };
    Ok(lazaret_engine::client(upstream, default_proxy.as_ref()).await?)
}
