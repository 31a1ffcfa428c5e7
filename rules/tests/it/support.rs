//! Short ways to make a policy and to ask it.

use std::sync::Arc;

use lazaret_rules::{
    Destination, Host, Policy, PolicyError, Probe, Refusal, Request, Scheme, Task,
};

/// Parses `body` as what follows the line `version: 1`.
pub(crate) fn parse(body: &str) -> Result<Policy, PolicyError> {
    Policy::parse(&format!("version: 1\n{body}"), "lazaret.yaml", "/policies".as_ref())
}

pub(crate) fn policy(body: &str) -> Policy {
    parse(body).unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn only_task(body: &str) -> Arc<Task> {
    policy(body).choose_task(None).expect("one task").clone()
}

/// A task made of these keys, in flow style.
pub(crate) fn task(keys: &str) -> Arc<Task> {
    only_task(&format!("tasks: {{t: {{{keys}}}}}"))
}

#[track_caller]
pub(crate) fn assert_invalid(body: &str, wanted: &str) {
    let error = parse(body).expect_err(body).to_string();
    assert!(error.contains(wanted), "{body}\ngave: {error}\nwanted: {wanted}");
}

#[track_caller]
pub(crate) fn assert_invalid_task(keys: &str, wanted: &str) {
    assert_invalid(&format!("tasks: {{t: {{{keys}}}}}"), wanted);
}

/// `allow`, or the reason of the refusal.
pub(crate) fn verdict<T>(outcome: Result<T, Refusal>) -> &'static str {
    outcome.map_or_else(|refusal| refusal.reason().as_str(), |_| "allow")
}

/// Asserts the same verdict for each `METHOD URL`.
#[track_caller]
pub(crate) fn assert_all(task: &Task, wanted: &str, lines: &[&str]) {
    for line in lines {
        let (method, url) = line.split_once(' ').expect("a method and a URL");
        assert_eq!(
            verdict(task.explain(&Probe::parse(method, url).expect(line))),
            wanted,
            "{line}"
        );
    }
}

pub(crate) fn host(text: &str) -> Host {
    Host::parse(text).expect(text)
}

pub(crate) fn get(url: &str) -> Request {
    Request::from_line("GET", url).expect(url)
}

/// A request inside a tunnel to `https://a.example`.
pub(crate) fn tunnelled(
    method: &str,
    target: &str,
    headers: &[(&str, &str)],
    has_body: bool,
) -> Result<Request, Refusal> {
    let start = http::Request::builder().method(method).uri(target);
    let builder =
        headers.iter().fold(start, |builder, (name, value)| builder.header(*name, *value));
    let tunnel = Destination { scheme: Scheme::Https, host: host("a.example"), port: 443 };
    Request::parse(Some(&tunnel), builder.body(()).expect(target).into_parts().0, has_body)
}

/// Reads `bytes` from a file.
pub(crate) fn load(bytes: &[u8]) -> Result<Policy, PolicyError> {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("saved.yaml");
    std::fs::write(&path, bytes).expect("a file");
    Policy::load(&path)
}
