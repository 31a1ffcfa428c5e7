//! Picking lines.

use lazaret_engine::Attributes;
use lazaret_monitor::{Event, Kind, Verdict};
use lazaret_rules::{Host, Permission};

use crate::Actor;

/// All that is set must hold.
pub(crate) struct Filter {
    pub(crate) reader: Actor,
    pub(crate) sandbox: Option<String>,
    pub(crate) task: Option<String>,
    pub(crate) attributes: Attributes,
    /// Any of these, or any at all if there are none.
    pub(crate) kinds: Vec<Kind>,
    pub(crate) verdict: Option<Verdict>,
    /// In lower case. Each must stand somewhere in the line.
    pub(crate) words: Vec<String>,
}

impl Filter {
    pub(crate) fn picks(&self, event: &Event) -> bool {
        self.reader.may(Permission::Read, event.task.as_deref())
            && self.sandbox.as_deref().is_none_or(|id| event.sandbox.as_deref() == Some(id))
            && self.task.as_deref().is_none_or(|task| event.task.as_deref() == Some(task))
            && event.params.includes(&self.attributes.params)
            && event.labels.includes(&self.attributes.labels)
            && (self.kinds.is_empty() || self.kinds.contains(&event.kind))
            && self.verdict.is_none_or(|verdict| verdict == event.verdict)
            && (self.words.is_empty() || {
                let text = searchable(event);
                self.words.iter().all(|word| text.contains(word) || is_url_of(word, event))
            })
    }
}

/// The trail keeps no query, and of a tunnel that was refused no path either.
fn is_url_of(word: &str, event: &Event) -> bool {
    let url = word.split_once("://").map_or(word, |(_, rest)| rest);
    let url = url.split(['?', '#']).next().unwrap_or(url);
    let (authority, path) = url.split_at(url.find('/').unwrap_or(url.len()));
    Host::parse_authority(authority).is_ok_and(|(host, port)| {
        event.host.as_ref() == Some(&host)
            && port.is_none_or(|port| event.port == Some(port))
            && event.path.as_ref().is_none_or(|own| own.to_lowercase().starts_with(path))
    })
}

/// Host and path stand together, so that a piece of a URL is found.
fn searchable(event: &Event) -> String {
    let host = event.host.as_ref().map(ToString::to_string).unwrap_or_default();
    let mut text = format!("{} {host}{}", event.id, event.path.as_deref().unwrap_or_default());
    text += &format!(" {} {}", event.params, event.labels);
    let status = event.status.map(|status| status.to_string());
    let parts = [
        event.rule_method(),
        event.task.as_deref(),
        event.sandbox.as_deref(),
        event.tool.as_deref(),
        event.actor.as_deref(),
        event.trace.trace_id.as_deref(),
        event.reason.map(|reason| reason.as_str()),
        event.signal.map(|signal| signal.as_str()),
        event.limit,
        event.detail.as_deref(),
        status.as_deref(),
    ];
    let lists = event.command.iter().map(String::as_str).chain(event.secrets.iter().map(|s| &**s));
    parts.into_iter().flatten().chain(lists).for_each(|part| text.extend([" ", part]));
    text.to_lowercase()
}
