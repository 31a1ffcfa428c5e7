//! The placeholders of secrets that a reload has taken from a task.

use std::sync::Arc;

use aho_corasick::AhoCorasick;
use lazaret_rules::{Reason, Refusal, Request};

use super::misuse::for_each_reading;
use crate::task_secrets::TaskSecrets;

const MAX_REMEMBERED: usize = 256;

/// Running sandboxes still hold them, and an origin would blame the key.
#[derive(Clone, Default)]
pub(crate) struct Retired {
    /// Each secret's name and placeholder, the latest first.
    secrets: Vec<(Arc<str>, String)>,
    placeholders: Option<AhoCorasick>,
}

impl Retired {
    /// Those that are retired once `granted` takes the place of `earlier`.
    pub(crate) fn after(&self, earlier: &TaskSecrets, granted: &TaskSecrets) -> Self {
        let earlier =
            earlier.iter().map(|grant| (grant.spec.name().clone(), grant.placeholder.clone()));
        let is_gone =
            |(_, text): &(_, String)| !granted.iter().any(|grant| grant.placeholder.contains(text));
        let secrets: Vec<_> = earlier
            .chain(self.secrets.iter().cloned())
            .filter(is_gone)
            .take(MAX_REMEMBERED)
            .collect();
        let texts = secrets.iter().map(|(_, placeholder)| placeholder);
        let placeholders = (!secrets.is_empty()).then(|| AhoCorasick::new(texts).ok()).flatten();
        Self { secrets, placeholders }
    }

    pub(crate) fn check(&self, request: &Request) -> Result<(), Refusal> {
        let Some(placeholders) = &self.placeholders else { return Ok(()) };
        for_each_reading(
            request,
            |_| true,
            |text| {
                let Some(found) = placeholders.find(text) else { return Ok(()) };
                let (name, _) = &self.secrets[found.pattern().as_usize()];
                let detail = format!("the policy no longer gives this task the secret {name}");
                Err(Refusal::new(Reason::ForeignCredential, detail))
            },
        )
    }
}
