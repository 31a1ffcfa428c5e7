//! Speaks to clients: on the proxy port, in captured connections, for host services, as the stub
//! DNS and as an SSH agent. It turns their connections into requests and tunnels for the pipeline.

mod dns;
mod http;
mod http1;
mod http2;
mod inspect;
mod opaque;
mod peeked;
mod postgres;
mod proxy;
mod ssh_agent;
mod stub_names;
mod tls;
mod transparent;
mod tunnel;
mod user_agent;

use std::net::IpAddr;
use std::sync::Arc;

use lazaret_ca::Authority;
use lazaret_monitor::{Event, Kind, Verdict};
use lazaret_rules::{Reason, Refusal};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::postgres::Cancels;
pub(crate) use self::postgres::FAREWELL_TIMEOUT;
pub use self::ssh_agent::SSH_AGENT_HOST;
use self::stub_names::StubNames;
use self::tls::TlsTerminator;
use crate::auth::Authenticator;
use crate::listen::{AcceptLoop, Arrival, Listener, PreAuth, PreAuthLimiter};
use crate::pipeline::Pipeline;

/// Room for a client that fills a large pool before it speaks on any connection.
const MAX_UNAUTHENTICATED: usize = 1024;

pub(crate) struct Frontend {
    pub(crate) auth: Authenticator,
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) tls: TlsTerminator,
    pub(crate) draining: CancellationToken,
    pre_auth: Arc<PreAuthLimiter>,
    stub_names: StubNames,
    cancels: Cancels,
    /// A session that is cut still has to cancel what it had begun.
    pub(crate) database_sessions: TaskTracker,
    explain_refusals: bool,
    /// For each sandbox.
    max_connections: usize,
}

impl Frontend {
    pub(crate) fn new(
        auth: Authenticator,
        pipeline: Pipeline,
        authority: Authority,
        explain_refusals: bool,
        max_connections: usize,
    ) -> Self {
        // A caller that is not known yet never gets more room than a sandbox has.
        let (limit, monitor) = (MAX_UNAUTHENTICATED.min(max_connections), pipeline.monitor.clone());
        let pre_auth = PreAuthLimiter::for_each_peer(limit, move |client| {
            let detail =
                format!("{limit} newer connections from this client have yet to authenticate");
            monitor.record(unidentified(client, &Refusal::new(Reason::Overloaded, detail)));
        });
        let (tls, (draining, stub_names, cancels, database_sessions)) =
            (TlsTerminator::new(authority), Default::default());
        Self {
            auth,
            pipeline: pipeline.into(),
            tls,
            draining,
            pre_auth,
            stub_names,
            cancels,
            database_sessions,
            explain_refusals,
            max_connections,
        }
    }

    /// Serves each connection until the engine drains, or the returned handle is aborted.
    fn accept<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        listener: Listener,
        pre_auth: Option<Arc<PreAuthLimiter>>,
        serve: impl FnOnce(Arc<Self>, Arrival, PreAuth) -> F + Clone + Send + 'static,
    ) -> AbortHandle {
        let (frontend, tasks) = (self.clone(), &self.pipeline.connections);
        let accepting = pre_auth
            .into_iter()
            .fold(AcceptLoop::tracked_by(tasks.clone()), AcceptLoop::with_pre_auth);
        let accepting =
            accepting.run(listener, move |arrival, pre_auth| serve(frontend, arrival, pre_auth));
        // Counted with the connections, so that a drain waits until its socket's file is gone.
        tasks.spawn(self.draining.clone().run_until_cancelled_owned(accepting)).abort_handle()
    }

    fn record(&self, event: Event) {
        self.pipeline.monitor.record(event);
    }
}

/// The line of a connection that was closed before it was tied to a sandbox.
fn unidentified(client: Option<IpAddr>, refusal: &Refusal) -> Event {
    let mut event = Event { client, ..Event::new(Kind::Connect, Verdict::Deny) };
    event.refuse(refusal);
    event
}
