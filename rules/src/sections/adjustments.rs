//! What `--read`, `--write`, `--env`, `--max-spend` and `--isolation` change, through the readers of their keys.

use std::env::VarError;

use super::tasks::ParsedTask;
use super::{Reader, env, files, isolation, limits};
use crate::error::{PolicyError, Result};
use crate::yaml::Node;
use crate::{KeyValues, Money, Origin, Policy, Source};

const KEY_ENDINGS: [&str; 5] = ["_TOKEN", "_KEY", "APIKEY", "SECRET", "PASSWORD"];
/// A shorter value could be part of another by chance.
const MIN_KEY_BYTES: usize = 8;

/// Files and variables from the command line. Start from the default, and set what is wanted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Adjustments {
    /// Paths, as under `files.read`.
    pub read: Vec<String>,
    /// Paths, as under `files.write`.
    pub write: Vec<String>,
    /// `NAME=VALUE`, or `NAME` for this process's own value. Each wins over the task's `env`.
    pub env: Vec<String>,
    /// As `limits.spend`. Of the two, the lower holds.
    pub max_spend: Option<String>,
    /// As `isolation`. It cannot be weaker than the task's.
    pub isolation: Option<String>,
    /// The values of the task's `params`.
    pub params: KeyValues,
}

impl Adjustments {
    pub(super) fn extend(&self, parsed: &mut ParsedTask, reader: &mut Reader) -> Result<()> {
        let path = |flag, text| Node::from_flag(flag, text).parse(files::literal_path);
        for text in &self.read {
            parsed.files.read.push(path("--read", text)?);
        }
        for text in &self.write {
            parsed.files.write.push(path("--write", text)?);
        }
        let spend = self.max_spend.as_ref().map(|text| Node::from_flag("--max-spend", text));
        let spend = spend.map(|node| node.parse(Money::parse)).transpose()?;
        parsed.limits.spend = limits::tighter(parsed.limits.spend, spend);
        if let Some(node) = self.isolation.as_ref().map(|text| Node::from_flag("--isolation", text))
        {
            let asked = isolation::read(&node)?;
            if std::mem::replace(&mut parsed.isolation, asked) > asked {
                return Err(
                    node.error("the task has `isolation: gvisor`, which no flag can weaken")
                );
            }
        }
        for text in &self.env {
            let (name, value) = split(text)?;
            let origin = Origin::flag(env::FLAG);
            let Some(value) = value else {
                reader.warn(&origin, format!("{name} is not set, so the flag passes nothing"));
                continue;
            };
            if looks_like_a_key(name) && !value.is_empty() {
                let message = format!(
                    "the real value of {name} enters the sandbox; if it is a key, \
                     `--secret {name}=HOST` keeps it out"
                );
                reader.warn(&origin, message);
            }
            parsed.env.retain(|variable| variable.name != name);
            let entry = (Node::from_flag(env::FLAG, name), Node::from_flag(env::FLAG, &value));
            parsed.env.extend(env::read(&[entry])?);
        }
        Ok(())
    }

    /// Refuses to pass a variable that a real secret is read from, or a copy of its value.
    pub(crate) fn check_no_secret(&self, policy: &Policy) -> Result<()> {
        if self.env.is_empty() {
            return Ok(());
        }
        let guarded = secret_variables(policy);
        for text in &self.env {
            let (name, value) = split(text)?;
            let holds = |variable: &str| {
                let key = std::env::var(variable).unwrap_or_default();
                key.trim().len() >= MIN_KEY_BYTES
                    && value.as_ref().is_some_and(|value| value.contains(key.trim()))
            };
            let message = if !text.contains('=') && guarded.contains(&name) {
                format!("a secret is read from {name}, so its value cannot enter the sandbox")
            } else if let Some(variable) = guarded.iter().find(|variable| holds(variable)) {
                format!("{name} holds the secret in {variable}, which cannot enter the sandbox")
            } else {
                continue;
            };
            return Err(PolicyError::new(message)
                .at(&Origin::flag(env::FLAG))
                .help("drop the flag: a task that uses the secret gets a placeholder for it"));
        }
        Ok(())
    }
}

/// The name, and the value unless it is the caller's and unset. No error quotes the text, since
/// `--env $TOKEN` is an easy slip.
fn split(text: &str) -> Result<(&str, Option<String>)> {
    let error = |message: String| PolicyError::new(message).at(&Origin::flag(env::FLAG));
    let (name, written) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
    if !env::is_variable_name(name) {
        return Err(error("--env takes NAME or NAME=VALUE".into())
            .help("a name has letters, digits and `_`, and does not start with a digit"));
    }
    match written.map_or_else(|| std::env::var(name), |value| Ok(value.into())) {
        Ok(value) => Ok((name, Some(value))),
        Err(VarError::NotPresent) => Ok((name, None)),
        Err(VarError::NotUnicode(_)) => Err(error(format!("the value of {name} is not UTF-8"))),
    }
}

fn looks_like_a_key(name: &str) -> bool {
    let name = format!("_{}", name.to_ascii_uppercase());
    KEY_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Of any task, since a secret that this one is not granted is no less secret.
fn secret_variables(policy: &Policy) -> Vec<&str> {
    let presets = policy.tasks_and_tools().flat_map(|task| &task.providers);
    let keys = presets.flat_map(|(provider, _)| &provider.keys).map(|key| key.source());
    // The caller's proxy is Lazaret's upstream, and its URL may hold a login.
    let proxies = ["https_proxy", "HTTPS_PROXY"]
        .into_iter()
        .filter(|name| std::env::var(name).is_ok_and(|url| url.contains('@')));
    policy.sources().chain(keys).flat_map(Source::variables).chain(proxies).collect()
}
