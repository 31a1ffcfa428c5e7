//! The policy, as one pod gets it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use lazaret_rules::Task;

use crate::files::{MAX_CONFIG_MAP_BYTES, PolicyFiles};

/// A valid policy, the task that the pods get, and the public files that go with them.
pub struct PodPolicy {
    pub(crate) files: Arc<PolicyFiles>,
    pub(crate) task: Arc<Task>,
}

impl PodPolicy {
    /// Reads the policy and its CA files. `task` is needed where the policy has several.
    pub fn load(path: &Path, task: Option<&str>) -> anyhow::Result<Self> {
        let files = PolicyFiles::load(path)?;
        ensure!(
            files.size() <= MAX_CONFIG_MAP_BYTES,
            "the policy and its ca_files pass a ConfigMap's 1 MiB"
        );
        Ok(Self::new(&files, files.policy.choose_task(task)?))
    }

    pub(crate) fn new(files: &Arc<PolicyFiles>, task: &Arc<Task>) -> Self {
        Self { files: files.clone(), task: task.clone() }
    }

    /// The variables that hold its task's keys.
    pub(crate) fn key_variables(&self) -> BTreeSet<String> {
        let placeholders = self.task.secrets().iter().flat_map(|it| self.placeholders(it));
        placeholders.map(|(name, _)| name).collect()
    }
}
