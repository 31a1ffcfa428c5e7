//! What a gateway shares with its replicas, and with its own next start.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lazaret_engine::{Engine, Valkey};
use lazaret_rules::parse_duration;
use zeroize::Zeroizing;

use lazaret_runner::StateFolder;

const REVOCATIONS: &str = "revoked.jsonl";
const PASSWORD: &str = "LAZARET_VALKEY_PASSWORD";
/// With less, the usual pause between two rounds could count as an outage.
const SHORTEST_GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Replica options")]
pub(super) struct ReplicaFlags {
    /// Take the keys as they are: make none, and write nothing to the state folder
    #[arg(long)]
    replica: bool,

    /// What the audit trail and the other replicas call this one [default: the host's name]
    #[arg(long, env = "LAZARET_REPLICA_NAME", value_name = "NAME", value_parser = name)]
    replica_name: Option<Arc<str>>,

    /// Act as one with other replicas, through redis[s]://[USER@]HOST[:PORT][/DB] or
    /// redis[s]+sentinel://[USER@]HOST[:PORT],…/NAME[/DB]
    #[arg(long, env = "LAZARET_VALKEY", value_name = "URL", hide_env_values = true)]
    valkey: Option<String>,

    /// A file with its password [default: the variable LAZARET_VALKEY_PASSWORD]
    #[arg(long, value_name = "FILE", requires = "valkey")]
    pub(super) valkey_password_file: Option<PathBuf>,

    /// A file with the Sentinels' password, if they ask for one
    #[arg(long, value_name = "FILE", requires = "valkey")]
    pub(super) sentinel_password_file: Option<PathBuf>,

    /// Roots to trust for it, beside the system's
    #[arg(long, value_name = "FILE", requires = "valkey")]
    valkey_ca: Option<PathBuf>,

    /// A client certificate to show it, in PEM; it is read again for each connection
    #[arg(long, value_name = "FILE", requires = "valkey")]
    pub(super) valkey_cert: Option<PathBuf>,

    /// Its key, unless that is in the same file
    #[arg(long, value_name = "FILE", requires = "valkey_cert")]
    pub(super) valkey_key: Option<PathBuf>,

    /// How long to go on alone while it is unreachable, before all traffic is refused
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = grace)]
    valkey_grace: Duration,
}

impl ReplicaFlags {
    /// A replica with keys of its own would turn away the others' sandboxes.
    pub(super) fn may_make_keys(&self) -> bool {
        self.may_write() && self.valkey.is_none()
    }

    pub(super) fn may_write(&self) -> bool {
        !self.replica
    }

    pub(super) fn name(&self) -> Arc<str> {
        self.replica_name.clone().unwrap_or_else(host_name)
    }

    /// Learns who has been revoked, and arranges for new revocations to last.
    pub(super) async fn join(
        &self,
        engine: &Arc<Engine>,
        state: &StateFolder,
    ) -> anyhow::Result<()> {
        let journal = state.path().join(REVOCATIONS);
        engine.recall_revocations(&journal)?;
        let kept = self.may_write().then(|| engine.keep_revocations_in(&journal));
        match (self.store()?, kept) {
            (Some(valkey), _) => engine.join_fleet(valkey, self.valkey_grace).await?,
            (None, Some(Ok(()))) => {}
            (None, Some(Err(error))) => {
                tracing::warn!("{error}; new ones will end with this process");
                engine.cannot_keep_revocations(error.to_string());
            }
            (None, None) => {
                tracing::warn!(
                    "without --valkey, each replica has rates and budgets of its own, and a \
                     revocation holds only on the replica that made it, until it stops"
                );
                let cause = "a replica without --valkey can neither keep nor share a revocation";
                engine.cannot_keep_revocations(cause.into());
            }
        }
        Ok(())
    }

    fn store(&self) -> anyhow::Result<Option<Valkey>> {
        // Parsed here and not by clap, whose error would show a password in the URL.
        let Some(mut valkey) = self.valkey.as_deref().map(str::parse::<Valkey>).transpose()? else {
            return Ok(None);
        };
        let password = Zeroizing::new(std::env::var(PASSWORD).unwrap_or_default());
        valkey.password =
            Some(password.trim().to_owned().into()).filter(|_| !password.trim().is_empty());
        valkey.password_file.clone_from(&self.valkey_password_file);
        valkey.ca_file.clone_from(&self.valkey_ca);
        valkey.certificate_files =
            self.valkey_cert.iter().chain(&self.valkey_key).cloned().collect();
        valkey.sentinel_password_file.clone_from(&self.sentinel_password_file);
        anyhow::ensure!(
            valkey.has_sentinels() || valkey.sentinel_password_file.is_none(),
            "--sentinel-password-file has no effect without Sentinels\n\
             help: begin the URL with redis+sentinel://"
        );
        anyhow::ensure!(
            valkey.is_tls() || valkey.ca_file.is_none() && self.valkey_cert.is_none(),
            "--valkey-{} has no effect without TLS\nhelp: begin the URL with rediss://",
            if valkey.ca_file.is_some() { "ca" } else { "cert" }
        );
        Ok(Some(valkey))
    }
}

pub(super) fn host_name() -> Arc<str> {
    rustix::system::uname().nodename().to_string_lossy().into()
}

fn name(text: &str) -> Result<Arc<str>, &'static str> {
    let is_name = (1..=253).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_graphic());
    is_name.then(|| text.into()).ok_or("expected up to 253 ASCII characters, with no blank")
}

fn grace(text: &str) -> Result<Duration, String> {
    let grace = Some(parse_duration(text)?).filter(|grace| *grace >= SHORTEST_GRACE);
    grace.ok_or_else(|| "the least is 1s".into())
}
