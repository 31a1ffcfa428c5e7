//! The variables that lead a sandbox's clients to the proxy and make them trust it.

use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::Uri;
use lazaret_rules::{KeyValues, Scheme, SecretSpec, Source, Task, parse_duration};

use crate::identity::{Attributes, SandboxId, StateKey, Token};

/// Clients disagree on the letter case: curl reads only `http_proxy`, some only `HTTPS_PROXY`.
const PROXY: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];
/// Exactly this: httpx cannot parse the bracketed `[::1]`.
const LOCAL: &str = "localhost,127.0.0.1,::1";
const POSTGRES_ROOTS: &str = "PGSSLROOTCERT";
const CA_BUNDLE: [&str; 12] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
    "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "NIX_SSL_CERT_FILE",
];

/// How a new sandbox reaches the gateway, and for how long.
#[derive(Clone)]
pub struct Terms {
    /// The gateway, as the sandbox reaches it.
    pub proxy: ProxyUrl,
    /// How long its token works.
    pub ttl: TimeToLive,
    /// Where it will find the bundle of certificates to trust.
    pub ca_path: String,
}

/// An `http` or `https` URL with a host, a port and nothing else.
#[derive(Clone)]
pub struct ProxyUrl {
    scheme: String,
    authority: String,
}

/// How long a token works.
#[derive(Clone, Copy)]
pub struct TimeToLive(pub(crate) Duration);

/// All that a new sandbox of a gateway is given. It holds no real secret.
pub struct Environment {
    /// Who it is.
    pub token: Token,
    /// The task's `env`, the proxy and CA variables, and the placeholders.
    pub variables: Vec<(String, String)>,
}

impl Terms {
    /// It ends on a whole millisecond, as it is signed.
    pub(crate) fn token(&self, sandbox: SandboxId, task: &str) -> Token {
        let end = (SystemTime::now() + self.ttl.0).duration_since(UNIX_EPOCH).unwrap_or_default();
        let expires = UNIX_EPOCH + Duration::from_millis(end.as_millis() as u64);
        Token { sandbox, task: task.into(), expires }
    }
}

impl Environment {
    /// Makes up a sandbox of `task`, which any gateway with this key will serve.
    pub fn issue(key: &StateKey, task: &Task, terms: &Terms) -> Self {
        Self::issue_labelled(key, task, terms, KeyValues::default(), |_| false)
    }

    /// The same with labels, and with no placeholder for an [`optional_variable`] that the gateway
    /// lacks: a client could prefer it to one that works. The token also carries the values that
    /// `task` was made with.
    pub fn issue_labelled(
        key: &StateKey,
        task: &Task,
        terms: &Terms,
        labels: KeyValues,
        is_unset: impl Fn(&str) -> bool,
    ) -> Self {
        let token = terms.token(SandboxId::generate(), task.name());
        let attributes = Attributes { params: task.param_values().clone(), labels };
        Self::of(key, task, terms, (token, &attributes), is_unset)
    }

    pub(crate) fn of(
        key: &StateKey,
        task: &Task,
        terms: &Terms,
        (token, attributes): (Token, &Attributes),
        is_unset: impl Fn(&str) -> bool,
    ) -> Self {
        let ProxyUrl { scheme, authority } = &terms.proxy;
        let url = format!("{scheme}://lazaret:{}@{authority}", token.sign_with(attributes, key));

        let mut variables = task.env().to_vec();
        variables.extend(proxy_variables(&token.sandbox, &url, &terms.ca_path));
        variables.extend(database_variables(task, &terms.ca_path));
        for secret in
            task.secrets().iter().filter(|it| !optional_variable(it).is_some_and(&is_unset))
        {
            variables.extend(lazaret_vault::variables(key.for_placeholders(), task.name(), secret));
        }
        Self { token, variables }
    }
}

/// What makes libpq trust Lazaret. Other tasks go without, since it would distrust their databases.
pub fn database_variables(task: &Task, bundle: &str) -> Option<(String, String)> {
    let has_database = task.allow().iter().any(|rule| rule.scheme() == Some(Scheme::Postgres));
    let is_set = task.env().iter().any(|(name, _)| name == POSTGRES_ROOTS);
    (has_database && !is_set).then(|| (POSTGRES_ROOTS.into(), bundle.into()))
}

/// The variable that an optional secret is read from. A gateway that lacks it always will, unlike
/// a file or a secret manager's entry.
pub fn optional_variable(secret: &SecretSpec) -> Option<&str> {
    match secret.source() {
        Source::Env(name) if secret.optional() => Some(name),
        _ => None,
    }
}

impl FromStr for ProxyUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a URL such as http://gateway:3128";
        let uri: Uri = text.trim().parse().map_err(|_| EXPECTED)?;
        let scheme = uri.scheme_str().unwrap_or("http").to_ascii_lowercase();
        let authority = uri.authority().ok_or(EXPECTED)?.to_string();
        let is_plain =
            !authority.contains('@') && matches!(uri.path(), "" | "/") && uri.query().is_none();
        (is_plain && matches!(&*scheme, "http" | "https"))
            .then_some(Self { scheme, authority })
            .ok_or(EXPECTED)
    }
}

impl TimeToLive {
    pub(crate) const LONGEST: Self = Self(Duration::from_secs(366 * 24 * 3600));
}

impl Default for TimeToLive {
    fn default() -> Self {
        Self(Duration::from_secs(12 * 3600))
    }
}

impl FromStr for TimeToLive {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ttl = parse_duration(text)?;
        if ttl.is_zero() || ttl > Self::LONGEST.0 {
            return Err("a token lives for more than no time, and for at most 366 days".into());
        }
        Ok(Self(ttl))
    }
}

/// A sandbox's proxy and CA variables, and its id. `bundle` is the path that the sandbox sees.
pub fn proxy_variables(
    sandbox: &SandboxId,
    proxy_url: &str,
    bundle: &str,
) -> Vec<(String, String)> {
    let proxy = PROXY.map(|name| (name, proxy_url));
    let no_proxy = NO_PROXY.map(|name| (name, LOCAL));
    let trust = CA_BUNDLE.map(|name| (name, bundle));
    let others = [("NODE_USE_ENV_PROXY", "1"), ("LAZARET_SANDBOX", sandbox.as_str())];
    let all = proxy.into_iter().chain(no_proxy).chain(trust).chain(others);
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
