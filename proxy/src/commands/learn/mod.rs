//! `lazaret learn`.

mod actions;
mod draft;
mod lessons;
mod logins;
mod merge;
mod paths;
mod tools;

pub(super) use self::logins::kinds_of;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use lazaret_monitor::{Event, Kind, StoredEvent, read_events};
use lazaret_rules::{Policy, printable};

use self::lessons::Lessons;
use super::log::trails::Trails;
use crate::flags::Shared;
use crate::report;

/// Draft a policy from an audit trail, for review
///
/// It prints the draft, and without --merge changes no file. A sandbox chose these requests: read every rule.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The trails; `-` is standard input [default: --audit, or the trail of the latest `run`]
    #[arg(value_name = "AUDIT")]
    trails: Vec<PathBuf>,

    /// Learn only from this task
    #[arg(long)]
    task: Option<String>,

    /// Draft one preset of this name, in place of tasks
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,

    /// Leave out what the policy already allowed
    #[arg(long, conflicts_with = "allowed")]
    missing: bool,

    /// Leave out what was refused
    #[arg(long)]
    allowed: bool,

    /// Add what was observed to the policy's file, and end `mode: observe` there; with --missing, also what was refused
    #[arg(long, conflicts_with = "preset")]
    merge: bool,

    /// Merge without asking
    #[arg(short, long, requires = "merge")]
    yes: bool,

    #[command(flatten)]
    shared: Shared,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let trails = match &args.trails[..] {
        [] => vec![Trails::of(&args.shared)?.latest()?],
        named => named.to_vec(),
    };
    let mut lessons = Lessons::new(args.preset.clone())?;
    // A tool's listed commands, which a draft needs as soon as that tool lacks anything.
    let mut listed = BTreeMap::new();
    for trail in &trails {
        read(trail, |line| {
            if args.wants(&line) {
                lessons.take(&line);
            } else if is_start_of_command(&line) && !args.merge {
                listed.insert((line.task.clone(), line.tool.clone()), line);
            }
        })?;
    }
    listed.values().for_each(|line| lessons.complete_tool(line));
    lessons.drop_tools_without_commands(args.merge);
    if lessons.is_over_limit() {
        bail!(
            "the trail has too many different requests\nhelp: narrow it with --task or --allowed"
        );
    }
    for (why, count) in lessons.left_out() {
        report::line(format_args!("note: left out {count} {why}"));
    }
    if lessons.is_empty() && args.merge {
        report::line(
            "the trail shows nothing that passed and that the policy lacks; --missing adds what was refused",
        );
        return Ok(ExitCode::SUCCESS);
    }
    if lessons.is_empty() {
        bail!("the trail has no request to learn from");
    }
    let draft = draft::write(&lessons);
    if args.merge {
        return merge::into(args.shared.policy_path(), &draft, args.yes);
    }
    Policy::parse(&draft, "draft", Path::new("")).context("the draft is not a valid policy")?;
    report::result(draft)?;
    Ok(ExitCode::SUCCESS)
}

/// Shows `visit` each line of a trail. A file with lines and no record is the wrong file.
pub(super) fn read(trail: &Path, mut visit: impl FnMut(StoredEvent)) -> anyhow::Result<()> {
    let name = printable(&trail.to_string_lossy()).into_owned();
    let mut has_records = false;
    let unreadable = read_events(trail, |line| {
        has_records = true;
        visit(line);
    });
    match unreadable.with_context(|| format!("cannot read {name}"))? {
        0 => {}
        _ if !has_records => {
            bail!("{name} is not an audit trail: no line of it is a record")
        }
        lines => report::line(format_args!("warning: skipped {lines} damaged lines of {name}")),
    }
    Ok(())
}

/// Whether the line is a decision of the rules. A service's connection is allowed by none.
pub(super) fn is_traffic(line: &Event) -> bool {
    line.kind == Kind::Request
        || line.kind == Kind::Connect && (line.is_denied() || line.rule.is_some())
}

fn is_start_of_command(line: &Event) -> bool {
    line.kind == Kind::Exec && line.exit.is_none() && !line.is_of_descendant()
}

fn is_refused_command(line: &Event) -> bool {
    line.kind == Kind::Exec && line.is_denied()
}

impl Args {
    fn wants(&self, line: &Event) -> bool {
        let is_written = line.rule.as_ref().is_some_and(|origin| origin.line().is_some());
        let was_listed = is_written && !line.is_denied() && !line.observed;
        let leaves_out_refused = self.allowed || self.merge && !self.missing;
        let is_of_tool =
            is_start_of_command(line) || line.is_of_descendant() || is_refused_command(line);
        (is_traffic(line) || is_of_tool && line.tool.is_some() && self.preset.is_none())
            && (self.task.is_none() || self.task.as_deref() == line.task.as_deref())
            && !((self.missing || self.merge) && was_listed
                || leaves_out_refused && line.is_denied())
    }
}
