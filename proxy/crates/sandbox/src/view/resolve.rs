//! Follows a path as the kernel would, and remembers the symbolic links on the way.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, openat, openat2, renameat, unlinkat};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;
pub(super) const MAX_TEXT: u64 = 1 << 20;

/// Inode, size and time of the last change, which no program can set back.
pub(super) type Stamp = (u64, u64, i64, i64);

/// Where a path leads.
#[derive(Default)]
pub(super) struct Resolved {
    /// The end of the path, with no link in it; or as far as it could be followed.
    pub(super) real: PathBuf,
    /// Each link's own real path, and its text.
    pub(super) links: Vec<(PathBuf, PathBuf)>,
    /// Why `real` is not the end.
    pub(super) obstacle: Option<ErrorKind>,
    /// Whether to go on where a step does not exist.
    is_planned: bool,
}

pub(super) fn resolve(path: &Path) -> Resolved {
    let mut resolved = Resolved { real: "/".into(), ..Resolved::default() };
    resolved.obstacle = resolved.follow(path).err().map(|error| error.kind());
    resolved
}

/// The real path of each symbolic link on the way to `path`, and then that of its end.
pub fn links_and_end(path: &Path) -> (Vec<PathBuf>, PathBuf) {
    let Resolved { links, real, .. } = resolve(path);
    (links.into_iter().map(|(link, _)| link).collect(), real)
}

/// Where the path will lead once what is missing on the way has been made.
pub fn resolve_planned(path: &Path) -> PathBuf {
    let mut resolved = Resolved { real: "/".into(), is_planned: true, ..Resolved::default() };
    let _ = resolved.follow(path);
    resolved.real
}

impl Resolved {
    pub(super) fn exists(&self) -> bool {
        self.obstacle.is_none()
    }

    fn follow(&mut self, path: &Path) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::RootDir => self.real = "/".into(),
                Component::ParentDir => drop(self.real.pop()),
                Component::Normal(name) => self.enter(self.real.join(name))?,
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(())
    }

    fn enter(&mut self, next: PathBuf) -> io::Result<()> {
        match next.read_link() {
            Ok(_) if self.links.len() == MAX_LINKS => Err(rustix::io::Errno::LOOP.into()),
            Ok(target) => {
                self.links.push((next, target.clone()));
                self.follow(&target)
            }
            Err(not_a_link) if not_a_link.kind() == ErrorKind::InvalidInput => {
                self.real = next;
                Ok(())
            }
            Err(missing) if missing.kind() == ErrorKind::NotFound && self.is_planned => {
                self.real = next;
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}

/// The start of a text file that a sandbox may have swapped for a pipe, or made endless.
pub fn read_text(path: &Path) -> Option<String> {
    read_start(path, MAX_TEXT).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// All of such a file, unless it is larger than `limit`.
pub fn read_bytes(path: &Path, limit: u64) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.len() <= limit)?;
    read_start(path, limit + 1).filter(|bytes| bytes.len() as u64 <= limit)
}

pub(crate) fn read_start(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = std::fs::File::options().read(true).custom_flags(flags).open(path).ok()?;
    file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Opens a file that was just seen to be a plain one.
pub(super) fn open_unfollowed(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// A folder in which a sandbox can write. Whatever Lazaret changes there goes through this, which
/// follows no link.
pub(super) struct Folder(OwnedFd);

impl Folder {
    pub(super) fn open(real: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(openat2(CWD, real, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?))
    }

    pub(super) fn file(&self, name: impl AsRef<Path>, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(openat(&self.0, name.as_ref(), flags, Mode::from(0o644))?.into())
    }

    pub(super) fn create(&self, name: impl AsRef<Path>) -> io::Result<File> {
        self.file(name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)
    }

    pub(super) fn remove(&self, name: impl AsRef<Path>) -> io::Result<()> {
        Ok(unlinkat(&self.0, name.as_ref(), AtFlags::empty())?)
    }

    pub(super) fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        Ok(renameat(&self.0, from.as_ref(), &self.0, to.as_ref())?)
    }
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().or_else(|_| path.symlink_metadata()).ok()?;
    Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}

/// A folder's entries; none if it cannot be read.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn every_link_on_the_way_is_reported() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("real/deep")).unwrap();
        symlink("real/deep", root.join("first")).unwrap();
        symlink(root.join("first/.."), root.join("second")).unwrap();
        let resolved = resolve(&root.join("second/deep"));
        assert_eq!(resolved.real, root.join("real/deep"));
        let links: Vec<_> = resolved.links.into_iter().map(|(link, _)| link).collect();
        assert_eq!(links, [root.join("second"), root.join("first")]);
    }

    #[test]
    fn link_to_itself_ends() {
        let folder = tempfile::tempdir().unwrap();
        symlink("loop", folder.path().join("loop")).unwrap();
        assert!(!resolve(&folder.path().join("loop")).exists());
    }
}
