//! Keeping the keys, the published bundle and the listeners' certificate current, with no restart.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use jiff::{SignedDuration, Timestamp};
use lazaret_ca::ServerCertificate;
use lazaret_engine::{Engine, StateKey};
use lazaret_monitor::{Event, Kind, Verdict};
use tempfile::NamedTempFile;

use super::metrics::Metrics;
use super::{Args, caveats};
use crate::keys::{Keys, read_server};
use crate::watch::Watched;
use lazaret_runner::StateFolder;

const WARN_BEFORE_EXPIRY: SignedDuration = SignedDuration::from_hours(30 * 24);
const RETRY_AFTER: SignedDuration = SignedDuration::from_secs(10);

#[derive(clap::Args)]
pub(super) struct TlsFlags {
    /// The certificate chain of the tls: listeners, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,
}

pub(super) struct Certificates {
    state: StateFolder,
    publish_at: Option<PathBuf>,
    /// The listeners' certificate, and the files of its chain and its key.
    server: Option<(Arc<ServerCertificate>, [PathBuf; 2])>,
    watched: Watched,
    /// The state key in use, and the CA that signs.
    in_use: Option<(StateKey, Vec<u8>)>,
    /// When to read the files again, even if they are unchanged.
    due: Option<Timestamp>,
    metrics: Arc<Metrics>,
}

impl Certificates {
    pub(super) fn new(
        args: &Args,
        state: &StateFolder,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let files = args.tls.tls_cert.clone().zip(args.tls.tls_key.clone()).map(<[_; 2]>::from);
        let watched = Watched::new(Keys::files(state).chain(files.iter().flatten().cloned()));
        let server = files.map(|files| read_server(&files).map(|read| (Arc::new(read), files)));
        let server = server.transpose()?;
        server.iter().for_each(|(certificate, _)| metrics.note_server(certificate.expires()));
        Ok(Self {
            state: state.clone(),
            publish_at: args.publish_bundle.clone(),
            server,
            watched,
            in_use: None,
            due: None,
            metrics,
        })
    }

    /// What the `tls:` listeners show.
    pub(super) fn server(&self) -> Option<&Arc<ServerCertificate>> {
        self.server.as_ref().map(|(certificate, _)| certificate)
    }

    /// The keys to start with.
    pub(super) fn load_keys(&mut self, may_make: bool) -> anyhow::Result<Keys> {
        let keys =
            if may_make { Keys::load_or_make(&self.state) } else { Keys::load(&self.state) }?;
        self.take_up(&keys)?;
        Ok(keys)
    }

    /// Waits until a file has changed, the next CA's time has come, or this one's is ending.
    pub(super) async fn are_due(&self) {
        self.watched
            .changed_or(|| self.due.is_some_and(|due| due <= Timestamp::now()), || false)
            .await;
    }

    /// Reads the files again. What cannot be used changes nothing.
    pub(super) fn renew(&mut self, engine: &Engine) {
        self.watched.mark_read();
        let outcomes = [self.renew_authority(engine), self.renew_server()];
        self.metrics.note_renewal(outcomes.iter().all(Result::is_ok));
        for error in outcomes.into_iter().filter_map(Result::err) {
            tracing::error!("{error:#}");
            tracing::warn!("the keys that were in use stay in use");
            self.due = Timestamp::now().checked_add(RETRY_AFTER).ok();
        }
    }

    fn renew_authority(&mut self, engine: &Engine) -> anyhow::Result<()> {
        let keys = Keys::load(&self.state)?;
        let (state_key, signer) = self.in_use.as_ref().context("the keys were never loaded")?;
        ensure!(
            state_key.as_bytes() == keys.state_key.as_bytes(),
            "the state key has changed, which ends every token\nhelp: restart to use the new one; `lazaret ca rotate --state-key` needs no restart"
        );
        let is_new = signer != keys.authority.certificate();
        self.take_up(&keys)?;
        engine.use_token_keys(keys.state_key);
        if is_new {
            let detail = format!("leaves are now signed by {}", keys.authority.name());
            engine.sign_with(keys.authority);
            caveats::warn_of_unsignable_hosts(engine);
            tracing::info!("{detail}");
            let event = Event { detail: Some(detail), ..Event::new(Kind::Admin, Verdict::Allow) };
            engine.audit().record(event);
        }
        Ok(())
    }

    fn renew_server(&self) -> anyhow::Result<()> {
        let Some((certificate, files)) = &self.server else { return Ok(()) };
        certificate.replace_with(read_server(files)?);
        self.metrics.note_server(certificate.expires());
        Ok(())
    }

    /// Publishes the bundle first, so that no leaf is signed that a sandbox could not verify.
    fn take_up(&mut self, keys: &Keys) -> anyhow::Result<()> {
        if let Some(path) = &self.publish_at {
            publish(path, &keys.bundle())
                .with_context(|| format!("cannot publish the bundle as {}", path.display()))?;
        }
        let expires = Timestamp::from_second(keys.authority.expires()).unwrap_or(Timestamp::MAX);
        if Timestamp::now().duration_until(expires) < WARN_BEFORE_EXPIRY
            && keys.changes_at.is_none()
        {
            tracing::warn!("the CA expires at {expires}; replace it with `lazaret ca rotate`");
        }
        self.metrics.note_authority(expires);
        self.in_use = Some((keys.state_key.clone(), keys.authority.certificate().to_owned()));
        // Reading the keys again at these times says that the end is near, and that it has come.
        let reminders = [-WARN_BEFORE_EXPIRY, SignedDuration::from_secs(1)].into_iter();
        let reminders = reminders.flat_map(|offset| expires.checked_add(offset));
        self.due = reminders
            .filter(|at| *at > Timestamp::now())
            .chain(keys.changes_at)
            .chain(keys.state_key_changes_at)
            .min();
        Ok(())
    }
}

fn publish(path: &Path, bundle: &str) -> std::io::Result<()> {
    if std::fs::read_to_string(path).is_ok_and(|published| published == bundle) {
        return Ok(());
    }
    let path = std::path::absolute(path)?;
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bundle.as_bytes())?;
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}
