//! The state key, and replacing it with an overlap in which the tokens of both keys work.
//!
//! Placeholders, the ids of callers without tokens and the fleet's name in Valkey go on following
//! from the first key. None of them is a secret, and a change would lose revocations and budgets.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use lazaret_engine::StateKey;
use lazaret_runner::{STATE_KEY, StateFolder};
use zeroize::Zeroizing;

use super::{is_missing, lock, read_text};

/// The next key, and on a second line the moment from which it signs.
const NEXT: &str = "state.next.key";
pub(super) const FILES: [&str; 1] = [NEXT];

struct Next {
    key: StateKey,
    from: Timestamp,
}

/// The state key alone, made at first use. `run` needs no more: its CA lives in memory.
pub(crate) fn load_or_make(state: &StateFolder) -> anyhow::Result<StateKey> {
    if is_missing(&state.path().join(STATE_KEY)) {
        state.write_once(STATE_KEY, text_of(&StateKey::generate(), "").as_bytes())?;
    }
    Ok(load(state)?.0)
}

/// The key as it is now, and when the next one begins to sign.
pub(super) fn load(state: &StateFolder) -> anyhow::Result<(StateKey, Option<Timestamp>)> {
    // In the opposite order to that in which a rotation is finished.
    let (next, (present, first)) = (Next::read(state)?, present_and_first(state)?);
    Ok(match next {
        None => (first.with_token_keys(&present, None), None),
        Some(next) if next.has_begun() => (first.with_token_keys(&next.key, Some(&present)), None),
        Some(next) => (first.with_token_keys(&present, Some(&next.key)), Some(next.from)),
    })
}

/// Has gateways accept a new key from now on, and sign with it after `from`.
pub(crate) fn begin(state: &StateFolder, from: Timestamp) -> anyhow::Result<()> {
    let _lock = lock(state)?;
    ensure!(
        Next::read(state)?.is_none(),
        "a rotation of the state key is under way\nhelp: end it with --finish or --cancel"
    );
    state.replace(NEXT, text_of(&StateKey::generate(), &format!("{from:.0}\n")).as_bytes())
}

/// Makes the next key the only one, which ends the tokens of the old.
pub(crate) fn finish(state: &StateFolder) -> anyhow::Result<()> {
    let _lock = lock(state)?;
    let (next, (_, first)) = (under_way(state)?, present_and_first(state)?);
    state.replace(STATE_KEY, text_of(&next.key, &text_of(&first, "")).as_bytes())?;
    remove_next(state)
}

/// Drops a next key that has not begun to sign.
pub(crate) fn cancel(state: &StateFolder) -> anyhow::Result<()> {
    let _lock = lock(state)?;
    ensure!(
        !under_way(state)?.has_begun(),
        "the new state key already signs\nhelp: --finish drops the old one"
    );
    remove_next(state)
}

impl Next {
    fn read(state: &StateFolder) -> anyhow::Result<Option<Self>> {
        let path = state.path().join(NEXT);
        if is_missing(&path) {
            return Ok(None);
        }
        let (key, rest) = read(&path)?;
        let damaged = || format!("{} is damaged: its second line must be a time", path.display());
        Ok(Some(Self { key, from: rest.parse().ok().with_context(damaged)? }))
    }

    fn has_begun(&self) -> bool {
        self.from <= Timestamp::now()
    }
}

fn under_way(state: &StateFolder) -> anyhow::Result<Next> {
    Next::read(state)?.context(
        "no rotation of the state key is under way\nhelp: `lazaret ca rotate --state-key` begins one",
    )
}

fn remove_next(state: &StateFolder) -> anyhow::Result<()> {
    let path = state.path().join(NEXT);
    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
}

fn text_of(key: &StateKey, rest: &str) -> Zeroizing<String> {
    Zeroizing::new([&*Zeroizing::new(hex::encode(key.as_bytes())), "\n", rest].concat())
}

/// After a rotation the first key is on the file's second line. In a file of its own it could be
/// left behind, and a replica without it would take the tokens but miss their revocations.
fn present_and_first(state: &StateFolder) -> anyhow::Result<(StateKey, StateKey)> {
    let path = state.path().join(STATE_KEY);
    let (present, rest) = read(&path)?;
    let first = if rest.is_empty() { present.clone() } else { parse(&rest, &path)? };
    Ok((present, first))
}

/// A key, and the text that follows it.
fn read(path: &Path) -> anyhow::Result<(StateKey, Zeroizing<String>)> {
    let text = read_text(path)?;
    let (digits, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    Ok((parse(digits, path)?, Zeroizing::new(rest.trim().to_owned())))
}

fn parse(digits: &str, path: &Path) -> anyhow::Result<StateKey> {
    let mut bytes = Zeroizing::new([0; 32]);
    if hex::decode_to_slice(digits, &mut *bytes).is_err() {
        bail!("{} is damaged: it must hold 64 hexadecimal digits", path.display());
    }
    Ok(StateKey::from_bytes(*bytes))
}
