//! `lazaret connect`.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::rt::TokioIo;
use lazaret_engine::{AcceptLoop, Arrival, ListenAddress, Listener, SSH_AGENT_HOST};
use lazaret_net::{Client, Endpoint, Stream};
use lazaret_rules::{Host, Upstream, printable};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::{report, wiring};

const MAX_CONNECTIONS: usize = 1024;
const MAX_REFUSAL: usize = 64 << 10;
/// The gateway may be asking a person.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3600);
const OWNER_ONLY: u32 = 0o600;

/// Carry a client that knows no proxy, such as ssh or psql, through the gateway in HTTPS_PROXY
///
/// For ssh, use it as ProxyCommand: lazaret connect %h:%p
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the gateway is to connect, or ssh-agent for the sandbox's own agent
    #[arg(value_name = "HOST:PORT", value_parser = target)]
    target: String,

    /// Carry each connection to HOST:PORT or unix:PATH, in place of standard input and output
    #[arg(long, value_name = "ADDR")]
    listen: Option<ListenAddress>,
}

/// The way to one place, through the gateway.
struct Way {
    client: Client,
    gateway: Endpoint,
    authorization: Option<String>,
    target: String,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let (proxy, credentials) = wiring::callers_proxy()?.context(
        "HTTPS_PROXY names no gateway\nhelp: use the variables that `lazaret env` prints",
    )?;
    let scheme = if proxy.tls { "https" } else { "http" };
    let way = Arc::new(Way {
        client: Client::standalone(Upstream::default(), None)?,
        gateway: Endpoint::parse(&format!("{scheme}://{}:{}", proxy.host, proxy.port))?,
        authorization: credentials.map(|it| format!("Basic {}", BASE64_STANDARD.encode(it))),
        target: args.target,
    });
    let runtime = wiring::runtime(1)?;
    let outcome = runtime.block_on(async {
        match args.listen {
            Some(address) => listen(way, &address).await,
            None => carry_standard_streams(way.open().await?).await,
        }
    });
    // A thread may still be waiting for input.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn carry_standard_streams(tunnel: impl Stream) -> anyhow::Result<()> {
    let (mut from_far, mut to_far) = tokio::io::split(tunnel);
    let (mut input, mut output) = (tokio::io::stdin(), tokio::io::stdout());
    let up = async {
        // An answer may still be on its way.
        let _ = tokio::io::copy(&mut input, &mut to_far).await;
        let _ = to_far.shutdown().await;
        std::future::pending().await
    };
    let down = tokio::select! {
        down = tokio::io::copy(&mut from_far, &mut output) => down,
        never = up => never,
    };
    down.map(drop).context("the connection broke off")
}

async fn listen(way: Arc<Way>, address: &ListenAddress) -> anyhow::Result<()> {
    ensure!(!matches!(address, ListenAddress::Tls(_)), "--listen takes HOST:PORT or unix:PATH");
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = Listener::bind(address, None, OWNER_ONLY)
        .with_context(|| format!("cannot listen on {address}"))?;
    if address.socket().is_some_and(|it| !it.ip().is_loopback()) {
        report::warning(format!("whoever can reach {address} acts as this sandbox"));
    }
    report::line(format_args!("lazaret: listening on {} for {}", listener.address(), way.target));
    let carry = async move |arrival: Arrival, _| match tokio::join!(arrival.open(), way.open()) {
        (Ok(mut near), Ok(mut far)) => _ = tokio::io::copy_bidirectional(&mut near, &mut far).await,
        (_, Err(error)) => report::error(&error),
        (Err(_), _) => {}
    };
    tokio::select! {
        () = AcceptLoop::queuing_past(MAX_CONNECTIONS).run(listener, carry) => {}
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(())
}

impl Way {
    async fn open(&self) -> anyhow::Result<impl Stream + use<>> {
        let stream = self.client.stream(&self.gateway).await?;
        let (mut sender, driver) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver.with_upgrades());
        let request = http::Request::connect(&self.target).header(HOST, &self.target);
        let request = self
            .authorization
            .iter()
            .fold(request, |it, token| it.header(PROXY_AUTHORIZATION, token));
        let answer = tokio::time::timeout(
            ANSWER_TIMEOUT,
            sender.send_request(request.body(Empty::<Bytes>::new())?),
        );
        let response = answer
            .await
            .ok()
            .and_then(Result::ok)
            .with_context(|| format!("{} did not answer", self.gateway))?;
        if response.status().is_success() {
            return Ok(TokioIo::new(hyper::upgrade::on(response).await?));
        }
        let status = response.status();
        let body = Limited::new(response.into_body(), MAX_REFUSAL).collect().await;
        let json = body
            .ok()
            .and_then(|body| serde_json::from_slice::<serde_json::Value>(&body.to_bytes()).ok());
        match json.as_ref().and_then(|json| json["error"]["message"].as_str()) {
            Some(message) => bail!("{}", printable(message)),
            None => bail!("the gateway answers {status} for {}", self.target),
        }
    }
}

fn target(text: &str) -> Result<String, String> {
    if text.eq_ignore_ascii_case("ssh-agent") {
        return Ok(format!("{SSH_AGENT_HOST}:22"));
    }
    // ssh writes an IPv6 address without its brackets.
    let parts = text
        .trim()
        .rsplit_once(':')
        .and_then(|(host, port)| Some((host, port.parse::<u16>().ok()?)));
    let (host, port) = parts.ok_or("expected a host and a port, such as db.internal:5432")?;
    let host = host.parse::<std::net::IpAddr>().map(Host::from).or_else(|_| Host::parse(host));
    Ok(format!("{}:{port}", host.map_err(|refusal| refusal.to_string())?))
}
