//! What `serve` opens: its control socket and, on request, the whole admin API.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use lazaret_admin::{AdminAuth, Api, Issuer, Principals, ProcessStatus, ReloadOrder, Server};
use lazaret_ca::ServerCertificate;
use lazaret_engine::{Engine, ListenAddress, Listener};
use tokio::sync::mpsc;

use super::control::Control;
use super::token::{Token, TokenFlag};
use crate::keys::Keys;
use crate::report;
use lazaret_runner::StateFolder;
#[cfg(target_os = "linux")]
use lazaret_runner::governed::GovernedRegistry;

/// Where a sandbox is told to look for the bundle, if the gateway cannot keep a copy for it.
const USUAL_CA_PATH: &str = "/etc/lazaret/bundle.pem";

/// The flags of the admin API.
#[derive(clap::Args)]
#[command(next_help_heading = "Admin options")]
pub(crate) struct AdminFlags {
    /// Serve the admin API on unix:PATH, or with the console on HOST:PORT or tls:HOST:PORT
    #[arg(long, value_name = "ADDR")]
    admin: Option<ListenAddress>,

    #[command(flatten)]
    token: TokenFlag,
}

/// What the admin API must know of the gateway.
pub(crate) struct Gateway<'a> {
    pub(crate) state: &'a StateFolder,
    /// Whether the state folder may be written to.
    pub(crate) may_write: bool,
    /// Where the proxy listens.
    pub(crate) proxy: ListenAddress,
    /// For a `tls:` address.
    pub(crate) certificate: Option<&'a Arc<ServerCertificate>>,
    /// Its own files that no sandbox may read.
    pub(crate) private: Vec<PathBuf>,
    pub(crate) principals: Principals,
    pub(crate) status: Arc<ProcessStatus>,
}

/// The open sockets. Dropping it closes them.
pub(crate) struct Admin {
    reloads: mpsc::Receiver<ReloadOrder>,
    _control: Option<Control>,
    _api: Option<Server>,
    #[cfg(target_os = "linux")]
    registry: Arc<GovernedRegistry>,
}

impl AdminFlags {
    pub(crate) fn is_on(&self) -> bool {
        self.admin.is_some()
    }

    /// Whether the gateway will take orders to run tools.
    pub(crate) fn runs_tools(&self) -> bool {
        cfg!(target_os = "linux") && self.admin.is_some()
    }

    /// Call it before the proxy serves anyone, so that no sandbox finds the listener unguarded.
    pub(crate) fn open(&self, engine: &Arc<Engine>, gateway: Gateway) -> anyhow::Result<Admin> {
        let (orders, reloads) = mpsc::channel(1);
        #[cfg(target_os = "linux")]
        let registry = {
            let private = gateway.private.iter().chain(&self.token.admin_token_file);
            let bundle = |state: &_| Ok(crate::keys::Keys::load(state)?.bundle());
            GovernedRegistry::new(engine, gateway.state, private.cloned().collect(), bundle)
        };
        let api = self.admin.as_ref().map(|address| {
            let (listener, auth) = self.listen(address, engine, &gateway)?;
            let api = Api::of(engine)
                .with_status(engine, gateway.status.clone())
                .with_history(engine)
                .with_gateway(gateway.issuer(engine), orders);
            #[cfg(target_os = "linux")]
            let api = registry.offer(api);
            anyhow::Ok(api.serve(listener, auth))
        });
        let api = api.transpose()?;
        let control = gateway.may_write.then(|| Control::open(engine, gateway.state)).transpose();
        let control = control.unwrap_or_else(|error| {
            tracing::info!("`lazaret approve` will find this gateway only by --admin: {error:#}");
            None
        });
        Ok(Admin {
            reloads,
            _control: control,
            _api: api,
            #[cfg(target_os = "linux")]
            registry,
        })
    }

    fn listen(
        &self,
        address: &ListenAddress,
        engine: &Engine,
        gateway: &Gateway,
    ) -> anyhow::Result<(Listener, AdminAuth)> {
        let mut token = self.token.find(gateway.state)?;
        if token.is_none() && address.socket().is_some() {
            const HELP: &str =
                "the admin API needs a token on TCP: set LAZARET_ADMIN_TOKEN or --admin-token-file";
            ensure!(gateway.may_write, HELP);
            token = Some(Token::make(gateway.state).context(HELP)?);
        }
        let address = match address {
            // The kernel lists it as it was bound, and `run` hides only what it finds in that list.
            ListenAddress::Unix(path) => ListenAddress::Unix(std::path::absolute(path)?),
            other => other.clone(),
        };
        let listener = Listener::bind(&address, gateway.certificate, super::PRIVATE)
            .with_context(|| format!("cannot serve the admin API on {address}"))?;
        listener.address().socket().into_iter().for_each(|socket| engine.guard_listener(socket));
        announce(listener.address(), token.as_ref());
        let auth = AdminAuth::new(token.map(|token| token.recogniser), engine.audit().clone());
        Ok((listener, auth.with_principals(gateway.principals.clone())))
    }
}

impl Admin {
    /// Stops the sandboxes that were started through it.
    pub(crate) async fn stop_sandboxes(&self) {
        #[cfg(target_os = "linux")]
        self.registry.clear().await;
    }

    /// Waits until a caller asks for a reload.
    pub(crate) async fn reload_asked(&mut self) -> ReloadOrder {
        match self.reloads.recv().await {
            Some(order) => order,
            None => std::future::pending().await,
        }
    }
}

impl Gateway<'_> {
    /// The keys are read at each call, since the CA may have been rotated.
    fn issuer(&self, engine: &Arc<Engine>) -> Issuer {
        let (state, also_state, may_write) =
            (self.state.clone(), self.state.clone(), self.may_write);
        let keys = |state: &StateFolder| Keys::load(state).map_err(|error| format!("{error:#}"));
        let ca_path = move || {
            let keys = may_write.then(|| keys(&state)).transpose()?;
            let published = keys.and_then(|keys| keys.publish_bundle(&state).ok());
            Ok(published.map_or(USUAL_CA_PATH.into(), |path| path.to_string_lossy().into_owned()))
        };
        Issuer {
            engine: engine.clone(),
            proxy: self.proxy.clone(),
            ca_path: Box::new(ca_path),
            bundle: Box::new(move || Ok(keys(&also_state)?.bundle())),
        }
    }
}

fn announce(address: &ListenAddress, token: Option<&Token>) {
    let (Some(socket), Some(Token { source, .. })) = (address.socket(), token) else {
        return report::line(format_args!("lazaret: admin API at {address}"));
    };
    let is_tls = matches!(address, ListenAddress::Tls(_));
    let scheme = if is_tls { "https" } else { "http" };
    report::line(format_args!(
        "lazaret: admin API and console at {scheme}://{socket} (the token is in {source})"
    ));
    if !is_tls && !socket.ip().is_loopback() {
        tracing::warn!(
            "the admin token crosses the network unencrypted; --admin tls:{socket} would not"
        );
    }
}
