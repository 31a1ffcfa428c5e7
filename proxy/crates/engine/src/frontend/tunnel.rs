//! Deciding what becomes of a connection to a host and port.

use std::sync::Arc;

use http::StatusCode;
use lazaret_monitor::Event;
use lazaret_rules::{Host, Reason, Refusal, Tunnel};

use super::inspect::connect_event;
use super::opaque::AdmittedTunnel;
use super::peeked::PeekedStream;
use super::user_agent::UserAgent;
use super::{Frontend, SSH_AGENT_HOST};
use crate::caller::{AllowedBy, Caller, ConnectionPermit};
use crate::pipeline::Access;

/// A tunnel that the client may now speak into.
pub(super) struct Opened {
    sandbox: Arc<Caller>,
    _permit: ConnectionPermit,
    kind: Kind,
}

enum Kind {
    Inspected { host: Host, port: u16, refused: Option<Refusal> },
    Opaque(AdmittedTunnel),
    Postgres { host: Host, port: u16 },
    SshAgent,
}

impl Frontend {
    /// Decides a tunnel, and has `refuse` note a refusal in its line.
    ///
    /// With `explain`, a forbidden tunnel still opens, to tell its client why.
    pub(super) async fn open_tunnel<R>(
        &self,
        sandbox: &Arc<Caller>,
        (host, port): (Host, u16),
        explain: bool,
        refuse: impl FnOnce(&mut Event, &Refusal) -> R,
    ) -> Result<Opened, R> {
        let snapshot = sandbox.snapshot(&self.pipeline.policy);
        let begin = || self.pipeline.begin(sandbox, connect_event(sandbox, &host, port));
        let permit = match sandbox.account.permit(self.max_connections) {
            Ok(permit) => permit,
            Err(refusal) => return Err(begin().refuse(&refusal, refuse)),
        };
        if host.name() == Some(SSH_AGENT_HOST) {
            let no_key = || Refusal::new(Reason::ActionDenied, "the task has no SSH key");
            let access = Access::check(&snapshot, sandbox);
            return match access
                .and_then(|it| it.rules().has_ssh_keys().then_some(()).ok_or_else(no_key))
            {
                Ok(()) => {
                    Ok(Opened { sandbox: sandbox.clone(), _permit: permit, kind: Kind::SshAgent })
                }
                Err(refusal) => Err(begin().refuse(&refusal, refuse)),
            };
        }
        let decision = Access::check(&snapshot, sandbox)
            .and_then(|access| Ok((access.rules().open_tunnel(&host, port)?, access)));
        let kind = match decision {
            Ok((Tunnel::Inspected, access))
                if access.rules().postgres_route(&host, port).is_some() =>
            {
                Kind::Postgres { host, port }
            }
            Ok((Tunnel::Inspected, _)) => Kind::Inspected { host, port, refused: None },
            Err(refusal) if explain && refusal.reason().status() == StatusCode::FORBIDDEN => {
                Kind::Inspected { host, port, refused: Some(refusal) }
            }
            Err(refusal) => return Err(begin().refuse(&refusal, refuse)),
            Ok((Tunnel::Opaque(opaque), access)) => {
                let (exchange, route) = (begin(), opaque.route());
                let allowed_by = AllowedBy::OpaqueTunnel(route.destination().clone());
                let rules = opaque.rules();
                let admitted = AdmittedTunnel::admit(
                    &self.pipeline,
                    access,
                    &exchange,
                    route,
                    rules,
                    allowed_by,
                );
                match Box::pin(admitted).await {
                    Ok(tunnel) => Kind::Opaque(tunnel),
                    Err(refusal) => return Err(exchange.refuse(&refusal, refuse)),
                }
            }
        };
        Ok(Opened { sandbox: sandbox.clone(), _permit: permit, kind })
    }
}

impl Opened {
    pub(super) async fn serve(
        self,
        frontend: Arc<Frontend>,
        stream: PeekedStream,
        user_agent: UserAgent,
    ) {
        match self.kind {
            Kind::Inspected { host, port, refused } => {
                frontend.inspect(self.sandbox, stream, host, port, refused, user_agent).await
            }
            Kind::Postgres { host, port } => {
                Box::pin(frontend.serve_postgres(self.sandbox, stream, host, port)).await
            }
            Kind::SshAgent => _ = Box::pin(frontend.serve_ssh_agent(&self.sandbox, stream)).await,
            Kind::Opaque(tunnel) => {
                // Nothing shows here where a request ends.
                stream.quick_ack().set(true);
                Box::pin(tunnel.carry(stream)).await
            }
        }
    }
}
