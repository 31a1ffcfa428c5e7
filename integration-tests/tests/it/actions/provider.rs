//! A model's provider whose every answer the test gives, and a sandbox that calls it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

use lazaret_integration_tests::{
    Answer, Cmd, Gateway, Origin, Reply, Sandbox, Seen, Sink, Socket, Wire, World, patience,
    wait_for, wait_until,
};
use rustix::process::Signal;
use serde_json::{Value, json};
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

pub(super) const ANTHROPIC: &str = "api.anthropic.com";
pub(super) const OPENAI: &str = "api.openai.com";
pub(super) const MESSAGES: &str = "https://api.anthropic.com/v1/messages";
pub(super) const CHAT: &str = "https://api.openai.com/v1/chat/completions";
pub(super) const RESPONSES: &str = "https://api.openai.com/v1/responses";
/// The policy gives it 2 USD for a million tokens in, and 10 for a million out.
pub(super) const MODEL: &str = "in-house";

pub(super) struct Provider {
    pub(super) origin: Origin,
    calls: Receiver<Call>,
}

/// A request that waits for its answer.
pub(super) struct Call {
    pub(super) seen: Seen,
    reply: Sender<Reply>,
}

/// A gateway whose task has the presets `anthropic` and `openai`, and one sandbox of it.
pub(super) struct Agent<'w> {
    world: &'w World,
    pub(super) proxy: Gateway<'w>,
    pub(super) sandbox: Sandbox<'w>,
}

impl Provider {
    pub(super) fn at(world: &World, host: &str) -> Self {
        let (sender, calls) = mpsc::channel();
        let origin = world.https(host, move |seen| {
            let (reply, answer) = mpsc::channel();
            let _ = sender.send(Call { seen: seen.clone(), reply });
            answer.recv().unwrap_or(Reply::status(500))
        });
        Self { origin, calls }
    }

    #[track_caller]
    pub(super) fn next_call(&self) -> Call {
        self.calls.recv_timeout(patience()).expect("a call at the provider")
    }

    /// Answers the call that was sent on `wire`, and gives what its client receives.
    #[track_caller]
    pub(super) fn answer(&self, mut wire: Wire, reply: Reply) -> Answer {
        self.next_call().answer(reply);
        wire.response()
    }

    /// The client's end and the provider's, of a WebSocket that offers compression.
    #[track_caller]
    pub(super) fn socket(&self, agent: &Agent, url: &str) -> (WebSocket<Wire>, Socket) {
        let (host, path) = parts(url);
        let mut wire = agent.sandbox.https(host);
        wire.send(format!(
            "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\
             Sec-WebSocket-Extensions: permessage-deflate\r\n{}\r\n\r\n",
            agent.key()
        ));
        let (sender, accepted) = mpsc::channel();
        self.next_call().answer(Reply::websocket(move |socket| drop(sender.send(socket))));
        assert_eq!(wire.response_head().status, 101);
        (WebSocket::from_raw_socket(wire, Role::Client, None), accepted.recv().unwrap())
    }
}

impl Call {
    pub(super) fn answer(self, reply: Reply) {
        assert!(self.reply.send(reply).is_ok());
    }

    /// Begins an event stream.
    pub(super) fn stream(self, coding: Option<&str>) -> Sink {
        let (sender, opened) = mpsc::channel();
        let reply = Reply::stream(move |sink| drop(sender.send(sink)));
        let reply = coding.into_iter().fold(reply, |it, name| it.header("content-encoding", name));
        self.answer(reply.header("content-type", "text/event-stream"));
        opened.recv().unwrap()
    }
}

impl<'w> Agent<'w> {
    /// `keys` are further keys of the task.
    pub(super) fn start(world: &'w World, keys: &str) -> Self {
        Self::start_with(world, keys, &[])
    }

    /// The same with flags for `lazaret env`.
    pub(super) fn start_with(world: &'w World, keys: &str, flags: &[&str]) -> Self {
        write_policy(world, keys, "");
        let real_keys =
            ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"].map(|it| (it, format!("real-{it}")));
        let proxy = world.serve_with(|serve| serve.arg("--admin=unix:admin.sock").envs(real_keys));
        Self { world, sandbox: proxy.sandbox_with(flags), proxy }
    }

    /// Gives the task these keys in place of its former ones.
    pub(super) fn reload(&self, keys: &str) {
        static RELOADS: AtomicUsize = AtomicUsize::new(0);
        let marker = format!("reload{}.example.com", RELOADS.fetch_add(1, Ordering::Relaxed));
        write_policy(self.world, keys, &marker);
        self.proxy.process.signal(Signal::HUP);
        wait_until("the reload", || self.sandbox.connect(&format!("{marker}:443")).0.status == 200);
    }

    /// Sends a call, and does not wait for its answer.
    pub(super) fn send(&self, url: &str, body: &Value) -> Wire {
        self.send_raw(url, "", body.to_string().as_bytes())
    }

    /// `headers` are whole lines.
    pub(super) fn send_raw(&self, url: &str, headers: &str, body: &[u8]) -> Wire {
        let ((host, path), key, size) = (parts(url), self.key(), body.len());
        let mut wire = self.sandbox.https(host);
        wire.send(format!(
            "POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/json\r\n\
             Content-Length: {size}\r\n{}{headers}\r\n",
            if host == OPENAI { key + "\r\n" } else { String::new() }
        ));
        wire.send(body);
        wire
    }

    /// Asserts that a call is refused for `reason`, in these `words`.
    #[track_caller]
    pub(super) fn assert_refused(&self, url: &str, body: &Value, reason: &str, words: &str) {
        let answer = self.send(url, body).response();
        answer.assert_refused(403, reason);
        assert!(answer.text().contains(words), "{body}: {answer:?}");
    }

    /// A curl that prints the answer to [`prompt`] as it comes.
    pub(super) fn curl(&self, flag: &str) -> Cmd {
        let key = format!("x-api-key: {}", self.sandbox.var("ANTHROPIC_API_KEY"));
        let curl = self.sandbox.command("curl").args(["-sSN", flag, "-H", &key, MESSAGES]);
        curl.arg("--json").arg(prompt().to_string())
    }

    pub(super) fn admin(&self, path: &str) -> Cmd {
        let curl = self.world.command("curl").args(["-sS", "--unix-socket", "admin.sock"]);
        curl.arg(format!("http://localhost/v1/{path}"))
    }

    /// What the admin API says of the sandbox.
    pub(super) fn report(&self) -> Value {
        let path = format!("sandboxes/{}", self.sandbox.var("LAZARET_SANDBOX"));
        serde_json::from_str(&self.admin(&path).ok()).unwrap()
    }

    /// Waits for the sandbox's `number`th line, from 1, that names a model.
    #[track_caller]
    pub(super) fn line(&self, number: usize) -> Value {
        let own = json!({"kind": "request", "sandbox": self.sandbox.var("LAZARET_SANDBOX")});
        wait_for("the line of a call", || {
            let lines = self.world.audit().matching(&own).into_iter();
            lines.filter(|line| line["model"].is_string()).nth(number - 1)
        })
    }

    fn key(&self) -> String {
        format!("Authorization: Bearer {}", self.sandbox.var("OPENAI_API_KEY"))
    }
}

/// Beside the presets, it allows a gateway with `api`, a realtime socket, and `host`.
pub(super) fn write_policy(world: &World, keys: &str, host: &str) {
    let allow = "{url: llm.example.com, api: openai}, 'WS api.openai.com/v1/realtime'";
    world.policy(&format!(
        "
        prices: {{{MODEL}: {{input: 2 USD, output: 10 USD, cache_read: 0.5 USD}}}}
        tasks:
          agent: {{presets: [anthropic, openai], allow: [{allow}, {host}], {keys}}}"
    ));
}

fn parts(url: &str) -> (&str, &str) {
    let rest = url.trim_start_matches("https://");
    rest.split_at(rest.find('/').unwrap())
}

/// An ordinary request for messages or a chat.
pub(super) fn prompt() -> Value {
    json!({"model": MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": "hi"}]})
}

/// `object`, with the members of `more`.
pub(super) fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

/// Anthropic's whole answer.
pub(super) fn message(input: u64, output: u64) -> Value {
    let usage = json!({"input_tokens": input, "output_tokens": output});
    json!({"type": "message", "model": MODEL, "content": [], "usage": usage})
}

/// Anthropic's streamed answer, of 1000 tokens in and 100 out.
pub(super) fn events() -> [String; 4] {
    let events = [
        json!({"type": "message_start", "message": message(1000, 1)}),
        json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "hello"}}),
        json!({"type": "message_delta", "usage": {"output_tokens": 100}}),
        json!({"type": "message_stop"}),
    ];
    events.map(|event| format!("data: {event}\n\n"))
}

/// The message that asks for a response on a socket.
pub(super) fn create() -> Value {
    json!({"type": "response.create", "model": MODEL, "max_output_tokens": 1000, "input": "hi"})
}

/// OpenAI's response on a socket, of 1000 tokens in and 100 out.
pub(super) fn response() -> [Value; 3] {
    let usage = json!({"input_tokens": 1000, "output_tokens": 100});
    [
        json!({"type": "response.created", "response": {"model": MODEL, "usage": null}}),
        json!({"type": "response.output_text.delta", "delta": "hello"}),
        json!({"type": "response.completed", "response": {"model": MODEL, "usage": usage}}),
    ]
}

pub(super) fn text(value: &Value) -> Message {
    Message::text(value.to_string())
}

/// A line's `tokens_in`, `tokens_out`, `cost_usd` and `tokens_estimated`.
pub(super) fn figures(line: &Value) -> Value {
    let is_estimated = line["tokens_estimated"] == true;
    json!([line["tokens_in"], line["tokens_out"], line["cost_usd"], is_estimated])
}

/// The [`figures`] of [`events`] and of [`response`].
pub(super) fn counted() -> Value {
    json!([1000, 100, 0.003, false])
}
