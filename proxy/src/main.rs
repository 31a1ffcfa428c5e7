//! The `lazaret` command.

mod admin;
mod base_urls;
mod commands;
mod flags;
mod gateway_variables;
mod hardening;
mod keys;
#[cfg(target_os = "linux")]
mod local_session;
mod logging;
mod policy_output;
mod report;
mod sidecar_flags;
mod signals;
mod trail;
mod trusted;
#[cfg(target_os = "linux")]
mod user_policy;
mod watch;
mod wiring;
mod writers;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

/// The exit status of a command that could not do its job.
const FAILED: u8 = 2;
/// `run` and `agent` leave the small statuses to the command that they run.
const RUN_FAILED: u8 = 125;
const HELP_WIDTH: usize = 100;

/// Runs AI agents with fake keys, behind a proxy that is their only way out.
#[derive(Parser)]
#[command(name = "lazaret", version, max_term_width = HELP_WIDTH)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(target_os = "linux")]
    Agent(commands::agent::Args),
    #[cfg(target_os = "linux")]
    Allow(commands::allow::Args),
    #[cfg(target_os = "linux")]
    Runs(commands::runs::list::Args),
    #[cfg(target_os = "linux")]
    Diff(commands::runs::diff::Args),
    #[cfg(target_os = "linux")]
    Undo(commands::runs::undo::Args),
    #[cfg(target_os = "linux")]
    Prune(commands::runs::prune::Args),
    Run(commands::run::Args),
    Serve(Box<commands::serve::Args>),
    Env(commands::env::Args),
    Connect(commands::connect::Args),
    Check(commands::check::Args),
    Explain(commands::explain::Args),
    Init(commands::init::Args),
    Trust(commands::trust::Args),
    Doctor(commands::doctor::Args),
    Demo(commands::demo::Args),
    Log(commands::log::Args),
    Learn(commands::learn::Args),
    Approve(commands::approve::Args),
    Mcp(commands::mcp::Args),
    Compile(commands::compile::Args),
    Inject(commands::inject::Args),
    Webhook(commands::webhook::Args),
    SidecarInit(commands::sidecar_init::Args),
    Ca(commands::ca::Args),
    Completions(commands::completions::Args),
    Man(commands::man::Args),
}

/// Building every command's flags would take a twentieth of a short `run`, so that gets only its own.
fn parse(first_argument: Option<&OsString>) -> Result<Cli, clap::Error> {
    let mut parser = if first_argument.is_some_and(|name| name == "run") {
        let run = commands::run::Args::augment_args(clap::Command::new("run"));
        clap::Command::new("lazaret").max_term_width(HELP_WIDTH).subcommand(run)
    } else {
        Cli::command()
    };
    let mut matches = parser.try_get_matches_from_mut(std::env::args_os())?;
    Cli::from_arg_matches_mut(&mut matches).map_err(|error| error.format(&mut parser))
}

fn main() -> ExitCode {
    // Before any thread starts or any secret loads.
    lazaret_sandbox::become_stage_if_asked();

    let is_run = std::env::args_os().nth(1).is_some_and(|word| word == "run" || word == "agent");
    let failure = ExitCode::from(if is_run { RUN_FAILED } else { FAILED });
    let failed = |error| {
        report::error(&error);
        failure
    };
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if arguments.first().is_some_and(|first| first == commands::git_signer::FIRST_ARGUMENT) {
        return commands::git_signer::main(&arguments).unwrap_or_else(failed);
    }
    let cli = match parse(arguments.first()) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { failure } else { ExitCode::SUCCESS };
        }
    };
    logging::start();
    // The demo holds no real key, and a guarded process cannot make itself a user namespace.
    if !matches!(cli.command, Command::Demo(_))
        && let Err(error) = hardening::guard_process()
    {
        return failed(error);
    }
    let outcome = match cli.command {
        #[cfg(target_os = "linux")]
        Command::Agent(args) => commands::agent::main(args),
        #[cfg(target_os = "linux")]
        Command::Allow(args) => commands::allow::main(args),
        #[cfg(target_os = "linux")]
        Command::Runs(args) => commands::runs::list::main(args),
        #[cfg(target_os = "linux")]
        Command::Diff(args) => commands::runs::diff::main(args),
        #[cfg(target_os = "linux")]
        Command::Undo(args) => commands::runs::undo::main(args),
        #[cfg(target_os = "linux")]
        Command::Prune(args) => commands::runs::prune::main(args),
        Command::Run(args) => commands::run::main(args),
        Command::Serve(args) => commands::serve::main(*args),
        Command::Env(args) => commands::env::main(args),
        Command::Connect(args) => commands::connect::main(args),
        Command::Check(args) => commands::check::main(args),
        Command::Explain(args) => commands::explain::main(args),
        Command::Init(args) => commands::init::main(args),
        Command::Trust(args) => commands::trust::main(args),
        Command::Doctor(args) => commands::doctor::main(args),
        Command::Demo(args) => commands::demo::main(args),
        Command::Log(args) => commands::log::main(args),
        Command::Learn(args) => commands::learn::main(args),
        Command::Mcp(args) => commands::mcp::main(args),
        Command::Approve(args) => commands::approve::main(args),
        Command::Compile(args) => commands::compile::main(args),
        Command::Inject(args) => commands::inject::main(args),
        Command::Webhook(args) => commands::webhook::main(args),
        Command::SidecarInit(args) => commands::sidecar_init::main(args),
        Command::Ca(args) => commands::ca::main(args),
        Command::Completions(args) => commands::completions::main(args),
        Command::Man(args) => commands::man::main(args),
    };
    outcome.unwrap_or_else(failed)
}
