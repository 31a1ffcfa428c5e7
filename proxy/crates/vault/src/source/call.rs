//! Requests to secret managers and issuers, with the retries that they all ask for.

use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use lazaret_net::{Client, Endpoint, EndpointCall};
use zeroize::Zeroizing;

use super::Problem;
use super::json::Json;
use crate::field::urlencoded;

const TIMEOUT: Duration = Duration::from_secs(10);
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A longer `Retry-After` is left to the next refresh.
const MAX_PAUSE: Duration = Duration::from_secs(2);
const MAX_RETRY_AFTER: u64 = 3600;

/// A request that can be sent several times.
pub(super) struct Request(pub(super) EndpointCall);

/// A response of any status.
pub(super) struct Answer {
    pub(super) status: StatusCode,
    pub(super) body: Zeroizing<Vec<u8>>,
    headers: HeaderMap,
}

impl Request {
    pub(super) fn new(method: Method, below: impl Into<String>) -> Request {
        Request(EndpointCall::new(method, below, TIMEOUT))
    }

    pub(super) fn header(mut self, name: &'static str, value: &[u8]) -> Result<Request, Problem> {
        let mut value = HeaderValue::from_bytes(value).map_err(|_| {
            Problem::because(format_args!("the header {name} cannot hold its value"))
        })?;
        value.set_sensitive(true);
        self.0.headers.insert(name, value);
        Ok(self)
    }

    pub(super) fn json(self, json: &Json) -> Request {
        self.body("application/json", json.to_string().into_bytes())
    }

    pub(super) fn form(self, fields: &[(&str, &str)]) -> Request {
        let most = fields.iter().map(|(name, value)| 3 * (name.len() + value.len()) + 2).sum();
        let mut body = Vec::with_capacity(most);
        for (name, value) in fields {
            urlencoded::write(name.as_bytes(), &mut body);
            body.push(b'=');
            urlencoded::write(value.as_bytes(), &mut body);
            body.push(b'&');
        }
        body.pop();
        self.body("application/x-www-form-urlencoded", body)
    }

    pub(super) fn body(mut self, label: &'static str, body: Vec<u8>) -> Request {
        self.0.headers.insert(CONTENT_TYPE, HeaderValue::from_static(label));
        self.0.body = Bytes::from_owner(Zeroizing::new(body));
        self
    }

    pub(super) async fn send(
        &self,
        client: &Client,
        endpoint: &Endpoint,
    ) -> Result<Answer, Problem> {
        let once = || async { Ok(client.call(endpoint, self.0.clone()).await?) };
        with_retries(&endpoint.to_string(), once).await
    }

    /// Sends it in plain HTTP to a unix socket.
    #[cfg(unix)]
    pub(super) async fn send_to_socket(&self, path: &Path) -> Result<Answer, Problem> {
        let name = path.to_string_lossy();
        let once = || async {
            let stream = tokio::net::UnixStream::connect(path).await;
            let stream = stream.map_err(|error| Problem::from(error).within(&name))?;
            Ok(self.0.clone().send_over(Box::new(stream)).await?)
        };
        with_retries(&name, once).await
    }

    #[cfg(not(unix))]
    pub(super) async fn send_to_socket(&self, _: &Path) -> Result<Answer, Problem> {
        Err(Problem::because("this system has no unix sockets"))
    }
}

/// Tries again after a failure that may pass. Not after a slow one: that request may have spent a
/// token or begun a lease, and waiting as long again would stretch the grace.
async fn with_retries<F>(whom: &str, once: impl Fn() -> F) -> Result<Answer, Problem>
where
    F: Future<Output = Result<Response<Bytes>, Problem>>,
{
    let answer_in = |response: Response<Bytes>| {
        let (head, body) = response.into_parts();
        tracing::debug!("{whom} answered {}", head.status);
        Answer { status: head.status, headers: head.headers, body: Zeroizing::new(body.into()) }
    };
    for pause in PAUSES {
        let began = Instant::now();
        let pause = match once().await.map(answer_in) {
            Ok(answer) if answer.may_pass() && answer.retry_after() <= MAX_PAUSE => {
                pause.max(answer.retry_after())
            }
            Err(Problem::Endpoint(error)) if !error.is_timeout() && began.elapsed() < MAX_PAUSE => {
                pause
            }
            outcome => return outcome,
        };
        tokio::time::sleep(pause).await;
    }
    once().await.map(answer_in)
}

impl Answer {
    pub(super) fn json(&self) -> Result<Json, Problem> {
        Json::parse(&self.body).map_err(|problem| problem.within("the answer"))
    }

    pub(super) fn mentions(&self, text: &str) -> bool {
        memchr::memmem::find(&self.body, text.as_bytes()).is_some()
    }

    /// The answer if it is a success. Otherwise the first of `causes` whose mark is in the body
    /// explains it, or else the status does.
    pub(super) fn or_explain(self, who: &str, causes: &[(&str, &str)]) -> Result<Answer, Problem> {
        if self.status.is_success() {
            return Ok(self);
        }
        let known = causes.iter().find(|(mark, _)| self.mentions(mark));
        let why = known.map(|(_, why)| *why).or(match self.status.as_u16() {
            300..400 => Some("Lazaret follows no redirect, so name the final address"),
            429 => Some("its rate limit is reached"),
            _ => None,
        });
        let why = why.map(|why| format!(": {why}")).unwrap_or_default();
        let cause = format!("{who} answered {}{why}", self.status.as_u16());
        Err(Problem::Busy { cause, retry_after: self.retry_after() })
    }

    /// Vault answers 412 until a standby has caught up, and AWS throttles with 400.
    fn may_pass(&self) -> bool {
        match self.status.as_u16() {
            408 | 412 | 429 | 500 | 502..=504 => true,
            400 => self.mentions("Throttling") || self.mentions("InternalServiceError"),
            _ => false,
        }
    }

    fn retry_after(&self) -> Duration {
        let number = |name: &str| self.headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
        let until_reset = || {
            let now = jiff::Timestamp::now().as_second().cast_unsigned();
            number("x-ratelimit-remaining").filter(|&left| left == 0)?;
            number("x-ratelimit-reset")?.checked_sub(now)
        };
        let seconds = number(RETRY_AFTER.as_str()).or_else(until_reset).unwrap_or(0);
        Duration::from_secs(seconds.min(MAX_RETRY_AFTER))
    }
}

/// An endpoint that is sent a long-lived credential.
pub(super) fn confidential(url: &str) -> Result<Endpoint, Problem> {
    let endpoint = Endpoint::parse(url)?;
    if !endpoint.is_confidential() {
        return Err(Problem::because(format_args!(
            "{endpoint} is neither HTTPS nor on this machine"
        )));
    }
    Ok(endpoint)
}
