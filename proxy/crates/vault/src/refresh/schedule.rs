//! When a source is read, and how long its last value is used after a failure.

use std::time::Duration;

use lazaret_rules::Source;
use tokio::time::Instant;

/// For a file that is known to change.
pub(super) const FILE_PERIOD: Duration = Duration::from_secs(5);
const GRACE_PERIODS: u32 = 3;
const MAX_USUAL_GRACE: Duration = Duration::from_secs(300);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(5);
/// The longest pause between failed attempts to mint a value. It is long, as each is a login.
const MAX_MINT_PAUSE: Duration = Duration::from_secs(60);
/// A source may repeat one expiry to the end, and halving the rest must not spin.
const SHORTEST_WAIT: Duration = Duration::from_millis(250);

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// Where each read issues a credential.
const MAX_ISSUING_BACKOFF: Duration = Duration::from_secs(300);

/// How often a source is read if the policy does not say.
pub(super) fn usual_period(source: &Source) -> Option<Duration> {
    match source {
        Source::Vault { .. } => Some(Duration::from_secs(60)),
        Source::AwsSecret(_) | Source::AwsCredentials(_) => Some(Duration::from_secs(300)),
        _ => source.is_kubernetes_mount().then_some(FILE_PERIOD),
    }
}

/// The same for a stored value that is read on demand, which no reload reads again.
pub(super) fn on_demand_period(source: &Source) -> Option<Duration> {
    let is_stored = matches!(
        source,
        Source::File(_) | Source::Dotenv { .. } | Source::Exec(_) | Source::Login { .. }
    );
    is_stored.then_some(Duration::from_secs(60))
}

pub(super) fn usual_grace(period: Duration) -> Duration {
    period.saturating_mul(GRACE_PERIODS).min(MAX_USUAL_GRACE)
}

/// The wait after a good read: the period, or half of what is left of the value's life.
pub(super) fn after_success(
    period: Option<Duration>,
    expires: Option<Instant>,
) -> Option<Duration> {
    let half = expires.map(|end| (end.duration_since(Instant::now()) / 2).max(SHORTEST_WAIT));
    period.into_iter().chain(half).min()
}

/// The wait after `failures` failed reads in a row.
pub(super) fn after_failure(period: Option<Duration>, failures: u32) -> Duration {
    let longest = period.map_or(MAX_MINT_PAUSE, |period| period.min(MAX_RETRY_PAUSE));
    Duration::from_secs(1 << failures.saturating_sub(1).min(6)).min(longest)
}

/// Spaces out the reads that rejections cause, since a sandbox can provoke those at will.
pub(super) struct Backoff {
    pub(super) until: Instant,
    length: Duration,
}

impl Backoff {
    pub(super) fn new() -> Backoff {
        Backoff { until: Instant::now(), length: Duration::ZERO }
    }

    /// Call it after such a read. The delay doubles, and resets after a quiet time of its maximum.
    pub(super) fn extend(&mut self, now: Instant, issues: bool) {
        let longest = if issues { MAX_ISSUING_BACKOFF } else { MAX_BACKOFF };
        let was_quiet = now > self.until + longest;
        self.length =
            if was_quiet { FIRST_BACKOFF } else { (self.length * 2).clamp(FIRST_BACKOFF, longest) };
        self.until = now + self.length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_rejections_mint_a_bounded_number_of_tokens() {
        let mut backoff = Backoff::new();
        let (end, mut reads) = (backoff.until + Duration::from_secs(3600), 0);
        while backoff.until < end {
            backoff.extend(backoff.until, true);
            reads += 1;
        }
        assert_eq!(reads, 20);

        backoff.extend(backoff.until + 2 * MAX_ISSUING_BACKOFF, true);
        assert_eq!(backoff.length, FIRST_BACKOFF);
    }

    #[test]
    fn retries_slow_down_to_a_ceiling() {
        let pauses = |period| [1, 2, 3, 4, 99].map(|count| after_failure(period, count).as_secs());
        assert_eq!(pauses(Some(Duration::from_secs(60))), [1, 2, 4, 5, 5]);
        assert_eq!(pauses(None), [1, 2, 4, 8, 60]);
    }
}
