//! The proxies, and how each is set up for the same job.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use lazaret_integration_tests::load::HOST;
use lazaret_integration_tests::{World, tool, tools_folder};

const SECRETS_OF_A_TASK: usize = 256;

/// These two go on inside the `allow` of the task `agent`.
const MORE_RULES: &str = "      - POST HOST/v1/messages\n      - GET HOST/gzip\n";
const GUARDS: &str = "      - {url: POST HOST/v1/messages, api: anthropic}
    llm: {models: ['claude-*']}
    push: {}
    limits: {tokens: 1000B, spend: 1000000 USD}
";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Contender {
    Lazaret,
    Nginx,
    /// A recent nginx, on a recent OpenSSL
    NginxMainline,
    Haproxy,
    Squid,
    Mitmproxy,
    /// The proxy of nono, another sandbox for agents
    Nono,
    /// Lazaret with 10,000 rules, 1,000 tasks and 1,000 secrets
    LargePolicy,
    /// Lazaret with `llm`, `push` and limits on tokens and money
    Guarded,
}

/// A proxy's command line and its one configuration file, both with `{blanks}` to fill.
pub(crate) struct Recipe {
    pub(crate) arguments: &'static str,
    pub(crate) configuration: String,
}

impl Contender {
    /// The ratios are taken against the best of these.
    pub(crate) const REFERENCES: [Self; 3] = [Self::Nginx, Self::NginxMainline, Self::Haproxy];

    pub(crate) fn is_lazaret(self) -> bool {
        matches!(self, Self::Lazaret | Self::LargePolicy | Self::Guarded)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Lazaret => "Lazaret",
            Self::Nginx => "nginx",
            Self::NginxMainline => "nginx mainline",
            Self::Haproxy => "HAProxy",
            Self::Nono => "nono",
            Self::Squid => "Squid",
            Self::Mitmproxy => "mitmproxy",
            Self::LargePolicy => "Lazaret, large policy",
            Self::Guarded => "Lazaret, guarded",
        }
    }

    pub(crate) fn program(self, world: &World) -> PathBuf {
        let name = match self {
            Self::Lazaret | Self::LargePolicy | Self::Guarded => return world.binary(),
            Self::Nginx => "nginx",
            Self::NginxMainline => "nginx-mainline",
            Self::Nono => return tools_folder().join("peers/bin/python"),
            Self::Haproxy => "haproxy",
            Self::Squid => "squid",
            Self::Mitmproxy => "mitmdump",
        };
        tool(name).unwrap_or_else(|| panic!("{name} is missing: `integration-tests/setup peers`"))
    }

    /// The first dotted number that the program prints about itself.
    pub(crate) fn version(self, world: &World) -> String {
        let flags: &[_] = match self {
            Self::Nginx | Self::NginxMainline | Self::Haproxy => &["-v"],
            Self::Nono => {
                &["-c", "from importlib.metadata import version; print(version('nono-py'))"]
            }
            _ => &["--version"],
        };
        let said = world.command(self.program(world)).args(flags).output();
        let said = said.stdout + &said.stderr;
        let mut words = said.split(|c: char| !c.is_ascii_digit() && c != '.');
        words.find(|word| word.contains('.')).expect("a version").to_owned()
    }

    pub(crate) fn recipe(self, cores: usize) -> Recipe {
        const SERVE: &str = "serve --listen {listen} --policy {file} --audit {folder}/audit.jsonl --metrics 127.0.0.1:0";
        let (arguments, configuration) = match self {
            Self::Lazaret => (SERVE, policy(1, 1) + &MORE_RULES.replace("HOST", HOST)),
            Self::Guarded => (SERVE, policy(1, 1) + &GUARDS.replace("HOST", HOST)),
            Self::LargePolicy => (SERVE, policy(1000, 10_000)),
            Self::Nono => ("{file}", include_str!("configs/nono.py").into()),
            Self::Nginx | Self::NginxMainline => {
                let master = if cores == 1 { "master_process off;\n" } else { "" };
                ("-e stderr -c {file}", [master, include_str!("configs/nginx.conf")].concat())
            }
            Self::Haproxy => ("-db -f {file}", include_str!("configs/haproxy.cfg").into()),
            Self::Squid => ("-N -n bench -f {file}", include_str!("configs/squid.conf").into()),
            Self::Mitmproxy => {
                ("--set confdir={folder}", include_str!("configs/mitmproxy.yaml").into())
            }
        };
        Recipe { arguments, configuration }
    }
}

/// The task `agent` has the one rule that matches, and every rule that the other tasks leave:
/// half for other hosts, and half for other paths of the same host. It has all the secrets that it may.
fn policy(tasks: usize, rules: usize) -> String {
    let mut text = format!(
        "version: 1
upstream: {{dns: ['{{dns}}:53'], ca_files: ['{{roots}}']}}
secrets:
  KEY: {{from: 'env:KEY', to: [{HOST}]}}
"
    );
    let mut line = |line: String| writeln!(text, "{line}").expect("room for a line");
    for n in 1..tasks {
        line(format!("  KEY_{n}: {{from: 'file:other-key', to: [api{n}.example.com]}}"));
    }
    line("tasks:".into());
    for n in 1..tasks {
        line(format!("  task-{n}: {{secrets: [KEY_{n}], allow: ['GET api{n}.example.com']}}"));
    }
    let others: String = (1..tasks.min(SECRETS_OF_A_TASK)).map(|n| format!(", KEY_{n}")).collect();
    line(format!("  agent:\n    secrets: [KEY{others}]\n    allow:\n      - GET {HOST}/bytes/*"));
    for n in 1..=rules - tasks {
        line(match n % 2 {
            0 => format!("      - GET {HOST}/repos/team-{n}/**"),
            _ => format!("      - GET api{n}.example.com/v1/**"),
        });
    }
    text
}

/// Writes the files that the recipes name, beside the configuration.
pub(crate) fn write_keys(world: &World, folder: &Path) {
    let (authority, leaf) = (world.authority(), world.authority().issue(&[HOST]));
    world.write(folder.join("leaf.pem"), leaf.pem() + &leaf.key_pem());
    world.write(folder.join("authority.pem"), authority.pem() + &authority.key_pem());
    world.write(folder.join("mitmproxy-ca.pem"), authority.key_pem() + &authority.pem());
    world.write(folder.join("other-key"), "another-key-0123456789abcdefghij");
}
