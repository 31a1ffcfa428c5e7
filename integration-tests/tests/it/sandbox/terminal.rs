//! A user at an interactive shell.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::Arc;

use lazaret_integration_tests::{World, isolated_as_each_user, wait_until};
use parking_lot::Mutex;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

const PROMPT: &str = "prompt> ";

/// Bash on a terminal of its own, with `lazaret` on its `PATH`.
pub(crate) struct Session {
    master: File,
    /// What has been shown since the last text that was expected.
    screen: Arc<Mutex<String>>,
    shell: Child,
}

impl Session {
    pub(crate) fn open(world: &World) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(openpt(flags).expect("a terminal"));
        unlockpt(&master).expect("to unlock it");
        let slave = || ioctl_tiocgptpeer(&master, flags).expect("its other end");
        let path = format!("{}/bin:/usr/bin:/bin", world.root().display());
        // A test run that was started in the background ignores Ctrl-C, and its children would too.
        let bash = world.command("env").args([
            "--default-signal",
            "setsid",
            "--ctty",
            "bash",
            "--norc",
            "--noediting",
            "-i",
        ]);
        let mut bash = bash.env("PATH", path).env("PS1", PROMPT).into_std();
        let shell = bash.stdin(slave()).stdout(slave()).stderr(slave()).spawn().expect("bash");

        let screen = Arc::<Mutex<String>>::default();
        let (mut output, shown) = (master.try_clone().expect("a second handle"), screen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let text = String::from_utf8_lossy(&chunk[..length]);
                eprint!("{text}");
                shown.lock().push_str(&text);
            }
        });
        let session = Self { master, screen, shell };
        session.resize(24, 80).expect(PROMPT);
        session
    }

    pub(crate) fn send(&self, keys: &str) -> &Self {
        (&self.master).write_all(keys.as_bytes()).expect("to type");
        self
    }

    /// Runs a script in the sandbox, and waits until it has printed `ready`.
    fn start(&self, world: &World, script: &str, rest_of_line: &str) -> &Self {
        world.write("script", script);
        self.send(&format!("lazaret run -- bash script{rest_of_line}\n")).expect("ready")
    }

    fn resize(&self, ws_row: u16, ws_col: u16) -> &Self {
        tcsetwinsize(&self.master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })
            .expect("to resize");
        self
    }

    /// What has been shown since the last text that was expected.
    pub(crate) fn unread(&self) -> String {
        self.screen.lock().clone()
    }

    #[track_caller]
    pub(crate) fn expect(&self, text: &str) -> &Self {
        wait_until(text, || {
            let mut screen = self.screen.lock();
            screen.find(text).map(|start| drop(screen.drain(..start + text.len()))).is_some()
        });
        self
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

#[test]
fn command_has_a_terminal_that_follows_the_callers_size() {
    isolated_as_each_user(|world| {
        let script = "trap 'stty size; exit' WINCH; stty size < /dev/tty >&2; echo ready; read x; echo got $x; while :; do sleep 0.1; done";
        let session = Session::open(world);
        world.write("script", script);
        session.send("lazaret run -- bash script\n").expect("24 80").expect("ready");
        session.send("typo\x7fed\n").expect("got typed").resize(50, 132).expect("50 132");
    })
}

#[test]
fn interrupt_key_ends_the_command_and_modes_are_restored() {
    isolated_as_each_user(|world| {
        let session = Session::open(world);
        session.send("before=$(stty -g)\n").expect(PROMPT);
        // Bash would lose an interrupt that came between its `echo` and its `exec`.
        let idle =
            "import signal; signal.signal(2, signal.SIG_DFL); print('ready'); signal.pause()";
        session
            .start(world, &format!("stty -echo; exec python3 -c \"{idle}\""), "")
            .send("\x03")
            .expect(PROMPT);
        session.send("echo status $?; test $before = $(stty -g); echo modes $?\n");
        session.expect("status 130").expect("modes 0");
    })
}

#[test]
fn job_can_be_stopped_and_continued() {
    isolated_as_each_user(|world| {
        let session = Session::open(world);
        session
            .start(world, "echo ready; read x; echo got $x", "")
            .send("\x1a")
            .expect("Stopped")
            .expect(PROMPT);
        session.send("bg\n").expect(PROMPT).send("echo shell $((1 + 1))\n").expect("shell 2");
        session
            .send("fg\n")
            .expect("lazaret run")
            .send("again\n")
            .expect("got again")
            .expect(PROMPT);
    })
}

#[test]
fn command_cannot_stop_lazaret_by_stopping_itself() {
    isolated_as_each_user(|world| {
        let session = Session::open(world);
        session.start(world, "echo ready; kill -STOP $$; echo carried on", "").expect("carried on");
    })
}

#[test]
fn shell_inside_has_job_control() {
    isolated_as_each_user(|world| {
        let session = Session::open(world);
        session.send("lazaret run -- env PS1=in$((1 + 1)) bash --norc -i\n").expect("in2");
        session.send("sh -c 'echo $((6 * 7)); exec sleep 987654'\n").expect("42");
        session
            .send("\x1a")
            .expect("Stopped")
            .expect("in2")
            .send("exit\n")
            .expect("in2")
            .send("exit\n")
            .expect(PROMPT);
    })
}

#[test]
fn pipeline_gets_plain_bytes_and_typed_lines() {
    isolated_as_each_user(|world| {
        let session = Session::open(world);
        session.start(world, "echo ready >&2; cat", " > out").send("one\n\x04").expect(PROMPT);
        assert_eq!(world.read("out"), "one\n");
    })
}

#[test]
fn command_with_piped_input_can_still_ask_at_the_terminal() {
    isolated_as_each_user(|world| {
        let session = Session::open(world);
        let script = "read -s -p ready x < /dev/tty; echo got $x";
        session.start(world, script, " < /dev/null").send("hidden\n").expect("got hidden");
    })
}

#[test]
fn command_cannot_type_into_the_callers_terminal() {
    isolated_as_each_user(|world| {
        let script = r#"echo ready; python3 -c '
import fcntl, termios
for key in b"touch typed\n":
    fcntl.ioctl(0, termios.TIOCSTI, bytes([key]))'"#;
        let session = Session::open(world);
        session.start(world, script, "").expect("PermissionError").expect(PROMPT);
        session.send("echo $((6 * 7))\n").expect("42");
        assert!(!world.work().join("typed").exists());
    })
}

#[test]
fn stop_key_also_stops_a_process_that_ignores_it() {
    isolated_as_each_user(|world| {
        let session = Session::open(world);
        let script =
            "setsid sh -c 'while :; do echo >>ticks; sleep 0.05; done' & echo ready; read x";
        session.start(world, script, "");
        wait_until("a tick", || world.work().join("ticks").exists());
        session.send("\x1a").expect("Stopped").expect(PROMPT);
        let ticks = || world.read("ticks").len();
        wait_until("the ticks to cease", || {
            let before = ticks();
            std::thread::sleep(std::time::Duration::from_secs(2));
            ticks() == before
        });
        let stopped_at = ticks();
        session.send("fg\n");
        wait_until("them to go on", || ticks() > stopped_at + 2);
    })
}

#[test]
fn interrupt_key_discards_what_was_typed_and_a_line_can_be_erased() {
    isolated_as_each_user(|world| {
        let session = Session::open(world);
        let script =
            "trap 'echo caught' INT; sh -c 'echo ready; exec sleep 590'; read x; echo \"got <$x>\"";
        session.start(world, script, "").send("ahead\n").expect("ahead").send("half");
        // Until the line before it is read, gVisor echoes nothing more.
        std::thread::sleep(std::time::Duration::from_millis(300));
        session.send("\x03").expect("caught").send("wrong\x15right\n").expect("got <right>");
    })
}
