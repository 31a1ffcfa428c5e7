//! The policy's `judges`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::Uri;

use super::{Reader, limits};
use crate::error::{PolicyError, Result};
use crate::yaml::{Fields, Key, Node, Section, Shape};
use crate::{Host, Source, parse_duration, parse_size};

pub(super) const SHAPE: Shape = Shape::Named(&Shape::Section(&JUDGE));

const JUDGE: Section = Section {
    keys: &[
        Key::required(
            "api",
            Shape::OneOf(&["anthropic", "openai", "webhook"]),
            "It is anthropic, openai (any compatible server) or webhook.",
        ),
        Key::optional("url", Shape::Text, "It is the API's base, or the webhook's endpoint."),
        Key::optional("model", Shape::Text, "It is the model's name at that API."),
        Key::optional("key", Shape::Text, "A secret source that holds the API's key."),
        Key::optional("policy", Shape::Text, "It says in plain words what may pass."),
        Key::optional("timeout", Shape::Text, "How long a verdict may take. Default: 8s."),
        Key::optional(
            "on_error",
            Shape::OneOf(&["deny", "skip"]),
            "What to do with no verdict. Default: deny.",
        ),
        Key::optional("max_body", limits::SIZE, "The most of a body it sees. Default: 64KiB."),
        Key::optional(
            "oversize",
            Shape::OneOf(&["deny", "truncate"]),
            "Refuses a longer body, or judges only its start. Default: deny.",
        ),
        Key::optional("concurrency", Shape::Integer, "Calls in flight at once. Default: 8."),
        Key::optional("max_calls", Shape::Integer, "Calls for each sandbox. Default: no cap."),
        Key::optional("cache", Shape::Text, "How long a verdict is kept, or off. Default: 5m."),
        Key::optional("shadow", Shape::Boolean, "Records verdicts, and refuses nothing."),
    ],
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(8);
const DEFAULT_CACHE: Duration = Duration::from_secs(300);
const DEFAULT_MAX_BODY: usize = 64 << 10;
const DEFAULT_CONCURRENCY: usize = 8;
const MAX_BODY: usize = 8 << 20;
const MAX_CONCURRENCY: usize = 1024;
const MAX_POLICY_BYTES: usize = 64 << 10;
const MAX_JUDGES: usize = 256;

pub(crate) type Judges = BTreeMap<String, Arc<JudgeSpec>>;

/// A model or a webhook that may refuse what the rules allow. It never holds the key.
#[derive(Clone, Debug, PartialEq)]
pub struct JudgeSpec {
    /// The name that rules use.
    pub name: Arc<str>,
    /// The protocol.
    pub api: JudgeApi,
    /// The API's base, or the webhook's endpoint. Its path may be secret.
    pub url: String,
    /// The model. Only a webhook may have none, and then this is empty.
    pub model: String,
    /// Where the API's key is kept.
    pub key: Option<Source>,
    /// What may pass, in plain words. Only a webhook may have none, and then this is empty.
    pub policy: String,
    /// How long a verdict may take.
    pub timeout: Duration,
    /// What to do with no verdict.
    pub on_error: OnError,
    /// The most bytes of a body that the judge sees.
    pub max_body: usize,
    /// What to do with a longer body.
    pub oversize: Oversize,
    /// How many calls may be in flight.
    pub concurrency: usize,
    /// How many calls each sandbox may cause.
    pub max_calls: Option<u64>,
    /// How long a verdict is kept. Zero keeps none.
    pub cache: Duration,
    /// Whether verdicts are only recorded.
    pub shadow: bool,
}

/// How a judge is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JudgeApi {
    /// Anthropic's Messages API.
    Anthropic,
    /// Any server with OpenAI's chat completions.
    OpenAi,
    /// A plain POST of JSON.
    Webhook,
}

/// What happens to a request on which a judge gives no verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnError {
    /// It is refused.
    #[default]
    Deny,
    /// It passes, as the rules allow.
    Skip,
}

/// What happens to a body that is longer than a judge may see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Oversize {
    /// It is refused.
    #[default]
    Deny,
    /// Its start is judged.
    Truncate,
}

impl JudgeSpec {
    /// The scheme, host and port of [`Self::url`], which are safe to show.
    pub fn server(&self) -> &str {
        let start = self.url.find("://").map_or(0, |at| at + "://".len());
        self.url[start..].find(['/', '?']).map_or(&self.url, |end| &self.url[..start + end])
    }
}

pub(super) fn read(entries: &[(Node, Node)], reader: &mut Reader) -> Result<Judges> {
    if let Some((extra, _)) = entries.get(MAX_JUDGES) {
        return Err(extra.error(format!("a policy has at most {MAX_JUDGES} judges")));
    }
    let judges = entries.iter().map(|(key, node)| {
        let name = super::name_of(key, "judge", "-_.")?;
        Ok((name.into(), Arc::new(read_judge(name, &node.fields(&JUDGE)?, reader.enter(key))?)))
    });
    judges.collect()
}

/// The judge that a rule names.
pub(super) fn find(judges: &Judges, node: &Node) -> Result<Arc<JudgeSpec>> {
    node.parse(|name| {
        let known = judges.keys().map(String::as_str);
        judges.get(name).cloned().ok_or_else(|| PolicyError::unknown("judge", name, known))
    })
}

fn read_judge(name: &str, fields: &Fields<'_>, reader: &Reader) -> Result<JudgeSpec> {
    let api = fields.require("api")?.choice(&[
        ("anthropic", JudgeApi::Anthropic),
        ("openai", JudgeApi::OpenAi),
        ("webhook", JudgeApi::Webhook),
    ])?;
    let url = match (api, fields.get("url")) {
        (JudgeApi::Anthropic, None) => "https://api.anthropic.com/v1".into(),
        (JudgeApi::OpenAi, None) => "https://api.openai.com/v1".into(),
        _ => fields.require("url")?.parse(parse_url)?,
    };
    let for_a_model = |key| match (api, fields.get(key)) {
        (JudgeApi::Webhook, None) => Ok(String::new()),
        _ => fields.require(key)?.parse(|text| parse_words(key, text)),
    };
    let on_error = |node: &Node| node.choice(&[("deny", OnError::Deny), ("skip", OnError::Skip)]);
    let oversize =
        |node: &Node| node.choice(&[("deny", Oversize::Deny), ("truncate", Oversize::Truncate)]);
    let concurrency = |node: &Node| node.number(1..=MAX_CONCURRENCY);
    Ok(JudgeSpec {
        name: name.into(),
        api,
        url,
        model: for_a_model("model")?,
        key: fields.parse("key", |text| Source::parse(text, reader))?,
        policy: for_a_model("policy")?,
        timeout: fields.parse("timeout", parse_duration)?.unwrap_or(DEFAULT_TIMEOUT),
        on_error: fields.read("on_error", on_error)?.unwrap_or_default(),
        max_body: fields.parse("max_body", parse_max_body)?.unwrap_or(DEFAULT_MAX_BODY),
        oversize: fields.read("oversize", oversize)?.unwrap_or_default(),
        concurrency: fields.read("concurrency", concurrency)?.unwrap_or(DEFAULT_CONCURRENCY),
        max_calls: fields.read("max_calls", |node| node.number(1..=u64::from(u32::MAX)))?,
        cache: fields.parse("cache", parse_cache)?.unwrap_or(DEFAULT_CACHE),
        shadow: fields.is_on("shadow")?,
    })
}

/// No error quotes the URL: a webhook's path is often its password.
pub(super) fn parse_url(text: &str) -> Result<String> {
    let uri = text.parse::<Uri>().ok();
    let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let authority = uri.as_ref().and_then(Uri::authority);
    let authority = authority.ok_or("the URL must start with https:// or http://".to_owned())?;
    match Host::parse_authority(authority.as_str()) {
        Ok((host, _)) if !host.is_metadata() => Ok(text.into()),
        Ok(_) => Err(PolicyError::new("the URL names cloud metadata, which is never reachable")),
        Err(refusal) => Err(format!("the URL cannot be used: {refusal}").into()),
    }
}

fn parse_words(key: &str, text: &str) -> Result<String, String> {
    match text.len() {
        0 => Err(format!("`{key}` is empty")),
        1..=MAX_POLICY_BYTES => Ok(text.into()),
        _ => Err(format!("`{key}` is longer than 64 KiB")),
    }
}

fn parse_max_body(text: &str) -> Result<usize, String> {
    let bytes = usize::try_from(parse_size(text)?).ok().filter(|bytes| *bytes <= MAX_BODY);
    bytes.ok_or_else(|| "`max_body` is at most 8MiB".into())
}

fn parse_cache(text: &str) -> Result<Duration, String> {
    match &*text.to_ascii_lowercase() {
        "off" | "false" | "no" | "0" | "0s" => Ok(Duration::ZERO),
        _ => parse_duration(text),
    }
}
