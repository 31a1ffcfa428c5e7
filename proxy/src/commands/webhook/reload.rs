//! Keeping the policy and the certificate current. What cannot be used changes nothing.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lazaret_ca::ServerCertificate;
use lazaret_kubernetes::{Options, Webhook};
use tokio::sync::watch;

use crate::keys::read_server;
use crate::watch::Watched;
use crate::writers::Writers;

/// A failure may pass with no change to a watched file, as when a new CA file is yet to arrive.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// The policy that new pods get.
#[derive(Clone)]
pub(super) struct InForce {
    pub(super) webhook: Arc<Webhook>,
    /// Whether the file holds another, which cannot be used.
    pub(super) is_stale: bool,
}

pub(super) struct PolicyReloader {
    path: PathBuf,
    options: Options,
    /// The policy, and then its CA files.
    watched: Watched,
    writers: Writers,
    retry_at: Option<Instant>,
    in_force: watch::Sender<InForce>,
}

pub(super) struct CertificateFiles {
    paths: [PathBuf; 2],
    watched: Watched,
    retry_at: Option<Instant>,
    in_use: Arc<ServerCertificate>,
}

impl PolicyReloader {
    pub(super) fn start(path: PathBuf, options: Options) -> anyhow::Result<Self> {
        let (mut watched, writers) = (Watched::new([path.clone()]), Writers::of(&path));
        let in_force = take_up(Webhook::load(&path, options.clone())?, &mut watched);
        let in_force = watch::Sender::new(in_force);
        Ok(Self { path, options, watched, writers, retry_at: None, in_force })
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<InForce> {
        self.in_force.subscribe()
    }

    pub(super) async fn is_due(&self) {
        self.watched.changed_or(|| has_come(self.retry_at), || self.writers.are_busy()).await;
    }

    pub(super) fn reload(&mut self) {
        self.watched.mark_read();
        let loaded = Webhook::load(&self.path, self.options.clone());
        if self.writers.are_busy() {
            self.retry_at = Some(Instant::now());
            return;
        }
        self.retry_at = loaded.is_err().then(|| Instant::now() + RETRY_AFTER);
        match loaded {
            Ok(webhook) => {
                self.in_force.send_replace(take_up(webhook, &mut self.watched));
                tracing::info!("reloaded {}", self.path.display());
            }
            Err(error) => {
                self.in_force.send_modify(|in_force| in_force.is_stale = true);
                tracing::error!("{error:#}");
                tracing::warn!("the policy was not reloaded: the old one stays in force");
            }
        }
    }
}

impl CertificateFiles {
    pub(super) fn read(paths: [PathBuf; 2]) -> anyhow::Result<Self> {
        let watched = Watched::new(paths.clone());
        Ok(Self { in_use: Arc::new(read_server(&paths)?), paths, watched, retry_at: None })
    }

    pub(super) fn in_use(&self) -> &Arc<ServerCertificate> {
        &self.in_use
    }

    pub(super) async fn is_due(&self) {
        self.watched.changed_or(|| has_come(self.retry_at), || false).await;
    }

    pub(super) fn renew(&mut self) {
        self.watched.mark_read();
        let read = read_server(&self.paths);
        self.retry_at = read.is_err().then(|| Instant::now() + RETRY_AFTER);
        match read {
            Ok(renewed) => {
                self.in_use.replace_with(renewed);
                tracing::info!("reloaded {}", self.paths[0].display());
            }
            Err(error) => {
                tracing::error!("{error:#}");
                tracing::warn!("the certificate that was in use stays in use");
            }
        }
    }
}

fn take_up(webhook: Webhook, watched: &mut Watched) -> InForce {
    watched.follow(1, webhook.ca_files());
    webhook.policy().warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    InForce { webhook: Arc::new(webhook), is_stale: false }
}

fn has_come(time: Option<Instant>) -> bool {
    time.is_some_and(|time| time <= Instant::now())
}
