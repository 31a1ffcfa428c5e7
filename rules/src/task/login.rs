//! The decision on a login, and on each statement of a database's session.

use std::sync::Arc;

use lazaret_protocols::sql::{Kinds, Statements};

use super::{Route, Task};
use crate::{Destination, Host, Login, Reason, Refusal, Rule, Scheme, SecretSpec};

const DYNAMIC_HINT: &str = ", which is code whose SQL cannot be read; \
    a rule admits it only by name, as in sql: {statements: [\"*\", dynamic]}";

/// A login that the policy allows.
#[derive(Clone, Debug)]
pub struct AllowedLogin {
    login: Login,
    route: Route,
    rules: Vec<Arc<Rule>>,
    /// The `deny` rules with `sql` that apply to it.
    denials: Vec<Arc<Rule>>,
    /// The names of the secrets that it may use.
    secrets: Vec<Arc<str>>,
    admitted: Kinds,
    denied: Kinds,
}

impl Task {
    /// The way to a server that a `postgres` rule names, once [`Self::open_tunnel`] has let it open.
    pub fn postgres_route(&self, host: &Host, port: u16) -> Option<Route> {
        self.allow.endpoints(host).find(|rule| rule.serves(Scheme::Postgres, port))?;
        let destination = Destination { scheme: Scheme::Postgres, host: host.clone(), port };
        Some(Route::for_connection(&self.restrictions, destination))
    }

    /// Allows the login, or says why not.
    pub fn open_login(&self, login: &Login) -> Result<AllowedLogin, Refusal> {
        let Destination { host, port, scheme } = &login.destination;
        self.open_tunnel(host, *port)?;
        self.restrictions.refuse_by(
            self.restrictions.deny.wholesale(host).find(|it| it.guards(*scheme, *port)),
        )?;
        let denials: Vec<_> = self.restrictions.deny.for_login(login).cloned().collect();
        self.restrictions.refuse_by(denials.iter().find(|rule| rule.statements().is_none()))?;
        let rules: Vec<_> = self.allow.for_login(login).cloned().collect();
        if rules.is_empty() {
            return Err(self.not_allowed(match scheme {
                Scheme::Postgres => "this user and database on this host",
                _ => "this user on this host",
            }));
        }
        let all = |rules: &[Arc<Rule>]| rules.iter().fold(Kinds::NONE, |all, it| all | it.kinds());
        let denied = all(&denials);
        Ok(AllowedLogin {
            login: login.clone(),
            route: Route::for_connection(&self.restrictions, login.destination.clone()),
            secrets: self.secrets_for_login(login).map(|secret| secret.name().clone()).collect(),
            admitted: all(&rules),
            denied: if denials.is_empty() { denied } else { denied | Kinds::DYNAMIC },
            rules,
            denials,
        })
    }

    /// Refuses a login by the `deny` rules that name its user.
    pub fn check_user(&self, login: &Login) -> Result<(), Refusal> {
        let names_user = |rule: &&Arc<Rule>| rule.login().is_some_and(|it| it.user.is_some());
        self.restrictions.refuse_by(self.restrictions.deny.for_login(login).find(names_user))
    }

    /// Whether a session that began under an older policy can go on, and under which rules.
    pub fn recheck_login(&self, old: &AllowedLogin) -> Result<AllowedLogin, Refusal> {
        let new = self.open_login(&old.login)?;
        let is_kept = |secret: &Arc<str>| new.secrets.contains(secret);
        if (new.is_read_only(), new.has_sql()) == (old.is_read_only(), old.has_sql())
            && old.secrets.iter().all(is_kept)
        {
            return Ok(new);
        }
        Err(Refusal::new(
            Reason::Overloaded,
            "the policy has changed what this session may do; connect again",
        ))
    }

    fn secrets_for_login(&self, login: &Login) -> impl Iterator<Item = &Arc<SecretSpec>> {
        self.secrets.iter().filter(|secret| secret.covers_login(login))
    }

    /// Whether its sandboxes get an SSH agent.
    pub fn has_ssh_keys(&self) -> bool {
        self.secrets.iter().any(|secret| secret.is_ssh_key())
    }
}

impl AllowedLogin {
    /// The login.
    pub fn login(&self) -> &Login {
        &self.login
    }

    /// The proof that its server may be resolved and dialled.
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// The rules that allow it. There is at least one.
    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    /// Whether nothing but reads is left, so that the server must refuse all writes too.
    pub fn is_read_only(&self) -> bool {
        (self.admitted - self.denied - Kinds::READS).is_empty()
    }

    /// Reads a text: with the parser if a rule has `sql`, and otherwise by its words.
    pub fn read(&self, text: &[u8]) -> Result<Statements, Refusal> {
        let read = if self.has_sql() { Statements::parse(text) } else { Statements::scan(text) };
        read.map_err(|cause| {
            Refusal::bad_request(format!("the statement cannot be checked: {cause}"))
        })
    }

    fn has_sql(&self) -> bool {
        self.rules.iter().chain(&self.denials).any(|rule| rule.statements().is_some())
    }

    /// Refuses statements unless each of their kinds has a rule.
    pub fn check(&self, statements: &Statements) -> Result<(), Refusal> {
        let (kinds, by) = (statements.kinds, self.rules[0].origin());
        if statements.touches_passwords {
            return Err(Refusal::action(
                "no role's password can be set or read through Lazaret",
                by,
            ));
        }
        if kinds.intersects(self.denied) {
            let applies = |rule: &&Arc<Rule>| kinds.intersects(rule.kinds() | Kinds::DYNAMIC);
            self.route.restrictions().refuse_by(self.denials.iter().find(applies))?;
        }
        let missing = kinds - self.admitted;
        if !missing.is_empty() {
            let (task, hint) =
                (&self.route.restrictions().task, missing.intersects(Kinds::DYNAMIC));
            let hint = if hint { DYNAMIC_HINT } else { "" };
            let detail =
                format!("task {task} does not allow statements of the kind {missing}{hint}");
            return Err(Refusal::new(Reason::NotAllowed, detail).with_rule(by.clone()));
        }
        if statements.lifts_read_only && self.is_read_only() {
            return Err(Refusal::action(
                "the session is read-only, and that cannot be changed",
                by,
            ));
        }
        if statements.runs_after_commit && self.is_read_only() {
            return Err(self.after_commit());
        }
        Ok(())
    }

    /// The refusal of a statement that follows a commit before the server has answered that.
    pub fn after_commit(&self) -> Refusal {
        let detail = "in a read-only session, what follows COMMIT must be sent by itself";
        Refusal::action(detail, self.rules[0].origin())
    }

    /// The rules whose conditions apply to statements of these kinds.
    pub fn rules_for(&self, kinds: Kinds) -> impl Iterator<Item = &Arc<Rule>> {
        let may_be = if kinds.intersects(Kinds::DYNAMIC) { Kinds::ALL } else { kinds };
        self.rules.iter().filter(move |rule| rule.kinds().intersects(may_be))
    }
}
