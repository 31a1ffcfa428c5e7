//! SSH keys, which sign in this process or in the user's own agent.

mod own_agent;
mod private_key;

use std::fmt;

use lazaret_protocols::ssh::agent::Binding;
use lazaret_rules::{Reason, Refusal};

pub(crate) use self::own_agent::choose_key;
use self::private_key::PrivateKey;
use crate::source::Problem;

/// A key that can sign. Two are equal if their public keys are.
pub struct SshKey {
    public: Vec<u8>,
    /// `None` if it stays in the user's agent.
    private: Option<PrivateKey>,
}

impl SshKey {
    /// From what [`choose_key`] gave.
    pub(crate) fn in_agent(public: &str) -> Result<Self, Problem> {
        Ok(Self { public: hex::decode(public).map_err(Problem::because)?, private: None })
    }

    pub(crate) fn read(text: &str) -> Result<Self, Problem> {
        let private = PrivateKey::read(text)?;
        Ok(Self { public: private.public(), private: Some(private) })
    }

    /// The public key, in its form on the wire.
    pub fn public(&self) -> &[u8] {
        &self.public
    }

    /// Signs `data`. The user's agent is told the `binding` too, so that its own limits hold.
    pub async fn sign(
        &self,
        data: &[u8],
        flags: u32,
        binding: Option<&Binding>,
    ) -> Result<Vec<u8>, Refusal> {
        let signature = match &self.private {
            Some(private) => private.sign(data, flags),
            None => own_agent::sign(&self.public, (data, flags), binding).await,
        };
        signature.map_err(|problem| {
            Refusal::new(Reason::SecretUnavailable, format!("the key did not sign: {problem}"))
        })
    }
}

impl PartialEq for SshKey {
    fn eq(&self, other: &Self) -> bool {
        self.public == other.public
    }
}

impl fmt::Debug for SshKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SshKey(..)")
    }
}

/// Sends one message to an agent, and returns its answer. Both are without their length.
pub async fn ask_agent(
    socket: &mut tokio::net::UnixStream,
    message: &[u8],
) -> std::io::Result<Vec<u8>> {
    use lazaret_protocols::ssh::{agent, wire};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    socket.write_all(&wire::strings(&[message])).await?;
    let mut answer = vec![0; (socket.read_u32().await? as usize).min(agent::MAX_MESSAGE)];
    socket.read_exact(&mut answer).await?;
    Ok(answer)
}
