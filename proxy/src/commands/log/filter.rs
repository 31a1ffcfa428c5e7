//! Choosing the lines to print.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use lazaret_monitor::{Kind, StoredEvent, Trace};
use lazaret_rules::{KeyValues, parse_duration};

const KINDS: [&str; 8] = ["request", "open", "connect", "dns", "exec", "limit", "alert", "admin"];

/// A line must pass all that are given.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Filter {
    /// Only this task
    #[arg(long, value_name = "NAME")]
    task: Option<String>,

    /// Only the sandbox whose id begins so
    #[arg(long, value_name = "ID")]
    sandbox: Option<String>,

    /// Only this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,

    /// Only this trace
    #[arg(long, visible_alias = "trace", value_name = "ID", value_parser = Trace::parse_id)]
    trace_id: Option<std::sync::Arc<str>>,

    /// Only this host and the names below it
    #[arg(long, value_name = "NAME")]
    host: Option<String>,

    /// Only requests that carried this secret
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,

    /// Only what this caller of the admin API did
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,

    /// Only sandboxes with this value of a parameter; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    param: Vec<KeyValues>,

    /// Only sandboxes with this label; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    label: Vec<KeyValues>,

    /// Only what this replica wrote
    #[arg(long, value_name = "NAME")]
    replica: Option<String>,

    /// Only these kinds of line
    #[arg(long, value_name = "A,B", value_delimiter = ',', ignore_case = true, value_parser = kind())]
    kind: Vec<Kind>,

    /// Only refusals, limits and alerts
    #[arg(long)]
    denied: bool,

    /// Only what was still going at a day or a time in UTC, or within a span such as 10m
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,

    /// Only what began before then; a day means its start
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

impl Filter {
    pub(super) fn names_a_run(&self) -> bool {
        self.sandbox.is_some() || self.trace_id.is_some()
    }

    pub(super) fn admits(&self, line: &StoredEvent) -> bool {
        let passes =
            |wanted: Option<&str>, found: Option<&str>, matches: fn(&str, &str) -> bool| {
                wanted.is_none_or(|wanted| found.is_some_and(|found| matches(found, wanted)))
            };
        passes(self.task.as_deref(), line.task.as_deref(), str::eq)
            && passes(self.actor.as_deref(), line.actor.as_deref(), str::eq_ignore_ascii_case)
            && self.param.iter().all(|wanted| line.params.includes(wanted))
            && self.label.iter().all(|wanted| line.labels.includes(wanted))
            && passes(self.replica.as_deref(), line.replica.as_deref(), str::eq)
            && passes(self.tool.as_deref(), line.tool.as_deref(), str::eq)
            && passes(self.trace_id.as_deref(), line.trace.trace_id.as_deref(), str::eq)
            && passes(self.sandbox.as_deref(), line.sandbox.as_deref(), |id, start| {
                id.starts_with(&start.to_ascii_lowercase())
            })
            && passes(self.host.as_deref(), line.text("host"), is_at_or_below)
            && (self.kind.is_empty()
                || line.known_kind().is_some_and(|kind| self.kind.contains(&kind)))
            && (!self.denied || line.is_denied() || matches!(line.kind, Kind::Alert | Kind::Limit))
            && self.since.is_none_or(|since| end_of(line) >= since)
            && self.until.is_none_or(|until| line.time < until)
            && self
                .secret
                .as_ref()
                .is_none_or(|name| line.secrets.iter().any(|it| it.eq_ignore_ascii_case(name)))
    }
}

fn end_of(line: &StoredEvent) -> Timestamp {
    let duration = std::time::Duration::from_millis(line.duration_ms.unwrap_or(0));
    line.time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

fn is_at_or_below(host: &str, name: &str) -> bool {
    let name = name.trim_start_matches("*.").trim_end_matches('.').to_ascii_lowercase();
    host.strip_suffix(&name).is_some_and(|above| above.is_empty() || above.ends_with('.'))
}

fn pair(text: &str) -> Result<KeyValues, String> {
    KeyValues::parse([text])
}

fn kind() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(KINDS)
        .try_map(|name| serde_json::from_value(name.to_ascii_lowercase().into()))
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || Timestamp::now().checked_sub(parse_duration(text).ok()?).ok();
    // In UTC, as the timeline is.
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    (text.parse().ok().or_else(ago).or_else(in_utc)).ok_or(
        "expected a span such as 10m, a day such as 2026-12-25, or a time such as 2026-12-25T10:00:00Z",
    )
}
