//! Which values are looked for in the responses of which destination.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use lazaret_rules::{Host, SecretSpec};
use parking_lot::RwLock;

use super::patterns::Patterns;
use super::value_index::{IndexedValues, ValueIndex};
use crate::slot::Slot;

/// A wildcard rule lets a sandbox name any number of destinations.
const MAX_REMEMBERED: usize = 1024;

/// The watchlist of each destination. It spans all tasks: an origin can show one task what another
/// has sent.
pub(crate) struct Watchlists {
    secrets: Vec<(Arc<SecretSpec>, Arc<Slot>)>,
    rest: Rest,
    remembered: RwLock<HashMap<Host, Option<Arc<Watchlist>>>>,
    /// Destinations with the same secrets share their compiled patterns.
    by_members: RwLock<HashMap<Vec<usize>, Arc<Watchlist>>>,
}

/// What is looked for beside a list's own secrets.
enum Rest {
    /// At the hosts of these secrets, the values that are read on demand and may go there.
    OnDemand(Vec<Arc<SecretSpec>>, Arc<ValueIndex>),
    /// All that the policy's list has.
    Policy(Arc<Watchlists>),
}

/// Some secrets, with patterns that follow their rotation, also in the middle of a stream.
pub(crate) struct Watchlist {
    slots: Vec<Arc<Slot>>,
    others: Option<IndexedValues>,
    compiled: ArcSwap<(u64, Arc<Patterns>)>,
}

impl Watchlists {
    /// A policy's. `on_demand` are its secrets with parameters, whose values `index` holds.
    pub(crate) fn new(
        secrets: Vec<(Arc<SecretSpec>, Arc<Slot>)>,
        (on_demand, index): (Vec<Arc<SecretSpec>>, Arc<ValueIndex>),
    ) -> Watchlists {
        let rest = Rest::OnDemand(on_demand, index);
        Watchlists { secrets, rest, remembered: RwLock::default(), by_members: RwLock::default() }
    }

    /// The same with one customer's own secrets.
    pub(crate) fn and(self: &Arc<Self>, secrets: Vec<(Arc<SecretSpec>, Arc<Slot>)>) -> Watchlists {
        let rest = Rest::Policy(self.clone());
        Watchlists { secrets, rest, remembered: RwLock::default(), by_members: RwLock::default() }
    }

    /// `None` where no secret can go. An unset one counts, since a refresh may find its value.
    pub(crate) fn of(&self, host: &Host) -> Option<Arc<Watchlist>> {
        if self.secrets.is_empty() && matches!(&self.rest, Rest::OnDemand(all, _) if all.is_empty())
        {
            return None;
        }
        if let Some(known) = self.remembered.read().get(host) {
            return known.clone();
        }
        let watchlist = self.assemble(host);
        let mut remembered = self.remembered.write();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(host.clone(), watchlist.clone());
        watchlist
    }

    fn assemble(&self, host: &Host) -> Option<Arc<Watchlist>> {
        // What a host was told over HTTPS it can repeat on any of its other ports.
        let may_know = |spec: &SecretSpec| {
            !spec.is_private_key() && spec.may_cover_in_own_domain(host)
                || spec.capture().is_some_and(|it| it.is_at(host))
        };
        let members: Vec<usize> =
            (0..self.secrets.len()).filter(|&index| may_know(&self.secrets[index].0)).collect();
        let own = members.iter().map(|&index| self.secrets[index].1.clone()).collect();
        match &self.rest {
            Rest::OnDemand(all, index) if all.iter().any(|it| it.may_cover_host(host)) => {
                Some(self.shared_by(members, own).and(index.sent_to(host)))
            }
            Rest::Policy(policy) if members.is_empty() => policy.of(host),
            Rest::Policy(policy) if let Some(rest) = policy.of(host) => {
                let slots = [own, rest.slots.clone()].concat();
                Some(Watchlist::with_others(slots, rest.others.clone()))
            }
            _ if members.is_empty() => None,
            _ => Some(self.shared_by(members, own)),
        }
    }

    fn shared_by(&self, members: Vec<usize>, slots: Vec<Arc<Slot>>) -> Arc<Watchlist> {
        let mut by_members = self.by_members.write();
        by_members.entry(members).or_insert_with(|| Watchlist::with_others(slots, None)).clone()
    }
}

impl Watchlist {
    #[cfg(test)]
    pub(crate) fn new(slots: Vec<Arc<Slot>>) -> Arc<Watchlist> {
        Self::with_others(slots, None)
    }

    pub(crate) fn with_others(slots: Vec<Arc<Slot>>, others: Option<IndexedValues>) -> Arc<Self> {
        let compiled = ArcSwap::from_pointee(compile(&slots, &others));
        Arc::new(Watchlist { slots, others, compiled })
    }

    /// The same with the index beside it. They share what has been compiled.
    fn and(&self, others: IndexedValues) -> Arc<Self> {
        // Counted first, as in `compile`.
        let rotations = rotations(&self.slots);
        let patterns = Patterns::clone(&self.patterns()).and(Some(others.clone()));
        let compiled = ArcSwap::from_pointee((rotations, patterns.into()));
        Arc::new(Watchlist { slots: self.slots.clone(), others: Some(others), compiled })
    }

    /// A complete text with the values masked.
    pub(crate) fn mask(&self, text: &str) -> String {
        let masked = self.patterns().mask(text.as_bytes());
        masked.map_or_else(|| text.into(), |masked| String::from_utf8_lossy(&masked).into())
    }

    /// The patterns for the values of this moment.
    pub(super) fn patterns(&self) -> Arc<Patterns> {
        let known = self.compiled.load();
        if known.0 == rotations(&self.slots) {
            return known.1.clone();
        }
        let fresh = Arc::new(compile(&self.slots, &self.others));
        self.compiled.store(fresh.clone());
        fresh.1.clone()
    }
}

fn compile(slots: &[Arc<Slot>], others: &Option<IndexedValues>) -> (u64, Arc<Patterns>) {
    // Counted first: a rotation in between then causes a needless compile, never a missed one.
    let rotations = rotations(slots);
    let mut values = Vec::new();
    for value in slots.iter().flat_map(|slot| slot.history()) {
        if !values.contains(&value) {
            values.push(value);
        }
    }
    (rotations, Arc::new(Patterns::new(values).and(others.clone())))
}

fn rotations(slots: &[Arc<Slot>]) -> u64 {
    slots.iter().map(|slot| slot.rotations()).sum()
}
