//! `lazaret trust`, and what `run` makes of it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

use crate::project::{Outcome, Project};

const POLICY: &str = "\
version: 1
secrets: {K: {from: 'env:REAL_KEY', to: [a.example]}}
presets: {anthropic: {allow: [b.example]}}
tasks: {t: {secrets: [K], env: {A: \"\\e[2J\"}, files: {read: [/data]}}}
";

/// Asks for a task that does not exist, so it stops just after the policy is read.
const RUN: &str = "run --task absent -- true";
const POLICY_WAS_USED: &str = "unknown task `absent`";

#[test]
fn an_unnamed_policy_is_used_only_while_its_content_is_trusted() {
    let project = Project::with_policy(POLICY);
    project.lazaret(RUN).assert(125, "not trusted yet").assert(125, "lazaret trust");
    project.lazaret("trust").assert(0, "is trusted");
    project.lazaret(RUN).assert(125, POLICY_WAS_USED);

    project.write("lazaret.yaml", &POLICY.replace("a.example", "c.example"));
    project.lazaret(RUN).assert(125, "has changed");
}

#[test]
fn naming_a_policy_is_consent() {
    let project = Project::with_policy(POLICY);
    project.lazaret("run --policy lazaret.yaml --task absent -- true").assert(125, POLICY_WAS_USED);
    let output = project.command(RUN).env("LAZARET_POLICY", "lazaret.yaml").output().unwrap();
    Outcome::from(output).assert(125, POLICY_WAS_USED);
}

#[test]
fn trust_does_not_follow_the_content_to_another_folder() {
    let project = Project::with_policy(POLICY);
    project.lazaret("trust").assert(0, "is trusted");
    fs::create_dir(project.path("clone")).unwrap();
    std::os::unix::fs::symlink("../lazaret.yaml", project.path("clone/lazaret.yaml")).unwrap();
    let output = project.command(RUN).current_dir(project.path("clone")).output().unwrap();
    Outcome::from(output).assert(125, "not trusted yet");
}

#[test]
fn trust_can_be_revoked_and_is_never_given_to_an_invalid_file() {
    let project = Project::with_policy(POLICY);
    project.lazaret("trust").assert(0, "is trusted");
    project.lazaret("trust --revoke").assert(0, "no longer trusted");
    project.write("lazaret.yaml", "version: 2");
    project.lazaret("trust").assert(2, "unknown version");
    project.lazaret(RUN).assert(125, "not trusted yet");
}

#[test]
fn every_grant_is_shown_as_plain_text() {
    let shown = Project::with_policy(POLICY).lazaret("trust").stdout;
    for grant in ["env:REAL_KEY", "a.example", "b.example", "/data", "A=\\u{1b}[2J"] {
        assert!(shown.contains(grant), "{grant} in:\n{shown}");
    }
}

#[test]
fn tools_judges_clients_and_observing_are_shown() {
    let project = Project::with_policy(
        "version: 1
secrets: {K: {from: 'env:TOOL_KEY', to: [a.example], others: allow, in: ['query:k']}}
judges: {j: {api: webhook, url: 'https://judge.example/hook-password', key: 'env:JUDGE_KEY'}}
clients: [{network: 10.8.0.0/16, task: t}]
tasks:
  t:
    mode: observe
    tools: {x: {commands: [make ...], spawns: [cc], secrets: [K], allow: [index.example]}}",
    );
    let shown = project.lazaret("trust").assert(0, "is trusted").stdout;
    let grants = "tool t/x|make ...|starts   cc|index.example|env:TOOL_KEY|query:k|other people's keys|\
                  https://judge.example|env:JUDGE_KEY|10.8.0.0/16 as t|every unlisted public name";
    for grant in grants.split('|') {
        assert!(shown.contains(grant), "{grant} in:\n{shown}");
    }
    assert!(!shown.contains("hook-password"));
}

#[test]
fn a_command_is_shown_wherever_a_source_holds_it() {
    let project = Project::with_policy(
        "version: 1
vault: {address: 'https://vault.example', token: 'exec:first x'}
secrets:
  A: {from: 'vault:kv/a#b', to: [a.example], inject: {query: token}}
  AWS_ACCESS_KEY_ID: {from: aws-credentials, to: [b.example], sigv4: {services: [s3], regions: [r]}}
judges: {j: {api: webhook, url: 'https://judge.example', key: 'exec:second'}}
tasks: {t: }",
    );
    let shown = project.lazaret("trust").assert(0, "is trusted").stdout;
    for grant in ["sandbox: first x", "sandbox: second", "vault.example", "query token", "s3 in r"]
    {
        assert!(shown.contains(grant), "{grant} in:\n{shown}");
    }
}

#[test]
fn a_file_that_grants_too_much_to_show_is_not_trusted() {
    let rules: String = (0..100).map(|n| format!("h{n}.example/{},", "x".repeat(1000))).collect();
    let tasks: String = (0..50).map(|n| format!("t{n}: {{presets: [p]}},")).collect();
    let project = Project::with_policy(&format!(
        "version: 1\npresets: {{p: {{allow: [{rules}]}}}}\ntasks: {{{tasks}}}"
    ));
    project.lazaret("trust").assert(2, "too much to show");
    project.lazaret(RUN).assert(125, "not trusted yet");
}

#[test]
fn a_terminal_is_asked_and_only_yes_trusts() {
    let project = Project::with_policy(POLICY);
    let declined = run_on_terminal(&project, "\n");
    assert!(
        declined.contains("env:REAL_KEY") && declined.contains("nothing was run"),
        "{declined}"
    );
    project.lazaret(RUN).assert(125, "not trusted yet");

    assert!(run_on_terminal(&project, "y\n").contains(POLICY_WAS_USED));
    project.lazaret(RUN).assert(125, POLICY_WAS_USED);
}

/// Types `answer` at [`RUN`], and returns all that the terminal showed.
fn run_on_terminal(project: &Project, answer: &str) -> String {
    let (mut keyboard, terminal) = open_terminal().expect("a terminal");
    let input = terminal.try_clone().expect("a second descriptor");
    let mut child =
        project.command(RUN).stdin(input).stderr(terminal).spawn().expect("lazaret starts");
    keyboard.write_all(answer.as_bytes()).expect("typing");
    let mut shown = Vec::new();
    // A terminal reports its end as an error.
    let _ = keyboard.read_to_end(&mut shown);
    assert_eq!(child.wait().expect("lazaret ends").code(), Some(125));
    String::from_utf8_lossy(&shown).into()
}

fn open_terminal() -> rustix::io::Result<(File, OwnedFd)> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    pty::unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    Ok((master.into(), terminal))
}

#[test]
fn the_other_extension_counts_and_a_file_that_does_not_is_named() {
    let project = Project::empty();
    project.write("Lazaret.yaml.txt", POLICY);
    project.lazaret("check").assert(2, "./Lazaret.yaml.txt is not used");
    project.write("lazaret.yml", POLICY);
    project.lazaret(RUN).assert(125, "./lazaret.yml is not trusted yet");
    project.lazaret("trust").assert(0, "lazaret.yml is trusted");
    project.lazaret(RUN).assert(125, POLICY_WAS_USED);
    project.write("lazaret.yaml", "version: 1");
    project.lazaret(RUN).assert(125, "./lazaret.yml is not used").assert(125, "has changed");
}

#[test]
fn a_rules_rate_and_ask_are_shown() {
    let policy = "version: 1\ntasks: {t: {allow: [{url: a.example, rate: 2/s, ask: true}]}}";
    Project::with_policy(policy).lazaret("trust").assert(0, "a.example (rate 2/s) (asks first)");
}

#[test]
fn every_limit_is_shown() {
    let limits = "{rate: 5/min, upload: 2 MB, time: 90m, memory: 1GiB, cpu: 1.5, pids: 99, disk: 3GB, output: 4kB}";
    let trusted = Project::with_policy(&format!("version: 1\ntasks: {{t: {{limits: {limits}}}}}"))
        .lazaret("trust");
    let shown = [
        "rate 5/min",
        "upload 2 MB",
        "time 1h 30m",
        "memory 1 GiB",
        "cpu 1.5",
        "pids 99",
        "disk 3 GB",
        "output 4 kB",
    ];
    shown.into_iter().fold(trusted, |trusted, limit| trusted.assert(0, limit));
}
