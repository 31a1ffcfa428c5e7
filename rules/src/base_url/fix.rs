//! Says how to use the other host in place of the preset's.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Elsewhere, Lookup, Provider};
use crate::builtin::{self, Name};
use crate::{Destination, Origin, Place, Scheme, Signing, Task};

/// Stands for a host that cannot be read from its variable.
const UNKNOWN_HOST: &str = "HOST";

pub(super) struct Conflict<'a> {
    pub(super) task: &'a Task,
    pub(super) provider: &'a Provider,
    /// The provider's presets in the task, and where each was asked for.
    pub(super) uses: &'a [&'a (Arc<Provider>, Origin)],
    pub(super) variables: Vec<Elsewhere>,
    pub(super) caller: Lookup<'a>,
    /// Set where the presets come with an agent, and cannot be dropped.
    pub(super) users_policy: Option<&'a str>,
}

/// What the task needs to reach the other hosts.
#[derive(Default)]
struct Needs {
    allow: BTreeSet<String>,
    /// Those of `allow` that a key can be swapped toward.
    to: BTreeSet<String>,
    /// Ports of the host's loopback, which clients reach as services and not by a rule.
    services: BTreeSet<u16>,
}

impl Conflict<'_> {
    pub(super) fn describe(&self) -> String {
        let (needs, keys) = (self.needs(), self.keys());
        let presets = join(self.uses.iter().map(|(provider, _)| &provider.name), ", ");
        let public = self.provider.host();
        let named = self.variables.iter().map(|Elsewhere { name, value, .. }| match value {
            Some(value) => format!("{name} names {}", value.destination.host),
            None => format!("{name} names no host that Lazaret can read"),
        });
        let mut text = format!(
            "{}, but the preset {presets} of task {} would send requests and keys to {public}\n\
             help: to use that host, {}",
            join(named, " and "),
            self.task.name(),
            if self.users_policy.is_some() { "" } else { "drop the preset and " }
        );
        text += &match self.flags_suffice() && self.users_policy.is_none() {
            true => self.as_flags(&needs, &keys),
            false => self.as_policy(&needs, &keys),
        };
        if needs.to.is_empty() && !keys.is_empty() {
            text += "\nnote: the sandbox then holds the real key, which is swapped only over HTTPS \
                     to another machine";
        }
        if self.variables.iter().flat_map(|variable| &variable.value).any(|value| value.has_login) {
            text += "\nnote: take the login out of the URL first, or the sandbox can read it";
        }
        if let Some(preset) = self.for_own_host(&needs) {
            text += &format!("\nhelp: or, if that host is such a server itself, use {preset}");
        }
        text + &format!("\nhelp: to use {public}, with a key for it, {}", self.how_to_unset())
    }

    /// The same preset at the other host, where it has such a form.
    fn for_own_host(&self, needs: &Needs) -> Option<String> {
        let value = self.variables.first()?.value.as_ref().filter(|it| it.has_usual_port())?;
        let host = Some(value.destination.host.name()?);
        let name = Name { host, ..Name::split(&self.provider.name) };
        let has_form = builtin::takes_a_host(&name.family.to_ascii_lowercase());
        (has_form && !needs.to.is_empty()).then(|| name.to_string())
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        for variable in &self.variables {
            let destination = variable.value.as_ref().map(|value| &value.destination);
            if let Some(local) = destination.filter(|destination| is_loopback(destination)) {
                needs.services.insert(local.port);
                continue;
            }
            let rule = destination.map_or(UNKNOWN_HOST.into(), ToString::to_string);
            if destination.is_none_or(|destination| destination.scheme == Scheme::Https) {
                needs.to.insert(rule.clone());
            }
            needs.allow.insert(rule);
        }
        needs
    }

    /// The variables that hold the other host's key.
    fn keys(&self) -> Vec<&str> {
        let is_set = |name: &&str| {
            self.signing().is_some() || (self.caller)(name).is_some() || self.is_in_file(name)
        };
        let others: Vec<_> = self.provider.row.other_keys.iter().copied().filter(is_set).collect();
        let usual = self.provider.keys.iter().map(|key| &**key.name()).filter(is_set);
        if others.is_empty() { usual.collect() } else { others }
    }

    fn is_in_file(&self, key: &str) -> bool {
        let named = self.task.secrets().iter().filter(|secret| **secret.name() == *key);
        named.map(|secret| secret.origin()).any(|at| !at.is_builtin() && at.line().is_some())
    }

    fn signing(&self) -> Option<&Signing> {
        self.provider.keys.first()?.signing()
    }

    fn places(&self) -> &[Place] {
        self.provider.keys.first().map_or(&[], |key| key.places())
    }

    /// Flags neither remove a file's preset, nor redefine its secret, nor sign, nor name an unusual header.
    fn flags_suffice(&self) -> bool {
        let is_usual =
            |place| !matches!(place, &Place::Header(_)) || Place::defaults().contains(place);
        self.uses.iter().all(|(_, origin)| origin.line().is_none())
            && !self.provider.keys.iter().any(|key| self.is_in_file(key.name()))
            && self.signing().is_none()
            && self.guarded_api().is_none()
            && self.places().iter().all(is_usual)
    }

    /// The other host must be marked as a model API too, or the task's guards would not hold there.
    fn guarded_api(&self) -> Option<&'static str> {
        let mut rules = self.task.allow().iter().filter(|_| self.task.guards_models());
        let is_own = |name: &str| name.eq_ignore_ascii_case(&self.provider.name);
        Some(rules.find(|rule| rule.origin().builtin_preset().is_some_and(is_own))?.api()?.as_str())
    }

    fn as_flags(&self, needs: &Needs, keys: &[&str]) -> String {
        let mut flags: Vec<_> = needs.allow.iter().map(|rule| format!("--allow {rule}")).collect();
        flags.extend(needs.services.iter().map(|port| format!("--service port{port}={port}")));
        for key in keys {
            flags.extend(needs.to.iter().map(|rule| format!("--secret {key}={rule}")));
            flags.extend(needs.to.is_empty().then(|| format!("--env {key}")));
        }
        flags.extend(self.to_pass().map(|name| format!("--env {name}")));
        format!("add: {}", flags.join(" "))
    }

    fn as_policy(&self, needs: &Needs, keys: &[&str]) -> String {
        let (swapped, real) = if needs.to.is_empty() { (&[][..], keys) } else { (keys, &[][..]) };
        let mut lines = vec![
            format!("merge this into {}:", self.users_policy.unwrap_or("the policy")),
            "version: 1".into(),
        ];
        lines.extend((!swapped.is_empty()).then(|| "secrets:".into()));
        for key in swapped {
            let (from, places) = match self.signing() {
                Some(Signing { services, regions }) => (
                    "from: aws-credentials, ".into(),
                    format!(
                        ", sigv4: {{services: {}, regions: {}}}",
                        list(services),
                        list(regions)
                    ),
                ),
                None => {
                    (format!("from: \"env:{key}\", "), format!(", in: {}", list(self.places())))
                }
            };
            let from = if self.is_in_file(key) { "" } else { &from };
            let places = if self.places() == Place::defaults() { "" } else { &places };
            lines.push(format!("  {key}: {{{from}to: {}{places}}}", list(&needs.to)));
        }

        let name = self.task.name();
        let (task, tool) = name.split_once('/').map_or((&**name, None), |(a, b)| (a, Some(b)));
        let task = self.users_policy.map_or(task, |_| "default");
        lines.extend(["tasks:".into(), format!("  {task}:")]);
        let values = self.to_pass().chain(real.iter().copied());
        let values = join(values.map(|name| format!("{name}: ITS_VALUE")), ", ");
        lines.extend((!values.is_empty()).then(|| format!("    env: {{{values}}}")));
        let services = join(needs.services.iter().map(|port| format!("port{port}: {port}")), ", ");
        lines.extend((!services.is_empty()).then(|| format!("    services: {{{services}}}")));
        lines.extend(
            tool.into_iter().flat_map(|tool| ["    tools:".into(), format!("      {tool}:")]),
        );
        let indent = if tool.is_some() { "        " } else { "    " };
        let rules = self.guarded_api().map_or_else(
            || list(&needs.allow),
            |api| {
                let marked =
                    needs.allow.iter().map(|rule| format!("{{url: \"{rule}\", api: {api}}}"));
                format!("[{}]", join(marked, ", "))
            },
        );
        lines.extend((!needs.allow.is_empty()).then(|| format!("{indent}allow: {rules}")));
        lines.extend((!swapped.is_empty()).then(|| format!("{indent}secrets: {}", list(swapped))));
        lines.join("\n    ")
    }

    /// The variables that the task does not set yet.
    fn to_pass(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(|variable| !variable.is_in_task).map(|variable| variable.name)
    }

    fn how_to_unset(&self) -> String {
        let names = |has: fn(&&Elsewhere) -> bool| {
            let names = join(self.variables.iter().filter(has).map(|variable| variable.name), " ");
            (!names.is_empty()).then_some(names)
        };
        let unset = names(|variable| variable.is_callers).map(|names| format!("unset {names}"));
        let remove = names(|variable| variable.is_in_task)
            .map(|names| format!("take {names} out of `env` and --env"));
        join(unset.into_iter().chain(remove), ", and ")
    }
}

fn is_loopback(Destination { host, .. }: &Destination) -> bool {
    host.name() == Some("localhost")
        || host.ip().is_some_and(|address| address.is_loopback() || address.is_unspecified())
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", join(items.into_iter().map(|item| format!("\"{}\"", item.to_string())), ", "))
}

fn join(items: impl IntoIterator<Item = impl ToString>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}
