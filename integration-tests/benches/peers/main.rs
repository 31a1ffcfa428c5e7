//! Lazaret beside nginx, HAProxy, Squid, mitmproxy and nono. `docs/benchmark.md` has the method.

mod contender;
mod measure;
mod proxy;
mod report;
mod repository;
mod workload;

use std::time::Duration;

use clap::{Parser, ValueEnum};
use lazaret_integration_tests::load::{BusyOrigin, Cores, HOST, claim_descriptors};
use lazaret_integration_tests::{World, isolated_program};

use crate::contender::Contender;
use crate::measure::Measure;
use crate::proxy::{Proxy, Stage};
use crate::report::Results;

/// Measures Lazaret and other proxies side by side, and prints Markdown.
#[derive(Parser)]
#[command(bin_name = "integration-tests/benchmark")]
struct Args {
    /// What to measure [default: everything]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    measures: Vec<Measure>,

    /// What to run beside Lazaret [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    peers: Vec<Contender>,

    /// How often each figure is taken
    #[arg(long, value_name = "N", default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// How long each timed sample lasts
    #[arg(long, value_name = "MS", default_value_t = 500, value_parser = clap::value_parser!(u64).range(100..=60_000))]
    sample: u64,

    /// What the origin speaks. Only Lazaret is measured with `h2`
    #[arg(long, default_value = "http/1.1", value_parser = ["http/1.1", "h2"])]
    origin: String,

    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let args = Args::parse();
    isolated_program(|world| print!("{}", compare(world, &args)));
}

fn compare(world: &World, args: &Args) -> Results {
    claim_descriptors();
    let cores = Cores::share_out();
    let stage = Stage { world, origin: world.public_address(&[HOST]) };
    let _origin = BusyOrigin::start(world, stage.origin, &args.origin);
    let sample = Duration::from_millis(args.sample);
    let measures = chosen(&args.measures);
    let mut contenders = chosen(&args.peers);
    let speaks = |peer: Contender| peer.is_lazaret() || args.origin != "h2";
    contenders.retain(|&peer| peer != Contender::Lazaret && speaks(peer));
    contenders.insert(0, Contender::Lazaret);
    contenders.retain(|&contender| measures.iter().any(|measure| measure.suits(contender)));

    let mut results = Results::new(world, &contenders, args.rounds);
    for round in 1..=args.rounds {
        eprintln!("round {round} of {}", args.rounds);
        for (count, cores) in [(1, cores.one()), (2, cores.two())] {
            let measures = measures.iter().filter(|measure| measure.cores() == count);
            // New processes each round, so that none has the luck of one memory layout throughout.
            let proxies: Vec<_> = contenders
                .iter()
                .filter(|&&contender| measures.clone().any(|measure| measure.suits(contender)))
                .map(|&contender| Proxy::start(&stage, contender, cores))
                .collect();
            for measure in measures {
                for proxy in proxies.iter().filter(|proxy| measure.suits(proxy.contender)) {
                    results.add(proxy.contender, measure.take(&stage, proxy, sample));
                }
            }
        }
        contenders.rotate_left(1);
    }
    results
}

/// Those that were named, or all, in the order of their declaration.
fn chosen<T: ValueEnum + PartialEq>(named: &[T]) -> Vec<T> {
    let all = T::value_variants().iter();
    all.filter(|one| named.is_empty() || named.contains(one)).cloned().collect()
}
