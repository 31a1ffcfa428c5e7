//! The files of a working folder, as its task's sandboxes may see and change them.
//!
//! This runs outside the sandbox, which can change every name meanwhile. So no link is followed.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use lazaret_monitor::EventId;
use lazaret_sandbox::View;
use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, ResolveFlags, fchmod, mkdirat, openat2, renameat, statat,
    unlinkat,
};
use rustix::io::Errno;
use serde::Serialize;

const MAX_ENTRIES: usize = 100_000;
const MAX_PATH: usize = 4096;

/// One path in the working folder.
pub(super) struct Target {
    pub(super) view: View,
    path: PathBuf,
    /// It was written with a final slash.
    is_folder: bool,
}

pub(super) enum Content {
    File(File),
    Folder(Vec<Entry>),
}

#[derive(Serialize)]
pub(super) struct Entry {
    name: String,
    #[serde(rename = "type")]
    kind: &'static str,
    size: u64,
}

/// A file that is being written. Unless it is kept, nothing of it stays.
pub(super) struct NewFile {
    folder: OwnedFd,
    temporary_name: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum FileError {
    #[error("expected a path in the working folder, with no `..`, of at most {MAX_PATH} bytes")]
    Outside,
    #[error("it is hidden from the task")]
    Hidden,
    #[error("it is read-only for the task")]
    ReadOnly,
    #[error("there is no such file")]
    Missing,
    #[error("{0}")]
    Unfit(&'static str),
    #[error(transparent)]
    Other(#[from] io::Error),
}

type Result<T> = std::result::Result<T, FileError>;

impl Target {
    pub(super) fn new(view: View, path: &str) -> Result<Self> {
        let is_folder = path.ends_with('/');
        let is_usable = path.len() <= MAX_PATH && !path.contains('\0');
        let path = Path::new(path).strip_prefix(view.working_folder()).unwrap_or(path.as_ref());
        let path = PathBuf::from_iter(path.components().filter(|it| *it != Component::CurDir));
        match is_usable && path.components().all(|it| matches!(it, Component::Normal(_))) {
            true => Ok(Self { view, path, is_folder }),
            false => Err(FileError::Outside),
        }
    }

    pub(super) fn read(&self) -> Result<Content> {
        self.is_writable()?;
        let name = self.path.file_name().unwrap_or(".".as_ref());
        let file = File::from(open(&self.parent(false)?, name.as_ref(), OFlags::NONBLOCK)?);
        match file.metadata()?.file_type() {
            kind if kind.is_file() => Ok(Content::File(file)),
            kind if kind.is_dir() => list(&file).map(Content::Folder),
            _ => Err(FileError::Unfit("it is neither a file nor a folder")),
        }
    }

    /// With no word on `is_executable`, a file that is replaced keeps its mode.
    pub(super) fn create(&self, is_executable: Option<bool>) -> Result<(NewFile, File)> {
        let name = self.name_to_change()?;
        if self.is_folder {
            return Err(FileError::Unfit("a file's name cannot end in a slash"));
        }
        let folder = self.parent(true)?;
        let old = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok().map(|old| old.st_mode);
        if old.is_some_and(|mode| FileType::from_raw_mode(mode) != FileType::RegularFile) {
            return Err(FileError::Unfit("a folder or a link has that name"));
        }
        let temporary_name = format!(".lazaret-{}", EventId::generate());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::from(if is_executable == Some(true) { 0o777 } else { 0o666 });
        let file = openat2(&folder, &temporary_name, flags, mode, ResolveFlags::NO_SYMLINKS)?;
        let new = NewFile { folder, temporary_name };
        if let Some(old) = old.map(|mode| mode & 0o777) {
            let executable = |is_on| if is_on { old | (old & 0o444) >> 2 } else { old & 0o666 };
            fchmod(&file, Mode::from(is_executable.map_or(old, executable)))?;
        }
        Ok((new, file.into()))
    }

    /// Gives a whole file its name.
    pub(super) fn keep(&self, new: &NewFile) -> Result<()> {
        Ok(renameat(&new.folder, &new.temporary_name, &new.folder, self.name_to_change()?)?)
    }

    /// Removes a file, or an empty folder.
    pub(super) fn remove(&self) -> Result<()> {
        let (name, folder) = (self.name_to_change()?, self.parent(false)?);
        let found = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let flags = match FileType::from_raw_mode(found.st_mode) {
            FileType::Directory => AtFlags::REMOVEDIR,
            // It may be what leads to a protected file.
            FileType::Symlink => return Err(Errno::LOOP.into()),
            _ => AtFlags::empty(),
        };
        Ok(unlinkat(&folder, name, flags)?)
    }

    fn is_writable(&self) -> Result<bool> {
        let real = self.view.working_folder().join(&self.path);
        self.view.access(&real).ok_or(FileError::Hidden)
    }

    fn name_to_change(&self) -> Result<&Path> {
        let name = self.path.file_name().ok_or(FileError::Unfit("it is the working folder"))?;
        if self.is_writable()? { Ok(name.as_ref()) } else { Err(FileError::ReadOnly) }
    }

    fn parent(&self, makes_folders: bool) -> Result<OwnedFd> {
        let mut folder = OwnedFd::from(File::open(self.view.working_folder())?);
        for name in self.path.parent().into_iter().flatten() {
            if makes_folders {
                let _ = mkdirat(&folder, name, Mode::from(0o777));
            }
            folder = open(&folder, name.as_ref(), OFlags::DIRECTORY)?;
        }
        Ok(folder)
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        let _ = unlinkat(&self.folder, &self.temporary_name, AtFlags::empty());
    }
}

impl From<Errno> for FileError {
    fn from(error: Errno) -> Self {
        match error {
            Errno::NOENT => Self::Missing,
            Errno::LOOP => Self::Unfit("it is a symbolic link, or lies behind one"),
            Errno::NOTDIR => Self::Unfit("a file or a link stands where a folder should"),
            Errno::NOTEMPTY => Self::Unfit("the folder is not empty"),
            Errno::ACCESS => Self::Unfit("its permissions do not allow that"),
            Errno::NAMETOOLONG => Self::Unfit("a name in it is too long"),
            other => Self::Other(other.into()),
        }
    }
}

fn open(folder: &OwnedFd, name: &Path, flags: OFlags) -> Result<OwnedFd> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
    Ok(openat2(folder, name, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

fn list(folder: &File) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let found = statat(folder, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW).ok();
        let Some(found) = found.filter(|_| name != "." && name != "..") else { continue };
        let (kind, size) = match FileType::from_raw_mode(found.st_mode) {
            FileType::RegularFile => ("file", found.st_size as u64),
            FileType::Directory => ("folder", 0),
            FileType::Symlink => ("link", 0),
            _ => ("other", 0),
        };
        if entries.len() == MAX_ENTRIES {
            return Err(FileError::Unfit("the folder has over 100,000 entries"));
        }
        entries.push(Entry { name, kind, size });
    }
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(entries)
}
