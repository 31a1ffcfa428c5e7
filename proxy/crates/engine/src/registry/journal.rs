//! A file of entries: one JSON object a line.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{Entry, RevocationError};

/// Processes that share a state folder may share the file.
pub(super) struct Journal(PathBuf);

impl Journal {
    pub(super) fn at(path: &Path) -> Self {
        Self(path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or(path.into()))
    }

    /// The latest entry for each key, unless it has lapsed.
    pub(super) fn read<E: Entry>(&self) -> Result<Vec<E>, RevocationError> {
        self.named(self.latest())
    }

    /// Drops what no longer counts, and in doing so shows that the file can be written.
    /// Returns how many lines are left.
    pub(super) fn compact<E: Entry>(
        &self,
        wanted: impl Fn(&E) -> bool,
    ) -> Result<usize, RevocationError> {
        self.locked(|| {
            let (mut file, mut entries) = (NamedTempFile::new_in(self.folder())?, self.latest()?);
            entries.retain(wanted);
            file.write_all(&lines(&entries)?)?;
            file.as_file().sync_all()?;
            file.persist(&self.0)?;
            File::open(self.folder())?.sync_all().map(|()| entries.len())
        })
    }

    pub(super) fn append<E: Entry>(&self, entries: &[E]) -> Result<(), RevocationError> {
        self.locked(|| {
            let mut file = File::options().create(true).append(true).mode(0o600).open(&self.0)?;
            let length = file.metadata()?.len();
            // Half a line would spoil the one after it.
            file.write_all(&lines(entries)?).inspect_err(|_| _ = file.set_len(length))?;
            if E::IS_DURABLE { file.sync_data() } else { Ok(()) }
        })
    }

    fn latest<E: Entry>(&self) -> io::Result<Vec<E>> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let text = lazaret_rules::decode_text(&bytes).map_err(io::Error::other)?;
        let mut latest = HashMap::<E::Key, (usize, E)>::new();
        for (index, line) in text.split_inclusive('\n').enumerate() {
            let entry: E = match serde_json::from_str(line) {
                Ok(entry) => entry,
                // A write that a crash cut short was never reported as done.
                Err(error) if error.is_eof() && !line.ends_with('\n') => continue,
                Err(_) if line.trim().is_empty() || !E::IS_DURABLE => continue,
                Err(_) => return Err(io::Error::other(format!("line {} is damaged", index + 1))),
            };
            match latest.entry(entry.key()) {
                Slot::Occupied(held) if held.get().1.covers(&entry) => {}
                Slot::Occupied(held) => held.into_mut().1.absorb(entry),
                Slot::Vacant(slot) => _ = slot.insert((index, entry)),
            }
        }
        let mut entries: Vec<_> = latest.into_values().filter(|(_, it)| !it.has_lapsed()).collect();
        entries.sort_by_key(|(line, _)| *line);
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }

    /// The lock is the folder's, since compacting replaces the file.
    fn locked<T>(&self, write: impl FnOnce() -> io::Result<T>) -> Result<T, RevocationError> {
        self.named(
            File::open(self.folder()).and_then(|folder| folder.lock().and_then(|()| write())),
        )
    }

    fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(Path::new("/"))
    }

    fn named<T>(&self, outcome: io::Result<T>) -> Result<T, RevocationError> {
        outcome.map_err(|cause| RevocationError::File { path: self.0.clone(), cause })
    }
}

fn lines(entries: &[impl Entry]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut text, entry)?;
        text.push(b'\n');
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::super::records::Record;
    use super::*;
    use crate::identity::SandboxId;

    fn record(until: Timestamp) -> Record {
        let why = Some("two\nlines".into());
        Record {
            sandbox: SandboxId::generate(),
            time: Timestamp::now(),
            until,
            why,
            task: None,
            is_of_token: false,
        }
    }

    #[test]
    fn lapsed_records_and_a_torn_last_line_are_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::at(&folder.path().join("revoked.jsonl"));
        let [first, second] = [(); 2].map(|()| record(Timestamp::MAX));
        let whole = lines(&[record(Timestamp::UNIX_EPOCH), first.clone()]).unwrap();
        fs::write(&journal.0, [&whole[..], b"\r\n{\"sandbox\":\"ab"].concat()).unwrap();

        journal.compact::<Record>(|_| true).unwrap();
        journal.append(std::slice::from_ref(&second)).unwrap();
        assert_eq!(journal.read::<Record>().unwrap(), [first, second]);
    }

    #[test]
    fn damaged_line_is_an_error_and_the_file_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::at(&folder.path().join("revoked.jsonl"));
        fs::write(&journal.0, "\n{}\n").unwrap();
        assert!(
            journal
                .compact::<Record>(|_| true)
                .unwrap_err()
                .to_string()
                .contains("line 2 is damaged")
        );
        assert_eq!(fs::read(&journal.0).unwrap(), b"\n{}\n");
    }
}
