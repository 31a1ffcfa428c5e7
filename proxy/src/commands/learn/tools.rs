//! What a trail says that a task's tools ran, as `commands` and `spawns`.

use std::collections::BTreeMap;

use lazaret_monitor::Event;
use lazaret_rules::yaml_writer::{flow, quoted};

use super::paths::Seen;

/// A policy admits no more commands for one tool.
const MAX_COMMANDS: usize = 1000;

/// Each entry as YAML.
#[derive(Default)]
pub(super) struct ToolLesson {
    pub(super) commands: BTreeMap<String, Seen>,
    pub(super) spawns: BTreeMap<String, Seen>,
}

impl ToolLesson {
    pub(super) fn add(&mut self, line: &Event) -> Result<(), &'static str> {
        const UNNAMEABLE: &str = "that no entry of a tool can name exactly";
        let command = line.whole_command().ok_or(UNNAMEABLE)?;
        let (list, entry) = if line.is_of_descendant() {
            let entry = line.spawns.as_ref().unwrap_or(&command[0]);
            let is_one = !entry.contains(['*', '…']) && (entry.contains('/') || is_plain(entry));
            (&mut self.spawns, (is_one && is_literal(entry)).then(|| quoted(entry)))
        } else if self.commands.len() == MAX_COMMANDS {
            return Err("commands past the 1000th of a tool");
        } else {
            let is_exact = !command[0].is_empty() && command.iter().all(|word| is_literal(word));
            let entry = match command.iter().all(|word| is_plain(word)) {
                true => quoted(&command.join(" ")),
                false => flow(&command.into()),
            };
            (&mut self.commands, is_exact.then_some(entry))
        };
        list.entry(entry.ok_or(UNNAMEABLE)?).or_default().add(Seen::of(line));
        Ok(())
    }
}

/// Whether a policy would take it as it is, and not for more.
fn is_literal(word: &str) -> bool {
    word != "..." && !word.contains("${") && !word.contains(['\0', char::REPLACEMENT_CHARACTER])
}

/// Whether it needs no quotes in a command.
fn is_plain(word: &str) -> bool {
    crate::commands::log::timeline::quoted(word) == word
}
