//! Which values of Kubernetes Secrets go to the sidecar, and the check that no other container
//! keeps a way to them.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, bail, ensure};
use lazaret_rules::{Policy, SecretSpec};
use serde_json::Value;

use crate::needs::{Need, Place, secrets_with_params};
use crate::policy::PodPolicy;
use crate::tree::{items, text};
use crate::{Options, pod};

/// One value of a Kubernetes Secret.
#[derive(Clone, PartialEq)]
pub struct SecretKeyRef {
    pub(crate) secret: String,
    pub(crate) key: String,
}

/// The sidecar's values, by the name of a secret, a variable or a file in the policy.
pub(crate) struct Keys<'a> {
    policy: &'a PodPolicy,
    options: &'a Options,
    /// From an earlier run, which anything newer replaces.
    recorded: BTreeMap<String, SecretKeyRef>,
    from_containers: BTreeMap<String, SecretKeyRef>,
}

/// Parses `NAME=SECRET[/KEY]`.
pub fn parse_secret(text: &str) -> Result<(String, SecretKeyRef), &'static str> {
    const EXPECTED: &str = "expected a name and a Kubernetes Secret, as in API_KEY=my-keys/api";
    let (name, value) = text.split_once('=').ok_or(EXPECTED)?;
    let (secret, key) = value.split_once('/').unwrap_or((value, name));
    let [name, secret, key] = [name, secret, key].map(|part| part.trim().to_owned());
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_valid = name.split('/').all(is_word) && is_word(&secret) && is_word(&key);
    is_valid.then_some((name, SecretKeyRef { secret, key })).ok_or(EXPECTED)
}

/// A secret that depends on a parameter has a value for each customer, so its own name says too little.
pub(crate) fn check_names(policy: &Policy, options: &Options) -> anyhow::Result<()> {
    for secret in secrets_with_params(policy) {
        ensure!(
            options.secrets.iter().all(|(name, _)| **name != **secret.name()),
            "--secret {} would give every customer the same key\n\
             help: name each one's own variable or file, or read it from a store",
            secret.name()
        );
    }
    Ok(())
}

impl<'a> Keys<'a> {
    /// `recorded` is what an earlier run's keys displayed as.
    pub(crate) fn new(
        policy: &'a PodPolicy,
        recorded: &str,
        options: &'a Options,
    ) -> anyhow::Result<Self> {
        check_names(&policy.files.policy, options)?;
        let mut recorded = read_record(recorded)?;
        let wanted = policy.key_names();
        recorded.retain(|name, _| wanted.contains(name));
        Ok(Self { policy, options, recorded, from_containers: BTreeMap::new() })
    }

    /// Moves the policy's keys out of a container's `env`.
    pub(crate) fn take_from(&mut self, env: &mut Vec<Value>) -> anyhow::Result<()> {
        let names = self.policy.key_names();
        for entry in env.extract_if(.., |entry| names.contains(text(&entry["name"]))) {
            let (name, Some(reference)) = (text(&entry["name"]), reference_in(&entry)) else {
                continue;
            };
            let name = &self.policy.lasting_name(name);
            let earlier = self.from_containers.insert(name.clone(), reference.clone());
            let is_chosen = self.options.secrets.iter().any(|(chosen, _)| chosen == name);
            ensure!(
                is_chosen || earlier.is_none_or(|it| it == reference),
                "the pod has two values for {name}\nhelp: choose with --secret {name}=SECRET/KEY"
            );
        }
        Ok(())
    }

    /// Whether the sidecar will be able to read this secret, as far as a manifest can tell.
    pub(crate) fn will_have(&self, secret: &SecretSpec) -> bool {
        let places = self.policy.places_of(secret.source());
        places.is_ok_and(|places| places.iter().all(|place| self.fills(place)))
    }

    /// Each value under the place where the sidecar looks for it.
    pub(crate) fn placed(&self) -> BTreeMap<Place, &SecretKeyRef> {
        self.given().filter_map(|(name, it)| Some((self.policy.place_named(name)?, it))).collect()
    }

    /// Fails if a key is missing or still within the agent's reach. Returns warnings.
    pub(crate) fn check(&self, spec: &Value) -> anyhow::Result<Vec<String>> {
        for Need { place, name } in self.policy.needs()? {
            ensure!(
                self.fills(&place),
                "the sidecar would have no {name}\n\
                 help: put it in a Secret, and pass --secret {name}=SECRET/KEY"
            );
        }
        let mut warnings = Vec::new();
        let secrets = self.policy.task.secrets();
        if !secrets.is_empty() && !secrets.iter().any(|secret| self.will_have(secret)) {
            warnings.push("the sidecar gets no key; pass --secret NAME=SECRET/KEY".to_owned());
        }
        warnings.extend(check_out_of_reach(spec, &Vec::from_iter(self.given()))?);
        Ok(warnings)
    }

    fn fills(&self, place: &Place) -> bool {
        let is_set = |name: &String| self.options.variables.iter().any(|(set, _)| set == name);
        self.placed().contains_key(place) || matches!(place, Place::Variable(name) if is_set(name))
    }

    /// Oldest first, so that in a map the newest stays.
    fn given(&self) -> impl Iterator<Item = (&String, &SecretKeyRef)> {
        let flags = self.options.secrets.iter().map(|(name, reference)| (name, reference));
        self.recorded.iter().chain(&self.from_containers).chain(flags)
    }
}

impl fmt::Display for Keys<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own = self.given().filter(|(name, _)| !self.policy.is_another_customers(name));
        let assignments = own.collect::<BTreeMap<_, _>>().into_iter();
        let assignments = assignments.map(|(name, it)| format!("{name}={}/{}", it.secret, it.key));
        f.write_str(&assignments.collect::<Vec<_>>().join(","))
    }
}

/// Reads what [`Keys`] displayed as.
pub(crate) fn read_record(text: &str) -> anyhow::Result<BTreeMap<String, SecretKeyRef>> {
    let keys: Result<_, _> = text.split_terminator(',').map(parse_secret).collect();
    keys.ok().context("its annotation `lazaret/keys` is damaged")
}

/// Fails if a container can read a key that the sidecar holds. Warns of any other Secret.
pub(crate) fn check_out_of_reach(
    spec: &Value,
    held: &[(&String, &SecretKeyRef)],
) -> anyhow::Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (secret, key) in secrets_in_reach(spec) {
        let is_exposed = |it: &SecretKeyRef| it.secret == secret && key.is_none_or(|k| k == it.key);
        if let Some((name, _)) = held.iter().find(|(_, reference)| is_exposed(reference)) {
            bail!(
                "the agent could still read {name} from the Secret `{secret}`\n\
                 help: take that Secret out of the pod's `env`, `envFrom` and `volumes`"
            );
        }
        warnings.push(format!("the agent can still read from the Secret `{secret}`"));
    }
    let is_store = |it: &&Value| text(&it["csi"]["driver"]).starts_with("secrets-store.");
    for volume in items(&spec["volumes"]).iter().filter(is_store) {
        warnings.push(format!("the agent can still read the secrets in {}", volume["name"]));
    }
    warnings.dedup();
    Ok(warnings)
}

fn reference_in(variable: &Value) -> Option<SecretKeyRef> {
    let found = &variable["valueFrom"]["secretKeyRef"];
    Some(SecretKeyRef {
        secret: found["name"].as_str()?.into(),
        key: found["key"].as_str()?.into(),
    })
}

/// The Secrets that the pod's containers read, each with a key unless they read all of it.
fn secrets_in_reach(spec: &Value) -> Vec<(&str, Option<&str>)> {
    let mut found = Vec::new();
    for container in pod::containers(spec) {
        let single = items(&container["env"]).iter().map(|it| &it["valueFrom"]["secretKeyRef"]);
        found.extend(single.map(|it| (text(&it["name"]), it["key"].as_str())));
        let whole = items(&container["envFrom"]).iter();
        found.extend(whole.map(|it| (text(&it["secretRef"]["name"]), None)));
    }
    for volume in items(&spec["volumes"]) {
        let projected = items(&volume["projected"]["sources"]).iter();
        let projected = projected.map(|source| (&source["secret"], "name"));
        for (mounted, name_field) in projected.chain([(&volume["secret"], "secretName")]) {
            let name = text(&mounted[name_field]);
            match items(&mounted["items"]) {
                [] => found.push((name, None)),
                some => found.extend(some.iter().map(|item| (name, item["key"].as_str()))),
            }
        }
    }
    found.retain(|(name, _)| !name.is_empty());
    found
}
