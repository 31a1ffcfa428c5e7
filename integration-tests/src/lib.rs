//! A closed world in which tests drive the real `lazaret` with real clients and servers.
//!
//! ```no_run
//! use lazaret_integration_tests::{Reply, isolated};
//!
//! isolated(|world| {
//!     let api = world.https("api.example.com", |_| Reply::ok("hello"));
//!     world.allow(&["api.example.com"]);
//!     let proxy = world.serve();
//!     assert_eq!(proxy.sandbox().curl(&["https://api.example.com/"]).text(), "hello");
//!     assert_eq!(api.only_request().target, "/");
//! });
//! ```
//!
//! Everything here blocks, and panics when it fails.

#![cfg(target_os = "linux")]

mod answer;
mod audit;
mod authority;
mod command;
mod database;
mod dns;
mod gateway;
mod isolation;
pub mod load;
mod network;
mod origin;
mod policy;
mod stores;
mod tools;
mod wait;
mod wire;
mod world;

pub use answer::Answer;
pub use audit::Audit;
pub use authority::{Authority, Identity};
pub use command::{Cmd, Finished, Running};
pub use database::Postgres;
pub use dns::Dns;
pub use gateway::{Gateway, Sandbox};
pub use isolation::{
    isolated, isolated_as_each_user, isolated_for, isolated_program, isolated_unprivileged,
};
pub use origin::{Origin, Reply, RequestBody, Seen, Sink, Site, Socket};
pub use stores::{DevVault, Sentinels};
pub use tools::{fixtures, pinned_tool, skip, skip_even_in_ci, tool, tools_folder};
pub use wait::{Gate, PATIENCE, patience, wait_for, wait_until};
pub use wire::Wire;
pub use world::{UNPRIVILEGED, World};
