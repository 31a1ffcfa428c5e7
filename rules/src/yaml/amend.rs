//! Edits a YAML text in place, so that its comments and its layout stay.

use serde_json::Value as Json;

use super::{Node, load};
use crate::Origin;
use crate::error::{PolicyError, Result};
use crate::yaml_writer::{flow, indented};

const INDENT: usize = 2;

/// `text` with the entries and list items of `additions` that it lacks. It changes no value that is
/// there, and fails where the layout leaves no safe place for a new one.
pub fn amend(text: &str, additions: &Json) -> Result<String> {
    let origin = Origin::flag("the policy");
    let additions = Node::from_json(&origin, additions).to_json();
    let mut text = text.to_owned();
    loop {
        let root = load(&text, &origin)?;
        let mut path = Vec::new();
        let Some(piece) = first_missing(&root.to_json(), &additions, &mut path)? else {
            return Ok(text);
        };
        let expected = with_piece(root.to_json(), &path, &piece);
        let means_just_that = |edited: &String| {
            load(edited, &origin).is_ok_and(|root| is_same(&root.to_json(), &expected))
        };
        text = insert(&text, &root, &path, &piece).filter(means_just_that).ok_or_else(|| {
            PolicyError::new(format!("there is no safe place to add to `{}`", path.join(".")))
                .help(format!("add this by hand: {}", flow(&piece)))
        })?;
    }
}

/// `text` with `word` in the place of the single value at `path`.
pub fn replace_word(text: &str, path: &[&str], word: &str) -> Result<String> {
    let origin = Origin::flag("the policy");
    let root = load(text, &origin)?;
    let mut expected = root.to_json();
    let mut edit = || {
        let (last, above) = path.split_last()?;
        let (key, old) = above.iter().try_fold(&root, |node, name| node.get(name))?.entry(last)?;
        let (after_key, old) = (end_of_key(text, key)?, old.verbatim().ok()?);
        let start = after_key + text[after_key..].find(old)?;
        *path.iter().fold(&mut expected, |json, key| &mut json[key]) = word.into();
        let edited = [&text[..start], word, &text[start + old.len()..]].concat();
        load(&edited, &origin).is_ok_and(|root| root.to_json() == expected).then_some(edited)
    };
    edit().ok_or_else(|| {
        PolicyError::new(format!("there is no safe way to change `{}`", path.join(".")))
            .help(format!("make it `{word}` by hand"))
    })
}

/// A map of one entry or a list of one item, which belongs at `path`.
fn first_missing(have: &Json, want: &Json, path: &mut Vec<String>) -> Result<Option<Json>> {
    match (have, want) {
        (Json::Object(_) | Json::Null, Json::Object(entries)) => {
            for (key, value) in entries {
                let Some(present) = have.get(key) else {
                    return Ok(Some([(key, value.clone())].into_iter().collect()));
                };
                path.push(key.clone());
                if let Some(piece) = first_missing(present, value, path)? {
                    return Ok(Some(piece));
                }
                path.pop();
            }
            Ok(None)
        }
        (Json::Array(_) | Json::Null, Json::Array(items)) => {
            let is_missing = |item: &&Json| have.as_array().is_none_or(|all| !all.contains(item));
            Ok(items.iter().find(is_missing).map(|item| Json::Array(vec![item.clone()])))
        }
        _ if have == want => Ok(None),
        _ => Err(PolicyError::new(format!("`{}` already has another value", path.join(".")))),
    }
}

fn with_piece(mut root: Json, path: &[String], piece: &Json) -> Json {
    match (path.iter().fold(&mut root, |json, key| &mut json[key]), piece.clone()) {
        (Json::Object(entries), Json::Object(new)) => entries.extend(new),
        (Json::Array(items), Json::Array(new)) => items.extend(new),
        (empty, new) => *empty = new,
    }
    root
}

/// An item that is added in brackets comes first, so the order of a list does not count.
fn is_same(one: &Json, other: &Json) -> bool {
    match (one, other) {
        (Json::Array(one), Json::Array(other)) => {
            one.len() == other.len() && other.iter().all(|item| one.contains(item))
        }
        (Json::Object(one), Json::Object(other)) => {
            let has =
                |(key, value): (&String, &Json)| one.get(key).is_some_and(|it| is_same(it, value));
            one.len() == other.len() && other.iter().all(has)
        }
        _ => one == other,
    }
}

fn insert(text: &str, root: &Node, path: &[String], piece: &Json) -> Option<String> {
    let (mut key, mut value) = (None, root);
    for name in path {
        let entry = value.entry(name)?;
        (key, value) = (Some(&entry.0), &entry.1);
    }
    let after_key = key.map_or(Some(0), |key| end_of_key(text, key))?;
    let start = after_key + skipped(&text[after_key..]);
    let splice = |from: usize, to: usize, new: &str| [&text[..from], new, &text[to..]].concat();

    if !value.is_null() && text[start..].starts_with(['[', '{']) {
        let written = flow(piece);
        let is_empty = text[start + 1..].trim_start().starts_with([']', '}']);
        let comma = if is_empty { "" } else { ", " };
        return Some(splice(
            start + 1,
            start + 1,
            &[&written[1..written.len() - 1], comma].concat(),
        ));
    }
    let null = value.verbatim().ok().filter(|null| !null.is_empty());
    if let Some(null) = null {
        return Some(splice(start, start + null.len(), &flow(piece)));
    }
    let (margin, end) = match value.is_null() {
        true => (key?.origin().column()? - 1 + INDENT, end_of_line(text, after_key)),
        false => end_of_block(text, start),
    };
    let gap = if text[..end].ends_with('\n') { "" } else { "\n" };
    let gap = if key.is_none() { format!("{gap}\n") } else { gap.into() };
    let lines = gap + &indented(piece, margin);
    Some(splice(end, end, &if text.contains("\r\n") { lines.replace('\n', "\r\n") } else { lines }))
}

/// Where the colon after a key ends.
fn end_of_key(text: &str, key: &Node) -> Option<usize> {
    let lines = text.split_inclusive('\n').take(key.origin().line()? - 1);
    let line = lines.map(str::len).sum::<usize>();
    let start = line + text[line..].char_indices().nth(key.origin().column()? - 1)?.0;
    let name = start + text[start..].find(key.name())? + key.name().len();
    Some(name + text[name..].find(':')? + 1)
}

/// The length of the blanks, comments and document marks at the start.
fn skipped(text: &str) -> usize {
    let mut rest = text.trim_start();
    while rest.starts_with(['#', '%']) || rest.starts_with("---") {
        rest = rest[end_of_line(rest, 0)..].trim_start();
    }
    text.len() - rest.len()
}

fn end_of_line(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |at| from + at + 1)
}

/// The column of the list or map that begins at `start`, and where its last line ends.
fn end_of_block(text: &str, start: usize) -> (usize, usize) {
    let margin = start - text[..start].rfind('\n').map_or(0, |at| at + 1);
    let is_list = text[start..].starts_with('-');
    let mut end = end_of_line(text, start);
    let mut position = end;
    for line in text[end..].split_inclusive('\n') {
        position += line.len();
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let is_marker = line.starts_with("---") || line.starts_with("...");
        if is_marker || indent < margin || indent == margin && is_list && !content.starts_with('-')
        {
            break;
        }
        end = position;
    }
    (margin, end)
}
