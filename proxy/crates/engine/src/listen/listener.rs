//! A listening socket of any kind.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lazaret_ca::ServerCertificate;
use lazaret_net::Stream;
use socket2::{Domain, SockAddr, Type};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::runtime::Handle;
use tokio_rustls::TlsAcceptor;

use super::{ListenAddress, QuickAck, Workers};

const BACKLOG: i32 = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failed accept, which mostly means that descriptors have run out.
const BACK_OFF: Duration = Duration::from_millis(100);

/// Accepts connections over TCP, TLS or a Unix socket.
pub struct Listener {
    address: ListenAddress,
    socket: Socket,
    is_tuned: bool,
    pub(super) workers: Option<Arc<Workers>>,
}

enum Socket {
    Tcp(TcpListener, Option<TlsAcceptor>),
    Unix { listener: UnixListener, _file: Option<SocketFile> },
}

/// Removes a socket's file, unless another process has put its own there.
struct SocketFile {
    path: PathBuf,
    inode: u64,
}

/// A connection that has been accepted, before any TLS handshake.
pub struct Arrival {
    stream: Accepted,
    peer: Option<IpAddr>,
    process: Option<i32>,
}

enum Accepted {
    Tcp(TcpStream, Option<TlsAcceptor>),
    Unix(UnixStream),
}

impl Listener {
    /// Starts listening. A TLS address needs `certificate`, and a Unix socket's file gets `mode`.
    pub fn bind(
        address: &ListenAddress,
        certificate: Option<&Arc<ServerCertificate>>,
        mode: u32,
    ) -> io::Result<Self> {
        match address {
            ListenAddress::Tcp(address) => Self::adopt(Self::bind_tcp(*address)?),
            ListenAddress::Tls(address) => {
                let certificate = certificate.ok_or(io::Error::other("it has no certificate"))?;
                let config = lazaret_ca::server_config().with_no_client_auth();
                let mut config = config.with_cert_resolver(certificate.clone());
                config.alpn_protocols = vec![b"http/1.1".to_vec()];
                let listener = into_tokio(Self::bind_tcp(*address)?)?;
                let address = ListenAddress::Tls(listener.local_addr()?);
                Ok(Self::new(address, Socket::Tcp(listener, Some(Arc::new(config).into()))))
            }
            ListenAddress::Unix(path) => Ok(Self::new(address.clone(), bind_unix(path, mode)?)),
        }
    }

    /// A TCP socket with room for a burst of callers. On `[::]` it takes IPv4 too.
    pub fn bind_tcp(address: SocketAddr) -> io::Result<std::net::TcpListener> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        Ok(socket.into())
    }

    /// Takes over a socket that already listens.
    pub fn adopt(listener: std::net::TcpListener) -> io::Result<Self> {
        let address = ListenAddress::Tcp(listener.local_addr()?);
        Ok(Self::new(address, Socket::Tcp(into_tokio(listener)?, None)))
    }

    /// The same for a Unix socket, whose file it leaves alone.
    pub(crate) fn adopt_unix(listener: std::os::unix::net::UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let path = listener.local_addr()?.as_pathname().map(Path::to_owned).unwrap_or_default();
        let socket = Socket::Unix { listener: UnixListener::from_std(listener)?, _file: None };
        Ok(Self::new(ListenAddress::Unix(path), socket))
    }

    fn new(address: ListenAddress, socket: Socket) -> Self {
        Self { address, socket, is_tuned: true, workers: None }
    }

    /// Leaves its connections without keep-alive and time limit, for a client that may be paused.
    #[must_use]
    pub fn without_socket_options(self) -> Self {
        Self { is_tuned: false, ..self }
    }

    /// Has an [`AcceptLoop`](super::AcceptLoop) share its connections out among these threads.
    #[must_use]
    pub fn served_by(self, workers: Option<Arc<Workers>>) -> Self {
        Self { workers, ..self }
    }

    /// Where it listens, with the port that it was given in place of 0.
    pub fn address(&self) -> &ListenAddress {
        &self.address
    }

    /// Waits for a connection. While descriptors have run out, it backs off and tries again.
    pub async fn accept(&self) -> Arrival {
        match &self.socket {
            Socket::Tcp(listener, tls) => {
                let (stream, peer) = retrying(|| listener.accept()).await;
                self.is_tuned.then(|| lazaret_net::tune(&stream));
                let peer = Some(peer.ip().to_canonical());
                Arrival { stream: Accepted::Tcp(stream, tls.clone()), peer, process: None }
            }
            Socket::Unix { listener, .. } => {
                let (stream, _) = retrying(|| listener.accept()).await;
                let process = stream.peer_cred().ok().and_then(|peer| peer.pid());
                Arrival { stream: Accepted::Unix(stream), peer: None, process }
            }
        }
    }
}

impl Arrival {
    /// The caller's address, unless it came through a Unix socket.
    pub fn peer(&self) -> Option<IpAddr> {
        self.peer
    }

    /// The caller's process, if it came through a Unix socket.
    pub fn process(&self) -> Option<i32> {
        self.process
    }

    /// Its socket, if the listener is plain TCP.
    pub fn into_tcp(self) -> Option<TcpStream> {
        match self.stream {
            Accepted::Tcp(stream, None) => Some(stream),
            _ => None,
        }
    }

    /// Has another runtime watch its socket.
    pub(super) fn moved_to(self, runtime: &Handle) -> io::Result<Self> {
        let _within = runtime.enter();
        let stream = match self.stream {
            Accepted::Tcp(stream, tls) => {
                Accepted::Tcp(TcpStream::from_std(stream.into_std()?)?, tls)
            }
            Accepted::Unix(stream) => Accepted::Unix(UnixStream::from_std(stream.into_std()?)?),
        };
        Ok(Self { stream, ..self })
    }

    /// Completes the handshake, if there is one.
    pub async fn open(self) -> io::Result<Box<dyn Stream>> {
        self.open_with(&QuickAck::default()).await
    }

    pub(crate) async fn open_with(self, quick_ack: &QuickAck) -> io::Result<Box<dyn Stream>> {
        let (stream, tls) = match self.stream {
            Accepted::Unix(stream) => return Ok(Box::new(stream)),
            Accepted::Tcp(stream, tls) => (quick_ack.apply_to(stream), tls),
        };
        let Some(tls) = tls else { return Ok(Box::new(stream)) };
        // Boxed, so that an idle connection does not carry a handshake's state.
        let handshake = Box::pin(tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)));
        Ok(Box::new(handshake.await??))
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if self.path.symlink_metadata().is_ok_and(|file| file.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

async fn retrying<T, F: Future<Output = io::Result<T>>>(accept: impl Fn() -> F) -> T {
    let mut failing = false;
    loop {
        match accept().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!("cannot accept connections for now: {error}");
                }
                lazaret_net::close_idle_connections(64);
                tokio::time::sleep(BACK_OFF).await;
            }
        }
    }
}

fn into_tokio(listener: std::net::TcpListener) -> io::Result<TcpListener> {
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

fn bind_unix(path: &Path, mode: u32) -> io::Result<Socket> {
    remove_stale_socket(path)?;
    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    let file =
        SocketFile { path: std::path::absolute(path)?, inode: path.symlink_metadata()?.ino() };
    // Nobody can connect before `listen`, so the mode holds from the first moment.
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    socket.listen(BACKLOG)?;
    socket.set_nonblocking(true)?;
    Ok(Socket::Unix { listener: UnixListener::from_std(socket.into())?, _file: Some(file) })
}

/// Clears what a killed process left behind, and nothing else.
fn remove_stale_socket(path: &Path) -> io::Result<()> {
    let Ok(file) = path.symlink_metadata() else { return Ok(()) };
    if !file.file_type().is_socket() {
        return Err(io::Error::other("a file that is not a socket is in the way"));
    }
    match std::os::unix::net::UnixStream::connect(path) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) => Err(error),
        Ok(_) => Err(io::Error::new(ErrorKind::AddrInUse, "another process is listening there")),
    }
}
