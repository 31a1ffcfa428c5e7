//! Looking up the names that the policy has allowed.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::{Hosts, TokioResolver};
use lazaret_rules::{Host, Reason, Refusal, Upstream};
use tokio::sync::OnceCell;

const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
const CACHED_ANSWERS: u64 = 4096;
const LONGEST_TTL: Duration = Duration::from_secs(300);
/// Short, so that a name that was just created works soon.
const LONGEST_NEGATIVE_TTL: Duration = Duration::from_secs(5);

pub(crate) struct Resolver {
    fixed: HashMap<Host, Vec<IpAddr>>,
    servers: Vec<SocketAddr>,
    /// Made at the first lookup, which many runs never make.
    hickory: OnceCell<TokioResolver>,
    hosts_file: LazyLock<Arc<Hosts>>,
}

impl Resolver {
    pub(crate) fn new(upstream: &Upstream) -> Self {
        Self {
            fixed: upstream.hosts.clone(),
            servers: upstream.dns.clone(),
            hickory: OnceCell::new(),
            hosts_file: LazyLock::new(|| Hosts::from_system().unwrap_or_default().into()),
        }
    }

    /// The addresses that the operator or the request wrote out, which need no query.
    pub(crate) fn known(&self, host: &Host) -> Option<Vec<IpAddr>> {
        host.ip().map(|ip| vec![ip]).or_else(|| self.fixed.get(host).cloned())
    }

    pub(crate) async fn lookup(&self, host: &Host) -> Result<Vec<IpAddr>, Refusal> {
        if let Some(addresses) = self.known(host) {
            return Ok(addresses);
        }
        let listed = listed(&self.hosts_file, host);
        if !listed.is_empty() {
            return Ok(listed);
        }
        let query = async {
            let hickory = self.hickory.get_or_try_init(|| async { self.build() }).await?;
            hickory.lookup_ip(host.to_string()).await
        };
        let cause = match tokio::time::timeout(LOOKUP_TIMEOUT, query).await {
            Ok(Ok(answer)) => return Ok(answer.iter().collect()),
            Ok(Err(error)) if error.is_no_records_found() => "it has no address".to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the name server did not answer".to_owned(),
        };
        Err(Refusal::new(Reason::UpstreamDns, format!("cannot resolve {host}: {cause}")))
    }

    fn build(&self) -> Result<TokioResolver, NetError> {
        let mut builder = if self.servers.is_empty() {
            TokioResolver::builder_tokio()?
        } else {
            let servers = self.servers.iter().map(name_server).collect();
            let config = ResolverConfig::from_name_servers(servers);
            TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
        };
        let options = builder.options_mut();
        // Under Kubernetes' `ndots:5`, every public name would first be tried in each search domain.
        options.ndots = 1;
        options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
        options.timeout = QUERY_TIMEOUT;
        options.cache_size = CACHED_ANSWERS;
        options.positive_max_ttl = Some(LONGEST_TTL);
        options.negative_max_ttl = Some(LONGEST_NEGATIVE_TTL);
        // It is given the file as already read, for the names that a search domain completes.
        options.use_hosts_file = ResolveHosts::Never;
        let mut resolver = builder.build()?;
        resolver.set_hosts(self.hosts_file.clone());
        Ok(resolver)
    }
}

/// What `/etc/hosts` gives. hickory would still ask a name server for the family that it lacks.
fn listed(hosts: &Hosts, host: &Host) -> Vec<IpAddr> {
    let Ok(name) = Name::from_ascii(host.to_string()) else { return Vec::new() };
    let queries = [RecordType::A, RecordType::AAAA].map(|kind| Query::query(name.clone(), kind));
    let found = Vec::from_iter(queries.iter().filter_map(|query| hosts.lookup_static_host(query)));
    found.iter().flat_map(|it| it.answers()).filter_map(|record| record.data.ip_addr()).collect()
}

fn name_server(address: &SocketAddr) -> NameServerConfig {
    let mut server = NameServerConfig::udp_and_tcp(address.ip());
    for connection in &mut server.connections {
        connection.port = address.port();
    }
    server
}
