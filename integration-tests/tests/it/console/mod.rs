//! The admin API, `lazaret approve`, and the console.

mod access;
mod api;
mod approve;
mod browser;
mod client;
mod control;
mod document;
mod events;
mod page;
mod page_gateway;
mod page_safety;
mod principals;
mod screenshot;

use lazaret_integration_tests::{Cmd, Gateway, Origin, Reply, Running, World};

pub(crate) use self::client::Admin;

const API: &str = "api.example.com";
const API_URL: &str = "https://api.example.com/";
const TOKEN: &str = "an-admin-token-for-tests";
const REAL_KEY: &str = "the-real-key-0123456789";

/// An origin, and a task that may read from it and must ask before it posts.
fn origin(world: &World) -> Origin {
    world.write("key", REAL_KEY);
    world.policy(&policy(world, ""));
    world.https(API, |_| Reply::ok("hello"))
}

fn policy(world: &World, more_rules: &str) -> String {
    let key = world.work().join("key");
    format!(
        "
        secrets:
          API_KEY: {{from: 'file:{}', to: [{API}]}}
        tasks:
          agent:
            secrets: [API_KEY]
            limits: {{upload: 1MiB}}
            allow: [GET {API}, {{url: {API}, methods: [POST], ask: true}}, {more_rules}]
        ",
        key.display()
    )
}

/// A gateway with its admin API on TCP.
fn gateway(world: &World) -> (Gateway<'_>, Admin<'_>) {
    let gateway = world.serve_with(|serve| {
        serve.args(["--explain", "--admin", "127.0.0.1:0"]).env("LAZARET_ADMIN_TOKEN", TOKEN)
    });
    let admin = Admin::of(world, &gateway.process, TOKEN);
    (gateway, admin)
}

/// Starts a POST that is held. Its output ends with the status.
fn post(curl: Cmd, path: &str) -> Running {
    curl.args(["-sSg", "-d", "x", "-w", " %{http_code}", &format!("https://{API}{path}")]).spawn()
}

/// A `run` whose shell takes commands from the test.
pub(crate) struct Shell {
    pub(crate) process: Running,
    input: std::process::ChildStdin,
    commands: usize,
}

impl Shell {
    fn start(world: &World, flags: &[&str]) -> Self {
        Self::of(world.run(flags))
    }

    pub(crate) fn of(run: Cmd) -> Self {
        Self::started_by(run.args(["--", "sh"]))
    }

    pub(crate) fn started_by(command: Cmd) -> Self {
        let mut process = command.spawn();
        let mut shell = Self { input: process.take_stdin(), process, commands: 0 };
        shell.run("true");
        shell
    }

    /// Returns what the command printed, on one line.
    pub(crate) fn run(&mut self, command: &str) -> String {
        use std::io::Write;
        self.commands += 1;
        let mark = format!("[command {}]", self.commands);
        writeln!(self.input, "echo \"{mark}\" $({command} 2>&1)").expect("to reach the shell");
        self.process.wait_for_stdout(&mark).replace(&mark, "").trim().to_owned()
    }

    /// Returns what Lazaret said.
    pub(crate) fn end(self) -> String {
        drop(self.input);
        let finished = self.process.wait();
        assert_eq!(finished.code, 0);
        finished.stderr
    }
}
