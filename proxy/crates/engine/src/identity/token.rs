//! The signed, expiring token by which a sandbox names itself to a gateway.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use lazaret_rules::Refusal;

use super::{Attributes, Claim, SandboxId, Signer, StateKey, unauthenticated};

/// Begins every token, and names its format.
pub(crate) const PREFIX: &str = "lzt1.";

/// What a token claims.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// The sandbox that holds it.
    pub sandbox: SandboxId,
    /// That sandbox's task.
    pub task: Arc<str>,
    /// When it stops working. It is signed to the millisecond.
    pub expires: SystemTime,
}

impl Token {
    /// The token as text that needs no escaping in a URL.
    pub fn sign(&self, key: &StateKey) -> String {
        self.sign_with(&Attributes::default(), key)
    }

    /// A gateway that knows nothing of attributes takes them for part of the task's name, and
    /// so refuses the token.
    pub(crate) fn sign_with(&self, attributes: &Attributes, key: &StateKey) -> String {
        let expires = self.expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let mut claims = format!("{} {expires} {}", self.sandbox, self.task);
        if !attributes.is_empty() {
            claims += &format!("\n{}", serde_json::json!([attributes.params, attributes.labels]));
        }
        let signature = BASE64_URL_SAFE_NO_PAD.encode(key.sign_token(claims.as_bytes()));
        format!("{PREFIX}{}.{signature}", BASE64_URL_SAFE_NO_PAD.encode(claims))
    }

    /// Reads a token that was signed with `key` and has not expired.
    pub fn verify(text: &str, key: &StateKey) -> Result<Self, Refusal> {
        Self::verify_whole(text, key).map(|(token, ..)| token)
    }

    /// The same, with all that it says.
    pub(crate) fn claim(text: &str, key: &StateKey) -> Result<Claim, Refusal> {
        let (token, attributes, signer) = Self::verify_whole(text, key)?;
        Ok(Claim { attributes, signer: Some(signer), ..token.into() })
    }

    fn verify_whole(text: &str, key: &StateKey) -> Result<(Self, Attributes, Signer), Refusal> {
        let whole = Self::authentic(text, key).ok_or_else(not_ours)?;
        if whole.0.expires <= SystemTime::now() {
            return Err(expired());
        }
        Ok(whole)
    }

    fn authentic(text: &str, key: &StateKey) -> Option<(Self, Attributes, Signer)> {
        let (claims, signature) = text.strip_prefix(PREFIX)?.split_once('.')?;
        let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?;
        let signer = key.signer_of(&claims, &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?)?;

        let mut lines = str::from_utf8(&claims).ok()?.splitn(2, '\n');
        let mut claims = lines.next()?.splitn(3, ' ');
        let token = Self {
            sandbox: SandboxId(claims.next()?.into()),
            expires: UNIX_EPOCH.checked_add(Duration::from_millis(claims.next()?.parse().ok()?))?,
            task: claims.next()?.into(),
        };
        let attributes = lines.next().map(serde_json::from_str).transpose().ok()?;
        let (params, labels) = attributes.unwrap_or_default();
        Some((token, Attributes { params, labels }, signer))
    }
}

pub(crate) fn not_ours() -> Refusal {
    unauthenticated("the proxy token is damaged, or was not made with this gateway's keys")
}

pub(crate) fn expired() -> Refusal {
    unauthenticated("the sandbox's token has expired")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn token(task: &str) -> Token {
        let expires = UNIX_EPOCH + Duration::from_secs(1 << 33);
        Token { sandbox: SandboxId::generate(), task: task.into(), expires }
    }

    #[test]
    fn token_of_another_key_or_past_its_time_is_refused() {
        let key = StateKey::generate();
        assert!(Token::verify(&token("a").sign(&StateKey::generate()), &key).is_err());
        let old = Token { expires: SystemTime::now() - Duration::from_secs(1), ..token("a") };
        assert!(Token::verify(&old.sign(&key), &key).unwrap_err().detail().contains("expired"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn token_reads_back_as_it_was_signed(task in ".{1,64}") {
            let (key, token) = (StateKey::from_bytes([1; 32]), token(&task));
            prop_assert_eq!(Token::verify(&token.sign(&key), &key).unwrap(), token);
        }

        #[test]
        fn no_changed_character_is_accepted(at: prop::sample::Index, other in "[!-~]") {
            let key = StateKey::from_bytes([1; 32]);
            let signed = token("task").sign(&key);
            let (mut changed, at) = (signed.clone(), at.index(signed.len()));
            changed.replace_range(at..=at, &other);
            prop_assert_eq!(Token::verify(&changed, &key).is_ok(), changed == signed);
        }
    }
}
