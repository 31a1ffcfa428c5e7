//! A request that a person may approve or grant. Its text comes from a sandbox.

use jiff::Timestamp;
use lazaret_admin::Saved;
use lazaret_rules::{KeyValues, printable};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize, Serialize)]
pub(super) struct Approval {
    pub(super) id: String,
    pub(super) time: Timestamp,
    task: String,
    sandbox: String,
    tool: Option<String>,
    pub(super) held: bool,
    method: String,
    url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    action_summary: Option<String>,
    rule: String,
    expires: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) can_save: bool,
    #[serde(default, skip_serializing_if = "KeyValues::is_empty")]
    params: KeyValues,
    #[serde(default, skip_serializing_if = "KeyValues::is_empty")]
    labels: KeyValues,
}

pub(super) enum Answer {
    Once,
    ForSandbox,
    Rule(String),
    Deny,
    /// With a rule in place of the question's own.
    Save(Saved, Option<String>),
}

impl Approval {
    pub(super) fn how_to_answer(can_save: bool) -> String {
        let saving =
            if can_save { "; --project, --everywhere and --never are remembered" } else { "" };
        format!(
            "lazaret: answer with `lazaret approve ID`, and --for-sandbox, --rule RULE or --deny{saving}"
        )
    }

    pub(super) fn describe(&self) -> String {
        let Self { id, task, sandbox, method, url, rule, .. } = self;
        let now = Timestamp::now();
        let state = match self.expires.filter(|_| self.held) {
            Some(end) => format!("waiting, {} left", span(end.as_second() - now.as_second())),
            None if self.held => "waiting".into(),
            None => format!("refused {} ago", span(now.as_second() - self.time.as_second())),
        };
        let tool = self.tool.as_ref().map(|tool| format!(", tool {tool}")).unwrap_or_default();
        let rule =
            if rule.is_empty() { "no rule is that narrow; give one with --rule" } else { rule };
        let action = self.action_summary.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        let values = [&self.params, &self.labels].into_iter().filter(|values| !values.is_empty());
        let values: String = values.map(|values| format!(", {values}")).collect();
        let lines = [
            format!("{id}  {state}"),
            format!("  {method} {url}{action}"),
            format!("  from sandbox {sandbox}, task {task}{tool}{values}"),
            format!("  {}: {rule}", if self.held { "held by" } else { "to grant" }),
        ];
        lines.iter().map(|line| format!("{}\n", printable(line))).collect()
    }

    pub(super) fn json(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string(self)? + "\n")
    }

    /// What an answer did.
    pub(super) fn outcome(&self, answer: &Answer) -> String {
        let Self { sandbox, method, url, .. } = self;
        let rule = if let Answer::Rule(rule) | Answer::Save(_, Some(rule)) = answer {
            rule
        } else {
            &self.rule
        };
        let line = match (answer, self.held) {
            (Answer::Once, _) => format!("approved once: {method} {url}"),
            (Answer::Save(Saved::ForProject, _), _) => format!("allowed in this project: {rule}"),
            (Answer::Save(Saved::Everywhere, _), _) => format!("allowed in every project: {rule}"),
            (Answer::Save(Saved::Never, _), _) => format!("denied in every project: {rule}"),
            (Answer::Deny, true) => format!("denied: {method} {url}"),
            (Answer::Deny, false) => format!("dismissed: {method} {url}"),
            (_, true) => format!("approved for sandbox {sandbox}: {rule}"),
            (_, false) => format!("granted to sandbox {sandbox}, from its next request: {rule}"),
        };
        format!("{}\n", printable(&line))
    }
}

impl Answer {
    pub(super) fn body(&self) -> Value {
        match self {
            Self::Once => json!({"answer": "once"}),
            Self::ForSandbox => json!({"answer": "sandbox"}),
            Self::Rule(rule) => json!({"answer": "sandbox", "rule": rule}),
            Self::Deny => json!({"answer": "deny"}),
            Self::Save(Saved::ForProject, rule) => json!({"answer": "project", "rule": rule}),
            Self::Save(Saved::Everywhere, rule) => json!({"answer": "everywhere", "rule": rule}),
            Self::Save(Saved::Never, rule) => json!({"answer": "never", "rule": rule}),
        }
    }
}

fn span(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", seconds / 60),
    }
}
