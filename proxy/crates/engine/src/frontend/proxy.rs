//! The proxy port: CONNECT, and requests with an absolute URL.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::header::PROXY_AUTHORIZATION;
use http::{Method, Request};
use hyper::body::Incoming;
use lazaret_monitor::{Event, Kind, Verdict};
use lazaret_rules::{Host, Reason, Refusal};
use tokio::task::AbortHandle;

use super::peeked::PeekedStream;
use super::user_agent::UserAgent;
use super::{Frontend, http1, unidentified};
use crate::auth::Admission;
use crate::caller::{Caller, ConnectionPermit};
use crate::listen::{Arrival, Listener, PreAuth, QuickAck};
use crate::pipeline::{Entry, Response, refusal_response};

/// How long a connection to the proxy port may wait between requests, or take over a head.
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);

/// One connection to the proxy port.
struct ProxyConnection {
    frontend: Arc<Frontend>,
    admission: Admission,
    /// `None` on a Unix socket.
    peer: Option<IpAddr>,
    /// It is admitted once it counts against a sandbox.
    pre_auth: PreAuth,
    /// Held from its first plain request on. A tunnel has a permit of its own.
    permit: OnceLock<ConnectionPermit>,
}

impl Frontend {
    pub(crate) fn serve_proxy(
        self: &Arc<Self>,
        listener: Listener,
        admission: Admission,
    ) -> AbortHandle {
        self.accept(listener, Some(self.pre_auth.clone()), |frontend, arrival, pre_auth| {
            let (peer, permit) = (arrival.peer(), OnceLock::new());
            ProxyConnection { frontend, admission, peer, pre_auth, permit }.serve(arrival)
        })
    }
}

impl ProxyConnection {
    async fn serve(self, arrival: Arrival) {
        let quick_ack = QuickAck::default();
        let stream = match self
            .frontend
            .draining
            .child_token()
            .run_until_cancelled(arrival.open_with(&quick_ack))
            .await
        {
            Some(Ok(stream)) => PeekedStream::with_quick_ack(stream, quick_ack),
            // A load balancer's probe connects and leaves.
            Some(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => {
                let detail = format!("the TLS handshake with the proxy's listener failed: {error}");
                let refusal = Refusal::new(Reason::BadRequest, detail);
                return self.frontend.record(unidentified(self.peer, &refusal));
            }
            _ => return,
        };
        let connection = Arc::new(self);
        let answer = |request| Box::pin(connection.clone().answer(request));
        let draining = &connection.frontend.draining;
        if let Err(malformed) = http1::serve(stream, HEAD_TIMEOUT, draining, answer).await {
            let sandbox = connection
                .frontend
                .auth
                .identify_without_token(&connection.admission, connection.peer)
                .ok();
            let mut event = connection.event(sandbox.as_deref(), Kind::Connect);
            malformed.answer(&mut event);
            connection.frontend.record(event);
        }
    }

    async fn answer(self: Arc<Self>, mut request: Request<Incoming>) -> Response {
        // Removed first, so that the token can neither be forwarded nor count as an upload.
        let credentials = request.headers_mut().remove(PROXY_AUTHORIZATION);
        let sandbox = match self
            .frontend
            .auth
            .identify(&self.admission, self.peer, credentials.as_ref())
            .await
        {
            Ok(sandbox) => sandbox,
            Err(refusal) => {
                let mut event = self.event(None, kind_of(&request));
                if let Some(claim) = credentials.and_then(|it| self.frontend.auth.claim_in(&it)) {
                    (event.sandbox, event.task) = (Some(claim.id.0), Some(claim.task));
                    (event.params, event.labels) =
                        (claim.attributes.params, claim.attributes.labels);
                }
                return self.refuse_as(event, &request, &refusal);
            }
        };
        if request.method() == Method::CONNECT {
            return self.connect(&sandbox, request).await;
        }
        if self.permit.get().is_none() {
            match sandbox.account.permit(self.frontend.max_connections) {
                Ok(permit) => _ = self.permit.set(permit),
                Err(refusal) => return self.refuse(&sandbox, &request, &refusal),
            }
            self.pre_auth.mark_authenticated();
        }
        self.frontend.pipeline.answer(&sandbox, &Entry::Direct, request).await
    }

    async fn connect(&self, sandbox: &Arc<Caller>, request: Request<Incoming>) -> Response {
        let target = match connect_target(&request) {
            Ok(target) => target,
            Err(refusal) => return self.refuse(sandbox, &request, &refusal),
        };
        let refuse = |event: &mut Event, refusal: &Refusal| {
            event.method = Some(Method::CONNECT);
            refusal_response(event, refusal)
        };
        let frontend = self.frontend.clone();
        // The tunnel has a permit while it is dialled, or while a person is asked about it.
        let was_waiting = self.pre_auth.mark_authenticated();
        let explain = frontend.explain_refusals || sandbox.account.is_started_locally();
        let opened = match frontend.open_tunnel(sandbox, target, explain, refuse).await {
            Ok(opened) => opened,
            Err(response) => {
                was_waiting.then(|| self.pre_auth.enqueue());
                return response;
            }
        };
        let user_agent = UserAgent::of(request.headers());
        let upgrade = hyper::upgrade::on(request);
        self.frontend.pipeline.connections.spawn(async move {
            if let Some(stream) = upgrade.await.ok().and_then(http1::tunnel_of) {
                opened.serve(frontend, stream, user_agent).await;
            }
        });
        Response::default()
    }

    /// Refuses a request that never reached the pipeline.
    fn refuse(&self, sandbox: &Caller, request: &Request<Incoming>, refusal: &Refusal) -> Response {
        self.refuse_as(sandbox.event(kind_of(request)), request, refusal)
    }

    fn refuse_as(
        &self,
        mut event: Event,
        request: &Request<Incoming>,
        refusal: &Refusal,
    ) -> Response {
        event.method = Some(request.method().clone());
        if let Some(Ok((host, port))) =
            request.uri().authority().map(|a| Host::parse_authority(a.as_str()))
        {
            (event.host, event.port) = (Some(host), port);
        }
        let response = refusal_response(&mut event, refusal);
        self.frontend.record(event);
        response
    }

    fn event(&self, sandbox: Option<&Caller>, kind: Kind) -> Event {
        match sandbox {
            Some(sandbox) => sandbox.event(kind),
            None => Event { client: self.peer, ..Event::new(kind, Verdict::Deny) },
        }
    }
}

fn connect_target(request: &Request<Incoming>) -> Result<(Host, u16), Refusal> {
    let malformed = || Refusal::new(Reason::BadRequest, "CONNECT needs a host and a port");
    let authority = request.uri().authority().filter(|_| request.uri().scheme().is_none());
    let (host, port) = Host::parse_authority(authority.ok_or_else(malformed)?.as_str())?;
    Ok((host, port.ok_or_else(malformed)?))
}

fn kind_of(request: &Request<Incoming>) -> Kind {
    if request.method() == Method::CONNECT { Kind::Connect } else { Kind::Request }
}
