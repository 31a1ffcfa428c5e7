//! Refreshes secrets from their sources, in the background.

mod on_demand;
mod refresher;
mod rejection;
mod schedule;
mod task;

use std::sync::Arc;
use std::time::Duration;

use lazaret_rules::Source;

use self::on_demand::CachedSource;
pub(crate) use self::on_demand::OnDemand;
pub(crate) use self::refresher::Refresher;
pub(crate) use self::rejection::{Rejection, RejectionSignal};
use crate::SourceError;
use crate::slot::{Slot, Value};
use crate::source::{Form, Problem, Reading};

/// A secret that a task or Lazaret itself needs, and how fresh it must be.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subscription {
    pub(crate) identity: Identity,
    pub(crate) optional: bool,
    pub(crate) refresh: Option<Duration>,
    pub(crate) grace: Option<Duration>,
}

/// Subscriptions with the same identity share a slot, between tasks and across reloads.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub(crate) name: Arc<str>,
    pub(crate) source: Source,
    pub(crate) form: Form,
}

/// Where a secret's value is found, and where its rejection is reported.
#[derive(Clone)]
pub(crate) struct SecretHandle {
    pub(crate) slot: Arc<Slot>,
    pub(crate) rejections: Arc<RejectionSignal>,
    /// Set if it is read at first use.
    pub(crate) on_demand: Option<Arc<CachedSource>>,
}

/// One source and the secrets in it. They are read together, so that a user name and its password
/// come from one lease.
struct SourceGroup {
    source: Source,
    members: Vec<Member>,
    rejections: Arc<RejectionSignal>,
}

struct Member {
    subscription: Subscription,
    slot: Arc<Slot>,
}

/// What one read gave for one member. `None` is the lack of an optional value.
type Outcome = Result<Option<Value>, SourceError>;

impl Subscription {
    /// A value that Lazaret itself cannot do without.
    pub(crate) fn own(name: &str, source: &Source) -> Subscription {
        let identity = Identity { name: name.into(), source: source.clone(), form: Form::Text };
        Subscription { identity, optional: false, refresh: None, grace: None }
    }

    /// Adds what another task asks of the same secret: the stricter setting wins.
    fn merge(&mut self, other: &Subscription) {
        self.optional &= other.optional;
        self.refresh = self.refresh.into_iter().chain(other.refresh).min();
        self.grace = self.grace.into_iter().chain(other.grace).min();
    }

    fn period(&self) -> Option<Duration> {
        let source = whole(&self.identity.source);
        // No origin answers 401 to one that has been replaced.
        let is_polled =
            self.identity.form == Form::Certificate && matches!(source, Source::File(_));
        self.refresh
            .or_else(|| schedule::usual_period(source))
            .or(is_polled.then_some(schedule::FILE_PERIOD))
    }
}

impl Member {
    fn outcome(&self, reading: &Result<Reading, Problem>, may_be_unset: bool) -> Outcome {
        let Identity { name, source, form } = &self.subscription.identity;
        let explain = |problem: &Problem| match may_be_unset && problem.is_unset() {
            true => Ok(None),
            false => Err(problem.of(name, source)),
        };
        match reading.as_ref().map(|reading| reading.value(name, source, *form)) {
            Ok(Ok(value)) => Ok(Some(value)),
            Ok(Err(problem)) => explain(&problem),
            Err(problem) => explain(problem),
        }
    }

    /// How long the value stays in use after a failed read. `None` is until it expires.
    fn grace(&self) -> Option<Duration> {
        let usual = || self.subscription.period().filter(|_| self.slot.expires().is_none());
        self.subscription.grace.or_else(|| usual().map(schedule::usual_grace))
    }
}

/// The source of which `source` may be a field.
pub(crate) fn whole(source: &Source) -> &Source {
    match source {
        Source::Field { of, .. } => whole(of),
        _ => source,
    }
}
