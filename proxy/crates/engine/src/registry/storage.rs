//! What the registry keeps beyond this process: in files, and in Valkey.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lazaret_monitor::{Event, Kind, Verdict};

use super::records::Record;
use super::{Listing, Registry, RevocationError, Stream, StreamId};
use crate::identity::SandboxId;

/// They lie beside the file of revocations.
const FILES: [&str; 3] = ["deleted.jsonl", "revoked-groups.jsonl", "sandboxes.jsonl"];

/// A place in each of the first [streams](Registry::streams): those that end or give back access.
pub(crate) type Places = [Option<StreamId>; 3];

impl Registry {
    /// The place of the listings among its [streams](Self::streams).
    pub(crate) const LISTINGS: usize = 3;

    pub(crate) fn recall(&self, revocations: &Path) -> Result<(), RevocationError> {
        let [deletions, groups, listings] = files_beside(revocations);
        self.revocations.recall(revocations)?;
        self.deletions.recall(&deletions)?;
        self.groups.recall(&groups)?;
        self.listings.recall(&listings)?;
        self.act_on_news();
        Ok(())
    }

    pub(crate) fn keep_in(&self, revocations: &Path) -> Result<(), RevocationError> {
        let [deletions, groups, listings] = files_beside(revocations);
        self.revocations.keep_in(revocations, |it| self.is_still_needed(it))?;
        self.deletions.keep_in(&deletions, |_| true)?;
        self.groups.keep_in(&groups, |_| true)?;
        self.listings.keep_in(&listings, |it| self.is_alive(it))
    }

    pub(crate) fn cannot_keep(&self, cause: String) {
        self.unkept.get_or_init(|| cause);
    }

    pub(crate) fn has_unsaved(&self) -> bool {
        self.revocations.has_unsaved()
            || self.deletions.has_unsaved()
            || self.groups.has_unsaved()
            || self.listings.has_unsaved()
    }

    /// Writes all that is new to the files. This waits for the disk.
    pub(crate) fn save(&self) -> Result<(), RevocationError> {
        self.save_decisions().and(self.save_listings())
    }

    pub(crate) fn save_listings(&self) -> Result<(), RevocationError> {
        self.listings.save(|it| self.is_alive(it))
    }

    /// What the replicas share. A deletion comes first, so that nothing that it ends is revived.
    pub(crate) fn streams(&self) -> [&dyn Stream; 4] {
        [&self.deletions, &self.revocations, &self.groups, &self.listings]
    }

    /// Whether Valkey has the latest about a sandbox, or about a group's revocation.
    pub(crate) fn is_shared(&self, id: &SandboxId) -> bool {
        self.revocations.is_shared(id)
            && self.groups.is_shared(id)
            && self.listings.is_shared(id)
            && self.deletions.is_shared(&id.place().0)
    }

    /// How far a replica must have read to know that.
    pub(crate) fn places_of(&self, id: &SandboxId) -> Places {
        let deletion = self.deletions.place_of(&id.place().0).filter(|_| self.is_deleted(id));
        [deletion, self.revocations.place_of(id), self.groups.place_of(id)]
    }

    /// Carries out what has been read from a file, or from other replicas.
    pub(crate) fn act_on_news(&self) {
        for batch in self.deletions.take_news() {
            batch.ids().for_each(|id| self.free(&id));
        }
        for record in self.revocations.take_news() {
            self.get(&record.sandbox).iter().for_each(|sandbox| self.enforce(&sandbox.account));
            if !self.is_still_needed(&record) {
                self.revocations.remove(&record.sandbox);
            }
        }
        self.groups.take_news().iter().for_each(|record| self.enforce_group(&record.group));
        for listing in self.listings.take_news() {
            self.requests.lock().extend(listing.request.zip(Some(listing.id.clone())));
            self.free_if_deleted(&listing.id);
        }
    }

    /// The start of a line about something that an operator does to a sandbox.
    pub(crate) fn event_about(&self, id: &SandboxId) -> Event {
        let mut event =
            Event { sandbox: Some(id.0.clone()), ..Event::new(Kind::Admin, Verdict::Allow) };
        if let Some(Listing { task, attributes, .. }) = self.listing(id) {
            (event.task, event.params, event.labels) =
                (Some(task), attributes.params, attributes.labels);
        }
        event
    }

    /// Tells the trail, the other replicas and the disk of a change.
    pub(super) fn announce(
        &self,
        mut event: Event,
        detail: &str,
        actor: Option<Arc<str>>,
    ) -> Result<(), RevocationError> {
        self.needs_sync.notify_one();
        event.set_detail(detail);
        self.audit.record(Event { actor, ..event });
        self.keep_decisions()
    }

    /// Fails unless every revocation and deletion so far will outlive this process.
    pub(crate) fn keep_decisions(&self) -> Result<(), RevocationError> {
        match self.unkept.get() {
            Some(cause) => Err(RevocationError::Unkept(cause.clone())),
            None => self.save_decisions(),
        }
    }

    fn save_decisions(&self) -> Result<(), RevocationError> {
        let revocations = self.revocations.save(|it| self.is_still_needed(it));
        revocations.and(self.deletions.save(|_| true)).and(self.groups.save(|_| true))
    }

    fn is_alive(&self, listing: &Listing) -> bool {
        listing.end().is_none() || !self.is_deleted(&listing.id)
    }

    /// A deletion ends a token for good, and so makes its revocation needless.
    fn is_still_needed(&self, record: &Record) -> bool {
        !record.is_of_token || !self.is_deleted(&record.sandbox)
    }
}

fn files_beside(revocations: &Path) -> [PathBuf; 3] {
    FILES.map(|name| revocations.with_file_name(name))
}
