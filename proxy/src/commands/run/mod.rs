//! `lazaret run`.

#[cfg(target_os = "linux")]
pub(crate) mod linux;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::flags::SandboxFlags;

/// Run a command in a sandbox whose only way out is the proxy
#[derive(clap::Args)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Args {
    #[command(flatten)]
    flags: Flags,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", help_heading = None::<&str>)]
    command: Vec<OsString>,
}

/// The flags of `run` and `agent`.
#[derive(clap::Args)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Flags {
    /// Run one of the task's tools: only its commands, programs, rules and secrets
    #[arg(long, value_name = "NAME", conflicts_with_all = ["allow", "preset", "secret", "service", "publish", "nested", "read", "write", "env"])]
    tool: Option<String>,

    /// Allow requests that match a rule, such as 'GET docs.python.org'
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,

    /// Add presets, such as anthropic,github:acme/app
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    preset: Vec<String>,

    /// Give the command a placeholder for the variable NAME, and swap it toward RULE
    #[arg(long, value_name = "NAME=RULE")]
    secret: Vec<String>,

    /// Let the command reach a port of this host, as NAME:PORT and localhost:PORT
    #[arg(long, value_name = "NAME=PORT")]
    service: Vec<String>,

    /// Make a port of the sandbox reachable on this host's loopback
    #[arg(long, value_name = "[HOST_PORT:]PORT")]
    publish: Vec<String>,

    /// Let the command read a file or folder
    #[arg(long, value_name = "PATH")]
    read: Vec<String>,

    /// Let the command change a file or folder
    #[arg(long, value_name = "PATH")]
    write: Vec<String>,

    /// Set a variable, by default to your own value; for a key, use --secret
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,

    /// With gvisor, run the command on gVisor's kernel [default: the task's, or namespaces]
    #[arg(long, env = "LAZARET_ISOLATION", value_parser = ["namespaces", "gvisor"], ignore_case = true)]
    isolation: Option<String>,

    /// Let the command make a sandbox of its own
    #[arg(long)]
    nested: bool,

    /// Let the command call the task's tools by MCP, at http://127.0.0.1:7227/mcp
    #[arg(long, conflicts_with = "tool")]
    mcp: bool,

    /// Stop calls to models once they have cost this much
    #[arg(long, value_name = "USD")]
    max_spend: Option<String>,

    /// Save the project first, for `lazaret diff` and `lazaret undo` [default for agent]
    #[arg(long, overrides_with = "no_snapshot")]
    snapshot: bool,

    /// Do not [default for run]
    #[arg(long)]
    no_snapshot: bool,

    #[command(flatten)]
    pub(crate) sandbox: SandboxFlags,
}

#[cfg(target_os = "linux")]
impl Flags {
    pub(crate) fn additions(&self) -> lazaret_rules::Additions {
        lazaret_rules::Additions {
            allow: self.allow.clone(),
            presets: self.preset.clone(),
            secrets: self.secret.clone(),
            services: self.service.clone(),
            publish: self.publish.clone(),
            nested: self.nested,
        }
    }

    pub(crate) fn adjustments(&self) -> anyhow::Result<lazaret_rules::Adjustments> {
        let mut adjustments = lazaret_rules::Adjustments::default();
        adjustments.read.clone_from(&self.read);
        adjustments.write.clone_from(&self.write);
        adjustments.env.clone_from(&self.env);
        adjustments.max_spend.clone_from(&self.max_spend);
        adjustments.isolation.clone_from(&self.isolation);
        adjustments.params = self.sandbox.params.values()?;
        Ok(adjustments)
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let Args { flags, command } = &args;
    let session = crate::local_session::LocalSession::new(
        &flags.sandbox,
        &flags.additions(),
        &flags.adjustments()?,
    )?;
    linux::run(flags, command, session, None).map(ExitCode::from)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn main(_: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("the sandbox needs Linux\nhelp: put a container or a VM behind `lazaret serve`")
}
