//! A tunnel whose requests are read and decided one by one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lazaret_monitor::{Event, EventId, Kind};
use lazaret_rules::{Destination, Host, Reason, Refusal, Scheme};

use super::http::IDLE_TIMEOUT;
use super::peeked::{OPENING_TIMEOUT, PeekedStream, Protocol};
use super::user_agent::UserAgent;
use super::{Frontend, http1, http2};
use crate::caller::Caller;
use crate::pipeline::{Access, Entry};

/// How long a refused tunnel to an unusual port is kept. Its client may be waiting for a greeting.
const HOPELESS_TIMEOUT: Duration = Duration::from_secs(2);

/// What the requests of one tunnel share.
struct TunnelRequests {
    frontend: Arc<Frontend>,
    sandbox: Arc<Caller>,
    entry: Entry,
    /// Whether a request came, and with it a line in the audit trail.
    spoke: AtomicBool,
}

/// Writes a tunnel's `connect` line if it ends refused with no request to show for it.
struct Unanswered {
    frontend: Arc<Frontend>,
    event: Event,
    refusal: Option<Refusal>,
}

impl Frontend {
    /// Serves a tunnel to `host`. One that is already `refused` is served only to say so.
    pub(super) async fn inspect(
        self: Arc<Self>,
        sandbox: Arc<Caller>,
        mut stream: PeekedStream,
        host: Host,
        port: u16,
        refused: Option<Refusal>,
        user_agent: UserAgent,
    ) {
        let event = connect_event(&sandbox, &host, port);
        let is_hopeless = refused.is_some() && ![80, 443].contains(&port);
        let patience = if is_hopeless { HOPELESS_TIMEOUT } else { OPENING_TIMEOUT };
        let mut unanswered = Unanswered { frontend: self.clone(), event, refusal: refused };
        let opening = tokio::time::timeout(patience, stream.protocol());
        let opening = self.draining.child_token().run_until_cancelled_owned(opening);
        let Some(Ok(Some(protocol))) = opening.await else { return };

        if let (Some(refusal), Some(scheme)) = (&unanswered.refusal, stream.login_scheme()) {
            let (event, to) = (&mut unanswered.event, Destination { scheme, host, port });
            // Without a secret of the task's, the rule that helps is one for a tunnel.
            let snapshot = sandbox.snapshot(&self.pipeline.policy);
            let has_secret =
                |it: Access<'_>| it.rules().secrets().iter().any(|it| it.covers_destination(&to));
            if Access::check(&snapshot, &sandbox).is_ok_and(has_secret) {
                event.set_destination(&to);
            }
            if scheme == Scheme::Postgres {
                Box::pin(self.refuse_postgres(stream, &to.host, event, refusal)).await;
            }
            return;
        }
        let (protocols, quick_ack) = (user_agent.protocols(), stream.quick_ack().clone());
        let (stream, scheme, is_http2, fault) = match protocol {
            Protocol::PlainHttp1 => (stream, Scheme::Http, false, None),
            Protocol::PlainHttp2 => (stream, Scheme::Http, true, None),
            // Boxed, so that an idle connection does not carry a handshake's state.
            Protocol::Tls => match Box::pin(self.tls.accept(protocols, stream, &host)).await {
                Ok((tls, asked)) => {
                    let is_http2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
                    let fault =
                        asked.and_then(|asked| check_server_name(&host, Some(&asked)).err());
                    (
                        PeekedStream::with_quick_ack(Box::new(tls), quick_ack),
                        Scheme::Https,
                        is_http2,
                        fault,
                    )
                }
                Err(failure) => {
                    unanswered.refusal.get_or_insert(failure);
                    return;
                }
            },
        };
        let entry = Entry::Tunnel(Destination { scheme, host, port }, fault);
        if self.serve_requests(sandbox, stream, entry, is_http2, user_agent).await {
            unanswered.refusal = None;
        }
    }

    /// Serves requests until the client is done. Returns whether it made a well-formed one.
    pub(super) async fn serve_requests(
        self: Arc<Self>,
        sandbox: Arc<Caller>,
        stream: PeekedStream,
        entry: Entry,
        is_http2: bool,
        user_agent: UserAgent,
    ) -> bool {
        let shared = Arc::new(TunnelRequests {
            frontend: self.clone(),
            sandbox,
            entry,
            spoke: AtomicBool::new(false),
        });
        let answer = |request| {
            let shared = shared.clone();
            shared.spoke.store(true, Ordering::Relaxed);
            // Boxed, or hyper would keep room for a whole request on each idle connection.
            // Allocating first lets the compiler build it in place.
            Box::into_pin(Box::write(Box::new_uninit(), async move {
                let TunnelRequests { frontend, sandbox, entry, .. } = &*shared;
                frontend.pipeline.answer(sandbox, entry, request).await
            }))
        };
        if is_http2 {
            let record = |refusal: &Refusal| shared.record_malformed(|event| event.refuse(refusal));
            Box::pin(http2::serve(stream, &self.draining, answer, record, user_agent)).await;
        } else if let Err(malformed) =
            http1::serve(stream, IDLE_TIMEOUT, &self.draining, answer).await
        {
            shared.record_malformed(|event| malformed.answer(event));
        }
        shared.spoke.load(Ordering::Relaxed)
    }
}

impl TunnelRequests {
    fn record_malformed(&self, refuse: impl FnOnce(&mut Event)) -> EventId {
        let mut event = match &self.entry {
            Entry::Tunnel(to, _) => connect_event(&self.sandbox, &to.host, to.port),
            _ => self.sandbox.event(Kind::Connect),
        };
        refuse(&mut event);
        let id = event.id;
        self.frontend.record(event);
        id
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let Some(refusal) = &self.refusal {
            self.event.refuse(refusal);
            self.frontend.record(self.event.clone());
        }
    }
}

pub(super) fn connect_event(sandbox: &Caller, host: &Host, port: u16) -> Event {
    Event { host: Some(host.clone()), port: Some(port), ..sandbox.event(Kind::Connect) }
}

/// A handshake must name the tunnel's host. Only one to an address may name nothing.
pub(super) fn check_server_name(host: &Host, asked: Option<&Host>) -> Result<(), Refusal> {
    let named = match asked {
        Some(asked) if asked != host => asked.to_string(),
        None if host.ip().is_none() => "no host".to_owned(),
        _ => return Ok(()),
    };
    let detail = format!("the connection is to {host}, but its TLS handshake names {named}");
    Err(Refusal::new(Reason::HostMismatch, detail))
}
