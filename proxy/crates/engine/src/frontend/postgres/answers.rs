//! From the server to the client.

use lazaret_protocols::postgres::Fields;
use lazaret_rules::{Reason, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};

use super::progress::{Progress, READ_ONLY_SETTING, changes_reading};
use super::refusal;
use super::relay::{End, PIECE, Relay};

pub(super) async fn carry(
    relay: &mut Relay<'_, impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
    progress: &Progress,
    is_read_only: bool,
) -> Result<(), End> {
    loop {
        let (tag, length) = relay.head().await?;
        match tag {
            b'Z' => progress.note_ready(relay.body(length.min(1)).await? != b"I"),
            b'S' => {
                let body = relay.body(length.min(PIECE)).await?;
                progress.state().reads_unusually |= changes_reading(body);
                let mut fields = Fields(body);
                if is_read_only
                    && fields.text()? == READ_ONLY_SETTING.as_bytes()
                    && fields.text()? != b"on"
                {
                    let detail = "a function has turned off default_transaction_read_only, so the session has been ended";
                    return Err(Refusal::new(Reason::ActionDenied, detail).into());
                }
            }
            b'1' | b'2' | b'3' | b'C' | b'I' | b'T' | b'n' | b's' => progress.note_completion(),
            b'G' => progress.note_copy(),
            b'E' => {
                progress.note_error();
                if let Some(own) = refusal::error_for(relay.body(length.min(PIECE)).await?) {
                    relay.skip(length).await?;
                    relay.put(&own);
                    continue;
                }
            }
            _ => {}
        }
        relay.pass(length).await?;
    }
}
