//! A trail in the format of version 0.1.0, which every later version must read whole.

use serde_json::{Value, json};

use crate::project::Project;

const TRAIL: &str = include_str!("audit.jsonl");

fn with_trail(text: &str) -> Project {
    let project =
        Project::with_policy("version: 1\ntasks: {agent: {tools: {wait: {commands: ['true']}}}}");
    project.write("audit.jsonl", text);
    project
}

#[test]
fn every_reader_takes_all_of_it() {
    let project = with_trail(TRAIL);
    assert_eq!(project.lazaret("log --audit audit.jsonl").stdout, include_str!("timeline.txt"));
    project.lazaret("log --audit audit.jsonl --verify").assert(0, "the chain of 14 lines is whole");
    project
        .lazaret("learn audit.jsonl")
        .assert(0, "\"GET,PUT 127.0.0.1:18471/docs\"  # 1 passed, 1 REFUSED")
        .assert(0, "left out 1 that no rule can name exactly");
    project
        .lazaret("check --replay audit.jsonl")
        .assert(0, "7 decisions: 3 now refused, 1 now allowed, 3 unchanged; 1 skipped");
}

#[test]
fn unknown_kinds_reasons_and_fields_are_shown_and_teach_nothing() {
    let later = TRAIL.replace(r#""kind":"request""#, r#""kind":"query","rows":3"#);
    let project = with_trail(&later.replace("denied_by_rule", "too_many_rows"));
    let timeline = include_str!("timeline.txt").replace("denied_by_rule", "too_many_rows");
    assert_eq!(project.lazaret("log --audit audit.jsonl").stdout, timeline);
    let draft = project.lazaret("learn audit.jsonl").stdout;
    assert!(draft.contains("sleep 5") && !draft.contains("127.0.0.1"), "{draft}");
}

#[test]
fn each_line_is_read_into_the_event_that_wrote_it() {
    for line in TRAIL.lines() {
        let event = lazaret_monitor::StoredEvent::parse(line.as_bytes()).unwrap();
        let (mut written, mut read) = (serde_json::from_str::<Value>(line).unwrap(), json!(*event));
        for field in ["prev", "hash"] {
            (written[field], read[field]) = (Value::Null, Value::Null);
        }
        assert_eq!(read, written);
    }
}

#[test]
fn unknown_values_are_shown_as_written_and_a_wrong_type_is_damage() {
    let project = with_trail("");
    let judges = json!([{"name": "j", "verdict": "unsure", "reason": ""}]);
    project.write_trail(&[
        json!({"id": "own-id", "host": "a host", "reason": "later", "judges": judges}),
        json!({"verdict": "later", "path": "/second"}),
        json!({"status": "200"}),
    ]);
    (project.lazaret("log --audit audit.jsonl"))
        .assert(0, "GET a host:443/  judge j: unsure, later  own-id")
        .assert(0, "/second")
        .assert(0, "1 lines are not audit records");
}
