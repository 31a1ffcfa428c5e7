//! Where real values come from.

mod aws;
mod call;
pub(crate) mod dotenv;
mod exec;
mod file;
mod hashicorp;
mod json;
mod login;
mod mint;
mod private_keys;
mod problem;
mod reading;

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use lazaret_net::Client;
use lazaret_rules::{Source, Upstream};
use zeroize::Zeroizing;

pub use self::aws::ProfileFiles;
pub(crate) use self::json::Json;
pub use self::json::parse_document;
pub use self::login::Login;
pub(crate) use self::problem::Problem;
pub use self::problem::SourceError;
pub(crate) use self::reading::{Form, Reading};
use crate::Secret;

/// What a source holds: one value, a key of many lines, or JSON.
type Text = Zeroizing<String>;

/// The way to every source, for one policy.
#[derive(Default)]
pub(crate) struct Stores {
    client: OnceLock<Client>,
    servers: hashicorp::Servers,
    aws: aws::Cache,
    /// What outlives a reload.
    accounts: Arc<hashicorp::Accounts>,
    refresh_tokens: Arc<mint::RefreshTokens>,
}

/// Reads the present value of the secret `name`, without the policy's `upstream` settings.
pub async fn read_once(name: &str, source: &Source) -> Result<Secret, SourceError> {
    let reading = Stores::default().read(source, false).await;
    reading
        .and_then(|reading| reading.secret(name, source))
        .map_err(|problem| problem.of(name, source))
}

impl Stores {
    /// Carries on with the logins, leases and refresh tokens of `previous`.
    pub(crate) fn new(client: &Client, previous: Option<&Stores>) -> Stores {
        Stores {
            client: client.clone().into(),
            accounts: previous.map(|stores| stores.accounts.clone()).unwrap_or_default(),
            refresh_tokens: previous
                .map(|stores| stores.refresh_tokens.clone())
                .unwrap_or_default(),
            ..Stores::default()
        }
    }

    /// What `source` holds now. With `anew`, a lease that still runs is not good enough.
    pub(crate) fn read<'a>(
        &'a self,
        source: &'a Source,
        anew: bool,
    ) -> BoxFuture<'a, Result<Reading, Problem>> {
        Box::pin(async move {
            match source {
                Source::Env(name) => {
                    let value =
                        std::env::var_os(name).ok_or(Problem::Absent("the variable is not set"))?;
                    Ok(Zeroizing::new(value.into_string().map_err(|_| Problem::NotText)?).into())
                }
                Source::File(path) => Ok(file::read(path).await?.into()),
                Source::Dotenv { path, name } => {
                    Ok(dotenv::find(&file::read(path).await?, name)?.into())
                }
                Source::Exec(exec) => Ok(exec::run(exec).await?.into()),
                Source::Vault { path, server } => hashicorp::read(self, server, path, anew).await,
                Source::AwsSecret(id) => aws::secret(self, id).await,
                Source::AwsCredentials(profile) => aws::credentials(self, profile.as_deref()).await,
                Source::OAuth(client) => mint::oauth(self, client).await,
                Source::Google(account) => mint::google(self, account).await,
                Source::GitHubApp(app) => mint::github(self, app).await,
                Source::SshAgent(key) => {
                    Ok(Text::new(crate::ssh::choose_key(key.as_deref()).await?).into())
                }
                Source::Login { of, url } => {
                    Ok(login::read(&self.read(of, anew).await?.text, of, url)?.into())
                }
                Source::Field { of, field } => self.read(of, anew).await?.field_of(of, field),
            }
        })
    }

    /// Gives back leases and logins, and lets a refresh token that is being replaced be saved.
    pub(crate) async fn close(&self) {
        self.give_back().await;
        self.refresh_tokens.settle().await;
    }

    /// The one-line value of a source that another source needs.
    async fn secret(&self, what: &'static str, source: &Source) -> Result<Secret, Problem> {
        let secret =
            self.read(source, false).await.and_then(|reading| reading.secret(what, source));
        secret.map_err(|problem| problem.within(what))
    }

    /// Without a policy's client one is made at first need, since it loads the system's roots.
    fn client(&self) -> Result<&Client, Problem> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = Client::standalone(Upstream::default(), None).map_err(Problem::because)?;
        Ok(self.client.get_or_init(|| client))
    }
}

/// The first of these variables that has a value.
fn variable(names: &[&str]) -> Option<String> {
    let values = names.iter().filter_map(|name| std::env::var(name).ok().map(Zeroizing::new));
    values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
}
