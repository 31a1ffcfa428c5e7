//! The command's environment. Of the caller's variables, only those listed here get in.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use lazaret_rules::{Policy, Source, Task};
use lazaret_sandbox::View;

use super::git;

const INHERITED: &[&str] = &[
    // The terminal and the user's habits.
    "CI",
    "CLICOLOR",
    "CLICOLOR_FORCE",
    "COLORFGBG",
    "COLORTERM",
    "COLUMNS",
    "EDITOR",
    "FORCE_COLOR",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NUMERIC",
    "LC_TIME",
    "LINES",
    "NO_COLOR",
    "PAGER",
    "SHELL",
    "TERM",
    "TERM_PROGRAM",
    "TZ",
    "VISUAL",
    // Who commits, when and how.
    "GIT_AUTHOR_DATE",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_COMMITTER_DATE",
    "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_EDITOR",
    "GIT_LFS_SKIP_SMUDGE",
    "GIT_PAGER",
    "GIT_SEQUENCE_EDITOR",
    // Where toolchains are, and which is chosen.
    "ASDF_DATA_DIR",
    "CONDA_DEFAULT_ENV",
    "CONDA_PREFIX",
    "GOROOT",
    "JAVA_HOME",
    "NVM_BIN",
    "NVM_DIR",
    "PATH",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RBENV_ROOT",
    "RBENV_VERSION",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "VIRTUAL_ENV",
    "VOLTA_HOME",
];
/// A tool seldom may reach the place where these look, and would raise an alert by trying.
const NO_UPDATE_CHECKS: [(&str, &str); 4] = [
    ("NO_UPDATE_NOTIFIER", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_update_notifier", "false"),
    ("pnpm_config_update_notifier", "false"),
];
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The variables that depend on no listener. Of two with one name, the later wins.
pub(super) fn basic(
    inherited: &[(OsString, OsString)],
    view: &View,
    start: &Path,
    is_tool: bool,
) -> Vec<(OsString, OsString)> {
    let user = OsStr::new(view.identity().name());
    let own = [
        ("HOME", view.home().as_os_str()),
        ("PWD", start.as_os_str()),
        ("USER", user),
        ("LOGNAME", user),
        ("PATH", DEFAULT_PATH.as_ref()),
        ("GIT_CONFIG_SYSTEM", git::CONFIG.as_ref()),
    ];
    let quiet = NO_UPDATE_CHECKS.into_iter().filter(|_| is_tool);
    let own = own
        .into_iter()
        .chain(quiet.map(|(name, value)| (name, value.as_ref())))
        .map(|(name, value)| (name.into(), value.into()));
    own.chain(inherited.iter().cloned()).collect()
}

/// Adds the proxy's variables and the placeholders, and then the task's own.
pub(super) fn complete(
    environment: &mut Vec<(OsString, OsString)>,
    task: &Task,
    mut from_proxy: Vec<(String, String)>,
) {
    // A service is reached at its own listener, also by clients that would ask the proxy.
    for (_, direct) in
        from_proxy.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("no_proxy"))
    {
        direct.extend(task.services().iter().flat_map(|service| [",", &service.name]));
    }
    let texts = from_proxy.into_iter().chain(task.env().iter().cloned());
    environment.extend(texts.map(|(name, value)| (name.into(), value.into())));
}

/// The caller's listed variables, but for any that the policy takes a secret from.
pub(super) fn inherited(policy: &Policy) -> Vec<(OsString, OsString)> {
    let of_tasks = policy.tasks().flat_map(|task| task.secrets()).map(|secret| secret.source());
    let sources: Vec<_> = policy.sources().chain(of_tasks).collect();
    let names = INHERITED.iter().filter(|name| !sources.contains(&&Source::Env((**name).into())));
    names.filter_map(|name| Some((name.into(), std::env::var_os(name)?))).collect()
}
