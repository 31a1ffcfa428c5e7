//! The decision on one request.

use std::collections::BTreeSet;
use std::sync::Arc;

use http::HeaderMap;
use http::request::Parts;
use lazaret_protocols::{Message, Unreadable, code_host, git};

use super::{Route, Task};
use crate::action::{Guards, TaskActions};
use crate::traffic::{Facts, Methods};
use crate::widening::actions;
use crate::{Checks, Destination, Reason, Refusal, Request, Rule, Summary};

/// A request that the policy allows. Nothing is looked up, dialled or swapped without one.
#[derive(Debug)]
pub struct Allowed {
    request: Request,
    route: Route,
    rules: Vec<Arc<Rule>>,
    withheld: Option<Arc<BTreeSet<String>>>,
    checks: Option<Box<Checks>>,
    guards: Guards,
}

impl Task {
    /// Allows the request, or says why not. Where it [needs the body](Self::needs_body), that must
    /// have been [read](Self::read_content).
    pub fn decide(&self, request: Request) -> Result<Allowed, Refusal> {
        if request.content().is_none() {
            let unread = request.has_body().then(|| Unreadable::new("its body was not read"));
            self.read_content(&request, unread.map_or(Ok(&[]), Err));
        }
        let rules = self.rules_for(request.facts())?;
        let checks = self.checks_for(&request, &rules);
        Ok(self.allowed(request, rules, checks))
    }

    pub(super) fn allowed(
        &self,
        request: Request,
        rules: Vec<Arc<Rule>>,
        checks: Option<Box<Checks>>,
    ) -> Allowed {
        let TaskActions { llm, push, .. } = &self.actions;
        let guards = Guards {
            llm: llm.clone(),
            push: push.clone(),
            counts_tokens: self.counts_tokens(),
            is_model_call: checks.as_ref().is_some_and(|checks| checks.model.is_some()),
            was_asked: rules.iter().any(|rule| rule.asks()),
        };
        let route = Route::for_request(&self.restrictions, request.summary());
        let withheld = self.withheld.at(request.facts());
        Allowed { request, route, rules, withheld, checks, guards }
    }

    /// Whether a stream that began under an older policy is still allowed.
    pub fn recheck(&self, summary: &Summary) -> Result<Route, Refusal> {
        let Summary { facts, was_judged, model_socket, .. } = summary;
        let rules = self.rules_for(facts)?;
        let may_still_send = facts.has_body || facts.methods.intersects(Methods::WEBSOCKET);
        if may_still_send && !was_judged && has_binding_judge(&rules) {
            return Err(Refusal::new(
                Reason::JudgeDenied,
                "its rule now has a judge, who has not seen it",
            ));
        }
        let is_guarded = || self.guards_models() && self.model_check(facts, &rules).is_some();
        if facts.methods.intersects(Methods::WEBSOCKET) && is_guarded() {
            self.recheck_model_socket(*model_socket)?;
        }
        Ok(Route::for_request(&self.restrictions, summary))
    }

    /// As [`Self::recheck`], for a request whose body has not all gone to the origin. It was not
    /// held against a guard that is new or narrower.
    pub fn recheck_unsent(&self, summary: &Summary) -> Result<Route, Refusal> {
        let (route, Summary { facts, guards: old, .. }) = (self.recheck(summary)?, summary);
        if !facts.has_body {
            return Ok(route);
        }
        let rules = self.rules_for(facts)?;
        let for_models = self.guards_models()
            && self.model_check(facts, &rules).is_some()
            && (!old.is_model_call
                || actions::llm_is_wider(old.llm.as_deref(), self.llm())
                || self.counts_tokens() && !old.counts_tokens);
        let changes_refs = |head: &Message<'_>| git::is_push(head) || code_host::concerns(head);
        let for_pushes = actions::push_is_wider(old.push.as_deref(), self.push())
            && facts.show_line(changes_refs);
        if for_models || for_pushes || !old.was_asked && rules.iter().any(|rule| rule.asks()) {
            let detail = "the policy became stricter while it was on its way; send it again";
            return Err(Refusal::new(Reason::Overloaded, detail));
        }
        Ok(route)
    }

    fn rules_for(&self, request: &Facts) -> Result<Vec<Arc<Rule>>, Refusal> {
        let host = &request.destination.host;
        if host.is_metadata() {
            return Err(Refusal::metadata());
        }
        self.restrictions.check_request(host, request)?;
        if let Some(observer) = self.observer_of(host) {
            return Ok(vec![observer.clone()]);
        }

        let mut admitted = Methods::NONE;
        let mut rules = Vec::new();
        let mut near_misses = Vec::new();
        for rule in self.allow.candidates(host, request) {
            let methods = rule.admits(request);
            if methods != Methods::NONE {
                admitted |= methods;
                rules.push(rule.clone());
            } else if rule.has_conditions() && rule.touches(request) {
                // Or `/%73earch` would pass under a wider rule, free of the rate on `/search`.
                near_misses.push(rule.clone());
            }
        }
        if admitted != request.methods {
            return Err(self.explain_miss(request, admitted));
        }
        // A handshake or a list uses no tool, so it is not held by a rule about some of them.
        if request.content.get().and_then(|it| it.mcp()).is_some_and(|it| it.calls.is_empty()) {
            let is_free = |rule: &Arc<Rule>| {
                !rule.has_conditions() || rule.content().is_none_or(|it| it.mcp.is_none())
            };
            if rules.iter().any(is_free) {
                rules.retain(is_free);
            }
        }
        rules.append(&mut near_misses);
        Ok(rules)
    }

    fn explain_miss(&self, request: &Facts, admitted: Methods) -> Refusal {
        let Destination { scheme, host, port } = &request.destination;
        let near = self
            .allow
            .candidates(host, request)
            .filter(|it| it.admits_head(request) != Methods::NONE);
        if let Some((rule, what)) =
            near.clone().find_map(|it| Some((it, it.check_content(request).err()?)))
        {
            return self.not_allowed(&what).with_rule(rule.origin().clone());
        }
        let what = if self.allow.endpoints(host).next().is_none() {
            "this host".into()
        } else if !self.allow.endpoints(host).any(|rule| rule.serves(*scheme, *port)) {
            format!("{scheme} on port {port} of this host")
        } else if admitted != Methods::NONE {
            "both the method and its override here".into()
        } else if !self.allow.candidates(host, request).any(|rule| rule.touches_head(request)) {
            "this method and path on this host".into()
        } else if request.has_stray_body {
            "a body on GET or HEAD here".into()
        } else if request.methods.intersects(Methods::WEBSOCKET) {
            "a WebSocket here".into()
        } else {
            "this spelling of the method, path or query".to_owned()
        };
        // Named, so that nobody is offered a plain rule for the URL, which would lift this one.
        let narrowing =
            near.filter(|rule| rule.content().is_some()).map(|rule| rule.origin().clone());
        narrowing.take(1).fold(self.not_allowed(&what), Refusal::with_rule)
    }

    pub(super) fn not_allowed(&self, what: &str) -> Refusal {
        Refusal::new(Reason::NotAllowed, format!("task {} does not allow {what}", self.name))
    }
}

impl Allowed {
    /// The request.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The proof that its destination may be resolved and dialled.
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// The rules whose conditions apply. The first admits the request. A [lookup](Task::lookup) has none.
    pub fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    /// The JSON fields that must arrive empty in the response, if there are any.
    pub fn withheld(&self) -> Option<&Arc<BTreeSet<String>>> {
        self.withheld.as_ref()
    }

    /// What must still be checked of what it does, if anything.
    pub fn checks(&self) -> Option<&Checks> {
        self.checks.as_deref()
    }

    /// The same, for whoever carries them out.
    pub fn take_checks(&mut self) -> Option<Box<Checks>> {
        self.checks.take()
    }

    /// The headers, to ask for an answer that can be read, or to describe an edited body.
    pub fn headers_mut(&mut self) -> &mut HeaderMap {
        self.request.headers_mut()
    }

    /// What [`Task::recheck`] needs.
    pub fn summary(&self) -> Summary {
        Summary {
            was_judged: has_binding_judge(&self.rules),
            model_socket: self.checks().and_then(|checks| checks.model?.socket_kind(&self.request)),
            guards: self.guards.clone(),
            ..self.request.summary().clone()
        }
    }

    /// The head, as the sandbox sent it.
    pub fn into_head(self) -> Parts {
        self.request.into_head()
    }
}

fn has_binding_judge(rules: &[Arc<Rule>]) -> bool {
    rules.iter().filter_map(|rule| rule.judge()).any(|judge| !judge.shadow)
}
