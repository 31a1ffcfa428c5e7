//! Judges and the compiler.

mod apis;
mod bodies;
mod check;
mod compile;
mod context;
mod load;
mod outages;
mod pipeline;
mod small_model;

use std::collections::VecDeque;
use std::sync::Arc;

use lazaret_integration_tests::{Answer, Gateway, Origin, Reply, Sandbox, Seen, World};
use parking_lot::Mutex;
use serde_json::{Value, json};

const API: &str = "api.example.com";
const JUDGE: &str = "judge.example.com";
const JUDGED: &str = "https://api.example.com/issues";
const FREE: &str = "https://api.example.com/free";
const WEBHOOK: &str = "api: webhook, url: 'https://judge.example.com/hook', timeout: 100s";
const REAL_KEY: &str = "real-key-of-the-origin";
const JUDGE_KEY: &str = "real-key-of-the-judge";
const KEYS: [(&str, &str); 2] = [("API_KEY", REAL_KEY), ("JUDGE_KEY", JUDGE_KEY)];
const CASES: &str = include_str!("../../../../examples/judge-cases.yaml");

/// A proxy with one judged rule, its origin and one sandbox.
struct Scene<'w> {
    api: Origin,
    proxy: Gateway<'w>,
    sandbox: Sandbox<'w>,
}

impl<'w> Scene<'w> {
    fn start(world: &'w World, judge: &str) -> Self {
        let api = world.https(API, |_| Reply::ok("done"));
        write_policy(world, judge);
        let proxy = world.serve_with(|serve| serve.envs(KEYS));
        Self { api, sandbox: proxy.sandbox(), proxy }
    }

    fn post(&self, body: &str) -> Answer {
        self.sandbox.curl(&["--data-binary", body, JUDGED])
    }
}

fn write_policy(world: &World, judge: &str) {
    world.policy(&format!(
        "
        secrets:
          API_KEY: {{from: 'env:API_KEY', to: [{API}]}}
        judges:
          reviewer: {{policy: No source code., {judge}}}
        tasks:
          agent:
            secrets: [API_KEY]
            allow:
              - {API}/free
              - {{url: {API}/issues, judge: reviewer}}
        "
    ));
}

fn verdict(word: &str) -> Value {
    json!({"verdict": word, "reason": format!("I {word} it.")})
}

/// Denies whatever has the word `forbidden` in it.
fn by_keyword(seen: &Seen) -> Reply {
    Reply::json(&verdict(if seen.text().contains("forbidden") { "deny" } else { "allow" }))
}

fn asked(seen: &Seen) -> Value {
    serde_json::from_slice(&seen.body).unwrap()
}

/// The first judgement in the audit line of a refusal.
fn judgement_of(world: &World, refused: &Answer) -> Value {
    let id = &refused.json()["error"]["id"];
    world.audit().wait_for(json!({"kind": "request", "id": id}))["judges"][0].clone()
}

/// A server that gives the replies that it was handed, in order.
struct Scripted {
    server: Origin,
    replies: Arc<Mutex<VecDeque<Reply>>>,
}

impl Scripted {
    fn start(world: &World, host: &str) -> Self {
        let replies = Arc::<Mutex<VecDeque<Reply>>>::default();
        let script = replies.clone();
        let server =
            world.https(host, move |_| script.lock().pop_front().unwrap_or(Reply::status(418)));
        Self { server, replies }
    }

    /// Asserts that `action` makes exactly as many calls as there are replies.
    #[track_caller]
    fn during<T>(&self, replies: impl IntoIterator<Item = Reply>, action: impl FnOnce() -> T) -> T
    where
        T: std::fmt::Debug,
    {
        self.replies.lock().extend(replies);
        let expected = self.server.requests().len() + self.replies.lock().len();
        let outcome = action();
        assert_eq!(self.server.requests().len(), expected, "{outcome:?}");
        outcome
    }
}

/// An answer of OpenAI's Chat Completions API.
fn completion(content: Value, refusal: Value, finish_reason: &str) -> Reply {
    Reply::json(&json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "small",
        "choices": [{
            "index": 0,
            "message": {"role": "assistant", "content": content, "refusal": refusal},
            "finish_reason": finish_reason,
        }],
        "usage": {"prompt_tokens": 300, "completion_tokens": 20, "total_tokens": 320},
    }))
}

fn completed(answer: &Value) -> Reply {
    completion(answer.to_string().into(), Value::Null, "stop")
}

/// An answer of Anthropic's Messages API.
fn message(content: Value, stop_reason: &str) -> Reply {
    Reply::json(&json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": "claude-small",
        "content": content, "stop_reason": stop_reason, "stop_sequence": null,
        "usage": {"input_tokens": 280, "cache_read_input_tokens": 20, "output_tokens": 20},
    }))
}

fn said(answer: &Value, stop_reason: &str) -> Reply {
    message(json!([{"type": "text", "text": answer.to_string()}]), stop_reason)
}

fn error(status: u16, error: Value) -> Reply {
    let body = json!({"type": "error", "error": error}).to_string();
    Reply::status(status).header("content-type", "application/json").body(body)
}
