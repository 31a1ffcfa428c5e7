//! Finds the files behind the names of a tool's programs, where no sandbox can have planted them.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::resolve::{entries, read_start, read_text, resolve};
use super::{Mount, View};
use crate::UnlistedProgram;
use crate::message::Executable;

/// The kernel follows no more `#!` lines than this.
const MAX_INTERPRETERS: usize = 5;
/// Each holds the helpers of one program, below a version that changes.
const HELPER_FOLDERS: [&str; 4] =
    ["/usr/lib/gcc", "/usr/libexec/gcc", "/usr/lib/git-core", "/usr/libexec/git-core"];

impl View {
    /// Where a program's name leads.
    ///
    /// A name with a slash means what it says. A bare name is looked up on `search_path`, passing
    /// over whatever the sandbox could have put there. A name that ends in a slash is a folder, and
    /// is made if the sandbox could make it: the kernel admits only what exists at the start.
    pub fn find_program(&self, name: &OsStr, search_path: &[PathBuf]) -> Option<PathBuf> {
        if name.as_encoded_bytes().contains(&b'/') {
            let named = Path::new(name);
            let path = named
                .strip_prefix("~")
                .map_or_else(|_| self.working_folder.join(named), |rest| self.home.join(rest));
            let path = if name.as_encoded_bytes().ends_with(b"/") { path.join("") } else { path };
            let (found, is_folder) = (resolve(&path), name.as_encoded_bytes().ends_with(b"/"));
            if is_folder && self.is_private_folder(&path) {
                return Some(path);
            }
            if is_folder && self.layout.is_writable(&found.real) {
                let _ = std::fs::create_dir_all(&path);
            }
            let found = resolve(&path);
            return (found.exists() && self.layout.shows(&found.real)).then_some(path);
        }
        search_path
            .iter()
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(name))
            .find(|path| {
                let found = resolve(path);
                let is_program = found
                    .real
                    .metadata()
                    .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
                found.exists()
                    && is_program
                    && self.layout.shows(&found.real)
                    && !self.layout.can_redirect(&found)
            })
    }

    /// Lets only these programs be executed, with their interpreters. A folder stands for all in it.
    pub fn allow_only(&mut self, programs: &[PathBuf], search_path: &[PathBuf]) {
        let mut pending: Vec<_> = programs.iter().map(|program| (program.clone(), 0)).collect();
        let mut executables = Vec::new();
        while let Some((program, depth)) = pending.pop() {
            if self.is_private_folder(&program) && depth == 0 {
                let path = PathBuf::from_iter(program.components()).into();
                executables.push(Executable { path, id: None });
                continue;
            }
            let real = resolve(&program).real;
            let Some(file) = real.metadata().ok().filter(|_| self.layout.shows(&real)) else {
                continue;
            };
            if depth < MAX_INTERPRETERS {
                let needed = self
                    .interpreters(&real, search_path)
                    .into_iter()
                    .chain(self.behind_rustup(&program));
                pending.extend(needed.map(|needed| (needed, depth + 1)));
            }
            // Otherwise another program could be written into it.
            if file.is_file() {
                self.layout.protect(&real);
            }
            executables.push(Executable { path: real.into(), id: Some((file.dev(), file.ino())) });
        }
        self.executables = Some(executables);
    }

    /// Lets other programs than those of [`Self::allow_only`] run too, and reports each once.
    pub fn observe_programs(&mut self) {
        self.observes_programs = true;
    }

    /// The name for [`Self::find_program`] that admits a program, in later runs too. Where one of
    /// the `known` names does, it is that.
    pub fn name_for(
        &self,
        program: &UnlistedProgram,
        known: &[String],
        search_path: &[PathBuf],
    ) -> String {
        let real = Path::new(&program.path);
        let leads_there = |name: &&OsStr| {
            let is_bare = !name.as_encoded_bytes().contains(&b'/');
            is_bare
                && self.find_program(name, search_path).is_some_and(|found| {
                    let mut files =
                        self.behind_rustup(&found).into_iter().chain([resolve(&found).real]);
                    files.any(|file| real.starts_with(file))
                })
        };
        let own = [Path::new(&program.called), real].into_iter().filter_map(Path::file_name);
        if let Some(name) = own.chain(known.iter().map(OsStr::new)).find(leads_there) {
            return name.to_string_lossy().into();
        }
        // What is built or installed gets other names over time, so its folder stands for it.
        let folder = |top: &str, below: &Path, steps: usize| {
            let names = below.parent().into_iter().flatten().take(steps);
            names.fold(format!("{top}/"), |path, name| format!("{path}{}/", name.display()))
        };
        if let Ok(below) = real.strip_prefix(&self.working_folder) {
            let is_script = || read_start(real, 2).is_some_and(|start| start == b"#!");
            return match below.iter().count() == 1 && is_script() {
                true => format!("./{}", below.display()),
                false => folder(".", below, 1),
            };
        }
        match (self.layout.private_place(real), real.strip_prefix(&self.home)) {
            (Some((Mount::Home(_), below)), _) => folder("~", below, 2),
            (Some((_, below)), _) => {
                let top = real.ancestors().nth(below.iter().count()).unwrap_or(real);
                format!("{}/", top.display())
            }
            (None, Ok(below)) => format!("~/{}", below.display()),
            (None, Err(_)) => {
                let helpers = HELPER_FOLDERS.into_iter().find(|folder| real.starts_with(folder));
                helpers.unwrap_or(&program.path).into()
            }
        }
    }

    /// Whether it is named as a folder, and lies in `HOME` or a scratch folder.
    fn is_private_folder(&self, path: &Path) -> bool {
        path.as_os_str().as_encoded_bytes().ends_with(b"/")
            && !path.components().any(|part| part == Component::ParentDir)
            && !self.layout.shows(&resolve(path).real)
            && self.layout.private_place(path).is_some()
    }

    /// Adds to the list of [`Self::allow_only`], if there is one.
    pub(super) fn allow_too(&mut self, program: &Path) {
        if let Some(mut earlier) = self.executables.take() {
            self.allow_only(&[program.into()], &[]);
            self.executables.iter_mut().for_each(|added| added.append(&mut earlier));
        }
    }

    /// What a script's first line names: a program, or `env` and a program.
    fn interpreters(&self, script: &Path, search_path: &[PathBuf]) -> Vec<PathBuf> {
        let text = read_text(script).unwrap_or_default();
        let line = text.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
        let mut words = line.split_whitespace();
        let first = words.next();
        let is_env = first.is_some_and(|first| first.ends_with("/env"));
        let second = words.find(|word| is_env && !word.starts_with('-') && !word.contains('='));
        first
            .into_iter()
            .chain(second)
            .filter_map(|name| self.find_program(name.as_ref(), search_path))
            .collect()
    }

    /// `cargo` and its kin only hand over to the program of the same name in a toolchain.
    fn behind_rustup(&self, program: &Path) -> Vec<PathBuf> {
        let id = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let Some(name) =
            program.file_name().filter(|_| id(program) == id(&program.with_file_name("rustup")))
        else {
            return Vec::new();
        };
        let rustup = std::env::var_os("RUSTUP_HOME")
            .map_or_else(|| self.home.join(".rustup"), PathBuf::from);
        let own_linker = (name == "rustc").then(|| PathBuf::from("lib/rustlib"));
        let parts: Vec<_> = own_linker.into_iter().chain([Path::new("bin").join(name)]).collect();
        let real = entries(&rustup.join("toolchains"))
            .flat_map(|toolchain| parts.iter().map(move |part| toolchain.path().join(part)));
        real.filter(|real| real.exists() && !self.can_change(real)).collect()
    }
}
