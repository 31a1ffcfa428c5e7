//! Credentials that are not HTTP headers: PostgreSQL, SSH and client certificates.

mod canary;
mod certificates;
mod postgres;
pub(crate) mod ssh;

use lazaret_integration_tests::{
    Cmd, Finished, Gateway, Running, Sandbox, World, isolated_unprivileged, pinned_tool, tool,
    wait_for, wait_until,
};
use serde_json::json;

use crate::console::Admin;

const TOKEN: &str = "an-admin-token-for-tests";

/// A gateway with its admin API.
fn gateway(world: &World) -> (Gateway<'_>, Admin<'_>) {
    let gateway =
        world.serve_with(|it| it.arg("--admin=127.0.0.1:0").env("LAZARET_ADMIN_TOKEN", TOKEN));
    let admin = Admin::of(world, &gateway.process, TOKEN);
    (gateway, admin)
}

/// Waits for the question about a held request, answers it and returns it.
fn answer(admin: &Admin, answer: &str) -> serde_json::Value {
    let question =
        wait_for("a question", || admin.get("/v1/questions")["questions"].get(0).cloned());
    let path = format!("/v1/questions/{}/answer", question["id"].as_str().unwrap());
    admin.post(&path, &json!({"answer": answer}).to_string());
    question
}

/// A script in a sandbox of the policy's task.
fn inside(world: &World, script: &str) -> Cmd {
    let path = format!("{}/bin:/usr/bin:/bin", lazaret_integration_tests::tools_folder().display());
    world.run(&["--", "sh", "-c", script]).env("PATH", path)
}

#[track_caller]
fn assert_fails(finished: &Finished, cause: &str) {
    assert!(finished.code != 0 && finished.stderr.contains(cause), "no `{cause}` in {finished:#?}");
}
