//! The policy's `tests`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::commands;
use crate::error::{PolicyError, Result};
use crate::yaml::{Fields, Key, Node, Section, Shape};
use crate::{KeyValues, Origin, Probe, Reason, Refusal, Request, Rule, Task, Tool, policy, tool};

pub(super) const SHAPE: Shape = Shape::List(&Shape::Section(&TEST));

const TEST: Section = Section {
    keys: &[
        Key::optional("task", Shape::Text, "The task, unless the policy has only one."),
        Key::optional("params", Shape::Named(&Shape::Scalar), "The values of the task's `params`."),
        Key::optional("tool", Shape::Text, "It is the tool that makes the request or command."),
        Key::optional("request", Shape::Text, "It is a method and a URL."),
        Key::optional("headers", Shape::Named(&Shape::Scalar), "The request's headers."),
        Key::optional("body", Shape::Text, "The request's body, or the SQL for a postgres URL."),
        Key::optional("push", Shape::Text, "In place of a body, a git push: main, +main or :main."),
        Key::optional("command", commands::WORDS, "A command line, in place of a request."),
        Key::required("expect", Shape::OneOf(&["allow", "deny"]), "It is allow or deny."),
        Key::optional("reason", Shape::Text, "The refusal's reason, such as denied_by_rule."),
    ],
};

/// A decision that the policy's author expects. It prints as the request or the command.
#[derive(Debug)]
pub struct Expectation {
    origin: Origin,
    task: Arc<Task>,
    subject: Subject,
    is_allowed: bool,
    reason: Option<Reason>,
}

#[derive(Debug)]
enum Subject {
    Request(Probe),
    Command(Arc<Tool>, Vec<String>),
}

impl Expectation {
    /// Where the test was written.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The task that decides, which is the tool's own if the test names one.
    pub fn task(&self) -> &Arc<Task> {
        &self.task
    }

    /// Whether the author expects `allow`.
    pub fn is_allowed(&self) -> bool {
        self.is_allowed
    }

    /// The request with its headers, and what the rules have read of its body. A test of a command has none.
    pub fn request(&self) -> Result<Request, Refusal> {
        match &self.subject {
            Subject::Request(probe) => self.task.read_probe(probe),
            Subject::Command(..) => Err(Refusal::bad_request("this is a test of a command")),
        }
    }

    /// The request's body, which is empty if there is none.
    pub fn body(&self) -> &str {
        match &self.subject {
            Subject::Request(probe) => probe.body(),
            Subject::Command(..) => "",
        }
    }

    /// Whether the rules allow the request, and a judge then has a say.
    pub fn is_judged(&self) -> bool {
        let Subject::Request(probe) = &self.subject else { return false };
        let has_judge = |rules: Vec<Arc<Rule>>| rules.iter().any(|rule| rule.judge().is_some());
        self.task.explain(probe).is_ok_and(has_judge)
    }

    /// Whether only a judge could refuse the request as expected, so that [`Self::verify`] fails.
    pub fn needs_judges(&self) -> bool {
        !self.is_allowed && self.reason.is_none_or(|r| r == Reason::JudgeDenied) && self.is_judged()
    }

    /// Decides by the rules alone. The error says what happened instead.
    pub fn verify(&self) -> Result<(), String> {
        let outcome = match self.decide() {
            Ok(_) if self.is_allowed => return Ok(()),
            Err(refusal)
                if !self.is_allowed && self.reason.is_none_or(|r| r == refusal.reason()) =>
            {
                return Ok(());
            }
            Ok(origins) => format!("it is allowed by {}", origins.join(", ")),
            Err(refusal) => format!("it is refused as {}: {refusal}", refusal.reason()),
        };
        let expected = if self.is_allowed { "allow" } else { "deny" };
        Err(format!("expected {}, but {outcome}", self.reason.map_or(expected, Reason::as_str)))
    }

    /// Where what allows it was written.
    fn decide(&self) -> Result<Vec<String>, Refusal> {
        match &self.subject {
            Subject::Request(probe) => {
                Ok(self.task.explain(probe)?.iter().map(|r| r.origin().to_string()).collect())
            }
            Subject::Command(tool, words) => {
                let argv: Vec<_> = words.iter().map(OsString::from).collect();
                match tool.admit(&argv, Path::new(".")) {
                    Ok(admitted) => Ok(vec![admitted.origin().to_string()]),
                    Err(refusal) => Err(Refusal::new(Reason::NotAllowed, refusal.to_string())),
                }
            }
        }
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::Request(probe) => write!(f, "{probe}")?,
            Subject::Command(_, words) => write!(f, "`{}`", tool::quoted(words))?,
        }
        write!(f, " in task {}", self.task.name())?;
        let values = self.task.param_values();
        if values.is_empty() { Ok(()) } else { write!(f, " with {values}") }
    }
}

pub(super) fn read(node: &Node, tasks: &BTreeMap<String, Arc<Task>>) -> Result<Expectation> {
    let fields = node.fields(&TEST)?;
    let task = match fields.get("task") {
        Some(name) => name.parse(|name| policy::choose(tasks, Some(name)))?,
        None => policy::choose(tasks, None)
            .map_err(|error| error.at(node.origin()).help("name one with the test's `task`"))?,
    };
    let value = |(name, value): &(Node, Node)| Ok((name.name().into(), value.verbatim()?.into()));
    let values = fields.entries("params")?.iter().map(value).collect::<Result<Vec<_>>>()?;
    let place = fields.get("params").unwrap_or(node).origin();
    let task = KeyValues::new(values).map_err(Into::into).and_then(|it| task.with_params(&it));
    let task = &task.map_err(|error| error.at(place))?;
    let subject = match fields.get("command") {
        Some(command) => read_command(command, &fields, task)?,
        None => Subject::Request(read_request(&fields)?),
    };
    let task = fields.parse("tool", |name| task.tool(name))?.map_or(task, |tool| tool.task());
    let is_allowed = fields.require("expect")?.choice(&[("allow", true), ("deny", false)])?;
    let reasons: Vec<_> = Reason::ALL.iter().map(|reason| (reason.as_str(), *reason)).collect();
    let reason = fields.read("reason", |node| match is_allowed {
        true => Err(node.error("an allowed request has no `reason`").help("write `expect: deny`")),
        false => node.choice(&reasons),
    })?;
    let (origin, task) = (node.origin().clone(), task.clone());
    Ok(Expectation { origin, task, subject, is_allowed, reason })
}

fn read_command(command: &Node, fields: &Fields<'_>, task: &Task) -> Result<Subject> {
    if let Some(extra) =
        ["request", "headers", "body", "push"].iter().find_map(|key| fields.get(key))
    {
        return Err(extra.error("a test is of a command or of a request, not of both"));
    }
    let tool = fields.require("tool")?.parse(|name| task.tool(name))?;
    Ok(Subject::Command(tool.clone(), commands::read_words(command)?))
}

fn read_request(fields: &Fields<'_>) -> Result<Probe> {
    let probe = fields.require("request")?.parse(parse_request)?;
    let header = |(name, value): &(Node, Node)| {
        let bad = || name.error("this is not a valid header");
        let parsed = name.text()?.parse::<HeaderName>().map_err(|_| bad())?;
        Ok((parsed, value.verbatim()?.parse::<HeaderValue>().map_err(|_| bad())?))
    };
    let headers: Result<HeaderMap> = fields.entries("headers")?.iter().map(header).collect();
    let probe = probe.carrying(headers?, fields.read("body", Node::verbatim)?.unwrap_or_default());
    match fields.get("push") {
        Some(node) if fields.get("body").is_some() => {
            Err(node.error("a test has `push` or `body`, not both"))
        }
        Some(node) => Ok(probe.pushing(node.text()?)),
        None => Ok(probe),
    }
}

fn parse_request(text: &str) -> Result<Probe> {
    let (method, url) = text.split_once(char::is_whitespace).ok_or_else(|| {
        PolicyError::new("a request is a method and a URL").help("write GET https://example.com/")
    })?;
    Probe::parse(method, url.trim_start())
}
