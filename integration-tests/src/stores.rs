//! A real Valkey, alone or under Sentinel, and a real Vault in its development mode.

use std::path::PathBuf;

use serde_json::Value;

use crate::{Running, Wire, World, tool, wait_for, wait_until};

const SENTINEL_PORTS: [u16; 3] = [26379, 26380, 26381];

impl World {
    /// Starts an empty Valkey on loopback, which saves nothing. Dropping it kills it.
    pub fn valkey(&self, flags: &[&str]) -> Option<Running> {
        let server =
            self.command(tool("valkey-server")?).args(["--bind", "127.0.0.1", "--save", ""]);
        let server = server.args(flags).spawn();
        server.wait_for_stdout("Ready to accept connections");
        Some(server)
    }

    /// What a Valkey, or a Sentinel, answers to a command.
    pub fn ask_valkey(&self, port: u16, command: &[&str]) -> String {
        let cli = self.command(tool("valkey-cli").expect("valkey-cli beside valkey-server"));
        cli.args(["-p", &port.to_string()]).args(command).output().stdout.trim().to_owned()
    }
}

/// A primary, its replica and three Sentinels, which have a password of their own.
pub struct Sentinels<'w> {
    world: &'w World,
    /// Each with its port, the primary first.
    servers: Vec<(u16, Running)>,
    _sentinels: Vec<Running>,
}

impl<'w> Sentinels<'w> {
    /// What `serve` needs to use them.
    pub const FLAGS: [&'static str; 2] = [
        "--valkey=redis+sentinel://127.0.0.1:26379,127.0.0.1:26380,127.0.0.1:26381/main",
        "--sentinel-password-file=sentinel-password",
    ];
    const PASSWORD: &'static str = "hush-sentinel";

    /// Returns once a failover is possible.
    pub fn start(world: &'w World) -> Option<Self> {
        let primary = world.valkey(&["--port", "6379", "--repl-diskless-sync-delay", "0"])?;
        let replica = world.valkey(&["--port", "6380", "--replicaof", "127.0.0.1", "6379"])?;
        replica.wait_for_stdout("Finished with success");
        world.write("sentinel-password", Self::PASSWORD);
        let program: PathBuf = tool("valkey-server")?;
        let start = |port: u16| {
            let settings = format!(
                "port {port}\nbind 127.0.0.1\nrequirepass {}\nsentinel monitor main 127.0.0.1 6379 2\n\
                 sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000\n",
                Self::PASSWORD
            );
            let file = world.write(format!("sentinel-{port}.conf"), settings);
            world.command(&program).arg(file).arg("--sentinel").spawn()
        };
        let sentinels = Vec::from(SENTINEL_PORTS.map(start));
        for sentinel in &sentinels {
            sentinel.wait_for_stdout("+slave");
            wait_until("the other Sentinels", || {
                sentinel.stdout().matches("+sentinel").count() >= 2
            });
        }
        Some(Self { world, servers: vec![(6379, primary), (6380, replica)], _sentinels: sentinels })
    }

    /// Kills the primary, and waits until the Sentinels name another.
    pub fn kill_primary(&mut self) {
        let (port, _) = self.servers.remove(0);
        wait_until("a failover", || self.primary_port() != port);
    }

    /// The port that the Sentinels name.
    pub fn primary_port(&self) -> u16 {
        let ask = [
            "--no-auth-warning",
            "-a",
            Self::PASSWORD,
            "sentinel",
            "get-master-addr-by-name",
            "main",
        ];
        wait_for("a Sentinel's answer", || {
            self.world.ask_valkey(SENTINEL_PORTS[0], &ask).lines().nth(1)?.parse().ok()
        })
    }
}

/// It has KV version 2 at `secret`, in memory.
pub struct DevVault {
    _process: Running,
    wire: Wire,
}

impl DevVault {
    /// For `VAULT_ADDR`.
    pub const ADDRESS: &'static str = "http://127.0.0.1:8200";
    /// The root's.
    pub const TOKEN: &'static str = "canary-root-token";

    /// Returns once it takes writes.
    pub fn start(world: &World) -> Option<Self> {
        let flags = ["server", "-dev", "-dev-no-store-token", "-log-level=error"];
        let server = world.command(tool("vault")?).args(flags);
        let process = server.arg(format!("-dev-root-token-id={}", Self::TOKEN)).spawn();
        process.wait_for_stdout("Root Token");
        let mut vault = Self { _process: process, wire: Wire::connect("127.0.0.1:8200") };
        wait_until("the mount", || vault.try_put("ready", &serde_json::json!({"is": "it"})));
        Some(vault)
    }

    /// Stores fields at a path below `secret`.
    pub fn put(&mut self, path: &str, fields: &Value) {
        assert!(self.try_put(path, fields), "Vault refuses {path}");
    }

    fn try_put(&mut self, path: &str, fields: &Value) -> bool {
        let body = serde_json::json!({"data": fields}).to_string();
        let request = format!(
            "POST /v1/secret/data/{path} HTTP/1.1\r\nHost: vault\r\nX-Vault-Token: {}\r\n\
             Content-Length: {}\r\n\r\n{body}",
            Self::TOKEN,
            body.len()
        );
        self.wire.exchange(request).status == 200
    }
}
