//! The time to start a replica and to reload one, with one customer and with all.

use std::time::{Duration, Instant};

use lazaret_integration_tests::World;
use lazaret_integration_tests::load::spread;
use serde_json::Value;

use crate::Args;
use crate::client::{ControlPlane, in_parallel};
use crate::fleet::{Fleet, Task};

/// Lets what a round has set off end before the next is timed.
const PAUSE: Duration = Duration::from_millis(300);

pub(crate) fn report(world: &World, args: &Args) {
    let rows = [(1, 1), (args.customers, 1), (args.customers, args.customers)];
    let gateways = rows.map(|(customers, live)| {
        let fleet = Fleet::new(world, Task::ForCustomers);
        let replicas = [fleet.replica(), fleet.replica()];
        let addresses = replicas.each_ref().map(|replica| replica.at);
        in_parallel(&fleet, &addresses, 0..customers, |plane, number| {
            let job = plane.create(number, &format!("job-{number}"));
            job.must_work(addresses[0]);
            if number >= live {
                plane.delete(&job);
            }
            true
        });
        (fleet, replicas)
    });

    let mut samples = rows.map(|_| (Vec::new(), Vec::new()));
    for _ in 0..args.rounds {
        for ((fleet, replicas), (starts, reloads)) in gateways.iter().zip(&mut samples) {
            std::thread::sleep(PAUSE);
            starts.push(fleet.replica().took_to_start.as_secs_f64() * 1e3);
            fleet.change_policy();
            let start = Instant::now();
            ControlPlane::new(fleet, &[replicas[0].at]).call("POST reload", "", &Value::Null);
            reloads.push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    println!("| customers | live sandboxes | start, ms | reload, ms |\n|---|---|---|---|");
    for ((customers, live), (starts, reloads)) in rows.iter().zip(&samples) {
        println!("| {customers} | {live} | {} | {} |", spread(starts, ""), spread(reloads, ""));
    }
}
