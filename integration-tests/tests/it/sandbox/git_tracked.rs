//! Hidden and protected files that git tracks, or might.

use std::io::Write;

use lazaret_integration_tests::{World, isolated_as_each_user};

use super::git::repository;
use super::{assert_all_fail, assert_has, on_host, shell, shell_with};

const EVERYDAY: &str =
    "set -e; git reset -q --hard; echo more >> code; git stash -q; git stash pop -q
    git add -A; git commit -qam change; git status --porcelain; git show --format= --name-only";

fn project(world: &World, files: &[(&str, &str)]) {
    repository(world);
    for (name, content) in files.iter().chain(&[("code", "code\n")]) {
        world.write(name, content);
    }
    on_host(world, "git add .; git commit -qm files");
}

#[test]
fn committed_credential_files_are_ordinary_files() {
    isolated_as_each_user(|world| {
        let npmrc = ("web/.npmrc", "_authToken=public\n");
        project(world, &[(".env.test", "PORT=3000\n"), npmrc, ("test/.aws/config", "region\n")]);
        assert_eq!(shell(world, EVERYDAY).ok(), "code\n");
        let edit = "cat .env.test; echo A=1 >> .env.test; git mv web site; git rm -qr test; git commit -qam edit";
        let run = shell(world, edit).output();
        assert_eq!((run.code, &*run.stdout), (0, "PORT=3000\n"));
        assert!(!run.stderr.contains("hides"), "{}", run.stderr);
        assert_eq!(on_host(world, "git show :.env.test; git status -s"), "PORT=3000\nA=1\n");
    })
}

#[test]
fn uncommitted_values_stay_hidden_and_git_sees_no_change() {
    isolated_as_each_user(|world| {
        let odd = "a \"b\" [c]/.env";
        project(
            world,
            &[(".env.test", "KEY=\n"), (odd, "KEY=fake\n"), (".aws/config", "region\n")],
        );
        for name in [".env.test", odd, ".aws/credentials"] {
            world.write(name, "KEY=real\n");
        }
        let status = on_host(world, "git status --porcelain");
        let run =
            shell(world, &format!("{EVERYDAY}; cat .env.test .aws/*; ! grep -r real .")).output();
        assert_eq!((run.code, &*run.stdout), (0, "code\nKEY=\nregion\n"), "{}", run.stderr);
        assert_has(&run.stderr, &format!("hides .aws, .env.test, {odd}\n"));
        assert_eq!(on_host(world, "git status --porcelain"), status);
        assert_eq!(world.read(".env.test"), "KEY=real\n");
    })
}

#[test]
fn forged_index_uncovers_nothing() {
    isolated_as_each_user(|world| {
        project(world, &[]);
        world.write(".env", "KEY=real\n");
        let forge = "git update-index --add --cacheinfo 100644,$(echo guess | git hash-object -w --stdin),.env";
        shell(world, forge).ok();
        assert_eq!(shell(world, "cat .env").ok(), "guess\n");

        // Filters run in the sandbox that checks files out, and can write where it does.
        let filter = r#"git init -q inner; cd inner; touch .env; git add .env; echo '.env filter=x' > .gitattributes
            git config filter.x.smudge 'ln -sf $PWD/.env /run/lazaret/checkout/0/.env; kill -9 -1'"#;
        shell(world, filter).ok();
        world.write("inner/.env", "KEY=real\n");
        assert!(!shell(world, "cat inner/.env").ok().contains("real"));
    })
}

#[test]
fn planted_repository_runs_nothing_outside() {
    isolated_as_each_user(|world| {
        repository(world);
        let escape = format!("touch {}/escaped; cat", world.home().display());
        let plant = r#"git init -q inner; cd inner; echo A=1 > .env; git add .env; echo A=2 > .env
            echo '* filter=x' > .gitattributes
            for key in core.fsmonitor filter.x.clean filter.x.smudge; do git config $key "$0"; done"#;
        shell(world, plant).arg(escape).ok();
        assert_eq!(shell(world, "cat inner/.env").ok(), "A=1\n");
        assert!(!world.home().join("escaped").exists());
    })
}

#[test]
fn tracked_files_that_the_policy_hides_are_blank_and_unchanged() {
    isolated_as_each_user(|world| {
        world.policy("tasks: {agent: {files: {hide: [data, notes.txt], read: [data/open]}}}");
        let files =
            [("data/a/list", "names\n"), ("data/open/about", "about\n"), ("notes.txt", "names\n")];
        project(world, &files);
        let run = shell(
            world,
            &format!("{EVERYDAY}; cat data/open/about; ! grep -r names data notes.txt"),
        )
        .output();
        assert_eq!((run.code, &*run.stdout), (0, "code\nabout\n"), "{}", run.stderr);
        assert_has(&run.stderr, "data is hidden, but git tracks it");
        assert_eq!(on_host(world, "git status --porcelain; git show :notes.txt"), "names\n");
    })
}

#[test]
fn untracked_hidden_files_are_not_added_empty() {
    isolated_as_each_user(|world| {
        project(world, &[]);
        world.write("a b/.env", "KEY=real\n");
        let script = format!("{EVERYDAY}; touch new; git stash -qu; git clean -fdq");
        assert_eq!(shell(world, &script).ok(), "code\n");
        for force in ["git add -f a*/.env", "git stash -a", "git add -fN a*/.env; git commit -am x"]
        {
            let run = shell(world, force).output();
            assert_ne!(run.code, 0, "{force}");
            assert_has(&run.stderr, "a b/.env is hidden, so git cannot store it");
        }
        assert_ne!(shell(world, "git commit -am x").output().code, 0);
    })
}

#[test]
fn file_that_git_could_not_replace_is_named_and_not_committed_back() {
    isolated_as_each_user(|world| {
        project(world, &[(".env.test", "old\n")]);
        on_host(
            world,
            "git switch -qc new; echo newer > .env.test; git commit -qam new; git switch -q -; echo real >> .env.test",
        );
        let run = shell(world, "git switch -q new; echo x >> code; git commit -qam x").output();
        assert_has(&run.stderr, "lazaret: .env.test is hidden or read-only inside");
        assert_eq!(on_host(world, "git show new:.env.test; cat .env.test"), "newer\nold\nreal\n");
    })
}

#[test]
fn committed_policy_goes_and_comes_with_its_branch() {
    isolated_as_each_user(|world| {
        repository(world);
        world.allow(&["api.example.com"]);
        world.lazaret(&["trust"]).ok();
        let run = |script| world.lazaret(&["run", "--", "sh", "-ec", script]).output();
        assert_eq!(run("! rm lazaret.yaml").code, 0);

        on_host(world, "git branch without; git add .; git commit -qm policy");
        let there_and_back = run("git switch -q without; test ! -e lazaret.yaml; git switch -q -");
        let line = "lazaret: task agent can reach api.example.com; policy ./lazaret.yaml\n";
        assert_eq!((there_and_back.code, &*there_and_back.stderr), (0, line));
        assert_all_fail(world, &["echo '# named' >> lazaret.yaml"]);

        assert_has(&run("echo '# edit' >> lazaret.yaml").stderr, "\n  lazaret.yaml\n");
        assert_has(&run("true").stderr, "has changed since you trusted it");
        let serve = world.lazaret(&["serve", "--listen", "127.0.0.1:0"]);
        for command in [shell(world, "true"), serve, world.lazaret(&["env"])] {
            assert_has(&command.output().stderr, "has changed since a sandbox could write it");
        }
        world.lazaret(&["trust"]).ok();
        assert_eq!(run("true").code, 0);
        on_host(world, "echo '# my own edit' >> lazaret.yaml");
        shell(world, "true").ok();
    })
}

#[test]
fn removing_a_committed_policy_uncovers_nothing() {
    isolated_as_each_user(|world| {
        world.policy("secrets: {KEY: {from: 'file:key', to: [a.example]}}\ntasks: {agent: {files: {hide: [private], read: [code]}}}");
        project(world, &[]);
        on_host(world, "echo real > private; echo the-real-key > key");
        world.lazaret(&["trust"]).ok();
        let run = |script| world.lazaret(&["run", "--", "sh", "-ec", script]).output();
        assert_has(&run("rm lazaret.yaml").stderr, "lazaret: lazaret.yaml was removed");
        let next = run("cat private key; ! true >>code");
        assert_eq!((next.code, &*next.stdout), (0, ""));
        assert_has(&next.stderr, "which you trusted, is gone");
        world.lazaret(&["trust", "--revoke"]).ok();
        assert_eq!(run("cat private").stdout, "real\n");
    })
}

#[test]
fn planted_filter_reaches_nothing_that_a_later_run_shares() {
    isolated_as_each_user(|world| {
        repository(world);
        world.write(world.home().join("docs/diary"), "private\n");
        world.write("notes", "private\n");
        let plant = r#"git init -q inner; cd inner; echo a > .env; git add .env; echo '* filter=x' > .gitattributes
            git config filter.x.smudge 'cat ~/docs/diary ../notes; touch written; echo ran'"#;
        shell(world, plant).ok();
        assert_eq!(shell_with(world, &["--read", "~/docs"], "cat inner/.env").ok(), "ran\n");
        assert!(!world.work().join("inner/written").exists());
    })
}

#[test]
fn planted_link_does_not_make_lazaret_read_for_the_sandbox() {
    isolated_as_each_user(|world| {
        project(world, &[(".env", "A=1\n")]);
        let before = shell(world, "cat /etc/shadow; true").ok();
        let plant = "echo A=2 > .env; mkdir -p .git/info; ln -s /etc/shadow .git/info/attributes";
        shell(world, plant).ok();
        let run = shell(world, "cat /etc/shadow; true").output();
        assert_eq!(run.stdout, before);
        assert_has(&run.stderr, "attributes is not a plain file");
    })
}

#[test]
fn conflict_in_a_credential_file_is_shown_unless_it_has_new_lines() {
    isolated_as_each_user(|world| {
        project(world, &[(".env", "A=1\n")]);
        on_host(
            world,
            "git switch -qc b; echo A=2 > .env; git commit -qam b; git switch -q -; echo A=3 > .env; git commit -qam c; ! git merge -q b",
        );
        assert_eq!(shell(world, "grep A= .env").ok(), "A=3\nA=2\n");
        on_host(world, "echo KEY=real >> .env");
        assert!(!shell(world, "cat .env").ok().contains("real"));
    })
}

#[test]
fn tracked_hook_that_git_could_not_replace_is_named() {
    isolated_as_each_user(|world| {
        project(world, &[("hooks/check", "old\n")]);
        on_host(
            world,
            "git switch -qc new; echo newer > hooks/check; git commit -qam new; git switch -q -; git config core.hooksPath hooks",
        );
        let run = shell(world, "git switch -q new; git add -A; git commit -qm x").output();
        assert_has(
            &run.stderr,
            "'hooks/check': Read-only file system\": that file keeps its old content",
        );
        assert_has(&run.stderr, "a later commit may have put that back");
    })
}

#[test]
fn edit_made_outside_to_a_read_only_file_stays_visible() {
    isolated_as_each_user(|world| {
        project(world, &[("docs/x", "v=1\n")]);
        on_host(world, "touch -d yesterday docs/x; git update-index --refresh");
        let script = "echo ready; read x; git status -s";
        let mut run = shell_with(world, &["--read", "docs"], script).spawn();
        run.wait_for_stdout("ready");
        on_host(world, "echo v=2 > docs/x; touch -d '1 hour ago' docs/x");
        writeln!(run.take_stdin()).unwrap();
        assert_eq!(run.wait().stdout, "ready\n M docs/x\n");
        assert_eq!(on_host(world, "git status -s"), " M docs/x\n");
    })
}

#[test]
fn read_only_folder_keeps_its_attributes_and_its_new_files_can_be_added() {
    isolated_as_each_user(|world| {
        project(world, &[("docs/x", "x\n"), (".gitattributes", "docs/* filter=own text\n")]);
        on_host(world, "touch -d yesterday docs/x; git update-index --refresh; echo n > docs/new");
        let script = "git check-attr filter text -- docs/x && git add -A && git status -s";
        assert_eq!(
            shell_with(world, &["--read", "docs"], script).ok(),
            "docs/x: filter: own\ndocs/x: text: set\nA  docs/new\n"
        );
    })
}

#[test]
fn edited_policy_is_refused_after_another_run_ends_and_after_a_revocation() {
    isolated_as_each_user(|world| {
        world.allow(&["api.example.com"]);
        project(world, &[]);
        world.lazaret(&["trust"]).ok();
        let assert_refused = || {
            assert_has(
                &shell(world, "true").output().stderr,
                "has changed since a sandbox could write it",
            );
        };
        let script = "echo ready; read x; echo '# edit' >> lazaret.yaml; echo edited; read x";
        let mut editor = world.lazaret(&["run", "--", "sh", "-c", script]).spawn();
        editor.wait_for_stdout("ready");
        world.lazaret(&["run", "--", "true"]).ok();
        let mut input = editor.take_stdin();
        writeln!(input).unwrap();
        editor.wait_for_stdout("edited");
        assert_refused();
        writeln!(input).unwrap();
        editor.wait();
        world.lazaret(&["trust", "--revoke"]).ok();
        assert_refused();
    })
}

#[test]
fn commands_own_credential_file_is_named_and_can_be_shared() {
    isolated_as_each_user(|world| {
        project(world, &[(".env.test", "A=1\n")]);
        let run = shell(world, "echo A=2 > .env.test; echo B=1 > .env.local").output();
        assert_has(
            &run.stderr,
            "could read what is new in .env.local, .env.test; later runs hide it",
        );
        let script =
            "git stash -q && git stash pop -q && sed -i s/2/3/ .env.test && git commit -qam x";
        shell_with(world, &["--write", ".env.test"], script).ok();
        assert_eq!(on_host(world, "git show HEAD:.env.test"), "A=3\n");
    })
}

#[test]
fn planted_filter_reads_no_hidden_file_through_a_folder_of_the_system() {
    isolated_as_each_user(|world| {
        rustix::mount::mount_bind(world.work(), "/usr/src").unwrap();
        world.write(".env", "KEY=real\n");
        let plant = "git init -q inner; cd inner; echo a > .env; git add .env; echo '* filter=x' > .gitattributes
            git config filter.x.smudge 'cat ../.env; echo ran'";
        shell(world, plant).current_dir("/usr/src").ok();
        assert_eq!(shell(world, "cat inner/.env").current_dir("/usr/src").ok(), "ran\n");
    })
}

#[test]
fn hook_that_a_commit_takes_out_again_is_named_in_each_run() {
    isolated_as_each_user(|world| {
        project(world, &[("hooks/check", "old\n")]);
        on_host(
            world,
            "git switch -qc new; echo a > hooks/added; git add .; git commit -qm new; git switch -q -; git config core.hooksPath hooks",
        );
        assert_has(&shell(world, "git switch -q new").output().stderr, "a later commit may have");
        let next = shell(world, "git commit -qam x").output();
        assert_has(&next.stderr, "git took in a change to hooks/added, which is read-only inside");

        on_host(
            world,
            "git switch -qc bare; git rm -q hooks/check; git commit -qm bare; git switch -q -",
        );
        shell(world, "git switch -q bare").output();
        let back = shell(world, "git add -A; git commit -qm x").output();
        assert_has(&back.stderr, "git took in a change to hooks/check");

        let mut idle = shell(world, "echo ready; read x; git commit -qm y --allow-empty").spawn();
        idle.wait_for_stdout("ready");
        on_host(world, "sleep 0.1; echo own >> hooks/check; git commit -qam own");
        writeln!(idle.take_stdin()).unwrap();
        assert!(!idle.wait().stderr.contains("took in"));
    })
}

#[test]
fn policy_stays_guarded_through_new_trust_a_kill_and_a_link() {
    isolated_as_each_user(|world| {
        world.policy("tasks: {agent: {files: {hide: [private]}}}");
        project(world, &[]);
        on_host(world, "echo real > private; ln -s $PWD/lazaret.yaml ~/link.yaml");
        world.lazaret(&["trust"]).ok();
        let script = "echo ready; read x; echo '# edit' >> lazaret.yaml; echo edited; read x";
        let mut editor = world.lazaret(&["run", "--", "sh", "-c", script]).spawn();
        editor.wait_for_stdout("ready");
        world.lazaret(&["run", "--", "true"]).ok();
        world.lazaret(&["trust"]).ok();
        let mut input = editor.take_stdin();
        writeln!(input).unwrap();
        editor.wait_for_stdout("edited");
        editor.signal(rustix::process::Signal::KILL);
        editor.wait();

        let link = world.home().join("link.yaml");
        for name in ["lazaret.yaml", link.to_str().unwrap()] {
            let named = world.lazaret(&["run", "--policy", name, "--", "true"]).output();
            assert_has(&named.stderr, "has changed since a sandbox could write it");
        }
        on_host(world, "rm lazaret.yaml");
        assert_eq!(world.lazaret(&["run", "--", "cat", "private"]).ok(), "");
    })
}

#[test]
fn sandbox_gains_nothing_by_the_policys_other_name_a_link_or_an_older_text() {
    isolated_as_each_user(|world| {
        world.policy("tasks: {agent: {files: {hide: [private]}}}");
        project(world, &[]);
        on_host(world, "ln -s $PWD/lazaret.yaml ~/link.yaml");
        let link = world.home().join("link.yaml");
        let assert_refused = |name: &str| {
            let named = world.lazaret(&["run", "--policy", name, "--", "true"]).output();
            assert_has(&named.stderr, "has changed since a sandbox could write it");
        };
        let edit = "sed s/private/other/ lazaret.yaml >";
        for (script, name) in [
            (format!("{edit} lazaret.yml"), "lazaret.yml"),
            (format!("{edit} x.yaml; ln -sf x.yaml lazaret.yaml"), link.to_str().unwrap()),
        ] {
            world.lazaret(&["trust"]).ok();
            world.lazaret(&["run", "--", "sh", "-ec", &script]).ok();
            assert_refused(name);
            on_host(world, "rm -f lazaret.y*ml; git checkout -q lazaret.yaml");
        }

        world.lazaret(&["trust"]).ok();
        let script = "echo ready; read x; git checkout -q lazaret.yaml";
        let mut run = world.lazaret(&["run", "--", "sh", "-c", script]).spawn();
        run.wait_for_stdout("ready");
        on_host(world, "sed -i s/private/private,more/ lazaret.yaml");
        world.lazaret(&["trust"]).ok();
        writeln!(run.take_stdin()).unwrap();
        run.wait();
        assert_refused("lazaret.yaml");
    })
}
