//! `lazaret explain`.

mod command;
mod request;

use std::ffi::OsString;
use std::fmt::Display;
use std::process::ExitCode;

use anyhow::{Context, bail};
use lazaret_rules::{Policy, Probe};
use serde::Serialize;

use crate::flags::{ParamFlags, Shared};
use crate::report;

/// Show the decision on a request or a tool's command, and the line that made it, with no network
///
/// Exits with 0 if it is allowed, 1 if it is denied, and 2 on an error.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The task, unless the policy has only one
    #[arg(long)]
    task: Option<String>,

    #[command(flatten)]
    params: ParamFlags,

    /// The tool that makes the request or runs the command
    #[arg(long)]
    tool: Option<String>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// A header of the request; may be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE", requires = "method")]
    header: Vec<String>,

    /// The request's body, or @FILE; one that starts with { or [ is taken for JSON. For postgres://, the SQL
    #[arg(long, requires = "method")]
    body: Option<String>,

    /// In place of a body, a git push: main, +main if forced, :main to delete it, or refs/tags/v1
    #[arg(long, value_name = "REF", requires = "method", conflicts_with = "body")]
    push: Option<String>,

    /// An HTTP method; WS for a WebSocket; CONNECT for a tls://, tcp://, postgres:// or ssh:// URL
    #[arg(required_unless_present = "command", requires = "url")]
    method: Option<String>,

    /// The URL; with no scheme, it is https
    url: Option<String>,

    /// A command, in place of a request
    #[arg(last = true, conflicts_with = "method")]
    command: Vec<OsString>,

    #[command(flatten)]
    shared: Shared,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let request = args.method.as_deref().zip(args.url.as_deref());
    let probe = request.map(|(method, url)| read_probe(method, url, &args)).transpose()?;
    let policy = Policy::load(args.shared.policy_path())?;
    let task = &policy.choose_task(args.task.as_deref())?.with_params(&args.params.values()?)?;
    let tool = args.tool.as_deref().map(|name| task.tool(name)).transpose()?;
    let is_allowed = match (&probe, tool) {
        (Some(probe), _) => {
            let explanation =
                request::Explanation::of(tool.map_or(task, |tool| tool.task()), probe);
            print(&explanation, args.json)?;
            explanation.is_allowed()
        }
        (None, Some(tool)) => {
            let explanation =
                command::Explanation::of(tool, &args.command, &std::env::current_dir()?);
            print(&explanation, args.json)?;
            explanation.is_allowed()
        }
        (None, None) => bail!("only a tool limits commands\nhelp: name one with --tool"),
    };
    Ok(if is_allowed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read_probe(method: &str, url: &str, args: &Args) -> anyhow::Result<Probe> {
    let header = |text: &String| {
        let (name, value) = text.split_once(':')?;
        Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
    };
    let headers: Option<http::HeaderMap> = args.header.iter().map(header).collect();
    let headers = headers.context("--header takes NAME: VALUE")?;
    let body = match args.body.as_deref().and_then(|body| body.strip_prefix('@')) {
        Some(path) => {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?
        }
        None => args.body.clone().unwrap_or_default(),
    };
    let probe = Probe::parse(method, url)?.carrying(headers, body.trim_start_matches('\u{FEFF}'));
    Ok(args.push.iter().fold(probe, |probe, refspec| probe.pushing(refspec)))
}

fn print(explanation: &(impl Display + Serialize), as_json: bool) -> anyhow::Result<()> {
    if as_json {
        report::result(serde_json::to_string(explanation)? + "\n")?;
    } else {
        report::result(explanation)?;
    }
    Ok(())
}
