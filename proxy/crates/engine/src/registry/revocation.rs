//! Shutting a sandbox out, or a group of them: at once, on every replica, and across restarts.

use std::sync::Arc;

use jiff::Timestamp;
use lazaret_monitor::{Event, Kind, Verdict};
use serde::Serialize;

use super::records::{GroupRecord, MAX_RECORDS, Record, time_after};
use super::replicated::Entry;
use super::{Group, Listing, Registry, Revocation, RevocationError, end_of_any_token};
use crate::caller::Account;
use crate::identity::{Attributes, SandboxId};

const MAX_WHY: usize = 256;

/// A revocation that holds now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RevocationInForce {
    /// The sandbox's id, or one that stands for the group.
    pub id: SandboxId,
    /// When and why it was made.
    #[serde(flatten)]
    pub revocation: Revocation,
    /// When it ends by itself.
    pub until: Option<Timestamp>,
    /// Set if it is of one sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxId>,
    /// That sandbox's task, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Arc<str>>,
    /// Set if it is of a group.
    #[serde(flatten)]
    pub group: Option<Group>,
}

impl Registry {
    pub(crate) fn revoke(
        &self,
        id: &SandboxId,
        why: &str,
        actor: Option<Arc<str>>,
    ) -> Result<(), RevocationError> {
        let known = self.listing(id);
        if known.is_none() && self.revocations.len() >= MAX_RECORDS {
            return Err(RevocationError::Full);
        }
        let (end, why) = (known.as_ref().and_then(Listing::end), clipped(why));
        let detail = format!("the sandbox was revoked: {why}");
        let record = Record {
            sandbox: id.clone(),
            time: Timestamp::now(),
            until: end.unwrap_or_else(end_of_any_token),
            why: Some(why),
            task: known.map(|listing| listing.task),
            is_of_token: end.is_some(),
        };
        self.decide(record, &detail, actor)
    }

    pub(crate) fn reinstate(
        &self,
        id: &SandboxId,
        actor: Option<Arc<str>>,
    ) -> Result<(), RevocationError> {
        let Some(revoked) = self.revocations.get(id) else { return Ok(()) };
        self.decide(Record { why: None, ..revoked }, "the sandbox was reinstated", actor)
    }

    /// Returns the revocation's id.
    pub(crate) fn revoke_group(
        &self,
        group: Group,
        why: &str,
        actor: Option<Arc<str>>,
    ) -> Result<SandboxId, RevocationError> {
        let (id, why) = (group.id(), clipped(why));
        if self.count_revoked_groups() >= MAX_RECORDS && self.groups.get(&id).is_none() {
            return Err(RevocationError::Full);
        }
        let detail = match &group.tasks {
            Some(tasks) => format!(
                "the sandboxes of {} with these values were revoked: {why}",
                tasks.join(", ")
            ),
            None => format!("all sandboxes with these values were revoked: {why}"),
        };
        self.decide_group(group, (Some(why), Timestamp::MAX), &detail, actor).map(|()| id)
    }

    /// Lifts the revocation of a group or of a sandbox.
    pub(crate) fn lift(
        &self,
        id: &SandboxId,
        actor: Option<Arc<str>>,
    ) -> Result<(), RevocationError> {
        let Some(GroupRecord { group, .. }) = self.groups.get(id) else {
            return self.reinstate(id, actor);
        };
        let detail = "the revocation of all sandboxes with these values was lifted";
        self.decide_group(group, (None, end_of_any_token()), detail, actor)
    }

    /// A sandbox's own revocation, or else that of a group which it is in.
    pub(crate) fn revocation_of(
        &self,
        id: &SandboxId,
        task: &str,
        attributes: &Attributes,
    ) -> Option<Revocation> {
        let own = self
            .revocations
            .get(id)
            .and_then(|it| Some(Revocation { time: it.time, why: it.why? }));
        own.or_else(|| {
            let by_value = self.groups_by_value.read();
            let ids = attributes.values().filter_map(|value| by_value.get(value)).flatten();
            let records = ids.filter_map(|id| self.groups.get(id));
            let holding = records.filter(|it| it.group.contains(task, attributes));
            let first = holding.filter_map(|it| Some((it.time, it.why?))).min();
            first.map(|(time, why)| Revocation { time, why })
        })
    }

    pub(crate) fn is_lifted(&self, id: &SandboxId) -> bool {
        self.groups.get(id).is_some_and(|it| it.why.is_none())
            || self.revocations.get(id).is_some_and(|it| it.why.is_none())
    }

    pub(crate) fn revocation_in_force(&self, id: &SandboxId) -> Option<RevocationInForce> {
        let of_group = self.groups.get(id).and_then(GroupRecord::in_force);
        of_group.or_else(|| self.revocations.get(id)?.in_force())
    }

    pub(crate) fn revocations_in_force(&self) -> Vec<RevocationInForce> {
        let own =
            self.revocations.those(|it| it.why.is_some()).into_iter().flat_map(Record::in_force);
        let groups = self.groups.those(|it| it.why.is_some()).into_iter();
        own.chain(groups.flat_map(GroupRecord::in_force)).collect()
    }

    pub(crate) fn count_revocations(&self) -> usize {
        self.revocations.with_all(|all| all.filter(|it| it.why.is_some()).count())
            + self.count_revoked_groups()
    }

    fn count_revoked_groups(&self) -> usize {
        self.groups_by_value.read().values().map(Vec::len).sum()
    }

    /// Brings a sandbox's access into line with the records.
    pub(super) fn update_access(&self, account: &Account) {
        // Under one lock, so that an older reading cannot be stored after a newer one.
        let _turn = self.updating_access.lock();
        let revocation = self.revocation_of(&account.id, &account.task, &account.attributes);
        account.access.set_revoked(revocation.is_some());
    }

    pub(super) fn enforce(&self, account: &Account) {
        self.update_access(account);
        match account.check_access() {
            Ok(()) => account.detectors.lock().start_afresh(),
            Err(refusal) => account.end_streams(&refusal),
        }
    }

    pub(super) fn enforce_group(&self, group: &Group) {
        // First, so that a new sandbox either finds it there, or is found below.
        self.index_group(group);
        let members = self.those(|account| group.contains(&account.task, &account.attributes));
        members.iter().for_each(|sandbox| self.enforce(&sandbox.account));
    }

    fn index_group(&self, group: &Group) {
        let Some(value) = group.attributes.values().next() else { return };
        let (id, mut by_value) = (group.id(), self.groups_by_value.write());
        let mut ids = by_value.remove(value).unwrap_or_default();
        ids.retain(|it| *it != id);
        ids.extend(self.groups.get(&id).filter(|it| it.why.is_some()).map(|it| it.id));
        by_value.extend(Some((value.to_owned(), ids)).filter(|(_, ids)| !ids.is_empty()));
    }

    fn decide(
        &self,
        record: Record,
        detail: &str,
        actor: Option<Arc<str>>,
    ) -> Result<(), RevocationError> {
        let id = &record.sandbox.clone();
        self.revocations
            .add_after(id, |last| Record { time: time_after(last.map(|it| it.time)), ..record });
        self.get(id).iter().for_each(|sandbox| self.enforce(&sandbox.account));
        self.announce(self.event_about(id), detail, actor)
    }

    fn decide_group(
        &self,
        group: Group,
        (why, until): (Option<Arc<str>>, Timestamp),
        detail: &str,
        actor: Option<Arc<str>>,
    ) -> Result<(), RevocationError> {
        let id = group.id();
        let GroupRecord { group, .. } = self.groups.add_after(&id, |last| {
            let time = time_after(last.map(|last| last.time));
            GroupRecord { id: id.clone(), group, time, until, why }
        });
        self.enforce_group(&group);
        let Attributes { params, labels } = group.attributes;
        self.announce(
            Event { params, labels, ..Event::new(Kind::Admin, Verdict::Allow) },
            detail,
            actor,
        )
    }
}

fn clipped(why: &str) -> Arc<str> {
    why[..why.floor_char_boundary(MAX_WHY)].into()
}

impl Record {
    fn in_force(self) -> Option<RevocationInForce> {
        let why = self.why.clone().filter(|_| !self.has_lapsed())?;
        Some(RevocationInForce {
            id: self.sandbox.clone(),
            revocation: Revocation { time: self.time, why },
            until: Some(self.until),
            sandbox: Some(self.sandbox),
            task: self.task,
            group: None,
        })
    }
}

impl GroupRecord {
    fn in_force(self) -> Option<RevocationInForce> {
        let revocation = Revocation { time: self.time, why: self.why? };
        let (id, group) = (self.id, Some(self.group));
        Some(RevocationInForce { id, revocation, until: None, sandbox: None, task: None, group })
    }
}
