//! An OAuth 2 client whose access tokens Lazaret obtains.

use std::fmt;

use super::Source;
use super::read::{STORED_SHAPE, service_url};
use crate::error::Result;
use crate::sections::Reader;
use crate::yaml::{Fields, Key, Node, Section, Shape};

pub(super) const SHAPE: Shape = Shape::Section(&OAUTH);

const OAUTH: Section = Section {
    keys: &[
        Key::required("token_url", Shape::Text, "It is the provider's token endpoint."),
        Key::required("client_id", Shape::Scalar, "It is the client's ID itself."),
        Key::optional("client_secret", STORED_SHAPE, "The source of the client's secret."),
        Key::optional("refresh_token", STORED_SHAPE, "The source of a user's refresh token."),
        Key::optional("scopes", Shape::List(&Shape::Text), "The scopes to ask for."),
        Key::optional("params", Shape::Named(&Shape::Scalar), "More fields, such as audience."),
        Key::optional(
            "auth",
            Shape::OneOf(&["basic", "body"]),
            "Where the client's secret goes. Default: basic.",
        ),
    ],
};

const OWN_FIELDS: [&str; 5] =
    ["client_id", "client_secret", "grant_type", "refresh_token", "scope"];

/// The refresh-token grant if there is such a token, and else the client-credentials grant.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct OAuthClient {
    /// The token endpoint.
    pub token_url: String,
    /// The client's ID.
    pub id: String,
    /// The client's secret. A public client has none.
    pub secret: Option<Source>,
    /// A user's refresh token.
    pub refresh_token: Option<Source>,
    /// The scopes to ask for.
    pub scopes: Vec<String>,
    /// More fields of the request.
    pub params: Vec<(String, String)>,
    /// Whether the secret goes in the form, not in a `Basic` header.
    pub secret_in_body: bool,
}

pub(super) fn read(node: &Node, reader: &Reader) -> Result<OAuthClient> {
    let fields = node.fields(&OAUTH)?;
    let source = |node: &Node| Source::read_stored(node, reader);
    let param = |(key, value): &(Node, Node)| match key.text()? {
        name if OWN_FIELDS.contains(&name) => {
            Err(key.error(format!("Lazaret sets `{name}` itself")))
        }
        name => Ok((name.to_owned(), value.text()?.to_owned())),
    };
    let in_body = |node: &Node| node.choice(&[("basic", false), ("body", true)]);
    let client = OAuthClient {
        token_url: fields.require("token_url")?.parse(service_url)?,
        id: fields.require("client_id")?.text()?.into(),
        secret: fields.read("client_secret", source)?,
        refresh_token: fields.read("refresh_token", source)?,
        scopes: scopes(&fields)?,
        params: fields.entries("params")?.iter().map(param).collect::<Result<_>>()?,
        secret_in_body: fields.read("auth", in_body)?.unwrap_or(false),
    };
    if client.secret.is_none() && client.refresh_token.is_none() {
        return Err(node
            .error("there is nothing to get a token with")
            .help("set `client_secret`, `refresh_token` or both"));
    }
    Ok(client)
}

pub(super) fn scopes(fields: &Fields<'_>) -> Result<Vec<String>> {
    fields.each("scopes", |scope| Ok(scope.text()?.to_owned()))
}

impl fmt::Display for OAuthClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oauth at {} as {}", self.token_url, self.id)?;
        self.secret
            .iter()
            .chain(&self.refresh_token)
            .try_for_each(|source| write!(f, " with {source}"))?;
        if !self.scopes.is_empty() {
            write!(f, " for {}", self.scopes.join(" "))?;
        }
        self.params.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}
