//! Starting and stopping `serve`.

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use lazaret_integration_tests::{isolated, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::http2_client::Http2;
use super::{API, open_stream, start, streaming};

#[test]
fn sigterm_lets_running_requests_finish_and_then_exits() {
    isolated(|world| {
        let (handler, opened) = streaming();
        world.https(API, handler);
        world.allow(&[API]);
        // Longer than the test may take, so that waiting for an idle client fails it.
        let proxy = world.serve_with(|serve| serve.args(["--drain", "1h"]));
        let sandbox = proxy.sandbox();
        let (mut wire, sink) = open_stream(&sandbox, &opened, "/");
        let _idle = (sandbox.wire(), sandbox.https(API), Http2::connect(&sandbox, API));
        proxy.process.signal(Signal::TERM);
        wait_until("the port to close", || TcpStream::connect(proxy.address).is_err());

        sink.send("the end");
        drop(sink);
        assert_eq!(wire.read_chunk().unwrap(), b"the end");
        assert_eq!(wire.read_chunk().unwrap(), b"");
        assert_eq!(proxy.process.wait().code, 0);
        assert_eq!(world.audit().matching(&json!({"kind": "request", "bytes_down": 7})).len(), 1);
    });
}

#[test]
fn drain_closes_a_tunnel_in_which_nothing_was_said() {
    isolated(|world| {
        world.allow(&[API]);
        let proxy = world.serve_with(|serve| serve.args(["--drain", "1h"]));
        let silent = proxy.sandbox().tunnel("api.example.com:443");
        // Well below the 30 s after which it would be closed in any case.
        silent.socket().set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        proxy.process.signal(Signal::TERM);
        assert_eq!(silent.socket().read(&mut [0]).unwrap(), 0);
        assert_eq!(proxy.process.wait().code, 0);
    });
}

#[test]
fn stream_that_outlasts_the_drain_is_cut_and_audited() {
    isolated(|world| {
        let (handler, opened) = streaming();
        world.https(API, handler);
        world.allow(&[API]);
        let proxy = world.serve_with(|serve| serve.args(["--drain", "1s"]));
        let (mut wire, _sink) = open_stream(&proxy.sandbox(), &opened, "/endless");
        proxy.process.signal(Signal::TERM);
        assert!(wire.read_chunk().is_err());
        assert_eq!(proxy.process.wait().code, 0);
        assert_eq!(
            world.audit().matching(&json!({"kind": "request", "path": "/endless"})).len(),
            1
        );
    });
}

#[test]
fn what_stops_a_start_is_named() {
    isolated(|world| {
        let (proxy, _) = start(world, &[API]);
        let taken = proxy.address.to_string();
        for (flag, value) in [
            ("--listen", taken.as_str()),
            ("--policy", "missing.yaml"),
            ("--task", "agnet"),
            ("--audit", "/proc/missing/audit.jsonl"),
        ] {
            let serve = world.lazaret(&["serve", flag, value]).output();
            assert!(serve.code == 2 && serve.stderr.contains(value), "{serve:?}");
        }
    });
}
