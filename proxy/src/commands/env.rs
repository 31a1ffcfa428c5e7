//! `lazaret env`.

use std::process::ExitCode;

use anyhow::{Context, bail};
use lazaret_engine::{Attributes, Environment, ProxyUrl, Terms, TimeToLive};
use lazaret_rules::Policy;

use crate::flags::{AttributeFlags, Shared};
use crate::keys::Keys;
use crate::{gateway_variables, report, trusted};

/// Print the environment of a new sandbox that uses `lazaret serve`
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The sandbox's task; needed where the policy has several
    #[arg(long, value_name = "NAME")]
    task: Option<String>,

    #[command(flatten)]
    attributes: AttributeFlags,

    /// The gateway, as the sandbox reaches it
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:3128")]
    proxy: ProxyUrl,

    /// How long the sandbox's token works
    #[arg(long, value_name = "TIME", default_value = "12h")]
    ttl: TimeToLive,

    /// How to write the variables
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Sh)]
    format: Format,

    /// Where the sandbox will find what `lazaret ca show` prints [default: in the state folder]
    #[arg(long, value_name = "PATH")]
    ca_path: Option<String>,

    /// The presets' key variables that the gateway has [default: what it noted in the state folder]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    gateway_has: Option<Vec<String>>,

    #[command(flatten)]
    shared: Shared,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// `export` lines, for `eval`
    Sh,
    /// NAME=value lines, for `--env-file`
    Dotenv,
    /// One flat object
    Json,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let file = trusted::policy_for_gateway(&args.shared)?;
    let policy = Policy::from_file(&file)?;
    let Attributes { params, labels } = args.attributes.values()?;
    let task = &policy.choose_task(args.task.as_deref())?.with_params(&params)?;
    trusted::warn_unless_trusted(&args.shared, &file)?;
    let state = args.shared.state()?;
    let keys = Keys::load(&state)?;
    let ca_path = match args.ca_path {
        Some(path) => path,
        None => {
            let published = keys.publish_bundle(&state).context("there is no --ca-path")?;
            published.to_string_lossy().into_owned()
        }
    };

    let terms = Terms { proxy: args.proxy, ttl: args.ttl, ca_path };
    let unset = match &args.gateway_has {
        Some(named) => gateway_variables::other_than(task, named)?,
        None => gateway_variables::unset(task, &state),
    };
    let Environment { variables, .. } =
        Environment::issue_labelled(&keys.state_key, task, &terms, labels, |name| {
            unset.contains(name)
        });
    report::result(args.format.write(variables)?)?;
    Ok(ExitCode::SUCCESS)
}

impl Format {
    fn write(self, variables: Vec<(String, String)>) -> anyhow::Result<String> {
        let variables = variables.into_iter();
        match self {
            Self::Sh => Ok(variables
                .map(|(name, value)| format!("export {name}={}\n", lazaret_runner::shell_quoted(&value)))
                .collect()),
            // Docker's `--env-file` takes quotes as part of the value, so there are none.
            Self::Dotenv => variables
                .map(|(name, value)| match value.contains(['\n', '\r']) {
                    true => bail!("{name} has a line break, which dotenv cannot hold\nhelp: use --format sh or json"),
                    false => Ok(format!("{name}={value}\n")),
                })
                .collect(),
            Self::Json => {
                let object = variables.map(|(name, value)| (name, value.into())).collect();
                Ok(format!("{:#}\n", serde_json::Value::Object(object)))
            }
        }
    }
}
