//! What tasks and presets have in common: `allow`, `deny` and `secrets`.

use std::sync::Arc;

use super::withheld::Withheld;
use super::{Reader, env, rules};
use crate::base_url::Provider;
use crate::error::Result;
use crate::rule::{HostPattern, Role, RuleSet};
use crate::task::Restrictions;
use crate::traffic::address;
use crate::yaml::{Fields, Key, Node, Shape};
use crate::{GitHost, Rule, SecretSpec, Task};

pub(super) const ALLOW: Key = Key::optional("allow", rules::SHAPE, "What may be reached.");
pub(super) const DENY: Key = Key::optional("deny", rules::SHAPE, "What may not. It always wins.");
pub(super) const SECRETS: Key =
    Key::optional("secrets", Shape::List(&Shape::Text), "The names of the secrets granted.");

/// A built-in preset may be made more exact without putting a policy past its limit.
const BUILTIN_RULES_FOR_ONE: usize = 10;

/// The rules and secrets of a preset.
#[derive(Debug, Default)]
pub struct Grants {
    pub(super) allow: Vec<Arc<Rule>>,
    pub(super) deny: Vec<Arc<Rule>>,
    pub(super) secrets: Vec<Arc<SecretSpec>>,
    pub(super) git_hosts: Vec<GitHost>,
    pub(super) env: Vec<env::Variable>,
    pub(super) withheld: Withheld,
    /// Set for a built-in preset.
    pub(super) provider: Option<Arc<Provider>>,
}

impl Grants {
    /// The `allow` rules.
    pub fn allow(&self) -> &[Arc<Rule>] {
        &self.allow
    }

    /// The secrets.
    pub fn secrets(&self) -> &[Arc<SecretSpec>] {
        &self.secrets
    }

    /// The variables that it sets, unless its task does.
    pub fn env(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().map(|variable| (&*variable.name, &*variable.value))
    }

    /// A task with only these grants, to compare with another.
    pub(crate) fn to_task(&self, name: &str) -> Task {
        let deny = RuleSet::denying(self.deny.iter().cloned());
        Task {
            allow: Arc::new(RuleSet::granting(self.allow.iter().cloned())),
            secrets: self.secrets.clone(),
            withheld: self.withheld.clone(),
            ..Task::empty(Restrictions { task: name.into(), deny, upstream: Arc::default() })
        }
    }

    /// Reads [`ALLOW`] and [`DENY`] from any section that has them, and grants `secrets`.
    pub(super) fn read(
        fields: &Fields<'_>,
        secrets: Vec<Arc<SecretSpec>>,
        reader: &mut Reader,
    ) -> Result<Self> {
        Ok(Self {
            allow: fields.each("allow", |node| read_allow(node, reader))?,
            deny: fields.each("deny", |node| rules::read(node, Role::Deny, reader))?,
            secrets,
            ..Self::default()
        })
    }

    /// A measure of the memory and time that these take in a task.
    pub(super) fn weight(&self) -> usize {
        let recipients: usize = self.secrets.iter().map(|secret| secret.to().len()).sum();
        (self.allow.len() + self.deny.len())
            / if self.provider.is_some() { BUILTIN_RULES_FOR_ONE } else { 1 }
            + recipients
            + self.env.len()
            + self.withheld.iter().count()
    }

    pub(super) fn include(&mut self, other: &Self) {
        self.allow.extend_from_slice(&other.allow);
        self.deny.extend_from_slice(&other.deny);
        self.secrets.extend_from_slice(&other.secrets);
        self.env.extend_from_slice(&other.env);
        self.withheld.include(&other.withheld);
        for host in &other.git_hosts {
            if !self.git_hosts.contains(host) {
                self.git_hosts.push(host.clone());
            }
        }
    }
}

pub(super) fn read_allow(node: &Node, reader: &mut Reader) -> Result<Arc<Rule>> {
    let rule = rules::read(node, Role::Allow, reader)?;
    if matches!(rule.host(), HostPattern::Any) {
        reader.warn(rule.origin(), "`*` allows every public name, so data can be sent anywhere");
    }
    if let HostPattern::Range(range) = rule.host()
        && address::spans_private(range)
    {
        reader.warn(rule.origin(), format!("`{range}` holds private addresses beside public ones"));
    }
    Ok(rule)
}
