//! Lazaret's own requests, to the endpoints that the operator configured.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_LENGTH, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use http_body::Body;
use http_body_util::{BodyExt, Full, Limited};
use lazaret_rules::{Destination, Host, Reason, Refusal, Upstream};

use crate::connection::{Attempt, Connection, Sender};
use crate::guard::DialPath;
use crate::pool::Lease;
use crate::replay::Outgoing;
use crate::tls::{Offer, Tls};
use crate::{BoxError, RequestBody};
use crate::{
    CheckedAddr, ClientCertificate, Endpoint, EndpointError, Net, NetError, Pool, Stream, Target,
    UpstreamProtocol, link,
};

const MAX_RESPONSE: usize = 4 * 1024 * 1024;
const AGENT: &str = concat!("lazaret/", env!("CARGO_PKG_VERSION"));

/// Reaches endpoints as a policy's `upstream` section says. It follows no redirect.
#[derive(Clone)]
pub struct Client {
    net: Arc<Net>,
    tls: Arc<Tls>,
    pool: Pool,
    /// What a certificate must name, if not the endpoint's host.
    server_name: Option<Host>,
    /// If set, the only private addresses that it dials beside those that `upstream` grants.
    only_private: Option<Arc<[IpAddr]>>,
    certificate: Option<ClientCertificate>,
}

/// One request to an [`Endpoint`].
#[derive(Clone)]
pub struct EndpointCall {
    /// Its method.
    pub method: Method,
    /// Its path and query below the endpoint's own; empty for the endpoint itself.
    pub below: String,
    /// `Host`, `Content-Length` and `User-Agent` are added.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
    /// The limit on the whole call, from the lookup to the response's last byte.
    pub timeout: Duration,
}

impl Client {
    /// A client that shares the proxy's way out.
    pub fn new(net: Arc<Net>) -> Self {
        Self {
            tls: net.tls.clone(),
            net,
            pool: Pool::default(),
            server_name: None,
            only_private: None,
            certificate: None,
        }
    }

    /// A client for a command that runs no proxy. `proxy_credentials` is as in [`Net::new`].
    pub fn standalone(
        settings: Upstream,
        proxy_credentials: Option<&[u8]>,
    ) -> Result<Self, NetError> {
        Ok(Self::new(Arc::new(Net::new(settings, proxy_credentials, Arc::default())?)))
    }

    /// A client that also trusts the roots in a PEM file, such as a secret manager's private CA.
    pub fn trusting(&self, ca_file: &Path) -> Result<Self, NetError> {
        Ok(Self {
            tls: Arc::new(self.tls.and_root(ca_file)?),
            pool: Pool::default(),
            ..self.clone()
        })
    }

    /// Like [`Self::trusting`], for PEM that is in no file. Errors call it `name`.
    pub fn trusting_pem(&self, name: &str, pem: &str) -> Result<Self, NetError> {
        let tls = Arc::new(self.tls.and_pem(name.as_ref(), Ok(pem.into()))?);
        Ok(Self { tls, pool: Pool::default(), ..self.clone() })
    }

    /// A client that asks for `name` in the handshake and verifies that, whichever host it dials.
    #[must_use]
    pub fn expecting(&self, name: Host) -> Self {
        Self { server_name: Some(name), pool: Pool::default(), ..self.clone() }
    }

    /// A client that shows a certificate. It shares only the connections that were made with that.
    #[must_use]
    pub fn showing(&self, certificate: Option<ClientCertificate>) -> Self {
        Self { certificate, ..self.clone() }
    }

    /// A client for hosts that somebody else named. Of the [private](Self::private_addresses)
    /// addresses, it dials only these.
    #[must_use]
    pub fn refusing_private_but(&self, addresses: &[IpAddr]) -> Self {
        Self { only_private: Some(addresses.into()), pool: Pool::default(), ..self.clone() }
    }

    /// Makes a call and reads the whole response, of up to 4 MiB, whatever its status.
    // Not an `async fn`, whose DNS, TLS and HTTP would be compiled again in each crate that calls it.
    pub fn call<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        call: EndpointCall,
    ) -> BoxFuture<'a, Result<Response<Bytes>, EndpointError>> {
        let timeout = call.timeout;
        Box::pin(async move {
            let outcome = tokio::time::timeout(timeout, self.exchange(endpoint, call)).await;
            let outcome = outcome.map_err(|_| timed_out(endpoint, timeout))?;
            outcome.map_err(|refusal| failure(endpoint, &refusal))
        })
    }

    /// Opens a connection for a protocol other than HTTP: with verified TLS for an `https` endpoint.
    pub fn stream<'a>(
        &'a self,
        endpoint: &'a Endpoint,
    ) -> BoxFuture<'a, Result<Box<dyn Stream>, EndpointError>> {
        let open = async {
            let (stream, _) = self.net.reach(&self.locate(endpoint).await?).await?;
            self.tls
                .secure(
                    stream,
                    &self.certified(endpoint),
                    Offer::Nothing,
                    self.certificate.as_ref(),
                )
                .await
        };
        Box::pin(async {
            open.await.map(|(stream, ..)| stream).map_err(|refusal| failure(endpoint, &refusal))
        })
    }

    /// The host's addresses that are neither public nor granted by the `upstream` section. A name
    /// that does not resolve has none.
    pub fn private_addresses<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Vec<IpAddr>> {
        Box::pin(async {
            let answers = self.net.resolver.lookup(host).await.unwrap_or_default();
            self.private_among(host, &answers).collect()
        })
    }

    fn private_among(&self, host: &Host, answers: &[IpAddr]) -> impl Iterator<Item = IpAddr> {
        answers.iter().map(IpAddr::to_canonical).filter(|ip| {
            let is_own = self.net.own.contains(*ip).unwrap_or(true);
            self.net.settings.lacks_private(host, *ip, is_own)
        })
    }

    async fn exchange(
        &self,
        endpoint: &Endpoint,
        call: EndpointCall,
    ) -> Result<Response<Bytes>, Refusal> {
        let request = call.into_request(endpoint)?;
        self.pool.close_idle();
        let to = &endpoint.destination;
        let lease = match self.pool.take(
            self.net.id,
            to,
            (UpstreamProtocol::Any, self.certificate.as_ref()),
            |_| true,
        ) {
            Some(lease) => lease,
            None => self.establish(endpoint).await?,
        };
        let response =
            link::send(lease, request, to, UpstreamProtocol::Any, || self.establish(endpoint))
                .await?;
        read_whole(response).await
    }

    async fn establish(&self, endpoint: &Endpoint) -> Result<Lease, Refusal> {
        let (stream, peer) = self.net.reach(&self.locate(endpoint).await?).await?;
        let (sender, alert) = Sender::over(
            stream,
            &self.tls,
            &self.certified(endpoint),
            UpstreamProtocol::Any,
            self.certificate.as_ref(),
        )
        .await?;
        Ok(self.pool.adopt(
            self.net.id,
            &endpoint.destination,
            Connection::new(sender, peer, self.certificate.clone()),
            alert,
        ))
    }

    fn certified(&self, endpoint: &Endpoint) -> Destination {
        let mut to = endpoint.destination.clone();
        to.host = self.server_name.clone().unwrap_or(to.host);
        to
    }

    async fn locate(&self, endpoint: &Endpoint) -> Result<Target, Refusal> {
        let port = endpoint.destination.port;
        let check = |answers: &[IpAddr]| {
            if let Some(only) = &self.only_private
                && self
                    .private_among(&endpoint.destination.host, answers)
                    .any(|ip| !only.contains(&ip))
            {
                return Err(Refusal::new(Reason::PrivateAddress, "it has a private address"));
            }
            let checked = answers.iter().map(|ip| {
                CheckedAddr::of_operator(
                    SocketAddr::new(*ip, port),
                    endpoint.may_be_metadata,
                    &self.net.own,
                )
            });
            checked.collect::<Result<Vec<_>, _>>()
        };
        if endpoint.may_be_metadata {
            // It is this machine's own service, so a corporate proxy would ask the wrong one.
            let answers = self.net.resolver.lookup(&endpoint.destination.host).await?;
            return check(&answers).map(|checked| Target(DialPath::Direct(checked)));
        }
        self.net.find_path(&endpoint.destination, check).await
    }
}

impl EndpointCall {
    /// A call with no headers and no body.
    pub fn new(method: Method, below: impl Into<String>, timeout: Duration) -> Self {
        Self { method, below: below.into(), headers: HeaderMap::new(), body: Bytes::new(), timeout }
    }

    /// Like [`Client::call`], in HTTP/1.1 on a local connection such as a unix socket.
    pub async fn send_over(
        self,
        stream: Box<dyn Stream>,
    ) -> Result<Response<Bytes>, EndpointError> {
        let (local, timeout) = (Endpoint::parse("http://localhost")?, self.timeout);
        let exchange = async {
            let (head, body) = self.into_request(&local)?.into_parts();
            let mut sender = Sender::http1(stream).await?;
            match sender.send(head, Outgoing::new(body), &local.destination, false).await? {
                Attempt::Answered(response) => read_whole(response).await,
                Attempt::Unprocessed(..) => {
                    Err(Refusal::new(Reason::UpstreamProtocol, "it closed the connection"))
                }
            }
        };
        let outcome = tokio::time::timeout(timeout, exchange).await;
        let outcome = outcome.map_err(|_| timed_out(&local, timeout))?;
        outcome.map_err(|refusal| EndpointError::new(refusal.detail()))
    }

    fn into_request(self, endpoint: &Endpoint) -> Result<Request<RequestBody>, Refusal> {
        let unsendable =
            || Refusal::new(Reason::BadRequest, "the request's path is not valid in a URL");
        let size = self.body.len();
        let mut request = Request::new(Full::new(self.body).map_err(Into::into).boxed_unsync());
        *request.uri_mut() = endpoint.target(&self.below).parse().map_err(|_| unsendable())?;
        *request.headers_mut() = self.headers;
        let headers = request.headers_mut();
        headers.insert(HOST, endpoint.authority().parse().map_err(|_| unsendable())?);
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        if size > 0 || self.method != Method::GET {
            headers.insert(CONTENT_LENGTH, size.into());
        }
        *request.method_mut() = self.method;
        Ok(request)
    }
}

async fn read_whole<B>(response: Response<B>) -> Result<Response<Bytes>, Refusal>
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send,
{
    let (head, body) = response.into_parts();
    let collect: BoxFuture<'_, _> = Box::pin(Limited::new(body, MAX_RESPONSE).collect());
    let body = collect.await.map_err(|_| {
        Refusal::new(Reason::UpstreamProtocol, "its answer was cut short, or is larger than 4 MiB")
    })?;
    Ok(Response::from_parts(head, body.to_bytes()))
}

fn timed_out(endpoint: &Endpoint, timeout: Duration) -> EndpointError {
    let message = format!("{endpoint} did not answer within {timeout:?}");
    EndpointError { message, is_timeout: true }
}

fn failure(endpoint: &Endpoint, refusal: &Refusal) -> EndpointError {
    let message = format!("cannot reach {endpoint}: {}", refusal.detail());
    EndpointError { message, is_timeout: refusal.reason() == Reason::UpstreamTimeout }
}
