//! Policies with more than hosts, compiled and then put to work.

use lazaret_integration_tests::isolated;

use super::*;
use crate::judge::{asked, error};

#[track_caller]
fn compiled(world: &World, english: &str, scenarios: &[Value], mut task: Value) -> String {
    let model = start(world);
    world.write("policy.md", english);
    task["name"] = "triage".into();
    let replies =
        [json!({"scenarios": scenarios}), json!({"tasks": [task]})].map(|it| completed(&it));
    let finished = model.during(replies, || run_unaccepted(world, &["--repairs", "0"]));
    assert_eq!(finished.code, 0, "{finished:?}");
    finished.stdout
}

#[test]
fn one_repository_can_be_cloned_and_pushed_to_and_no_other_read() {
    isolated(|world| {
        let Some(_host) = world.start_origin("git_host.py", "github.com", "the-real-token") else {
            return;
        };
        let english =
            "It works on our repo acme/app on GitHub: clone it, push branches, open pull requests.";
        let scenarios = [
            scenario(
                1,
                "GET",
                "https://github.com/acme/app.git/info/refs?service=git-upload-pack",
                "allow",
            ),
            scenario(1, "POST", "https://github.com/acme/app.git/git-receive-pack", "allow"),
            scenario(1, "POST", "https://api.github.com/repos/acme/app/pulls", "allow"),
            scenario(1, "POST", "https://github.com/acme/other.git/git-upload-pack", "deny"),
            scenario(1, "GET", "https://api.github.com/repos/acme/other", "deny"),
        ];
        let repository = json!({"sentences": [1], "service": "github", "name": "acme/app", "abilities": ["clone", "push", "pull_requests"]});
        let said = compiled(world, english, &scenarios, json!({"repositories": [repository]}));
        assert_has(
            &said,
            &["→ In acme/app on github, and no other repository, triage may: clone; push; open"],
        );

        let upstream = format!("upstream: {{ca_files: [{}]}}\n", world.ca_file().display());
        world.write("lazaret.yaml", world.read("lazaret.yaml") + &upstream);
        let script = "git clone -q https://github.com/acme/app /tmp/app && cd /tmp/app &&
            git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a &&
            git push -q origin HEAD:fix && echo pushed; git push -q origin main";
        let ran =
            world.run(&["--", "sh", "-c", script]).env("GITHUB_TOKEN", "the-real-token").output();
        assert!(ran.stdout == "pushed\n" && ran.stderr.contains("protected"), "{ran:?}");
    });
}

#[test]
fn one_command_and_nothing_else_is_a_tool() {
    isolated(|world| {
        let scenarios = [scenario(1, "GET", "https://example.com/", "deny")];
        let tool = json!({"sentences": [1], "name": "list", "commands": ["ls ..."]});
        compiled(
            world,
            "It may run ls but nothing else.",
            &scenarios,
            json!({"tools": [tool], "tools_only": [1]}),
        );
        assert_has(&world.run(&["--tool", "list", "--", "ls", "-a"]).ok(), &["policy.md"]);
        for other in [&["--tool", "list", "--", "id"][..], &["--", "id"]] {
            let refused = world.run(other).output();
            assert!(refused.code > 124 && refused.stdout.is_empty(), "{refused:?}");
        }
    });
}

#[test]
fn models_spend_and_sql_are_compiled_and_read_back() {
    isolated(|world| {
        let english = "It may call Claude Haiku, and spend at most $5.
It may query the database sales at db.example.com as reporter.";
        let scenarios = [
            scenario(1, "POST", "https://api.anthropic.com/v1/messages", "allow"),
            scenario(2, "CONNECT", "postgres://reporter@db.example.com/sales", "allow"),
            scenario(2, "CONNECT", "postgres://admin@db.example.com/sales", "deny"),
        ];
        let said = compiled(
            world,
            english,
            &scenarios,
            json!({
                "presets": [{"sentences": [1], "name": "anthropic"}],
                "llm": [{"sentences": [1], "models": ["claude-haiku-*"]}],
                "limits": [{"sentences": [1], "name": "spend", "value": "5 USD"}],
                "allow": [{"sentences": [2], "rule": "postgres://reporter@db.example.com/sales", "statements": ["select"]}],
            }),
        );
        assert_has(
            &said,
            &[
                "spend at most $5.\n    → ",
                "a spend limit of 5 USD",
                "may call claude-haiku-*",
                "may run select at",
            ],
        );
        assert_has(&world.read("lazaret.yaml"), &["spend: ", "statements: [select]"]);
    });
}

#[test]
fn model_with_a_small_context_is_asked_for_less() {
    isolated(|world| {
        let model = start(world);
        // In the words of vLLM.
        let too_long = || {
            error(400, json!({"message": "This model's maximum context length is 8192 tokens."}))
        };
        let replies = [too_long(), too_long(), completed(&scenarios()), completed(&draft())];
        assert_eq!(model.during(replies, || run(world, &[])).code, 0);
        let room = model
            .server
            .requests()
            .into_iter()
            .map(|call| asked(&call)["max_completion_tokens"].clone());
        assert_eq!(Vec::from_iter(room), [16_000, 8000, 4000, 4000]);
    });
}

#[test]
fn repository_never_logs_in_with_another_tasks_key() {
    isolated(|world| {
        let model = start(world);
        let english = "The releaser may use api.github.com with the key in ADMIN_TOKEN.
The triage task may clone acme/app on GitHub.";
        world.write("policy.md", english);
        let mut releasing = scenario(1, "GET", "https://api.github.com/user", "allow");
        releasing["task"] = "releaser".into();
        let cloning = scenario(2, "POST", "https://github.com/acme/app/git-upload-pack", "allow");
        let repository = json!({"sentences": [2], "service": "github", "name": "acme/app", "abilities": ["clone"]});
        let draft = json!({
            "tasks": [
                {"name": "releaser", "allow": [{"sentences": [1], "rule": "api.github.com"}]},
                {"name": "triage", "repositories": [repository]},
            ],
            "secrets": [{"sentences": [1], "name": "ADMIN_TOKEN", "from": "env:ADMIN_TOKEN", "to": ["api.github.com"], "tasks": ["releaser"]}],
        });
        let replies = [json!({"scenarios": [releasing, cloning]}), draft].map(|it| completed(&it));
        assert_has(
            &model.during(replies, || run(world, &[])).stdout,
            &["logs in with GH_TOKEN, GITHUB_TOKEN."],
        );
        assert_eq!(world.read("lazaret.yaml").matches("[ADMIN_TOKEN]").count(), 1);
    });
}
