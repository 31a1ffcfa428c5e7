//! General HTTP clients. Each must trust the CA, have its key swapped, and read the answer whole.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use lazaret_integration_tests::{Reply, Seen, pinned_tool, tool};

use super::scene::{REAL_KEY, Scene, UNSET_PROXY, mask};

const HOST: &str = "api.example.com";
const BEARER: &str = r#""Authorization: Bearer $API_KEY""#;
/// Starts quickly, which matters more here than running fast.
const JAVA: &str = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

in_both_modes!(
    curl_works_over_http1,
    curl_works_over_http2,
    curl_works_when_it_waits_to_be_asked_for_proxy_credentials,
    urllib_works,
    requests_works,
    httpx_works,
    aiohttp_works_when_it_trusts_the_environment,
    node_fetch_works,
    deno_fetch_works,
    go_works,
);

fn curl_works_over_http1(scene: &Scene) {
    curl_speaks(scene, "1.1");
}

fn curl_works_over_http2(scene: &Scene) {
    curl_speaks(scene, "2");
}

fn curl_speaks(scene: &Scene, version: &str) {
    let options = format!("--http{version} --write-out '%{{stderr}}%{{http_version}}'");
    is_greeted(scene, "curl", &format!("curl -sS --compressed {options} -H {BEARER} 2>version"));
    assert_eq!(scene.world.read("version"), version);
}

fn curl_works_when_it_waits_to_be_asked_for_proxy_credentials(scene: &Scene) {
    is_greeted(scene, "curl", &format!("curl -sS --proxy-anyauth -H {BEARER}"));
}

#[test]
fn wget_works_under_run() {
    Scene::under_run(|scene| is_greeted(scene, "wget", &format!("wget -nv -O- --header {BEARER}")));
}

#[test]
fn wget_works_through_serve_when_given_the_bundle() {
    Scene::through_serve(|scene| {
        let wget = format!(r#"wget -nv -O- --ca-certificate "$SSL_CERT_FILE" --header {BEARER}"#);
        is_greeted(scene, "wget", &wget);
    });
}

fn urllib_works(scene: &Scene) {
    program_is_greeted(scene, "python3.13", "with_urllib.py");
}

fn requests_works(scene: &Scene) {
    program_is_greeted(scene, "python3.13", "with_requests.py");
}

/// Through a proxy it uses Nagle's algorithm, so each delayed ACK holds it up for 40 ms.
#[test]
fn requests_is_not_left_waiting_for_acks() {
    Scene::under_run(|scene| {
        let Some(_python) = pinned_tool("python3.13") else { return };
        let _api = scene.world.https(HOST, |_| Reply::ok(""));
        scene.add_client("delayed_acks.py");
        scene.world.allow(&[HOST]);
        let counts = scene.sh(&format!("python3.13 delayed_acks.py https://{HOST}/"));
        let counts = Vec::from_iter(counts.lines().map(|count| count.parse::<u32>().unwrap()));
        assert!(matches!(counts[..], [..30, ..30]), "{counts:?}");
    });
}

fn httpx_works(scene: &Scene) {
    program_is_greeted(scene, "python3.13", "with_httpx.py");
}

fn aiohttp_works_when_it_trusts_the_environment(scene: &Scene) {
    scene.add_client("with_aiohttp.py");
    is_greeted(scene, "python3.13", "python3.13 with_aiohttp.py --trust-env");
}

#[test]
fn aiohttp_is_captured_although_it_ignores_the_proxy_variables() {
    Scene::under_run(|scene| program_is_greeted(scene, "python3.13", "with_aiohttp.py"));
}

fn node_fetch_works(scene: &Scene) {
    program_is_greeted(scene, "node", "fetch.mjs");
}

#[test]
fn node_fetch_is_captured_without_the_proxy_variables() {
    Scene::under_run(|scene| {
        scene.add_client("fetch.mjs");
        is_greeted(scene, "node", &format!("{UNSET_PROXY} node fetch.mjs"));
    });
}

fn deno_fetch_works(scene: &Scene) {
    program_is_greeted(scene, "deno run --allow-net --allow-env", "fetch.mjs");
}

fn go_works(scene: &Scene) {
    is_greeted(scene, "go-client", "go-client");
}

#[test]
fn go_is_captured_without_the_proxy_variables() {
    Scene::under_run(|scene| is_greeted(scene, "go-client", &format!("{UNSET_PROXY} go-client")));
}

#[test]
fn java_is_captured_and_trusts_the_ca() {
    Scene::under_run(|scene| program_is_greeted(scene, JAVA, "Fetch.java"));
}

#[test]
fn java_works_through_a_sidecar_when_given_the_proxy_and_a_trust_store() {
    Scene::through_sidecar(|scene| {
        scene.add_client("Fetch.java");
        let script = format!(
            "[ -f trust.p12 ] || keytool -importcert -noprompt -file $SSL_CERT_FILE \
                 -keystore trust.p12 -storepass changeit
             {JAVA} -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=${{HTTPS_PROXY##*:}} \
                 -Djavax.net.ssl.trustStore=trust.p12 -Djavax.net.ssl.trustStorePassword=changeit \
                 Fetch.java"
        );
        is_greeted(scene, "java", &script);
    });
}

fn program_is_greeted(scene: &Scene, interpreter: &str, program: &str) {
    scene.add_client(program);
    let needed = interpreter.split(' ').next().unwrap();
    is_greeted(scene, needed, &format!("{interpreter} {program}"));
}

/// Runs `command URL`, which needs the tool `needed` and prints the response's body.
fn is_greeted(scene: &Scene, needed: &str, command: &str) {
    let from_debian = matches!(needed, "curl" | "java" | "wget");
    let Some(_) = (if from_debian { tool(needed) } else { pinned_tool(needed) }) else { return };
    let api = scene.world.https(HOST, answer_the_keys_owner);
    scene.grant(HOST);

    let bodies =
        scene.sh(&format!("for path in greeting echo; do {command} https://{HOST}/$path; done"));

    assert_eq!(bodies, format!("hello, owner of {}", mask()));
    assert!(api.requests().iter().all(|request| request.header("proxy-authorization").is_none()));
}

/// `/echo` repeats the key. Any other path greets, with gzip if the client takes it.
fn answer_the_keys_owner(request: &Seen) -> Reply {
    const GREETING: &str = "hello, owner of ";
    if request.header("authorization") != Some(&format!("Bearer {REAL_KEY}")) {
        return Reply::status(401).body("wrong key");
    }
    if request.path() == "/echo" {
        return Reply::ok(REAL_KEY);
    }
    if !request.header("accept-encoding").is_some_and(|codings| codings.contains("gzip")) {
        return Reply::ok(GREETING);
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(GREETING.as_bytes()).unwrap();
    Reply::ok(gzip.finish().unwrap()).header("content-encoding", "gzip")
}
