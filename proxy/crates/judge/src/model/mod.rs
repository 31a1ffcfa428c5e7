//! A service that answers a prompt with a JSON object.

mod account;
mod anthropic;
mod context;
mod failure;
mod openai;

use std::ops::AddAssign;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Response};
use lazaret_net::{Client, Endpoint, EndpointCall, EndpointError};
use lazaret_rules::{JudgeApi, JudgeSpec, printable};
use lazaret_vault::{OwnSecret, Secret, SourceError};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

pub use self::failure::Failure;
use crate::json;

const ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// The most characters that are kept of a service's own words.
const MAX_QUOTE: usize = 300;
const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// A model behind one of the two chat APIs, or a webhook.
pub struct Model {
    dialect: Dialect,
    endpoint: Endpoint,
    name: String,
    key: Option<OwnSecret>,
}

enum Dialect {
    OpenAi(openai::Quirks),
    Anthropic,
    Webhook,
}

/// Why a model cannot be used at all.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// Its key cannot be read.
    #[error(transparent)]
    Key(#[from] SourceError),
    /// Its URL is not one that Lazaret may call.
    #[error("cannot use the model's URL")]
    Url(#[from] EndpointError),
    /// Its key would cross a network unencrypted.
    #[error("a model's key cannot go to {0} unencrypted; use https://, or no key")]
    KeyInTheClear(Endpoint),
}

/// The tokens that a model read and wrote.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Those of the prompt.
    pub input: u64,
    /// Those of the answer.
    pub output: u64,
}

/// What a model is asked. A webhook gets `input` alone, as the request's body.
#[derive(Clone, Copy)]
pub(crate) struct Prompt<'a> {
    pub(crate) instructions: &'a str,
    pub(crate) input: &'a str,
    pub(crate) schema: &'a Value,
    pub(crate) max_tokens: u32,
}

impl Model {
    /// Checks the URL and reads the key, which errors call `key_name`. It asks nothing yet.
    pub async fn open(
        spec: &JudgeSpec,
        key_name: &str,
        client: &Client,
        previous: Option<&Self>,
    ) -> Result<Self, SetupError> {
        let earlier_key = previous.and_then(|model| model.key.as_ref());
        let endpoint = Endpoint::parse(&spec.url)?;
        let key = match &spec.key {
            Some(_) if !endpoint.is_confidential() => {
                return Err(SetupError::KeyInTheClear(endpoint));
            }
            Some(source) => Some(OwnSecret::open(key_name, source, client, earlier_key).await?),
            None => None,
        };
        let dialect = match spec.api {
            JudgeApi::OpenAi => Dialect::OpenAi(openai::Quirks::default()),
            JudgeApi::Anthropic => Dialect::Anthropic,
            JudgeApi::Webhook => Dialect::Webhook,
        };
        Ok(Self { dialect, endpoint, name: spec.model.clone(), key })
    }

    /// Revokes its key's leases and logins.
    pub async fn close(&self) {
        if let Some(key) = &self.key {
            key.close().await;
        }
    }

    /// Whether it is at Anthropic's or OpenAI's own API, where contexts are large.
    pub(crate) fn is_at_a_provider(&self) -> bool {
        context::NEVER_CUT.contains(&self.endpoint.authority())
    }

    /// Asks until there is an answer, the attempts are used up, or the next would begin after
    /// `deadline`. Failed attempts cost tokens too, so all are added to `usage`.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        client: &Client,
        prompt: &Prompt<'_>,
        deadline: Instant,
        usage: &mut Usage,
        must_have_read_all: fn(&T) -> bool,
    ) -> Result<T, Failure> {
        let (mut attempts, timeout) = (1, deadline.saturating_duration_since(Instant::now()));
        loop {
            let failure = match self.attempt(client, prompt, deadline, usage).await {
                Ok((answer, counted)) => {
                    if must_have_read_all(&answer) {
                        self.check_all_was_read(client, prompt, counted, timeout, usage).await?;
                    }
                    return Ok(answer);
                }
                Err(failure) => failure,
            };
            let backoff = jittered(FIRST_PAUSE * 2_u32.pow(attempts - 1));
            let pause = failure.retry_after().unwrap_or(backoff);
            let time_left = deadline.saturating_duration_since(Instant::now());
            if !failure.may_pass() || attempts == ATTEMPTS || pause >= time_left {
                return Err(failure);
            }
            tokio::time::sleep(pause).await;
            attempts += 1;
        }
    }

    /// The service's own words, made fit to show: short, on one line, and without its key.
    pub(crate) fn quote(&self, words: &str) -> String {
        let words = match self.key.as_ref().and_then(|key| key.value().ok()) {
            Some(key) => words.replace(&*String::from_utf8_lossy(key.expose()), "***"),
            None => words.to_owned(),
        };
        let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
        let words = printable(&words);
        match words.char_indices().nth(MAX_QUOTE) {
            Some((end, _)) => format!("{}…", &words[..end]),
            None => words.into(),
        }
    }

    async fn attempt<T: DeserializeOwned>(
        &self,
        client: &Client,
        prompt: &Prompt<'_>,
        deadline: Instant,
        usage: &mut Usage,
    ) -> Result<(T, Usage), Failure> {
        let mut counted = Usage::default();
        let text = self.complete(client, prompt, deadline, &mut counted).await;
        *usage += counted;
        let text = text?;
        if text.trim().is_empty() {
            return Err(Failure::no_answer("its answer is empty"));
        }
        let answer = json::object(&text).ok_or_else(|| {
            Failure::no_answer("its answer is not the JSON object that was asked for")
        })?;
        Ok((answer, counted))
    }

    /// It has a `timeout` of its own. Any failure counts as an unread prompt, which is never skipped.
    async fn check_all_was_read(
        &self,
        client: &Client,
        prompt: &Prompt<'_>,
        counted: Usage,
        timeout: Duration,
        usage: &mut Usage,
    ) -> Result<(), Failure> {
        if matches!(self.dialect, Dialect::Webhook)
            || !context::is_in_doubt(self.endpoint.authority(), prompt, counted)
        {
            return Ok(());
        }
        let longer = Prompt { input: &context::padded(prompt.input, counted)?, ..*prompt };
        let mut recounted = Usage::default();
        let second = self.complete(client, &longer, Instant::now() + timeout, &mut recounted).await;
        *usage += recounted;
        // Only its count matters.
        match second.err().filter(|_| recounted.input == 0) {
            Some(failure) => Err(Failure::unread(format!(
                "it may have cut the prompt, and at the check {failure}"
            ))),
            None => context::check_growth(counted, recounted),
        }
    }

    /// The text of one answer.
    async fn complete(
        &self,
        client: &Client,
        prompt: &Prompt<'_>,
        deadline: Instant,
        usage: &mut Usage,
    ) -> Result<String, Failure> {
        let send = |path, body| self.post(client, path, body, deadline);
        Ok(match &self.dialect {
            Dialect::OpenAi(quirks) => {
                let mut habits = quirks.known();
                let body = loop {
                    let request = openai::request(&self.name, prompt, habits);
                    let response =
                        send(openai::path(self.endpoint.path()), request.to_string()).await?;
                    match habits.corrected_by(&response) {
                        Some(corrected) => habits = corrected,
                        None => break self.success(response)?,
                    }
                };
                quirks.keep(habits);
                openai::answer(&body, usage)?
            }
            Dialect::Anthropic => {
                let request = anthropic::request(&self.name, prompt);
                let response =
                    send(anthropic::path(self.endpoint.path()), request.to_string()).await?;
                anthropic::answer(&self.success(response)?, usage)?
            }
            Dialect::Webhook => {
                let response = send("", prompt.input.to_owned()).await?;
                String::from_utf8_lossy(&self.success(response)?).into_owned()
            }
        })
    }

    async fn post(
        &self,
        client: &Client,
        path: &str,
        body: String,
        deadline: Instant,
    ) -> Result<Response<Bytes>, Failure> {
        let key =
            self.key.as_ref().map(OwnSecret::value).transpose().map_err(|_| Failure::no_key())?;
        let call = EndpointCall {
            headers: self.headers(key),
            body: body.into(),
            ..EndpointCall::new(
                Method::POST,
                path,
                deadline.saturating_duration_since(Instant::now()),
            )
        };
        client.call(&self.endpoint, call).await.map_err(|error| Failure::unreachable(&error))
    }

    fn headers(&self, key: Option<Secret>) -> HeaderMap {
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, JSON), (ACCEPT, JSON)]);
        let (name, scheme) = match self.dialect {
            Dialect::Anthropic => {
                headers.extend([anthropic::VERSION]);
                (anthropic::KEY, "")
            }
            Dialect::OpenAi(_) | Dialect::Webhook => (AUTHORIZATION, "Bearer "),
        };
        if let Some(key) = key
            && let Ok(mut value) =
                HeaderValue::from_bytes(&[scheme.as_bytes(), key.expose()].concat())
        {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers
    }

    fn success(&self, response: Response<Bytes>) -> Result<Bytes, Failure> {
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let failure = Failure::rejected(&response, |words| self.quote(words));
        if let Some(key) = self.key.as_ref().filter(|_| failure.is_about_key()) {
            key.rejected();
        }
        Err(failure)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
    }
}

/// Between half of the pause and all of it, so that callers who failed together part ways.
fn jittered(pause: Duration) -> Duration {
    let mut random = [0];
    let _ = aws_lc_rs::rand::fill(&mut random);
    pause.mul_f32(1.0 - f32::from(random[0]) / 512.0)
}
