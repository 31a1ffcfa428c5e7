//! A command that prints a secret.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{PolicyError, Result};
use crate::parse_duration;
use crate::sections::Reader;
use crate::yaml::{Fields, Key, Shape};

pub(super) const ARGV: Key = Key::optional(
    "exec",
    Shape::Either(&[Shape::Text, Shape::List(&Shape::Scalar)]),
    "A command that prints the value. It runs outside the sandbox, with no shell.",
);
pub(super) const TIMEOUT: Key =
    Key::optional("timeout", Shape::Text, "How long the command may take. Default: 30s.");

const MAX_TIMEOUT: Duration = Duration::from_secs(600);

/// A command that runs outside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exec {
    /// The program and its arguments. Never empty.
    pub argv: Vec<String>,
    /// How long it may take.
    pub timeout: Duration,
}

impl Exec {
    /// Leaves time to approve a password manager's prompt.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

    pub(super) fn parse(line: &str, reader: &Reader) -> Result<Self> {
        let words =
            split_words(line).ok_or("the command has a quote that is not closed".to_owned())?;
        let is_operator = |word: &String| ["|", "||", "&&", ";", "<", ">"].contains(&word.as_str());
        if words.iter().any(is_operator) {
            return Err(PolicyError::new("no shell runs this command")
                .help("write {exec: [sh, -c, \"…\"]}, or pick from JSON with `field`"));
        }
        Self::new(words, reader)
    }

    /// The command runs in `/`, so words that are plainly paths are made absolute here.
    fn new(words: Vec<String>, reader: &Reader) -> Result<Self> {
        if words.first().is_none_or(String::is_empty) {
            return Err(PolicyError::new("the command is empty"));
        }
        let anchor = |(index, word): (usize, String)| {
            let is_path = ["./", "../", "~/"].iter().any(|start| word.starts_with(start));
            if is_path || (index == 0 && word.contains('/')) {
                let path = reader.path(word.strip_prefix("./").unwrap_or(&word))?;
                return Ok(path.to_string_lossy().into_owned());
            }
            Ok(word)
        };
        let argv = words.into_iter().enumerate().map(anchor).collect::<Result<_>>()?;
        Ok(Self { argv, timeout: Self::DEFAULT_TIMEOUT })
    }

    /// The files that its words name.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.argv.iter().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file())
    }
}

pub(super) fn read(fields: &Fields<'_>, reader: &Reader) -> Result<Exec> {
    let node = fields.require("exec")?;
    let exec = if node.is_list() {
        let words = fields.each("exec", |word| word.verbatim().map(str::to_owned))?;
        Exec::new(words, reader).map_err(|error| error.at(node.origin()))?
    } else {
        node.parse(|line| Exec::parse(line, reader))?
    };
    let timeout = fields.read("timeout", |node| node.parse(parse_timeout))?;
    Ok(Exec { timeout: timeout.unwrap_or(exec.timeout), ..exec })
}

/// Splits at blanks that are outside quotes, and expands nothing. `None` if a quote stays open.
pub fn split_words(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for character in line.chars() {
        match (quote, character) {
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == character => quote = None,
            (None, _) if character.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let timeout = parse_duration(text)?;
    if timeout > MAX_TIMEOUT { Err("`timeout` is at most 10m".into()) } else { Ok(timeout) }
}

impl fmt::Display for Exec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |word: &String| match word.is_empty() || word.contains([' ', '"', '\'']) {
            true => format!("{word:?}"),
            false => word.clone(),
        };
        f.write_str(&self.argv.iter().map(quote).collect::<Vec<_>>().join(" "))
    }
}
