//! Terminates a client's TLS, with a leaf for the host that it asked for.

use std::io;
use std::sync::Arc;

use arc_swap::ArcSwap;
use lazaret_ca::Authority;
use lazaret_net::ReadAhead;
use lazaret_rules::{Host, Reason, Refusal};
use rustls::server::{Acceptor, NoServerSessionStorage, ResolvesServerCertUsingSni};
use rustls::sign::SingleCertAndKey;
use rustls::{AlertDescription, ServerConfig};
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;

use super::peeked::{OPENING_TIMEOUT, PeekedStream};

const UNTRUSTED: &str = "the client does not trust Lazaret's CA; point SSL_CERT_FILE \
    (for Node, NODE_EXTRA_CA_CERTS; for Python's requests, REQUESTS_CA_BUNDLE) at the bundle";

pub(crate) struct TlsTerminator {
    authority: ArcSwap<Authority>,
    /// Everything but the certificate and the protocols.
    template: ServerConfig,
}

impl TlsTerminator {
    pub(crate) fn new(authority: Authority) -> Self {
        let no_certificate = Arc::new(ResolvesServerCertUsingSni::new());
        let mut template =
            lazaret_ca::server_config().with_no_client_auth().with_cert_resolver(no_certificate);
        // Clients are nearby and reuse connections, so session tickets cost more than they save.
        template.session_storage = Arc::new(NoServerSessionStorage {});
        template.send_tls13_tickets = 0;
        Self { authority: ArcSwap::from_pointee(authority), template }
    }

    pub(crate) fn may_sign_for(&self, host: &str) -> bool {
        self.authority.load().permits(host)
    }

    pub(crate) fn sign_with(&self, authority: Authority) {
        self.authority.store(Arc::new(authority));
    }

    /// Completes a handshake as the name that the client asks for, or else as `host`, with the
    /// first of `protocols` that it offers.
    ///
    /// A client that asks for another name gets that certificate too, so that it can be told of
    /// the mismatch.
    pub(super) async fn accept(
        &self,
        protocols: &[&[u8]],
        stream: PeekedStream,
        host: &Host,
    ) -> Result<(TlsStream<ReadAhead<PeekedStream>>, Option<Host>), Refusal> {
        let stream = ReadAhead::new(stream);
        let handshake = async {
            let hello =
                LazyConfigAcceptor::new(Acceptor::default(), stream).await.map_err(failed)?;
            let asked = hello.client_hello().server_name().map(Host::parse).transpose()?;
            let mut config = self.config_for(asked.as_ref().unwrap_or(host))?;
            config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
            Ok((hello.into_stream(config.into()).await.map_err(failed_after_certificate)?, asked))
        };
        let too_slow = |_| failed(io::ErrorKind::TimedOut.into());
        tokio::time::timeout(OPENING_TIMEOUT, handshake).await.map_err(too_slow)?
    }

    fn config_for(&self, host: &Host) -> Result<ServerConfig, Refusal> {
        let name = host.ip().map_or_else(|| host.to_string(), |ip| ip.to_string());
        let leaf =
            self.authority.load().leaf(&name).map_err(|error| failed(io::Error::other(error)))?;
        let mut config = self.template.clone();
        config.cert_resolver = Arc::new(SingleCertAndKey::from(leaf));
        Ok(config)
    }
}

fn failed(error: io::Error) -> Refusal {
    Refusal::new(Reason::BadRequest, format!("the TLS handshake with the client failed: {error}"))
}

fn failed_after_certificate(error: io::Error) -> Refusal {
    use AlertDescription::{BadCertificate, CertificateUnknown, DecryptError, UnknownCA};
    use rustls::Error::AlertReceived;

    let detail = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(AlertReceived(UnknownCA | BadCertificate | CertificateUnknown | DecryptError)) => {
            UNTRUSTED.to_owned()
        }
        // OpenSSL sends its alert under the wrong keys, and other clients just hang up.
        Some(rustls::Error::DecryptError) | None => format!("it seems that {UNTRUSTED}"),
        Some(_) => return failed(error),
    };
    Refusal::new(Reason::BadRequest, detail)
}
