//! A request that was let in.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::request::Parts;
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use lazaret_rules::KeyValues;
use serde::de::DeserializeOwned;

use crate::{Actor, Problem};

const MAX_BODY: usize = 1024 * 1024;
const MOST_WORDS: usize = 16;
/// The names that a query may repeat.
const LISTS: [&str; 2] = ["param", "label"];
const CUT_SHORT: &str = "the body did not arrive whole";
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// What a route's handler is given.
pub struct Call {
    head: Parts,
    id: String,
    body: Bytes,
    /// In place of `body`, for a streaming route.
    unread: Option<Incoming>,
    actor: Actor,
}

/// A named value that the caller may have given.
pub(crate) struct Field {
    name: &'static str,
    pub(crate) text: Option<String>,
    earlier: Vec<String>,
}

impl Call {
    pub(crate) async fn read(
        head: Parts,
        id: String,
        body: Incoming,
        actor: Actor,
    ) -> Result<Self, Problem> {
        let too_large =
            || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "the body is over 1 MiB");
        if body.size_hint().lower() > MAX_BODY as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await {
            Ok(Ok(body)) => Ok(Self { head, id, body: body.to_bytes(), unread: None, actor }),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(_)) | Err(_) => Err(Problem::bad_request(CUT_SHORT)),
        }
    }

    pub(crate) fn unread(head: Parts, id: String, body: Incoming, actor: Actor) -> Self {
        Self { head, id, body: Bytes::new(), unread: Some(body), actor }
    }

    /// More of a streaming route's body, or `None` once it has arrived whole.
    pub async fn next_piece(&mut self) -> Result<Option<Bytes>, Problem> {
        let Some(body) = &mut self.unread else { return Ok(None) };
        match tokio::time::timeout(BODY_TIMEOUT, body.frame()).await {
            Ok(None) => Ok(None),
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(_))) | Err(_) => Err(Problem::bad_request(CUT_SHORT)),
        }
    }

    /// What `Content-Length` says, or 0.
    pub fn declared_length(&self) -> u64 {
        let text = self.head.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok());
        text.and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// What stands in the path's `{id}`.
    pub fn id<T: FromStr<Err: Display>>(&self) -> Result<T, Problem> {
        self.id.parse().map_err(Problem::not_found)
    }

    /// Who calls. The route is open to them, but perhaps not for every task.
    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    /// The request's headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// The body, whatever its declared type. An empty one reads as `{}`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let unreadable = |why: &dyn Display| Problem::bad_request(format!("the body: {why}"));
        let text = lazaret_rules::decode_text(&self.body).map_err(|why| unreadable(&why))?;
        match text.trim() {
            "" => serde_json::from_str("{}"),
            object if object.starts_with('{') => serde_json::from_str(object),
            _ => return Err(unreadable(&"expected a JSON object")),
        }
        .map_err(|why| unreadable(&why))
    }

    /// The query's values under `names`. Any other name is refused: it would filter nothing.
    pub(crate) fn query<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<[Field; N], Problem> {
        self.fields(names, str::trim)
    }

    /// The same values, exactly as they were given.
    pub fn parameters<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<[Option<String>; N], Problem> {
        Ok(self.fields(names, |text| text)?.map(|field| field.text))
    }

    fn fields<const N: usize>(
        &self,
        names: [&'static str; N],
        clean: fn(&str) -> &str,
    ) -> Result<[Field; N], Problem> {
        let mut fields = names.map(|name| Field::new(name, None));
        let query = self.head.uri.query().unwrap_or_default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let Some(field) = fields.iter_mut().find(|field| field.name == name) else {
                let known = names.join(", ");
                return Err(Problem::bad_request(format!("`{name}` is not one of: {known}")));
            };
            if field.text.is_some() && !LISTS.contains(&field.name) {
                return Err(Problem::bad_request(format!("`{name}` is given twice")));
            }
            field.earlier.extend(field.text.replace(clean(&value).to_owned()));
        }
        Ok(fields)
    }
}

impl Field {
    pub(crate) fn new(name: &'static str, text: Option<String>) -> Self {
        Self { name, text, earlier: Vec::new() }
    }

    pub(crate) fn parse<T: FromStr<Err: Display>>(&self) -> Result<Option<T>, Problem> {
        self.text.as_deref().map(str::parse).transpose().map_err(|why| self.invalid(why))
    }

    /// Each of its values as `NAME=VALUE`.
    pub(crate) fn key_values(&self) -> Result<KeyValues, Problem> {
        KeyValues::parse(self.earlier.iter().chain(&self.text)).map_err(|why| self.invalid(why))
    }

    /// In lower case.
    pub(crate) fn words(&self) -> Result<Vec<String>, Problem> {
        let words = self.text.iter().flat_map(|text| text.split_whitespace());
        let words = Some(Vec::from_iter(words.map(str::to_lowercase)));
        let words = words.filter(|words| words.len() <= MOST_WORDS);
        words.ok_or_else(|| self.invalid(format_args!("at most {MOST_WORDS} words")))
    }

    /// A number from 1 to `most`.
    pub(crate) fn count(&self, default: usize, most: usize) -> Result<usize, Problem> {
        let count = self.parse().ok().map(|given| given.unwrap_or(default));
        let count = count.filter(|count| (1..=most).contains(count));
        count.ok_or_else(|| self.invalid(format_args!("expected a number from 1 to {most}")))
    }

    /// The value that goes with the word that was given.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>, Problem> {
        let Some(text) = &self.text else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        chosen.map(|(_, value)| Some(*value)).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            self.invalid(format_args!("expected one of: {}", words.join(", ")))
        })
    }

    fn invalid(&self, why: impl Display) -> Problem {
        Problem::bad_request(format!("`{}`: {why}", self.name))
    }
}
