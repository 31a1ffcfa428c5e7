//! What a policy grants, for the person who must decide whether to trust it.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use jiff::SignedDuration;
use lazaret_rules::{
    Clients, Limits, Policy, Rule, SecretSpec, Size, Source, Task, Upstream, printable,
    with_param_names,
};

/// Presets and the `vault` block are repeated wherever they are used, so a page can outgrow its file.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// Lists every grant. Secrets and commands come last, so that a long file cannot scroll them away.
pub(crate) fn describe(policy: &Policy) -> anyhow::Result<String> {
    let mut page = Page::default();
    for (name, preset) in policy.presets() {
        page.heading(format_args!("preset {name}"));
        page.rows("reaches", preset.allow().iter().map(shown));
        page.rows("uses", preset.secrets().iter().map(|secret| secret.name()));
        page.rows("sets", preset.env().map(|(name, value)| format!("{name}={value}")));
    }
    for task in policy.tasks() {
        describe_task(&mut page, task);
    }
    if let Some(prices) =
        policy.tasks().next().map(|task| task.prices()).filter(|it| it.describe().next().is_some())
    {
        page.heading("prices");
        page.rows("per 1M", prices.describe());
    }
    describe_clients(&mut page, policy.clients());
    if !policy.admin().principals.is_empty() {
        page.heading("admin API");
        page.rows("admits", &policy.admin().principals);
        page.rows("issuer", policy.admin().oidc.iter().map(|oidc| &oidc.issuer));
    }
    describe_upstream(&mut page, policy.upstream());
    if !policy.known_hosts().is_empty() {
        page.heading("SSH hosts' keys");
        page.rows("trusts", policy.known_hosts().iter().map(|path| path.display()));
    }
    for judge in policy.judges() {
        page.heading(format_args!("judge {}", judge.name));
        page.rows("at", [format!("{}, which sees the requests that name it", judge.server())]);
        page.rows("sends it", &judge.key);
    }

    let granted = policy.tasks_and_tools().flat_map(|task| task.secrets());
    let secrets: BTreeMap<_, _> = policy.secrets().chain(granted).map(|s| (s.name(), s)).collect();
    for secret in secrets.values() {
        describe_secret(&mut page, secret);
    }
    describe_commands(&mut page, policy);
    for warning in policy.warnings() {
        page.heading(format_args!("warning: {warning}"));
    }
    ensure!(
        !page.is_full(),
        "the policy grants too much to show for review: over 4 MiB of text\n\
         help: if you know the file, name it with --policy"
    );
    Ok(page.0)
}

fn describe_task(page: &mut Page, task: &Task) {
    page.heading(format_args!("task {}", task.name()));
    page.rows("takes", task.params());
    describe_access(page, task);
    page.rows("limit", task.shared_limits().iter());
    page.rows("llm", task.llm());
    page.rows("push", task.push());
    describe_view(page, task, None);
    page.rows("service", task.services().iter().map(|s| format!("{} at {}", s.name, s.address)));
    let published = task.publish().iter();
    page.rows("shows", published.map(|p| format!("port {} as {}", p.sandbox_port, p.host_port)));
    page.rows("admits", task.nested().then_some("nested user namespaces"));
    for tool in task.tools() {
        page.heading(format_args!("tool {}", tool.task().name()));
        page.rows("runs", tool.commands());
        page.rows("starts", tool.spawns());
        page.rows(
            "runs",
            tool.task().observes().then_some("any command and program (mode: observe)"),
        );
        page.rows("runs in", tool.folders().iter().map(|path| path.display()));
        page.rows("takes", tool.variables());
        describe_access(page, tool.task());
        describe_view(page, tool.task(), Some(task));
    }
}

/// Its variables and files, but for those that it has from `outer`.
fn describe_view(page: &mut Page, task: &Task, outer: Option<&Task>) {
    let rows = |task: &Task| {
        let shown = |paths: &[PathBuf]| paths.iter().map(|it| it.display().to_string()).collect();
        let dotenv = task.redacts_dotenv().then(|| "the harmless values of dotenv files".into());
        [
            ("sets", task.env().iter().map(|(name, value)| format!("{name}={value}")).collect()),
            ("reads", shown(&task.files().read)),
            ("writes", shown(&task.files().write)),
            ("shows", Vec::from_iter(dotenv)),
        ]
    };
    let inherited: HashSet<_> = outer
        .into_iter()
        .flat_map(rows)
        .flat_map(|(label, all)| all.into_iter().map(move |it| (label, it)))
        .collect();
    for (label, values) in rows(task) {
        page.rows(label, values.into_iter().filter(|it| !inherited.contains(&(label, it.clone()))));
    }
}

fn describe_access(page: &mut Page, task: &Task) {
    page.rows("presets", task.presets());
    // The presets' names say more than their dozens of rules.
    page.rows("reaches", task.allow().iter().filter(|rule| !rule.origin().is_builtin()).map(shown));
    page.rows("reaches", task.observes().then_some("every unlisted public name (mode: observe)"));
    page.rows("uses", task.secrets().iter().map(|secret| secret.name()));
    describe_limits(page, task.limits());
}

fn describe_limits(page: &mut Page, limits: &Limits) {
    let Limits { rate, upload, tokens, spend, memory, cpu, pids, disk, time, output } = *limits;
    let size = |key: &str, bytes: Option<u64>| bytes.map(|it| format!("{key} {}", Size(it)));
    let time = time.and_then(|time| SignedDuration::try_from(time).ok());
    let all = [
        tokens.map(|tokens| format!("{tokens} tokens")),
        spend.map(|spend| spend.to_string()),
        rate.map(|rate| format!("rate {rate}")),
        size("upload", upload),
        time.map(|time| format!("time {time:#}")),
        size("memory", memory),
        cpu.map(|cores| format!("cpu {cores}")),
        pids.map(|pids| format!("pids {pids}")),
        size("disk", disk),
        size("output", output),
    ];
    page.rows("limit", all.into_iter().flatten());
}

fn shown(rule: &Arc<Rule>) -> String {
    let api = rule.api().map(|api| format!(" (api {})", api.as_str()));
    let packages = rule.packages().map(|filter| format!(" (packages with {filter})"));
    let rate = rule.rate().map(|rate| format!(" (rate {rate})"));
    let ask = rule.asks().then(|| " (asks first)".into());
    [rule.to_string()].into_iter().chain(api).chain(packages).chain(rate).chain(ask).collect()
}

fn describe_clients(page: &mut Page, clients: &Clients) {
    if !clients.is_empty() {
        page.heading("clients");
        page.rows("network", clients.networks().map(|(from, task)| format!("{from} as {task}")));
        page.rows(
            "account",
            clients.service_accounts().map(|(who, task)| format!("{who} as {task}")),
        );
    }
}

fn describe_upstream(page: &mut Page, upstream: &Upstream) {
    if *upstream == Upstream::default() {
        return;
    }
    page.heading("upstream");
    page.rows("dns", &upstream.dns);
    let hosts: BTreeMap<_, _> = upstream.hosts.iter().collect();
    for (name, addresses) in hosts {
        page.rows("host", addresses.iter().map(|address| format!("{name} at {address}")));
    }
    page.rows("private", &upstream.allow_private);
    page.rows("trusts", upstream.ca_files.iter().map(|path| path.display()));
    if let Some(proxy) = &upstream.proxy {
        page.rows("proxy", [proxy]);
        page.rows("sends it", &proxy.credentials);
    }
}

fn describe_secret(page: &mut Page, secret: &SecretSpec) {
    page.heading(format_args!("secret {}", secret.name()));
    page.rows("from", [secret.source()]);
    page.row(if secret.is_private_key() { "used at" } else { "sent to" }, secret.to());
    page.rows("shown as", secret.is_client_certificate().then_some("a client certificate"));
    page.rows("signs", secret.signs_commits().then_some("git commits"));
    page.row("put in", secret.places());
    page.rows("added as", secret.injection());
    page.rows("captures", secret.capture());
    page.rows("signs", secret.signing());
    page.rows("admits", secret.others_allowed().then_some("other people's keys there too"));
}

/// The widest grant of all, which could otherwise hide deep in another source.
fn describe_commands(page: &mut Page, policy: &Policy) {
    let mut seen = HashSet::new();
    for source in policy.sources().flat_map(Source::parts) {
        if let Source::Exec(command) = source
            && seen.insert(std::ptr::from_ref(command))
        {
            page.heading(format_args!("runs as you, outside the sandbox: {command}"));
        }
    }
}

/// Lines in which the file's text cannot act on a terminal.
#[derive(Default)]
struct Page(String);

impl Page {
    fn is_full(&self) -> bool {
        self.0.len() > MAX_PAGE_BYTES
    }

    fn heading(&mut self, text: impl Display) {
        if self.is_full() {
            return;
        }
        self.0 += &printable(&with_param_names(&text.to_string()));
        self.0.push('\n');
    }

    fn row(&mut self, label: &str, values: &[impl Display]) {
        let values: Vec<_> = values.iter().map(ToString::to_string).collect();
        self.rows(label, (!values.is_empty()).then(|| values.join(", ")));
    }

    fn rows(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) {
        for (index, value) in values.into_iter().enumerate() {
            self.heading(format_args!("  {:9}{value}", if index == 0 { label } else { "" }));
        }
    }
}
