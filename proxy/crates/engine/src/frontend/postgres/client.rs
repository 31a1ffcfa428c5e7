//! The client's side of a connection, until it is logged in.

use lazaret_protocols::postgres::{self, Fields, Opening};
use lazaret_rules::Host;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::refusal::unreadable;
use super::relay::{End, read_message};
use crate::frontend::peeked::{OPENING_TIMEOUT, PeekedStream, Protocol};
use crate::frontend::tls::TlsTerminator;

const PASSWORD_REQUEST: u32 = 3;
const MAX_PASSWORD: usize = 1 << 16;
/// A client may ask for GSSAPI, and then for TLS, before it says what it wants.
const MAX_OPENINGS: usize = 3;

pub(super) struct Client(PeekedStream);

impl Client {
    /// Agrees to TLS if the client asks, and returns its startup or its cancel request.
    pub(super) async fn accept(
        mut stream: PeekedStream,
        tls: &TlsTerminator,
        host: &Host,
    ) -> Result<(Self, Opening), End> {
        let mut wants_tls = matches!(stream.protocol().await.ok_or(End::Closed)?, Protocol::Tls);
        for _ in 0..MAX_OPENINGS {
            if wants_tls {
                // The tunnel says where it leads. Behind `lazaret connect`, the name is another.
                let (secured, _) = Box::pin(tls.accept(&[b"postgresql"], stream, host)).await?;
                stream = PeekedStream::new(Box::new(secured));
            }
            let mut client = Self(stream);
            let opening =
                timeout(OPENING_TIMEOUT, client.opening()).await.map_err(|_| End::Closed)??;
            wants_tls = opening == Opening::Tls;
            match opening {
                Opening::Tls => client.send(b"S").await?,
                Opening::GssEncryption => client.send(b"N").await?,
                opening => return Ok((client, opening)),
            }
            stream = client.0;
        }
        Err(End::Closed)
    }

    pub(super) async fn password(&mut self) -> Result<Vec<u8>, End> {
        self.send(&postgres::message(b'R', &[&PASSWORD_REQUEST.to_be_bytes()])).await?;
        match timeout(OPENING_TIMEOUT, read_message(&mut self.0, MAX_PASSWORD)).await {
            Ok(Ok((b'p', body))) => Ok(Fields(&body).text()?.into()),
            _ => Err(End::Closed),
        }
    }

    pub(super) async fn send(&mut self, bytes: &[u8]) -> Result<(), End> {
        self.0.write_all(bytes).await?;
        Ok(self.0.flush().await?)
    }

    pub(super) async fn close(&mut self, last: &[u8]) {
        let close = async {
            self.0.write_all(last).await?;
            self.0.shutdown().await
        };
        let _ = timeout(super::FAREWELL_TIMEOUT, close).await;
    }

    pub(super) fn into_stream(self) -> PeekedStream {
        self.0
    }

    /// A client whose message is refused is told why.
    async fn opening(&mut self) -> Result<Opening, End> {
        let mut start = [0; 4];
        self.0.read_exact(&mut start).await?;
        let mut body = vec![0; Opening::length(start)?];
        self.0.read_exact(&mut body).await?;
        let refusal = match Opening::read(&body) {
            Ok(opening) => return Ok(opening),
            Err(cause) => unreadable(cause),
        };
        self.close(&postgres::error(
            "FATAL",
            "08P01",
            &format!("Lazaret: {refusal}"),
            refusal.reason().as_str(),
        ))
        .await;
        Err(refusal.into())
    }
}
