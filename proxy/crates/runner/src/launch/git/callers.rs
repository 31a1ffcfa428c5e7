//! Reads the caller's own git configuration. Conditions are kept, for git to decide inside.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lazaret_sandbox::{GitSettings, View, read_text};

use super::selection::{applies_inside, without_subsection};

/// It is in the view, so git reads it itself.
pub(super) const SYSTEM: &str = "/etc/gitconfig";
pub(super) const IGNORE_KEY: &str = "core.excludesfile";
pub(super) const ATTRIBUTES_KEY: &str = "core.attributesfile";
/// Settings whose file is copied in.
const FILE_KEYS: [&str; 5] =
    [IGNORE_KEY, ATTRIBUTES_KEY, "commit.template", "diff.orderfile", "gpg.ssh.allowedsignersfile"];
/// Files that include each other would otherwise be read for ever.
const MAX_FILES: usize = 100;

/// One setting, under its key.
pub(super) enum Setting {
    Value(String, Option<String>),
    /// The content of the file that it names.
    File(String, Vec<u8>),
    Included(String, Vec<Setting>),
}

#[derive(Default)]
pub(super) struct Callers {
    pub(super) settings: Vec<Setting>,
    /// Those that ask for signatures, or name the key.
    pub(super) signing: Vec<(String, String)>,
    pub(super) uses_lfs: bool,
    pub(super) hooks_paths: Vec<String>,
    /// The programs and hook folders that settings name by a full path.
    pub(super) programs: Vec<PathBuf>,
    pub(super) left_out: BTreeSet<String>,
}

struct Reader<'a> {
    view: &'a View,
    home: PathBuf,
    found: Callers,
    files_read: usize,
}

/// Where settings come from.
#[derive(Clone, Copy)]
struct Origin<'a> {
    folder: &'a Path,
    /// A file that a sandbox could have written must bring nothing more into view.
    is_trusted: bool,
}

impl Callers {
    pub(super) fn read(view: &View) -> Self {
        let variable = |name| std::env::var_os(name).filter(|v| !v.is_empty()).map(PathBuf::from);
        let home = std::env::home_dir().unwrap_or_else(|| view.home().into());
        let folder =
            variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git");
        let global = match variable("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![file],
            None => vec![folder.join("config"), home.join(".gitconfig")],
        };
        let mut reader = Reader { view, home, found: Self::default(), files_read: 0 };
        let origin = Origin { folder: view.working_folder(), is_trusted: true };

        reader.file(SYSTEM.as_ref(), origin);
        reader.found.left_out.clear();
        let defaults = [(IGNORE_KEY, "ignore"), (ATTRIBUTES_KEY, "attributes")];
        let defaults = defaults.map(|(key, name)| (key, reader.text(&folder.join(name), origin)));
        let mut settings: Vec<_> = (defaults.into_iter())
            .filter_map(|(key, text)| Some(Setting::File(key.into(), text?.into())))
            .collect();
        for file in variable("GIT_CONFIG_SYSTEM").into_iter().chain(global) {
            settings.extend(reader.file(&view.working_folder().join(file), origin));
        }
        let from_variables =
            from_variables().filter_map(|(k, v)| reader.setting(k, Some(v), origin));
        settings.extend(from_variables.collect::<Vec<_>>());
        Self { settings, ..reader.found }
    }
}

impl Reader<'_> {
    fn file(&mut self, path: &Path, named_by: Origin) -> Vec<Setting> {
        self.files_read += 1;
        let text = self.text(path, named_by).filter(|_| self.files_read <= MAX_FILES);
        let is_trusted = named_by.is_trusted && !self.view.can_change(path);
        let origin = Origin { folder: path.parent().unwrap_or(path), is_trusted };
        let pairs = GitSettings::parse(&text.unwrap_or_default()).into_iter();
        pairs.filter_map(|(key, value)| self.setting(key, value, origin)).collect()
    }

    fn setting(&mut self, key: String, value: Option<String>, origin: Origin) -> Option<Setting> {
        let text = value.as_deref().unwrap_or("true");
        let name = without_subsection(&key);
        match &*name {
            "include.path" | "includeif.path" => {
                let included = self.file(&origin.folder.join(self.expand(text)), origin);
                // Inside, the file that `./` starts from is another.
                let key = key.replacen(":./", &format!(":{}/", origin.folder.display()), 1);
                return Some(Setting::Included(key, included));
            }
            _ if !applies_inside(&key, text) => {
                self.found.left_out.insert(name);
                return None;
            }
            _ if FILE_KEYS.contains(&&*key) && self.expand(text).is_absolute() => {
                let content = self.text(&self.expand(text), origin).unwrap_or_default();
                return Some(Setting::File(key, content.into()));
            }
            _ if key.starts_with("filter.lfs.") => self.found.uses_lfs = true,
            "core.hookspath" => self.found.hooks_paths.push(text.into()),
            _ if name.contains("sign") => self.found.signing.push((key.clone(), text.into())),
            _ => {}
        }
        let section = key.split('.').next().unwrap_or_default();
        let first_word = text.trim_start_matches(['!', '"']).split([' ', '"']).next();
        let program = self.expand(if key == "core.hookspath" { text } else { first_word? });
        let is_needed = key == "core.hookspath"
            || matches!(section, "alias" | "diff" | "filter" | "merge") && program.is_file();
        if is_needed && origin.is_trusted && program.is_absolute() {
            // Hooks are often links into a folder of dotfiles.
            let hooks = program.read_dir().into_iter().flatten().flatten().map(|hook| hook.path());
            self.found.programs.extend([program].into_iter().chain(hooks));
        }
        Some(Setting::Value(key, value))
    }

    fn text(&self, path: &Path, named_by: Origin) -> Option<String> {
        let is_meant = named_by.is_trusted && !self.view.can_change(path);
        read_text(path).filter(|_| is_meant || self.view.shows(path))
    }

    fn expand(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| path.into(), |rest| self.home.join(rest))
    }
}

/// The settings in `GIT_CONFIG_KEY_0`, `GIT_CONFIG_VALUE_0` and so on.
fn from_variables() -> impl Iterator<Item = (String, String)> {
    let count = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
    (0..count.unwrap_or(0_usize)).map_while(|index| {
        let part = |part| std::env::var(format!("GIT_CONFIG_{part}_{index}")).ok();
        let (key, value) = part("KEY").zip(part("VALUE"))?;
        let (section, name) = (key.find('.')?, key.rfind('.')?);
        let (section, subsection, name) = (&key[..section], &key[section..name], &key[name..]);
        Some((section.to_lowercase() + subsection + &name.to_lowercase(), value))
    })
}
