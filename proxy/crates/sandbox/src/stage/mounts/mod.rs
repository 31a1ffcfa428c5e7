//! Builds the planned file view on an empty root, and leaves the host's root behind.

mod sources;

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use libc::{MOUNT_ATTR_NODEV as NO_DEVICES, MOUNT_ATTR_RDONLY as READ_ONLY};
use rustix::fs::{AtFlags, CWD, FileType, symlinkat, unlinkat};
use rustix::mount::{MountPropagationFlags, UnmountFlags, mount_change, unmount};

use self::sources::Sources;
use super::idmapped_mounts::Copies;
use super::tree::{Place, create_file, make, split, unless_gone};
use crate::error::{Result, Step};
use crate::message::{Placement, Setup};
use crate::restrictions::IN_A_CONTAINER;
use crate::view::Mount;

pub(super) fn build(setup: &Setup, contents: &[Vec<u8>], mut idmapped: Copies) -> Result<Root> {
    let root = Root::new(setup, contents).step("make the sandbox's root folder")?;
    root.sources.pin(&setup.pins)?;
    // These folders become read-only once the mount points in them are made.
    let mut to_seal = Vec::new();
    for placement in &setup.mounts {
        let placed = root.place(placement, idmapped.remove(&placement.path), &mut to_seal);
        // The host may remove a file between the plan and now. It is covered if it comes back.
        let placed = if placement.is_cover() { unless_missing(placed) } else { placed };
        placed.step(format_args!("mount {} inside", placement.path.display()))?;
    }
    root.enter(&to_seal).step("enter the sandbox's root folder")?;
    Ok(root)
}

/// Lets later mounts spread to the namespaces that are made inside. None spreads back.
pub(super) fn share() -> io::Result<()> {
    Ok(mount_change("/", MountPropagationFlags::SHARED | MountPropagationFlags::REC)?)
}

/// The sandbox's root folder.
pub(super) struct Root {
    top: Place,
    sources: Sources,
}

impl Root {
    fn new(setup: &Setup, contents: &[Vec<u8>]) -> io::Result<Self> {
        mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let top = Place::new_mount("tmpfs", &[("mode", "755")])?;
        // Absolute paths still start below this mount, so the host's files stay within reach.
        top.attach_to(&Place::open(CWD, "/")?)?;
        let sources = Sources::new(make(&top, "proc".as_ref(), true)?, setup, contents)?;
        Ok(Self { top, sources })
    }

    pub(super) fn scratch(&self) -> &Place {
        self.sources.scratch()
    }

    /// Covers a program with another, after the view has been built.
    pub(super) fn replace(&self, program: &Path, content: &[u8]) -> io::Result<()> {
        self.sources.program(content)?.attach_to(&self.open(program)?)
    }

    fn place(
        &self,
        placement: &Placement,
        idmapped: Option<Place>,
        to_seal: &mut Vec<Place>,
    ) -> io::Result<()> {
        let Placement { path, mount, is_private } = placement;
        let path = Path::new(path);
        let host = |path: &Path, attributes| Place::open(CWD, path)?.copy(attributes);
        let tree = match mount {
            Mount::Host { writable: true } => host(path, NO_DEVICES)?,
            Mount::Host { writable: false } => {
                idmapped.map_or_else(|| host(path, NO_DEVICES | READ_ONLY), Ok)?
            }
            Mount::Device => host(path, READ_ONLY)?,
            Mount::Program(source) => host(source.as_ref(), NO_DEVICES | READ_ONLY)?,
            Mount::Home(source) => host(source.as_ref(), NO_DEVICES)?,
            // Not every file system can hold an overlay's writes. They then fail, and none is lost.
            Mount::Overlay { upper, work } => self
                .overlay(path, upper.as_ref(), work.as_ref())
                .or_else(|_| host(path, NO_DEVICES | READ_ONLY))?,
            Mount::Scratch => self.sources.scratch_folder(path)?,
            Mount::Small => Place::new_mount("tmpfs", &[("size", "1m"), ("nr_inodes", "64")])?,
            Mount::Sealed => self.make_way(path, true)?.copy(0)?,
            Mount::Processes => Place::new_mount("proc", &[])
                .map_err(|error| io::Error::other(format!("{error}\nhelp: {IN_A_CONTAINER}")))?,
            Mount::Terminals => {
                Place::new_mount("devpts", &[("ptmxmode", "666"), ("mode", "620")])?
            }
            Mount::Generated(index) => self.sources.generated(*index)?,
            Mount::Staged { name, .. } => self.sources.staged(name)?,
            Mount::LinkOver(target) => self.sources.link(target)?,
            Mount::Link(target) => return self.link(path, target),
            // The sandbox may have put anything in its way, which is no reason not to start.
            Mount::Seed(index) => return self.seed(path, *index).or(Ok(())),
            Mount::Frozen => return unless_gone(self.freeze(path)),
            Mount::Empty => {
                return unless_gone(self.empty(path).map(|folder| to_seal.extend(folder)));
            }
        };
        let is_folder = tree.kind()?.is_dir();
        let target = if *is_private { self.make_way(path, is_folder) } else { self.open(path) };
        tree.attach_to(&target?)?;
        if matches!(mount, Mount::Sealed | Mount::Staged { writable: false, .. }) {
            if is_folder { to_seal.push(tree) } else { tree.seal()? }
        }
        Ok(())
    }

    /// Covers a place again, if its mount has gone.
    pub(super) fn restore(&self, placement: &Placement) -> io::Result<()> {
        let path = Path::new(&placement.path);
        let target = self.open(path)?;
        match &placement.mount {
            _ if target.is_mount()? => Ok(()),
            Mount::Host { .. } => self.freeze(path),
            _ => {
                let mut to_seal = Vec::new();
                self.place(placement, None, &mut to_seal)?;
                to_seal.iter().try_for_each(Place::seal)
            }
        }
    }

    fn overlay(&self, path: &Path, upper: &Path, work: &Path) -> io::Result<Place> {
        // The mount point in `HOME` is also the upper folder.
        self.make_way(path, true)?;
        let [lower, upper, work] = [path, upper, work].map(|folder| Place::open(CWD, folder));
        Place::new_overlay(&lower?, &upper?, &work?)
    }

    fn freeze(&self, path: &Path) -> io::Result<()> {
        let target = self.open(path)?;
        target.copy(READ_ONLY)?.attach_to(&target)
    }

    /// Returns the new mount if it is a folder, which is not read-only yet.
    fn empty(&self, path: &Path) -> io::Result<Option<Place>> {
        let target = self.open(path)?;
        if !target.kind()?.is_dir() {
            return self.sources.empty_file()?.attach_to(&target).map(|()| None);
        }
        let folder = Place::new_mount("tmpfs", &[("mode", "755")])?;
        folder.attach_to(&target)?;
        Ok(Some(folder))
    }

    fn seed(&self, path: &Path, index: usize) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let mut file = create_file(&self.make_way(parent, true)?, name)?;
        io::copy(&mut self.sources.open_generated(index)?, &mut file).map(drop)
    }

    fn link(&self, path: &Path, target: &OsStr) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let parent = self.make_way(parent, true)?;
        // `HOME` may hold one from an earlier run. What the sandbox made there instead can stay.
        let _ = unlinkat(&parent, name, AtFlags::empty());
        match symlinkat(target, &parent, name) {
            Err(rustix::io::Errno::EXIST) => Ok(()),
            linked => Ok(linked?),
        }
    }

    fn open(&self, path: &Path) -> io::Result<Place> {
        Place::open(&self.top, Path::new(".").join(path.strip_prefix("/").unwrap_or(path)))
    }

    /// Opens a mount point, and makes it and its parents where they are missing.
    fn make_way(&self, path: &Path, is_folder: bool) -> io::Result<Place> {
        let wanted = if is_folder { FileType::Directory } else { FileType::RegularFile };
        if let Ok(place) = self.open(path)
            && place.kind()? == wanted
        {
            return Ok(place);
        }
        let (parent, name) = split(path)?;
        let parent = self.make_way(parent, true)?;
        // An earlier run may have left a symbolic link in `HOME`, in the hope that it is followed.
        if Place::open(&parent, name).is_ok_and(|p| p.kind().is_ok_and(|kind| kind.is_symlink())) {
            unlinkat(&parent, name, AtFlags::empty())?;
        }
        make(&parent, name, is_folder)
    }

    fn enter(&self, to_seal: &[Place]) -> io::Result<()> {
        to_seal.iter().chain([&self.top]).try_for_each(Place::seal)?;
        // Codex's sandbox covers every way to `/tmp` in the mount table, and fails on a hidden one.
        rustix::process::fchdir(self.scratch())?;
        unmount(".", UnmountFlags::DETACH)?;
        rustix::process::fchdir(&self.top)?;
        rustix::process::pivot_root(".", ".")?;
        unmount(".", UnmountFlags::DETACH)?;
        std::env::set_current_dir("/")
    }
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
