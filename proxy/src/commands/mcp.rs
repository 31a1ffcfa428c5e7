//! `lazaret mcp`.

use std::process::ExitCode;

use crate::flags::SandboxFlags;

/// Offer a task's tools to an MCP client, over standard input and output
#[derive(clap::Args)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Args {
    #[command(flatten)]
    sandbox: SandboxFlags,
}

#[cfg(target_os = "linux")]
pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    use lazaret_rules::{Additions, Adjustments};
    use tokio::io::{stdin, stdout};
    use tokio::signal::unix::{SignalKind, signal};

    use crate::local_session::LocalSession;
    use lazaret_runner::governed::mcp::{self, ToolServer};

    if mcp::is_offered_here() {
        return mcp::bridge().map(|()| ExitCode::SUCCESS);
    }
    let mut adjustments = Adjustments::default();
    adjustments.params = args.sandbox.params.values()?;
    let session = LocalSession::new(&args.sandbox, &Additions::default(), &adjustments)?;
    let tools = session.tools()?;
    crate::base_urls::check(&session.task, &tools, crate::base_urls::of)?;
    session.serve(tools, Vec::new(), async |ready| {
        let (server, mut terminate) = (ToolServer::of(&ready), signal(SignalKind::terminate())?);
        let outcome = tokio::select! {
            outcome = server.clone().converse(stdin(), stdout()) => outcome,
            _ = terminate.recv() => Ok(()),
            _ = tokio::signal::ctrl_c() => Ok(()),
        };
        server.stop().await;
        outcome.map(|()| ExitCode::SUCCESS)
    })
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn main(_: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("tools run in a sandbox, which needs Linux")
}
