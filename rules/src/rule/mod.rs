//! One rule, and the two ways in which it can match.
//!
//! What grants something must match however the origin reads the request: [`Rule::admits`]. What
//! takes something away needs only one reading: [`Rule::touches`].

mod compare;
pub(crate) mod content;
mod doubts;
pub(crate) mod glob;
mod hosts;
pub(crate) mod login;
mod narrowest;
mod parse;
mod path;
mod query;
mod set;
mod template;

use std::fmt;
use std::sync::Arc;

use content::ContentPattern;
pub(crate) use hosts::HostPattern;
use login::LoginPattern;
pub use narrowest::{exact_rule, narrowest_rule};
pub(crate) use parse::{ParsedRule, Role, parse_methods};
use path::PathPattern;
pub(crate) use query::QueryPattern;
pub(crate) use set::RuleSet;
pub use template::PathTemplate;

use crate::traffic::{Content, Facts, Methods};
use crate::{Host, JudgeSpec, Origin, PackageFilter, Rate, Scheme};
use lazaret_protocols::model::Api;
use lazaret_protocols::sql::Kinds;

/// An entry of `allow`, `deny` or a secret's `to`. It prints as its text.
#[derive(Debug)]
pub struct Rule {
    origin: Origin,
    text: String,
    key: Arc<str>,
    /// Only a `deny` leaves the scheme or the port open, and then covers all of them.
    scheme: Option<Scheme>,
    port: Option<u16>,
    host: HostPattern,
    methods: Methods,
    path: Option<PathPattern>,
    query: Option<QueryPattern>,
    content: Option<Box<ContentPattern>>,
    /// Set for `postgres` and `ssh`.
    login: Option<Box<LoginPattern>>,
    conditions: Conditions,
    /// Only for a `deny`: its origin never takes `%2F` for a slash.
    keeps_escaped_slashes: bool,
    is_deny: bool,
    is_observed: bool,
}

/// How an `allow` holds back the requests that it matches.
#[derive(Debug, Default)]
pub(crate) struct Conditions {
    pub(crate) rate: Option<Rate>,
    pub(crate) judge: Option<Arc<JudgeSpec>>,
    pub(crate) asks: bool,
    pub(crate) api: Option<Api>,
    pub(crate) packages: Option<Arc<PackageFilter>>,
}

impl Rule {
    /// What `mode: observe` admits an unlisted name by.
    pub(crate) fn observing(origin: &Origin) -> Self {
        const TEXT: &str = "mode: observe";
        Self {
            origin: origin.clone(),
            text: TEXT.into(),
            key: TEXT.into(),
            scheme: None,
            port: None,
            host: HostPattern::Any,
            methods: Methods::ALL,
            path: None,
            query: None,
            content: None,
            login: None,
            conditions: Conditions::default(),
            keeps_escaped_slashes: false,
            is_deny: false,
            is_observed: true,
        }
    }

    /// The same `deny`, for an origin that splits a path before it decodes it.
    pub(crate) fn keeping_escaped_slashes(self) -> Self {
        let text = format!("{} keep_escaped_slashes", self.text);
        Self { key: text.as_str().into(), text, keeps_escaped_slashes: true, ..self }
    }

    /// Marks it as a model API, unless it names one itself.
    pub(crate) fn default_api(&mut self, api: Api) {
        self.conditions.api.get_or_insert(api);
        self.key = format!("{}{}", self.text, self.conditions).into();
    }

    /// Where the rule was written.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// How fast each sandbox may use the rule.
    pub fn rate(&self) -> Option<Rate> {
        self.conditions.rate
    }

    /// The judge that must also allow each request.
    pub fn judge(&self) -> Option<&Arc<JudgeSpec>> {
        self.conditions.judge.as_ref()
    }

    /// Whether each request waits for a person's answer.
    pub fn asks(&self) -> bool {
        self.conditions.asks
    }

    /// The model API that it leads to.
    pub fn api(&self) -> Option<Api> {
        self.conditions.api
    }

    /// The releases that it lets through, if it is a package index.
    pub fn packages(&self) -> Option<&Arc<PackageFilter>> {
        self.conditions.packages.as_ref()
    }

    /// Whether this is no written rule, but stands for `mode: observe`.
    pub fn is_observed(&self) -> bool {
        self.is_observed
    }

    /// Identifies the rule by its content, so that its counters outlive a reload.
    pub fn key(&self) -> &Arc<str> {
        &self.key
    }

    /// The hosts that the rule names: `api.example.com`, `*.example.com`, `10.0.0.0/8` or `*`.
    pub fn hosts(&self) -> impl fmt::Display + '_ {
        &self.host
    }

    /// The scheme, unless the rule is a `deny` of all of them.
    pub fn scheme(&self) -> Option<Scheme> {
        self.scheme
    }

    /// The port, unless the rule is a `deny` of all of them.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Its host, unless it covers more than one.
    pub fn only_host(&self) -> Option<&Host> {
        match &self.host {
            HostPattern::Exact(host) => Some(host),
            _ => None,
        }
    }

    /// Its login, if it names a user at one host.
    pub fn only_login(&self) -> Option<crate::Login> {
        let (pattern, host) = (self.login()?, self.only_host()?.clone());
        let to = crate::Destination { scheme: self.scheme?, host, port: self.port()? };
        Some(crate::Login::new(
            to,
            pattern.user.as_ref()?,
            pattern.database.as_deref().unwrap_or(""),
        ))
    }

    pub(crate) fn host(&self) -> &HostPattern {
        &self.host
    }

    pub(crate) fn content(&self) -> Option<&ContentPattern> {
        self.content.as_deref()
    }

    /// Whether its path is written out, with no wildcard.
    pub(crate) fn names_one_path(&self) -> bool {
        self.path.as_ref().is_some_and(|path| !path.to_string().contains('*'))
    }

    /// The segments that all its paths start with, each after a slash.
    pub(crate) fn path_prefix(&self) -> String {
        let segments = self.path.iter().flat_map(|path| path.fixed_segments());
        segments.map(|segment| format!("/{}", String::from_utf8_lossy(segment))).collect()
    }

    pub(crate) fn admits_posts(&self) -> bool {
        self.methods.intersects(Methods::POST)
    }

    pub(crate) fn has_query(&self) -> bool {
        self.query.is_some()
    }

    pub(crate) fn is_opaque(&self) -> bool {
        self.scheme.is_some_and(Scheme::is_opaque)
    }

    pub(crate) fn is_http(&self) -> bool {
        self.scheme.is_none_or(Scheme::is_http)
    }

    pub(crate) fn is_ssh(&self) -> bool {
        self.scheme == Some(Scheme::Ssh)
    }

    pub(crate) fn login(&self) -> Option<&LoginPattern> {
        self.login.as_deref()
    }

    /// The kinds that its `sql` lists, if it has that.
    pub(crate) fn statements(&self) -> Option<Kinds> {
        self.login()?.statements
    }

    /// The kinds of statement that it matches.
    pub(crate) fn kinds(&self) -> Kinds {
        self.login().map_or(Kinds::NONE, LoginPattern::kinds)
    }

    /// Whether the rule can only be held against a request that Lazaret reads.
    pub(crate) fn looks_inside(&self) -> bool {
        self.methods != Methods::ALL
            || self.path.is_some()
            || self.query.is_some()
            || self.content.is_some()
            || self.login().is_some_and(|login| !login.is_open())
    }

    /// Whether this `allow` also holds back the requests that it matches.
    pub(crate) fn has_conditions(&self) -> bool {
        self.rate().is_some()
            || self.judge().is_some()
            || self.asks()
            || self.api().is_some()
            || self.packages().is_some()
    }

    /// Whether the scheme and the port match. The host is the business of [`RuleSet`].
    pub(crate) fn serves(&self, scheme: Scheme, port: u16) -> bool {
        self.scheme.is_none_or(|own| own == scheme) && self.port.is_none_or(|own| own == port)
    }

    /// Whether the traffic that the rule is about could pass through an unread tunnel to `port`.
    pub(crate) fn shares_port(&self, port: u16) -> bool {
        match self.scheme {
            Some(scheme) => self.port.or(scheme.default_port()) == Some(port),
            None => self.port.is_none_or(|own| own == port),
        }
    }

    /// As [`Self::serves`], for a `deny`: another scheme on the same port is no way round it.
    pub(crate) fn guards(&self, scheme: Scheme, port: u16) -> bool {
        self.serves(scheme, port)
            || (scheme.is_opaque() || self.scheme == Some(Scheme::Tcp)) && self.shares_port(port)
    }

    /// Those of the request's methods that the rule admits under every reading.
    pub(crate) fn admits(&self, request: &Facts) -> Methods {
        let methods = self.admits_head(request);
        if methods == Methods::NONE || self.check_content(request).is_ok() {
            methods
        } else {
            Methods::NONE
        }
    }

    /// What its `mcp`, `graphql` or `when` does not allow.
    pub(crate) fn check_content(&self, request: &Facts) -> Result<(), String> {
        let Some(pattern) = &self.content else { return Ok(()) };
        let unread = Content::default();
        let content = request.content.get().map_or(&unread, |content| content);
        pattern.check(content)?;
        // Under a wildcard, the same host may have other APIs.
        let may_be_other = pattern.mcp.is_some() && content.mcp().is_some_and(|it| !it.is_evident);
        match may_be_other && !self.names_one_path() {
            true => Err("this request, which may be meant for another API than MCP".into()),
            false => Ok(()),
        }
    }

    pub(crate) fn admits_head(&self, request: &Facts) -> Methods {
        let fits = self.serves(request.destination.scheme, request.destination.port)
            && (self.methods == Methods::ALL || !request.has_stray_body)
            && self.path.as_ref().is_none_or(|path| path.matches_every(request.paths()))
            && self.query.as_ref().is_none_or(|query| query.matches_every(request.query()));
        if fits { self.methods & request.methods } else { Methods::NONE }
    }

    /// Whether the rule matches the request under some reading.
    pub(crate) fn touches(&self, request: &Facts) -> bool {
        let is_touched =
            |it: &ContentPattern| request.content.get().is_none_or(|read| it.touches(read));
        self.touches_head(request) && self.content().is_none_or(is_touched)
    }

    pub(crate) fn touches_head(&self, request: &Facts) -> bool {
        // To the origin, a WebSocket handshake is a GET.
        let is_handshake = request.methods.intersects(Methods::WEBSOCKET);
        let methods = if is_handshake { request.methods | Methods::GET } else { request.methods };
        self.guards(request.destination.scheme, request.destination.port)
            && self.methods.intersects(methods)
            && self.path.as_ref().is_none_or(|path| match self.keeps_escaped_slashes {
                true => path.matches_any(request.paths_keeping_escaped_slashes()),
                false => path.matches_any(request.paths()),
            })
            && self.query.as_ref().is_none_or(|query| query.matches_any(request.query()))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// Each condition after a blank.
impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rate.iter().try_for_each(|rate| write!(f, " {rate}"))?;
        self.judge.iter().try_for_each(|judge| write!(f, " judge:{}", judge.name))?;
        self.api.iter().try_for_each(|api| write!(f, " api:{}", api.as_str()))?;
        self.packages.iter().try_for_each(|packages| write!(f, " packages:{packages}"))?;
        f.write_str(if self.asks { " ask" } else { "" })
    }
}
