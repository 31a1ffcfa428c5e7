//! The entries of `allow`, `deny` and `to`, as text or as a map.

use std::sync::Arc;

use super::{Reader, content, judges, limits, sql};
use crate::error::Result;
use crate::rule::{Conditions, ParsedRule, QueryPattern, Role, parse_methods};
use crate::traffic::Methods;
use crate::yaml::{Fields, Key, Node, Section, Shape};
use crate::{Rule, Scheme};

pub(super) const SHAPE: Shape = Shape::List(&Shape::Either(&[Shape::Text, Shape::Section(&RULE)]));

const KEEP_ESCAPED_SLASHES: &str = "keep_escaped_slashes";

const RULE: Section = Section {
    keys: &[
        Key::required("url", Shape::Text, "It is [METHODS ][scheme://]host[:port][/path]."),
        Key::optional(
            "methods",
            Shape::Either(&[Shape::Text, Shape::List(&Shape::Text)]),
            "The methods that match, with WS for a WebSocket. Default: all.",
        ),
        Key::optional("query", Shape::Named(&Shape::Scalar), "Parameter names, each with a glob."),
        content::MCP,
        content::GRAPHQL,
        sql::SQL,
        content::WHEN,
        content::API,
        content::PACKAGES,
        limits::RATE,
        limits::BURST,
        Key::optional("judge", Shape::Text, "The judge that must also allow each request."),
        Key::optional("ask", Shape::Boolean, "Holds each request until a person answers."),
        Key::optional(
            KEEP_ESCAPED_SLASHES,
            Shape::Boolean,
            "For a deny: the origin never takes %2F for a slash.",
        ),
    ],
};

pub(super) fn read(node: &Node, role: Role, reader: &mut Reader) -> Result<Arc<Rule>> {
    let draft = if node.is_map() {
        read_map(&node.fields(&RULE)?, role, reader)?
    } else {
        read_text(node)?
    };
    if !node.origin().is_builtin() {
        draft.doubts(role).into_iter().for_each(|doubt| reader.warn(node.origin(), doubt));
    }
    let rule = draft.finish(role, node.origin()).map_err(|error| error.at(node.origin()))?;
    if !node.is_map() || !node.fields(&RULE)?.is_on(KEEP_ESCAPED_SLASHES)? {
        return Ok(Arc::new(rule));
    }
    match role {
        Role::Deny => Ok(Arc::new(rule.keeping_escaped_slashes())),
        _ => Err(node
            .error(format!("only a `deny` rule can have `{KEEP_ESCAPED_SLASHES}`"))
            .help("write the escape out, as in /projects/*%2F*")),
    }
}

fn read_text(node: &Node) -> Result<ParsedRule> {
    if node.is_list() {
        return Err(node
            .error("expected a rule, found a list")
            .help("a rule that starts with `[` needs quotes, as in \"[2001:db8::1]\""));
    }
    node.parse(ParsedRule::parse)
}

fn read_map(fields: &Fields<'_>, role: Role, reader: &mut Reader) -> Result<ParsedRule> {
    let mut draft = read_text(fields.require("url")?)?;
    if let Some(node) = fields.get("methods") {
        if draft.methods.is_some() {
            return Err(node
                .error("`url` already lists methods")
                .help("keep one of the two lists"));
        }
        draft.methods = Some(read_methods(node)?);
    }
    draft.query = fields.read("query", |node| read_query(node, role))?;
    draft.content = content::read(fields, role, reader)?;
    if let Some(node) = fields.get("sql") {
        let is_postgres = draft.scheme == Some(Scheme::Postgres);
        let misplaced = || {
            node.error("only a postgres rule can have `sql`")
                .help("write postgres://USER@HOST/DATABASE")
        };
        draft.login.as_mut().filter(|_| is_postgres).ok_or_else(misplaced)?.statements =
            Some(sql::read(node, role)?);
    }
    let mut conditions =
        ["rate", "judge", "ask", "api", "packages"].into_iter().filter(|_| role != Role::Allow);
    if let Some((key, node)) = conditions.find_map(|key| Some((key, fields.get(key)?))) {
        return Err(node.error(format!("only an `allow` rule can have `{key}`")).help("remove it"));
    }
    draft.conditions = Conditions {
        rate: limits::read_rate(fields)?,
        judge: fields.read("judge", |node| judges::find(&reader.judges, node))?,
        asks: fields.is_on("ask")?,
        api: fields.read("api", content::read_api)?,
        packages: fields.read("packages", |node| content::read_packages(node, reader))?,
    };
    Ok(draft)
}

fn read_methods(node: &Node) -> Result<Methods> {
    let lists = if node.text().is_ok() { std::slice::from_ref(node) } else { node.items()? };
    if lists.is_empty() {
        return Err(node.error("`methods` is empty").help("list some, or leave it out for all"));
    }
    lists.iter().try_fold(Methods::NONE, |all, list| Ok(all | list.parse(parse_methods)?))
}

fn read_query(node: &Node, role: Role) -> Result<QueryPattern> {
    let entries = node.entries()?;
    if !node.is_map() || entries.is_empty() && role == Role::Deny {
        return Err(node.error("`query` is empty").help("name a parameter, or leave it out"));
    }
    let globs = entries.iter().map(|(name, glob)| {
        glob.text().map_err(|error| error.help("write \"*\" for any value, or \"\" for none"))?;
        Ok((name.verbatim()?.to_owned(), glob.verbatim()?.to_owned()))
    });
    Ok(QueryPattern(globs.collect::<Result<_>>()?))
}
