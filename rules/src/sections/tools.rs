//! A task's `tools`.

use std::sync::Arc;

use super::access::{self, WrittenGrants};
use super::presets::Catalog;
use super::{Reader, commands, env, grants, limits};
use crate::error::{PolicyError, Result};
use crate::task::check_no_way_round;
use crate::yaml::{Key, Node, Section, Shape};
use crate::{Command, Limits, Origin, Task, Tool};

pub(super) const SHAPE: Shape = Shape::Named(&Shape::Section(&TOOL));

const TOOL: Section = Section {
    keys: &[
        Key::optional("description", Shape::Text, "What the tool is for, as an agent is told."),
        Key::required("commands", commands::SHAPE, "It lists what the tool may run."),
        Key::optional("spawns", Shape::List(&Shape::Text), "Other programs that those may start."),
        access::PRESETS,
        grants::SECRETS,
        grants::ALLOW,
        grants::DENY,
        Key::optional("limits", limits::SHAPE, "The tool's own budgets, inside the task's."),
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
    limits: Limits,
}

pub(super) fn read(
    entries: &[(Node, Node)],
    catalog: &mut Catalog<'_>,
    reader: &mut Reader,
) -> Result<Vec<ParsedTool>> {
    if let Some((extra, _)) = entries.get(MAX_TOOLS) {
        return Err(extra.error(format!("a task has at most {MAX_TOOLS} tools")));
    }
    let drafts = entries.iter().map(|(key, node)| {
        let fields = node.fields(&TOOL)?;
        Ok(ParsedTool {
            name: super::name_of(key, "tool", "-_.")?.into(),
            origin: key.origin().clone(),
            description: fields.read("description", Node::text)?.map(String::from),
            commands: commands::read(fields.require("commands")?, reader)?,
            spawns: fields.each("spawns", |node| node.parse(parse_program))?,
            access: WrittenGrants::read(&fields, catalog, reader)?,
            limits: fields.read("limits", limits::read)?.unwrap_or_default(),
        })
    });
    drafts.collect()
}

impl ParsedTool {
    /// Places the tool inside its task.
    pub(super) fn finish(self, task: &Task, env: &[env::Variable]) -> Result<Arc<Tool>> {
        if task.nested && !self.spawns.is_empty() {
            return Err(PolicyError::new("`spawns` cannot be enforced in a `nested` sandbox")
                .at(&self.origin)
                .help("remove one of the two: an inner sandbox could run any program"));
        }
        let mut access = self.access;
        access.grants.deny.extend_from_slice(task.deny());
        access.grants.withheld.include(&task.withheld);
        let name = format!("{}/{}", task.name, self.name).into();
        let own = Task {
            files: task.files.clone(),
            redacts_dotenv: task.redacts_dotenv,
            nested: task.nested,
            limits: self.limits.inside(&task.limits),
            shared_limits: task.shared_limits.clone(),
            values: task.values.clone(),
            approval_timeout: task.approval_timeout,
            monitor: task.monitor.clone(),
            actions: task.actions.clone(),
            ..access.into_task(name, &task.restrictions.upstream, env)?
        };
        check_no_way_round(&own)?;
        let Self { name, description, commands, spawns, .. } = self;
        Ok(Arc::new(Tool { name, description, commands, spawns, task: Arc::new(own) }))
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
