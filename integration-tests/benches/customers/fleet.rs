//! Vault, Valkey and the replicas.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use lazaret_integration_tests::load::{HOST, Usage, customer_key};
use lazaret_integration_tests::{DevVault, Sentinels, World};
use serde_json::json;

pub(crate) const ADMIN_TOKEN: &str = "the-admin-token-of-the-benchmark";

pub(crate) fn customer(number: u32) -> String {
    format!("customer-{number}")
}

pub(crate) struct Stores<'w> {
    _vault: DevVault,
    pub(crate) sentinels: Sentinels<'w>,
}

impl<'w> Stores<'w> {
    pub(crate) fn start(world: &'w World, customers: u32) -> Self {
        let mut vault = DevVault::start(world).expect("Vault, from integration-tests/setup");
        for name in (0..customers).map(customer) {
            vault.put(&format!("customers/{name}"), &json!({"key": customer_key(&name)}));
        }
        Self { _vault: vault, sentinels: Sentinels::start(world).expect("Valkey, likewise") }
    }
}

/// What the policy's one task is like.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    /// It names the first customer's key, and has no parameter.
    Fixed,
    /// It has the parameter `customer`, and a limit that each customer's sandboxes share.
    ForCustomers,
}

/// A policy and a state key. Replicas of one fleet share nothing with those of another.
pub(crate) struct Fleet<'w> {
    world: &'w World,
    folder: String,
    pub(crate) task: Task,
    /// The certificate that its sandboxes trust.
    pub(crate) roots: String,
}

impl<'w> Fleet<'w> {
    pub(crate) fn new(world: &'w World, task: Task) -> Self {
        let folder = format!("fleet-{}", serial_number());
        let keys = format!("{folder}/keys");
        world.lazaret(&["ca", "init", "--state", &keys]).ok();
        let fleet = Self { world, folder, task, roots: world.read(format!("{keys}/ca.crt")) };
        fleet.change_policy();
        fleet
    }

    /// Writes a policy that differs from the last by a rule.
    pub(crate) fn change_policy(&self) {
        let name = if self.task == Task::Fixed { customer(0) } else { "${customer}".into() };
        let more = match self.task {
            Task::Fixed => "",
            Task::ForCustomers => {
                "params: {customer: '[a-z0-9-]+'}, \
                 shared_limits: [{by: customer, rate: 1000000/s, upload: 1GiB, per: 1d}]"
            }
        };
        let policy = format!(
            "version: 1\nupstream: {{ca_files: ['{}'], dns: ['{}']}}\n\
             secrets: {{KEY: {{from: 'vault:secret/customers/{name}#key', to: [{HOST}]}}}}\n\
             tasks:\n  job: {{secrets: [KEY], allow: ['GET {HOST}/bytes/*', \
             'GET {HOST}/customer/{name}', 'GET {HOST}/{}'], {more}}}\n",
            self.world.ca_file().display(),
            self.world.dns().address(),
            serial_number(),
        );
        self.world.write(format!("{}/lazaret.yaml", self.folder), policy);
    }

    /// Starts a replica with a state folder of its own.
    pub(crate) fn replica(&self) -> Replica {
        let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
        let [proxy, admin] = free.map(|listener| listener.local_addr().expect("its address"));
        self.replica_at(Addresses { proxy, admin })
    }

    pub(crate) fn replica_at(&self, at: Addresses) -> Replica {
        let (world, folder) = (self.world, &self.folder);
        let state = format!("{folder}/replica-{}", serial_number());
        world.command("cp").args(["-a", &format!("{folder}/keys"), &state]).ok();
        let flags = [
            format!("--policy={folder}/lazaret.yaml"),
            format!("--state={state}"),
            format!("--audit={state}/audit.jsonl"),
            format!("--listen={}", at.proxy),
            format!("--admin={}", at.admin),
        ];
        let variables = [
            ("LAZARET_ADMIN_TOKEN", ADMIN_TOKEN),
            ("VAULT_ADDR", DevVault::ADDRESS),
            ("VAULT_TOKEN", DevVault::TOKEN),
        ];
        let serve = world.lazaret(&["serve", "--replica"]).args(flags).args(Sentinels::FLAGS);
        let mut process =
            serve.envs(variables).into_std().stderr(Stdio::piped()).spawn().expect("lazaret");
        // After the fork, whose time depends on this process's own memory.
        let start = Instant::now();
        let mut lines = BufReader::new(process.stderr.take().expect("a pipe")).lines();
        let mut said = Vec::new();
        while !said.last().is_some_and(|line: &String| line.contains("listening on")) {
            said.push(lines.next().and_then(Result::ok).unwrap_or_else(|| panic!("{said:#?}")));
        }
        let took_to_start = start.elapsed();
        std::thread::spawn(move || lines.for_each(drop));
        Replica { at, took_to_start, process, state: world.work().join(state) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Addresses {
    pub(crate) proxy: SocketAddr,
    pub(crate) admin: SocketAddr,
}

/// Dropping it kills it and removes its files.
pub(crate) struct Replica {
    pub(crate) at: Addresses,
    pub(crate) took_to_start: Duration,
    process: Child,
    state: std::path::PathBuf,
}

impl Replica {
    pub(crate) fn usage(&self) -> Usage {
        Usage(self.process.id())
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let _ = std::fs::remove_dir_all(&self.state);
    }
}

fn serial_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
