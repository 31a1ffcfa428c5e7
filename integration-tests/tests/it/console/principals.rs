//! Named callers of the admin API. `stores::oidc` has those that an issuer vouches for.

use lazaret_integration_tests::{Gateway, Reply, World, isolated, wait_until};
use serde_json::{Value, json};

use super::browser::Browser;
use super::{API, API_URL, Admin, TOKEN, gateway, post};

const PERMISSIONS: [&str; 6] = ["read", "create", "revoke", "approve", "reload", "exec"];

fn token(name: &str) -> String {
    format!("canary-token-of-{name}")
}

/// Each principal is a name and the rest of its keys.
fn write_policy(world: &World, principals: &[(&str, &str)]) {
    let entry = |(name, keys): &(&str, &str)| {
        world.write(format!("{name}.token"), format!("\u{feff}{}\r\n", token(name)));
        format!("{name}: {{token: 'file:{name}.token', {keys}}}")
    };
    let task = format!(
        "{{allow: [GET {API}, {{url: {API}, methods: [POST], ask: true}}], tools: {{t: {{commands: [cat **]}}}}}}"
    );
    let principals = Vec::from_iter(principals.iter().map(entry)).join(", ");
    world.policy(&format!(
        "tasks: {{fix: {task}, other: {task}}}\nadmin: {{principals: {{{principals}}}}}"
    ));
}

fn caller<'w>(world: &'w World, gateway: &Gateway<'_>, name: &str) -> Admin<'w> {
    Admin::of(world, &gateway.process, &token(name))
}

#[test]
fn each_permission_opens_its_routes_and_no_other() {
    isolated(|world| {
        let keys = PERMISSIONS.map(|it| format!("may: [{it}]"));
        write_policy(
            world,
            &Vec::from_iter(PERMISSIONS.into_iter().zip(keys.iter().map(|it| &**it))),
        );
        let (gateway, admin) = gateway(world);
        let document: Value = admin.curl("/v1/openapi.json", &[]).1.parse().unwrap();
        let mut opened = Vec::new();
        for (route, methods) in document["paths"].as_object().unwrap() {
            for method in methods.as_object().unwrap().keys().map(|it| it.to_uppercase()) {
                let is_open = |name: &&str| {
                    let id = admin.sandbox(r#"{"task": "fix"}"#).id;
                    admin.post(&format!("/v1/sandboxes/{id}/revoke"), "");
                    let (status, _) = caller(world, &gateway, name)
                        .curl(&route.replace("{id}", &id), &["-X", &method]);
                    assert_ne!(status, 401);
                    status != 403
                };
                let names = Vec::from_iter(PERMISSIONS.into_iter().filter(is_open));
                let names = if names == PERMISSIONS { "any".into() } else { names.join(" ") };
                opened.push(format!("{names}: {method} {}", &route["/v1/".len()..]));
            }
        }
        opened.sort();
        let expected = ": DELETE revocations/{id}, : POST sandboxes/{id}/reinstate, any: GET ca, any: GET openapi.json, any: GET status, approve: POST questions/{id}/answer, \
            create: POST sandboxes, exec: DELETE governed/{id}, exec: DELETE governed/{id}/files, exec: GET governed/{id}/files, \
            exec: POST governed, exec: POST governed/{id}/exec, exec: PUT governed/{id}/files, \
            read approve: GET questions, read exec: GET governed, read revoke: GET revocations, read: GET events, read: GET sandboxes, \
            read: GET sandboxes/{id}, read: GET traffic, reload: POST reload, \
            revoke: DELETE sandboxes/{id}, revoke: POST revocations, revoke: POST sandboxes/{id}/revoke";
        assert_eq!(opened.join(", "), expected);
        for (actor, detail) in [
            ("admin", "the sandbox was created"),
            ("revoke", "the sandbox was revoked: by the operator"),
            ("reload", "the policy was reloaded"),
            ("read", "a call was forbidden: POST /v1/reload"),
        ] {
            world.audit().wait_for(json!({"actor": actor, "detail": detail}));
        }
        let by_one = world.lazaret(&["log", "--actor=reload"]).arg(world.audit().path()).ok();
        assert!(by_one.contains("reloaded, by reload") && !by_one.contains("by admin"), "{by_one}");
        assert!(!(world.audit().text() + &gateway.process.stderr()).contains("canary"));
    });
}

#[test]
fn principal_of_one_task_neither_sees_nor_touches_another() {
    isolated(|world| {
        let _api = world.https(API, |_| Reply::ok(""));
        write_policy(
            world,
            &[("team", "may: [read, create, revoke, approve, exec], tasks: [fix]")],
        );
        let (gateway, admin) = gateway(world);
        let team = caller(world, &gateway, "team");
        let (own, other) = (team.sandbox(""), admin.sandbox(r#"{"task": "other"}"#));
        let governed =
            admin.post("/v1/governed", r#"{"task": "other"}"#)["id"].as_str().unwrap().to_owned();
        let _held = post(other.command("curl"), "/theirs");
        let (question, id) = (admin.question(), &other.id);
        admin.events("task=other", 2);

        for (method, path, body) in [
            ("POST", "sandboxes".into(), r#"{"task": "other"}"#),
            ("POST", "governed".into(), r#"{"task": "other"}"#),
            ("POST", "governed".into(), r#"{"task": "fix", "working_folder": "/tmp"}"#),
            ("GET", format!("sandboxes/{id}"), ""),
            ("POST", format!("sandboxes/{id}/revoke"), ""),
            ("POST", format!("sandboxes/{id}/reinstate"), ""),
            ("POST", format!("sandboxes/{}/revoke", "0".repeat(16)), ""),
            ("POST", format!("governed/{governed}/exec"), r#"{"tool": "t", "command": ["cat"]}"#),
            ("DELETE", format!("governed/{governed}"), ""),
        ] {
            let (status, problem) = team.call(method, &format!("/v1/{path}"), body);
            assert!(status == 403 && !problem.to_string().contains(" other"), "{path}: {problem}");
        }
        let answer = format!("/v1/questions/{question}/answer");
        assert_eq!(team.call("POST", &answer, r#"{"answer": "once"}"#).0, 404);
        for list in ["status", "sandboxes", "events", "questions", "governed"] {
            let has_other =
                |admin: &Admin<'_>| admin.get(&format!("/v1/{list}")).to_string().contains("other");
            assert!(has_other(&admin) && !has_other(&team), "{list}");
        }

        let held = post(own.command("curl"), "/ours");
        team.post(&format!("/v1/questions/{}/answer", team.question()), r#"{"answer": "once"}"#);
        assert!(held.wait().stdout.ends_with("200"));
        team.post(&format!("/v1/sandboxes/{}/revoke", own.id), "");
        assert!(own.fetch(&[API_URL]).contains("quarantined"));
        team.post(&format!("/v1/sandboxes/{}/reinstate", own.id), "");
        let exec =
            format!("/v1/governed/{}/exec", team.post("/v1/governed", "")["id"].as_str().unwrap());
        team.curl(&exec, &["-d", r#"{"tool": "t", "command": ["cat"]}"#]);
        world.audit().wait_for(json!({"actor": "team", "detail": "the tool t was called"}));
        let lines = team.events(&format!("kind=admin&sandbox={}", own.id), 4);
        assert!(lines.iter().all(|line: &Value| line["actor"] == "team"), "{lines:?}");
    });
}

#[test]
fn tokens_follow_their_files_and_principals_the_policy() {
    isolated(|world| {
        write_policy(world, &[("first", "may: [read]")]);
        let (gateway, admin) = gateway(world);
        let status = |name| caller(world, &gateway, name).curl("/v1/sandboxes", &[]).0;
        assert_eq!([status("first"), status("second")], [200, 401]);
        world.write("first.token", token("rotated"));
        wait_until("the new token", || status("rotated") == 200);
        assert_eq!(status("first"), 401);

        write_policy(world, &[("second", "may: [read]")]);
        admin.post("/v1/reload", "");
        assert_eq!([status("first"), status("rotated"), status("second")], [401, 401, 200]);

        let with_third = world
            .read("lazaret.yaml")
            .replace("second:", "third: {token: 'file:third', may: [read]}, second:");
        for (text, cause) in
            [("canary-short", "16 to 1024"), (&*token("second"), "also the token of third")]
        {
            world.write("third", text);
            world.write("lazaret.yaml", &with_third);
            let (code, problem) = admin.call("POST", "/v1/reload", "");
            let problem = problem.to_string();
            assert!(
                code == 422 && problem.contains(cause) && !problem.contains("canary"),
                "{problem}"
            );
            assert_eq!(status("second"), 200);
        }
    });
}

#[test]
fn token_is_hidden_from_run_and_needed_only_for_the_api() {
    isolated(|world| {
        write_policy(world, &[("first", "may: [read]")]);
        let run = world.run(&["--task=fix", "--", "sh", "-c", "cat first.token; echo ran"]).ok();
        assert_eq!(run, "ran\n");
        std::fs::remove_file(world.work().join("first.token")).unwrap();
        drop(world.serve());
        let serve = world.lazaret(&[
            "serve",
            "--policy=lazaret.yaml",
            "--listen=127.0.0.1:0",
            "--admin=127.0.0.1:0",
        ]);
        let refused = serve.env("LAZARET_ADMIN_TOKEN", TOKEN).output();
        assert!(
            refused.code != 0 && refused.stderr.contains("admin.principals.first.token"),
            "{refused:?}"
        );
    });
}

#[test]
fn console_offers_only_what_the_principal_may_do() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        let _api = world.https(API, |_| Reply::ok(""));
        let oncall = ("oncall", "may: [read, approve, revoke]");
        write_policy(world, &[("maker", "may: [create]"), ("viewer", "may: [read]"), oncall]);
        let (_gateway, admin) = gateway(world);
        let sandbox = admin.sandbox(r#"{"task": "fix"}"#);
        let _held = post(sandbox.command("curl"), "/issues");
        browser.run(&format!("await page.goto('{}/#sandbox={}')", admin.url, sandbox.id));
        let sign_in = |name| {
            format!(
                "await page.fill('#token', '{}'); await page.press('#token', 'Enter')",
                token(name)
            )
        };

        browser.run(&sign_in("maker"));
        browser.sees("#sign-in-error", "maker lacks `read`");
        for (name, is_offered) in [("viewer", false), ("oncall", true)] {
            browser.run(&sign_in(name));
            browser.sees(".question", "/issues");
            browser.sees("#detail-name", "fix");
            let offered = browser.run("return [await page.isVisible('#revoke'), await page.isVisible('.question footer')]");
            assert_eq!(offered, json!([is_offered, is_offered]));
            browser.press(&format!("Sign out {name}"));
        }
    });
}

#[test]
fn token_that_two_callers_come_to_share_lets_neither_in() {
    isolated(|world| {
        write_policy(world, &[("first", "may: [read]"), ("second", "may: [read]")]);
        let (gateway, admin) = gateway(world);
        for (text, caller) in
            [(&*token("second"), caller(world, &gateway, "second")), (TOKEN, admin)]
        {
            world.write("first.token", text);
            wait_until("the refusal", || caller.curl("/v1/status", &[]).1.contains("two callers"));
        }
    });
}

#[test]
fn one_callers_flood_of_forbidden_calls_hides_no_others() {
    isolated(|world| {
        write_policy(world, &[("loud", "may: [create]"), ("quiet", "may: [create]")]);
        let (gateway, admin) = gateway(world);
        let get = |name, url: &str| {
            format!("curl -s -H 'Authorization: Bearer {}' '{}/v1/{url}'", token(name), admin.url)
        };
        world
            .command("sh")
            .args([
                "-c",
                &format!("{}; {}", get("loud", "events?[1-1000]"), get("quiet", "traffic")),
            ])
            .ok();
        world.audit().wait_for(json!({"actor": "quiet"}));
        drop(gateway);
    });
}
