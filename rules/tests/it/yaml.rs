//! Files as people save them, and files made to hurt.

use crate::support::*;

const SAMPLE: &str = "# é\nversion: 1\n\ntasks:\n  t:\n    allow:\n      - a.example\n";

#[test]
fn encodings_and_line_ends_change_nothing() {
    let windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        SAMPLE.replace('é', "e").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        SAMPLE.replace('\n', "\r").into_bytes(),
        SAMPLE.replace('\n', "  \n").trim_end().into(),
    ] {
        let policy = load(&bytes).unwrap();
        let rule = &policy.task("t").unwrap().allow()[0];
        assert_eq!(format!("{rule} {}", rule.origin()), "a.example saved.yaml:7");
    }
}

#[test]
fn a_file_that_is_no_policy_says_why() {
    for (bytes, wanted) in [
        (&b""[..], "empty"),
        (b"# nothing\n", "empty"),
        (b"tasks: {}", "`version` is missing"),
        (b"```yaml\nversion: 1\n```", "remove the ``` lines"),
        ("version: 1\ntasks:\u{a0}\n  t: {}".as_bytes(), "no-break space"),
        ("version:\u{a0}1".as_bytes(), "no-break space"),
        (b"version:", "`version` has no value"),
        (b"version: 2", "reads version 1"),
        (b"- a", "expected a map"),
        (b"version: 1 # caf\xe9\ntasks: {caf\xe9: {}}", "line 2 is not valid UTF-8"),
        (b"version: 1\n\0", "control character"),
    ] {
        let error = load(bytes).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn anchors_and_merge_keys_work() {
    let policy = policy(
        "tasks:\n  base: &base {allow: &hosts [a.example], deny: [a.example/x], nested: true}\n  \
         other: &other {nested: true, deny: [a.example]}\n  \
         merged: {<<: [*base, *other], nested: false}\n  aliased: {allow: *hosts}",
    );
    let merged = policy.task("merged").unwrap();
    assert_all(merged, "allow", &["GET a.example/y"]);
    assert_all(merged, "denied_by_rule", &["GET a.example/x"]);
    assert!(!merged.nested());
    assert_eq!(policy.task("aliased").unwrap().allow()[0].origin().to_string(), "lazaret.yaml:3");
}

#[test]
fn a_huge_file_is_refused() {
    assert!(load(&vec![b'#'; 3 << 20]).unwrap_err().to_string().contains("2 MiB"));
    assert_invalid(&format!("x: 0.{}", "1".repeat(5000)), "digits");
    assert_invalid(&format!("{}: 1", "k".repeat(500)), "at most 256 bytes");
}

#[test]
fn deep_nesting_is_refused_however_it_is_disguised() {
    for level in
        ["[", "{a: ", "[\"]\", ", "[']', ", "[ # ]\n ", "[a: \"\\\"]\", ", "[&a ']', ", "[!<]> a, "]
    {
        for decoy in ["", "# [\"\n", "# ['\n"] {
            assert_invalid(&format!("{decoy}x: {}", level.repeat(50_000)), "brackets are nested");
        }
    }
    assert_invalid(&format!("x:\n{}a", "- ".repeat(1000)), "nested over 16");
    assert_invalid("x: &a [*a]", "nested over 16");
}

#[test]
fn many_brackets_side_by_side_are_not_deep() {
    let task =
        |n| format!("  t{n}: {{allow: [\"[::1]\", 'a.example'], env: {{A: it's}}}} # [sic]\n");
    assert_eq!(
        policy(&format!("tasks:\n{}", (0..500).map(task).collect::<String>())).tasks().count(),
        500
    );
}

#[test]
fn aliases_cannot_expand_without_limit() {
    let wide = format!("a: &a [{}]\nb: [{}]", "x,".repeat(1000), "*a,".repeat(1000));
    assert_invalid(&wide, "expands to over");
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
    assert_invalid(&long, "expands to over");
    let doubling: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    assert_invalid(&format!("a0: &a0 x\n{doubling}"), "invalid YAML");
}

#[test]
fn presets_cannot_multiply_without_limit() {
    let rules: String = (0..600).map(|n| format!("h{n}.example,")).collect();
    let tasks: String = (0..600).map(|n| format!("t{n}: {{presets: [p]}},")).collect();
    assert_invalid(
        &format!("presets: {{p: {{allow: [{rules}]}}}}\ntasks: {{{tasks}}}"),
        "over 250000 rules",
    );
}
