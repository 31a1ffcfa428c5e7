//! The only programs that can be executed, by their files and not by their names.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, CWD, Mode, OFlags, ResolveFlags, access, mkdirat, openat2};

use super::mounts::Root;
use super::tree::Place;
use crate::elf;
use crate::error::{Result, Step};
use crate::message::Executable;

const MAX_LOADER_BYTES: u64 = 16 << 20;

/// Files and folders, as the program will see them.
pub(super) struct ExecAllowlist {
    allowed: Vec<Allowed>,
    loaders: Vec<File>,
    /// Under gVisor, which takes no restrained loader: the loaders, which are never a program.
    barred: BTreeSet<PathBuf>,
    /// Whether what it refuses is only reported.
    pub(super) only_observes: bool,
}

struct Allowed {
    path: PathBuf,
    file: File,
    id: (u64, u64),
}

impl ExecAllowlist {
    pub(super) fn new(
        executables: &[Executable],
        only_observes: bool,
        root: &Root,
    ) -> Result<Self> {
        let allowed = open_all(executables)?;
        let loaders = loaders_of(&allowed);
        let restrain = |loader: &PathBuf| {
            restrain(loader, root).step(format_args!("restrain {}", loader.display()))
        };
        let loaders = loaders.iter().map(restrain).collect::<Result<_>>()?;
        Ok(Self { allowed, loaders, barred: BTreeSet::new(), only_observes })
    }

    /// For gVisor, which numbers files anew. Init has called [`check`] already.
    pub(super) fn in_guest(executables: &[Executable], only_observes: bool) -> Result<Self> {
        let admit = |Executable { path, .. }: &Executable| {
            let file = open(path.as_ref())?;
            let id = file.metadata().map(|found| (found.dev(), found.ino()))?;
            io::Result::Ok(Allowed { path: path.into(), file, id })
        };
        let allowed = executables
            .iter()
            .map(admit)
            .collect::<io::Result<Vec<_>>>()
            .step("admit the tool's programs")?;
        Ok(Self { barred: loaders_of(&allowed), allowed, loaders: Vec::new(), only_observes })
    }

    /// What Landlock must let be executed.
    pub(super) fn files(&self) -> impl Iterator<Item = &File> {
        self.allowed.iter().map(|allowed| &allowed.file).chain(&self.loaders)
    }

    /// The real path, if `path` leads to a file that may not be executed.
    pub(super) fn refuses(&self, path: &Path) -> Option<PathBuf> {
        self.look_up(path).filter(|(_, is_listed)| !is_listed).map(|(real, _)| real)
    }

    /// The real path of the file that `path` leads to, and whether it may be executed.
    pub(super) fn look_up(&self, path: &Path) -> Option<(PathBuf, bool)> {
        let file = open(path).ok()?;
        let found = file.metadata().ok().filter(std::fs::Metadata::is_file)?;
        let real = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
        let covers = |allowed: &Allowed| {
            allowed.id == (found.dev(), found.ino()) || real.starts_with(&allowed.path)
        };
        let is_listed = self.allowed.iter().any(covers) && !self.barred.contains(&real);
        Some((real, is_listed))
    }
}

impl Allowed {
    fn open(executable: &Executable) -> io::Result<Self> {
        let file = match executable.id {
            Some(_) => open(executable.path.as_ref())?,
            None => open_private_folder(executable.path.as_ref())?,
        };
        let found = file.metadata()?;
        let id = (found.dev(), found.ino());
        // Another sandbox with the same `HOME` could have swapped a folder on the way.
        if executable.id.is_some_and(|planned| planned != id) {
            return Err(io::Error::other("it was replaced while the sandbox was being made"));
        }
        let path = PathBuf::from(&executable.path);
        let is_writable_folder = found.is_dir() && access(&path, Access::WRITE_OK).is_ok();
        let file = if is_writable_folder { top_of_mount(&path)? } else { file };
        Ok(Self { path, file, id })
    }
}

fn loaders_of(allowed: &[Allowed]) -> BTreeSet<PathBuf> {
    // Programs in an allowed folder most likely use the same loader as the system's shell.
    let programs = allowed.iter().map(|allowed| allowed.path.as_path()).chain(["/bin/sh".as_ref()]);
    programs.filter_map(|path| elf::loader_of(path)?.canonicalize().ok()).collect()
}

/// Whether they are still the files that were planned. It also makes the private folders.
pub(super) fn check(executables: &[Executable]) -> Result<()> {
    open_all(executables).map(drop)
}

fn open_all(executables: &[Executable]) -> Result<Vec<Allowed>> {
    let admit = |executable| {
        Allowed::open(executable).step(format_args!("admit {}", executable.path.display()))
    };
    executables.iter().map(admit).collect()
}

/// Landlock would lose a folder that is removed and made again, as by `make clean test`. Its rule
/// for the mount admits no more than could be copied into the folder, and the supervisor goes by the path.
fn top_of_mount(folder: &Path) -> io::Result<File> {
    let is_top = |path: &&Path| Place::open(CWD, path).and_then(|it| it.is_mount()).unwrap_or(true);
    open(folder.ancestors().find(is_top).unwrap_or(folder))
}

/// The dynamic loader must be executable, and `ld.so PROGRAM` runs any program. So it is covered
/// with a copy that works only as a loader.
fn restrain(loader: &Path, root: &Root) -> io::Result<File> {
    let copy = elf::as_loader_only(read_loader(loader)?)
        .ok_or_else(|| io::Error::other("its format is unknown"))?;
    root.replace(loader, &copy)?;
    open(loader)
}

/// A program that a sandbox wrote can name anything as its loader, and no cap bounds this process.
fn read_loader(path: &Path) -> io::Result<Vec<u8>> {
    let file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let found = file.metadata()?;
    if !found.is_file() || found.len() > MAX_LOADER_BYTES {
        return Err(io::Error::other("a loader must be a plain file of at most 16 MiB"));
    }
    let mut bytes = Vec::new();
    file.take(found.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH).open(path)
}

/// Makes it if need be. An earlier sandbox could have left a link to `/usr` on the way.
fn open_private_folder(path: &Path) -> io::Result<File> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut folder = openat2(CWD, "/", flags, Mode::empty(), ResolveFlags::empty())?;
    for name in path.iter().skip(1) {
        let _ = mkdirat(&folder, name, Mode::from(0o755));
        folder = openat2(&folder, name, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    }
    Ok(folder.into())
}
