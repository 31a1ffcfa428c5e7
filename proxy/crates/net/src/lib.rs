//! Lazaret's outbound side: resolve, check, dial, verify and pool.
//!
//! This is the only crate that opens a socket toward the world, and it dials nothing but a
//! [`CheckedAddr`].

mod client;
mod connection;
mod corporate;
mod descriptors;
mod dial;
mod endpoint;
mod failure;
mod guard;
mod link;
mod net;
mod own;
mod pool;
mod read_ahead;
mod replay;
mod resolve;
mod stream;
mod tls;
mod verifier;
mod wire;
mod write_reset;

pub use client::{Client, EndpointCall};
pub use connection::{RequestBody, ResponseBody, UpstreamProtocol};
pub use descriptors::{close_idle_connections, limit_pooled_connections};
pub use dial::tune;
pub use endpoint::{Endpoint, EndpointError};
pub use guard::{CheckedAddr, Target};
pub use lazaret_ca::ClientCertificate;
pub use link::Link;
pub use net::{Net, NetError};
pub use own::OwnAddresses;
pub use pool::Pool;
pub use read_ahead::ReadAhead;
pub use stream::Stream;
pub use wire::remove_connection_options;

/// The former name of [`EndpointCall`].
#[deprecated(note = "renamed to `EndpointCall`")]
pub type Call = EndpointCall;

/// Any error that a body can end with.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Deprecated: the former name of [`UpstreamProtocol`]. A type alias would not export its variants.
pub use connection::UpstreamProtocol as Speak;
