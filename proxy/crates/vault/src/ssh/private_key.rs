//! Private keys in OpenSSH's format or in PEM, and their signatures.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{self, KeyPairComponents, PublicKeyComponents};
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use lazaret_protocols::ssh::agent::{RSA_SHA256, RSA_SHA512};
use lazaret_protocols::ssh::wire::{Fields, integer, strings};
use num_bigint::BigUint;
use zeroize::Zeroizing;

use crate::source::Problem;

const CURVES: [(&str, &EcdsaSigningAlgorithm); 3] = [
    ("nistp256", &signature::ECDSA_P256_SHA256_FIXED_SIGNING),
    ("nistp384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING),
    ("nistp521", &signature::ECDSA_P521_SHA512_FIXED_SIGNING),
];
const OPENSSH_MARK: &[u8] = b"openssh-key-v1\0";
const HAS_PASSPHRASE: &str =
    "the key has a passphrase; add it to your agent, and write `from: ssh-agent`";
const UNKNOWN: &str = "it is no Ed25519, ECDSA or RSA key of 2048 bits or more; \
    another kind can stay in your agent, with `from: ssh-agent`";

pub(super) enum PrivateKey {
    Ed25519(Ed25519KeyPair),
    Ecdsa(&'static str, EcdsaKeyPair),
    Rsa(rsa::KeyPair),
}

impl PrivateKey {
    pub(super) fn read(text: &str) -> Result<Self, Problem> {
        let missing =
            || Problem::because("it holds no private key; name that file, not the .pub one");
        let (label, rest) = text.split_once("PRIVATE KEY-----").ok_or_else(missing)?;
        let body = rest.split_once("-----END").ok_or_else(missing)?.0;
        if label.ends_with("ENCRYPTED ") || body.contains("Proc-Type") {
            return Err(Problem::because(HAS_PASSPHRASE));
        }
        let body = Zeroizing::new(body.split_whitespace().collect::<String>());
        let damaged = || Problem::because("the key is damaged");
        let bytes = Zeroizing::new(BASE64_STANDARD.decode(&*body).map_err(|_| damaged())?);
        let key = match label.ends_with("OPENSSH ") {
            true => {
                let mut fields = Fields(bytes.strip_prefix(OPENSSH_MARK).ok_or_else(damaged)?);
                if fields.string().map_err(|_| damaged())? != b"none" {
                    return Err(Problem::because(HAS_PASSPHRASE));
                }
                Self::from_openssh(private_part(fields).map_err(|_| damaged())?)
            }
            false => Self::from_der(&bytes),
        };
        key.ok_or_else(|| Problem::because(UNKNOWN))
    }

    pub(super) fn public(&self) -> Vec<u8> {
        match self {
            Self::Ed25519(pair) => strings(&[b"ssh-ed25519", pair.public_key().as_ref()]),
            Self::Ecdsa(curve, pair) => strings(&[
                ecdsa_name(curve).as_bytes(),
                curve.as_bytes(),
                pair.public_key().as_ref(),
            ]),
            Self::Rsa(pair) => {
                let PublicKeyComponents::<Vec<u8>> { n, e } = pair.public_key().into();
                strings(&[b"ssh-rsa", &integer(&e), &integer(&n)])
            }
        }
    }

    pub(super) fn sign(&self, data: &[u8], flags: u32) -> Result<Vec<u8>, Problem> {
        let random = SystemRandom::new();
        match self {
            Self::Ed25519(pair) => Ok(strings(&[b"ssh-ed25519", pair.sign(data).as_ref()])),
            Self::Ecdsa(curve, pair) => {
                let signature = pair.sign(&random, data).map_err(Problem::because)?;
                let (r, s) = signature.as_ref().split_at(signature.as_ref().len() / 2);
                Ok(strings(&[ecdsa_name(curve).as_bytes(), &strings(&[&integer(r), &integer(s)])]))
            }
            Self::Rsa(pair) => {
                let (name, encoding) = match flags {
                    _ if flags & RSA_SHA256 != 0 => (b"rsa-sha2-256", &signature::RSA_PKCS1_SHA256),
                    _ if flags & RSA_SHA512 != 0 => (b"rsa-sha2-512", &signature::RSA_PKCS1_SHA512),
                    _ => return Err(Problem::because("it was asked for SHA-1")),
                };
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(encoding, &random, data, &mut signature).map_err(Problem::because)?;
                Ok(strings(&[name, &signature]))
            }
        }
    }

    fn from_openssh(mut fields: Fields<'_>) -> Option<Self> {
        match fields.string().ok()? {
            b"ssh-ed25519" => {
                let (public, both) = (fields.string().ok()?, fields.string().ok()?);
                Ed25519KeyPair::from_seed_and_public_key(both.get(..32)?, public)
                    .ok()
                    .map(Self::Ed25519)
            }
            b"ssh-rsa" => rsa_pair(fields).map(Self::Rsa),
            kind => {
                let (curve, algorithm) =
                    CURVES.into_iter().find(|(it, _)| ecdsa_name(it).as_bytes() == kind)?;
                let (_name, public, private) =
                    (fields.string().ok()?, fields.string().ok()?, fields.integer().ok()?);
                Some(Self::Ecdsa(
                    curve,
                    EcdsaKeyPair::from_private_key_and_public_key(algorithm, private, public)
                        .ok()?,
                ))
            }
        }
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        let ecdsa = |(curve, algorithm)| {
            Some(Self::Ecdsa(curve, EcdsaKeyPair::from_private_key_der(algorithm, der).ok()?))
        };
        let rsa =
            rsa::KeyPair::from_der(der).or_else(|_| rsa::KeyPair::from_pkcs8(der)).map(Self::Rsa);
        let known = rsa.or_else(|_| Ed25519KeyPair::from_pkcs8(der).map(Self::Ed25519));
        known.ok().or_else(|| CURVES.into_iter().find_map(ecdsa))
    }
}

/// The key itself, in what follows the name of the cipher.
fn private_part(mut fields: Fields<'_>) -> lazaret_protocols::Result<Fields<'_>> {
    let _derivation_and_public_key =
        (fields.string()?, fields.string()?, fields.number()?, fields.string()?);
    let mut private = Fields(fields.string()?);
    let _checks = (private.number()?, private.number()?);
    Ok(private)
}

fn ecdsa_name(curve: &str) -> String {
    format!("ecdsa-sha2-{curve}")
}

/// OpenSSH's format leaves out the two exponents that follow from the others.
fn rsa_pair(mut fields: Fields<'_>) -> Option<rsa::KeyPair> {
    let [n, e, d, inverse, p, q] = [(); 6].map(|()| fields.integer().unwrap_or_default());
    let exponent = |prime: &[u8]| {
        let modulus = BigUint::from_bytes_be(Some(prime).filter(|it| it.len() > 1)?) - 1_u8;
        Some(Zeroizing::new((BigUint::from_bytes_be(d) % modulus).to_bytes_be()))
    };
    let (for_p, for_q) = (exponent(p)?, exponent(q)?);
    let public_key = PublicKeyComponents { n, e };
    rsa::KeyPair::from_components(&KeyPairComponents {
        public_key,
        d,
        p,
        q,
        dP: &for_p,
        dQ: &for_q,
        qInv: inverse,
    })
    .ok()
}
