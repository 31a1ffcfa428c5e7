//! Printing a trail as it grows.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lazaret_monitor::Reader;

use super::trails::{self, Trails};
use crate::report;

const POLL: Duration = Duration::from_millis(200);
/// Each takes a descriptor. Past this, the trail that has been silent the longest is closed.
const MAX_FOLLOWED: usize = 200;

struct Followed {
    path: PathBuf,
    file: Option<(u64, u64)>,
    reader: Reader,
}

impl Followed {
    fn open(path: &Path) -> anyhow::Result<Self> {
        Ok(Self { path: path.into(), file: identity(path), reader: trails::open(path)? })
    }
}

/// Follows the newest trail and all later ones, through their rotations. Only standard input ends.
pub(super) fn follow<W: Write>(
    trails: &Trails,
    out: &mut W,
    mut show: impl FnMut(&[u8], &mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut print_new = |reader: &mut Reader| {
        while let Some(line) = reader.next_whole()? {
            show(&line.text, out)?;
            out.flush()?;
        }
        io::Result::Ok(())
    };
    let mut earlier = trails.all()?;
    let mut followed = Vec::from_iter(earlier.pop().as_deref().map(Followed::open).transpose()?);
    if let [only] = &mut followed[..]
        && only.path == Path::new("-")
    {
        return Ok(print_new(&mut only.reader)?);
    }
    let mut known: HashSet<_> =
        earlier.into_iter().chain(followed.iter().map(|it| it.path.clone())).collect();
    loop {
        for mut trail in std::mem::take(&mut followed) {
            // Looked at before the read, so that the old file's last lines are not missed.
            let is_in_place = identity(&trail.path) == trail.file;
            print_new(&mut trail.reader)?;
            if is_in_place {
                followed.push(trail);
            } else {
                // It was rotated or deleted. A new file at its path counts as a new trail.
                known.remove(&trail.path);
            }
        }
        let is_new = |path: &PathBuf| !known.contains(path) && path.exists();
        // It fails only if there is no trail, as after all have been pruned.
        for path in Vec::from_iter(trails.all().unwrap_or_default().into_iter().filter(is_new)) {
            known.insert(path.clone());
            let last_written =
                |trail: &Followed| trail.path.metadata().and_then(|it| it.modified()).ok();
            if followed.len() >= MAX_FOLLOWED {
                followed.sort_by_cached_key(last_written);
                let silent = followed.remove(0).path;
                report::line(format_args!("lazaret: no longer following {}", silent.display()));
            }
            print_new(&mut followed.push_mut(Followed::open(&path)?).reader)?;
        }
        std::thread::sleep(POLL);
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
