//! One sandbox's open connections to origins.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use lazaret_rules::Destination;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::connection::{Connection, Sender, current_runtime};
use crate::tls::TlsAlert;
use crate::{CheckedAddr, ClientCertificate, UpstreamProtocol, descriptors};

/// Below the 60 s after which many load balancers close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const MAX_POOLED: usize = 512;

/// Connections that can carry another request.
///
/// Each sandbox has its own pool, so that none can stall another's HTTP/2 connection or inherit
/// what an origin remembers about one.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<PoolState>>);

#[derive(Default)]
struct PoolState {
    /// The `Net` that made these connections. Other settings mean other trust, so they go.
    maker: u64,
    by_destination: HashMap<Destination, Vec<Pooled>>,
    count: usize,
    /// Connections that are being opened and may turn out to multiplex, which each then announces.
    opening: HashMap<Destination, watch::Receiver<bool>>,
    /// Origins that did not, so that nobody waits for them again.
    http1_origins: HashSet<Destination>,
    is_enlisted: bool,
}

/// A pool, for as long as its sandbox keeps it.
pub(crate) struct WeakPool(Weak<Mutex<PoolState>>);

/// Who opens the next connection to an origin.
pub(crate) enum Opener {
    /// The caller, while others wait.
    First(watch::Sender<bool>),
    /// Another request. It says `true` if its connection can be shared.
    Other(watch::Receiver<bool>),
    /// Each request for itself.
    Each,
}

struct Pooled {
    connection: Connection,
    last_used: Instant,
}

/// A connection in use. It goes back to the pool when dropped.
pub(crate) struct Lease {
    connection: Option<Connection>,
    pool: Pool,
    maker: u64,
    destination: Destination,
    /// `None` if the connection came from the pool.
    pub(crate) fresh: Option<TlsAlert>,
}

impl Pool {
    /// Whether it holds no connection and has lent none.
    pub fn is_unused(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && self.0.lock().count == 0
    }

    /// Closes the connections that have been idle too long. Call it now and then.
    pub fn close_idle(&self) {
        self.0.lock().close_idle_for(IDLE_TIMEOUT);
    }

    /// Lets many requests to a new origin wait for one handshake, in case it speaks HTTP/2.
    pub(crate) fn opener(&self, to: &Destination) -> Opener {
        let mut state = self.0.lock();
        state.opening.retain(|_, other| other.has_changed().is_ok());
        if state.http1_origins.contains(to) {
            return Opener::Each;
        }
        if let Some(other) = state.opening.get(to) {
            return Opener::Other(other.clone());
        }
        let (sender, receiver) = watch::channel(false);
        state.opening.insert(to.clone(), receiver);
        Opener::First(sender)
    }

    pub(crate) fn note_http1(&self, origin: &Destination) {
        let mut state = self.0.lock();
        if state.http1_origins.len() < MAX_POOLED {
            state.http1_origins.insert(origin.clone());
        }
    }

    /// The most recently used connection whose peer `suits` the request, if possible one that this
    /// runtime drives.
    pub(crate) fn take(
        &self,
        maker: u64,
        to: &Destination,
        (protocol, certificate): (UpstreamProtocol, Option<&ClientCertificate>),
        suits: impl Fn(CheckedAddr) -> bool,
    ) -> Option<Lease> {
        let mut state = self.0.lock();
        if state.maker != maker {
            *state = PoolState { maker, is_enlisted: state.is_enlisted, ..PoolState::default() };
        }
        let idle = state.by_destination.get_mut(to)?;
        let fits = |Pooled { connection, .. }: &Pooled| {
            let free = match &connection.sender {
                Sender::Http1(_) => protocol == UpstreamProtocol::Any,
                Sender::Http2(shared) => {
                    protocol != UpstreamProtocol::WebSocket && shared.has_room()
                }
            };
            free && connection.certificate.as_ref() == certificate
                && !connection.sender.is_closed()
                && connection.peer.is_none_or(&suits)
        };
        // Another thread's connection still costs less than a handshake.
        let here = current_runtime();
        let is_local = |pooled: &Pooled| pooled.connection.runtime == here;
        let latest = |local| idle.iter().rposition(|it| is_local(it) == local && fits(it));
        let found = latest(true).or_else(|| latest(false))?;
        let connection = match &idle[found].connection {
            found_one @ Connection { sender: Sender::Http2(shared), .. } => {
                let connection = found_one.with_sender(Sender::Http2(shared.clone()));
                idle[found].last_used = Instant::now();
                connection
            }
            Connection { sender: Sender::Http1(_), .. } => {
                let pooled = idle.remove(found);
                state.count -= 1;
                pooled.connection
            }
        };
        Some(self.lease(maker, to, connection))
    }

    /// Takes in a new connection. One that multiplexes can be shared at once.
    pub(crate) fn adopt(
        &self,
        maker: u64,
        to: &Destination,
        connection: Connection,
        alert: TlsAlert,
    ) -> Lease {
        if let Sender::Http2(shared) = &connection.sender {
            self.put_back(maker, to.clone(), connection.with_sender(Sender::Http2(shared.clone())));
        }
        let mut lease = self.lease(maker, to, connection);
        if !std::mem::replace(&mut self.0.lock().is_enlisted, true) {
            descriptors::enlist(WeakPool(Arc::downgrade(&self.0)));
        }
        lease.fresh = Some(alert);
        lease
    }

    fn lease(&self, maker: u64, to: &Destination, connection: Connection) -> Lease {
        Lease {
            connection: Some(connection),
            pool: self.clone(),
            maker,
            destination: to.clone(),
            fresh: None,
        }
    }

    fn put_back(&self, maker: u64, to: Destination, connection: Connection) {
        let mut state = self.0.lock();
        if state.maker == maker && state.count < MAX_POOLED {
            state.count += 1;
            let pooled = Pooled { connection, last_used: Instant::now() };
            state.by_destination.entry(to).or_default().push(pooled);
        }
    }
}

impl PoolState {
    /// Returns how many it closed.
    fn close_idle_for(&mut self, time: Duration) -> usize {
        self.by_destination.retain(|_, idle| {
            idle.retain_mut(|pooled| {
                let is_busy =
                    matches!(&pooled.connection.sender, Sender::Http2(s) if s.streams() > 0);
                if is_busy {
                    pooled.last_used = Instant::now();
                }
                !pooled.connection.sender.is_closed()
                    && (is_busy || pooled.last_used.elapsed() < time)
            });
            !idle.is_empty()
        });
        let before =
            std::mem::replace(&mut self.count, self.by_destination.values().map(Vec::len).sum());
        if self.count == 0 {
            self.by_destination = HashMap::new();
        }
        before.saturating_sub(self.count)
    }
}

impl WeakPool {
    pub(crate) fn exists(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Closes all that is idle. Returns how many those were, and whether the pool must stay enlisted.
    pub(crate) fn close_idle(&self) -> (usize, bool) {
        let Some(pool) = self.0.upgrade() else { return (0, false) };
        let mut state = pool.lock();
        let closed = state.close_idle_for(Duration::ZERO);
        // Its owner and this function hold it, and so does each lease.
        state.is_enlisted = state.count > 0 || Arc::strong_count(&pool) > 2;
        (closed, state.is_enlisted)
    }
}

impl Lease {
    pub(crate) fn peer(&self) -> Option<CheckedAddr> {
        self.connection.as_ref()?.peer
    }

    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.connection, Some(Connection { sender: Sender::Http2(_), .. }))
    }

    pub(crate) fn sender(&mut self) -> Option<&mut Sender> {
        Some(&mut self.connection.as_mut()?.sender)
    }

    /// Makes sure that no other request is given this connection.
    pub(crate) fn discard(mut self) {
        let Some(Connection { sender: Sender::Http2(spent), .. }) = self.connection.take() else {
            return;
        };
        if let Some(idle) = self.pool.0.lock().by_destination.get_mut(&self.destination) {
            idle.retain(|p| !matches!(&p.connection.sender, Sender::Http2(s) if s.is(&spent)));
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        let Sender::Http1(sender) = &connection.sender else { return };
        let (maker, to) = (self.maker, self.destination.clone());
        if sender.is_ready() {
            self.pool.put_back(maker, to, connection);
        } else if let (false, Ok(runtime)) = (sender.is_closed(), Handle::try_current()) {
            // Its driver has yet to see the end of the exchange.
            let pool = self.pool.clone();
            runtime.spawn(async move {
                if let Sender::Http1(sender) = &mut connection.sender
                    && sender.ready().await.is_ok()
                {
                    pool.put_back(maker, to, connection);
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use lazaret_rules::{Host, Scheme};
    use tokio::runtime::Builder;

    use super::*;

    #[test]
    fn connection_of_the_same_runtime_comes_before_a_later_one_of_another() {
        let host = Host::parse("a.example").unwrap();
        let (pool, to) = (Pool::default(), Destination { scheme: Scheme::Http, host, port: 80 });
        let runtimes = [(); 2].map(|()| Builder::new_current_thread().build().unwrap());
        let _origins = runtimes.each_ref().map(|runtime| {
            let (near, origin) = tokio::io::duplex(1);
            runtime.block_on(async {
                let sender = Sender::http1(Box::new(near)).await.unwrap();
                pool.put_back(0, to.clone(), Connection::new(sender, None, None));
            });
            origin
        });
        let _entered = runtimes[0].enter();
        let leases = [(); 2].map(|()| pool.take(0, &to, (UpstreamProtocol::Any, None), |_| true));
        let drivers = leases.map(|lease| lease.unwrap().connection.take().unwrap().runtime);
        assert_eq!(drivers, runtimes.each_ref().map(|runtime| Some(runtime.handle().id())));
    }
}
