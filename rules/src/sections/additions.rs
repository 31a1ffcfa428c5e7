//! What the flags of `run` add to a task. Each goes through the reader of its key in the file.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::presets::Catalog;
use super::secrets::{self, Secrets};
use super::tasks::{ParsedTask, ParsedTasks};
use super::{Reader, env, grants, ports, rules};
use crate::error::{PolicyError, Result};
use crate::rule::Role;
use crate::yaml::Node;
use crate::{Origin, Rule, SecretSpec, policy};

const DEFAULT_TASK: &str = "default";

/// Grants from the command line.
#[derive(Clone, Debug, Default)]
pub struct Additions {
    /// Rules.
    pub allow: Vec<String>,
    /// Names of presets; one entry may hold several, with commas between.
    pub presets: Vec<String>,
    /// `NAME=RULE`: the variable NAME holds a key that may go to RULE. A name may repeat.
    pub secrets: Vec<String>,
    /// `NAME=PORT` or `NAME=ADDRESS:PORT`.
    pub services: Vec<String>,
    /// `PORT` or `HOST_PORT:SANDBOX_PORT`.
    pub publish: Vec<String>,
    /// Admits the command's own inner sandbox.
    pub nested: bool,
}

impl Additions {
    /// Defines the flags' secrets early, so that a built-in preset finds them as it does the file's.
    pub(super) fn define_secrets(&self, secrets: &mut Secrets, reader: &mut Reader) -> Result<()> {
        let mut recipients = BTreeMap::<_, Vec<_>>::new();
        for text in &self.secrets {
            let (name, rule) = split_pair("--secret", text, "NAME=RULE")?;
            let rule = read_recipient(&rule, reader)?;
            recipients.entry(name.parse(env::variable_name)?).or_default().push(rule);
        }
        for (name, to) in recipients {
            let secret = SecretSpec::from_variable(&name, to, Origin::flag("--secret"));
            if let Some(defined) = secrets.insert(name, Arc::new(secret)) {
                let message =
                    format!("--secret names `{}`, which the file defines", defined.name());
                return Err(PolicyError::new(message)
                    .at(defined.origin())
                    .help("list it under the task's `secrets`, and drop the flag"));
            }
        }
        Ok(())
    }

    /// Adds everything to the task that `run` uses.
    pub(super) fn extend(
        &self,
        parsed: &mut ParsedTask,
        catalog: &mut Catalog<'_>,
        reader: &mut Reader,
    ) -> Result<()> {
        for text in &self.allow {
            let rule = grants::read_allow(&Node::from_flag("--allow", text), reader)?;
            parsed.access.grants.allow.push(rule);
        }
        for name in self.presets.iter().flat_map(|names| names.split(',')) {
            parsed.access.add_preset(&Node::from_flag("--preset", name), catalog, reader)?;
        }
        for text in &self.secrets {
            let (name, _) = split_pair("--secret", text, "NAME=RULE")?;
            parsed.access.grants.secrets.push(secrets::find(catalog.secrets, &name)?);
        }
        for text in &self.services {
            let (name, address) = split_pair("--service", text, "NAME=PORT")?;
            ports::add_service(&mut parsed.services, &name, &address)?;
        }
        for text in &self.publish {
            ports::add_publish(&mut parsed.publish, &Node::from_flag("--publish", text))?;
        }
        parsed.nested |= self.nested;
        Ok(())
    }
}

/// The one task that `run` uses.
pub(super) fn chosen<'a>(
    name: Option<&str>,
    parsed_tasks: &'a mut ParsedTasks,
) -> Result<Option<(&'a String, &'a mut ParsedTask)>> {
    if parsed_tasks.is_empty() {
        parsed_tasks.insert(DEFAULT_TASK.into(), ParsedTask::default());
    }
    policy::choose(parsed_tasks, name)?;
    Ok(parsed_tasks.iter_mut().find(|(own, _)| name.is_none_or(|name| name == *own)))
}

/// The likeliest mistake is `--secret NAME=the-key`. Many keys would pass for a host of one label
/// and then be printed as one, so such a host needs a scheme, and no error quotes the rule.
fn read_recipient(node: &Node, reader: &mut Reader) -> Result<Arc<Rule>> {
    let is_host_like =
        node.text().is_ok_and(|text| text.contains(['.', ':']) || text == "localhost");
    rules::read(node, Role::Recipient, reader).ok().filter(|_| is_host_like).ok_or_else(|| {
        node.error("what follows `=` is not a place that a secret can go to")
            .help("write an https host, as in K=api.example.com or K=https://api, never the key")
    })
}

fn split_pair(flag: &str, text: &str, form: &str) -> Result<(Node, Node)> {
    let (name, value) =
        text.split_once('=').ok_or_else(|| PolicyError::new(format!("{flag} takes {form}")))?;
    Ok((Node::from_flag(flag, name), Node::from_flag(flag, value)))
}
