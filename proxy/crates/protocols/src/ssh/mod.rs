//! What an SSH agent is asked, and which hosts a key belongs to.

pub mod agent;
mod known_hosts;
mod public_key;
pub mod wire;

pub use self::known_hosts::KnownHosts;
pub use self::public_key::{fingerprint, key_line, verifies};
