//! The webhook as a server: reloads, limits and stopping.

use std::net::TcpStream;

use lazaret_integration_tests::{Authority, Wire, isolated, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::{HOST, Webhook, command, creation, head, new_pod};
use crate::deploy::manifest::write_policy;

/// The server answers `100 Continue` once it starts to read the body.
fn head_that_waits(length: usize) -> String {
    head("/mutate", length).replace("\r\n\r\n", "\r\nExpect: 100-continue\r\n\r\n")
}

#[test]
fn new_policy_reaches_new_pods_and_a_broken_one_changes_nothing() {
    isolated(|world| {
        write_policy(world);
        let (webhook, pod) = (Webhook::start(world, &[]), new_pod(world));
        let file =
            |name: &str| webhook.create(&pod).unwrap()["metadata"]["annotations"][name].take();
        let warnings = || webhook.ask("/mutate", &creation(&pod))["warnings"].to_string();
        let first = world.read("lazaret.yaml");

        world.write("lazaret.yaml", "tasks: [");
        webhook.process.wait_for_stderr("the old one stays in force");
        assert_eq!(file("lazaret/file.lazaret.yaml"), first);
        assert!(warnings().contains("an earlier policy"));

        let second = first + "# changed\n";
        world.write("lazaret.yaml", &second);
        wait_until("the new policy", || file("lazaret/file.lazaret.yaml") == second);
        assert_eq!(warnings(), "[]");
        let roots = Authority::new("another").pem();
        world.write("roots/test.pem", &roots);
        wait_until("the new roots", || file("lazaret/file.roots-1.pem") == roots);
    });
}

#[test]
fn renewed_certificate_is_served_and_a_broken_one_changes_nothing() {
    isolated(|world| {
        write_policy(world);
        let webhook = Webhook::start(world, &[]);
        let renewed = world.authority().issue(&[HOST]);

        world.write("tls.crt", renewed.pem());
        webhook.process.wait_for_stderr("stays in use");
        assert_eq!(webhook.connect().get(HOST, "/healthz").ok(), "ok\n");
        world.write("tls.key", renewed.key_pem());
        wait_until("the new certificate", || webhook.connect().certificates()[0] == *renewed.der());
    });
}

#[test]
fn policy_that_a_pod_cannot_carry_stops_the_start() {
    isolated(|world| {
        write_policy(world);
        world.write("lazaret.yaml", world.read("lazaret.yaml") + &"# padding\n".repeat(21_000));
        let process = command(world).spawn();
        assert!(process.wait_for_stderr("").contains("the 200 KiB that a pod can carry"));
        assert_eq!(process.wait().code, 2);
    });
}

#[test]
fn what_is_no_review_gets_an_error_and_never_an_admission() {
    isolated(|world| {
        write_policy(world);
        let (webhook, review) = (Webhook::start(world, &[]), creation(&new_pod(world)));
        let broken = [
            ("/apiVersion", json!("admission.k8s.io/v1beta1")),
            ("/request", json!([])),
            ("/request/uid", json!(null)),
            ("/request/object", json!("pod")),
            ("/request/kind/kind", json!("Deployment")),
            ("/request/operation", json!("UPDATE")),
        ];
        let broken = broken.map(|(place, value)| {
            let mut review = review.clone();
            *review.pointer_mut(place).unwrap() = value;
            review.to_string()
        });
        for body in broken.into_iter().chain(["", "7", &"[".repeat(10_000)].map(String::from)) {
            assert_eq!(webhook.post("/mutate", &body).status, 400, "{body:.200}");
        }
        assert_eq!(webhook.post("/", &review.to_string()).status, 404);

        for (filler, status) in
            [(json!(vec![0; 100_000]), 400), (json!("\",".repeat(300_000)), 200)]
        {
            let mut review = review.clone();
            review["request"]["options"] = filler;
            assert_eq!(webhook.post("/mutate", &review.to_string()).status, status);
        }
        let (most, review) = (8 << 20, review.to_string());
        let padded = " ".repeat(most - review.len()) + &review;
        assert_eq!(webhook.post("/mutate", &padded).status, 200);
        assert_eq!(webhook.connect().exchange(head("/mutate", most + 1)).status, 413);
        let chunked =
            format!("POST /mutate HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\n\r\n");
        let chunked = format!("{chunked}{:x}\r\n {padded}\r\n0\r\n\r\n", most + 1);
        assert_eq!(webhook.connect().exchange(chunked).status, 413);
    });
}

#[test]
fn stalled_reviews_and_idle_connections_keep_nobody_out_for_long() {
    isolated(|world| {
        write_policy(world);
        let webhook = Webhook::start(world, &[]);
        let mut idle = Vec::from_iter((0..513).map(|_| Wire::connect(webhook.address)));
        let mut stalled = webhook.connect();
        stalled.send(head("/mutate", 100));

        assert!(webhook.create(&new_pod(world)).is_ok());

        // The oldest has made room.
        assert!(idle.remove(0).tls(HOST, &webhook.roots, &[]).is_err());
        assert_eq!(stalled.response().status, 408);
    });
}

#[test]
fn large_review_waits_for_memory_and_an_ordinary_one_does_not() {
    isolated(|world| {
        write_policy(world);
        let (webhook, pod) = (Webhook::start(world, &[]), new_pod(world));
        let (mut reading, mut waiting) = ([(); 8].map(|()| webhook.connect()), webhook.connect());
        waiting.get(HOST, "/healthz").ok();
        for wire in &mut reading {
            wire.send(head_that_waits(8 << 20));
            assert!(wire.read_head().contains("100 Continue"));
        }
        waiting.send(head_that_waits(8 << 20));

        assert!(webhook.create(&pod).is_ok());

        let unread = rustix::io::ioctl_fionread(waiting.socket());
        assert_eq!(unread, Ok(0));
        drop(reading);
        assert!(waiting.read_head().contains("100 Continue"));
    });
}

#[test]
fn stop_waits_for_an_open_review_but_not_for_an_idle_connection() {
    isolated(|world| {
        write_policy(world);
        let webhook = Webhook::start(world, &[]);
        let review = creation(&new_pod(world)).to_string();
        let (mut idle, mut open) = (webhook.connect(), webhook.connect());
        idle.get(HOST, "/healthz").ok();
        open.send(head_that_waits(review.len()));
        assert!(open.read_head().contains("100 Continue"));

        webhook.process.signal(Signal::TERM);

        assert_eq!(idle.read_until_closed(), b"");
        wait_until("the port to close", || TcpStream::connect(webhook.address).is_err());
        assert_eq!(open.exchange(review).json()["response"]["allowed"], true);
        assert_eq!(webhook.process.wait().code, 0);
    });
}

#[test]
fn during_the_drain_delay_it_answers_and_closes_each_connection() {
    isolated(|world| {
        write_policy(world);
        let webhook = Webhook::start(world, &["--drain-delay=1h"]);
        let closes =
            || webhook.connect().get(HOST, "/healthz").header("connection") == Some("close");
        assert!(!closes());

        webhook.process.signal(Signal::TERM);

        wait_until("the drain", closes);
        assert!(webhook.create(&new_pod(world)).is_ok());
        webhook.process.signal(Signal::TERM);
        assert_eq!(webhook.process.wait().code, 0);
    });
}
