//! A GitHub App whose installation tokens Lazaret obtains.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Source;
use super::read::{STORED_SHAPE, service_url};
use crate::builtin::Name;
use crate::error::{PolicyError, Result};
use crate::sections::Reader;
use crate::yaml::{Key, Node, Section, Shape};

pub(super) const SHAPE: Shape = Shape::Section(&APP);

const APP: Section = Section {
    keys: &[
        Key::required("app_id", Shape::Scalar, "It is the app's ID or its client ID."),
        Key::required("key", STORED_SHAPE, "It is the source of the app's private key."),
        Key::required(
            "permissions",
            Shape::Named(&Shape::OneOf(&["read", "write", "admin"])),
            "It says what the token may do, such as {contents: read}.",
        ),
        Key::optional(
            "repositories",
            Shape::List(&Shape::Text),
            "Each as OWNER/REPO. Default: those of the task's github:OWNER/REPO presets.",
        ),
        Key::optional("api_url", Shape::Text, "The API of a GitHub Enterprise server."),
    ],
};

const API: &str = "https://api.github.com";
/// GitHub's own limit for one token.
const MAX_REPOSITORIES: usize = 500;

/// An app, and what its tokens are narrowed to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GitHubApp {
    /// The app's ID or client ID.
    pub id: String,
    /// Its private key, as PEM.
    pub key: Source,
    /// The level of each permission. Never empty, which GitHub would read as all.
    pub permissions: BTreeMap<String, &'static str>,
    /// Each as `OWNER/REPO`. With none, a task's presets name them.
    pub repositories: BTreeSet<String>,
    /// The API's base.
    pub api_url: String,
}

impl GitHubApp {
    pub(super) fn for_presets(&self, presets: &[String]) -> Self {
        let api = self.api_url.split('/').nth(2).unwrap_or_default();
        let serves = |host: &str| {
            [host.into(), format!("api.{host}")]
                .iter()
                .any(|it: &String| it.eq_ignore_ascii_case(api))
        };
        let named = presets.iter().map(|preset| Name::split(preset));
        let own = named.filter(|name| name.is_of("github") && name.host.is_none_or(serves));
        let repositories = own.filter_map(|name| repository(name.argument?).ok()).collect();
        Self { repositories, ..self.clone() }
    }
}

pub(super) fn read(node: &Node, reader: &Reader) -> Result<GitHubApp> {
    let fields = node.fields(&APP)?;
    let permission = |(name, level): &(Node, Node)| {
        let level = level.choice(&["read", "write", "admin"].map(|level| (level, level)))?;
        Ok((name.text()?.to_ascii_lowercase().replace('-', "_"), level))
    };
    let permissions = fields.require("permissions")?;
    let app = GitHubApp {
        id: fields.require("app_id")?.text()?.into(),
        key: Source::read_stored(fields.require("key")?, reader)?,
        permissions: permissions.entries()?.iter().map(permission).collect::<Result<_>>()?,
        repositories: fields
            .each("repositories", |node| node.parse(repository))?
            .into_iter()
            .collect(),
        api_url: fields.read("api_url", |node| node.parse(service_url))?.unwrap_or(API.into()),
    };
    if app.permissions.is_empty() {
        return Err(permissions.error("with no permission listed, GitHub would grant all"));
    }
    match fields.get("repositories") {
        Some(listed) if !(1..=MAX_REPOSITORIES).contains(&app.repositories.len()) => {
            Err(listed.error(format!("a token is for 1 to {MAX_REPOSITORIES} repositories")))
        }
        _ => Ok(app),
    }
}

fn repository(text: &str) -> Result<String> {
    let name = text.trim_end_matches('/').trim_end_matches(".git").to_ascii_lowercase();
    let is_name = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    match name.split_once('/') {
        Some((owner, repository)) if is_name(owner) && is_name(repository) => Ok(name),
        _ => Err(PolicyError::new(format!("`{text}` does not name one repository"))
            .help("write OWNER/REPO")),
    }
}

impl fmt::Display for GitHubApp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "github_app {} at {} with {} for", self.id, self.api_url, self.key)?;
        self.permissions.iter().try_for_each(|(name, level)| write!(f, " {name}:{level}"))?;
        f.write_str(if self.repositories.is_empty() {
            " on the task's repositories"
        } else {
            " on"
        })?;
        self.repositories.iter().try_for_each(|name| write!(f, " {name}"))
    }
}
