//! What `run` opens: its control socket and, on request, the console.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use lazaret_admin::{AdminAuth, AdminToken, Api, ProcessStatus, ReloadOrder, Save, Server};
use lazaret_engine::{Engine, ListenAddress, Listener};

use super::control::Control;
use crate::report;
use lazaret_runner::StateFolder;

/// The flag that asks `run` for the console.
#[derive(clap::Args)]
pub(crate) struct ConsoleFlags {
    /// Serve the console on this host's loopback, and print its link
    #[arg(long, value_name = "PORT", num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    console: Option<u16>,
}

/// How an agent saves an answer, and where it takes orders to reload.
pub(crate) type AgentRoutes = (Save, tokio::sync::mpsc::Sender<ReloadOrder>);

impl ConsoleFlags {
    /// Call it inside the runtime, before the sandbox starts. Each is closed when it is dropped.
    pub(crate) fn open(
        &self,
        engine: &Arc<Engine>,
        state: &StateFolder,
        agent: Option<AgentRoutes>,
        status: &Arc<ProcessStatus>,
    ) -> anyhow::Result<(Option<Control>, Option<Server>)> {
        let api = match agent {
            Some((save, orders)) => Api::of(engine).with_user_policy(engine, save, orders),
            None => Api::of(engine),
        };
        // Some file systems hold no sockets. What nobody can approve is refused, so that is safe.
        let control = Control::serve(api.clone(), engine, state).inspect_err(|error| {
            tracing::warn!("`lazaret approve` will not find this run: {error:#}");
        });
        let console = self
            .console
            .map(|port| console(api.with_status(engine, status.clone()), engine, port))
            .transpose()?;
        Ok((control.ok(), console))
    }
}

fn console(api: Api, engine: &Arc<Engine>, port: u16) -> anyhow::Result<Server> {
    let address = ListenAddress::Tcp(SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let listener = Listener::bind(&address, None, super::PRIVATE)
        .with_context(|| format!("cannot serve the console on {address}"))?;
    listener.address().socket().into_iter().for_each(|socket| engine.guard_listener(socket));

    let text = AdminToken::generate_text();
    let token = AdminToken::parse(&text).map_err(anyhow::Error::msg)?;
    report::line(format_args!("lazaret: console at http://{}/#token={text}", listener.address()));
    let auth = AdminAuth::new(Some(token), engine.audit().clone());
    Ok(api.with_history(engine).serve(listener, auth))
}
