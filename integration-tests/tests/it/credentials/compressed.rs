//! Compressed responses from a secret's destination.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::compression::compress;

const CODINGS: [&str; 5] = ["gzip", "deflate", "br", "zstd", "gzip,br"];

/// An origin that sends `text` in the codings that the path names.
fn compressing_api(world: &World, text: String) -> Origin {
    world.https(HOST, move |seen| {
        let codings = &seen.path()[1..];
        Reply::ok(compress(codings, text.as_bytes())).header("content-encoding", codings)
    })
}

fn lines() -> String {
    (0..20_000_u64).map(|line| format!("{} real-\n", line * 2_654_435_761)).collect()
}

#[test]
fn clean_body_is_byte_exact_in_every_coding() {
    isolated(|world| {
        let (_api, setup) = (compressing_api(world, lines()), setup(world, REAL, ""));
        for codings in CODINGS {
            let (answer, sent) =
                (setup.curl(&[&format!("{URL}{codings}")]), compress(codings, lines().as_bytes()));
            assert!(answer.error.is_none() && answer.body == sent, "{codings}");
            assert_eq!(answer.header("content-length"), Some(&*sent.len().to_string()));
            assert_eq!(setup.curl(&["--head", &format!("{URL}{codings}")]).status, 200);
        }
    });
}

#[test]
fn value_in_any_coding_ends_the_response_with_an_error() {
    isolated(|world| {
        let _api = compressing_api(world, format!("{}{REAL}\n", lines()));
        let setup = setup(world, REAL, "");
        for (codings, version) in
            CODINGS.iter().flat_map(|codings| [(codings, "--http1.1"), (codings, "--http2")])
        {
            let answer = setup.curl(&[version, "--compressed", &format!("{URL}{codings}")]);
            assert!(answer.error.is_some(), "{codings} {version}");
            assert!(lines().starts_with(&answer.text()), "{codings} {version}");
        }
    });
}

#[test]
fn summary_and_log_say_why_a_response_was_cut_off() {
    isolated(|world| {
        let _api = compressing_api(world, REAL.into());
        write_policy(world, &format!("from: 'env:KEY', to: [{HOST}]"));
        let run = world.run(&["--", "curl", &format!("{URL}gzip")]).env("KEY", REAL).output();
        let log = world.lazaret(&["log"]).arg(world.audit().path()).ok();
        for said in [run.stderr, log] {
            assert!(said.contains("the compressed response holds a real secret"), "{said}");
        }
    });
}

#[test]
fn unreadable_coding_is_neither_offered_nor_passed_on() {
    isolated(|world| {
        let api = world.https(HOST, |_| Reply::ok("opaque").header("content-encoding", "lzma"));
        let answer =
            setup(world, REAL, "").curl(&["-H", "accept-encoding: lzma, gzip;q=0.5, *", URL]);
        answer.assert_refused(502, "upstream_protocol");
        assert_eq!(api.only_request().header("accept-encoding"), Some("gzip;q=0.5"));
    });
}

#[test]
fn compressed_event_is_not_delayed() {
    isolated(|world| {
        let first_arrived = Gate::default();
        let gate = first_arrived.clone();
        let _api = world.https(HOST, move |_| {
            let gate = gate.clone();
            let reply = Reply::stream(move |sink| {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
                encoder.write_all(b"data: 1\n\n").and_then(|()| encoder.flush()).unwrap();
                sink.send(std::mem::take(encoder.get_mut()));
                gate.wait();
                encoder.write_all(b"data: 2\n\n").unwrap();
                sink.send(encoder.finish().unwrap());
            });
            reply.header("content-type", "text/event-stream").header("content-encoding", "gzip")
        });
        let setup = setup(world, REAL, "");
        let curl = setup.sandbox.command("curl").args(["-sSN", "--compressed", URL]).spawn();
        curl.wait_for_stdout("data: 1");
        first_arrived.open();
        let finished = curl.wait();
        assert_eq!((finished.code, &*finished.stdout), (0, "data: 1\n\ndata: 2\n\n"));
    });
}

#[test]
fn bomb_costs_bounded_memory() {
    isolated(|world| {
        let bomb = compress("zstd", &vec![0; 16 << 20]).repeat(8);
        let sent = bomb.clone();
        let _api = world.https(HOST, move |_| Reply::ok(&sent).header("content-encoding", "zstd"));
        let setup = setup(world, REAL, "");
        let before = setup.gateway.peak_memory();
        assert!(setup.curl(&[URL]).body == bomb);
        assert!(setup.gateway.peak_memory() - before < 48 << 20);
    });
}
