//! What editors, chat tools and Windows do to a policy changes nothing, or there is a message.

use lazaret_rules::Policy;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

const CLEAN: &str = r#"# Zoé's policy
version: 1

secrets:
  KEY: {from: "env:MY_KEY", to: ["my-api.example.com/v1/**"]}

tasks:
  t:
    secrets: [KEY]
    allow:
      - "*.example.com"
      - {url: 'GET,HEAD docs.example.org', query: {q: "a b"}}
    deny: ["a.example.com", "POST,PUT my-api.example.com/v1/api-keys/**"]
    files:
      hide:
        - "private-notes"
        - key.pem
    tools:
      test: {commands: ["pytest --no-header ..."]}
"#;

fn meaning(policy: &Policy) -> Option<String> {
    let task = policy.task("t")?;
    let rules = task
        .allow()
        .iter()
        .chain(task.deny())
        .chain(task.secrets().iter().flat_map(|secret| secret.to()));
    let commands = task.tools().iter().flat_map(|tool| tool.commands()).map(ToString::to_string);
    let texts: Vec<_> = rules.map(ToString::to_string).chain(commands).collect();
    Some(format!("{texts:?} {:?} {:?}", task.files(), policy.sources().collect::<Vec<_>>()))
}

/// Replaces each pair of `plain` quotes.
fn curled(text: &str, plain: char, pair: [char; 2]) -> String {
    let (comment, rest) = text.split_once('\n').expect("a first line");
    let mut quotes = pair.into_iter().cycle();
    let rest: String =
        rest.chars().flat_map(|c| if c == plain { quotes.next() } else { Some(c) }).collect();
    format!("{comment}\n{rest}")
}

fn warnings(body: &str) -> String {
    policy(body).warnings().iter().map(|warning| format!("{warning}\n")).collect()
}

#[test]
fn harmless_damage_reads_as_the_clean_file() {
    let in_1252: Vec<u8> = CLEAN.chars().map(|c| c as u8).collect();
    let texts = [
        curled(&curled(CLEAN, '"', ['“', '”']), '\'', ['‘', '’']),
        curled(CLEAN, '"', ['„', '“']),
        curled(CLEAN, '"', ['«', '»']).replace('\n', "\r\n"),
        CLEAN
            .replace("api-keys", "api-\u{200b}ke\u{ad}ys\u{200d}")
            .replace("a.example", "\u{202a}a.example"),
        CLEAN.replace("key.pem", "key.pem\u{feff}\u{3164}"),
        CLEAN.replace("\n\n", "\n\t\n\t# note\n"),
        format!("---\n{CLEAN}--- # end\n\n...\n"),
        format!("{CLEAN}\x1a"),
    ];
    let clean = meaning(&load(CLEAN.as_bytes()).unwrap());
    for bytes in texts.map(String::into_bytes).into_iter().chain([in_1252]) {
        let text = String::from_utf8_lossy(&bytes);
        let policy = load(&bytes).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert_eq!((meaning(&policy), policy.warnings()), (clean.clone(), &[][..]), "{text}");
    }
}

#[test]
fn prose_keeps_its_typography() {
    let text = "“a”, [“b”]: – می\u{200c}خواهم";
    let task = only_task(&format!(
        "tasks:\n  t:\n    env:\n      A: |-\n        - “a”\n        b: “b”\n      B: \"{text}\"\n      C: “a” or “b”"
    ));
    let values: Vec<_> = task.env().iter().map(|(_, value)| value.as_str()).collect();
    assert_eq!(values, ["- “a”\nb: “b”", text, "“a” or “b”"]);
}

#[test]
fn text_that_only_starts_with_a_quotation_stays_whole() {
    for (written, value) in [
        ("“Read only”\n        means no writes", "“Read only” means no writes"),
        ("“Safe”:no writes", "“Safe”:no writes"),
        ("“Issue”#12", "“Issue”#12"),
        ("“C:\\temp\\new”", "C:\\temp\\new"),
        ("|-\n        a\n        \t\n        b", "a\n\t\nb"),
        ("1\u{fe0f}\u{20e3}", "1\u{fe0f}\u{20e3}"),
    ] {
        assert_eq!(
            only_task(&format!("tasks:\n  t:\n    env:\n      A: {written}")).env()[0].1,
            value
        );
    }
}

#[test]
fn slip_in_the_syntax_is_named() {
    for (body, cause) in [
        ("tasks:\n  t:\n    deny:\n      – a.example", "plain `-`"),
        ("tasks:\n  t:\n    deny:\n      - a.example\n      • b.example", "plain `-`"),
        ("tasks:\n  t:\n    deny:\n      -a.example", "plain `-`"),
        ("secrets:\n  K:\n    from: env: KEY\n    to: [a.example]", "from: env:KEY"),
        ("secrets:\n  K: {from: env: KEY, to: [a.example]}", "from: env:KEY"),
        ("secrets:\n  K:\n    to: [a.example]\n    from:\n      env: KEY", "from: env:KEY"),
    ] {
        assert_invalid(body, cause);
    }
}

#[test]
fn rule_that_hardly_means_what_it_says_gets_the_other_spelling() {
    for (keys, advice) in [
        ("allow: ['https://a.example/']", "write `a.example` with no path"),
        ("allow: ['GET https://a.example/v1/']", "write `a.example/v1/**`"),
        ("allow: ['a.example/*']", "write `a.example` with no path"),
        ("deny: ['POST a.example/admin/']", "write `a.example/admin/**`"),
        ("deny: ['a.example/admin/*']", "write `a.example/admin/**`"),
        ("deny: ['a.example/users/{id}']", "write `*`"),
        ("deny: ['a.example/admin,']", "ends with `,`"),
        ("deny: ['my–api.example']", "U+2013"),
        ("deny: [a.example、b.example]", "U+3001"),
        ("deny: ['a.example/admin\\_area/**']", "backslash"),
        ("deny: ['http://a.example/billing/**']", "only plain HTTP"),
        ("deny: ['a.example/users/$ID', 'a.example/(a|b)/**']", "`(a|b)` matches only"),
        ("presets: ['gitlab@git.example:8443']", "not as a port"),
        ("deny: ['a.example/admin)']", "ends with `)`"),
        ("deny: ['a.example/admin/...']", "write `a.example/admin/**`"),
        ("deny: ['ex\u{430}mple.com']", "a Latin letter"),
        ("allow: ['*.com']", "`*.example.com`"),
        ("allow: ['*.co.uk']", "anybody can own"),
        ("allow: ['*.github.io']", "anybody can own"),
    ] {
        let said = warnings(&format!("tasks: {{t: {{{keys}}}}}"));
        assert!(said.contains(advice), "{keys}: {said}");
    }
    assert!(
        warnings("secrets: {K: {from: 'env:K', to: ['https://a.example/']}}")
            .contains("exact path")
    );
    assert_all(&task("allow: ['https://a.example/']"), "not_allowed", &["GET a.example/x"]);
    let meant = "allow: [GET a.example/, '*.internal', '*.example.com', 'bücher.example'], deny: ['*.com', a.example/x]";
    assert_eq!(warnings(&format!("tasks: {{t: {{{meant}}}}}")), "");
}

/// Each is a text, and what may become of one occurrence of it.
const DAMAGE: [(&str, &[&str]); 10] = [
    ("\"", &["“", "”", "„", "″", "«"]),
    ("'", &["‘", "’", "´"]),
    ("-", &["–", "‑", "−", "-\u{200b}", "-\u{ad}"]),
    ("--", &["—", "–"]),
    ("- ", &["• ", "* ", "-"]),
    ("...", &["…"]),
    (" ", &["\u{a0}", "\t", "\u{3000}", "\u{202f}"]),
    ("\n", &["\r\n", "\n\n", " \n", "\n\t\n", "\u{200e}\n", "\u{a0}\n"]),
    ("a", &["\u{430}", "\u{2060}a", "ａ"]),
    ("*", &["∗", "＊"]),
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_file_means_the_same_or_there_is_a_message(
        damages in prop::collection::vec((prop::sample::select(&DAMAGE[..]), any::<[prop::sample::Index; 2]>()), 1..4),
    ) {
        let mut text = CLEAN.to_owned();
        for ((clean, ways), [place, way]) in damages {
            let places: Vec<_> = text.match_indices(clean).map(|(at, _)| at).collect();
            if let Some(&at) = (!places.is_empty()).then(|| place.get(&places)) {
                text.replace_range(at..at + clean.len(), ways[way.index(ways.len())]);
            }
        }
        let parse = |text| Policy::parse(text, "p.yaml", "/".as_ref());
        if let Some(policy) = parse(&text).ok().filter(|policy| policy.warnings().is_empty()) {
            prop_assert_eq!(meaning(&policy), meaning(&parse(CLEAN).unwrap()), "{}", text);
        }
    }
}
