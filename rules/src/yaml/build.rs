//! Trees that are made from other trees, and not read from a text.

use serde_json::Value as Json;

use super::{Node, Value};
use crate::Origin;
use crate::error::Result;

impl Node {
    pub(crate) fn scalar(origin: &Origin, text: impl Into<String>) -> Self {
        Self { origin: origin.clone(), value: Value::Text(text.into()) }
    }

    pub(crate) fn list(origin: &Origin, items: Vec<Node>) -> Self {
        Self { origin: origin.clone(), value: Value::List(items) }
    }

    pub(crate) fn map(origin: &Origin, entries: Vec<(Node, Node)>) -> Self {
        Self { origin: origin.clone(), value: Value::Map(entries) }
    }

    /// Every node has the same origin.
    pub(crate) fn from_json(origin: &Origin, json: &Json) -> Self {
        let node = |json| Self::from_json(origin, json);
        let value = match json {
            Json::Null => Value::Null(String::new()),
            Json::String(text) => Value::Text(text.clone()),
            Json::Array(items) => Value::List(items.iter().map(node).collect()),
            Json::Object(entries) => Value::Map(
                entries.iter().map(|(key, json)| (Self::scalar(origin, key), node(json))).collect(),
            ),
            other => Value::Text(other.to_string()),
        };
        Self { origin: origin.clone(), value }
    }

    /// Every single value becomes a string.
    pub(crate) fn to_json(&self) -> Json {
        match &self.value {
            Value::Null(_) => Json::Null,
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|(key, node)| (key.name(), node.to_json())).collect()
            }
        }
    }

    /// The same tree with each single value replaced. `replace` also gets the keys above it.
    pub(crate) fn map_text<'a>(
        &'a self,
        keys: &mut Vec<&'a str>,
        replace: &impl Fn(&[&str], &str) -> Result<String>,
    ) -> Result<Self> {
        let value = match &self.value {
            Value::Null(_) => self.value.clone(),
            Value::Text(text) => {
                Value::Text(replace(keys, text).map_err(|error| error.at(&self.origin))?)
            }
            Value::List(items) => Value::List(
                items.iter().map(|item| item.map_text(keys, replace)).collect::<Result<_>>()?,
            ),
            Value::Map(entries) => {
                let entries = entries.iter().map(|(key, node)| {
                    let replaced_key = key.map_text(&mut vec!["a key"], replace)?;
                    keys.push(key.name());
                    let node = node.map_text(keys, replace);
                    keys.pop();
                    Ok((replaced_key, node?))
                });
                Value::Map(entries.collect::<Result<_>>()?)
            }
        };
        Ok(Self { origin: self.origin.clone(), value })
    }

    /// Whether any single value in the tree is `wanted`.
    pub(crate) fn has_text(&self, wanted: &impl Fn(&str) -> bool) -> bool {
        match &self.value {
            Value::Null(_) => false,
            Value::Text(text) => wanted(text),
            Value::List(items) => items.iter().any(|item| item.has_text(wanted)),
            Value::Map(entries) => entries.iter().any(|(_, node)| node.has_text(wanted)),
        }
    }

    /// A key's text.
    pub(crate) fn name(&self) -> &str {
        self.verbatim().unwrap_or_default().trim()
    }

    /// A map's key of this name, and its value.
    pub(crate) fn entry(&self, name: &str) -> Option<&(Node, Node)> {
        self.entries().ok()?.iter().find(|(key, _)| key.name() == name)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Node> {
        self.entry(name).map(|(_, value)| value)
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<&mut Node> {
        let Value::Map(entries) = &mut self.value else { return None };
        entries.iter_mut().find(|(key, _)| key.name() == name).map(|(_, value)| value)
    }

    /// Takes an entry out of a map.
    pub(crate) fn remove(&mut self, name: &str) -> Option<Node> {
        let Value::Map(entries) = &mut self.value else { return None };
        let index = entries.iter().position(|(key, _)| key.name() == name)?;
        Some(entries.remove(index).1)
    }
}
