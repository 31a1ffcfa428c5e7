//! Verified TLS toward origins. Nothing turns the verification off.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use lazaret_rules::{Destination, Host, Reason, Refusal, Scheme, decode_text};
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{AlertDescription, CertificateError, RootCertStore};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::dial::{CONNECT_TIMEOUT, timed_out};
use crate::stream::LenientClose;
use crate::verifier::{Verifier, is_ca_as_server};
use crate::{ClientCertificate, NetError, ReadAhead, Stream};

/// rustls keeps eight tickets for each server, so this remembers 1,024 servers.
const RESUMPTION_TICKETS: usize = 8192;

/// Which protocols to offer.
#[derive(Clone, Copy)]
pub(crate) enum Offer {
    Nothing,
    Http1,
    Http1AndHttp2,
}

pub(crate) struct Tls {
    extra_roots: Vec<CertificateDer<'static>>,
    /// Made at first use: reading the system's roots would be most of a short run's start-up.
    connectors: OnceLock<[TlsConnector; 3]>,
}

/// An origin's last word on a connection. In TLS 1.3 it rejects a client only after the handshake.
/// It also knows whether Lazaret had a certificate to show.
#[derive(Clone, Default)]
pub(crate) struct TlsAlert(Arc<OnceLock<AlertDescription>>, bool);

impl TlsAlert {
    pub(crate) fn note(&self, error: &io::Error) {
        if let Some(rustls::Error::AlertReceived(alert)) = cause_of(error) {
            self.0.get_or_init(|| *alert);
        }
    }

    pub(crate) fn refusal(&self, host: &Host) -> Option<Refusal> {
        self.0
            .get()
            .map(|alert| Refusal::new(Reason::UpstreamTls, explain_alert(host, *alert, self.1)))
    }
}

impl Tls {
    pub(crate) fn new(ca_files: &[PathBuf]) -> Result<Self, NetError> {
        let none = Self { extra_roots: Vec::new(), connectors: OnceLock::new() };
        ca_files.iter().try_fold(none, |tls, path| tls.and_root(path))
    }

    pub(crate) fn and_root(&self, path: &Path) -> Result<Self, NetError> {
        self.and_pem(path, std::fs::read(path))
    }

    pub(crate) fn and_pem(&self, path: &Path, pem: io::Result<Vec<u8>>) -> Result<Self, NetError> {
        let mut extra_roots = self.extra_roots.clone();
        add_roots(&mut extra_roots, pem)
            .map_err(|cause| NetError { path: path.into(), cause: cause.to_string() })?;
        Ok(Self { extra_roots, connectors: OnceLock::new() })
    }

    /// Adds TLS unless the destination is plain HTTP. Also says whether HTTP/2 was agreed.
    pub(crate) async fn secure(
        &self,
        stream: Box<dyn Stream>,
        to: &Destination,
        offer: Offer,
        certificate: Option<&ClientCertificate>,
    ) -> Result<(Box<dyn Stream>, bool, TlsAlert), Refusal> {
        let alert = TlsAlert(Arc::default(), certificate.is_some());
        if to.scheme == Scheme::Http {
            return Ok((stream, false, alert));
        }
        let tls = self.handshake(ReadAhead::new(stream), &to.host, offer, certificate).await?;
        let is_http2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(LenientClose(tls, alert.clone())), is_http2, alert))
    }

    pub(crate) fn has_same_roots(&self, other: &Self) -> bool {
        self.extra_roots == other.extra_roots
    }

    pub(crate) async fn handshake<S: Stream>(
        &self,
        stream: S,
        host: &Host,
        offer: Offer,
        certificate: Option<&ClientCertificate>,
    ) -> Result<TlsStream<S>, Refusal> {
        let name = match host.ip() {
            Some(ip) => ServerName::from(ip),
            None => ServerName::try_from(host.to_string()).map_err(|_| {
                Refusal::new(Reason::UpstreamTls, format!("no certificate can name {host}"))
            })?,
        };
        let connector = &self.connectors.get_or_init(|| self.build())[offer as usize];
        let showing =
            certificate.map(|it| TlsConnector::from(Arc::new(it.shown_by(connector.config()))));
        let connector = showing.as_ref().unwrap_or(connector);
        tokio::time::timeout(CONNECT_TIMEOUT, connector.connect(name, stream))
            .await
            .map_err(|_| timed_out("the TLS handshake"))?
            .map_err(|error| {
                Refusal::new(Reason::UpstreamTls, explain(host, &error, certificate.is_some()))
            })
    }

    fn build(&self) -> [TlsConnector; 3] {
        let (mut roots, own_roots) = (RootCertStore::empty(), self.extra_roots.clone());
        roots.add_parsable_certificates(
            own_roots.iter().cloned().chain(rustls_native_certs::load_native_certs().certs),
        );
        let (roots, config) = (Arc::new(roots), lazaret_ca::client_config());
        let web_pki = WebPkiServerVerifier::builder_with_provider(
            roots.clone(),
            config.crypto_provider().clone(),
        );
        let config = match web_pki.build() {
            Ok(web_pki) if !own_roots.is_empty() => config
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(Verifier { web_pki, own_roots })),
            _ => config.with_root_certificates(roots),
        };
        let mut config = config.with_no_client_auth();
        config.resumption = Resumption::in_memory_sessions(RESUMPTION_TICKETS);
        let offering = |protocols: &[&[u8]]| {
            let mut config = config.clone();
            config.alpn_protocols = protocols.iter().map(|p| p.to_vec()).collect();
            TlsConnector::from(Arc::new(config))
        };
        [offering(&[]), offering(&[b"http/1.1"]), offering(&[b"h2", b"http/1.1"])]
    }
}

fn add_roots(
    roots: &mut Vec<CertificateDer<'static>>,
    pem: io::Result<Vec<u8>>,
) -> Result<(), crate::BoxError> {
    for certificate in lazaret_ca::certificates(&decode_text(&pem?)?)? {
        RootCertStore::empty().add(certificate.clone())?;
        roots.push(certificate);
    }
    Ok(())
}

fn cause_of(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn explain(host: &Host, error: &io::Error, has_certificate: bool) -> String {
    match cause_of(error) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => format!(
            "the certificate of {host} has an unknown issuer (a private root goes in upstream.ca_files)"
        ),
        Some(cause) if is_ca_as_server(cause) => {
            format!(
                "{host} shows a CA's certificate as its own (a self-signed one goes in upstream.ca_files)"
            )
        }
        Some(rustls::Error::AlertReceived(alert)) => explain_alert(host, *alert, has_certificate),
        _ => format!("TLS with {host} failed: {error}"),
    }
}

fn explain_alert(host: &Host, alert: AlertDescription, has_certificate: bool) -> String {
    match alert {
        _ if has_certificate => {
            format!("{host} did not take the client certificate: it sent the alert {alert:?}")
        }
        AlertDescription::CertificateRequired | AlertDescription::BadCertificate => {
            format!(
                "{host} wants a client certificate, and Lazaret has none to show (see `client_certificate`)"
            )
        }
        AlertDescription::HandshakeFailure => {
            format!(
                "{host} ended the TLS handshake: it wants a client certificate, or has no cipher in common"
            )
        }
        _ => format!("{host} ended the TLS connection with the alert {alert:?}"),
    }
}
