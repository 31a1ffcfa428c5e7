//! A trail's requests, sorted by who made them and where they went.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lazaret_monitor::{Event, Kind};
use lazaret_rules::{Additions, Host, Policy, PolicyError, Task, builtin_preset, narrowest_rule};

use super::actions::Actions;
use super::logins::Logins;
use super::paths::{Paths, Seen};
use super::tools::ToolLesson;

/// Hosts, methods and path segments together.
const MAX_ENTRIES: usize = 500_000;
const MAX_SECRET_NAMES: usize = 256;

/// All that a trail teaches.
pub(super) struct Lessons {
    /// Takes everything, if the user asked for one preset.
    preset: Option<String>,
    pub(super) by_owner: BTreeMap<Owner, Lesson>,
    left_out: BTreeMap<&'static str, u64>,
    entries: usize,
    /// Tries each site's rule, so that no name of a sandbox's choosing can spoil the draft.
    blank: Arc<Task>,
}

/// The section that gets the rules.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Preset(String),
    Task(String),
}

#[derive(Default)]
pub(super) struct Lesson {
    pub(super) builtin_presets: BTreeSet<String>,
    pub(super) secrets: BTreeSet<String>,
    pub(super) actions: Actions,
    pub(super) logins: Logins,
    pub(super) tools: BTreeMap<Arc<str>, ToolLesson>,
    pub(super) sites: BTreeMap<(Host, u16), Site>,
}

/// One host and port.
#[derive(Default)]
pub(super) struct Site {
    /// By a rule for the whole site, and by method.
    pub(super) requests: BTreeMap<(String, String), Paths>,
    /// The rule for connections in which no request was seen.
    pub(super) tunnel: Option<(String, Seen)>,
}

impl Lessons {
    pub(super) fn new(preset: Option<String>) -> Result<Self, PolicyError> {
        let (_, blank) = Policy::for_run(None, None, &Additions::default())?;
        Ok(Self { preset, by_owner: BTreeMap::new(), left_out: BTreeMap::new(), entries: 0, blank })
    }

    pub(super) fn take(&mut self, line: &Event) {
        if !self.is_over_limit()
            && let Err(why) = self.learn(line)
        {
            let count = self.left_out.entry(why).or_default();
            *count = count.saturating_add(Seen::of(line).total());
        }
    }

    /// Gives a tool that has only `spawns` the command that started them.
    pub(super) fn complete_tool(&mut self, line: &Event) {
        let task =
            line.task.as_ref().and_then(|it| self.by_owner.get_mut(&Owner::Task(it.to_string())));
        let tool = task.zip(line.tool.as_ref()).and_then(|(task, name)| task.tools.get_mut(name));
        let _ = tool.filter(|tool| tool.commands.is_empty()).map(|tool| tool.add(line));
    }

    /// A tool needs a command, unless it is merged with one that has some.
    pub(super) fn drop_tools_without_commands(&mut self, is_merged: bool) {
        for lesson in self.by_owner.values_mut() {
            lesson
                .tools
                .retain(|_, it| !it.commands.is_empty() || is_merged && !it.spawns.is_empty());
        }
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.entries > MAX_ENTRIES
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_owner.is_empty()
    }

    /// How many requests each cause kept out of the draft.
    pub(super) fn left_out(&self) -> &BTreeMap<&'static str, u64> {
        &self.left_out
    }

    fn learn(&mut self, line: &Event) -> Result<(), &'static str> {
        const UNNAMEABLE: &str = "that no rule can name exactly";
        if line.is_denied() && !line.lacks_a_rule() {
            return Err("refused for another reason than a missing rule");
        }
        if line.kind == Kind::Exec {
            let (task, tool) = line.task.as_ref().zip(line.tool.clone()).ok_or("of no task")?;
            self.entries += 1;
            return self
                .lesson(Owner::Task(task.to_string()))
                .tools
                .entry(tool)
                .or_default()
                .add(line);
        }
        let owner = self.owner(line).ok_or("of no task")?;
        let to = line.likely_destination().ok_or(UNNAMEABLE)?;
        let is_task = matches!(owner, Owner::Task(_));
        if let Some(name) = builtin_preset_of(line).filter(|_| is_task) {
            let lesson = self.lesson(owner);
            lesson.actions.note_for_task(line);
            self.entries += usize::from(lesson.builtin_presets.insert(name));
            return Ok(());
        }

        if let Some(login) = line.login() {
            self.blank
                .granting(&login.to_string())
                .map_err(|_| "to a place that no rule can allow")?;
            let lesson = self.lesson(owner);
            lesson.note_secrets(line);
            self.entries += lesson.logins.add(login, line);
            return Ok(());
        }
        let site_rule = narrowest_rule(None, &to, None);
        self.blank.granting(&site_rule).map_err(|_| "to a place that no rule can allow")?;
        let is_read = line.kind == Kind::Request && to.scheme.is_http();
        let request = is_read.then(|| {
            let (method, path) = line.rule_method().zip(line.whole_path())?;
            // Where the narrowest rule drops a part, the sandbox could choose to widen the draft.
            let rule = narrowest_rule(Some(method), &to, Some(path));
            let (_, target) =
                rule.strip_prefix(method)?.strip_prefix(' ')?.split_at(site_rule.len());
            let exact = &target[target.find('/')?..];
            Some((method, exact.to_owned()))
        });
        let request = request.map(|request| request.ok_or(UNNAMEABLE)).transpose()?;

        let lesson = self.lesson(owner);
        if is_task {
            lesson.actions.note_for_task(line);
        }
        if let Some(added) = request.as_ref().and_then(|(_, path)| {
            lesson
                .actions
                .note_model_call(&site_rule, path, line)
                .or_else(|| lesson.actions.note_calls(&site_rule, path, line))
        }) {
            self.entries += added;
            return Ok(());
        }
        lesson.note_secrets(line);
        let mut entries = usize::from(!lesson.sites.contains_key(&(to.host.clone(), to.port)));
        let site = lesson.sites.entry((to.host.clone(), to.port)).or_default();
        match request {
            Some((method, path)) => {
                // With its port, an address and a path never read as a range.
                let has_port = to.host.ip().is_none() || to.scheme.default_port() != Some(to.port);
                let base = if has_port { site_rule } else { format!("{site_rule}:{}", to.port) };
                let paths = site.requests.entry((base, method.into())).or_default();
                entries += paths.add(&path, matches!(method, "GET" | "HEAD"), Seen::of(line));
            }
            None => site.tunnel.get_or_insert((site_rule, Seen::default())).1.add(Seen::of(line)),
        }
        self.entries += entries;
        Ok(())
    }

    /// A tool's rules become a preset, since the trail may lack the commands that a tool needs.
    fn owner(&self, line: &Event) -> Option<Owner> {
        Some(match (&self.preset, line.task.as_ref()?, &line.tool) {
            (Some(name), ..) => Owner::Preset(name.clone()),
            (None, task, Some(tool)) => Owner::Preset(format!("{task}/{tool}")),
            (None, task, None) => Owner::Task(task.to_string()),
        })
    }

    fn lesson(&mut self, owner: Owner) -> &mut Lesson {
        self.by_owner.entry(owner).or_default()
    }
}

impl Lesson {
    fn note_secrets(&mut self, line: &Event) {
        let room = MAX_SECRET_NAMES.saturating_sub(self.secrets.len());
        self.secrets.extend(line.secrets.iter().take(room).map(ToString::to_string));
    }
}

fn builtin_preset_of(line: &Event) -> Option<String> {
    line.rule
        .as_ref()?
        .builtin_preset()
        .filter(|name| builtin_preset(name).is_ok())
        .map(str::to_owned)
}
