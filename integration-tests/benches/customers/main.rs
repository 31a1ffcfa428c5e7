//! Two replicas with a real Vault and Valkey, and many customers. `docs/benchmark.md` has the method.

mod client;
mod failures;
mod fleet;
mod request;
mod start;
mod turnover;

use clap::{Parser, ValueEnum};
use lazaret_integration_tests::load::{BusyOrigin, HOST, claim_descriptors};
use lazaret_integration_tests::{World, isolated_program};

use crate::fleet::Stores;

/// Measures a gateway for many customers, and prints Markdown.
#[derive(Parser)]
#[command(bin_name = "integration-tests/benchmark customers")]
struct Args {
    /// What to measure [default: everything]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    measures: Vec<Measure>,

    /// How many customers have a key in Vault
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(100..))]
    customers: u32,

    /// How many sandboxes `turnover` creates, uses and deletes
    #[arg(long, value_name = "N", default_value_t = 200_000, value_parser = clap::value_parser!(u32).range(100..))]
    sandboxes: u32,

    /// How often each timed figure is taken
    #[arg(long, value_name = "N", default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

/// `request` comes last, since it moves this process to one core.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    /// The time to start a replica, and to reload one
    Start,
    /// Memory while sandboxes come and go
    Turnover,
    /// Answers while a replica and Valkey's primary are killed
    Failures,
    /// CPU for a keep-alive request
    Request,
}

fn main() {
    let args = Args::parse();
    isolated_program(|world| measure(world, &args));
}

fn measure(world: &World, args: &Args) {
    claim_descriptors();
    let _origin = BusyOrigin::start(world, world.public_address(&[HOST]), "http/1.1");
    let mut stores = Stores::start(world, args.customers);
    let all = Measure::value_variants().iter();
    for measure in all.filter(|it| args.measures.is_empty() || args.measures.contains(it)) {
        match measure {
            Measure::Start => start::report(world, args),
            Measure::Request => request::report(world, args),
            Measure::Turnover => turnover::report(world, &stores, args),
            Measure::Failures => failures::report(world, &mut stores, args),
        }
        println!();
    }
}
