//! Callers that show a Kubernetes service account's token. The API server here is a mock.

use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use lazaret_integration_tests::{
    Answer, Cmd, Gateway, Origin, Reply, Seen, Wire, World, isolated, wait_until,
};
use serde_json::{Value, json};

use super::{API, assert_stops, connect};

const POLICY: &str = "
    tasks: {agent: {allow: [api.example.com]}}
    clients: [{service_account: ci/agent, task: agent}]";

/// A JWT whose signature is the mock's word for how to answer.
pub(crate) fn token(account: &str, pod: &str, lifetime: i64, signature: &str) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().cast_signed();
    let claims = json!({"sub": format!("system:serviceaccount:{account}"), "pod": pod, "exp": now + lifetime});
    let [header, claims] =
        [json!({"alg": "RS256"}), claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string()));
    format!("{header}.{claims}.{signature}")
}

fn review(seen: &Seen) -> Reply {
    if seen.header("authorization") != Some("Bearer the-gateways-own") {
        return Reply::status(403);
    }
    let spec = &serde_json::from_slice::<Value>(&seen.body).unwrap()["spec"];
    let parts: Vec<_> = spec["token"].as_str().unwrap().split('.').collect();
    if parts[2] == "slow" {
        return Reply::stream(|_| sleep(Duration::from_secs(2)));
    }
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(parts[1]).unwrap()).unwrap();
    let user = json!({"username": claims["sub"], "extra": {"authentication.kubernetes.io/pod-uid": [claims["pod"]], "authentication.kubernetes.io/pod-name": [claims["pod"]]}});
    Reply::json(&json!({"status": match parts[2] {
        "good" => json!({"authenticated": true, "audiences": spec["audiences"], "user": user}),
        "for-another" => json!({"authenticated": true, "audiences": ["vault"], "user": user}),
        "mis-signed" => json!({"error": "[invalid bearer token, go-jose/go-jose: error in cryptographic primitive]"}),
        "of-a-dead-pod" => json!({"error": "[invalid bearer token, service account token has been invalidated]"}),
        "unlucky" => json!({"error": format!("[invalid bearer token, context canceled: {}]", spec["token"])}),
        _ => json!({"error": "invalid bearer token"}),
    }}))
}

fn start(world: &World) -> (Origin, Gateway<'_>) {
    start_with(world, |serve| serve)
}

pub(crate) fn start_with(world: &World, adjust: impl FnOnce(Cmd) -> Cmd) -> (Origin, Gateway<'_>) {
    let cluster = world.site("10.96.0.1").serve(review);
    world.policy(POLICY);
    world.write("account/token", "the-gateways-own\n");
    world.write("account/ca.crt", world.authority().pem());
    let in_pod = [("KUBERNETES_SERVICE_HOST", "10.96.0.1"), ("KUBERNETES_SERVICE_PORT", "443")];
    (
        cluster,
        world
            .serve_with(|serve| adjust(serve).arg("--kubernetes-credentials=account").envs(in_pod)),
    )
}

fn show(gateway: &Gateway, token: &str) -> Answer {
    connect(
        &mut Wire::connect(gateway.address),
        &format!("Proxy-Authorization: Bearer {token}\r\n"),
    )
}

#[test]
fn each_pod_is_one_sandbox_and_each_token_is_reviewed_once() {
    isolated(|world| {
        let (cluster, gateway) = start(world);
        world.https(API, super::hello);
        let tokens = [("a", 600), ("a", 700), ("b", 600)]
            .map(|(pod, life)| token("ci:agent", pod, life, "good"));
        for (n, token) in tokens.iter().chain(&tokens).enumerate() {
            let proxy = format!("http://lazaret:{token}@{}", gateway.address);
            let curl = world.command("curl").args(["-sS", "--proxy", &proxy, "--cacert"]);
            assert_eq!(
                curl.arg(world.state().join("ca.crt")).arg(format!("https://{API}/{n}")).ok(),
                "hello"
            );
        }
        assert_eq!(cluster.requests().len(), 3);
        let [a, renewed, b] = ["/0", "/1", "/2"]
            .map(|path| world.audit().wait_for(json!({"path": path}))["sandbox"].clone());
        assert!(a == renewed && a != b);
        assert!(!world.audit().text().contains(&tokens[0]));
    });
}

#[test]
fn token_that_is_forged_foreign_expired_or_unlisted_is_refused() {
    isolated(|world| {
        let (cluster, gateway) = start(world);
        for (account, lifetime, signature) in [
            ("ci:agent", 600, "forged"),
            ("ci:agent", 600, "for-another"),
            ("ci:agent", 600, "mis-signed"),
            ("ci:agent", 600, "of-a-dead-pod"),
            ("ci:agent", -1, "good"),
            ("ci:other", 600, "good"),
        ] {
            show(&gateway, &token(account, "a", lifetime, signature))
                .assert_refused(407, "unauthenticated");
        }
        assert_eq!(cluster.requests().len(), 4);
    });
}

#[test]
fn forged_tokens_cannot_flood_the_cluster() {
    isolated(|world| {
        let (cluster, gateway) = start(world);
        let good = token("ci:agent", "a", 600, "good");
        assert_eq!(show(&gateway, &good).status, 200);
        let forged =
            (0..200).map(|n| show(&gateway, &token("ci:agent", "a", 600, &n.to_string())).status);
        let held_back = forged.filter(|status| *status == 429).count();
        assert!(held_back > 0);
        assert_eq!(cluster.requests().len(), 201 - held_back);
        assert_eq!(show(&gateway, &good).status, 200);
    });
}

#[test]
fn caller_that_hangs_up_before_each_answer_is_held_back_too() {
    isolated(|world| {
        let (_cluster, gateway) = start(world);
        let mut pods = (0..).map(|n: u32| n.to_string());
        let mut fresh = |signature| token("ci:agent", &pods.next().unwrap(), 600, signature);
        wait_until("the caller to be held back", || {
            let waiting = [(); 8].map(|()| {
                let mut wire = Wire::connect(gateway.address);
                let token = format!("Proxy-Authorization: Bearer {}", fresh("slow"));
                wire.send(format!("CONNECT {API}:443 HTTP/1.1\r\nHost: {API}\r\n{token}\r\n\r\n"));
                wire
            });
            let status = show(&gateway, &fresh("good")).status;
            drop(waiting);
            status == 429
        });
    });
}

#[test]
fn cluster_that_will_not_answer_lets_nobody_in_until_it_does() {
    isolated(|world| {
        let (_cluster, gateway) = start(world);
        let good = token("ci:agent", "a", 600, "good");
        world.write("account/token", "one-with-no-role");
        show(&gateway, &good).assert_refused(503, "overloaded");
        gateway.process.wait_for_stderr("system:auth-delegator");
        world.write("account/token", "the-gateways-own");
        wait_until("the token to pass", || show(&gateway, &good).status == 200);
    });
}

#[test]
fn service_accounts_need_a_cluster_and_an_encrypted_way_to_it() {
    isolated(|world| {
        world.policy(POLICY);
        assert_stops(world, &["serve"], "no cluster to vouch");
        assert_stops(world, &["serve", "--kubernetes", "http://10.96.0.1"], "unencrypted");
    });
}

#[test]
fn failure_inside_the_cluster_is_not_blamed_on_the_token_and_is_no_way_to_flood_it() {
    isolated(|world| {
        let (_cluster, gateway) = start(world);
        let mut tokens = (0..200).map(|pod| token("ci:agent", &pod.to_string(), 600, "unlucky"));
        show(&gateway, &tokens.next().unwrap()).assert_refused(503, "overloaded");
        let warning = gateway.process.wait_for_stderr("context canceled");
        assert!(!warning.contains("unlucky"), "{warning}");
        assert!(tokens.any(|token| show(&gateway, &token).status == 429));
    });
}
