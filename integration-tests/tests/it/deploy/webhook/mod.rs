//! `lazaret webhook`, with the test in the API server's place.

mod decisions;
mod server;

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use lazaret_integration_tests::{Answer, Cmd, Running, Wire, World};
use serde_json::{Value, json};

use super::{image, manifest};

const HOST: &str = "webhook.example.com";

struct Webhook {
    process: Running,
    address: SocketAddr,
    roots: String,
}

impl Webhook {
    /// Starts it under the written policy.
    fn start(world: &World, flags: &[&str]) -> Self {
        let process = command(world).args(flags).spawn();
        let line = process.wait_for_stderr("listening on tls:");
        let address = line.trim().split_once("tls:").unwrap().1.parse().unwrap();
        Self { process, address, roots: world.authority().pem() }
    }

    fn connect(&self) -> Wire {
        Wire::connect(self.address).tls(HOST, &self.roots, &["h2", "http/1.1"]).unwrap()
    }

    fn post(&self, path: &str, body: &str) -> Answer {
        self.connect().exchange(head(path, body.len()) + body)
    }

    /// The review's `response`.
    fn ask(&self, path: &str, review: &Value) -> Value {
        let answer = self.post(path, &review.to_string()).json();
        assert_eq!(
            (&answer["apiVersion"], &answer["kind"]),
            (&review["apiVersion"], &review["kind"])
        );
        assert_eq!(answer["response"]["uid"], review["request"]["uid"]);
        answer["response"].clone()
    }

    /// The object after this step, or why it was denied.
    fn admit(&self, path: &str, review: &Value) -> Result<Value, String> {
        let (response, mut object) = (self.ask(path, review), review["request"]["object"].clone());
        if response["allowed"] != true {
            return Err(response["status"]["message"].as_str().unwrap().into());
        }
        if let Some(patch) = response["patch"].as_str() {
            let patch = BASE64_STANDARD.decode(patch).unwrap();
            for step in serde_json::from_slice::<Vec<Value>>(&patch).unwrap() {
                *object.pointer_mut(step["path"].as_str().unwrap()).unwrap() =
                    step["value"].clone();
            }
        }
        Ok(object)
    }

    /// A new pod after both steps.
    fn create(&self, pod: &Value) -> Result<Value, String> {
        self.admit("/validate", &creation(&self.admit("/mutate", &creation(pod))?))
    }
}

fn command(world: &World) -> Cmd {
    let identity = world.authority().issue(&[HOST]);
    world.write("tls.crt", identity.pem());
    world.write("tls.key", identity.key_pem());
    let command = world.lazaret(&["webhook", "--listen=127.0.0.1:0", "--image", image::LAZARET]);
    command.args(["--tls-cert=tls.crt", "--tls-key=tls.key"])
}

fn head(path: &str, length: usize) -> String {
    format!("POST {path}?timeout=10s HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {length}\r\n\r\n")
}

/// The example Job's pod as a webhook sees it: with no name yet, and with a token mounted.
fn new_pod(world: &World) -> Value {
    let mut spec = manifest::pod(&mut manifest::job(world)).take();
    let (name, folder) = ("kube-api-access-x7k2p", "/var/run/secrets/kubernetes.io/serviceaccount");
    let token = json!({"sources": [{"serviceAccountToken": {"path": "token"}}]});
    spec["volumes"] = json!([{"name": name, "projected": token}]);
    spec["containers"][0]["volumeMounts"] = json!([{"name": name, "mountPath": folder}]);
    let metadata = json!({"generateName": "agent-", "annotations": {"lazaret/task": "agent"}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

fn creation(object: &Value) -> Value {
    let request = json!({
        "uid": "705ab4f5",
        "kind": {"group": "", "version": "v1", "kind": object["kind"]},
        "namespace": "agents",
        "operation": "CREATE",
        "object": object,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

fn update(part: &str, old: &Value, new: &Value) -> Value {
    let mut review = creation(new);
    review["request"]["operation"] = json!("UPDATE");
    review["request"]["subResource"] = json!(part);
    review["request"]["oldObject"] = old.clone();
    review
}
