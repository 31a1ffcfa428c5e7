//! The private `HOME`.

use lazaret_integration_tests::isolated_as_each_user;

use super::{assert_has, on_host, shell, shell_with};

#[test]
fn home_is_private_and_kept_for_each_task_and_folder() {
    isolated_as_each_user(|world| {
        world.write(world.home().join(".ssh/id_rsa"), "real");
        world.write("other/.keep", "");
        world.policy("tasks: {one: {}, two: {}}");
        let list = |task| shell_with(world, &["--task", task], "ls -AI .pki ~; touch ~/note");
        assert_eq!(list("one").ok(), "");
        assert_eq!(list("one").ok(), "note\n");
        assert_eq!(list("two").ok(), "");
        assert_eq!(list("one").current_dir(world.work().join("other")).ok(), "");
        assert!(!world.home().join("note").exists());
    })
}

#[test]
fn fresh_discards_home_and_follows_no_link() {
    isolated_as_each_user(|world| {
        world.write("precious/file", "kept");
        shell(
            world,
            "ln -s $PWD/precious ~/link; mkdir -p ~/a/b; touch ~/a/b/c; chmod 0 ~/a/b ~/a",
        )
        .ok();
        assert_eq!(shell_with(world, &["--fresh"], "ls -AI .pki ~").ok(), "");
        assert_eq!(world.read("precious/file"), "kept");
    })
}

#[test]
fn fresh_leaves_a_home_that_is_in_use() {
    isolated_as_each_user(|world| {
        let first = shell(world, "echo ready; cat").spawn();
        first.wait_for_stdout("ready");
        world.lazaret(&["run", "--", "true"]).ok();
        let fresh = world.lazaret(&["run", "--fresh", "--", "true"]).output();
        assert_eq!(fresh.code, 125);
        assert_has(&fresh.stderr, "another sandbox");
    })
}

#[test]
fn link_left_in_home_does_not_redirect_the_next_runs_mounts() {
    isolated_as_each_user(|world| {
        let outside = world.root().join("tmp");
        shell(world, &format!("ln -s {} ~/tools", outside.display())).ok();
        world.write_script(world.home().join("tools/bin/hello"), "#!/bin/sh\necho hello");
        let path = format!("{}/tools/bin:/usr/bin:/bin", world.home().display());
        assert_eq!(shell(world, "hello").env("PATH", path).ok(), "hello\n");
        assert_eq!(on_host(world, "ls -A ../tmp"), "");
    })
}

#[test]
fn working_folder_may_lie_in_the_home_folder() {
    isolated_as_each_user(|world| {
        world.write(world.home().join("code/app/main.rs"), "");
        world.write(world.home().join("code/other/main.rs"), "");
        let run = shell(world, "ls ..; touch made").current_dir(world.home().join("code/app"));
        assert_eq!(run.ok(), "app\n");
        assert!(world.home().join("code/app/made").exists());
    })
}

#[test]
fn what_the_command_writes_in_home_is_named_once() {
    isolated_as_each_user(|world| {
        let write = || shell(world, "mkdir -p ~/patches ~/.cache ~/go").output().stderr;
        assert_has(&write(), "the command wrote ~/patches in its private HOME, which is /");
        assert_eq!(write().lines().count(), 1);
    })
}

#[test]
fn nodes_compile_cache_outlasts_the_run_and_no_tool_sees_it() {
    isolated_as_each_user(|world| {
        world.policy("tasks: {agent: {tools: {list: {commands: ['ls ...']}}}}");
        world.write("package.json", "{}");
        let run = |script| shell(world, script).ok();
        run("mkdir -p /tmp/node-compile-cache/v24; echo code >/tmp/node-compile-cache/v24/npm");
        assert_eq!(run("cat /tmp/node-compile-cache/v24/npm"), "code\n");
        let tool = world.run(&["--tool", "list", "--", "ls", "/tmp"]).ok();
        assert!(!tool.contains("node-compile-cache"), "{tool}");
    })
}

#[test]
fn planted_link_does_not_tell_whether_a_path_of_the_host_exists() {
    isolated_as_each_user(|world| {
        world.write(world.home().join("diary"), "");
        world.write(
            world.home().join(".config/pnpm/rc"),
            "node-linker=hoisted\nstore-dir=/srv/store\n",
        );
        let seen_with = |target: &str| {
            let target = world.home().join(target);
            let plant =
                format!("ln -sf {0} package.json; ln -sf {0} pnpm-lock.yaml", target.display());
            shell(world, &plant).ok();
            let run = shell(world, "readlink /srv/store; cat ~/.config/pnpm/rc; true").output();
            (run.stdout, run.stderr.contains("pnpm/rc"))
        };
        assert_has(&seen_with("diary").0, "/.pnpm-store");
        assert_eq!(seen_with("diary"), seen_with("missing"));

        world.write(world.home().join("diary"), "storeDir: /srv/hidden-store/v10");
        let plant = format!(
            "mkdir node_modules; ln -s {}/diary node_modules/.modules.yaml",
            world.home().display()
        );
        shell(world, &plant).ok();
        assert_eq!(shell(world, "printenv pnpm_config_store_dir").ok(), "/srv/store\n");
    })
}
