//! Drives `lazaret serve`, and clients in the environment that `lazaret env` prints.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::policy::dedent;
use crate::{Answer, Cmd, Running, Wire, World};

impl World {
    /// Starts `lazaret serve` on a free port, under the written policy.
    pub fn serve(&self) -> Gateway<'_> {
        self.serve_with(|serve| serve)
    }

    /// Like [`Self::serve`], with more arguments or variables.
    pub fn serve_with(&self, adjust: impl FnOnce(Cmd) -> Cmd) -> Gateway<'_> {
        let serve = self.lazaret(&["serve", "--listen", "127.0.0.1:0"]);
        Gateway::start(self, adjust(serve.env("LAZARET_AUDIT", self.audit().path())))
    }
}

/// A running `lazaret serve`. Dropping it kills it.
pub struct Gateway<'w> {
    world: &'w World,
    /// The process, for its output and for signals.
    pub process: Running,
    /// Where it listens.
    pub address: SocketAddr,
}

impl<'w> Gateway<'w> {
    /// Starts a whole `serve` command, and waits until it listens.
    pub fn start(world: &'w World, serve: Cmd) -> Self {
        const READY: &str = "lazaret: listening on ";
        let process = serve.spawn();
        let line = process.wait_for_stderr(READY);
        let address = line.split_whitespace().find_map(|word| word.parse().ok());
        Self { world, process, address: address.expect("an address in the opening line") }
    }

    /// The proxy's URL, with no token.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A new sandbox of the policy's only task.
    pub fn sandbox(&self) -> Sandbox<'w> {
        self.sandbox_with(&[])
    }

    /// A new sandbox, with more arguments for `lazaret env`, such as `--task`.
    pub fn sandbox_with(&self, args: &[&str]) -> Sandbox<'w> {
        let env = self.world.lazaret(&["env", "--format", "json", "--proxy", &self.url()]);
        self.sandbox_of(serde_json::from_str(&env.args(args).ok()).expect("one flat object"))
    }

    /// A sandbox whose environment came from elsewhere.
    pub fn sandbox_of(&self, variables: BTreeMap<String, String>) -> Sandbox<'w> {
        Sandbox { world: self.world, proxy: self.address, variables }
    }

    /// The most memory that the process has held so far, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = self.world.read(format!("/proc/{}/status", self.process.id()));
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("VmHWM");
        line.trim_end_matches("kB").trim().parse::<u64>().expect("a size") * 1024
    }
}

/// One environment from `lazaret env`. Nothing confines its clients but those variables.
pub struct Sandbox<'w> {
    world: &'w World,
    proxy: SocketAddr,
    /// What `lazaret env` printed.
    pub variables: BTreeMap<String, String>,
}

impl Sandbox<'_> {
    /// One variable, such as a placeholder.
    #[track_caller]
    pub fn var(&self, name: &str) -> &str {
        self.variables.get(name).unwrap_or_else(|| panic!("`lazaret env` set no {name}"))
    }

    /// A command in this environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Cmd {
        self.world.command(program).envs(&self.variables)
    }

    /// The system's Python, running `code` without its common indentation.
    pub fn python(&self, code: &str) -> Cmd {
        self.command("python3").args(["-u", "-c", &dedent(code)])
    }

    /// Runs curl. If the CONNECT is refused, the answer is that refusal, without its body.
    pub fn curl(&self, args: &[&str]) -> Answer {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let call = CALLS.fetch_add(1, Ordering::Relaxed);
        let [heads, body] = ["heads", "body"]
            .map(|part| self.world.write(self.world.root().join(format!("tmp/{part}{call}")), ""));
        let curl = self.command("curl").args(["--silent", "--show-error", "--globoff"]);
        let curl = curl.arg("--dump-header").arg(&heads).arg("--output").arg(&body);
        let finished = curl.args(["--max-time", "300"]).args(args).output();

        let [heads, body] = [heads, body].map(|path| std::fs::read(path).expect("curl's output"));
        let heads = String::from_utf8_lossy(&heads);
        let last = heads.rfind("\nHTTP/").map_or(0, |before| before + 1);
        let error = (finished.code != 0).then_some(finished.stderr);
        Answer { body, error, ..Answer::from_head(&heads[last..]) }
    }

    /// The `user:password` in the proxy's URL.
    pub fn credentials(&self) -> &str {
        let url = self.var("HTTPS_PROXY").trim_start_matches("http://");
        url.rsplit_once('@').expect("a token in the proxy's URL").0
    }

    /// The whole `Proxy-Authorization` line, with its line ending.
    pub fn authorization(&self) -> String {
        format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(self.credentials()))
    }

    /// The certificates that this sandbox trusts.
    pub fn roots(&self) -> String {
        self.world.read(self.var("SSL_CERT_FILE"))
    }

    /// A new connection to the proxy.
    pub fn wire(&self) -> Wire {
        Wire::connect(self.proxy)
    }

    /// Sends CONNECT with the token, and returns the response and the connection.
    pub fn connect(&self, authority: &str) -> (Answer, Wire) {
        let mut wire = self.wire();
        let token = self.authorization();
        wire.send(format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{token}\r\n"));
        let mut answer = wire.response_head();
        if !matches!(answer.status, 0 | 200) {
            wire.read_body(&mut answer);
        }
        (answer, wire)
    }

    /// A tunnel that the proxy has accepted.
    #[track_caller]
    pub fn tunnel(&self, authority: &str) -> Wire {
        let (answer, wire) = self.connect(authority);
        assert_eq!(answer.status, 200, "{answer:?}");
        wire
    }

    /// A tunnel to port 443 of `host` with TLS inside, ready for HTTP/1.1.
    #[track_caller]
    pub fn https(&self, host: &str) -> Wire {
        let tunnel = self.tunnel(&format!("{host}:443"));
        tunnel.tls(host, &self.roots(), &["http/1.1"]).expect("a handshake with the proxy")
    }
}
