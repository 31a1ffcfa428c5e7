//! The agent that `SSH_AUTH_SOCK` names in Lazaret's own environment.

use std::time::Duration;

use lazaret_protocols::ssh::agent::{self, Binding, Request};
use lazaret_protocols::ssh::fingerprint;
use lazaret_protocols::ssh::wire::Fields;
use lazaret_rules::printable;
use tokio::net::UnixStream;

use super::ask_agent;
use crate::source::Problem;

const CERTIFICATE: &[u8] = b"-cert-v01@openssh.com";
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// A person may have to confirm, or touch a hardware key.
const SIGN_TIMEOUT: Duration = Duration::from_secs(60);

/// The public key with this fingerprint or comment, or else the only one, in hex.
pub(crate) async fn choose_key(wanted: Option<&str>) -> Result<String, Problem> {
    let answer = ask(&[Request::ListKeys], LIST_TIMEOUT).await?;
    let keys = agent::read_keys_answer(&answer).map_err(Problem::because)?;
    let is_wanted = |(key, comment): &&(&[u8], &[u8])| {
        wanted.is_none_or(|it| it == fingerprint(key) || it.as_bytes() == *comment)
    };
    let mut fitting: Vec<_> = keys.iter().filter(is_wanted).collect();
    // ssh-add gives a key's certificate the same comment.
    if fitting.len() > 1 {
        fitting.retain(|(key, _)| !Fields(key).string().is_ok_and(|it| it.ends_with(CERTIFICATE)));
    }
    match fitting[..] {
        [(key, _)] => Ok(hex::encode(key)),
        _ if keys.is_empty() => {
            Err(Problem::Absent("the agent holds no key; add one with ssh-add"))
        }
        _ => {
            let shown = |(key, comment): &(&[u8], &[u8])| {
                format!(
                    "ssh-agent:{} ({})",
                    fingerprint(key),
                    printable(&String::from_utf8_lossy(comment))
                )
            };
            let all: Vec<_> = keys.iter().map(shown).collect();
            Err(Problem::because(format_args!("name one of the agent's keys: {}", all.join(", "))))
        }
    }
}

pub(super) async fn sign(
    key: &[u8],
    (data, flags): (&[u8], u32),
    binding: Option<&Binding>,
) -> Result<Vec<u8>, Problem> {
    let bind = binding.cloned().map(Request::Bind).into_iter();
    let answer =
        ask(&Vec::from_iter(bind.chain([Request::Sign { key, data, flags }])), SIGN_TIMEOUT)
            .await?;
    let signature = agent::read_signature_answer(&answer);
    signature.map(Into::into).map_err(|_| Problem::because("your SSH agent refuses"))
}

/// Returns the answer to the last request.
async fn ask(requests: &[Request<'_>], patience: Duration) -> Result<Vec<u8>, Problem> {
    let path = std::env::var_os("SSH_AUTH_SOCK").filter(|path| !path.is_empty());
    let path = path.ok_or(Problem::Absent("SSH_AUTH_SOCK is not set"))?;
    let talk = async {
        let (mut socket, mut answer) = (UnixStream::connect(path).await?, Vec::new());
        for request in requests {
            answer = ask_agent(&mut socket, &request.to_bytes()).await?;
        }
        Ok(answer)
    };
    tokio::time::timeout(patience, talk).await.unwrap_or(Err(Problem::TimedOut(patience)))
}
