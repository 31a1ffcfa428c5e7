//! The policy's `upstream`.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

use super::secrets::Secrets;
use super::{Reader, proxy};
use crate::error::{PolicyError, Result};
use crate::traffic::address;
use crate::yaml::{Key, Node, Section, Shape};
use crate::{Host, UpstreamProxy, is_metadata, parse_duration};

pub(super) const SHAPE: Shape = Shape::Section(&UPSTREAM);

const TEXTS: Shape = Shape::List(&Shape::Text);

const UPSTREAM: Section = Section {
    keys: &[
        Key::optional("dns", TEXTS, "Name servers, as ADDRESS[:PORT]. Default: the system's."),
        Key::optional(
            "hosts",
            Shape::Named(&Shape::Either(&[Shape::Text, TEXTS])),
            "Fixed addresses for names.",
        ),
        Key::optional("allow_private", TEXTS, "Private ranges that allowed names may resolve to."),
        Key::optional("ca_files", TEXTS, "PEM files to trust beside the system's roots."),
        Key::optional(
            "known_hosts",
            TEXTS,
            "Files with the keys of the hosts that an SSH key is for.",
        ),
        Key::optional(
            "idle_timeout",
            Shape::Text,
            "How long a request may move no byte. Default: 10m.",
        ),
        Key::optional("proxy", proxy::SHAPE, "A proxy through which Lazaret connects."),
        Key::optional(
            "proxy_resolves",
            Shape::Boolean,
            "Sends names to it, not checked addresses.",
        ),
    ],
};

const DNS_PORT: u16 = 53;
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(600);

/// How Lazaret itself reaches the world.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Upstream {
    /// Name servers. With none, the system's are used.
    pub dns: Vec<SocketAddr>,
    /// Names that are never looked up, with their addresses.
    pub hosts: HashMap<Host, Vec<IpAddr>>,
    /// The private ranges that an allowed name may resolve to.
    pub allow_private: Vec<IpNet>,
    /// Roots that are trusted beside the system's.
    pub ca_files: Vec<PathBuf>,
    /// A proxy through which Lazaret connects.
    pub proxy: Option<UpstreamProxy>,
    /// Whether that proxy gets names in place of checked addresses.
    pub proxy_resolves: bool,
}

impl Upstream {
    /// Whether a name with this address is refused until `allow_private` covers it. `is_own` says
    /// that it is one of this machine's.
    pub fn lacks_private(&self, host: &Host, address: IpAddr, is_own: bool) -> bool {
        !self.hosts.contains_key(host) && !self.reaches(address, is_own)
    }

    /// Whether every form of the address is public and another machine's, or under `allow_private`.
    pub(crate) fn reaches(&self, address: IpAddr, is_own: bool) -> bool {
        address::forms(address).all(|form| {
            address::is_public(form) && !is_own
                || self.allow_private.iter().any(|range| range.contains(&form))
        })
    }
}

pub(super) fn read(node: &Node, reader: &mut Reader) -> Result<Upstream> {
    let fields = node.fields(&UPSTREAM)?;
    let upstream = Upstream {
        dns: fields.each("dns", |node| node.parse(name_server))?,
        hosts: read_hosts(fields.entries("hosts")?, reader)?,
        allow_private: fields.each("allow_private", |node| node.parse(range))?,
        ca_files: fields
            .each("ca_files", |node| node.parse(|text| reader.enter(node).path(text)))?,
        proxy: fields.read("proxy", |node| proxy::read(node, reader.enter(node)))?,
        proxy_resolves: fields.is_on("proxy_resolves")?,
    };
    if let Some(node) = fields.get("proxy_resolves").filter(|_| upstream.proxy_resolves) {
        let message = "with `proxy_resolves`, only that proxy keeps names from leading to private \
                       and metadata addresses";
        reader.warn(node.origin(), message);
    }
    Ok(upstream)
}

pub(super) fn read_idle_timeout(node: Option<&Node>) -> Result<Duration> {
    let parse = |text: &str| match parse_duration(text)? {
        time if time < Duration::from_secs(1) => Err("`idle_timeout` is at least 1s".to_owned()),
        time => Ok(time),
    };
    let written =
        node.map(|node| node.fields(&UPSTREAM)?.parse("idle_timeout", parse)).transpose()?;
    Ok(written.flatten().unwrap_or(DEFAULT_IDLE_TIMEOUT))
}

pub(super) fn read_known_hosts(
    node: Option<&Node>,
    secrets: &Secrets,
    reader: &mut Reader,
) -> Result<Vec<PathBuf>> {
    let read = |node: &Node| {
        node.fields(&UPSTREAM)?
            .each("known_hosts", |it| it.parse(|text| reader.enter(it).path(text)))
    };
    let files = node.map(read).transpose()?.unwrap_or_default();
    match secrets.values().flat_map(|secret| secret.to()).find(|rule| rule.is_ssh()) {
        Some(rule) if files.is_empty() => {
            Err(PolicyError::new("an SSH key signs only for a host whose own key is known")
                .at(rule.origin())
                .help("add upstream: {known_hosts: [~/.ssh/known_hosts]}"))
        }
        _ => Ok(files),
    }
}

fn read_hosts(entries: &[(Node, Node)], reader: &mut Reader) -> Result<HashMap<Host, Vec<IpAddr>>> {
    let mut hosts = HashMap::new();
    for (key, node) in entries {
        let name = key.parse(|text| {
            let host = Host::parse(text).ok().filter(|host| host.name().is_some());
            host.ok_or_else(|| format!("`{text}` is not one host's name"))
        })?;
        let items = if node.is_list() { node.items()? } else { std::slice::from_ref(node) };
        let addresses = items.iter().map(|item| item.parse(address)).collect::<Result<Vec<_>>>()?;
        if addresses.is_empty() {
            return Err(key.error(format!("`{name}` has no address")));
        }
        if addresses.iter().copied().any(is_metadata) {
            reader
                .warn(node.origin(), format!("`{name}` is cloud metadata, and stays unreachable"));
        }
        if hosts.insert(name.clone(), addresses).is_some() {
            return Err(key.error(format!("`{name}` is repeated")).help("give it one list"));
        }
    }
    Ok(hosts)
}

fn address(text: &str) -> Result<IpAddr> {
    let address = Host::parse(text).ok().and_then(|host| host.ip());
    address.ok_or_else(|| {
        PolicyError::new(format!("`{text}` is not an IP address"))
            .help("write one such as 10.1.2.3")
    })
}

fn name_server(text: &str) -> Result<SocketAddr> {
    match text.parse::<SocketAddr>() {
        Ok(server) if server.port() != 0 => Ok(server),
        _ => Ok(SocketAddr::new(address(text)?, DNS_PORT)),
    }
}

pub(super) fn range(text: &str) -> Result<IpNet> {
    let range = text.parse().or_else(|_| address(text).map(IpNet::from));
    range.map(|range: IpNet| range.trunc()).map_err(|_| {
        PolicyError::new(format!("`{text}` is not an address range"))
            .help("write one such as 10.1.0.0/16")
    })
}
