//! The check on each address that an allowed destination turns out to have.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use crate::rule::RuleSet;
use crate::traffic::{Facts, address};
use crate::{Destination, Host, Reason, Refusal, Rule, Scheme, Summary, Upstream};

/// Proof that the policy allows a destination. Its addresses are still to be checked.
#[derive(Clone)]
pub struct Route {
    restrictions: Arc<Restrictions>,
    traffic: Traffic,
}

#[derive(Clone)]
enum Traffic {
    Request(Summary),
    Connection(Destination),
}

/// All that can refuse what an `allow` rule admits.
#[derive(Debug)]
pub(crate) struct Restrictions {
    pub(crate) task: Arc<str>,
    pub(crate) deny: RuleSet,
    pub(crate) upstream: Arc<Upstream>,
}

impl Route {
    pub(super) fn for_request(restrictions: &Arc<Restrictions>, summary: &Summary) -> Self {
        Self { restrictions: restrictions.clone(), traffic: Traffic::Request(summary.clone()) }
    }

    pub(super) fn for_connection(
        restrictions: &Arc<Restrictions>,
        destination: Destination,
    ) -> Self {
        Self { restrictions: restrictions.clone(), traffic: Traffic::Connection(destination) }
    }

    /// Where the route leads.
    pub fn destination(&self) -> &Destination {
        match &self.traffic {
            Traffic::Request(summary) => &summary.facts.destination,
            Traffic::Connection(destination) => destination,
        }
    }

    /// Whether the traffic may go to `address`. `is_own` says that it is one of this machine's.
    ///
    /// The answer depends on the task and the request, so it also holds for pooled connections.
    pub fn check_address(&self, address: IpAddr, is_own: bool) -> Result<(), Refusal> {
        let address = address.to_canonical();
        if address::is_metadata(address) {
            return Err(Refusal::metadata());
        }
        for host in address::forms(address).map(Host::from) {
            match &self.traffic {
                Traffic::Request(summary) => {
                    self.restrictions.check_request(&host, &summary.facts)?
                }
                Traffic::Connection(to) => {
                    self.restrictions.check_connection(&host, to.scheme, to.port)?;
                    // A rule about some logins at an address cannot be held against a name's.
                    let deny = self.restrictions.deny.unrooted(&host).filter(|_| host != to.host);
                    let mut about_logins = deny.filter(|rule| rule.login().is_some());
                    self.restrictions
                        .refuse_by(about_logins.find(|it| it.serves(to.scheme, to.port)))?
                }
            }
        }
        if address::is_unicast(address)
            && (self.is_written_out(address) || self.restrictions.upstream.reaches(address, is_own))
        {
            return Ok(());
        }
        let detail = "the host has a private address that upstream.allow_private does not cover";
        Err(Refusal::new(Reason::PrivateAddress, detail))
    }

    pub(super) fn restrictions(&self) -> &Restrictions {
        &self.restrictions
    }

    /// The addresses that the destination has without any lookup.
    pub(super) fn known_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let host = &self.destination().host;
        let fixed = self.restrictions.upstream.hosts.get(host).into_iter().flatten().copied();
        host.ip().into_iter().chain(fixed)
    }

    /// No wildcard allows an address, so a route to one comes from a rule that spells it or its range.
    fn is_written_out(&self, address: IpAddr) -> bool {
        self.known_addresses().any(|known| known == address)
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Route({})", self.destination())
    }
}

impl Restrictions {
    /// Holds the `deny` rules for `host`, a name or one of its addresses, against a request.
    pub(super) fn check_request(&self, host: &Host, request: &Facts) -> Result<(), Refusal> {
        let rule = self.deny.candidates(host, request).find(|rule| rule.touches(request));
        let fault = || rule?.content()?.fault(request.content.get()?);
        self.refuse_by(rule).map_err(|refusal| match fault() {
            Some(cause) => {
                refusal.with_detail(|it| format!("{it}, since it cannot be ruled out: {cause}"))
            }
            None => refusal,
        })
    }

    /// The same for a whole connection.
    pub(super) fn check_connection(
        &self,
        host: &Host,
        scheme: Scheme,
        port: u16,
    ) -> Result<(), Refusal> {
        let applies = |rule: &&Arc<Rule>| rule.guards(scheme, port);
        // A name can resolve to an address whose `deny` has a path. Unread, it could not be held.
        let is_unenforceable = scheme.is_opaque() && scheme != Scheme::Ssh && host.ip().is_some();
        let partial = || self.deny.endpoints(host).find(applies).filter(|_| is_unenforceable);
        self.refuse_by(self.deny.wholesale(host).find(applies).or_else(partial))
    }

    pub(super) fn refuse_by(&self, rule: Option<&Arc<Rule>>) -> Result<(), Refusal> {
        let Some(rule) = rule else { return Ok(()) };
        let detail = format!("a deny rule of task {} matches ({})", self.task, rule.origin());
        Err(Refusal::new(Reason::DeniedByRule, detail).with_rule(rule.origin().clone()))
    }
}
