//! Looks into, and changes, a manifest whose shape nobody has checked.

use anyhow::Context;
use serde_json::{Map, Value, json};

/// The items of a list. Anything else has none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string. Anything else is the empty one.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The item of a list that has this name.
pub(crate) fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    items(list).iter().find(|item| item["name"] == name)
}

/// Whether a switch is anything but absent or false, so that a doubtful one counts as on.
pub(crate) fn is_on(switch: &Value) -> bool {
    !matches!(switch, Value::Null | Value::Bool(false))
}

/// The map under `key`, made if there is none. The caller may assign to its keys.
pub(crate) fn map<'a>(parent: &'a mut Value, key: &str) -> anyhow::Result<&'a mut Value> {
    let child = child(parent, key, Map::new().into())?;
    child.is_object().then_some(child).with_context(|| format!("`{key}` must be a map"))
}

/// The list of maps under `key`, made if there is none.
pub(crate) fn list<'a>(parent: &'a mut Value, key: &str) -> anyhow::Result<&'a mut Vec<Value>> {
    let list = child(parent, key, json!([]))?.as_array_mut();
    list.filter(|list| list.iter().all(Value::is_object))
        .with_context(|| format!("`{key}` must be a list of maps"))
}

/// An entry of a container's `env`.
pub(crate) fn variable(name: &str, value: &str) -> Value {
    json!({"name": name, "value": escaped(value)})
}

/// For a variable or an argument, in which Kubernetes would read `$(NAME)` as a reference.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('$', "$$")
}

pub(crate) fn unescaped(text: &str) -> String {
    text.replace("$$", "$")
}

fn child<'a>(parent: &'a mut Value, key: &str, empty: Value) -> anyhow::Result<&'a mut Value> {
    let parent = parent.as_object_mut().with_context(|| format!("`{key}` must be in a map"))?;
    let child = parent.entry(key).or_insert(Value::Null);
    if child.is_null() {
        *child = empty;
    }
    Ok(child)
}
