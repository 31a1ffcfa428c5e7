//! The policy's `secrets`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Reader, capture, env, injection, rules, signing, source};
use crate::error::{PolicyError, Result};
use crate::params::stand_in;
use crate::rule::{Role, RuleSet};
use crate::yaml::{Fields, Key, Node, Section, Shape};
use crate::{
    Capture, Destination, Host, Injection, Login, Origin, Place, Request, Rule, Signing, Source,
    parse_duration,
};

pub(super) const SHAPE: Shape = Shape::Named(&Shape::Section(&SECRET));

const SECRET: Section = Section {
    keys: &[
        Key::required("from", source::SHAPE, "It is a source, such as env:NAME or file:PATH."),
        Key::optional("field", Shape::Text, "A key or pointer in the source's JSON."),
        Key::required("to", rules::SHAPE, "It lists the only places that see the real value."),
        Key::optional(
            "in",
            Shape::List(&Shape::Text),
            "Where the swap happens: header:NAME, query:NAME, form:NAME, json:/POINTER, path:/a{}.",
        ),
        Key::optional("placeholder", Shape::Text, "A fixed fake key. Default: a derived one."),
        Key::optional(
            "others",
            Shape::OneOf(&["deny", "allow"]),
            "Whether other credentials may go to the same hosts. Default: deny.",
        ),
        Key::optional("refresh", Shape::Text, "How often the source is read again, such as 5m."),
        Key::optional(
            "grace",
            Shape::Text,
            "How long the last value serves while the source fails.",
        ),
        Key::optional(
            "sigv4",
            signing::SHAPE,
            "Signs requests with these AWS keys, in place of a swap.",
        ),
        Key::optional(
            "inject",
            injection::SHAPE,
            "Adds the value to requests with no placeholder.",
        ),
        Key::optional(
            "capture",
            capture::SHAPE,
            "An endpoint whose tokens become the value, and reach the sandbox as the placeholder.",
        ),
        Key::optional(
            "client_certificate",
            Shape::Boolean,
            "Whether it is a certificate with its key, in PEM, for Lazaret to show in TLS.",
        ),
        Key::optional(
            "sign_commits",
            Shape::Boolean,
            "Whether this SSH key also signs git commits.",
        ),
        Key::optional("optional", Shape::Boolean, "Whether the source may be unset."),
    ],
};

const PLACEHOLDER_BYTES: std::ops::RangeInclusive<usize> = 8..=2048;
const MIN_REFRESH: Duration = Duration::from_millis(100);

pub(crate) type Secrets = BTreeMap<String, Arc<SecretSpec>>;

/// Where a secret comes from and where it may go. It never holds the value.
#[derive(Debug)]
pub struct SecretSpec {
    name: Arc<str>,
    origin: Origin,
    source: Source,
    to: RuleSet,
    places: Vec<Place>,
    placeholder: Option<String>,
    others_allowed: bool,
    refresh: Option<Duration>,
    grace: Option<Duration>,
    signing: Option<Signing>,
    injection: Option<Injection>,
    capture: Option<Capture>,
    optional: bool,
    is_client_certificate: bool,
    signs_commits: bool,
}

impl SecretSpec {
    /// The same secret, going wherever any of `all` goes, and signing all that they sign.
    pub(super) fn signing_for_all(&self, all: &[Arc<Self>]) -> Self {
        let signings = || all.iter().filter_map(|secret| secret.signing());
        Self {
            name: self.name.clone(),
            origin: self.origin.clone(),
            source: self.source.clone(),
            to: RuleSet::granting(all.iter().flat_map(|secret| secret.to()).cloned()),
            places: self.places.clone(),
            placeholder: self.placeholder.clone(),
            signing: Some(Signing {
                services: signings().flat_map(|it| it.services.clone()).collect(),
                regions: signings().flat_map(|it| it.regions.clone()).collect(),
            }),
            injection: None,
            capture: None,
            ..*self
        }
    }

    /// What `--secret NAME=RULE` defines.
    pub(super) fn from_variable(name: &str, to: Vec<Arc<Rule>>, origin: Origin) -> Self {
        Self {
            name: name.into(),
            origin,
            source: Source::Env(name.into()),
            to: RuleSet::granting(to),
            places: Place::defaults(),
            placeholder: None,
            others_allowed: false,
            refresh: None,
            grace: None,
            signing: None,
            injection: None,
            capture: None,
            optional: false,
            is_client_certificate: false,
            signs_commits: false,
        }
    }

    /// The variable in which a sandbox finds the placeholder.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Where the secret was defined.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Where the real value is kept.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The only places that see the real value.
    pub fn to(&self) -> &[Arc<Rule>] {
        self.to.all()
    }

    /// The parts of a request in which the swap happens.
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// The placeholder, if the policy fixes it.
    pub fn placeholder(&self) -> Option<&str> {
        self.placeholder.as_deref()
    }

    /// Whether other credentials may go to the same hosts.
    pub fn others_allowed(&self) -> bool {
        self.others_allowed
    }

    /// How often the source is read again, if the policy says.
    pub fn refresh(&self) -> Option<Duration> {
        self.refresh
    }

    /// How long the last value serves while the source fails, if the policy says.
    pub fn grace(&self) -> Option<Duration> {
        self.grace
    }

    /// What is signed with it, if it is a pair of AWS keys. Such a secret has no places.
    pub fn signing(&self) -> Option<&Signing> {
        self.signing.as_ref()
    }

    /// Where it is added to requests that carry no placeholder. That is one of its places.
    pub fn injection(&self) -> Option<&Injection> {
        self.injection.as_ref()
    }

    /// The endpoint that issues its next value.
    pub fn capture(&self) -> Option<&Capture> {
        self.capture.as_ref()
    }

    /// Whether the source may be unset, as a built-in preset's variables may.
    pub fn optional(&self) -> bool {
        self.optional
    }

    /// Whether it is a certificate with its key, which is shown in TLS and put in no request.
    pub fn is_client_certificate(&self) -> bool {
        self.is_client_certificate
    }

    /// Whether it is an SSH key, which signs and is put in no request.
    pub fn is_ssh_key(&self) -> bool {
        self.signs_commits || self.to().first().is_some_and(|rule| rule.is_ssh())
    }

    /// Whether it is one of those two, for which a sandbox gets no placeholder.
    pub fn is_private_key(&self) -> bool {
        self.is_client_certificate || self.is_ssh_key()
    }

    /// Whether it also signs git commits.
    pub fn signs_commits(&self) -> bool {
        self.signs_commits
    }

    /// Whether it may be used for this login.
    pub fn covers_login(&self, login: &Login) -> bool {
        self.to.for_login(login).next().is_some()
    }

    /// Whether this request may carry the real value: it is HTTPS, and inside `to`.
    pub fn covers(&self, request: &Request) -> bool {
        self.to.admits(request.facts())
    }

    /// Whether `to` names this host, on any port.
    pub fn covers_host(&self, host: &Host) -> bool {
        self.to.endpoints(host).next().is_some()
    }

    /// As [`Self::covers_host`], for any values of the parameters in `to`.
    pub fn may_cover_host(&self, host: &Host) -> bool {
        self.covers_host(host) || self.open_hosts_for(host).next().is_some()
    }

    /// The same, but only where the policy spells out the domain. Any other host may be a stranger's.
    pub fn may_cover_in_own_domain(&self, host: &Host) -> bool {
        let has_domain = |hosts: String| stand_in::names_a_domain(stand_in::fixed_end(&hosts));
        self.covers_host(host) || self.open_hosts_for(host).any(has_domain)
    }

    fn open_hosts_for(&self, host: &Host) -> impl Iterator<Item = String> {
        let all = self.to().iter().map(|rule| rule.hosts().to_string());
        all.filter(|hosts| {
            stand_in::is_in(hosts) && stand_in::values_may_give(hosts, &host.to_string())
        })
    }

    /// A parameter in it that still lacks its value.
    pub(crate) fn first_param(&self) -> Option<String> {
        let texts = self.to().iter().map(ToString::to_string);
        texts.chain([format!("{:?}", self.source)]).find_map(|text| stand_in::first_name(&text))
    }

    /// Whether `to` names this host and port, under any method or path.
    pub fn covers_destination(&self, destination: &Destination) -> bool {
        self.to.endpoints(&destination.host).any(|rule| rule.port() == Some(destination.port))
    }
}

pub(super) fn read(entries: &[(Node, Node)], reader: &mut Reader) -> Result<Secrets> {
    let secrets = entries.iter().map(|(key, node)| {
        let secret = read_secret(key, &node.fields(&SECRET)?, reader.enter(key))?;
        Ok((secret.name.to_string(), Arc::new(secret)))
    });
    secrets.collect()
}

/// The secret that an item of a task's or a preset's `secrets` names.
pub(super) fn find(secrets: &Secrets, node: &Node) -> Result<Arc<SecretSpec>> {
    node.parse(|name| {
        let known = secrets.keys().map(String::as_str);
        secrets.get(name).cloned().ok_or_else(|| PolicyError::unknown("secret", name, known))
    })
}

fn read_secret(key: &Node, fields: &Fields<'_>, reader: &mut Reader) -> Result<SecretSpec> {
    let others = |node: &Node| node.choice(&[("deny", false), ("allow", true)]);
    let places = |node| each_of_some(node, "in", |node| node.parse(Place::parse));
    let field = fields.read("field", |node| node.parse(source::parse_field))?;
    let signs_commits = fields.is_on("sign_commits")?;
    let mut secret = SecretSpec {
        name: key.parse(env::variable_name)?.into(),
        origin: key.origin().clone(),
        source: Source::read(fields.require("from")?, reader)?.with_field(field),
        to: RuleSet::granting(match fields.require("to")? {
            node if signs_commits && node.items()?.is_empty() => Vec::new(),
            node => each_of_some(node, "to", |node| rules::read(node, Role::Recipient, reader))?,
        }),
        places: fields.read("in", places)?.unwrap_or_else(Place::defaults),
        placeholder: fields.read("placeholder", |node| node.parse(parse_placeholder))?,
        others_allowed: fields.read("others", others)?.unwrap_or(false),
        refresh: fields.read("refresh", |node| node.parse(parse_refresh))?,
        grace: fields.read("grace", |node| node.parse(parse_duration))?,
        signing: fields.read("sigv4", signing::read)?,
        injection: fields.read("inject", injection::read)?,
        capture: None,
        optional: fields.is_on("optional")?,
        is_client_certificate: fields.is_on("client_certificate")?,
        signs_commits,
    };
    secret.capture = fields.read("capture", |node| capture::read(node, &secret.source, reader))?;
    let injected = secret.injection.as_ref().map(Injection::place);
    secret.places.extend(injected.filter(|place| !secret.places.contains(place)));
    check_kind(&secret, key, fields)?;
    if secret.is_private_key() || !secret.to().iter().any(|rule| rule.is_http()) {
        secret.places.clear();
    } else if secret.signing.is_some() {
        check_signer(key, fields)?;
        secret.places.clear();
    } else if matches!(secret.source, Source::AwsCredentials(_)) {
        return Err(key
            .error("AWS credentials sign requests, and cannot be swapped in")
            .help("add sigv4: {services: [s3], regions: [us-east-1]}"));
    }
    Ok(secret)
}

fn check_kind(secret: &SecretSpec, key: &Node, fields: &Fields<'_>) -> Result<()> {
    let is_for_ssh = |rule: &Arc<Rule>| rule.is_ssh();
    let uses_agent = secret.source.parts().iter().any(|it| matches!(it, Source::SshAgent(_)));
    if (secret.is_ssh_key() || uses_agent || secret.to().iter().any(is_for_ssh))
        && (secret.is_client_certificate || !secret.to().iter().all(is_for_ssh))
    {
        return Err(key
            .error("an SSH key can be used for nothing else")
            .help("list only ssh://USER@HOST under `to`"));
    }
    if secret.signing.is_some() && !secret.to().iter().all(|rule| rule.is_http()) {
        return Err(key
            .error("`sigv4` signs only HTTP's requests")
            .help("for a database, have `exec` print a token"));
    }
    let of_headers = ["in", "inject", "capture", "sigv4", "placeholder"].into_iter();
    match of_headers.filter(|_| secret.is_private_key()).find_map(|it| Some((it, fields.get(it)?)))
    {
        Some((name, node)) => {
            Err(node
                .error(format!("a private key is put in no request, so it cannot have `{name}`")))
        }
        None => Ok(()),
    }
}

fn check_signer(key: &Node, fields: &Fields<'_>) -> Result<()> {
    if let Some(node) = fields.get("in").or(fields.get("inject")).or(fields.get("capture")) {
        return Err(node.error("a secret with `sigv4` signs requests, and is put in no place"));
    }
    if !key.text()?.ends_with(Signing::KEY_ID) {
        return Err(key.error("clients would not find a key ID under this name").help(format!(
            "name it AWS_{0}, or something else that ends in {0}",
            Signing::KEY_ID
        )));
    }
    Ok(())
}

fn each_of_some<T>(node: &Node, key: &str, read: impl FnMut(&Node) -> Result<T>) -> Result<Vec<T>> {
    match node.items()? {
        [] => Err(node.error(format!("`{key}` is empty, so the secret could never be used"))),
        items => items.iter().map(read).collect(),
    }
}

/// A placeholder must look the same in every place, and not turn up by chance.
fn parse_placeholder(text: &str) -> Result<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~:".contains(&byte);
    if PLACEHOLDER_BYTES.contains(&text.len()) && text.bytes().all(is_plain) {
        return Ok(text.into());
    }
    Err(PolicyError::new("this placeholder cannot be used")
        .help("use 8 to 2048 letters, digits and `-_.~:`"))
}

fn parse_refresh(text: &str) -> Result<Duration, String> {
    let period = parse_duration(text)?;
    if period < MIN_REFRESH { Err("`refresh` is at least 100ms".into()) } else { Ok(period) }
}
