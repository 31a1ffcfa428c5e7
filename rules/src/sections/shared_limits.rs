//! A task's `shared_limits`.

use std::fmt;
use std::time::Duration;

use super::limits;
use crate::error::{PolicyError, Result};
use crate::units::parse_count;
use crate::yaml::{Key, Node, Section, Shape};
use crate::{Limits, Money, Param, Size, parse_duration, parse_size};

pub(super) const SHAPE: Shape = Shape::List(&Shape::Section(&SHARED_LIMIT));

const SHARED_LIMIT: Section = Section {
    keys: &[
        Key::required(
            "by",
            Shape::Either(&[Shape::Text, Shape::List(&Shape::Text)]),
            "It names the parameters. Sandboxes with the same values share the limit.",
        ),
        Key::optional("rate", Shape::Text, "Their requests together, such as 600/min."),
        limits::BURST,
        Key::optional("upload", limits::SIZE, "All that they may send in one period."),
        Key::optional("tokens", limits::SIZE, "All that their model calls may use in one period."),
        Key::optional("spend", limits::MONEY, "All that those may cost in one period."),
        Key::optional("per", Shape::Text, "The period, such as 1d. Days begin at midnight UTC."),
    ],
};

const MAX_SHARED_LIMITS: usize = 16;
const PERIODS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(366 * 86_400);

/// What all sandboxes with the same values of some parameters may use together.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SharedLimit {
    /// The names of those parameters, sorted.
    pub by: Vec<String>,
    /// It has only `rate`, `upload`, `tokens` and `spend`.
    pub limits: Limits,
    /// The period after which all but the rate start afresh. It is set if there is any such limit.
    pub per: Option<Duration>,
}

pub(super) fn read(items: &[Node], params: &[Param]) -> Result<Vec<SharedLimit>> {
    if let Some(extra) = items.get(MAX_SHARED_LIMITS) {
        return Err(extra.error(format!("a task has at most {MAX_SHARED_LIMITS} shared limits")));
    }
    let mut all = Vec::<SharedLimit>::new();
    for node in items {
        let limit = read_one(node, params)?;
        if all.iter().any(|it| it.by == limit.by && it.per.is_some() && it.per == limit.per) {
            return Err(node
                .error("an earlier entry has the same `by` and `per`")
                .help("join them"));
        }
        all.push(limit);
    }
    Ok(all)
}

fn read_one(node: &Node, params: &[Param]) -> Result<SharedLimit> {
    let fields = node.fields(&SHARED_LIMIT)?;
    let by = fields.require("by")?;
    let names = if by.is_list() { by.items()? } else { std::slice::from_ref(by) };
    let mut names: Vec<_> =
        names.iter().map(|it| it.parse(|name| declared(name, params))).collect::<Result<_>>()?;
    names.sort();
    names.dedup();
    let limits = Limits {
        rate: limits::read_rate(&fields)?,
        upload: fields.parse("upload", parse_size)?,
        tokens: fields.parse("tokens", parse_count)?,
        spend: fields.parse("spend", Money::parse)?,
        ..Limits::default()
    };
    let per = fields.parse("per", parse_period)?;
    match (limits.upload.is_some() || limits.counts_tokens(), per) {
        _ if names.is_empty() => Err(by.error("`by` names no parameter")),
        (true, None) => Err(node.error("a shared budget needs a period").help("add `per: 1d`")),
        (false, _) if limits.rate.is_none() => {
            Err(node.error("this limits nothing").help("add `rate`, `upload`, `tokens` or `spend`"))
        }
        (has_budget, _) => Ok(SharedLimit { by: names, limits, per: per.filter(|_| has_budget) }),
    }
}

fn declared(name: &str, params: &[Param]) -> Result<String> {
    match params.iter().any(|param| param.name() == name) {
        true => Ok(name.into()),
        false => Err(PolicyError::unknown("parameter", name, params.iter().map(Param::name))),
    }
}

fn parse_period(text: &str) -> Result<Duration, String> {
    let period = Some(parse_duration(text)?).filter(|period| PERIODS.contains(period));
    period.ok_or_else(|| "`per` is from 1s to 366d".into())
}

impl fmt::Display for SharedLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Limits { rate, upload, tokens, spend, .. } = &self.limits;
        let parts = [
            rate.map(|rate| rate.to_string()),
            upload.map(|bytes| format!("upload {}", Size(bytes))),
            tokens.map(|tokens| format!("{tokens} tokens")),
            spend.map(|money| money.to_string()),
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(", "))?;
        self.per.iter().try_for_each(|per| write!(f, " in {per:?}"))?;
        write!(f, " for each {}", self.by.join(" and "))
    }
}
