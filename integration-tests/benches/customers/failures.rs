//! Every answer is checked while a replica is killed, and then Valkey's primary.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lazaret_integration_tests::{Answer, World};
use serde_json::json;

use crate::Args;
use crate::client::{ControlPlane, Job, in_parallel};
use crate::fleet::{Addresses, Fleet, Stores, Task, customer};

const BETWEEN_EVENTS: Duration = Duration::from_secs(5);
const SUSPENDED: u32 = 0;

#[derive(Default)]
struct Tally {
    right: AtomicU64,
    wrong: AtomicU64,
    /// The replica was down.
    unanswered: AtomicU64,
    /// In milliseconds.
    longest_job: AtomicU64,
}

pub(crate) fn report(world: &World, stores: &mut Stores, args: &Args) {
    let fleet = Fleet::new(world, Task::ForCustomers);
    let [first, second] = [fleet.replica(), fleet.replica()];
    let addresses = [first.at, second.at];
    let mut plane = ControlPlane::new(&fleet, &addresses);
    let suspended = plane.create(SUSPENDED, "suspended");
    plane.call("POST revocations", "", &json!({"params": {"customer": customer(SUSPENDED)}}));

    let (tally, is_over) = (Tally::default(), AtomicBool::new(false));
    let job = |plane: &mut ControlPlane, number: u32| {
        let (start, key) = (Instant::now(), format!("job-{number}"));
        let customer = 1 + number % (args.customers - 1);
        let job = plane.create(customer, &key);
        let again = ControlPlane::new(&fleet, &[addresses[1], addresses[0]]).create(customer, &key);
        tally.count(again.id == job.id, || format!("{key} gave {} and {}", job.id, again.id));
        tally.ask_each(addresses, &job, |answer| job.is_served(answer));
        plane.delete(&job);
        tally.ask_each(addresses, &job, |answer| answer.status == 407);
        tally.ask_each(addresses, &suspended, |answer| answer.reason() == Some("quarantined"));
        tally.longest_job.fetch_max(start.elapsed().as_millis() as u64, Relaxed);
        !is_over.load(Relaxed)
    };
    let _first = std::thread::scope(|scope| {
        scope.spawn(|| in_parallel(&fleet, &addresses, 0..u32::MAX, job));
        std::thread::sleep(BETWEEN_EVENTS);
        drop(first);
        std::thread::sleep(BETWEEN_EVENTS);
        let first = fleet.replica_at(addresses[0]);
        std::thread::sleep(BETWEEN_EVENTS);
        stores.sentinels.kill_primary();
        std::thread::sleep(2 * BETWEEN_EVENTS);
        is_over.store(true, Relaxed);
        first
    });

    let [right, wrong, unanswered, longest] =
        [tally.right, tally.wrong, tally.unanswered, tally.longest_job].map(AtomicU64::into_inner);
    let left = &plane.call("GET sandboxes", "", &json!(null))["total"];
    println!("| right answers | wrong | to the dead replica | longest job, ms | sandboxes left |");
    println!("|---|---|---|---|---|\n| {right} | {wrong} | {unanswered} | {longest} | {left} |");
}

impl Tally {
    fn ask_each(&self, replicas: [Addresses; 2], job: &Job, is_right: impl Fn(&Answer) -> bool) {
        for at in replicas {
            match job.request(at) {
                Some(answer) => self.count(is_right(&answer), || format!("{}: {answer:?}", job.id)),
                None => _ = self.unanswered.fetch_add(1, Relaxed),
            }
        }
    }

    fn count(&self, is_right: bool, describe: impl FnOnce() -> String) {
        if is_right {
            self.right.fetch_add(1, Relaxed);
        } else if self.wrong.fetch_add(1, Relaxed) < 10 {
            eprintln!("wrong: {}", describe());
        }
    }
}
