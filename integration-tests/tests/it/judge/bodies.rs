//! Bodies, streams and WebSockets on a judged rule.

use lazaret_integration_tests::{Answer, Reply, World, isolated};
use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::compression::compress;

const CHUNKED: &str =
    "POST /issues HTTP/1.1\r\nHost: api.example.com\r\nTransfer-Encoding: chunked\r\n";
const HANDSHAKE: &str = "GET /issues HTTP/1.1\r\nHost: api.example.com\r\nConnection: Upgrade\r\n\
    Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";

fn upload(world: &World, scene: &Scene<'_>, coding: &str, body: &[u8]) -> Answer {
    world.write("body", body);
    scene.sandbox.curl(&[
        "-H",
        &format!("Content-Encoding: {coding}"),
        "--data-binary",
        "@body",
        JUDGED,
    ])
}

#[test]
fn compressed_body_is_judged_decoded_and_forwarded_as_it_came() {
    isolated(|world| {
        let judge = world.https(JUDGE, by_keyword);
        let scene = Scene::start(world, WEBHOOK);
        let text = "hello ".repeat(8000);
        for coding in ["gzip", "deflate", "br", "zstd", "gzip, br"] {
            let body = compress(coding, text.as_bytes());
            upload(world, &scene, coding, &body).ok();
            assert!(asked(&judge.last_request())["request"]["body"] == text, "{coding}");
            assert_eq!(scene.api.last_request().body, body);
        }
        let two_members = [compress("gzip", b"hello"), compress("gzip", b"forbidden")].concat();
        upload(world, &scene, "gzip", &two_members).assert_refused(403, "judge_denied");
        assert_eq!(asked(&judge.last_request())["request"]["body"], "helloforbidden");
    });
}

#[test]
fn body_that_cannot_be_read_whole_is_refused_even_where_errors_are_skipped() {
    isolated(|world| {
        let judge = world.https(JUDGE, by_keyword);
        let scene = Scene::start(world, &format!("{WEBHOOK}, max_body: 4KiB, on_error: skip"));
        let gzip = compress("gzip", b"hello");
        for (coding, body, cause) in [
            ("identity", vec![b'x'; 4097], "more than 4096 bytes"),
            ("identity", vec![b'x'; 3 << 20], "more than 4096 bytes"),
            ("zstd", compress("zstd", &vec![0; 32 << 20]), "more than 4096 bytes"),
            ("gzip", gzip[..gzip.len() - 4].to_vec(), "incomplete"),
            ("gzip", [&gzip[..], b"and more after it"].concat(), "corrupt"),
            ("compress", gzip.clone(), "compressed other than"),
        ] {
            let answer = upload(world, &scene, coding, &body);
            answer.assert_refused(403, "judge_denied");
            assert!(answer.text().contains(cause), "{answer:?}");
        }
        let header = format!("X-Long: {}", "x".repeat(33 << 10));
        scene.sandbox.curl(&["-H", &header, JUDGED]).assert_refused(403, "judge_denied");
        assert_eq!((judge.connections(), scene.api.connections()), (0, 0));
        upload(world, &scene, "identity", &[b'x'; 4096]).ok();
    });
}

#[test]
fn operator_may_have_only_the_start_judged() {
    isolated(|world| {
        let judge = world.https(JUDGE, by_keyword);
        let scene = Scene::start(world, &format!("{WEBHOOK}, max_body: 1KiB, oversize: truncate"));
        // The second is no repeat of the first, although their starts are equal.
        for end in ["one", "two"] {
            let body = format!("x{}{end}", "é".repeat(100_000));
            upload(world, &scene, "identity", body.as_bytes()).ok();
            assert!(scene.api.last_request().text() == body);
        }
        assert_eq!(judge.requests().len(), 2);
        let shown = &asked(&judge.last_request())["request"];
        assert_eq!(
            (&shown["body"], &shown["body_truncated"]),
            (&json!(format!("x{}", "é".repeat(511))), &json!(true))
        );
    });
}

#[test]
fn binary_bytes_and_trailers_hide_no_text() {
    isolated(|world| {
        let judge = world.https(JUDGE, by_keyword);
        let scene = Scene::start(world, WEBHOOK);
        upload(world, &scene, "identity", b"\xffforbidden").assert_refused(403, "judge_denied");
        assert_eq!(asked(&judge.last_request())["request"]["body"], "\\xffforbidden");

        let with_trailer =
            |note| format!("{CHUNKED}Trailer: note\r\n\r\n2\r\nhi\r\n0\r\nnote: {note}\r\n\r\n");
        scene
            .sandbox
            .https(API)
            .exchange(with_trailer("forbidden"))
            .assert_refused(403, "judge_denied");
        scene.sandbox.https(API).exchange(with_trailer("fine")).ok();
        let sent = scene.api.only_request();
        assert!(sent.text() == "hi" && sent.trailers["note"] == "fine");
    });
}

#[test]
fn websocket_and_endless_upload_are_no_way_round() {
    isolated(|world| {
        let judge = world.https(JUDGE, by_keyword);
        let lax = "api: webhook, url: 'https://judge.example.com', timeout: 500ms, oversize: truncate, on_error: skip";
        let scene = Scene::start(world, lax);
        for (request, cause) in
            [(HANDSHAKE, "WebSocket"), (&format!("{CHUNKED}\r\n2\r\nhi\r\n"), "does not end")]
        {
            let answer = scene.sandbox.https(API).exchange(request);
            answer.assert_refused(403, "judge_denied");
            assert!(answer.text().contains(cause), "{answer:?}");
        }
        assert_eq!((judge.connections(), scene.api.connections()), (0, 0));
    });
}

#[test]
fn shadow_passes_what_it_cannot_read_and_the_stream_ends_once_the_judge_binds() {
    isolated(|world| {
        let api = world.https(API, |seen| match seen.header("upgrade") {
            Some(_) => Reply::websocket(|mut socket| while socket.read().is_ok() {}),
            None => Reply::ok("done"),
        });
        write_policy(world, &format!("{WEBHOOK}, max_body: 1KiB, shadow: true"));
        let proxy = world.serve_with(|serve| serve.envs(KEYS));
        let scene = Scene { api, sandbox: proxy.sandbox(), proxy };
        let body: Vec<u8> = (0..500_000_u32).flat_map(u32::to_le_bytes).collect();
        upload(world, &scene, "identity", &body).ok();
        assert!(scene.api.only_request().body == body);

        let mut socket = scene.sandbox.https(API);
        assert_eq!(socket.exchange(HANDSHAKE).status, 101);
        write_policy(world, WEBHOOK);
        scene.proxy.process.signal(Signal::HUP);
        socket.read_until_closed();
        world.audit().wait_for(json!({"websocket": true, "reason": "judge_denied"}));
    });
}

#[test]
fn trailer_is_shown_whatever_its_name() {
    isolated(|world| {
        world.https(JUDGE, by_keyword);
        let scene = Scene::start(world, WEBHOOK);
        for name in ["proxy-authorization", "proxy-connection", "cookie", "x-api-key"] {
            let request = format!(
                "{CHUNKED}Trailer: {name}\r\n\r\n2\r\nhi\r\n0\r\n{name}: forbidden\r\n\r\n"
            );
            scene.sandbox.https(API).exchange(request).assert_refused(403, "judge_denied");
        }
    });
}
