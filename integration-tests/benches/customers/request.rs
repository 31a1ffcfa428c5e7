//! CPU for a warm request, in a fixed task and in one with a parameter.

use std::time::Duration;

use futures_util::future::join_all;
use lazaret_integration_tests::World;
use lazaret_integration_tests::load::{Connection, block_on, cost, spread};

use crate::Args;
use crate::client::{ControlPlane, WORKERS, serve_all};
use crate::fleet::{Fleet, Task};

const SAMPLE: Duration = Duration::from_secs(1);
/// By then the first requests' connections to the origin are closed, and their tasks dropped.
const UNTIL_IDLE: Duration = Duration::from_secs(65);
const TASKS: [(Task, &str); 3] = [
    (Task::Fixed, "Fixed"),
    (Task::WithParameter, "With a parameter"),
    (Task::WithSharedLimit, "With a parameter and a shared limit"),
];

pub(crate) fn report(world: &World, args: &Args) {
    let gateways = TASKS.map(|(task, _)| {
        let fleet = Fleet::new(world, task);
        let replicas = [fleet.replica(), fleet.replica()];
        let addresses = replicas.each_ref().map(|replica| replica.at);
        serve_all(&fleet, &addresses, args.customers);
        let mut plane = ControlPlane::new(&fleet, &addresses);
        let job = |number| plane.create(number, &format!("busy-{number}"));
        let callers: Vec<_> =
            (0..WORKERS as u32).map(job).map(|it| it.caller(addresses[0])).collect();
        (replicas, callers)
    });

    std::thread::sleep(UNTIL_IDLE);

    let mut samples = TASKS.map(|_| Vec::new());
    for round in 0..usize::from(args.rounds) {
        for index in (0..TASKS.len()).map(|index| (index + round) % TASKS.len()) {
            let (replicas, callers) = &gateways[index];
            let fetch = async |connection: &mut Connection| connection.download(1024).await;
            let cost = block_on(async {
                let connections = join_all(callers.iter().map(|caller| caller.open())).await;
                cost(connections, replicas[0].usage(), SAMPLE, fetch).await
            });
            samples[index].push(cost.cpu_seconds * 1e6);
        }
    }
    println!("| task | CPU for a warm request, µs | against the fixed task |\n|---|---|---|");
    for ((_, name), costs) in TASKS.iter().zip(&samples) {
        let ratios: Vec<_> = costs.iter().zip(&samples[0]).map(|(it, fixed)| it / fixed).collect();
        println!("| {name} | {} | {} |", spread(costs, ""), spread(&ratios, "×"));
    }
}
