//! Tasks with `params`. Each is read once with stand-ins, and again for each set of values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::grants::Grants;
use super::presets::Catalog;
use super::secrets::{self, Secrets};
use super::tasks::ParsedTask;
use super::{Reader, presets};
use crate::error::{PolicyError, Result, Warning};
use crate::params::{self, stand_in};
use crate::yaml::Node;
use crate::{KeyValues, Param, SecretSpec, Source, Task, Upstream};

/// A task as it is written, and what is needed to read it again.
pub(crate) struct Template {
    pub(crate) params: Vec<Param>,
    node: Node,
    /// Those of its secrets that have parameters, as they are written.
    secrets: Vec<(Node, Node)>,
    rest: Arc<RestOfPolicy>,
}

/// What a task can refer to.
struct RestOfPolicy {
    secrets: Secrets,
    /// Those that are the same for all values.
    fixed_presets: BTreeMap<String, Arc<Grants>>,
    /// The file's presets that grant a secret with a parameter.
    open_presets: Vec<(Node, Node)>,
    reader: Reader,
    upstream: Arc<Upstream>,
}

/// The file's tasks, and the `params` of those that have some.
pub(super) struct Declarations<'a> {
    tasks: &'a [(Node, Node)],
    params: BTreeMap<&'a str, Vec<Param>>,
    /// The secrets that have parameters, as they are written.
    secrets: Vec<(Node, Node)>,
}

impl<'a> Declarations<'a> {
    pub(super) fn read(tasks: &'a [(Node, Node)], reader: &mut Reader) -> Result<Self> {
        let mut params = BTreeMap::new();
        for (name, task) in tasks {
            let entries = task.get("params").map_or(Ok(&[][..]), Node::entries)?;
            if !entries.is_empty() {
                params.insert(name.name(), Param::read_all(entries, &mut reader.patterns)?);
            }
        }
        Ok(Self { tasks, params, secrets: Vec::new() })
    }

    pub(super) fn params_of(&self, task: &str) -> &[Param] {
        self.params.get(task).map_or(&[], Vec::as_slice)
    }

    /// The file's secrets, with stand-ins in those that a task with `params` may use.
    pub(super) fn fill_secrets(&mut self, written: &[(Node, Node)]) -> Result<Vec<(Node, Node)>> {
        let all: Vec<_> = self.params.values().flatten().cloned().collect();
        let mut filled = written.to_vec();
        for (key, node) in &mut filled {
            let is_named = |by_templates: bool| {
                self.tasks.iter().any(|(name, task)| {
                    self.params.contains_key(name.name()) == by_templates
                        && task.has_text(&|text| text.trim() == key.name())
                })
            };
            let may_be_open = !all.is_empty() && node.has_text(&|text| text.contains("${"));
            if may_be_open && (is_named(true) || !is_named(false)) {
                self.secrets.push((key.clone(), node.clone()));
                *node = params::fill(node, &all, None)?;
            }
        }
        Ok(filled)
    }

    /// Gives each task with `params` its template, and checks the secrets of all tasks.
    pub(super) fn attach(
        self,
        tasks: &mut BTreeMap<String, Arc<Task>>,
        (catalog, written_presets): (&Catalog<'_>, &[(Node, Node)]),
        reader: &Reader,
        upstream: &Arc<Upstream>,
    ) -> Result<()> {
        if self.params.is_empty() {
            return Ok(());
        }
        let is_open = |name: &str| {
            let secrets = catalog.presets.get(name).map_or(&[][..], |preset| preset.secrets());
            stand_in::is_in(name) || secrets.iter().any(|it| it.first_param().is_some())
        };
        let fixed = catalog.presets.iter().filter(|(name, _)| !is_open(name));
        let open = written_presets.iter().filter(|(key, _)| is_open(key.name()));
        let rest = Arc::new(RestOfPolicy {
            secrets: catalog.secrets.clone(),
            fixed_presets: fixed.map(|(name, preset)| (name.clone(), preset.clone())).collect(),
            open_presets: open.cloned().collect(),
            reader: Reader { warnings: Vec::new(), ..reader.clone() },
            upstream: upstream.clone(),
        });
        for (key, node) in self.tasks {
            let Some(task) = tasks.get_mut(key.name()) else { continue };
            let params = self.params_of(key.name()).to_vec();
            if params.is_empty() {
                check_all_filled(task)?;
                continue;
            }
            check_presets(task, &params, written_presets)?;
            let secrets = self.secrets_of(task, &params)?;
            let template = Template { params, node: node.clone(), secrets, rest: rest.clone() };
            Arc::make_mut(task).template = Some(Arc::new(template));
        }
        Ok(())
    }

    fn secrets_of(&self, task: &Task, params: &[Param]) -> Result<Vec<(Node, Node)>> {
        let granted: Vec<_> = task.with_tools().flat_map(|task| task.secrets()).collect();
        granted.iter().try_for_each(|secret| check_source(secret))?;
        let is_granted = |key: &Node| granted.iter().any(|it| **it.name() == *key.name());
        let written = self.secrets.iter().filter(|(key, _)| is_granted(key));
        let checked = written.map(|entry| {
            let help = format!("task {} uses this secret, so its `params` need that", task.name());
            params::fill(&entry.1, params, None).map_err(|error| error.help(help))?;
            Ok(entry.clone())
        });
        checked.collect()
    }
}

impl Template {
    /// The task for these values.
    pub(crate) fn instantiate(&self, name: &Arc<str>, values: &KeyValues) -> Result<Arc<Task>> {
        Ok(self.instantiate_with(name, values, |_, _, _| Ok(()))?.0)
    }

    /// The same after `extend` has added to it, with the warnings about that.
    pub(super) fn instantiate_with(
        &self,
        name: &Arc<str>,
        values: &KeyValues,
        extend: impl FnOnce(&mut ParsedTask, &mut Catalog<'_>, &mut Reader) -> Result<()>,
    ) -> Result<(Arc<Task>, Vec<Warning>)> {
        params::check_values(name, &self.params, values)?;
        let fill = |node: &Node| params::fill(node, &self.params, Some(values));
        let (rest, mut reader) = (&*self.rest, self.rest.reader.clone());
        let filled = self.secrets.iter().map(|(key, node)| Ok((key.clone(), fill(node)?)));
        let mut secrets = rest.secrets.clone();
        secrets.extend(secrets::read(&filled.collect::<Result<Vec<_>>>()?, &mut reader)?);

        let mut catalog = presets::read(&rest.open_presets, &secrets, &mut reader)?;
        catalog.presets.extend(rest.fixed_presets.clone());
        let mut parsed =
            ParsedTask::read(&fill(&self.node)?, &self.params, &mut catalog, &mut reader)?;
        parsed.values = values.clone();
        reader.warnings.clear();
        extend(&mut parsed, &mut catalog, &mut reader)?;
        let task = parsed.finish(name.clone(), &rest.upstream)?;
        check_all_filled(&task)?;
        Ok((Arc::new(task), reader.warnings))
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.params).finish()
    }
}

fn check_all_filled(task: &Task) -> Result<()> {
    for secret in task.with_tools().flat_map(|task| task.secrets()) {
        if let Some(name) = secret.first_param() {
            let (task, origin, secret) = (task.name(), secret.origin(), secret.name());
            return Err(PolicyError::new(format!(
                "task {task} uses the secret {secret}, but has no parameter `{name}`"
            ))
            .at(origin)
            .help("add it to the task's `params`, or give the task another secret"));
        }
    }
    Ok(())
}

/// Taken as it stands, a parameter would leave a preset's `deny` without effect.
fn check_presets(task: &Task, params: &[Param], written: &[(Node, Node)]) -> Result<()> {
    let is_used = |name| task.with_tools().any(|it| it.presets().iter().any(|own| own == name));
    for (key, node) in written.iter().filter(|(key, _)| is_used(key.name())) {
        if let Some(param) = params::first_used(node, params) {
            return Err(key
                .error(format!("`${{{}}}` has no meaning in a preset", param.name()))
                .help(format!("move what has it to task {}", task.name())));
        }
    }
    Ok(())
}

/// A value may choose among the operator's secrets, and never the program or just any variable.
fn check_source(secret: &SecretSpec) -> Result<()> {
    let fault = secret.source().parts().into_iter().find_map(|part| match part {
        // An idle secret is dropped, and the captured token with it.
        _ if secret.capture().is_some() && part.has_params() => {
            Some("a secret with `capture` cannot have a parameter in its source")
        }
        Source::Exec(exec) if stand_in::is_in(&exec.argv[0]) => {
            Some("a parameter cannot choose the program of `exec`")
        }
        Source::Env(name) if stand_in::is_in(name) && stand_in::values_may_give(name, "ANY") => {
            Some("a parameter cannot be the whole name of a variable; write env:KEY_${name}")
        }
        _ => None,
    });
    fault.map_or(Ok(()), |fault| Err(PolicyError::new(fault).at(secret.origin())))
}
