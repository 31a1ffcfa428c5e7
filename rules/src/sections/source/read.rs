//! How a source is written: as `KIND:REST`, or as a map.

use std::sync::Arc;

use super::{Exec, Source, exec, github, google, oauth};
use crate::Host;
use crate::error::{PolicyError, Result};
use crate::sections::{Reader, env};
use crate::yaml::{Key, Node, Section, Shape};

/// A secret's source.
pub(crate) const SHAPE: Shape = Shape::Either(&[Shape::Text, Shape::Section(&ANY)]);
/// The source of what another source needs. It cannot mint, which bounds the nesting.
pub(super) const STORED_SHAPE: Shape = Shape::Either(&[Shape::Text, Shape::Section(&STORED)]);

const FORMS: &str = "write env:NAME, file:PATH, dotenv:PATH#NAME, vault:MOUNT/PATH#FIELD, \
                     aws:NAME or exec:COMMAND";
const FIELD: Key = Key::optional("field", Shape::Text, "A key or pointer in the command's JSON.");

const STORED: Section = Section { keys: &[exec::ARGV, exec::TIMEOUT, FIELD] };
const ANY: Section = Section {
    keys: &[
        exec::ARGV,
        exec::TIMEOUT,
        FIELD,
        Key::optional("oauth", oauth::SHAPE, "An OAuth 2 access token."),
        Key::optional("google", google::SHAPE, "A Google service account's access token."),
        Key::optional("github_app", github::SHAPE, "A GitHub App's installation token."),
    ],
};

impl Source {
    /// Reads either form.
    pub(crate) fn read(node: &Node, reader: &Reader) -> Result<Self> {
        if !node.is_map() {
            return Self::read_stored(node, reader);
        }
        node.fields(&ANY)?;
        match node.entries()? {
            [(key, value)] if key.text()? == "oauth" => {
                Ok(Self::OAuth(Arc::new(oauth::read(value, reader)?)))
            }
            [(key, value)] if key.text()? == "google" => {
                Ok(Self::Google(Arc::new(google::read(value, reader)?)))
            }
            [(key, value)] if key.text()? == "github_app" => {
                Ok(Self::GitHubApp(Arc::new(github::read(value, reader)?)))
            }
            _ if node.fields(&STORED).is_ok() => Self::read_stored(node, reader),
            _ => Err(node.error("a secret has one source").help("keep one of these keys")),
        }
    }

    pub(super) fn read_stored(node: &Node, reader: &Reader) -> Result<Self> {
        if !node.is_map() {
            return node.parse(|text| Self::parse(text, reader));
        }
        let fields = node.fields(&STORED)?;
        let field = fields.read("field", |node| node.parse(parse_field))?;
        Ok(Self::Exec(exec::read(&fields, reader)?).with_field(field))
    }

    /// No error quotes `text`, because the likeliest mistake is to paste the key itself.
    pub(crate) fn parse(text: &str, reader: &Reader) -> Result<Self> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        let (place, field) = split_field(rest);
        let source = match &*kind.trim().to_ascii_lowercase() {
            "exec" => return Exec::parse(rest, reader).map(Self::Exec),
            "ssh-agent" => {
                return Ok(Self::SshAgent(
                    Some(rest.trim().to_owned()).filter(|it| !it.is_empty()),
                ));
            }
            "dotenv" => return dotenv(place, field, reader),
            "login" => return login(place, field, reader),
            "env" => Self::Env(variable(place)?),
            "file" => Self::File(reader.path(place)?),
            "vault" => {
                Self::Vault { path: super::vault::path(place)?, server: reader.vault.clone() }
            }
            "aws" => Self::AwsSecret(aws_name(place)?),
            "aws-credentials" if place.is_empty() => Self::AwsCredentials(None),
            "aws-credentials" => Self::AwsCredentials(Some(aws_name(place)?)),
            _ => {
                return Err(bad(
                    "unknown kind of source: a policy says where a key is, never the key",
                ));
            }
        };
        Ok(source.with_field(field.map(parse_field).transpose()?))
    }

    pub(crate) fn with_field(self, field: Option<String>) -> Self {
        match field {
            Some(field) => Self::Field { of: Box::new(self), field },
            None => self,
        }
    }
}

pub(crate) fn parse_field(text: &str) -> Result<String> {
    if text.is_empty() {
        return Err(PolicyError::new("the field has no name")
            .help("write a key, such as token, or a JSON pointer, such as /auth/token"));
    }
    Ok(text.into())
}

/// The URL of a service that is sent a credential. It is not quoted, in case it holds one.
pub(super) fn service_url(text: &str) -> Result<String> {
    let bad = |why: &str| PolicyError::new(why).help("write one such as https://login.example.com");
    let uri: http::Uri = text.parse().map_err(|_| bad("this is not a URL"))?;
    let scheme = uri.scheme_str().unwrap_or_default().to_ascii_lowercase();
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    match Host::parse_authority(authority) {
        _ if scheme != "https" && scheme != "http" => Err(bad("the URL must begin with https://")),
        Ok((host, _)) if host.is_metadata() => Err(bad("cloud metadata is never reachable")),
        Ok(_) => Ok(text.into()),
        Err(_) => Err(bad("the URL needs a host, and no user name or password")),
    }
}

fn split_field(text: &str) -> (&str, Option<&str>) {
    text.rsplit_once('#')
        .map_or((text.trim(), None), |(place, field)| (place.trim(), Some(field.trim())))
}

/// `PATH#NAME`, or `PATH#NAME#FIELD`.
fn dotenv(place: &str, last: Option<&str>, reader: &Reader) -> Result<Source> {
    let last = last.ok_or_else(|| bad("a dotenv source needs `#NAME`"))?;
    let (path, name, field) = match split_field(place) {
        (path, Some(name)) if env::is_variable_name(name) => (path, name, Some(parse_field(last)?)),
        _ => (place, last, None),
    };
    Ok(Source::Dotenv { path: reader.path(path)?, name: variable(name)? }.with_field(field))
}

/// `PATH#URL`, or `env:NAME#URL`.
fn login(place: &str, url: Option<&str>, reader: &Reader) -> Result<Source> {
    let url = url.filter(|_| !place.is_empty()).ok_or_else(|| {
        PolicyError::new("a login source needs a place and a URL")
            .help("write login:PATH#URL or login:env:NAME#URL")
    })?;
    let of = match place.strip_prefix("env:") {
        Some(name) => Source::Env(variable(name.trim())?),
        None => Source::File(reader.path(place)?),
    };
    Ok(Source::Login { of: Box::new(of), url: service_url(url)? })
}

fn variable(name: &str) -> Result<String> {
    match env::is_variable_name(name) {
        true => Ok(name.to_owned()),
        false => Err(bad("the source does not name a variable")),
    }
}

fn aws_name(name: &str) -> Result<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/_+=.@-:!".contains(&byte);
    match (1..=2048).contains(&name.len()) && name.bytes().all(is_plain) {
        true => Ok(name.to_owned()),
        false => Err(bad("the source does not hold a name or an ARN that AWS takes")),
    }
}

fn bad(message: &str) -> PolicyError {
    PolicyError::new(message).help(FORMS)
}
