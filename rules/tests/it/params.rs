//! Tasks with `params`, and their `shared_limits`.

use std::sync::Arc;

use lazaret_rules::{KeyValues, Source, Task, widening};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

const EXAMPLE: &str = r#"
secrets:
  GITHUB_TOKEN:
    from: vault:secret/customers/${customer}/github#token
    to: [api.github.com, github.com]
tasks:
  fix:
    params: {customer: "[a-z0-9-]+", repo: "[\\w.-]+/[\\w.-]+"}
    presets: ["github:${repo}"]
    allow: ["GET ${customer}.tracker.example.com"]
    shared_limits: [{by: customer, rate: 600/min, tokens: 50000000, per: 1d}]
"#;

fn made(task: &Arc<Task>, values: &[(&str, &str)]) -> Result<Arc<Task>, String> {
    let values =
        KeyValues::new(values.iter().map(|(name, value)| (name.to_string(), value.to_string())))?;
    task.with_params(&values).map_err(|error| error.to_string())
}

/// A task whose one parameter `x` takes anything.
fn loose(keys: &str) -> Arc<Task> {
    task(&format!("params: {{x: '.*'}}, {keys}"))
}

fn with_source(source: &str) -> String {
    format!(
        "secrets: {{K: {{from: {source}, to: [a.example]}}}}\ntasks: {{t: {{params: {{x: '.*'}}, secrets: [K]}}}}"
    )
}

#[test]
fn values_reach_rules_presets_and_the_secret_that_a_preset_finds() {
    let template = only_task(EXAMPLE);
    let task = made(&template, &[("customer", "acme"), ("repo", "acme/app")]).unwrap();
    assert_all(
        &task,
        "allow",
        &["GET acme.tracker.example.com", "POST api.github.com/repos/acme/app/pulls"],
    );
    assert_all(
        &task,
        "not_allowed",
        &["GET globex.tracker.example.com", "POST api.github.com/repos/acme/b/pulls"],
    );
    assert_eq!(task.secrets()[0].source().to_string(), "vault:secret/customers/acme/github#token");
    assert!(template.has_params() && !task.has_params() && task.counts_tokens());
    assert!(
        made(&template, &[("customer", "acme!"), ("repo", "a/b")])
            .unwrap_err()
            .contains("must match")
    );
}

#[test]
fn value_works_in_each_place_that_takes_one() {
    for (keys, value) in [
        ("presets: ['github:${x}', 'gitlab:${x}']", "acme/app"),
        ("presets: ['github@${x}:acme/app']", "git.acme.example"),
        ("presets: ['github:${x}/app', 'azure-openai:${x}', 's3:jobs/${x}']", "acme"),
        ("presets: ['bedrock:${x}']", "us-east-1"),
        ("allow: ['${x}', 'tcp://${x}:5432']", "db.acme.example"),
        (
            "allow: [{url: a.example, query: {q: '${x}'}, when: \"json.to == '${x}'\"}]",
            "me@acme.example",
        ),
        (
            "allow: [{url: a.example, mcp: {tools: ['${x}_*']}}], push: {branches: ['${x}/**']}",
            "acme",
        ),
        ("env: {A: '${x}'}", "any thing: ${x} *"),
        ("tools: {git: {commands: [git], allow: ['a.example/${x}']}}", "acme"),
    ] {
        let task =
            made(&loose(keys), &[("x", value)]).unwrap_or_else(|error| panic!("{keys}: {error}"));
        assert!(format!("{task:?}").matches(value).count() > 1, "{keys}");
    }
}

#[test]
fn value_that_would_be_syntax_is_refused_however_loose_the_expression() {
    let everywhere = [
        "*", "a*", "..", "a/../b", "/a", "a/", "a//b", "a b", "a%2Fb", "a?b", "a#b", "a:1", "-a",
        "${x}", "a'", "é", "a;b",
    ];
    let source = |text| only_task(&with_source(text));
    for (task, more) in [
        (loose("allow: ['${x}.a.example']"), &["a/b", "a.b", "a@b", ".a"][..]),
        (loose("allow: ['${x}']"), &["a.example/b", "10.0.0.1", "0x7f.1", "localhost", "a..b"]),
        (loose("allow: ['a.example/${x}/public']"), &["a/b"]),
        (loose("allow: [{url: a.example, when: \"path.matches('^/${x}/')\"}]"), &["a.c", "a+"]),
        (loose("allow: [{url: a.example, when: \"json.a == '${x}'\"}]"), &["a\\"]),
        (loose("presets: ['github:${x}']"), &["a", "a/b/c", "a@b/c"]),
        (loose("push: {branches: ['${x}']}"), &["**"]),
        (source("'file:keys/${x}'"), &["a/b", "~"]),
        (source("'vault:secret/${x}/key'"), &["data"]),
        (source("'exec:get-key ${x}'"), &["$(id)", "@file"]),
    ] {
        for value in everywhere.iter().chain(more) {
            assert!(made(&task, &[("x", value)]).is_err(), "{value} in {task:?}");
        }
    }
    let spelled = task("params: {x: '[a-z./]+'}, allow: ['a.example/${x}']");
    assert_all(&made(&spelled, &[("x", "a/b.c")]).unwrap(), "allow", &["GET a.example/a/b.c"]);
    assert!(made(&spelled, &[("x", "a/../c")]).is_err());
}

#[test]
fn parameter_in_a_place_that_it_could_reshape_is_an_error_of_the_policy() {
    for (keys, wanted) in [
        ("allow: ['${y}.a.example']", "unknown parameter `y`"),
        ("deny: ['a.example/${X}']", "did you mean `x`?"),
        ("allow: ['${x} a.example']", "unknown method `${x}`"),
        ("allow: [{url: a.example, when: 'json.a == ${x}'}]", "inside a quoted string"),
        ("limits: {upload: '${x}'}", "cannot stand in `limits.upload`"),
        ("allow: [{url: a.example, query: {'${x}': a}}]", "cannot stand in `a key`"),
        ("shared_limits: [{by: y, rate: 1/s}]", "unknown parameter `y`"),
        ("shared_limits: [{by: x, tokens: 5}]", "needs a period"),
        ("shared_limits: [{by: x, per: 1d}]", "limits nothing"),
    ] {
        assert_invalid_task(&format!("params: {{x: '.*'}}, {keys}"), wanted);
    }
    for (source, wanted) in [
        ("'exec:${x} a'", "cannot choose the program"),
        ("'env:${x}'", "whole name of a variable"),
        ("{oauth: {token_url: 'https://${x}/token', client_id: a}}", "fixed domain"),
        ("'file:${y}'", "unknown parameter `y`"),
    ] {
        assert_invalid(&with_source(source), wanted);
    }
    assert_invalid(
        &format!("{EXAMPLE}  plain: {{presets: [github]}}"),
        "has no parameter `customer`",
    );
    assert_invalid(
        &format!("{EXAMPLE}clients: [{{network: 10.0.0.0/8, task: fix}}]"),
        "brings no values",
    );
    assert_invalid(
        "presets: {p: {deny: ['a.example/${x}']}}\ntasks: {t: {params: {x: a}, presets: [p]}}",
        "no meaning in a preset",
    );
    assert_invalid_task("params: {x: 'a)|(b'}", "regular expression");
    assert_invalid_task("params: {x: a}, allow: [${x}.example]", "needs quotes");
}

#[test]
fn braces_mean_nothing_where_they_never_did() {
    let policy = policy(
        "secrets: {K: {from: 'file:/${x}', to: [a.example]}}\ntasks:\n  plain: {secrets: [K], env: {A: '${x}'}}\n  \
         open: {params: {x: a}, env: {A: '${x} $${x} ${HOME} $x'}}",
    );
    let plain = policy.task("plain").unwrap();
    assert_eq!(
        (&*plain.env()[0].1, plain.secrets()[0].source()),
        ("${x}", &Source::File("/${x}".into()))
    );
    assert_eq!(
        made(policy.task("open").unwrap(), &[("x", "a")]).unwrap().env()[0].1,
        "a ${x} ${HOME} $x"
    );
}

#[test]
fn tests_take_values() {
    let test = |params| {
        format!(
            "{EXAMPLE}tests: [{{{params} request: GET acme.tracker.example.com, expect: allow}}]"
        )
    };
    let verify = |params| policy(&test(params)).tests()[0].verify();
    assert_eq!(verify("params: {customer: acme, repo: a/b},"), Ok(()));
    assert!(verify("params: {customer: globex, repo: a/b},").is_err());
    assert_invalid(&test(""), "needs the parameter `customer`");
}

#[test]
fn widening_is_seen_through_parameters() {
    let found = |from: &str, to: &str| {
        widening(&policy(&EXAMPLE.replace(from, to)), &policy(EXAMPLE)).join("\n")
    };
    assert_eq!(found("600/min", "60/min"), "");
    for (from, to, wanted) in [
        ("[a-z0-9-]+", ".*", "now takes the parameter customer, matching .*"),
        ("GET ${", "${", "now allows `${customer}.tracker.example.com`"),
        (
            "customers/${customer}",
            "admins/${customer}",
            "from vault:secret/admins/${customer}/github",
        ),
        ("600/min", "601/min", "higher `rate` limit for each customer"),
        ("per: 1d", "per: 1h", "higher `tokens` limit for each customer"),
        ("by: customer", "by: [customer, repo]", "higher `tokens` limit"),
    ] {
        assert!(found(from, to).contains(wanted), "{wanted}: {}", found(from, to));
    }
}

#[test]
fn rule_with_a_parameter_overlaps_whatever_a_value_could_name() {
    let with = |keys: &str| {
        policy(&format!("tasks: {{t: {{params: {{x: '[a-z/]+', y: '.+'}}, {keys}}}}}"))
    };
    let is_wider = |old: &str, new: &str| !widening(&with(new), &with(old)).is_empty();
    for (allow, deny, matters) in [
        ("${y}.example.com", "admin.example.com", true),
        ("${y}.example.com", "admin.example.org", false),
        ("a.example/repos/${x}/**", "a.example/repos/ours/infra/**", true),
        ("a.example/repos/${x}/**", "a.example/users/ours/**", false),
        ("api.example.com", "${y}.example.com", true),
    ] {
        let new = format!("allow: ['{allow}']");
        assert_eq!(is_wider(&format!("{new}, deny: ['{deny}']"), &new), matters, "{allow} {deny}");
    }
    assert!(is_wider("allow: ['a.example/*/*']", "allow: ['a.example/${x}']"));
    assert!(!is_wider("allow: ['a.example/*/**']", "allow: ['a.example/${x}']"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn value_that_is_taken_stands_in_its_rule_letter_for_letter(value in "[ab./*%: @#?-]{1,6}") {
        let keys = "params: {x: '(?s).*|/'}, allow: ['GET a.example/own/${x}/public']";
        if let Ok(task) = made(&task(keys), &[("x", &value)]) {
            let rule = task.allow()[0].to_string();
            prop_assert_eq!(&rule, &format!("GET a.example/own/{value}/public"));
            prop_assert!(!rule.contains(['*', '%']) && !rule.contains("/../"));
        }
    }
}
