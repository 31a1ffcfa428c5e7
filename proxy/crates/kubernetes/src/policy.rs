//! The policy, as one pod gets it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use lazaret_rules::{KeyValues, Task};
use serde_json::Value;

use crate::annotations::{self, LABEL, PARAM};
use crate::files::{MAX_CONFIG_MAP_BYTES, PolicyFiles};

/// A valid policy, the task that the pods get, and the public files that go with them.
pub struct PodPolicy {
    pub(crate) files: Arc<PolicyFiles>,
    pub(crate) task: Arc<Task>,
    pub(crate) params: KeyValues,
    pub(crate) labels: KeyValues,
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
        let (params, labels) = Default::default();
        Self { files: files.clone(), task: task.clone(), params, labels }
    }

    /// Gives every pod these parameters and labels, beside those of its annotations.
    #[must_use]
    pub fn with_values(self, params: KeyValues, labels: KeyValues) -> Self {
        Self { params, labels, ..self }
    }

    /// Adds the pod's own parameters and labels, and makes the task for them.
    pub(crate) fn for_pod(&self, pod: &Value) -> anyhow::Result<Self> {
        let notes = annotations::of(pod);
        let merged = |prefix: &str, given: &KeyValues| {
            let own = notes.iter().filter_map(|(name, it)| Some((name.strip_prefix(prefix)?, *it)));
            KeyValues::new(given.iter().chain(own).map(|(name, it)| (name.into(), it.into())))
                .map_err(|why| anyhow!("in its `{prefix}` annotations, {why}"))
        };
        let (params, labels) = (merged(PARAM, &self.params)?, merged(LABEL, &self.labels)?);
        Ok(Self {
            files: self.files.clone(),
            task: self.task.with_params(&params)?,
            params,
            labels,
        })
    }

    /// The variables that hold its task's keys.
    pub(crate) fn key_variables(&self) -> BTreeSet<String> {
        let placeholders = self.task.secrets().iter().flat_map(|it| self.placeholders(it));
        placeholders.map(|(name, _)| name).collect()
    }
}
