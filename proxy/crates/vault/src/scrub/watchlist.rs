//! Which values are looked for in the responses of which destination.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use lazaret_rules::{Host, SecretSpec};
use parking_lot::RwLock;

use super::ValueIndex;
use super::patterns::Patterns;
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
    by_members: RwLock<HashMap<(Vec<usize>, usize), Arc<Watchlist>>>,
}

/// What is looked for beside a list's own secrets.
enum Rest {
    /// At the hosts of these secrets, the values of all that are read on demand.
    OnDemand(Vec<Arc<SecretSpec>>, Arc<Watchlist>),
    /// All that the policy's list has.
    Policy(Arc<Watchlists>),
}

/// Some secrets, with patterns that follow their rotation, also in the middle of a stream.
pub(crate) struct Watchlist {
    slots: Vec<Arc<Slot>>,
    others: Option<Arc<ValueIndex>>,
    compiled: ArcSwap<(u64, Arc<Patterns>)>,
}

impl Watchlists {
    /// A policy's. `on_demand` are its secrets with parameters, whose values `index` holds.
    pub(crate) fn new(
        secrets: Vec<(Arc<SecretSpec>, Arc<Slot>)>,
        (on_demand, index): (Vec<Arc<SecretSpec>>, Arc<ValueIndex>),
    ) -> Watchlists {
        let rest = Rest::OnDemand(on_demand, Watchlist::with_others(Vec::new(), Some(index)));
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
            spec.may_cover_host(host) || spec.capture().is_some_and(|capture| capture.is_at(host))
        };
        let rest = match &self.rest {
            Rest::OnDemand(all, values) => {
                all.iter().any(|it| may_know(it)).then(|| values.clone())
            }
            Rest::Policy(policy) => policy.of(host),
        };
        let members: Vec<usize> =
            (0..self.secrets.len()).filter(|&index| may_know(&self.secrets[index].0)).collect();
        if members.is_empty() {
            return rest;
        }
        // The address stays in use for as long as this does, since `self.rest` keeps its lists.
        let key = (members, rest.as_ref().map_or(0, |rest| Arc::as_ptr(rest).addr()));
        let mut by_members = self.by_members.write();
        let watchlist = by_members.entry(key).or_insert_with_key(|(members, _)| {
            let own = members.iter().map(|&index| &self.secrets[index].1);
            let slots = own.chain(rest.iter().flat_map(|rest| &rest.slots)).cloned().collect();
            Watchlist::with_others(slots, rest.and_then(|rest| rest.others.clone()))
        });
        Some(watchlist.clone())
    }
}

impl Watchlist {
    #[cfg(test)]
    pub(crate) fn new(slots: Vec<Arc<Slot>>) -> Arc<Watchlist> {
        Self::with_others(slots, None)
    }

    pub(crate) fn with_others(slots: Vec<Arc<Slot>>, others: Option<Arc<ValueIndex>>) -> Arc<Self> {
        let compiled = ArcSwap::from_pointee(compile(&slots, &others));
        Arc::new(Watchlist { slots, others, compiled })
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

fn compile(slots: &[Arc<Slot>], others: &Option<Arc<ValueIndex>>) -> (u64, Arc<Patterns>) {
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
