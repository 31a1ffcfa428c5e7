//! The gateway: its listeners, its identities, its keys and its replicas.

pub(crate) mod accounts;
mod constraints;
mod fairness;
mod fleet;
mod listeners;
mod metrics;
mod outages;
mod replicas;
mod rotation;
mod sidecar;
mod spending;
mod start;
mod store;
mod trust;

use std::net::{IpAddr, SocketAddr, TcpStream};

use lazaret_integration_tests::{Answer, Gateway, Reply, Sandbox, Seen, Wire, World};
use rustix::net::{AddressFamily, SocketType};

const API: &str = "api.example.com";
const API_URL: &str = "https://api.example.com/";
const REAL_KEY: &str = "the-real-key-0123456789";

fn hello(_: &Seen) -> Reply {
    Reply::ok("hello")
}

/// Answers `/stream` with a body that never ends, and all else at once.
fn hello_or_stream(seen: &Seen) -> Reply {
    if seen.path() != "/stream" {
        return hello(seen);
    }
    Reply::stream(|sink| {
        while sink.send("tick") {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    })
}

/// A connection on which `/stream` has begun.
fn open_stream(mut wire: Wire) -> Wire {
    wire.send(format!("GET /stream HTTP/1.1\r\nHost: {API}\r\n\r\n"));
    assert_eq!(wire.response_head().status, 200);
    wire
}

/// Sends CONNECT for [`API`] with these header lines, and returns the head of the answer.
fn connect(wire: &mut Wire, headers: &str) -> Answer {
    wire.send(format!("CONNECT {API}:443 HTTP/1.1\r\nHost: {API}:443\r\n{headers}\r\n"));
    wire.response_head()
}

/// TLS to [`API`] through the gateway at `address`, whichever one `sandbox` was made for.
#[track_caller]
fn https_via(address: SocketAddr, sandbox: &Sandbox) -> Wire {
    let mut wire = Wire::connect(address);
    let answer = connect(&mut wire, &sandbox.authorization());
    assert_eq!(answer.status, 200, "{answer:?}");
    wire.tls(API, &sandbox.roots(), &["http/1.1"]).unwrap()
}

/// A connection from another loopback address.
fn wire_from(source: &str, address: SocketAddr) -> Wire {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &SocketAddr::new(source.parse::<IpAddr>().unwrap(), 0)).unwrap();
    rustix::net::connect(&socket, &address).unwrap();
    Wire::from(TcpStream::from(socket))
}

/// The address in the line of standard error that holds `words`.
fn announced(gateway: &Gateway, words: &str) -> SocketAddr {
    let line = gateway.process.wait_for_stderr(words);
    line.rsplit_once(words).unwrap().1.trim().parse().unwrap()
}

/// Asks the listener of `--metrics`.
pub(crate) fn probe(gateway: &Gateway, path: &str) -> Answer {
    Wire::connect(announced(gateway, "metrics at ")).get("gateway", path)
}

/// The value of one series, named with its labels as the page writes them.
#[track_caller]
pub(crate) fn metric(gateway: &Gateway, series: &str) -> Option<f64> {
    let page = probe(gateway, "/metrics").ok();
    page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

/// Asserts that a command stops with status 2, and says `words`.
#[track_caller]
fn assert_stops(world: &World, args: &[&str], words: &str) {
    let finished = world.lazaret(args).output();
    assert!(finished.code == 2 && finished.stderr.contains(words), "{args:?}: {finished:?}");
}
