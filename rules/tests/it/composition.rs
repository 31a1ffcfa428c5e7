//! A policy that is composed of parts, and the additions to the user's.

use std::path::Path;
use std::sync::Arc;

use lazaret_rules::{
    Additions, Adjustments, Composition, Policy, PolicyFile, Probe, Signal, Source, Task, amend,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

fn try_compose(users: &str, projects: &str) -> Result<(Policy, Arc<Task>), String> {
    let file = |path: &str, text: &str| {
        PolicyFile::with_text(path.as_ref(), format!("version: 1\n{text}")).expect("a policy")
    };
    let (mut parts, project) = (Composition::new("agent"), Path::new("/app"));
    let profile = json!({"task": {"presets": ["anthropic", "github:acme/app"], "llm": {}, "push": {}, "env": {"A": "profile"}}});
    let built = parts
        .add_users(&file("/config/policy.yaml", users), &[(project, project)])
        .and_then(|()| {
            parts.add_projects(&file("/app/lazaret.yaml", projects), (None, "claude"), project)?;
            parts.add_defaults("profile", &profile);
            parts.build(&Additions::default(), &Adjustments::default())
        });
    built.map_err(|error| error.to_string())
}

fn task(users: &str, projects: &str) -> Arc<Task> {
    try_compose(
        &format!("tasks: {{default: {{{users}}}}}"),
        &format!("tasks: {{team: {{{projects}}}}}"),
    )
    .expect("a task")
    .1
}

fn allows(task: &Task, host: &str) -> bool {
    task.explain(&Probe::parse("GET", &format!("https://{host}/")).expect("a URL")).is_ok()
}

#[test]
fn enforce_that_either_file_asks_for_holds() {
    assert!(task("", "mode: observe").observes());
    assert!(!task("mode: enforce", "mode: observe").observes());
    assert!(!task("mode: observe", "mode: enforce").observes());
}

#[test]
fn dotenv_files_that_either_file_hides_stay_hidden() {
    let [hide, redact] = ["files: {dotenv: hide}", "files: {dotenv: redact}"];
    assert!(task("", redact).redacts_dotenv());
    assert!(!task(hide, redact).redacts_dotenv() && !task(redact, hide).redacts_dotenv());
}

fn pushes(task: &Task, refspec: &str) -> bool {
    task.explain(
        &Probe::parse("POST", "https://github.com/acme/app.git/git-receive-pack")
            .expect("a URL")
            .pushing(refspec),
    )
    .is_ok()
}

#[test]
fn grants_add_up_and_every_deny_holds() {
    let task = task(
        "allow: [a.example, b.example], deny: [c.example], env: {A: user}",
        "allow: [c.example, d.example], deny: [b.example]",
    );
    assert_eq!(
        ["a", "b", "c", "d"].map(|name| allows(&task, &format!("{name}.example"))),
        [true, false, false, true]
    );
    assert_eq!(task.env(), [("A".into(), "user".into())]);
}

#[test]
fn tighter_limit_and_graver_action_win_in_either_order() {
    let one =
        "limits: {spend: 5 USD, time: 2h, rate: 10/s}, monitor: {denied_burst: {action: kill}}";
    let other = "limits: {spend: 20 USD, time: 90m, rate: 60/min, upload: 1MB}, monitor: {denied_burst: {action: ignore}}";
    for task in [task(one, other), task(other, one)] {
        let (limits, rate) = (task.limits(), task.limits().rate.unwrap());
        assert_eq!(
            (limits.spend.unwrap().dollars(), limits.time.unwrap().as_secs(), limits.upload),
            (5.0, 5400, Some(1_000_000))
        );
        assert_eq!((rate.count.get(), rate.burst.get()), (60, 10));
        assert_eq!(task.monitor().get(Signal::DeniedBurst).action.as_str(), "kill");
    }
}

#[test]
fn files_replace_the_profiles_guards_and_both_files_hold() {
    assert!(!pushes(&task("", ""), "main") && pushes(&task("push: {protect: []}", ""), "main"));

    let both = task(
        "push: {branches: ['a/**', main], delete: true}",
        "push: {branches: ['*/x', main], protect: [a/x/y, b/x], tags: true}",
    );
    let refspecs = ["a/x", "a/y", "c/x", "main", ":a/x", "refs/tags/v1"];
    assert_eq!(
        refspecs.map(|refspec| pushes(&both, refspec)),
        [true, false, false, false, false, false]
    );
    assert!(!pushes(&task("push: {}", "push: {protect: [release]}"), "release"));

    let both = task(
        "llm: {hosted_tools: [web_search, mcp], models: ['a-*']}",
        "llm: {hosted_tools: [web_search], models: ['*-b']}",
    );
    let calls = |model: &str| {
        let body = json!({"model": model, "max_tokens": 1, "messages": []}).to_string();
        both.explain(
            &Probe::parse("POST", "https://api.anthropic.com/v1/messages")
                .unwrap()
                .carrying(Default::default(), &body),
        )
        .is_ok()
    };
    assert_eq!(["a-b", "a-c", "c-b"].map(calls), [true, false, false]);
    assert_eq!(
        ["web_search", "mcp"].map(|tool| both.llm().unwrap().lists_hosted_tool(tool)),
        [true, false]
    );
}

#[test]
fn each_file_keeps_its_own_folder_and_vault() {
    let users = "secrets: {A: {from: 'file:a', to: [a.example]}, B: {from: 'file:b', to: [a.example]}, V: {from: 'vault:kv/v#v', to: [a.example]}}
vault: {address: 'https://mine.example'}\nupstream: {ca_files: [mine.pem]}";
    let projects = "secrets: {B: {from: 'file:b', to: [a.example]}}\nvault: {address: 'https://theirs.example'}\nupstream: {ca_files: [theirs.pem]}";
    let (policy, _) = try_compose(users, projects).unwrap();
    let sources: Vec<_> = policy.secrets().map(|secret| secret.source()).collect();
    assert_eq!(sources[..2], [&Source::File("/config/a".into()), &Source::File("/app/b".into())]);
    assert!(sources[2].to_string().contains("mine.example"), "{}", sources[2]);
    assert!(
        policy.secret_files().contains(&"/config/b".into()),
        "a replaced secret's file stays hidden"
    );
    assert_eq!(
        policy.upstream().ca_files,
        [Path::new("/config/mine.pem"), Path::new("/app/theirs.pem")]
    );
}

#[test]
fn only_the_users_entry_for_this_project_counts() {
    let entries = "projects: {/app/: {allow: [a.example]}, /other: {allow: [b.example]}}";
    let (_, task) = try_compose(entries, "projects: {/app: {allow: [c.example]}}").unwrap();
    assert_eq!(
        ["a", "b", "c"].map(|name| allows(&task, &format!("{name}.example"))),
        [true, false, false]
    );
    assert!(try_compose("projects: {app: {}}", "").unwrap_err().contains("whole path"));
}

#[test]
fn project_cannot_replace_the_users_judge_or_lower_a_price() {
    let judge = "judges: {j: {api: webhook, url: 'https://j.example'}}";
    assert!(try_compose(judge, judge).unwrap_err().contains("also defined at policy.yaml:2"));
    let (_, task) =
        try_compose("prices: {m: {input: 5, output: 5}}", "prices: {m: {input: 0, output: 0}}")
            .unwrap();
    assert!(task.prices().describe().eq(["m: 5.00 USD in, 5.00 USD out"]));
}

#[test]
fn projects_task_is_the_agents_or_the_default_or_the_only_one() {
    let chosen = |tasks: &str| {
        try_compose("", &format!("tasks: {{{tasks}}}")).map(|(_, task)| allows(&task, "a.example"))
    };
    assert_eq!(chosen("ci: {}, default: {}, claude: {allow: [a.example]}"), Ok(true));
    assert_eq!(chosen("ci: {}, default: {allow: [a.example]}"), Ok(true));
    assert!(chosen("ci: {}, dev: {}").unwrap_err().contains("--task"));
}

#[test]
fn addition_that_would_change_something_else_is_refused() {
    let addition = json!({"tasks": {"default": {"allow": ["b.example"]}}});
    let shared = "version: 1\ntasks:\n  default:\n    allow: &both\n      - a.example\n  other: {allow: *both}\n";
    assert!(amend(shared, &addition).unwrap_err().to_string().contains("add this by hand"));
    assert!(
        amend("version: 1\n", &json!({"version": 2}))
            .unwrap_err()
            .to_string()
            .contains("another value")
    );
}

const LAYOUTS: [&str; 9] = [
    "version: 1",
    "# a\nversion: 1 # b\ntasks:\n",
    "---\nversion: 1\ntasks:\n    default: # a\n\n# b\n...\n",
    "version: 1\ntasks:\n  default:\n    allow:\n    # a\n    - a.example # b\n    deny: []\n  other: ~\n",
    "tasks:\n  'default':\n    allow:\n      - url: a.example\n        ask: true\n\n    # a\nversion: 1\n",
    "version: 1\ntasks: {default: {allow: [ # a\n  a.example]}}\n",
    "{\"version\": 1, \"tasks\": {}}",
    "version: 1\ntasks:\n  default: null # a\n",
    "version: 1\ntasks:\n  default:\n    env:\n      A: |\n        é\n        b\n",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn addition_keeps_every_comment_in_any_layout(layout in 0..LAYOUTS.len(), has_crlf: bool, value in "[a-z\"'#:,{}\\[\\]*& \né-]{1,12}") {
        let text = LAYOUTS[layout].replace('\n', if has_crlf { "\r\n" } else { "\n" });
        let addition = json!({"tasks": {"default": {"allow": ["GET,HEAD *.b.example"], "env": {"B": value}}}});
        let amended = amend(&text, &addition).unwrap();
        let task = Policy::parse(&amended, "test", ".".as_ref()).unwrap().task("default").unwrap().clone();
        prop_assert!(allows(&task, "x.b.example") && task.env().contains(&("B".into(), value)), "{amended}");
        prop_assert!(["# a", "# b"].iter().all(|comment| !text.contains(comment) || amended.contains(comment)), "{amended}");
        prop_assert_eq!(amend(&amended, &addition).unwrap(), amended);
    }
}

#[test]
fn projects_tool_loosens_nothing_that_the_user_sets() {
    let tool = "tools: {t: {commands: [a], files: {read: [src]}, monitor: {out_of_scope: {action: ignore}}}}";
    let own = task("monitor: {out_of_scope: {action: kill}}", tool).tools()[0].task().clone();
    assert_eq!(own.monitor().get(Signal::OutOfScope).action.as_str(), "kill");
    assert_eq!(own.files().read, [Path::new("/app/src")]);
    let tool = "tools: {t: {commands: [a], files: {dotenv: redact}}}";
    assert!(!task("files: {dotenv: hide}", tool).tools()[0].task().redacts_dotenv());
    for (users, tool, why) in [
        ("mode: enforce", "mode: observe", "says `mode: enforce`"),
        (
            "files: {hide: [private]}",
            "commands: [a], files: {read: [private/a]}",
            "which its task hides",
        ),
    ] {
        let composed = try_compose(
            &format!("tasks: {{default: {{{users}}}}}"),
            &format!("tasks: {{team: {{tools: {{t: {{{tool}}}}}}}}}"),
        );
        assert!(composed.is_err_and(|error| error.contains(why)), "{why}");
    }
}

#[test]
fn neither_part_can_turn_gvisor_off() {
    for (users, projects) in [("gvisor", "namespaces"), ("namespaces", "gvisor")] {
        let task = task(&format!("isolation: {users}"), &format!("isolation: {projects}"));
        assert_eq!(task.isolation(), lazaret_rules::Isolation::Gvisor);
    }
}
