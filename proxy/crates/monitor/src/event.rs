//! One line of the audit trail.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;

use http::Method;
use jiff::Timestamp;
use lazaret_rules::{
    Action, Destination, Host, KeyValues, Login, Origin, Reason, Refusal, Rule, Scheme, Signal,
};
use serde::{Deserialize, Serialize, Serializer};

use crate::{Judgement, Trace};

/// The longest path or explanation that a line holds, in bytes.
const MAX_TEXT: usize = 1024;
const MAX_FILES: usize = 50;
/// Ends a text that was longer.
const CLIP_MARK: char = '…';

/// Names an event in the trail and in the refusal that the client saw.
pub type EventId = ulid::Ulid;

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// An HTTP request, now finished.
    Request,
    /// A request or tunnel that is still going.
    Open,
    /// A tunnel that was refused, failed or carried unread.
    Connect,
    /// A query to the stub DNS.
    Dns,
    /// A command that was started or refused.
    Exec,
    /// A cap that a sandbox ran into.
    Limit,
    /// A signal that passed its threshold.
    Alert,
    /// Something that the operator did.
    Admin,
}

/// What Lazaret decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It went ahead.
    Allow,
    /// It was refused, or could not be carried out.
    Deny,
}

impl Verdict {
    /// Its name in the trail.
    pub fn as_str(self) -> &'static str {
        if self == Self::Allow { "allow" } else { "deny" }
    }
}

/// One decision, as it is written and as it is read back. It holds no secret, no body and no query
/// value. All of its text may come from a sandbox.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// When it began.
    #[serde(serialize_with = "in_milliseconds")]
    pub time: Timestamp,
    /// Shared by a request's `open` line and its last one.
    #[serde(serialize_with = "as_text")]
    pub id: EventId,
    /// What happened.
    pub kind: Kind,
    /// The caller's task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Arc<str>>,
    /// The caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Arc<str>>,
    /// The tool whose command it was running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<Arc<str>>,
    /// The same for all lines of one command of a tool.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "some_as_text")]
    pub call: Option<EventId>,
    /// The values of its task's `params`.
    #[serde(skip_serializing_if = "KeyValues::is_empty")]
    pub params: KeyValues,
    /// Its labels.
    #[serde(skip_serializing_if = "KeyValues::is_empty")]
    pub labels: KeyValues,
    /// Where it stands in the harness's trace.
    #[serde(flatten)]
    pub trace: Trace,
    /// Where a caller that could not be identified came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<IpAddr>,
    /// Who called the admin API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<Arc<str>>,
    /// The request's method.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "some_as_text")]
    pub method: Option<Method>,
    /// The destination's scheme.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "scheme_as_text")]
    pub scheme: Option<Scheme>,
    /// As whom it logs in, at a database or an SSH server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The destination's host.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "some_as_text")]
    pub host: Option<Host>,
    /// The destination's port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// The path as the sandbox sent it, before any swap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whether the request was a WebSocket handshake.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub websocket: bool,
    /// What the request does: its refs, tools, fields or kinds of statement, and never their arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_summary: Option<String>,
    /// The command of an `exec` line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// For a program that a tool does not list, the entry of `spawns` that would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spawns: Option<String>,
    /// The files that the command changed, and that programs outside the sandbox run or obey.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub review: Vec<String>,
    /// The cap of a `limit` line, or the one that ended a command, by its key in the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<&'static str>,
    /// What an `alert` line saw, or what the monitor killed a command for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<Signal>,
    /// What the monitor did about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// What Lazaret decided.
    pub verdict: Verdict,
    /// Whether only `mode: observe` let it through.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub observed: bool,
    /// Why it was refused, or cut short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The same in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The rule that decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Origin>,
    /// The names of the secrets that were swapped in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Arc<str>>,
    /// The status that the client got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The command's exit status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<u8>,
    /// What the judges that were asked said.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub judges: Vec<Judgement>,
    /// The model that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The tokens that it read, those from its cache included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_in: Option<u64>,
    /// The tokens that it wrote, its reasoning included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_out: Option<u64>,
    /// Whether the answer gave no final count, so that those are upper bounds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tokens_estimated: bool,
    /// What they cost, if the model has a price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// Payload bytes from the sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_up: Option<u64>,
    /// Payload bytes to the sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_down: Option<u64>,
    /// How long it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// How many refusals this line stands for, in a flood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The gateway's process that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica: Option<Arc<str>>,
    /// The digest of the policy that decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_version: Option<Arc<str>>,
}

impl Event {
    /// Something that begins now.
    pub fn new(kind: Kind, verdict: Verdict) -> Self {
        Self::blank(Timestamp::now(), EventId::generate(), kind, verdict)
    }

    /// Moves it out, and leaves only its time, id, kind and verdict.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::blank(self.time, self.id, self.kind, self.verdict))
    }

    fn blank(time: Timestamp, id: EventId, kind: Kind, verdict: Verdict) -> Self {
        Self {
            time,
            id,
            kind,
            task: None,
            sandbox: None,
            tool: None,
            call: None,
            params: KeyValues::default(),
            labels: KeyValues::default(),
            trace: Trace::default(),
            client: None,
            actor: None,
            method: None,
            scheme: None,
            user: None,
            host: None,
            port: None,
            path: None,
            websocket: false,
            action_summary: None,
            command: Vec::new(),
            spawns: None,
            review: Vec::new(),
            limit: None,
            signal: None,
            action: None,
            verdict,
            observed: false,
            reason: None,
            detail: None,
            rule: None,
            secrets: Vec::new(),
            status: None,
            exit: None,
            judges: Vec::new(),
            model: None,
            tokens_in: None,
            tokens_out: None,
            tokens_estimated: false,
            cost_usd: None,
            bytes_up: None,
            bytes_down: None,
            duration_ms: None,
            count: None,
            replica: None,
            policy_version: None,
        }
    }

    /// Whether it was refused.
    pub fn is_denied(&self) -> bool {
        self.verdict == Verdict::Deny
    }

    /// The path, unless it may have been clipped.
    pub fn whole_path(&self) -> Option<&str> {
        self.path.as_deref().filter(|path| !path.ends_with(CLIP_MARK))
    }

    /// The command, unless it may have been clipped.
    pub fn whole_command(&self) -> Option<&[String]> {
        let is_clipped = self.command.iter().any(|word| word.contains(CLIP_MARK));
        (!self.command.is_empty() && !is_clipped).then_some(&self.command)
    }

    /// Where it was bound, if that is known.
    pub fn destination(&self) -> Option<Destination> {
        Some(Destination { scheme: self.scheme?, host: self.host.clone()?, port: self.port? })
    }

    /// The same, with the scheme guessed from the port for a tunnel that never spoke.
    pub fn likely_destination(&self) -> Option<Destination> {
        let (host, port) = (self.host.clone()?, self.port?);
        Some(Destination { scheme: self.scheme.unwrap_or(likely_scheme(port)), host, port })
    }

    /// The method as a rule spells it: `WS` for a WebSocket, and none for a tunnel.
    pub fn rule_method(&self) -> Option<&str> {
        let method = self.method.as_ref().filter(|method| **method != Method::CONNECT);
        if self.websocket { Some("WS") } else { method.map(Method::as_str) }
    }

    /// The rule that allows this request or tunnel and no other, if one can.
    pub fn exact_rule(&self) -> Option<String> {
        if self.scheme.is_some_and(Scheme::has_logins) && self.user.is_some() {
            return self.login().map(|login| login.to_string());
        }
        let path = if self.path.is_some() { Some(self.whole_path()?) } else { None };
        lazaret_rules::exact_rule(self.rule_method(), &self.likely_destination()?, path)
    }

    /// Notes where it is bound.
    pub fn set_destination(&mut self, destination: &Destination) {
        self.scheme = Some(destination.scheme);
        self.host = Some(destination.host.clone());
        self.port = Some(destination.port);
    }

    /// Notes a login: its server, its user, and its database as the path.
    pub fn set_login(&mut self, login: &Login) {
        self.set_destination(&login.destination);
        (self.user, self.path) = (Some(clipped(&login.user)), login.path().as_deref().map(clipped));
    }

    /// The login that it is about, unless a name may have been clipped.
    pub fn login(&self) -> Option<Login> {
        let user = self.user.as_deref().filter(|user| !user.ends_with(CLIP_MARK))?;
        let path = if self.path.is_some() { Some(self.whole_path()?) } else { None };
        Some(Login::with_path(self.destination()?, user, path))
    }

    /// Notes the rules that allow it.
    pub fn set_rules(&mut self, rules: &[Arc<Rule>]) {
        self.rule = rules.first().map(|rule| rule.origin().clone());
        self.observed = rules.iter().any(|rule| rule.is_observed());
    }

    /// Notes the path, clipped so that a sandbox cannot write long lines.
    pub fn set_path(&mut self, path: &str) {
        self.path = Some(clipped(path));
    }

    /// Notes a command, clipped likewise.
    pub fn set_command(&mut self, argv: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut room = MAX_TEXT;
        self.command.clear();
        for word in argv {
            let word = word.as_ref();
            if word.len() >= room {
                return self.command.push(clip(word, room));
            }
            room -= word.len() + 1;
            self.command.push(word.to_owned());
        }
    }

    /// Notes the entry of `spawns`, clipped likewise.
    pub fn set_spawns(&mut self, entry: &str) {
        self.spawns = Some(clipped(entry));
    }

    /// Notes the changed files, clipped likewise. The last entry counts those that do not fit.
    pub fn set_review(&mut self, files: &[String]) {
        self.review = files.iter().take(MAX_FILES).map(|file| clipped(file)).collect();
        let more = files.len() - self.review.len();
        self.review.extend((more > 0).then(|| format!("and {more} more")));
    }

    /// Whether it is about a program that a command started, and not about a command.
    pub fn is_of_descendant(&self) -> bool {
        // A command that the gate refused has an exit status.
        self.kind == Kind::Exec
            && self.exit.is_none()
            && (self.is_denied() || self.spawns.is_some())
    }

    /// Notes what the request does, clipped likewise.
    pub fn set_action_summary(&mut self, summary: &str) {
        self.action_summary = Some(clipped(summary));
    }

    /// Whether a rule for its URL is all that it lacked. One that `mcp`, `graphql` or `when`
    /// refused names that rule, and a rule for the URL would lift it altogether.
    pub fn lacks_a_rule(&self) -> bool {
        self.reason == Some(Reason::NotAllowed) && self.rule.is_none()
    }

    /// Whether it lacked a rule, and the task's `background` expects that.
    pub fn is_background(&self, task: &lazaret_rules::Task) -> bool {
        let is_listed = |host| {
            let url = self
                .likely_destination()
                .zip(self.whole_path())
                .map(|(to, path)| format!("{to}{path}"));
            task.is_background(host, self.rule_method().zip(url.as_deref()))
        };
        self.lacks_a_rule() && self.host.as_ref().is_some_and(is_listed)
    }

    /// Notes an explanation, clipped likewise.
    pub fn set_detail(&mut self, detail: &str) {
        self.detail = Some(clipped(detail));
    }

    /// Notes that it was refused.
    pub fn refuse(&mut self, refusal: &Refusal) {
        self.verdict = Verdict::Deny;
        self.reason = Some(refusal.reason());
        self.set_detail(refusal.detail());
        if let Some(rule) = refusal.rule() {
            self.rule = Some(rule.clone());
        }
    }

    /// Notes that it was ended after it had begun. It stays allowed unless the policy ended it.
    pub fn cut_short(&mut self, refusal: &Refusal) {
        // A client is right to break off an upload that the origin has turned down.
        if refusal.reason() == Reason::BadRequest && self.status >= Some(300) {
            if self.detail.is_none() {
                self.set_detail(refusal.detail());
            }
            return;
        }
        let verdict = self.verdict;
        self.refuse(refusal);
        if refusal.reason().status().is_server_error() || refusal.reason() == Reason::BadRequest {
            self.verdict = verdict;
        }
    }
}

/// What a tunnel that was refused before it spoke would most likely have carried.
pub fn likely_scheme(port: u16) -> Scheme {
    match port {
        443 | 8443 => Scheme::Https,
        80 => Scheme::Http,
        _ => Scheme::Tcp,
    }
}

fn clipped(text: &str) -> String {
    if text.len() <= MAX_TEXT { text.to_owned() } else { clip(text, MAX_TEXT) }
}

fn clip(text: &str, bytes: usize) -> String {
    format!("{}{CLIP_MARK}", &text[..text.floor_char_boundary(bytes)])
}

fn in_milliseconds<S: Serializer>(time: &Timestamp, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&format_args!("{time:.3}"))
}

fn as_text<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(value)
}

fn some_as_text<S: Serializer>(value: &Option<impl Display>, to: S) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => to.collect_str(value),
        None => to.serialize_none(),
    }
}

fn scheme_as_text<S: Serializer>(scheme: &Option<Scheme>, to: S) -> Result<S::Ok, S::Error> {
    scheme.map(|scheme| scheme.as_str()).serialize(to)
}
