//! `lazaret mcp` and `run --mcp`, with the official Python SDK as the client.

use lazaret_integration_tests::{Cmd, World, isolated, isolated_as_each_user, tool};
use serde_json::{Value, json};

use super::{INDEX_URL, REAL_KEY, index_and_tools};

const CLIENT: &str = include_str!("../../../fixtures/clients/with_mcp.py");

/// The client's tool list, and then the result of each call.
fn results(client: Cmd) -> Vec<Value> {
    let fetch = format!("curl -s -H \"x-api-key: $INDEX_KEY\" {INDEX_URL}");
    let calls = json!([
        ["install", {"command": ["sh", "-c", format!("{fetch} > notes.txt")]}],
        ["test", {"command": ["cat", "notes.txt"]}],
        ["test", {"command": ["sh", "-c", fetch]}],
        ["test", {"command": ["git", "push"]}],
        ["test", {"command": "cat notes.txt"}],
        ["test", {"command": ["sh", "-c", "cat; head -c 1000000 /dev/zero; echo end"], "stdin": "start"}],
        ["test", {"command": ["sh", "-c", "id; echo half way >&2; sleep 999"], "timeout": 4}],
        ["deploy", {"command": ["sh"]}],
    ]);
    let output = client.env("INDEX_KEY", REAL_KEY).stdin(calls.to_string()).ok();
    assert!(!output.contains(REAL_KEY));
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn assert_gate_held(world: &World, results: Vec<Value>) {
    let [tools, install, read, offline, refused, malformed, long, slow, unknown] =
        results.try_into().unwrap();
    assert_eq!(tools["test"].as_str().unwrap().lines().last(), Some("- cat notes.txt"));
    assert!(tools["install"].as_str().unwrap().starts_with("Fetches packages."));
    assert_eq!(install["isError"], false);
    assert_eq!(read["structuredContent"], json!({"exit": 0, "stdout": "a package", "stderr": ""}));
    assert!(offline["structuredContent"]["stdout"].as_str().unwrap().contains("not_allowed"));
    assert_eq!(
        (&refused["isError"], &refused["structuredContent"]["exit"]),
        (&json!(true), &json!(126))
    );
    assert!(malformed["content"][0]["text"].as_str().unwrap().contains("a list of words"));
    let long = long["structuredContent"]["stdout"].as_str().unwrap();
    assert!(
        long.starts_with("start") && long.contains("bytes left out") && long.ends_with("end\n")
    );
    let ended = &slow["structuredContent"];
    assert_eq!(
        (&ended["cause"], &ended["refused_programs"]),
        (&json!("time"), &json!(["/usr/bin/id"]))
    );
    assert!(slow["content"][0]["text"].as_str().unwrap().contains("the call's timeout of 4 s"));
    assert!(slow["progress"].as_array().unwrap().contains(&json!("half way")), "{slow}");
    assert!(unknown["error"].as_str().unwrap().contains("unknown tool `deploy`"));
    world.audit().wait_for(
        json!({"kind": "request", "tool": "install", "secrets": ["INDEX_KEY"], "step": 0}),
    );
}

#[test]
fn client_calls_the_tasks_tools_over_standard_io() {
    isolated_as_each_user(|world| {
        let Some(python) = tool("python3.13") else { return };
        let index = index_and_tools(world, "");
        let client = world.command(python).args(["-c", CLIENT]).arg(world.binary()).arg("mcp");
        let client = client
            .arg("--policy")
            .arg(world.policy_file())
            .arg("--audit")
            .arg(world.audit().path());
        assert_gate_held(world, results(client));
        assert_eq!(index.only_request().header("x-api-key"), Some(REAL_KEY));
    });
}

#[test]
fn sandboxed_agent_calls_tools_in_sibling_sandboxes() {
    isolated_as_each_user(|world| {
        let Some(python) = tool("python3.13") else { return };
        let index = index_and_tools(world, "");
        for server in [&[][..], &[world.binary().to_str().unwrap(), "mcp"]] {
            let agent = world.run(&["--mcp", "--"]).arg(&python).args(["-c", CLIENT]).args(server);
            assert_gate_held(world, results(agent));
        }
        assert!(index.requests().iter().all(|seen| seen.header("x-api-key") == Some(REAL_KEY)));
    });
}

#[test]
fn endpoint_gives_the_agent_and_its_tools_nothing_else() {
    isolated(|world| {
        let index = index_and_tools(world, "");
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
            "name": "test", "arguments": {"command": ["sh", "-c", "echo \"url=[$LAZARET_MCP_URL]\""]},
        }});
        world.write("call.json", call.to_string());
        let script = format!(
            "echo \"key=[$INDEX_KEY]\"; curl -s {INDEX_URL}
            post() {{ curl -s -w '%{{http_code}}\\n' -H 'accept: application/json, text/event-stream' --json @\"$@\"; }}
            post call.json $LAZARET_MCP_URL
            head -c 2000000 /dev/zero > /tmp/large; post /tmp/large $LAZARET_MCP_URL
            curl -s ${{LAZARET_MCP_URL%/mcp}}/v1/sandboxes"
        );
        let seen = world.run(&["--mcp", "--", "sh", "-c", &script]).env("INDEX_KEY", REAL_KEY).ok();
        for expected in ["key=[]", "not_allowed", "url=[]", "413"] {
            assert!(seen.contains(expected), "no {expected} in {seen}");
        }
        assert!(!seen.contains("sandboxes") && index.connections() == 0, "{seen}");
    });
}

#[test]
fn task_with_no_tools_and_a_policy_nobody_trusted_are_errors() {
    isolated(|world| {
        let policy = world.allow(&["api.example.com"]);
        let without_tools = world.run(&["--mcp", "--", "true"]).output();
        assert_eq!(without_tools.code, 125);
        assert!(without_tools.stderr.contains("has no `tools`"), "{}", without_tools.stderr);

        world.write("lazaret.yaml", world.read(policy));
        let untrusted = world.lazaret(&["mcp"]).output();
        assert!(
            untrusted.code != 0 && untrusted.stderr.contains("lazaret trust"),
            "{}",
            untrusted.stderr
        );
    });
}
