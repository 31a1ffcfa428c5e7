//! Git inside the sandbox, and what it must not leave for git outside.

use lazaret_integration_tests::{World, isolated_as_each_user};

use super::{assert_all_fail, assert_has, on_host, shell, shell_with};

pub(super) fn repository(world: &World) {
    let identity = "[user]\nname = \"Test \\\"T\\\" User\"\nemail = test@example.com\n";
    world.write(world.home().join(".gitconfig"), identity);
    on_host(world, "git init -q --template=; git commit -q --allow-empty -m first");
}

#[test]
fn commit_has_the_callers_identity() {
    isolated_as_each_user(|world| {
        repository(world);
        shell(world, "echo a > a && git add a && git commit -qm second && git gc -q").ok();
        assert_eq!(
            on_host(world, "git log -1 --format='%s %an %ae'"),
            "second Test \"T\" User test@example.com\n"
        );
    })
}

#[test]
fn hooks_and_config_can_be_neither_changed_nor_swapped() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(
            world,
            "mkdir -p .husky/_; touch team.ini; git config core.hooksPath .husky/_; git config include.path ../team.ini",
        );
        assert_all_fail(
            world,
            &[
                "rm .git/config",
                "touch new; mv new .git/config",
                "echo x >> team.ini",
                "touch .git/hooks/pre-commit",
                "touch .husky/_/pre-commit",
                "mv .husky old",
                "mv .git/hooks .git/old",
                "mv .git old",
            ],
        );
        let before = world.read(".git/config");
        shell(world, "git config core.fsmonitor evil; echo '[alias] x = !evil' >> .git/config")
            .ok();
        assert_eq!(world.read(".git/config"), before);
    })
}

#[test]
fn hooks_and_includes_that_do_not_exist_yet_cannot_be_made() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(
            world,
            "git config core.hooksPath tools/hooks; git config include.path ../local/git.ini; git config difftool.x.path ../tool",
        );
        assert_all_fail(
            world,
            &[
                "mkdir -p tools/hooks; touch tools/hooks/pre-commit",
                "mkdir -p local; echo x >> local/git.ini",
                "mv local old",
                "test -e tool",
            ],
        );
    })
}

#[test]
fn relative_hooks_path_is_protected_in_a_linked_worktree() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(
            world,
            "git config core.hooksPath hooks; git worktree add -q ../tmp/fix -b fix; mkdir ../tmp/fix/hooks",
        );
        shell(world, "touch other && ! touch hooks/pre-commit && ! mv hooks old")
            .current_dir(world.root().join("tmp/fix"))
            .ok();
    })
}

#[test]
fn planted_commondir_is_disarmed() {
    isolated_as_each_user(|world| {
        repository(world);
        let plant = "cp -r .git evil; git config -f evil/config alias.planted yes; echo ../evil > .git/commondir";
        assert_has(&shell(world, plant).output().stderr, ".git/commondir (would redirect git");
        assert_eq!(on_host(world, "git config alias.planted || true"), "");
    })
}

#[test]
fn commit_works_in_a_linked_worktree() {
    isolated_as_each_user(|world| {
        repository(world);
        world.write("unrelated", "");
        on_host(world, "git worktree add -q ../tmp/fix -b fix");
        let script = "
            git commit -q --allow-empty -m linked || exit
            ! test -e ../../work/unrelated && ! mv .git x &&
            ! touch ../../work/.git/hooks/x && ! echo >>../../work/.git/worktrees/fix/commondir";
        shell(world, script).current_dir(world.root().join("tmp/fix")).ok();
        assert_eq!(on_host(world, "git log -1 --format=%s fix"), "linked\n");
    })
}

#[test]
fn planted_pointer_does_not_open_another_repository() {
    isolated_as_each_user(|world| {
        on_host(world, "git init -q ~/private");
        let run = shell(world, "echo gitdir: ~/private/.git > .git").output();
        assert_has(&run.stderr, "\n  .git\n");
        assert_all_fail(world, &["ls ~/private/.git"]);
    })
}

#[test]
fn credentials_in_the_repositorys_config_are_removed() {
    isolated_as_each_user(|world| {
        repository(world);
        on_host(
            world,
            "git remote add origin https://me:real@example.com/app; git config http.extraheader 'Authorization: real'",
        );
        assert_eq!(
            shell(world, "grep real .git/config; git remote get-url origin").ok(),
            "https://example.com/app\n"
        );
    })
}

#[test]
fn preset_host_gets_https_and_the_placeholder() {
    isolated_as_each_user(|world| {
        let script = r#"
            git ls-remote --get-url git@github.com:acme/app.git
            git ls-remote --get-url ssh://git@github.com/acme/app.git
            echo url=https://github.com | git credential fill | grep -cx "password=$GITHUB_TOKEN"
            echo url=https://example.com | GIT_TERMINAL_PROMPT=0 git credential fill || echo none"#;
        let run = shell_with(world, &["--preset", "github:acme/app"], script)
            .env("GITHUB_TOKEN", "the-real-token");
        assert_eq!(run.ok(), "https://github.com/acme/app.git\n".repeat(2) + "1\nnone\n");
    })
}
