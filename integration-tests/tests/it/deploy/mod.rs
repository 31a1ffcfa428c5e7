//! `inject`, `webhook`, `sidecar-init`, and everything in `deploy/`.

mod boxed;
mod chart;
mod cluster;
mod files;
mod gvisor;
mod image;
mod inject;
mod inject_refusals;
mod kubernetes;
mod manifest;
mod monitoring;
mod packages;
mod params;
mod pod_rules;
mod systemd;
mod webhook;

use std::path::{Path, PathBuf};

use lazaret_integration_tests::{Origin, Reply, World};

const REAL_KEY: &str = "real-key-0f3a9c41d7b2";

/// A file of the repository.
fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(source("integration-tests/fixtures/deploy").join(name)).unwrap()
}

/// A server that answers only the real key, and sends it back.
fn keyed_api(world: &World, host: &str) -> Origin {
    world.https(host, |seen| match seen.header("x-api-key") {
        Some(REAL_KEY) => Reply::ok(format!("{} took {REAL_KEY}\n", seen.path())),
        _ => Reply::ok("wrong key\n"),
    })
}

/// What a client of [`keyed_api`] reads through Lazaret.
fn masked_answer(path: &str) -> String {
    format!("{path} took {}\n", "*".repeat(REAL_KEY.len()))
}
