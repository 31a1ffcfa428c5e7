//! A named policy, ready to decide.

mod checks;
mod content;
mod decide;
mod doubts;
mod login;
mod lookup;
mod overlap;
mod params;
mod probe;
mod route;
mod tunnel;

use std::sync::Arc;
use std::time::Duration;

pub use decide::Allowed;
pub use login::AllowedLogin;
pub(crate) use overlap::check_no_way_round;
pub use probe::Probe;
pub(crate) use route::Restrictions;
pub use route::Route;
pub use tunnel::{OpaqueTunnel, Tunnel};

use crate::Isolation;
use crate::action::TaskActions;
use crate::base_url::Provider;
use crate::error::{PolicyError, Result};
use crate::rule::{ParsedRule, Role, RuleSet};
use crate::sections::templates::Template;
use crate::sections::withheld::Withheld;
use crate::{
    Files, GitHost, Host, KeyValues, Limits, MonitorSpec, Origin, Publish, Request, Rule,
    SecretSpec, Service, SharedLimit, Tool,
};

const DEFAULT_APPROVAL_TIMEOUT: Duration = Duration::from_secs(120);

/// What the sandboxes of one task may do, with its presets folded in.
#[derive(Clone, Debug)]
pub struct Task {
    pub(crate) name: Arc<str>,
    pub(crate) allow: Arc<RuleSet>,
    pub(crate) restrictions: Arc<Restrictions>,
    pub(crate) presets: Vec<String>,
    /// The built-in ones among them, and where each was asked for.
    pub(crate) providers: Vec<(Arc<Provider>, Origin)>,
    pub(crate) secrets: Vec<Arc<SecretSpec>>,
    pub(crate) git_hosts: Vec<GitHost>,
    pub(crate) withheld: Withheld,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) files: Files,
    pub(crate) redacts_dotenv: bool,
    pub(crate) background: Arc<RuleSet>,
    pub(crate) nested: bool,
    pub(crate) isolation: Isolation,
    pub(crate) limits: Limits,
    pub(crate) shared_limits: Arc<[SharedLimit]>,
    /// Set while its parameters have only stand-ins.
    pub(crate) template: Option<Arc<Template>>,
    pub(crate) values: KeyValues,
    pub(crate) actions: TaskActions,
    pub(crate) services: Vec<Service>,
    pub(crate) publish: Vec<Publish>,
    pub(crate) tools: Vec<Arc<Tool>>,
    pub(crate) tools_only: bool,
    /// What admits unlisted names under `mode: observe`.
    pub(crate) observer: Option<Arc<Rule>>,
    pub(crate) approval_timeout: Option<Duration>,
    pub(crate) monitor: MonitorSpec,
}

impl Task {
    /// A task that allows nothing.
    pub(crate) fn empty(restrictions: Restrictions) -> Self {
        Self {
            name: restrictions.task.clone(),
            allow: Arc::default(),
            restrictions: Arc::new(restrictions),
            presets: Vec::new(),
            providers: Vec::new(),
            secrets: Vec::new(),
            git_hosts: Vec::new(),
            withheld: Withheld::default(),
            env: Vec::new(),
            files: Files::default(),
            redacts_dotenv: false,
            background: Arc::default(),
            nested: false,
            isolation: Isolation::default(),
            limits: Limits::default(),
            shared_limits: Arc::default(),
            template: None,
            values: KeyValues::default(),
            actions: TaskActions::default(),
            services: Vec::new(),
            publish: Vec::new(),
            tools: Vec::new(),
            tools_only: false,
            observer: None,
            approval_timeout: None,
            monitor: MonitorSpec::default(),
        }
    }

    /// A task of the same name that allows nothing.
    pub(crate) fn emptied(&self) -> Self {
        Self::empty(Restrictions {
            task: self.name.clone(),
            deny: RuleSet::default(),
            upstream: Arc::default(),
        })
    }

    /// The same task with one more `allow` rule, which a person granted. Every `deny` still wins.
    pub fn granting(&self, rule: &str) -> Result<Arc<Self>> {
        let rule = ParsedRule::parse(rule)?.finish(Role::Allow, &Origin::flag("approval"))?;
        let rules = self.allow().iter().cloned().chain([Arc::new(rule)]);
        let task = Self { allow: Arc::new(RuleSet::granting(rules)), ..self.clone() };
        check_no_way_round(&task)?;
        Ok(Arc::new(task))
    }

    /// The task's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The `allow` rules: the task's own, then its presets'.
    pub fn allow(&self) -> &[Arc<Rule>] {
        self.allow.all()
    }

    /// The `deny` rules: the task's own, then its presets'.
    pub fn deny(&self) -> &[Arc<Rule>] {
        self.restrictions.deny.all()
    }

    /// The names of the presets that the task uses.
    pub fn presets(&self) -> &[String] {
        &self.presets
    }

    /// The secrets whose placeholders a sandbox holds.
    pub fn secrets(&self) -> &[Arc<SecretSpec>] {
        &self.secrets
    }

    /// The code hosts of the task's presets, once for each secret that git could use there.
    pub fn git_hosts(&self) -> &[GitHost] {
        &self.git_hosts
    }

    /// The variables that the policy sets, as written.
    pub fn env(&self) -> &[(String, String)] {
        &self.env
    }

    /// The changes to the sandbox's view of the files.
    pub fn files(&self) -> &Files {
        &self.files
    }

    /// Whether a hidden dotenv file shows its harmless values.
    pub fn redacts_dotenv(&self) -> bool {
        self.redacts_dotenv
    }

    /// Whether `background` lists this request, given by its method and URL, or else all of its host.
    pub fn is_background(&self, host: &Host, request: Option<(&str, &str)>) -> bool {
        if self.background.all().is_empty() {
            return false;
        }
        let request = request.and_then(|(method, url)| Request::from_line(method, url).ok());
        self.background.wholesale(host).next().is_some()
            || request.as_ref().map(Request::facts).is_some_and(|facts| {
                self.background.candidates(host, facts).any(|rule| rule.touches_head(facts))
            })
    }

    /// Whether the command may make user namespaces of its own.
    pub fn nested(&self) -> bool {
        self.nested
    }

    /// Which kernel its commands run on.
    pub fn isolation(&self) -> Isolation {
        self.isolation
    }

    /// Each sandbox's budgets.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The budgets that its sandboxes share with others.
    pub fn shared_limits(&self) -> &Arc<[SharedLimit]> {
        &self.shared_limits
    }

    /// Whether the answers of models must be counted, for its own limits or shared ones.
    pub fn counts_tokens(&self) -> bool {
        self.all_limits().any(Limits::counts_tokens)
    }

    pub(crate) fn limits_spend(&self) -> bool {
        self.all_limits().any(|limits| limits.spend.is_some())
    }

    fn all_limits(&self) -> impl Iterator<Item = &Limits> {
        self.shared_limits.iter().map(|shared| &shared.limits).chain([&self.limits])
    }

    /// The host's services that a sandbox may reach.
    pub fn services(&self) -> &[Service] {
        &self.services
    }

    /// The sandbox's ports that appear on the host's loopback.
    pub fn publish(&self) -> &[Publish] {
        &self.publish
    }

    /// The task's tools, in the file's order.
    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    /// The tool of this name.
    pub fn tool(&self, name: &str) -> Result<&Arc<Tool>> {
        let found = self.tools.iter().find(|tool| **tool.name() == *name);
        found.ok_or_else(|| {
            PolicyError::unknown("tool", name, self.tools.iter().map(|t| &**t.name()))
        })
    }

    /// Whether every command must name a tool.
    pub fn tools_only(&self) -> bool {
        self.tools_only
    }

    /// Whether names that no `allow` rule lists are let through.
    pub fn observes(&self) -> bool {
        self.observer.is_some()
    }

    /// How long a request waits for a person's answer.
    pub fn approval_timeout(&self) -> Duration {
        self.approval_timeout.unwrap_or(DEFAULT_APPROVAL_TIMEOUT)
    }

    /// When the monitor steps in.
    pub fn monitor(&self) -> &MonitorSpec {
        &self.monitor
    }

    /// A host that has rules keeps to them, or observing would lift their methods and paths.
    pub(crate) fn observer_of(&self, host: &Host) -> Option<&Arc<Rule>> {
        let is_unlisted = || host.name().is_some() && self.allow.endpoints(host).next().is_none();
        self.observer.as_ref().filter(|_| is_unlisted())
    }
}
