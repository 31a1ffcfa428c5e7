//! Listening sockets, and the loop that accepts their connections.

mod accept;
mod address;
mod listener;
mod pre_auth;
mod quick_ack;
mod workers;

pub use accept::AcceptLoop;
pub use address::ListenAddress;
pub use listener::{Arrival, Listener};
pub use pre_auth::{PreAuth, PreAuthLimiter};
pub(crate) use quick_ack::QuickAck;
pub use workers::Workers;
