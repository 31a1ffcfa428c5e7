//! Rules with `ask`, and granting what was refused.

use std::io::Write;

use lazaret_integration_tests::{Origin, Reply, Running, Sandbox, Wire, World, isolated, wait_for};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{API, API_URL};

/// An origin whose `/deploy` needs a person.
fn api_that_asks(world: &World, keys: &str) -> Origin {
    let allow = format!("[{API}, {{url: {API}/deploy, ask: true}}]");
    world.policy(&format!("tasks:\n  agent: {{allow: {allow}, {keys}}}"));
    world.https(API, |_| Reply::ok("done"))
}

fn deploy(sandbox: &Sandbox) -> Running {
    sandbox.command("curl").args(["-s", "-d", "x", &format!("{API_URL}deploy?to=prod")]).spawn()
}

/// Waits until there are exactly this many questions.
fn questions(world: &World, count: usize) -> Vec<Value> {
    wait_for("the questions", || {
        let listed = world.lazaret(&["approve", "--list", "--json"]).ok();
        let all: Vec<Value> =
            listed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        (all.len() == count).then_some(all)
    })
}

fn answer(world: &World, question: &Value, args: &[&str]) {
    world.lazaret(&["approve", question["id"].as_str().unwrap()]).args(args).ok();
}

#[test]
fn held_request_goes_nowhere_until_approved_and_once_means_once() {
    isolated(|world| {
        let api = api_that_asks(world, "");
        let proxy = world.serve();
        let sandbox = proxy.sandbox();
        let first = deploy(&sandbox);
        let [question] = questions(world, 1).try_into().unwrap();
        assert_eq!(question["url"], "https://api.example.com/deploy?to=prod");
        assert_eq!((api.connections(), world.dns().questions().len()), (0, 0));
        assert_eq!(sandbox.curl(&[API_URL]).ok(), "done", "other traffic does not wait");
        answer(world, &question, &["--once"]);
        assert_eq!(first.wait().stdout, "done");

        let second = deploy(&sandbox);
        answer(world, &questions(world, 1)[0], &["--deny"]);
        assert!(second.wait().stdout.contains("not_approved"));
        world.audit().wait_for(json!({"kind": "request", "reason": "not_approved"}));
        assert_eq!((api.requests().len(), world.audit().text().contains("prod")), (2, false));
    });
}

#[test]
fn approval_for_a_sandbox_frees_its_waiting_requests_and_no_others() {
    isolated(|world| {
        api_that_asks(world, "");
        let proxy = world.serve();
        let (trusted, other) = (proxy.sandbox(), proxy.sandbox());
        let waiting = [deploy(&trusted), deploy(&trusted)];
        let question = questions(world, 2).remove(0);
        let _others = deploy(&other);
        questions(world, 3);

        answer(world, &question, &["--for-sandbox"]);
        assert!(
            waiting.into_iter().chain([deploy(&trusted)]).all(|call| call.wait().stdout == "done")
        );
        assert_eq!(questions(world, 1)[0]["sandbox"], other.var("LAZARET_SANDBOX"));
    });
}

#[test]
fn no_answer_in_time_is_a_refusal_under_any_spelling_of_the_path() {
    isolated(|world| {
        let api = api_that_asks(world, "ask_timeout: 1s");
        let proxy = world.serve();
        for path in ["deploy", "%64eploy", "x/../deploy"] {
            let answer = proxy.sandbox().curl(&["--path-as-is", &format!("{API_URL}{path}")]);
            answer.assert_refused(403, "not_approved");
        }
        assert_eq!(api.connections(), 0);
    });
}

#[test]
fn question_goes_when_its_client_leaves_or_its_rule_does() {
    isolated(|world| {
        let api = api_that_asks(world, "");
        let proxy = world.serve();
        let sandbox = proxy.sandbox();
        let leaving = sandbox.command("curl").arg(format!("{API_URL}deploy")).spawn();
        questions(world, 1);
        leaving.signal(Signal::KILL);
        questions(world, 0);
        world
            .audit()
            .wait_for(json!({"kind": "request", "verdict": "deny", "reason": "not_approved"}));

        let staying = deploy(&sandbox);
        questions(world, 1);
        world.policy("tasks: {agent: {allow: [GET api.example.com]}}");
        proxy.process.signal(Signal::HUP);
        assert!(staying.wait().stdout.contains("not_allowed"));
        questions(world, 0);
        assert_eq!(api.connections(), 0);
    });
}

#[test]
fn held_http1_upload_goes_with_its_client_and_arrives_whole_if_that_stays() {
    isolated(|world| {
        let api = api_that_asks(world, "");
        let proxy = world.serve();
        let sandbox = proxy.sandbox();
        let upload = |size: usize| {
            world.write("body", "x".repeat(size));
            let args = ["-s", "--http1.1", "-T", "body", &format!("{API_URL}deploy")];
            sandbox.command("curl").args(args).spawn()
        };
        let leaving = upload(900_000);
        questions(world, 1);
        leaving.signal(Signal::KILL);
        questions(world, 0);
        assert_eq!(api.connections(), 0);

        for size in [900_000, 40 << 20] {
            let staying = upload(size);
            answer(world, &questions(world, 1)[0], &[]);
            assert_eq!(staying.wait().stdout, "done");
            assert_eq!(api.requests().last().unwrap().text().len(), size);
        }
    });
}

#[test]
fn idle_timeout_does_not_end_a_held_request_whose_body_was_read() {
    isolated(|world| {
        let allow = format!("[{{url: {API}/deploy, ask: true}}]");
        world.policy(&format!(
            "tasks: {{agent: {{allow: {allow}, ask_timeout: 4s}}}}\nupstream:\n  idle_timeout: 1s"
        ));
        let proxy = world.serve();
        let answer = proxy.sandbox().curl(&["--http1.1", "-d", "x", &format!("{API_URL}deploy")]);
        assert!(answer.text().contains("nobody approved it"), "{answer:?}");
    });
}

#[test]
fn sandbox_cannot_pile_up_questions() {
    isolated(|world| {
        api_that_asks(world, "");
        let proxy = world.serve();
        let sandbox = proxy.sandbox();
        let held: Vec<_> = (0..32).map(|_| sandbox.https(API)).collect();
        let send = |mut wire: Wire| {
            wire.send(format!("GET /deploy HTTP/1.1\r\nHost: {API}\r\n\r\n"));
            wire
        };
        let _held: Vec<_> = held.into_iter().map(send).collect();
        questions(world, 32);
        sandbox.curl(&[&format!("{API_URL}deploy")]).assert_refused(503, "overloaded");
    });
}

#[test]
fn refused_host_is_granted_to_the_running_sandbox_and_deny_still_wins() {
    isolated(|world| {
        world.policy(
            "tasks: {agent: {allow: [GET api.example.com], deny: [docs.example.org/admin]}}",
        );
        world.https(API, |_| Reply::ok("posted\n"));
        world.https("docs.example.org", |_| Reply::ok("manual\n"));
        let script = "try() { until curl -sf \"$@\"; do sleep 0.1; done; }
            try https://docs.example.org/a; try https://docs.example.org/b
            curl -s https://docs.example.org/admin
            try -d x https://api.example.com/notes; curl -s -d x https://api.example.com/keys";
        let run = world.run(&["--", "sh", "-c", script]).spawn();

        let [host] = questions(world, 1).try_into().unwrap();
        assert_eq!((&host["rule"], &host["held"]), (&json!("docs.example.org"), &json!(false)));
        answer(world, &host, &[]);
        run.wait_for_stdout("denied_by_rule");
        let [path] = questions(world, 1).try_into().unwrap();
        assert_eq!(path["rule"], "POST api.example.com/notes");
        let id = path["id"].as_str().unwrap();
        assert_ne!(
            world.lazaret(&["approve", id, "--rule", "http://169.254.169.254"]).output().code,
            0
        );
        answer(world, &path, &[]);

        let seen = run.wait().stdout;
        assert!(seen.starts_with("manual\nmanual\n") && seen.contains("posted\n"), "{seen}");
        assert!(seen.lines().last().unwrap().contains("not_allowed"), "{seen}");
        assert_eq!(world.audit().matching(&json!({"kind": "admin"})).len(), 2);
    });
}

#[test]
fn offer_is_never_wider_than_the_request_at_a_host_with_rules() {
    isolated(|world| {
        world.allow(&["GET api.example.com"]);
        let script = "curl -s -XDELETE 'https://api.example.com/x*'; read x
            curl -s https://docs.example.org/a; read x; curl -s https://docs.example.org/b; read x";
        let mut run = world.run(&["--", "sh", "-c", script]).spawn();
        let mut input = run.take_stdin();

        let [starred] = questions(world, 1).try_into().unwrap();
        assert_eq!(starred["rule"], "");
        let refused = world.lazaret(&["approve", starred["id"].as_str().unwrap()]).output();
        assert!(refused.code != 0 && refused.stderr.contains("no rule allows this"), "{refused:?}");
        answer(world, &starred, &["--deny"]);
        writeln!(input).unwrap();
        let [host] = questions(world, 1).try_into().unwrap();
        answer(world, &host, &["--rule", "GET docs.example.org/a"]);
        writeln!(input).unwrap();
        assert_eq!(questions(world, 1)[0]["rule"], "GET docs.example.org/b");
        writeln!(input).unwrap();
        let summary = run.wait().stderr;
        assert!(
            summary.contains("GET docs.example.org/b") && !summary.contains("--allow 'DELETE"),
            "{summary}"
        );
    });
}
