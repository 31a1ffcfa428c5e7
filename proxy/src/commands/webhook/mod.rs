//! `lazaret webhook`.

mod reload;
mod server;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use lazaret_engine::{ListenAddress, Listener};
use lazaret_rules::parse_duration;

use self::reload::{CertificateFiles, PolicyReloader};
use self::server::Server;
use crate::sidecar_flags::SidecarFlags;
use crate::signals::{Requested, Signals};
use crate::{report, wiring};

/// Reviews are short, and each thread may hold a parsed one in memory.
const MAX_THREADS: usize = 2;

/// Add the sidecar to each new pod that has the annotation lazaret/task, as an admission webhook
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to serve /mutate, /validate and /healthz, with TLS
    #[arg(long, value_name = "ADDR", default_value = ":8443", value_parser = ListenAddress::parse_socket)]
    listen: SocketAddr,

    /// The certificate chain, in PEM form
    #[arg(long, value_name = "FILE")]
    tls_cert: PathBuf,

    /// Its private key
    #[arg(long, value_name = "FILE")]
    tls_key: PathBuf,

    /// The policy file, which each pod gets a copy of
    #[arg(long, env = "LAZARET_POLICY", value_name = "FILE", default_value = "lazaret.yaml")]
    policy: PathBuf,

    #[command(flatten)]
    sidecar: SidecarFlags,

    /// How long to go on accepting after SIGTERM
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    drain_delay: Option<Duration>,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = wiring::runtime(MAX_THREADS)?;
    let outcome = runtime.block_on(serve(args));
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: Args) -> anyhow::Result<()> {
    let mut signals = Signals::watch().context("cannot watch for signals")?;
    let mut policy = PolicyReloader::start(args.policy, args.sidecar.into())?;
    let mut certificate = CertificateFiles::read([args.tls_cert, args.tls_key])?;
    let listener = Listener::bind(&ListenAddress::Tls(args.listen), Some(certificate.in_use()), 0)
        .with_context(|| format!("cannot listen on {}", args.listen))?;
    report::line(format_args!("lazaret: listening on {}", listener.address()));
    let server = Server::start(listener, policy.subscribe());

    loop {
        tokio::select! {
            requested = signals.next() => match requested {
                Requested::Stop => break,
                Requested::Reload => {
                    certificate.renew();
                    policy.reload();
                }
            },
            () = policy.is_due() => policy.reload(),
            () = certificate.is_due() => certificate.renew(),
        }
    }

    tracing::info!("draining; a second signal stops at once");
    tokio::select! {
        () = server.drain(args.drain_delay.unwrap_or_default()) => {}
        () = signals.stop() => {}
    }
    Ok(())
}
