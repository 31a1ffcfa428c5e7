//! Lazaret's admin API and console.
//!
//! An [`Api`] is a table of routes, each of which `openapi.yaml` describes. [`Api::serve`] puts it
//! behind a listener, where every request passes one [`AdminAuth`] before it reaches a route.

mod api;
mod auth;
mod call;
mod console;
mod history;
mod openapi;
mod reply;
mod routes;
mod server;

pub use api::Api;
pub use auth::{Actor, AdminAuth, AdminToken, LoadedPrincipals, Principals};
pub use call::Call;
pub use reply::{Problem, Reply};
pub use routes::{Issuer, ProcessStatus, ReloadOrder, Save, Saved, choose_task, choose_task_for};
pub use server::Server;

/// The former name of [`AdminAuth`].
#[deprecated = "use `AdminAuth`"]
pub type Door = AdminAuth;
