//! From an allowed route to a connection.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::BoxFuture;
use lazaret_rules::{Destination, Reason, Refusal, Route, Scheme, Upstream};

use crate::connection::{Connection, Sender};
use crate::corporate::Corporate;
use crate::dial::dial;
use crate::guard::DialPath;
use crate::pool::{Lease, Opener};
use crate::resolve::Resolver;
use crate::tls::{Offer, Tls};
use crate::write_reset::IgnoreWriteReset;
use crate::{
    CheckedAddr, ClientCertificate, Link, OwnAddresses, Pool, Stream, Target, UpstreamProtocol,
};

/// How many of a name's addresses the corporate proxy is asked for.
const MAX_PROXIED_ATTEMPTS: usize = 3;

/// A file of root certificates that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot take root certificates from {}: {cause}", path.display())]
pub struct NetError {
    pub(crate) path: PathBuf,
    pub(crate) cause: String,
}

/// The way to the world, as one policy's `upstream` section describes it.
pub struct Net {
    pub(crate) id: u64,
    pub(crate) settings: Upstream,
    pub(crate) resolver: Resolver,
    pub(crate) tls: Arc<Tls>,
    corporate: Option<Corporate>,
    pub(crate) own: Arc<OwnAddresses>,
}

impl Net {
    /// `proxy_credentials` is the corporate proxy's `user:password`.
    pub fn new(
        settings: Upstream,
        proxy_credentials: Option<&[u8]>,
        own: Arc<OwnAddresses>,
    ) -> Result<Self, NetError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            resolver: Resolver::new(&settings),
            tls: Arc::new(Tls::new(&settings.ca_files)?),
            corporate: settings.proxy.clone().map(|p| Corporate::new(p, proxy_credentials)),
            settings,
            own,
        })
    }

    /// Whether a reload can keep this one, with its caches and connections, in place of `other`.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        self.settings == other.settings
            && self.corporate == other.corporate
            && self.tls.has_same_roots(&other.tls)
    }

    /// Resolves a route, once, and checks every answer.
    pub fn locate<'a>(&'a self, route: &'a Route) -> BoxFuture<'a, Result<Target, Refusal>> {
        let check = |answers: &[IpAddr]| CheckedAddr::all(route, answers, &self.own);
        Box::pin(self.find_path(route.destination(), check))
    }

    /// Opens a connection that carries bytes unread.
    pub fn open<'a>(
        &'a self,
        target: &'a Target,
    ) -> BoxFuture<'a, Result<Box<dyn Stream>, Refusal>> {
        Box::pin(async { Ok(self.reach(target).await?.0) })
    }

    /// The same, with the address that it leads to, unless the corporate proxy chose that.
    pub async fn open_with_peer(
        &self,
        target: &Target,
    ) -> Result<(Box<dyn Stream>, Option<CheckedAddr>), Refusal> {
        Box::pin(self.reach(target)).await
    }

    /// The same. Dropping a direct connection resets it, so that the server can send nothing more.
    pub async fn open_without_linger(
        &self,
        target: &Target,
    ) -> Result<(Box<dyn Stream>, Option<CheckedAddr>), Refusal> {
        let DialPath::Direct(addresses) = &target.0 else {
            return self.open_with_peer(target).await;
        };
        let (socket, peer) = Box::pin(dial(addresses)).await?;
        let _ = socket2::SockRef::from(&socket).set_linger(Some(std::time::Duration::ZERO));
        Ok((Box::new(socket), Some(peer)))
    }

    /// Adds verified TLS to a connection whose protocol has agreed on that.
    pub fn secure<'a>(
        &'a self,
        stream: Box<dyn Stream>,
        to: &'a Destination,
        certificate: Option<&'a ClientCertificate>,
    ) -> BoxFuture<'a, Result<Box<dyn Stream>, Refusal>> {
        Box::pin(
            async move { Ok(self.tls.secure(stream, to, Offer::Nothing, certificate).await?.0) },
        )
    }

    /// Finds or makes a connection for one request.
    pub async fn connect<'a>(
        &'a self,
        pool: &'a Pool,
        route: &Route,
        protocol: UpstreamProtocol,
    ) -> Result<Link<'a>, Refusal> {
        self.connect_showing(pool, route, protocol, None).await
    }

    /// The same, for a connection that was made with exactly this certificate.
    pub async fn connect_showing<'a>(
        &'a self,
        pool: &'a Pool,
        route: &Route,
        protocol: UpstreamProtocol,
        certificate: Option<ClientCertificate>,
    ) -> Result<Link<'a>, Refusal> {
        let needs = (protocol, certificate.as_ref());
        let pooled =
            || pool.take(self.id, route.destination(), needs, |peer| peer.check(route).is_ok());
        let lease = match pooled() {
            Some(lease) => lease,
            None => Box::pin(self.share_or_establish(pool, route, needs, pooled)).await?,
        };
        Ok(Link { net: self, pool, route: route.clone(), protocol, certificate, lease })
    }

    async fn share_or_establish(
        &self,
        pool: &Pool,
        route: &Route,
        (protocol, certificate): (UpstreamProtocol, Option<&ClientCertificate>),
        pooled: impl Fn() -> Option<Lease>,
    ) -> Result<Lease, Refusal> {
        let to = route.destination();
        let may_multiplex = protocol == UpstreamProtocol::PlainHttp2
            || protocol == UpstreamProtocol::Any && to.scheme == Scheme::Https;
        loop {
            let opener = if may_multiplex { pool.opener(to) } else { Opener::Each };
            match opener {
                Opener::First(waiting) => {
                    let lease = match pooled() {
                        Some(lease) => lease,
                        None => self.establish(pool, route, protocol, certificate).await?,
                    };
                    if !lease.is_shared() {
                        pool.note_http1(to);
                    }
                    waiting.send_replace(lease.is_shared());
                    return Ok(lease);
                }
                Opener::Other(mut other) => {
                    // After a failure each tries for itself, or their timeouts would add up.
                    if other.wait_for(|is_shared| *is_shared).await.is_err() {
                        break;
                    }
                    if let Some(lease) = pooled() {
                        return Ok(lease);
                    }
                    tokio::task::yield_now().await;
                }
                Opener::Each => break,
            }
        }
        self.establish(pool, route, protocol, certificate).await
    }

    /// Boxed, so that requests on a warm connection do not carry a handshake's state, and so that
    /// it is compiled only in this crate.
    pub(crate) fn establish<'a>(
        &'a self,
        pool: &'a Pool,
        route: &'a Route,
        protocol: UpstreamProtocol,
        certificate: Option<&'a ClientCertificate>,
    ) -> BoxFuture<'a, Result<Lease, Refusal>> {
        Box::pin(async move {
            let (stream, peer) = self.reach(&self.locate(route).await?).await?;
            let stream = Box::new(IgnoreWriteReset::new(stream));
            let (sender, alert) =
                Sender::over(stream, &self.tls, route.destination(), protocol, certificate).await?;
            Ok(pool.adopt(
                self.id,
                route.destination(),
                Connection::new(sender, peer, certificate.cloned()),
                alert,
            ))
        })
    }

    pub(crate) async fn find_path(
        &self,
        Destination { host, port, .. }: &Destination,
        check: impl Fn(&[IpAddr]) -> Result<Vec<CheckedAddr>, Refusal>,
    ) -> Result<Target, Refusal> {
        let proxied = |address| {
            self.corporate.as_ref().is_some_and(|c| !c.settings.bypass.covers(host, *port, address))
        };
        // To the corporate proxy, loopback would mean its own machine.
        let is_known_here = host.name() == Some("localhost") || self.resolver.known(host).is_some();
        if self.settings.proxy_resolves && proxied(None) && !is_known_here {
            return Ok(Target(DialPath::ProxiedByName(format!("{host}:{port}"))));
        }
        let checked = check(&self.resolver.lookup(host).await?)?;
        let mut ips = checked.iter().map(|checked| checked.address().ip());
        let far = ips.any(|ip| !ip.is_loopback() && proxied(Some(ip)));
        Ok(Target(if far { DialPath::Proxied(checked) } else { DialPath::Direct(checked) }))
    }

    pub(crate) async fn reach(
        &self,
        target: &Target,
    ) -> Result<(Box<dyn Stream>, Option<CheckedAddr>), Refusal> {
        match &target.0 {
            DialPath::Direct(addresses) => {
                let (socket, peer) = dial(addresses).await?;
                Ok((Box::new(socket), Some(peer)))
            }
            DialPath::ProxiedByName(authority) => Ok((self.through_proxy(authority).await?, None)),
            DialPath::Proxied(addresses) => {
                let mut first_failure = None;
                for peer in addresses.iter().take(MAX_PROXIED_ATTEMPTS) {
                    match self.through_proxy(&peer.address().to_string()).await {
                        Ok(stream) => return Ok((stream, Some(*peer))),
                        Err(failure) => _ = first_failure.get_or_insert(failure),
                    }
                }
                Err(first_failure.unwrap_or_else(no_proxy))
            }
        }
    }

    async fn through_proxy(&self, authority: &str) -> Result<Box<dyn Stream>, Refusal> {
        let corporate = self.corporate.as_ref().ok_or_else(no_proxy)?;
        let proxy = &corporate.settings;
        let answers = self.resolver.lookup(&proxy.host).await?;
        let check =
            |ip| CheckedAddr::of_operator(SocketAddr::new(ip, proxy.port), false, &self.own);
        let addresses = answers.into_iter().map(check).collect::<Result<Vec<_>, _>>()?;
        let (socket, _) = dial(&addresses).await.map_err(|failure| {
            Refusal::new(
                failure.reason(),
                format!("the upstream proxy is down: {}", failure.detail()),
            )
        })?;
        let stream: Box<dyn Stream> = match proxy.tls {
            true => Box::new(self.tls.handshake(socket, &proxy.host, Offer::Http1, None).await?),
            false => Box::new(socket),
        };
        corporate.tunnel(stream, authority).await
    }
}

fn no_proxy() -> Refusal {
    Refusal::new(Reason::UpstreamConnect, "there is no way through the upstream proxy")
}
