//! An origin that is cheap enough to keep a proxy busy.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{broadcast, oneshot};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use super::text::{self, Body};
use super::{HOST, REAL_KEY, model};
use crate::{Gate, World};

const TOKEN_PAUSE: Duration = Duration::from_millis(1);

/// Serves [`HOST`] on port 443, on one thread. Dropping it closes every socket at once.
///
/// | path | answer |
/// |---|---|
/// | `/bytes/N` | N bytes |
/// | `/gzip` | Compressed JSON |
/// | `/upload` | The size of the request's body |
/// | `/v1/messages` | A model's streamed answer; with `?paced`, a long one that comes token by token |
/// | `/echo/WORD` | WORD, a space and the key that came with it |
/// | `/customer/NAME` | The key, or 409 if it is not the [`customer_key`] of NAME |
/// | `/events` | Whatever [`Self::announce`] is given from then on |
pub struct BusyOrigin {
    state: Arc<State>,
    runtime: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

struct State {
    requests: AtomicU64,
    echoed_keys: Mutex<HashSet<String>>,
    events: broadcast::Sender<Bytes>,
}

impl BusyOrigin {
    /// Listens at an address from [`World::public_address`]. `protocol` is `http/1.1` or `h2`.
    pub fn start(world: &World, address: IpAddr, protocol: &str) -> Self {
        let identity = world.authority().issue(&[HOST]);
        let key = PrivateKeyDer::from_pem_slice(identity.key_pem().as_bytes()).expect("a key");
        let mut config = ServerConfig::builder_with_provider(super::provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .and_then(|config| {
                config.with_no_client_auth().with_single_cert(vec![identity.der().clone()], key)
            })
            .expect("a TLS configuration");
        config.alpn_protocols = vec![protocol.into()];
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let runtime = super::runtime();
        let socket = world.outside(TcpSocket::new_v4).expect("a socket");
        socket.set_reuseaddr(true).and(socket.bind((address, 443).into())).expect("a free port");
        let listener = {
            let _within = runtime.enter();
            socket.listen(4096).expect("to listen")
        };
        let state = Arc::new(State {
            requests: AtomicU64::new(0),
            echoed_keys: Mutex::default(),
            events: broadcast::Sender::new(16),
        });
        let shared = state.clone();
        runtime.spawn(async move {
            loop {
                let (socket, _) = listener.accept().await.expect("a connection");
                tokio::spawn(shared.clone().serve(acceptor.clone(), socket));
            }
        });
        let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
        let thread = std::thread::spawn(move || _ = runtime.block_on(stopped));
        Self { state, runtime: handle, running: Some((stop, thread)) }
    }

    /// How many requests have come with a real key.
    pub fn requests(&self) -> u64 {
        self.state.requests.load(Ordering::Relaxed)
    }

    /// Whether `/echo` has been asked with this key.
    pub fn has_echoed(&self, key: &str) -> bool {
        self.state.echoed_keys.lock().contains(key)
    }

    /// Sends this on every open event stream.
    pub fn announce(&self, event: &str) {
        self.state.events.send(Bytes::copy_from_slice(event.as_bytes())).expect("an open stream");
    }

    /// Stops dead until the gate is opened. The kernel still accepts connections for it.
    pub fn hang(&self) -> Gate {
        let (hanging, gate) = (Gate::default(), Gate::default());
        let (begun, ended) = (hanging.clone(), gate.clone());
        self.runtime.spawn(async move {
            begun.open();
            ended.wait();
        });
        hanging.wait();
        gate
    }
}

impl Drop for BusyOrigin {
    fn drop(&mut self) {
        // A test that has failed may have left it hanging.
        if let Some((stop, thread)) = self.running.take().filter(|_| !std::thread::panicking()) {
            drop(stop);
            thread.join().expect("the origin to stop");
        }
    }
}

impl State {
    async fn serve(self: Arc<Self>, acceptor: TlsAcceptor, socket: TcpStream) {
        let _ = socket.set_nodelay(true);
        let Ok(stream) = acceptor.accept(socket).await else { return };
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        let io = TokioIo::new(stream);
        let service = service_fn(|request| self.clone().answer(request));
        let _ = match is_http2 {
            true => http2::Builder::new(TokioExecutor::new()).serve_connection(io, service).await,
            false => http1::Builder::new().serve_connection(io, service).await,
        };
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> hyper::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let key = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let key = key.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default();
        let reply = Response::builder();
        if !key.starts_with(REAL_KEY) {
            return Ok(reply.status(401).body(text::whole("")).expect("a legal response"));
        }
        self.requests.fetch_add(1, Ordering::Relaxed);
        let path = &head.uri.path()[1..];
        let response = match path.split_once('/').unwrap_or((path, "")) {
            ("bytes", size) => {
                let reply = reply.header(CONTENT_TYPE, "text/plain").header(CONTENT_LENGTH, size);
                reply.body(text::body(size.parse().expect("a size")))
            }
            ("gzip", _) => {
                reply.header(CONTENT_ENCODING, "gzip").body(text::whole(text::GZIP.clone()))
            }
            ("upload", _) => reply.body(text::whole(text::check(body).await?.to_string())),
            ("v1", "messages") => {
                body.collect().await?;
                let frame = |event: &'static str| Ok(Frame::data(Bytes::from(event)));
                let after_a_pause = move |event| sleep(TOKEN_PAUSE).map(move |()| frame(event));
                let events = match head.uri.query() {
                    Some("paced") => stream::iter(model::long_answer()).then(after_a_pause).boxed(),
                    _ => stream::iter(model::ANSWER.map(frame)).boxed(),
                };
                let reply = reply.header(CONTENT_TYPE, "text/event-stream");
                reply.body(StreamBody::new(events).boxed_unsync())
            }
            ("echo", word) => {
                self.echoed_keys.lock().insert(key.to_owned());
                reply.body(text::whole(format!("{word} {key}")))
            }
            ("customer", name) if key == customer_key(name) => {
                reply.body(text::whole(key.to_owned()))
            }
            ("customer", _) => reply.status(409).body(text::whole("")),
            ("events", _) => {
                let events = stream::unfold(self.events.subscribe(), next_event);
                let reply = reply.header(CONTENT_TYPE, "text/event-stream");
                reply.body(StreamBody::new(events).boxed_unsync())
            }
            _ => reply.status(404).body(text::whole("")),
        };
        Ok(response.expect("a legal response"))
    }
}

/// A real key that only this customer has.
pub fn customer_key(name: &str) -> String {
    format!("{REAL_KEY}{}", hex::encode(&digest(&SHA256, name.as_bytes()).as_ref()[..12]))
}

type Events = broadcast::Receiver<Bytes>;

async fn next_event<E>(mut events: Events) -> Option<(Result<Frame<Bytes>, E>, Events)> {
    Some((Ok(Frame::data(events.recv().await.ok()?)), events))
}
