//! PostgreSQL. The client logs in with a placeholder, Lazaret logs in to the server, and each
//! statement is decided on its way there.

mod answers;
mod client;
mod gate;
mod prepared;
mod progress;
mod refusal;
mod relay;
mod requests;
mod server;

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use lazaret_monitor::Event;
use lazaret_net::{Net, Stream, Target};
use lazaret_protocols::postgres::{Opening, Startup};
use lazaret_protocols::sql::{Kinds, Statements};
use lazaret_rules::{AllowedLogin, Destination, Host, Login, Reason, Refusal, Scheme};
use lazaret_vault::SessionMasker;
use tokio::sync::broadcast;

use self::client::Client;
use self::gate::Gate;
use self::progress::Progress;
use self::relay::{End, Relay};
use self::server::{Failure, Greeting};
use super::Frontend;
use super::inspect::connect_event;
use super::peeked::PeekedStream;
use crate::caller::{AllowedBy, Caller};
use crate::exchange::{Direction, Exchange};
use crate::identity::SandboxId;
use crate::pipeline::{Access, MeteredReader, Upload};

/// For the last words to a client that is cut off, and for cancelling what it had begun.
pub(crate) const FAREWELL_TIMEOUT: Duration = Duration::from_secs(5);

/// Tells the statements that wait for a person of each cancel request, by its sandbox and its key.
pub(super) struct Cancels(broadcast::Sender<(SandboxId, Vec<u8>)>);

/// A connection to the server that is logged in.
struct Upstream {
    stream: Box<dyn Stream>,
    greeting: Greeting,
    allowed: AllowedLogin,
    masker: SessionMasker,
    place: (Arc<Net>, Target),
}

impl Default for Cancels {
    fn default() -> Self {
        Self(broadcast::Sender::new(64))
    }
}

impl Frontend {
    /// Serves a connection to a server that a `postgres` rule names.
    pub(super) async fn serve_postgres(
        &self,
        sandbox: Arc<Caller>,
        stream: PeekedStream,
        host: Host,
        port: u16,
    ) {
        let to = Destination { scheme: Scheme::Postgres, host, port };
        let mut event = connect_event(&sandbox, &to.host, port);
        event.set_destination(&to);
        let (mut client, opening) = match Client::accept(stream, &self.tls, &to.host).await {
            Ok(opened) => opened,
            Err(End::Closed) => return,
            Err(End::Refused(refusal)) => {
                event.refuse(&refusal);
                return self.record(event);
            }
        };
        match opening {
            Opening::Startup(startup) => {
                let login = Login::new(to, &startup.user, &startup.database);
                event.set_login(&login);
                self.serve_session(&sandbox, event, client, (login, startup)).await;
            }
            Opening::Cancel(key) => {
                event.set_action_summary("cancel");
                let exchange = self.pipeline.begin(&sandbox, event);
                if let Err(refusal) = exchange.unless_cut(self.cancel(&exchange, &to, key)).await {
                    exchange.refuse(&refusal, Event::refuse);
                }
                client.close(&[]).await;
            }
            Opening::Tls | Opening::GssEncryption => {}
        }
    }

    /// Tells a client that has spoken this protocol why its connection is refused.
    pub(super) async fn refuse_postgres(
        &self,
        stream: PeekedStream,
        host: &Host,
        event: &mut Event,
        refusal: &Refusal,
    ) {
        if let Ok((mut client, opening)) = Client::accept(stream, &self.tls, host).await {
            if let (Opening::Startup(startup), Some(to)) = (opening, event.destination()) {
                event.set_login(&Login::new(to, &startup.user, &startup.database));
            }
            client.close(&refusal::fatal(refusal, event.id)).await;
        }
    }

    async fn serve_session(
        &self,
        sandbox: &Arc<Caller>,
        event: Event,
        mut client: Client,
        (login, startup): (Login, Startup),
    ) {
        let shown = match self.ask_for_placeholder(sandbox, &mut client, (&login, &startup)).await {
            // psql first tries with no password, and only then asks for one.
            Err(End::Closed) => return,
            Err(End::Refused(refusal)) => Err(refusal),
            Ok(shown) => Ok(shown),
        };
        let (id, exchange) = (event.id, self.pipeline.begin(sandbox, event));
        let log_in = async { Ok(self.log_in(&exchange, (&login, startup), &shown?).await) };
        let (refusal, answer) = match exchange.unless_cut(log_in).await {
            Ok(Ok(upstream)) => return self.carry(&exchange, client, upstream).await,
            Ok(Err(Failure { refusal, answer })) => (refusal, answer),
            Err(refusal) => (refusal, None),
        };
        exchange.refuse(&refusal, Event::refuse);
        drop(exchange);
        client.close(&answer.unwrap_or_else(|| refusal::fatal(&refusal, id))).await;
    }

    /// Empty where the task has no password for the login.
    async fn ask_for_placeholder(
        &self,
        sandbox: &Caller,
        client: &mut Client,
        (login, startup): (&Login, &Startup),
    ) -> Result<Vec<u8>, End> {
        let snapshot = sandbox.snapshot(&self.pipeline.policy);
        let access = Access::check(&snapshot, sandbox)?;
        access.rules().open_login(login)?;
        client.send(&startup.negotiation().unwrap_or_default()).await?;
        match access.has_password_for(login) {
            true => client.password().await,
            false => Ok(Vec::new()),
        }
    }

    async fn log_in(
        &self,
        exchange: &Exchange,
        (login, mut startup): (&Login, Startup),
        shown: &[u8],
    ) -> Result<Upstream, Failure> {
        let sandbox = exchange.sandbox();
        let snapshot = sandbox.snapshot(&self.pipeline.policy);
        let access = Access::check(&snapshot, sandbox)?;
        let allowed = access.rules().open_login(login)?;
        exchange.note(|event| event.set_rules(allowed.rules()));
        access.inspect_password(login, shown)?;
        if startup.sets_role() {
            allowed.check(&Statements::of_kinds(Kinds::SET_ROLE))?;
        }
        let allowed_by = AllowedBy::Login(Box::new(allowed.clone()));
        // A rule's rate and its question are for each statement.
        let counted =
            access.count(&self.pipeline, exchange, &[], Upload::Tunnel, Some(allowed_by))?;
        exchange.count(Direction::Up, startup.to_bytes().len())?;
        let approved = counted.approve(None).await?;

        let (net, keyring) = (approved.net(), approved.keyring_for(&allowed));
        let credentials = keyring.database_login(&allowed, shown).await?;
        let target = net.locate(allowed.route()).await?;
        let (stream, peer) = net.open_without_linger(&target).await?;
        exchange.set_peer(peer);
        let mut stream =
            server::secure(net, stream, &login.destination, credentials.certificate.as_ref())
                .await?;
        exchange.set_secrets(credentials.secrets.clone());
        startup.user = credentials.user.to_string();
        let greeting =
            server::log_in(&mut stream, startup, &credentials, allowed.is_read_only()).await;
        if greeting.as_ref().is_err_and(Failure::is_of_credentials) {
            keyring.answered(credentials.receipt, StatusCode::UNAUTHORIZED, &credentials.secrets);
        }
        Ok(Upstream {
            stream,
            greeting: greeting?,
            allowed,
            masker: credentials.masker,
            place: (net.clone(), target),
        })
    }

    /// Carries messages both ways until the server closes, or the session is cut.
    async fn carry(&self, exchange: &Exchange, client: Client, upstream: Upstream) {
        let Upstream { stream, greeting, allowed, masker, place: (net, target) } = upstream;
        let _session = self.database_sessions.token();
        let (from_client, to_client) = tokio::io::split(client.into_stream());
        let (from_server, to_server) = tokio::io::split(stream);
        let from_client = MeteredReader { reader: from_client, exchange, direction: Direction::Up };
        let from_server =
            MeteredReader { reader: from_server, exchange, direction: Direction::Down };
        let (up, mut down) = (
            Relay::new(from_client, to_server, None),
            Relay::new(from_server, to_client, Some(&masker)),
        );
        down.put(&greeting.messages);
        let (to, is_read_only) = (allowed.login().destination.clone(), allowed.is_read_only());
        let (gate, progress) =
            (Gate::new(self, exchange, allowed, &greeting.key), Progress::new(&greeting));

        exchange.allow_silence(true);
        let requests = async {
            let outcome = requests::carry(up, gate, &progress).await;
            exchange.allow_silence(false);
            outcome
        };
        let both = async {
            tokio::select! {
                biased;
                Err(End::Refused(refusal)) = requests => Err(refusal),
                outcome = answers::carry(&mut down, &progress, is_read_only) => match outcome {
                    Err(End::Refused(refusal)) => Err(refusal),
                    _ => Ok(()),
                },
            }
        };
        let outcome = exchange.unless_cut(both).await;
        let _ = outcome.as_ref().map_err(|refusal| exchange.cut(refusal.clone()));
        let refusal = exchange.why_cut();
        let last_words = refusal
            .map(|it| refusal::fatal(it, exchange.note(|event| event.id)))
            .unwrap_or_default();
        // The server would finish, and commit, what a sandbox began before it was cut off. With its
        // connection reset first, it cannot report the cancelling, and so runs nothing that follows.
        let mut down = down.without_source();
        let cancel = async {
            if refusal.is_some() && progress.is_busy() {
                let _ = server::cancel(&net, &target, &to, &greeting.key).await;
            }
        };
        let farewell = async { tokio::join!(down.close(&last_words), cancel) };
        let _ = tokio::time::timeout(FAREWELL_TIMEOUT, farewell).await;
    }

    /// The server's own key passes through, so any replica can carry the request.
    async fn cancel(
        &self,
        exchange: &Exchange,
        to: &Destination,
        key: Vec<u8>,
    ) -> Result<(), Refusal> {
        let sandbox = exchange.sandbox();
        let snapshot = sandbox.snapshot(&self.pipeline.policy);
        let access = Access::check(&snapshot, sandbox)?;
        let gone = || Refusal::new(Reason::NotAllowed, format!("the policy no longer allows {to}"));
        let route = access.rules().postgres_route(&to.host, to.port).ok_or_else(gone)?;
        let _ = self.cancels.0.send((sandbox.id().clone(), key.clone()));
        let counted = access.count(&self.pipeline, exchange, &[], Upload::Tunnel, None)?;
        exchange.count(Direction::Up, key.len())?;
        let net = counted.approve(None).await?.net();
        server::cancel(net, &net.locate(&route).await?, to, &key).await
    }
}
