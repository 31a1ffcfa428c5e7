//! The caps that need no cgroup: time, disk and output.

use lazaret_integration_tests::isolated_as_each_user;

use super::{LOAD, assert_has, caps_reached, run_tool, task};

#[test]
fn time_cap_ends_a_command_that_ignores_signals() {
    isolated_as_each_user(|world| {
        task(
            world,
            r#"{limits: {time: 1h}, tools: {t: {commands: ["sh ..."], spawns: [sleep, setsid], limits: {time: 1s}}}}"#,
        );
        let script = "trap '' TERM HUP INT; setsid sleep 590 & sleep 590";
        let run = run_tool(world, &["sh", "-c", script]).output();
        assert_eq!((run.code, caps_reached(world)), (124, vec!["time".into()]));
        assert_has(&run.stderr, "killed at the time cap");
        assert_eq!(world.command("pgrep").args(["-x", "sleep"]).output().stdout, "");
    })
}

#[test]
fn scratch_folders_share_one_disk_cap() {
    isolated_as_each_user(|world| {
        task(world, "limits: {disk: 8MiB}");
        let fill = ["--", "python3", "-c", LOAD, "disk", "/tmp", "/var/tmp", "/dev/shm", "/run"];
        assert_eq!(world.run(&fill).ok(), "8\n");
        assert_eq!(caps_reached(world), ["disk"]);
    })
}

#[test]
fn empty_files_count_too() {
    isolated_as_each_user(|world| {
        task(world, "limits: {disk: 1MiB}");
        let run =
            world.run(&["--", "sh", "-c", "cd /tmp; seq 5000 | xargs touch 2>&-; ls | wc -l"]);
        assert!(run.ok().trim().parse::<u32>().unwrap() < 600);
        assert_eq!(caps_reached(world), ["disk"]);
    })
}

#[test]
fn full_home_ends_the_command_and_can_still_be_cleared() {
    isolated_as_each_user(|world| {
        task(world, "limits: {disk: 8MiB}");
        let fill = r#"python3 -c "$0" disk ~; sleep 590"#;
        assert_eq!(world.run(&["--", "sh", "-c", fill, LOAD]).output().code, 137);
        assert_eq!(caps_reached(world), ["disk"]);
        world.run(&["--", "sh", "-c", "sleep 0.5; rm ~/filler*"]).ok();
    })
}

#[test]
fn no_file_in_the_working_folder_outgrows_the_disk_cap() {
    isolated_as_each_user(|world| {
        task(world, "limits: {disk: 1MiB}");
        let run = world.run(&["--", "sh", "-c", "head -c 16M /dev/zero >large; exit"]).output();
        assert_eq!((run.code, caps_reached(world)), (153, vec!["disk".into()]));
        assert_eq!(world.read("large").len(), 1 << 20);
    })
}

#[test]
fn output_is_cut_at_the_cap_on_both_streams_together() {
    isolated_as_each_user(|world| {
        task(
            world,
            r#"{limits: {output: 1000}, tools: {t: {commands: ["sh ..."], spawns: [head, sleep], limits: {output: 1MiB}}}}"#,
        );
        let exact = run_tool(world, &["sh", "-c", "head -c 1000 /dev/zero"]).ok();
        assert_eq!((exact.len(), caps_reached(world).len()), (1000, 0));
        let script = "head -c 600 /dev/zero >&2; head -c 1M /dev/zero; sleep 590";
        let run = run_tool(world, &["sh", "-c", script]).output();
        assert_eq!(run.stdout.len() + run.stderr.matches('\0').count(), 1000);
        assert_eq!((run.code, caps_reached(world)), (137, vec!["output".into()]));
    })
}

#[test]
fn output_to_a_terminal_is_capped_too() {
    isolated_as_each_user(|world| {
        task(world, "limits: {output: 1000}");
        let on_terminal =
            world.command("python3").args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]);
        let run = on_terminal.arg(world.binary()).args(["run", "--policy", "lazaret.yaml", "--"]);
        let shown = run.args(["sh", "-c", "head -c 1M /dev/zero; sleep 590"]).ok();
        assert_eq!(shown.matches('\0').count(), 1000);
        assert_has(&shown, "killed at the output cap");
    })
}

#[test]
fn home_cannot_creep_past_the_cap_by_quick_commands() {
    isolated_as_each_user(|world| {
        task(world, "limits: {disk: 1MiB}");
        let add = |name| {
            world.run(&["--", "sh", "-c", &format!("head -c 600K /dev/zero >~/{name}")]).output()
        };
        (0..2).for_each(|name| drop(add(name)));
        assert_eq!(caps_reached(world), ["disk"]);
        // One may be killed before it has written much.
        let refused = (2..8).map(add).find(|run| run.code == 125).expect("a refusal");
        assert_has(&refused.stderr, "gone on growing past the disk cap");
        world.run(&["--fresh", "--", "true"]).ok();
    })
}

#[test]
fn closed_folder_does_not_hide_the_size_of_home() {
    lazaret_integration_tests::isolated_unprivileged(|world| {
        task(world, "limits: {disk: 1MiB}");
        world.run(&["--", "sh", "-c", "mkdir -m 0 ~/closed"]).output();
        assert_has(&world.run(&["--", "true"]).output().stderr, "HOME is closed");
    })
}
