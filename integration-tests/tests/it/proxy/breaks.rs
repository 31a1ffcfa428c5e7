//! Transfers that one side breaks off.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::sync::mpsc;
use std::time::Duration;

use lazaret_integration_tests::{Gate, Reply, RequestBody, isolated, wait_until};
use rustix::net::sockopt::set_socket_linger;
use serde_json::json;

use super::http2_client::Http2;
use super::{API, API_URL, open_stream, raw_api, start, streaming};

#[test]
fn origin_that_dies_in_mid_response_is_never_a_clean_end() {
    isolated(|world| {
        raw_api(world, |head, wire| {
            wire.send(match head.starts_with("GET /length") {
                true => "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf",
                false => "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
            });
            wire.socket().shutdown(Shutdown::Both).unwrap();
        });
        let (_proxy, sandbox) = start(world, &[API]);
        for version in ["--http1.1", "--http2"] {
            for url in ["https://api.example.com/length", "https://api.example.com/chunked"] {
                let answer = sandbox.curl(&[version, url]);
                assert!(answer.error.is_some(), "{version} {url}: {answer:?}");
            }
        }
    });
}

#[test]
fn reset_http2_stream_is_never_a_clean_end() {
    isolated(|world| {
        let (handler, opened) = streaming();
        world.site(API).http2().serve(handler);
        let (_proxy, sandbox) = start(world, &[API]);
        for version in ["--http1.1", "--http2"] {
            let curl = sandbox.command("curl").args(["-sSN", version, API_URL]).spawn();
            let sink = opened.recv().unwrap();
            sink.send("half\n");
            curl.wait_for_stdout("half");
            sink.abort();
            assert_ne!(curl.wait().code, 0, "{version}");
        }
    });
}

#[test]
fn upload_that_breaks_off_never_looks_complete_to_the_origin() {
    isolated(|world| {
        let (events, event) = mpsc::channel();
        let read = move |_: &_, mut body: RequestBody| {
            events.send(body.read_exact(&mut [0; 4]).is_ok()).unwrap();
            events.send(body.read_to_end(&mut Vec::new()).is_ok()).unwrap();
            Reply::status(204)
        };
        world.site(API).http1().serve_streaming(read);
        let (_proxy, sandbox) = start(world, &[API]);

        let mut wire = sandbox.https(API);
        wire.send(format!("PUT / HTTP/1.1\r\nHost: {API}\r\nTransfer-Encoding: chunked\r\n\r\n"));
        wire.send("4\r\nhalf\r\n");
        assert!(event.recv().unwrap());
        drop(wire);
        assert!(!event.recv().unwrap(), "a closed connection looked like the body's end");

        let client = Http2::connect(&sandbox, API);
        let (_response, mut body) = client.open(http::Request::put(API_URL));
        body.send_data("half".into(), false).unwrap();
        assert!(event.recv().unwrap());
        body.send_reset(h2::Reason::CANCEL);
        assert!(!event.recv().unwrap(), "a cancelled stream looked like the body's end");
    });
}

#[test]
fn client_that_leaves_frees_the_origin_and_is_still_audited() {
    isolated(|world| {
        let (handler, opened) = streaming();
        let api = world.site(API).http1().serve(handler);
        let (_proxy, sandbox) = start(world, &[API]);
        let (mut wire, sink) = open_stream(&sandbox, &opened, "/");
        sink.send("first");
        assert_eq!(wire.read_chunk().unwrap(), b"first");
        drop(wire);
        wait_until("the origin's connection to close", || api.open_connections() == 0);
        world.audit().wait_for(json!({"kind": "request", "status": 200, "bytes_down": 5}));
    });
}

#[test]
fn early_answer_to_an_upload_reaches_the_client() {
    isolated(|world| {
        world.site(API).plain().raw(|mut wire| {
            wire.read_head();
            wire.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
            wire.read_until_closed();
        });
        let (_proxy, sandbox) = start(world, &["http://api.example.com"]);
        let head = format!("PUT / HTTP/1.1\r\nHost: {API}\r\nContent-Length: 1000000000\r\n\r\n");
        assert_eq!(sandbox.tunnel("api.example.com:80").exchange(head + "start").status, 413);
    });
}

#[test]
fn reset_of_a_body_that_ends_with_the_connection_is_never_a_clean_end() {
    isolated(|world| {
        let gate = Gate::default();
        let held = gate.clone();
        world.site(API).raw(move |mut wire| {
            wire.read_head();
            wire.send("HTTP/1.1 200 OK\r\n\r\nhalf\n");
            held.wait();
            set_socket_linger(wire.socket(), Some(Duration::ZERO)).unwrap();
        });
        let (_proxy, sandbox) = start(world, &[API]);
        let curl = sandbox.command("curl").args(["-sSN", API_URL]).spawn();
        curl.wait_for_stdout("half");
        gate.open();
        assert_ne!(curl.wait().code, 0);
    });
}

#[test]
fn http2_origins_early_answer_to_an_upload_arrives_whole() {
    isolated(|world| {
        world.site(API).http2().serve_streaming(|_, _| Reply::status(413).body("too large"));
        let (_proxy, sandbox) = start(world, &[API]);
        let client = Http2::connect(&sandbox, API);
        for _ in 0..20 {
            let (response, mut body) = client.open(http::Request::put(API_URL));
            let _answered_already = body.send_data(vec![0; 4 << 20].into(), false);
            let answer = client.finish(response);
            assert_eq!((answer.status, answer.text().as_str()), (413, "too large"), "{answer:?}");
        }
    });
}

#[test]
fn answer_of_an_origin_that_closes_during_an_upload_arrives() {
    isolated(|world| {
        world.site(API).raw(|mut wire| {
            wire.read_head();
            wire.read_bytes(100_000).unwrap();
            wire.send("HTTP/1.1 413 Too Large\r\nContent-Length: 4\r\n\r\nfull");
        });
        let (_proxy, sandbox) = start(world, &[API]);
        let client = Http2::connect(&sandbox, API);
        for _ in 0..20 {
            let (response, mut body) = client.open(http::Request::put(API_URL));
            body.send_data(vec![0; 4 << 20].into(), false).unwrap();
            let answer = client.finish(response);
            assert_eq!((answer.status, answer.text().as_str()), (413, "full"), "{answer:?}");
        }
    });
}

/// Python's and Java's clients read nothing until they have sent all.
#[test]
fn http1_upload_that_the_origin_stops_reading_is_drained_unless_it_would_look_accepted() {
    isolated(|world| {
        world.site(API).raw(|mut wire| match &wire.read_head()[5..8] {
            "502" => {}
            status => wire.send(format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n")),
        });
        let (_proxy, sandbox) = start(world, &[API]);
        let body = "x".repeat(40 << 20);
        let status_of = |path: &str| {
            let head = format!(
                "PUT {path} HTTP/1.1\r\nHost: {API}\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let mut wire = sandbox.https(API);
            let sent = wire.write_all((head + &body).as_bytes());
            sent.ok().map(|()| wire.response().status)
        };
        assert_eq!(["/401", "/502", "/200"].map(status_of), [Some(401), Some(502), None]);
    });
}

#[test]
fn client_that_stops_its_upload_is_at_fault_unless_the_origin_refused_it() {
    isolated(|world| {
        world.site(API).raw(|mut wire| {
            let status = wire.read_head()[5..8].to_owned();
            wire.send(format!("HTTP/1.1 {status} X\r\nContent-Length: 2\r\n\r\nno"));
            wire.read_until_closed();
        });
        let (_proxy, sandbox) = start(world, &[API]);
        for (status, reason) in
            [(401, json!(null)), (307, json!(null)), (200, json!("bad_request"))]
        {
            let head =
                format!("PUT /{status} HTTP/1.1\r\nHost: {API}\r\nContent-Length: 99\r\n\r\n");
            assert_eq!(sandbox.https(API).exchange(head + "start").status, status);
            let line = world.audit().wait_for(json!({"kind": "request", "status": status}));
            assert_eq!(line["reason"], reason, "{line}");
        }
    });
}
