//! What the rest of the engine can do to a request or tunnel that is still open.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lazaret_net::CheckedAddr;
use lazaret_rules::{AllowedLogin, Destination, Refusal, Summary};

/// What the policy allowed, kept so that a new policy can be asked again.
#[derive(Clone)]
pub(crate) enum AllowedBy {
    Request(Summary),
    OpaqueTunnel(Destination),
    Login(Box<AllowedLogin>),
    Service(Arc<str>, Destination),
}

pub(crate) trait OpenStream: Send + Sync {
    /// The task or tool whose rules it is under, and what they allowed, once they have.
    fn allowed_by(&self) -> Option<(Arc<str>, AllowedBy)>;

    /// Whether its client has more of a body to send, and the origin has not begun to answer.
    fn is_uploading(&self) -> bool;

    /// The address that it goes to, once it has one.
    fn peer(&self) -> Option<CheckedAddr>;

    /// Whether it has been let through, and no SSH signature has been put down to it yet.
    fn claim_signature(&self) -> bool;

    /// Announces it once it has become long, and ends it once it has gone silent.
    fn check_progress(&self, now: Instant, idle_timeout: Duration);

    /// Aborts it, closes the upstream connection and writes its line, whether or not its client is listening.
    fn end(&self, refusal: Refusal);
}
