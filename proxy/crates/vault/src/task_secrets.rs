//! The secrets that are granted to one task, with their placeholders.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use aho_corasick::AhoCorasick;
use futures_util::future::join_all;
use http::StatusCode;
use lazaret_net::ClientCertificate;
use lazaret_rules::{Host, Reason, Refusal, SecretSpec};
use tokio::time::Instant;

use crate::refresh::{Rejection, SecretHandle};
use crate::slot::{Detail, Slot, Value};
use crate::{Secret, SshKey};

/// All of a task's secrets, searchable by placeholder.
pub(crate) struct TaskSecrets {
    grants: Vec<TaskSecret>,
    placeholders: AhoCorasick,
    shortest: usize,
    /// For each host that a `to` spells out, the secrets that spell it out or have a wildcard.
    by_host: HashMap<Host, Vec<usize>>,
    with_wildcard: Vec<usize>,
    signers: Vec<usize>,
    pub(crate) has_captures: bool,
    pub(crate) has_certificates: bool,
    has_on_demand: bool,
}

/// A secret, with the placeholder that stands for it in one task.
pub(crate) struct TaskSecret {
    pub(crate) spec: Arc<SecretSpec>,
    pub(crate) placeholder: String,
    handle: SecretHandle,
}

impl TaskSecrets {
    pub(crate) fn new(grants: Vec<TaskSecret>) -> TaskSecrets {
        let placeholders = AhoCorasick::new(grants.iter().map(|grant| &grant.placeholder))
            .expect("a policy's placeholders are far below the automaton's limits");
        Self::found_by(placeholders, grants)
    }

    /// The same task's secrets for other values. Their placeholders are mostly the same, and all
    /// customers then share one automaton.
    pub(crate) fn for_values(&self, grants: Vec<TaskSecret>) -> TaskSecrets {
        match self.iter().map(|it| &it.placeholder).eq(grants.iter().map(|it| &it.placeholder)) {
            true => Self::found_by(self.placeholders.clone(), grants),
            false => Self::new(grants),
        }
    }

    fn found_by(placeholders: AhoCorasick, grants: Vec<TaskSecret>) -> TaskSecrets {
        let shortest = grants.iter().map(|grant| grant.placeholder.len()).min();
        let shortest = shortest.unwrap_or(usize::MAX);

        let hosts = |index: usize| grants[index].spec.to().iter().map(|rule| rule.only_host());
        let with_wildcard: Vec<_> =
            (0..grants.len()).filter(|&index| hosts(index).any(|host| host.is_none())).collect();
        let mut by_host = HashMap::new();
        for index in 0..grants.len() {
            for host in hosts(index).flatten() {
                let near = by_host.entry(host.clone()).or_insert_with(|| with_wildcard.clone());
                if let Err(place) = near.binary_search(&index) {
                    near.insert(place, index);
                }
            }
        }
        let signs = |&index: &usize| grants[index].spec.signing().is_some();
        let signers = (0..grants.len()).filter(signs).collect();
        let has_captures = grants.iter().any(|grant| grant.spec.capture().is_some());
        TaskSecrets {
            has_certificates: grants.iter().any(|grant| grant.spec.is_client_certificate()),
            has_on_demand: grants.iter().any(TaskSecret::is_on_demand),
            grants,
            placeholders,
            shortest,
            by_host,
            with_wildcard,
            signers,
            has_captures,
        }
    }

    /// The secrets that sign requests.
    pub(crate) fn signers(&self) -> impl Iterator<Item = &TaskSecret> {
        self.signers.iter().map(|&index| &self.grants[index])
    }

    /// In their order, all secrets whose `to` may cover `host`, so that the others cost nothing.
    pub(crate) fn near(&self, host: &Host) -> impl Iterator<Item = &TaskSecret> + use<'_> {
        let near = self.by_host.get(host).unwrap_or(&self.with_wildcard);
        near.iter().map(|&index| &self.grants[index])
    }

    /// Reads those that this host may see, and that are still unread.
    pub(crate) async fn load_for(&self, host: &Host) {
        self.load_where(|spec| {
            spec.covers_host(host) || spec.capture().is_some_and(|it| it.is_at(host))
        })
        .await;
    }

    pub(crate) async fn load_where(&self, is_needed: impl Fn(&SecretSpec) -> bool) {
        let needed = self.iter().filter(|grant| is_needed(&grant.spec));
        let sources: Vec<_> = needed.flat_map(|grant| &grant.handle.on_demand).collect();
        join_all(sources.into_iter().map(|source| source.load())).await;
    }

    pub(crate) fn has_unread(&self) -> bool {
        let sources = self.iter().flat_map(|grant| &grant.handle.on_demand);
        // Each is asked, since that keeps it fresh.
        self.has_on_demand && sources.filter(|source| !source.is_ready()).count() > 0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &TaskSecret> {
        self.grants.iter()
    }

    /// False for text too short to hold a placeholder in any encoding, which most headers are.
    pub(crate) fn could_be_in(&self, text: &[u8]) -> bool {
        text.len() >= self.shortest
    }

    /// Each placeholder in `text`, left to right.
    pub(crate) fn find<'a>(
        &'a self,
        text: &[u8],
    ) -> impl Iterator<Item = (Range<usize>, &'a TaskSecret)> {
        let found = self.placeholders.find_iter(text);
        found.map(|found| (found.range(), &self.grants[found.pattern().as_usize()]))
    }
}

impl TaskSecret {
    pub(crate) fn new(
        spec: Arc<SecretSpec>,
        placeholder: String,
        handle: SecretHandle,
    ) -> TaskSecret {
        TaskSecret { spec, placeholder, handle }
    }

    pub(crate) fn slot(&self) -> &Arc<Slot> {
        &self.handle.slot
    }

    /// False for an optional secret that has no value.
    pub(crate) fn is_set(&self) -> bool {
        let is_missed = || !self.spec.optional() || self.slot().is_stale.load(Ordering::Relaxed);
        self.handle.slot.is_set() || self.is_on_demand() && is_missed()
    }

    pub(crate) fn is_on_demand(&self) -> bool {
        self.handle.on_demand.is_some()
    }

    /// The real value. Without one the request is refused: it never goes out with the placeholder.
    pub(crate) fn value(&self) -> Result<Secret, Refusal> {
        if self.spec.capture().is_some() {
            crate::capture::catch_up(self);
        }
        self.handle.slot.current().map_err(|problem| self.unavailable(problem))
    }

    /// Like [`TaskSecret::value`], with all the parts of AWS keys.
    pub(crate) fn whole_value(&self) -> Result<Value, Refusal> {
        self.handle.slot.read(Value::clone).map_err(|problem| self.unavailable(problem))
    }

    pub(crate) fn certificate(&self) -> Result<ClientCertificate, Refusal> {
        match self.whole_value()?.detail {
            Detail::Certificate(certificate) => Ok(certificate),
            _ => Err(self.unavailable("is no certificate")),
        }
    }

    pub(crate) fn ssh_key(&self) -> Result<Arc<SshKey>, Refusal> {
        match self.whole_value()?.detail {
            Detail::SshKey(key) => Ok(key),
            _ => Err(self.unavailable("is no SSH key")),
        }
    }

    /// Has the source read again if `status` may mean that the value sent at that time is stale.
    pub(crate) fn answered(&self, sent: Instant, status: StatusCode) {
        // AWS answers 403 to unknown keys and 400 to expired ones, as it does to much else.
        let is_certain = status == StatusCode::UNAUTHORIZED;
        if is_certain || (self.spec.signing().is_some() && matches!(status.as_u16(), 400 | 403)) {
            self.handle.rejections.report(Rejection { sent, is_certain });
        }
    }

    fn unavailable(&self, problem: &str) -> Refusal {
        let is_unread = self.handle.on_demand.as_ref().is_some_and(|source| !source.is_ready());
        let problem = if is_unread { "cannot be read from its source" } else { problem };
        Refusal::new(Reason::SecretUnavailable, format!("secret {} {problem}", self.spec.name()))
    }
}
