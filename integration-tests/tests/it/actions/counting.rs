//! The tokens and the cost of calls to models, and where they show.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use lazaret_integration_tests::{Reply, isolated};
use serde_json::{Value, json};

use super::provider::{
    ANTHROPIC, Agent, CHAT, MESSAGES, OPENAI, Provider, counted, events, figures, message, prompt,
    with, write_policy,
};
use crate::compression::compress;

const TASKS: [&str; 3] = ["", "llm: {}", "limits: {spend: 1 USD}"];

#[test]
fn whole_answer_is_counted_in_every_coding_and_passes_unchanged() {
    isolated(|world| {
        let (provider, mut agent) = (Provider::at(world, OPENAI), Agent::start(world, ""));
        for keys in TASKS {
            agent.reload(keys);
            for coding in ["identity", "gzip", "deflate", "br", "zstd"] {
                agent.sandbox = agent.proxy.sandbox();
                let body = compress(coding, message(1000, 100).to_string().as_bytes());
                let reply = Reply::ok(&body).header("content-encoding", coding);
                assert_eq!(provider.answer(agent.send(CHAT, &prompt()), reply).body, body);
                assert_eq!(figures(&agent.line(1)), counted(), "{keys} {coding}");
            }
        }
    });
}

#[test]
fn stream_is_counted_and_each_event_arrives_before_the_next_is_sent() {
    isolated(|world| {
        let (provider, mut agent) = (Provider::at(world, ANTHROPIC), Agent::start(world, ""));
        for keys in TASKS {
            agent.reload(keys);
            for coding in [None, Some("gzip")] {
                agent.sandbox = agent.proxy.sandbox();
                let curl = agent.curl("--compressed").spawn();
                let sink = provider.next_call().stream(coding);
                let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
                for event in events() {
                    gzip.write_all(event.as_bytes()).and_then(|()| gzip.flush()).unwrap();
                    let packed = std::mem::take(gzip.get_mut());
                    sink.send(if coding.is_some() { &packed } else { event.as_bytes() });
                    curl.wait_for_stdout(event.trim_end());
                }
                if coding.is_some() {
                    sink.send(gzip.finish().unwrap());
                }
                drop(sink);
                assert_eq!(curl.wait().stdout, events().concat());
                assert_eq!(figures(&agent.line(1)), counted(), "{keys} {coding:?}");
            }
        }
    });
}

#[test]
fn stream_that_did_not_ask_for_usage_is_counted_and_gets_no_extra_chunk() {
    isolated(|world| {
        let provider = Provider::at(world, OPENAI);
        let agent = Agent::start(world, "limits: {tokens: 1M}");
        let chunk = |choices: Value, usage: Value| {
            format!("data: {}\n\n", json!({"choices": choices, "usage": usage}))
        };
        let words = chunk(json!([{"index": 0, "finish_reason": "stop"}]), Value::Null);
        let usage = chunk(json!([]), json!({"prompt_tokens": 1000, "completion_tokens": 100}));
        let done = "data: [DONE]\n\n";
        let silent = with(prompt(), json!({"stream": true}));
        let asking = with(silent.clone(), json!({"stream_options": {"include_usage": true}}));
        let declining = with(silent.clone(), json!({"stream_options": {"include_usage": false}}));
        let cases = [
            (&silent, "identity"),
            (&silent, "zstd"),
            (&declining, "identity"),
            (&asking, "identity"),
        ];
        for (number, (body, coding)) in (1..).zip(cases) {
            let headers = format!("Content-Encoding: {coding}\r\nx-amz-content-sha256: old\r\n");
            let mut wire =
                agent.send_raw(CHAT, &headers, &compress(coding, body.to_string().as_bytes()));
            let call = provider.next_call();
            assert_eq!(serde_json::from_slice::<Value>(&call.seen.body).unwrap(), asking);
            for name in ["content-encoding", "x-amz-content-sha256"] {
                assert_eq!(call.seen.header(name).is_some(), *body == asking, "{name}");
            }

            let sink = call.stream(None);
            sink.send(&words);
            let mut answer = wire.response_head();
            assert_eq!(wire.read_chunk().unwrap(), words.as_bytes());
            sink.send(format!("{usage}{done}"));
            drop(sink);
            wire.read_body(&mut answer);
            assert_eq!(answer.ok(), format!("{}{done}", if *body == asking { &usage } else { "" }));
            assert_eq!(figures(&agent.line(number)), counted());
        }
    });
}

#[test]
fn cost_follows_the_built_in_table_the_policys_prices_and_the_cache() {
    isolated(|world| {
        let (provider, agent) = (Provider::at(world, ANTHROPIC), Agent::start(world, "llm: {}"));
        let usage =
            json!({"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 100});
        let costs = [
            ("in-house", json!(0.0018)),
            ("claude-sonnet-4-5", json!(0.00234)),
            ("new", json!(null)),
        ];
        for (number, (model, cost)) in (1..).zip(costs) {
            let reply = Reply::json(&json!({"type": "message", "model": model, "usage": usage}));
            provider
                .answer(agent.send(MESSAGES, &with(prompt(), json!({"model": model}))), reply)
                .ok();
            let line = agent.line(number);
            assert_eq!(
                (figures(&line), &line["model"]),
                (json!([1000, 100, cost, false]), &json!(model))
            );
        }

        let dearer = json!({"type": "message", "model": "claude-sonnet-4-5", "usage": usage});
        for (number, fallbacks, cost) in [(4, json!(null), 0.0018), (5, json!("default"), 0.00234)]
        {
            let call = agent.send(MESSAGES, &with(prompt(), json!({"fallbacks": fallbacks})));
            provider.answer(call, Reply::json(&dearer)).ok();
            assert_eq!(agent.line(number)["cost_usd"], cost);
        }
    });
}

#[test]
fn summary_log_and_learn_show_what_a_run_used() {
    isolated(|world| {
        world.https(ANTHROPIC, |_| Reply::json(&message(1000, 100)));
        write_policy(world, "llm: {hosted_tools: [web_search]}, limits: {tokens: 2000}", "");
        let body = with(prompt(), json!({"tools": [{"type": "web_search_20250305"}]})).to_string();
        let run = world.run(&["--", "curl", "-s", "--json", &body, MESSAGES, MESSAGES, MESSAGES]);
        let summary = run.env("ANTHROPIC_API_KEY", "the-real-key-0123456789").output().stderr;
        for words in
            ["2 model calls, 2000 tokens in and 200 out, 0.0060 USD", "used up its 2000 tokens"]
        {
            assert!(summary.contains(words), "{summary}");
        }

        let timeline = world.lazaret(&["log", "--audit"]).arg(world.audit().path()).ok();
        assert!(
            timeline.contains("in-house, 1000 tokens in and 100 out, 0.0030 USD"),
            "{timeline}"
        );
        let draft = world.lazaret(&["learn"]).arg(world.audit().path()).ok();
        assert!(draft.contains(r#"llm: {hosted_tools: ["web_search"]}"#), "{draft}");
        world.policy(&draft);
        world.lazaret(&["check"]).env("ANTHROPIC_API_KEY", "the-real-key-0123456789").ok();
    });
}
