//! Git's settings inside: the caller's harmless ones, and the way to the task's code hosts.

mod callers;
mod selection;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use lazaret_rules::{GitHost, Scheme, Task};
use lazaret_sandbox::{Generated, GitSettings, View, is_true_for_git};

use self::callers::{ATTRIBUTES_KEY, Callers, IGNORE_KEY, Setting};
use crate::shell_quoted;

/// Git reads this as the system's configuration, so a repository's own settings still win.
pub(super) const CONFIG: &str = "/run/lazaret/gitconfig";
const NO_CERTIFICATES: &str = "/run/lazaret/empty";
const OVERRIDES: &str = "GIT_CONFIG_PARAMETERS";
const SIGNING_KEYS: [&str; 4] =
    ["commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"];

/// What follows from git's settings.
#[derive(Default)]
pub(super) struct Configured {
    pub(super) variables: Vec<(OsString, OsString)>,
    /// The caller's settings that do not apply inside.
    pub(super) left_out: Vec<String>,
}

impl Configured {
    /// For commands that read no system configuration, and whose credential helpers are reset.
    pub(super) fn repeat_as_global(&mut self, task: &Task, placeholders: &[(String, String)]) {
        let helpers = task.git_hosts().iter().filter_map(|login| {
            let setting = format!(
                "credential.https://{}.helper={}",
                login.host,
                helper(login, placeholders)?
            );
            Some(shell_quoted(&setting))
        });
        let earlier = self.variables.iter().filter(|(name, _)| name == OVERRIDES);
        let all: Vec<_> =
            earlier.map(|(_, it)| it.to_string_lossy().into_owned()).chain(helpers).collect();
        self.variables.push((OVERRIDES.into(), all.join(" ").into()));
        self.variables.push(("GIT_CONFIG_GLOBAL".into(), CONFIG.into()));
    }
}

/// Adds the configuration to the view. `placeholders` are by their secrets' names.
pub(super) fn configure(
    view: &mut View,
    task: &Task,
    is_tool: bool,
    has_signing_key: bool,
    placeholders: &[(String, String)],
) -> anyhow::Result<Configured> {
    let callers = Callers::read(view);
    callers.programs.iter().for_each(|program| view.add_tool(program));
    callers.hooks_paths.iter().try_for_each(|path| view.protect_git_hooks(path))?;

    let mut settings = GitSettings::default();
    if meets_only_lazarets_certificates(task) {
        // GnuTLS reads all of `/etc/ssl/certs` for each connection, which takes 50 ms.
        view.add_folder(NO_CERTIFICATES.as_ref());
        settings.add("http.sslcapath", Some(NO_CERTIFICATES));
    }
    settings.add("include.path", Some(callers::SYSTEM));
    // An empty helper forgets those of the system, whose stores are out of reach.
    settings.add("credential.helper", Some(""));
    let mut files = Files { view, count: 0 };
    files.write(&mut settings, &callers.settings, None);
    for untracked in files.view.untracked_hidden_files() {
        let mut own = GitSettings::default();
        for (key, lines) in [(IGNORE_KEY, untracked.ignore), (ATTRIBUTES_KEY, untracked.attributes)]
        {
            own.add(key, Some(&files.add(lines.clone().into())));
            files.write(&mut own, &callers.settings, Some((key, &lines)));
        }
        settings.include_in(&untracked.git_folder, &files.add(own.into()));
    }
    add_code_hosts(&mut settings, task, placeholders);
    if task.isolation() == lazaret_rules::Isolation::Gvisor {
        // gVisor numbers files anew at each start, so git would take every file for changed.
        settings.add("core.checkstat", Some("minimal"));
    }
    let is_unsigned = !has_signing_key && would_fail_to_sign(view, &callers);
    view.add_git_settings(&mut settings, is_unsigned)?;
    // A tool could not start the hook's shell.
    if callers.uses_lfs && !is_tool {
        view.add_lfs_hooks()?;
    }

    let mut configured = Configured::default();
    if is_unsigned {
        SIGNING_KEYS.into_iter().for_each(|key| settings.add(key, Some("false")));
        // Only this outranks a repository's own settings. Agents remove `GIT_CONFIG_KEY_0` for its name.
        let overrides = SIGNING_KEYS.map(|key| format!("'{key}=false'")).join(" ");
        configured.variables.push((OVERRIDES.into(), overrides.into()));
    }
    if has_signing_key {
        settings.add(SIGNING_KEYS[0], Some("true"));
        configured.variables.push((OVERRIDES.into(), signing_through_agent()?.into()));
        let asked =
            callers.signing.iter().chain(view.git_signing()).filter(|(_, it)| is_true_for_git(it));
        let others = asked.filter(|(key, _)| SIGNING_KEYS[1..].contains(&&**key));
        configured.left_out.extend(others.map(|(key, _)| format!("git's {key}")));
    }
    configured.left_out.extend(
        callers.left_out.iter().filter(|_| view.has_repository()).map(|key| format!("git's {key}")),
    );
    view.add(Generated { paths: vec![CONFIG.into()], content: settings.into() });
    Ok(configured)
}

fn meets_only_lazarets_certificates(task: &Task) -> bool {
    let mut schemes = task.allow().iter().map(|rule| rule.scheme());
    !task.allow().is_empty() && !schemes.any(|it| matches!(it, Some(Scheme::Tls | Scheme::Tcp)))
}

pub(super) fn signs_commits(task: &Task) -> bool {
    task.secrets().iter().any(|secret| secret.signs_commits())
}

/// The agent chooses the key, so any name for it will do. It signs no tag and no push.
fn signing_through_agent() -> anyhow::Result<String> {
    let program = format!("gpg.ssh.program={}", std::env::current_exe()?.display());
    let others = SIGNING_KEYS[1..].iter().map(|key| format!("{key}=false"));
    let all = ["gpg.format=ssh".into(), "user.signingkey=key::lazaret".into(), program]
        .into_iter()
        .chain(others);
    Ok(all.map(|setting| shell_quoted(&setting)).collect::<Vec<_>>().join(" "))
}

/// Puts the files that settings name into the view.
struct Files<'a> {
    view: &'a mut View,
    count: usize,
}

impl Files<'_> {
    fn add(&mut self, content: Vec<u8>) -> String {
        self.count += 1;
        let path = format!("{CONFIG}.d/{}", self.count);
        self.view.add(Generated { paths: vec![path.clone().into()], content });
        path
    }

    /// With `only`, writes just the files of that key, each with those lines added.
    fn write(&mut self, into: &mut GitSettings, settings: &[Setting], only: Option<(&str, &str)>) {
        for setting in settings {
            match setting {
                Setting::Value(key, value) if only.is_none() => into.add(key, value.as_deref()),
                Setting::File(key, content) if only.is_none_or(|(only, _)| only == key) => {
                    let lines = only.map_or("", |(_, lines)| lines);
                    into.add(
                        key,
                        Some(&self.add([content, &b"\n"[..], lines.as_bytes()].concat())),
                    );
                }
                Setting::Included(key, settings) => {
                    let mut included = GitSettings::default();
                    self.write(&mut included, settings, only);
                    into.add(key, Some(&self.add(included.into())));
                }
                Setting::Value(..) | Setting::File(..) => {}
            }
        }
    }
}

fn would_fail_to_sign(view: &View, callers: &Callers) -> bool {
    let all = || callers.signing.iter().chain(view.git_signing());
    let is_asked =
        all().any(|(key, value)| SIGNING_KEYS.contains(&&**key) && is_true_for_git(value));
    let named = all().filter(|(key, _)| key == "user.signingkey");
    let ssh_keys = named.map(|(_, key)| key.strip_suffix(".pub").unwrap_or(key));
    let is_shared = |name: &str| match name.strip_prefix("~/") {
        Some(rest) => view.shows(&view.home().join(rest)),
        None => !name.is_empty() && view.shows(&view.working_folder().join(Path::new(name))),
    };
    is_asked && !ssh_keys.chain(["~/.gnupg"]).any(is_shared)
}

fn add_code_hosts(settings: &mut GitSettings, task: &Task, placeholders: &[(String, String)]) {
    let hosts: BTreeSet<_> = task.git_hosts().iter().map(|login| &login.host).collect();
    for host in hosts {
        let forms =
            [format!("git@{host}:"), format!("ssh://git@{host}/"), format!("ssh://git@{host}:22/")];
        for ssh in forms.into_iter().filter(|_| !super::ssh::logs_in_to(task, host)) {
            settings.add(&format!("url.https://{host}/.insteadOf"), Some(&ssh));
        }
        let mut logins = task.git_hosts().iter().filter(|login| login.host == *host);
        if let Some(helper) = logins.find_map(|login| helper(login, placeholders)) {
            settings.add(&format!("credential.https://{host}.helper"), Some(&helper));
        }
    }
}

/// A credential helper that answers with the placeholder, if the secret is set. It reads no
/// variable, since agents remove those that look like keys before they run a command.
fn helper(login: &GitHost, placeholders: &[(String, String)]) -> Option<String> {
    let (_, placeholder) = placeholders.iter().find(|(name, _)| **name == *login.secret)?;
    let answer = shell_quoted(&format!("username={}\npassword={placeholder}", login.user));
    Some(format!("!f() {{ test \"$1\" != get || printf '%s\\n' {answer}; }}; f"))
}
