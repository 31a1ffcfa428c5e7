//! One task's secrets, and what they do to its requests.

use std::sync::Arc;

use lazaret_rules::{Allowed, Refusal};
use tokio::time::Instant;

use crate::inspect::{self, ForeignKeyCheck, Retired};
use crate::placeholder::variables_for;
use crate::scrub::Watchlists;
use crate::swap::{Swap, Unsigned};
use crate::task_secrets::{TaskSecret, TaskSecrets};
use crate::{Body, BodyBudget, Renewal, Scrubber};

/// The bytes of request bodies that all of a task's sandboxes may have in memory.
const MAX_BUFFERED: usize = 512 << 20;
/// The share of those senders that bring no budget of their own, and of one customer.
const MAX_SHARED: usize = 128 << 20;

/// The secrets that one task may use.
pub struct Keyring {
    pub(crate) grants: TaskSecrets,
    retired: Retired,
    watchlists: Arc<Watchlists>,
    budget: BodyBudget,
    shared: BodyBudget,
}

/// A request with its real values in place. It must go nowhere but to its verified destination.
pub struct Swapped {
    /// Its hop-by-hop headers and the form of its URI are as they came.
    pub request: http::Request<Body>,
    /// The names of the secrets that it carries.
    pub secrets: Vec<Arc<str>>,
    /// Present whenever the destination may know a real value, even if this request carries none.
    pub scrubber: Option<Scrubber>,
    /// For [`Keyring::answered`].
    pub receipt: Receipt,
}

/// When a request was given its values.
#[derive(Clone, Copy)]
pub struct Receipt(pub(crate) Instant);

impl Keyring {
    pub(crate) fn new(
        grants: TaskSecrets,
        watchlists: Arc<Watchlists>,
        previous: Option<&Keyring>,
    ) -> Keyring {
        Keyring {
            retired: previous
                .map(|old| old.retired.after(&old.grants, &grants))
                .unwrap_or_default(),
            grants,
            watchlists,
            budget: BodyBudget::new(MAX_BUFFERED),
            shared: BodyBudget::new(MAX_SHARED),
        }
    }

    /// The sandbox's variables: a placeholder under the name of each secret that is set.
    pub fn environment(&self) -> Vec<(String, String)> {
        let set = self.grants.iter().filter(|grant| grant.is_set());
        set.flat_map(|grant| variables_for(&grant.spec, grant.placeholder.clone())).collect()
    }

    /// Refuses a head with a placeholder bound for the wrong place, or with somebody else's
    /// credential. It touches neither the network nor a real value.
    pub fn inspect(&self, allowed: &Allowed) -> Result<(), Refusal> {
        self.retired.check(allowed.request())?;
        if self.grants.iter().next().is_none() {
            return Ok(());
        }
        let request = allowed.request();
        inspect::check_placeholders(&self.grants, request)?;
        inspect::check_signature(&self.grants, request)?;
        ForeignKeyCheck::at(request.destination(), &self.grants)
            .map_or(Ok(()), |foreign_check| foreign_check.check_head(request))
    }

    /// Reads the secrets that depend on a parameter and that this request may need. Call it before
    /// the swap, which refuses the request if one that it carries could not be read.
    pub async fn load_for(&self, allowed: &Allowed) {
        if self.grants.has_unread() {
            Box::pin(self.grants.load_for(&allowed.request().destination().host)).await;
        }
    }

    /// The same for another set of values of its task's parameters.
    pub(crate) fn for_values(
        &self,
        grants: Vec<TaskSecret>,
        watchlists: Arc<Watchlists>,
    ) -> Keyring {
        let grants = self.grants.for_values(grants);
        let (retired, shared) = (self.retired.clone(), self.shared.clone());
        let budget = BodyBudget::new(MAX_SHARED).and(&self.budget);
        Keyring { grants, retired, watchlists, budget, shared }
    }

    /// Whether any of its secrets has `capture`.
    pub fn has_captures(&self) -> bool {
        self.grants.has_captures
    }

    /// If the request goes to an endpoint that a `capture` names, reads its body and waits for its
    /// turn. Call it before the swap.
    pub async fn begin_renewal(
        &self,
        allowed: &Allowed,
        body: &mut Body,
    ) -> Result<Option<Renewal<'_>>, Refusal> {
        Renewal::begin(&self.grants, allowed.request(), body).await
    }

    /// Puts real values in the declared places of a request that has passed [`Keyring::inspect`].
    /// The body is read only if a secret has a place in it, or a signature needs its digest.
    pub async fn swap(&self, allowed: Allowed, body: Body) -> Result<Swapped, Refusal> {
        self.swap_within(allowed, body, &self.shared).await
    }

    /// As [`Keyring::swap`]. What it reads also counts against the sender's own budget.
    pub async fn swap_within(
        &self,
        allowed: Allowed,
        mut body: Body,
        own: &BodyBudget,
    ) -> Result<Swapped, Refusal> {
        let budget = || own.and(&self.budget);
        let request = allowed.request();
        let watchlist = self.watchlists.of(&request.destination().host);
        let foreign_check = ForeignKeyCheck::at(request.destination(), &self.grants);
        let mut swap = Swap::new(&self.grants, request);

        let mut head = allowed.into_head();
        if let Some(foreign_check) = &foreign_check {
            foreign_check.drop_cookies(&mut head.headers);
        }
        // The body comes first: it can be slow, and the head should get the values of the moment.
        if swap.concerns_body(foreign_check.as_ref()) {
            body = Box::pin(swap.body(&mut head.headers, body, foreign_check.as_ref(), budget()))
                .await?;
        }
        let mut unsigned = None;
        if let Some(signer) = swap.signer(&head) {
            unsigned = Some(Box::pin(Unsigned::new(signer, &mut head, &mut body, budget())).await?);
        }
        let receipt = Receipt(Instant::now());
        swap.head(&mut head)?;
        swap.inject(&mut head)?;

        let scrubber = watchlist.map(|watchlist| Scrubber::prepare(watchlist, &mut head));
        if let Some(unsigned) = unsigned {
            body = swap.sign(unsigned, &mut head, body, budget())?;
        }
        let request = http::Request::from_parts(head, body);
        Ok(Swapped { request, secrets: swap.into_used(), scrubber, receipt })
    }

    /// Takes note of the origin's answer to a request that carried `secrets`.
    pub fn answered(&self, receipt: Receipt, status: http::StatusCode, secrets: &[Arc<str>]) {
        if status.is_client_error() {
            let carried = self.grants.iter().filter(|grant| secrets.contains(grant.spec.name()));
            carried.for_each(|grant| grant.answered(receipt.0, status));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_customer_cannot_take_all_of_a_tasks_room_for_bodies() {
        let watchlists = Arc::new(Watchlists::new(Vec::new(), Default::default()));
        let task = Keyring::new(TaskSecrets::new(Vec::new()), watchlists.clone(), None);
        let [acme, globex] = [(); 2].map(|()| task.for_values(Vec::new(), watchlists.clone()));
        let _held = acme.budget.reserve(MAX_SHARED).unwrap();
        assert!(acme.budget.reserve(1).is_none() && globex.budget.reserve(1).is_some());
    }
}
