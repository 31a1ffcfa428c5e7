//! Memory while sandboxes are created, used and deleted.

use std::time::Instant;

use lazaret_integration_tests::World;

use crate::Args;
use crate::client::in_parallel;
use crate::fleet::{Fleet, Stores, Task};

const STAGES: u32 = 5;
const JOBS_IN_A_ROW: u32 = 4;
const MIB: f64 = 1024.0 * 1024.0;

pub(crate) fn report(world: &World, stores: &Stores, args: &Args) {
    let valkey = |command: &[&str]| world.ask_valkey(stores.sentinels.primary_port(), command);
    valkey(&["flushall"]);
    let fleet = Fleet::new(world, Task::ForCustomers);
    let replicas = [fleet.replica(), fleet.replica()];
    let addresses = replicas.each_ref().map(|replica| replica.at);

    println!("| sandboxes so far | a second | replicas, MiB | Valkey's data, MiB | its keys |");
    println!("|---|---|---|---|---|");
    let step = args.sandboxes / STAGES;
    for done in (1..=STAGES).map(|stage| stage * step) {
        let start = Instant::now();
        in_parallel(&fleet, &addresses, done - step..done, |plane, number| {
            let visit = number / JOBS_IN_A_ROW;
            let job = plane.create(visit % args.customers, &format!("job-{number}"));
            // Each customer comes back to the other replica.
            job.must_work(addresses[(visit + visit / args.customers) as usize % 2]);
            plane.delete(&job);
            true
        });
        let rate = f64::from(step) / start.elapsed().as_secs_f64();
        let [first, second] = replicas.each_ref().map(|it| it.usage().memory() as f64 / MIB);
        let info = valkey(&["info", "memory"]);
        let data = info.lines().find_map(|line| line.strip_prefix("used_memory_dataset:"));
        let data = data.and_then(|bytes| bytes.parse::<f64>().ok()).expect("a size") / MIB;
        let keys = valkey(&["dbsize"]);
        println!("| {done} | {rate:.0} | {first:.1} and {second:.1} | {data:.1} | {keys} |");
    }
}
