//! The table of mounts, and what follows from it for any path.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::resolve::{Resolved, resolve};
use crate::Generated;
use crate::message::Placement;

/// What appears at a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mount {
    /// The host's file or folder of the same path.
    Host {
        writable: bool,
    },
    /// The host's device of the same path.
    Device,
    /// This program of the host's, read-only.
    Program(OsString),
    /// This folder of the host's, writable.
    Home(OsString),
    /// The host's folder of the same path. Writes go to `upper`, a folder in `HOME`.
    Overlay {
        upper: OsString,
        work: OsString,
    },
    /// The file or folder of this name in the staging folder.
    Staged {
        name: OsString,
        writable: bool,
    },
    /// A writable folder in memory.
    Scratch,
    /// A small, writable folder in memory, which takes nothing of the disk cap.
    Small,
    /// A private folder that is read-only.
    Sealed,
    Processes,
    Terminals,
    /// A symbolic link with this text.
    Link(OsString),
    /// A symbolic link with this text, over the file that is there.
    LinkOver(OsString),
    /// The generated content with this index.
    Generated(usize),
    /// A writable file with the generated content of this index, unless one is there.
    Seed(usize),
    /// What is there already, read-only.
    Frozen,
    /// An empty, read-only file or folder over what is there.
    Empty,
}

/// Why one of the host's files has a mount over it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cover {
    /// It is hidden for its looks.
    Credential,
    /// It is hidden by name.
    Named,
    ReadOnly,
}

/// Whether programs expect to keep their own files at this path below `HOME`.
pub(super) fn is_for_programs(below: &Path) -> bool {
    let is_dotted = below.iter().count() == 1 && below.to_string_lossy().starts_with('.');
    is_dotted || [".local/share", ".local/state", "go"].iter().any(|name| below == *name)
}

/// Mounts by their real paths. The deepest one above a path decides what is seen there.
#[derive(Clone, Default)]
pub(super) struct Layout {
    mounts: BTreeMap<PathBuf, Mount>,
    hidden: BTreeMap<PathBuf, Cover>,
    /// The steps that must stay in place, by the real path that they lead to.
    pins: BTreeMap<PathBuf, Vec<PathBuf>>,
    contents: Vec<Vec<u8>>,
}

impl Layout {
    pub(super) fn set(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.mounts.insert(path.into(), mount);
    }

    pub(super) fn get(&self, path: &Path) -> Option<&Mount> {
        self.mounts.get(path)
    }

    /// Whether something is mounted at this very path.
    pub(super) fn has(&self, path: &Path) -> bool {
        self.mounts.contains_key(path)
    }

    /// Whether something is mounted at this path, or below it.
    pub(super) fn has_below(&self, path: &Path) -> bool {
        self.mounts.keys().any(|mount| mount.starts_with(path))
    }

    /// The mounts that would be above a path if letter case did not count, and are not otherwise.
    pub(super) fn mounts_above_in_any_case<'a>(
        &'a self,
        path: &'a Path,
    ) -> impl Iterator<Item = &'a Path> {
        let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        let places = self.mounts.keys().map(PathBuf::as_path);
        places
            .filter(move |place| !path.starts_with(place) && lower(path).starts_with(lower(place)))
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        matches!(
            self.mount_above(path),
            Some(Mount::Host { .. } | Mount::Frozen | Mount::Overlay { .. })
        )
    }

    /// Whether the host's file is out of view only because nothing has shown it.
    pub(super) fn is_absent(&self, path: &Path) -> bool {
        !self.shows(path) && !self.hidden.keys().any(|h| path.starts_with(h) || h.starts_with(path))
    }

    pub(super) fn is_writable(&self, path: &Path) -> bool {
        self.mount_above(path) == Some(&Mount::Host { writable: true })
    }

    /// Whether a sandbox could have chosen where this path leads, or what it holds.
    pub(super) fn can_redirect(&self, path: &Resolved) -> bool {
        self.is_writable(&path.real) || path.links.iter().any(|(link, _)| self.is_writable(link))
    }

    /// Shows a real path read-only, unless it is visible already.
    pub(super) fn show(&mut self, real: &Path) {
        if !self.shows(real) && !self.has(real) {
            self.set(real, Mount::Host { writable: false });
        }
    }

    /// Makes the links that lead to a path exist inside too.
    pub(super) fn show_links(&mut self, path: &Resolved) {
        for (link, target) in &path.links {
            if !self.shows(link) && !self.has(link) && !link.starts_with("/proc") {
                self.set(link, Mount::Link(target.into()));
            }
        }
    }

    /// Makes what `path` leads to read as empty, and removes the mounts below it but those to `keep`.
    pub(super) fn hide(&mut self, path: &Path, keep: &[PathBuf]) {
        let path = resolve(path);
        if !self.is_worth_hiding(&path) {
            return;
        }
        self.mounts.retain(|place, mount| {
            let is_kept = *place != path.real && keep.contains(place);
            let is_from_host = matches!(
                mount,
                Mount::Host { .. } | Mount::Overlay { .. } | Mount::Frozen | Mount::Empty
            );
            is_kept || !is_from_host || !place.starts_with(&path.real)
        });
        self.cover_up(&path, Cover::Named);
    }

    /// Hides a file that was found by its looks. The user overrules that by naming it.
    pub(super) fn hide_unless_named(&mut self, path: &Path) {
        let path = resolve(path);
        if self.is_worth_hiding(&path) && !self.has(&path.real) {
            self.cover_up(&path, Cover::Credential);
        }
    }

    /// What is hidden or read-only in a folder that comes from the host.
    pub(super) fn covers(&self) -> impl Iterator<Item = (&Path, Cover)> {
        self.mounts.iter().filter_map(|(path, mount)| {
            let is_protected =
                *mount == Mount::Host { writable: false } && self.is_writable(path.parent()?);
            let cover = self.hidden.get(path).copied().or(is_protected.then_some(Cover::ReadOnly));
            Some((&**path, cover?))
        })
    }

    /// Keeps a path hidden, with something else in its place.
    pub(super) fn replace_cover(&mut self, real: &Path, mount: Mount) {
        self.mounts.entry(real.into()).and_modify(|cover| *cover = mount);
    }

    /// Keeps a file hidden, with this content in its place.
    pub(super) fn cover_with(&mut self, real: &Path, content: Vec<u8>) {
        self.replace_cover(real, Mount::Generated(self.contents.len()));
        self.contents.push(content);
    }

    pub(super) fn uncover(&mut self, real: &Path) {
        self.mounts.remove(real);
        self.hidden.remove(real);
        self.pins.remove(real);
    }

    /// Makes the private folders above a path read-only. What is written beside a project would
    /// otherwise seem to be saved, and not be there outside.
    pub(super) fn seal_above(&mut self, real: &Path) {
        for folder in real.ancestors().skip(1) {
            let Some((mount, below)) = self.private_place(folder) else { continue };
            let stays_writable = matches!(mount, Mount::Home(_)) && is_for_programs(below);
            if !self.has(folder) && !stays_writable {
                self.set(folder, Mount::Sealed);
            }
        }
    }

    /// `HOME` or the scratch folder that holds this path, and the rest of the path.
    pub(super) fn private_place<'a>(&self, path: &'a Path) -> Option<(&Mount, &'a Path)> {
        let mounts = path.ancestors().filter_map(|above| self.mounts.get_key_value(above));
        let (above, mount) = mounts.into_iter().find(|(_, mount)| **mount != Mount::Sealed)?;
        let is_private = matches!(mount, Mount::Home(_) | Mount::Scratch | Mount::Small);
        path.strip_prefix(above).ok().filter(|_| is_private).map(|below| (mount, below))
    }

    /// A view with nothing of `shared` but `read` and `write`, in which only `write` can be changed.
    pub(super) fn narrowed(&self, shared: &[&PathBuf], read: &Path, write: &[PathBuf]) -> Self {
        let is_written = |path: &Path| write.iter().any(|folder| path.starts_with(folder));
        let mut mounts = self.mounts.clone();
        mounts.retain(|path, _| {
            path.starts_with(read)
                || is_written(path)
                || !shared.iter().any(|up| path.starts_with(up))
        });
        for folder in write.iter().map(PathBuf::as_path).chain([read]).filter(|f| self.shows(f)) {
            mounts.insert(folder.into(), Mount::Host { writable: self.is_writable(folder) });
        }
        for (_, mount) in mounts.iter_mut().filter(|(path, _)| !is_written(path)) {
            match mount {
                Mount::Host { writable } | Mount::Staged { writable, .. } => *writable = false,
                Mount::Overlay { .. } => *mount = Mount::Host { writable: false },
                Mount::Home(_) => *mount = Mount::Scratch,
                _ => {}
            }
        }
        let mut narrowed = Self { mounts, ..self.clone() };
        // One that lies in a folder of the system would show through, without its covers.
        for path in shared.iter().filter(|path| !path.starts_with(read) && !is_written(path)) {
            if narrowed.shows(path) {
                narrowed.set(path, Mount::Empty);
            }
        }
        narrowed
    }

    /// Keeps what `path` leads to from being changed, and the path from leading elsewhere.
    pub(super) fn protect(&mut self, path: &Path) {
        let path = resolve(path);
        if path.exists() {
            self.pin(&path);
            if self.is_writable(&path.real) {
                self.set(path.real, Mount::Host { writable: false });
            }
        }
    }

    /// Keeps every step of the path in place. Otherwise a renamed parent would carry a mount away,
    /// and leave the path free for something else.
    pub(super) fn pin(&mut self, path: &Resolved) {
        let ends = path.links.iter().map(|(link, _)| link).chain([&path.real]);
        let steps = ends.flat_map(|end| end.ancestors());
        let movable = steps.filter(|step| step.parent().is_some_and(|up| self.is_writable(up)));
        let movable: Vec<_> = movable.map(PathBuf::from).collect();
        self.pins.entry(path.real.clone()).or_default().extend(movable);
    }

    pub(super) fn seed(&mut self, path: &Path, content: Vec<u8>) {
        if self.private_place(path).is_some() {
            self.set(path, Mount::Seed(self.contents.len()));
            self.contents.push(content);
        }
    }

    /// Adds a file wherever the host's folder is out of view, `HOME` included.
    pub(super) fn generate_private(&mut self, file: Generated) {
        for path in file.paths {
            if !self.shows(&path) && !self.has(&path) {
                self.set(path, Mount::Generated(self.contents.len()));
            }
        }
        self.contents.push(file.content);
    }

    pub(super) fn generate(&mut self, file: Generated) {
        for path in file.paths {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else { continue };
            let parent = parent.canonicalize().unwrap_or_else(|_| parent.into());
            let real = parent.join(name);
            let is_replaceable = real.symlink_metadata().is_ok_and(|found| !found.is_dir());
            if self.shows(&real) && is_replaceable {
                self.set(real, Mount::Generated(self.contents.len()));
            } else if path.ancestors().any(|up| self.mounts.get(up) == Some(&Mount::Scratch))
                && !self.shows(&path)
            {
                self.set(path, Mount::Generated(self.contents.len()));
            }
        }
        self.contents.push(file.content);
    }

    pub(super) fn placements(&self) -> Vec<Placement> {
        let is_host_folder = |path: &Path| self.shows(path) || path.starts_with("/proc");
        // A second mount in a writable folder would keep files from being renamed into it.
        let is_needed = |(path, _): &(&PathBuf, &Mount)| {
            !(self.is_writable(path) && path.parent().is_some_and(|up| self.is_writable(up)))
        };
        let placements = self.mounts.iter().filter(is_needed).map(|(path, mount)| Placement {
            path: path.into(),
            mount: mount.clone(),
            is_private: !path.parent().is_some_and(is_host_folder),
        });
        // A link is the host's own wherever a later mount has brought its folder in.
        placements.filter(|p| p.is_private || !matches!(p.mount, Mount::Link(_))).collect()
    }

    pub(super) fn pins(&self) -> Vec<OsString> {
        // A cover is a mount point already.
        let steps =
            self.pins.values().flatten().filter(|step| !self.has(step) || self.is_writable(step));
        steps.collect::<BTreeSet<_>>().into_iter().map(OsString::from).collect()
    }

    pub(super) fn contents(&self) -> &[Vec<u8>] {
        &self.contents
    }

    /// A sandbox can close a folder of its own to this search, and open it again later. The folder is
    /// then hidden in place of what lies in it.
    fn is_worth_hiding(&self, path: &Resolved) -> bool {
        let is_closed = path.obstacle == Some(ErrorKind::PermissionDenied);
        path.exists() || is_closed && self.is_writable(&path.real)
    }

    fn cover_up(&mut self, path: &Resolved, cover: Cover) {
        if self.shows(&path.real) {
            self.pin(path);
            self.set(&path.real, Mount::Empty);
            self.hidden.insert(path.real.clone(), cover);
        }
    }

    fn mount_above(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|above| self.mounts.get(above))
    }
}
