//! The way to a server, from the policy and from the variables of the `vault` command.

use std::path::PathBuf;

use lazaret_net::{Client, ClientCertificate, Endpoint};
use lazaret_rules::{Host, Source, VaultServer};

use crate::source::call::{Answer, Request};
use crate::source::{Problem, Stores, Text, private_keys, variable};

/// The variables that Lazaret does not obey, and what to do instead.
const NOT_OBEYED: [(&str, &str); 5] = [
    ("SKIP_VERIFY", "the certificate is verified, so set VAULT_CACERT"),
    ("HEADERS", "go through Vault Agent"),
    ("HTTP_PROXY", "set `upstream.proxy`"),
    ("PROXY_ADDR", "set `upstream.proxy`"),
    ("SRV_LOOKUP", "name the server itself"),
];

pub(super) enum Route {
    /// With the sources of a certificate to show, which are read for each call.
    Network(Client, Endpoint, Vec<Source>),
    Socket(PathBuf),
}

impl Route {
    pub(super) fn to(settings: &VaultServer, client: &Client) -> Result<Route, Problem> {
        for (name, advice) in NOT_OBEYED {
            if setting(name).is_some_and(|on| !["0", "false"].contains(&&*on.to_lowercase())) {
                tracing::warn!("VAULT_{name} is not obeyed; {advice}");
            }
        }
        let usual = || setting("AGENT_ADDR").or_else(|| setting("ADDR"));
        let address = settings.address.clone().or_else(usual).ok_or_else(|| {
            Problem::because("no server is named; set VAULT_ADDR, or `address` under `vault`")
        })?;
        if let Some(path) = address.strip_prefix("unix://") {
            return Ok(Route::Socket(path.into()));
        }
        let endpoint = Endpoint::parse(&address)
            .map_err(|error| Problem::from(error).within("VAULT_ADDR or VAULT_AGENT_ADDR"))?;
        if !endpoint.is_confidential() {
            tracing::warn!("Vault at {endpoint} is reached without TLS");
        }
        let mut client = with_roots(settings, client)?;
        if let Some(name) = setting("TLS_SERVER_NAME") {
            let unfit = |_| Problem::because("VAULT_TLS_SERVER_NAME is not a host's name");
            client = client.expecting(Host::parse(&name).map_err(unfit)?);
        }
        let has_tls = address.to_lowercase().starts_with("https:");
        let certificate = match &settings.client_certificate[..] {
            [] if has_tls => usual_certificate(),
            sources => sources.to_vec(),
        };
        if !certificate.is_empty() && !has_tls {
            return Err(Problem::because(
                "a client certificate needs an address that begins with https://",
            ));
        }
        Ok(Route::Network(client, endpoint, certificate))
    }

    pub(super) async fn send(&self, request: Request) -> Result<Answer, Problem> {
        match self {
            Route::Network(client, endpoint, sources) => {
                let certificate = certificate_in(sources)
                    .await
                    .map_err(|it| it.within("the client certificate"))?;
                request.send(&client.showing(certificate), endpoint).await
            }
            Route::Socket(path) => request.send_to_socket(path).await,
        }
    }
}

/// A variable of Vault's or OpenBao's command, by what follows its prefix.
pub(super) fn setting(name: &str) -> Option<String> {
    variable(&[&format!("VAULT_{name}"), &format!("BAO_{name}")])
}

async fn certificate_in(sources: &[Source]) -> Result<Option<ClientCertificate>, Problem> {
    let mut halves = Vec::new();
    for source in sources {
        halves.push(Stores::default().read(source, false).await?.text);
    }
    let text = Text::new(halves.iter().map(|half| half.as_str()).collect::<Vec<_>>().join("\n"));
    (!sources.is_empty()).then(|| private_keys::client_certificate(&text)).transpose()
}

fn with_roots(settings: &VaultServer, client: &Client) -> Result<Client, Problem> {
    if let Some(file) = settings.ca_file.clone().or_else(|| setting("CACERT").map(PathBuf::from)) {
        return client.trusting(&file).map_err(Problem::because);
    }
    if let Some(pem) = setting("CACERT_BYTES") {
        return client.trusting_pem("VAULT_CACERT_BYTES", &pem).map_err(Problem::because);
    }
    let Some(folder) = setting("CAPATH") else { return Ok(client.clone()) };
    let entries =
        std::fs::read_dir(folder).map_err(|error| Problem::from(error).within("VAULT_CAPATH"))?;
    let mut files = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
    files.try_fold(client.clone(), |client, file| client.trusting(&file)).map_err(Problem::because)
}

/// The variables may be left over, and a server that needs a certificate says so.
fn usual_certificate() -> Vec<Source> {
    let files = ["CLIENT_CERT", "CLIENT_KEY"].into_iter().map_while(setting);
    let files: Vec<_> = files.map(std::path::PathBuf::from).collect();
    if let Some(missing) = files.iter().find(|file| !file.exists()) {
        tracing::warn!(
            "Vault is shown no client certificate: {} does not exist",
            missing.display()
        );
        return Vec::new();
    }
    files.into_iter().map(Source::File).collect()
}
