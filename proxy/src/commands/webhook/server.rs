//! The webhook's HTTP: its three paths, its limits, and its graceful stop.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use lazaret_engine::{AcceptLoop, Arrival, Listener, PreAuthLimiter};
use lazaret_kubernetes::{Decision, Review, Webhook};
use lazaret_rules::printable;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;

use super::reload::InForce;

/// Past this the oldest is closed, so that idle connections cannot keep the API server out.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD: usize = 16 << 10;
/// The API server takes objects of 3 MiB, and the review of an update holds two.
const MAX_REVIEW: u32 = 8 << 20;
/// Only what passes this waits for memory, so a few stalled callers cannot hold up ordinary pods.
const ORDINARY_REVIEW: u32 = 256 << 10;
const MAX_EXTRA_BYTES_AT_ONCE: usize = 64 << 20;
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it never sends on a connection that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const STALE: &str = "the webhook's policy file cannot be used, so this pod has an earlier policy";

pub(super) struct Server {
    accepting: JoinHandle<()>,
    /// Each connection holds a receiver until it ends.
    phase: watch::Sender<Phase>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Serving,
    /// Each answer closes its connection, which moves the API server to another replica.
    Leaving,
    Closing,
}

#[derive(Clone)]
struct Handler {
    policy: watch::Receiver<InForce>,
    phase: watch::Receiver<Phase>,
    extra_bytes: Arc<Semaphore>,
}

type Failure = (StatusCode, String);

impl Server {
    pub(super) fn start(listener: Listener, policy: watch::Receiver<InForce>) -> Self {
        let (phase, seen) = watch::channel(Phase::Serving);
        let extra_bytes = Arc::new(Semaphore::new(MAX_EXTRA_BYTES_AT_ONCE));
        let handler = Handler { policy, phase: seen, extra_bytes };
        let accepting = AcceptLoop::default().with_pre_auth(PreAuthLimiter::new(MAX_CONNECTIONS));
        // No caller authenticates, so each counts until it ends.
        let serve = async move |arrival, _counted| handler.serve(arrival).await;
        Self { accepting: tokio::spawn(accepting.run(listener, serve)), phase }
    }

    /// Accepts for `delay` more, and then lets open reviews finish.
    pub(super) async fn drain(self, delay: Duration) {
        self.phase.send_replace(Phase::Leaving);
        tokio::time::sleep(delay).await;
        self.accepting.abort();
        self.phase.send_replace(Phase::Closing);
        let _ = tokio::time::timeout(REVIEW_TIMEOUT, self.phase.closed()).await;
    }
}

impl Handler {
    async fn serve(self, arrival: Arrival) {
        let Ok(stream) = arrival.open().await else { return };
        let mut phase = self.phase.clone();
        let service = service_fn(move |request| self.clone().respond(request));
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEAD);
        let mut connection = pin!(server.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = &mut connection => return,
            _ = phase.wait_for(|phase| *phase == Phase::Closing) => {}
        }
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }

    async fn respond(
        self,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let json = |text| ("application/json", text);
        let outcome = match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/healthz") => Ok(("text/plain", "ok\n".into())),
            (&Method::POST, "/mutate") => self.review(request, Self::mutate).await.map(json),
            (&Method::POST, "/validate") => {
                self.review(request, |_, review| Webhook::validate(review)).await.map(json)
            }
            _ => Err((
                StatusCode::NOT_FOUND,
                "only POST /mutate, POST /validate and GET /healthz".into(),
            )),
        };
        let (status, (kind, text)) = match outcome {
            Ok(content) => (StatusCode::OK, content),
            Err((status, why)) => (status, ("text/plain", format!("{why}\n"))),
        };
        let mut response = Response::new(Full::from(text));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        if *self.phase.borrow() != Phase::Serving {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }

    async fn review(
        &self,
        request: Request<Incoming>,
        decide: fn(&Self, &Review) -> Decision,
    ) -> Result<String, Failure> {
        let review = tokio::time::timeout(REVIEW_TIMEOUT, self.read(request.into_body())).await;
        let review = review
            .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the review took too long".into()))??;
        let decision = decide(self, &review);
        log(&review, &decision);
        Ok(review.answer(decision))
    }

    async fn read(&self, body: Incoming) -> Result<Review, Failure> {
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, "a review may take 8 MiB".to_owned());
        let size = body.size_hint().exact().map_or(Ok(MAX_REVIEW), u32::try_from);
        let size = size.ok().filter(|size| *size <= MAX_REVIEW).ok_or_else(too_large)?;
        let _reserved = self.extra_bytes.acquire_many(size.saturating_sub(ORDINARY_REVIEW)).await;
        // Any other error has lost the connection, so nobody reads its answer.
        let body = Limited::new(body, size as usize).collect().await.map_err(|_| too_large())?;
        Review::parse(&body.to_bytes()).map_err(|why| (StatusCode::BAD_REQUEST, format!("{why:#}")))
    }

    fn mutate(&self, review: &Review) -> Decision {
        let InForce { webhook, is_stale } = self.policy.borrow().clone();
        let mut decision = webhook.mutate(review);
        if let (Decision::Replace { warnings, .. }, true) = (&mut decision, is_stale) {
            warnings.push(STALE.into());
        }
        decision
    }
}

/// A controller shows nobody the warnings, so they are logged too.
fn log(review: &Review, decision: &Decision) {
    let title = review.title();
    match decision {
        Decision::Allow => {}
        Decision::Replace { warnings, .. } => {
            tracing::info!("confined {title}");
            warnings.iter().for_each(|warning| tracing::warn!("{title}: {}", printable(warning)));
        }
        Decision::Deny(why) => {
            tracing::warn!(
                "denied {title}: {}",
                printable(&format!("{why:#}").replace('\n', "; "))
            );
        }
    }
}
