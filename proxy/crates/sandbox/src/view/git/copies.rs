//! Gives the sandbox a private copy of each repository's settings, and carries changes both ways.
//!
//! A link to the copy is mounted over the real file. Git follows a link when it locks and replaces
//! its configuration, and nothing inside can remove a mount.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::config::{Config, Values, split_key, with_values};
use super::config_file::ConfigFile;
use super::harmless::{
    Context, is_tracking, loses_its_remote, names_a_place, names_a_removed_remote,
};
use super::repository::pointed_to;
use crate::error::{Result, Step};
use crate::view::credentials::redact_git_config;
use crate::view::layout::{Layout, Mount};
use crate::view::notes::Note;
use crate::view::resolve::{Resolved, resolve};
use crate::view::staging::Staging;

/// Where the copies are inside.
const FOLDER: &str = "/run/lazaret/repositories";
/// Other programs may be saving their own changes at that moment.
const LAST_TRIES: usize = 5;
/// Each changed key costs a pass over the file.
const MAX_CHANGES: usize = 1000;

/// The copies of one sandbox.
#[derive(Default)]
pub(super) struct Copies {
    folder: Option<PathBuf>,
    all: Vec<PrivateCopy>,
}

struct PrivateCopy {
    real: ConfigFile,
    copy: ConfigFile,
    /// Where a relative path to a remote starts.
    top: PathBuf,
    real_text: String,
    /// What each side held when it was last looked at.
    real_seen: Values,
    copy_seen: Values,
    users_own: Values,
    /// Keys that changed inside, and not in the real file.
    unsaved: BTreeSet<String>,
    /// The user's own keys whose removal was saved.
    removed: BTreeSet<String>,
    new_places: Values,
    is_changed_by_others: bool,
    failure: Option<String>,
}

impl Copies {
    /// Returns false for a file that cannot be edited faithfully, which then gets no copy.
    pub(super) fn add(
        &mut self,
        (layout, staging): (&mut Layout, &mut Staging),
        config: &Resolved,
        top: &Path,
        users_own: Values,
    ) -> Result<bool> {
        let real = ConfigFile::new(config.real.clone());
        let Ok(real_text) = real.read() else { return Ok(false) };
        let text = without_credentials(&real_text);
        let folder = match &self.folder {
            Some(folder) => folder,
            None => {
                let (name, folder) = staging.folder()?;
                layout.set(FOLDER, Mount::Staged { name, writable: true });
                self.folder.insert(folder)
            }
        };
        let name = format!("{}.config", self.all.len());
        std::fs::write(folder.join(&name), &text).step("copy a repository's settings")?;
        layout.pin(config);
        layout.set(&config.real, Mount::LinkOver(Path::new(FOLDER).join(&name).into()));

        let values = Config::parse(&text).values();
        self.all.push(PrivateCopy {
            real,
            copy: ConfigFile::new(folder.join(name)),
            top: top.into(),
            real_text,
            real_seen: values.clone(),
            copy_seen: values.clone(),
            users_own: users_own.into_iter().chain(values).collect(),
            unsaved: BTreeSet::new(),
            removed: BTreeSet::new(),
            new_places: Values::new(),
            is_changed_by_others: false,
            failure: None,
        });
        Ok(true)
    }

    pub(super) fn synchronize(
        &mut self,
        layout: &Layout,
        is_safe_path: &dyn Fn(&Path) -> bool,
        is_last: bool,
    ) {
        for copy in &mut self.all {
            let mut is_due = copy.real.has_changed() | copy.copy.has_changed() | is_last;
            for _ in 0..if is_last { LAST_TRIES } else { 1 } {
                if std::mem::take(&mut is_due) || copy.failure.is_some() {
                    let incoming = copy.carry_in();
                    copy.failure = copy
                        .carry_out(layout, is_safe_path)
                        .and(incoming)
                        .err()
                        .map(|e| e.to_string());
                }
            }
        }
    }

    /// Returns the real files in which nothing has changed that needs a review.
    pub(super) fn report(&self, notes: &mut Vec<Note>) -> Vec<PathBuf> {
        self.all.iter().for_each(|copy| copy.report(notes));
        let unchanged = self.all.iter().filter(|copy| !copy.is_changed_by_others);
        unchanged.map(|copy| copy.real.path().into()).collect()
    }
}

impl PrivateCopy {
    /// What the user changes outside wins.
    fn carry_in(&mut self) -> std::io::Result<()> {
        let text = self.real.read().inspect_err(|_| self.is_changed_by_others = true)?;
        let now = Config::parse(&without_credentials(&text)).values();
        let [old, new] = [&self.real_text, &text].map(|text| Config::parse(text).values());
        self.is_changed_by_others |= changed_keys(&old, &new).any(|key| !is_tracking(&key, &new));
        self.real_text = text;
        let changed: Vec<_> = changed_keys(&self.real_seen, &now).collect();
        if changed.is_empty() {
            return Ok(());
        }
        for key in &changed {
            self.users_own.extend(now.get(key).map(|values| (key.clone(), values.clone())));
        }
        self.copy.replace(|text| {
            changed
                .iter()
                .fold(text, |text, key| with_values(&text, key, of(&now, key)).unwrap_or(text))
        })?;
        for key in changed {
            self.unsaved.remove(&key);
            self.removed.remove(&key);
            self.copy_seen.remove(&key);
            self.copy_seen.extend(now.get(&key).map(|values| (key, values.clone())));
        }
        self.real_seen = now;
        Ok(())
    }

    fn carry_out(
        &mut self,
        layout: &Layout,
        is_safe_path: &dyn Fn(&Path) -> bool,
    ) -> std::io::Result<()> {
        let now = Config::parse(&self.copy.read()?).values();
        self.unsaved.extend(changed_keys(&self.copy_seen, &now));
        self.unsaved.retain(|key| now.get(key) != self.real_seen.get(key));
        self.copy_seen = now;
        if self.unsaved.len() > MAX_CHANGES {
            return Err(std::io::Error::other(format!(
                "over {MAX_CHANGES} of them changed at once"
            )));
        }

        let is_safe_path = |path: &Path| is_safe_path(&without_parents(&self.top, path));
        let repository = self.real.path().with_file_name("");
        let is_own_tree = |value: &str| {
            let top = resolve(&repository.join(value));
            let is_plain = top.exists() && top.links.is_empty() && layout.is_writable(&top.real);
            is_plain && pointed_to(&top.real.join(".git")).is_some_and(|own| own.real == repository)
        };
        let is_submodule =
            self.users_own.contains_key("core.worktree") && !repository.ends_with(".git");
        let (mut current, mut saved) = (self.real_seen.clone(), BTreeSet::new());
        // A remote must exist before a branch names it, and go only after the last such branch.
        for key in self.unsaved.iter().chain(&self.unsaved) {
            let values = of(&self.copy_seen, key);
            let context = Context {
                users_own: &self.users_own,
                current: &current,
                wanted: &self.copy_seen,
                is_safe_path: &is_safe_path,
                is_own_tree: is_submodule.then_some(&is_own_tree),
            };
            // A working tree's own file would overrule the remotes and branches of the repository's.
            let is_fit = self.real.path().ends_with("config") || split_key(key).1.is_none();
            if is_fit && context.allows(key, values) {
                current.insert(key.clone(), values.into());
                current.retain(|_, values| !values.is_empty());
                saved.insert(key.clone());
            }
        }
        // `git remote remove` ends the tracking first, which an earlier look may have saved.
        let is_to_restore = |key: &&String| {
            let is_gone = |values: &Values| loses_its_remote(key, &self.users_own, values);
            let own = of(&self.users_own, key);
            is_gone(&self.copy_seen)
                && !is_gone(&current)
                && !names_a_removed_remote(key, own, &self.users_own, &current)
        };
        let restored =
            Vec::from_iter(self.removed.difference(&saved).filter(is_to_restore).cloned());
        current.extend(restored.iter().map(|key| (key.clone(), of(&self.users_own, key).into())));
        if saved.is_empty() && restored.is_empty() {
            return Ok(());
        }
        self.real_text = self.real.overwrite(|text| {
            // What was judged must be what is there. The next round starts from the newer file.
            let is_as_seen = text == self.real_text;
            let edit = |text: String, key: &String| with_values(&text, key, of(&current, key));
            saved.iter().chain(&restored).try_fold(text, edit).filter(|_| is_as_seen)
        })?;
        self.real_seen = Config::parse(&without_credentials(&self.real_text)).values();
        for key in restored {
            self.removed.remove(&key);
            self.unsaved.insert(key);
        }
        for key in saved {
            self.unsaved.remove(&key);
            self.removed.remove(&key);
            if self.users_own.contains_key(&key) && !self.real_seen.contains_key(&key) {
                self.removed.insert(key.clone());
            }
            self.new_places.insert(key.clone(), of(&self.real_seen, &key).into());
        }
        Ok(())
    }

    fn report(&self, notes: &mut Vec<Note>) {
        let file = || self.real.path().to_owned();
        for (key, values) in &self.new_places {
            let places =
                values.iter().flatten().filter(|value| names_a_place(key, value, &self.users_own));
            notes.extend(places.map(|url| Note::NewRemote(file(), key.clone(), url.clone())));
        }
        if !self.real.path().exists() {
            return;
        }
        if let Some(cause) = &self.failure {
            notes.push(Note::SettingsLost(file(), cause.clone()));
        } else if !self.unsaved.is_empty() {
            notes.push(Note::SettingsNotKept(file(), self.unsaved.iter().cloned().collect()));
        }
    }
}

fn without_credentials(text: &str) -> String {
    redact_git_config(text).unwrap_or_else(|| text.into())
}

fn of<'a>(values: &'a Values, key: &str) -> &'a [Option<String>] {
    values.get(key).map_or(&[], Vec::as_slice)
}

fn changed_keys<'a>(old: &'a Values, new: &'a Values) -> impl Iterator<Item = String> {
    let added = new.keys().filter(|key| !old.contains_key(*key));
    old.keys().filter(|key| old.get(*key) != new.get(*key)).chain(added).cloned()
}

/// Joins `path` to the real folder `top`, and takes the leading `..` steps at once.
fn without_parents(top: &Path, path: &Path) -> PathBuf {
    match path.strip_prefix("..").ok().zip(top.parent()) {
        Some((rest, parent)) => without_parents(parent, rest),
        None => top.join(path),
    }
}
