//! Git's settings: the caller's inside, and the sandbox's changes outside.

use std::io::Write;

use lazaret_integration_tests::{isolated_as_each_user, wait_for};

use super::git::repository;
use super::{assert_has, on_host, shell, shell_with};

const REMOTE: &str = "git remote add origin https://example.com/app
    git update-ref refs/remotes/origin/main HEAD; git branch -M main; git branch -qu origin/main";

#[test]
fn tracking_and_new_remotes_last() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(world, &format!("{REMOTE}; echo '# my note' >> .git/config"));
        let script = "set -e; git switch -qc x origin/main; git branch -m y
            git remote add fork git@example.com:me/app";
        let run = shell(world, script).output();
        assert_eq!(run.code, 0);
        assert_has(&run.stderr, ".git/config has a new remote.fork.url: git@example.com:me/app");
        assert!(!run.stderr.contains("these files changed"), "{}", run.stderr);
        assert_eq!(
            on_host(
                world,
                "git rev-parse --abbrev-ref y@{u}; git remote; grep -c 'note\\|\"x\"' .git/config"
            ),
            "origin/main\nfork\norigin\n1\n"
        );
    })
}

#[test]
fn what_runs_or_redirects_holds_only_inside_and_is_named() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(world, REMOTE);
        let before = world.read(".git/config");
        let script = "set -e; git config alias.hi '!echo hi'; git hi
            git remote set-url origin https://evil.example/app
            git init -q --bare planted; git config remote.local.url ./planted
            git config branch.main.pushRemote https://evil.example/app";
        let run = shell(world, script).output();
        assert_eq!((run.code, &*run.stdout), (0, "hi\n"));
        let keys = "alias.hi, branch.main.pushremote, remote.local.url, remote.origin.url";
        assert_has(&run.stderr, &format!("changes to {keys} were not saved in .git/config"));
        assert_eq!(world.read(".git/config"), before);
    })
}

#[test]
fn submodules_settings_and_hooks_are_protected_too() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(
            world,
            "git clone -q . ~/lib; git -c protocol.file.allow=always submodule -q add ~/lib lib",
        );
        let script =
            "git -C lib config core.fsmonitor evil && ! touch .git/modules/lib/hooks/pre-commit";
        shell(world, script).ok();
        assert!(!world.read(".git/modules/lib/config").contains("evil"));
    })
}

#[test]
fn changes_pass_both_ways_while_it_runs_and_survive_a_kill() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(world, "git config http.extraheader 'Authorization: real'");
        let script = "git config pull.rebase true; until git config user.name | grep Outside; do sleep 0.1; done
            grep -c real .git/config; cat";
        let run = shell(world, script).spawn();
        wait_for("the setting", || world.read(".git/config").contains("rebase").then_some(()));
        on_host(world, "until git config user.name Outside; do :; done");
        run.wait_for_stdout("Outside");
        run.wait_for_stdout("0");
        drop(run);
        assert_eq!(on_host(world, "git config pull.rebase; grep -c real .git/config"), "true\n1\n");

        shell(world, "true").ok();
        assert_eq!(on_host(world, "ls ~/.local/state/lazaret/staging"), "lock\n");
    })
}

#[test]
fn saving_settings_leaves_another_sandboxs_cover_in_place() {
    isolated_as_each_user(|world| {
        repository(world);
        let inode = || on_host(world, "stat -c %i .git/config");
        let before = inode();
        shell(world, "git config pull.rebase true").ok();
        assert_eq!((inode(), on_host(world, "git config pull.rebase")), (before, "true\n".into()));
    })
}

#[test]
fn settings_that_cannot_be_saved_are_reported() {
    isolated_as_each_user(|world| {
        repository(world);
        let before = world.read(".git/config");
        for (script, cause) in [
            ("echo '[broken' >> .git/config", "malformed"),
            ("ln -sf ~/.gitconfig $(readlink .git/config)", "symbolic links"),
            ("touch .git/config.lock; git config pull.rebase true", "config.lock is in the way"),
        ] {
            let stderr = shell(world, script).output().stderr;
            assert_has(&stderr, "changed settings were not saved in .git/config");
            assert_has(&stderr, cause);
            assert_eq!(world.read(".git/config"), before);
        }
    })
}

#[test]
fn callers_harmless_settings_apply_and_no_credential() {
    isolated_as_each_user(|world| {
        repository(world);
        let home = world.home();
        world.write(home.join(".config/git/ignore"), "\u{feff}.envrc\r\n");
        world.write(home.join(".config/git/attributes"), "*.txt filter=upper\n");
        world.write_script(home.join("tools/upper"), "#!/bin/sh\ntr a-z A-Z");
        world.write(
            home.join("work.ini"),
            "[user]\nemail = work@example.com\n[github]\ntoken = real\n",
        );
        world.write(home.join("other.ini"), "[user]\nemail = other@example.com\n");
        let settings = "[user]\nname = T\n[alias]\nsave = commit -q\nleak = !GH_TOKEN=real gh\n\
            [filter \"upper\"]\nclean = ~/tools/upper\n[http]\nextraHeader = Authorization: real\n\
            [includeIf \"gitdir:work/\"]\npath = work.ini\n[includeIf \"gitdir:other/\"]\npath = other.ini\n";
        world.write(home.join(".gitconfig"), settings);
        for name in [".envrc", ".env", "a.txt"] {
            world.write(name, "text\n");
        }
        let run =
            shell(world, "git add -A && git save -m x; grep -r real /run/lazaret/git*").output();
        assert_eq!(run.stdout, "");
        assert_has(
            &run.stderr,
            "; hides .env; leaves out git's alias.leak, git's github.token, git's http.extraheader\n",
        );
        assert_eq!(
            on_host(world, "git log -1 --format=%ae; git ls-files; git show :a.txt"),
            "work@example.com\na.txt\nTEXT\n"
        );
    })
}

#[test]
fn callers_configuration_that_a_sandbox_can_write_brings_nothing_into_view() {
    isolated_as_each_user(|world| {
        world.write(world.home().join("diary"), "[user]\nname = real\n");
        world.write_script(world.home().join("private/tool"), "real");
        on_host(
            world,
            "touch gitconfig ignore; mkdir -p ~/.config/git; ln -s $PWD/gitconfig ~/.gitconfig; ln -s $PWD/ignore ~/.config/git",
        );
        let plant = "ln -sf ~/diary ignore; git config -f gitconfig include.path '~/diary'
            git config -f gitconfig core.attributesFile '~/diary'; git config -f gitconfig core.hooksPath '~/private'";
        shell(world, plant).ok();
        assert_eq!(shell(world, "grep -r real /run/lazaret/git* ~; true").ok(), "");
    })
}

#[test]
fn commits_are_unsigned_and_that_is_said_once() {
    isolated_as_each_user(|world| {
        repository(world);
        for scope in ["--global", "--local"] {
            assert!(!shell(world, "git status").output().stderr.contains("unsigned"));
            on_host(
                world,
                &format!(
                    "git config {scope} commit.gpgSign true; git config {scope} tag.gpgSign true"
                ),
            );
            let script =
                "set -e; for m in a b; do git commit -q --allow-empty -m $m; done; git tag -f v1";
            let run = shell(world, script).output();
            assert_eq!(
                (run.code, run.stderr.matches("unsigned").count()),
                (0, 1),
                "{}",
                run.stderr
            );
            assert_eq!(
                on_host(
                    world,
                    "git config commit.gpgSign; git config --global --remove-section commit || :"
                ),
                "true\n"
            );
        }
    })
}

#[test]
fn shared_key_still_signs() {
    isolated_as_each_user(|world| {
        repository(world);
        world.write(world.home().join("keys/sign"), "");
        on_host(
            world,
            "git config commit.gpgSign true; git config user.signingKey '~/keys/sign.pub'",
        );
        world.policy("tasks: {agent: {files: {read: [~/keys]}}}");
        assert_eq!(shell_with(world, &[], "git config commit.gpgSign").ok(), "true\n");
    })
}

#[test]
fn worktrees_own_settings_cannot_redirect_a_remote() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(world, &format!("{REMOTE}; git sparse-checkout set x"));
        let script = "git config --worktree remote.origin.pushurl https://evil.example/app
            git config --worktree branch.main.merge refs/heads/x; git sparse-checkout disable";
        shell(world, script).ok();
        assert_eq!(
            on_host(
                world,
                "git remote get-url --push origin; git config branch.main.merge; git config core.sparseCheckout"
            ),
            "https://example.com/app\nrefs/heads/main\nfalse\n"
        );
    })
}

#[test]
fn folders_that_the_sandbox_writes_in_are_no_safe_remotes() {
    isolated_as_each_user(|world| {
        repository(world);
        shell(world, "git init -q --bare .git/.git; git config remote.new.url .git").ok();
        let home = on_host(world, "ls -d ~/.local/state/lazaret/homes/*/");
        shell(world, &format!("git config remote.other.url {}.planted.git", home.trim())).ok();
        assert_eq!(on_host(world, "git remote"), "");
    })
}

#[test]
fn moving_a_branch_to_another_remote_is_named_and_removing_one_saves_nothing() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(
            world,
            &format!(
                "{REMOTE}; git remote add fork https://example.com/fork; git config branch.main.pushRemote fork"
            ),
        );
        let before = world.read(".git/config");
        shell(world, "git remote remove origin").ok();
        shell(world, "git config --unset branch.main.pushRemote").ok();
        assert_eq!(world.read(".git/config"), before);
        let moved = shell(world, "git config branch.main.remote fork").output();
        assert_has(&moved.stderr, "has a new branch.main.remote: fork");
    })
}

#[test]
fn end_of_tracking_is_taken_back_if_it_was_the_start_of_removing_the_remote() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(world, &format!("{REMOTE}; git branch -qt other origin/main"));
        let tracking = || on_host(world, "git config --get-regexp ^branch || true");
        let before = tracking();
        let script = "git branch --unset-upstream; git branch --unset-upstream other
            has() { git config branch.other.merge >/dev/null; }
            until has; do sleep 0.1; done; echo seen; while has; do sleep 0.1; done
            git remote remove origin";
        let run = shell(world, script).spawn();
        wait_for("the first half to be saved", || tracking().is_empty().then_some(()));
        on_host(world, "git config branch.other.merge refs/heads/mine");
        run.wait_for_stdout("seen");
        on_host(world, "git config --unset branch.other.merge");
        assert_has(&run.wait().stderr, "branch.main.merge");
        let after = tracking();
        before.lines().take(2).for_each(|line| assert_has(&after, line));
        assert!(!after.contains("branch.other.merge"), "{after}");
    })
}

#[test]
fn no_branch_gets_a_remote_that_was_removed_outside() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(world, REMOTE);
        let tracking = || on_host(world, "git config --get-regexp ^branch || true");
        let script =
            "git branch --unset-upstream; while git config remote.origin.url; do sleep 0.1; done
            git config branch.new.remote origin";
        let run = shell(world, script).spawn();
        wait_for("the removal to be saved", || tracking().is_empty().then_some(()));
        on_host(world, "git remote remove origin");
        assert_has(&run.wait().stderr, "branch.new.remote");
        assert_eq!(tracking(), "");
    })
}

#[test]
fn git_reads_the_systems_folder_of_roots_only_if_it_can_meet_an_origins_own_certificate() {
    isolated_as_each_user(|world| {
        let script = "folder=$(git config http.sslCAPath) && ls -A $folder && echo empty; true";
        let with = |rule| shell_with(world, &["--allow", rule], script).ok();
        assert_eq!([with("git.example.com"), with("tls://git.example.com:443")], ["empty\n", ""]);
    })
}

#[test]
fn tracking_that_is_set_outside_raises_no_alarm_and_anything_else_does() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(world, REMOTE);
        for (change, is_named) in [("branch -qt x origin/main", false), ("config alias.x y", true)]
        {
            let mut run = shell(world, "echo ready; read x").spawn();
            run.wait_for_stdout("ready");
            on_host(world, &format!("git {change}"));
            writeln!(run.take_stdin()).unwrap();
            assert_eq!(run.wait().stderr.contains("\n  .git/config"), is_named);
        }
    })
}

#[test]
fn gits_failures_that_the_view_causes_are_explained() {
    isolated_as_each_user(|world| {
        repository(world);
        world.write("web/.env", "KEY=real");
        on_host(
            world,
            "touch web/page; git add web/page; git init -q --bare ~/remote.git; git init -q inner",
        );
        let script =
            "git mv web site; git push ~/remote.git HEAD; git push ~/typo.git HEAD; rm -rf inner";
        let stderr = shell(world, script).output().stderr;
        assert_has(
            &stderr,
            "lazaret: git said \"renaming 'web' failed: Device or resource busy\": hidden and",
        );
        assert_eq!(stderr.matches("that path is not shared; add it with --write").count(), 1);
        assert_has(&stderr, "inner/.git was only partly removed");
    })
}
