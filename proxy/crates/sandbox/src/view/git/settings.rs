//! Writes the settings that git has only inside.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::config::{Config, header, line, split_key};

/// It answers git with what the index holds.
pub(super) const HIDDEN_FILTER: &str = "lazaret-hidden";
/// It fails, so that git stores nothing.
pub(super) const UNTRACKED_FILTER: &str = "lazaret-untracked";
const REFUSE: &str = "{ echo lazaret: %f is hidden, so git cannot store it >&2; false; }";

/// The text of a git configuration file.
#[derive(Default)]
pub struct GitSettings(String);

impl GitSettings {
    /// Each key in a file's text, with its value, as far as the text is well formed.
    pub fn parse(text: &str) -> Vec<(String, Option<String>)> {
        Config::parse(text).into_pairs().collect()
    }

    /// Adds a value. `key` is as `git config --list` prints it; with no value, it is true.
    pub fn add(&mut self, key: &str, value: Option<&str>) {
        self.0 += &header(key);
        self.0 += &line(split_key(key).2, value);
    }

    /// Includes a file in the working tree whose own `.git` folder this is, and in no other.
    pub fn include_in(&mut self, git_folder: &Path, file: &str) {
        self.add(&format!("includeIf.gitdir:{}.path", glob(git_folder)), Some(file));
    }

    /// Another working tree of the repository has the same attributes and the real file, which is
    /// told from a stand-in by being writable. gVisor knows that only once a file is opened.
    pub(super) fn define_filters(&mut self) {
        let from_index = format!("git cat-file blob :0:%f 2>/dev/null || {REFUSE}");
        for (filter, answer) in [(HIDDEN_FILTER, &*from_index), (UNTRACKED_FILTER, REFUSE)] {
            let clean =
                format!("if test -w %f && true 2>/dev/null >>%f; then cat; else {answer}; fi");
            for (name, value) in [("clean", &*clean), ("smudge", "cat"), ("required", "true")] {
                self.add(&format!("filter.{filter}.{name}"), Some(value));
            }
        }
    }
}

impl From<GitSettings> for Vec<u8> {
    fn from(settings: GitSettings) -> Self {
        settings.0.into()
    }
}

/// The line of an ignore file that matches this path from the top, and nothing else.
pub(super) fn ignore_line(path: &Path) -> String {
    format!("/{}\n", glob(path).replace(' ', "\\ "))
}

/// The line of an attributes file that gives this file, or all in this folder, to a filter alone.
pub(super) fn attribute_line(path: &Path, is_folder: bool, filter: &str) -> String {
    let quoted = glob(path).replace('\\', "\\\\").replace('"', "\\\"");
    let below = if is_folder { "/**" } else { "" };
    format!("\"/{quoted}{below}\" filter={filter} -text -ident -working-tree-encoding\n")
}

/// A byte that cannot be written in a line of text is matched by `?`.
fn glob(path: &Path) -> String {
    let mut pattern = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            let _ = match c {
                '*' | '?' | '[' | '\\' => write!(pattern, "\\{c}"),
                _ => pattern.write_char(if c.is_ascii_control() { '?' } else { c }),
            };
        }
        pattern.extend(chunk.invalid().iter().map(|_| '?'));
    }
    pattern
}
