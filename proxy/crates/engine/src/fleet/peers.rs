//! The other replicas: which are alive, what they wait to have approved, and the answers for them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::caller::{Answer, AnswerError, Question};
use crate::identity::SandboxId;
use crate::registry::{Entry, Places, Replicated, Stream};

const ANNOUNCE_EVERY: Duration = Duration::from_secs(2);
/// By this process's own clock, so replicas need not agree on the time.
const ALIVE_FOR: Duration = Duration::from_secs(7);
/// One that has missed an announcement is not waited for.
pub(super) const PUNCTUAL_FOR: Duration = Duration::from_secs(3);
const KEPT_FOR: SignedDuration = SignedDuration::from_mins(10);
/// Of each replica, the oldest.
const MAX_QUESTIONS: usize = 200;

pub(crate) struct Peers {
    own: Mutex<Presence>,
    /// When this replica last connected. Before that, it could hear nobody.
    connected: Mutex<Instant>,
    presences: Replicated<Presence>,
    answers: Replicated<RelayedAnswer>,
}

/// One of the processes that share a Valkey.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replica {
    /// As in the audit trail.
    pub name: Arc<str>,
    /// Lazaret's.
    pub version: Arc<str>,
    /// The digest of its policy.
    pub policy_version: Arc<str>,
    /// The fingerprints of the keys whose tokens it accepts. It signs with the first.
    pub token_keys: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Presence {
    /// New at each start.
    process: SandboxId,
    serial: u64,
    until: Timestamp,
    /// `None` once it has stopped.
    replica: Option<Replica>,
    questions: Vec<Question>,
    /// How far it has read, and acted on that.
    has_read: Places,
    #[serde(skip, default = "Instant::now")]
    heard: Instant,
}

/// An answer on its way to the replica that holds the request, and then its outcome on the way back.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RelayedAnswer {
    id: SandboxId,
    to: SandboxId,
    until: Timestamp,
    pub(crate) question: String,
    pub(crate) answer: Answer,
    pub(crate) actor: Option<Arc<str>>,
    outcome: Option<Result<Question, AnswerError>>,
}

impl Peers {
    pub(super) fn new() -> Self {
        let own = Presence {
            process: SandboxId::generate(),
            serial: 0,
            until: Timestamp::MIN,
            replica: None,
            questions: Vec::new(),
            has_read: Places::default(),
            heard: Instant::now(),
        };
        Self {
            own: Mutex::new(own),
            connected: Mutex::new(Instant::now()),
            presences: Replicated::default(),
            answers: Replicated::default(),
        }
    }

    pub(super) fn streams(&self) -> [&dyn Stream; 2] {
        [&self.presences, &self.answers]
    }

    /// Tells the others about this replica, if it is time or there is news. Returns whether there is.
    pub(super) fn announce(&self, replica: Replica, mut questions: Vec<Question>) -> bool {
        questions.sort_by_key(|question| (!question.held, question.time));
        questions.truncate(MAX_QUESTIONS);
        let mut own = self.own.lock();
        let has_news =
            own.replica.as_ref() != Some(&replica) || !ids(&own.questions).eq(ids(&questions));
        if has_news || own.heard.elapsed() >= ANNOUNCE_EVERY {
            (own.replica, own.questions) = (Some(replica), questions);
            self.publish(&mut own);
        }
        self.presences.take_news();
        self.presences.forget_lapsed();
        self.answers.forget_lapsed();
        has_news
    }

    /// Tells the others how far this replica has read. Returns whether that is further than before.
    pub(super) fn acknowledge(&self, places: Places) -> bool {
        let mut own = self.own.lock();
        let is_news = std::mem::replace(&mut own.has_read, places) != places;
        if is_news {
            self.publish(&mut own);
        }
        is_news
    }

    pub(super) fn note_connection(&self) {
        *self.connected.lock() = Instant::now();
    }

    /// Whether every other replica has read that far.
    pub(super) fn have_read(&self, places: Places) -> bool {
        let (own, connected) = (self.own.lock().process.clone(), *self.connected.lock());
        let lags = |it: &Presence| {
            it.process != own
                && it.replica.is_some()
                && it.heard.max(connected).elapsed() < PUNCTUAL_FOR
                && it.has_read.iter().zip(&places).any(|(read, wanted)| read < wanted)
        };
        self.presences.with_all(|all| all.filter(|it| lags(it)).count() == 0)
    }

    fn publish(&self, own: &mut Presence) {
        (own.serial, own.until) = (own.serial + 1, Timestamp::now() + KEPT_FOR);
        own.heard = Instant::now();
        self.presences.add(own.clone());
    }

    /// No later announcement outranks this.
    pub(super) fn leave(&self) {
        let own = self.own.lock().clone();
        self.presences.add(Presence {
            serial: u64::MAX,
            replica: None,
            questions: Vec::new(),
            ..own
        });
    }

    /// Those that are alive, this one included.
    pub(crate) fn replicas(&self) -> Vec<Replica> {
        let alive = self.presences.those(Presence::is_alive).into_iter();
        let mut replicas: Vec<_> = alive.filter_map(|it| it.replica).collect();
        replicas.sort_by(|a, b| a.name.cmp(&b.name));
        replicas
    }

    /// The other replicas' questions, each with the process that has it.
    pub(crate) fn questions(&self) -> Vec<(SandboxId, Question)> {
        let own = self.own.lock().process.clone();
        let others = self.presences.those(|it| it.is_alive() && it.process != own).into_iter();
        let each = |it: Presence| it.questions.into_iter().map(move |q| (it.process.clone(), q));
        let is_settled = |question: &Question| {
            self.answers.with_all(|all| {
                let settled = all.filter_map(|it| it.outcome.as_ref()?.as_ref().ok());
                settled.filter(|it| it.id == question.id).count() > 0
            })
        };
        others.flat_map(each).filter(|(_, question)| !is_settled(question)).collect()
    }

    /// Returns the id under which its outcome will be found.
    pub(super) fn relay(
        &self,
        to: SandboxId,
        (question, answer): (String, Answer),
        actor: Option<Arc<str>>,
    ) -> SandboxId {
        let (id, until) = (SandboxId::generate(), Timestamp::now() + KEPT_FOR);
        let outcome = None;
        self.answers.add(RelayedAnswer {
            id: id.clone(),
            to,
            until,
            question,
            answer,
            actor,
            outcome,
        });
        id
    }

    pub(super) fn outcome(&self, id: &SandboxId) -> Option<Result<Question, AnswerError>> {
        self.answers.get(id)?.outcome
    }

    /// Has `settle` carry out the answers that have come for this replica. Returns whether any had.
    pub(super) fn take_answers(
        &self,
        settle: impl Fn(&RelayedAnswer) -> Result<Question, AnswerError>,
    ) -> bool {
        let (mut news, own) = (self.answers.take_news(), self.own.lock().process.clone());
        news.retain(|it| it.to == own && it.outcome.is_none());
        for relayed in &news {
            self.answers.add(RelayedAnswer { outcome: Some(settle(relayed)), ..relayed.clone() });
        }
        !news.is_empty()
    }
}

fn ids(questions: &[Question]) -> impl Iterator<Item = &str> {
    questions.iter().map(|question| &*question.id)
}

impl Presence {
    fn is_alive(&self) -> bool {
        self.replica.is_some() && self.heard.elapsed() < ALIVE_FOR
    }
}

impl Entry for Presence {
    type Key = SandboxId;

    const STREAM: &'static str = "replicas";

    fn key(&self) -> SandboxId {
        self.process.clone()
    }

    fn until(&self) -> Timestamp {
        self.until
    }

    fn covers(&self, other: &Self) -> bool {
        self.serial >= other.serial
    }
}

impl Entry for RelayedAnswer {
    type Key = SandboxId;

    const STREAM: &'static str = "answers";

    fn key(&self) -> SandboxId {
        self.id.clone()
    }

    fn until(&self) -> Timestamp {
        self.until
    }

    fn covers(&self, other: &Self) -> bool {
        self.outcome.is_some() || other.outcome.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silent_replica_is_waited_for_only_if_this_one_could_not_have_heard_it() {
        let (peers, long_ago) = (Peers::new(), Instant::now() - 2 * PUNCTUAL_FOR);
        *peers.connected.lock() = long_ago;
        let (replica, until) = (Some(Replica::default()), Timestamp::MAX);
        peers.presences.add(Presence {
            replica,
            until,
            heard: long_ago,
            ..Peers::new().own.into_inner()
        });
        let deletion = ["1-0".parse().ok(), None, None];
        assert!(peers.have_read(deletion));
        peers.note_connection();
        assert!(!peers.have_read(deletion));
    }
}
