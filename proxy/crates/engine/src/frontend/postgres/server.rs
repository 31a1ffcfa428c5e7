//! Lazaret's own login at the server, and cancelling there.

use std::time::Duration;

use lazaret_net::{ClientCertificate, Net, Stream, Target};
use lazaret_protocols::postgres::{self, Fields, Opening, Startup, TLS_REQUEST};
use lazaret_rules::{Destination, Reason, Refusal};
use lazaret_vault::{DatabaseLogin, Secret};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use zeroize::Zeroizing;

use super::progress::{READ_ONLY_SETTING, changes_reading};
use super::relay::read_message;

const TIMEOUT: Duration = Duration::from_secs(30);
/// For each message of the login, and for all that the client is then shown.
const MAX_GREETING: usize = 256 << 10;

const OK: u32 = 0;
const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

/// What the server sends between accepting a login and being ready.
#[derive(Default)]
pub(super) struct Greeting {
    pub(super) messages: Vec<u8>,
    /// What a cancel request must show.
    pub(super) key: Vec<u8>,
    pub(super) reads_unusually: bool,
}

/// Why there is no session.
pub(super) struct Failure {
    pub(super) refusal: Refusal,
    /// The server's own error, masked, whose code tells a client whether to try again.
    pub(super) answer: Option<Vec<u8>>,
}

struct Conversation<'a> {
    stream: &'a mut Box<dyn Stream>,
    credentials: &'a DatabaseLogin,
}

impl Failure {
    pub(super) fn is_of_credentials(&self) -> bool {
        let code = self.answer.as_ref().and_then(|it| Fields(&it[postgres::HEAD..]).of_error(b'C'));
        code.is_some_and(|code| code.starts_with(b"28"))
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, answer: None }
    }
}

/// Only one byte is read before the handshake, so nothing can be slipped in ahead of it.
pub(super) async fn secure(
    net: &Net,
    mut stream: Box<dyn Stream>,
    to: &Destination,
    certificate: Option<&ClientCertificate>,
) -> Result<Box<dyn Stream>, Refusal> {
    let ask = async {
        stream.write_all(&TLS_REQUEST).await?;
        stream.flush().await?;
        stream.read_u8().await
    };
    match timeout(TIMEOUT, ask).await.map_err(late)?.map_err(broken)? {
        b'S' => net.secure(stream, to, certificate).await,
        _ => {
            let detail = format!("{} offers no TLS, and Lazaret logs in only over that", to.host);
            Err(Refusal::new(Reason::UpstreamTls, detail))
        }
    }
}

pub(super) async fn log_in(
    stream: &mut Box<dyn Stream>,
    mut startup: Startup,
    credentials: &DatabaseLogin,
    is_read_only: bool,
) -> Result<Greeting, Failure> {
    if is_read_only {
        // The last one counts, and `RESET` returns to it.
        startup.settings.push((READ_ONLY_SETTING.into(), "on".into()));
    }
    let mut server = Conversation { stream, credentials };
    let talk = async {
        server.send(&startup.to_bytes()).await?;
        server.authenticate().await?;
        server.greeting(is_read_only).await
    };
    timeout(TIMEOUT, talk).await.map_err(late)?
}

/// Returns once the server has acted on it.
pub(super) async fn cancel(
    net: &Net,
    target: &Target,
    to: &Destination,
    key: &[u8],
) -> Result<(), Refusal> {
    let mut stream = secure(net, net.open(target).await?, to, None).await?;
    let ask = async {
        stream.write_all(&Opening::cancel_request(key)).await?;
        stream.flush().await?;
        stream.read(&mut [0]).await
    };
    timeout(TIMEOUT, ask).await.map(drop).map_err(late)
}

impl Conversation<'_> {
    async fn authenticate(&mut self) -> Result<(), Failure> {
        let (method, challenge) = self.request().await?;
        match (method, &challenge[..]) {
            (OK, _) => return Ok(()),
            (CLEARTEXT, _) => self.answer(&[self.password()?.expose(), &[0]]).await?,
            (MD5, &[a, b, c, d]) => {
                let hash = md5_hash(
                    self.credentials.user.as_bytes(),
                    self.password()?.expose(),
                    [a, b, c, d],
                );
                self.answer(&[hash.as_bytes(), &[0]]).await?;
            }
            (SASL, names)
                if names.split(|byte| *byte == 0).any(|it| it == SCRAM_SHA_256.as_bytes()) =>
            {
                self.scram().await?
            }
            _ => {
                return Err(
                    fault("it asks for a kind of login other than SCRAM or a password").into()
                );
            }
        }
        self.expect(OK).await.map(drop)
    }

    async fn scram(&mut self) -> Result<(), Failure> {
        let mut scram = ScramSha256::new(self.password()?.expose(), ChannelBinding::unsupported());
        let length = (scram.message().len() as u32).to_be_bytes();
        self.answer(&[SCRAM_SHA_256.as_bytes(), &[0], &length, scram.message()]).await?;
        let challenge = self.expect(SASL_CONTINUE).await?;
        // Deriving the key takes milliseconds, on purpose.
        let derived = tokio::task::spawn_blocking(move || scram.update(&challenge).map(|()| scram));
        let unfit = || fault("its part of SCRAM is wrong");
        let mut scram = derived.await.ok().and_then(Result::ok).ok_or_else(unfit)?;
        self.answer(&[scram.message()]).await?;
        Ok(scram.finish(&self.expect(SASL_FINAL).await?).map_err(|_| unfit())?)
    }

    async fn greeting(&mut self, must_be_read_only: bool) -> Result<Greeting, Failure> {
        let messages = postgres::message(b'R', &[&OK.to_be_bytes()]);
        let (mut greeting, mut is_read_only) =
            (Greeting { messages, ..Greeting::default() }, false);
        while greeting.messages.len() < MAX_GREETING {
            let (tag, body) = self.receive().await?;
            greeting.messages.extend(postgres::message(tag, &[&body]));
            match tag {
                b'K' => greeting.key = body,
                b'S' => {
                    greeting.reads_unusually |= changes_reading(&body);
                    is_read_only |= body == [READ_ONLY_SETTING, "\0on\0"].concat().as_bytes();
                }
                b'Z' if is_read_only || !must_be_read_only => return Ok(greeting),
                b'Z' => {
                    return Err(fault(
                        "it does not confirm a read-only session, as PostgreSQL 14 and later do",
                    )
                    .into());
                }
                _ => {}
            }
        }
        Err(fault("its greeting has no end").into())
    }

    fn password(&self) -> Result<Secret, Refusal> {
        let detail =
            "the server asks for a password, and no secret of the task has this login in its `to`";
        self.credentials
            .password
            .clone()
            .ok_or_else(|| Refusal::new(Reason::SecretUnavailable, detail))
    }

    async fn expect(&mut self, step: u32) -> Result<Vec<u8>, Failure> {
        match self.request().await? {
            (found, data) if found == step => Ok(data),
            _ => Err(fault("it has left out a step of the login").into()),
        }
    }

    async fn request(&mut self) -> Result<(u32, Vec<u8>), Failure> {
        let (tag, body) = self.receive().await?;
        let mut fields = Fields(&body);
        let step = fields.number().ok().filter(|_| tag == b'R');
        Ok((step.ok_or_else(|| fault("it does not answer as PostgreSQL does"))?, fields.0.into()))
    }

    async fn receive(&mut self) -> Result<(u8, Vec<u8>), Failure> {
        let (tag, mut body) = read_message(self.stream, MAX_GREETING).await.map_err(broken)?;
        if tag != b'E' {
            return Ok((tag, body));
        }
        self.credentials.masker.mask(&mut body);
        let code = Fields(&body).of_error(b'C').filter(|it| it.len() == 5).unwrap_or_default();
        let refusal =
            fault(&format!("it refuses the login, with SQLSTATE {}", code.escape_ascii()));
        Err(Failure { refusal, answer: Some(postgres::message(tag, &[&body])) })
    }

    async fn answer(&mut self, parts: &[&[u8]]) -> Result<(), Refusal> {
        self.send(&Zeroizing::new(postgres::message(b'p', parts))).await
    }

    async fn send(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        self.stream.write_all(bytes).await.map_err(broken)?;
        self.stream.flush().await.map_err(broken)
    }
}

fn fault(what: &str) -> Refusal {
    Refusal::new(Reason::UpstreamProtocol, format!("cannot log in to the server: {what}"))
}

fn broken(error: std::io::Error) -> Refusal {
    fault(&error.to_string())
}

fn late(_: tokio::time::error::Elapsed) -> Refusal {
    Refusal::new(Reason::UpstreamTimeout, format!("the server did not answer within {TIMEOUT:?}"))
}
