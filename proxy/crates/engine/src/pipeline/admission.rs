//! The steps that requests and opaque tunnels share: revocation, then limits, then approval.
//!
//! Each consumes the one before, and the last gives access to the network.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lazaret_net::Net;
use lazaret_rules::{
    Allowed, AllowedLogin, Login, Reason, Refusal, Request, Rule, SecretSpec, Task,
};
use lazaret_vault::{Keyring, SshKey};

use super::metered::fields_size;
use super::{Pipeline, approval};
use crate::caller::{AllowedBy, Caller, Shares};
use crate::exchange::{Exchange, UploadLimits};
use crate::snapshot::{Grant, Snapshot};

/// The sandbox is neither revoked nor expired, and its task is in the policy.
pub(crate) struct Access<'a> {
    snapshot: &'a Snapshot,
    sandbox: &'a Caller,
    grant: &'a Grant,
    shares: Option<Arc<Shares>>,
    /// Whether it already counts against the rates of its task and its tool.
    is_rated: bool,
}

/// The request or tunnel is within the rates, and tied to the upload budgets.
pub(crate) struct Counted<'a> {
    access: Access<'a>,
    exchange: &'a Exchange,
    /// Those of the rules that allowed it which ask a person.
    asking: Vec<Arc<Rule>>,
}

/// A person has approved it, if a rule asks for that.
pub(crate) struct Approved<'a>(Access<'a>);

/// What a request or a tunnel is known to send before any of it has gone.
pub(crate) enum Upload<'a> {
    /// A head, and a body of at least this size.
    Request(&'a Request, u64),
    Tunnel,
}

impl<'a> Access<'a> {
    pub(crate) fn check(snapshot: &'a Snapshot, sandbox: &'a Caller) -> Result<Self, Refusal> {
        sandbox.account.check_access()?;
        let grant = snapshot.grant(sandbox.scope())?;
        Ok(Self {
            snapshot,
            sandbox,
            grant,
            shares: sandbox.account.shares(&grant.task),
            is_rated: false,
        })
    }

    /// The policy's rules for the sandbox, with those that a person granted.
    pub(crate) fn rules(&self) -> Cow<'a, Arc<Task>> {
        self.sandbox.rules(self.grant)
    }

    pub(super) fn inspect_keys(&self, allowed: &Allowed) -> Result<(), Refusal> {
        self.grant.keyring.inspect(allowed)
    }

    pub(crate) fn has_password_for(&self, login: &Login) -> bool {
        self.grant.keyring.has_password_for(login)
    }

    pub(crate) fn inspect_password(&self, login: &Login, shown: &[u8]) -> Result<(), Refusal> {
        self.grant.keyring.inspect_password(login, shown)
    }

    pub(crate) async fn ssh_keys(
        &self,
    ) -> Vec<(&'a Arc<SecretSpec>, Result<Arc<SshKey>, Refusal>)> {
        self.grant.keyring.ssh_keys().await
    }

    /// For what has already been counted by [`Self::take_rates`].
    pub(crate) fn already_rated(self) -> Self {
        Self { is_rated: true, ..self }
    }

    /// Reading a body costs time whatever the rules then say, so the limits come before it.
    pub(super) fn admit_reading(
        &mut self,
        pipeline: &Pipeline,
        exchange: &Exchange,
        size: u64,
    ) -> Result<(), Refusal> {
        self.check_load(pipeline)?;
        self.limit_uploads(exchange, size)?;
        self.take_rates(&[])?;
        self.is_rated = true;
        Ok(())
    }

    fn check_load(&self, pipeline: &Pipeline) -> Result<(), Refusal> {
        if pipeline.monitor.audit.is_backlogged() {
            let detail = "the audit trail cannot be written, or not fast enough";
            return Err(Refusal::new(Reason::Overloaded, detail));
        }
        let most = pipeline.max_streams.load(Ordering::Relaxed);
        if self.sandbox.account.open.lock().len() > most {
            let detail = format!("the sandbox already has {most} requests open");
            return Err(Refusal::new(Reason::Overloaded, detail));
        }
        Ok(())
    }

    pub(crate) fn take_rates(&self, rules: &[Arc<Rule>]) -> Result<(), Refusal> {
        let rate = |grant: &Grant| grant.task.limits().rate.filter(|_| !self.is_rated);
        if let Some(tool) = &self.sandbox.tool {
            tool.budget.take_rates(&[], rate(self.grant))?;
        }
        self.sandbox
            .account
            .budget
            .take_rates(rules, rate(self.snapshot.grant(self.sandbox.task())?))?;
        let shares = self.shares.iter().filter(|_| !self.is_rated);
        shares.flat_map(|it| it.iter()).try_for_each(|(budget, it)| budget.take_rates(&[], it.rate))
    }

    /// Ties what it sends to the upload budgets, and refuses it if `at_least` is known not to fit.
    fn limit_uploads(&self, exchange: &Exchange, at_least: u64) -> Result<(), Refusal> {
        let task = self.snapshot.grant(self.sandbox.task())?.task.limits().upload;
        let tool = self.sandbox.tool.as_ref().and(self.grant.task.limits().upload);
        exchange.limit_uploads(UploadLimits { task, tool, shares: self.shares.clone() }, at_least)
    }

    /// Counts what `rules` have allowed. `allowed_by` lets a later policy be asked again,
    /// unless it is over in a moment.
    pub(crate) fn count(
        self,
        pipeline: &Pipeline,
        exchange: &'a Exchange,
        rules: &[Arc<Rule>],
        upload: Upload<'_>,
        allowed_by: Option<AllowedBy>,
    ) -> Result<Counted<'a>, Refusal> {
        self.check_load(pipeline)?;
        let (head, body) = match upload {
            // Data leaves as well in a URL or a header as in a body.
            Upload::Request(request, body) => (head_size(request), body),
            Upload::Tunnel => (0, 1),
        };
        self.limit_uploads(exchange, head.saturating_add(body))?;

        self.take_rates(rules)?;
        self.sandbox.budgets().for_each(|budget| budget.count_admitted());
        exchange.spend_upload(head)?;
        exchange.set_allowed_by(allowed_by);
        Ok(Counted { access: self, exchange, asking: Vec::new() }.asking(rules))
    }
}

impl<'a> Counted<'a> {
    /// What Lazaret's own lookups need, which come before any judge or person is asked.
    pub(super) fn grant(&self) -> &'a Grant {
        self.access.grant
    }

    /// Has these rules ask, in place of those that were counted.
    pub(crate) fn asking(self, rules: &[Arc<Rule>]) -> Self {
        Self { asking: rules.iter().filter(|rule| rule.asks()).cloned().collect(), ..self }
    }

    pub(super) fn asks(&self) -> bool {
        !self.asking.is_empty()
    }

    pub(crate) async fn approve(self, query: Option<&str>) -> Result<Approved<'a>, Refusal> {
        let Self { access, exchange, asking } = self;
        if let Some(first) = asking.first() {
            // Boxed, so that the many requests that never wait do not carry its state.
            let answer = Box::pin(approval::wait(
                exchange,
                &asking,
                query,
                access.grant.task.approval_timeout(),
            ));
            answer.await.map_err(|refusal| refusal.with_rule(first.origin().clone()))?;
        }
        Ok(Approved(access))
    }
}

impl<'a> Approved<'a> {
    pub(crate) fn net(&self) -> &'a Arc<Net> {
        &self.0.snapshot.net
    }

    pub(crate) fn keyring_for(&self, _: &AllowedLogin) -> &'a Keyring {
        self.keyring()
    }

    /// Not offered to tunnels, since nothing that is carried unread may get a secret.
    pub(super) fn keyring(&self) -> &'a Keyring {
        &self.0.grant.keyring
    }
}

fn head_size(request: &Request) -> u64 {
    let target = request.path().len() + request.query().map_or(0, str::len);
    (request.method().as_str().len() + target + fields_size(request.headers())) as u64
}
