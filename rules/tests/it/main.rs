//! The crate through its public interface.

mod actions;
mod addresses;
mod admin;
mod base_urls;
mod composition;
mod conditions;
mod damage;
mod errors;
mod flags;
mod hosts;
mod logins;
mod params;
mod paths;
mod presets;
mod properties;
mod ranges;
mod requests;
mod rules;
mod secrets;
mod sections;
mod sources;
mod support;
mod tools;
mod tunnels;
mod widening;
mod yaml;
