//! Streams, signals, exit statuses and death.

use lazaret_integration_tests::{isolated_as_each_user, wait_until};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::{assert_has, on_host, shell};

/// The state letters of the processes whose arguments are `sleep 987654`.
fn sleepers() -> String {
    let processes = std::fs::read_dir("/proc").expect("/proc").flatten().map(|entry| entry.path());
    let state = |process: std::path::PathBuf| {
        let arguments = std::fs::read(process.join("cmdline")).ok()?;
        let stat = std::fs::read_to_string(process.join("stat")).ok()?;
        stat.rsplit_once(") ")?.1.chars().next().filter(|_| arguments == b"sleep\x00987654\0")
    };
    processes.filter_map(state).collect()
}

#[test]
fn exit_status_is_the_commands() {
    isolated_as_each_user(|world| {
        world.write("data", "");
        let code = |command: &[&str]| world.run(&["--"]).args(command).output().code;
        assert_eq!(code(&["sh", "-c", "exit 7"]), 7);
        assert_eq!(code(&["sh", "-c", "kill -TERM $$"]), 143);
        assert_eq!(code(&["./data"]), 126);
        assert_eq!(code(&["no-such-program"]), 127);
        assert_eq!(world.run(&["--allow", "not a rule", "--", "true"]).output().code, 125);
    })
}

#[test]
fn streams_pass_untouched() {
    isolated_as_each_user(|world| {
        let input = "a line\r\n".repeat(100_000);
        let run = shell(world, "cat; echo oops >&2").stdin(input.clone()).output();
        assert!(run.stdout == input);
        assert_has(&run.stderr, "\noops\n");
        let piped = format!("{} run -- yes | head -1", world.binary().display());
        assert_eq!(on_host(world, &piped), "y\n");
    })
}

#[test]
fn input_file_is_consumed_only_as_far_as_it_was_read() {
    isolated_as_each_user(|world| {
        world.write("lines", "one\ntwo\n");
        let script = format!(
            "({} run -- sh -c 'read x; echo got $x'; cat) < lines",
            world.binary().display()
        );
        assert_eq!(on_host(world, &script), "got one\ntwo\n");
    })
}

#[test]
fn arguments_need_not_be_text() {
    isolated_as_each_user(|world| {
        use std::os::unix::ffi::OsStrExt;
        let name = std::ffi::OsStr::from_bytes(b"caf\xe9");
        world.write(std::path::Path::new(name).join(".env"), "KEY=real");
        assert_eq!(shell(world, r#"cat "$0/.env""#).arg(name).ok(), "");
    })
}

#[test]
fn limit_on_open_files_is_the_callers() {
    isolated_as_each_user(|world| {
        let script =
            format!("ulimit -Sn 300; {} run -- sh -c 'ulimit -Sn'", world.binary().display());
        assert_eq!(on_host(world, &script), "300\n");
    })
}

#[test]
fn signals_reach_the_command() {
    isolated_as_each_user(|world| {
        let signals = [
            ("TERM", Signal::TERM),
            ("INT", Signal::INT),
            ("HUP", Signal::HUP),
            ("USR1", Signal::USR1),
        ];
        for (name, signal) in signals {
            let program = format!(
                "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [s.SIG{name}]); print('ready', flush=True); s.sigwait([s.SIG{name}]); exit(3)"
            );
            let run = super::python(world, &[], &program).spawn();
            run.wait_for_stdout("ready");
            run.signal(signal);
            assert_eq!(run.wait().code, 3, "{name}");
        }
    })
}

#[test]
fn nothing_outlives_the_command() {
    isolated_as_each_user(|world| {
        let mut run = shell(world, "setsid sleep 987654 & cat").spawn();
        wait_until("the daemon", || !sleepers().is_empty());
        drop(run.take_stdin());
        assert_eq!(run.wait().code, 0);
        assert_eq!(sleepers(), "");
    })
}

#[test]
fn sandbox_dies_when_lazaret_is_killed() {
    isolated_as_each_user(|world| {
        let run = shell(world, "trap '' HUP TERM; setsid sleep 987654 & sleep 987654").spawn();
        wait_until("both processes", || sleepers().len() == 2);
        run.signal(Signal::KILL);
        wait_until("their end", || sleepers().is_empty());
    })
}

#[test]
fn stop_signal_stops_the_command_with_lazaret() {
    isolated_as_each_user(|world| {
        // In a group of its own with a parent outside, as a shell starts a job.
        let mut command = world.run(&["--", "sleep", "987654"]).into_std();
        let mut run =
            std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().unwrap();
        let send = |signal| kill_process(Pid::from_child(&run), signal).unwrap();
        wait_until("the command", || sleepers() == "S");
        send(Signal::TSTP);
        let (_, status) =
            waitpid(Some(Pid::from_child(&run)), WaitOptions::UNTRACED).unwrap().unwrap();
        assert!(status.stopped());
        assert_eq!(sleepers(), "T");
        send(Signal::CONT);
        wait_until("the command to go on", || sleepers() == "S");
        send(Signal::TERM);
        assert_eq!(run.wait().unwrap().code(), Some(143));
    })
}

#[test]
fn interrupted_processes_may_clean_up_and_those_that_are_killed_are_named() {
    isolated_as_each_user(|world| {
        world.write(
            "hook",
            "trap 'sleep 0.5; touch restored; exit' TERM; touch ready; while :; do sleep 0.1; done",
        );
        let script = "sh hook & until test -e ready; do sleep 0.1; done; kill -TERM $! $$";
        assert_eq!(shell(world, script).output().code, 143);
        assert!(world.work().join("restored").exists());

        let left =
            shell(world, "sleep 999 & until grep -q sleep /proc/$!/comm; do :; done").output();
        assert!(left.stderr.ends_with("still running when the command ended, and killed: sleep\n"));
    })
}

#[test]
fn init_sleeps_while_the_ended_command_is_not_yet_reaped() {
    isolated_as_each_user(|world| {
        // A tracer hears of the end first, which keeps init waiting for as long as the test likes.
        let tracer = "
import ctypes, os, subprocess, sys, time
run = subprocess.Popen([sys.argv[1], 'run', '--', 'sh', '-c', 'echo; read line; exit 3'], stdin=-1, stdout=-1)
run.stdout.readline()
child = lambda parent: int(subprocess.check_output(['pgrep', '-P', str(parent)]))
init = child(child(run.pid))
command, PTRACE_SEIZE, WALL = child(init), 0x4206, 0x40000000
assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, command, None, None) == 0
run.stdin.close()
os.waitid(os.P_PID, command, os.WEXITED | os.WNOWAIT | WALL)
states = (time.sleep(0.01) or open(f'/proc/{init}/stat').read().rsplit(')')[-1].split()[0] for _ in range(1000))
has_slept = 'S' in states
os.waitpid(command, WALL)
print(has_slept, run.wait())";
        let python = world.command("python3").args(["-c", tracer]).arg(world.binary());
        assert_eq!(python.ok(), "True 3\n");
    })
}
