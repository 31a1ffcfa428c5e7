//! Load for the stress tests and the benchmark: an origin and a client that record nothing, and
//! that check every byte. Unlike the rest of the harness, the client is asynchronous.

mod client;
mod cores;
mod cost;
mod model;
mod origin;
mod samples;
mod text;
mod usage;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{cipher_suite, default_provider, kx_group};

pub use client::{Caller, Connection, next_event};
pub use cores::Cores;
pub use cost::{Cost, SETTLE, cost};
pub use model::prompt;
pub use origin::{BusyOrigin, customer_key};
pub use samples::{confidence_interval, estimate, median, spread};
pub use usage::{Usage, claim_descriptors};

/// The origin's name.
pub const HOST: &str = "api.example.com";
/// The origin answers 401 unless the bearer token begins with this.
pub const REAL_KEY: &str = "sk-real-4eC39HqLyjWDarjtT1zdp7dcQ8mXv2LbN6hRfZ0a";

/// Runs `work` on this thread. The tasks and connections that it leaves behind end with it.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    runtime().block_on(work)
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime")
}

/// One suite and one group, so that every proxy does the same cryptography.
fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        cipher_suites: vec![cipher_suite::TLS13_AES_128_GCM_SHA256],
        kx_groups: vec![kx_group::X25519],
        ..default_provider()
    })
}
