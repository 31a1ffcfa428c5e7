//! The comparison of two policies.

use lazaret_rules::{Probe, widening};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

/// Asserts that going to `wide` is reported with these words, and going back is not reported.
#[track_caller]
fn assert_widens(template: &str, [narrow, wide, wanted]: [&str; 3]) {
    let [narrow, wide] = [narrow, wide].map(|part| policy(&template.replace('@', part)));
    let found = widening(&wide, &narrow).join("\n");
    assert!(found.contains(wanted), "wanted {wanted:?} in {found:?}");
    assert_eq!(widening(&narrow, &wide), [""; 0], "back from {wanted:?}");
}

#[test]
fn each_way_to_widen_a_task_is_reported() {
    for case in [
        ["allow: [a.example]", "allow: ['*.example']", "now allows `*.example`"],
        ["allow: [10.1.0.0/16]", "allow: [10.0.0.0/8]", "now allows `10.0.0.0/8`"],
        ["allow: [a.example], deny: [PUT a.example]", "allow: [a.example]", "no longer denies"],
        ["allow: [{url: a.example, rate: 1/s}]", "allow: [{url: a.example, rate: 2/s}]", "to 1/s"],
        ["allow: [{url: a.example, ask: true}]", "allow: [a.example]", "no longer asks"],
        ["llm: {}", "", "no longer has `llm`"],
        ["llm: {}", "llm: {hosted_tools: [mcp]}", "ask a provider for mcp"],
        ["llm: {models: [a-1]}", "llm: {models: ['a-*']}", "more models"],
        ["llm: {}", "llm: {other_endpoints: true}", "cannot read"],
        ["push: {}", "", "no longer has `push`"],
        ["push: {branches: ['a/*']}", "push: {branches: ['a/**']}", "more branches"],
        ["push: {protect: [main, 'r/*']}", "push: {protect: [main]}", "no longer protects"],
        ["push: {protect: ['**']}", "push: {}", "no longer protects"],
        ["push: {}", "push: {force: true}", "`push.force`"],
        ["limits: {tokens: 1M}", "limits: {tokens: 2M}", "higher `tokens`"],
        ["limits: {spend: $1}", "", "higher `spend`"],
        [
            "allow: [{url: a.example, mcp: {tools: [get_a]}}]",
            "allow: [{url: a.example, mcp: {tools: ['get_*']}}]",
            "now allows",
        ],
        ["allow: [{url: a.example, graphql: {query: ['*']}}]", "allow: [a.example]", "now allows"],
        ["allow: [{url: a.example, when: 'json.a < 1'}]", "allow: [a.example]", "now allows"],
        [
            "allow: [a.example], deny: [a.example]",
            "allow: [a.example], deny: [{url: a.example, when: 'true'}]",
            "no longer denies",
        ],
        [
            "allow: [{url: a.example, packages: {min_age: 3d}}]",
            "allow: [{url: a.example, packages: {min_age: 1d}}]",
            "min_age 3d",
        ],
        [
            "llm: {}, allow: [{url: a.example, api: openai}]",
            "llm: {}, allow: [a.example]",
            "no longer reads",
        ],
        ["", "mode: observe", "every unlisted public name"],
        ["allow: [GET a.example]", "mode: observe", "every unlisted public name"],
        ["", "files: {write: [/data]}", "may now write /data"],
        ["files: {hide: [data]}", "", "no longer hides data"],
        ["limits: {memory: 1GiB}", "", "`memory` limit"],
        ["", "services: {db: 5432}", "as db"],
        ["", "nested: true", "user namespaces"],
        ["isolation: gvisor", "", "no longer runs on gVisor"],
        ["monitor: {denied_burst: {action: kill}}", "", "with alert, not kill"],
        [
            "tools: {x: {commands: [make a]}}",
            "tools: {x: {commands: [make ...]}}",
            "run `make ...`",
        ],
        ["tools: {x: {commands: [a]}}", "tools: {x: {commands: [a], spawns: [sh]}}", "start `sh`"],
    ] {
        assert_widens("tasks: {t: {@}}", case);
    }
}

#[test]
fn secrets_judges_and_shared_settings_are_compared() {
    let secret = "secrets: {K: {from: 'env:K', @}}\ntasks: {t: {secrets: [K], allow: [a.example]}}";
    assert_widens(secret, ["to: [a.example/v1]", "to: [a.example]", "may now send K to"]);
    assert_widens(secret, ["to: [a.example]", "to: [a.example], others: allow", "people's keys"]);
    let to = "to: [a.example]";
    assert_widens(secret, [to, &format!("{to}, inject: {{header: x-api-key}}"), "now adds K"]);
    let judge = "judges: {j: {api: webhook, url: 'https://j.example', @}}\n\
                 tasks: {t: {allow: [{url: a.example, judge: j}]}}";
    assert_widens(judge, ["", "shadow: true", "only records"]);
    assert_widens(judge, ["", "on_error: skip", "can be skipped"]);
    let shared = "tasks: {t: }\n@";
    assert_widens(shared, ["", "upstream: {allow_private: [10.0.0.0/8]}", "private range"]);
    assert_widens(shared, ["", "clients: [{network: 10.0.0.0/8, task: t}]", "now serves"]);
    assert_widens(shared, ["", "presets: {p: {allow: [a.example]}}", "preset p now allows"]);
}

const RULE: &str =
    r"(GET |PUT |WS |GET,PUT )?(a\.example|\*\.example)(/(a|A|\*)(/a|/\*|/|/\*\*)?)?";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_edit_that_is_not_reported_allows_no_new_request(
        rules in vec(RULE, 4),
        other in RULE,
        at in 0..4_usize,
    ) {
        let of = |rules: &[String]| policy(&format!("tasks: {{t: {{allow: {:?}, deny: {:?}}}}}", &rules[..2], &rules[2..]));
        let mut edited = rules.clone();
        edited[at] = other;
        let (old, new) = (of(&rules), of(&edited));
        if widening(&new, &old).is_empty() {
            for method in ["GET", "PUT", "WS"] {
                for path in ["/", "/a", "/A", "/b", "/a/", "/a/a", "/A/b", "/a/a/a", "/a%2Fa", "/b/../a"] {
                    let probe = Probe::parse(method, &format!("a.example{path}")).unwrap();
                    let allows = |policy: &lazaret_rules::Policy| policy.task("t").unwrap().explain(&probe).is_ok();
                    prop_assert!(!allows(&new) || allows(&old), "{probe}");
                }
            }
        }
    }
}

#[test]
fn each_way_to_widen_a_tools_own_settings_is_reported() {
    for case in [
        ["", "mode: observe", "may now run any command"],
        ["", "folders: [src]", "may now be called in src"],
        ["variables: {A: '1'}", "variables: [A]", "may now be called with A"],
        ["", "env: {A: b}", "now has another A"],
        ["", "files: {write: [/srv]}", "may now write /srv"],
        ["files: {hide: [a]}", "", "no longer hides a"],
        ["", "monitor: {out_of_scope: {action: ignore}}", "answers out_of_scope with ignore"],
        ["monitor: {repeated_failures: {count: 10}}", "", "no longer counts commands that fail"],
    ] {
        assert_widens("tasks: {t: {tools: {x: {commands: [a], @}}}}", case);
    }
}
