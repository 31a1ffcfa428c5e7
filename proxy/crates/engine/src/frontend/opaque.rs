//! A tunnel that is carried unread: `tls://`, `tcp://`, `ssh://` and host services. It never gets a secret.

use std::sync::Arc;

use futures_util::FutureExt;
use lazaret_monitor::{Event, Kind};
use lazaret_net::{Net, Stream, Target};
use lazaret_rules::{Destination, Reason, Refusal, Route, Rule, Scheme};
use tokio::task::AbortHandle;

use super::Frontend;
use super::inspect::check_server_name;
use super::peeked::PeekedStream;
use crate::caller::{AllowedBy, Caller};
use crate::exchange::{Direction, Exchange};
use crate::listen::{Arrival, Listener};
use crate::pipeline::{Access, MeteredReader, Pipeline, Upload, relay};

/// A tunnel that has passed every check that can be made before the client speaks.
pub(super) struct AdmittedTunnel {
    exchange: Arc<Exchange>,
    destination: Destination,
    origin: UpstreamEnd,
}

enum UpstreamEnd {
    Connected(Box<dyn Stream>),
    /// Dialled only once the handshake has named the right host.
    Located(Arc<Net>, Target),
}

impl Frontend {
    pub(crate) fn serve_service(
        self: &Arc<Self>,
        listener: Listener,
        sandbox: Arc<Caller>,
        name: Arc<str>,
    ) -> AbortHandle {
        self.accept(listener, None, async move |frontend: Arc<Self>, arrival: Arrival, _| {
            let (pipeline, Ok(stream)) = (&frontend.pipeline, arrival.open().await) else { return };
            let snapshot = sandbox.snapshot(&pipeline.policy);
            let exchange = pipeline.begin(&sandbox, sandbox.event(Kind::Connect));
            let admit = async {
                let route = sandbox.rules(snapshot.grant(sandbox.scope())?).open_service(&name);
                let gone =
                    || Refusal::new(Reason::NotAllowed, format!("the task has no service {name}"));
                let route = route.ok_or_else(gone)?;
                exchange.note(|event| event.set_destination(route.destination()));
                let access = Access::check(&snapshot, &sandbox)?;
                let allowed_by = AllowedBy::Service(name, route.destination().clone());
                AdmittedTunnel::admit(pipeline, access, &exchange, &route, &[], allowed_by).await
            };
            match admit.await {
                Ok(tunnel) => tunnel.carry(PeekedStream::new(stream)).await,
                Err(refusal) => exchange.refuse(&refusal, Event::refuse),
            }
        })
    }
}

impl AdmittedTunnel {
    /// Applies the limits and the address guard to an opaque tunnel that the policy allows.
    pub(super) async fn admit(
        pipeline: &Pipeline,
        access: Access<'_>,
        exchange: &Arc<Exchange>,
        route: &Route,
        rules: &[Arc<Rule>],
        allowed_by: AllowedBy,
    ) -> Result<AdmittedTunnel, Refusal> {
        let destination = route.destination().clone();
        exchange.note(|event| {
            event.set_destination(&destination);
            event.set_rules(rules);
        });
        let counted = access.count(pipeline, exchange, rules, Upload::Tunnel, Some(allowed_by))?;
        let net = exchange.unless_cut(counted.approve(None)).await?.net();

        let target = net.locate(route).await?;
        let origin = match destination.scheme {
            Scheme::Tls => UpstreamEnd::Located(net.clone(), target),
            _ => UpstreamEnd::Connected(open(net, &target, exchange).await?),
        };
        Ok(Self { exchange: exchange.clone(), destination, origin })
    }

    /// Carries bytes both ways until both have ended.
    pub(super) async fn carry(self, mut client: PeekedStream) {
        let Self { exchange, destination, origin } = self;
        let connect = async {
            match origin {
                UpstreamEnd::Connected(origin) => Ok(origin),
                UpstreamEnd::Located(net, target) => {
                    check_server_name(&destination.host, client.server_name().await?.as_ref())?;
                    open(&net, &target, &exchange).await
                }
            }
        };
        let origin = match exchange.unless_cut(connect).await {
            Ok(origin) => origin,
            Err(refusal) => return exchange.refuse(&refusal, Event::refuse),
        };

        let (from_client, to_client) = tokio::io::split(client);
        let (from_origin, to_origin) = tokio::io::split(origin);
        let exchange = &*exchange;
        let up = MeteredReader { reader: from_client, exchange, direction: Direction::Up };
        let down = MeteredReader { reader: from_origin, exchange, direction: Direction::Down };
        // A database connection may be idle for hours. Once one side has closed, the timeout holds again.
        exchange.allow_silence(true);
        let timed_again = |_: &_| exchange.allow_silence(false);
        let (up, down) = (
            relay(up, to_origin).inspect(timed_again),
            relay(down, to_client).inspect(timed_again),
        );
        // However it ends, dropping both connections tells each side.
        let _ = exchange.unless_cut(async { Ok(tokio::try_join!(up, down)) }).await;
    }
}

async fn open(net: &Net, target: &Target, exchange: &Exchange) -> Result<Box<dyn Stream>, Refusal> {
    let (stream, peer) = net.open_with_peer(target).await?;
    exchange.set_peer(peer);
    Ok(stream)
}
