//! `lazaret compile`.

mod model;
mod previous;
mod questions;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use lazaret_judge::Model;
use lazaret_judge::compile::{CompileError, Compiled, Compiler, English, Proposal, Step};
use lazaret_rules::{parse_duration, widening};

use self::model::ModelArgs;
use self::previous::Previous;
use crate::flags::Shared;
use crate::policy_output::{PolicyOutput, shown};
use crate::wiring::client;
use crate::{report, trusted, wiring};

/// Turn a policy written in English into verified rules
///
/// Exits with 0 if the policy was written; 1 if no draft passed, a question is open, or the old
/// policy was not replaced; and 2 for any other error.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy in English, as Markdown or plain text
    #[arg(value_name = "FILE")]
    english: PathBuf,

    /// Where the rules go [default: the policy file]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// More tests of your own, which the rules must pass: a YAML list, as under `tests`
    #[arg(long, value_name = "FILE")]
    tests: Option<PathBuf>,

    /// Leave what rules cannot express to a judge, with the same model
    #[arg(long)]
    judge: bool,

    /// Confirm a host that the model proposes where the text names only a service
    #[arg(long = "host", value_name = "HOST", value_delimiter = ',')]
    hosts: Vec<String>,

    /// Accept that the sentences on this line forbid something, and are not enforced
    #[arg(long, value_name = "LINE", value_delimiter = ',')]
    accept: Vec<usize>,

    /// How often a draft that fails goes back to the model
    #[arg(long, default_value_t = 3, value_name = "N", value_parser = clap::value_parser!(u32).range(..=10))]
    repairs: u32,

    /// How long each call may take
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = parse_duration)]
    timeout: Duration,

    /// Replace the old policy without asking, even with a wider one
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    model: ModelArgs,

    #[command(flatten)]
    shared: Shared,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let path = args.output.as_deref().unwrap_or(args.shared.policy_path());
    let english = read_english(&args.english)
        .with_context(|| format!("cannot compile {}", shown(&args.english)))?;
    // Whatever can fail without a model does so before the first call is paid for.
    let previous = Previous::read(path, args.tests.as_deref())?;
    if let (Some(file), None) = (previous.steering(), &args.output) {
        trusted::require(&args.shared, file, "says how the model is reached")?;
    }
    let output = PolicyOutput::prepare(path)?;
    let (settings, spec) = args.model.settings(&previous.kept, output.folder())?;

    let mut unconfirmed = Vec::new();
    let outcome = wiring::runtime(1)?.block_on(async {
        let client = client(&settings).await?;
        let model = Model::open(&spec, "--key", &client, None).await?;
        let compiler = Compiler {
            model: &model,
            client: &client,
            timeout: args.timeout,
            repairs: args.repairs,
            judge: args.judge.then(|| args.model.keys()),
            tests: previous.tests.clone(),
            earlier_tasks: previous.task_names(),
            kept: previous.kept.clone(),
            output: path,
        };
        let confirm = |proposal: &Proposal| {
            let host = questions::host(proposal, &args.hosts);
            unconfirmed.extend(host.is_none().then(|| proposal.host.clone()));
            host
        };
        let outcome = compiler.compile_asking(&english, confirm, announce).await;
        model.close().await;
        anyhow::Ok(outcome)
    })?;
    let compiled = match outcome {
        Err(CompileError::Unverified(problems)) => {
            let (error, help) = match unconfirmed.join(",") {
                hosts if hosts.is_empty() => (
                    "no draft passed",
                    "where a rule is right, say it in plainer words, such as POST, SELECT \
                        or a command in backticks; or check your own tests, or try a stronger \
                        model"
                        .into(),
                ),
                hosts => (
                    "a host must be confirmed",
                    format!("write the host in the sentence, or confirm with --host {hosts}"),
                ),
            };
            report::line(format_args!("error: {error}, so nothing was written:"));
            problems.iter().for_each(|problem| report::line(format_args!("  {problem}")));
            report::line(format_args!("help: {help}"));
            return Ok(ExitCode::FAILURE);
        }
        outcome => outcome?,
    };
    describe(&compiled)?;
    if !questions::accepts_unenforced(&compiled.leftovers, &args.accept)? {
        return Ok(ExitCode::FAILURE);
    }
    let is_in_place = put(&compiled, (&output, &shown(path)), &previous, args.yes)?;
    Ok(if is_in_place { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read_english(path: &Path) -> anyhow::Result<English> {
    let mut bytes = Vec::new();
    File::open(path)?.take(English::MAX_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    // The rules cite it, and are read on other machines too.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(English::read(&name, &bytes)?)
}

fn announce(step: Step<'_>) {
    match step {
        Step::Scenarios => report::line("writing scenarios"),
        Step::Draft(scenarios) => {
            report::line(format_args!("drafting rules (scenarios: {scenarios})"))
        }
        Step::Repair(problems) => {
            report::line("repairing:");
            problems.iter().for_each(|problem| report::line(format_args!("  {problem}")));
        }
    }
}

fn describe(compiled: &Compiled) -> io::Result<()> {
    let Compiled { policy, leftovers, read_back, undecided, usage, .. } = compiled;
    for warning in policy.warnings() {
        report::line(format_args!("warning: {warning}"));
    }
    let passed = policy.tests().len() - undecided;
    let mut text = format!(
        "{read_back}Tests passed: {passed}. Tokens: {} in, {} out.\n",
        usage.input, usage.output
    );
    if *undecided > 0 {
        text += &format!("Tests left to `lazaret check --judges`: {undecided}.\n");
    }
    if !leftovers.is_empty() {
        text += "Not expressed as rules:\n";
    }
    for leftover in leftovers {
        text += &format!("  {leftover}\n    {}\n", leftover.fate);
    }
    report::result(text)
}

/// Whether the policy is now in place.
fn put(
    new: &Compiled,
    (output, name): (&PolicyOutput, &str),
    previous: &Previous,
    yes: bool,
) -> anyhow::Result<bool> {
    let Some(old) = &previous.policy else { return output.create(&new.yaml).map(|()| true) };
    let wider = widening(&new.policy, old);
    report::result(match wider.is_empty() {
        true => format!("It allows nothing that {name} did not.\n"),
        false => format!("It is wider than {name}:\n  {}\n", wider.join("\n  ")),
    })?;
    if !previous.was_compiled {
        report::result(format_args!("{name} was not written by `compile`.\n"))?;
    }
    output.replace(&new.yaml, yes || previous.was_compiled && wider.is_empty())
}
