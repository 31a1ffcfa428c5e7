//! A task's `params`, and how their values get into the task and its secrets.
//!
//! Values go into the parsed tree, never into YAML text, and only where they cannot be syntax.

mod position;
pub(crate) mod stand_in;

use std::fmt;

use regex::Regex;

use self::position::{Position, Reference, names_an_address};
use crate::KeyValues;
use crate::error::{PolicyError, Result};
use crate::tool::Patterns;
use crate::yaml::Node;

const MAX_PARAMS: usize = 16;
const MAX_NAME_BYTES: usize = 32;

/// A value that each sandbox of a task is given when it is made.
#[derive(Clone, Debug)]
pub struct Param {
    name: String,
    expression: String,
    pattern: Regex,
}

impl Param {
    /// What `${…}` calls it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The regular expression that a whole value must match.
    pub fn expression(&self) -> &str {
        &self.expression
    }

    /// Whether a value matches it.
    pub fn accepts(&self, value: &str) -> bool {
        self.pattern.is_match(value)
    }

    pub(crate) fn read_all(entries: &[(Node, Node)], patterns: &mut Patterns) -> Result<Vec<Self>> {
        if let Some((extra, _)) = entries.get(MAX_PARAMS) {
            return Err(extra.error(format!("a task has at most {MAX_PARAMS} parameters")));
        }
        let params = entries.iter().map(|(key, node)| {
            let name = key.text()?;
            if !is_name(name) {
                return Err(key.error(format!("`{name}` cannot be the name of a parameter")).help(
                    format!(
                        "start with a small letter, and use up to {MAX_NAME_BYTES} of those, \
                         digits and `_`"
                    ),
                ));
            }
            let expression = node
                .text()
                .map_err(|error| error.help("write an expression in quotes, as \"[a-z0-9-]+\""))?;
            let pattern = node.parse(|text| patterns.whole(text))?;
            Ok(Self { name: name.into(), expression: expression.into(), pattern })
        });
        params.collect()
    }

    /// Whether the expression asks for this very character, and does not merely let anything pass.
    fn spells(&self, wanted: char) -> bool {
        // Inside a class: whether it is negated.
        let (mut characters, mut class) = (self.expression.chars().peekable(), None);
        while let Some(character) = characters.next() {
            let literal = match (class, character) {
                (_, '\\') => characters.next(),
                (None, '[') => {
                    class = Some(characters.next_if_eq(&'^').is_some());
                    None
                }
                (Some(_), ']') => class.take().and(None),
                (None, '.') => None,
                _ => Some(character),
            };
            if literal == Some(wanted) && class != Some(true) {
                return true;
            }
        }
        false
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, matching {}", self.name, self.expression)
    }
}

/// Each parameter needs a value that matches, and each value a parameter.
pub(crate) fn check_values(task: &str, params: &[Param], values: &KeyValues) -> Result<()> {
    if let Some((name, _)) = values.iter().find(|(name, _)| find(params, name).is_err()) {
        return Err(match params {
            [] => format!("task {task} takes no parameters, but is given `{name}`").into(),
            _ => unknown(params, name),
        });
    }
    for param @ Param { name, expression, .. } in params {
        let Some(value) = values.get(name) else {
            return Err(PolicyError::new(format!("task {task} needs the parameter `{name}`"))
                .help(format!("give it a value that matches {expression}")));
        };
        if !param.accepts(value) {
            return Err(format!("the parameter `{name}` must match {expression}").into());
        }
    }
    Ok(())
}

/// A task or a secret with each `${name}` replaced: by its value, or with none by a stand-in.
pub(crate) fn fill(node: &Node, params: &[Param], values: Option<&KeyValues>) -> Result<Node> {
    node.map_text(&mut Vec::new(), &|keys, text| match keys {
        ["params", ..] | ["tools", _, "description"] => Ok(text.into()),
        _ => fill_text(keys, text, params, values),
    })
}

/// The first of `params` that a tree refers to.
pub(crate) fn first_used<'a>(node: &Node, params: &'a [Param]) -> Option<&'a Param> {
    params
        .iter()
        .find(|param| node.has_text(&|text| text.contains(&format!("${{{}}}", param.name))))
}

fn fill_text(
    keys: &[&str],
    text: &str,
    params: &[Param],
    values: Option<&KeyValues>,
) -> Result<String> {
    let (mut filled, mut rest, mut host_param) = (String::new(), text, None);
    while let Some((start, (name, after))) =
        rest.split_once("${").and_then(|(start, tail)| Some((start, tail.split_once('}')?)))
    {
        let is_meant = is_name(name) || find(params, &name.trim().to_lowercase()).is_ok();
        if !is_meant || start.ends_with('$') {
            // `${HOME}` is a shell's, and `$${name}` is an escape.
            filled.extend([start, if is_meant { "{" } else { "${" }]);
            rest = &rest[start.len() + 2..];
            continue;
        }
        let param = find(params, name)?;
        filled += start;
        let reference = Reference { keys, before: filled.trim_start(), after };
        let position = reference.position()?;
        let value = match values.and_then(|values| values.get(name)) {
            Some(value) => match reference.objection(param, value) {
                Some(why) => return Err(unusable(name, keys, why)),
                None => value.to_owned(),
            },
            None => stand_in::of(
                name,
                position == Position::Repository || position == Position::Path && param.spells('/'),
            ),
        };
        if matches!(position, Position::Host | Position::Labels) && keys.last() != Some(&"presets")
        {
            host_param = Some(name);
        }
        filled += &value;
        rest = after;
    }
    filled += rest;
    match host_param.filter(|_| names_an_address(&filled)) {
        Some(name) => {
            Err(unusable(name, keys, "a host with a parameter is a name, not an address"))
        }
        None => Ok(filled),
    }
}

fn find<'a>(params: &'a [Param], name: &str) -> Result<&'a Param> {
    params.iter().find(|param| param.name == name).ok_or_else(|| unknown(params, name))
}

fn unknown(params: &[Param], name: &str) -> PolicyError {
    PolicyError::unknown("parameter", name, params.iter().map(Param::name))
}

fn unusable(name: &str, keys: &[&str], why: &str) -> PolicyError {
    format!("the value of the parameter `{name}` cannot stand in `{}`: {why}", keys.join("."))
        .into()
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}
