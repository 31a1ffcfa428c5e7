//! The caller's settings for package managers. Their files hold logins too, so only the settings
//! that decide what is installed and run get in. Indexes come from the task's `env`.

use std::ffi::OsString;
use std::path::Path;

use lazaret_rules::Task;
use lazaret_sandbox::{Generated, View, read_text};

use super::packages::contains;
use super::{Home, npmrc};
use crate::indexes::settings;

const FOLDER: &str = "/run/lazaret/config";
/// How many entries of the working folder, and of those in it, are searched for a project.
const MAX_SEARCHED: usize = 500;
const PYTHON: &[&str] = &["pyproject.toml", "requirements.txt", "setup.py"];

struct Manager {
    /// The caller's file, below the home folder.
    file: &'static str,
    /// A project that uses this manager has one of these.
    marks: &'static [&'static str],
    sections: &'static [&'static str],
    keys: &'static str,
    /// The task's variable that holds this manager's indexes.
    indexes: &'static str,
    way: Way,
}

/// How the settings get in. No way outranks a project's own, or hides the system's.
enum Way {
    None,
    /// In the private `~/.npmrc`.
    Npmrc,
    /// As this file below [`FOLDER`], unless it would hide this one.
    File(&'static str, &'static str),
}

const MANAGERS: [Manager; 9] = [
    Manager {
        file: ".npmrc",
        marks: &["package.json"],
        sections: &[],
        keys: "audit before engine-strict fund ignore-scripts install-strategy legacy-peer-deps \
            include min-release-age omit package-lock save-exact save-prefix strict-peer-deps update-notifier",
        indexes: settings::NPM,
        way: Way::Npmrc,
    },
    Manager {
        file: ".config/uv/uv.toml",
        marks: PYTHON,
        sections: &["[pip]"],
        keys: "compile-bytecode exclude-newer fork-strategy no-binary no-build prerelease \
            python-downloads python-preference resolution",
        indexes: settings::UV,
        way: Way::File("uv/uv.toml", "/etc/uv/uv.toml"),
    },
    Manager {
        file: ".config/pip/pip.conf",
        marks: PYTHON,
        sections: &["[global]", "[install]"],
        keys: "disable-pip-version-check no-binary only-binary pre prefer-binary require-hashes \
            require-virtualenv",
        indexes: settings::PIP,
        way: Way::File("pip/pip.conf", ""),
    },
    Manager::left_out(".bunfig.toml", &["bun.lock", "bun.lockb"]),
    Manager {
        indexes: settings::CARGO,
        ..Manager::left_out(".cargo/config.toml", &["Cargo.toml"])
    },
    Manager::left_out(".config/pnpm/config.yaml", &["package.json"]),
    Manager::left_out(".config/pnpm/rc", &["package.json"]),
    Manager::left_out(".pip/pip.conf", PYTHON),
    Manager::left_out(".yarnrc.yml", &["yarn.lock"]),
];

/// Adds the copies to the view, and their variables to `environment`. Returns the files of which
/// this project would have used more.
pub(super) fn add(
    view: &mut View,
    task: &Task,
    home: &Home,
    environment: &mut Vec<(OsString, OsString)>,
) -> Vec<String> {
    add_indexes(view, task);
    let mut left_out = Vec::new();
    for manager in &MANAGERS {
        let path = view.home().join(manager.file);
        let is_own = !view.can_change(&path) && !view.shows(&path);
        let text = read_text(&path).filter(|_| is_own).unwrap_or_default();
        let indexes = variable(task, manager.indexes);
        let (kept, mut has_more) = manager.select(&text, indexes.is_some());
        match manager.way {
            Way::None => {}
            Way::Npmrc => match npmrc::update(home.path(), &(kept + indexes.unwrap_or_default())) {
                Ok(keys) => left_out
                    .extend(keys.iter().map(|key| format!("npm's {key} (set otherwise inside)"))),
                Err(_) => has_more = true,
            },
            Way::File(..) if kept.is_empty() => {}
            Way::File(_, systems) if Path::new(systems).exists() => has_more = true,
            Way::File(copy, _) => {
                view.add(Generated {
                    paths: vec![Path::new(FOLDER).join(copy)],
                    content: kept.into(),
                });
                environment.push(("XDG_CONFIG_DIRS".into(), format!("{FOLDER}:/etc/xdg").into()));
            }
        }
        if has_more && manager.is_used_in(view.working_folder()) {
            left_out.push(format!("settings in ~/{}", manager.file));
        }
    }
    left_out
}

/// Each file outranks the system's, and yields to a project's. The folders are in memory, so
/// nothing stays behind once the policy changes.
fn add_indexes(view: &mut View, task: &Task) {
    for (name, folder, file) in
        [(settings::PIP, ".pip", "pip.conf"), (settings::UV, ".config/uv", "uv.toml")]
    {
        let Some(text) = variable(task, name) else { continue };
        let folder = view.home().join(folder);
        view.add_folder(&folder);
        view.add_unless_present(&folder.join(file), text.into());
    }
    // Cargo looks in every folder above a project, and its own folder holds the cache.
    if let Some(text) = variable(task, settings::CARGO) {
        let folder = Path::new(FOLDER).join("cargo");
        view.add(Generated { paths: vec![folder.join("config.toml")], content: text.into() });
        view.add_link("/.cargo".as_ref(), &folder);
    }
}

fn variable<'a>(task: &'a Task, name: &str) -> Option<&'a str> {
    task.env().iter().rfind(|(known, _)| known == name).map(|(_, value)| &**value)
}

/// Whether a line, without its indent, does no more than name an index or its login.
fn is_about_an_index(line: &str) -> bool {
    const HEADERS: [&str; 4] = ["[[index]]", "[source.", "[registries.", "[registry]"];
    const KEYS: [&str; 5] = ["name", "default", "explicit", "replace-with", "extra-index-url"];
    line.contains("//")
        || HEADERS.iter().any(|header| line.starts_with(header))
        || line.split_once('=').is_some_and(|(key, _)| KEYS.contains(&key.trim()))
}

impl Manager {
    const fn left_out(file: &'static str, marks: &'static [&'static str]) -> Self {
        Self { file, marks, sections: &[], keys: "", indexes: "", way: Way::None }
    }

    /// Whether such a project is in the folder, or up to two levels down.
    fn is_used_in(&self, folder: &Path) -> bool {
        let below = |folder: &Path| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
                .map(|entry| entry.path())
        };
        let nested = below(folder).chain(below(folder).flat_map(|inner| below(&inner)));
        let mut folders = [folder.to_owned()].into_iter().chain(nested.take(MAX_SEARCHED));
        folders.any(|folder| self.marks.iter().any(|mark| contains(&folder, mark)))
    }

    /// The lines that get in, and whether there are others.
    fn select(&self, text: &str, has_indexes: bool) -> (String, bool) {
        let (mut kept, mut has_more, mut is_known_section) = (String::new(), false, true);
        let is_pip = self.file.ends_with("pip.conf");
        // In pip's file, a line that is indented past the last key continues its value.
        let mut last_key: Option<(usize, bool)> = None;
        let lines = text.trim_start_matches('\u{feff}').lines();
        let lines = lines.map(|line| (line.len() - line.trim_start().len(), line.trim()));
        for (indent, line) in
            lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
        {
            let continued = last_key.filter(|(column, _)| is_pip && indent > *column);
            let is_header = continued.is_none() && line.starts_with('[');
            if is_header {
                is_known_section = self.sections.contains(&line);
            }
            let (key, value) =
                line.split_once(|c| c == '=' || is_pip && c == ':').unwrap_or((line, ""));
            let is_wanted = match continued {
                Some((_, was_kept)) => was_kept,
                None => {
                    !value.contains(['[', '{'])
                        && self.keys.split(' ').any(|known| known == key.trim())
                }
            };
            let is_kept = is_known_section && (is_header || is_wanted) && !line.contains("://");
            if continued.is_none() {
                last_key = (!is_header).then_some((indent, is_kept));
            }
            match is_kept {
                true => kept.extend([if continued.is_some() { " " } else { "" }, line, "\n"]),
                false => has_more |= !(has_indexes && is_about_an_index(line)),
            }
        }
        (kept, has_more)
    }
}
