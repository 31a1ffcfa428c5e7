//! One gateway for many customers: parameters, the life cycle, and a fleet that acts as one.

mod example;
mod failover;
mod fleet;
mod life_cycle;
mod params;
mod released;
mod revocations;
mod secrets;
mod shared_limits;
mod state_key;

use lazaret_integration_tests::{
    Answer, Cmd, Gateway, Origin, Reply, Sandbox, Seen, Wire, World, isolated, wait_until,
};
use serde_json::{Value, json};

use crate::console::Admin;

const API: &str = "api.example.com";
const TOKEN: &str = "an-admin-token-for-tests";
const VALKEY: &str = "--valkey=redis://127.0.0.1:6379";

/// A task whose key and whose path follow from `customer`. `task` and `top` add keys to the task
/// and to the file.
fn write_policy(world: &World, task: &str, top: &str) {
    world.policy(&format!(
        "secrets:\n  KEY: {{from: 'file:keys/${{customer}}.key', to: [{API}]}}\n\
         tasks:\n  other: {{allow: [{API}]}}\n  fix: {{params: {{customer: '[a-z0-9-]+'}}, secrets: [KEY], \
         allow: ['{API}/${{customer}}/**', {{url: 'POST {API}/ask', ask: true}}], {task}}}\n{top}"
    ));
}

fn key_of(customer: &str) -> String {
    format!("canary-{customer}-4eC39HqLyjWDarjt")
}

/// The policy, keys for two customers, and an origin that echoes the key, or streams for ever.
fn prepare(world: &World, task: &str, top: &str) -> Origin {
    write_policy(world, task, top);
    write_keys(world);
    world.https(API, echo_or_stream)
}

fn write_keys(world: &World) {
    for customer in ["acme", "globex"] {
        world.write(format!("keys/{customer}.key"), key_of(customer));
    }
    world.lazaret(&["ca", "init"]).ok();
}

fn echo_or_stream(seen: &Seen) -> Reply {
    if !seen.path().ends_with("/stream") {
        return Reply::ok(seen.header("x-api-key").unwrap_or_default());
    }
    Reply::stream(|sink| {
        while sink.send("tick") {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    })
}

/// A gateway with its admin API on TCP.
struct Replica<'w> {
    world: &'w World,
    gateway: Gateway<'w>,
    admin: Admin<'w>,
}

impl<'w> Replica<'w> {
    fn alone(world: &'w World) -> Self {
        Self::start(world, "alone", |serve| serve)
    }

    fn of_fleet(world: &'w World, name: &str) -> Self {
        Self::start(world, name, |serve| serve.args(["--replica", VALKEY]))
    }

    fn start(world: &'w World, name: &str, adjust: impl FnOnce(Cmd) -> Cmd) -> Self {
        let serve = world.lazaret(&["serve", "--policy=lazaret.yaml", "--listen=127.0.0.1:0"]);
        let serve = serve.args(["--admin=127.0.0.1:0", "--metrics=127.0.0.1:0"]);
        let serve = serve.args([format!("--replica-name={name}"), format!("--audit={name}.jsonl")]);
        let gateway = Gateway::start(world, adjust(serve.env("LAZARET_ADMIN_TOKEN", TOKEN)));
        Self { world, admin: Admin::of(world, &gateway.process, TOKEN), gateway }
    }

    fn create(&self, customer: &str, labels: Value) -> Job {
        let wish = json!({"task": "fix", "params": {"customer": customer}, "labels": labels});
        Job::of(&self.admin.post("/v1/sandboxes", &wish.to_string()))
    }

    /// With an `Idempotency-Key`.
    fn create_once(&self, key: &str, wish: &Value) -> (u16, Value) {
        let args = ["-H", &format!("Idempotency-Key: {key}"), "-d", &wish.to_string()];
        let (status, text) = self.admin.curl("/v1/sandboxes", &args);
        (status, text.parse().unwrap())
    }

    /// The job as a client of this replica, whichever one made it.
    fn client(&self, job: &Job) -> Sandbox<'w> {
        let mut variables = job.env.clone();
        let url = variables["HTTPS_PROXY"].rsplit_once('@').unwrap().0.to_owned();
        for name in ["HTTPS_PROXY", "https_proxy"] {
            variables.insert(name.into(), format!("{url}@{}", self.gateway.address));
        }
        variables.extend(["SSL_CERT_FILE", "CURL_CA_BUNDLE"].map(|name| {
            (name.into(), self.world.state().join("bundle.pem").display().to_string())
        }));
        self.gateway.sandbox_of(variables)
    }

    /// A GET with the job's placeholder, on a new connection.
    fn get(&self, job: &Job, path: &str) -> Answer {
        let header = format!("x-api-key: {}", job.env["KEY"]);
        self.client(job).curl(&["-H", &header, &format!("https://{API}{path}")])
    }

    fn stream(&self, job: &Job, customer: &str) -> Wire {
        let mut wire = self.client(job).https(API);
        wire.send(format!("GET /{customer}/stream HTTP/1.1\r\nHost: {API}\r\n\r\n"));
        assert_eq!(wire.response_head().status, 200);
        wire
    }

    /// The ids that a query lists.
    fn listed(&self, query: &str) -> Vec<String> {
        let page = self.admin.get(&format!("/v1/sandboxes?{query}"));
        let ids = page["sandboxes"].as_array().unwrap().iter();
        ids.map(|it| it["id"].as_str().unwrap().to_owned()).collect()
    }

    fn delete(&self, job: &Job) -> Value {
        let (status, answer) = self.admin.call("DELETE", &job.path(), "");
        assert_eq!(status, 200, "{answer}");
        answer
    }

    fn metric(&self, series: &str) -> Option<f64> {
        crate::gateway::metric(&self.gateway, series)
    }
}

struct Job {
    id: String,
    env: std::collections::BTreeMap<String, String>,
}

impl Job {
    fn of(created: &Value) -> Self {
        Self::with(serde_json::from_value(created["env"].clone()).unwrap())
    }

    /// One that no gateway has heard of.
    fn offline(world: &World, flags: &[&str]) -> Self {
        let env = world.lazaret(&["env", "--format=json", "--task=fix"]).args(flags).ok();
        Self::with(serde_json::from_str(&env).unwrap())
    }

    fn with(env: std::collections::BTreeMap<String, String>) -> Self {
        Self { id: env["LAZARET_SANDBOX"].clone(), env }
    }

    fn path(&self) -> String {
        format!("/v1/sandboxes/{}", self.id)
    }
}

fn wait_for_end(stream: &mut Wire) {
    wait_until("the stream to end", || stream.read_chunk().is_err());
}
