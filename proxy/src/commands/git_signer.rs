//! What git runs as `gpg.ssh.program`. It hands the agent the whole commit, where `ssh-keygen` would
//! hand it only a digest, which could as well be a tag's.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, anyhow, ensure};
use lazaret_protocols::ssh::agent::{self, Request};
use lazaret_rules::printable;
use tokio::net::UnixStream;

/// Git's arguments start with this one.
pub(crate) const FIRST_ARGUMENT: &str = "-Y";

pub(crate) fn main(arguments: &[OsString]) -> anyhow::Result<ExitCode> {
    let Some(file) = arguments.last().filter(|_| arguments.get(1).is_some_and(|it| it == "sign"))
    else {
        return Err(Command::new("ssh-keygen").args(arguments).exec())
            .context("cannot run ssh-keygen");
    };
    let commit = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let request = Request::SignCommit(&commit).to_bytes();
    ensure!(
        request.len() <= agent::MAX_MESSAGE,
        "a commit's message is at most 1 MiB long, to be signed"
    );
    let socket = std::env::var_os("SSH_AUTH_SOCK").context("SSH_AUTH_SOCK is not set")?;
    let ask = async {
        lazaret_vault::ask_agent(&mut UnixStream::connect(&socket).await?, &request).await
    };
    let answer = crate::wiring::runtime(1)?.block_on(ask);
    let answer = answer.with_context(|| format!("cannot ask the agent at {}", socket.display()))?;
    let signature = agent::read_signature_answer(&answer)
        .map_err(|why| anyhow!("Lazaret: {}", printable(&why.to_string())))?;
    let mut path = file.clone();
    path.push(".sig");
    std::fs::write(&path, signature).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(ExitCode::SUCCESS)
}
