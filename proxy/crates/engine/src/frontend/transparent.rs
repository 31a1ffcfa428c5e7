//! Connections that were captured on their way to somewhere else.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use lazaret_monitor::{Event, Kind};
use lazaret_rules::Host;
use tokio::net::TcpStream;
use tokio::task::AbortHandle;

use super::peeked::{PeekedStream, Protocol};
use super::stub_names::Dialled;
use super::user_agent::UserAgent;
use super::{Frontend, unidentified};
use crate::auth::Admission;
use crate::listen::{Arrival, Listener, QuickAck};
use crate::pipeline::Entry;

impl Frontend {
    pub(crate) fn serve_captured(
        self: &Arc<Self>,
        listener: Listener,
        admission: Admission,
    ) -> AbortHandle {
        self.accept(listener, None, async move |frontend: Arc<Self>, arrival, _| {
            frontend.capture(arrival, &admission).await;
        })
    }

    async fn capture(self: Arc<Self>, arrival: Arrival, admission: &Admission) -> Option<()> {
        let (peer, socket) = (arrival.peer(), arrival.into_tcp()?);
        let sandbox = self.auth.identify_without_token(admission, peer);
        let sandbox =
            sandbox.inspect_err(|refusal| self.record(unidentified(peer, refusal))).ok()?;
        let permit = sandbox.account.permit(self.max_connections).inspect_err(|refusal| {
            let mut event = sandbox.event(Kind::Connect);
            event.refuse(refusal);
            self.record(event);
        });
        let permit = permit.ok()?;
        self.auth.fleet.catch_up(&sandbox.account).await;
        let bound_for = original_destination(&socket).ok()?;
        let (address, port) = (bound_for.ip().to_canonical(), bound_for.port());
        let quick_ack = QuickAck::default();
        let mut stream =
            PeekedStream::with_quick_ack(Box::new(quick_ack.apply_to(socket)), quick_ack);

        let host: Host = match self.stub_names.behind(address) {
            Dialled::Host(host) => host,
            // The client's own name is safe to use: it is checked and resolved again.
            Dialled::Forgotten => match stream.protocol().await? {
                Protocol::Tls => {
                    stream.server_name().await.ok().flatten().unwrap_or(address.into())
                }
                plain => {
                    let is_http2 = matches!(plain, Protocol::PlainHttp2);
                    let served = self.serve_requests(
                        sandbox,
                        stream,
                        Entry::Unnamed { port },
                        is_http2,
                        UserAgent::Other,
                    );
                    return Box::pin(served).await.then_some(());
                }
            },
        };
        // The tunnel takes one of its own.
        drop(permit);
        // There is no CONNECT to refuse, so a refusal can only be told inside the connection.
        let opened = self.open_tunnel(&sandbox, (host, port), true, Event::refuse).await.ok()?;
        opened.serve(self, stream, UserAgent::Other).await;
        Some(())
    }
}

/// Where a redirected connection was bound. One that was not redirected was bound right here.
fn original_destination(socket: &TcpStream) -> io::Result<SocketAddr> {
    let local = socket.local_addr()?;
    #[cfg(target_os = "linux")]
    {
        let socket = socket2::SockRef::from(socket);
        let is_v4 = local.ip().to_canonical().is_ipv4();
        let original = if is_v4 { socket.original_dst_v4() } else { socket.original_dst_v6() };
        if let Some(original) = original.ok().and_then(|address| address.as_socket()) {
            return Ok(original);
        }
    }
    Ok(local)
}
