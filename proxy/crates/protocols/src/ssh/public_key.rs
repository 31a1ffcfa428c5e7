//! Public keys and hosts' certificates, in their form on the wire.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{
    self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm,
};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};

use super::wire::{Fields, strings};
use crate::{Result, Unreadable};

const CERTIFICATE_ENDING: &[u8] = b"-cert-v01@openssh.com";
const HOST_CERTIFICATE: u32 = 2;

/// A certificate for a host, whose authority has signed it.
pub(super) struct Certificate<'a> {
    pub(super) key: Vec<u8>,
    pub(super) authority: &'a [u8],
    pub(super) names: Vec<&'a [u8]>,
    /// In seconds since 1970.
    pub(super) valid: std::ops::Range<u64>,
}

impl<'a> Certificate<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self> {
        let unfit = || Unreadable::new("it is no valid certificate for a host");
        let mut fields = Fields(bytes);
        let algorithm = fields.string()?.strip_suffix(CERTIFICATE_ENDING).ok_or_else(unfit)?;
        let (_nonce, mut key) = (fields.string()?, vec![algorithm, fields.string()?]);
        if algorithm != b"ssh-ed25519" {
            key.push(fields.string()?);
        }
        let long = |it: &mut Fields<'_>| {
            Ok::<_, Unreadable>(u64::from(it.number()?) << 32 | u64::from(it.number()?))
        };
        let (_serial, kind, _id) = (long(&mut fields)?, fields.number()?, fields.string()?);
        let mut listed = Fields(fields.string()?);
        let valid = long(&mut fields)?..long(&mut fields)?;
        let (critical_options, _extensions, _reserved) =
            (fields.string()?, fields.string()?, fields.string()?);
        let authority = fields.string()?;
        let signed = &bytes[..bytes.len() - fields.0.len()];
        let is_valid = kind == HOST_CERTIFICATE
            && critical_options.is_empty()
            && verify(authority, signed, fields.string()?).is_some();
        let names = std::iter::from_fn(|| listed.string().ok()).collect();
        is_valid.then(|| Self { key: strings(&key), authority, names, valid }).ok_or_else(unfit)
    }
}

/// Whether a key, or that of a host's certificate, has signed `data`. SHA-1 does not count.
pub fn verifies(key: &[u8], data: &[u8], signature: &[u8]) -> bool {
    let certified = Certificate::read(key).map(|certificate| certificate.key);
    verify(certified.as_deref().unwrap_or(key), data, signature).is_some()
}

fn verify(key: &[u8], data: &[u8], signature: &[u8]) -> Option<()> {
    let (mut key, mut signature) = (Fields(key), Fields(signature));
    let (kind, algorithm) = (key.string().ok()?, signature.string().ok()?);
    let signature = signature.string().ok()?;
    if kind == b"ssh-rsa" {
        let parameters = match algorithm {
            b"rsa-sha2-256" => &signature::RSA_PKCS1_2048_8192_SHA256,
            b"rsa-sha2-512" => &signature::RSA_PKCS1_2048_8192_SHA512,
            _ => return None,
        };
        let (e, n) = (key.integer().ok()?, key.integer().ok()?);
        return RsaPublicKeyComponents { n, e }
            .verify(parameters, data, &padded(signature, n.len())?)
            .ok();
    }
    let (curve, size): (&dyn VerificationAlgorithm, _) =
        match (kind == algorithm).then_some(kind)? {
            b"ssh-ed25519" => {
                return UnparsedPublicKey::new(&signature::ED25519, key.string().ok()?)
                    .verify(data, signature)
                    .ok();
            }
            b"ecdsa-sha2-nistp256" => (&signature::ECDSA_P256_SHA256_FIXED, 32),
            b"ecdsa-sha2-nistp384" => (&signature::ECDSA_P384_SHA384_FIXED, 48),
            b"ecdsa-sha2-nistp521" => (&signature::ECDSA_P521_SHA512_FIXED, 66),
            _ => return None,
        };
    let (_name, point, mut halves) = (key.string().ok()?, key.string().ok()?, Fields(signature));
    let mut half = || padded(halves.integer().ok()?, size);
    UnparsedPublicKey::new(curve, point).verify(data, &[half()?, half()?].concat()).ok()
}

fn padded(number: &[u8], size: usize) -> Option<Vec<u8>> {
    Some([&vec![0; size.checked_sub(number.len())?], number].concat())
}

/// As `ssh-keygen -l` shows it.
pub fn fingerprint(key: &[u8]) -> String {
    format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(digest(&SHA256, key)))
}

/// As a `.pub` file has it, without a comment.
pub fn key_line(key: &[u8]) -> String {
    let algorithm = String::from_utf8_lossy(Fields(key).string().unwrap_or_default());
    format!("{algorithm} {}", BASE64_STANDARD.encode(key))
}
