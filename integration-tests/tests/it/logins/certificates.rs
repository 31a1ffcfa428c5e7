//! Client certificates toward origins, Vault and Valkey.

use lazaret_integration_tests::{Authority, fixtures};

use super::*;

pub(super) const BILLING: &str = "https://billing.example.com/v1/me";

/// It answers with the name in the client's certificate.
pub(super) fn origin(world: &World, mode: &str) -> Running {
    let identity = world
        .write("../home/origin.pem", world.authority().issue(&["billing.example.com"]).with_key());
    let program = world.write(
        "../home/origin.py",
        std::fs::read(fixtures().join("origins/mutual_tls.py")).unwrap(),
    );
    let address = world.public_address(&["billing.example.com"]).to_string();
    let command = world
        .command("python3")
        .arg(program)
        .arg(address)
        .arg(identity)
        .arg(world.ca_file())
        .arg(mode);
    let origin = world.outside(|| command.spawn());
    origin.wait_for_stdout("ready");
    origin
}

fn issue(world: &World, name: &str, file: &str) {
    let draft = world.write("../home/draft", world.authority().issue_to_client(name).with_key());
    std::fs::rename(draft, world.home().join(file)).unwrap();
}

#[test]
fn connection_with_a_certificate_serves_only_its_sandbox_and_what_its_to_names() {
    isolated_unprivileged(|world| {
        let _origin = origin(world, "optional");
        issue(world, "acme", "acme.pem");
        issue(world, "globex", "globex.pem");
        world.policy(
            "secrets: {CLIENT: {from: 'file:../home/${customer}.pem', client_certificate: true, to: [billing.example.com/v1/**]}}\n\
             tasks:\n  job: {params: {customer: '[a-z]+'}, secrets: [CLIENT], allow: [billing.example.com]}\n  \
             plain: {allow: [billing.example.com]}",
        );
        let gateway = world.serve();
        let [acme, globex, lacking] = ["acme", "globex", "lacking"]
            .map(|it| gateway.sandbox_with(&["--task=job", &format!("--param=customer={it}")]));
        let plain = gateway.sandbox_with(&["--task=plain"]);
        for _ in 0..2 {
            assert_eq!(
                [&acme, &globex, &plain].map(|it| it.curl(&[BILLING]).text()),
                ["acme", "globex", "nobody"]
            );
            assert_eq!(acme.curl(&["https://billing.example.com/admin"]).text(), "nobody");
        }
        lacking.curl(&[BILLING]).assert_refused(503, "secret_unavailable");
        let with_token = acme.curl(&["-H", "Authorization: Bearer own", BILLING]);
        assert!(with_token.status == 403 && with_token.text().contains("`others: allow`"));
        assert!(!acme.variables.contains_key("CLIENT"));
        world.audit().wait_for(json!({"path": "/v1/me", "secrets": ["CLIENT"]}));
    });
}

#[test]
fn certificate_is_rotated_and_works_as_people_save_it() {
    isolated_unprivileged(|world| {
        let _origin = origin(world, "required");
        let from = |source: &str| {
            world.policy(&format!(
                "secrets: {{CLIENT: {{from: '{source}', client_certificate: true, to: [billing.example.com]}}}}\n\
                 tasks: {{job: {{secrets: [CLIENT], allow: [billing.example.com]}}}}"
            ))
        };
        from("file:../home/client.pem");
        issue(world, "first", "client.pem");
        let gateway = world.serve();
        let sandbox = gateway.sandbox();
        assert_eq!(sandbox.curl(&[BILLING]).text(), "first");
        issue(world, "second", "client.pem");
        wait_until("the next certificate", || sandbox.curl(&[BILLING]).ok() == "second");
        drop(gateway);

        let fetch = |text: String| {
            world.write("../home/client.pem", text);
            world.run(&["--", "curl", "-sS", BILLING]).output()
        };
        let (own, other) = (
            world.authority().issue_to_client("saved"),
            Authority::new("Stranger").issue_to_client("other"),
        );
        for text in [
            format!("\u{feff}{}\n\n{}", own.key_pem(), own.pem()).replace('\n', "\r\n"),
            [world.authority().pem(), own.pem(), own.key_pem()]
                .map(|it| it.trim().to_owned())
                .concat(),
            own.with_key().replace('\n', " "),
            own.with_key().replace('\n', "\\n"),
            json!({"certificate": own.pem(), "private_key": own.key_pem(), "serial": 7})
                .to_string(),
        ] {
            assert_eq!(fetch(text).stdout, "saved");
        }
        assert_fails(&fetch(own.pem()), "holds no private key");
        assert_fails(&fetch(own.pem() + &other.key_pem()), "does not belong");
        assert_fails(
            &fetch(world.authority().issue_expired(&["old"]).with_key()),
            "valid only from",
        );
        assert!(fetch(other.with_key()).stdout.contains("did not take the client certificate"));
    });
}

#[test]
fn vault_is_shown_a_certificate_which_can_also_log_in_and_is_rotated() {
    isolated_unprivileged(|world| {
        let Some(program) = tool("vault") else { return };
        let (server, roots) = (
            world.write("../home/vault.pem", world.authority().issue(&["127.0.0.1"]).with_key()),
            world.ca_file(),
        );
        let listener = json!({"listener": {"tcp": {
            "address": "127.0.0.1:8443", "tls_cert_file": server, "tls_key_file": server,
            "tls_client_ca_file": roots, "tls_require_and_verify_client_cert": true,
        }}});
        let flags = [
            "server",
            "-dev",
            "-dev-no-store-token",
            "-dev-root-token-id=root",
            "-log-level=error",
            "-config",
        ];
        let vault = world
            .command(&program)
            .args(flags)
            .arg(world.write("../home/vault.json", listener.to_string()))
            .spawn();
        vault.wait_for_stdout("Root Token");
        let root = |words: &str| {
            let command = world
                .command(&program)
                .envs([("VAULT_ADDR", "http://127.0.0.1:8200"), ("VAULT_TOKEN", "root")]);
            command
                .args(words.split(' '))
                .stdin("path \"secret/*\" { capabilities = [\"read\"] }")
                .output()
                .code
                == 0
        };
        wait_until("the mount", || root("kv put secret/api key=canary-first-key"));
        let role = format!(
            "write auth/cert/certs/gateway policies=reader token_ttl=2s token_max_ttl=2s allowed_common_names=next,first certificate=@{}",
            roots.display()
        );
        assert!(root("policy write reader -") && root("auth enable cert") && root(&role));

        let api = world.https("api.example.com", |_| lazaret_integration_tests::Reply::ok(""));
        let policy = |vault: &str| {
            world.policy(&format!(
                "vault: {{address: 'https://127.0.0.1:8443', {vault}}}\n\
                 secrets: {{KEY: {{from: 'vault:secret/api#key', to: [api.example.com], refresh: 200ms}}}}\n\
                 tasks: {{job: {{secrets: [KEY], allow: [api.example.com]}}}}"
            ))
        };
        issue(world, "first", "client.pem");
        policy("");
        let run = || world.run(&["--", "cat", "../home/client.pem"]).env("VAULT_TOKEN", "root");
        assert_fails(&run().output(), "cannot read secret KEY");
        world.write("shared.pem", world.read("../home/client.pem"));
        let shown = world.run(&["--", "cat", "shared.pem"]);
        assert_eq!(
            shown.envs([("VAULT_TOKEN", "root"), ("VAULT_CLIENT_CERT", "shared.pem")]).ok(),
            ""
        );

        world.write(
            "lazaret.yaml",
            world.read("lazaret.yaml").replace("https://127.0.0.1:8443", "http://127.0.0.1:8200"),
        );
        world
            .run(&["--", "true"])
            .envs([("VAULT_TOKEN", "root"), ("VAULT_CLIENT_CERT", "gone.pem")])
            .ok();

        policy("client_certificate: 'file:../home/client.pem', cert: {role: gateway}");
        let gateway = world.serve();
        let sandbox = gateway.sandbox();
        issue(world, "next", "client.pem");
        assert!(
            root(&role.replace(",first", ""))
                && root("token revoke -mode=path auth/cert/")
                && root("kv put secret/api key=canary-next-key")
        );
        wait_until("the next key", || {
            let answer = sandbox.curl(&[
                "-H",
                &format!("x-api-key: {}", sandbox.var("KEY")),
                "https://api.example.com",
            ]);
            answer.status == 200
                && api.last_request().header("x-api-key") == Some("canary-next-key")
        });
    });
}

#[test]
fn valkey_is_shown_a_certificate_which_is_read_again_for_each_connection() {
    isolated_unprivileged(|world| {
        world.allow(&[]);
        world.lazaret(&["ca", "init"]).ok();
        world.write("valkey.pem", world.authority().issue(&["127.0.0.1"]).with_key());
        let start = |authority: &Authority| {
            let own = authority.issue_to_client("gateway");
            world.write("client.crt", own.pem());
            world.write("client.key", own.key_pem());
            world.write("clients.pem", authority.pem());
            let flags = "--port 0 --tls-port 6379 --tls-cert-file valkey.pem --tls-key-file valkey.pem --tls-ca-cert-file clients.pem";
            world.valkey(&Vec::from_iter(flags.split(' ')))
        };
        let Some(valkey) = start(&Authority::new("First")) else { return };
        let url = "--valkey=rediss://127.0.0.1";
        assert_fails(
            &world.lazaret(&["serve", "--listen=127.0.0.1:0", url]).output(),
            "cannot use Valkey",
        );
        let gateway = world
            .serve_with(|it| it.args([url, "--valkey-cert=client.crt", "--valkey-key=client.key"]));
        drop(valkey);
        gateway.process.wait_for_stderr("counts alone");
        let _valkey = start(&Authority::new("Second"));
        gateway.process.wait_for_stderr("Valkey answers again");
    });
}
