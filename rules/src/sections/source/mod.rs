//! A secret's `from`: where a real value is kept, or who issues it.

mod exec;
mod github;
mod google;
mod oauth;
mod read;
pub(crate) mod vault;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub use self::exec::{Exec, split_words};
pub use self::github::GitHubApp;
pub use self::google::GoogleAccount;
pub use self::oauth::OAuthClient;
pub(super) use self::read::{SHAPE, parse_field};
pub use self::vault::{VaultLogin, VaultServer};
use crate::Task;
use crate::params::stand_in;

/// The variables that name the files of AWS's credential chain.
const AWS_FILES: [&str; 4] = [
    "AWS_CONFIG_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

/// The variables that name the files of a client certificate for Vault. Either may hold the key.
const VAULT_KEYS: [&str; 4] =
    ["BAO_CLIENT_CERT", "BAO_CLIENT_KEY", "VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY"];

/// The variables that hold the credentials of that chain.
const AWS_KEYS: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
];

/// Where a real value is kept. Two equal sources give the same value with the same powers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A variable of Lazaret's own environment.
    Env(String),
    /// A whole file.
    File(PathBuf),
    /// One variable in a `.env` file.
    Dotenv {
        /// The file.
        path: PathBuf,
        /// The variable.
        name: String,
    },
    /// What a command prints.
    Exec(Exec),
    /// A secret in HashiCorp Vault or OpenBao.
    Vault {
        /// The mount, and the path below it.
        path: String,
        /// The policy's `vault` block.
        server: Arc<VaultServer>,
    },
    /// A secret in AWS Secrets Manager, by name or ARN.
    AwsSecret(String),
    /// The AWS credentials of this machine, or of one profile.
    AwsCredentials(Option<String>),
    /// An OAuth 2 access token.
    OAuth(Arc<OAuthClient>),
    /// A Google access token.
    Google(Arc<GoogleAccount>),
    /// A GitHub App's installation token.
    GitHubApp(Arc<GitHubApp>),
    /// The login for a URL, among a package manager's settings or in a `.netrc`.
    Login {
        /// The file or the variable.
        of: Box<Source>,
        /// What the login is for. It holds none itself.
        url: String,
    },
    /// One field of another source's JSON, or of a TOML file.
    Field {
        /// The source of the JSON.
        of: Box<Source>,
        /// A top-level key, or a JSON pointer.
        field: String,
    },
    /// A key that stays in the user's SSH agent, by its fingerprint or comment, or the only one.
    SshAgent(Option<String>),
}

impl Source {
    /// This source, and every source that is read for it.
    pub fn parts(&self) -> Vec<&Source> {
        let inner: Vec<&Source> = match self {
            Self::Field { of, .. } | Self::Login { of, .. } => vec![of],
            Self::Vault { server, .. } => {
                [server.login.sources(), server.client_certificate.iter().collect()].concat()
            }
            Self::OAuth(client) => client.secret.iter().chain(&client.refresh_token).collect(),
            Self::Google(account) => vec![&account.key],
            Self::GitHubApp(app) => vec![&app.key],
            _ => Vec::new(),
        };
        [self].into_iter().chain(inner.into_iter().flat_map(Self::parts)).collect()
    }

    /// What a sandbox must not read: the files that hold the value, or what it is obtained with.
    pub fn files(&self) -> Vec<PathBuf> {
        let files = self.parts().into_iter().flat_map(|part| match part {
            Self::File(path) | Self::Dotenv { path, .. } => {
                // Kubernetes writes each new value to a new folder beside the old one.
                let volume = path.parent().filter(|_| part.is_kubernetes_mount());
                vec![volume.unwrap_or(path).to_owned()]
            }
            Self::AwsSecret(_) | Self::AwsCredentials(_) => {
                [named_files(&AWS_FILES), in_home(&[".aws/config", ".aws/credentials"])].concat()
            }
            Self::Vault { server, .. } if server.login == VaultLogin::Usual => {
                in_home(&[".vault-token"])
            }
            _ => Vec::new(),
        });
        let uses_vault = self.parts().iter().any(|part| matches!(part, Self::Vault { .. }));
        let keys = if uses_vault { named_files(&VAULT_KEYS) } else { Vec::new() };
        files.chain(keys).flat_map(stand_in::paths_for).collect()
    }

    /// What a sandbox must not be given: the variables that hold the value, or what it is obtained with.
    pub fn variables(&self) -> Vec<&str> {
        let variables = self.parts().into_iter().flat_map(|part| match part {
            Self::Env(name) => vec![name.as_str()],
            Self::SshAgent(_) => vec!["SSH_AUTH_SOCK"],
            Self::AwsSecret(_) | Self::AwsCredentials(_) => AWS_KEYS.into(),
            Self::Vault { server, .. } if server.login == VaultLogin::Usual => {
                vec!["BAO_TOKEN", "VAULT_TOKEN"]
            }
            _ => Vec::new(),
        });
        variables.collect()
    }

    /// What a sandbox must not change: the files that a command names, and a secret manager's roots.
    pub fn programs(&self) -> Vec<PathBuf> {
        let files = self.parts().into_iter().flat_map(|part| match part {
            Self::Exec(exec) => exec.files().collect(),
            Self::Vault { server, .. } => {
                let named =
                    named_files(&["BAO_CACERT", "BAO_CAPATH", "VAULT_CACERT", "VAULT_CAPATH"]);
                server.ca_file.iter().cloned().chain(named).collect()
            }
            _ => Vec::new(),
        });
        files.collect()
    }

    /// Whether it depends on a parameter that still lacks its value, and so cannot be read.
    pub fn has_params(&self) -> bool {
        stand_in::is_in(&format!("{self:?}"))
    }

    /// Whether this is a file in a volume that Kubernetes updates.
    pub fn is_kubernetes_mount(&self) -> bool {
        matches!(self, Self::File(path) | Self::Dotenv { path, .. }
            if path.with_file_name("..data").is_symlink())
    }

    /// The source as one task uses it: a GitHub App that names no repository takes the task's.
    pub fn for_task(&self, task: &Task) -> Source {
        match self {
            Self::GitHubApp(app) if app.repositories.is_empty() => {
                Self::GitHubApp(Arc::new(app.for_presets(task.presets())))
            }
            other => other.clone(),
        }
    }
}

fn named_files(variables: &[&str]) -> Vec<PathBuf> {
    let named = variables.iter().filter_map(std::env::var_os).map(PathBuf::from);
    named.filter(|path| path.exists()).collect()
}

fn in_home(names: &[&str]) -> Vec<PathBuf> {
    let paths = names.iter().filter_map(|name| Some(std::env::home_dir()?.join(name)));
    paths.filter(|path| path.exists()).collect()
}

/// Says all that the source grants, since `trust` shows it.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "env:{name}"),
            Self::File(path) => write!(f, "file:{}", path.display()),
            Self::Dotenv { path, name } => write!(f, "dotenv:{}#{name}", path.display()),
            Self::Exec(exec) => write!(f, "exec:{exec}"),
            Self::Vault { path, server } => write!(f, "vault:{path}{server}"),
            Self::AwsSecret(id) => write!(f, "aws:{id}"),
            Self::AwsCredentials(None) => f.write_str("aws-credentials"),
            Self::AwsCredentials(Some(profile)) => write!(f, "aws-credentials:{profile}"),
            Self::SshAgent(None) => f.write_str("ssh-agent"),
            Self::SshAgent(Some(key)) => write!(f, "ssh-agent:{key}"),
            Self::OAuth(client) => client.fmt(f),
            Self::Google(account) => account.fmt(f),
            Self::GitHubApp(app) => app.fmt(f),
            Self::Login { of, url } => match &**of {
                Self::File(path) => write!(f, "login:{}#{url}", path.display()),
                _ => write!(f, "login:{of}#{url}"),
            },
            Self::Field { of, field } => match &**of {
                Self::Vault { path, server } => write!(f, "vault:{path}#{field}{server}"),
                Self::Exec(_) => write!(f, "{of} (field {field})"),
                _ => write!(f, "{of}#{field}"),
            },
        }
    }
}
