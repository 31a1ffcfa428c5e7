//! CPU for a warm request, in a fixed task and in one with a parameter.

use std::time::Duration;

use futures_util::future::join_all;
use lazaret_integration_tests::World;
use lazaret_integration_tests::load::{Connection, Cores, block_on, cost, spread};

use crate::Args;
use crate::client::{ControlPlane, WORKERS, serve_all};
use crate::fleet::{Fleet, Task};

const SAMPLE: Duration = Duration::from_secs(1);
/// By then the first requests' connections to the origin are closed, and their tasks dropped.
const UNTIL_IDLE: Duration = Duration::from_secs(65);
/// Each with its gateway, and with how many customers the busy connections belong to.
const ROWS: [(&str, usize, usize); 3] = [
    ("A fixed task", 0, 1),
    ("With a parameter and a shared limit, one busy customer", 1, 1),
    ("The same, a customer for each connection", 1, WORKERS),
];

pub(crate) fn report(world: &World, args: &Args) {
    let gateways = [Task::Fixed, Task::ForCustomers].map(|task| {
        let fleet = Fleet::new(world, task);
        let replicas = [fleet.replica(), fleet.replica()];
        serve_all(&fleet, &replicas.each_ref().map(|replica| replica.at), args.customers);
        (fleet, replicas)
    });
    let callers = ROWS.map(|(_, gateway, customers)| {
        let (fleet, [replica, _]) = &gateways[gateway];
        let mut plane = ControlPlane::new(fleet, &[replica.at]);
        let job = |n| plane.create((n % customers) as u32, &format!("busy-{customers}-{n}"));
        Vec::from_iter((0..WORKERS).map(job).map(|job| job.caller(replica.at)))
    });
    let cores = Cores::share_out();
    Cores::pin(std::process::id(), cores.last());
    gateways.iter().for_each(|(_, [replica, _])| Cores::pin(replica.usage().0, cores.one()[0]));
    std::thread::sleep(UNTIL_IDLE);

    let mut samples = ROWS.map(|_| Vec::new());
    for round in 0..usize::from(args.rounds) {
        for row in (0..ROWS.len()).map(|row| (row + round) % ROWS.len()) {
            let (_, [replica, _]) = &gateways[ROWS[row].1];
            let fetch = async |connection: &mut Connection| connection.download(1024).await;
            let cost = block_on(async {
                let connections = join_all(callers[row].iter().map(|caller| caller.open())).await;
                cost(connections, replica.usage(), SAMPLE, fetch).await
            });
            samples[row].push(cost.cpu_seconds * 1e6);
        }
    }
    println!("| | CPU for a warm request, µs | against the fixed task |\n|---|---|---|");
    for ((name, ..), costs) in ROWS.iter().zip(&samples) {
        let ratios: Vec<_> = costs.iter().zip(&samples[0]).map(|(it, fixed)| it / fixed).collect();
        println!("| {name} | {} | {} |", spread(costs, ""), spread(&ratios, "×"));
    }
}
