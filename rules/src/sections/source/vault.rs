//! The policy's `vault`: how to reach HashiCorp Vault or OpenBao.

use std::fmt;
use std::path::PathBuf;

use super::Source;
use super::read::{STORED_SHAPE, service_url};
use crate::error::{PolicyError, Result};
use crate::sections::Reader;
use crate::yaml::{Fields, Key, Node, Section, Shape};

pub(crate) const SHAPE: Shape = Shape::Section(&VAULT);

const VAULT: Section = Section {
    keys: &[
        Key::optional("address", Shape::Text, "The server's URL. Default: VAULT_ADDR."),
        Key::optional("namespace", Shape::Text, "The namespace. Default: VAULT_NAMESPACE."),
        Key::optional("ca_file", Shape::Text, "The server's roots. Default: VAULT_CACERT."),
        Key::optional(
            "client_certificate",
            Shape::Text,
            "The source of a certificate to show, in PEM.",
        ),
        Key::optional("client_key", Shape::Text, "The source of its key, unless that is with it."),
        Key::optional("token", STORED_SHAPE, "The source of a token. Default: VAULT_TOKEN."),
        Key::optional("approle", Shape::Section(&APPROLE), "Logs in with an AppRole."),
        Key::optional("kubernetes", Shape::Section(&KUBERNETES), "Logs in as the pod."),
        Key::optional("cert", Shape::Section(&CERT), "Logs in with the client certificate."),
    ],
};
const MOUNT: Key = Key::optional("mount", Shape::Text, "Its path below auth/, if not the usual.");
const APPROLE: Section = Section {
    keys: &[
        Key::required("role_id", STORED_SHAPE, "It is the source of the role's ID."),
        Key::optional("secret_id", STORED_SHAPE, "The source of the secret ID."),
        MOUNT,
    ],
};
const KUBERNETES: Section = Section {
    keys: &[
        Key::required("role", Shape::Text, "It names the role in Vault."),
        Key::optional("jwt", STORED_SHAPE, "The source of the JWT. Default: the pod's own."),
        MOUNT,
    ],
};

const CERT: Section = Section {
    keys: &[Key::optional("role", Shape::Text, "The role. Default: any that takes it."), MOUNT],
};

const POD_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/// A server, and how to log in. What is `None` comes from the usual variables.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct VaultServer {
    /// Its URL.
    pub address: Option<String>,
    /// The namespace of every request.
    pub namespace: Option<String>,
    /// Roots that are trusted for it, beside the system's.
    pub ca_file: Option<PathBuf>,
    /// The sources of a certificate to show, and of its key. With none, the usual variables name them.
    pub client_certificate: Vec<Source>,
    /// How Lazaret gets a token.
    pub login: VaultLogin,
}

/// How Lazaret gets a token for Vault.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub enum VaultLogin {
    /// The token that the `vault` command would use.
    #[default]
    Usual,
    /// A token that somebody else made.
    Token(Source),
    /// An AppRole.
    AppRole {
        /// Below `auth/`.
        mount: String,
        /// The role's ID.
        role_id: Source,
        /// The secret ID, if the role needs one.
        secret_id: Option<Source>,
    },
    /// A Kubernetes service account.
    Kubernetes {
        /// Below `auth/`.
        mount: String,
        /// The role's name.
        role: String,
        /// The account's token.
        jwt: Source,
    },
    /// The client certificate.
    Cert {
        /// Below `auth/`.
        mount: String,
        /// The role's name, unless any will do.
        role: Option<String>,
    },
}

impl VaultLogin {
    pub(super) fn sources(&self) -> Vec<&Source> {
        match self {
            Self::Usual | Self::Cert { .. } => Vec::new(),
            Self::Token(source) | Self::Kubernetes { jwt: source, .. } => vec![source],
            Self::AppRole { role_id, secret_id, .. } => {
                [role_id].into_iter().chain(secret_id).collect()
            }
        }
    }
}

pub(crate) fn read(node: &Node, reader: &Reader) -> Result<VaultServer> {
    let fields = node.fields(&VAULT)?;
    let source = |node: &Node| match Source::read_stored(node, reader)? {
        source if source.parts().iter().any(|part| matches!(part, Source::Vault { .. })) => {
            Err(node.error("what logs in to Vault cannot be kept in Vault"))
        }
        source => Ok(source),
    };
    let login = match ["token", "approle", "kubernetes", "cert"].map(|key| fields.get(key)) {
        [None, None, None, None] => VaultLogin::Usual,
        [Some(token), None, None, None] => VaultLogin::Token(source(token)?),
        [None, Some(approle), None, None] => {
            let fields = approle.fields(&APPROLE)?;
            VaultLogin::AppRole {
                mount: mount(&fields, "approle")?,
                role_id: source(fields.require("role_id")?)?,
                secret_id: fields.read("secret_id", source)?,
            }
        }
        [None, None, None, Some(cert)] => {
            let fields = cert.fields(&CERT)?;
            VaultLogin::Cert {
                mount: mount(&fields, "cert")?,
                role: fields.read("role", Node::text)?.map(Into::into),
            }
        }
        [None, None, Some(kubernetes), None] => {
            let fields = kubernetes.fields(&KUBERNETES)?;
            VaultLogin::Kubernetes {
                mount: mount(&fields, "kubernetes")?,
                role: fields.require("role")?.text()?.into(),
                jwt: fields.read("jwt", source)?.unwrap_or_else(|| Source::File(POD_TOKEN.into())),
            }
        }
        _ => {
            return Err(node
                .error("there are several ways to log in")
                .help("keep one of `token`, `approle`, `kubernetes` and `cert`"));
        }
    };
    let local = |node: &Node| match source(node)? {
        source @ (Source::File(_) | Source::Env(_)) => Ok(source),
        _ => Err(node.error("it is read for every call, so it must be `file:` or `env:`")),
    };
    let halves = [fields.read("client_certificate", local)?, fields.read("client_key", local)?];
    Ok(VaultServer {
        client_certificate: halves.into_iter().flatten().collect(),
        address: fields.read("address", |node| node.parse(service_url))?,
        namespace: fields.read("namespace", |node| node.parse(path))?,
        ca_file: fields.read("ca_file", |node| node.parse(|text| reader.path(text)))?,
        login,
    })
}

/// A path in Vault, without the slashes around it.
pub(super) fn path(text: &str) -> Result<String> {
    let path = text.trim_matches('/');
    if path.split('/').any(|part| matches!(part, "" | "." | ".."))
        || path.contains(char::is_control)
    {
        return Err(PolicyError::new("this is not a path in Vault")
            .help("write one such as secret/ci/github"));
    }
    Ok(path.into())
}

fn mount(fields: &Fields<'_>, usual: &str) -> Result<String> {
    let mount = fields.read("mount", |node| node.parse(path))?;
    Ok(mount.as_deref().map_or(usual, |mount| mount.trim_start_matches("auth/")).into())
}

/// Follows a path, and is empty where the policy has no `vault` block.
impl fmt::Display for VaultServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.iter().try_for_each(|address| write!(f, " at {address}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))?;
        self.ca_file.iter().try_for_each(|file| write!(f, " trusting {}", file.display()))?;
        self.client_certificate.iter().try_for_each(|source| write!(f, " showing {source}"))?;
        let sources: Vec<_> = self.login.sources().iter().map(ToString::to_string).collect();
        let sources = sources.join(" and ");
        match &self.login {
            VaultLogin::Usual if self.address.is_none() => Ok(()),
            VaultLogin::Usual => f.write_str(" (with your own Vault token)"),
            VaultLogin::Token(_) => write!(f, " (with the token in {sources})"),
            VaultLogin::AppRole { mount, .. } => write!(f, " (auth/{mount} with {sources})"),
            VaultLogin::Cert { mount, .. } => {
                write!(f, " (auth/{mount} with the client certificate)")
            }
            VaultLogin::Kubernetes { mount, role, .. } => {
                write!(f, " (auth/{mount} as {role} with {sources})")
            }
        }
    }
}
