//! Lazaret's policy file and the decisions that follow from it. No network, no async.
//!
//! A [`Policy`] holds tasks. A [`Task`] turns a [`Request`] into either [`Allowed`], which the
//! rest of Lazaret needs before it looks up, dials or swaps anything, or a [`Refusal`].
//!
//! ```
//! use lazaret_rules::{Policy, Reason, Request};
//!
//! let text = "{version: 1, tasks: {docs: {allow: [GET docs.example.com/guide/**]}}}";
//! let policy = Policy::parse(text, "lazaret.yaml", ".".as_ref())?;
//! let task = policy.choose_task(None)?;
//!
//! let inside = Request::from_line("GET", "https://docs.example.com/guide/intro")?;
//! assert!(task.decide(inside).is_ok());
//!
//! let outside = Request::from_line("GET", "https://docs.example.com/guide/%2e%2e/admin")?;
//! assert_eq!(task.decide(outside).unwrap_err().reason(), Reason::NotAllowed);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
mod base_url;
mod builtin;
mod compose;
mod error;
mod file;
mod key_values;
mod origin;
mod params;
mod policy;
mod refusal;
mod rule;
mod sections;
mod task;
mod text;
mod tool;
mod traffic;
mod units;
mod widening;
mod yaml;
pub mod yaml_writer;

pub use action::{
    Checks, McpLists, ModelCheck, ModelRules, PackageFilter, Prices, PushRules, Rejection,
};
pub use base_url::BaseUrls;
pub use builtin::{builtin_preset, builtin_preset_names};
pub use compose::Composition;
pub use error::{PolicyError, Warning};
pub use file::PolicyFile;
pub use key_values::KeyValues;
pub use origin::Origin;
pub use params::Param;
pub use params::stand_in::{values_may_give, with_param_names};
pub use policy::{Policy, json_schema};
pub use refusal::{Reason, Refusal};
pub use rule::{PathTemplate, Rule, exact_rule, narrowest_rule};
pub use sections::additions::Additions;
pub use sections::adjustments::Adjustments;
pub use sections::admin::{AdminCredential, AdminSpec, OidcSpec, Permission, Principal};
pub use sections::bypass::Bypass;
pub use sections::capture::Capture;
pub use sections::clients::Clients;
pub use sections::expectations::Expectation;
pub use sections::files::Files;
pub use sections::git::GitHost;
pub use sections::grants::Grants;
pub use sections::injection::Injection;
pub use sections::isolation::Isolation;
pub use sections::judges::{JudgeApi, JudgeSpec, OnError, Oversize};
pub use sections::limits::Limits;
pub use sections::monitor::{Action, MonitorSpec, Signal, Threshold};
pub use sections::place::Place;
pub use sections::ports::{Publish, Service};
pub use sections::proxy::UpstreamProxy;
pub use sections::secrets::SecretSpec;
pub use sections::shared_limits::SharedLimit;
pub use sections::signing::Signing;
pub use sections::source::{
    Exec, GitHubApp, GoogleAccount, OAuthClient, Source, VaultLogin, VaultServer, split_words,
};
pub use sections::upstream::Upstream;
pub use task::{Allowed, AllowedLogin, OpaqueTunnel, Probe, Route, Task, Tunnel};
pub use text::{NotText, decode_text, is_quote, printable};
pub use tool::{AdmittedCommand, CallVariable, Command, CommandRefusal, Tool};
pub use traffic::{Content, Destination, Host, Login, Request, Scheme, Summary, is_metadata};
pub use units::{Money, Rate, Size, parse_duration, parse_size};
pub use widening::widening;
pub use yaml::{amend, replace_word};

/// The former name of [`OpaqueTunnel`].
#[deprecated(note = "renamed to `OpaqueTunnel`")]
pub type Passage = OpaqueTunnel;

/// The former name of [`AdmittedCommand`].
#[deprecated(note = "renamed to `AdmittedCommand`")]
pub type Admitted = AdmittedCommand;
