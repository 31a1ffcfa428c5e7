//! `lazaret serve`.

mod caveats;
mod certificates;
mod cluster;
mod listeners;
mod metrics;
mod probes;
mod reload;
mod replicas;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use lazaret_engine::{Engine, ListenAddress, Settings};
use lazaret_rules::{PolicyFile, parse_duration};

use self::certificates::{Certificates, TlsFlags};
use self::cluster::ClusterFlags;
use self::listeners::ListenFlags;
use self::metrics::Metrics;
use self::probes::Probes;
use self::reload::Reloader;
use self::replicas::ReplicaFlags;
use crate::admin::{AdminFlags, Gateway};
use crate::flags::Shared;
use crate::signals::{Requested, Signals};
use crate::trail::TrailFlags;
use crate::{gateway_variables, trusted, wiring};

/// For all but the proxy's connections: the admin API, reloads, secrets and Valkey.
const MAX_CONTROL_THREADS: usize = 4;
const RELEASE_MEMORY_EVERY: Duration = Duration::from_secs(15);

/// Run the proxy alone, for sandboxes that others start
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    listen: ListenFlags,

    #[command(flatten)]
    tls: TlsFlags,

    /// Serve /metrics, /healthz and /readyz here
    #[arg(long, value_name = "ADDR", value_parser = ListenAddress::parse_socket)]
    metrics: Option<SocketAddr>,

    /// Refuse a host after a handshake, inside the tunnel, where clients show the reason
    #[arg(long)]
    explain: bool,

    /// Keep what `ca show` prints in this file, readable by all
    #[arg(long, value_name = "FILE")]
    publish_bundle: Option<PathBuf>,

    /// The connections that one sandbox may hold [default: 16384, if descriptors allow]
    #[arg(long, value_name = "N")]
    max_connections: Option<NonZeroUsize>,

    /// The requests and tunnels that one sandbox may have open [default: 4096, or --max-connections if less]
    #[arg(long, value_name = "N")]
    max_streams: Option<NonZeroUsize>,

    /// How long open requests may go on after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = parse_duration)]
    drain: Duration,

    /// How long to go on accepting before that, while /readyz already fails
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    drain_delay: Option<Duration>,

    #[command(flatten)]
    admin: AdminFlags,

    #[command(flatten)]
    replicas: ReplicaFlags,

    #[command(flatten)]
    cluster: ClusterFlags,

    #[command(flatten)]
    trail: TrailFlags,

    #[command(flatten)]
    shared: Shared,
}

impl Args {
    fn private_files(&self) -> Vec<PathBuf> {
        let named = [
            &self.shared.audit,
            &self.tls.tls_key,
            &self.replicas.valkey_password_file,
            &self.replicas.sentinel_password_file,
            &self.replicas.valkey_cert,
            &self.replicas.valkey_key,
        ];
        named.into_iter().flatten().chain([&self.cluster.kubernetes_credentials]).cloned().collect()
    }
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    // Before signals are caught, so that Ctrl-C ends the question.
    let file = trusted::policy_for_gateway(&args.shared)?;
    let runtime = wiring::runtime(MAX_CONTROL_THREADS)?;
    let outcome = runtime.block_on(serve(args, file));
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: Args, file: PolicyFile) -> anyhow::Result<()> {
    let mut signals = Signals::watch().context("cannot watch for signals")?;
    let (metrics, state) = (Arc::<Metrics>::default(), args.shared.state()?);
    let cluster = args.cluster.find()?;
    let mut reloader = Reloader::new(&args, cluster.is_some(), metrics.clone());
    let plan = reloader.start(&file)?;
    let mut certificates = Certificates::new(&args, &state, metrics.clone())?;
    let listeners = args.listen.bind(&plan.policy, certificates.server())?;
    let probes = args.metrics.map(|at| Probes::serve(at, metrics.clone())).transpose()?;

    let keys = certificates.load_keys(args.replicas.may_make_keys())?;
    let observers = probes.iter().map(|_| metrics.observer()).collect();
    let audit_path = args.shared.audit.as_deref().unwrap_or(Path::new("-"));
    let (audit, mut exports) = args.trail.open(audit_path, true, observers)?;
    let settings = Settings {
        authority: keys.authority,
        key: match args.listen.sidecar {
            true => keys.state_key.with_public_placeholders(),
            false => keys.state_key,
        },
        audit,
        explain_refusals: args.explain,
        max_connections: connections_for_each(args.max_connections),
    };
    let principals = reloader.principals.clone();
    principals.put_in_force(reloader.load_principals(&plan).await?);
    let engine = Engine::start(plan, settings).await?;
    engine.name_replica(args.replicas.name());
    engine.give_listeners(args.listen.attributes.values()?);
    engine.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    caveats::warn_of_unsignable_hosts(&engine);
    args.max_streams.into_iter().for_each(|most| engine.limit_streams(most.get()));
    cluster.into_iter().for_each(|cluster| engine.trust_cluster(cluster));
    exports.start(&engine);

    let open = async {
        args.replicas.join(&engine, &state).await?;
        if args.replicas.may_write() {
            gateway_variables::record(&engine, &state);
        }
        let gateway = Gateway {
            state: &state,
            may_write: args.replicas.may_write(),
            proxy: listeners.addresses().next().context("there is no listener")?.clone(),
            certificate: certificates.server(),
            private: args.private_files(),
            principals: principals.clone(),
            status: reloader.status.clone(),
        };
        let admin = args.admin.open(&engine, gateway)?;
        probes.into_iter().for_each(|probes| probes.report_on(&engine));
        listeners.serve(&engine)?;
        anyhow::Ok(admin)
    };
    let mut admin = match open.await {
        Ok(admin) => admin,
        Err(error) => {
            // It already holds its secrets' leases.
            engine.drain(Duration::ZERO).await;
            return Err(error);
        }
    };

    let mut release_memory = tokio::time::interval(RELEASE_MEMORY_EVERY);
    loop {
        tokio::select! {
            _ = release_memory.tick() => drop(tokio::task::spawn_blocking(lazaret_sandbox::release_free_memory)),
            requested = signals.next() => match requested {
                Requested::Stop => break,
                Requested::Reload => {
                    certificates.renew(&engine);
                    let _ = reloader.reload(&engine, None).await;
                }
            },
            asked = admin.reload_asked() => {
                let outcome = reloader.reload(&engine, Some(asked.actor())).await;
                asked.answer(outcome);
            }
            () = reloader.is_due() => drop(reloader.reload(&engine, None).await),
            () = certificates.are_due() => certificates.renew(&engine),
        }
    }

    tracing::info!("draining; a second signal stops at once");
    metrics.note_stopping();
    admin.stop_sandboxes().await;
    let drain = async {
        tokio::time::sleep(args.drain_delay.unwrap_or_default()).await;
        engine.drain(args.drain).await;
        principals.close().await;
    };
    tokio::select! {
        () = drain => {}
        () = signals.stop() => engine.drain(Duration::ZERO).await,
    }
    exports.finish().await;
    Ok(())
}

fn connections_for_each(asked: Option<NonZeroUsize>) -> usize {
    let fair_share = wiring::claim_descriptors();
    let most = asked.map_or(fair_share, NonZeroUsize::get);
    if most > fair_share {
        tracing::warn!(
            "with more than {fair_share} connections, one sandbox may leave the others too few \
             file descriptors"
        );
    }
    most
}
