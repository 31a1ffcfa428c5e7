//! The flags that several commands take.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use anyhow::anyhow;
use lazaret_engine::Attributes;
use lazaret_monitor::Trace;
use lazaret_rules::KeyValues;
use lazaret_runner::{POLICY_NAMES, StateFolder, default_policy};

use crate::admin::ConsoleFlags;
use crate::report;
use crate::trail::TrailFlags;

/// Where the policy, the keys and the audit trail are.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct Shared {
    /// The policy file [default: ./lazaret.yaml]
    #[arg(long, env = "LAZARET_POLICY", value_name = "FILE")]
    pub(crate) policy: Option<PathBuf>,

    /// The folder for keys and other state [default: $XDG_STATE_HOME/lazaret]
    #[arg(long, env = "LAZARET_STATE", value_name = "DIR")]
    state: Option<PathBuf>,

    /// The audit trail [default: standard output for serve, a file in the state folder for run]
    #[arg(long, env = "LAZARET_AUDIT", value_name = "FILE")]
    pub(crate) audit: Option<PathBuf>,
}

/// The flags of a command that has one sandbox of its own.
#[derive(clap::Args)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct SandboxFlags {
    /// The policy's task; may be left out where it has only one
    #[arg(long, value_name = "NAME", display_order = 0)]
    pub(crate) task: Option<String>,

    #[command(flatten)]
    pub(crate) params: ParamFlags,

    /// Discard the sandbox's HOME from earlier runs
    #[arg(long)]
    pub(crate) fresh: bool,

    /// Mark the audit lines with this trace [default: the one in TRACEPARENT]
    #[arg(long, value_name = "ID", value_parser = Trace::parse_id)]
    pub(crate) trace_id: Option<Arc<str>>,

    /// Mark the audit lines with this step of the trace
    #[arg(long, value_name = "N")]
    pub(crate) step: Option<u64>,

    #[command(flatten)]
    pub(crate) console: ConsoleFlags,

    #[command(flatten)]
    pub(crate) shared: Shared,

    #[command(flatten)]
    pub(crate) trail: TrailFlags,
}

/// The values of a task's `params`.
#[derive(clap::Args, Clone)]
pub(crate) struct ParamFlags {
    /// The value of one of the task's `params`; may be repeated
    #[arg(long, value_name = "NAME=VALUE", display_order = 0)]
    param: Vec<String>,
}

/// What the sandboxes of a gateway are given, beside their task.
#[derive(clap::Args, Clone)]
pub(crate) struct AttributeFlags {
    #[command(flatten)]
    params: ParamFlags,

    /// A label, by which the sandbox and its audit lines can be found; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    label: Vec<String>,
}

impl ParamFlags {
    pub(crate) fn values(&self) -> anyhow::Result<KeyValues> {
        KeyValues::parse(&self.param).map_err(|why| anyhow!("--param: {why}"))
    }
}

impl AttributeFlags {
    pub(crate) fn values(&self) -> anyhow::Result<Attributes> {
        let labels = KeyValues::parse(&self.label).map_err(|why| anyhow!("--label: {why}"))?;
        Ok(Attributes { params: self.params.values()?, labels })
    }
}

/// The state folder, for a command that reads no policy.
#[derive(clap::Args)]
#[cfg(target_os = "linux")]
pub(crate) struct StateFlag {
    /// The folder for keys and other state [default: $XDG_STATE_HOME/lazaret]
    #[arg(long, env = "LAZARET_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
}

#[cfg(target_os = "linux")]
impl StateFlag {
    pub(crate) fn locate(&self) -> anyhow::Result<StateFolder> {
        StateFolder::locate(self.state.as_deref())
    }
}

impl Shared {
    /// The named policy file, or the default one.
    pub(crate) fn policy_path(&self) -> &Path {
        static WARNED: Once = Once::new();
        self.policy.as_deref().unwrap_or_else(|| {
            WARNED.call_once(warn_of_unused_policies);
            Path::new(default_policy())
        })
    }

    /// The named state folder, or the default one.
    pub(crate) fn state(&self) -> anyhow::Result<StateFolder> {
        StateFolder::locate(self.state.as_deref())
    }
}

/// Names the files here that look like the policy, and are not it.
fn warn_of_unused_policies() {
    let used = default_policy();
    let has_policy = Path::new(used).exists();
    for entry in Path::new(".").read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let lower = name.to_ascii_lowercase();
        let meant = lower.trim_start_matches('.').trim_end_matches(".txt");
        if name != used && POLICY_NAMES.contains(&meant) {
            report::warning(match has_policy {
                true => format!("./{name} is not used, since there is a ./{used}"),
                false => format!("./{name} is not used\nhelp: rename it to {used}"),
            });
        }
    }
}
