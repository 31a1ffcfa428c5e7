//! A secret's `capture`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Reader, rules, source};
use crate::error::Result;
use crate::rule::Role;
use crate::yaml::{Key, Node, Section, Shape};
use crate::{Host, Request, Rule, Source};

pub(super) const SHAPE: Shape = Shape::Either(&[Shape::Text, Shape::Section(&CAPTURE)]);

const CAPTURE: Section = Section {
    keys: &[
        Key::required("url", Shape::Text, "It is the endpoint that issues the token."),
        Key::optional("field", Shape::Text, "A key or pointer in its JSON. Default: access_token."),
        Key::optional(
            "expires_at",
            Shape::Text,
            "A pointer in the source's file, set to the token's end in milliseconds.",
        ),
        Key::optional(
            "issued_at",
            Shape::Text,
            "A pointer in the source's file, set to the RFC 3339 time of the capture.",
        ),
        Key::optional(
            "lock",
            Shape::Text,
            "A folder that other programs make while they renew the same token.",
        ),
    ],
};

/// The endpoint that issues a secret's next value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Capture {
    endpoint: Arc<Rule>,
    /// Where the value is in the endpoint's JSON, as a pointer.
    pub field: String,
    /// Where the source's JSON has the value's end, in milliseconds since 1970.
    pub expires_at: Option<String>,
    /// Where it has the time of the last renewal.
    pub issued_at: Option<String>,
    /// A folder that exists while some program renews the value.
    pub lock: Option<PathBuf>,
}

impl Capture {
    /// Whether the origin could take this request for one to the endpoint.
    pub fn concerns(&self, request: &Request) -> bool {
        self.is_at(&request.destination().host) && self.endpoint.touches_head(request.facts())
    }

    /// Whether the endpoint is at this host.
    pub fn is_at(&self, host: &Host) -> bool {
        self.endpoint.only_host() == Some(host)
    }

    /// The file to which a new value of `source` is saved, and the pointer into its JSON, if any.
    pub fn saved_in(source: &Source) -> Option<(&Path, Option<String>)> {
        match source {
            Source::File(path) => Some((path, None)),
            Source::Field { of, field } => match &**of {
                Source::File(path)
                    if path.extension().is_none_or(|it| {
                        !["toml", "yaml", "yml"].iter().any(|other| it == *other)
                    }) =>
                {
                    Some((path, Some(pointer(field))))
                }
                _ => None,
            },
            _ => None,
        }
    }
}

pub(super) fn read(node: &Node, from: &Source, reader: &mut Reader) -> Result<Capture> {
    let fields = node.is_map().then(|| node.fields(&CAPTURE)).transpose()?;
    let url = fields.as_ref().map_or(Ok(node), |fields| fields.require("url"))?;
    let endpoint = rules::read(url, Role::Recipient, reader)?;
    if endpoint.only_host().is_none() || !endpoint.names_one_path() {
        return Err(url
            .error("`capture` names one endpoint")
            .help("write a host and a path, as in POST login.example.com/oauth/token"));
    }
    let get = |key| fields.as_ref().and_then(|fields| fields.get(key));
    let read_pointer = |key| {
        get(key).map(|node| node.parse(source::parse_field).map(|it| pointer(&it))).transpose()
    };
    let is_in_json = Capture::saved_in(from).is_some_and(|(_, field)| field.is_some());
    if let Some(node) = get("expires_at").or(get("issued_at")).filter(|_| !is_in_json) {
        return Err(node.error("a time is saved only where `from` is a field of a JSON file"));
    }
    Ok(Capture {
        endpoint,
        field: read_pointer("field")?.unwrap_or_else(|| "/access_token".into()),
        expires_at: read_pointer("expires_at")?,
        issued_at: read_pointer("issued_at")?,
        lock: get("lock").map(|node| node.parse(|text| reader.path(text))).transpose()?,
    })
}

fn pointer(field: &str) -> String {
    match field.starts_with('/') {
        true => field.into(),
        false => format!("/{}", field.replace('~', "~0").replace('/', "~1")),
    }
}

impl fmt::Display for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.field, self.endpoint)?;
        self.lock.iter().try_for_each(|lock| write!(f, ", locking {}", lock.display()))
    }
}
