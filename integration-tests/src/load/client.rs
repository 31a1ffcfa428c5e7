//! A client of [`super::BusyOrigin`], through any proxy or none.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request, Response, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::client::Resumption;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::HOST;
use super::text::{self, Body};
use crate::{Gateway, Sandbox};

/// Opens connections. Each makes a full handshake.
#[derive(Clone)]
pub struct Caller {
    address: SocketAddr,
    connect: Option<String>,
    tls: Arc<ClientConfig>,
    authorization: HeaderValue,
    version: Version,
}

/// One connection, in either HTTP version.
pub struct Connection {
    sender: Sender,
    authorization: HeaderValue,
}

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Caller {
    /// Speaks HTTP/1.1 over TLS straight to `address`, with `key` as its bearer token.
    pub fn new(address: SocketAddr, roots: &str, key: &str) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(CertificateDer::pem_slice_iter(roots.as_bytes()).flatten());
        let mut tls = ClientConfig::builder_with_provider(super::provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .expect("TLS 1.3")
            .with_root_certificates(store)
            .with_no_client_auth();
        tls.resumption = Resumption::disabled();
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];
        let authorization = format!("Bearer {key}").try_into().expect("a legal key");
        Self { address, connect: None, tls: tls.into(), authorization, version: Version::HTTP_11 }
    }

    /// A sandbox that holds a placeholder under the name `KEY`.
    pub fn of(gateway: &Gateway, sandbox: &Sandbox) -> Self {
        Self::new(gateway.address, &sandbox.roots(), sandbox.var("KEY"))
            .tunnelled(&sandbox.authorization())
    }

    /// First sends CONNECT, with these whole header lines.
    pub fn tunnelled(self, headers: &str) -> Self {
        let connect = format!("CONNECT {HOST}:443 HTTP/1.1\r\nHost: {HOST}:443\r\n{headers}\r\n");
        Self { connect: Some(connect), ..self }
    }

    /// Speaks HTTP/2 instead.
    pub fn http2(mut self) -> Self {
        Arc::make_mut(&mut self.tls).alpn_protocols.insert(0, b"h2".to_vec());
        Self { version: Version::HTTP_2, ..self }
    }

    /// A connection that has finished its handshake and said nothing yet.
    pub async fn handshake(&self) -> TlsStream<TcpStream> {
        let socket = TcpSocket::new_v4().expect("a socket");
        let mut socket = socket.connect(self.address).await.expect("to connect");
        socket.set_nodelay(true).expect("no delay");
        if let Some(connect) = &self.connect {
            socket.write_all(connect.as_bytes()).await.expect("to send CONNECT");
            let mut head = Vec::with_capacity(1024);
            while !head.ends_with(b"\r\n\r\n") {
                assert!(socket.read_buf(&mut head).await.expect("an answer to CONNECT") > 0);
                assert!(head.starts_with(b"HTTP/1.1 200"), "{}", head.escape_ascii());
            }
        }
        let name = HOST.try_into().expect("a host name");
        TlsConnector::from(self.tls.clone()).connect(name, socket).await.expect("a handshake")
    }

    /// A new connection.
    pub async fn open(&self) -> Connection {
        let io = TokioIo::new(self.handshake().await);
        let sender = if self.version == Version::HTTP_2 {
            let (sender, driver) =
                http2::handshake(TokioExecutor::new(), io).await.expect("HTTP/2");
            tokio::spawn(driver);
            Sender::Http2(sender)
        } else {
            let (sender, driver) = http1::handshake(io).await.expect("HTTP/1.1");
            tokio::spawn(driver);
            Sender::Http1(sender)
        };
        Connection { sender, authorization: self.authorization.clone() }
    }
}

impl Connection {
    /// Another handle on the same HTTP/2 connection.
    pub fn share(&self) -> Self {
        let Sender::Http2(sender) = &self.sender else { panic!("HTTP/1.1 cannot be shared") };
        Self { sender: Sender::Http2(sender.clone()), authorization: self.authorization.clone() }
    }

    /// Sends a GET, and waits for the response's head, whatever its status.
    pub async fn get(&mut self, path: &str) -> Response<Incoming> {
        self.send(path, None).await
    }

    /// The body of a 200 response.
    pub async fn text(&mut self, path: &str) -> String {
        text_of(self.get(path).await).await
    }

    /// Fetches `size` bytes, and checks each.
    pub async fn download(&mut self, size: u64) {
        let response = self.get(&format!("/bytes/{size}")).await;
        assert_eq!(response.status(), 200, "{response:?}");
        assert_eq!(text::check(response.into_body()).await.expect("a whole body"), size);
    }

    /// Fetches a compressed body, checks it, and returns its size.
    pub async fn download_gzip(&mut self) -> usize {
        let body = self.get("/gzip").await.collect().await.expect("a whole body").to_bytes();
        assert!(body == *text::GZIP, "the body is wrong");
        body.len()
    }

    /// Sends `size` bytes, each of which the origin checks.
    pub async fn upload(&mut self, size: u64) {
        assert_eq!(
            text_of(self.send("/upload", Some((size, text::body(size)))).await).await,
            size.to_string()
        );
    }

    /// Sends a [prompt](super::prompt), reads the answer, and says how long its first event took.
    pub async fn ask(&mut self, prompt: Bytes) -> Duration {
        let (start, upload) = (Instant::now(), (prompt.len() as u64, text::whole(prompt)));
        let mut response = self.send("/v1/messages", Some(upload)).await;
        assert_eq!(response.status(), 200, "{response:?}");
        next_event(response.body_mut()).await;
        let took = start.elapsed();
        text_of(response).await;
        took
    }

    /// Sends a prompt, and reads an answer that comes token by token.
    pub async fn chat(&mut self, prompt: Bytes) {
        let upload = (prompt.len() as u64, text::whole(prompt));
        let answer = text_of(self.send("/v1/messages?paced", Some(upload)).await).await;
        assert_eq!(answer.len(), super::model::long_answer().map(str::len).sum::<usize>());
    }

    async fn send(&mut self, path: &str, upload: Option<(u64, Body)>) -> Response<Incoming> {
        let head = match self.sender {
            Sender::Http1(_) => Request::get(path).header(http::header::HOST, HOST),
            Sender::Http2(_) => Request::get(format!("https://{HOST}{path}")),
        };
        let head = head.header(USER_AGENT, "load/1.0").header(ACCEPT, "*/*");
        let head = head.header(AUTHORIZATION, &self.authorization);
        let request = match upload {
            Some((size, body)) => {
                let head = head.method(Method::POST).header(CONTENT_TYPE, "application/json");
                head.header(CONTENT_LENGTH, size).body(body)
            }
            None => head.body(Body::default()),
        };
        let request = request.expect("a legal request");
        let response = match &mut self.sender {
            Sender::Http1(sender) => {
                sender.ready().await.expect("the connection to stay open");
                sender.send_request(request).await
            }
            Sender::Http2(sender) => sender.send_request(request).await,
        };
        response.expect("a response")
    }
}

/// Waits for one whole event of a stream, with its blank line.
pub async fn next_event(stream: &mut Incoming) -> String {
    let mut event = String::new();
    while !event.ends_with("\n\n") {
        let frame = stream.frame().await.expect("an open stream").expect("an unbroken stream");
        event += &String::from_utf8_lossy(&frame.into_data().expect("data"));
    }
    event
}

async fn text_of(response: Response<Incoming>) -> String {
    let (head, body) = response.into_parts();
    let body = body.collect().await.expect("a whole body").to_bytes();
    let text = String::from_utf8_lossy(&body).into_owned();
    assert_eq!(head.status, 200, "{text}");
    text
}
