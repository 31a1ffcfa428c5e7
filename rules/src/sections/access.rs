//! The rules, presets and secrets of a task or of a tool.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::grants::Grants;
use super::presets::Catalog;
use super::{Reader, env, secrets};
use crate::base_url::Provider;
use crate::error::{PolicyError, Result};
use crate::rule::RuleSet;
use crate::task::Restrictions;
use crate::yaml::{Fields, Key, Node, Shape};
use crate::{Origin, SecretSpec, Task, Upstream, builtin};

pub(super) const PRESETS: Key =
    Key::optional("presets", Shape::List(&Shape::Text), "Built-in presets, or your own.");

const MAX_SECRETS_IN_TASK: usize = 256;

/// Grants as written, with the presets not yet folded in.
#[derive(Default)]
pub(super) struct WrittenGrants {
    pub(super) grants: Grants,
    presets: Vec<(String, Arc<Grants>)>,
    providers: Vec<(Arc<Provider>, Origin)>,
}

impl WrittenGrants {
    pub(super) fn read(
        fields: &Fields<'_>,
        catalog: &mut Catalog<'_>,
        reader: &mut Reader,
    ) -> Result<Self> {
        let secrets = fields.each("secrets", |node| secrets::find(catalog.secrets, node))?;
        let mut access = Self { grants: Grants::read(fields, secrets, reader)?, ..Self::default() };
        for node in fields.items("presets")? {
            access.add_preset(node, catalog, reader)?;
        }
        Ok(access)
    }

    pub(super) fn add_preset(
        &mut self,
        node: &Node,
        catalog: &mut Catalog<'_>,
        reader: &mut Reader,
    ) -> Result<()> {
        let preset = catalog.preset(node, reader)?;
        if !self.presets.iter().any(|(_, known)| Arc::ptr_eq(known, &preset)) {
            let provider = preset.provider.clone();
            self.providers.extend(provider.map(|provider| (provider, node.origin().clone())));
            self.presets.push((node.text()?.into(), preset));
        }
        Ok(())
    }

    /// The own grants, then each preset's.
    pub(super) fn all(&self) -> impl Iterator<Item = &Grants> {
        std::iter::once(&self.grants).chain(self.presets.iter().map(|(_, preset)| &**preset))
    }

    pub(super) fn weight(&self) -> usize {
        self.all().map(Grants::weight).sum()
    }

    /// A task with these grants, `env` and nothing else.
    pub(super) fn into_task(
        self,
        name: Arc<str>,
        upstream: &Arc<Upstream>,
        env: &[env::Variable],
    ) -> Result<Task> {
        let mut grants = self.grants;
        self.presets.iter().for_each(|(_, preset)| grants.include(preset));
        join_aws_keys(&mut grants.secrets);
        check_one_destination(&grants.secrets)?;
        let mut names = HashSet::new();
        grants.secrets.retain(|secret| names.insert(secret.name().clone()));
        let env = with_defaults(env, grants.env)?;
        let is_variable =
            |it: &SecretSpec| env.iter().any(|variable| *variable.name == **it.name());
        grants.secrets.retain(|secret| !(builtin::is_lesser_key(secret) && is_variable(secret)));
        check_secrets(&grants.secrets, &env)?;

        let deny = RuleSet::denying(grants.deny);
        Ok(Task {
            allow: Arc::new(RuleSet::granting(grants.allow)),
            presets: self.presets.into_iter().map(|(name, _)| name).collect(),
            providers: self.providers,
            secrets: grants.secrets,
            git_hosts: grants.git_hosts,
            withheld: grants.withheld,
            env: env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
            ..Task::empty(Restrictions { task: name, deny, upstream: upstream.clone() })
        })
    }
}

/// The task's own variables, and those of its presets that it does not set.
fn with_defaults(
    own: &[env::Variable],
    defaults: Vec<env::Variable>,
) -> Result<Vec<env::Variable>> {
    let mut all = own.to_vec();
    let mut places: HashMap<_, _> = own.iter().map(|it| it.name.clone()).zip(0..).collect();
    for variable in defaults {
        let place = *places.entry(variable.name.clone()).or_insert(all.len());
        if place == all.len() {
            all.push(variable);
        } else if place >= own.len() && all[place].value != variable.value {
            return Err(PolicyError::new(format!("two presets disagree on `{}`", variable.name))
                .at(&variable.origin)
                .help("set it under the task's `env`"));
        }
    }
    Ok(all)
}

/// One set of AWS keys serves every bucket and region, so the presets for AWS itself share it.
fn join_aws_keys(secrets: &mut Vec<Arc<SecretSpec>>) {
    let is_for_aws = |it: &Arc<SecretSpec>| {
        it.signing().is_some()
            && it.origin().builtin_preset().is_some_and(|name| !name.contains('@'))
    };
    let all: Vec<_> = secrets.iter().filter(|it| is_for_aws(it)).cloned().collect();
    if let [first, _, ..] = &all[..] {
        secrets.retain(|secret| !is_for_aws(secret));
        secrets.push(Arc::new(first.signing_for_all(&all)));
    }
}

/// Two built-in presets can read one variable for different hosts. Its key belongs to only one.
fn check_one_destination(secrets: &[Arc<SecretSpec>]) -> Result<()> {
    let places = |it: &SecretSpec| it.to().iter().map(ToString::to_string).collect::<Vec<_>>();
    let mut first = HashMap::new();
    for secret in secrets.iter().filter(|secret| secret.origin().is_builtin()) {
        let (name, earlier) = (secret.name(), *first.entry(secret.name()).or_insert(secret));
        if places(earlier) != places(secret) {
            let [one, other] =
                [earlier, secret].map(|it| it.origin().builtin_preset().unwrap_or_default());
            return Err(PolicyError::new(format!(
                "the presets {one} and {other} would send {name} to different hosts"
            ))
            .help(format!("define {name} under `secrets`, with the hosts that may see it")));
        }
    }
    Ok(())
}

/// Each variable must have one meaning, and each placeholder one secret.
fn check_secrets(secrets: &[Arc<SecretSpec>], env: &[env::Variable]) -> Result<()> {
    if let Some(extra) = secrets.get(MAX_SECRETS_IN_TASK) {
        let message = format!("a task has at most {MAX_SECRETS_IN_TASK} secrets");
        return Err(PolicyError::new(message).at(extra.origin()));
    }
    for secret in secrets {
        let name = secret.name();
        if let Some(variable) = env.iter().find(|variable| *variable.name == **name) {
            return Err(PolicyError::new(format!("`{name}` is both a variable and a secret"))
                .at(&variable.origin)
                .help("remove it from `env`: the sandbox gets the secret's placeholder there"));
        }
        let Some(own) = secret.placeholder() else { continue };
        let clash = secrets.iter().find(|other| {
            other.name() != name && other.placeholder().is_some_and(|other| other.contains(own))
        });
        if let Some(other) = clash {
            let message = format!("the placeholder of `{}` holds that of `{name}`", other.name());
            return Err(PolicyError::new(message).at(other.origin()).help("make them differ"));
        }
    }
    Ok(())
}
