//! The keys in the state folder: the state key, and the gateway's certificate authority.

mod pair;
pub(crate) mod rotation;
pub(crate) mod state_key;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use jiff::Timestamp;
use lazaret_ca::{Authority, Scope, ServerCertificate};
use lazaret_engine::StateKey;
use zeroize::Zeroizing;

pub(crate) use self::pair::Pair;
use self::rotation::Next;
pub(crate) use lazaret_runner::STATE_KEY;
use lazaret_runner::StateFolder;

const CA_CERTIFICATE: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
const REQUIRED: [&str; 3] = [STATE_KEY, CA_CERTIFICATE, CA_KEY];
const BUNDLE: &str = "bundle.pem";

/// Everything that a gateway signs with.
pub(crate) struct Keys {
    pub(crate) state_key: StateKey,
    /// The CA that signs now.
    pub(crate) authority: Authority,
    /// The certificates that sandboxes trust: two during a rotation.
    pub(crate) anchors: String,
    /// When the next CA takes over.
    pub(crate) changes_at: Option<Timestamp>,
    /// When the next state key does.
    pub(crate) state_key_changes_at: Option<Timestamp>,
}

impl Keys {
    /// Reads the keys, and makes none.
    pub(crate) fn load(state: &StateFolder) -> anyhow::Result<Self> {
        require_all(state)?;
        // In the opposite order to that in which a rotation is finished.
        let (next, present) = (Next::read(state)?, Pair::present(state)?);
        let (authority, anchors, changes_at) = match next {
            None => (present.authority()?, present.anchor()?, None),
            Some(next) if next.has_displaced(&present) => {
                (next.pair.authority()?, next.pair.anchor()?, None)
            }
            Some(next) => {
                let (following, mut anchors) = (next.pair.authority()?, present.anchor()?);
                if anchors != following.anchor() {
                    anchors += following.anchor();
                }
                match next.has_begun() {
                    true => (following, anchors, None),
                    false => (present.authority()?, anchors, Some(next.from)),
                }
            }
        };
        let (state_key, state_key_changes_at) = state_key::load(state)?;
        Ok(Self { state_key, authority, anchors, changes_at, state_key_changes_at })
    }

    /// Reads the keys, after making those that are not there yet.
    pub(crate) fn load_or_make(state: &StateFolder) -> anyhow::Result<Self> {
        Self::load_or_make_limited(state, &[])
    }

    /// The same, with a CA that signs only for `wanted`, unless that is empty.
    pub(crate) fn load_or_make_limited(
        state: &StateFolder,
        wanted: &[Scope],
    ) -> anyhow::Result<Self> {
        if !has_authority(state) {
            store_authority(state, &Pair::generate(wanted)?)?;
        }
        state_key::load_or_make(state)?;
        if !wanted.is_empty() && scopes(state)? != Pair::generate(wanted)?.scopes()? {
            bail!(
                "{} already has a CA, which is not limited to those names\n\
                 help: replace it with `lazaret ca rotate --permit`",
                state.path().display()
            );
        }
        Self::load(state)
    }

    /// Makes the operator's own CA the gateway's. It never replaces one that is in use.
    pub(crate) fn import(state: &StateFolder, pair: &Pair) -> anyhow::Result<Self> {
        pair.authority()?;
        store_authority(state, pair)?;
        if Pair::present(state)?.chain != pair.chain {
            bail!(
                "{} already has another CA, which sandboxes may trust\n\
                 help: use `lazaret ca rotate`, or name an empty folder with --state",
                state.path().display()
            );
        }
        Self::load_or_make(state)
    }

    /// Every file that [`Self::load`] may read.
    pub(crate) fn files(state: &StateFolder) -> impl Iterator<Item = PathBuf> {
        REQUIRED
            .into_iter()
            .chain(rotation::FILES)
            .chain(state_key::FILES)
            .map(|name| state.path().join(name))
    }

    /// What a sandbox should trust: the gateway's authorities, and the public roots.
    pub(crate) fn bundle(&self) -> String {
        lazaret_ca::with_system_roots(&self.anchors)
    }

    /// Keeps a current copy of the bundle in the state folder, for sandboxes on this host.
    pub(crate) fn publish_bundle(&self, state: &StateFolder) -> anyhow::Result<PathBuf> {
        let (path, bundle) = (state.path().join(BUNDLE), self.bundle());
        if fs::read_to_string(&path).ok().as_ref() != Some(&bundle) {
            state.replace(BUNDLE, bundle.as_bytes())?;
        }
        Ok(path)
    }
}

/// What the newest CA is limited to; nothing if it may sign for any host.
pub(crate) fn scopes(state: &StateFolder) -> anyhow::Result<Vec<Scope>> {
    require_all(state)?;
    Next::read(state)?.map_or_else(|| Pair::present(state), |next| Ok(next.pair))?.scopes()
}

fn require_all(state: &StateFolder) -> anyhow::Result<()> {
    match REQUIRED.map(|name| state.path().join(name)).iter().find(|path| is_missing(path)) {
        Some(missing) => bail!(
            "there is no {}\nhelp: name the gateway's state folder with --state, \
             or make new keys with `lazaret ca init`",
            missing.display()
        ),
        None => Ok(()),
    }
}

fn has_authority(state: &StateFolder) -> bool {
    !is_missing(&state.path().join(CA_CERTIFICATE))
}

/// Stores a certificate and its key as a pair, unless there already is one.
fn store_authority(state: &StateFolder, pair: &Pair) -> anyhow::Result<()> {
    let _lock = lock(state)?;
    if has_authority(state) {
        return Ok(());
    }
    if !is_missing(&state.path().join(CA_KEY)) {
        bail!(
            "{} has {CA_KEY} without {CA_CERTIFICATE}\nhelp: restore the one or remove the other",
            state.path().display()
        );
    }
    state.write_once(CA_KEY, pair.key.as_bytes())?;
    state.write_once(CA_CERTIFICATE, pair.chain.as_bytes())
}

/// Keeps other processes from changing the keys, until the file is dropped.
fn lock(state: &StateFolder) -> anyhow::Result<File> {
    let folder = state.make("")?;
    let lock = File::open(&folder).and_then(|folder| folder.lock().map(|()| folder));
    lock.with_context(|| format!("cannot lock {}", folder.display()))
}

/// Reads a file of keys, however an editor saved it.
pub(crate) fn read_text(path: &Path) -> anyhow::Result<Zeroizing<String>> {
    let read = || -> anyhow::Result<_> {
        let bytes = Zeroizing::new(fs::read(path)?);
        Ok(Zeroizing::new(lazaret_rules::decode_text(&bytes)?.into_owned()))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// A listener's certificate, from the files of its chain and its key.
pub(crate) fn read_server([chain, key]: &[PathBuf; 2]) -> anyhow::Result<ServerCertificate> {
    ServerCertificate::from_pem(&read_text(chain)?, &read_text(key)?)
        .with_context(|| format!("cannot serve TLS with {}", chain.display()))
}

/// A file that cannot be looked at is not missing: reading it gives the real cause.
fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}
