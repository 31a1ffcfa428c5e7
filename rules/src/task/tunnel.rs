//! The decision on a connection, before any request is seen.

use std::sync::Arc;

use lazaret_protocols::model::Api;

use super::{Route, Task};
use crate::{Destination, Host, Reason, Refusal, Rule, Scheme};

/// What to do with a connection that the policy lets open.
#[derive(Debug)]
pub enum Tunnel {
    /// Read it: some request or database login here could be allowed, and each is then decided.
    Inspected,
    /// Relay it unread.
    Opaque(OpaqueTunnel),
}

/// A `tls`, `tcp` or `ssh` connection that the policy allows.
#[derive(Clone, Debug)]
pub struct OpaqueTunnel {
    route: Route,
    rules: Vec<Arc<Rule>>,
}

impl Task {
    /// Decides on a CONNECT, or on a captured connection.
    pub fn open_tunnel(&self, host: &Host, port: u16) -> Result<Tunnel, Refusal> {
        if host.is_metadata() {
            return Err(Refusal::metadata());
        }
        let is_observed = self.observer_of(host).is_some();
        let mut denial = None;
        // A valid policy never has both unread and inspected rules for one host and port.
        for scheme in
            [Scheme::Postgres, Scheme::Https, Scheme::Http, Scheme::Ssh, Scheme::Tcp, Scheme::Tls]
        {
            let is_listed = self.allow.endpoints(host).any(|rule| rule.serves(scheme, port));
            if !is_listed && (!is_observed || !scheme.is_http()) {
                continue;
            }
            match self.restrictions.check_connection(host, scheme, port) {
                Err(refusal) => denial = denial.or(Some(refusal)),
                Ok(()) if scheme.is_opaque() && self.must_read(host, port) => {
                    let detail = "an unread tunnel to a model's provider would be a way round `llm` and the limits";
                    return Err(Refusal::new(Reason::ActionDenied, detail));
                }
                Ok(()) if scheme.is_opaque() => {
                    let destination = Destination { scheme, host: host.clone(), port };
                    return Ok(Tunnel::Opaque(self.opaque_tunnel(destination)));
                }
                Ok(()) => return Ok(Tunnel::Inspected),
            }
        }
        // `deny` wins also where nothing allows, so that the refusal names it.
        let denial =
            denial.or_else(|| self.restrictions.check_connection(host, Scheme::Tcp, port).err());
        Err(denial.unwrap_or_else(|| match self.may_reach(host) {
            true => self.not_allowed(&format!("port {port} of this host")),
            false => self.not_allowed("this host"),
        }))
    }

    /// The way to one of the task's `services`.
    pub fn open_service(&self, name: &str) -> Option<Route> {
        let address = self.services.iter().find(|service| service.name == name)?.address;
        let destination =
            Destination { scheme: Scheme::Tcp, host: address.ip().into(), port: address.port() };
        Some(Route::for_connection(&self.restrictions, destination))
    }

    /// Whether this host could be allowed, on any port.
    pub fn may_reach(&self, host: &Host) -> bool {
        let is_listed = self.allow.endpoints(host).next().is_some();
        !host.is_metadata() && (is_listed || self.observer_of(host).is_some())
    }

    /// Whether it is a provider's own API, and the task has a guard for that.
    pub(super) fn must_read(&self, host: &Host, port: u16) -> bool {
        self.guards_models() && port == 443 && host.name().and_then(Api::of_host).is_some()
    }

    fn opaque_tunnel(&self, destination: Destination) -> OpaqueTunnel {
        let rules =
            self.allow.unrooted(&destination.host).filter(|it| it.is_ssh() || !it.looks_inside());
        let rules = rules.filter(|rule| rule.port() == Some(destination.port)).cloned().collect();
        OpaqueTunnel { route: Route::for_connection(&self.restrictions, destination), rules }
    }
}

impl OpaqueTunnel {
    /// The proof that the destination may be resolved and dialled.
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// The rules that allow it. There is at least one.
    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }
}
