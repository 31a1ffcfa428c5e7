//! What is particular to `--isolation gvisor`. The other tests of the sandbox run under it too.

use lazaret_integration_tests::{Cmd, World, isolated, isolated_as_each_user, wait_until};
use rustix::process::Signal;

use super::{assert_has, on_host, shell_with};
use crate::tools::LOAD;
use crate::tools::own_cgroup::OwnCgroup;

const FLAG: [&str; 2] = ["--isolation", "gvisor"];

fn shell(world: &World, script: &str) -> Cmd {
    shell_with(world, &FLAG, script)
}

/// The host's processes that run gVisor's kernel.
fn kernels(world: &World) -> String {
    world.command("pgrep").args(["-f", "^runsc-sandbox"]).output().stdout
}

#[test]
fn command_runs_on_another_kernel_that_has_no_key_and_no_route() {
    isolated_as_each_user(|world| {
        let Some(()) = world.install_gvisor() else { return };
        world.write(".env", "KEY=real-key-0123456789");
        let secret = ["--allow", "api.example.com", "--secret", "KEY=api.example.com"];
        let run = shell_with(
            world,
            &[&FLAG[..], &secret].concat(),
            "cat /proc/version; echo ready; setsid sleep 590 & cat",
        );
        let run = run.env("KEY", "real-key-0123456789").spawn();
        run.wait_for_stdout("ready");

        // What code would have that broke out into gVisor's own processes.
        for pid in world.command("pgrep").args(["-f", "^runsc-"]).ok().lines() {
            let of = |file: &str| std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
            let seen =
                [of("environ"), of("cmdline"), of(&format!("root{}/.env", world.work().display()))]
                    .concat();
            assert!(!String::from_utf8_lossy(&seen).contains("real-key"));
            assert_eq!(
                String::from_utf8_lossy(&of("net/dev")).matches(':').count(),
                1,
                "more than loopback"
            );
            assert_has(&String::from_utf8_lossy(&of("status")), "Seccomp:\t2");
        }
        run.signal(Signal::KILL);
        wait_until("gVisor to end with Lazaret", || kernels(world).is_empty());
        assert!(!run.wait().stdout.contains(&world.read("/proc/version")));
    })
}

#[test]
fn protected_files_stay_as_they_are() {
    isolated_as_each_user(|world| {
        let Some(()) = world.install_gvisor() else { return };
        world.allow(&[]);
        on_host(world, "git init -q");
        let describe =
            "cat lazaret.yaml; stat -c '%a %Y' lazaret.yaml .git/hooks; ls -A . .git/hooks";
        let before = on_host(world, describe);
        let script = "chmod 777 lazaret.yaml .git/hooks; touch -d 2001-01-01 lazaret.yaml; echo >>lazaret.yaml; rm lazaret.yaml
            ln -L lazaret.yaml hard; mv .git/hooks .git/old; mv .git old; touch .git/hooks/x; ls /dev/gvisor";
        assert_eq!(shell(world, script).output().stdout, "");
        assert_eq!(on_host(world, describe), before);
    })
}

#[test]
fn output_goes_on_from_where_the_callers_file_is() {
    isolated(|world| {
        let Some(()) = world.install_gvisor() else { return };
        let run = format!("{} run --isolation gvisor -- echo second", world.binary().display());
        on_host(world, &format!("{{ echo first; {run}; echo third; }} >out"));
        assert_eq!(world.read("out"), "first\nsecond\nthird\n");
    })
}

#[test]
fn memory_cap_ends_the_whole_command() {
    isolated(|world| {
        let Some(((), cgroup)) = world.install_gvisor().zip(OwnCgroup::make(world)) else { return };
        world.policy("tasks: {agent: {isolation: gvisor, limits: {memory: 200MiB}}}");
        let run = cgroup.run(&["--", "python3", "-c", LOAD, "memory"]).output();
        assert_eq!((run.code, &*run.stdout), (137, ""), "{}", run.stderr);
        assert_has(&run.stderr, "at the memory cap");
    })
}

#[test]
fn what_gvisor_cannot_enforce_is_an_error_and_no_flag_turns_it_off() {
    isolated(|world| {
        let Some(()) = world.install_gvisor() else { return };
        for (keys, flags, why) in [
            ("nested: true", &FLAG, "`nested` cannot be had under gVisor"),
            (
                "monitor: {blocked_syscall: {action: kill}}",
                &FLAG,
                "cannot act on `blocked_syscall`",
            ),
            ("isolation: gVisor", &["--isolation", "namespaces"], "no flag can weaken"),
        ] {
            world.policy(&format!("tasks: {{agent: {{{keys}}}}}"));
            let run = shell_with(world, flags, "echo ran").output();
            assert_eq!((run.code, &*run.stdout), (125, ""));
            assert_has(&run.stderr, why);
        }
    })
}

#[test]
fn runsc_that_is_missing_planted_or_too_old_runs_nothing() {
    isolated(|world| {
        for folder in ["/usr/local/sbin", "/usr/local/bin"] {
            rustix::mount::mount("none", folder, "tmpfs", rustix::mount::MountFlags::empty(), c"")
                .unwrap();
        }
        if std::path::Path::new("/usr/bin/runsc").exists() {
            world.cover("/usr/bin/runsc", "");
        }
        world.write_script("bin/runsc", "#!/bin/sh\ntouch ran");
        let path = format!("{}/bin:/usr/bin", world.work().display());
        let planted = shell(world, "touch ran").env("PATH", path).output();
        assert_has(&planted.stderr, "gVisor is not installed");
        assert_has(&world.lazaret(&["doctor"]).output().stdout, "gap  gVisor");

        world.write_script(
            "/usr/local/bin/runsc",
            "#!/bin/sh\necho 'flag provided but not defined: -directfs'; exit 2",
        );
        let old = shell(world, "touch ran").output();
        assert_has(&old.stderr, "not defined: -directfs\nhelp: that takes a runsc from July 2024");
        assert_eq!((planted.code, old.code, world.work().join("ran").exists()), (125, 125, false));
    })
}

#[test]
fn doctor_tries_it() {
    isolated_as_each_user(|world| {
        let Some(()) = world.install_gvisor() else { return };
        assert_has(&world.lazaret(&["doctor"]).ok(), "ok   gVisor");
    })
}

#[test]
fn umask_a_closed_pipe_and_dev_are_as_outside() {
    isolated(|world| {
        let Some(()) = world.install_gvisor() else { return };
        let run = format!("{} run --isolation gvisor -- sh -c", world.binary().display());
        let script = format!(
            "umask 077; {run} ': >own; : >/dev/null; chmod 777 /dev; ! touch /dev/file'; stat -c %a own
            {{ {run} 'while :; do echo y; done' || echo $? >status; }} | head -n 1; cat status"
        );
        assert_eq!(on_host(world, &script), "600\ny\n141\n");
    })
}

#[test]
fn tool_cannot_start_a_program_through_a_listed_loader() {
    isolated(|world| {
        let Some(()) = world.install_gvisor() else { return };
        world.policy("tasks: {agent: {isolation: gvisor, tools: {t: {commands: ['sh ...'], spawns: [/usr/lib/]}}}}");
        let run = shell_with(
            world,
            &["--tool", "t"],
            "for loader in /lib*/ld-linux*; do $loader /usr/bin/id; done",
        )
        .output();
        assert_eq!((run.code, &*run.stdout), (126, ""));
    })
}

#[test]
fn unlisted_program_is_killed_where_its_path_misleads_the_tracer() {
    isolated(|world| {
        let Some(()) = world.install_gvisor() else { return };
        world.policy("tasks: {agent: {isolation: gvisor, tools: {t: {commands: ['bash ...']}}}}");
        // To the tracer, `self` is the tracer.
        std::os::unix::fs::symlink("/proc/self/fd/77", world.work().join("link")).unwrap();
        let run =
            world.run(&["--tool", "t", "--", "bash", "-c", "exec 77</usr/bin/id; ./link"]).output();
        assert_eq!((run.code, &*run.stdout), (137, ""));
        assert_has(&run.stderr, "add \"id\" to the `spawns`");
    })
}

#[test]
fn output_that_cannot_be_written_is_an_error_and_a_stalled_reader_no_hang() {
    isolated(|world| {
        let Some(()) = world.install_gvisor() else { return };
        let run = format!("{} run --isolation gvisor --", world.binary().display());
        let full = on_host(world, &format!("{run} echo lost 2>&1 >/dev/full || echo $?"));
        assert_has(
            &full,
            "cannot write the command's output: No space left on device (os error 28)\n125",
        );

        let script = format!(
            "mkfifo ../tmp/pipe; exec 3<>../tmp/pipe; {run} sh -c 'touch begun; exec yes' >&3 &
            until test -e begun; do sleep 0.1; done; sleep 1; kill $!; wait $! || echo $?"
        );
        assert_eq!(on_host(world, &script), "143\n");
    })
}
