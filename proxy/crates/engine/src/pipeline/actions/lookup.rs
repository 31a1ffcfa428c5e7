//! Lazaret's own requests, which ask an origin what a sandbox's request would do.

use std::time::Duration;

use http::header::{HeaderName, USER_AGENT};
use http::{HeaderMap, HeaderValue, Response};
use http_body_util::BodyExt;
use lazaret_net::UpstreamProtocol;
use lazaret_rules::{Allowed, Destination, Reason, Refusal};

use super::{Case, answer};
use crate::pipeline::held::{HeldBody, whole};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Lookup<'a> {
    pub(super) to: &'a Destination,
    /// The path and the query.
    pub(super) target: &'a str,
    pub(super) headers: &'a [(HeaderName, &'static str)],
    pub(super) body: Vec<u8>,
}

impl Case<'_> {
    /// Sends it as the sandbox's own would be sent: to a checked address, swapped and scrubbed.
    pub(super) async fn look_up(
        self,
        cause: &Allowed,
        lookup: Lookup<'_>,
    ) -> Result<Response<HeldBody>, Refusal> {
        let Lookup { to, target, headers, body } = lookup;
        // Some git hosts serve only agents whose name starts so.
        let mut all = HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static("git/lazaret"))]);
        all.extend(
            headers.iter().map(|(name, value)| (name.clone(), HeaderValue::from_static(value))),
        );
        if !body.is_empty() {
            all.insert(http::header::CONTENT_LENGTH, body.len().into());
        }
        let allowed = self.grant.task.lookup(cause, (to, target), all, &body)?;
        let (account, keyring) = (&self.exchange.sandbox().account, &self.grant.keyring);
        keyring.load_for(&allowed).await;
        let send = async {
            keyring.inspect(&allowed)?;
            let method = allowed.request().method().clone();
            let (shown, certificate) = keyring.certificate_for(allowed.request())?.unzip();
            let link = self
                .snapshot
                .net
                .connect_showing(&account.pool, allowed.route(), UpstreamProtocol::Any, certificate)
                .await?;
            let mut swapped = keyring.swap_within(allowed, whole(body), &account.buffers).await?;
            swapped.secrets.extend(shown);
            self.exchange.note(|event| event.secrets.clone_from(&swapped.secrets));
            let response = link.send(swapped.request).await?;
            // Or a key that was rotated would fail every lookup, and never be fetched again.
            keyring.answered(swapped.receipt, response.status(), &swapped.secrets);
            let response = response.map(|body| body.map_err(Into::into).boxed_unsync());
            match swapped.scrubber {
                Some(scrubber) => scrubber.response(response, &method),
                None => Ok(response),
            }
        };
        let late = |_| {
            Refusal::new(
                Reason::UpstreamTimeout,
                "the origin did not answer a lookup within a minute",
            )
        };
        let response = tokio::time::timeout(TIMEOUT, send).await.map_err(late)??;
        Ok(response.map(|body| answer::hold(body, self.budget())))
    }
}

/// The refusal of a request whose lookup got this status. An outage is no fault of the sandbox's.
pub(super) fn failed(
    status: http::StatusCode,
    purpose: &str,
    refuse: impl FnOnce(String) -> Refusal,
) -> Refusal {
    let detail = format!("the origin answered {} when asked {purpose}", status.as_u16());
    match status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS {
        true => Refusal::new(Reason::UpstreamProtocol, detail),
        false => refuse(detail),
    }
}
