//! A task's credentials that go in no request: passwords of databases, certificates and SSH keys.

use std::sync::Arc;

use lazaret_net::ClientCertificate;
use lazaret_rules::{AllowedLogin, Login, Reason, Refusal, Request, SecretSpec};
use tokio::time::Instant;

use crate::scrub::SessionMasker;
use crate::slot::{Detail, Value};
use crate::task_secrets::TaskSecret;
use crate::{Keyring, Receipt, Secret, SshKey};

/// What Lazaret logs in to a database with. It must go nowhere but to the verified server.
#[non_exhaustive]
pub struct DatabaseLogin {
    /// The rule's user, or the one that Vault has leased in its place.
    pub user: Arc<str>,
    /// `None` if the task has no password for it.
    pub password: Option<Secret>,
    /// The certificate to show.
    pub certificate: Option<ClientCertificate>,
    /// The names of the secrets that those are.
    pub secrets: Vec<Arc<str>>,
    /// Keeps the password out of what the server sends.
    pub masker: SessionMasker,
    /// For [`Keyring::answered`].
    pub receipt: Receipt,
}

impl Keyring {
    /// Whether a client must show a placeholder for this login.
    pub fn has_password_for(&self, login: &Login) -> bool {
        self.for_login(login).any(|grant| !grant.spec.is_private_key())
    }

    /// Refuses a password that is not a placeholder for this login. It touches no real value.
    pub fn inspect_password(&self, login: &Login, shown: &[u8]) -> Result<(), Refusal> {
        let passwords = || self.for_login(login).filter(|grant| !grant.spec.is_private_key());
        if passwords().next().is_none()
            || passwords().any(|grant| grant.placeholder.as_bytes() == shown)
        {
            return Ok(());
        }
        let names: Vec<_> = passwords().map(|grant| &**grant.spec.name()).collect();
        let takes = format!("this login takes only the placeholder in {}", names.join(" or "));
        Err(match self.grants.find(shown).find(|(_, grant)| !grant.spec.covers_login(login)) {
            Some((_, other)) => Refusal::new(
                Reason::SecretMisuse,
                format!("secret {} is for another place; {takes}", other.spec.name()),
            ),
            None => {
                Refusal::new(Reason::ForeignCredential, format!("the password is wrong: {takes}"))
            }
        })
    }

    /// The real credentials for a login, whose client has shown this placeholder or needed none.
    pub async fn database_login(
        &self,
        allowed: &AllowedLogin,
        shown: &[u8],
    ) -> Result<DatabaseLogin, Refusal> {
        let login = allowed.login();
        if self.grants.has_unread() {
            self.grants.load_where(|spec| spec.covers_login(login)).await;
        }
        let password = self
            .for_login(login)
            .find(|it| !it.spec.is_private_key() && it.placeholder.as_bytes() == shown);
        let certificate = self.for_login(login).find(|it| it.spec.is_client_certificate());
        let value = password.map(TaskSecret::whole_value).transpose()?;
        Ok(DatabaseLogin {
            user: match &value {
                Some(Value { detail: Detail::User(leased), .. }) => leased.clone(),
                _ => login.user.as_str().into(),
            },
            password: value.map(|value| value.parts[0].clone()),
            certificate: certificate.map(TaskSecret::certificate).transpose()?,
            secrets: password.iter().chain(&certificate).map(|it| it.spec.name().clone()).collect(),
            masker: SessionMasker::of(password.map(|it| it.slot().history()).unwrap_or_default()),
            receipt: Receipt(Instant::now()),
        })
    }

    /// The certificate to show for a request, with its secret's name. Call [`Self::load_for`] first.
    pub fn certificate_for(
        &self,
        request: &Request,
    ) -> Result<Option<(Arc<str>, ClientCertificate)>, Refusal> {
        if !self.grants.has_certificates {
            return Ok(None);
        }
        let fits = |it: &&TaskSecret| {
            it.spec.is_client_certificate() && it.is_set() && it.spec.covers(request)
        };
        let grant = self.grants.near(&request.destination().host).find(fits);
        grant.map(|grant| Ok((grant.spec.name().clone(), grant.certificate()?))).transpose()
    }

    /// Its SSH keys, or why each cannot be used.
    pub async fn ssh_keys(&self) -> Vec<(&Arc<SecretSpec>, Result<Arc<SshKey>, Refusal>)> {
        if self.grants.has_unread() {
            self.grants.load_where(SecretSpec::is_ssh_key).await;
        }
        let keys = self.grants.iter().filter(|grant| grant.spec.is_ssh_key() && grant.is_set());
        keys.map(|grant| (&grant.spec, grant.ssh_key())).collect()
    }

    /// Whether one of those is set, and signs commits.
    pub fn signs_commits(&self) -> bool {
        self.grants.iter().any(|grant| grant.spec.signs_commits() && grant.is_set())
    }

    /// Keeps the secrets that are read on demand fresh, and their leases running, for a while longer.
    pub fn keep_in_use(&self) {
        self.grants.has_unread();
    }

    fn for_login<'a>(&'a self, login: &'a Login) -> impl Iterator<Item = &'a TaskSecret> {
        let near = self.grants.near(&login.destination.host);
        near.filter(|grant| grant.spec.covers_login(login) && grant.is_set())
    }
}
