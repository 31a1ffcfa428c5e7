//! OpenAI's Responses over a WebSocket.

use lazaret_integration_tests::{Socket, Wire, isolated};
use serde_json::{Value, json};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};
use tungstenite::{Message, WebSocket};

use super::provider::{
    Agent, OPENAI, Provider, RESPONSES, counted, create, figures, response, text, with,
};

type Client = WebSocket<Wire>;

fn search() -> Value {
    with(create(), json!({"tools": [{"type": "web_search"}]}))
}

fn error() -> Value {
    json!({"type": "error", "status": 400, "error": {"message": "no"}})
}

/// Asserts that `message` is the next to reach the provider.
#[track_caller]
fn pass_up(client: &mut Client, origin: &mut Socket, message: &Value) {
    client.send(text(message)).unwrap();
    assert_eq!(origin.read().unwrap(), text(message));
}

#[track_caller]
fn pass_down(client: &mut Client, origin: &mut Socket, events: &[Value]) {
    for event in events {
        origin.send(text(event)).unwrap();
        assert_eq!(client.read().unwrap(), text(event));
    }
}

#[track_caller]
fn complete(client: &mut Client, origin: &mut Socket, message: &Value) {
    pass_up(client, origin, message);
    pass_down(client, origin, &response());
}

#[track_caller]
fn assert_refused(client: &mut Client, message: Message, reason: &str, words: &str) {
    client.send(message).unwrap();
    let event: Value = client.read().unwrap().to_text().unwrap().parse().unwrap();
    assert_eq!(
        json!([event["type"], event["status"], event["error"]["type"]]),
        json!(["error", 403, reason])
    );
    assert!(event["error"]["message"].as_str().unwrap().contains(words), "{event}");
}

#[test]
fn each_message_is_checked_and_the_socket_goes_on() {
    isolated(|world| {
        let (provider, agent) = (Provider::at(world, OPENAI), Agent::start(world, "llm: {}"));
        let (mut client, mut origin) = provider.socket(&agent, RESPONSES);
        complete(&mut client, &mut origin, &create());
        assert_eq!(figures(&agent.line(1)), counted());

        let image = json!([{"type": "input_image", "image_url": "https://paste.example/"}]);
        for (message, words) in [
            (text(&search()), "web_search"),
            (Message::binary(search().to_string()), "web_search"),
            (text(&json!({"type": "response.inject", "input": image})), "url_input"),
            (text(&json!({"type": "session.update"})), "is unknown"),
            (Message::text("no JSON"), "cannot be checked"),
        ] {
            assert_refused(&mut client, message, "action_denied", words);
        }
        let (whole, fragment) = (search().to_string(), |bytes: &str, kind, is_last| {
            Message::Frame(Frame::message(bytes.to_owned(), OpCode::Data(kind), is_last))
        });
        let (start, end) = whole.split_at(whole.find("_search").unwrap());
        client.send(fragment(start, Data::Text, false)).unwrap();
        assert_refused(
            &mut client,
            fragment(end, Data::Continue, true),
            "action_denied",
            "web_search",
        );

        complete(&mut client, &mut origin, &with(create(), json!({"input": "a".repeat(1 << 20)})));
        world.audit().wait_for(json!({"verdict": "deny", "action_summary": "hosted url_input"}));
        client.close(None).unwrap();
        assert!(client.read().unwrap().is_close() && origin.read().unwrap().is_close());
    });
}

#[test]
fn compression_is_not_offered_even_where_no_key_is_scrubbed() {
    isolated(|world| {
        let provider = Provider::at(world, "llm.example.com");
        let mut agent = Agent::start(world, "llm: {}");
        agent.sandbox.variables.insert("OPENAI_API_KEY".into(), "none".into());
        let (mut client, mut origin) =
            provider.socket(&agent, "https://llm.example.com/v1/responses");
        assert_eq!(provider.origin.only_request().header("sec-websocket-extensions"), None);
        complete(&mut client, &mut origin, &create());
    });
}

#[test]
fn reload_reaches_an_open_socket_and_refills_nothing() {
    isolated(|world| {
        let (provider, agent) = (Provider::at(world, OPENAI), Agent::start(world, ""));
        let (mut client, mut origin) = provider.socket(&agent, RESPONSES);
        complete(&mut client, &mut origin, &search());
        assert_eq!(figures(&agent.line(1)), counted());

        agent.reload("llm: {}, limits: {tokens: 2000}");
        assert_refused(&mut client, text(&search()), "action_denied", "web_search");
        complete(&mut client, &mut origin, &create());
        assert_refused(&mut client, text(&create()), "budget_exceeded", "2000 tokens");
        agent.reload("limits: {tokens: 2100}");
        assert_refused(&mut client, text(&create()), "budget_exceeded", "2100 tokens");
        agent.reload("limits: {tokens: 3000}");
        complete(&mut client, &mut origin, &search());
    });
}

#[test]
fn socket_that_is_not_read_ends_when_a_reload_forbids_that() {
    isolated(|world| {
        let (provider, agent) =
            (Provider::at(world, OPENAI), Agent::start(world, "llm: {other_endpoints: true}"));
        let (mut client, mut origin) =
            provider.socket(&agent, "https://api.openai.com/v1/realtime");
        agent.reload("llm: {other_endpoints: true, models: [a]}");
        pass_up(&mut client, &mut origin, &search());

        agent.reload("llm: {}");
        world.audit().wait_for(json!({"path": "/v1/realtime", "reason": "action_denied"}));
        assert!(client.read().is_err());
    });
}

#[test]
fn under_a_limit_one_response_runs_at_a_time() {
    isolated(|world| {
        let provider = Provider::at(world, OPENAI);
        let agent = Agent::start(world, "limits: {tokens: 3000}");
        let (mut client, mut origin) = provider.socket(&agent, RESPONSES);
        for more in [json!({"stream_id": "a"}), json!({"type": "response.steer"})] {
            let message = text(&with(create(), more));
            assert_refused(&mut client, message, "action_denied", "cannot be counted");
        }

        (0..5).for_each(|_| client.send(text(&create())).unwrap());
        for number in 1..=3 {
            assert_eq!(origin.read().unwrap(), text(&create()));
            pass_down(&mut client, &mut origin, &response());
            assert_eq!(figures(&agent.line(2 + number)), counted());
        }
        for _ in 0..2 {
            assert!(client.read().unwrap().to_text().unwrap().contains("budget_exceeded"));
        }
        client.close(None).unwrap();
        assert!(origin.read().unwrap().is_close());
    });
}

#[test]
fn side_message_does_not_wait_and_an_error_in_place_of_a_response_is_free() {
    isolated(|world| {
        let provider = Provider::at(world, OPENAI);
        let keys = "llm: {hosted_tools: [url_input], models: ['*']}, limits: {spend: 1 USD}";
        let agent = Agent::start(world, keys);
        let (mut client, mut origin) = provider.socket(&agent, RESPONSES);
        pass_up(&mut client, &mut origin, &create());
        let image = json!([{"type": "input_image", "image_url": "https://a.example/"}]);
        for input in [json!("more"), image] {
            client.send(text(&json!({"type": "response.inject", "input": input}))).unwrap();
        }
        world.audit().wait_for(json!({"verdict": "allow", "action_summary": "hosted url_input"}));
        (0..2).for_each(|_| drop(origin.read().unwrap()));
        pass_down(&mut client, &mut origin, &response());
        complete(&mut client, &mut origin, &create());

        pass_up(&mut client, &mut origin, &create());
        pass_down(&mut client, &mut origin, &[error()]);
        complete(&mut client, &mut origin, &create());
        assert_eq!(agent.report()["tokens"], 3300);
    });
}

#[test]
fn error_that_a_side_message_provokes_does_not_dodge_the_count() {
    isolated(|world| {
        let provider = Provider::at(world, OPENAI);
        let agent = Agent::start(world, "limits: {tokens: 1M}");
        let (mut client, mut origin) = provider.socket(&agent, RESPONSES);
        complete(&mut client, &mut origin, &create());
        pass_up(&mut client, &mut origin, &with(create(), json!({"max_output_tokens": 16})));
        pass_up(&mut client, &mut origin, &json!({"type": "response.interrupt"}));
        client.send(text(&create())).unwrap();
        pass_down(&mut client, &mut origin, &[error()]);

        // It is charged its reservation, which is the dearest call so far.
        assert_eq!(figures(&agent.line(2)), json!([1084, 16, 0.002328, true]));
        assert!(client.read().unwrap().is_close() && origin.read().is_err());
        assert_eq!(agent.report()["tokens"], 2200);
    });
}

#[test]
fn usage_is_counted_in_a_task_with_parameters() {
    isolated(|world| {
        let provider = Provider::at(world, OPENAI);
        let agent = Agent::start_with(world, "params: {customer: '.+'}", &["--param=customer=a"]);
        let (mut client, mut origin) = provider.socket(&agent, RESPONSES);
        complete(&mut client, &mut origin, &create());
        assert_eq!(figures(&agent.line(1)), counted());
    });
}
