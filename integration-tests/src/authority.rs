//! Certificates for the test's servers.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use time::{Duration, OffsetDateTime};

/// A certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// A new root, which nothing trusts yet.
    pub fn new(name: &str) -> Self {
        Self(CertifiedIssuer::self_signed(authority_params(name), new_key()).expect("a root"))
    }

    /// A new authority below this one.
    pub fn intermediate(&self, name: &str) -> Self {
        let issuer = CertifiedIssuer::signed_by(authority_params(name), new_key(), &self.0);
        Self(issuer.expect("an intermediate"))
    }

    /// The authority's certificate.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// The authority's private key.
    pub fn key_pem(&self) -> String {
        self.0.key().serialize_pem()
    }

    /// A server certificate for these names or IP addresses.
    pub fn issue(&self, hosts: &[&str]) -> Identity {
        self.sign(params("Test server", hosts))
    }

    /// A server certificate that ran out yesterday.
    pub fn issue_expired(&self, hosts: &[&str]) -> Identity {
        let mut params = params("Test server", hosts);
        params.not_after = OffsetDateTime::now_utc() - Duration::days(1);
        self.sign(params)
    }

    /// A client's certificate, with this common name.
    pub fn issue_to_client(&self, name: &str) -> Identity {
        self.sign_for(ExtendedKeyUsagePurpose::ClientAuth, params(name, &[]))
    }

    fn sign(&self, params: CertificateParams) -> Identity {
        self.sign_for(ExtendedKeyUsagePurpose::ServerAuth, params)
    }

    fn sign_for(
        &self,
        purpose: ExtendedKeyUsagePurpose,
        mut params: CertificateParams,
    ) -> Identity {
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        let key = new_key();
        Identity { certificate: params.signed_by(&key, &self.0).expect("a leaf"), key }
    }
}

/// A certificate and its key.
pub struct Identity {
    certificate: rcgen::Certificate,
    key: KeyPair,
}

impl Identity {
    /// Self-signed and marked as a CA, as `openssl req -x509` makes it. It ends in so many days.
    pub fn self_signed(host: &str, days: i64) -> Self {
        let (mut params, key) = (params(host, &[host]), new_key());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = OffsetDateTime::now_utc() + Duration::days(days);
        Self { certificate: params.self_signed(&key).expect("a certificate"), key }
    }

    /// The certificate.
    pub fn pem(&self) -> String {
        self.certificate.pem()
    }

    /// The private key.
    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// Both in one text.
    pub fn with_key(&self) -> String {
        self.pem() + &self.key_pem()
    }

    /// The certificate, as a client receives it.
    pub fn der(&self) -> &CertificateDer<'static> {
        self.certificate.der()
    }

    pub(crate) fn server_config(&self, protocols: &[&str]) -> Arc<ServerConfig> {
        let key = PrivateKeyDer::Pkcs8(self.key.serialize_der().into());
        let builder = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("TLS versions")
            .with_no_client_auth();
        let mut config = builder.with_single_cert(vec![self.der().clone()], key).expect("a key");
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        Arc::new(config)
    }
}

fn authority_params(name: &str) -> CertificateParams {
    let mut params = params(name, &[]);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

fn params(name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<String> = hosts.iter().map(|&host| host.to_owned()).collect();
    let mut params = CertificateParams::new(hosts).expect("ASCII host names");
    params.distinguished_name.push(DnType::CommonName, name);
    params.use_authority_key_identifier_extension = true;
    params.not_before = OffsetDateTime::now_utc() - Duration::days(7);
    params.not_after = OffsetDateTime::now_utc() + Duration::days(90);
    params
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("a key")
}
