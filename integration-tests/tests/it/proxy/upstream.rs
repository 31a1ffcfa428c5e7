//! Origins that cannot be reached, trusted or understood.

use lazaret_integration_tests::{Authority, Identity, Reply, isolated};
use serde_json::json;

use super::{API, API_URL, hello, raw_api, start};

#[test]
fn origin_with_a_bad_certificate_gets_no_request() {
    isolated(|world| {
        let (_proxy, sandbox) = start(world, &["*.example.com"]);
        let stranger = Authority::new("Unknown root");
        for (host, identity) in [
            ("expired.example.com", world.authority().issue_expired(&["expired.example.com"])),
            ("misnamed.example.com", world.authority().issue(&["other.example.com"])),
            ("unknown.example.com", stranger.issue(&["unknown.example.com"])),
        ] {
            let origin = world.site(host).identity(identity).serve(hello);
            // That the client checks nothing must not loosen the proxy's own check.
            let answer = sandbox.curl(&["--insecure", &format!("https://{host}/")]);
            answer.assert_refused(502, "upstream_tls");
            assert!(answer.text().contains("certificate"), "{answer:?}");
            assert!(origin.connections() > 0 && origin.requests().is_empty());
            world.audit().wait_for(json!({"host": host, "reason": "upstream_tls"}));
        }
    });
}

#[test]
fn private_authority_is_trusted_only_through_ca_files() {
    isolated(|world| {
        world.https(API, hello);
        world.policy("tasks: {agent: {allow: [api.example.com]}}\nupstream:\n  ca_files: []");
        world.serve().sandbox().curl(&[API_URL]).assert_refused(502, "upstream_tls");
    });
}

#[test]
fn name_in_the_hosts_file_needs_no_name_server() {
    isolated(|world| {
        let api = world.https(API, hello);
        world.cover("/etc/hosts", format!("{} {API}\n", api.address().ip()));
        let (_proxy, sandbox) = start(world, &[API]);
        sandbox.curl(&[API_URL]).ok();
        assert_eq!(world.dns().questions(), [""; 0]);
    });
}

#[test]
fn each_failure_to_reach_an_origin_has_its_own_reason() {
    isolated(|world| {
        world.public_address(&["closed.example.com"]);
        world.site("plain.example.com").plain().port(443).serve(hello);
        raw_api(world, |_, wire| wire.send("not HTTP at all\r\n\r\n"));
        let (_proxy, sandbox) = start(world, &["*.example.com"]);
        for (host, reason) in [
            ("missing.example.com", "upstream_dns"),
            ("closed.example.com", "upstream_connect"),
            ("plain.example.com", "upstream_tls"),
            (API, "upstream_protocol"),
        ] {
            sandbox.curl(&[&format!("https://{host}/")]).assert_refused(502, reason);
        }
    });
}

#[test]
fn origin_that_never_shakes_hands_times_out() {
    isolated(|world| {
        world.site(API).plain().port(443).raw(|mut wire| drop(wire.read_until_closed()));
        let (_proxy, sandbox) = start(world, &[API]);
        sandbox.curl(&[API_URL]).assert_refused(504, "upstream_timeout");
    });
}

#[test]
fn second_address_is_tried_when_the_first_is_dead() {
    isolated(|world| {
        let api = world.https(API, hello);
        // The first refuses at once; nobody owns the second, so it stays silent.
        let dead = [world.public_address(&[]), "93.184.216.250".parse().unwrap()];
        world.dns().set(API, &[dead[0], dead[1], api.address().ip()]);
        let (_proxy, sandbox) = start(world, &[API]);
        assert_eq!(sandbox.curl(&[API_URL]).ok(), "hello");
    });
}

#[test]
fn redirect_is_passed_on_and_never_followed() {
    isolated(|world| {
        let decoy = world.decoy("169.254.169.254:80");
        world.https(API, |_| Reply::status(302).header("location", "http://169.254.169.254/"));
        let (_proxy, sandbox) = start(world, &[API]);
        assert_eq!(sandbox.curl(&[API_URL]).status, 302);
        sandbox.curl(&["--location", API_URL]).assert_refused(403, "metadata_blocked");
        assert_eq!(decoy.connections(), 0);
    });
}

#[test]
fn origins_own_error_is_not_marked_as_a_refusal() {
    isolated(|world| {
        world.https(API, |_| Reply::status(403).body("no entry"));
        let (_proxy, sandbox) = start(world, &[API]);
        let answer = sandbox.curl(&[API_URL]);
        assert_eq!(
            (answer.status, answer.reason(), answer.text().as_str()),
            (403, None, "no entry")
        );
        world.audit().wait_for(json!({"status": 403, "verdict": "allow"}));
    });
}

#[test]
fn self_signed_certificate_counts_for_its_own_name_while_it_is_named_and_valid() {
    isolated(|world| {
        let mut roots = String::new();
        let cases = [
            ("good", "good", 9, true),
            ("old", "old", -1, true),
            ("misnamed", "other", 9, true),
            ("unnamed", "unnamed", 9, false),
        ];
        for (site, name, days, is_named) in cases {
            let identity = Identity::self_signed(&format!("{name}.example.com"), days);
            roots.extend(is_named.then(|| identity.pem()));
            world.site(&format!("{site}.example.com")).identity(identity).serve(hello);
        }
        world.write("roots.pem", roots);
        world.policy(
            "tasks: {agent: {allow: ['*.example.com']}}\nupstream:\n  ca_files: [roots.pem]",
        );
        let proxy = world.serve();
        let get = |site| proxy.sandbox().curl(&[&format!("https://{site}.example.com/")]);
        assert_eq!(get("good").ok(), "hello");
        for (site, cause) in
            [("old", "expired"), ("misnamed", "not valid for name"), ("unnamed", "ca_files")]
        {
            let answer = get(site);
            answer.assert_refused(502, "upstream_tls");
            assert!(answer.text().contains(cause), "{answer:?}");
        }
    });
}

#[test]
fn origin_that_wants_a_client_certificate_is_named_as_that() {
    isolated(|world| {
        let identity = world.authority().issue(&[API]);
        world.write("server.pem", identity.pem() + &identity.key_pem());
        let rules = [8441, 8442, 8443].map(|port| format!("{API}:{port}"));
        world.policy(&format!(
            "tasks: {{agent: {{allow: {rules:?}}}}}\nupstream:\n  hosts: {{{API}: 127.0.0.1}}"
        ));
        let proxy = world.serve();
        let sandbox = proxy.sandbox();
        for (port, version, protocol) in [
            ("8441", "-tls1_2", "http/1.1"),
            ("8442", "-tls1_3", "http/1.1"),
            ("8443", "-tls1_3", "h2"),
        ] {
            let flags = [
                "s_server",
                "-www",
                "-cert",
                "server.pem",
                "-Verify",
                "1",
                "-accept",
                port,
                version,
                "-alpn",
                protocol,
            ];
            let server = world.command("openssl").args(flags).spawn();
            server.wait_for_stdout("ACCEPT");
            let answer = sandbox.curl(&[&format!("https://{API}:{port}/")]);
            answer.assert_refused(502, "upstream_tls");
            assert!(
                answer.text().contains("client certificate") && !answer.text().contains("may help"),
                "{answer:?}"
            );
        }
    });
}

#[test]
fn slips_in_a_responses_head_are_repaired() {
    isolated(|world| {
        raw_api(world, |head, wire| {
            let length = if head.contains("/twice") { "2\r\nContent-Length: 2" } else { "2, 2" };
            wire.send(format!(
                "HTTP/1.1 200 OK\r\nX-A : a\r\nX-B: b\r\n c\r\nContent-Length: {length}\r\n\r\nok"
            ));
        });
        let (_proxy, sandbox) = start(world, &[API]);
        for (version, path) in [("--http1.1", "twice"), ("--http2", "twice"), ("--http2", "listed")]
        {
            let answer = sandbox.curl(&[version, &format!("{API_URL}{path}")]);
            assert_eq!(
                (answer.ok(), answer.header("x-a"), answer.header("x-b")),
                ("ok".into(), Some("a"), Some("b c"))
            );
            assert_eq!(answer.headers.get_all("content-length").iter().collect::<Vec<_>>(), ["2"]);
        }
    });
}

#[test]
fn idle_timeout_ends_a_silent_request_and_no_open_tunnel() {
    isolated(|world| {
        // On one core the sweep always writes the event before the request hears of its end.
        let mut core = rustix::thread::CpuSet::new();
        core.set(rustix::thread::sched_getcpu());
        rustix::thread::sched_setaffinity(None, &core).unwrap();
        world.site(API).raw(|mut wire| drop(wire.read_until_closed()));
        world.site("db.example.com").plain().port(5432).raw(|mut wire| {
            let line = wire.read_line();
            wire.send(line);
        });
        world.policy("tasks: {agent: {allow: [api.example.com, 'tcp://db.example.com:5432']}}\nupstream:\n  idle_timeout: 1s");
        let proxy = world.serve();
        let sandbox = proxy.sandbox();
        let mut database = sandbox.tunnel("db.example.com:5432");
        let answer = sandbox.curl(&[API_URL]);
        answer.assert_refused(504, "upstream_timeout");
        assert!(answer.text().contains("upstream.idle_timeout"), "{answer:?}");
        world.audit().wait_for(json!({"reason": "upstream_timeout", "verdict": "deny"}));
        database.send("still here\n");
        assert_eq!(database.read_line(), "still here\n");
    });
}
