//! Runs one command in the foreground, and says what came of it.

pub(crate) mod banner;
mod host_ports;
mod recording;
mod repository;
mod summary;

use std::ffi::OsString;

use lazaret_runner::governed::mcp::ToolServer;
use lazaret_runner::launch::{Launch, Outcome, Ready, Spent};
use lazaret_sandbox::Streams;

use self::recording::Recording;
use self::summary::Tally;
use super::Flags;
use crate::commands::agent::AgentRun;
use crate::local_session::LocalSession;
use crate::{base_urls, logging, report};

/// Returns the command's exit status.
pub(crate) fn run(
    flags: &Flags,
    command: &[OsString],
    session: LocalSession<'_>,
    mut agent: Option<AgentRun>,
) -> anyhow::Result<u8> {
    let (task, audit_path, is_agent) =
        (session.task.clone(), session.audit_path.clone(), agent.is_some());
    let tool = flags.tool.as_deref().map(|name| task.tool(name).cloned()).transpose()?;
    let tools = match flags.mcp {
        true => session.tools()?,
        false => tool.iter().map(|tool| tool.task().clone()).collect(),
    };
    base_urls::check(&task, &tools, |task| match &agent {
        Some(run) => base_urls::of_agent(task, run.agent()),
        None => base_urls::of(task),
    })?;
    let takes_snapshots = flags.snapshot || is_agent && !flags.no_snapshot;
    let mut recording = Recording::new(&session, command, takes_snapshots);
    let (tally, mut refused_ports) = (Tally::new(&task, is_agent), Vec::new());
    // An agent's task changes as its user allows more.
    let mut last_task = task.clone();

    let process = session.status.clone();
    let outcome = session.serve(tools, vec![tally.observer()], async |ready| {
        let tools = ToolServer::of(&ready);
        let Ready { launcher, sandbox, working_folder, home } = ready;
        let (task, command, offers_mcp) = (task.clone(), command.into(), flags.mcp);
        let (home, own_home, spent) = (home.clone(), home, Spent::default());
        let launch =
            Launch { task, tool, sandbox, command, working_folder, home, offers_mcp, spent };
        let grant = launch.grant().clone();
        let mut prepared = launcher.prepare(launch).await?;
        let is_alone = recording.begin(&prepared.view)?;
        let _attending = match &mut agent {
            Some(agent) => {
                Some(agent.start(&launcher.engine, &grant, (&own_home, &prepared), is_alone)?)
            }
            None => {
                let placeholders = launcher.engine.placeholders(grant.name());
                banner::print(
                    &grant,
                    &placeholders,
                    flags.sandbox.shared.policy.as_deref(),
                    &prepared,
                );
                None
            }
        };
        if let Some(listener) = prepared.mcp.take() {
            tools.clone().listen(listener)?;
        }
        let _hush = logging::Hush::begin();
        let handle = prepared.handle();
        let outcome = prepared.start(Streams::Foreground).wait().await;
        outcome.iter().for_each(|outcome| process.note_exit(outcome.status));
        refused_ports = handle.refused_ports();
        last_task = launcher.engine.task(grant.name()).unwrap_or(grant);
        agent.iter_mut().for_each(|agent| agent.finish(&own_home));
        tools.stop().await;
        outcome
    });

    let Outcome { status, failure, changes, notes } = outcome.unwrap_or_else(Outcome::of_failure);
    let has_run = failure.is_none();
    match failure {
        Some(error) => report::error(&error),
        None => tally.print(&audit_path, &last_task),
    }
    summary::print_notes(&notes);
    agent.iter().for_each(|agent| summary::print_notes(&agent.notes));
    // No flag can widen a tool.
    if flags.tool.is_none() {
        host_ports::print(&refused_ports, &last_task, is_agent);
    }
    match changes {
        Ok(changes) => summary::print_changes(&changes),
        Err(error) => report::warning(format_args!("{error:#}")),
    }
    let closing =
        recording.end(status, tally.usage(), agent.is_some_and(|it| it.agent().is_flat_rate()));
    closing.filter(|_| has_run && (is_agent || takes_snapshots)).into_iter().for_each(report::line);
    Ok(status)
}
