//! The opening line and the closing summary.

use lazaret_integration_tests::{Reply, isolated_as_each_user};

use super::{assert_has, on_host, python, shell, shell_with};

#[test]
fn opening_line_says_what_is_reachable_and_swapped() {
    isolated_as_each_user(|world| {
        let flags = [
            "--allow",
            "GET api.example.com/v1/**",
            "--secret",
            "KEY=api.example.com",
            "--service",
            "db=5432",
        ];
        let run = shell_with(world, &flags, "true").env("KEY", "the-real-key").output();
        let line = "lazaret: task default can reach api.example.com, db:5432; swaps KEY (to api.example.com)\n";
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", line));
    })
}

#[test]
fn summary_comes_last_and_its_rule_allows_the_request() {
    isolated_as_each_user(|world| {
        let _docs = world.https("docs.example.com", |_| Reply::ok("page"));
        let script = "curl -s https://docs.example.com/guide https://docs.example.com/guide; getent hosts other.example; echo end >&2";
        let stderr = shell(world, script).output().stderr;
        let lines: Vec<_> = stderr.lines().collect();
        assert_eq!(lines[1], "end");
        assert_has(lines[2], "0 allowed, 2 refused");
        assert_has(lines[3], "2 × https://docs.example.com  not_allowed");
        assert_has(lines[5], "looked up, and not allowed: other.example");

        let rule = lines[4].split('\'').nth(1).unwrap();
        let status = "for page in guide other; do curl -so /dev/null -w '%{http_code} ' https://docs.example.com/$page; done";
        assert_eq!(shell_with(world, &["--allow", rule], status).ok(), "200 403 ");
    })
}

#[test]
fn summary_counts_a_failure_apart_and_blames_no_rule() {
    isolated_as_each_user(|world| {
        let script = "curl -s https://gone.example.com https://other.example.com";
        let stderr = shell_with(world, &["--allow", "gone.example.com"], script).output().stderr;
        assert_has(&stderr, "0 allowed, 1 refused, 1 failed; see");
        let failure = stderr.lines().find(|line| line.contains("upstream_dns")).unwrap();
        assert!(!failure.contains("--allow"), "{failure}");
    })
}

#[test]
fn summary_gives_a_raw_connections_port_and_rule() {
    isolated_as_each_user(|world| {
        let _server = world.decoy("203.0.113.9:7000");
        let speaks = "import socket; s = socket.create_connection(('203.0.113.9', 7000)); s.send(b'x\\0' * 9); print(s.recv(9))";
        let listens = speaks.replace("s.send(", "len(");
        for program in [speaks, &listens] {
            let stderr = python(world, &[], program).output().stderr;
            assert_has(&stderr, "1 × tcp://203.0.113.9:7000  not_allowed");
            assert_has(&stderr, "--allow 'tcp://203.0.113.9:7000'");
        }
        assert_has(&python(world, &["--allow", "tcp://203.0.113.9:7000"], &listens).ok(), "decoy");
    })
}

#[test]
fn observing_and_asking_are_announced() {
    isolated_as_each_user(|world| {
        let _docs = world.https("docs.example.com", |_| Reply::ok("page"));
        world.policy("tasks: {agent: {mode: observe, allow: [{url: api.example.com, ask: true}]}}");
        let stderr = shell(world, "curl -s https://docs.example.com/").output().stderr;
        for part in ["EVERY PUBLIC HOST", "`lazaret approve`", "1 let through only by"] {
            assert_has(&stderr, part);
        }
    })
}

#[test]
fn summary_names_changed_files_that_run_outside() {
    isolated_as_each_user(|world| {
        world.write(".envrc", "old");
        world.write(".vscode/tasks.json", "untouched");
        on_host(world, "git init -q");
        let script = r#"
            cp -p .envrc /tmp/old; printf new > .envrc; touch -r /tmp/old .envrc
            odd=$(printf 'a\033[2J'); mkdir .claude "$odd"; touch .claude/settings.json main.rs "$odd/.envrc"
            mkdir -p .git/modules/lib lib; touch .git/modules/lib/HEAD .git/modules/lib/config
            echo gitdir: x > lib/.git"#;
        let stderr = shell(world, script).output().stderr;
        let named: Vec<_> =
            stderr.lines().skip(2).map(str::trim).filter(|name| !name.starts_with('a')).collect();
        assert_eq!(
            named,
            [".claude/settings.json", ".envrc", ".git/modules/lib/config", "lib/.git"]
        );
        assert!(stderr.contains("[2J/.envrc") && !stderr.contains('\x1b'), "{stderr}");
    })
}

#[test]
fn audit_trail_is_in_the_state_folder_by_default() {
    isolated_as_each_user(|world| {
        world.lazaret(&["run", "--", "curl", "-s", "https://denied.example/"]).ok();
        assert_has(
            &on_host(world, "cat ~/.local/state/lazaret/audit/*"),
            r#""host":"denied.example""#,
        );
        assert_eq!(world.lazaret(&["run", "--audit", "-", "--", "true"]).output().code, 125);
    })
}

#[test]
fn opening_line_names_the_policy_in_use_and_the_one_passed_over() {
    isolated_as_each_user(|world| {
        world.allow(&["own.example"]);
        let other = world.write(world.home().join("mine.yaml"), "version: 1");
        world.write("odd\x1b/.env", "KEY=real");
        let run = world.lazaret(&["run", "--", "true"]).env("LAZARET_POLICY", &other).output();
        let named = format!("; policy {} (./lazaret.yaml is not used); hides odd", other.display());
        assert_has(&run.stderr, &named);
        assert!(!run.stderr.contains('\x1b'), "{}", run.stderr);
    })
}

#[test]
fn links_that_lead_out_of_a_shared_folder_are_named() {
    isolated_as_each_user(|world| {
        world.write(world.home().join("dotfiles/settings"), "mine\n");
        on_host(world, "mkdir ~/.agent; ln -s ../dotfiles/settings ~/.agent; ln -s /bin/sh gone .");
        world.policy("tasks: {agent: {files: {read: [~/.agent]}}}");
        let target = world.home().join("dotfiles/settings");
        let warning = format!("settings links to {}, which is not shared\n", target.display());
        assert_has(&shell(world, "true").output().stderr, &warning);

        world.policy("tasks: {agent: {files: {read: [~/.agent, ~/dotfiles]}}}");
        let run = shell(world, "cat ~/.agent/settings").output();
        assert_eq!((&*run.stdout, run.stderr.lines().count()), ("mine\n", 1));
    })
}

#[test]
fn summary_names_programs_that_take_a_place_and_shared_settings() {
    isolated_as_each_user(|world| {
        world.write(world.home().join(".claude.json"), "{}");
        world.write("node_modules/.bin/env", "");
        world.policy("tasks: {agent: {files: {write: [~/.claude.json]}}}");
        let script = r#"echo '{"mcpServers":{}}' > ~/.claude.json; mkdir bin
            touch node_modules/.bin/sh node_modules/.bin/own-linter bin/git"#;
        let path = format!("{}/bin:/usr/bin:/bin", world.work().display());
        let stderr = shell(world, script).env("PATH", path).output().stderr;
        let named: Vec<_> = stderr.lines().skip(2).map(str::trim).collect();
        let settings = world.home().join(".claude.json");
        assert_eq!(named, [settings.to_str().unwrap(), "bin/git", "node_modules/.bin/sh"]);
    })
}
