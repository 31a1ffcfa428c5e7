//! `lazaret check`.

mod judges;
mod replay;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use lazaret_rules::{
    Expectation, Policy, PolicyError, PolicyFile, json_schema, printable, widening,
};

use super::log::trails::Trails;
use crate::flags::Shared;
use crate::report::{self, counted};

/// Validate the policy and run its tests, with no secret and no network
///
/// Exits with 0 if all is well, 1 if a test fails or the policy is wider than --against, and 2 if
/// a file is invalid.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also say what the policy allows that this older one did not
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,

    /// Also show which decisions of this audit trail the policy would change [default: --audit, or
    /// the trail of the latest `run`]
    #[arg(long, value_name = "AUDIT")]
    replay: Option<Option<PathBuf>>,

    /// Also run the tests through the live judges, which reads their keys and uses the network
    #[arg(long)]
    judges: bool,

    /// Print the policy file's JSON Schema, for editors, and check nothing
    #[arg(long, conflicts_with_all = ["against", "replay", "judges"])]
    schema: bool,

    #[command(flatten)]
    shared: Shared,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    if args.schema {
        report::result(json_schema())?;
        return Ok(ExitCode::SUCCESS);
    }
    let path = args.shared.policy_path();
    let file = PolicyFile::read(path)?;
    let policy = Policy::from_file(&file)?;
    let old =
        args.against.as_deref().map(|old| load_in_place_of(&file, old).map(|policy| (old, policy)));
    let old = old.transpose().context("--against")?;
    warn(&policy);

    let out = &mut io::stdout();
    let mut is_well = run_tests(&policy, &shown(path), args.judges, out)?;
    if let Some((old_path, old)) = &old {
        is_well &= compare(&policy, old, &shown(old_path), out)?;
    }
    if let Some(named) = args.replay {
        let trail = named.map_or_else(|| Trails::of(&args.shared)?.latest(), Ok)?;
        replay::print(&policy, &trail, out)?;
    }
    if args.judges {
        crate::trusted::check_commands(&args.shared, &file, &policy)?;
        if judges::sends_a_key(&policy) {
            crate::trusted::require(&args.shared, &file, "sends a key to a judge or a proxy")?;
        }
        is_well &= judges::run(&policy)?;
    }
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// An old version is often a copy in another folder, or a pipe. Its paths meant the same files.
fn load_in_place_of(new: &PolicyFile, old: &Path) -> Result<Policy, PolicyError> {
    Policy::parse(PolicyFile::read(old)?.text(), &old.to_string_lossy(), new.folder())
}

fn warn(policy: &Policy) {
    for warning in policy.warnings() {
        report::line(format_args!("warning: {warning}"));
    }
    for risk in policy.tasks().filter_map(|task| task.missing_guards()) {
        report::line(format_args!("note: {}", printable(&risk)));
    }
    // Only a warning: the policy may be meant for another machine.
    for missing in policy.upstream().ca_files.iter().filter(|file| !file.exists()) {
        report::line(format_args!("warning: the CA file {} does not exist", shown(missing)));
    }
    for missing in policy.known_hosts().iter().filter(|file| !file.exists()) {
        report::line(format_args!(
            "warning: the known_hosts file {} does not exist",
            shown(missing)
        ));
    }
}

/// Whether all the tests that the rules alone decide pass.
fn run_tests(
    policy: &Policy,
    name: &str,
    asks_judges: bool,
    out: &mut impl Write,
) -> io::Result<bool> {
    let (judged, offline): (Vec<&Expectation>, Vec<_>) =
        policy.tests().iter().partition(|test| test.needs_judges());
    let mut failures = 0;
    for test in &offline {
        if let Err(failure) = test.verify() {
            writeln!(out, "failed: {test}\n  --> {}\n  {failure}", test.origin())?;
            failures += 1;
        }
    }
    let tests = counted(offline.len(), "test");
    let rest = match judged.len() {
        0 => String::new(),
        number if asks_judges => format!(", {number} left to the judges"),
        number => format!(", {number} skipped (needs --judges)"),
    };
    if failures > 0 {
        writeln!(out, "{name}: {failures} of {tests} failed{rest}")?;
        return Ok(false);
    }
    let tasks = counted(policy.tasks().count(), "task");
    let tools = policy.tasks().flat_map(|task| task.tools()).map(|tool| tool.task().allow().len());
    let rules: usize = policy.tasks().map(|t| t.allow().len() + t.deny().len()).chain(tools).sum();
    writeln!(out, "{name} is valid: {tasks}, {}, {tests} passed{rest}", counted(rules, "rule"))?;
    Ok(true)
}

/// Whether the policy is nowhere wider than the old one.
fn compare(
    policy: &Policy,
    old: &Policy,
    old_name: &str,
    out: &mut impl Write,
) -> io::Result<bool> {
    let sentences = widening(policy, old);
    if sentences.is_empty() {
        writeln!(out, "It allows nothing that {old_name} did not.")?;
    } else {
        writeln!(out, "It is wider than {old_name}:")?;
        sentences.iter().try_for_each(|sentence| writeln!(out, "  {sentence}"))?;
    }
    Ok(sentences.is_empty())
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}
