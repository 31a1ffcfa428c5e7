//! One policy made of several: an agent's profile, its user's, its project's, and flags.

mod merge;
mod print;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::error::{PolicyError, Result};
use crate::sections::files::{self, Hidden};
use crate::sections::{self, Reader, projects};
use crate::yaml::{self, Node};
use crate::{Additions, Adjustments, Origin, Policy, PolicyFile, Task, policy};

const DEFAULT_TASK: &str = "default";
/// The top-level sections that every part brings. A file's `tests` and `clients` name its own tasks.
const SECTIONS: [&str; 5] = ["secrets", "presets", "judges", "prices", "upstream"];
/// The keys of a profile that a file replaces.
const GUARDS: [&str; 2] = ["llm", "push"];

/// The parts of a policy with one task. Each file must be valid by itself.
#[derive(Clone)]
pub struct Composition {
    task: String,
    parts: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    root: Node,
    tasks: Vec<Node>,
    /// None for a part that Lazaret made.
    file: Option<(Arc<Policy>, PathBuf)>,
}

impl Composition {
    /// No parts yet, for a task of this name.
    pub fn new(task: &str) -> Self {
        Self { task: task.into(), parts: Vec::new() }
    }

    /// Adds defaults, which every file outranks: top-level sections, and the task's keys under `task`.
    pub fn add_defaults(&mut self, name: &str, part: &Json) {
        let root = Node::from_json(&Origin::flag(name), part);
        let place = self.parts.iter().take_while(|part| part.file.is_none()).count();
        let tasks = root.get("task").cloned().into_iter().collect();
        self.parts.insert(place, Part { root, tasks, file: None });
    }

    /// Adds the user's own policy: its task `default`, and its entries under `projects`.
    ///
    /// `projects` are the working folder's, and then those that it lies in. Each is the folder that
    /// names it, and the one at which the paths under `files` start.
    pub fn add_users(&mut self, file: &PolicyFile, projects: &[(&Path, &Path)]) -> Result<()> {
        self.add_file(file, |root| {
            let everywhere = root.get("tasks").and_then(|tasks| tasks.get(DEFAULT_TASK));
            let mut tasks = Vec::new();
            for (place, (_, top)) in projects.iter().enumerate() {
                let task =
                    if place == 0 { everywhere.cloned() } else { everywhere.and_then(only_hide) };
                tasks.extend(task.map(|task| (*top, task)));
            }
            // The innermost comes last, and so wins.
            for (place, (name, top)) in projects.iter().enumerate().rev() {
                let is_new = projects[..place].iter().all(|(inner, _)| inner != name);
                let entries = projects::entries_for(root, name).into_iter().filter(|_| is_new);
                tasks.extend(entries.map(|task| (*top, task.clone())));
            }
            Ok(tasks)
        })
    }

    /// Adds a project's policy: the `named` task, or else the one called `agent` or `default`, or
    /// the only one. The paths under `files` start at `base`.
    pub fn add_projects(
        &mut self,
        file: &PolicyFile,
        (named, agent): (Option<&str>, &str),
        base: &Path,
    ) -> Result<()> {
        self.add_file(file, |root| {
            let entries = root.get("tasks").map_or(Ok(&[][..]), Node::entries)?;
            let tasks = entries.iter().map(|(key, task)| (key.name().into(), task)).collect();
            let has = |name: &&str| entries.iter().any(|(key, _)| key.name() == *name);
            match named.or([agent, DEFAULT_TASK].into_iter().find(has)) {
                None if entries.is_empty() => Ok(Vec::new()),
                name => Ok(vec![(base, Node::clone(policy::choose(&tasks, name)?))]),
            }
        })
    }

    /// Whether a file defines a secret of this name.
    pub fn defines_secret(&self, name: &str) -> bool {
        self.parts
            .iter()
            .any(|part| part.root.get("secrets").and_then(|all| all.get(name)).is_some())
    }

    /// The policy and its task, with what the flags add.
    pub fn build(
        &self,
        additions: &Additions,
        adjustments: &Adjustments,
    ) -> Result<(Policy, Arc<Task>)> {
        let mut reader = Reader::new(Path::new("/"));
        let mut hidden = Vec::new();
        for part in &self.parts {
            let Some((_, folder)) = &part.file else { continue };
            part.root.warn_of_lookalikes(&mut reader.warnings);
            reader.add_file(&part.root, folder)?;
            for node in part.tasks.iter().filter_map(|task| task.get("files")) {
                hidden.push(Hidden { origin: node.origin().clone(), files: files::read(node)? });
            }
        }
        let root = self.merged(None)?;
        let run = sections::Run { task: None, additions, adjustments, hidden: &hidden };
        let document = sections::read(&root, Some(run), &mut reader)?;
        let parts: Vec<_> =
            self.parts.iter().flat_map(|part| &part.file).map(|it| &*it.0).collect();
        let policy = Policy::composed(document, reader.warnings, &print::text(&root), &parts);
        adjustments.check_no_secret(&policy)?;
        let task = policy.choose_task(None)?.clone();
        Ok((policy, task))
    }

    /// The same as YAML, in which each line names where it came from.
    pub fn print(&self, additions: &Additions, adjustments: &Adjustments) -> Result<String> {
        self.build(additions, adjustments)?;
        let flags = Node::from_json(&Origin::flag("flags"), &print::flags(additions, adjustments));
        let mut text = print::text(&self.merged(Some(&flags))?);
        let vaults = self.parts.iter().filter_map(|part| part.root.entry("vault").cloned());
        text.extend(vaults.map(|entry| print::text(&Node::map(flags.origin(), vec![entry]))));
        Ok(text)
    }

    /// `choose` returns its tasks, each after the folder at which its paths start.
    fn add_file<'a>(
        &mut self,
        file: &PolicyFile,
        choose: impl FnOnce(&Node) -> Result<Vec<(&'a Path, Node)>>,
    ) -> Result<()> {
        let alone = Arc::new(Policy::from_file(file)?);
        let root = yaml::load(file.text(), &Origin::file(file.path()))?;
        let tasks = choose(&root)?.into_iter().map(|(base, task)| with_paths_from(base, task));
        let tasks = tasks.collect::<Result<_>>()?;
        self.parts.push(Part { root, tasks, file: Some((alone, file.folder().into())) });
        Ok(())
    }

    fn merged(&self, flags: Option<&Node>) -> Result<Node> {
        let origin = Origin::flag("");
        let entry = |name: &str, value| (Node::scalar(&origin, name), value);
        let empty = || Node::map(&origin, Vec::new());
        let (mut root, mut task) = (Node::from_json(&origin, &json!({"version": 1})), empty());
        let of_files = || self.parts.iter().filter(|it| it.file.is_some()).flat_map(|it| &it.tasks);
        let flags = flags.map(|root| Part {
            root: root.clone(),
            tasks: root.get("task").cloned().into_iter().collect(),
            file: None,
        });
        for part in self.parts.iter().chain(&flags) {
            let sections = SECTIONS.iter().filter_map(|name| part.root.entry(name).cloned());
            root = merge::sections(&root, &Node::map(&origin, sections.collect()))?;
            for mut own in part.tasks.iter().cloned() {
                let is_replaced = |key: &&str| of_files().any(|task| task.get(key).is_some());
                if part.file.is_none() {
                    GUARDS.into_iter().filter(is_replaced).for_each(|key| drop(own.remove(key)));
                }
                let others = self.parts.iter().filter(|other| !std::ptr::eq(*other, part));
                for other in others.flat_map(|it| &it.tasks) {
                    change_tools(&mut own, |tool| merge::tool_under(tool, other))?;
                }
                task = merge::tasks(&task, &own)?;
            }
        }
        let tasks = entry("tasks", Node::map(&origin, vec![entry(&self.task, task)]));
        merge::sections(&root, &Node::map(&origin, vec![tasks]))
    }
}

/// A task with nothing but this one's `files.hide`.
fn only_hide(task: &Node) -> Option<Node> {
    let (key, files) = task.entry("files")?;
    let files = Node::map(files.origin(), vec![files.entry("hide")?.clone()]);
    Some(Node::map(task.origin(), vec![(key.clone(), files)]))
}

/// Makes the paths under `files` mean the same from any working folder.
fn with_paths_from(base: &Path, mut task: Node) -> Result<Node> {
    let whole = |item: &Node| {
        let path: PathBuf = base.join(item.parse(files::literal_path)?).components().collect();
        let unfit =
            || PolicyError::new(format!("{} is not UTF-8", path.display())).at(item.origin());
        Ok(Node::scalar(item.origin(), path.to_str().ok_or_else(unfit)?))
    };
    for key in ["write", "read", "hide"] {
        if let Some(list) = task.get_mut("files").and_then(|files| files.get_mut(key)) {
            *list =
                Node::list(list.origin(), list.items()?.iter().map(whole).collect::<Result<_>>()?);
        }
    }
    change_tools(&mut task, |tool| with_paths_from(base, tool))?;
    Ok(task)
}

fn change_tools(task: &mut Node, change: impl Fn(Node) -> Result<Node>) -> Result<()> {
    let Some(tools) = task.get_mut("tools") else { return Ok(()) };
    let changed =
        tools.entries()?.iter().map(|(key, tool)| Ok((key.clone(), change(tool.clone())?)));
    *tools = Node::map(tools.origin(), changed.collect::<Result<_>>()?);
    Ok(())
}
