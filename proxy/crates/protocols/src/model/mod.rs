//! Model APIs: what a request asks the provider to do, and what its answer cost.
//!
//! [`Endpoint`] says from the head whether there is anything to read, [`read`] turns the body into
//! a [`Call`], a [`Meter`] finds the [`Usage`] in the answer, and a [`Price`] turns that into money.

mod api;
mod call;
mod endpoint;
mod meter;
mod price;
mod request;
mod route;
mod stream_usage;
#[cfg(test)]
mod tests;

pub use api::Api;
pub use call::{Ability, Call};
pub use endpoint::{Endpoint, Kind};
pub use meter::{Meter, Reading, Usage};
pub use price::Price;
pub use request::{read, read_socket_message};
pub use stream_usage::{asking_for_usage, is_usage_only};
