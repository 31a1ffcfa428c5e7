//! Reading certificates, and the bundle that a sandbox trusts.

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::CaError;

/// Where distributions keep their public roots in one file.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// `anchors` followed by the public roots, which hosts under a `tls://` rule still need.
pub fn with_system_roots(anchors: &str) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";

    let named = std::env::var("SSL_CERT_FILE").ok();
    let mut paths = named.as_deref().into_iter().chain(SYSTEM_BUNDLES);
    let bytes = paths.find_map(|path| std::fs::read(path).ok()).unwrap_or_default();
    // Every `run` does this, so it searches with SIMD and copies once.
    let mut bundle = String::with_capacity(anchors.len() + bytes.len() + 1);
    bundle.push_str(anchors);
    let (starts, end) =
        (Vec::from_iter(memmem::find_iter(&bytes, BEGIN)), memmem::Finder::new(END));
    for (&start, &next) in starts.iter().zip(starts.iter().skip(1).chain([&bytes.len()])) {
        let rest = &bytes[start + BEGIN.len()..next];
        if let Some(body) = end.find(rest).and_then(|end| str::from_utf8(&rest[..end]).ok()) {
            bundle.extend([BEGIN, body, END, "\n"]);
        }
    }
    bundle
}

/// The certificates of the system's bundle, and nothing else that its file may hold.
pub fn system_roots_pem() -> String {
    with_system_roots("")
}

/// Every certificate in PEM text. There must be at least one.
pub fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, CaError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or(CaError::Certificate)
}

/// The certificate that clients must trust, as PEM: the last of the chain.
pub fn anchor_of(chain: &str) -> Result<String, CaError> {
    certificates(chain)?.last().map(to_pem).ok_or(CaError::Certificate)
}

pub(crate) fn without_bom(pem: &str) -> &[u8] {
    pem.trim_start_matches('\u{feff}').as_bytes()
}

fn to_pem(certificate: &CertificateDer<'_>) -> String {
    let lines: String = certificate.chunks(48).map(|c| BASE64_STANDARD.encode(c) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}
