//! `lazaret ca`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use lazaret_ca::Scope;
use lazaret_rules::parse_duration;

use crate::flags::Shared;
use crate::keys::{self, Keys, Pair, rotation, state_key};
use crate::report;
use lazaret_runner::StateFolder;

const CA_OVERLAP: Duration = Duration::from_secs(24 * 3600);
/// Only replicas need the new key, and Kubernetes hands them a changed Secret within minutes.
const STATE_KEY_OVERLAP: Duration = Duration::from_secs(600);

/// Make, show or rotate the gateway's keys
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make the keys that are not there yet, or take in a CA of your own
    Init {
        #[command(flatten)]
        new: NewAuthority,

        #[command(flatten)]
        shared: Shared,
    },
    /// Print the bundle that sandboxes trust: the CA, then the public roots
    Show {
        /// Leave out the public roots
        #[arg(long)]
        ca_only: bool,

        #[command(flatten)]
        shared: Shared,
    },
    /// Add a new CA to the bundle now, and sign with it after an overlap; or the same for the state key
    Rotate(Rotate),
}

#[derive(clap::Args)]
struct NewAuthority {
    /// Your CA's certificate in PEM form; for an intermediate, followed by its chain
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,

    /// Its private key in PEM form
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,

    /// Limit the new CA to these domains, with all names below them, and networks
    #[arg(long, value_name = "DOMAIN|CIDR", value_delimiter = ',', conflicts_with = "cert")]
    permit: Vec<Scope>,
}

#[derive(clap::Args)]
struct Rotate {
    /// Replace the key that signs tokens, and not the CA
    #[arg(long, conflicts_with_all = ["cert", "permit", "permit_all"])]
    state_key: bool,

    /// How long the old one goes on signing, so that all can get the new one [default: 24h; for the state key, 10m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    overlap: Option<Duration>,

    #[command(flatten)]
    new: NewAuthority,

    /// Give the new CA no name constraints [default: those of the old one]
    #[arg(long, conflicts_with_all = ["cert", "permit"])]
    permit_all: bool,

    /// End the rotation now: sign with the new one, and drop the old
    #[arg(long, conflicts_with_all = ["overlap", "cert", "permit", "permit_all", "cancel"])]
    finish: bool,

    /// Drop a new one that has not begun to sign
    #[arg(long, conflicts_with_all = ["overlap", "cert", "permit", "permit_all"])]
    cancel: bool,

    #[command(flatten)]
    shared: Shared,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Init { new, shared } => {
            let state = shared.state()?;
            let keys = match new.named()? {
                Some(pair) => Keys::import(&state, &pair)?,
                None => Keys::load_or_make_limited(&state, &new.permit)?,
            };
            keys.publish_bundle(&state)?;
            report::line(format_args!("lazaret: the keys are in {}", state.path().display()));
        }
        Action::Show { ca_only, shared } => {
            let keys = Keys::load(&shared.state()?)?;
            report::result(if ca_only { keys.anchors } else { keys.bundle() })?;
        }
        Action::Rotate(rotate) => {
            let state = rotate.shared.state()?;
            let outcome = rotate.carry_out(&state)?;
            report::line(format_args!("lazaret: {outcome}"));
            Keys::load(&state)?.publish_bundle(&state)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl NewAuthority {
    fn named(&self) -> anyhow::Result<Option<Pair>> {
        let files = self.cert.as_ref().zip(self.key.as_ref());
        files.map(|(chain, key)| Pair::read(chain, key)).transpose()
    }
}

impl Rotate {
    fn carry_out(&self, state: &StateFolder) -> anyhow::Result<String> {
        let inherited = keys::scopes(state)?;
        if self.state_key {
            return self.rotate_state_key(state);
        }
        if self.finish {
            return rotation::finish(state).map(|()| "the new CA is now the only one".into());
        }
        if self.cancel {
            return rotation::cancel(state).map(|()| "the new CA has been dropped".into());
        }
        let pair = match self.new.named()? {
            Some(pair) => pair,
            None if self.permit_all || !self.new.permit.is_empty() => {
                Pair::generate(&self.new.permit)?
            }
            None => Pair::generate(&inherited)?,
        };
        let from = self.start_of_signing(CA_OVERLAP)?;
        let authority = pair.authority()?;
        ensure!(from.as_second() < authority.expires(), "the new CA would expire within --overlap");
        rotation::begin(state, &pair, from)?;
        Ok(format!(
            "{} signs from {from:.0}; give sandboxes the new `lazaret ca show` before then",
            authority.name()
        ))
    }

    fn rotate_state_key(&self, state: &StateFolder) -> anyhow::Result<String> {
        if self.finish {
            state_key::finish(state)?;
            return Ok("the new state key is now the only one, and the old one's tokens end".into());
        }
        if self.cancel {
            return state_key::cancel(state).map(|()| "the new state key has been dropped".into());
        }
        let from = self.start_of_signing(STATE_KEY_OVERLAP)?;
        state_key::begin(state, from)?;
        Ok(format!(
            "a new state key signs from {from:.0}; give every replica the new files before then, \
             and add --finish once the old key's tokens have expired"
        ))
    }

    fn start_of_signing(&self, usual: Duration) -> anyhow::Result<Timestamp> {
        Timestamp::now().checked_add(self.overlap.unwrap_or(usual)).context("--overlap is too long")
    }
}
