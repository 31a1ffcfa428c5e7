//! The policy's `tasks`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::access::{self, WrittenGrants};
use super::isolation::{self, Isolation};
use super::presets::Catalog;
use super::templates::Declarations;
use super::{
    Reader, actions, env, files, grants, limits, monitor, ports, rules, shared_limits, tools,
};
use crate::action::TaskActions;
use crate::error::Result;
use crate::rule::{Role, RuleSet};
use crate::task::check_no_way_round;
use crate::yaml::{Key, Node, Section, Shape};
use crate::{
    Files, KeyValues, Limits, MonitorSpec, Param, Publish, Rule, Service, SharedLimit, Task,
    Upstream, params, parse_duration,
};

pub(super) const SHAPE: Shape = Shape::Named(&Shape::Section(&TASK));

pub(super) const MODE: Shape = Shape::OneOf(&["enforce", "observe"]);

const TASK: Section = Section {
    keys: &[
        Key::optional(
            "params",
            Shape::Named(&Shape::Text),
            "Values that each sandbox is given, each with the expression that it must match.",
        ),
        access::PRESETS,
        grants::SECRETS,
        grants::ALLOW,
        grants::DENY,
        Key::optional(
            "background",
            rules::SHAPE,
            "Traffic whose refusal is expected, and raises no question.",
        ),
        actions::LLM,
        actions::PUSH,
        Key::optional("env", env::SHAPE, "Variables for the sandbox, taken as written."),
        Key::optional("files", files::SHAPE, "Changes to the sandbox's view of the files."),
        Key::optional(
            "isolation",
            isolation::SHAPE,
            "With gvisor, commands run on gVisor's kernel.",
        ),
        Key::optional("nested", Shape::Boolean, "Whether the command may start its own sandbox."),
        Key::optional("services", ports::SERVICES, "Names for ports of the host, as db: 5432."),
        Key::optional(
            "publish",
            ports::PUBLISH,
            "Ports to show on the host, as 3000 or 8080:3000.",
        ),
        Key::optional("limits", limits::SHAPE, "The budgets of each sandbox."),
        Key::optional(
            "shared_limits",
            shared_limits::SHAPE,
            "Budgets for all sandboxes with the same value of a parameter.",
        ),
        Key::optional("tools", tools::SHAPE, "Sets of commands, each with its own grants."),
        Key::optional("tools_only", Shape::Boolean, "Refuses a command that names no tool."),
        Key::optional("monitor", monitor::SHAPE, "The threshold and the action of each signal."),
        Key::optional("ask_timeout", Shape::Text, "How long `ask` holds a request. Default: 2m."),
        Key::optional(
            "mode",
            MODE,
            "With observe, unlisted public names pass and are marked. Default: enforce.",
        ),
    ],
};

/// Over all tasks, with a preset counted once for each task that uses it.
const MAX_RULES: usize = 250_000;

pub(super) type ParsedTasks = BTreeMap<String, ParsedTask>;

/// A task as written, to which the flags of `run` may still add.
#[derive(Default)]
pub(super) struct ParsedTask {
    pub(super) access: WrittenGrants,
    pub(super) nested: bool,
    pub(super) isolation: Isolation,
    pub(super) services: Vec<Service>,
    pub(super) publish: Vec<Publish>,
    pub(super) env: Vec<env::Variable>,
    pub(super) files: Files,
    redacts_dotenv: bool,
    background: Vec<Arc<Rule>>,
    pub(super) limits: Limits,
    shared_limits: Vec<SharedLimit>,
    pub(super) values: KeyValues,
    actions: TaskActions,
    tools: Vec<tools::ParsedTool>,
    tools_only: bool,
    observer: Option<Arc<Rule>>,
    ask_timeout: Option<Duration>,
    monitor: MonitorSpec,
}

pub(super) fn read(
    entries: &[(Node, Node)],
    declared: &Declarations<'_>,
    catalog: &mut Catalog<'_>,
    reader: &mut Reader,
) -> Result<ParsedTasks> {
    let parsed_tasks = entries.iter().map(|(key, node)| {
        let name = super::name_of(key, "task", "-_.")?;
        let params = declared.params_of(name);
        let filled = (!params.is_empty()).then(|| params::fill(node, params, None)).transpose()?;
        let node = filled.as_ref().unwrap_or(node);
        Ok((name.into(), ParsedTask::read(node, params, catalog, reader)?))
    });
    parsed_tasks.collect()
}

/// Folds each task's presets in, and checks what only the whole task can show.
pub(super) fn finish(
    parsed_tasks: ParsedTasks,
    upstream: &Arc<Upstream>,
) -> Result<BTreeMap<String, Arc<Task>>> {
    if parsed_tasks.values().map(ParsedTask::weight).sum::<usize>() > MAX_RULES {
        return Err(format!("with their presets, the tasks have over {MAX_RULES} rules").into());
    }
    let tasks = parsed_tasks.into_iter().map(|(name, parsed)| {
        let task = parsed.finish(name.as_str().into(), upstream)?;
        Ok((name, Arc::new(task)))
    });
    tasks.collect()
}

impl ParsedTask {
    pub(super) fn read(
        node: &Node,
        params: &[Param],
        catalog: &mut Catalog<'_>,
        reader: &mut Reader,
    ) -> Result<Self> {
        let fields = &node.fields(&TASK)?;
        let monitor = fields.read("monitor", monitor::read)?.unwrap_or_default();
        let mut parsed = Self {
            access: WrittenGrants::read(fields, catalog, reader)?,
            nested: fields.is_on("nested")?,
            isolation: fields.read("isolation", isolation::read)?.unwrap_or_default(),
            env: env::read(fields.entries("env")?)?,
            files: fields.read("files", files::read)?.unwrap_or_default(),
            redacts_dotenv: fields.read("files", files::read_dotenv)?.flatten().unwrap_or(false),
            background: fields.each("background", |node| rules::read(node, Role::Deny, reader))?,
            limits: fields.read("limits", limits::read)?.unwrap_or_default(),
            shared_limits: shared_limits::read(fields.items("shared_limits")?, params)?,
            actions: actions::read(fields, reader)?,
            tools: tools::read(fields.entries("tools")?, &monitor, catalog, reader)?,
            tools_only: fields.is_on("tools_only")?,
            observer: fields.read("mode", |node| read_mode(node, "public name", reader))?.flatten(),
            ask_timeout: fields.parse("ask_timeout", parse_duration)?,
            monitor,
            ..Self::default()
        };
        if let Some(node) = fields.get("tools_only").filter(|_| parsed.tools_only)
            && parsed.tools.is_empty()
        {
            return Err(node.error("with `tools_only` and no `tools`, the task could run nothing"));
        }
        for (name, address) in fields.entries("services")? {
            ports::add_service(&mut parsed.services, name, address)?;
        }
        for node in fields.items("publish")? {
            ports::add_publish(&mut parsed.publish, node)?;
        }
        Ok(parsed)
    }

    pub(super) fn finish(self, name: Arc<str>, upstream: &Arc<Upstream>) -> Result<Task> {
        let task = Task {
            files: self.files,
            redacts_dotenv: self.redacts_dotenv,
            background: Arc::new(RuleSet::denying(self.background)),
            nested: self.nested,
            isolation: self.isolation,
            limits: self.limits,
            shared_limits: self.shared_limits.into(),
            values: self.values,
            actions: self.actions,
            services: self.services,
            publish: self.publish,
            tools_only: self.tools_only,
            observer: self.observer,
            approval_timeout: self.ask_timeout,
            monitor: self.monitor,
            ..self.access.into_task(name, upstream, &self.env)?
        };
        check_no_way_round(&task)?;
        let tools = self.tools.into_iter().map(|tool| tool.finish(&task, &self.env));
        Ok(Task { tools: tools.collect::<Result<_>>()?, ..task })
    }

    /// A measure of the memory and time that the task takes. Each tool repeats its `deny`.
    fn weight(&self) -> usize {
        let inherited = self.access.all().map(|grants| grants.deny.len()).sum::<usize>();
        let tools = self.tools.iter().map(|tool| tool.access.weight() + inherited + self.env.len());
        self.access.weight() + tools.sum::<usize>()
    }
}

/// The rule that admits unlisted names, if the mode asks for one.
pub(super) fn read_mode(
    node: &Node,
    passing: &str,
    reader: &mut Reader,
) -> Result<Option<Arc<Rule>>> {
    if !node.choice(&[("enforce", false), ("observe", true)])? {
        return Ok(None);
    }
    let message = format!(
        "`mode: observe` lets every unlisted {passing} through, so data can be sent anywhere"
    );
    reader.warn(node.origin(), message);
    Ok(Some(Arc::new(Rule::observing(node.origin()))))
}
