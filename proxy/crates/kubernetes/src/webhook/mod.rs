//! Answers the API server's admission reviews. An answer depends on nothing but the review, the
//! policy and the flags, so dry runs and repeated calls need no care.

mod checksum;
mod mutate;
mod review;
mod validate;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use lazaret_rules::values_may_give;
use serde_json::Value;

use self::review::Change;
pub use self::review::{Decision, Review};
use crate::files::PolicyFiles;
use crate::policy::PodPolicy;
use crate::{Options, annotations, keys};

/// A pod's annotations may take 256 KiB together, and it needs some of its own.
const MAX_POLICY_BYTES: usize = 200 << 10;
/// How the variables start that a secret manager reads though the policy does not name them.
const STORE_PREFIXES: [&str; 3] = ["AWS_", "BAO_", "VAULT_"];

/// One policy, ready for the pods of any of its tasks.
pub struct Webhook {
    files: Arc<PolicyFiles>,
    options: Options,
    /// The names under which any task reads a key.
    key_names: BTreeSet<String>,
}

impl Webhook {
    /// Reads the policy and its CA files. [`Options::only`] has no effect.
    pub fn load(policy: &Path, options: Options) -> anyhow::Result<Self> {
        let files = PolicyFiles::load(policy)?;
        ensure!(
            files.size() <= MAX_POLICY_BYTES,
            "the policy and its ca_files pass the 200 KiB that a pod can carry\n\
             help: list only the roots that are not public, and use `params` for tasks that are alike"
        );
        keys::check_names(&files.policy, &options)?;
        let tasks = files.policy.tasks().map(|task| PodPolicy::new(&files, task));
        let key_names = tasks.flat_map(|task| task.key_names()).collect();
        Ok(Self { files, options, key_names })
    }

    /// The policy in force.
    pub fn policy(&self) -> &lazaret_rules::Policy {
        &self.files.policy
    }

    /// The files that were read beside the policy.
    pub fn ca_files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.ca_files()
    }

    /// Confines a new pod that names a task, and a debug container that joins such a pod.
    pub fn mutate(&self, review: &Review) -> Decision {
        let mut pod = review.object().clone();
        let warnings = match review.change() {
            Change::NewPod if names_a_task(&pod) => self.inject(&mut pod),
            Change::DebugContainers if is_injected(review.old_object()) => {
                mutate::confine_debug_containers(&mut pod, review.old_object(), &self.options)
                    .map(|()| Vec::new())
            }
            _ => return Decision::Allow,
        };
        warnings.map_or_else(Decision::Deny, |warnings| Decision::Replace { pod, warnings })
    }

    /// Checks an object as it will be stored, after every other webhook has had its turn.
    ///
    /// It uses neither the policy nor the flags: during a rollout, another replica's may differ.
    pub fn validate(review: &Review) -> Decision {
        let (new, old) = (review.object(), review.old_object());
        let outcome = match review.change() {
            Change::NewPod if names_a_task(new) => validate::new_pod(new),
            Change::DebugContainers if is_injected(old) => validate::own_containers(new),
            Change::Update if names_a_task(new) || names_a_task(old) => validate::update(old, new),
            Change::Binding => validate::binding(new),
            _ => Ok(()),
        };
        outcome.map_or_else(Decision::Deny, |()| Decision::Allow)
    }

    fn inject(&self, pod: &mut Value) -> anyhow::Result<Vec<String>> {
        let task =
            self.files.policy.choose_task(annotations::of(pod).get(annotations::TASK).copied())?;
        let policy = PodPolicy::new(&self.files, task).for_pod(pod)?;
        // The flags serve every task, and a pod must not get, or wait for, another's key.
        let (own, mut options) = (policy.key_names(), self.options.clone());
        options.secrets.retain(|(name, _)| {
            own.contains(name) || policy.reads_variable(name) || self.is_for_a_store(name)
        });
        mutate::inject(pod, &policy, &options)
    }

    fn is_for_a_store(&self, name: &str) -> bool {
        STORE_PREFIXES.iter().any(|it| name.starts_with(it))
            && !self.key_names.iter().any(|key| values_may_give(key, name))
    }
}

fn names_a_task(pod: &Value) -> bool {
    annotations::of(pod).contains_key(annotations::TASK)
}

fn is_injected(pod: &Value) -> bool {
    annotations::of(pod).contains_key(annotations::CHECKSUM)
}
