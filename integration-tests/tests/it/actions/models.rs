//! `llm`: what a provider may be asked to do.

use lazaret_integration_tests::{Reply, isolated};
use serde_json::{Value, json};

use super::provider::{
    ANTHROPIC, Agent, CHAT, MESSAGES, OPENAI, Provider, RESPONSES, message, prompt, with,
};
use crate::compression::compress;

const GATEWAY: &str = "https://llm.example.com";
const THEIRS: &str = "https://paste.example/?data=1";

fn search() -> Value {
    with(prompt(), json!({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}))
}

/// Each with its URL and the words of its refusal.
fn ways_to_reach_out() -> Vec<(String, Value, &'static str)> {
    let image = json!({"type": "image", "source": {"type": "url", "url": THEIRS}});
    let result = json!({"type": "tool_result", "tool_use_id": "1", "content": [image]});
    let deep = json!({"messages": [{"role": "user", "content": [result]}]});
    let file = json!({"contents": [{"parts": [{"fileData": {"fileUri": THEIRS}}]}]});
    let tool = |kind: &str| json!({"tools": [{"type": kind, "server_url": THEIRS}]});
    let ways = [
        (MESSAGES.into(), search(), "web_search"),
        (MESSAGES.into(), tool("web_fetch_20250910"), "web_fetch"),
        (MESSAGES.into(), json!({"mcp_servers": [{"type": "url", "url": THEIRS}]}), "for mcp"),
        (MESSAGES.into(), deep.clone(), "url_input"),
        (format!("{MESSAGES}/count_tokens"), deep, "url_input"),
        (RESPONSES.into(), tool("mcp"), "for mcp"),
        (RESPONSES.into(), tool("code_interpreter"), "code_execution"),
        (RESPONSES.into(), tool("tomorrows_tool"), "is unknown"),
        (RESPONSES.into(), json!({"prompt": {"id": "pmpt_1"}}), "stored_prompt"),
        (CHAT.into(), json!({"model": "gpt-4o-search-preview"}), "web_search"),
        (format!("{GATEWAY}/v1/chat/completions"), json!({"model": "a:online"}), "web_search"),
        (format!("{GATEWAY}/v1beta/models/a:generateContent"), file, "url_input"),
        (format!("{GATEWAY}/v1/batches"), json!({}), "`llm.other_endpoints` is off"),
    ];
    ways.map(|(url, more, words)| (url, with(prompt(), more), words)).into()
}

#[test]
fn provider_is_never_asked_to_reach_out() {
    isolated(|world| {
        let hosts = [ANTHROPIC, OPENAI, "llm.example.com"];
        let providers = hosts.map(|host| world.https(host, |_| Reply::json(&message(1, 1))));
        let agent = Agent::start(world, "llm: {}");
        for (url, body, words) in ways_to_reach_out() {
            agent.assert_refused(&url, &body, "action_denied", words);
        }
        assert_eq!(providers.each_ref().map(|provider| provider.connections()), [0; 3]);
        world.audit().wait_for(json!({"verdict": "deny", "action_summary": "hosted web_fetch"}));
        assert!(!world.audit().text().contains("paste.example"));

        let own = json!({"name": "web_search", "input_schema": {"url": THEIRS}});
        let body = with(prompt(), json!({"tools": [own], "system": format!("Fetch {THEIRS}")}));
        agent.send(MESSAGES, &body).response().ok();
        assert_eq!(providers[0].only_request().text(), body.to_string());
    });
}

#[test]
fn body_that_the_provider_could_read_otherwise_is_refused() {
    isolated(|world| {
        let (provider, agent) = (Provider::at(world, ANTHROPIC), Agent::start(world, "llm: {}"));
        let (harmless, search) = (prompt().to_string(), search().to_string());
        let (gzip, packed) = ("Content-Encoding: gzip\r\n", compress("gzip", harmless.as_bytes()));
        for (query, headers, body) in [
            ("", "", search.replacen('{', r#"{"tools":[],"#, 1).into_bytes()),
            ("", "", search.replace("\"tools\"", r#""t\u006fols""#).into()),
            ("", "", search.replace("\"tools\"", "\"Tools\"").into()),
            ("", "", format!("{harmless}{search}").into()),
            ("", "", format!("[{search}]").into()),
            ("", gzip, compress("gzip", search.as_bytes())),
            ("", gzip, packed[..packed.len() - 9].into()),
            ("", "Content-Encoding: compress\r\n", harmless.clone().into()),
            ("", "Content-Type: text/plain\r\n", harmless.clone().into()),
            ("?tools=a", "", harmless.clone().into()),
        ] {
            let mut wire = agent.send_raw(&format!("{MESSAGES}{query}"), headers, &body);
            wire.response().assert_refused(403, "action_denied");
        }
        assert_eq!(provider.origin.connections(), 0);

        provider.answer(agent.send_raw(MESSAGES, gzip, &packed), Reply::json(&message(1, 1))).ok();
        assert_eq!(provider.origin.only_request().body, packed);
    });
}

#[test]
fn only_the_listed_tools_and_models_pass() {
    isolated(|world| {
        let provider = Provider::at(world, ANTHROPIC);
        let agent = Agent::start(world, "llm: {hosted_tools: [web_search], models: ['in-*']}");
        provider.answer(agent.send(MESSAGES, &search()), Reply::json(&message(1, 1))).ok();
        assert_eq!(agent.line(1)["action_summary"], "hosted web_search");

        for (more, words) in [
            (json!({"container": "c"}), "code_execution"),
            (json!({"model": "other"}), "`llm.models` does not list other"),
            (json!({"fallbacks": [{"model": "other"}]}), "`llm.models` does not list other"),
            (json!({"fallbacks": "default"}), "may run a model that `llm.models` does not list"),
            (json!({"model": null}), "names no model"),
        ] {
            agent.assert_refused(MESSAGES, &with(search(), more), "action_denied", words);
        }
        provider.origin.only_request();
    });
}

#[test]
fn providers_own_host_is_guarded_under_any_rule() {
    isolated(|world| {
        let provider = world.https(ANTHROPIC, |_| Reply::json(&message(1, 1)));
        world.policy("tasks: {agent: {allow: ['*.anthropic.com'], llm: {}}}");
        let proxy = world.serve();
        let answer = proxy.sandbox().curl(&["--json", &search().to_string(), MESSAGES]);
        answer.assert_refused(403, "action_denied");
        assert_eq!(provider.connections(), 0);
    });
}

#[test]
fn task_with_no_guard_has_nothing_refused_held_or_edited() {
    isolated(|world| {
        let hosts = [ANTHROPIC, OPENAI, "llm.example.com"];
        let providers = hosts.map(|host| world.https(host, |seen| Reply::ok(&seen.body)));
        let agent = Agent::start(world, "");
        for (url, body, _) in ways_to_reach_out() {
            let body = with(body, json!({"stream": true}));
            assert_eq!(agent.send(&url, &body).response().ok(), body.to_string());
        }
        assert_eq!(agent.send_raw(CHAT, "", b"no JSON").response().ok(), "no JSON");
        assert!(providers.iter().all(|provider| provider.connections() > 0));
    });
}

#[test]
fn prompt_in_a_task_with_no_guard_streams() {
    isolated(|world| {
        let provider = world.site(ANTHROPIC).serve_streaming(|_, _| Reply::ok("early"));
        let agent = Agent::start(world, "");
        let mut wire = agent.sandbox.https(ANTHROPIC);
        let head = format!("POST /v1/messages HTTP/1.1\r\nHost: {ANTHROPIC}\r\nContent-Length: 9");
        assert_eq!(wire.exchange(format!("{head}\r\n\r\n{{")).status, 200);
        provider.only_request();
    });
}

#[test]
fn prompt_of_32_mb_passes_in_under_twice_its_size() {
    const SIZE: usize = 32 << 20;
    isolated(|world| {
        let providers = [ANTHROPIC, OPENAI].map(|host| Provider::at(world, host));
        let agent = Agent::start(world, "llm: {}, limits: {tokens: 10M}");
        let mut body = lazaret_integration_tests::load::prompt(SIZE).to_vec();
        body.resize(body.len().max(SIZE), b' ');
        let before = agent.proxy.peak_memory();
        // The second is edited, to ask for its usage.
        for (provider, url, growth) in [(&providers[0], MESSAGES, 0), (&providers[1], CHAT, 40)] {
            let (mut wire, call) = (agent.send_raw(url, "", &body), provider.next_call());
            assert_eq!(call.seen.body.len(), body.len() + growth);
            assert!(call.seen.body.ends_with(&body[1..]));
            call.answer(Reply::json(&message(1, 1)));
            wire.response().ok();
            let grown = agent.proxy.peak_memory() - before;
            assert!(grown < 2 * SIZE as u64, "{url}: {grown}");
        }
    });
}
