//! `packages`, with real pip, uv, npm and cargo. Each package has an old release and a young one.

mod lock_files;
mod requests;

use lazaret_integration_tests::{
    Cmd, Finished, Gateway, Running, World, isolated, pinned_tool, wait_until,
};
use serde_json::json;

use crate::clients::scene::client_path;

const INDEX: &str = "packages.example.com";
const FILES: &str = "files.example.com";
const REAL_KEY: &str = "real-key-0123456789abcdefghij";
const THREE_DAYS: &str = "{min_age: 3d}";

/// Points every client at `$SITE`, with `$KEY` if there is one, and with its cache in `$HOME`.
const SETTINGS: &str = r#"
    mkdir -p "$HOME"; : >~/.netrc; : >~/.npmrc
    for host in ${KEY:+packages.example.com files.example.com}; do
        echo "machine $host login user password $KEY" >>~/.netrc
        printf '%s/:_authToken=%s\n' "//$host" "$KEY" "${SITE#https:}" "$KEY" >>~/.npmrc
        export CARGO_REGISTRIES_ACME_TOKEN=$KEY CARGO_REGISTRIES_ACME_CREDENTIAL_PROVIDER=cargo:token
    done
    export PIP_INDEX_URL=$SITE/simple/ PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
    export UV_DEFAULT_INDEX=$SITE/simple/ UV_PYTHON=python3.13 UV_HTTP_TIMEOUT=120
    export npm_config_registry=$SITE/ npm_config_update_notifier=false npm_config_fetch_retries=0
    export CARGO_REGISTRIES_ACME_INDEX=sparse+$SITE/
    pip() { python3.13 -m pip --timeout 120 "$@"; }
    crate() {
        mkdir -p src; touch src/lib.rs
        echo 'package = { name = "app", edition = "2024" }' >Cargo.toml
        echo "dependencies.greeting = { version = '$1', registry = 'acme' }" >>Cargo.toml
    }
    fetched_crate() { cut -d'"' -f2 ~/.cargo/registry/src/*/greeting-*/src/lib.rs; }
"#;

/// Each installs the best `greeting` afresh, and prints its name and version.
const PIP: &str = "rm -rf site; pip install -q -t site greeting; python3.13 site/greeting.py";
const UV: &str = "rm -rf site; uv pip install --target site greeting; python3.13 site/greeting.py";
const NPM: &str = "rm -rf node_modules package-lock.json; echo {} >package.json
    npm install greeting >&2; node node_modules/greeting";
const CARGO: &str =
    "rm -rf Cargo.lock ~/.cargo/registry/src; crate '*'; cargo fetch; fetched_crate";

/// The two hosts of `dated_packages.py`, and Lazaret before them.
struct Scene<'w> {
    world: &'w World,
    index: Running,
    files: Running,
    proxy: Gateway<'w>,
    site: String,
    key: &'static str,
}

impl<'w> Scene<'w> {
    /// The rule of the index covers only `prefix`. `None` means that the test was skipped.
    fn start(world: &'w World, prefix: &str, key: &'static str, packages: &str) -> Option<Self> {
        pinned_tool("uv").and(pinned_tool("npm"))?;
        let index = world.start_origin("dated_packages.py", INDEX, key)?;
        let files = world.start_origin("dated_packages.py", FILES, key)?;
        world.policy(&format!(
            "
            secrets:
              KEY: {{from: 'env:KEY', to: [{INDEX}, {FILES}]}}
            tasks:
              agent:
                secrets: [{}]
                allow:
                  - {{url: '{INDEX}{prefix}/**', packages: {packages}}}
                  - {{url: 'GET,HEAD {FILES}', packages: {packages}}}",
            if key.is_empty() { "" } else { "KEY" }
        ));
        let proxy = world.serve_with(|serve| serve.env("KEY", REAL_KEY));
        Some(Self { world, index, files, proxy, site: format!("https://{INDEX}{prefix}"), key })
    }

    /// Runs a script without Lazaret, with this folder as its home, and returns its output.
    #[track_caller]
    fn outside(&self, home: &str, script: &str) -> String {
        let trust = ["CARGO_HTTP_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "SSL_CERT_FILE"];
        let shell = self.world.command("sh").envs(trust.map(|name| (name, self.world.ca_file())));
        self.script(shell.env("KEY", self.key), home, script).ok()
    }

    /// The same in a fresh sandbox, whatever its status.
    fn inside(&self, home: &str, script: &str) -> Finished {
        self.script(self.proxy.sandbox().command("sh"), home, script).output()
    }

    fn script(&self, shell: Cmd, home: &str, script: &str) -> Cmd {
        (shell.env("PATH", client_path()).env("SITE", &self.site))
            .env("HOME", self.world.home().join(home))
            .args(["-ec", &format!("{SETTINGS}{script}")])
    }

    #[track_caller]
    fn assert_prints(&self, home: &str, script: &str, output: &str) {
        let finished = self.inside(home, script);
        assert_eq!((finished.code, finished.stdout.trim()), (0, output), "{script}");
    }

    #[track_caller]
    fn assert_fails(&self, home: &str, script: &str, cause: &str) {
        let Finished { code, stderr, .. } = self.inside(home, script);
        assert!(code != 0 && stderr.contains(cause), "{script}\nlacks `{cause}`:\n{stderr}");
    }

    /// The lines of the index and of the files' host so far, each as `METHOD PATH`.
    fn requests(&self) -> [Vec<String>; 2] {
        [(&self.index, INDEX), (&self.files, FILES)].map(|(origin, host)| {
            let marks = || origin.stdout().matches("GET /mark ").count();
            let (before, key) = (marks(), format!("x-api-key: {}", self.key));
            let curl = self.world.command("curl").arg("--cacert").arg(self.world.ca_file());
            curl.args(["-s", "-H", &key, &format!("https://{host}/mark")]).ok();
            wait_until("all earlier lines are read", || marks() > before);
            let line = |line: &str| line.split(' ').take(2).collect::<Vec<_>>().join(" ");
            origin.stdout().lines().skip(1).map(line).filter(|it| it != "GET /mark").collect()
        })
    }
}

#[test]
fn young_release_cannot_be_had_from_a_lock_file() {
    isolated(|world| lock_files::only_the_old_one_installs(world, "", ""));
}

#[test]
fn old_release_is_chosen_whatever_a_client_has_cached() {
    isolated(|world| {
        let Some(scene) = Scene::start(world, "", "", THREE_DAYS) else { return };
        for script in [PIP, UV, NPM, CARGO] {
            scene.assert_prints("cold", script, "greeting 1.0.0");
            assert_eq!(scene.outside("warm", script), "greeting 2.0.0\n");
            scene.assert_prints("warm", script, "greeting 1.0.0");
        }
        world
            .audit()
            .wait_for(json!({"action_summary": "list greeting, 2 left out by `packages`"}));
        world.audit().wait_for(json!({"action_summary": "download greeting 1.0.0", "status": 200}));
        // The listing that a client has read spares a lookup.
        assert!(!scene.requests()[1].iter().any(|line| line.contains("/simple/")));
    });
}

#[test]
fn index_with_only_html_is_filtered_and_looked_up() {
    isolated(|world| {
        let Some(scene) = Scene::start(world, "/html", "", THREE_DAYS) else { return };
        scene.assert_prints("a", PIP, "greeting 1.0.0");
        scene.assert_prints("a", UV, "greeting 1.0.0");
        let page = scene.outside("a", "curl -s --cacert $PIP_CERT $SITE/simple/greeting/");
        let links = page.split(['"', '#']).filter(|part| part.starts_with("https://"));
        let statuses: Vec<_> = links.map(|url| scene.proxy.sandbox().curl(&[url]).status).collect();
        assert_eq!(statuses, [200, 403, 403]);
    });
}

#[test]
fn index_with_no_times_serves_nothing_and_the_cause_is_shown() {
    isolated(|world| {
        let Some(scene) = Scene::start(world, "/undated", "", THREE_DAYS) else { return };
        let cause = "the listing shows no publication times";
        for script in [&PIP.replace("-q", "-vv >&2"), NPM, CARGO] {
            scene.assert_fails("a", script, cause);
        }
        scene.assert_fails("a", "npm pack $SITE/greeting/-/greeting-1.0.0.tgz", cause);
        // uv says only that the index answered 403, so the cause is left to the summary.
        drop(scene.proxy);
        let install =
            format!("uv pip install -p python3.13 -t site -i {}/simple greeting", scene.site);
        let run = world.run(&["--", "sh", "-c", &install]).env("PATH", client_path()).output();
        assert!(run.code != 0 && run.stderr.contains(cause), "{}", run.stderr);
    });
}

#[test]
fn only_listed_names_can_be_had() {
    isolated(|world| {
        let names = "{names: [Greeting, '@acme/*']}";
        let Some(scene) = Scene::start(world, "/mirror", "", names) else { return };
        for script in [PIP, UV, CARGO, &NPM.replace("greeting", "@acme/greeting")] {
            let finished = scene.inside("a", script);
            assert!(finished.stdout.ends_with("greeting 2.0.0\n"), "{finished:?}");
        }
        scene.assert_fails("a", NPM, "`packages.names` does not list greeting");
        let cause = "`packages.names` does not list farewell";
        let other_crate = "crate '*'; sed -i s/greeting/farewell/ Cargo.toml; cargo fetch";
        for script in [
            "pip install -vv -t site farewell >&2",
            "pip download $SITE/packages/farewell-1.0.0-py3-none-any.whl",
            "npm pack $SITE/farewell/-/farewell-1.0.0.tgz",
            other_crate,
        ] {
            scene.assert_fails("a", script, cause);
        }
        let projects = scene.proxy.sandbox().curl(&[&format!("{}/simple/", scene.site)]).ok();
        assert!(projects.contains("greeting") && !projects.contains("farewell"), "{projects}");
        assert!(!scene.requests()[0].iter().any(|line| line.contains("farewell")));
    });
}

#[test]
fn nothing_can_be_published() {
    isolated(|world| {
        let Some(scene) = Scene::start(world, "/mirror", REAL_KEY, THREE_DAYS) else { return };
        world.write("package.json", r#"{"name": "farewell", "version": "3.0.0"}"#);
        scene.outside("a", "npm publish --force; pip download -q greeting");
        let cause = "packages may only be read";
        scene.assert_fails("a", "npm publish --force", cause);
        scene.assert_fails("a", "uv publish --publish-url $SITE/legacy/ -t $KEY *.whl", cause);
        // No rule allows that method at this host.
        let elsewhere = format!("npm publish --force --registry https://{FILES}/");
        scene.assert_fails("a", &elsewhere, "does not allow this method and path");
        let writes = scene.requests().concat().into_iter().filter(|it| !it.starts_with("GET"));
        assert_eq!(writes.collect::<Vec<_>>(), ["PUT /mirror/farewell"]);
    });
}

#[test]
fn large_listings_wait_for_room() {
    isolated(|world| {
        let Some(scene) = Scene::start(world, "/mirror", "", THREE_DAYS) else { return };
        let at_once =
            r#"curl -sZ --parallel-immediate -w '%{http_code} ' -o 'out#1' "$SITE/large[0-5]""#;
        scene.assert_prints("a", at_once, "200 200 200 200 200 200");
        let install = "echo {} >package.json; npm install $(seq -f large%g 0 5) >&2";
        scene.assert_prints("a", &format!("{install}; node node_modules/large5"), "large5 1.0.0");
        scene.assert_prints("b", "npm ci >&2; node node_modules/large0", "large0 1.0.0");
    });
}
