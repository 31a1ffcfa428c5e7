//! Rules for PostgreSQL and SSH, and secrets that are private keys.

use std::path::Path;

use lazaret_rules::{KeyValues, Policy, Probe, Task, widening};

const DB: &str = "postgres://app@db.example/app";

fn parse(text: &str) -> Result<Policy, String> {
    Policy::parse(&format!("version: 1\n{text}"), "test", Path::new("."))
        .map_err(|it| it.to_string())
}

fn with_task(keys: &str) -> Result<Policy, String> {
    parse(&format!("tasks: {{t: {{{keys}}}}}"))
}

fn sql(kinds: &str) -> String {
    format!("{{url: '{DB}', sql: {{statements: [{kinds}]}}}}")
}

fn verdict(task: &Task, url: &str, text: &str) -> &'static str {
    let probe = Probe::parse("CONNECT", url).expect("a URL").carrying(Default::default(), text);
    task.explain(&probe).map_or_else(|refusal| refusal.reason().as_str(), |_| "allow")
}

#[test]
fn login_needs_a_rule_for_its_user_and_database_and_each_kind_of_statement() {
    let keys = format!(
        "allow: [{}, {}, 'PostgreSQL://me%40corp@DB.example:5432/Other/', 'ssh://git.example', 'postgres://app@db.example/test_*'], \
         deny: [{{url: 'postgres://db.example/Other', sql: {{statements: [DROP]}}}}, 'ssh://root@git.example']",
        sql("SELECT, begin"),
        sql("insert")
    );
    let policy = with_task(&keys).unwrap();
    let other = "postgres://me@corp@db.example/Other";
    for (url, text, expected) in [
        (DB, "begin; insert into a select 1; copy a from stdin; commit", "allow"),
        (DB, "select 1; delete from a", "not_allowed"),
        (DB, "selct", "bad_request"),
        ("postgres://App@db.example/app", "", "not_allowed"),
        ("postgres://app@db.example/Other", "", "not_allowed"),
        ("postgres://app@db.example:5433/app", "", "not_allowed"),
        ("postgres://app@db.example/test_1", "drop table a", "allow"),
        ("postgres://app@db.example/a_test_1", "", "not_allowed"),
        ("tcp://db.example:5432", "", "not_allowed"),
        (other, "delete from a", "allow"),
        (other, "drop table a", "denied_by_rule"),
        (other, "do 'begin execute a; end'", "denied_by_rule"),
        (other, "alter role me password 'a'", "action_denied"),
        ("ssh://git@git.example", "", "allow"),
        ("ssh://root@git.example", "", "denied_by_rule"),
    ] {
        assert_eq!(verdict(policy.task("t").unwrap(), url, text), expected, "{url} {text}");
    }
}

#[test]
fn deny_for_an_address_holds_for_a_name_that_has_it() {
    let deny = "deny: [{url: 'postgres://10.0.0.0/8', sql: {statements: [drop]}}]";
    assert!(with_task(deny).is_ok());
    let policy = parse(&format!(
        "upstream: {{hosts: {{db.example: 10.0.0.5}}}}\ntasks: {{t: {{allow: ['{DB}'], deny: ['postgres://app@10.0.0.5']}}}}"
    ));
    assert_eq!(verdict(policy.unwrap().task("t").unwrap(), DB, ""), "denied_by_rule");
}

#[test]
fn mistakes_are_named() {
    let key = |keys: &str| format!("secrets: {{KEY: {{from: 'file:key', {keys}}}}}");
    let allow = |rules: &str| format!("tasks: {{t: {{allow: [{rules}]}}}}");
    for (text, cause) in [
        (allow("'postgres://db.example'"), "names a user and a database"),
        (allow("'postgres://app:hush@db.example/app'"), "holds no password"),
        (allow("'postgres://app@db.example/app?sslmode=disable'"), "takes no options"),
        (allow("'postgres://*@db.example/app'"), "one whole name"),
        (allow("'postgres://app@db.example/a%2A'"), "only as a wildcard"),
        (allow("'ssh://git@git.example/acme/app.git'"), "cannot name a repository"),
        (allow(&format!("'GET {DB}'")), "none of HTTP's keys"),
        (allow(&sql("selct")), "select"),
        (allow(&sql("")), "is empty"),
        (allow("{url: a.example, sql: {statements: [select]}}"), "only a postgres rule"),
        (allow(&format!("'{DB}', 'tcp://db.example:5432'")), "would be a way round"),
        (key("to: ['ssh://git@git.example']"), "known_hosts"),
        (key("to: ['ssh://git.example']"), "for one user"),
        (key("to: [a.example, 'ssh://git@git.example']"), "for nothing else"),
        (key("to: [a.example], sign_commits: true"), "for nothing else"),
        (key("to: [a.example], client_certificate: true, in: ['header:a']"), "in no request"),
    ] {
        let error = parse(&text).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hush"), "{text}: {error}");
    }
}

#[test]
fn ways_round_are_warned_of() {
    let warning = |keys: &str| {
        with_task(keys).unwrap().warnings().iter().map(ToString::to_string).collect::<String>()
    };
    assert!(
        warning("push: {}, allow: ['ssh://git@git.example:2222']").contains("`push` cannot see")
    );
    assert!(
        warning(&format!("allow: ['{DB}', {}]", sql("select"))).contains("`sql` refuses nothing")
    );
    assert_eq!(warning(&format!("allow: [{}, {}]", sql("select"), sql("update"))), "");
}

#[test]
fn value_cannot_move_a_login_to_another_host() {
    let policy =
        with_task("params: {name: '[^ ]+'}, allow: ['postgres://${name}@db.example/${name}']")
            .unwrap();
    let task = |name: &str| {
        policy
            .task("t")
            .unwrap()
            .with_params(&KeyValues::new([("name".into(), name.into())]).unwrap())
    };
    assert_eq!(verdict(&task("app").unwrap(), DB, ""), "allow");
    assert!(["a@evil.example", "a/b", "a:b", "*"].iter().all(|name| task(name).is_err()));
}

#[test]
fn wider_logins_and_statements_are_found() {
    let is_wider = |new: &str, old: &str| {
        !widening(&with_task(new).unwrap(), &with_task(old).unwrap()).is_empty()
    };
    let allow = |rule: &str| format!("allow: [{rule}]");
    let (plain, reads) = (allow(&format!("'{DB}'")), allow(&sql("select")));
    let asks =
        allow(&format!("{}, {}", sql("select"), sql("update").replace("}}", "}, ask: true}")));
    let globbed = allow(&format!("'{DB}*'"));
    for (wider, narrower) in [
        (globbed, plain.clone()),
        (plain.clone(), reads.clone()),
        (allow(&sql("select, update")), reads.clone()),
        (allow(&sql("'*', dynamic")), plain.clone()),
        (allow(&format!("{}, {}", sql("select"), sql("update"))), asks.clone()),
        (allow("'ssh://git.example'"), allow("'ssh://git@git.example'")),
        (
            format!("{plain}, deny: [{}]", sql("drop")),
            format!("{plain}, deny: [{}]", sql("drop, delete")),
        ),
        (format!("{plain}, deny: [{}]", sql("'*'")), format!("{plain}, deny: ['{DB}']")),
    ] {
        assert!(
            is_wider(&wider, &narrower) && !is_wider(&narrower, &wider),
            "{wider} against {narrower}"
        );
    }
    assert!(is_wider(&reads.replace("/app'", "/other'"), &reads) && !is_wider(&asks, &asks));
}
