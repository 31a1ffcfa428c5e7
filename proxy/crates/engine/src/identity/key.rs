//! The state key.

use std::fmt;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{hmac, rand};
use zeroize::Zeroizing;

use super::SandboxId;

/// The key behind tokens and placeholders. Replicas that share it serve the same sandboxes.
#[derive(Clone)]
pub struct StateKey {
    bytes: Zeroizing<[u8; 32]>,
    mac: hmac::Key,
    /// The first signs tokens, and those of any are accepted.
    token_keys: Vec<(Signer, hmac::Key)>,
    has_public_placeholders: bool,
}

/// Tells one key for tokens from another, and reveals neither.
pub(crate) type Signer = [u8; 8];

impl StateKey {
    /// A new random key.
    pub fn generate() -> Self {
        Self::from_bytes(random())
    }

    /// A key that was stored.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        let mac = hmac::Key::new(hmac::HMAC_SHA256, &bytes);
        let signer = *sign(&mac, "signer", b"").as_ref().first_chunk().unwrap_or(&[0; 8]);
        let token_keys = vec![(signer, mac.clone())];
        Self { mac, token_keys, bytes: Zeroizing::new(bytes), has_public_placeholders: false }
    }

    /// The same key, with placeholders that can be written into a manifest before it exists.
    pub fn with_public_placeholders(self) -> Self {
        Self { has_public_placeholders: true, ..self }
    }

    /// After a rotation: the same placeholders, ids and fleet, none of which is a secret. Tokens
    /// are signed with `signing`, and those of `other` are accepted too.
    #[must_use]
    pub fn with_token_keys(self, signing: &Self, other: Option<&Self>) -> Self {
        let keys = [signing].into_iter().chain(other).map(|key| key.token_keys[0].clone());
        Self { token_keys: keys.collect(), ..self }
    }

    pub(crate) fn with_token_keys_of(self, other: Self) -> Self {
        Self { token_keys: other.token_keys, ..self }
    }

    /// What placeholders are derived from.
    pub(crate) fn for_placeholders(&self) -> &[u8; 32] {
        if self.has_public_placeholders { &[0; 32] } else { &self.bytes }
    }

    /// The key itself.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.bytes
    }

    /// Signs `message` for one purpose, so that a signature made for another is of no use.
    pub(crate) fn sign(&self, purpose: &str, message: &[u8]) -> hmac::Tag {
        sign(&self.mac, purpose, message)
    }

    pub(super) fn sign_token(&self, claims: &[u8]) -> hmac::Tag {
        sign(&self.token_keys[0].1, "token", claims)
    }

    /// Which of its keys has made this signature.
    pub(super) fn signer_of(&self, claims: &[u8], signature: &[u8]) -> Option<Signer> {
        let has_made =
            |key| verify_slices_are_equal(sign(key, "token", claims).as_ref(), signature);
        self.token_keys.iter().find(|(_, key)| has_made(key).is_ok()).map(|(signer, _)| *signer)
    }

    /// Of the keys for tokens, the one that signs first.
    pub(crate) fn fingerprints(&self) -> Vec<String> {
        self.token_keys.iter().map(|(it, _)| format!("{:016x}", u64::from_be_bytes(*it))).collect()
    }

    pub(crate) fn accepts(&self, signer: &Signer) -> bool {
        self.token_keys.iter().any(|(own, _)| own == signer)
    }

    /// The id of a caller that has no token: the same after a restart and on every replica.
    pub(crate) fn sandbox_of(&self, caller: impl fmt::Display, task: &str) -> SandboxId {
        SandboxId::spell(self.sign("sandbox", format!("{caller} {task}").as_bytes()).as_ref())
    }

    /// A public name for all the replicas that hold this key.
    pub(crate) fn fleet_name(&self) -> String {
        SandboxId::spell(self.sign("fleet", b"").as_ref()).to_string()
    }
}

fn sign(key: &hmac::Key, purpose: &str, message: &[u8]) -> hmac::Tag {
    let mut context = hmac::Context::with_key(key);
    for part in [purpose.as_bytes(), b"\0", message] {
        context.update(part);
    }
    context.sign()
}

pub(super) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}
