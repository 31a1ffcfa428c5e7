//! The hint for a port that is closed inside and open on the host.

use std::net::TcpListener;

use lazaret_integration_tests::{Reply, Wire, isolated_as_each_user};

use super::{assert_has, python, shell, shell_with};

#[test]
fn summary_suggests_the_flags_that_reach_the_hosts_ports() {
    isolated_as_each_user(|world| {
        let servers = [("127.0.0.1", 5432), ("::1", 5173)]
            .map(|(ip, port)| world.site(ip).port(port).plain().serve(move |_| Reply::ok(ip)));
        let script = "for port in 5432 5432 5173 7000; do curl -s http://localhost:$port/; done";
        let stderr = shell(world, script).output().stderr;
        let (_, flags) = stderr.trim_end().split_once("to reach it: ").unwrap();
        assert_eq!(flags, "--service port5432=5432 --service port5173='[::1]:5173'");
        assert!(servers.iter().all(|server| server.connections() == 0));

        let flags = flags.replace('\'', "");
        let run = shell_with(world, &flags.split(' ').collect::<Vec<_>>(), script).output();
        assert_eq!(run.stdout, "127.0.0.1127.0.0.1::1");
        assert!(!run.stderr.contains("--service"), "{}", run.stderr);
    })
}

#[test]
fn hint_survives_many_refusals_and_covers_listeners_on_every_address() {
    isolated_as_each_user(|world| {
        let _open = ["0.0.0.0:5432", "[::]:6379"].map(|at| TcpListener::bind(at).unwrap());
        let program = "
import socket
for port in [5432, *range(10000, 10100), 6379]:
    socket.socket().connect_ex(('127.0.0.1', port))";
        let stderr = python(world, &[], program).output().stderr;
        assert_has(&stderr, ": --service port5432=5432 --service port6379=6379\n");
    })
}

#[test]
fn nothing_is_suggested_where_a_service_would_not_help() {
    isolated_as_each_user(|world| {
        let _open = ["127.0.0.1:3000", "127.0.0.1:4000", "127.0.0.1:5000", "127.0.0.2:6000"]
            .map(|at| TcpListener::bind(at).unwrap());
        let program = "
import socket, struct, sys
server = socket.create_server(('127.0.0.1', 4000))
client = socket.create_connection(('127.0.0.1', 4000))
accepted = server.accept()[0]
accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
accepted.close()
for place in [('127.0.0.2', 5000), ('127.0.0.1', 6000), ('127.0.0.1', 8080), ('127.0.0.1', 7070)]:
    assert socket.socket().connect_ex(place)
print('ready', flush=True)
sys.stdin.read()";
        let run = python(world, &["--publish", "8080:3000", "--console=7070"], program).spawn();
        run.wait_for_stdout("ready");
        assert_eq!(Wire::connect(("127.0.0.1", 8080)).read_line(), "");
        let run = run.wait();
        assert!(run.code == 0 && !run.stderr.contains("--service"), "{}", run.stderr);

        world.policy("tasks: {agent: {tools: {get: {commands: ['curl ...']}}}}");
        let run = world.run(&["--tool", "get", "--", "curl", "localhost:5000"]).output();
        assert!(run.code == 7 && !run.stderr.contains("--service"), "{}", run.stderr);
    })
}

#[test]
fn rule_for_loopback_gets_a_warning_that_names_the_flag_for_a_port() {
    isolated_as_each_user(|world| {
        let said = |rule| shell_with(world, &["--allow", rule], "true").output().stderr;
        for rule in ["http://localhost:3000", "http://127.0.0.1:3000", "http://[::1]:3000"] {
            assert_has(&said(rule), "use --service NAME=PORT");
        }
        assert!(!said("api.example.com").contains("--service"));
    })
}
