//! The lessons as policy text.

use std::collections::BTreeMap;

use lazaret_rules::printable;
use lazaret_rules::yaml_writer::{Writer, quoted};

use super::lessons::{Lesson, Lessons, Owner, Site};
use super::paths::Seen;

pub(super) fn write(lessons: &Lessons) -> String {
    let (mut out, mut open_section) = (Writer::default(), "");
    out.comment(
        0,
        "Drafted from an audit trail. A sandbox chose these requests, so read every rule.",
    );
    out.line(0, "version: 1");
    for (owner, lesson) in &lessons.by_owner {
        let (section, name) = match owner {
            Owner::Preset(name) => ("presets", name),
            Owner::Task(name) => ("tasks", name),
        };
        if std::mem::replace(&mut open_section, section) != section {
            out.section(section);
        }
        out.line(1, format_args!("{}:", scalar(name)));
        body(&mut out, lesson);
        tools(&mut out, name, lesson, lessons);
    }
    out.finish()
}

fn body(out: &mut Writer, lesson: &Lesson) {
    if !lesson.secrets.is_empty() {
        let names: Vec<_> = lesson.secrets.iter().map(String::as_str).collect();
        out.comment(2, &format!("These requests carried the secrets {}.", names.join(", ")));
    }
    if !lesson.builtin_presets.is_empty() {
        let names: Vec<_> = lesson.builtin_presets.iter().map(|name| scalar(name)).collect();
        out.line(2, format_args!("presets: [{}]", names.join(", ")));
    }
    if lesson.actions.has_packages {
        out.comment(
            2,
            "Some of these were under `packages`, whose settings the trail does not keep.",
        );
    }
    lesson.actions.task_keys().for_each(|key| out.line(2, key));
    if !lesson.sites.is_empty()
        || lesson.actions.rules().next().is_some()
        || lesson.logins.rules().next().is_some()
    {
        out.line(2, "allow:");
    }
    lesson.actions.rules().for_each(|rule| out.line(3, format_args!("- {rule}")));
    lesson
        .logins
        .rules()
        .for_each(|(rule, seen)| out.line(3, format_args!("- {rule}  # {}", tally(seen))));
    let is_plain = |(rule, _): &(String, String)| {
        !lesson.actions.covers(rule.rsplit(' ').next().unwrap_or(rule))
            && !lesson.logins.covers(rule)
    };
    for (rule, remark) in lesson.sites.values().flat_map(rules).filter(is_plain) {
        out.line(3, format_args!("- {}  # {remark}", scalar(&rule)));
    }
}

fn tools(out: &mut Writer, task: &str, lesson: &Lesson, lessons: &Lessons) {
    if !lesson.tools.is_empty() {
        out.line(2, "tools:");
    }
    for (name, tool) in &lesson.tools {
        out.line(3, format_args!("{}:", scalar(name)));
        for (key, entries) in [("commands", &tool.commands), ("spawns", &tool.spawns)] {
            if !entries.is_empty() {
                out.line(4, format_args!("{key}:"));
            }
            for (entry, seen) in entries {
                out.line(5, format_args!("- {entry}  # {}", tally(*seen)));
            }
        }
        let preset = format!("{task}/{name}");
        if lessons.by_owner.contains_key(&Owner::Preset(preset.clone())) {
            out.line(4, format_args!("presets: [{}]", scalar(&preset)));
        }
    }
}

/// Each rule with its remark. A connection teaches nothing where a request in one was seen.
fn rules(site: &Site) -> Vec<(String, String)> {
    if let Some((rule, seen)) = site.tunnel.as_ref().filter(|_| site.requests.is_empty()) {
        return vec![(rule.clone(), format!("{}; only the connection was seen", tally(*seen)))];
    }
    let mut by_url = BTreeMap::<String, (Vec<&str>, Seen)>::new();
    for ((base, method), paths) in &site.requests {
        for (pattern, seen) in paths.patterns() {
            let (methods, all) = by_url.entry(format!("{base}{pattern}")).or_default();
            methods.push(method);
            all.add(seen);
        }
    }
    let rules = by_url.into_iter();
    rules
        .map(|(url, (methods, seen))| (format!("{} {url}", methods.join(",")), tally(seen)))
        .collect()
}

fn tally(seen: Seen) -> String {
    match (seen.passed, seen.refused) {
        (passed, 0) => format!("{passed} passed"),
        (0, refused) => format!("{refused} REFUSED"),
        (passed, refused) => format!("{passed} passed, {refused} REFUSED"),
    }
}

/// Text from the trail as one YAML value.
fn scalar(text: &str) -> String {
    quoted(&printable(text))
}
