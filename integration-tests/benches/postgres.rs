//! pgbench through Lazaret and through PgBouncer. `docs/benchmark.md` has the method.

use std::io::Write;
use std::process::ChildStdin;

use clap::Parser;
use lazaret_integration_tests::load::{Cores, Usage, spread};
use lazaret_integration_tests::{
    Cmd, Postgres, Running, World, isolated_program, pinned_tool, tool,
};

const URL: &str = "postgres://app@db.example.com/app";
const PASSWORD: &str = "bench-password-0123456789";
const CLIENTS: u32 = 8;
const MODES: [&str; 2] = ["prepared", "simple"];
const ROWS: [&str; 3] =
    ["PgBouncer", "Lazaret, a rule without `sql`", "Lazaret, `statements: [select]`"];
/// Runs pgbench once for each line of its input, which has a mode and a number.
const DRIVER: &str = r#"core=$1; shift; while read -r mode number; do
    taskset -c "$core" "$@" --protocol "$mode" >&2 && echo "done $number." || exit
done"#;

/// Measures the CPU that a query costs, and prints Markdown.
#[derive(Parser)]
#[command(bin_name = "integration-tests/benchmark postgres")]
struct Args {
    /// How often each figure is taken
    #[arg(long, value_name = "N", default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// How many queries each client sends for one sample
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..))]
    queries: u32,

    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

/// A proxy, and the shell that runs pgbench through it.
struct Contender {
    proxy: Usage,
    driver: Running,
    orders: ChildStdin,
    samples_taken: u32,
}

fn main() {
    let args = Args::parse();
    isolated_program(|world| measure(world, &args));
}

fn measure(world: &World, args: &Args) {
    let cores = Cores::share_out();
    let server = Postgres::start(world, &[]).expect("PostgreSQL");
    server.admin("pgbench").args(["--initialize", "--quiet"]).ok();
    server.sql(&format!("CREATE ROLE app LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data"));
    let on_its_core = || world.command("taskset").args(["-c", &cores.one()[0].to_string()]);
    let with_driver = |command: Cmd| {
        command
            .args(["sh", "-c", DRIVER, "sh", &cores.last().to_string()])
            .arg(pinned_tool("pgbench").expect("pgbench"))
            .args(["--select-only", "--no-vacuum", "--username=app", "--dbname=app"])
            .args([format!("--client={CLIENTS}"), format!("--transactions={}", args.queries)])
    };

    let pgbouncer = start_pgbouncer(world, on_its_core());
    let client = world.command("env").env("PGPASSWORD", PASSWORD).env("PGSSLMODE", "verify-full");
    let client = with_driver(client.env("PGSSLROOTCERT", world.ca_file()));
    let mut contenders = vec![Contender::new(
        client.args(["--host=127.0.0.1", "--port=6432"]),
        Some(pgbouncer.id()),
    )];
    world.write("../home/password", PASSWORD);
    world.policy(&format!(
        "secrets: {{PGPASSWORD: {{from: 'file:../home/password', to: ['{URL}']}}}}\n\
         tasks:\n  all: {{secrets: [PGPASSWORD], allow: ['{URL}']}}\n  \
         reads: {{secrets: [PGPASSWORD], allow: [{{url: '{URL}', sql: {{statements: [select]}}}}]}}"
    ));
    for task in ["all", "reads"] {
        let run = world.lazaret(&["run", "--policy=lazaret.yaml", "--task", task, "--"]);
        let run = with_driver(run.args(["env", "PGSSLMODE=verify-full"]));
        let mut contender = Contender::new(run.args(["--host", Postgres::HOST]), None);
        contender.cpu_seconds(MODES[0]);
        Cores::pin(contender.proxy.0, cores.one()[0]);
        contenders.push(contender);
    }

    let mut samples = MODES.map(|_| ROWS.map(|_| Vec::new()));
    for round in 0..usize::from(args.rounds) {
        for (mode, samples) in MODES.iter().zip(&mut samples) {
            for row in (0..ROWS.len()).map(|row| (row + round) % ROWS.len()) {
                let queries = f64::from(CLIENTS) * f64::from(args.queries);
                samples[row].push(contenders[row].cpu_seconds(mode) / queries * 1e6);
            }
        }
    }
    println!("| | prepared, µs | against PgBouncer | simple, µs | against PgBouncer |");
    println!("|---|---|---|---|---|");
    for (row, name) in ROWS.iter().enumerate() {
        let cells = samples.each_ref().map(|of_mode| {
            let ratios = of_mode[row].iter().zip(&of_mode[0]).map(|(own, peers)| own / peers);
            format!("{} | {}", spread(&of_mode[row], ""), spread(&Vec::from_iter(ratios), "×"))
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
    // A build that takes a profile writes it as it exits.
    for Contender { driver, orders, .. } in contenders {
        drop(orders);
        driver.wait();
    }
}

/// In session mode, which is all that Lazaret does.
fn start_pgbouncer(world: &World, taskset: Cmd) -> Running {
    let identity = world.authority().issue(&["127.0.0.1"]).with_key();
    let (identity, users) = (
        world.write("../home/pgbouncer.pem", identity),
        world.write("../home/users", format!("\"app\" \"{PASSWORD}\"\n")),
    );
    let config = format!(
        "[databases]\napp = host={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nunix_socket_dir =\n\
         pool_mode = session\nauth_type = scram-sha-256\nauth_file = {}\n\
         client_tls_sslmode = require\nclient_tls_cert_file = {identity}\nclient_tls_key_file = {identity}\n\
         server_tls_sslmode = verify-full\nserver_tls_ca_file = {}\n",
        Postgres::HOST,
        users.display(),
        world.ca_file().display(),
        identity = identity.display(),
    );
    let command = taskset.arg(tool("pgbouncer").expect("PgBouncer"));
    let process = command.arg(world.write("../home/pgbouncer.ini", config)).spawn();
    process.wait_for_stderr("process up");
    process
}

impl Contender {
    /// Without a process of its own, the proxy is the command that starts the shell.
    fn new(driver: Cmd, proxy: Option<u32>) -> Self {
        let mut driver = driver.spawn();
        let (proxy, orders) = (Usage(proxy.unwrap_or(driver.id())), driver.take_stdin());
        Self { proxy, driver, orders, samples_taken: 0 }
    }

    /// For one run of pgbench, which has ended by then and so is not counted.
    fn cpu_seconds(&mut self, mode: &str) -> f64 {
        let before = self.proxy.cpu();
        self.samples_taken += 1;
        writeln!(self.orders, "{mode} {}", self.samples_taken).expect("the shell to be running");
        self.driver.wait_for_stdout(&format!("done {}.", self.samples_taken));
        (self.proxy.cpu() - before).as_secs_f64()
    }
}
