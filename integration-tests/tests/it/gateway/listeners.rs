//! The ways into a gateway, and callers that are known by their network.

use std::os::unix::fs::PermissionsExt;

use lazaret_integration_tests::{Gateway, Wire, World, isolated, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::{API, API_URL, announced, assert_stops, connect, hello, wire_from};

fn write_certificate(world: &World) -> Vec<u8> {
    let identity = world.authority().issue(&["127.0.0.1"]);
    world.write("tls.key", identity.key_pem());
    world.write("tls.crt", identity.pem());
    identity.der().to_vec()
}

fn serve_tls(world: &World) -> Gateway<'_> {
    let flags = ["--listen", "tls:127.0.0.1:3129", "--tls-cert", "tls.crt", "--tls-key", "tls.key"];
    world.serve_with(|serve| serve.args(flags))
}

fn shown_certificate(world: &World) -> Vec<u8> {
    let wire = Wire::connect("127.0.0.1:3129").tls("127.0.0.1", &world.authority().pem(), &[]);
    wire.unwrap().certificates()[0].to_vec()
}

#[test]
fn curl_uses_the_tls_listener_with_its_token() {
    isolated(|world| {
        world.https(API, hello);
        world.allow(&[API]);
        write_certificate(world);
        let gateway = serve_tls(world);
        let sandbox = gateway.sandbox();
        let roots = world.ca_file().display().to_string();
        let through =
            |url: &str| sandbox.curl(&["--proxy", url, "--proxy-cacert", &roots, API_URL]);
        assert_eq!(
            through(&format!("https://{}@127.0.0.1:3129", sandbox.credentials())).ok(),
            "hello"
        );
        through("https://127.0.0.1:3129").assert_refused(407, "unauthenticated");

        let mut plain = Wire::connect("127.0.0.1:3129");
        assert_eq!(connect(&mut plain, &sandbox.authorization()).status, 0);
        world.audit().wait_for(json!({"reason": "bad_request", "client": "127.0.0.1"}));
    });
}

#[test]
fn renewed_certificate_is_taken_up_and_a_broken_one_is_not() {
    isolated(|world| {
        world.allow(&[API]);
        let first = write_certificate(world);
        let gateway = serve_tls(world);
        world.write("tls.key", world.authority().issue(&["127.0.0.1"]).key_pem());
        gateway.process.wait_for_stderr("the key does not belong");
        assert_eq!(shown_certificate(world), first);

        let second = write_certificate(world);
        wait_until("the new certificate", || shown_certificate(world) == second);
    });
}

#[test]
fn unix_socket_needs_a_token_and_is_cleared_away() {
    isolated(|world| {
        world.https(API, hello);
        world.allow(&[API]);
        let flags = ["--listen", "unix:proxy.sock", "--socket-mode", "660"];
        // Killed, so that it leaves its file behind.
        drop(world.serve_with(|serve| serve.args(flags)));
        let gateway = world.serve_with(|serve| serve.args(flags));
        let socket = world.work().join("proxy.sock");
        assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o660);
        assert_stops(world, &["serve", "--listen", "unix:proxy.sock"], "another process");

        let relay = ["-d", "-d", "TCP-LISTEN:3130,bind=127.0.0.1,fork", "UNIX-CONNECT:proxy.sock"];
        let relay = world.command("socat").args(relay).spawn();
        relay.wait_for_stderr("listening on");
        let sandbox = gateway.sandbox();
        let url = format!("http://{}@127.0.0.1:3130", sandbox.credentials());
        assert_eq!(sandbox.curl(&["--proxy", &url, API_URL]).ok(), "hello");
        connect(&mut Wire::connect("127.0.0.1:3130"), "").assert_refused(407, "unauthenticated");

        gateway.process.signal(Signal::TERM);
        assert_eq!(gateway.process.wait().code, 0);
        assert!(!socket.exists());
    });
}

#[test]
fn port_alone_takes_both_families() {
    isolated(|world| {
        world.allow(&[API]);
        let gateway = world.serve_with(|serve| serve.args(["--listen", ":3128"]));
        let token = gateway.sandbox().authorization();
        for address in ["127.0.0.1:3128", "[::1]:3128"] {
            assert_eq!(connect(&mut Wire::connect(address), &token).status, 200, "{address}");
        }
    });
}

#[test]
fn narrowest_network_gives_the_task_until_the_policy_drops_it() {
    isolated(|world| {
        world.https(API, hello);
        let write = |clients: &str| {
            let tasks = "{wide: {allow: [other.example]}, narrow: {allow: [api.example.com]}}";
            world.policy(&format!("tasks: {tasks}\nclients: [{clients}]"));
        };
        write("{network: 127.1.0.0/16, task: wide}, {network: 127.1.2.0/24, task: narrow}");
        let gateway = world.serve();
        let from = |source| connect(&mut wire_from(source, gateway.address), "");
        from("127.0.0.1").assert_refused(407, "unauthenticated");
        from("127.1.1.1").assert_refused(403, "not_allowed");

        let mut tunnel = wire_from("127.1.2.1", gateway.address);
        assert_eq!(connect(&mut tunnel, "").status, 200);
        let roots = world.lazaret(&["ca", "show", "--ca-only"]).ok();
        let mut tunnel = tunnel.tls(API, &roots, &["http/1.1"]).unwrap();
        tunnel.get(API, "/").ok();
        let forged = "Proxy-Authorization: Bearer lzt1.a.b\r\n";
        connect(&mut wire_from("127.1.2.1", gateway.address), forged)
            .assert_refused(407, "unauthenticated");

        write("{network: 127.1.0.0/16, task: wide}");
        gateway.process.wait_for_stderr("reloaded");
        assert_eq!(tunnel.get(API, "/").reason(), Some("unauthenticated"));
    });
}

#[test]
fn no_listener_is_a_destination_even_where_a_rule_names_it() {
    isolated(|world| {
        world.allow(&["tcp://127.0.0.1:3128", "tcp://127.0.0.1:3129", "tcp://127.0.0.1:3130"]);
        let flags = ["--listen", "127.0.0.1:3128", "--transparent", "3129", "--task", "agent"];
        let gateway = world.serve_with(|serve| serve.args(flags).args(["--metrics", ":3130"]));
        assert_eq!(announced(&gateway, "metrics at ").port(), 3130);
        let sandbox = gateway.sandbox();
        for port in 3128..=3130 {
            sandbox.connect(&format!("127.0.0.1:{port}")).0.assert_refused(403, "private_address");
        }
    });
}

#[test]
fn proxy_threads_follow_the_cores_within_the_limit_on_descriptors() {
    isolated(|world| {
        world.allow(&[API]);
        let cores = std::thread::available_parallelism().unwrap().get();
        for (descriptors, most) in [(256, 1), (512, 2)] {
            let limited = world.command("prlimit").arg(format!("--nofile={descriptors}"));
            let serve = limited.arg(world.binary()).args(["serve", "--listen", "127.0.0.1:0"]);
            let gateway = Gateway::start(world, serve);
            let names = format!("cat /proc/{}/task/*/comm", gateway.process.id());
            let threads = || {
                world.command("sh").args(["-c", &names]).output().stdout.matches("proxy-").count()
            };
            // With one, the main thread serves.
            let expected = if cores.min(most) > 1 { most } else { 0 };
            wait_until("the proxy threads", || threads() == expected);
        }
    })
}
