//! The listener for `/metrics`, `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use lazaret_engine::{AcceptLoop, Arrival, Engine, ListenAddress, Listener, PreAuthLimiter};

use super::metrics::Metrics;
use crate::report;

/// Past this the oldest is closed, so that idle connections cannot keep a probe out.
const MAX_CONNECTIONS: usize = 64;
const MAX_HEAD: usize = 16 * 1024;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Prometheus's text format, which is plain text to anyone else.
const TEXT: HeaderValue = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");

pub(super) struct Probes {
    address: ListenAddress,
    engine: Started,
}

/// Unset while the secrets are read, which can take longer than a liveness probe waits.
type Started = Arc<OnceLock<Arc<Engine>>>;

impl Probes {
    /// Answers until the process ends, so also during its start and a drain.
    pub(super) fn serve(address: SocketAddr, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        let listener = Listener::bind(&ListenAddress::Tcp(address), None, 0)
            .with_context(|| format!("cannot serve metrics on {address}"))?;
        let probes = Self { address: listener.address().clone(), engine: Started::default() };
        report::line(format_args!("lazaret: metrics at {}", probes.address));
        let accepting = AcceptLoop::default().with_pre_auth(PreAuthLimiter::new(MAX_CONNECTIONS));
        let engine = probes.engine.clone();
        // No probe authenticates, so each counts until it ends.
        tokio::spawn(accepting.run(listener, async move |arrival, _counted| {
            let _ = tokio::time::timeout(TIMEOUT, serve_one(arrival, engine, metrics)).await;
        }));
        Ok(probes)
    }

    pub(super) fn report_on(self, engine: &Arc<Engine>) {
        self.address.socket().into_iter().for_each(|it| engine.guard_listener(it));
        self.engine.get_or_init(|| engine.clone());
    }
}

async fn serve_one(arrival: Arrival, engine: Started, metrics: Arc<Metrics>) {
    let Ok(stream) = arrival.open().await else { return };
    let service = service_fn(move |request| {
        std::future::ready(Ok::<_, Infallible>(answer(&request, engine.get(), &metrics)))
    });
    let mut server = http1::Builder::new();
    server.keep_alive(false).half_close(true).max_buf_size(MAX_HEAD);
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}

fn answer<B>(
    request: &Request<B>,
    engine: Option<&Arc<Engine>>,
    metrics: &Metrics,
) -> Response<Full<Bytes>> {
    let (status, text) = match request.uri().path() {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            (StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD\n".into())
        }
        "/metrics" => {
            (StatusCode::OK, engine.map_or_else(Metrics::render_starting, |it| metrics.render(it)))
        }
        "/healthz" => (StatusCode::OK, "ok\n".into()),
        "/readyz" => match engine.map_or(Some("starting"), |it| metrics.unreadiness(it)) {
            Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
            None => (StatusCode::OK, "ok\n".into()),
        },
        _ => (StatusCode::NOT_FOUND, "only /metrics, /healthz and /readyz\n".into()),
    };
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, TEXT);
    response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}
