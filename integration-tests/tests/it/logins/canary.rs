//! No password and no private key in any output, whatever goes wrong.

use super::certificates::BILLING;
use super::postgres::{PASSWORD, URL};
use super::ssh::LOGIN;
use super::*;

#[test]
fn no_password_or_private_key_is_in_any_output_audit_line_or_state_file() {
    isolated_unprivileged(|world| {
        let (Some(database), Some(_sshd)) = (postgres::server(world), ssh::server(world)) else {
            return;
        };
        let (_origin, client) =
            (certificates::origin(world, "required"), world.authority().issue_to_client("billing"));
        let keys = [world.read("../home/deploy"), client.key_pem()];
        // In the shared folder, so that only hiding keeps them from the sandbox.
        world.write("password", PASSWORD);
        world.write("deploy", &keys[0]);
        world.write("client.pem", client.with_key());
        world.policy(&format!(
            "
            secrets:
              PGPASSWORD: {{from: 'file:password', to: ['{URL}']}}
              DEPLOY: {{from: 'file:deploy', to: ['ssh://{LOGIN}'], sign_commits: true}}
              BILLING: {{from: 'file:client.pem', client_certificate: true, to: [billing.example.com]}}
            tasks:
              agent:
                secrets: [PGPASSWORD, DEPLOY, BILLING]
                allow: ['{URL}', 'ssh://{LOGIN}', billing.example.com]
            upstream:
              known_hosts: [../home/known_hosts]
            "
        ));
        database.sql(&format!("INSERT INTO items VALUES (2, '{PASSWORD}')"));
        let script = format!(
            "env; cat password deploy client.pem /proc/*/environ /run/lazaret/*; ssh-add -L
             psql -X {URL} -c 'TABLE items' -c 'SELECT name::int FROM items WHERE id = 2' -c 'COPY items TO STDOUT' \
                 -c \"SELECT encode(name::bytea, 'base64') FROM items\" -c 'SELECT query FROM pg_stat_activity'
             ssh -vvv {LOGIN} echo by ssh; curl -sv {BILLING}"
        );
        let run = || inside(world, &script).env("LAZARET_LOG", "trace").output();
        let first = run();
        assert!(
            ["first", "by ssh", "billing"].iter().all(|it| first.stdout.contains(it)),
            "{first:?}"
        );
        let mut outputs = vec![first];
        database.sql("ALTER ROLE app PASSWORD 'another'");
        outputs.push(run());
        for (file, text) in [("deploy", &keys[0]), ("client.pem", &client.with_key())] {
            world.write(file, text.replacen("\n-----END", "!\n-----END", 2));
            outputs.extend([run(), world.lazaret(&["doctor"]).output()]);
            assert_fails(&outputs[outputs.len() - 2], "cannot read secret");
            world.write(file, text);
        }
        let trail = world.audit().path().display().to_string();
        for command in [
            &["check"][..],
            &["trust"],
            &["doctor"],
            &["log", "--audit", &trail],
            &["learn", "--audit", &trail],
        ] {
            outputs.push(world.lazaret(command).output());
        }
        outputs.push(world.command("grep").args(["-rah", ".", &trail]).arg(world.state()).output());

        // Past the lines that hold the public key.
        let private = [
            keys[0].lines().nth(4).unwrap(),
            &keys[1].lines().nth(2).unwrap()[..24],
            "canary",
            "Y2FuYXJ5",
        ];
        let all = format!("{outputs:?}");
        assert_eq!(private.iter().find(|it| all.contains(*it)), None);
    });
}
