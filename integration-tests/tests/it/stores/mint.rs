//! Tokens that Lazaret obtains. The issuers are mocks that verify what they are sent.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::SigningKey;

use super::*;

const LOGIN: &str = "login.example.com";

pub(super) struct RsaKey(rcgen::KeyPair);

impl RsaKey {
    pub(super) fn generate() -> RsaKey {
        RsaKey(rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap())
    }

    pub(super) fn jwt(&self, claims: &Value) -> String {
        let parts = [r#"{"alg":"RS256"}"#, &claims.to_string()]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        let signature = self.0.sign(parts.join(".").as_bytes()).unwrap();
        format!("{}.{}", parts.join("."), BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    /// The claims of a token that this key signed, and that is valid now and for at most ten minutes.
    fn verify(&self, jwt: &str) -> Value {
        let (message, signature) = jwt.rsplit_once('.').unwrap();
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.0.public_key_raw());
        key.verify(message.as_bytes(), &decode(signature)).unwrap();
        let claims: Value =
            serde_json::from_slice(&decode(message.split_once('.').unwrap().1)).unwrap();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let [issued, ends] = ["iat", "exp"].map(|name| claims[name].as_u64().unwrap());
        assert!(issued <= now && now < ends && ends <= issued + 600, "{claims}");
        claims
    }
}

fn form(seen: &Seen) -> HashMap<String, String> {
    form_urlencoded::parse(&seen.body).into_owned().collect()
}

fn access(number: usize) -> String {
    format!("canary-access-{number:04}")
}

fn oauth(settings: &str) -> String {
    format!("from: {{oauth: {{token_url: 'https://{LOGIN}/token', client_id: app, {settings}}}}}")
}

/// Gives out numbered tokens, with these further fields, until `answer` gives none.
fn issuer(
    world: &World,
    answer: impl Fn(&Seen, usize) -> Option<Value> + Send + Sync + 'static,
) -> Origin {
    let count = AtomicUsize::new(0);
    world.https(LOGIN, move |seen| {
        let number = count.load(Ordering::SeqCst);
        let Some(mut json) = answer(seen, number) else {
            return Reply::status(400)
                .body(json!({"error": "invalid_grant", "sent": seen.text()}).to_string());
        };
        count.store(number + 1, Ordering::SeqCst);
        json["access_token"] = access(number).into();
        Reply::json(&json)
    })
}

#[test]
fn client_credentials_get_a_token_and_a_new_one_after_a_401() {
    isolated(|world| {
        let api = Api::start(world);
        let issuer = issuer(world, |_, _| Some(json!({"expires_in": "3600"})));
        let settings =
            "client_secret: 'env:SECRET', scopes: [read, write], params: {audience: 'https://a/'}";
        write_policy(world, &oauth(settings), "");
        let agent = Agent::start(world, &api, &[("SECRET", "canary:a+b")]);
        assert_eq!([agent.key(), agent.key()], [access(0), access(0)]);
        let asked = issuer.only_request();
        assert_eq!(
            asked.header("authorization").unwrap(),
            format!("Basic {}", BASE64_STANDARD.encode("app:canary%3Aa%2Bb"))
        );
        assert_eq!(
            json!(form(&asked)),
            json!({"grant_type": "client_credentials", "scope": "read write", "audience": "https://a/"})
        );

        api.revoke(&access(0));
        agent.wait_for_status(200);
        assert_eq!(agent.key(), access(1));
    });
}

#[test]
fn token_is_replaced_before_it_expires_and_never_sent_after() {
    isolated(|world| {
        let api = Api::start(world);
        let issuer =
            issuer(world, |_, number| (number < 2).then(|| json!({"expires_in": 6 - 2 * number})));
        write_policy(world, &oauth("client_secret: 'env:SECRET', auth: body"), "");
        let agent = Agent::start(world, &api, &[("SECRET", FIRST)]);
        agent.wait_for_key(&access(1));
        assert_eq!(form(&issuer.last_request())["client_secret"], FIRST);
        assert!(agent.wait_for_status(503).text().contains("has expired"));
        let stderr = agent.stop().stderr;
        assert!(stderr.contains("invalid_grant") && !stderr.contains("canary"), "{stderr}");
    });
}

#[test]
fn rotated_refresh_token_is_saved_for_the_next_start() {
    isolated(|world| {
        let api = Api::start(world);
        let refresh = |number: usize| format!("canary-refresh-{number}");
        issuer(world, move |seen, number| {
            let form = form(seen);
            let is_valid =
                form["grant_type"] == "refresh_token" && form["refresh_token"] == refresh(number);
            is_valid.then(|| json!({"refresh_token": refresh(number + 1)}))
        });
        world.write("refresh", format!("{}  \r\n", refresh(0)));
        write_policy(world, &oauth("refresh_token: 'file:refresh'"), "");
        for number in 0..2 {
            assert_eq!(Agent::start(world, &api, &[]).key(), access(number));
        }
        assert_eq!(world.read("refresh"), refresh(2));

        write_policy(world, &oauth("refresh_token: 'env:REFRESH'"), "");
        let agent = Agent::start(world, &api, &[("REFRESH", &refresh(2))]);
        agent.gateway.process.wait_for_stderr("lasts only until Lazaret exits");
        api.revoke(&access(2));
        agent.wait_for_status(200);
        assert_start_fails(world, &[("REFRESH", &refresh(2))], "invalid_grant");
    });
}

#[test]
fn busy_issuer_is_asked_again_and_a_plain_one_never() {
    isolated(|world| {
        let api = Api::start(world);
        let calls = AtomicUsize::new(0);
        world.https(LOGIN, move |_| match calls.fetch_add(1, Ordering::SeqCst) {
            0 => Reply::status(429).header("retry-after", "1"),
            1 => Reply::status(503),
            _ => Reply::json(&json!({"access_token": NEXT})),
        });
        let secret = oauth("client_secret: 'env:SECRET'");
        write_policy(world, &secret, "");
        assert_eq!(Agent::start(world, &api, &[("SECRET", FIRST)]).key(), NEXT);

        let plain = world.http(LOGIN, |_| Reply::ok(""));
        write_policy(world, &secret.replace("https:", "http:"), "");
        assert_start_fails(world, &[("SECRET", FIRST)], "neither HTTPS nor on this machine");
        assert_eq!(plain.connections(), 0);
    });
}

#[test]
fn google_service_account_signs_its_assertion() {
    isolated(|world| {
        let (api, key) = (Api::start(world), RsaKey::generate());
        let issuer = issuer(world, |_, _| Some(json!({"expires_in": 3599})));
        let url = format!("https://{LOGIN}/token");
        let account = json!({"type": "service_account", "client_email": "bot@example.com", "private_key": key.0.serialize_pem(), "token_uri": url});
        world.write("account.json", format!("{account:#}"));
        write_policy(
            world,
            "from: {google: {key: 'file:account.json', scopes: [a, b], subject: me@example.com}}",
            "",
        );
        assert_eq!(Agent::start(world, &api, &[]).key(), access(0));

        let form = form(&issuer.only_request());
        assert_eq!(form["grant_type"], "urn:ietf:params:oauth:grant-type:jwt-bearer");
        let claims = key.verify(&form["assertion"]);
        let values = ["iss", "sub", "scope", "aud"].map(|name| claims[name].as_str().unwrap());
        assert_eq!(
            values,
            ["bot@example.com", "me@example.com", "a b", "https://oauth2.googleapis.com/token"]
        );
        assert_eq!(world.run(&["--", "sh", "-c", "cat account.json; true"]).ok(), "");
    });
}

#[test]
fn github_app_token_is_narrowed_to_each_tasks_repository() {
    isolated(|world| {
        let Some(openssl) = tool("openssl") else { return };
        let key = RsaKey::generate();
        // GitHub gives out keys in PKCS #1.
        world.write(
            "app.pem",
            world.command(openssl).args(["rsa", "-traditional"]).stdin(key.0.serialize_pem()).ok(),
        );
        let github = world.https("api.github.com", |seen| match seen.path() {
            "/app/installations/7/access_tokens" => {
                let asked: Value = serde_json::from_slice(&seen.body).unwrap();
                let token = format!("canary-token-{}", asked["repositories"][0].as_str().unwrap());
                Reply::status(201)
                    .body(json!({"token": token, "expires_at": "2099-01-01T00:00:00Z"}).to_string())
            }
            path if path.ends_with("/installation") => Reply::json(&json!({"id": 7})),
            _ => Reply::ok(seen.header("authorization").unwrap()),
        });
        let app = "{github_app: {app_id: 12, key: 'file:app.pem', permissions: {contents: write}}}";
        world.policy(&format!(
            "secrets:\n  GITHUB_TOKEN: {{from: {app}, to: [api.github.com, github.com]}}\n\
             tasks:\n  app: {{presets: ['github:acme/app']}}\n  site: {{presets: ['github:acme/site']}}"
        ));
        let gateway = world.serve();
        for minted in github.requests().iter().filter(|seen| seen.method == "POST") {
            let claims = key
                .verify(minted.header("authorization").unwrap().strip_prefix("Bearer ").unwrap());
            let asked: Value = serde_json::from_slice(&minted.body).unwrap();
            assert_eq!(
                (&claims["iss"], &asked["permissions"]),
                (&json!("12"), &json!({"contents": "write"}))
            );
            assert_eq!(asked["repositories"].as_array().unwrap().len(), 1);
        }
        for task in ["app", "site"] {
            let sandbox = gateway.sandbox_with(&["--task", task]);
            let header = format!("Authorization: Bearer {}", sandbox.var("GITHUB_TOKEN"));
            let echo = sandbox.curl(&["-H", &header, "https://api.github.com/repos/acme/app"]).ok();
            assert!(echo.starts_with("Bearer ****"), "{echo}");
            assert_eq!(
                github.last_request().header("authorization").unwrap(),
                format!("Bearer canary-token-{task}")
            );
        }
        drop(gateway);
        world.policy(
            &world.read("lazaret.yaml").replace("acme/site']", "${repo}'], params: {repo: .+}"),
        );
        let gateway = world.serve();
        for name in ["one", "two"] {
            let sandbox =
                gateway.sandbox_with(&["--task=site", &format!("--param=repo=acme/{name}")]);
            let header = format!("Authorization: Bearer {}", sandbox.var("GITHUB_TOKEN"));
            assert!(
                sandbox
                    .curl(&["-H", &header, "https://api.github.com/user"])
                    .ok()
                    .ends_with("****")
            );
            let sent = github.last_request();
            assert_eq!(
                sent.header("authorization").unwrap(),
                format!("Bearer canary-token-{name}")
            );
        }
        write_policy(world, &format!("from: {app}"), "");
        assert_start_fails(world, &[], "no repository is named");
    });
}
