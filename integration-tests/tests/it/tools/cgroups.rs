//! The caps on memory, CPU and processes, with the host's version of cgroups.

use lazaret_integration_tests::{Running, World, isolated_as_each_user, wait_until};
use rustix::mount::{MountFlags, mount};
use rustix::process::Signal;

use super::own_cgroup::OwnCgroup;
use super::{LOAD, assert_has, caps_reached, task};

const ALL: &str = "limits: {memory: 256MiB, cpu: 0.9, pids: 64, disk: 8MiB}";

/// Signals the one child of this `lazaret run`.
fn signal_keeper(world: &World, run: &Running, signal: &str) {
    let keeper = world.command("pgrep").args(["-P", &run.id().to_string()]).ok();
    world.command("kill").args([signal, keeper.trim()]).ok();
}

#[test]
fn fork_bomb_is_held_to_the_tighter_of_its_tools_and_tasks_caps() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        task(
            world,
            r#"{limits: {pids: 20}, tools: {t: {commands: ["python3 ..."], limits: {pids: 10}}}}"#,
        );
        assert_eq!(cgroup.run(&["--", "python3", "-c", LOAD, "forks"]).ok(), "20\n");
        let run = cgroup.run(&["--tool", "t", "--", "python3", "-c", LOAD, "forks"]).output();
        assert_eq!(run.stdout, "10\n");
        assert_has(&run.stderr, "at the pids cap");
        assert_eq!(caps_reached(world), ["pids", "pids"]);
        assert!(cgroup.is_empty());
    })
}

#[test]
fn memory_hog_is_killed_and_its_parent_goes_on() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        task(world, "limits: {memory: 48MiB}");
        let script = r#"python3 -c "print('small')"; python3 -c "$0" memory; echo $?"#;
        assert_eq!(cgroup.run(&["--", "sh", "-c", script, LOAD]).ok(), "small\n137\n");
        assert_eq!(caps_reached(world), ["memory"]);
        assert!(cgroup.is_empty());
    })
}

#[test]
fn busy_loop_gets_only_its_share() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        task(world, "limits: {cpu: 0.1}");
        // A busy machine can only lower it.
        let share = cgroup.run(&["--", "python3", "-c", LOAD, "cpu"]).ok();
        assert!(share.trim().parse::<f64>().unwrap() < 0.25, "{share}");
        assert_eq!(caps_reached(world), ["cpu"]);
        assert!(cgroup.is_empty());
    })
}

#[test]
fn nothing_is_left_after_lazaret_is_killed() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        task(world, ALL);
        let mounts = || std::fs::read_to_string("/proc/self/mountinfo").unwrap();
        let before = mounts();
        let run =
            cgroup.run(&["--", "sh", "-c", "setsid sleep 590 & echo started; sleep 590"]).spawn();
        run.wait_for_stdout("started");
        assert_eq!(cgroup.children().len(), cgroup.hierarchies());
        signal_keeper(world, &run, "-TERM");
        run.signal(Signal::KILL);
        wait_until("the sandbox's processes and cgroups to go", || cgroup.is_empty());
        assert_eq!(mounts(), before);
    })
}

#[test]
fn cgroup_of_a_killed_keeper_goes_with_a_later_run() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        task(world, "limits: {pids: 20}");
        let run = cgroup.run(&["--", "sh", "-c", "echo started; sleep 590"]).spawn();
        run.wait_for_stdout("started");
        signal_keeper(world, &run, "-KILL");
        assert_eq!(run.wait().code, 125);
        let [left] = &cgroup.children()[..] else { panic!("not one cgroup") };
        wait_until("its processes to die", || world.read(left.join("cgroup.procs")).is_empty());
        world.command("touch").args(["-d", "2 minutes ago"]).arg(left).ok();
        cgroup.run_beside(left).ok();
        assert!(cgroup.is_empty());
    })
}

#[test]
fn inner_sandbox_cannot_get_at_its_cgroup() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        task(world, "{nested: true, limits: {pids: 20}}");
        let script = "for flags in -Urm -UrmC; do
            unshare $flags sh -c 'echo inside; mount -t cgroup -o pids none /tmp && echo mounted'; done";
        assert_eq!(cgroup.run(&["--", "sh", "-c", script]).output().stdout, "inside\n");
    })
}

#[test]
fn doctor_reports_each_cap() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        let report = cgroup.lazaret(&["doctor"]).ok();
        for control in ["tools", "memory cap", "cpu cap", "pids cap", "other caps"] {
            assert_has(&report, &format!("ok   {control}"));
        }
        assert!(cgroup.is_empty());
    })
}

#[test]
fn demo_shows_a_refused_command_and_a_contained_fork_bomb() {
    isolated_as_each_user(|world| {
        let Some(cgroup) = OwnCgroup::make(world) else { return };
        let shown = cgroup.lazaret(&["demo"]).ok();
        assert_has(&shown, "✓ 126 not_allowed");
        assert_has(&shown, "✓ contained: it stopped at 12 processes");
        assert!(cgroup.is_empty());
    })
}

#[test]
fn cap_that_cannot_be_enforced_is_an_error_with_its_fix() {
    isolated_as_each_user(|world| {
        // These mounts belong to the test's own namespace.
        for folder in ["/sys/fs/cgroup", "/run"] {
            mount("none", folder, "tmpfs", MountFlags::RDONLY, c"").unwrap();
        }
        task(world, ALL);
        let run = world.run(&["--", "echo", "ran"]).output();
        assert_eq!((run.code, run.stdout.as_str()), (125, ""));
        assert_has(&run.stderr, "cannot enforce the memory cap");
        assert_has(&run.stderr, "help: ");
        assert_has(&world.lazaret(&["doctor"]).ok(), "gap  pids cap");
    })
}
