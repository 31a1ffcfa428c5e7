//! `lazaret log`.

mod explain;
mod filter;
mod follow;
mod merge;
pub(super) mod timeline;
pub(super) mod trails;
mod verify;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use lazaret_monitor::StoredEvent;

use self::filter::Filter;
use self::timeline::Timeline;
use self::trails::Trails;
use crate::flags::Shared;
use crate::report;

/// Read the audit trail as a timeline, explain one refusal, or verify the trail
///
/// It reads the files that are named, as one timeline, or the one that --audit names, or else the trail of the latest `run`.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Trails, such as each replica's; or a line to explain, with the narrowest rule that would allow it
    #[arg(value_name = "FILE|ID")]
    words: Vec<PathBuf>,

    /// Read the trails of all earlier runs
    #[arg(long, conflicts_with = "follow")]
    all: bool,

    /// Keep printing lines as they are written
    #[arg(long, short)]
    follow: bool,

    /// Print the lines as they are stored
    #[arg(long)]
    json: bool,

    /// Check the hash chain; exits with 1 if a line was edited, removed or moved
    #[arg(long, conflicts_with_all = ["follow", "json"])]
    verify: bool,

    #[command(flatten)]
    filter: Filter,

    #[command(flatten)]
    shared: Shared,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let is_id = |word: &&PathBuf| {
        word.as_os_str().as_encoded_bytes().iter().all(u8::is_ascii_alphanumeric) && !word.is_file()
    };
    let (ids, files): (Vec<_>, Vec<_>) = args.words.iter().partition(is_id);
    let id = ids.first().map(|id| id.to_string_lossy());
    let files = trails::distinct(&Vec::from_iter(files.into_iter().cloned()));
    if let Some(word) = ids.get(1).or(ids.first().filter(|_| args.follow || args.verify)) {
        anyhow::bail!(
            "there is no file {}\nhelp: one line is explained at a time, and not with --follow or --verify",
            word.display()
        );
    }
    let trails = match &files[..] {
        [] => Trails::of(&args.shared)?,
        [_, _, ..] if args.follow => anyhow::bail!("--follow takes one trail"),
        [first, ..] => Trails::Named(first.clone()),
    };
    // Whoever names a line, a sandbox or a trace means it in whichever run it was.
    let searches = args.all || id.is_some() || (args.filter.names_a_run() && !args.follow);
    let paths = match files.len() {
        2.. => files,
        _ if searches => trails.all()?,
        _ => vec![trails.latest()?],
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = match &id {
        _ if args.verify => verify::verify(&paths, &mut out),
        Some(id) => explain::explain(id, &paths, args.json, &mut out),
        None => print(&args, &trails, &paths, &mut out).map(|()| ExitCode::SUCCESS),
    };
    match outcome.and_then(|code| Ok(out.flush().map(|()| code)?)) {
        // Of a verification, success means that the chain is whole.
        Err(error) if !args.verify && error.downcast_ref().is_some_and(is_reader_gone) => {
            Ok(ExitCode::SUCCESS)
        }
        outcome => outcome,
    }
}

fn print(
    args: &Args,
    trails: &Trails,
    paths: &[PathBuf],
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let (mut timeline, mut readable, mut unreadable) = (Timeline::default(), 0, 0);
    let mut passed_over = 0;
    let mut show =
        |trail: Option<&Path>, text: &[u8], out: &mut dyn Write| match StoredEvent::parse(text)
            .inspect(|_| readable += 1)
        {
            Ok(line) if !args.filter.admits(&line) => {
                passed_over += 1;
                Ok(())
            }
            Ok(_) if args.json => out.write_all(text).and_then(|()| out.write_all(b"\n")),
            Ok(line) => timeline.print(trail, &line, out),
            Err(_) => {
                unreadable += 1;
                Ok(())
            }
        };
    if args.follow {
        return follow::follow(trails, out, |text, out| show(None, text, out));
    }
    if let (Trails::Named(_), [_, _, ..]) = (trails, paths) {
        merge::each_line(paths, |trail, line| Ok(show(Some(trail), &line.text, out)?))?;
    } else {
        for path in paths {
            trails::each_line(path, |_, line| Ok(show(None, &line.text, out)?))?;
        }
    }
    out.flush()?;
    anyhow::ensure!(
        readable > 0 || unreadable == 0,
        "this is not an audit trail: no line of it is a record"
    );
    if readable > 0 && passed_over == readable {
        report::line(format_args!("lazaret: none of the {readable} lines passes these filters"));
    }
    if unreadable > 0 {
        report::line(format_args!(
            "warning: {unreadable} lines are not audit records, and were skipped"
        ));
    }
    Ok(())
}

fn is_reader_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
