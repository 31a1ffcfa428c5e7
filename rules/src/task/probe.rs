//! Decisions on a request that is only written down, for `explain` and a policy's `tests`.

use std::fmt;
use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use lazaret_protocols::git;

use super::{Task, Tunnel};
use crate::error::PolicyError;
use crate::rule::login::LoginPattern;
use crate::traffic::Methods;
use crate::{Destination, Host, Login, Refusal, Request, Rule, Scheme, SecretSpec, printable};

/// A method and a URL. The method may be `WS`; for a URL that is not HTTP's it is `CONNECT`.
#[derive(Clone, Debug)]
pub struct Probe {
    method: String,
    scheme: Scheme,
    /// All that follows `://`.
    rest: String,
    headers: HeaderMap,
    body: String,
}

impl Probe {
    /// Checks the form only. A host or a path that Lazaret would refuse is a valid probe.
    pub fn parse(method: &str, url: &str) -> Result<Self, PolicyError> {
        let mut method = method.to_ascii_uppercase();
        if method != "CONNECT" && Methods::named(&method).is_none() {
            return Err(PolicyError::unknown("method", &method, Methods::ALL.names()));
        }
        let written = url.split_once("://").filter(|(scheme, _)| !scheme.contains('/'));
        let (name, rest) = written.unwrap_or(("https", url));
        let scheme = match &*name.to_ascii_lowercase() {
            websocket @ ("ws" | "wss") => {
                method = "WS".into();
                if websocket == "ws" { Scheme::Http } else { Scheme::Https }
            }
            _ => Scheme::parse(name).ok_or_else(|| {
                PolicyError::unknown("scheme", name, Scheme::ALL.map(Scheme::as_str))
            })?,
        };
        if rest.is_empty() || rest.starts_with('/') || rest.contains(char::is_whitespace) {
            return Err(PolicyError::new(format!("`{url}` is not a URL"))
                .help("write one such as https://api.example.com/v1/items"));
        }
        if method == "CONNECT" && scheme.is_http() {
            return Err(PolicyError::new(
                "CONNECT goes with a tls://, tcp://, postgres:// or ssh:// URL",
            )
            .help("for https and http, name the request inside the tunnel"));
        }
        Ok(Self {
            method,
            scheme,
            rest: rest.into(),
            headers: HeaderMap::new(),
            body: String::new(),
        })
    }

    /// The same request with these headers and this body.
    #[must_use]
    pub fn carrying(self, headers: HeaderMap, body: &str) -> Self {
        Self { headers, body: body.into(), ..self }
    }

    /// The same request as a git push of `main`, `+main`, `:main` or `refs/tags/v1`.
    #[must_use]
    pub fn pushing(self, refspec: &str) -> Self {
        Self { body: String::from_utf8_lossy(&git::example_push(refspec)).into(), ..self }
    }

    pub(crate) fn body(&self) -> &str {
        &self.body
    }

    /// The narrowest rule that would allow it, if any could.
    pub fn narrowest_rule(&self) -> Option<String> {
        if let Some(login) = self.login().ok()? {
            return Some(login.to_string());
        }
        if !self.scheme.is_http() {
            return Some(crate::narrowest_rule(None, &self.destination().ok()?, None));
        }
        let request = self.request().ok()?;
        Some(crate::narrowest_rule(Some(&self.method), request.destination(), Some(request.path())))
    }

    pub(crate) fn request(&self) -> Result<Request, Refusal> {
        let url = format!("{}://{}", self.scheme, self.rest);
        Request::written(&self.method, &url, self.headers.clone(), !self.body.is_empty())
    }

    /// `None` unless it names a user.
    fn login(&self) -> Result<Option<Login>, Refusal> {
        let Some((pattern, _)) = self.split_login()? else { return Ok(None) };
        let Some(user) = &pattern.user else { return Ok(None) };
        let usual = if self.scheme == Scheme::Postgres { user } else { "" };
        Ok(Some(Login::new(
            self.destination()?,
            user,
            pattern.database.as_deref().unwrap_or(usual),
        )))
    }

    fn split_login(&self) -> Result<Option<(LoginPattern, &str)>, Refusal> {
        let split = self.scheme.has_logins().then(|| LoginPattern::split(self.scheme, &self.rest));
        split.transpose().map_err(|error| {
            Refusal::bad_request(error.to_string().lines().next().unwrap_or_default())
        })
    }

    fn destination(&self) -> Result<Destination, Refusal> {
        let authority = self.split_login()?.map_or(&*self.rest, |(_, authority)| authority);
        let (host, port) = Host::parse_authority(authority.trim_end_matches('/'))?;
        let port = port.or(self.scheme.default_port());
        let port = port.ok_or_else(|| Refusal::bad_request("a tcp destination needs a port"))?;
        Ok(Destination { scheme: self.scheme, host, port })
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}://{}", self.method, self.scheme, printable(&self.rest))
    }
}

impl Task {
    /// The rules that allow the probe. Only addresses that need no lookup are checked.
    pub fn explain(&self, probe: &Probe) -> Result<Vec<Arc<Rule>>, Refusal> {
        let (route, rules) = if let Some(login) = probe.login()? {
            let allowed = self.open_login(&login)?;
            let statements = allowed.read(probe.body.as_bytes())?;
            allowed.check(&statements)?;
            let rules: Vec<_> = allowed.rules_for(statements.kinds).cloned().collect();
            (
                allowed.route().clone(),
                if rules.is_empty() { allowed.rules().to_vec() } else { rules },
            )
        } else if probe.scheme == Scheme::Postgres {
            return Err(Refusal::bad_request(
                "a login names its user, as in postgres://USER@HOST/DATABASE",
            ));
        } else if probe.scheme.is_opaque() {
            let Destination { scheme, host, port } = probe.destination()?;
            match self.open_tunnel(&host, port)? {
                Tunnel::Opaque(opaque_tunnel)
                    if [scheme, Scheme::Tcp]
                        .contains(&opaque_tunnel.route().destination().scheme) =>
                {
                    (opaque_tunnel.route().clone(), opaque_tunnel.rules().to_vec())
                }
                _ => return Err(self.not_allowed(&format!("{scheme} on port {port} of this host"))),
            }
        } else {
            let allowed = self.decide(self.read_probe(probe)?)?;
            self.check_offline(&allowed, probe.body.as_bytes())?;
            (allowed.route().clone(), allowed.rules().to_vec())
        };
        route.known_addresses().try_for_each(|address| route.check_address(address, false))?;
        Ok(rules)
    }

    pub(crate) fn read_probe(&self, probe: &Probe) -> Result<Request, Refusal> {
        let mut request = probe.request()?;
        let is_read = self.guards_models() || self.push().is_some() || self.needs_body(&request);
        if is_read && probe.body.trim_start().starts_with(['{', '[']) {
            let label = request.headers_mut().entry(CONTENT_TYPE);
            label.or_insert(HeaderValue::from_static("application/json"));
        }
        self.read_content(&request, Ok(probe.body.as_bytes()));
        Ok(request)
    }

    /// Whether adding a query to the probe could turn its `allow` into a refusal.
    pub fn depends_on_query(&self, probe: &Probe) -> bool {
        let Ok(request) = probe.request() else { return false };
        let (host, facts) = (&request.destination().host, request.facts());
        let mut admitting = self
            .allow
            .candidates(host, facts)
            .filter(|rule| rule.admits(facts) != Methods::NONE)
            .peekable();
        admitting.peek().is_some() && admitting.all(|rule| rule.has_query())
            || self.restrictions.deny.candidates(host, facts).any(|rule| rule.has_query())
    }

    /// Whether a rule with `mcp`, `graphql` or `when` has a say in it.
    pub fn depends_on_content(&self, probe: &Probe) -> bool {
        probe.request().is_ok_and(|request| !self.content_rules_for(&request).is_empty())
    }

    /// What is checked of it beyond the rules, each in a few words.
    pub fn checks_of(&self, probe: &Probe) -> Vec<String> {
        if let Ok(Some(login)) = probe.login() {
            let is_read_only = self.open_login(&login).is_ok_and(|allowed| allowed.is_read_only());
            return Vec::from_iter(is_read_only.then(|| "a read-only session".into()));
        }
        let (Ok(request), Ok(rules)) = (probe.request(), self.explain(probe)) else {
            return Vec::new();
        };
        let checks = self.checks_for(&request, &rules).unwrap_or_default();
        let model = checks.model.and(self.llm()).map(|rules| format!("llm: {rules}"));
        let push = checks.push.or(checks.code_host).map(|rules| format!("push: {rules}"));
        let packages = checks.packages.iter().map(|filter| format!("packages: {filter}"));
        model.into_iter().chain(push).chain(packages).collect()
    }

    /// The JSON fields that would be emptied in the answer.
    pub fn withheld_for(&self, probe: &Probe) -> Vec<String> {
        let fields = probe.request().ok().and_then(|request| self.withheld.at(request.facts()));
        fields.iter().flat_map(|fields| fields.iter().cloned()).collect()
    }

    /// The secrets whose `to` covers the probe.
    pub fn secrets_for(&self, probe: &Probe) -> Vec<&Arc<SecretSpec>> {
        if let Ok(Some(login)) = probe.login() {
            return self.secrets.iter().filter(|secret| secret.covers_login(&login)).collect();
        }
        let Ok(request) = probe.request() else { return Vec::new() };
        self.secrets.iter().filter(|secret| secret.covers(&request)).collect()
    }
}
