//! HashiCorp Vault and OpenBao.

mod lease;
mod login;
mod path;
mod route;
mod server;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;
use lazaret_rules::{SecretSpec, Source, VaultServer};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::login::Token;
use self::path::fetch;
use self::server::Server;
use super::json;
use super::{Problem, Reading, SourceError, Stores};
use crate::Secret;

/// How long a login that was made between two looks can go unnoticed.
const LOOK_AGAIN: Duration = Duration::from_secs(30);

/// The servers that one policy has reached.
pub(super) type Servers = Mutex<HashMap<Arc<VaultServer>, Arc<Server>>>;
/// What this process holds at each server, under any policy.
pub(super) type Accounts = Mutex<HashMap<Arc<VaultServer>, Arc<Account>>>;

/// A login, and the leases that it has taken.
#[derive(Default)]
pub(super) struct Account {
    token: tokio::sync::Mutex<Option<Token>>,
    /// When a login last failed, and why.
    failed_login: Mutex<Option<(Instant, String)>>,
    /// The AppRole's IDs that Vault last rejected.
    rejected_ids: Mutex<Vec<Secret>>,
    leases: Mutex<Vec<lease::Lease>>,
    /// For each path with `data/` after its mount, where its secret was first found.
    settled: Mutex<HashMap<String, String>>,
}

/// The data at `path`, as a JSON object.
pub(super) async fn read(
    stores: &Stores,
    settings: &Arc<VaultServer>,
    path: &str,
    anew: bool,
) -> Result<Reading, Problem> {
    let server = Server::of(stores, settings)?;
    let mut token = server.token(stores).await?;
    if !anew && let Some(reading) = server.extend_lease(&token, path).await? {
        return Ok(reading);
    }
    let mut found = fetch(&server, &token, path).await?;
    if found.answer.status == StatusCode::FORBIDDEN && !server.accepts(&token).await? {
        token = server.replace(stores, &token).await?;
        found = fetch(&server, &token, path).await?;
    }
    let json = found.into_json(&server, &token).await?;
    Ok(server
        .begin_lease(&token, path, &json)
        .await?
        .unwrap_or(json::text(json.get("data"))?.into()))
}

impl Stores {
    /// Logs in for those of `secrets` that are read on demand, unless `earlier` ones had the same
    /// server. A refused token is only a warning, since it may just lack the right to look itself up.
    pub(crate) async fn try_logins(
        &self,
        secrets: &[Arc<SecretSpec>],
        earlier: &[Arc<SecretSpec>],
    ) -> Result<Vec<String>, SourceError> {
        let (mut tried, mut warnings) = (HashSet::new(), Vec::new());
        tried.extend(earlier.iter().flat_map(|spec| servers_of(spec)));
        for spec in secrets {
            for settings in servers_of(spec).filter(|settings| tried.insert(settings)) {
                let is_accepted = async {
                    let server = Server::of(self, settings)?;
                    server.accepts(&server.token(self).await?).await
                };
                if !is_accepted.await.map_err(|problem| problem.of(spec.name(), spec.source()))? {
                    warnings.push(format!(
                        "Vault rejects the token for {}, or does not let it look itself up",
                        spec.name()
                    ));
                }
            }
        }
        Ok(warnings)
    }

    /// Renews the logins that are due, and says when to call again.
    pub(crate) async fn keep_logins(&self) -> Instant {
        let servers: Vec<_> = self.servers.lock().values().cloned().collect();
        let due = join_all(servers.iter().map(|server| server.keep_login(self))).await;
        due.into_iter().flatten().fold(Instant::now() + LOOK_AGAIN, Instant::min)
    }

    /// Revokes every lease, and every token that Lazaret logged in for.
    pub(super) async fn give_back(&self) {
        let known: Vec<_> = self.accounts.lock().keys().cloned().collect();
        let servers: Vec<_> =
            known.iter().filter_map(|settings| Server::of(self, settings).ok()).collect();
        join_all(servers.iter().map(|server| server.give_back())).await;
    }
}

fn servers_of(spec: &SecretSpec) -> impl Iterator<Item = &Arc<VaultServer>> {
    spec.source().parts().into_iter().filter_map(|part| match part {
        Source::Vault { server, .. } => Some(server),
        _ => None,
    })
}
