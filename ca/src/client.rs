//! A certificate that Lazaret shows to a server.

use std::fmt;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::CertificateDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::authority::{check_dates, parse, private_key};
use crate::provider::PROVIDER;
use crate::{CaError, bundle};

/// A chain and its key. Two are equal if their chains are.
#[derive(Clone)]
pub struct ClientCertificate(Arc<CertifiedKey>);

impl ClientCertificate {
    /// Loads a key, its certificate and any intermediates from one text, in any order.
    pub fn from_pem(text: &str) -> Result<Self, CaError> {
        let mut chain = bundle::certificates(text)?;
        let key = PROVIDER.key_provider.load_private_key(private_key(text)?.clone_key());
        let key = key.map_err(|_| CaError::Key)?;
        let public = key.public_key().ok_or(CaError::Key)?;
        // Compared here, since rustls reads no certificate of version 1, which servers do take.
        let is_own =
            |der: &CertificateDer<'_>| parse(der).is_ok_and(|it| *it.public_key().raw == *public);
        let own = chain.iter().position(is_own).ok_or(CaError::KeyMismatch)?;
        chain[..=own].rotate_right(1);
        check_dates(&parse(&chain[0])?)?;
        Ok(Self(Arc::new(CertifiedKey::new(chain, key))))
    }

    /// When it expires, in seconds since 1970.
    pub fn expires(&self) -> i64 {
        parse(&self.0.cert[0]).map_or(0, |own| own.validity().not_after.timestamp())
    }

    /// The same settings, showing this. They resume no session, since a ticket stands for the
    /// certificate that it was issued to.
    pub fn shown_by(&self, config: &ClientConfig) -> ClientConfig {
        let mut config = config.clone();
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(self.0.clone()));
        config.resumption = Resumption::disabled();
        config
    }
}

impl PartialEq for ClientCertificate {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.cert == other.0.cert
    }
}

impl fmt::Debug for ClientCertificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ClientCertificate(..)")
    }
}
