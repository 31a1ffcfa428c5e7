//! A sandbox's SSH agent. It signs logins at known hosts and, for a key that may, git commits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lazaret_monitor::{Event, Kind};
use lazaret_protocols::Unreadable;
use lazaret_protocols::ssh::agent::{self, Binding, Request};
use lazaret_protocols::ssh::{KnownHosts, fingerprint, wire};
use lazaret_rules::{Destination, Host, Login, Reason, Refusal, Rule, Scheme, SecretSpec, Task};
use lazaret_vault::SshKey;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::AbortHandle;

use super::Frontend;
use super::peeked::PeekedStream;
use crate::caller::{AllowedBy, Caller, OpenStream};
use crate::exchange::Exchange;
use crate::listen::{Arrival, Listener};
use crate::pipeline::{Access, Upload};

/// What a gateway's sandbox names in its CONNECT, to reach its agent.
pub const SSH_AGENT_HOST: &str = "ssh-agent.lazaret.invalid";
const NOT_BOUND: &str =
    "it signs only a login whose session the client names, as OpenSSH 8.9 and later do";
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

struct Connection<'a> {
    frontend: &'a Frontend,
    sandbox: &'a Arc<Caller>,
    /// The session that it serves, or why it serves none.
    binding: Result<Binding, &'static str>,
}

impl Frontend {
    pub(crate) fn serve_ssh_agents(
        self: &Arc<Self>,
        listener: Listener,
        sandbox: Arc<Caller>,
    ) -> AbortHandle {
        self.accept(listener, None, async move |frontend: Arc<Self>, arrival: Arrival, _| {
            if let (Ok(_permit), Ok(stream)) =
                (sandbox.account.permit(frontend.max_connections), arrival.open().await)
            {
                frontend.serve_ssh_agent(&sandbox, PeekedStream::new(stream)).await;
            }
        })
    }

    pub(super) async fn serve_ssh_agent(
        &self,
        sandbox: &Arc<Caller>,
        mut stream: PeekedStream,
    ) -> Option<()> {
        let mut connection = Connection { frontend: self, sandbox, binding: Err(NOT_BOUND) };
        loop {
            let receive = async {
                let length = Some(stream.read_u32().await.ok()? as usize)
                    .filter(|it| *it <= agent::MAX_MESSAGE)?;
                let room = self.pipeline.room_for(&sandbox.account).reserve(length)?;
                let mut message = vec![0; length];
                stream.read_exact(&mut message).await.ok().map(|_| (message, room))
            };
            let received =
                self.draining.run_until_cancelled(tokio::time::timeout(IDLE_TIMEOUT, receive));
            let (message, _room) = received.await?.ok()??;
            // A client waits for each answer, so whatever comes now means that it has left.
            let answer = tokio::select! {
                biased;
                answer = connection.answer(&message) => answer,
                _ = stream.read_u8() => return None,
            };
            stream.write_all(&wire::strings(&[&answer])).await.ok()?;
            stream.flush().await.ok()?;
        }
    }
}

impl Connection<'_> {
    async fn answer(&mut self, message: &[u8]) -> Vec<u8> {
        match Request::read(message) {
            Ok(Request::ListKeys) => {
                self.list_keys().await.unwrap_or_else(|_| agent::keys_answer(&[]))
            }
            Ok(Request::Bind(binding)) => {
                self.binding = match self.binding {
                    _ if binding.is_forwarding => Err("the agent has been forwarded"),
                    Err(NOT_BOUND) if binding.is_signed() => Ok(binding),
                    Err(NOT_BOUND) => Err("the server's key has not signed the session"),
                    Err(why) => Err(why),
                    Ok(_) => Err("the agent already serves another session"),
                };
                vec![if self.binding.is_ok() { agent::SUCCESS } else { agent::FAILURE }]
            }
            Ok(Request::Sign { key, data, flags }) => {
                let exchange = self.begin("sign login");
                answer_with(&exchange, self.sign_login(&exchange, key, (data, flags))).await
            }
            Ok(Request::SignCommit(commit)) => {
                let exchange = self.begin("sign commit");
                answer_with(&exchange, self.sign_commit(&exchange, commit)).await
            }
            Ok(Request::Other) | Err(_) => vec![agent::FAILURE],
        }
    }

    /// In a session, those for its host come first: a server gives up after a few wrong keys.
    async fn list_keys(&self) -> Result<Vec<u8>, Refusal> {
        let snapshot = self.sandbox.snapshot(&self.frontend.pipeline.policy);
        let access = Access::check(&snapshot, self.sandbox)?;
        let (task, mut keys) = (access.rules(), Vec::new());
        let servers =
            self.binding.iter().flat_map(|it| self.servers(&snapshot.known_hosts, &task, it));
        let servers = Vec::from_iter(servers);
        for (spec, key) in access.ssh_keys().await {
            let is_for_host = servers.iter().any(|to| spec.covers_destination(to));
            match key {
                Ok(key) => keys.push((!is_for_host, key, spec.name())),
                Err(refusal) => self.begin("list keys").refuse(&refusal, Event::refuse),
            }
        }
        keys.sort_by_key(|(is_for_others, ..)| *is_for_others);
        Ok(agent::keys_answer(&Vec::from_iter(
            keys.iter().map(|(_, key, name)| (key.public(), &***name)),
        )))
    }

    async fn sign_login(
        &self,
        exchange: &Exchange,
        public: &[u8],
        (data, flags): (&[u8], u32),
    ) -> Result<Vec<u8>, Refusal> {
        let snapshot = self.sandbox.snapshot(&self.frontend.pipeline.policy);
        let access = Access::check(&snapshot, self.sandbox)?;
        let (task, (specs, key)) = (access.rules(), find_key(&access, public).await?);
        let binding =
            self.binding.as_ref().map_err(|why| misuse(specs[0], &Unreadable::new(*why)))?;
        let user = binding.user_of_login(data, public).map_err(|why| misuse(specs[0], &why))?;

        let servers = self.servers(&snapshot.known_hosts, &task, binding).into_iter();
        let logins: Vec<_> = servers.map(|to| Login::new(to, user, "")).collect();
        let is_for_host =
            |it: &&Login| specs.iter().any(|spec| spec.covers_destination(&it.destination));
        let unknown = || {
            let (key, name) = (fingerprint(&binding.host_key), specs[0].name());
            let detail = format!(
                "upstream.known_hosts has the server's key {key} for no host of secret {name}"
            );
            Refusal::new(Reason::HostMismatch, detail)
        };
        let likeliest = logins.iter().find(is_for_host).ok_or_else(unknown)?;
        exchange.note(|event| event.set_login(likeliest));

        // Names that share a key cannot be told apart, so what holds back any of them counts.
        let mut chosen = Err(misuse(specs[0], &Unreadable::new("it is not for this user")));
        let mut asking = Vec::new();
        for login in &logins {
            task.check_user(login)
                .inspect_err(|_| exchange.note(|event| event.set_login(login)))?;
            let outcome = task.open_login(login);
            // A person who has let a connection through is not asked again for its login.
            let is_approved = |(to, tunnel): (Destination, Arc<dyn OpenStream>)| {
                to == login.destination && tunnel.claim_signature()
            };
            if let Ok(allowed) = &outcome
                && !self.tunnels().any(is_approved)
            {
                asking.extend_from_slice(allowed.rules());
            }
            if let Some(spec) = specs.iter().find(|spec| spec.covers_login(login)) {
                chosen = chosen.or(outcome.map(|allowed| (spec, allowed)));
            }
        }
        let (spec, allowed) = chosen?;
        exchange.note(|event| (event.set_login(allowed.login()), event.set_rules(allowed.rules())));
        self.approve(access, exchange, spec, &asking).await?;
        key.sign(data, flags, Some(binding)).await
    }

    async fn sign_commit(&self, exchange: &Exchange, commit: &[u8]) -> Result<Vec<u8>, Refusal> {
        let snapshot = self.sandbox.snapshot(&self.frontend.pipeline.policy);
        let access = Access::check(&snapshot, self.sandbox)?;
        let signer = access.ssh_keys().await.into_iter().find(|(spec, _)| spec.signs_commits());
        let none =
            || Refusal::new(Reason::SecretMisuse, "no secret of the task has `sign_commits`");
        let (spec, key) = signer.ok_or_else(none).and_then(|(spec, key)| Ok((spec, key?)))?;
        // No alert: `git tag -s` is an ordinary command.
        let unfit = |why| Refusal::new(Reason::ActionDenied, misuse(spec, &why).detail());
        let (data, tree) = agent::commit_to_sign(commit).map_err(unfit)?;
        exchange.note(|event| event.set_action_summary(&format!("sign commit of tree {tree}")));
        self.approve(access, exchange, spec, &[]).await?;
        Ok(agent::armoured(key.public(), &key.sign(&data, agent::RSA_SHA512, None).await?).into())
    }

    /// The rules' rates have been taken by the tunnel.
    async fn approve(
        &self,
        access: Access<'_>,
        exchange: &Exchange,
        spec: &SecretSpec,
        rules: &[Arc<Rule>],
    ) -> Result<(), Refusal> {
        let counted = access.count(&self.frontend.pipeline, exchange, &[], Upload::Tunnel, None)?;
        counted.asking(rules).approve(None).await?;
        exchange.set_secrets(vec![spec.name().clone()]);
        Ok(())
    }

    /// The servers whose key has signed the session. Those with an open tunnel come first.
    fn servers(&self, known: &KnownHosts, task: &Task, binding: &Binding) -> Vec<Destination> {
        let recipients = task.secrets().iter().flat_map(|secret| secret.to());
        let rules: Vec<_> = recipients
            .chain(task.allow())
            .chain(task.deny())
            .filter(|it| it.scheme() == Some(Scheme::Ssh))
            .collect();
        let listed =
            known.names_for(&binding.host_key).into_iter().filter_map(|it| Host::parse(&it).ok());
        let hosts = (self.tunnels().map(|(to, _)| to.host))
            .chain(rules.iter().filter_map(|rule| rule.only_host().cloned()))
            .chain(listed);
        let ports = BTreeSet::from_iter(rules.iter().filter_map(|rule| rule.port()));

        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let mut servers = Vec::new();
        for host in hosts {
            let name = host.to_string();
            for &port in &ports {
                let to = Destination { scheme: Scheme::Ssh, host: host.clone(), port };
                if !servers.contains(&to)
                    && known.vouches_for((&name, port), &binding.host_key, now)
                {
                    servers.push(to);
                }
            }
        }
        servers
    }

    fn tunnels(&self) -> impl Iterator<Item = (Destination, Arc<dyn OpenStream>)> {
        self.sandbox.account.streams().into_iter().filter_map(|it| match it.allowed_by()? {
            (_, AllowedBy::OpaqueTunnel(to)) => Some((to, it)),
            _ => None,
        })
    }

    fn begin(&self, action: &str) -> Arc<Exchange> {
        let mut event = self.sandbox.event(Kind::Request);
        event.scheme = Some(Scheme::Ssh);
        event.set_action_summary(action);
        self.frontend.pipeline.begin(self.sandbox, event)
    }
}

/// The key, with each secret that holds it. There is at least one.
async fn find_key<'a>(
    access: &Access<'a>,
    public: &[u8],
) -> Result<(Vec<&'a Arc<SecretSpec>>, Arc<SshKey>), Refusal> {
    let all = access.ssh_keys().await.into_iter().filter_map(|(spec, key)| Some((spec, key.ok()?)));
    let (specs, keys): (Vec<_>, Vec<_>) = all.filter(|(_, key)| key.public() == public).unzip();
    let unknown = || Refusal::new(Reason::ForeignCredential, "the task has no such SSH key");
    Ok((specs, keys.into_iter().next().ok_or_else(unknown)?))
}

async fn answer_with(
    exchange: &Exchange,
    signature: impl Future<Output = Result<Vec<u8>, Refusal>>,
) -> Vec<u8> {
    match exchange.unless_cut(signature).await {
        Ok(signature) => agent::signature_answer(&signature),
        Err(refusal) => {
            exchange.refuse(&refusal, Event::refuse);
            agent::explained_failure(refusal.detail())
        }
    }
}

fn misuse(spec: &SecretSpec, why: &Unreadable) -> Refusal {
    Refusal::new(Reason::SecretMisuse, format!("secret {} does not sign this: {why}", spec.name()))
}
