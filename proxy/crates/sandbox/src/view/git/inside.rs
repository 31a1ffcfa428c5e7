//! Runs git in a short-lived sandbox that has one working tree, no network and an empty `HOME`. The
//! filters of a repository that an earlier sandbox made reach nothing new there.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::mem::replace;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::fs::{MemfdFlags, memfd_create};

use super::covered::Tree;
use super::repository::common_folder;
use crate::error::{Result, Step};
use crate::view::View;
use crate::view::layout::Mount;
use crate::{Caps, Network, Program, Sandbox, Spec, Streams};

const OUTPUT: &str = "/run/lazaret/checkout";

/// How to run git for [`View::show_tracked`].
pub struct GitCommand<'a> {
    /// A `git` that no sandbox can have changed.
    pub program: PathBuf,
    /// The command's environment.
    pub environment: &'a [(OsString, OsString)],
    /// The command's caps.
    pub caps: Caps,
}

/// Git, and when all its calls must have ended.
type Timed<'a> = (&'a GitCommand<'a>, Instant);

impl View {
    /// Returns a folder with those of the tracked credential files that git could check out: under
    /// `0`, or under `1` to `3` for the versions of a file that has a conflict.
    pub(super) fn check_out(&mut self, git: Timed, tree: &Tree) -> Result<PathBuf> {
        let (name, folder) = self.staging.folder()?;
        let entries = tree.covers.values().flat_map(|covered| &covered.tracked);
        let has_conflict = entries.into_iter().any(|entry| entry.has_conflict);
        for stage in if has_conflict { 0..4 } else { 0..1 } {
            let options = [format!("--prefix={OUTPUT}/{stage}/"), format!("--stage={stage}")];
            let mut words = vec!["checkout-index", "--quiet", "--force", "-z", "--stdin"];
            words.extend(options.iter().take(if stage == 0 { 1 } else { 2 }).map(String::as_str));
            let output = Some(Mount::Staged { name: name.clone(), writable: true });
            self.run_git(git, tree, &words, &tree.credentials(), output)?;
        }
        Ok(folder)
    }

    /// Tells the index that these files are unchanged. Otherwise `git reset --hard` and `git stash`
    /// would try to replace them.
    pub(super) fn refresh(&mut self, git: Timed, tree: &Tree, paths: &[&Path]) -> Result<()> {
        let words = ["add", "--refresh", "--pathspec-from-file=-", "--pathspec-file-nul"];
        self.run_git(git, tree, &words, paths, None)
    }

    /// A failure is no error, since the tree may just have been removed. The files then stay hidden.
    fn run_git(
        &mut self,
        (git, deadline): Timed,
        tree: &Tree,
        words: &[&str],
        paths: &[&Path],
        output: Option<Mount>,
    ) -> Result<()> {
        let Some(time) = deadline.checked_duration_since(Instant::now()) else { return Ok(()) };
        let quiet =
            ["--literal-pathspecs", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="];
        let program = Program {
            name: git.program.clone().into(),
            arguments: quiet.iter().chain(words).map(OsString::from).collect(),
            environment: git.environment.into(),
            open_files: None,
        };
        let streams = streams(paths).step("list the hidden files for git")?;

        let git_folders = [common_folder(&tree.git_folder), tree.git_folder.clone()];
        let others = self.shared.paths.iter().filter(|path| !git.program.starts_with(path));
        let mut layout = self.layout.narrowed(&others.collect::<Vec<_>>(), &tree.top, &git_folders);
        output.into_iter().for_each(|mount| layout.set(OUTPUT, mount));
        let kept = (
            replace(&mut self.layout, layout),
            replace(&mut self.working_folder, tree.top.clone()),
            self.executables.clone(),
            self.start.take(),
        );
        self.allow_too(&git.program);
        let caps = Caps { time: Some(time), output: None, ..git.caps };
        let spec = Spec { view: self, network: Network::default(), nested: false, caps };
        // With its listeners closed, every connection is refused at once.
        let created = Sandbox::create(&spec).map(|(sandbox, _)| sandbox);
        (self.layout, self.working_folder, self.executables, self.start) = kept;
        let _ = created.and_then(|sandbox| sandbox.run(program, Streams::Given(streams), drop));
        Ok(())
    }
}

fn streams(paths: &[&Path]) -> std::io::Result<[OwnedFd; 3]> {
    let mut input = File::from(memfd_create("paths", MemfdFlags::CLOEXEC)?);
    let list = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
    input.write_all(&list.collect::<Vec<_>>().concat())?;
    input.rewind()?;
    let nowhere = || File::options().write(true).open("/dev/null").map(OwnedFd::from);
    Ok([input.into(), nowhere()?, nowhere()?])
}
