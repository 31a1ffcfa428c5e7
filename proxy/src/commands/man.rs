//! `lazaret man`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use crate::Cli;

/// Write a manual page for each command
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where they go, such as ~/.local/share/man/man1
    folder: PathBuf,
}

pub(crate) fn main(Args { folder }: Args) -> anyhow::Result<ExitCode> {
    let written = std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
    written.with_context(|| format!("cannot write in {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
