//! Who may log in, and how Lazaret does.

use lazaret_integration_tests::{Authority, DevVault};

use super::*;

#[test]
fn client_logs_in_only_with_its_placeholder_as_the_rules_user_and_to_its_database() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        world.policy(&format!(
            "secrets:\n  PGPASSWORD: {{from: 'file:../home/password', to: ['{URL}']}}\n  \
             OTHER: {{from: 'file:../home/password', to: [api.example.com]}}\n\
             tasks: {{agent: {{secrets: [PGPASSWORD, OTHER], allow: ['{URL}', 'postgres://app@db.example.com/postgres']}}}}"
        ));
        let log_in = |before: &str, url: &str| {
            inside(world, &format!("{before} psql -XAt '{url}' -c 'SELECT user'")).output()
        };
        assert_eq!(log_in("", URL).stdout, "app\n");
        let line = world
            .audit()
            .wait_for(json!({"kind": "connect", "scheme": "postgres", "verdict": "allow"}));
        assert_eq!(
            (&line["secrets"], &line["action_summary"]),
            (&json!(["PGPASSWORD"]), &json!("select"))
        );

        assert_fails(&log_in(&format!("PGPASSWORD={PASSWORD}"), URL), "foreign_credential");
        assert_fails(&log_in("PGPASSWORD=$OTHER", URL), "secret_misuse");
        assert_fails(
            &log_in("", "postgres://postgres@db.example.com/app"),
            "--allow 'postgres://postgres@db.example.com/app'",
        );
        assert_fails(
            &log_in("", "postgres://app@db.example.com/template1"),
            "does not allow this user and database",
        );
        assert_fails(
            &log_in("", "postgres://app@db.example.com/postgres"),
            "no secret of the task has this login",
        );
        assert_fails(
            &log_in("", &format!("{URL}?replication=database")),
            "replication is not carried",
        );
        assert_fails(
            &log_in("", "postgres://app@other.example.com/app"),
            "FATAL:  Lazaret: task agent does not allow this host",
        );
        assert!(!server.process.stderr().contains("authentication failed"));
    });
}

#[test]
fn lazaret_logs_in_with_a_token_with_md5_and_with_a_certificate() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        let token =
            format!("db.example.com:5432/?Action=connect&X-Amz-Signature={}", "0a".repeat(400));
        server.sql(&format!(
            "CREATE ROLE by_token LOGIN PASSWORD '{token}'; CREATE ROLE by_certificate LOGIN;
             SET password_encryption = md5; CREATE ROLE by_md5 LOGIN PASSWORD '{token}';"
        ));
        world.write("../home/token", token);
        world.write(
            "../home/client.pem",
            world.authority().issue_to_client("by_certificate").with_key(),
        );
        let [token, md5, certificate] = ["token", "md5", "certificate"]
            .map(|it| format!("postgres://by_{it}@db.example.com/app"));
        world.policy(&format!(
            "secrets:\n  PGPASSWORD: {{from: 'exec:cat ../home/token', to: ['{token}', '{md5}']}}\n  \
             CLIENT: {{from: 'file:../home/client.pem', client_certificate: true, to: ['{certificate}']}}\n\
             tasks: {{agent: {{secrets: [PGPASSWORD, CLIENT], allow: ['{token}', '{md5}', '{certificate}']}}}}"
        ));
        let script = format!(
            "for url in {token} {md5} {certificate}; do psql -XAt $url -c 'SELECT user'; done"
        );
        assert_eq!(inside(world, &script).ok(), "by_token\nby_md5\nby_certificate\n");
    });
}

#[test]
fn password_goes_to_no_server_that_is_unverified_plain_or_private() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        let stranger = world.write("stranger.pem", Authority::new("Stranger").pem());
        allow(world, URL);
        world.write(
            "lazaret.yaml",
            world
                .read("lazaret.yaml")
                .replace(&*world.ca_file().to_string_lossy(), &stranger.to_string_lossy()),
        );
        assert_fails(&psql(world, &["SELECT 1"]), "unknown issuer");

        allow(world, URL);
        let plain =
            world.site("db.example.com").at("93.184.216.99").port(5432).plain().raw(|mut wire| {
                wire.read_bytes(8).unwrap();
                wire.send("N");
                assert_eq!(wire.read_until_closed(), b"");
            });
        assert_fails(&psql(world, &["SELECT 1"]), "offers no TLS");
        assert!(plain.connections() > 0);

        let decoy = world.decoy("10.0.0.5:5432");
        world.dns().set("db.example.com", &["10.0.0.5"]);
        assert_fails(&psql(world, &["SELECT 1"]), "private_address");
        assert_eq!(decoy.connections(), 0);
    });
}

#[test]
fn refusal_names_the_rule_that_is_missing_and_no_long_name_is_taken_for_another() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        allow(world, "");
        assert_fails(&psql(world, &["SELECT 1"]), &format!("--allow '{URL}'"));
        allow(world, &format!("'{URL}*'"));
        assert_eq!(psql(world, &["SELECT 1"]).stdout, "1\n");
        let long = inside(world, &format!("psql -Xd app{}", "a".repeat(61))).output();
        assert_fails(&long, "at most 63 bytes");
    });
}

#[test]
fn rotated_password_is_read_again_and_drops_no_session() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        allow(world, READS);
        let gateway = world.serve();
        let sandbox = gateway.sandbox();
        let mut before = wire::Session::open(&sandbox);
        server.sql("ALTER ROLE app PASSWORD 'canary-password-next'");
        world.write("../home/password", "canary-password-next");
        let (_connect, port) = forward(world, &sandbox);
        let log_in = || psql_through(&sandbox, &port).args(["-c", "SELECT 1"]).output();
        assert_fails(&log_in(), "password authentication failed");
        wait_until("the next password", || log_in().code == 0);
        gateway.process.signal(rustix::process::Signal::HUP);
        gateway.process.wait_for_stderr("reloaded");
        assert_eq!(before.query("SELECT 1"), "T D:1 C Z");
    });
}

#[test]
fn each_customer_gets_a_user_that_vault_leases() {
    isolated_unprivileged(|world| {
        let (Some(server), Some(_vault)) = (server(world), DevVault::start(world)) else { return };
        server.sql("ALTER ROLE postgres PASSWORD 'of-the-superuser'; CREATE DATABASE acme");
        let variables = [("VAULT_ADDR", DevVault::ADDRESS), ("VAULT_TOKEN", DevVault::TOKEN)];
        let vault =
            |words: &[&str]| world.command(tool("vault").unwrap()).envs(variables).args(words).ok();
        vault(&["secrets", "enable", "database"]);
        vault(&[
            "write",
            "database/config/db",
            "plugin_name=postgresql-database-plugin",
            "allowed_roles=*",
            "connection_url=postgresql://postgres:of-the-superuser@db.example.com/app?sslmode=require",
        ]);
        vault(&[
            "write",
            "database/roles/acme",
            "db_name=db",
            "default_ttl=8s",
            "max_ttl=1h",
            "creation_statements=CREATE ROLE \"{{name}}\" LOGIN PASSWORD '{{password}}'",
        ]);
        world.policy(
            "secrets: {PGPASSWORD: {from: 'vault:database/creds/${customer}', to: ['postgres://${customer}@db.example.com/${customer}']}}\n\
             tasks: {job: {params: {customer: '[a-z]+'}, secrets: [PGPASSWORD], allow: ['postgres://${customer}@db.example.com/${customer}']}}",
        );
        let gateway = world.serve_with(|serve| serve.envs(variables));
        let sandbox = gateway.sandbox_with(&["--param=customer=acme"]);
        let (_connect, port) = forward(world, &sandbox);
        let psql = |user: &str| {
            psql_through(&sandbox, &port).envs([("PGHOST", "db.example.com"), ("PGUSER", user)])
        };
        assert_fails(&psql("globex").args(["-c", "SELECT 1"]).output(), "not_allowed");

        let mut session = psql("acme").spawn();
        let mut input = session.take_stdin();
        std::io::Write::write_all(&mut input, b"SELECT user;\n").unwrap();
        let first = session.wait_for_stdout("v-token-acme");
        let leases = vault(&["list", "-format=json", "sys/leases/lookup/database/creds/acme"]);
        let lease = serde_json::from_str::<Vec<String>>(&leases).unwrap().remove(0);
        vault(&["lease", "revoke", "-sync", &format!("database/creds/acme/{lease}")]);
        wait_until("another user", || {
            let user = psql("acme").args(["-c", "SELECT user"]).output().stdout;
            user.starts_with("v-token-acme") && user.trim() != first
        });
        std::io::Write::write_all(&mut input, b"SELECT 'still here';\n").unwrap();
        session.wait_for_stdout("still here");
    });
}
