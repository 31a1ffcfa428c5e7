//! OAuth 2 access tokens.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use lazaret_net::Client;
use lazaret_rules::{OAuthClient, Source};
use tokio::time::Instant;
use zeroize::Zeroizing;

use crate::field::urlencoded;
use crate::source::call::{Request, confidential};
use crate::source::json::Json;
use crate::source::{Problem, Reading, Stores, Text};
use crate::{Secret, basic};

/// For an issuer that does not say.
const USUAL_LIFETIME: Duration = Duration::from_secs(3600);

/// The error codes of RFC 6749, and what they mean.
const CAUSES: &[(&str, &str)] = &[
    ("invalid_client", "invalid_client: the ID or the secret is wrong, or it wants another `auth`"),
    (
        "invalid_grant",
        "invalid_grant: the refresh token or key has expired or was revoked, or this machine's clock is wrong",
    ),
    ("invalid_scope", "invalid_scope: a scope is unknown or not granted"),
    ("unauthorized_client", "unauthorized_client: the client may not use this grant"),
    ("unsupported_grant_type", "unsupported_grant_type: it does not offer this grant"),
    ("invalid_request", "invalid_request: it misses a field, or does not know one"),
    ("access_denied", "access_denied"),
];

/// For each source of a refresh token: what it held, and what the issuer has since replaced that by.
/// Each has its own lock, so that one slow issuer holds up no other.
#[derive(Default)]
pub(in crate::source) struct RefreshTokens(parking_lot::Mutex<HashMap<Source, Arc<Replacement>>>);

type Replacement = tokio::sync::Mutex<Option<(Secret, Secret)>>;

impl RefreshTokens {
    fn of(&self, source: &Source) -> Arc<Replacement> {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            let is_needless = |it: &Replacement| it.try_lock().is_ok_and(|it| it.is_none());
            all.retain(|_, it| Arc::strong_count(it) > 1 || !is_needless(it));
        }
        all.entry(source.clone()).or_default().clone()
    }

    /// Waits until none is being redeemed.
    pub(in crate::source) async fn settle(&self) {
        let all: Vec<_> = self.0.lock().values().cloned().collect();
        for replacement in all {
            drop(replacement.lock().await);
        }
    }
}

pub(in crate::source) async fn read(
    stores: &Stores,
    client: &OAuthClient,
) -> Result<Reading, Problem> {
    let Some(source) = client.refresh_token.clone() else {
        let request = request(stores, client, &[("grant_type", "client_credentials")]).await?;
        return access_token(&exchange(stores.client()?, &client.token_url, request).await?);
    };
    // Held throughout, since an issuer that rotates takes a second use of one token for theft.
    let mut replaced = stores.refresh_tokens.of(&source).lock_owned().await;
    let stored = stores.secret("refresh_token", &source).await?;
    let token = match &*replaced {
        Some((original, newest)) if *original == stored => newest.clone(),
        _ => stored.clone(),
    };
    let request = request(
        stores,
        client,
        &[("grant_type", "refresh_token"), ("refresh_token", token.text())],
    )
    .await?;
    let (http, url) = (stores.client()?.clone(), client.token_url.clone());
    // A task of its own: if a reload cancelled this, the only valid token would be lost.
    let redeem = tokio::spawn(async move {
        let json = exchange(&http, &url, request).await?;
        if let Some(newest) = json.secret("/refresh_token").ok().filter(|newest| *newest != token) {
            if let Err(problem) = save(&source, &newest)
                && replaced.is_none()
            {
                tracing::warn!(
                    "the refresh token in {source} was replaced, and its successor lasts only until Lazaret exits: {problem}"
                );
            }
            *replaced = Some((stored, newest));
        }
        access_token(&json)
    });
    redeem.await.map_err(Problem::because)?
}

/// Sends a request to a token endpoint.
pub(super) async fn exchange(
    client: &Client,
    url: &str,
    request: Request,
) -> Result<Json, Problem> {
    let endpoint = confidential(url)?;
    let answer = request.header("accept", b"application/json")?.send(client, &endpoint).await?;
    answer.or_explain(&endpoint.to_string(), CAUSES)?.json()
}

pub(super) fn access_token(json: &Json) -> Result<Reading, Problem> {
    // GitHub and Slack report errors with status 200.
    if let Some((_, cause)) = CAUSES.iter().find(|(code, _)| json.string("/error") == Some(code)) {
        return Err(Problem::because(cause));
    }
    let token = json.secret("/access_token").map_err(|problem| problem.within("the answer"))?;
    let lifetime = json.lifetime("/expires_in").unwrap_or(USUAL_LIFETIME);
    Ok(Reading { text: Text::new(token.text().into()), expires: Some(Instant::now() + lifetime) })
}

async fn request(
    stores: &Stores,
    client: &OAuthClient,
    grant: &[(&str, &str)],
) -> Result<Request, Problem> {
    let secret = match &client.secret {
        Some(source) => Some(stores.secret("client_secret", source).await?),
        None => None,
    };
    let scope = client.scopes.join(" ");
    let mut fields = grant.to_vec();
    fields.extend((!scope.is_empty()).then_some(("scope", &*scope)));
    fields.extend(client.params.iter().map(|(name, value)| (&**name, &**value)));
    let mut request = Request::new(Method::POST, "");
    match &secret {
        Some(secret) if !client.secret_in_body => {
            request = request.header("authorization", &basic_header(&client.id, secret))?
        }
        Some(secret) => {
            fields.extend([("client_id", &*client.id), ("client_secret", secret.text())])
        }
        None => fields.push(("client_id", &client.id)),
    }
    Ok(request.form(&fields))
}

/// RFC 6749 has both halves form-encoded first.
fn basic_header(id: &str, secret: &Secret) -> Zeroizing<Vec<u8>> {
    let mut credentials =
        Zeroizing::new(Vec::with_capacity(3 * (id.len() + secret.expose().len()) + 1));
    urlencoded::write(id.as_bytes(), &mut credentials);
    credentials.push(b':');
    urlencoded::write(secret.expose(), &mut credentials);
    Zeroizing::new(basic::encode(&credentials))
}

/// Writes in place: a new file under the old name would escape the mount that hides it from a sandbox.
fn save(source: &Source, token: &Secret) -> Result<(), Problem> {
    let Source::File(path) = source else {
        return Err(Problem::because("only a `file:` source is written to"));
    };
    let mut file = std::fs::File::options().write(true).open(path)?;
    file.write_all(token.expose())?;
    file.set_len(token.expose().len() as u64)?;
    Ok(file.sync_all()?)
}
