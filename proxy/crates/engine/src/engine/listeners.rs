//! Adding listeners to the engine. Each serves until the engine drains, or its handle is aborted.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::sync::Arc;

use lazaret_ca::Authority;
use tokio::task::AbortHandle;

use super::Engine;
use crate::auth::{Admission, Cluster};
use crate::caller::Caller;
use crate::identity::Attributes;
use crate::listen::Listener;

impl Engine {
    /// Serves the proxy protocol on `listener`.
    pub fn listen_as_proxy(
        self: &Arc<Self>,
        listener: TcpListener,
        admission: Admission,
    ) -> io::Result<AbortHandle> {
        Ok(self.serve_proxy(Listener::adopt(listener)?, admission))
    }

    /// The same on a listener of any kind.
    pub fn serve_proxy(self: &Arc<Self>, listener: Listener, admission: Admission) -> AbortHandle {
        self.frontend.serve_proxy(listener, admission)
    }

    /// Treats each connection to `listener` as a CONNECT to where it was bound.
    pub fn listen_transparently(
        self: &Arc<Self>,
        listener: TcpListener,
        admission: Admission,
    ) -> io::Result<AbortHandle> {
        Ok(self.serve_transparently(Listener::adopt(listener)?, admission))
    }

    /// The same on a plain TCP listener that is already set up.
    pub fn serve_transparently(&self, listener: Listener, admission: Admission) -> AbortHandle {
        self.frontend.serve_captured(listener, admission)
    }

    /// Makes each connection to `listener` an opaque tunnel to one of the task's host services.
    pub fn listen_for_service(
        self: &Arc<Self>,
        listener: TcpListener,
        sandbox: Arc<Caller>,
        name: &str,
    ) -> io::Result<AbortHandle> {
        Ok(self.frontend.serve_service(Listener::adopt(listener)?, sandbox, name.into()))
    }

    /// Is the sandbox's SSH agent on `listener`.
    pub fn listen_as_ssh_agent(
        self: &Arc<Self>,
        listener: UnixListener,
        sandbox: Arc<Caller>,
    ) -> io::Result<AbortHandle> {
        Ok(self.frontend.serve_ssh_agents(Listener::adopt_unix(listener)?, sandbox))
    }

    /// Answers DNS queries on `socket`.
    pub fn listen_for_dns(
        self: &Arc<Self>,
        socket: UdpSocket,
        admission: Admission,
    ) -> io::Result<AbortHandle> {
        self.frontend.serve_dns(socket, admission)
    }

    /// Makes one of Lazaret's listeners on this host unreachable through the proxy.
    pub fn guard_listener(&self, address: SocketAddr) {
        self.own.add_listener(address);
    }

    /// Accepts the tokens of the service accounts under the policy's `clients`.
    pub fn trust_cluster(&self, cluster: Cluster) {
        self.frontend.auth.trust_cluster(cluster);
    }

    /// Gives these parameters and labels to the sandboxes that an [`Admission::Address`] lets in.
    pub fn give_listeners(&self, attributes: Attributes) {
        self.frontend.auth.listener_attributes.get_or_init(|| attributes);
    }

    /// Sets how many requests and tunnels one sandbox may have open, in place of the default.
    pub fn limit_streams(&self, most: usize) {
        self.frontend.pipeline.limit_streams(most);
    }

    /// Signs the leaves of new connections with another authority.
    pub fn sign_with(&self, authority: Authority) {
        self.frontend.tls.sign_with(authority);
    }

    /// Whether the name constraints of the CA in use allow a leaf for this name or address.
    pub fn may_sign_for(&self, host: &str) -> bool {
        self.frontend.tls.may_sign_for(host)
    }
}
