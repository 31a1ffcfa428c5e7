//! A rule's `mcp`, `graphql`, `when`, `api` and `packages`.

use std::sync::Arc;

use lazaret_protocols::condition::Condition;
use lazaret_protocols::model::Api;

use super::Reader;
use crate::error::{PolicyError, Result};
use crate::rule::Role;
use crate::rule::content::{ContentPattern, GraphQlPattern, McpPattern};
use crate::rule::glob::Globs;
use crate::yaml::{Fields, Key, Node, Section, Shape};
use crate::{PackageFilter, parse_duration};

pub(super) const NAMES: Shape = Shape::List(&Shape::Text);

pub(super) const MCP: Key =
    Key::optional("mcp", Shape::Section(&MCP_PATTERN), "The MCP calls that match.");
pub(super) const GRAPHQL: Key = Key::optional(
    "graphql",
    Shape::Section(&GRAPHQL_PATTERN),
    "The GraphQL root fields that match.",
);
pub(super) const WHEN: Key = Key::optional(
    "when",
    Shape::Text,
    "A CEL expression over method, path, query, headers, json and form.",
);
pub(super) const API: Key =
    Key::optional("api", Shape::Text, "Marks a model API, as anthropic, openai or gemini.");
pub(super) const PACKAGES: Key = Key::optional(
    "packages",
    Shape::Section(&PACKAGE_FILTER),
    "The releases that an index may serve.",
);

const MCP_PATTERN: Section = Section {
    keys: &[
        Key::optional("tools", NAMES, "Globs of tools. Default: none."),
        Key::optional("resources", NAMES, "Globs of resources' URIs. Default: none."),
        Key::optional("prompts", NAMES, "Globs of prompts. Default: none."),
    ],
};

const GRAPHQL_PATTERN: Section = Section {
    keys: &[
        Key::optional("query", NAMES, "Globs of root fields. Default: none."),
        Key::optional("mutation", NAMES, "Globs of root fields. Default: none."),
        Key::optional("subscription", NAMES, "Globs of root fields. Default: none."),
        Key::optional("repository", Shape::Text, "On GitHub, the only OWNER/REPO that may change."),
    ],
};

const PACKAGE_FILTER: Section = Section {
    keys: &[
        Key::optional("min_age", Shape::Text, "How old a release must be, such as 3d."),
        Key::optional("names", NAMES, "Globs of the packages. Default: any."),
    ],
};

const MAX_GLOBS: usize = 10_000;
const MAX_CONDITIONS: usize = 1000;

pub(super) fn read(
    rule: &Fields<'_>,
    role: Role,
    reader: &mut Reader,
) -> Result<Option<Box<ContentPattern>>> {
    let Some(first) = ["mcp", "graphql", "when"].into_iter().find_map(|key| rule.get(key)) else {
        return Ok(None);
    };
    if role == Role::Recipient {
        return Err(first
            .error("a secret's `to` looks only at the URL")
            .help("move it to the task's `allow`"));
    }
    if rule.get("mcp").and(rule.get("graphql")).is_some() {
        return Err(first.error("no request is both MCP and GraphQL").help("write two rules"));
    }
    let takes_batches = rule.get("mcp").or(rule.get("graphql")).is_some();
    Ok(Some(Box::new(ContentPattern {
        mcp: rule.read("mcp", |node| read_mcp(node, role, reader))?,
        graphql: rule.read("graphql", |node| read_graphql(node, role, reader))?,
        when: rule.read("when", |node| read_condition(node, takes_batches, reader))?,
    })))
}

pub(super) fn read_api(node: &Node) -> Result<Api> {
    node.choice(&Api::ALL.iter().map(|api| (api.as_str(), *api)).collect::<Vec<_>>())
}

pub(super) fn read_packages(node: &Node, reader: &mut Reader) -> Result<Arc<PackageFilter>> {
    let fields = node.fields(&PACKAGE_FILTER)?;
    let filter = PackageFilter {
        origin: node.origin().clone(),
        min_age: fields.parse("min_age", parse_duration)?,
        age_text: fields.read("min_age", Node::text)?.unwrap_or_default().into(),
        names: fields.read("names", |node| read_globs(node, reader))?,
    };
    if filter.min_age.is_none() && filter.names.is_none() {
        return Err(node.error("`packages` is empty").help("give it `min_age`, `names` or both"));
    }
    Ok(Arc::new(filter))
}

pub(super) fn read_globs(node: &Node, reader: &mut Reader) -> Result<Globs> {
    if let Some(extra) = node.items()?.get(MAX_GLOBS) {
        return Err(extra.error(format!("a list has at most {MAX_GLOBS} names")));
    }
    let glob = |item: &Node| {
        let text = item.text()?;
        if text.starts_with('!') {
            return Err(item
                .error(format!("`{text}` does not exclude: a glob has only `*`"))
                .help("list what is meant; to exclude, use `deny` or `push.protect`"));
        }
        if !text.contains(':') && text.contains([' ', ',', '?', '[', '|', '{', '^']) {
            let message = format!("`{text}` is one name, in which only `*` is a wildcard");
            reader.warn(item.origin(), message);
        }
        Ok(text.into())
    };
    node.items()?.iter().map(glob).collect::<Result<_>>().map(Globs)
}

/// The lists under `keys`. A `deny` with none would deny only what cannot be read.
fn read_lists(
    (node, fields): (&Node, &Fields<'_>),
    keys: [&str; 3],
    role: Role,
    reader: &mut Reader,
) -> Result<[Globs; 3]> {
    let mut lists = [const { Globs(Vec::new()) }; 3];
    for (key, list) in keys.iter().zip(&mut lists) {
        *list = fields.read(key, |node| read_globs(node, reader))?.unwrap_or_default();
    }
    if role == Role::Deny && lists.iter().all(|list| list.0.is_empty()) {
        return Err(node
            .error("this denies no call")
            .help(format!("list some under `{}`", keys.join("`, `"))));
    }
    Ok(lists)
}

fn read_mcp(node: &Node, role: Role, reader: &mut Reader) -> Result<McpPattern> {
    let (fields, keys) = (node.fields(&MCP_PATTERN)?, ["tools", "resources", "prompts"]);
    let [tools, resources, prompts] = read_lists((node, &fields), keys, role, reader)?;
    Ok(McpPattern { tools, resources, prompts })
}

fn read_graphql(node: &Node, role: Role, reader: &mut Reader) -> Result<GraphQlPattern> {
    let (fields, keys) = (node.fields(&GRAPHQL_PATTERN)?, ["query", "mutation", "subscription"]);
    let [query, mutation, subscription] = read_lists((node, &fields), keys, role, reader)?;
    let repository =
        fields.parse("repository", |text| match text.split('/').collect::<Vec<_>>()[..] {
            _ if role == Role::Deny => Err("only an `allow` rule can have `repository`".to_owned()),
            [owner, name] if !owner.is_empty() && !name.is_empty() && !text.contains('*') => {
                Ok(text.into())
            }
            _ => Err(format!("`{text}` is not one OWNER/REPO")),
        })?;
    Ok(GraphQlPattern { query, mutation, subscription, repository })
}

/// Each text is parsed once, since presets repeat theirs for many hosts.
fn read_condition(node: &Node, takes_batches: bool, reader: &mut Reader) -> Result<Arc<Condition>> {
    let key = (node.text()?.to_owned(), takes_batches);
    if let Some(known) = reader.conditions.get(&key) {
        return Ok(known.clone());
    }
    if reader.conditions.len() >= MAX_CONDITIONS && !node.origin().is_builtin() {
        return Err(
            node.error(format!("a policy has at most {MAX_CONDITIONS} different expressions"))
        );
    }
    let parse =
        |text: &str| Condition::parse(text).map_err(|it| PolicyError::new(format!("`when`: {it}")));
    let condition = Arc::new(node.parse(parse)?.taking_batches(takes_batches));
    reader.conditions.insert(key, condition.clone());
    Ok(condition)
}
