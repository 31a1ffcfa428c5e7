//! The time to start a replica and to reload one, with one customer and with all.

use std::time::{Duration, Instant};

use lazaret_integration_tests::World;
use lazaret_integration_tests::load::spread;
use serde_json::Value;

use crate::Args;
use crate::client::{ControlPlane, in_parallel, serve_all};
use crate::fleet::{Fleet, Task};

/// Lets what a round has set off end before the next is timed.
const PAUSE: Duration = Duration::from_millis(300);

pub(crate) fn report(world: &World, args: &Args) {
    println!("| customers | live sandboxes | start, ms | reload, ms |\n|---|---|---|---|");
    for customers in [1, args.customers] {
        let fleet = Fleet::new(world, Task::WithSharedLimit);
        let replicas = [fleet.replica(), fleet.replica()];
        let addresses = replicas.each_ref().map(|replica| replica.at);
        let mut plane = ControlPlane::new(&fleet, &addresses);
        let mut row = |live: u32| {
            let (mut starts, mut reloads) = (Vec::new(), Vec::new());
            for _ in 0..args.rounds {
                std::thread::sleep(PAUSE);
                starts.push(fleet.replica().took_to_start.as_secs_f64() * 1e3);
                fleet.change_policy();
                let start = Instant::now();
                plane.call("POST reload", "", &Value::Null);
                reloads.push(start.elapsed().as_secs_f64() * 1e3);
            }
            println!(
                "| {customers} | {live} | {} | {} |",
                spread(&starts, ""),
                spread(&reloads, "")
            );
        };
        serve_all(&fleet, &addresses, customers);
        row(customers);
        if customers > 1 {
            in_parallel(&fleet, &addresses, 1..customers, |plane, number| {
                let job = plane.create(number, &format!("first-{number}"));
                plane.delete(&job);
                true
            });
            row(1);
        }
    }
}
