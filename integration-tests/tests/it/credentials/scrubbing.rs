//! A real value that comes back.

use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};
use tungstenite::protocol::{Message, Role, WebSocket};

use super::*;

#[test]
fn echo_is_masked_in_the_status_line_headers_and_body() {
    isolated(|world| {
        let _api = world.site(HOST).http1().serve(|_| {
            let reply = Reply::status(401).reason_phrase(&format!("Bad {REAL}"));
            reply.header("x-echo", format!("<{REAL}>")).body(format!("no such key: {REAL}"))
        });
        // The request carries no key: the origin may have it from an earlier one.
        let answer = setup(world, REAL, "").curl(&["--http1.1", URL]);
        assert_eq!(answer.status_line, format!("HTTP/1.1 401 Bad {}", stars(REAL)));
        assert_eq!(answer.header("x-echo"), Some(&*format!("<{}>", stars(REAL))));
        assert_eq!(answer.text(), format!("no such key: {}", stars(REAL)));
        assert_eq!(answer.header("content-length"), Some(&*answer.body.len().to_string()));
    });
}

#[test]
fn echo_is_masked_on_every_port_of_the_secrets_host() {
    isolated(|world| {
        let _api = world.https(HOST, |_| Reply::ok(REAL));
        write_policy(world, &format!("from: 'env:KEY', to: ['{HOST}:8443']"));
        assert_eq!(start(world, REAL).curl(&[URL]).ok(), stars(REAL));
    });
}

#[test]
fn each_form_that_lazaret_sent_is_masked() {
    isolated(|world| {
        let _api = world.https(HOST, |seen| {
            Reply::ok(format!(
                "{} {} {}",
                seen.target,
                seen.text(),
                seen.header("authorization").unwrap()
            ))
        });
        let setup = setup(world, AWKWARD, "in: ['header:authorization', 'query:key', 'json:/key']");
        for user in ["u", "us", "use"] {
            let echo = setup
                .curl(&[
                    "-u",
                    &format!("{user}:PH"),
                    "--json",
                    r#"{"key":"PH"}"#,
                    &format!("{URL}?key=PH"),
                ])
                .ok();
            let start =
                format!(r#"/?key={} {{"key":"{}"}} Basic "#, "*".repeat(28), "*".repeat(16));
            let encoded = echo.strip_prefix(&start).unwrap_or_else(|| panic!("{echo}"));
            let of_the_user = ((user.len() + 1) * 8).div_ceil(6);
            assert_eq!(encoded.trim_end_matches(['*', '=']).len(), of_the_user, "{echo}");
        }
    });
}

#[test]
fn value_split_over_chunks_is_masked_and_no_event_waits() {
    isolated(|world| {
        let first_arrived = Gate::default();
        let gate = first_arrived.clone();
        let _api = world.https(HOST, move |_| {
            let gate = gate.clone();
            let reply = Reply::stream(move |sink| {
                sink.send(format!("data: 1\n\n{}", &REAL[..9]));
                gate.wait();
                sink.send(&REAL[9..]);
                sink.trailers(&[("x-key", REAL)]);
            });
            reply.header("content-type", "text/event-stream").header("trailer", "x-key")
        });
        let setup = setup(world, REAL, "");
        let mut wire = setup.sandbox.https(HOST);
        wire.send(format!("GET / HTTP/1.1\r\nHost: {HOST}\r\nTE: trailers\r\n\r\n"));
        let mut answer = wire.response_head();
        assert_eq!(wire.read_chunk().unwrap(), b"data: 1\n\n");

        first_arrived.open();
        wire.read_body(&mut answer);
        assert_eq!(answer.ok(), stars(REAL));
        assert_eq!(answer.trailers["x-key"], stars(REAL));
    });
}

#[test]
fn websocket_is_swapped_in_its_handshake_and_masked_across_fragments() {
    isolated(|world| {
        let api = world.site(HOST).http1().serve(|_| {
            Reply::websocket(|mut socket| {
                let frames = [(Data::Text, &REAL[..9], false), (Data::Continue, &REAL[9..], true)];
                for (kind, text, last) in frames {
                    socket
                        .send(Message::Frame(Frame::message(text, OpCode::Data(kind), last)))
                        .unwrap();
                }
                while let Ok(message) = socket.read() {
                    socket.send(message).unwrap();
                }
            })
        });
        let setup = setup(world, REAL, "");
        let mut wire = setup.sandbox.https(HOST);
        wire.send(format!(
            "GET / HTTP/1.1\r\nHost: {HOST}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
             Sec-WebSocket-Extensions: permessage-deflate\r\nx-api-key: {}\r\n\r\n",
            setup.placeholder
        ));
        assert_eq!(wire.response_head().status, 101);
        assert_eq!(api.only_request().header("x-api-key"), Some(REAL));
        assert_eq!(api.only_request().header("sec-websocket-extensions"), None);

        let mut socket = WebSocket::from_raw_socket(wire, Role::Client, None);
        assert_eq!(socket.read().unwrap(), Message::text(stars(REAL)));
        socket.send(Message::text("ends like a key begins: real-")).unwrap();
        assert_eq!(socket.read().unwrap(), Message::text("ends like a key begins: real-"));
    });
}

#[test]
fn ranges_are_exact_and_cannot_take_a_value_apart() {
    isolated(|world| {
        let file = |key: &str| format!("{0}{key}{0}", "0123456789".repeat(500));
        let stored = file(REAL);
        let _api = world.https(HOST, move |seen| {
            let (first, last) =
                seen.header("range").unwrap()["bytes=".len()..].split_once('-').unwrap();
            let first: usize = first.parse().unwrap();
            let last = last.parse().unwrap_or(usize::MAX).min(stored.len() - 1);
            let part = format!("bytes {first}-{last}/{}", stored.len());
            Reply::status(206).header("content-range", part).body(&stored[first..=last])
        });
        let (setup, masked) = (setup(world, REAL, ""), file(&stars(REAL)));
        for (first, last) in [(0, 9), (4990, 5009), (5010, 5012), (5020, 9999)] {
            let answer = setup.curl(&["-r", &format!("{first}-{last}"), URL]);
            assert_eq!((answer.status, answer.text()), (206, masked[first..=last].to_owned()));
            assert_eq!(
                answer.header("content-range"),
                Some(&*format!("bytes {first}-{last}/10029"))
            );
        }
        assert_eq!(setup.curl(&["-r", "10029-", URL]).status, 416);
    });
}

#[test]
fn large_clean_download_is_byte_exact() {
    isolated(|world| {
        let download =
            (0..400_000).map(|line| format!("{line} {}\n", &REAL[..line % 9])).collect::<String>()
                + "real-";
        let sent = download.clone();
        let _api = world.https(HOST, move |_| Reply::ok(&sent).header("etag", "\"v1\""));
        let setup = setup(world, REAL, "");
        for version in ["--http1.1", "--http2"] {
            let answer = setup.curl(&[version, URL]);
            assert!(answer.ok() == download);
            assert_eq!(answer.header("content-length"), Some(&*download.len().to_string()));
            assert_eq!(answer.header("etag"), Some("\"v1\""));
        }
    });
}

#[test]
fn every_echo_in_a_large_download_is_masked() {
    isolated(|world| {
        let download = |value: &str| -> String {
            (0..300).map(|gap| ".".repeat(9_000 + gap) + value).collect()
        };
        let sent = download(REAL);
        let _api = world.https(HOST, move |_| Reply::ok(&sent));
        assert!(setup(world, REAL, "").curl(&[URL]).ok() == download(&stars(REAL)));
    });
}
