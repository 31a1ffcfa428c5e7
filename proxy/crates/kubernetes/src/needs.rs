//! The variables and files that the sidecar will read its keys from.

use std::collections::BTreeSet;

use anyhow::bail;
use lazaret_rules::{Policy, SecretSpec, Source, values_may_give};

use crate::policy::PodPolicy;
use crate::sidecar;

/// Where the sidecar finds a value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Variable(String),
    /// Relative to the policy's folder.
    File(String),
}

/// A place without which the sidecar will not start, and what `--secret` calls it.
pub(crate) struct Need {
    pub(crate) place: Place,
    pub(crate) name: String,
}

impl PodPolicy {
    /// What the task's secrets, its judges and the upstream proxy cannot do without.
    pub(crate) fn needs(&self) -> anyhow::Result<Vec<Need>> {
        let mut needs = Vec::new();
        for source in self.sources(|secret| !secret.optional()) {
            for place in self.places_of(source)? {
                let mut secrets = self.task.secrets().iter();
                let secret =
                    secrets.find(|it| self.place_named(it.name()).as_ref() == Some(&place));
                let secret = secret.filter(|it| !self.depends_on_values(it));
                let name = secret.map_or(place.name(), |it| it.name()).to_owned();
                needs.push(Need { place, name });
            }
        }
        Ok(needs)
    }

    /// The names under which a container's `env` may hold a key.
    pub(crate) fn key_names(&self) -> BTreeSet<String> {
        let stand_ins = self.task.secrets().iter().flat_map(|secret| self.placeholders(secret));
        let places = self.places().map(|place| place.name().to_owned());
        stand_ins.map(|(name, _)| name).chain(places).collect()
    }

    /// The variables that stand for a secret in the agent.
    pub(crate) fn placeholders(&self, secret: &SecretSpec) -> Vec<(String, String)> {
        lazaret_vault::variables(&[0; 32], self.task.name(), secret)
    }

    /// Where the value of this name goes. Nowhere for a secret that comes from a secret manager.
    pub(crate) fn place_named(&self, name: &str) -> Option<Place> {
        let secret = self.task.secrets().iter().find(|secret| **secret.name() == *name);
        match secret.map(|secret| secret.source()) {
            Some(source @ (Source::Env(_) | Source::File(_))) => self.places_of(source).ok()?.pop(),
            None if self.is_another_customers(name) => None,
            None | Some(Source::AwsCredentials(_)) => {
                let known = self.places().find(|place| place.name() == name);
                known.or_else(|| Some(Place::Variable(name.into())))
            }
            Some(_) => None,
        }
    }

    /// Every variable and file that is read for a source, and that the pod does not bring.
    pub(crate) fn places_of(&self, source: &Source) -> anyhow::Result<Vec<Place>> {
        let mut places = Vec::new();
        for part in source.parts() {
            match part {
                Source::Env(name) => places.push(Place::Variable(name.clone())),
                Source::File(path) if path.starts_with(sidecar::ACCOUNT_FOLDER) => {}
                Source::File(path) | Source::Dotenv { path, .. } => {
                    places.push(Place::File(self.files.place_of(path)?));
                }
                Source::Exec(_) => {
                    bail!(
                        "the sidecar cannot run {part}\nhelp: use `env:`, `file:` or a secret manager"
                    )
                }
                Source::SshAgent(_) => {
                    bail!("the sidecar has no SSH agent\nhelp: use `file:` or a secret manager")
                }
                _ => {}
            }
        }
        Ok(places)
    }

    /// Whether one of this pod's sources reads the variable, as Vault's does `VAULT_TOKEN`.
    pub(crate) fn reads_variable(&self, name: &str) -> bool {
        self.sources(|_| true).any(|source| source.variables().contains(&name))
    }

    /// The name under which a value keeps its customer, even if the pod is later given another.
    pub(crate) fn lasting_name(&self, name: &str) -> String {
        let is_own = |secret: &SecretSpec| **secret.name() == *name;
        let place =
            self.place_named(name).filter(|_| secrets_with_params(&self.files.policy).any(is_own));
        place.as_ref().map_or(name, Place::name).into()
    }

    pub(crate) fn is_another_customers(&self, name: &str) -> bool {
        let sources = secrets_with_params(&self.files.policy).map(SecretSpec::source);
        let mut places = sources.flat_map(|source| self.places_of(source).unwrap_or_default());
        places.any(|place| values_may_give(place.name(), name))
            && !self.reads_variable(name)
            && self.places().all(|own| own.name() != name)
    }

    fn depends_on_values(&self, secret: &SecretSpec) -> bool {
        secrets_with_params(&self.files.policy).any(|it| it.name() == secret.name())
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        self.sources(|_| true).flat_map(|source| self.places_of(source).unwrap_or_default())
    }

    fn sources(&self, is_wanted: fn(&SecretSpec) -> bool) -> impl Iterator<Item = &Source> {
        let secrets = self.task.secrets().iter().filter(move |secret| is_wanted(secret));
        let judges = self.task.allow().iter().filter_map(|rule| rule.judge()?.key.as_ref());
        let proxy =
            self.files.policy.upstream().proxy.iter().filter_map(|it| it.credentials.as_ref());
        secrets.map(|secret| secret.source()).chain(judges).chain(proxy)
    }
}

/// Those that have a value for each customer.
pub(crate) fn secrets_with_params(policy: &Policy) -> impl Iterator<Item = &SecretSpec> {
    policy.secrets().filter(|secret| secret.source().has_params()).map(|secret| &**secret)
}

impl Place {
    fn name(&self) -> &str {
        let (Self::Variable(name) | Self::File(name)) = self;
        name
    }
}
