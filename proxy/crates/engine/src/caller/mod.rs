//! Who is calling: a sandbox, or one tool of it.

mod access_state;
mod account;
mod active;
mod approvals;
mod budget;
mod history;
mod listing_room;
mod shared_budgets;
pub(crate) mod shared_usage;
mod spending;
mod stream;

use std::borrow::Cow;
use std::sync::Arc;

use lazaret_monitor::{Event, EventId, Kind, Trace, Verdict};
use lazaret_rules::Task;

pub(crate) use self::access_state::AccessState;
pub(crate) use self::account::{Account, ConnectionPermit};
pub(crate) use self::active::ActiveAccounts;
pub use self::approvals::{Answer, AnswerError, Question};
pub(crate) use self::budget::Budget;
pub(crate) use self::listing_room::ListingShare;
pub(crate) use self::shared_budgets::{SharedBudget, SharedBudgets, Shares};
pub(crate) use self::spending::{Amount, Exhausted};
pub(crate) use self::stream::{AllowedBy, OpenStream};
use crate::identity::{Attributes, SandboxId};
use crate::snapshot::{CurrentPolicy, Grant, Snapshot};

/// One running instance of a task, as the proxy knows it.
pub struct Caller {
    pub(crate) account: Arc<Account>,
    pub(crate) tool: Option<Arc<ToolRun>>,
    trace: Trace,
}

/// One command of a tool. It has the tool's rules and secrets in place of the task's, and spends
/// from its own budget as well as the sandbox's.
pub(crate) struct ToolRun {
    pub(crate) name: Arc<str>,
    scope: Arc<str>,
    pub(crate) call: EventId,
    pub(crate) budget: Budget,
}

impl Caller {
    pub(crate) fn new(account: Account) -> Self {
        Self { account: Arc::new(account), tool: None, trace: Trace::default() }
    }

    /// Its id, as in the audit trail.
    pub fn id(&self) -> &SandboxId {
        &self.account.id
    }

    /// The name of its task.
    pub fn task(&self) -> &Arc<str> {
        &self.account.task
    }

    /// The values of its task's `params`, and its labels.
    pub fn attributes(&self) -> &Attributes {
        &self.account.attributes
    }

    /// The policy in force, with its task made for its values.
    pub(crate) fn snapshot(&self, policy: &CurrentPolicy) -> Arc<Snapshot> {
        let Account { task, attributes, last_instance, .. } = &*self.account;
        policy.load_full().for_values(task, &attributes.params, last_instance)
    }

    /// The name under which its rules and secrets are found: `TASK`, or `TASK/TOOL`.
    pub fn scope(&self) -> &Arc<str> {
        self.tool.as_ref().map_or(self.task(), |tool| &tool.scope)
    }

    /// Where its events stand in a harness's trace.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// The scope that one of its events, or of its tools', came from.
    pub(crate) fn scope_of(&self, event: &Event) -> Arc<str> {
        event.tool.as_ref().map_or_else(|| self.task().clone(), |tool| self.scope_of_tool(tool))
    }

    /// The budgets that it spends from: its tool's, if it runs one, and the sandbox's.
    pub(crate) fn budgets(&self) -> impl Iterator<Item = &Budget> {
        self.tool.iter().map(|tool| &tool.budget).chain([&self.account.budget])
    }

    /// The policy's rules for it, with those that a person granted.
    pub(crate) fn rules<'a>(&self, grant: &'a Grant) -> Cow<'a, Arc<Task>> {
        self.account.approvals.granted.applied_to(&grant.task)
    }

    fn scope_of_tool(&self, tool: &str) -> Arc<str> {
        format!("{}/{tool}", self.task()).into()
    }

    /// The same sandbox, running one command of a tool.
    pub fn running_tool(&self, tool: &str) -> Arc<Self> {
        let scope = self.scope_of_tool(tool);
        let tool = Arc::new(ToolRun {
            name: tool.into(),
            scope,
            call: EventId::generate(),
            budget: Budget::default(),
        });
        Arc::new(Self {
            account: self.account.clone(),
            tool: Some(tool),
            trace: self.trace.clone(),
        })
    }

    /// The same caller, with its events placed in a harness's trace.
    pub fn traced(&self, trace: Trace) -> Arc<Self> {
        Arc::new(Self { account: self.account.clone(), tool: self.tool.clone(), trace })
    }

    /// Something that this sandbox begins now, and that is allowed until noted otherwise.
    pub fn event(&self, kind: Kind) -> Event {
        Event {
            task: Some(self.task().clone()),
            sandbox: Some(self.id().0.clone()),
            tool: self.tool.as_ref().map(|tool| tool.name.clone()),
            call: self.tool.as_ref().map(|tool| tool.call),
            params: self.attributes().params.clone(),
            labels: self.attributes().labels.clone(),
            trace: self.trace.clone(),
            ..Event::new(kind, Verdict::Allow)
        }
    }
}
