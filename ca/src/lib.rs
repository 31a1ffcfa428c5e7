//! Lazaret's certificate authority: a root, leaves minted on demand, and the bundle that clients trust.

mod authority;
mod bundle;
mod client;
mod error;
mod leaves;
mod nss;
mod provider;
mod root;
mod scope;
mod server;

pub use authority::{Authority, scopes_of};
pub use bundle::{anchor_of, certificates, system_roots_pem, with_system_roots};
pub use client::ClientCertificate;
pub use error::CaError;
pub use nss::nss_database;
pub use provider::{client_config, server_config};
pub use root::Root;
pub use scope::Scope;
pub use server::ServerCertificate;
