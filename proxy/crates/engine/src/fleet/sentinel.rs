//! Asking Sentinels which server is the primary.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use lazaret_net::{Client, Endpoint};
use tokio::sync::watch;

use super::connection::{Batch, Connection};
use super::valkey::Sentinels;
use super::{FleetError, Valkey};

const ASK_EVERY: Duration = Duration::from_secs(2);

/// Where the primary is: the server itself, or the one that the first Sentinel to answer names.
pub(super) async fn primary(client: &Client, valkey: &Valkey) -> Result<Endpoint, FleetError> {
    let Some(sentinels) = &valkey.sentinels else { return Ok(valkey.endpoint.clone()) };
    let asked = sentinels.endpoints.iter().map(|it| Box::pin(ask(client, valkey, sentinels, it)));
    select_ok(asked).await.map(|(primary, _)| primary)
}

/// Tells `named` of each primary that they name, for ever. A former one that has been cut off
/// from them goes on answering, so its connection does not show a failover.
pub(super) async fn watch(client: Client, valkey: Arc<Valkey>, named: watch::Sender<String>) {
    loop {
        tokio::time::sleep(ASK_EVERY).await;
        if let Ok(primary) = primary(&client, &valkey).await {
            named.send_if_modified(|known| {
                std::mem::replace(known, primary.authority().into()) != *known
            });
        }
    }
}

async fn ask(
    client: &Client,
    valkey: &Valkey,
    sentinels: &Sentinels,
    at: &Endpoint,
) -> Result<Endpoint, FleetError> {
    let within =
        |error: FleetError| FleetError(format!("the Sentinel at {}: {}", at.authority(), error.0));
    let password = valkey.current_sentinel_password().await?;
    let mut connection = Connection::open(client, valkey, at).await.map_err(within)?;
    connection.log_in(None, password).await.map_err(within)?;
    let mut batch = Batch::default();
    let reply = batch.add(&[&"SENTINEL", &"GET-MASTER-ADDR-BY-NAME", &sentinels.primary_name]);
    match connection.send(batch).await.map_err(within)?[reply].strings()[..] {
        [host, port] if host.contains(':') => valkey.endpoint_at(&format!("[{host}]:{port}")),
        [host, port] => valkey.endpoint_at(&format!("{host}:{port}")),
        _ => {
            Err(within(FleetError(format!("it knows no primary named {}", sentinels.primary_name))))
        }
    }
}
