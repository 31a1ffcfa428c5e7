//! A tool's `commands`.

use super::{Reader, files};
use crate::Command;
use crate::error::{PolicyError, Result};
use crate::tool::{ArgumentChecks, ListSchema, Rest};
use crate::yaml::{Fields, Key, Node, Section, Shape};

pub(super) const SHAPE: Shape =
    Shape::List(&Shape::Either(&[Shape::Text, WORD_LIST, Shape::Section(&COMMAND)]));
pub(super) const WORDS: Shape = Shape::Either(&[Shape::Text, WORD_LIST]);

const WORD_LIST: Shape = Shape::List(&Shape::Scalar);

const COMMAND: Section = Section {
    keys: &[
        Key::required("run", WORDS, "It is the program and its first arguments."),
        Key::optional("args", Shape::Section(&ARGS), "What may follow. Default: nothing."),
    ],
};

const ARGS: Section = Section {
    keys: &[
        Key::optional("match", Shape::Text, "A regular expression for a whole argument."),
        Key::optional("one_of", WORD_LIST, "The words that an argument may be."),
        Key::optional("under", WORDS, "The folders that a path may be in."),
        Key::optional("schema", Shape::Named(&Shape::Any), "A JSON Schema for the whole list."),
    ],
};

const ANY_MORE: &str = "...";
const SHELL_WORDS: [&str; 6] = ["&&", "||", "|", ">", ">>", "<"];
const MAX_COMMANDS: usize = 1000;

pub(super) fn read(node: &Node, reader: &mut Reader) -> Result<Vec<Command>> {
    match node.items()? {
        [] => Err(node.error("`commands` is empty, so the tool could run nothing")),
        items if items.len() > MAX_COMMANDS => {
            Err(node.error(format!("a tool has at most {MAX_COMMANDS} commands")))
        }
        items => items.iter().map(|item| read_command(item, reader)).collect(),
    }
}

/// A list of words, or text that is split as a shell would split it. There is at least one.
pub(super) fn read_words(node: &Node) -> Result<Vec<String>> {
    let words = if node.is_list() { texts(node.items()?)? } else { node.parse(split)? };
    if words.first().is_none_or(String::is_empty) {
        return Err(node.error("the command is empty"));
    }
    Ok(words)
}

fn read_command(node: &Node, reader: &mut Reader) -> Result<Command> {
    let (run, checks) = if node.is_map() {
        let fields = node.fields(&COMMAND)?;
        (fields.require("run")?, fields.read("args", |node| read_checks(node, reader))?)
    } else {
        (node, None)
    };
    let mut words = read_words(run)?;
    if let Some(word) = words.iter().find(|w| !run.is_list() && SHELL_WORDS.contains(&w.as_str())) {
        return Err(run
            .error(format!("no shell reads this command, so `{word}` would be a plain argument"))
            .help("list each command by itself, or write the words as a list"));
    }
    let is_open = words.pop_if(|last| last == ANY_MORE).is_some();
    if words.is_empty() || words.iter().any(|word| word == ANY_MORE) {
        return Err(run.error("`...` comes last, after a program").help("write \"pytest ...\""));
    }
    let rest = match (checks, is_open) {
        (None, false) => Rest::Nothing,
        (None, true) => Rest::Anything,
        (Some(checks), false) => Rest::Checked(Box::new(checks)),
        (Some(_), true) => return Err(run.error("a command has either `...` or `args`")),
    };
    Ok(Command { origin: node.origin().clone(), words, rest })
}

fn read_checks(node: &Node, reader: &mut Reader) -> Result<ArgumentChecks> {
    let fields = node.fields(&ARGS)?;
    let checks = ArgumentChecks {
        pattern: fields
            .parse("match", |text| reader.patterns.whole(text).map(|regex| (text.into(), regex)))?,
        one_of: texts(fields.items("one_of")?)?,
        under: read_folders(&fields)?,
        schema: fields.read("schema", |node| ListSchema::read(node, &mut reader.patterns))?,
    };
    if !checks.looks_at_each() && checks.schema.is_none() {
        return Err(node.error("`args` is empty").help("add match, one_of, under or schema"));
    }
    Ok(checks)
}

fn read_folders(fields: &Fields<'_>) -> Result<Vec<std::path::PathBuf>> {
    let folder = |node: &Node| node.parse(files::literal_path);
    match fields.get("under") {
        Some(one) if one.text().is_ok() => Ok(vec![folder(one)?]),
        _ => fields.each("under", folder),
    }
}

fn texts(items: &[Node]) -> Result<Vec<String>> {
    items.iter().map(|item| item.verbatim().map(String::from)).collect()
}

fn split(text: &str) -> Result<Vec<String>> {
    shlex::split(text).ok_or_else(|| PolicyError::new("the command has a quote that never closes"))
}
