//! The control plane under `examples/`, with its policy, a real Vault and two replicas.

use lazaret_integration_tests::DevVault;

use super::*;

const SCRIPT: &str = include_str!("../../../../examples/control-plane/control_plane.py");
const POLICY: &str = include_str!("../../../../examples/control-plane/lazaret.yaml");
const CALL: &str =
    r#"curl -sS -H "Authorization: Bearer $GITHUB_TOKEN" https://api.github.com/user"#;

#[test]
fn control_plane_runs_suspends_and_resumes_customers_and_outlives_a_replica() {
    isolated(|world| {
        let (Some(mut vault), Some(_valkey)) = (DevVault::start(world), world.valkey(&[])) else {
            return;
        };
        for customer in ["acme", "globex"] {
            vault.put(&format!("customers/{customer}/github"), &json!({"token": key_of(customer)}));
        }
        let github = world.https("api.github.com", |_| Reply::ok("hello"));
        world.write("vault.token", DevVault::TOKEN);
        world.write("scheduler.token", "the-token-of-the-scheduler");
        world.policy(POLICY);
        assert!(world.lazaret(&["check"]).ok().contains("2 tests passed"));
        world.lazaret(&["ca", "init"]).ok();
        let [first, second] = ["first", "second"].map(|name| {
            Replica::start(world, name, |it| {
                it.args(["--replica", VALKEY]).env("VAULT_ADDR", DevVault::ADDRESS)
            })
        });
        let variables = [
            ("LAZARET_ADMIN_URLS", format!("{},{}", first.admin.url, second.admin.url)),
            ("LAZARET_ADMIN_TOKEN", "the-token-of-the-scheduler".into()),
            ("LAZARET_PROXY_URL", second.gateway.url()),
        ];
        let script = world.write("control_plane.py", SCRIPT);
        let plane = |args: &[&str]| {
            world.command("python3").arg(&script).args(args).envs(variables.clone())
        };
        let job =
            |customer, job, script| plane(&["run", customer, "acme/app", job, "sh", "-c", script]);

        for customer in ["acme", "globex"] {
            assert_eq!(job(customer, "1", CALL).ok(), "hello");
            let sent = github.last_request();
            assert_eq!(
                sent.header("authorization"),
                Some(&*format!("Bearer {}", key_of(customer)))
            );
        }
        let until_cut_off = format!("while {CALL}; do echo; sleep 0.2; done");
        let running = job("acme", "2", &until_cut_off).spawn();
        running.wait_for_stdout("hello");
        drop(first);
        assert!(plane(&["list", "acme"]).ok().contains("job 2: "));
        assert_eq!(plane(&["suspend", "acme"]).ok().trim(), "1 running jobs were cut off");
        running.wait();
        assert!(job("acme", "3", CALL).output().stderr.contains("acme is suspended"));
        assert_eq!(job("globex", "3", CALL).ok(), "hello");

        plane(&["resume", "acme"]).ok();
        assert!(plane(&["resume", "acme"]).output().stderr.contains("no suspension"));
        assert_eq!(job("acme", "4", CALL).ok(), "hello");
        assert!(job("Acme!", "5", CALL).output().stderr.contains("must match"));
        assert_eq!(second.listed(""), [""; 0]);
    });
}
