//! Where the audit trail is written, and how its file is rotated.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::chain::{HashedLine, Link};
use super::reader::rotated;
use crate::Event;

/// How far back from a file's end its last whole line is looked for.
const TAIL: u64 = 256 * 1024;

/// Why an audit file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SinkError {
    /// The file cannot be opened.
    #[error("cannot open the audit trail {}: {cause}", path.display())]
    Open {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Another process holds the file.
    #[error("another process is writing the audit trail {}\nhelp: name another file with --audit", .0.display())]
    Busy(PathBuf),
}

/// When a file is set aside as `FILE.1`, and how many of those are kept.
#[derive(Clone, Copy)]
pub struct Rotation {
    /// The size past which the next line begins a new file.
    pub max_size: u64,
    /// Older files than these are deleted.
    pub keep: u32,
}

/// A file that this process alone appends to, or a stream such as standard output.
pub struct Sink {
    out: Out,
    last: Link,
    /// Whether the next line is the first of its file or stream to be chained.
    opens: bool,
    /// Whether a crash or a failed write cut the last line short.
    mid_line: bool,
    text: Vec<u8>,
}

enum Out {
    Stream(Box<dyn Write + Send>),
    File { file: File, path: PathBuf, rotation: Option<Rotation> },
}

impl Sink {
    /// Opens a file and takes up its chain, or opens standard output for `-`.
    pub fn open(path: &Path, rotation: Option<Rotation>) -> Result<Self, SinkError> {
        let fresh =
            |out| Self { out, last: Link::START, opens: true, mid_line: false, text: Vec::new() };
        if path == Path::new("-") {
            return Ok(fresh(Out::Stream(Box::new(io::stdout()))));
        }
        let failed = |cause| SinkError::Open { path: path.to_owned(), cause };
        let file = append_to(path).map_err(failed)?;
        // A device or a pipe, such as /dev/stderr, is meant to be shared.
        if !file.metadata().map_err(failed)?.is_file() {
            return Ok(fresh(Out::Stream(Box::new(file))));
        }
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => SinkError::Busy(path.to_owned()),
            TryLockError::Error(cause) => failed(cause),
        })?;

        let tail = tail_of(path).map_err(failed)?;
        let own = last_hash(&tail);
        let earlier = || last_hash(&tail_of(&rotated(path, 1)).ok()?);
        // Renaming a link such as /dev/stdout would move the link and not the file.
        let rotation = rotation.filter(|_| !path.is_symlink());
        Ok(Self {
            last: own.or_else(earlier).unwrap_or(Link::START),
            opens: own.is_none(),
            mid_line: tail.last().is_some_and(|byte| *byte != b'\n'),
            ..fresh(Out::File { file, path: path.to_owned(), rotation })
        })
    }

    /// Appends the events. A file gets all of them or none, so the same ones can be tried again.
    pub(super) fn write(&mut self, events: &[Event]) -> io::Result<()> {
        self.rotate_if_full()?;
        self.text.clear();
        self.text.extend(self.mid_line.then_some(b'\n'));
        let mut last = self.last;
        for (index, event) in events.iter().enumerate() {
            last = last.seal(event, self.opens && index == 0, &mut self.text);
        }
        match &mut self.out {
            Out::Stream(stream) => {
                self.mid_line = true;
                stream.write_all(&self.text).and_then(|()| stream.flush())?;
            }
            Out::File { file, .. } => {
                let size = file.metadata()?.len();
                file.write_all(&self.text)
                    .inspect_err(|_| self.mid_line |= file.set_len(size).is_err())?;
            }
        }
        (self.last, self.opens, self.mid_line) = (last, false, false);
        Ok(())
    }

    /// The lines of the last write.
    pub(super) fn last_written(&self) -> &[u8] {
        &self.text
    }

    fn rotate_if_full(&mut self) -> io::Result<()> {
        let Out::File { file, path, rotation } = &mut self.out else { return Ok(()) };
        let size = file.metadata()?.len();
        // Something else may have emptied the file, as logrotate's `copytruncate` does.
        self.opens |= size == 0;
        let Some(rotation) = rotation.filter(|rotation| size >= rotation.max_size) else {
            return Ok(());
        };
        for age in (1..rotation.keep).rev().filter(|age| rotated(path, *age).exists()) {
            fs::rename(rotated(path, age), rotated(path, age + 1))?;
        }
        fs::rename(&path, rotated(path, 1))?;
        self.reopen()
    }

    /// Opens the path again if its file has gone. Returns whether earlier lines are no longer there.
    pub(super) fn recover(&mut self) -> io::Result<bool> {
        let Out::File { file, path, .. } = &self.out else { return Ok(false) };
        let own = file.metadata()?;
        if path.metadata().is_ok_and(|named| (named.dev(), named.ino()) == (own.dev(), own.ino())) {
            return Ok(own.len() == 0 && !std::mem::replace(&mut self.opens, true));
        }
        self.reopen().map(|()| true)
    }

    fn reopen(&mut self) -> io::Result<()> {
        let Out::File { file, path, .. } = &mut self.out else { return Ok(()) };
        let next = append_to(path)?;
        next.try_lock()?;
        let mid_line = tail_of(path)?.last().is_some_and(|byte| *byte != b'\n');
        (*file, self.opens, self.mid_line) = (next, true, mid_line);
        Ok(())
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path)
}

fn tail_of(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    file.read_to_end(&mut tail)?;
    Ok(tail)
}

fn last_hash(tail: &[u8]) -> Option<Link> {
    tail.rsplit(|byte| *byte == b'\n').find_map(HashedLine::parse).map(|sealed| sealed.hash)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Finding, Kind, Reader, Verdict, Verifier, trail_files};

    fn write(sink: &mut Sink) {
        sink.write(&[Event::new(Kind::Request, Verdict::Allow)]).unwrap();
    }

    fn verify(path: &Path) -> (u64, Vec<Finding>) {
        let mut verifier = Verifier::default();
        let lines = trail_files(path).into_iter().flat_map(|file| Reader::open(&file).unwrap());
        let findings = lines.filter_map(|line| verifier.check(&line.unwrap().text)).collect();
        (verifier.lines(), findings)
    }

    #[test]
    fn one_process_writes_a_file_at_a_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let _first = Sink::open(file.path(), None).unwrap();
        assert!(matches!(Sink::open(file.path(), None), Err(SinkError::Busy(_))));
    }

    #[test]
    fn chain_goes_on_after_a_crash_in_mid_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        write(&mut Sink::open(file.path(), None).unwrap());
        append_to(file.path()).unwrap().write_all(b"{\"time\":").unwrap();
        write(&mut Sink::open(file.path(), None).unwrap());
        assert_eq!(verify(file.path()), (2, vec![Finding::Torn]));
    }

    #[test]
    fn chain_runs_through_rotated_files_and_old_ones_go() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("audit.jsonl");
        let mut sink = Sink::open(&path, Some(Rotation { max_size: 1, keep: 3 })).unwrap();
        (0..10).for_each(|_| write(&mut sink));
        assert_eq!(verify(&path), (4, vec![]));
    }
}
