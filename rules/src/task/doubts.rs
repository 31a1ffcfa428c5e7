//! Where a task's rules on actions do less than their author may think.

use super::Task;
use crate::error::Warning;
use crate::rule::HostPattern;
use crate::{Host, Rule};

const SSH_PORT: u16 = 22;
const CODE_HOSTS: [&str; 3] = ["github.com", "api.github.com", "gitlab.com"];
const MODEL_PATHS: [&str; 3] = ["/v1/messages", "/chat/completions", "/v1/responses"];

impl Task {
    /// One line on the presets that reach a model or can push, with no key to narrow that.
    pub fn missing_guards(&self) -> Option<String> {
        let first_preset = |needs_guard: &dyn Fn(&Rule) -> bool| {
            let rules = self.with_tools().flat_map(|task| task.allow());
            rules.filter(|rule| needs_guard(rule)).find_map(|rule| rule.origin().builtin_preset())
        };
        let pushes = |rule: &Rule| {
            ["/git-receive-pack", "/git-*-pack"].iter().any(|it| rule.to_string().ends_with(it))
        };
        let model = first_preset(&|rule| self.llm().is_none() && rule.api().is_some());
        let push = first_preset(&|rule| self.push().is_none() && pushes(rule));
        let model =
            model.map(|name| (format!("{name} can fetch any URL for the sandbox"), "`llm: {}`"));
        let push = push.map(|name| (format!("{name} takes any push, also to main"), "`push: {}`"));
        let (risks, keys): (Vec<_>, Vec<_>) = model.into_iter().chain(push).unzip();
        let (risks, keys) = (risks.join(", and "), keys.join(" and "));
        (!keys.is_empty()).then(|| format!("{risks}; to stop that, give task {} {keys}", self.name))
    }

    pub(crate) fn doubts(&self) -> Vec<Warning> {
        let of_task = |task: &Self| {
            let doubt = |rule: &Rule| {
                task.moot(rule).or_else(|| task.unseen(rule)).or_else(|| wide_mcp(rule))
            };
            let doubts = task
                .allow()
                .iter()
                .filter_map(|rule| Some(Warning::new(rule.origin(), doubt(rule)?)));
            doubts.collect::<Vec<_>>()
        };
        self.with_tools().flat_map(of_task).collect()
    }

    fn moot(&self, rule: &Rule) -> Option<String> {
        if let Some(broader) =
            self.allow.making_sql_moot(rule).filter(|it| !rule.has_conditions() && !it.asks())
        {
            return Some(format!(
                "`sql` refuses nothing that `{broader}` ({}) allows",
                broader.origin()
            ));
        }
        let key = rule.content()?.key();
        // A narrower rule adds its judge or its question to the broader one, and `when` its rate.
        let adds = rule.asks() || rule.judge().is_some() || key == "when" && rule.has_conditions();
        // GitHub's presets have always been combined with wider rules for its API.
        let is_githubs = key == "graphql" && rule.origin().is_builtin();
        let broader = self.allow.making_moot(rule).filter(|_| !adds && !is_githubs)?;
        Some(format!("`{key}` refuses nothing that `{broader}` ({}) allows", broader.origin()))
    }

    fn unseen(&self, rule: &Rule) -> Option<String> {
        if rule.is_opaque() {
            let covers = |name: &&str| {
                Host::parse(name).is_ok_and(|it| rule.host().covers(&HostPattern::Exact(it)))
            };
            let may_push = || {
                rule.is_ssh()
                    || rule.port() == Some(SSH_PORT)
                    || rule.port() == Some(443) && CODE_HOSTS.iter().any(covers)
            };
            return (self.push().is_some() && may_push())
                .then(|| format!("`push` cannot see a push through `{rule}`"));
        }
        let is_unmarked =
            self.guards_models() && rule.api().is_none() && !rule.origin().is_builtin();
        let is_known = || rule.only_host().is_some_and(|host| self.must_read(host, 443));
        (is_unmarked
            && MODEL_PATHS.iter().any(|end| rule.path_prefix().ends_with(end))
            && !is_known())
        .then(|| {
            format!(
                "if `{rule}` is a model API, give it `api`, or it is neither checked nor counted"
            )
        })
    }

    pub(crate) fn with_tools(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.tools.iter().map(|tool| &**tool.task()))
    }
}

fn wide_mcp(rule: &Rule) -> Option<String> {
    rule.content()?.mcp.as_ref().filter(|_| !rule.names_one_path())?;
    Some("`mcp` with a wildcard also opens the other APIs there to GET, and to a POST that looks like MCP; write the server's path".into())
}
