//! What a model's provider may be asked to do, and what that costs.

use std::collections::BTreeSet;
use std::fmt;

use lazaret_protocols::model::{self, Ability, Call, Endpoint, Kind, Price, Usage};
use lazaret_protocols::{Message, Unreadable, shown};

use super::ModelCheck;
use crate::rule::glob::{self, Case, Globs};
use crate::{Money, Origin, Reason, Refusal, Request, Task};

/// A task's `llm`.
#[derive(Debug)]
pub struct ModelRules {
    pub(crate) origin: Origin,
    pub(crate) hosted_tools: BTreeSet<Ability>,
    /// A model must match each of them.
    pub(crate) models: Vec<Globs>,
    /// Whether requests to endpoints that Lazaret cannot read pass.
    pub(crate) other_endpoints: bool,
}

/// The policy's `prices`, each for a name or a glob, over the built-in table.
#[derive(Debug, Default)]
pub struct Prices(pub(crate) Vec<(String, Price)>);

impl Prices {
    /// Each of the policy's own, in a few words.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(name, price)| {
            let cost =
                |input, output| Money(price.cost(&Usage { input, output, ..Usage::default() }));
            format!("{name}: {} in, {} out", cost(1_000_000, 0), cost(0, 1_000_000))
        })
    }

    /// The price of a model, in a dearer tier of service if one is named.
    pub fn of(&self, model: &str, tier: Option<&str>) -> Option<Price> {
        let name = tier.map_or_else(|| model.into(), |tier| format!("{model}@{tier}"));
        // A glob for the model alone says nothing of its dearer tiers.
        let fits = |glob: &str| {
            tier.is_none_or(|_| glob.contains('@'))
                && glob::matches(glob.as_bytes(), name.as_bytes(), Case::Ignored)
        };
        let exact = self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(&name));
        let globs = self.0.iter().filter(|(glob, _)| fits(glob));
        let own =
            exact.or_else(|| globs.max_by_key(|(glob, _)| (glob.replace('*', "").len(), glob)));
        own.map(|(_, price)| *price).or_else(|| Price::builtin(model, tier))
    }
}

impl Task {
    /// The task's `llm`.
    pub fn llm(&self) -> Option<&ModelRules> {
        self.actions.llm.as_deref()
    }

    /// What models cost.
    pub fn prices(&self) -> &std::sync::Arc<Prices> {
        &self.actions.prices
    }

    /// Whether a request to a model API must be read before it is sent.
    pub fn guards_models(&self) -> bool {
        self.actions.llm.is_some() || self.counts_tokens()
    }

    /// What a request to a model API is. Where none must be read, an unclear one is `None`.
    pub fn model_endpoint(
        &self,
        check: ModelCheck,
        head: &Message<'_>,
    ) -> Result<Option<Endpoint>, Refusal> {
        let endpoint = match Endpoint::of(check.api, head, check.is_named) {
            Ok(endpoint) => endpoint,
            Err(cause) if self.guards_models() => return Err(self.unreadable_call(&cause)),
            Err(_) => return Ok(None),
        };
        self.check_kind(endpoint.kind())?;
        Ok(Some(endpoint))
    }

    /// Whether a socket that an older policy took for `kind` may go on under this task's guards.
    pub(crate) fn recheck_model_socket(&self, kind: Option<Kind>) -> Result<(), Refusal> {
        let detail = "its messages must now be checked, and it was opened unread";
        self.check_kind(kind.ok_or_else(|| self.refuse_call(detail.into()))?)
    }

    fn check_kind(&self, kind: Kind) -> Result<(), Refusal> {
        let detail = match kind {
            Kind::Unknown if self.counts_tokens() => {
                "the tokens of this endpoint cannot be counted"
            }
            Kind::Unknown if self.llm().is_some_and(|rules| !rules.other_endpoints) => {
                "`llm` cannot read this endpoint, and `llm.other_endpoints` is off"
            }
            _ => return Ok(()),
        };
        Err(self.refuse_call(detail.into()))
    }

    /// Reads a request to an endpoint with a body.
    pub fn read_call(&self, endpoint: &Endpoint, message: &Message<'_>) -> Result<Call, Refusal> {
        model::read(endpoint, message).map_err(|cause| self.unreadable_call(&cause))
    }

    /// Holds a call against `llm`. If it is billed, it must also be one that the limits can count.
    pub fn check_call(&self, call: &Call, is_billed: bool) -> Result<(), Refusal> {
        let objection = self.llm().and_then(|rules| rules.objection(call, is_billed));
        let objection = objection.or_else(|| self.why_uncountable(call).filter(|_| is_billed));
        objection.map_or(Ok(()), |detail| Err(self.refuse_call(detail)))
    }

    /// The refusal of a request to a model API that has no single meaning.
    pub fn unreadable_call(&self, cause: &Unreadable) -> Refusal {
        self.refuse_call(format!("the request to the model cannot be checked: {cause}"))
    }

    fn why_uncountable(&self, call: &Call) -> Option<String> {
        if let Some(cause) = call.uncountable.filter(|_| self.counts_tokens()) {
            return Some(format!("its tokens cannot be counted: {cause}"));
        }
        self.limits_spend().then_some(())?;
        if call.models.is_empty() {
            return Some("it names no model, so `limits.spend` has no price for it".into());
        }
        let tier = call.tier.as_deref();
        let unpriced = call.models.iter().find(|model| self.prices().of(model, tier).is_none())?;
        let name = format!("{unpriced}{}", tier.map(|tier| format!("@{tier}")).unwrap_or_default());
        Some(format!("`limits.spend` needs a price for {}; add it to `prices`", shown(&name)))
    }

    fn refuse_call(&self, detail: String) -> Refusal {
        match self.llm() {
            Some(rules) => Refusal::action(detail, &rules.origin),
            None => Refusal::new(Reason::ActionDenied, detail),
        }
    }
}

impl ModelCheck {
    /// `None` unless `request` opens a WebSocket to one clear endpoint.
    pub(crate) fn socket_kind(self, request: &Request) -> Option<Kind> {
        let kind =
            |head: &Message<'_>| Some(Endpoint::of(self.api, head, self.is_named).ok()?.kind());
        request.is_websocket().then(|| request.show(&[], kind))?
    }
}

impl ModelRules {
    /// Whether `hosted_tools` lists this name.
    pub fn lists_hosted_tool(&self, name: &str) -> bool {
        self.hosted_tools.iter().any(|ability| ability.as_str() == name)
    }

    /// The rules under which both hold.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            origin: self.origin.and(&other.origin),
            hosted_tools: &self.hosted_tools & &other.hosted_tools,
            models: [self.models, other.models].concat(),
            other_endpoints: self.other_endpoints && other.other_endpoints,
        }
    }

    fn objection(&self, call: &Call, is_billed: bool) -> Option<String> {
        let mut abilities = call.abilities.iter();
        if let Some((ability, by)) = abilities.find(|(it, _)| !self.hosted_tools.contains(it)) {
            let (ability, by) = (ability.as_str(), shown(by));
            return Some(format!(
                "`{by}` asks the provider for {ability}, which `llm.hosted_tools` does not list"
            ));
        }
        if let Some(tool) = call.unknown_tools.first() {
            return Some(format!(
                "the tool type `{}` is unknown, so the provider might run it",
                shown(tool)
            ));
        }
        self.models.first()?;
        let is_listed = |model: &str| self.models.iter().all(|it| it.matches(model, Case::Exact));
        match call.models.iter().find(|model| !is_listed(model)) {
            Some(model) => Some(format!("`llm.models` does not list {}", shown(model))),
            None if call.has_any_fallback => {
                Some("`fallbacks: default` may run a model that `llm.models` does not list".into())
            }
            None => (is_billed && call.models.is_empty())
                .then(|| "it names no model for `llm.models`".into()),
        }
    }
}

impl fmt::Display for ModelRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<_> = self.hosted_tools.iter().map(|ability| ability.as_str()).collect();
        write!(f, "hosted_tools [{}]", tools.join(", "))?;
        self.models.iter().try_for_each(|models| write!(f, ", models {models}"))?;
        f.write_str(if self.other_endpoints { ", other_endpoints" } else { "" })
    }
}
