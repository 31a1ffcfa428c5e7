//! Getting a token, and keeping it alive.

use std::time::Duration;

use http::{Method, StatusCode};
use lazaret_rules::{Source, VaultLogin};
use serde_json::json;
use tokio::time::Instant;

use super::lease::Term;
use super::route::setting;
use super::server::{Server, success};
use crate::Secret;
use crate::source::call::Answer;
use crate::source::json::Json;
use crate::source::{Problem, Stores};

const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// How versions of Vault say that an AppRole's credentials are wrong.
const REJECTIONS: [&str; 4] =
    ["invalid role or secret ID", "invalid role ID", "invalid secret id", "invalid secret_id"];
const REJECTED: &str = "the role ID or the secret ID is wrong, used up or expired";

#[derive(Clone)]
pub(super) struct Token {
    /// `None` where Vault Agent adds its own.
    pub(super) secret: Option<Secret>,
    /// `None` if it never expires, or will not say.
    pub(super) term: Option<Term>,
}

impl Server {
    /// The token to use. Half-way through its life it is renewed, or else replaced.
    pub(super) async fn token(&self, stores: &Stores) -> Result<Token, Problem> {
        let asked = Instant::now();
        let mut held = self.account.token.lock().await;
        // Those who waited for a login share its failure: Vault locks a role out after five.
        if let Some((_, cause)) =
            self.account.failed_login.lock().as_ref().filter(|(at, _)| *at > asked)
        {
            return Err(Problem::because(cause));
        }
        let note = |problem: &Problem| {
            *self.account.failed_login.lock() = Some((Instant::now(), problem.to_string()))
        };
        let token = match held.clone() {
            None => self.log_in(stores).await.inspect_err(note)?,
            Some(Token { secret, term: Some(term) }) if term.is_due() => {
                match self.prolong(stores, secret.as_ref(), term).await {
                    Ok(token) => token,
                    Err(_) if term.is_running() => {
                        Token { secret, term: Some(term.postponed(RETRY_PAUSE)) }
                    }
                    Err(problem) => return Err(problem).inspect_err(note),
                }
            }
            Some(token) => token,
        };
        Ok(held.insert(token).clone())
    }

    /// Logs in again, unless somebody already has since `refused` was given out.
    pub(super) async fn replace(&self, stores: &Stores, refused: &Token) -> Result<Token, Problem> {
        self.account.token.lock().await.take_if(|held| held.secret == refused.secret);
        self.token(stores).await
    }

    /// Whether the token itself is good, since a bad one and a missing grant are both 403.
    pub(super) async fn accepts(&self, token: &Token) -> Result<bool, Problem> {
        Ok(self.look_up(token.secret.as_ref()).await?.is_some())
    }

    /// Renews the token if it is due, and says when it next is.
    pub(super) async fn keep_login(&self, stores: &Stores) -> Option<Instant> {
        self.account.token.lock().await.as_ref()?.term?;
        match self.token(stores).await {
            Ok(token) => token.term.map(|term| term.renew_at),
            Err(problem) => {
                tracing::debug!("cannot log in to Vault again: {problem}");
                Some(Instant::now() + RETRY_PAUSE)
            }
        }
    }

    /// Revokes the token if Lazaret logged in for it, which ends its leases too. Returns it if so.
    pub(super) async fn log_out(&self) -> Option<Secret> {
        if matches!(self.settings.login, VaultLogin::Usual | VaultLogin::Token(_)) {
            return None;
        }
        let token = self.account.token.lock().await.take()?.secret?;
        let answer = self.call(Method::POST, "auth/token/revoke-self", Some(&token), None).await;
        answer.and_then(success).ok().map(|_| token)
    }

    async fn prolong(
        &self,
        stores: &Stores,
        secret: Option<&Secret>,
        term: Term,
    ) -> Result<Token, Problem> {
        if term.is_renewable
            && let Ok(json) = self
                .call(Method::POST, "auth/token/renew-self", secret, None)
                .await
                .and_then(success)
            && let Some(term) = term.renewed(json.lifetime("/auth/lease_duration"))
        {
            return Ok(Token { secret: secret.cloned(), term: Some(term) });
        }
        self.log_in(stores).await
    }

    /// Every source is read again: a JWT or a token file will have changed since last time.
    async fn log_in(&self, stores: &Stores) -> Result<Token, Problem> {
        let answer = match &self.settings.login {
            VaultLogin::Usual => return self.adopt(usual_token(stores).await?).await,
            VaultLogin::Token(source) => {
                return self.adopt(Some(stores.secret("token", source).await?)).await;
            }
            VaultLogin::AppRole { mount, role_id, secret_id } => {
                let mut ids = vec![stores.secret("role_id", role_id).await?];
                if let Some(secret_id) = secret_id {
                    ids.push(stores.secret("secret_id", secret_id).await?);
                }
                self.present_role(mount, ids).await?
            }
            VaultLogin::Cert { mount, role } => {
                self.present(mount, Json(json!({"name": role.as_deref().unwrap_or_default()})))
                    .await?
            }
            VaultLogin::Kubernetes { mount, role, jwt } => {
                let jwt = stores.secret("jwt", jwt).await?;
                self.present(mount, Json(json!({"role": role, "jwt": jwt.text()}))).await?
            }
        };
        let json = success(answer).map_err(|problem| problem.within("the login failed"))?;
        let term = json.lifetime("/auth/lease_duration");
        let term = term.map(|length| Term::new(length, json.is_true("/auth/renewable")));
        Ok(Token { secret: Some(json.secret("/auth/client_token")?), term })
    }

    /// Sends a role ID and its secret ID, unless Vault has rejected these very ones: after five
    /// rejections it locks the role, for all its clients.
    async fn present_role(&self, mount: &str, ids: Vec<Secret>) -> Result<Answer, Problem> {
        if *self.account.rejected_ids.lock() != ids {
            let fields = ["role_id", "secret_id"].into_iter().zip(ids.iter().map(Secret::text));
            let answer = self.present(mount, Json(fields.collect())).await?;
            if answer.status.is_success() || !REJECTIONS.iter().any(|it| answer.mentions(it)) {
                return Ok(answer);
            }
            tracing::warn!(
                "Vault rejects the AppRole's IDs; they are not sent again until one changes"
            );
            *self.account.rejected_ids.lock() = ids;
        }
        Err(Problem::because(REJECTED).within("the login failed"))
    }

    async fn present(&self, mount: &str, credentials: Json) -> Result<Answer, Problem> {
        self.call(Method::POST, &format!("auth/{mount}/login"), None, Some(credentials)).await
    }

    /// A token may be barred from looking itself up, so only a read can show that it is bad.
    async fn adopt(&self, secret: Option<Secret>) -> Result<Token, Problem> {
        // The token that an agent adds is the agent's to renew.
        let Some(own) = &secret else { return Ok(Token { secret, term: None }) };
        let json = self.look_up(Some(own)).await?.unwrap_or_default();
        let term = json.lifetime("/data/ttl");
        Ok(Token {
            secret,
            term: term.map(|left| Term::new(left, json.is_true("/data/renewable"))),
        })
    }

    async fn look_up(&self, token: Option<&Secret>) -> Result<Option<Json>, Problem> {
        match self.call(Method::GET, "auth/token/lookup-self", token, None).await? {
            answer if answer.status == StatusCode::FORBIDDEN => Ok(None),
            answer => success(answer).map(Some),
        }
    }
}

async fn usual_token(stores: &Stores) -> Result<Option<Secret>, Problem> {
    if let Some(token) = setting("TOKEN").map(zeroize::Zeroizing::new) {
        let unfit = |unfit| Problem::from(unfit).within("VAULT_TOKEN");
        return Secret::new(&token).map(Some).map_err(unfit);
    }
    match std::env::home_dir().map(|home| home.join(".vault-token")).filter(|file| file.exists()) {
        Some(file) => stores.secret("~/.vault-token", &Source::File(file)).await.map(Some),
        None => Ok(None),
    }
}
