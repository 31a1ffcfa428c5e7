//! Reads an HTTP/1 body while its request waits. That the client has left shows only after the
//! bytes that it has sent.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use http_body_util::BodyExt;
use lazaret_rules::Refusal;
use lazaret_vault::{Body, BodyBudget, BoxError};
use tokio::sync::OwnedSemaphorePermit;

use super::metered::as_refusal;

/// What keeping a frame costs, beside its bytes.
const FRAME_OVERHEAD: usize = 256;

/// The same frames and the same size as the body that it reads, so later stages see no difference.
struct ReadAheadBody {
    /// Only the last can lack permits.
    frames: VecDeque<(Frame<Bytes>, Option<Vec<OwnedSemaphorePermit>>)>,
    bytes: u64,
    rest: Body,
}

/// Reads until `body` ends, `budget` is spent or `waiting` ends, and gives all of the body back.
pub(super) async fn while_waiting<T>(
    body: Body,
    budget: BodyBudget,
    waiting: impl Future<Output = Result<T, Refusal>>,
) -> Result<(T, Body), Refusal> {
    let mut body = ReadAheadBody { frames: VecDeque::new(), bytes: 0, rest: body };
    let reading = async {
        body.fill(&budget).await?;
        std::future::pending().await
    };
    let outcome = tokio::select! {
        biased;
        outcome = waiting => outcome,
        failure = reading => failure,
    };
    Ok((outcome?, body.boxed_unsync()))
}

impl ReadAheadBody {
    async fn fill(&mut self, budget: &BodyBudget) -> Result<(), Refusal> {
        while let Some(frame) = self.rest.frame().await.transpose().map_err(as_refusal)? {
            let size = data_size(&frame);
            self.bytes += size as u64;
            let Some(permits) = budget.reserve(size + FRAME_OVERHEAD) else {
                self.frames.push_back((frame, None));
                return Ok(());
            };
            // Copied, or each would keep a whole buffer of hyper's.
            let frame = frame.map_data(|data| Bytes::copy_from_slice(&data));
            self.frames.push_back((frame, Some(permits)));
        }
        self.rest = Body::default();
        Ok(())
    }
}

impl http_body::Body for ReadAheadBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Some((frame, _permits)) = self.frames.pop_front() else {
            return Pin::new(&mut self.rest).poll_frame(cx);
        };
        self.bytes -= data_size(&frame) as u64;
        Poll::Ready(Some(Ok(frame)))
    }

    fn is_end_stream(&self) -> bool {
        self.frames.is_empty() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let (rest, mut all) = (self.rest.size_hint(), SizeHint::new());
        all.set_lower(rest.lower().saturating_add(self.bytes));
        // Trailers need chunks, which a known size would rule out.
        let has_trailers = self.frames.back().is_some_and(|(frame, _)| frame.is_trailers());
        if let Some(upper) = rest.upper().filter(|_| !has_trailers) {
            all.set_upper(upper.saturating_add(self.bytes));
        }
        all
    }
}

fn data_size(frame: &Frame<Bytes>) -> usize {
    frame.data_ref().map_or(0, Bytes::len)
}

#[cfg(test)]
mod tests {
    use futures_util::stream;
    use http_body::Body as _;
    use http_body_util::StreamBody;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_stops_at_its_budget_and_gives_back_the_same_frames() {
        let frames = (0..9).map(|byte| Ok(Frame::data(Bytes::from(vec![byte; 1000]))));
        let body = StreamBody::new(stream::iter(frames)).boxed_unsync();
        let (room, pause) = (3 * (1000 + FRAME_OVERHEAD), std::time::Duration::from_secs(1));
        let budget = BodyBudget::new(room);
        let waiting = async {
            tokio::time::sleep(pause).await;
            Ok(())
        };
        let ((), mut body) = while_waiting(body, budget.clone(), waiting).await.unwrap();

        assert_eq!(body.size_hint().lower(), 4000);
        assert!(budget.reserve(1).is_none());
        for byte in 0..9 {
            let frame = body.frame().await.unwrap().unwrap();
            assert_eq!(frame.into_data().unwrap(), vec![byte; 1000]);
        }
        assert!(body.frame().await.is_none() && budget.reserve(room).is_some());
    }
}
