//! Why an authority cannot be made or used.

/// A fault in a certificate or key. It never shows key material.
#[derive(Debug, thiserror::Error)]
pub enum CaError {
    /// The certificate text is unusable.
    #[error("it holds no readable PEM certificate")]
    Certificate,
    /// The key text is unusable.
    #[error("the key is not an unencrypted RSA, ECDSA or Ed25519 key in PEM form")]
    Key,
    /// The certificate belongs to another key.
    #[error("the key does not belong to the certificate")]
    KeyMismatch,
    /// The certificate may not sign others.
    #[error("the certificate is not a CA: it needs CA:TRUE and the keyCertSign usage")]
    NotAuthority,
    /// The certificate is outside its dates.
    #[error("the certificate is valid only from {from} to {until}")]
    OutOfDate {
        /// Its first moment.
        from: String,
        /// Its last moment.
        until: String,
    },
    /// A leaf's issuer would differ from the certificate's subject.
    #[error(
        "the certificate's subject repeats an attribute (such as DC), which leaves cannot cite"
    )]
    Subject,
    /// Clients would reject a leaf for this host.
    #[error("the CA's name constraints do not permit {0}")]
    NotPermitted(String),
    /// A certificate could not be made.
    #[error("cannot make a certificate: {0}")]
    Mint(#[from] rcgen::Error),
}
