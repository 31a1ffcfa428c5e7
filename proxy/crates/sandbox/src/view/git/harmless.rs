//! Decides which changes to a repository's settings may outlast the sandbox: those that run no
//! program, and send nothing that exists to a new place.

use std::path::Path;

use super::config::{Values, split_key};

/// Keys with no subsection for which any value is harmless.
const PLAIN: &[&str] = &[
    "branch.autosetupmerge",
    "branch.autosetuprebase",
    "branch.sort",
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.quotepath",
    "core.safecrlf",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.whitespace",
    "diff.algorithm",
    "diff.renames",
    "fetch.prune",
    "gc.auto",
    "index.sparse",
    "init.defaultbranch",
    "lfs.repositoryformatversion",
    "merge.conflictstyle",
    "merge.ff",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "push.default",
    "rebase.autosquash",
    "rebase.autostash",
    "rebase.updaterefs",
    "rerere.autoupdate",
    "rerere.enabled",
    "submodule.active",
    "user.email",
    "user.name",
];
const NETWORK_SCHEMES: [&str; 4] = ["https", "http", "ssh", "git"];

/// What a change is judged against.
pub(super) struct Context<'a> {
    /// What was set outside the sandbox, before or during its run.
    pub(super) users_own: &'a Values,
    /// The repository's file as it is now.
    pub(super) current: &'a Values,
    /// The sandbox's copy of it.
    pub(super) wanted: &'a Values,
    /// Whether no sandbox can put hooks in a repository at this path.
    pub(super) is_safe_path: &'a dyn Fn(&Path) -> bool,
    /// For a submodule: whether this path from its repository leads to its working tree.
    pub(super) is_own_tree: Option<&'a dyn Fn(&str) -> bool>,
}

impl Context<'_> {
    /// Whether `key` may get these values. With none, it is removed.
    pub(super) fn allows(&self, key: &str, values: &[Option<String>]) -> bool {
        if names_a_removed_remote(key, values, self.users_own, self.current) {
            return false;
        }
        if self.users_own.get(key).is_some_and(|own| own == values) {
            return true;
        }
        let all = |is_fit: &dyn Fn(&str) -> bool| {
            values.iter().all(|value| is_fit(value.as_deref().unwrap_or_default()))
        };
        let is_control = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
        if key.contains(char::is_control) || !all(&|value| !value.contains(is_control)) {
            return false;
        }
        if key == "core.worktree" {
            // `git mv` and `deinit` change it. Hooks are protected only at the old place.
            return !self.users_own.contains_key("core.hookspath")
                && self.is_own_tree.is_some_and(all);
        }
        let (section, Some(subject), name) = split_key(key) else { return PLAIN.contains(&key) };
        match (section, name) {
            ("branch", _)
                if values.is_empty() && loses_its_remote(key, self.users_own, self.wanted) =>
            {
                false
            }
            // Without it, pushes would go to the branch's other remote.
            ("branch", "pushremote") if values.is_empty() && self.users_own.contains_key(key) => {
                !self.wanted.contains_key(&format!("branch.{subject}.remote"))
            }
            ("branch", "merge" | "rebase" | "description") => true,
            ("branch", "gh-merge-base" | "vscode-merge-base") => true,
            ("branch", "remote" | "pushremote") => all(&|to| self.may_track(subject, to)),
            ("remote", _) if !is_remote_name(subject) => false,
            // After a filtered fetch, git cannot do without these.
            ("remote", "promisor" | "partialclonefilter") => has_remote(self.current, subject),
            ("remote", "prune" | "tagopt" | "gh-resolved") => true,
            ("remote", "fetch") if values.is_empty() => !has_remote(self.users_own, subject),
            ("remote", "fetch") => all(&|refspec| stays_in_own_refs(subject, refspec)),
            ("remote", "url" | "pushurl") if has_remote(self.users_own, subject) => false,
            // Git takes the name of a remote that does not exist for a path.
            ("remote", "url") if values.is_empty() => !self.is_tracked(subject),
            ("remote", "url" | "pushurl") => all(&|url| self.is_safe_url(url)),
            ("submodule", "active" | "branch" | "ignore" | "shallow") => true,
            ("submodule", "update") => all(&|method| !method.starts_with('!')),
            ("submodule", "url") => {
                all(&|url| !self.users_own.contains_key(key) && self.is_safe_url(url))
            }
            ("lfs", "access" | "locksverify") => true,
            _ => false,
        }
    }

    /// A branch that has a remote may move only among the user's own.
    fn may_track(&self, branch: &str, remote: &str) -> bool {
        let is_taken = ["remote", "pushremote"]
            .iter()
            .any(|name| self.users_own.contains_key(&format!("branch.{branch}.{name}")));
        let is_new_place = has_remote(self.current, remote) || is_network_url(remote);
        remote == "." || has_remote(self.users_own, remote) || is_new_place && !is_taken
    }

    fn is_tracked(&self, remote: &str) -> bool {
        self.current.iter().any(|(key, values)| {
            matches!(split_key(key), ("branch", _, "remote" | "pushremote"))
                && values.contains(&Some(remote.into()))
        })
    }

    /// A push to a path runs the hooks there.
    fn is_safe_url(&self, url: &str) -> bool {
        let path = url.strip_prefix("file://").filter(|path| path.starts_with('/')).unwrap_or(url);
        let is_path =
            !path.is_empty() && !path.starts_with(['-', '~']) && !path.contains([':', '%']);
        is_network_url(url) || is_path && (self.is_safe_path)(Path::new(path))
    }
}

/// Git takes the name of a remote that is gone for a path, where a sandbox can put hooks.
pub(super) fn names_a_removed_remote(
    key: &str,
    values: &[Option<String>],
    users_own: &Values,
    current: &Values,
) -> bool {
    let is_removed =
        |remote: &String| has_remote(users_own, remote) && !has_remote(current, remote);
    matches!(split_key(key), ("branch", _, "remote" | "pushremote"))
        && values.iter().flatten().any(is_removed)
}

/// Whether `key` is a setting of a branch whose remote the sandbox has removed. That also ends the
/// tracking of it. The remote stays, so the tracking must too.
pub(super) fn loses_its_remote(key: &str, users_own: &Values, wanted: &Values) -> bool {
    let ("branch", Some(branch), _) = split_key(key) else { return false };
    let mut remotes =
        users_own.get(&format!("branch.{branch}.remote")).into_iter().flatten().flatten();
    remotes.any(|remote| has_remote(users_own, remote) && !has_remote(wanted, remote))
}

/// Whether a change to this key names a new place for the user's commits.
pub(super) fn names_a_place(key: &str, value: &str, users_own: &Values) -> bool {
    let is_as_before = users_own.get(key).map(|own| own.contains(&Some(value.into())));
    match split_key(key) {
        _ if is_as_before == Some(true) => false,
        ("remote", _, "url" | "pushurl") | ("branch", _, "pushremote") => true,
        ("branch", _, "remote") => is_as_before.is_some() || is_network_url(value),
        _ => false,
    }
}

/// Whether the key only ties a branch to one of the file's remotes, as git does all day.
pub(super) fn is_tracking(key: &str, file: &Values) -> bool {
    let mut values = file.get(key).into_iter().flatten().flatten();
    match split_key(key) {
        ("branch", Some(_), "remote") => values.all(|name| name == "." || has_remote(file, name)),
        ("branch", Some(_), name) => name == "merge" || name.ends_with("-merge-base"),
        _ => false,
    }
}

fn has_remote(values: &Values, remote: &str) -> bool {
    ["url", "vcs"].iter().any(|name| values.contains_key(&format!("remote.{remote}.{name}")))
}

/// A remote that is named like a URL or a path would take over what is sent there.
fn is_remote_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

fn stays_in_own_refs(remote: &str, refspec: &str) -> bool {
    let is_own = |target: &str| target.starts_with(&format!("refs/remotes/{remote}/"));
    refspec.split_once(':').is_some_and(|(_, target)| is_own(target) && !target.contains(':'))
}

/// Any other scheme, and `name::address`, make git run a helper program.
fn is_network_url(url: &str) -> bool {
    let is_host = |text: &str| text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[');
    match url.split_once(':') {
        Some((scheme, rest)) if rest.starts_with("//") => {
            NETWORK_SCHEMES.contains(&scheme) && is_host(&rest[2..])
        }
        Some((host, path)) => is_host(host) && !host.contains('/') && !path.starts_with([':', '-']),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::config::Config;
    use super::*;

    const USERS_OWN: &str = "[remote \"origin\"]\nurl = https://a.example/app\n\
        [remote \"upstream\"]\nurl = https://a.example/base\n[branch \"main\"]\nremote = origin\n\
        [submodule \"lib\"]\nurl = https://a.example/lib\n";
    const ADDED: &str =
        "[remote \"fork\"]\nurl = https://b.example/app\n[branch \"x\"]\nremote = fork\n";

    /// A change is `KEY=VALUE`, or a bare key to remove it.
    fn allows(change: &str) -> bool {
        let context = Context {
            users_own: &Config::parse(USERS_OWN).values(),
            current: &Config::parse(&[USERS_OWN, ADDED].concat()).values(),
            wanted: &Config::parse(USERS_OWN).values(),
            is_own_tree: None,
            is_safe_path: &|path| path.starts_with("/safe"),
        };
        match change.split_once('=') {
            Some((key, value)) => context.allows(key, &[Some(value.into())]),
            None => context.allows(change, &[]),
        }
    }

    #[test]
    fn everyday_changes_are_kept() {
        for change in [
            "branch.new.remote=origin",
            "branch.new.remote=fork",
            "branch.main.remote=upstream",
            "branch.main.remote",
            "branch.a/b.c.merge=refs/heads/a",
            "remote.new.url=git@b.example:app.git",
            "remote.new.url=file:///safe/app.git",
            "remote.fork.url=https://c.example/app",
            "remote.origin.fetch=+refs/heads/x:refs/remotes/origin/x",
            "submodule.new.url=https://a.example/new",
            "submodule.lib.url",
            "user.email=me@example.com",
        ] {
            assert!(allows(change), "{change}");
        }
    }

    #[test]
    fn nothing_that_runs_or_redirects_is_kept() {
        for change in [
            "core.fsmonitor=x",
            "core.worktree=/",
            "alias.st=!x",
            "include.path=x",
            "extensions.worktreeconfig=true",
            "url.https://b.example/.insteadof=https://a.example/",
            "remote.origin.url=https://b.example/app",
            "remote.origin.pushurl=https://b.example/app",
            "remote.origin.url",
            "remote.origin.uploadpack=x",
            "remote.pushdefault=fork",
            "remote.fork.url",
            "remote.https://a.example/app.url=https://b.example/app",
            "remote.new.url=ext::x",
            "remote.new.url=x://host",
            "remote.new.url=ssh://-oProxyCommand=x",
            "remote.new.url=./planted.git",
            "remote.new.fetch=+refs/heads/*:refs/remotes/origin/*",
            "branch.main.remote=fork",
            "branch.main.pushremote=https://b.example/app",
            "branch.new.remote=planted",
            "branch.main.mergeoptions=-s x",
            "submodule.lib.url=https://b.example/lib",
            "submodule.lib.update=!x",
            "user.name=\x1b[2J",
        ] {
            assert!(!allows(change), "{change}");
        }
    }
}
