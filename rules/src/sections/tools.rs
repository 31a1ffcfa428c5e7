//! A task's `tools`.

use std::path::{Component, PathBuf};
use std::sync::Arc;

use super::access::{self, WrittenGrants};
use super::presets::Catalog;
use super::{Reader, commands, env, files, grants, limits, monitor, tasks};
use crate::error::{PolicyError, Result};
use crate::task::check_no_way_round;
use crate::yaml::{Fields, Key, Node, Section, Shape};
use crate::{CallVariable, Command, Files, Limits, MonitorSpec, Origin, Rule, Task, Tool};

pub(super) const SHAPE: Shape = Shape::Named(&Shape::Section(&TOOL));

const TEXTS: Shape = Shape::List(&Shape::Text);

const TOOL: Section = Section {
    keys: &[
        Key::optional("description", Shape::Text, "What the tool is for, as an agent is told."),
        Key::optional("commands", commands::SHAPE, "What it may run. Required unless it observes."),
        Key::optional("spawns", TEXTS, "Other programs that those may start."),
        Key::optional("folders", TEXTS, "Folders in or below which a call may start."),
        Key::optional(
            "variables",
            Shape::Either(&[TEXTS, Shape::Named(&Shape::Text)]),
            "Variables that a call may set: names, or each with an expression for its value.",
        ),
        access::PRESETS,
        grants::SECRETS,
        grants::ALLOW,
        grants::DENY,
        Key::optional("env", env::SHAPE, "The tool's own variables, over the task's."),
        Key::optional("files", files::SHAPE, "The tool's own changes to the task's view."),
        Key::optional("limits", limits::SHAPE, "The tool's own budgets, inside the task's."),
        Key::optional("monitor", monitor::SHAPE, "The tool's own signals, over the task's."),
        Key::optional(
            "mode",
            tasks::MODE,
            "With observe, unlisted commands, programs and public names pass and are marked.",
        ),
    ],
};

const MAX_TOOLS: usize = 256;

/// A tool as written.
pub(super) struct ParsedTool {
    pub(super) access: WrittenGrants,
    name: Arc<str>,
    origin: Origin,
    description: Option<String>,
    commands: Vec<Command>,
    spawns: Vec<String>,
    folders: Vec<PathBuf>,
    variables: Vec<CallVariable>,
    env: Vec<env::Variable>,
    files: Files,
    redacts_dotenv: Option<bool>,
    limits: Limits,
    monitor: MonitorSpec,
    observer: Option<Arc<Rule>>,
}

pub(super) fn read(
    entries: &[(Node, Node)],
    tasks_monitor: &MonitorSpec,
    catalog: &mut Catalog<'_>,
    reader: &mut Reader,
) -> Result<Vec<ParsedTool>> {
    if let Some((extra, _)) = entries.get(MAX_TOOLS) {
        return Err(extra.error(format!("a task has at most {MAX_TOOLS} tools")));
    }
    let drafts = entries.iter().map(|(key, node)| {
        let fields = node.fields(&TOOL)?;
        let passing = "command, program and public name";
        let observer = fields.read("mode", |it| tasks::read_mode(it, passing, reader))?.flatten();
        let commands = match fields.get("commands") {
            Some(list) if observer.is_none() || !list.items()?.is_empty() => {
                commands::read(list, reader)?
            }
            _ if observer.is_some() => Vec::new(),
            _ => {
                return Err(node.error("`commands` is missing").help(
                    "list what the tool may run, or give it `mode: observe` and use `lazaret learn`",
                ));
            }
        };
        let own_monitor = fields.read("monitor", |it| monitor::read_tools(it, tasks_monitor))?;
        Ok(ParsedTool {
            name: super::name_of(key, "tool", "-_.")?.into(),
            origin: key.origin().clone(),
            description: fields.read("description", Node::text)?.map(String::from),
            commands,
            spawns: fields.each("spawns", |node| node.parse(parse_program))?,
            folders: fields.each("folders", |node| node.parse(parse_folder))?,
            variables: read_variables(&fields, reader)?,
            access: WrittenGrants::read(&fields, catalog, reader)?,
            env: env::read(fields.entries("env")?)?,
            files: fields.read("files", files::read)?.unwrap_or_default(),
            redacts_dotenv: fields.read("files", files::read_dotenv)?.flatten(),
            limits: fields.read("limits", limits::read)?.unwrap_or_default(),
            monitor: own_monitor.unwrap_or_else(|| tasks_monitor.clone()),
            observer,
        })
    });
    drafts.collect()
}

impl ParsedTool {
    /// Places the tool inside its task.
    pub(super) fn finish(self, task: &Task, tasks_env: &[env::Variable]) -> Result<Arc<Tool>> {
        if task.nested && !self.spawns.is_empty() {
            return Err(PolicyError::new("`spawns` cannot be enforced in a `nested` sandbox")
                .at(&self.origin)
                .help("remove one of the two: an inner sandbox could run any program"));
        }
        let mut access = self.access;
        access.grants.deny.extend_from_slice(task.deny());
        access.grants.withheld.include(&task.withheld);
        let name = format!("{}/{}", task.name, self.name).into();
        let env = env::overlaid(tasks_env, self.env);
        let own = Task {
            files: self
                .files
                .over(&task.files, files::plain)
                .map_err(|error| error.at(&self.origin))?,
            redacts_dotenv: self.redacts_dotenv.unwrap_or(task.redacts_dotenv),
            nested: task.nested,
            isolation: task.isolation,
            limits: self.limits.inside(&task.limits),
            shared_limits: task.shared_limits.clone(),
            values: task.values.clone(),
            approval_timeout: task.approval_timeout,
            monitor: self.monitor,
            observer: self.observer,
            actions: task.actions.clone(),
            ..access.into_task(name, &task.restrictions.upstream, &env)?
        };
        check_no_way_round(&own)?;
        let is_secret = |it: &&CallVariable| own.secrets.iter().any(|s| **s.name() == it.name);
        if let Some(CallVariable { name, .. }) = self.variables.iter().find(is_secret) {
            return Err(PolicyError::new(format!("`{name}` is both a variable and a secret"))
                .at(&self.origin)
                .help("remove it from `variables`: the tool gets the secret's placeholder there"));
        }
        let Self { name, description, commands, spawns, folders, variables, files, .. } = self;
        let task = Arc::new(own);
        Ok(Arc::new(Tool { name, description, commands, spawns, folders, variables, files, task }))
    }
}

fn read_variables(fields: &Fields<'_>, reader: &mut Reader) -> Result<Vec<CallVariable>> {
    let name = |node: &Node| match node.parse(env::variable_name)? {
        name if name == "PATH" => Err(node
            .error("a call cannot set `PATH`, which says what the tool's programs are")
            .help("set it under the tool's `env`")),
        name => Ok(name),
    };
    let Some(map) = fields.get("variables").filter(|node| node.is_map()) else {
        return fields.each("variables", |it| Ok(CallVariable { name: name(it)?, pattern: None }));
    };
    let variables = map.entries()?.iter().map(|(key, value)| {
        let pattern =
            value.parse(|text| reader.patterns.whole(text).map(|it| (text.into(), it)))?;
        Ok(CallVariable { name: name(key)?, pattern: Some(pattern) })
    });
    variables.collect()
}

fn parse_folder(text: &str) -> Result<PathBuf> {
    let folder = files::literal_path(text)?;
    match folder.components().all(|it| matches!(it, Component::CurDir | Component::Normal(_))) {
        true => Ok(folder),
        false => Err(PolicyError::new(format!("`{text}` is not in the working folder"))
            .help("write a relative path, or `.` for every folder")),
    }
}

fn parse_program(text: &str) -> Result<String> {
    let has_arguments = text.contains(char::is_whitespace) && !text.contains('/');
    if text.is_empty() || has_arguments || text.contains(['*', '\0']) {
        return Err(PolicyError::new(format!("`{text}` is not one program"))
            .help("write a name such as python3, or a path, with no arguments or wildcards"));
    }
    Ok(text.into())
}
