//! What both versions of HTTP share.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::FutureExt;

/// How long a kept-alive connection may wait for its next request.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
pub(super) const MAX_HEAD: usize = 128 * 1024;
pub(super) const MAX_HEADERS: usize = 256;

pub(super) fn infallible<F: Future>(
    response: F,
) -> impl Future<Output = Result<F::Output, Infallible>> {
    response.map(Ok)
}
