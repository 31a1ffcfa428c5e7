//! A caller of the admin API's governed routes.

use std::path::PathBuf;

use lazaret_integration_tests::{Cmd, Gateway, Running, World};
use serde_json::{Value, json};

use super::REAL_KEY;

pub(super) struct Harness<'w> {
    pub(super) world: &'w World,
    pub(super) gateway: Gateway<'w>,
    pub(super) id: String,
    pub(super) folder: PathBuf,
}

/// What a call streamed, joined up.
#[derive(Debug, Default)]
pub(super) struct Ran {
    pub(super) stdout: String,
    pub(super) stderr: String,
    pub(super) end: Value,
}

impl<'w> Harness<'w> {
    pub(super) fn start(world: &'w World, wish: &Value) -> Self {
        Self::start_by(world, |args| world.lazaret(args), wish)
    }

    /// `lazaret` makes the gateway's command from its arguments.
    pub(super) fn start_by(
        world: &'w World,
        lazaret: impl Fn(&[&str]) -> Cmd,
        wish: &Value,
    ) -> Self {
        let admin = format!("unix:{}", world.home().join("admin.sock").display());
        let serve = lazaret(&["serve", "--listen", "127.0.0.1:0", "--admin", &admin]);
        let serve = serve.env("LAZARET_AUDIT", world.audit().path()).env("INDEX_KEY", REAL_KEY);
        let gateway = Gateway::start(world, serve.env("LAZARET_POLICY", world.policy_file()));
        let mut harness = Self { world, gateway, id: String::new(), folder: PathBuf::new() };
        harness.start_another(wish);
        harness
    }

    pub(super) fn start_another(&mut self, wish: &Value) {
        let started = self.json("POST", "", wish);
        self.id = started["id"].as_str().unwrap_or_else(|| panic!("{started}")).to_owned();
        self.folder = started["working_folder"].as_str().unwrap().into();
    }

    pub(super) fn request(&self, method: &str, path: &str) -> Cmd {
        let curl = self.world.command("curl").arg("--unix-socket");
        let curl = curl.arg(self.world.home().join("admin.sock"));
        curl.args(["-sN", "-X", method, &format!("http://admin/v1/governed{path}")])
    }

    /// `query` begins with the path.
    pub(super) fn files(&self, method: &str, query: &str) -> Cmd {
        self.request(method, &format!("/{}/files?path={query}", self.id))
    }

    fn curl(&self, method: &str, path: &str, body: &Value) -> Cmd {
        self.request(method, path).args(["-d", &body.to_string()])
    }

    pub(super) fn json(&self, method: &str, path: &str, body: &Value) -> Value {
        serde_json::from_str(&self.curl(method, path, body).ok()).unwrap()
    }

    pub(super) fn spawn(&self, call: &Value) -> Running {
        self.curl("POST", &format!("/{}/exec", self.id), call).spawn()
    }

    pub(super) fn call(&self, call: &Value) -> Ran {
        let mut ran = Ran::default();
        for line in self.spawn(call).wait().stdout.lines() {
            ran.end = serde_json::from_str(line).unwrap();
            ran.stdout += ran.end["stdout"].as_str().unwrap_or_default();
            ran.stderr += ran.end["stderr"].as_str().unwrap_or_default();
        }
        ran
    }

    pub(super) fn shell(&self, tool: &str, script: &str) -> Ran {
        self.call(&shell(tool, script))
    }
}

pub(super) fn last_line(call: Running) -> Value {
    serde_json::from_str(call.wait().stdout.lines().last().unwrap()).unwrap()
}

pub(super) fn shell(tool: &str, script: &str) -> Value {
    json!({"tool": tool, "command": ["sh", "-c", script]})
}
