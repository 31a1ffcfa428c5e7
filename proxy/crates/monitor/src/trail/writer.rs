//! Writing lines, and keeping them while the sink fails.

use std::time::{Duration, Instant};

use super::Sink;
use crate::{Event, Kind, Verdict};

/// Unwritten lines past which more are lost, or traffic is refused.
pub(super) const MAX_BACKLOG: usize = 65_536;
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// Lines in one write, which bounds the text that is built for it.
pub(super) const MOST_AT_ONCE: usize = 512;

/// Is shown each line once, with the text that was written. It does not wait for a failing sink.
type Offer<'a> = &'a dyn Fn(&[Event], &[u8]);

pub(super) struct Writer {
    sink: Sink,
    unwritten: Vec<Event>,
    lost: u64,
    failed_at: Option<Instant>,
}

impl Writer {
    pub(super) fn new(sink: Sink) -> Self {
        Self { sink, unwritten: Vec::new(), lost: 0, failed_at: None }
    }

    pub(super) fn is_failing(&self) -> bool {
        self.failed_at.is_some()
    }

    /// Takes the lines out of `batch`, and writes what it can.
    pub(super) fn write(&mut self, batch: &mut Vec<Event>, is_last: bool, mut offer: Offer<'_>) {
        if self.is_failing() {
            offer(batch, &[]);
            offer = &|_, _| {};
            let room = MAX_BACKLOG.saturating_sub(self.unwritten.len()).min(batch.len());
            self.lost += batch.drain(room..).count() as u64;
        }
        if self.unwritten.is_empty() {
            std::mem::swap(&mut self.unwritten, batch);
        }
        self.unwritten.append(batch);
        if !is_last && self.failed_at.is_some_and(|failed| failed.elapsed() < RETRY_AFTER) {
            return;
        }
        match (self.flush(offer), self.failed_at) {
            (Ok(()), None) => {}
            (Ok(()), Some(_)) => {
                tracing::info!("the audit trail can be written again");
                self.failed_at = None;
            }
            (Err(error), earlier) => {
                if is_last {
                    let lost = self.lost + self.unwritten.len() as u64;
                    tracing::error!("cannot write the audit trail: {error}; {lost} lines are lost");
                } else if earlier.is_none() {
                    tracing::error!(
                        "cannot write the audit trail: {error}; its lines wait in memory"
                    );
                }
                self.failed_at = Some(Instant::now());
            }
        }
    }

    fn flush(&mut self, offer: Offer<'_>) -> std::io::Result<()> {
        if !self.unwritten.is_empty() && self.sink.recover()? {
            const MOVED: &str =
                "the trail's file was moved, deleted or emptied; the chain goes on here";
            tracing::warn!(
                "the audit trail's file was moved, deleted or emptied; it goes on at its path"
            );
            self.unwritten.insert(
                0,
                Event { detail: Some(MOVED.into()), ..Event::new(Kind::Admin, Verdict::Deny) },
            );
        }
        let mut written = 0;
        let outcome = self.unwritten.chunks(MOST_AT_ONCE).try_for_each(|lines| {
            self.sink.write(lines)?;
            offer(lines, self.sink.last_written());
            written += lines.len();
            std::io::Result::Ok(())
        });
        self.unwritten.drain(..written);
        offer(&self.unwritten, &[]);
        outcome?;
        self.unwritten.shrink_to(2 * MOST_AT_ONCE);
        if self.lost > 0 {
            let detail = Some("lines were lost while the trail could not be written".into());
            self.sink.write(&[Event {
                detail,
                count: Some(self.lost),
                ..Event::new(Kind::Admin, Verdict::Deny)
            }])?;
            self.lost = 0;
        }
        Ok(())
    }
}
