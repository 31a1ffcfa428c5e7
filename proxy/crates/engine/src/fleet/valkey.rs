//! Where Valkey is, and how to log in.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use http::uri::Authority;
use lazaret_net::{ClientCertificate, Endpoint};
use zeroize::Zeroizing;

const DEFAULT_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// A Valkey or Redis server, read from `redis[s]://[USER@]HOST[:PORT][/DATABASE]`, or the primary
/// that Sentinels name, from `redis[s]+sentinel://[USER@]HOST[:PORT],…/NAME[/DATABASE]`.
#[derive(Clone)]
pub struct Valkey {
    pub(super) endpoint: Endpoint,
    pub(super) sentinels: Option<Sentinels>,
    pub(super) user: Option<String>,
    pub(super) database: u16,
    is_tls: bool,
    /// The password, where there is no file.
    pub password: Option<Zeroizing<String>>,
    /// A file with the password. It is read at each connection, so that it can be rotated.
    pub password_file: Option<PathBuf>,
    /// Roots to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Files that hold a certificate to show, and its key. They are read at each connection too.
    pub certificate_files: Vec<PathBuf>,
    /// A file with the Sentinels' own password, if they ask for one.
    pub sentinel_password_file: Option<PathBuf>,
}

#[derive(Clone)]
pub(super) struct Sentinels {
    /// Never empty.
    pub(super) endpoints: Vec<Endpoint>,
    pub(super) primary_name: String,
}

/// Why Valkey cannot be used. It never holds the password.
#[derive(Debug, thiserror::Error)]
#[error("cannot use Valkey: {0}")]
pub struct FleetError(pub(super) String);

impl FleetError {
    pub(super) fn from(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl Valkey {
    /// Whether connections to it are encrypted.
    pub fn is_tls(&self) -> bool {
        self.is_tls
    }

    /// Whether Sentinels say where it is.
    pub fn has_sentinels(&self) -> bool {
        self.sentinels.is_some()
    }

    pub(super) async fn current_password(&self) -> Result<Option<Zeroizing<String>>, FleetError> {
        Ok(read_secret_file(self.password_file.as_deref()).await?.or_else(|| self.password.clone()))
    }

    pub(super) async fn current_sentinel_password(
        &self,
    ) -> Result<Option<Zeroizing<String>>, FleetError> {
        read_secret_file(self.sentinel_password_file.as_deref()).await
    }

    pub(super) async fn current_certificate(
        &self,
    ) -> Result<Option<ClientCertificate>, FleetError> {
        let mut pem = Zeroizing::new(String::new());
        for path in &self.certificate_files {
            pem.extend(
                read_secret_file(Some(path)).await?.iter().flat_map(|text| [text.as_str(), "\n"]),
            );
        }
        let read = (!pem.is_empty()).then(|| ClientCertificate::from_pem(&pem));
        read.transpose().map_err(|error| FleetError(format!("the client certificate: {error}")))
    }

    pub(super) fn endpoint_at(&self, place: &str) -> Result<Endpoint, FleetError> {
        endpoint(self.is_tls, place, DEFAULT_PORT)
    }
}

async fn read_secret_file(path: Option<&Path>) -> Result<Option<Zeroizing<String>>, FleetError> {
    let Some(path) = path else { return Ok(None) };
    let unreadable =
        |cause: &dyn fmt::Display| FleetError(format!("cannot read {}: {cause}", path.display()));
    let bytes = Zeroizing::new(tokio::fs::read(path).await.map_err(|e| unreadable(&e))?);
    let text = lazaret_rules::decode_text(&bytes).map_err(|e| unreadable(&e))?;
    match text.trim() {
        "" => Err(unreadable(&"it is empty")),
        password => Ok(Some(Zeroizing::new(password.to_owned()))),
    }
}

fn endpoint(is_tls: bool, place: &str, default_port: u16) -> Result<Endpoint, FleetError> {
    let authority: Authority = place.trim().parse().map_err(|_| malformed())?;
    let scheme = if is_tls { "https" } else { "http" };
    let url = match authority == authority.host() {
        true => format!("{scheme}://{authority}:{default_port}"),
        false => format!("{scheme}://{authority}"),
    };
    Endpoint::parse(&url).map_err(FleetError::from)
}

fn malformed() -> FleetError {
    FleetError::from(
        "expected a URL such as redis://valkey:6379, rediss://user@valkey/2 or \
         redis+sentinel://first,second,third/primary-name",
    )
}

impl FromStr for Valkey {
    type Err = FleetError;

    fn from_str(url: &str) -> Result<Self, FleetError> {
        let parts = url.trim().split_once("://").filter(|_| !url.contains('?'));
        let (scheme, rest) = parts.ok_or_else(malformed)?;
        let scheme = scheme.to_ascii_lowercase();
        let server_scheme = scheme.strip_suffix("+sentinel");
        let is_tls = match server_scheme.unwrap_or(&scheme) {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            _ => return Err(malformed()),
        };
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if user.contains(':') {
            return Err(FleetError::from(
                "other users could read a password in the URL\n\
                 help: use --valkey-password-file or LAZARET_VALKEY_PASSWORD",
            ));
        }
        let (places, path) = rest.split_once('/').unwrap_or((rest, ""));
        let mut path = path.split('/').filter(|part| !part.is_empty());
        let sentinels = server_scheme.map(|_| {
            let endpoints = places.split(',').map(|place| endpoint(is_tls, place, SENTINEL_PORT));
            let primary_name = path.next().ok_or_else(malformed)?.into();
            Ok(Sentinels { endpoints: endpoints.collect::<Result<_, _>>()?, primary_name })
        });
        let sentinels = sentinels.transpose()?;
        let database = match (path.next(), path.next()) {
            (None, _) => 0,
            (Some(number), None) => number.parse().map_err(|_| malformed())?,
            _ => return Err(malformed()),
        };
        Ok(Self {
            endpoint: match &sentinels {
                Some(sentinels) => sentinels.endpoints[0].clone(),
                None => endpoint(is_tls, places, DEFAULT_PORT)?,
            },
            sentinels,
            user: Some(user.to_owned()).filter(|user| !user.is_empty()),
            database,
            is_tls,
            password: None,
            password_file: None,
            ca_file: None,
            certificate_files: Vec::new(),
            sentinel_password_file: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn url_gives_the_place_the_user_and_the_database() {
        let plain: Valkey = "redis://store".parse().unwrap();
        assert_eq!(
            (plain.endpoint.authority(), plain.is_tls, plain.database),
            ("store:6379", false, 0)
        );
        let full: Valkey = "VALKEYS://me@[::1]:7000/2".parse().unwrap();
        assert_eq!(
            (full.endpoint.authority(), full.is_tls, full.database),
            ("[::1]:7000", true, 2)
        );
        assert_eq!(full.user.as_deref(), Some("me"));
    }

    #[test]
    fn url_lists_the_sentinels_and_names_the_primary() {
        let valkey: Valkey = "rediss+sentinel://me@a, [::1]:7000/main/2".parse().unwrap();
        let Sentinels { endpoints, primary_name } = valkey.sentinels.unwrap();
        let places: Vec<_> = endpoints.iter().map(Endpoint::authority).collect();
        assert_eq!((&places[..], &*primary_name), (&["a:26379", "[::1]:7000"][..], "main"));
        assert_eq!((valkey.is_tls, valkey.database), (true, 2));
        assert!("redis+sentinel://a".parse::<Valkey>().is_err());
    }

    #[test]
    fn faulty_url_is_refused_without_being_quoted() {
        for url in ["redis://:hush@a", "hush", "http://hush", "redis://a/hush", "redis://a?p=hush"]
        {
            assert!(!url.parse::<Valkey>().err().unwrap().to_string().contains("hush"), "{url}");
        }
    }
}
