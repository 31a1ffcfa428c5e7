//! Where package managers keep what the caller has installed, so that it is there inside too.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use lazaret_sandbox::{View, read_text};

/// What Playwright downloads. Its folder also holds browser profiles, with their cookies.
const BROWSERS: [&str; 5] =
    ["chromium-", "chromium_headless_shell-", "firefox-", "webkit-", "ffmpeg-"];
/// Poetry's settings that decide where a project's environment is.
const POETRY_SETTINGS: [(&str, &str); 2] =
    [("in-project", "POETRY_VIRTUALENVS_IN_PROJECT"), ("create", "POETRY_VIRTUALENVS_CREATE")];

/// The installations of the package managers on the caller's `PATH`.
pub(super) struct Packages {
    /// Shown, with private writes.
    pub(super) installations: Vec<PathBuf>,
    /// Shown read-only.
    pub(super) browsers: Vec<PathBuf>,
    /// They name what is not at its usual place.
    pub(super) variables: Vec<(OsString, OsString)>,
    home: PathBuf,
    pnpm_home: PathBuf,
    has_pnpm: bool,
}

impl Packages {
    pub(super) fn find(project: &Path, search_path: &[PathBuf]) -> Self {
        let has = |program: &str| search_path.iter().any(|folder| folder.join(program).exists());
        let mut packages = Self {
            installations: Vec::new(),
            browsers: Vec::new(),
            variables: Vec::new(),
            home: std::env::home_dir().unwrap_or_default(),
            pnpm_home: PathBuf::new(),
            has_pnpm: has("pnpm") || contains(project, "pnpm-lock.yaml"),
        };
        if has("uv") {
            let python = packages.locate("UV_PYTHON_INSTALL_DIR", DATA, "uv/python");
            let tools = packages.locate("UV_TOOL_DIR", DATA, "uv/tools");
            packages.installations.extend([python, tools]);
        }
        if has("pipx") {
            let pipx = packages.locate("PIPX_HOME", DATA, "pipx");
            packages.installations.extend(["venvs", "shared"].map(|name| pipx.join(name)));
        }
        if has("poetry") {
            packages.find_poetrys(project);
        }
        packages.find_pnpms(search_path);
        let playwright = packages.locate("PLAYWRIGHT_BROWSERS_PATH", CACHE, "ms-playwright");
        packages.browsers = named(&playwright, |name| BROWSERS.iter().any(|b| name.starts_with(b)));
        packages
    }

    /// npm keeps its compiled code in `/tmp`, and without it starts a tenth of a second later.
    pub(super) fn keep_npms_compile_cache(view: &mut View) {
        if contains(view.working_folder(), "package.json") {
            // Not in `~/.cache`, which the user may share with other tasks.
            let kept = view.home().join(".node-compile-cache");
            view.add_unless_present(&kept.join(".keep"), Vec::new());
            view.add_link("/tmp/node-compile-cache".as_ref(), &kept);
        }
    }

    /// pnpm refuses a `node_modules` that names another store than its own. Left alone, it would
    /// pick a store in the project, since no file can be linked there from `HOME`.
    pub(super) fn keep_pnpms_store(&mut self, view: &mut View) {
        let project = view.working_folder().to_owned();
        let own = [".npmrc", "pnpm-workspace.yaml"].map(|name| project.join(name));
        let mut own = own.iter().filter(|file| !file.is_symlink() || view.shows(file));
        if own.any(|file| setting(file, &["store-dir", "storeDir"]).is_some()) {
            return;
        }
        let Some(store) = self.pnpms_store(view) else { return };
        if !store.starts_with(view.home()) {
            if !self.has_pnpm && !contains(&project, "package.json") {
                return;
            }
            let private = view.home().join(".pnpm-store");
            view.add_unless_present(&private.join(".keep"), Vec::new());
            view.add_link(&store, &private);
        }
        // Up to version 10 it reads npm's variables, of which npm warns.
        if self.has_pnpm {
            let line = format!("store-dir={}\n", store.display());
            view.add_unless_present(&view.home().join(".config/pnpm/rc"), line.into());
        }
        self.variables.push(("pnpm_config_store_dir".into(), store.into()));
    }

    fn pnpms_store(&self, view: &View) -> Option<PathBuf> {
        let project = view.working_folder();
        // A sandbox can write this file, so its word counts only for what is named like a store.
        let record = project.join("node_modules/.modules.yaml");
        let recorded = setting(&record, &["storeDir"]).filter(|_| view.shows(&record));
        let recorded =
            recorded.and_then(|versioned| Some(Path::new(&versioned).parent()?.to_owned()));
        let is_store = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().contains("store"))
        };
        let folder = base(&self.home, CONFIG).join("pnpm");
        let files = [folder.join("config.yaml"), folder.join("rc"), self.home.join(".npmrc")];
        let chosen = files.iter().find_map(|file| setting(file, &["store-dir", "storeDir"]));
        let chosen = chosen.map(|path| self.home.join(path.trim_start_matches("~/")));
        recorded.filter(is_store).filter(|path| path.is_absolute()).or(chosen).or_else(|| {
            let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
            if device(project) == device(&self.home) {
                return Some(self.pnpm_home.join("store"));
            }
            // On another file system, it takes the highest folder that it can write in.
            let above = project.ancestors().skip(1).take_while(|up| device(up) == device(project));
            let writable =
                above.filter(|up| rustix::fs::access(*up, rustix::fs::Access::WRITE_OK).is_ok());
            writable.last().map(|top| top.join(".pnpm-store"))
        })
    }

    /// Global commands lead into `global`, and from there into the store's `links`.
    fn find_pnpms(&mut self, search_path: &[PathBuf]) {
        self.pnpm_home = self.locate("PNPM_HOME", DATA, "pnpm");
        let home = self.pnpm_home.clone();
        if search_path.iter().any(|folder| folder.starts_with(&home)) {
            self.variables.push(("PNPM_HOME".into(), home.clone().into()));
        }
        if search_path.contains(&home) {
            self.installations.push(home);
        } else if search_path.contains(&home.join("bin")) {
            let links = named(&home.join("store"), |_| true).into_iter().map(|v| v.join("links"));
            self.installations.extend(links.chain([home.join("global")]));
        }
    }

    /// An environment is named after a digest of its project's path.
    fn find_poetrys(&mut self, project: &Path) {
        let settings = base(&self.home, CONFIG).join("pypoetry/config.toml");
        for (key, name) in POETRY_SETTINGS {
            let value = std::env::var(name).ok().or_else(|| setting(&settings, &[key]));
            self.variables.extend(value.map(|value| (name.into(), value.into())));
        }
        let cache = self.locate("POETRY_CACHE_DIR", CACHE, "pypoetry");
        let chosen = variable("POETRY_VIRTUALENVS_PATH");
        self.variables
            .extend(chosen.clone().map(|path| ("POETRY_VIRTUALENVS_PATH".into(), path.into())));
        let folder = chosen.unwrap_or_else(|| cache.join("virtualenvs"));
        let projects = named(project, |_| folder.exists()).into_iter().chain([project.into()]);
        for project in projects.filter(|project| contains(project, "pyproject.toml")) {
            let path = project.as_os_str().as_encoded_bytes();
            let mark = format!("-{}-py", &BASE64_URL_SAFE.encode(digest(&SHA256, path))[..8]);
            self.installations.extend(named(&folder, |name| name.contains(&mark)));
        }
    }

    /// A manager's folder. One that is not at its usual place is named to the sandbox.
    fn locate(&mut self, name: &str, kind: Base, below: &str) -> PathBuf {
        let folder = variable(name).unwrap_or_else(|| base(&self.home, kind).join(below));
        if folder != self.home.join(kind.1).join(below) && folder.exists() {
            self.variables.push((name.into(), folder.clone().into()));
        }
        folder
    }
}

/// An XDG base folder: its variable, and its usual place in the home folder.
type Base = (&'static str, &'static str);
const CACHE: Base = ("XDG_CACHE_HOME", ".cache");
const CONFIG: Base = ("XDG_CONFIG_HOME", ".config");
const DATA: Base = ("XDG_DATA_HOME", ".local/share");

fn base(home: &Path, (name, usual): Base) -> PathBuf {
    variable(name).unwrap_or_else(|| home.join(usual))
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// A link counts wherever it leads, or a sandbox could plant one to learn whether a path exists.
pub(super) fn contains(project: &Path, name: &str) -> bool {
    project.join(name).symlink_metadata().is_ok()
}

fn named(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|e| e.path())
        .collect()
}

/// The value on a line of its own, in a file of INI, TOML, YAML or indented JSON.
fn setting(file: &Path, keys: &[&str]) -> Option<String> {
    let trim = |text: &str| text.trim_matches([' ', '\t', ',', '"', '\'', '\u{feff}']).to_owned();
    let text = read_text(file)?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(['=', ':']));
    let value = pairs.find(|(key, _)| keys.contains(&&*trim(key))).map(|(_, value)| trim(value));
    value.filter(|value| !value.contains(char::is_control))
}
