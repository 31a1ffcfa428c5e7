//! A real PostgreSQL behind Lazaret.

mod drivers;
mod logging_in;
mod sessions;
mod statements;
mod wire;

use lazaret_integration_tests::Postgres;

use super::*;

pub(super) const PASSWORD: &str = "canary-password-0123";
pub(super) const URL: &str = "postgres://app@db.example.com/app";
const READS: &str = "{url: 'postgres://app@db.example.com/app', sql: {statements: [select]}}";

/// The role may do everything, so whatever is refused is refused by Lazaret.
pub(super) fn server(world: &World) -> Option<Postgres<'_>> {
    let server = Postgres::start(world, &[])?;
    server.sql(&format!(
        "CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'; CREATE ROLE admin ROLE app; ALTER DATABASE app OWNER TO app;
         SET ROLE app;
         CREATE TYPE mood AS ENUM ('calm');
         CREATE TABLE items (id int PRIMARY KEY, name text); INSERT INTO items VALUES (1, 'first');
         CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM items; SELECT 1';
         CREATE FUNCTION lift() RETURNS text LANGUAGE sql
             AS $$ SELECT set_config('default_transaction_read_only', 'off', false) $$;"
    ));
    world.write("../home/password", PASSWORD);
    Some(server)
}

/// `task` is its keys beside the secret and the variables that lead psql to the database.
fn policy(world: &World, task: &str) {
    world.policy(&format!(
        "secrets: {{PGPASSWORD: {{from: 'file:../home/password', to: ['{URL}']}}}}\n\
         tasks: {{agent: {{secrets: [PGPASSWORD], {task}, \
         env: {{DATABASE_URL: '{URL}', PGHOST: db.example.com, PGUSER: app}}}}}}"
    ));
}

fn allow(world: &World, rules: &str) {
    policy(world, &format!("allow: [{rules}]"));
}

/// psql in one session, with each text sent by itself.
fn psql(world: &World, texts: &[&str]) -> Finished {
    let psql = world.run(&["--"]).arg(pinned_tool("psql").unwrap()).arg("-XAtq");
    psql.args(texts.iter().flat_map(|text| ["-c", text])).output()
}

/// `lazaret connect` for a gateway's sandbox, and the port on which it listens.
fn forward(world: &World, sandbox: &Sandbox) -> (Running, String) {
    let connect = sandbox
        .command(world.binary())
        .args(["connect", "db.example.com:5432", "--listen=127.0.0.1:0"])
        .spawn();
    let line = connect.wait_for_stderr("listening on");
    let port = line.split([' ', ':']).find(|word| word.parse::<u16>().is_ok()).unwrap().to_owned();
    (connect, port)
}

fn psql_through(sandbox: &Sandbox, port: &str) -> Cmd {
    let psql = sandbox.command(pinned_tool("psql").unwrap()).arg("-XAtq");
    psql.envs([("PGHOSTADDR", "127.0.0.1"), ("PGPORT", port), ("PGSSLMODE", "verify-full")])
}
