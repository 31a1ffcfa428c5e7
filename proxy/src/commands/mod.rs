//! One module for each command.

#[cfg(target_os = "linux")]
pub(crate) mod agent;
#[cfg(target_os = "linux")]
pub(crate) mod allow;
pub(crate) mod approve;
pub(crate) mod ca;
pub(crate) mod check;
pub(crate) mod check_judges;
pub(crate) mod compile;
pub(crate) mod completions;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod env;
pub(crate) mod explain;
pub(crate) mod init;
pub(crate) mod inject;
pub(crate) mod learn;
pub(crate) mod log;
pub(crate) mod mcp;
pub(crate) mod run;
#[cfg(target_os = "linux")]
pub(crate) mod runs;
pub(crate) mod serve;
pub(crate) mod sidecar_init;
pub(crate) mod trust;
pub(crate) mod webhook;
