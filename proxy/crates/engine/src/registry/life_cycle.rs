//! Listing a sandbox when it is created, and ending and freeing it when it is deleted.

use std::sync::Arc;

use jiff::Timestamp;
use lazaret_rules::{Reason, Refusal};

use super::deletions::Deletions;
use super::replicated::Entry;
use super::{Listing, Registry, RevocationError, end_of_any_token};
use crate::identity::{Proof, SandboxId};

pub(super) const DELETED: &str = "the sandbox has been deleted";
const MAX_LISTED: usize = 1_000_000;

impl Registry {
    /// A sandbox that is alive, whichever replica has created or served it.
    pub(crate) fn listing(&self, id: &SandboxId) -> Option<Listing> {
        let listed = self.listings.get(id).filter(|listing| !listing.has_lapsed());
        listed.or_else(|| self.get(id).map(|sandbox| Listing::of(&sandbox.account)))
    }

    /// The ids of all that are `wanted`, each with when it was created, in no order.
    pub(crate) fn find(&self, wanted: impl Fn(&Listing) -> bool) -> Vec<(SandboxId, Timestamp)> {
        let now = Timestamp::now();
        let pick = |it: &Listing| wanted(it).then(|| (it.id.clone(), it.created));
        let mut all: Vec<_> = self
            .listings
            .with_all(|all| all.filter(|it| it.until > now).filter_map(pick).collect());
        let is_listed = |id| self.listings.with(id, |it| it.is_some_and(|it| it.until > now));
        let served = self.all();
        let unlisted = served.iter().filter(|sandbox| !is_listed(sandbox.id()));
        all.extend(unlisted.filter_map(|sandbox| pick(&Listing::of(&sandbox.account))));
        all
    }

    pub(crate) fn next_id(&self) -> Result<SandboxId, Refusal> {
        if self.listings.len() >= MAX_LISTED {
            let detail =
                format!("there are already {MAX_LISTED} sandboxes; delete those that are done");
            return Err(Refusal::new(Reason::Overloaded, detail));
        }
        Ok(self.ids.lock().next_id())
    }

    /// The sandbox that was created for a request, while it is alive.
    pub(crate) fn created_for(&self, request: &str) -> Option<Listing> {
        let id = self.requests.lock().get(request).cloned()?;
        self.listings.get(&id).filter(|listing| !listing.has_lapsed())
    }

    /// Lists a new sandbox, unless one was created for the same request. Returns that one if so.
    pub(crate) fn list(&self, listing: Listing) -> Option<Listing> {
        let mut requests = self.requests.lock();
        if let Some(request) = &listing.request {
            let earlier = requests.get(request).and_then(|id| self.listings.get(id));
            if let Some(earlier) = earlier.filter(|earlier| !earlier.has_lapsed()) {
                return Some(earlier);
            }
            requests.insert(request.clone(), listing.id.clone());
        }
        self.listings.add(listing.clone());
        drop(requests);
        self.free_if_deleted(&listing.id);
        None
    }

    /// Lists a sandbox that has shown itself by its traffic. That may be all that there is of it.
    pub(crate) fn list_if_unlisted(&self, id: &SandboxId) {
        let is_listed = self.listings.with(id, |it| it.is_some_and(|it| !it.has_lapsed()));
        let sandbox = self.get(id).filter(|it| !is_listed && !it.account.is_started_locally());
        if let Some(sandbox) = sandbox.filter(|_| self.listings.len() < MAX_LISTED) {
            self.list(Listing::of(&sandbox.account));
        }
    }

    pub(crate) fn is_deleted(&self, id: &SandboxId) -> bool {
        self.deletions.with(&id.place().0, |batch| batch.is_some_and(|batch| batch.has(id)))
    }

    /// It binds only a sandbox with a token: any other id comes back with its address or its pod.
    pub(crate) fn delete(
        &self,
        id: &SandboxId,
        actor: Option<Arc<str>>,
    ) -> Result<(), RevocationError> {
        let known = self.listing(id);
        if known.is_none() && self.deletions.len() >= MAX_LISTED {
            return Err(RevocationError::Full);
        }
        let until = known.and_then(|listing| listing.end()).unwrap_or_else(end_of_any_token);
        let event = self.event_about(id);
        self.deletions.add(Deletions::of(id, until));
        self.free(id);
        self.announce(event, "the sandbox was deleted", actor)
    }

    pub(super) fn free_if_deleted(&self, id: &SandboxId) {
        if self.is_deleted(id) {
            self.free(id);
        }
    }

    /// Ends a deleted sandbox's traffic, and forgets all else about it.
    pub(super) fn free(&self, id: &SandboxId) {
        if self.listing(id).is_some_and(|listing| !matches!(listing.identity, Proof::Token)) {
            return;
        }
        let (listing, served) = (self.listings.remove(id), self.remove(id));
        served.iter().for_each(|sandbox| sandbox.account.end_for_good(DELETED));
        if listing.is_none() && served.is_none() {
            return;
        }
        self.revocations.remove(id);
        let request = listing.and_then(|listing| listing.request);
        request.iter().for_each(|request| drop(self.requests.lock().remove(request)));
        if self.is_replicated() {
            self.freed.lock().push((id.clone(), request));
        }
    }
}
