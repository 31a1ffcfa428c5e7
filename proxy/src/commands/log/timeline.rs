//! Lines as a person reads them.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use lazaret_monitor::{Kind, StoredEvent};
use lazaret_rules::{Action, Money, Scheme, Size, printable};

/// Prints a heading whenever the day or the sandbox changes, and one row for each line.
#[derive(Default)]
pub(super) struct Timeline {
    heading: String,
}

impl Timeline {
    /// `trail` is named where there are several.
    pub(super) fn print(
        &mut self,
        trail: Option<&Path>,
        line: &StoredEvent,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let heading =
            heading(line) + &trail.map(|it| format!(", in {}", it.display())).unwrap_or_default();
        if heading != self.heading {
            writeln!(out, "{}", printable(&heading))?;
            self.heading = heading;
        }
        writeln!(out, "{}", printable(&row(line)))
    }
}

fn heading(line: &StoredEvent) -> String {
    let mut heading = format!("{} UTC", line.time.strftime("%F"));
    for name in ["sandbox", "task", "client"] {
        if let Some(value) = line.text(name) {
            let _ = write!(heading, ", {name} {value}");
        }
    }
    let values = [&line.params, &line.labels].into_iter().filter(|values| !values.is_empty());
    let values = Vec::from_iter(values.map(ToString::to_string));
    if values.is_empty() { heading } else { format!("{heading}, {}", values.join(" ")) }
}

fn row(line: &StoredEvent) -> String {
    let step = line.trace.step.map(|step| format!("step {step}")).unwrap_or_default();
    let mut row = format!("  {}  {step:<8}  {:<8}  ", line.time.strftime("%T%.3f"), verb(line));
    if let Some(tool) = &line.tool {
        let _ = write!(row, "[{tool}] ");
    }
    row += &[subject(line), outcome(line)]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("  ");
    if let Some(count) = line.count {
        let _ = write!(row, "  ×{count}");
    }
    let is_held = line.kind == Kind::Open && line.detail.is_some();
    if is_held || (line.is_denied() && line.text("reason").is_some()) {
        let _ = write!(row, "  {}", line.text("id").unwrap_or_default());
    }
    row
}

fn verb(line: &StoredEvent) -> &str {
    match (line.kind, line.action) {
        (Kind::Alert, Some(Action::Kill)) => "KILLED",
        (Kind::Alert, Some(Action::Revoke)) => "REVOKED",
        (Kind::Alert, _) => "ALERT",
        (Kind::Limit, _) => "LIMIT",
        (Kind::Admin, _) if line.known_kind().is_some() => "admin",
        (Kind::Open, _) => "open",
        _ if has_failed(line) => "failed",
        _ if line.is_denied() => "refused",
        _ if line.observed => "OBSERVED",
        (Kind::Exec, _) if line.exit.is_some() => "ended",
        (Kind::Exec, _) => "ran",
        _ => "allowed",
    }
}

/// Whether Lazaret answered with a 5xx status of its own.
pub(super) fn has_failed(line: &StoredEvent) -> bool {
    line.is_denied() && line.status >= Some(500)
}

/// What a line is about.
pub(super) fn subject(line: &StoredEvent) -> String {
    let host = line.text("host").unwrap_or_default();
    let place = match (line.destination(), line.port) {
        (Some(destination), _) => destination.to_string(),
        (None, Some(port)) => format!("{host}:{port}"),
        (None, None) => host.to_owned(),
    };
    let unknown_method = line.text("method").filter(|_| line.method.is_none());
    let action = line.action_summary.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
    match (line.kind, line.rule_method().or(unknown_method)) {
        (Kind::Exec, _) => {
            line.command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
        }
        (Kind::Dns, _) => format!("lookup of {host}"),
        _ if line.scheme.is_some_and(Scheme::has_logins) => {
            let place = line.login().map_or(place, |login| login.to_string());
            format!("{place}{action}").trim_start().into()
        }
        (_, Some(method)) => {
            format!("{method} {place}{}{action}", line.path.as_deref().unwrap_or_default())
        }
        _ => line.text("signal").or(line.text("limit")).map_or(place, str::to_owned),
    }
}

fn outcome(line: &StoredEvent) -> String {
    let mut parts = Vec::new();
    if !line.is_denied() {
        parts.extend(line.status.map(|status| status.to_string()));
        parts.extend(line.exit.map(|exit| format!("exit {exit}")));
    }
    parts.extend(
        line.bytes_up.filter(|bytes| *bytes >= 1000).map(|it| format!("sent {}", Size(it))),
    );
    if !line.secrets.is_empty() {
        parts.push(format!("with {}", line.secrets.join(" and ")));
    }
    parts.extend(line.model.clone());
    if let Some((read, written)) =
        line.tokens_in.zip(line.tokens_out).filter(|_| line.kind != Kind::Open)
    {
        let about = if line.tokens_estimated { "about " } else { "" };
        parts.push(format!("{about}{read} tokens in and {written} out"));
        parts.extend(line.cost_usd.map(|cost| Money::from_dollars(cost).to_string()));
    }
    parts.extend(line.judge_texts().map(|[name, said, _]| format!("judge {name}: {said}")));
    parts.extend(line.text("reason").or(line.text("detail")).map(str::to_owned));
    // A refusal has an id under which it is explained, and a response that was cut has none.
    if !line.is_denied() && line.reason.is_some() {
        parts.extend(line.detail.clone());
    }
    if !line.review.is_empty() {
        parts.push(format!("changed {}", line.review.join(", ")));
    }
    parts.extend(line.actor.as_ref().map(|actor| format!("by {actor}")));
    parts.join(", ")
}

/// A word as a shell would need it.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => lazaret_runner::shell_quoted(word),
    }
}
