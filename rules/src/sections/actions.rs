//! A task's `llm` and `push`, and the policy's `prices`.

use std::sync::Arc;

use lazaret_protocols::model::{Ability, Price};

use super::content::{NAMES, read_globs};
use super::{Reader, limits};
use crate::action::TaskActions;
use crate::error::Result;
use crate::rule::glob::Globs;
use crate::yaml::{Fields, Key, Node, Section, Shape};
use crate::{ModelRules, Money, Prices, PushRules};

pub(super) const LLM: Key = Key::optional(
    "llm",
    Shape::Either(&[Shape::Section(&MODEL_RULES), Shape::List(&Shape::Section(&MODEL_RULES))]),
    "What a model's provider may be asked to do. Of a list, each holds.",
);
pub(super) const PUSH: Key = Key::optional(
    "push",
    Shape::Either(&[Shape::Section(&PUSH_RULES), Shape::List(&Shape::Section(&PUSH_RULES))]),
    "What may change in a remote repository. Of a list, each holds.",
);
pub(super) const PRICES: Key = Key::optional(
    "prices",
    Shape::Named(&Shape::Section(&PRICE)),
    "For each model or glob, what a million tokens cost.",
);

const MODEL_RULES: Section = Section {
    keys: &[
        Key::optional(
            "hosted_tools",
            NAMES,
            "What the provider may do, as web_search. Default: none.",
        ),
        Key::optional("models", NAMES, "Globs of the models that may be used. Default: any."),
        Key::optional(
            "other_endpoints",
            Shape::Boolean,
            "Lets endpoints that Lazaret cannot read pass.",
        ),
    ],
};

const PUSH_RULES: Section = Section {
    keys: &[
        Key::optional("branches", NAMES, "Globs of the branches that may change. Default: all."),
        Key::optional(
            "protect",
            NAMES,
            "Those that may not. Default: main, master and the default branch.",
        ),
        Key::optional("force", Shape::Boolean, "Allows updates that are no fast-forward."),
        Key::optional("delete", Shape::Boolean, "Allows deleting refs."),
        Key::optional("tags", Shape::Boolean, "Allows tags and releases."),
        Key::optional(
            "merge",
            Shape::Boolean,
            "Allows approving and merging through the host's API.",
        ),
    ],
};

const PRICE: Section = Section {
    keys: &[
        Key::required("input", limits::MONEY, "It is the price of a million tokens read."),
        Key::required("output", limits::MONEY, "It is the price of a million tokens written."),
        Key::optional("cache_read", limits::MONEY, "For input from the cache. Default: as input."),
        Key::optional(
            "cache_write",
            limits::MONEY,
            "For input put in the cache. Default: as input.",
        ),
    ],
};

const MAX_PRICES: usize = 10_000;

pub(super) fn read(task: &Fields<'_>, reader: &mut Reader) -> Result<TaskActions> {
    let llm = task.read("llm", |node| all_of(node, |it| read_llm(it, reader), ModelRules::and))?;
    let push =
        task.read("push", |node| all_of(node, |it| read_push(it, reader), PushRules::and))?;
    Ok(TaskActions {
        llm: llm.map(Arc::new),
        push: push.map(Arc::new),
        prices: reader.prices.clone(),
    })
}

pub(super) fn read_prices(entries: &[(Node, Node)]) -> Result<Prices> {
    if let Some((extra, _)) = entries.get(MAX_PRICES) {
        return Err(extra.error(format!("a policy has at most {MAX_PRICES} prices")));
    }
    let price = |(model, node): &(Node, Node)| {
        let fields = node.fields(&PRICE)?;
        let dollars = |node: &Node| node.parse(Money::parse).map(Money::dollars);
        let (input, output) =
            (dollars(fields.require("input")?)?, dollars(fields.require("output")?)?);
        let (read, write) =
            (fields.read("cache_read", dollars)?, fields.read("cache_write", dollars)?);
        Ok((model.text()?.into(), Price::new(input, output, read, write)))
    };
    entries.iter().map(price).collect::<Result<_>>().map(Prices)
}

/// Reads one map, or a list of maps that all hold.
fn all_of<T>(node: &Node, read: impl FnMut(&Node) -> Result<T>, and: fn(T, T) -> T) -> Result<T> {
    let maps = if node.is_list() { node.items()? } else { std::slice::from_ref(node) };
    let each = maps.iter().map(read).collect::<Result<Vec<_>>>()?;
    let empty =
        || node.error("expected a map, found an empty list").help("write {} for the defaults");
    each.into_iter().reduce(and).ok_or_else(empty)
}

/// `llm: true` is an easy slip, and would otherwise be told only that a map is expected.
fn section<'a>(node: &'a Node, section: &'static Section) -> Result<Fields<'a>> {
    match node.text() {
        Ok(_) => Err(node
            .error("expected a map")
            .help("write {} for the defaults; to turn it off, leave it out")),
        Err(_) => node.fields(section),
    }
}

fn read_llm(node: &Node, reader: &mut Reader) -> Result<ModelRules> {
    let fields = section(node, &MODEL_RULES)?;
    let abilities: Vec<_> = Ability::ALL.iter().map(|it| (it.as_str(), *it)).collect();
    Ok(ModelRules {
        origin: node.origin().clone(),
        hosted_tools: fields
            .each("hosted_tools", |it| it.choice(&abilities))?
            .into_iter()
            .collect(),
        models: fields.read("models", |node| read_globs(node, reader))?.into_iter().collect(),
        other_endpoints: fields.is_on("other_endpoints")?,
    })
}

fn read_push(node: &Node, reader: &mut Reader) -> Result<PushRules> {
    let fields = section(node, &PUSH_RULES)?;
    let rules = PushRules {
        origin: node.origin().clone(),
        branches: fields
            .read("branches", |node| read_branches(node, reader))?
            .into_iter()
            .collect(),
        protect: fields.read("protect", |node| read_branches(node, reader))?,
        also_protect: Globs::default(),
        force: fields.is_on("force")?,
        delete: fields.is_on("delete")?,
        tags: fields.is_on("tags")?,
        merge: fields.is_on("merge")?,
    };
    let mut named = rules.branches.iter().flat_map(|globs| &globs.0).filter(|it| !it.contains('*'));
    if let Some(branch) = named.find(|branch| rules.is_protected(branch)) {
        let message = format!(
            "`{branch}` is protected all the same; to push to it, set `protect` without it"
        );
        reader.warn(node.origin(), message);
    }
    let may_push = |name: &&str| !rules.is_protected(name) && rules.is_listed(name);
    if rules.protect.as_ref().is_some_and(|it| !it.0.is_empty())
        && ["main", "master"].iter().all(may_push)
    {
        reader.warn(
            node.origin(),
            "`protect` takes the place of its default, so neither main nor master is protected",
        );
    }
    Ok(rules)
}

fn read_branches(node: &Node, reader: &mut Reader) -> Result<Globs> {
    let globs = read_globs(node, reader)?.0.into_iter().map(|glob| {
        let name = glob.strip_prefix("refs/heads/").unwrap_or(&glob);
        let is_part = |part: &str| part == "**" || !part.is_empty() && !part.contains("**");
        if name.split('/').all(is_part) && !name.contains([' ', '~', '^', ':', '?', '[', '\\']) {
            return Ok(name.into());
        }
        Err(node
            .error(format!("`{glob}` can match no branch"))
            .help("`*` matches inside one segment, and `**` whole segments, as in agent/**"))
    });
    globs.collect::<Result<_>>().map(Globs)
}
