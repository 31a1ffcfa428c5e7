//! Real git, pushing to its own server under `push`.

use lazaret_integration_tests::{Cmd, Gateway, Running, Sandbox, World, isolated, wait_for};
use serde_json::{Value, json};

const KEY: &str = "real-key-0123456789abcdefghij";
const PRELUDE: &str = r#"
    export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com
    [ -d app ] || git clone -q "https://x:$GITHUB_TOKEN@github.com/acme/app.git"
    cd app
    commit() { git commit -q --allow-empty -m "$@"; }
"#;

struct Remote<'w> {
    world: &'w World,
    proxy: Gateway<'w>,
    _host: Running,
}

impl<'w> Remote<'w> {
    /// Beside `main`, it has somebody's branch `theirs`.
    fn start(world: &'w World, keys: &str) -> Option<Self> {
        world.policy(&format!("tasks:\n  agent: {{presets: ['github:acme/app'], {keys}}}"));
        let _host = world.start_origin("git_host.py", "github.com", KEY)?;
        let proxy = world.serve_with(|serve| serve.env("GITHUB_TOKEN", KEY));
        let remote = Self { world, proxy, _host };
        remote.git(&["branch", "theirs", "main"]);
        Some(remote)
    }

    fn git(&self, arguments: &[&str]) -> String {
        let folder = self.world.origin_folder().join("acme/app.git");
        self.world.command("git").current_dir(folder).args(arguments).ok()
    }
}

fn shell(sandbox: &Sandbox, script: &str) -> Cmd {
    sandbox.command("sh").args(["-ec", &format!("{PRELUDE}\n{script}")])
}

/// Runs a script whose last command is a push, and gives git's line about the ref.
#[track_caller]
fn rejected(sandbox: &Sandbox, script: &str) -> String {
    let pushed = shell(sandbox, script).output();
    let line = pushed.stderr.lines().find(|line| line.starts_with(" ! [remote rejected] "));
    assert!(pushed.code == 1 && line.is_some(), "{script}: {pushed:?}");
    line.unwrap().to_owned()
}

#[test]
fn refused_push_changes_nothing_and_git_says_why() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}") else { return };
        let (sandbox, before) = (remote.proxy.sandbox(), remote.git(&["show-ref"]));
        for (script, cause) in [
            ("commit a; git push origin main", "main -> main (Lazaret: protected"),
            ("git push origin HEAD:fine main", "another ref of this push is refused"),
            ("git push origin :theirs", "`push.delete` is off"),
            ("git tag v1; git push origin v1", "`push.tags` is off"),
            ("git push origin HEAD:refs/notes/a", "neither a branch nor a tag"),
            ("git checkout -q theirs; commit b --amend; git push -f", "`push.force` is off"),
        ] {
            let all = shell(&sandbox, script).output().stderr;
            assert!(
                all.contains(" ! [remote rejected] ") && all.contains(cause),
                "{script}: {all}"
            );
        }
        assert_eq!(remote.git(&["show-ref"]), before);
        world
            .audit()
            .wait_for(json!({"reason": "action_denied", "action_summary": "push theirs, forced"}));
        let timeline = world.lazaret(&["log", "--audit"]).arg(world.audit().path()).ok();
        assert!(timeline.contains("git-receive-pack (delete theirs)"), "{timeline}");
    });
}

#[test]
fn everyday_pushes_pass_and_only_its_own_branch_may_be_rewritten() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}") else { return };
        let sandbox = remote.proxy.sandbox();
        let script = "git checkout -qb fix; commit a; git push -qu origin fix
             git checkout -q theirs; for n in $(seq 40); do commit $n; done; git push -q
             git merge -q --no-edit fix; git push -q
             git checkout -q fix; commit b --amend; git push -qf; git rev-parse fix theirs";
        assert_eq!(shell(&sandbox, script).ok(), remote.git(&["rev-parse", "fix", "theirs"]));

        let line = rejected(&remote.proxy.sandbox(), "commit c --amend; git push -f");
        assert!(line.contains("not shown to be a fast-forward"), "{line}");
    });
}

#[test]
fn fast_forward_over_commits_that_the_remote_has_passes_and_a_rewind_does_not() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}") else { return };
        let sandbox = remote.proxy.sandbox();
        shell(&sandbox, "commit a; commit b; git push -q origin HEAD:ahead; commit c").ok();
        let pushed = shell(&sandbox, "git push -q origin HEAD:theirs; git rev-parse HEAD").ok();
        assert_eq!(pushed, remote.git(&["rev-parse", "theirs"]));
        rejected(&sandbox, "git push -f origin HEAD~:theirs");
    });
}

#[test]
fn summary_gives_each_cause_its_own_line() {
    isolated(|world| {
        let Some(_host) = world.start_origin("git_host.py", "github.com", KEY) else { return };
        world.policy("tasks:\n  agent: {presets: ['github:acme/app'], push: {}}");
        let script = format!(
            "{PRELUDE} commit a; git tag v1; git push -q origin main; git push -q origin v1"
        );
        let said = world.run(&["--", "sh", "-c", &script]).env("GITHUB_TOKEN", KEY).output().stderr;
        for name in ["refs/heads/main", "refs/tags/v1"] {
            assert!(
                said.contains(&format!("1 × https://github.com  action_denied: {name}")),
                "{said}"
            );
        }
    });
}

#[test]
fn claiming_to_create_a_branch_does_not_make_it_the_sandboxs_own() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}") else { return };
        let sandbox = remote.proxy.sandbox();
        let claim = r#"commit a --amend
            { printf '0076%040d %s refs/heads/theirs\0report-status\n0000' 0 "$(git rev-parse HEAD)"
              echo HEAD | git pack-objects -q --revs --stdout; } |
            curl -s --data-binary @- -H 'Content-Type: application/x-git-receive-pack-request' \
                "$(git remote get-url origin)/git-receive-pack""#;
        let report = shell(&sandbox, claim).ok();
        assert!(report.contains("ng refs/heads/theirs") && !report.contains("Lazaret"), "{report}");
        rejected(&sandbox, "git push -f origin HEAD:theirs");
    });
}

#[test]
fn remotes_default_branch_is_protected_unless_protect_is_given() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}") else { return };
        remote.git(&["symbolic-ref", "HEAD", "refs/heads/theirs"]);
        assert!(
            rejected(&remote.proxy.sandbox(), "commit a; git push").contains("the default branch")
        );

        world.policy("tasks:\n  agent: {presets: ['github:acme/app'], push: {protect: [main]}}");
        let proxy = world.serve_with(|serve| serve.env("GITHUB_TOKEN", KEY).arg("--audit=second"));
        assert_eq!(
            shell(&proxy.sandbox(), "git push -q; git rev-parse HEAD").ok(),
            remote.git(&["rev-parse", "theirs"])
        );
    });
}

#[test]
fn push_is_refused_if_the_default_branch_cannot_be_asked_for() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}") else { return };
        let sandbox = remote.proxy.sandbox();
        shell(&sandbox, "commit a").ok();
        remote.git(&["config", "http.uploadpack", "false"]);
        assert!(rejected(&sandbox, "git push origin HEAD:fix").contains("answered 403"));
    });
}

#[test]
fn push_of_any_size_streams_and_is_still_told_when_it_is_refused() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}") else { return };
        let (sandbox, before) = (remote.proxy.sandbox(), remote.proxy.peak_memory());
        let large = "git config core.compression 0; head -c 80000000 /dev/urandom >large; git add large; commit a";
        rejected(&sandbox, &format!("{large}; git push origin main"));
        let pushed = shell(&sandbox, "git push -q origin HEAD:theirs; git rev-parse HEAD").ok();
        assert_eq!(pushed, remote.git(&["rev-parse", "theirs"]));
        assert!(remote.proxy.peak_memory() < before + (32 << 20));
    });
}

#[test]
fn push_that_passes_the_upload_limit_is_refused_once() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}, limits: {upload: 3MiB}") else { return };
        let script = "head -c 20000000 /dev/urandom >large; git add large; commit a; git push origin HEAD:new";
        let pushed = shell(&remote.proxy.sandbox(), script).output();
        assert!(pushed.code != 0 && pushed.stderr.contains("403"), "{pushed:?}");
        let refused = json!({"kind": "request", "verdict": "deny"});
        assert_eq!(world.audit().wait_for(refused)["reason"], "budget_exceeded");
        assert!(!pushed.stderr.contains("remote rejected"), "{pushed:?}");
        assert_eq!(remote.git(&["branch", "--list", "new"]), "");
    });
}

#[test]
fn option_that_merges_is_refused_and_one_that_opens_a_request_passes() {
    isolated(|world| {
        let Some(remote) = Remote::start(world, "push: {}") else { return };
        remote.git(&["config", "receive.advertisePushOptions", "true"]);
        let sandbox = remote.proxy.sandbox();
        for option in ["merge_request.auto_merge", r"'merge_request.description=a\n/merge'"] {
            assert!(
                rejected(&sandbox, &format!("git push -o {option} origin HEAD:fix"))
                    .contains("merge")
            );
        }
        shell(&sandbox, "git push -q -o merge_request.create origin HEAD:fix").ok();
    });
}

#[test]
fn person_sees_the_action_and_git_hears_the_answer() {
    isolated(|world| {
        let keys = "push: {force: true}, allow: [{url: POST github.com/acme/app.git/git-receive-pack, ask: true}]";
        let Some(remote) = Remote::start(world, keys) else { return };
        let pushing =
            shell(&remote.proxy.sandbox(), "commit a --amend; git push -f origin HEAD:theirs")
                .spawn();
        let question: Value = wait_for("the question", || {
            serde_json::from_str(&world.lazaret(&["approve", "--list", "--json"]).ok()).ok()
        });
        assert_eq!(question["action_summary"], "push theirs, forced");
        assert!(world.lazaret(&["approve", "--list"]).ok().contains("(push theirs, forced)"));
        world.lazaret(&["approve", question["id"].as_str().unwrap(), "--deny"]).ok();
        let said = pushing.wait().stderr;
        assert!(
            said.contains("[remote rejected] HEAD -> theirs (Lazaret: a person declined it)"),
            "{said}"
        );
    });
}
