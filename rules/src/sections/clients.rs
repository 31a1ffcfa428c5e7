//! The policy's `clients`: who may use a gateway without a token of Lazaret's.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::upstream;
use crate::error::{PolicyError, Result};
use crate::yaml::{Key, Node, Section, Shape};
use crate::{Task, policy};

pub(super) const SHAPE: Shape = Shape::List(&Shape::Section(&CLIENT));

const CLIENT: Section = Section {
    keys: &[
        Key::optional("network", Shape::Text, "The source addresses, such as 10.8.0.0/16."),
        Key::optional("service_account", Shape::Text, "NAMESPACE/NAME, or NAMESPACE/*."),
        Key::required("task", Shape::Text, "It is the task that these clients run."),
    ],
};

/// Source networks and Kubernetes service accounts, each with its task.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clients {
    networks: BTreeMap<IpNet, Arc<str>>,
    prefix_lengths: BTreeSet<u8>,
    service_accounts: BTreeMap<String, Arc<str>>,
}

impl Clients {
    /// The task of the narrowest network that holds the address.
    pub fn task_of_address(&self, address: IpAddr) -> Option<&Arc<str>> {
        self.task_of_network(address.to_canonical().into())
    }

    /// The task of this account, or else of its whole namespace.
    pub fn task_of_service_account(&self, namespace: &str, name: &str) -> Option<&Arc<str>> {
        [name, "*"]
            .iter()
            .find_map(|name| self.service_accounts.get(&format!("{namespace}/{name}")))
    }

    /// Whether any client is known by a service account.
    pub fn has_service_accounts(&self) -> bool {
        !self.service_accounts.is_empty()
    }

    /// Whether the policy names no client.
    pub fn is_empty(&self) -> bool {
        self.networks.is_empty() && self.service_accounts.is_empty()
    }

    /// Every network, with its task.
    pub fn networks(&self) -> impl Iterator<Item = (&IpNet, &Arc<str>)> {
        self.networks.iter()
    }

    /// Every `NAMESPACE/NAME`, with its task.
    pub fn service_accounts(&self) -> impl Iterator<Item = (&String, &Arc<str>)> {
        self.service_accounts.iter()
    }

    /// The task of the narrowest network that holds all of this one.
    pub(crate) fn task_of_network(&self, network: IpNet) -> Option<&Arc<str>> {
        let mut lengths = self.prefix_lengths.range(..=network.prefix_len()).rev();
        lengths.find_map(|bits| self.networks.get(&IpNet::new(network.addr(), *bits).ok()?.trunc()))
    }
}

pub(super) fn read(items: &[Node], tasks: &BTreeMap<String, Arc<Task>>) -> Result<Clients> {
    let mut clients = Clients::default();
    for node in items {
        let fields = node.fields(&CLIENT)?;
        let task = fields.require("task")?.parse(|name| policy::choose(tasks, Some(name)))?;
        if task.has_params() {
            return Err(node
                .error(format!("task {} has `params`, and a client brings no values", task.name()))
                .help("give its sandboxes tokens, which carry them"));
        }
        let task = task.name().clone();
        let network = fields.parse("network", upstream::range)?;
        let earlier = match (network, fields.parse("service_account", parse_account)?) {
            (Some(network), None) => {
                clients.prefix_lengths.insert(network.prefix_len());
                clients.networks.insert(network, task)
            }
            (None, Some(account)) => clients.service_accounts.insert(account, task),
            _ => return Err(node.error("a client has either a `network` or a `service_account`")),
        };
        if let Some(task) = earlier {
            return Err(node.error(format!("this client is already listed, for task {task}")));
        }
    }
    Ok(clients)
}

fn parse_account(text: &str) -> Result<String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b))
    };
    match text.split_once('/') {
        Some((namespace, name)) if is_name(namespace) && (name == "*" || is_name(name)) => {
            Ok(text.to_ascii_lowercase())
        }
        _ => Err(PolicyError::new(format!("`{text}` is not a service account"))
            .help("write NAMESPACE/NAME, or NAMESPACE/* for all in a namespace")),
    }
}
