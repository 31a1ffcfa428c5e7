//! A real Valkey, replicas that use it, and steady load on them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;

use lazaret_integration_tests::{
    Cmd, Gateway, Origin, Running, Sandbox, Wire, World, tool, wait_until,
};
use serde_json::Value;

use super::{API, REAL_KEY, connect, hello_or_stream, metric};

pub(super) const URL: &str = "redis://127.0.0.1:6379";

/// Keys, an origin and a policy, for replicas to share.
pub(super) struct Fleet<'w> {
    world: &'w World,
    pub(super) api: Origin,
}

impl<'w> Fleet<'w> {
    pub(super) fn prepare(world: &'w World, limits: &str) -> Option<Self> {
        tool("valkey-server")?;
        world.policy(&format!(
            "
            secrets: {{KEY: {{from: env:KEY, to: [api.example.com]}}}}
            tasks:
              agent:
                secrets: [KEY]
                allow: [api.example.com, {{url: api.example.com/scarce, rate: 1/hour, burst: 10}}]
                limits: {{{limits}}}"
        ));
        world.lazaret(&["ca", "init"]).ok();
        Some(Self { world, api: world.https(API, hello_or_stream) })
    }

    /// Starts an empty Valkey that saves nothing. Dropping it kills it.
    pub(super) fn valkey(&self, flags: &[&str]) -> Running {
        self.world.valkey(flags).unwrap()
    }

    /// The command of a replica, whose ports and admin socket follow from its number.
    pub(super) fn command(&self, number: u16) -> Cmd {
        let serve = self.world.lazaret(&["serve", "--replica", "--metrics=127.0.0.1:0"]);
        let serve = serve.arg(format!("--listen=127.0.0.1:{}", 3128 + number)).env("KEY", REAL_KEY);
        serve
            .arg(format!("--admin=unix:admin{number}.sock"))
            .arg(format!("--audit=audit{number}.jsonl"))
    }

    pub(super) fn replica(&self, number: u16, flags: &[&str]) -> Gateway<'w> {
        Gateway::start(self.world, self.command(number).args(["--valkey", URL]).args(flags))
    }

    /// Asks one replica to `revoke` or `reinstate` a sandbox.
    pub(super) fn order(&self, number: u16, action: &str, sandbox: &Sandbox) -> Value {
        let url =
            format!("http://localhost/v1/sandboxes/{}/{action}", sandbox.var("LAZARET_SANDBOX"));
        let curl =
            self.world.command("curl").args(["-sS", "--fail-with-body", "--json", "{}", &url]);
        serde_json::from_str(&curl.arg("--unix-socket").arg(format!("admin{number}.sock")).ok())
            .unwrap()
    }
}

/// Why a replica refuses a sandbox's new connection, if it does.
pub(super) fn refusal(replica: &Gateway, sandbox: &Sandbox) -> Option<String> {
    let answer = connect(&mut Wire::connect(replica.address), &sandbox.authorization());
    (answer.status != 200).then(|| answer.reason().unwrap().to_owned())
}

pub(super) fn wait_for_valkey(replica: &Gateway, is_up: bool) {
    let wanted = Some(u8::from(is_up).into());
    wait_until("the replica's view of Valkey", || metric(replica, "lazaret_valkey_up") == wanted);
}

/// Clients that ask without pause, each time on a new connection to the next replica.
pub(super) struct Load {
    served: Arc<AtomicUsize>,
    is_over: Arc<AtomicBool>,
    clients: Vec<JoinHandle<Vec<String>>>,
}

impl Load {
    pub(super) fn start(replicas: [SocketAddr; 2], sandbox: &Sandbox, roots: &str) -> Self {
        let (served, is_over) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        let request =
            format!("GET / HTTP/1.1\r\nHost: {API}\r\nx-api-key: {}\r\n\r\n", sandbox.var("KEY"));
        let client = |_| {
            let (served, is_over, request) = (served.clone(), is_over.clone(), request.clone());
            let (token, roots) = (sandbox.authorization(), roots.to_owned());
            let ask = move |replica| {
                let mut wire = Wire::from(std::net::TcpStream::connect(replica).ok()?);
                let opened = connect(&mut wire, &token);
                if opened.status != 200 {
                    return Some(opened);
                }
                Some(wire.tls(API, &roots, &["http/1.1"]).ok()?.exchange(&request))
            };
            std::thread::spawn(move || {
                let mut wrong = Vec::new();
                for replica in
                    replicas.iter().cycle().take_while(|_| !is_over.load(Ordering::Relaxed))
                {
                    // A killed replica gives no answer, or half of one, and the client goes on.
                    match ask(*replica)
                        .filter(|answer| answer.status != 0 && answer.error.is_none())
                    {
                        Some(answer) if answer.text() == "hello" => {
                            _ = served.fetch_add(1, Ordering::Relaxed)
                        }
                        Some(answer) => wrong.push(format!("{answer:?}")),
                        None => {}
                    }
                }
                wrong
            })
        };
        let clients = (0..3).map(client).collect();
        Self { served, is_over, clients }
    }

    #[track_caller]
    pub(super) fn wait_for_progress(&self) {
        let before = self.served.load(Ordering::Relaxed);
        wait_until("more requests", || self.served.load(Ordering::Relaxed) >= before + 30);
    }

    /// Asserts that no request was refused or answered wrongly.
    pub(super) fn finish(self) {
        self.is_over.store(true, Ordering::Relaxed);
        let wrong: Vec<_> = self.clients.into_iter().flat_map(|it| it.join().unwrap()).collect();
        assert!(wrong.is_empty(), "{} wrong answers, the first: {}", wrong.len(), wrong[0]);
    }
}
