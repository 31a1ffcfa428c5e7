//! Sending one request on a connection.

use http::{Request, Response};
use lazaret_rules::{Destination, Reason, Refusal, Route};

use crate::connection::Attempt;
use crate::pool::Lease;
use crate::replay::Outgoing;
use crate::{
    CheckedAddr, ClientCertificate, Net, Pool, RequestBody, ResponseBody, UpstreamProtocol, wire,
};

/// How often a request that the origin did not process is sent, at most.
const MAX_SENDS: usize = 4;

/// A checked and, for HTTPS, verified connection that is ready for one request.
pub struct Link<'a> {
    pub(crate) net: &'a Net,
    pub(crate) pool: &'a Pool,
    pub(crate) route: Route,
    pub(crate) protocol: UpstreamProtocol,
    pub(crate) certificate: Option<ClientCertificate>,
    pub(crate) lease: Lease,
}

impl Link<'_> {
    /// The address that it leads to, unless the corporate proxy chose that.
    pub fn peer(&self) -> Option<CheckedAddr> {
        self.lease.peer()
    }

    /// Sends the request and waits for the head of the response. No redirect is followed.
    pub async fn send(
        self,
        request: Request<RequestBody>,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let Self { net, pool, route, protocol, certificate, lease } = self;
        send(lease, request, route.destination(), protocol, || {
            net.establish(pool, &route, protocol, certificate.as_ref())
        })
        .await
    }
}

/// Sends on `lease`, and on a new connection each time that the request is turned away unread.
pub(crate) async fn send<F: Future<Output = Result<Lease, Refusal>>>(
    mut lease: Lease,
    request: Request<RequestBody>,
    to: &Destination,
    protocol: UpstreamProtocol,
    reconnect: impl Fn() -> F,
) -> Result<Response<ResponseBody>, Refusal> {
    let (mut head, body) = request.into_parts();
    let mut body = Outgoing::new(body);
    wire::detach_request(&mut head, to)?;
    if protocol == UpstreamProtocol::WebSocket {
        wire::ask_for_websocket(&mut head.headers);
    }
    for _ in 0..MAX_SENDS {
        let is_reused = lease.fresh.is_none();
        let Some(sender) = lease.sender() else { break };
        let attempt = sender.send(head, body, to, is_reused).await;
        if !matches!(attempt, Ok(Attempt::Answered(_)))
            && let Some(refusal) = lease.fresh.as_ref().and_then(|alert| alert.refusal(&to.host))
        {
            return Err(refusal);
        }
        match attempt? {
            Attempt::Answered(response) => {
                let (mut head, body) = response.into_parts();
                wire::detach_response(&mut head, protocol == UpstreamProtocol::WebSocket)?;
                return Ok(Response::from_parts(head, ResponseBody { body, lease }));
            }
            Attempt::Unprocessed(same_head, same_body) => (head, body) = (same_head, same_body),
        }
        lease.discard();
        lease = Box::pin(reconnect()).await?;
    }
    Err(Refusal::new(Reason::UpstreamProtocol, "the origin kept turning the request away"))
}
