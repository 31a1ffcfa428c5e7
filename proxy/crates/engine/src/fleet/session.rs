//! The rounds in which a replica syncs with Valkey.
//!
//! | key under `lazaret:{FLEET}:` | type | holds |
//! |---|---|---|
//! | `epoch` | string | A random word. When it changes, Valkey has lost its data. |
//! | `revocations`, `group-revocations`, `deletions`, `sandboxes`, `replicas`, `answers` | stream | One [`Entry`](crate::registry::Entry) each. |
//! | `sandbox:ID`, `shared:NAME` | sorted set | The entries of a [`SharedUsage`](shared_usage::SharedUsage). |
//! | `request:DIGEST` | string | The sandbox that was first created for an `Idempotency-Key`. |
//!
//! Operators grant commands one by one, so it uses none beyond those of the first release.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use lazaret_net::Client;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Batch, Connection, unexpected};
use super::due::Searches;
use super::{Errand, Fleet, FleetError, Valkey, sentinel};
use crate::caller::Budget;
use crate::caller::shared_usage::{self, Change, SEEN};
use crate::identity::SandboxId;
use crate::registry::{Registry, Stream, StreamId};

/// How many entries, or how many budgets, go in one batch.
const PAGE: usize = 500;
/// A replica's entry holds its questions, and a reply has a limit.
const PAGE_OF_PEERS: usize = 2;
const BUSY_FOR: Duration = Duration::from_secs(1);

pub(super) struct Session {
    connection: Connection,
    prefix: String,
    /// `None` before the first round.
    epoch: Option<String>,
    /// Whether Valkey has refused something that it must be sent once it takes writes.
    is_behind: bool,
    /// Changes whenever Valkey may have lost something, so that all is sent again.
    generation: u64,
    /// For each stream, the last entry that was read.
    cursors: Vec<Option<StreamId>>,
    /// Valkey's clock minus this process's, in microseconds. Replicas need not agree on the time.
    offset: i64,
    searches: Searches,
    /// When it last read of a revocation or a deletion.
    last_decision: Option<Instant>,
    /// Changes when the Sentinels name another primary.
    failover: Option<(watch::Receiver<String>, AbortOnDropHandle<()>)>,
}

/// A budget, with its key and the time until which Valkey must keep that.
type Usage<'a> = (&'a Budget, String, SystemTime);

impl Session {
    pub(super) async fn open(
        client: &Client,
        valkey: &Arc<Valkey>,
        prefix: &str,
    ) -> Result<Self, FleetError> {
        let primary = sentinel::primary(client, valkey).await?;
        let mut connection = Connection::open(client, valkey, &primary).await?;
        connection.log_in(valkey.user.as_deref(), valkey.current_password().await?).await?;
        connection.select(valkey.database).await?;
        let failover = valkey.sentinels.as_ref().map(|_| {
            let (named, receiver) = watch::channel(primary.authority().to_owned());
            let task = tokio::spawn(sentinel::watch(client.clone(), valkey.clone(), named));
            (receiver, AbortOnDropHandle::new(task))
        });
        Ok(Self {
            connection,
            prefix: prefix.into(),
            epoch: None,
            is_behind: false,
            generation: 0,
            cursors: Vec::new(),
            offset: 0,
            searches: Searches::default(),
            last_decision: None,
            failover,
        })
    }

    /// Returns why Valkey refused a write, if it did. All that it has is read even then.
    pub(super) async fn round(&mut self, fleet: &Fleet) -> Result<Option<String>, FleetError> {
        if self.failover.as_ref().is_some_and(|(named, _)| named.has_changed().unwrap_or(true)) {
            return Err(FleetError::from("the Sentinels name another primary"));
        }
        let (registry, errands) = (&*fleet.registry, std::mem::take(&mut *fleet.errands.lock()));
        let streams = registry.streams().map(|it| (it, PAGE)).into_iter();
        let streams = streams.chain(fleet.peers.streams().map(|it| (it, PAGE_OF_PEERS)));
        let mut streams: Vec<_> = streams.collect();
        self.read_clock_and_epoch(&streams).await?;
        let read = self.read_streams(&streams, fleet).await;
        registry.act_on_news();
        if read? {
            fleet.has_listings.store(true, Ordering::Release);
        } else {
            streams.remove(Registry::LISTINGS);
            registry.needs_sync.notify_one();
        }
        if fleet.peers.acknowledge(std::array::from_fn(|index| self.cursors[index])) {
            self.last_decision = Some(Instant::now());
        }
        while self.write_streams(&streams).await? {}
        self.sync_budgets(fleet).await?;
        self.free_keys(registry).await?;
        self.run_errands(errands).await?;
        let refusal = self.connection.refusal.take();
        self.is_behind = refusal.is_some();
        Ok(refusal)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.last_decision.is_some_and(|at| at.elapsed() < BUSY_FOR)
    }

    /// Reads Valkey's clock, and starts over with a new connection, an emptied Valkey, or one that
    /// takes writes again.
    async fn read_clock_and_epoch(
        &mut self,
        streams: &[(&dyn Stream, usize)],
    ) -> Result<(), FleetError> {
        static GENERATIONS: AtomicU64 = AtomicU64::new(1);

        let (mut batch, key) = (Batch::default(), self.key("epoch"));
        batch.add(&[&"SET", &key, &SandboxId::generate(), &"NX"]);
        let (epoch, time) = (batch.add(&[&"GET", &key]), batch.add(&[&"TIME"]));
        let replies = self.connection.send(batch).await?;

        let time: Vec<i64> = replies[time].strings().iter().flat_map(|n| n.parse()).collect();
        let [seconds, micros] = time[..] else { return Err(unexpected()) };
        self.offset =
            seconds.saturating_mul(1_000_000).saturating_add(micros) - shared_usage::now();
        let epoch = Some(replies[epoch].strings().concat());
        if epoch != self.epoch || self.is_behind && self.connection.refusal.is_none() {
            (self.epoch, self.cursors) = (epoch, vec![None; streams.len()]);
            self.generation = GENERATIONS.fetch_add(1, Ordering::Relaxed);
            self.searches = Searches::default();
            streams.iter().for_each(|(stream, _)| stream.start_over());
        }
        Ok(())
    }

    /// Returns whether it has read all listings. A new replica takes those a page a round, once it
    /// has started: there may be very many, and no request needs them.
    async fn read_streams(
        &mut self,
        streams: &[(&dyn Stream, usize)],
        fleet: &Fleet,
    ) -> Result<bool, FleetError> {
        let had_listings = fleet.has_listings();
        let is_read_whole = |index: &usize| had_listings || *index != Registry::LISTINGS;
        let mut unread: Vec<_> = (0..streams.len()).filter(is_read_whole).collect();
        while !unread.is_empty() {
            unread = self.read_pages(streams, unread).await?;
        }
        Ok(had_listings
            || fleet.membership.get().is_some()
                && self.read_pages(streams, vec![Registry::LISTINGS]).await?.is_empty())
    }

    /// Reads the next page of some streams, and returns those that may have more.
    async fn read_pages(
        &mut self,
        streams: &[(&dyn Stream, usize)],
        indexes: Vec<usize>,
    ) -> Result<Vec<usize>, FleetError> {
        let (mut batch, mut unread) = (Batch::default(), Vec::new());
        for &index in &indexes {
            let (stream, page) = streams[index];
            let start = self.cursors[index].map_or("-".into(), |id| format!("({id}"));
            batch.add(&[&"XRANGE", &self.key(stream.name()), &start, &"+", &"COUNT", &page]);
        }
        for (index, reply) in indexes.into_iter().zip(self.connection.send(batch).await?) {
            let ((stream, page), strings) = (streams[index], reply.strings());
            let (entries, []) = strings.as_chunks() else { return Err(unexpected()) };
            for [id, _field, json] in entries {
                self.cursors[index] = Some(self.take_in(stream, id, json)?);
            }
            unread.extend((entries.len() == page).then_some(index));
        }
        Ok(unread)
    }

    /// Returns whether there may be more.
    async fn write_streams(
        &mut self,
        streams: &[(&dyn Stream, usize)],
    ) -> Result<bool, FleetError> {
        let (mut batch, mut added, mut has_more) = (Batch::default(), Vec::new(), false);
        for &(stream, _) in streams {
            let key = self.key(stream.name());
            let (unshared, obsolete) = (stream.unshared(PAGE), stream.take_obsolete(PAGE));
            has_more |= unshared.len() == PAGE || obsolete.len() == PAGE;
            for json in unshared {
                added.push((stream, batch.add(&[&"XADD", &key, &"*", &"record", &json]), json));
            }
            obsolete.iter().for_each(|id| _ = batch.add(&[&"XDEL", &key, id]));
        }
        let replies = self.connection.send(batch).await?;
        for (stream, reply, json) in added {
            // A write that was refused has no id.
            if let [id] = replies[reply].strings()[..]
                && !id.is_empty()
            {
                self.take_in(stream, id, &json)?;
            }
        }
        Ok(has_more && self.connection.refusal.is_none())
    }

    fn take_in(&self, stream: &dyn Stream, id: &str, json: &str) -> Result<StreamId, FleetError> {
        let parsed = id.parse().map_err(|()| unexpected())?;
        stream.read(parsed, json).map(|()| parsed).map_err(|_| {
            FleetError(format!("the entry {id} of {} is damaged", self.key(stream.name())))
        })
    }

    async fn sync_budgets(&mut self, fleet: &Fleet) -> Result<(), FleetError> {
        let (sandboxes, shared) =
            fleet.wanted.take(&fleet.registry, &mut self.searches, self.generation);
        let accounts = sandboxes.iter().map(|sandbox| &sandbox.account);
        let own =
            accounts.map(|it| (&it.budget, format!("sandbox:{}", it.id), it.remembered_until()));
        let shared = shared
            .iter()
            .map(|it| (&it.budget, format!("shared:{}", it.name), it.remembered_until()));
        let all: Vec<_> = own.chain(shared).collect();
        for page in all.chunks(PAGE) {
            self.sync_usage(page).await?;
        }
        Ok(())
    }

    async fn sync_usage(&mut self, budgets: &[Usage<'_>]) -> Result<(), FleetError> {
        let (mut batch, mut listeners) = (Batch::default(), Vec::new());
        for (budget, name, until) in budgets {
            let Some(shared_usage) = &budget.shared_usage else { continue };
            let (key, totals) = (self.key(name), budget.totals_here());
            let has_changed = !shared_usage.has_sent(totals);
            let changes = shared_usage.unsent_changes(totals, self.generation, self.offset);
            for Change { entry, at_least, then_add } in &changes {
                batch.add(&[&"ZADD", &key, &"GT", at_least, entry]);
                if *then_add > 0 {
                    batch.add(&[&"ZINCRBY", &key, then_add, entry]);
                }
            }
            if has_changed {
                batch.add(&[&"ZADD", &key, &"GT", &jiff::Timestamp::now().as_millisecond(), &SEEN]);
            }
            if !changes.is_empty() {
                let life = until.duration_since(SystemTime::now());
                batch.add(&[&"EXPIRE", &key, &(life.unwrap_or_default().as_secs() + 60)]);
            }
            listeners.push((shared_usage, batch.add(&[&"ZRANGE", &key, &0, &-1, &"WITHSCORES"])));
        }
        let replies = self.connection.send(batch).await?;
        for (shared_usage, reply) in listeners {
            shared_usage.hear(replies[reply].scores(), self.offset);
        }
        Ok(())
    }

    /// Each replica does so after its own last write, so that none brings a key back.
    async fn free_keys(&mut self, registry: &Registry) -> Result<(), FleetError> {
        let freed = std::mem::take(&mut *registry.freed.lock());
        for page in freed.chunks(PAGE) {
            let mut batch = Batch::default();
            for (id, request) in page {
                let request = request.iter().map(|request| format!("request:{request}"));
                for name in request.chain([format!("sandbox:{id}")]) {
                    batch.add(&[&"EXPIRE", &self.key(&name), &0]);
                }
            }
            let sent = self.connection.send(batch).await;
            sent.inspect_err(|_| registry.freed.lock().extend(freed.iter().cloned()))?;
        }
        Ok(())
    }

    async fn run_errands(&mut self, errands: Vec<Errand>) -> Result<(), FleetError> {
        let (mut batch, mut askers) = (Batch::default(), Vec::new());
        for (commands, asker) in errands {
            askers.push((batch.append(commands), asker));
        }
        let mut replies = self.connection.send(batch).await?.into_iter();
        for (count, asker) in askers {
            let _ = asker.send(replies.by_ref().take(count).collect());
        }
        Ok(())
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}
