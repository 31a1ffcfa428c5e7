//! The policy's `admin`: who may call a gateway's admin API, besides the holder of the admin token.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::{Reader, judges};
use crate::error::{PolicyError, Result};
use crate::yaml::{Key, Node, Section, Shape};
use crate::{Source, Task, policy};

const MAX_PRINCIPALS: usize = 256;
const NAMES: [&str; 6] = ["read", "create", "revoke", "approve", "reload", "exec"];

pub(super) const SHAPE: Shape = Shape::Section(&ADMIN);

const ADMIN: Section = Section {
    keys: &[
        Key::optional("principals", Shape::Named(&Shape::Section(&PRINCIPAL)), "Callers, by name."),
        Key::optional("oidc", Shape::Section(&OIDC), "The issuer that vouches for groups."),
    ],
};

const PRINCIPAL: Section = Section {
    keys: &[
        Key::optional("token", Shape::Text, "A secret source that holds its token."),
        Key::optional("group", Shape::Text, "A group at the OIDC issuer."),
        Key::required("may", Shape::List(&Shape::OneOf(&NAMES)), "It lists what it may do."),
        Key::optional("tasks", Shape::List(&Shape::Text), "Limits it to these tasks' sandboxes."),
    ],
};

const OIDC: Section = Section {
    keys: &[
        Key::required("issuer", Shape::Text, "It is the issuer's URL, as its tokens have it."),
        Key::required("audience", Shape::Text, "It is the `aud` that a token must have."),
        Key::optional("groups_claim", Shape::Text, "The claim with the groups. Default: groups."),
    ],
};

/// The named callers of the admin API. It holds no token.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AdminSpec {
    /// In the file's order.
    pub principals: Vec<Principal>,
    /// Present whenever one of them is a group.
    pub oidc: Option<OidcSpec>,
}

/// One caller, or one group of them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Principal {
    /// What the audit trail calls it.
    pub name: Arc<str>,
    /// How it is recognised.
    pub credential: AdminCredential,
    /// What it may do.
    pub may: BTreeSet<Permission>,
    /// With `None`, that holds for every task.
    pub tasks: Option<BTreeSet<Arc<str>>>,
}

/// How a principal is recognised.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AdminCredential {
    /// By the token in this source.
    Token(Box<Source>),
    /// By an OIDC token that names this group.
    Group(String),
}

/// One kind of call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Permission {
    /// See sandboxes, events and questions.
    Read,
    /// Make sandboxes.
    Create,
    /// Revoke and reinstate them.
    Revoke,
    /// Answer questions.
    Approve,
    /// Have the policy read again.
    Reload,
    /// Run a task's tools on the gateway.
    Exec,
}

/// Whose OIDC tokens count.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OidcSpec {
    /// Their `iss`.
    pub issuer: String,
    /// Their `aud`.
    pub audience: String,
    /// The claim that lists the holder's groups.
    pub groups_claim: String,
}

impl AdminSpec {
    /// The actor who shows the admin token.
    pub const ADMIN: &str = "admin";
    /// The actor who needs no token, on a Unix socket.
    pub const SOCKET: &str = "socket";

    /// Each principal that has a token, with its source.
    pub fn tokens(&self) -> impl Iterator<Item = (&Principal, &Source)> {
        self.principals.iter().filter_map(|principal| match &principal.credential {
            AdminCredential::Token(source) => Some((principal, &**source)),
            AdminCredential::Group(_) => None,
        })
    }
}

impl Principal {
    /// Whether it may do that to a sandbox of this task. `None` stands for any task.
    pub fn allows(&self, permission: Permission, task: Option<&str>) -> bool {
        let covers = |tasks: &BTreeSet<Arc<str>>| task.is_some_and(|task| tasks.contains(task));
        self.may.contains(&permission) && self.tasks.as_ref().is_none_or(covers)
    }
}

impl Permission {
    /// Every one.
    pub const ALL: [Self; 6] =
        [Self::Read, Self::Create, Self::Revoke, Self::Approve, Self::Reload, Self::Exec];

    /// As the policy spells it.
    pub fn as_str(self) -> &'static str {
        NAMES[self as usize]
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.credential {
            AdminCredential::Token(source) => write!(out, "{} (the token in {source})", self.name)?,
            AdminCredential::Group(group) => write!(out, "{} (the group {group})", self.name)?,
        }
        write!(out, " may {}", Vec::from_iter(self.may.iter().map(|it| it.as_str())).join(", "))?;
        let tasks = self.tasks.as_ref().map(|tasks| Vec::from_iter(tasks.iter().cloned()));
        tasks.map_or(Ok(()), |tasks| write!(out, " in {}", tasks.join(", ")))
    }
}

pub(super) fn read(
    node: &Node,
    tasks: &BTreeMap<String, Arc<Task>>,
    reader: &mut Reader,
) -> Result<AdminSpec> {
    let fields = node.fields(&ADMIN)?;
    let (entries, oidc) = (fields.entries("principals")?, fields.read("oidc", read_oidc)?);
    if entries.len() > MAX_PRINCIPALS {
        return Err(node.error(format!("there are over {MAX_PRINCIPALS} principals")));
    }
    let mut principals = Vec::new();
    for (key, node) in entries {
        let principal = read_principal(key, node, tasks, reader)?;
        if oidc.is_none() && matches!(principal.credential, AdminCredential::Group(_)) {
            return Err(node.error("nobody vouches for this group").help("add `admin.oidc`"));
        }
        principals.push(principal);
    }
    Ok(AdminSpec { principals, oidc })
}

fn read_principal(
    key: &Node,
    node: &Node,
    tasks: &BTreeMap<String, Arc<Task>>,
    reader: &mut Reader,
) -> Result<Principal> {
    let (name, fields) = (super::name_of(key, "principal", "-_.")?, node.fields(&PRINCIPAL)?);
    if [AdminSpec::ADMIN, AdminSpec::SOCKET].iter().any(|own| own.eq_ignore_ascii_case(name)) {
        return Err(key
            .error(format!("the audit trail already has an actor `{name}`"))
            .help("choose another name"));
    }
    let token = fields.parse("token", |text| Source::parse(text, reader))?;
    let credential = match (token, fields.parse("group", parse_word)?) {
        (Some(source), None) => AdminCredential::Token(source.into()),
        (None, Some(group)) => AdminCredential::Group(group),
        _ => return Err(node.error("a principal has either a `token` or a `group`")),
    };
    let choices = Permission::ALL.map(|permission| (permission.as_str(), permission));
    let may = BTreeSet::from_iter(fields.each("may", |node| node.choice(&choices))?);
    if may.is_empty() {
        return Err(node.error(format!("`may` must list some of: {}", NAMES.join(", "))));
    }
    let task = |node: &Node| {
        node.parse(|name| Ok::<_, PolicyError>(policy::choose(tasks, Some(name))?.name().clone()))
    };
    // A list that has lost its last item must not come to mean every task.
    let tasks = node.entry("tasks").map(|_| fields.each("tasks", task)).transpose()?;
    if tasks.as_ref().is_some_and(Vec::is_empty) {
        return Err(node.error("`tasks` is empty").help("leave it out to mean every task"));
    }
    if tasks.is_some() && may.contains(&Permission::Reload) {
        return Err(node.error("`reload` concerns every task, so it cannot go with `tasks`"));
    }
    Ok(Principal { name: name.into(), credential, may, tasks: tasks.map(BTreeSet::from_iter) })
}

fn read_oidc(node: &Node) -> Result<OidcSpec> {
    let fields = node.fields(&OIDC)?;
    let issuer = fields.require("issuer")?.parse(|text| match text.starts_with("https://") {
        true => judges::parse_url(text),
        false => Err(PolicyError::new("the issuer's URL must start with https://")),
    })?;
    Ok(OidcSpec {
        issuer,
        audience: fields.require("audience")?.parse(parse_word)?,
        groups_claim: fields.parse("groups_claim", parse_word)?.unwrap_or("groups".into()),
    })
}

fn parse_word(text: &str) -> Result<String> {
    Some(text.to_owned()).filter(|it| !it.is_empty()).ok_or_else(|| PolicyError::new("it is empty"))
}
