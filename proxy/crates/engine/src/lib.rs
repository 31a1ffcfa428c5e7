//! Lazaret's listeners, sandbox identities and request pipeline.
//!
//! Each module owns its state, and uses only those that are declared above it. [`Engine`] puts them
//! together.

mod identity;

mod environment;
mod snapshot;

mod caller;

mod registry;

mod fleet;
mod monitor;

mod auth;
mod exchange;

mod listen;
#[doc(hidden)]
pub mod pipeline;

mod frontend;

mod engine;

pub use auth::{Admission, Cluster};
pub use caller::{Answer, AnswerError, Caller, Question};
pub use engine::{
    Creation, CreationError, Engine, Order, SandboxDetails, SandboxReport, Selection, Settings,
    SharedUse, Status, Summary,
};
pub use environment::{
    Environment, ProxyUrl, Terms, TimeToLive, database_variables, optional_variable,
    proxy_variables,
};
pub use fleet::{FleetError, Replica, Valkey};
pub use frontend::SSH_AGENT_HOST;
pub use identity::{Attributes, NotAnId, Proof, SandboxId, StateKey, Token};
pub use listen::{AcceptLoop, Arrival, ListenAddress, Listener, PreAuth, PreAuthLimiter, Workers};
pub use monitor::ResourceMonitor;
pub use registry::{Group, Revocation, RevocationError, RevocationInForce};
pub use snapshot::{DefaultProxy, Plan, SetupError, client};

/// The former name of [`Caller`].
#[deprecated = "use `Caller`"]
pub type Sandbox = Caller;

/// The former name of [`ResourceMonitor`].
#[deprecated = "use `ResourceMonitor`"]
pub type Overseer = ResourceMonitor;
