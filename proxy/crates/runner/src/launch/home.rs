//! The `HOME` that is kept for each task and working folder.
//!
//! The sandbox controls everything in it, so Lazaret obeys nothing that it finds there, and follows
//! no link in it.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use lazaret_rules::{Size, printable};
use lazaret_sandbox::{read_text, remove_tree, size_of_tree, worktrees_in_home};

use crate::runs::entries;
use crate::state::{StateFolder, name_for};

/// Beside a `HOME`: the path of its working folder, written at its first use.
const FOLDER: &str = "folder";
const COPIES: &str = "copies";
/// Beside a `HOME` that is past its disk cap: the least that it has held since.
const FULL: &str = "full";
/// What a command that clears it out may add, such as its shell's history.
const SLACK: u64 = 64 << 10;

/// A `HOME` that is in use. Several sandboxes may share one.
pub struct Home {
    path: PathBuf,
    _in_use: File,
}

impl Home {
    /// Opens the `HOME` of this task and folder, after discarding it if `fresh`.
    pub fn open(
        state: &StateFolder,
        task: &str,
        working_folder: &Path,
        fresh: bool,
    ) -> anyhow::Result<Self> {
        let owner = [task.as_bytes(), working_folder.as_os_str().as_encoded_bytes()].join(&0);
        let name = name_for(&owner);
        let path = state.make("homes")?.join(&name);
        let lock =
            File::create(path.with_extension("lock")).context("cannot lock the sandbox's HOME")?;
        if fresh {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    bail!(
                        "--fresh cannot discard HOME while another sandbox of task {task} runs here"
                    )
                }
                locked => locked.context("cannot lock the sandbox's HOME")?,
            }
            if let Some(tree) = worktrees_in_home(working_folder, &path).first() {
                bail!(
                    "--fresh would delete the git worktree {}\n\
                     help: save what you need of it, and run `git worktree remove -ff` on it inside",
                    printable(&tree.to_string_lossy())
                );
            }
            discard(&path).with_context(|| format!("cannot discard {}", path.display()))?;
        }
        lock.lock_shared().context("cannot lock the sandbox's HOME")?;
        let mark = path.with_extension(FOLDER);
        if !mark.exists() {
            fs::write(mark, working_folder.as_os_str().as_encoded_bytes())
                .context("cannot mark the sandbox's HOME")?;
        }
        Ok(Self { path: state.make(Path::new("homes").join(name))?, _in_use: lock })
    }

    /// Removes it for good. No sandbox may be running in it.
    pub fn remove(&self) -> anyhow::Result<()> {
        let removed = discard(&self.path).and_then(|()| {
            let _ = fs::remove_file(self.path.with_extension(FOLDER));
            fs::remove_file(self.path.with_extension("lock"))
        });
        removed.with_context(|| format!("cannot remove {}", self.path.display()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// A command may start in a full `HOME`, to clear it out. None may once it has grown further.
    pub(super) fn check_size(&self, cap: u64) -> anyhow::Result<()> {
        let size = size_of_tree(&self.path).with_context(|| {
            format!(
                "a folder in the sandbox's HOME is closed, so the disk cap cannot be \
                kept\nhelp: run `chmod -R u+rX {}`, or start afresh",
                self.path.display()
            )
        })?;
        let mark = self.path.with_extension(FULL);
        let least = read_text(&mark).and_then(|text| text.parse().ok()).unwrap_or(size);
        if size <= cap {
            let _ = fs::remove_file(mark);
            return Ok(());
        }
        ensure!(
            size <= least + SLACK,
            "the sandbox's HOME holds {}, and has gone on growing past the disk cap of {}\n\
             help: remove files from {}, or start afresh",
            Size(size),
            Size(cap),
            self.path.display()
        );
        fs::write(mark, size.min(least).to_string()).context("cannot mark the sandbox's HOME")
    }

    /// A file beside it, out of the sandbox's reach, that lists what was copied in.
    pub(crate) fn list_of_copies(&self) -> PathBuf {
        self.path.with_extension(COPIES)
    }
}

/// A `HOME` that no sandbox is using.
pub struct KeptHome {
    home: Home,
    /// The folder that it is for.
    pub folder: PathBuf,
    /// When a sandbox last started in it.
    pub last_used: SystemTime,
}

impl KeptHome {
    /// Those whose folders no longer exist. No sandbox can open one while its value lives.
    pub fn of_vanished_folders(state: &StateFolder) -> Vec<Self> {
        let vanished = |(mark, folder): (PathBuf, PathBuf)| {
            (folder.is_absolute() && matches!(folder.try_exists(), Ok(false))).then_some(())?;
            let lock = File::open(mark.with_extension("lock")).ok()?;
            lock.try_lock().ok()?;
            let last_used = lock.metadata().ok()?.modified().ok()?;
            let home = Home { path: mark.with_extension(""), _in_use: lock };
            Some(Self { home, folder, last_used })
        };
        marks(&state.path().join("homes")).filter_map(vanished).collect()
    }

    /// A git worktree in it, which may hold work that is in no snapshot.
    pub fn worktree(&self) -> Option<PathBuf> {
        let mut pending = vec![self.home.path.clone()];
        while let Some(folder) = pending.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let Ok(kind) = entry.file_type() else { continue };
                let is_pointer = entry.file_name() == ".git" && kind.is_file();
                if is_pointer
                    && read_text(&entry.path()).is_some_and(|it| it.contains("/worktrees/"))
                {
                    return Some(folder);
                }
                pending.extend(kind.is_dir().then(|| entry.path()));
            }
        }
        None
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.home.path
    }

    /// Removes it for good.
    pub fn remove(&self) -> anyhow::Result<()> {
        self.home.remove()
    }
}

/// Each `HOME`'s mark, and the folder that it names.
fn marks(homes: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> + use<> {
    entries(homes).filter(|path| path.extension().is_some_and(|it| it == FOLDER)).filter_map(
        |mark| {
            let folder = OsString::from_vec(fs::read(&mark).ok()?);
            Some((mark, folder.into()))
        },
    )
}

fn discard(home: &Path) -> std::io::Result<()> {
    remove_tree(home)?;
    [COPIES, FULL].into_iter().for_each(|kind| drop(fs::remove_file(home.with_extension(kind))));
    Ok(())
}
