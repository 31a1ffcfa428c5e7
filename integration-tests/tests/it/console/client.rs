//! Calls the admin API with curl, and holds each answer to the OpenAPI document.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use lazaret_integration_tests::{Cmd, Running, World, wait_for};
use serde_json::Value;

use super::document;

pub(crate) struct Admin<'w> {
    world: &'w World,
    pub(crate) url: String,
    options: Vec<String>,
}

impl<'w> Admin<'w> {
    /// The API whose URL the process printed.
    pub(crate) fn of(world: &'w World, process: &Running, token: &str) -> Self {
        let line = process.wait_for_stderr("console at ");
        let url = line.split([' ', '#']).find(|word| word.starts_with("http")).expect("a URL");
        let options = vec!["-H".into(), format!("Authorization: Bearer {token}")];
        Self { world, url: url.trim_end_matches('/').into(), options }
    }

    pub(crate) fn on_socket(world: &'w World, path: &str) -> Self {
        let options = vec!["--unix-socket".into(), path.into()];
        Self { world, url: "http://localhost".into(), options }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.url.split_once("://").and_then(|(_, rest)| rest.parse().ok()).expect("an address")
    }

    /// The status and the body, whatever they are.
    pub(crate) fn curl(&self, path: &str, args: &[&str]) -> (u16, String) {
        let curl = self.world.command("curl").args(["-sSg", "-w", "\n%{http_code}"]);
        let output = curl.args(&self.options).args(args).arg(format!("{}{path}", self.url)).ok();
        let (body, status) = output.rsplit_once('\n').expect("a status");
        (status.parse().expect("a status"), body.to_owned())
    }

    #[track_caller]
    pub(crate) fn call(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let args = ["-X", method, "--data-raw", body];
        let (status, text) = self.curl(path, &args[..if body.is_empty() { 2 } else { 4 }]);
        let value = serde_json::from_str(&text).unwrap_or_else(|_| panic!("{status}: {text}"));
        document::assert_conforms(method, path, status, &value);
        (status, value)
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        let (status, value) = self.call("GET", path, "");
        assert_eq!(status, 200, "{value}");
        value
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: &str) -> Value {
        let (status, value) = self.call("POST", path, body);
        assert!(matches!(status, 200 | 201), "{status}: {value}");
        value
    }

    /// The same call many times, over one connection.
    pub(crate) fn post_often(&self, path: &str, body: &str, times: usize) {
        let curl =
            self.world.command("curl").args(["-sSf", "--data-raw", body]).args(&self.options);
        curl.args(vec![format!("{}{path}", self.url); times]).ok();
    }

    /// Creates a sandbox.
    pub(crate) fn sandbox(&self, wish: &str) -> Created<'w> {
        let created = self.post("/v1/sandboxes", wish);
        let env = serde_json::from_value(created["env"].clone()).expect("an environment");
        Created { world: self.world, id: created["id"].as_str().expect("an id").into(), env }
    }

    /// Waits until the query picks at least `count` events.
    pub(crate) fn events(&self, query: &str, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} events for {query}"), || {
            let events = self.get(&format!("/v1/events?{query}"))["events"].take();
            events.as_array().filter(|events| events.len() >= count).cloned()
        })
    }

    /// Waits for a question, and returns its id.
    pub(crate) fn question(&self) -> String {
        wait_for("a question", || {
            Some(self.get("/v1/questions")["questions"][0]["id"].as_str()?.to_owned())
        })
    }
}

/// A sandbox that the API made.
pub(crate) struct Created<'w> {
    world: &'w World,
    pub(crate) id: String,
    pub(crate) env: BTreeMap<String, String>,
}

impl Created<'_> {
    pub(crate) fn command(&self, program: &str) -> Cmd {
        self.world.command(program).envs(&self.env)
    }

    /// The response's headers and body, and those of the CONNECT before it.
    pub(crate) fn fetch(&self, args: &[&str]) -> String {
        self.command("curl").arg("-sgi").args(args).output().stdout
    }
}
