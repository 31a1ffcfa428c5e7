//! Where the gateway listens, and whom it lets in there.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use ipnet::IpNet;
use lazaret_ca::ServerCertificate;
use lazaret_engine::{Admission, Engine, ListenAddress, Listener};
use lazaret_rules::Policy;

use super::replicas::host_name;
use crate::flags::AttributeFlags;
use crate::{report, wiring};

#[derive(clap::Args)]
pub(super) struct ListenFlags {
    /// Where to listen: [HOST]:PORT, tls:[HOST]:PORT or unix:PATH; may be repeated
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3128")]
    pub(super) listen: Vec<ListenAddress>,

    /// The permissions of a Unix socket's file, in octal
    #[arg(long, value_name = "MODE", default_value = "600", value_parser = mode)]
    socket_mode: u32,

    /// Take connections that a firewall redirects here; a port alone is on loopback
    #[arg(long, value_name = "ADDR", value_parser = place)]
    transparent: Vec<Place>,

    /// Answer DNS with fake addresses for --transparent; a port alone is on loopback
    #[arg(long, value_name = "ADDR", value_parser = place, requires = "transparent")]
    dns: Vec<Place>,

    /// Ask for no token: each source address is a sandbox of this task
    #[arg(long, value_name = "NAME")]
    pub(super) task: Option<String>,

    #[command(flatten)]
    pub(super) attributes: AttributeFlags,

    /// The networks that --task lets in; needed unless all listeners are on loopback
    #[arg(long, value_name = "CIDR", value_delimiter = ',', requires = "task", value_parser = network)]
    clients: Vec<IpNet>,

    /// Serve one pod: all callers are one sandbox of --task, with the placeholders of `inject`
    #[arg(long, requires = "task", conflicts_with = "clients")]
    pub(super) sidecar: bool,
}

#[derive(Clone, Copy)]
enum Place {
    Loopback(u16),
    At(SocketAddr),
}

/// Sockets that are bound, and not served yet.
pub(super) struct Listeners {
    proxy: Vec<Listener>,
    transparent: Vec<TcpListener>,
    dns: Vec<UdpSocket>,
    admission: Admission,
}

impl ListenFlags {
    pub(super) fn bind(
        &self,
        policy: &Policy,
        certificate: Option<&Arc<ServerCertificate>>,
    ) -> anyhow::Result<Listeners> {
        let admission = self.admission(policy)?;
        let proxy = self.listen.iter().map(|address| {
            ensure!(
                certificate.is_some() || !matches!(address, ListenAddress::Tls(_)),
                "--listen {address} needs --tls-cert and --tls-key"
            );
            Listener::bind(address, certificate, self.socket_mode)
                .with_context(|| format!("cannot listen on {address}"))
        });
        Ok(Listeners {
            proxy: proxy.collect::<Result<_, _>>()?,
            transparent: bind_all(&self.transparent, Listener::bind_tcp)?,
            dns: bind_all(&self.dns, UdpSocket::bind)?,
            admission,
        })
    }

    fn admission(&self, policy: &Policy) -> anyhow::Result<Admission> {
        let Some(task) = &self.task else {
            ensure!(self.attributes.values()?.is_empty(), "--param and --label need --task");
            ensure!(
                self.transparent.is_empty() || policy.clients().networks().next().is_some(),
                "a redirected connection carries no token, so --transparent would refuse all\n\
                 help: add --task, or list networks under the policy's `clients`"
            );
            return Ok(Admission::Token);
        };
        let task = policy.choose_task(Some(task))?.name().clone();
        let clients = match (self.clients.as_slice(), self.first_off_loopback()) {
            ([], Some(address)) if self.sidecar => {
                bail!(
                    "a sidecar lets in every caller, so it listens only on loopback, not {address}"
                )
            }
            ([], Some(address)) => bail!(
                "with --task, anyone who can reach {address} could use the task's keys\n\
                 help: name the sandboxes' networks, as in --clients 10.8.0.0/16"
            ),
            // A redirected connection keeps the pod's own address as its source.
            ([], None) if self.sidecar => ["0.0.0.0/0".parse()?, "::/0".parse()?].into(),
            ([], None) => ["127.0.0.0/8".parse()?, "::1/128".parse()?].into(),
            (named, _) => named.into(),
        };
        Ok(Admission::Address { task, clients, name: self.sidecar.then(host_name) })
    }

    fn first_off_loopback(&self) -> Option<SocketAddr> {
        let others = self.transparent.iter().chain(&self.dns).filter_map(|place| match place {
            Place::At(address) => Some(*address),
            Place::Loopback(_) => None,
        });
        let mut all = self.listen.iter().filter_map(ListenAddress::socket).chain(others);
        all.find(|address| !address.ip().is_loopback())
    }
}

impl Listeners {
    /// Where the proxy protocol is spoken, with the ports that were given in place of 0.
    pub(super) fn addresses(&self) -> impl Iterator<Item = &ListenAddress> {
        self.proxy.iter().map(Listener::address)
    }

    /// Lets sandboxes in. The last line that it prints says that the gateway is up.
    pub(super) fn serve(self, engine: &Arc<Engine>) -> io::Result<()> {
        let workers = wiring::workers()?;
        let shown: Vec<_> = self.addresses().map(ToString::to_string).collect();
        self.addresses().filter_map(ListenAddress::socket).for_each(|it| engine.guard_listener(it));
        for listener in &self.transparent {
            engine.guard_listener(listener.local_addr()?);
        }
        for listener in self.transparent {
            report::line(format_args!("lazaret: transparent at {}", listener.local_addr()?));
            let listener = Listener::adopt(listener)?.served_by(workers.clone());
            engine.serve_transparently(listener, self.admission.clone());
        }
        for socket in self.dns {
            report::line(format_args!("lazaret: DNS at {}", socket.local_addr()?));
            engine.listen_for_dns(socket, self.admission.clone())?;
        }
        for listener in self.proxy {
            engine.serve_proxy(listener.served_by(workers.clone()), self.admission.clone());
        }
        report::line(format_args!("lazaret: listening on {}", shown.join(" and ")));
        Ok(())
    }
}

fn bind_all<S>(places: &[Place], bind: fn(SocketAddr) -> io::Result<S>) -> anyhow::Result<Vec<S>> {
    let named = |address| bind(address).with_context(|| format!("cannot listen on {address}"));
    let mut sockets = Vec::new();
    for place in places {
        match *place {
            Place::At(address) => sockets.push(named(address)?),
            Place::Loopback(port) => {
                sockets.push(named((Ipv4Addr::LOCALHOST, port).into())?);
                let has_ipv6 = UdpSocket::bind((Ipv6Addr::LOCALHOST, 0)).is_ok();
                if has_ipv6 {
                    sockets.push(named((Ipv6Addr::LOCALHOST, port).into())?);
                }
            }
        }
    }
    Ok(sockets)
}

fn place(text: &str) -> Result<Place, &'static str> {
    let port = text.trim().parse().map(Place::Loopback);
    port.or_else(|_| ListenAddress::parse_socket(text).map(Place::At))
}

fn mode(text: &str) -> Result<u32, &'static str> {
    let mode = u32::from_str_radix(text.trim(), 8).ok().filter(|mode| *mode <= 0o777);
    mode.ok_or("expected three octal digits, such as 660")
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let parsed = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    parsed.map_err(|_| "expected a network such as 10.8.0.0/16")
}
